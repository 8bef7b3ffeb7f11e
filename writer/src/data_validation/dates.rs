//! Validates that dates fit the timestamp type that their column is promoted to, for files without bounds.

use arrow::array::AsArray;
use arrow::datatypes::Date32Type;
use firn_io::StoredTable;
use firn_reader::{Scan, ScanTask};
use firn_spec::{At, FieldId, Schema, Type};
use futures::TryStreamExt;

use super::nulls::extract_field_values;
use crate::Result;

/// Whether a file of `branch` that has no bounds for one of `ids` has a date outside the range of its new type.
pub(super) async fn has_out_of_range_date(
    table: &StoredTable,
    new_schema: &Schema,
    branch: &str,
    ids: &[FieldId],
) -> Result<bool> {
    let schema = table.metadata.current_schema();
    for &id in ids.iter().filter(|id| schema.field(**id).is_some_and(|field| field.ty == Type::Date)) {
        let ticks_per_second = new_schema.field(id).and_then(|field| field.ty.ticks_per_second());
        let Some((ticks_per_second, path)) = ticks_per_second.zip(schema.path_of(id)) else { continue };
        let is_out_of_range = |day: i32| i64::from(day).checked_mul(86_400 * ticks_per_second).is_none();
        let is_unbounded = |task: &&ScanTask| {
            let metrics = task.file.metrics_of(id);
            metrics.is_none_or(|metrics| metrics.lower_bound.is_none() || metrics.upper_bound.is_none())
        };
        let scan = Scan::new(table).at(At::Ref(branch.into())).project(schema.select(&[id]));
        let plan = scan.with_all_metrics().unordered().plan().await?;
        // A reader converts deleted rows too, so they are validated as well.
        let without_deletes = |task: &ScanTask| ScanTask { deletes: Default::default(), ..task.clone() };
        let mut batches =
            plan.with_tasks(plan.tasks().iter().filter(is_unbounded).map(without_deletes).collect()).stream();
        while let Some(batch) = batches.try_next().await? {
            let dates = extract_field_values(&batch, &path)?;
            let dates = dates.as_ref().and_then(|dates| dates.as_primitive_opt::<Date32Type>());
            if dates.is_some_and(|dates| dates.iter().flatten().any(is_out_of_range)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
