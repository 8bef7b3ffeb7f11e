//! Bounds of a date column that was promoted to a timestamp.
//!
//! The spec allows the four-byte day counts to remain, but Java reads them as microseconds and skips matching
//! files. Firn therefore converts them to the unit of the new type.

use std::collections::BTreeSet;

use firn_io::StoredTable;
use firn_spec::{ColumnMetrics, DataFile, FieldId, Snapshot, TableMetadata, Type, Value};

use crate::manifests::{self, MetricsProjection};
use crate::{Error, Result};

/// The IDs of the timestamp fields that were dates in an earlier schema.
pub(crate) fn list_promoted_dates(metadata: &TableMetadata) -> Vec<FieldId> {
    let current = metadata.current_schema();
    let is_timestamp =
        |id| current.field(id).is_some_and(|field| matches!(field.ty, Type::Timestamp | Type::TimestampNs));
    let promoted_fields =
        metadata.field_definitions().filter(|earlier| earlier.ty == Type::Date && is_timestamp(earlier.id));
    promoted_fields.map(|earlier| earlier.id).collect::<BTreeSet<_>>().into_iter().collect()
}

fn is_day_count(bound: &[u8]) -> bool {
    bound.len() == size_of::<i32>()
}

/// Whether `file` has a bound of one of `promoted_field_ids` that is still a day count.
pub(super) fn has_date_bounds(file: &DataFile, promoted_field_ids: &[FieldId]) -> bool {
    let has_days = |column: &ColumnMetrics| {
        column.lower_bound.iter().chain(&column.upper_bound).any(|bound| is_day_count(bound))
    };
    promoted_field_ids.iter().filter_map(|id| file.metrics_of(*id)).any(has_days)
}

/// Whether a live file of `snapshot` has an unconverted bound. Fails if a bound is out of range for the new type.
pub(crate) async fn has_stale_bounds(
    table: &StoredTable,
    snapshot: &Snapshot,
    promoted_field_ids: &[FieldId],
) -> Result<bool> {
    if promoted_field_ids.is_empty() {
        return Ok(false);
    }
    let manifests = table.manifests(snapshot).await?;
    let mut is_stale = false;
    for mut entry in
        manifests::read_live_entries(table, manifests, MetricsProjection::Of(promoted_field_ids.into()))
            .await?
    {
        is_stale |= has_date_bounds(&entry.file, promoted_field_ids);
        convert_date_bounds(&mut entry.file, &table.metadata, promoted_field_ids)?;
    }
    Ok(is_stale)
}

pub(super) fn convert_date_bounds(
    file: &mut DataFile,
    metadata: &TableMetadata,
    promoted_field_ids: &[FieldId],
) -> Result<()> {
    let schema = metadata.current_schema();
    for column in file.metrics.iter_mut().filter(|column| promoted_field_ids.contains(&column.field_id)) {
        let Some(field) = schema.field(column.field_id) else { continue };
        let bounds = column.lower_bound.iter_mut().chain(&mut column.upper_bound);
        for bound in bounds.filter(|bound| is_day_count(bound)) {
            let widened = Value::from_bytes(bound, &field.ty).map_err(|source| Error::DateOutOfRange {
                column: schema.path_of(field.id).unwrap_or_default(),
                source: Box::new(source),
            })?;
            *bound = widened.to_bytes();
        }
    }
    Ok(())
}
