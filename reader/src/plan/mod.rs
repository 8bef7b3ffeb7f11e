//! Scan planning: from a snapshot to the tasks that a scan must read.

mod delete_index;
mod entry_filter;
mod planner;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use firn_io::Storage;
use firn_spec::Warning;

pub(crate) use self::planner::Planner;
use crate::metrics::SharedMetrics;
use crate::parquet_file::FileReader;
use crate::{BatchStream, ScanMetrics, ScanRecipe, ScanTask, exec};

/// The tasks and the projection of a scan. It can be read any number of times. Clones are cheap and share metrics.
#[derive(Clone)]
pub struct ScanPlan {
    reader: Arc<FileReader>,
    tasks: Arc<Vec<ScanTask>>,
    warnings: Arc<[Warning]>,
}

impl ScanPlan {
    /// Reassembles a plan, possibly in another process, from its [`ScanPlan::recipe`] and any of its
    /// [`ScanPlan::tasks`].
    pub fn from_parts(storage: Storage, recipe: ScanRecipe, tasks: Vec<ScanTask>) -> Self {
        let reader = Arc::new(FileReader::new(storage, recipe, SharedMetrics::default()));
        Self { reader, tasks: tasks.into(), warnings: Arc::default() }
    }

    /// Returns this plan with other `tasks`, such as a subset. A limit applies to each returned plan separately.
    #[must_use]
    pub fn with_tasks(&self, tasks: Vec<ScanTask>) -> Self {
        Self { tasks: tasks.into(), ..self.clone() }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.reader.schema.clone()
    }

    /// The data files to read, in manifest order.
    pub fn tasks(&self) -> &[ScanTask] {
        &self.tasks
    }

    /// The projection and options that apply to every task.
    pub fn recipe(&self) -> &ScanRecipe {
        &self.reader.recipe
    }

    /// Warnings from binding the query, such as the use of a column alias.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// What has been read and skipped so far.
    pub fn metrics(&self) -> ScanMetrics {
        *self.reader.metrics.lock()
    }

    /// The number of rows that the scan returns, if metadata determines it exactly.
    pub fn row_count(&self) -> Option<u64> {
        let row_count =
            self.tasks.iter().try_fold(0u64, |row_count, task| row_count.checked_add(task.row_count()?))?;
        Some(self.recipe().limit.map_or(row_count, |limit| row_count.min(limit as u64)))
    }

    /// Streams the rows, decoding on all workers of the current Tokio runtime. Rows are in task order and file order,
    /// unless the scan is [`crate::Scan::unordered`]. Reading starts at the first poll, and stops on drop.
    pub fn stream(&self) -> BatchStream {
        exec::create_stream(self.reader.clone(), self.tasks.clone())
    }

    /// Divides the rows, in no particular order, among `count` streams that share one queue of row groups. Each stream
    /// decodes on the thread that polls it, so this is the fastest input for an engine that schedules its own tasks.
    pub fn partitions(&self, count: usize) -> Vec<BatchStream> {
        exec::create_partitions(self.reader.clone(), self.tasks.clone(), count.max(1))
    }
}

impl std::fmt::Debug for ScanPlan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let columns = &self.recipe().output_names;
        f.debug_struct("ScanPlan").field("columns", columns).field("tasks", &self.tasks.len()).finish()
    }
}
