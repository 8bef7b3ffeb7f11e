//! Finds dropped fields, and the files that still store them.

use firn_io::StoredTable;
use firn_reader::read_file_field_ids;
use firn_spec::{
    ColumnMetrics, DataContentType, DataFile, FieldId, FileFormat, Schema, TableMetadata, Warning,
    WarningKind,
};
use foldhash::HashSet;
use futures::{StreamExt, TryStreamExt, stream};

use crate::{CONCURRENT_REQUESTS, Result};

/// The condition under which a file counts as storing a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StorageCriterion {
    /// The file has the column, even if all of its values are null.
    Column,
    /// The file, its partition tuple or its bounds may contain a non-null value.
    Values,
}

/// The IDs of the outermost fields that an earlier schema has and the current schema does not.
pub(crate) fn list_dropped_fields(metadata: &TableMetadata) -> Vec<FieldId> {
    let current = metadata.current_schema();
    let mut ids = Vec::new();
    for schema in metadata.schemas().iter().filter(|schema| schema.id() != current.id()) {
        let is_outermost = |id| schema.parent(id).is_none_or(|parent| current.field(parent.id).is_some());
        ids.extend(
            schema
                .walk()
                .map(|field| field.id)
                .filter(|id| current.field(*id).is_none() && is_outermost(*id)),
        );
    }
    ids.sort_unstable();
    ids.dedup();
    ids
}

/// The schemas of the table's snapshots. A snapshot that records no schema ID may have had any of them.
pub(crate) fn list_retained_schemas(metadata: &TableMetadata) -> Vec<&Schema> {
    let schema_ids: HashSet<_> = metadata.snapshots().iter().map(|snapshot| snapshot.schema_id).collect();
    let is_retained =
        |schema: &&Schema| schema_ids.contains(&Some(schema.id())) || schema_ids.contains(&None);
    metadata.schemas().iter().map(|schema| &**schema).filter(is_retained).collect()
}

/// The ID of a field and of its descendants in every schema.
pub(crate) fn collect_subtree_ids(metadata: &TableMetadata, id: FieldId) -> HashSet<FieldId> {
    let definitions = metadata.field_definitions().filter(|field| field.id == id);
    definitions.flat_map(|field| field.walk().map(|field| field.id)).collect()
}

/// The path of a field in the latest schema that has it.
pub(crate) fn get_latest_name(metadata: &TableMetadata, id: FieldId) -> String {
    metadata.latest_schema_with(id).and_then(|schema| schema.path_of(id)).unwrap_or_default().to_string()
}

/// Whether the manifest entry itself contains a value of one of `subtree_ids`, as a bound or a partition value.
pub(crate) fn has_value_in_entry(
    metadata: &TableMetadata,
    file: &DataFile,
    subtree_ids: &HashSet<FieldId>,
) -> bool {
    let has_bounds = |column: &ColumnMetrics| column.lower_bound.is_some() || column.upper_bound.is_some();
    let sources =
        metadata.spec(file.spec_id).into_iter().flat_map(|spec| &spec.fields).map(|field| field.source_id);
    subtree_ids.iter().filter_map(|id| file.metrics_of(*id)).any(has_bounds)
        || sources
            .zip(&file.partition)
            .any(|(source, value)| value.is_some() && subtree_ids.contains(&source))
}

/// For each of `files`, the subset of `ids` that it stores. A footer is read only if the metrics are inconclusive.
pub(crate) async fn find_stored_fields(
    table: &StoredTable,
    files: Vec<DataFile>,
    ids: &[FieldId],
    criterion: StorageCriterion,
) -> Result<Vec<Vec<FieldId>>> {
    let subtrees: Vec<_> = ids.iter().map(|id| (*id, collect_subtree_ids(&table.metadata, *id))).collect();
    let subtrees = &subtrees;
    let find_in_file = |file: DataFile| async move {
        let mut stored_ids = Vec::new();
        let mut footer = None;
        for (id, subtree_ids) in subtrees {
            let is_stored = match infer_from_entry(&table.metadata, &file, subtree_ids, criterion) {
                Some(is_stored) => is_stored,
                None => {
                    if footer.is_none() {
                        footer = Some(read_file_field_ids(table, &file).await?);
                    }
                    footer.iter().flatten().any(|stored| subtree_ids.contains(stored))
                }
            };
            if is_stored {
                stored_ids.push(*id);
            }
        }
        Ok(stored_ids)
    };
    stream::iter(files).map(find_in_file).buffered(CONCURRENT_REQUESTS).boxed().try_collect().await
}

/// Whether `file` stores one of `subtree_ids`, or `None` if only its footer can decide.
fn infer_from_entry(
    metadata: &TableMetadata,
    file: &DataFile,
    subtree_ids: &HashSet<FieldId>,
    criterion: StorageCriterion,
) -> Option<bool> {
    if has_value_in_entry(metadata, file, subtree_ids)
        || file.equality_ids.iter().any(|id| subtree_ids.contains(id))
    {
        return Some(true);
    }
    let metrics: Vec<_> = subtree_ids.iter().filter_map(|id| file.metrics_of(*id)).collect();
    let is_all_null =
        |column: &&ColumnMetrics| column.null_count.is_some() && column.null_count == column.value_count;
    match metrics.len() {
        0 if file.content == DataContentType::PositionDeletes => Some(false),
        // Firn reads only Parquet footers, so a file of another format is assumed to store the field.
        0 => (file.format != FileFormat::Parquet).then_some(true),
        _ => Some(
            criterion == StorageCriterion::Column
                || subtree_ids.len() > 1
                || !metrics.iter().all(is_all_null),
        ),
    }
}

/// A warning that names the dropped columns whose values a rewrite of `rewritten_files` discards: those that the
/// files store and no retained snapshot's schema has.
pub(crate) async fn build_discard_warning(
    table: &StoredTable,
    rewritten_files: Vec<DataFile>,
) -> Result<Option<Warning>> {
    let mut dropped = list_dropped_fields(&table.metadata);
    if dropped.is_empty() {
        return Ok(None);
    }
    let retained_schemas = list_retained_schemas(&table.metadata);
    dropped.retain(|id| retained_schemas.iter().all(|schema| schema.field(*id).is_none()));
    let ids_by_file = find_stored_fields(table, rewritten_files, &dropped, StorageCriterion::Values).await?;
    dropped.retain(|id| ids_by_file.iter().any(|stored_ids| stored_ids.contains(id)));
    if dropped.is_empty() {
        return Ok(None);
    }
    let names: Vec<_> = dropped.iter().map(|id| get_latest_name(&table.metadata, *id)).collect();
    let message = format!(
        "the rewrite discards the values of dropped column{} {}, which no retained snapshot has; RESTORE COLUMN \
         will no longer find them",
        if names.len() == 1 { "" } else { "s" },
        names.join(", ")
    );
    Ok(Some(Warning::new(WarningKind::DroppedColumn, message)))
}
