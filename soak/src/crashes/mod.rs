//! Writer processes are killed during a commit, interrupted, or run out of disk space.
//!
//! After each crash the table must be valid and contain every acknowledged commit, and the interrupted commit must be
//! atomic. Finally, `gc` must remove every orphan file.

mod full_disk;
mod interrupts;
mod kills;

use std::path::PathBuf;

use firn_catalog::cleanup::FileSet;
use firn_writer::maintain::remove_orphans;

use crate::contention::CommitLog;
pub use crate::contention::worker::run_worker;
use crate::environment::{TestEnvironment, block_on};
use crate::workload::ALL_ORPHANS;

/// Options of `soak crashes`.
#[derive(Debug, Default, clap::Args)]
pub struct Options {
    /// Number of writers to kill during a commit
    #[arg(long, default_value_t = 200)]
    pub kills: usize,
    /// Number of commands to interrupt with Ctrl-C
    #[arg(long, default_value_t = 60)]
    pub interrupts: usize,
    /// The `firn` executable to interrupt [default: the one in the directory of this executable]
    #[arg(long, env = "FIRN")]
    pub firn: Option<PathBuf>,
    /// Number of writers to run out of disk space
    #[arg(long, default_value_t = 60)]
    pub full_disks: usize,
    /// Use a file size limit even if a tmpfs can be mounted
    #[arg(long)]
    pub no_mount: bool,
    /// Path of the `soak` executable. Defaults to the current executable.
    #[arg(skip)]
    pub program: Option<PathBuf>,
}

/// Runs each kind of crash and returns a summary.
///
/// # Panics
/// If a check fails.
pub fn run(seed: u64, options: &Options) -> String {
    let summaries = [
        (options.kills > 0).then(|| block_on(kills::run(seed, options))),
        (options.interrupts > 0).then(|| block_on(interrupts::run(seed, options))),
        (options.full_disks > 0).then(|| block_on(full_disk::run(seed, options))),
    ];
    format!("crashes: {}", summaries.into_iter().flatten().collect::<Vec<_>>().join("; "))
}

/// Removes orphan files, verifies that the table is intact and that no orphan remains, and returns the number of
/// removed files.
async fn remove_and_verify_orphans(environment: &TestEnvironment, commit_log: &mut CommitLog) -> usize {
    let table = environment.load_table().await;
    let removed_count = remove_orphans(&table, &ALL_ORPHANS).await.unwrap().files.len();
    commit_log.verify_table(&table).await;
    let reachable = FileSet::load_reachable(table.stored()).await.unwrap();
    let mut remaining = table.storage().list(table.metadata().location()).await.unwrap();
    // In a SQL catalog, the metadata file of an unfinished commit is indistinguishable from a copy of the table, so
    // its files are retained while it is recent. Only temporary files must be gone there.
    let is_sql_catalog = environment.config.properties.contains_key("uri");
    remaining.retain(|file| {
        if is_sql_catalog {
            file.location.contains("unfinished")
        } else {
            !reachable.contains(&file.location) && !file.location.ends_with(firn_io::VERSION_HINT)
        }
    });
    assert_eq!(remaining, [], "gc left files behind");
    removed_count
}
