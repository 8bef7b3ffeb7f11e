//! Commits equality deletes as another engine would. Firn reads them but never writes them.

use std::sync::Arc;

use firn_catalog::Table;
use firn_reader::Scan;
use firn_spec::sql::parse_filter;
use firn_spec::{
    DataContentType, DataFile, ManifestContent, PartitionSpec, Schema, TableMetadata, Transform, Update,
};
use firn_writer::data::{WriteOptions, write_data_files};

use super::CheckResult;
use super::schema::join;
use super::steps::EqualityDelete;
use super::system_under_test::collect_batches;
use super::table::Model;
use crate::external_writer::add_snapshot;

pub(super) async fn commit(table: &Table, model: &Model, delete: &EqualityDelete) -> CheckResult {
    let metadata = table.metadata();
    let equality_ids: Vec<_> = delete.keys.iter().map(|key| model.field_ids[key]).collect();
    // A spec with only void transforms also counts as unpartitioned.
    let is_void =
        |spec: &&Arc<PartitionSpec>| spec.fields.iter().all(|field| field.transform == Transform::Void);
    let spec_id = metadata.specs().iter().rfind(is_void).ok_or("every table starts unpartitioned")?.spec_id;
    let unpartitioned = metadata
        .apply(&[Update::SetDefaultSpec { spec_id: 0 }, Update::SetDefaultSortOrder { sort_order_id: 0 }])?;
    let mut deletes = copy_rows(
        table,
        &unpartitioned,
        &delete.deleted_row_keys,
        metadata.current_schema().select(&equality_ids),
    )
    .await?;
    let plan = Scan::new(table.stored()).plan().await?;
    let partition_task =
        plan.tasks().iter().find(|task| Some(&task.file.path) == delete.partition_file.as_ref());
    for file in &mut deletes {
        file.content = DataContentType::EqualityDeletes;
        file.equality_ids = equality_ids.clone();
        (file.spec_id, file.partition) = match partition_task {
            Some(task) => (task.file.spec_id, task.file.partition.clone()),
            None => (spec_id, metadata.spec(spec_id)?.fields.iter().map(|_| None).collect()),
        };
    }
    let data = if delete.upserted_row_keys.is_empty() {
        Vec::new()
    } else {
        copy_rows(table, metadata, &delete.upserted_row_keys, Schema::clone(metadata.current_schema()))
            .await?
    };
    add_snapshot(table, [(ManifestContent::Deletes, deletes), (ManifestContent::Data, data)]).await
}

/// Writes `columns` of the rows with the keys `row_keys` to new files, with the partition spec and sort order of
/// `metadata`.
async fn copy_rows(
    table: &Table,
    metadata: &TableMetadata,
    row_keys: &[i64],
    columns: Schema,
) -> CheckResult<Vec<DataFile>> {
    let filter = parse_filter(&format!("id IN ({})", join(row_keys.iter().map(i64::to_string), ", ")))?;
    let batches = collect_batches(Scan::new(table.stored()).project(columns.clone()).filter(filter)).await?;
    let options = WriteOptions { schema: Some(Arc::new(columns)), ..WriteOptions::default() };
    Ok(write_data_files(
        table.storage(),
        metadata,
        futures::stream::iter(batches.into_iter().map(Ok)),
        &options,
    )
    .await?)
}
