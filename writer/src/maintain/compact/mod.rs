//! Compaction: rewrites data files without changing any row, in three phases.
//!
//! [`plan_compaction`] selects groups of files, [`execute_compaction`] rewrites them, and [`commit_compaction`]
//! replaces the old files with the new ones. Tasks and their results are serializable, so execution can be
//! distributed. The plan stays in the process that commits.

mod commit;
mod execute;
mod file_groups;
mod plan;

use std::fmt::{self, Display, Formatter};

use firn_catalog::Table;
use firn_spec::{Predicate, Warning};
use serde::Serialize;

pub use self::commit::commit_compaction;
pub use self::execute::{CompactionTaskResult, execute_compaction};
pub use self::plan::{CompactionPlan, CompactionTask, plan_compaction};
use super::format_count;
use crate::Result;

/// The options of [`compact`] and [`plan_compaction`].
#[derive(Debug, Clone, Default)]
pub struct CompactOptions {
    /// The branch to rewrite. Defaults to `main`.
    pub branch: Option<String>,
    /// Only files that may contain a row matching this predicate are rewritten.
    pub filter: Predicate,
    /// The target size of new files, in bytes. Defaults to the table's `write.target-file-size-bytes`.
    pub target_file_size: Option<u64>,
    /// Discard the values of dropped columns, and rewrite every file and manifest that contains any. Otherwise new
    /// files keep a dropped column while the schema of a retained snapshot has it.
    pub purge_dropped: bool,
    /// Report the result without writing or committing.
    pub dry_run: bool,
}

/// The result of a compaction, or in a dry run the expected result.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CompactResult {
    /// Whether this was a dry run. `added_files` and `added_bytes` are then 0.
    pub dry_run: bool,
    /// The number of data files that were replaced.
    pub rewritten_files: usize,
    /// Their total size.
    pub rewritten_bytes: i64,
    /// The number of new data files.
    pub added_files: usize,
    /// Their total size.
    pub added_bytes: i64,
    /// The number of delete files and deletion vectors that were removed because they apply to no live file.
    pub removed_delete_files: usize,
    /// The ID of the new branch head, if a snapshot was committed.
    pub snapshot_id: Option<i64>,
    /// Warnings, such as partitions that were skipped.
    pub warnings: Vec<Warning>,
}

impl Display for CompactResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let data_files = format_count(self.rewritten_files, "data file");
        let delete_files = format_count(self.removed_delete_files, "delete file");
        match (self.rewritten_files + self.removed_delete_files, self.dry_run) {
            (0, _) if self.snapshot_id.is_some() => f.write_str("rewrote manifests; no data file needed it"),
            (0, _) => f.write_str("nothing to compact"),
            (_, true) => write!(f, "would rewrite {data_files} and remove {delete_files}"),
            (_, false) => {
                write!(f, "rewrote {data_files} as {} and removed {delete_files}", self.added_files)
            }
        }
    }
}

/// Plans, executes and commits a compaction in this process.
///
/// Merges the small files of each partition, rewrites files that have deletes or that store dates in a timestamp
/// column, and merges manifests. New files have the current schema, partition spec and sort order, and keep their
/// row IDs. A partition in which another writer concurrently changes a file is skipped, with a warning.
///
/// # Errors
/// If a file cannot be read or written, or concurrent commits conflict with every partition.
#[doc(alias = "rewrite_data_files")]
#[tracing::instrument(level = "debug", skip_all, fields(dry_run = options.dry_run))]
pub async fn compact(table: &Table, options: &CompactOptions) -> Result<CompactResult> {
    let plan = plan_compaction(table, options).await?;
    let results = execute_compaction(table, plan.tasks()).await?;
    commit_compaction(plan, results).await
}
