//! Table maintenance: compaction, snapshot expiry and orphan file removal.
//!
//! | To | Call |
//! |---|---|
//! | merge small files, apply deletes, or purge dropped columns | [`compact`] |
//! | do the same in several processes | [`plan_compaction`], [`execute_compaction`], [`commit_compaction`] |
//! | expire snapshots and delete the files that only they referenced | [`expire`] |
//! | delete files that no snapshot references | [`remove_orphans`] |
//! | find the snapshots that still contain a dropped column's values | [`dropped_values`] |

mod compact;
mod dropped_column_refs;
mod expire;
mod orphans;
mod retention;

use std::collections::BTreeSet;
use std::path::Path;

use firn_catalog::Table;
use firn_catalog::cleanup::FileSet;
use firn_io::Storage;
use firn_spec::{TableProperties, Warning, WarningKind};
use futures::{StreamExt, stream};

pub use self::compact::{
    CompactOptions, CompactResult, CompactionPlan, CompactionTask, CompactionTaskResult, commit_compaction,
    compact, execute_compaction, plan_compaction,
};
pub use self::dropped_column_refs::{DroppedValues, dropped_values};
pub use self::expire::{ExpireOptions, ExpireResult, expire};
pub use self::orphans::{OrphanOptions, RemoveOrphansResult, remove_orphans};
pub use self::retention::{RetainedSnapshots, RetentionReason};
use crate::{CONCURRENT_REQUESTS, Error, Result};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// Loads the latest version of `table`, and checks that it is the same table and allows files to be deleted.
async fn reload_for_cleanup(table: &Table) -> Result<Table> {
    let latest = table.reload().await?;
    if table.metadata().uuid().is_some() && latest.metadata().uuid() != table.metadata().uuid() {
        return Err(Error::Conflict("the table was dropped and created again".into()));
    }
    latest.check_writable()?;
    if !latest.metadata().property_or_default(TableProperties::GC_ENABLED)? {
        return Err(Error::GcDisabled);
    }
    Ok(latest)
}

/// Every file that is reachable from `table`. If a concurrent expiry deletes one of its manifests, `table` is
/// reloaded and the traversal restarts.
async fn find_reachable_files(table: &mut Table) -> Result<FileSet> {
    loop {
        match FileSet::load_reachable(table.stored()).await {
            Err(error) if error.is_not_found() => {
                let reloaded = reload_for_cleanup(table).await?;
                if reloaded.stored().metadata_location == table.stored().metadata_location {
                    return Err(error.into());
                }
                *table = reloaded;
            }
            result => return Ok(result?),
        }
    }
}

/// Deletes `locations`, and retains in it those that were deleted. Returns a warning if any deletion failed.
async fn delete_files(storage: &Storage, locations: &mut Vec<String>) -> Option<Warning> {
    let delete = |location: String| async move { storage.delete(&location).await.map(|()| location) };
    let deletions = stream::iter(std::mem::take(locations)).map(delete).buffered(CONCURRENT_REQUESTS).boxed();
    let mut failures = Vec::new();
    for result in deletions.collect::<Vec<_>>().await {
        match result {
            Ok(location) => locations.push(location),
            Err(error) => failures.push(error),
        }
    }
    remove_empty_partition_directories(storage, locations);
    let first_error = failures.first()?;
    Some(Warning::new(
        WarningKind::FilesNotDeleted,
        format!(
            "{} could not be removed, and orphan removal will try again: {first_error}",
            format_count(failures.len(), "file")
        ),
    ))
}

/// Removes the local partition directories that have become empty, since their names contain partition values.
fn remove_empty_partition_directories(storage: &Storage, deleted_locations: &[String]) {
    let files: Vec<_> =
        deleted_locations.iter().filter_map(|location| storage.local_path(location)).collect();
    let is_partition =
        |path: &&Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='));
    let directories: BTreeSet<_> =
        files.iter().flat_map(|file| file.ancestors().skip(1).take_while(is_partition)).collect();
    // `remove_dir` fails for a directory that is not empty, which is the intended check.
    directories.iter().rev().for_each(|directory| drop(std::fs::remove_dir(directory)));
}

/// Formats `count` with a singular or plural noun: "1 file", "3 files".
fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
