//! The execution phase of a compaction.

use firn_catalog::Table;
use firn_reader::ScanPlan;
use firn_spec::{DataFile, Uuid};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::CompactionTask;
use crate::data::{WriteOptions, write_streams};
use crate::uncommitted_files::UncommittedFiles;
use crate::{Error, Result};

/// The files that one [`CompactionTask`] wrote.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct CompactionTaskResult {
    pub(super) plan_id: Uuid,
    pub(super) task_index: usize,
    pub(super) data_files: Vec<DataFile>,
}

impl CompactionTaskResult {
    /// The [index](CompactionTask::index) of the task.
    pub fn task_index(&self) -> usize {
        self.task_index
    }

    /// The new data files. Empty if all rows of the input files were deleted.
    pub fn data_files(&self) -> &[DataFile] {
        &self.data_files
    }
}

/// Rewrites the files of `tasks`, several tasks at a time, and returns one result for each. Commits nothing.
///
/// `tasks` may be any subset of one plan. `table` provides the storage, the write properties and the sort order, and
/// may be a newer version than the planned one. If the call fails or is cancelled, it deletes the files that it
/// wrote. Files whose result is never passed to [`commit_compaction`](super::commit_compaction) are orphans.
///
/// # Errors
/// [`Error::InvalidCompactionTask`] if the tasks belong to another table or to different plans. Otherwise if a file
/// cannot be read or written, or the sort order uses a column that was added after planning.
#[tracing::instrument(level = "debug", skip_all, fields(task_count = tasks.len()))]
pub async fn execute_compaction(
    table: &Table,
    tasks: &[CompactionTask],
) -> Result<Vec<CompactionTaskResult>> {
    let Some(first_task) = tasks.first() else { return Ok(Vec::new()) };
    table.check_writable()?;
    let rewrite = &first_task.rewrite;
    if let Some(expected) = rewrite.table_uuid
        && table.metadata().uuid() != Some(expected)
    {
        let actual = table.metadata().uuid().unwrap_or_default();
        let reason = format!("the table has UUID {actual}, expected {expected}");
        return Err(Error::InvalidCompactionTask { task_index: first_task.index, reason });
    }
    for task in tasks {
        check_plan_id(task.index, task.plan_id, first_task.plan_id)?;
    }

    // One `ScanPlan` for all tasks, so that they share its schema and delete file caches.
    let scan = ScanPlan::from_parts(table.storage().clone(), rewrite.recipe.clone(), Vec::new());
    let mut streams = Vec::with_capacity(tasks.len());
    let mut input_bytes = 0i64;
    for task in tasks {
        streams.push(scan.with_tasks(task.files.to_vec()).stream().map_err(Error::from).boxed());
        input_bytes =
            task.input_files().map(|file| file.file_size_in_bytes).fold(input_bytes, i64::saturating_add);
    }
    let options = WriteOptions {
        schema: Some(rewrite.schema.clone()),
        spec_id: Some(rewrite.spec_id),
        target_file_size: Some(rewrite.target_file_size),
        ..WriteOptions::default()
    };
    let uncommitted_files = UncommittedFiles::new(table.storage());
    let files_by_task =
        write_streams(table.stored(), streams, input_bytes, &options, &uncommitted_files).await?;
    uncommitted_files.release();

    let mut results = Vec::with_capacity(tasks.len());
    for (task, data_files) in tasks.iter().zip(files_by_task) {
        results.push(CompactionTaskResult { plan_id: task.plan_id, task_index: task.index, data_files });
    }
    Ok(results)
}

pub(super) fn check_plan_id(task_index: usize, actual: Uuid, expected: Uuid) -> Result<()> {
    if actual != expected {
        let reason = format!("it belongs to plan {actual}, expected plan {expected}");
        return Err(Error::InvalidCompactionTask { task_index, reason });
    }
    Ok(())
}
