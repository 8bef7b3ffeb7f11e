//! Selects the data files that a compaction rewrites, and groups them by partition.

use arrow::datatypes::DataType;
use firn_io::StoredTable;
use firn_reader::{ScanPlan, ScanTask, read_file_fields};
use firn_spec::{DataFile, FieldId, Match, PartitionStatistics, Predicate, TableMetadata, Value};
use foldhash::HashMap;
use futures::{StreamExt, TryStreamExt, stream};

use crate::dropped_columns::{StorageCriterion, find_stored_fields};
use crate::snapshot::list_promoted_dates;
use crate::{CONCURRENT_REQUESTS, Result};

/// Files whose rows are rewritten together.
#[derive(Default)]
struct FileGroup {
    tasks: Vec<ScanTask>,
    /// Whether one of the files must be rewritten regardless of its size.
    needs_rewrite: bool,
}

impl FileGroup {
    fn should_rewrite(&self) -> bool {
        self.needs_rewrite || self.tasks.len() > 1
    }
}

/// Selects the files of `plan` that may match `filter` and are small, have deletes or are outdated.
pub(super) async fn select_file_groups(
    table: &StoredTable,
    plan: &ScanPlan,
    filter: &Predicate,
    target_size: u64,
    purged_field_ids: &[FieldId],
) -> Result<Vec<Vec<ScanTask>>> {
    let mut tasks = Vec::new();
    for task in plan.tasks() {
        let partition = PartitionStatistics::from_partition(
            table.metadata.spec(task.file.spec_id)?,
            &task.file.partition,
        );
        if filter.evaluate(&(&task.file, partition)) != Match::None {
            tasks.push(task);
        }
    }
    let outdated_flags = find_outdated_files(table, &tasks, purged_field_ids).await?;

    let current_spec = table.metadata.default_spec().spec_id;
    let mut groups: Vec<FileGroup> = Vec::new();
    let mut group_indices = HashMap::default();
    for (task, is_outdated) in tasks.into_iter().zip(outdated_flags) {
        let needs_rewrite =
            is_outdated || !task.deletes.is_empty() || has_erased_live_column(&table.metadata, &task.file)?;
        if needs_rewrite || task.file.file_size_in_bytes.cast_unsigned() < target_size / 4 * 3 {
            let partition = (task.file.spec_id == current_spec).then_some(&task.file.partition);
            let index = *group_indices.entry(partition).or_insert(groups.len());
            groups.resize_with(groups.len().max(index + 1), FileGroup::default);
            groups[index].tasks.push(task.clone());
            groups[index].needs_rewrite |= needs_rewrite;
        }
    }
    // Rows of an earlier spec may belong to any current partition, so all files then form one group.
    if group_indices.get(&None).is_some_and(|index| groups[*index].should_rewrite()) {
        return Ok(vec![groups.into_iter().flat_map(|group| group.tasks).collect()]);
    }
    Ok(groups.into_iter().filter(FileGroup::should_rewrite).map(|group| group.tasks).collect())
}

/// Whether a partition value is erased for a column that has been restored since. Spark reads that column as null.
fn has_erased_live_column(metadata: &TableMetadata, file: &DataFile) -> Result<bool> {
    let mut values = metadata.spec(file.spec_id)?.fields.iter().zip(&file.partition);
    Ok(values.any(|(field, value)| {
        *value == Some(Value::Erased) && metadata.current_schema().field(field.source_id).is_some()
    }))
}

/// For each task, whether its file stores a purged field, or dates in a timestamp column, which Spark cannot read.
async fn find_outdated_files(
    table: &StoredTable,
    tasks: &[&ScanTask],
    purged_field_ids: &[FieldId],
) -> Result<Vec<bool>> {
    let promoted_field_ids = &list_promoted_dates(&table.metadata);
    if purged_field_ids.is_empty() && promoted_field_ids.is_empty() {
        return Ok(vec![false; tasks.len()]);
    }
    let files: Vec<_> = tasks.iter().map(|task| task.file.clone()).collect();
    let stored_ids =
        find_stored_fields(table, files.clone(), purged_field_ids, StorageCriterion::Values).await?;
    let is_outdated = |(file, stored_ids): (DataFile, Vec<FieldId>)| async move {
        if !stored_ids.is_empty() || promoted_field_ids.is_empty() {
            return Ok(!stored_ids.is_empty());
        }
        Ok(read_file_fields(table, &file)
            .await?
            .iter()
            .any(|(id, ty)| *ty == DataType::Date32 && promoted_field_ids.contains(id)))
    };
    stream::iter(files.into_iter().zip(stored_ids))
        .map(is_outdated)
        .buffered(CONCURRENT_REQUESTS)
        .boxed()
        .try_collect()
        .await
}
