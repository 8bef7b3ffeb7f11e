//! Snapshot expiry: removes old snapshots from the metadata, then deletes the files that only they referenced.
//!
//! # Safety of deletion
//!
//! 1. The removal is committed first. Nothing is deleted if the commit fails or its outcome is unknown.
//! 2. After the commit no writer can make an expired snapshot a branch head or a parent, and new files have new
//!    names. A file that no remaining snapshot references therefore cannot become referenced again,
//!    unless a caller appends it as an existing file while the expiry runs.
//! 3. The candidates are the files of the expired snapshots, minus every file that is reachable from the table
//!    after the commit. Files of a running writer are in no snapshot, so they are never candidates.
//! 4. If any remaining snapshot cannot be read, the reachable set is incomplete and nothing is deleted.
//! 5. Candidates that a co-located table references, or that are outside the table's [`DeletionScope`], are kept.
//!
//! A REST catalog can apply the commit on top of a concurrently created reference to an expired snapshot.
//! [`find_removed_ref`] detects that case, and nothing is deleted.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use firn_catalog::cleanup::{DeletionScope, FileSet, OnUnreadable};
use firn_catalog::{Error as CatalogError, Table};
use firn_io::StoredTable;
use firn_spec::{Commit, Snapshot, TableMetadata, Update, Warning, WarningKind, now_ms};
use serde::Serialize;

use super::retention::{Retention, check_cutoff};
use super::{delete_files, find_reachable_files, format_count, reload_for_cleanup};
use crate::retry::Backoff;
use crate::{Error, RefError, Result};

/// The options of [`expire`]. A branch's retention settings take precedence over them.
#[derive(Debug, Clone, Default)]
pub struct ExpireOptions {
    /// Snapshots older than this time, in epoch milliseconds, may expire. Defaults to
    /// `history.expire.max-snapshot-age-ms` ago, or five days. A future time is rejected, except `i64::MAX`, which
    /// means any age.
    pub older_than_ms: Option<i64>,
    /// The number of snapshots that each branch retains at any age. Defaults to
    /// `history.expire.min-snapshots-to-keep`, or 1.
    pub retain_last: Option<usize>,
    /// Snapshots that expire regardless of their age.
    pub snapshot_ids: Vec<i64>,
    /// Report the result without committing or deleting.
    pub dry_run: bool,
}

/// The result of [`expire`], or in a dry run the expected result.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ExpireResult {
    /// Whether this was a dry run.
    pub dry_run: bool,
    /// The IDs of the expired snapshots, oldest first.
    pub snapshot_ids: Vec<i64>,
    /// The branches and tags that exceeded their `max-ref-age-ms`.
    pub refs: Vec<String>,
    /// The deleted data, delete, manifest and statistics files.
    pub files: Vec<String>,
    /// Warnings, such as files that could not be deleted.
    pub warnings: Vec<Warning>,
}

impl Display for ExpireResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.snapshot_ids.is_empty() && self.refs.is_empty() {
            return f.write_str("nothing to expire");
        }
        let (expire, remove) = if self.dry_run { ("would expire", "remove") } else { ("expired", "removed") };
        write!(f, "{expire} {}", format_count(self.snapshot_ids.len(), "snapshot"))?;
        if !self.refs.is_empty() {
            write!(f, " (with {})", self.refs.join(", "))?;
        }
        write!(f, " and {remove} {}", format_count(self.files.len(), "file"))
    }
}

/// Removes the snapshots and references that the retention policy does not retain, commits, and then deletes the
/// files that only they referenced. Files outside the table's directories, such as imported ones, are not deleted.
///
/// # Errors
/// If `gc.enabled` is false, a snapshot in `snapshot_ids` has a branch or tag, or a remaining snapshot cannot be
/// read.
#[doc(alias = "expire_snapshots")]
#[tracing::instrument(level = "debug", skip_all, fields(dry_run = options.dry_run))]
pub async fn expire(table: &Table, options: &ExpireOptions) -> Result<ExpireResult> {
    check_cutoff(options.older_than_ms)?;
    let mut backoff = Backoff::new(table.metadata())?;
    loop {
        let table = reload_for_cleanup(table).await?;
        let before = table.stored();
        let (expired, refs) = select_expired(&before.metadata, options)?;
        let snapshot_ids: Vec<_> = expired.iter().map(|snapshot| snapshot.snapshot_id).collect();
        let mut updates: Vec<_> =
            refs.iter().map(|name| Update::RemoveSnapshotRef { ref_name: name.clone() }).collect();
        if !expired.is_empty() {
            updates.push(Update::RemoveSnapshots { snapshot_ids: snapshot_ids.clone() });
        }
        let mut result =
            ExpireResult { dry_run: options.dry_run, snapshot_ids, refs, ..ExpireResult::default() };
        if updates.is_empty() {
            return Ok(result);
        }
        if options.dry_run {
            let after =
                StoredTable { metadata: Arc::new(before.metadata.apply(&updates)?), ..before.clone() };
            find_unreachable_files(
                before,
                &after,
                FileSet::load_reachable(&after).await?,
                &expired,
                &mut result,
            )
            .await?;
            return Ok(result);
        }
        let mut after = match table.commit(&Commit::new(&before.metadata, updates)).await {
            Err(CatalogError::Conflict { .. }) => {
                backoff.wait_for_retry(&table).await?;
                continue;
            }
            after => after?,
        };
        let wrap_cleanup_error = |error| Error::ExpiredWithoutCleaning(Box::new(error));
        if let Some((name, metadata_file)) =
            find_removed_ref(before, after.stored(), &result).await.map_err(wrap_cleanup_error)?
        {
            return Err(Error::RefRemovedByExpiry { name, metadata_file });
        }
        let find_files = async {
            let reachable = find_reachable_files(&mut after).await?;
            find_unreachable_files(before, after.stored(), reachable, &expired, &mut result).await
        };
        find_files.await.map_err(wrap_cleanup_error)?;
        result.warnings.extend(delete_files(after.storage(), &mut result.files).await);
        return Ok(result);
    }
}

/// Returns the snapshots to expire and the names of the expired references.
fn select_expired(
    metadata: &TableMetadata,
    options: &ExpireOptions,
) -> Result<(Vec<Arc<Snapshot>>, Vec<String>)> {
    let Retention { expired_refs, mut retained } = Retention::compute(metadata, options, now_ms())?;
    for id in &options.snapshot_ids {
        metadata.version_at(&firn_spec::At::Snapshot(*id))?;
        let mut refs = metadata.refs().iter().filter(|(name, _)| !expired_refs.contains(name));
        if let Some((name, reference)) = refs.find(|(_, reference)| reference.snapshot_id == *id) {
            return Err(RefError::InUse { snapshot_id: *id, kind: reference.kind, name: name.clone() }.into());
        }
        retained.remove(id);
    }
    let expired =
        metadata.snapshots().iter().filter(|snapshot| !retained.contains_key(&snapshot.snapshot_id));
    Ok((expired.cloned().collect(), expired_refs))
}

/// A reference to an expired snapshot that was created after `before`, and a metadata file that has it. A REST
/// catalog applies an expiry to its latest version, and no requirement can assert that no reference was added.
async fn find_removed_ref(
    before: &StoredTable,
    after: &StoredTable,
    result: &ExpireResult,
) -> Result<Option<(String, String)>> {
    let log = after.metadata.metadata_log().iter().map(|entry| &entry.metadata_file);
    for file in log.skip_while(|file| **file != before.metadata_location).skip(1) {
        let version = StoredTable::read(after.storage.clone(), file).await?;
        let removed_ref = version.metadata.refs().iter().find(|(name, reference)| {
            result.snapshot_ids.contains(&reference.snapshot_id)
                && !result.refs.contains(name)
                && !after.metadata.refs().contains_key(*name)
        });
        if let Some((name, _)) = removed_ref {
            return Ok(Some((name.clone(), file.clone())));
        }
    }
    Ok(None)
}

/// Sets `result.files` to the deletable files of the `expired` snapshots that are not in `reachable`.
async fn find_unreachable_files(
    before: &StoredTable,
    after: &StoredTable,
    mut reachable: FileSet,
    expired: &[Arc<Snapshot>],
    result: &mut ExpireResult,
) -> Result<()> {
    if let Err(error) = after.storage.check_delete_enabled(after.metadata.location()).await {
        result.warnings.push(Warning::new(
            WarningKind::FilesNotDeleted,
            format!("the files of the expired snapshots were not deleted: {error}"),
        ));
        return Ok(());
    }
    let mut unreachable = FileSet::default();
    unreachable.add_snapshots(before, expired, &reachable, OnUnreadable::SkipMissing).await?;
    unreachable.subtract(&reachable);
    let candidate_count = unreachable.iter().len();

    let scope = DeletionScope::load(after, None).await?;
    scope.add_colocated_tables(&mut reachable).await?;
    unreachable.subtract(&reachable);
    scope.retain_deletable(&mut unreachable).await?;
    result.files = unreachable.into_locations();
    if result.files.len() < candidate_count {
        let skipped_files = format_count(candidate_count - result.files.len(), "file");
        result.warnings.push(Warning::new(
            WarningKind::FilesNotDeleted,
            format!("left {skipped_files} outside the table's directories or in use by another table"),
        ));
    }
    Ok(())
}
