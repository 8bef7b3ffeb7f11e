//! Validates that a field has no nulls, by metrics or else by reading the column.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::compute::{filter, is_not_null};
use firn_io::StoredTable;
use firn_reader::Scan;
use firn_spec::{
    At, ColumnPath, Condition, Field, FieldId, LAST_ADDED, LeafPredicate, Operand, Predicate, Schema, Type,
    Update,
};
use foldhash::HashSet;
use futures::TryStreamExt;

use crate::Result;

/// The required fields of `current` that may be null in rows written with one of the `earlier` schemas.
pub(crate) fn find_newly_required_fields(earlier: &[Arc<Schema>], current: &Schema) -> Vec<FieldId> {
    let may_be_null = |field: &Field, old_schema: &Schema| match old_schema.field(field.id) {
        Some(old_field) => !old_field.required,
        None => {
            // In old rows a new parent is null, which hides its children, unless it has an initial default.
            let is_present =
                |parent: &Field| old_schema.field(parent.id).is_some() || parent.initial_default.is_some();
            field.initial_default.is_none() && current.parent(field.id).is_none_or(is_present)
        }
    };
    let fields = current
        .walk()
        .filter(|field| field.required && earlier.iter().any(|old_schema| may_be_null(field, old_schema)));
    fields.map(|field| field.id).collect()
}

/// The first of `ids` that is null under a non-null parent in a row of `branch`. `file_paths` restricts the search
/// to those data files.
pub(crate) async fn find_column_with_nulls(
    table: &StoredTable,
    branch: &str,
    ids: &[FieldId],
    file_paths: Option<&HashSet<&str>>,
) -> Result<Option<ColumnPath>> {
    if ids.is_empty() {
        return Ok(None);
    }
    let mut fields = table.metadata.current_schema().fields().to_vec();
    make_optional(&mut fields);
    let schema = Schema::new(fields);
    let updates =
        [Update::AddSchema { schema: schema.clone() }, Update::SetCurrentSchema { schema_id: LAST_ADDED }];
    let relaxed = StoredTable { metadata: Arc::new(table.metadata.apply(&updates)?), ..table.clone() };
    for id in ids {
        let (Some(field), Some(path)) = (schema.field(*id), schema.path_of(*id)) else { continue };
        // Reading one leaf is enough to get the validity of all of its ancestors.
        let leaf = field.walk().find(|descendant| !descendant.ty.is_nested()).unwrap_or(field);
        let scan = Scan::new(&relaxed).at(At::Ref(branch.into())).project(schema.select(&[leaf.id]));
        let mut plan = scan.predicate(build_null_predicate(&schema, field)).unordered().plan().await?;
        if let Some(file_paths) = file_paths {
            let tasks = plan.tasks().iter().filter(|task| file_paths.contains(task.file.path.as_str()));
            plan = plan.with_tasks(tasks.cloned().collect());
        }
        let mut batches = plan.stream();
        while let Some(batch) = batches.try_next().await? {
            // A column that is missing from the batch cannot be validated, so it counts as null.
            if extract_field_values(&batch, &path)?.is_none_or(|values| values.logical_null_count() > 0) {
                return Ok(Some(path));
            }
        }
    }
    Ok(None)
}

/// Makes every field except map keys optional, so that the reader returns nulls instead of failing.
fn make_optional(fields: &mut [Field]) {
    for field in fields {
        field.required = false;
        let key_count = usize::from(matches!(field.ty, Type::Map(_)));
        make_optional(&mut field.ty.children_mut()[key_count..]);
    }
}

/// A predicate that matches every row in which `field` may be null, so that metrics can prune the other files.
fn build_null_predicate(schema: &Schema, field: &Field) -> Predicate {
    if field.ty.is_nested() || schema.is_repeated(field.id) {
        return Predicate::Always;
    }
    let under_optional = schema.parent(field.id).is_some();
    let operand = Operand { field_id: field.id, ty: field.ty.clone(), variant: None, under_optional };
    LeafPredicate { operand, condition: Condition::IsNull }.into()
}

/// The values of the field at `path` whose ancestors are all non-null, or `None` if `batch` has no such field.
pub(crate) fn extract_field_values(batch: &RecordBatch, path: &ColumnPath) -> Result<Option<ArrayRef>> {
    let mut array: ArrayRef = Arc::new(StructArray::from(batch.clone()));
    for name in path.parts() {
        let parents = filter(&array, &is_not_null(&array)?)?;
        let slice_elements = |values: &ArrayRef, offsets: &[i32]| {
            let [first, last] =
                [offsets.first(), offsets.last()].map(|offset| offset.map_or(0, |offset| *offset as usize));
            values.slice(first, last - first)
        };
        let child = if let Some(list) = parents.as_list_opt::<i32>() {
            Some(slice_elements(list.values(), list.value_offsets()))
        } else if let Some(map) = parents.as_map_opt() {
            Some(slice_elements(if name == "key" { map.keys() } else { map.values() }, map.value_offsets()))
        } else {
            parents.as_struct_opt().and_then(|fields| fields.column_by_name(name).cloned())
        };
        let Some(child) = child else { return Ok(None) };
        array = child;
    }
    Ok(Some(array))
}
