//! The commit protocol of the directory catalog.
//!
//! A table's current version is the highest N for which `metadata/vN.metadata.json` exists. The only atomic operation
//! is the exclusive creation of a file, [`Storage::put_if_absent`].
//!
//! **Invariant:** the versions whose commits succeeded form one chain, in which N+1 was derived from N of the same
//! table. A commit returns `Conflict` only if it is not in that chain.
//!
//! Exclusive creation alone would ensure this if file names were never freed. There are two ways in which `v(N+1)` is
//! freed, so that a stale writer can create it a second time, and each leaves evidence:
//!
//! - `write.metadata.delete-after-commit.enabled` deletes it, but only after a higher version has been committed.
//! - A drop deletes it, but deletes versions oldest first. So vN is then missing, or has the UUID of a new table.
//!
//! To commit on top of the base version N:
//!
//! 1. **Encode version N+1.** The compression codec of the base decides the file name, so all writers on one base
//!    contend for one name even if one of them changes the codec.
//! 2. **Check that the base is the latest version.** This rejects a stale writer before it writes a file. It is not
//!    atomic with step 3, so step 4 is still needed.
//! 3. **Create `v(N+1)` exclusively.** This is the commit point. If the file exists, the result is `Conflict`. After any
//!    other error the file is read back, because the write may have been applied ([`create_metadata_file`]). If that
//!    is inconclusive, the latest version is searched for the commit's snapshot ([`resolve_failed_write`]).
//! 4. **Verify that the new file is in the chain** ([`verify_commit`]). The name cannot have been freed if the base
//!    still exists and, where old versions are deleted, no higher version does. In any other case the history of the
//!    latest version decides. If it includes the commit, the commit succeeded. If it excludes the commit, the file is
//!    deleted and the result is `Conflict`. If it is too short to tell, the result is `CommitStateUnknown`.
//! 5. **Write `version-hint.text`**, if the new version is still the latest. Firn never depends on the hint alone, so
//!    a failure or a crash here does not affect the commit.
//! 6. **Delete old versions**, oldest first, if the table enables that.
//!
//! Creating a table is the same with no base: step 2 checks that the directory has no metadata file.

use bytes::Bytes;
use firn_io::{MetadataFileName, Storage, StoredTable, VERSION_HINT};
use firn_spec::{Commit, TableMetadata, TableProperties, Update};
use futures::future::try_join;

use crate::commit_status::{added_snapshots, descends_from};
use crate::metadata_files::{delete_old_metadata, encode_metadata, is_gzip_enabled};
use crate::{Error, Result};

/// If newer versions still appear after this many writes of the hint, their writers will update it.
const MAX_HINT_ATTEMPTS: usize = 4;
/// An exclusive create of the same bytes is idempotent, so a retry resolves a request that had no response.
const MAX_CREATE_ATTEMPTS: usize = 2;

/// Checks that `table` may be changed through its directory, and returns that directory and the table's version.
pub(crate) fn check_writable(table: &StoredTable) -> Result<(&str, u64)> {
    let file = table.metadata_location.as_str();
    let directory = file.rsplit_once("/metadata/").map_or(file, |(directory, _)| directory);
    let recorded = table.metadata.location();
    if table.storage.moved().is_some()
        || table.storage.canonical(directory) != table.storage.canonical(recorded)
    {
        return Err(Error::moved_table(recorded, directory));
    }
    match MetadataFileName::parse(file) {
        Some(MetadataFileName::Directory(version)) => Ok((directory, version)),
        _ => Err(build_managed_by_catalog_error(directory)),
    }
}

fn build_managed_by_catalog_error(directory: &str) -> Error {
    Error::ReadOnly(format!(
        "the table at {directory} is managed by a catalog, which would not see a change made through its \
         directory; open it by name through that catalog"
    ))
}

/// Rejects metadata that would be written outside `directory`, where readers could not find it.
pub(super) fn check_metadata_location(
    storage: &Storage,
    metadata: &TableMetadata,
    directory: &str,
) -> Result<()> {
    let setting = if storage.canonical(metadata.location()) != storage.canonical(directory) {
        "another location"
    } else if metadata.properties().contains_key(TableProperties::WRITE_METADATA_LOCATION) {
        TableProperties::WRITE_METADATA_LOCATION
    } else {
        return Ok(());
    };
    Err(Error::Unsupported(format!(
        "a directory catalog stores this table at {directory}; {setting} needs a REST or SQL catalog"
    )))
}

/// Commits version 1 of a new table.
pub(super) async fn commit_first_version(
    directory: &str,
    staged: &StoredTable,
    updates: &[Update],
) -> Result<StoredTable> {
    let metadata = staged.metadata.apply(updates)?;
    check_metadata_location(&staged.storage, &metadata, directory)?;
    // Version 1 is never compressed, so that concurrent creators contend for one file name.
    let (next, bytes) = encode_metadata(staged, metadata, &format!("{directory}/metadata/v1"), false)?;
    if !staged.storage.list_metadata_files(directory).await?.is_empty() {
        return Err(Error::concurrent_commit());
    }
    publish_version(&PendingCommit { directory, version: 1, base: None, next: &next, updates }, bytes)
        .await?;
    Ok(next)
}

/// Commits the version that follows `base`.
pub(crate) async fn commit_next_version(base: &StoredTable, commit: &Commit) -> Result<StoredTable> {
    let (directory, base_version) = check_writable(base)?;
    let version = base_version + 1;
    let metadata = base.metadata.commit(commit, &base.metadata_location)?;
    check_metadata_location(&base.storage, &metadata, directory)?;
    let use_gzip = is_gzip_enabled(&base.metadata).unwrap_or(false);
    let (next, bytes) =
        encode_metadata(base, metadata, &format!("{directory}/metadata/v{version}"), use_gzip)?;

    if !is_latest_version(base, directory, base_version).await? {
        return Err(Error::concurrent_commit());
    }
    let pending =
        PendingCommit { directory, version, base: Some(base), next: &next, updates: &commit.updates };
    publish_version(&pending, bytes).await?;
    delete_old_metadata(base, &next).await;
    Ok(next)
}

/// Step 2.
async fn is_latest_version(base: &StoredTable, directory: &str, base_version: u64) -> Result<bool> {
    if let Some(is_latest) = base.is_latest_version(directory, base_version).await? {
        return Ok(is_latest);
    }
    let current = match StoredTable::open_latest(&base.storage, directory).await {
        Err(firn_io::Error::ManagedByCatalog { .. }) => {
            return Err(build_managed_by_catalog_error(directory));
        }
        result => result?,
    };
    let (_, current_version) = check_writable(&current)?;
    Ok(current_version == base_version && current.metadata.uuid() == base.metadata.uuid())
}

/// A commit that has passed step 2.
struct PendingCommit<'a> {
    directory: &'a str,
    /// The version number of `next`.
    version: u64,
    /// `None` if the commit creates the table.
    base: Option<&'a StoredTable>,
    next: &'a StoredTable,
    updates: &'a [Update],
}

impl PendingCommit<'_> {
    /// Whether versions may have been deleted, so that only a listing can show that there is no higher one.
    fn may_have_version_gaps(&self) -> bool {
        self.base.is_none_or(StoredTable::is_delete_after_commit_enabled)
    }

    /// Whether the metadata file of the base still exists and belongs to the same table. True if there is no base.
    async fn base_exists(&self) -> firn_io::Result<bool> {
        match self.base {
            Some(base) => base.owns_metadata_file(&base.metadata_location).await,
            None => Ok(true),
        }
    }

    /// Returns a version above `version`: the highest if there may be gaps, and otherwise the next.
    async fn find_newer_version(&self, version: u64) -> firn_io::Result<Option<u64>> {
        if self.may_have_version_gaps() {
            return self.find_highest_version_above(version).await;
        }
        let has_successor = self.next.storage.version_exists(self.directory, version + 1).await?;
        Ok(has_successor.then_some(version + 1))
    }

    async fn find_highest_version_above(&self, version: u64) -> firn_io::Result<Option<u64>> {
        let files = self.next.storage.list_metadata_files(self.directory).await?;
        let highest = files.iter().rfind(|(name, _)| matches!(name, MetadataFileName::Directory(_)));
        Ok(highest.map(|(name, _)| name.version()).filter(|highest| *highest > version))
    }
}

/// Steps 3 to 5.
async fn publish_version(pending: &PendingCommit<'_>, bytes: Bytes) -> Result<()> {
    if let Err(error) = create_metadata_file(pending.next, bytes).await {
        resolve_failed_write(pending, error).await?;
    }
    let is_latest = verify_commit(pending).await?;
    if is_latest && let Err(error) = write_version_hint(pending).await {
        tracing::warn!(%error, "cannot update the version hint");
    }
    Ok(())
}

/// Step 3. Even a permission error may follow a successful write: the object store client retries requests, and
/// credentials can expire between two of them.
async fn create_metadata_file(next: &StoredTable, bytes: Bytes) -> Result<()> {
    use firn_io::Error::{AlreadyExists, Denied, Failed};
    let storage = &next.storage;
    let file = &next.metadata_location;
    // Set once a request may be in flight. From then on, no later error proves that the commit failed.
    let mut unknown_state = None;
    for _ in 0..MAX_CREATE_ATTEMPTS {
        let write_error = match storage.put_if_absent(file, bytes.clone()).await {
            Ok(()) => return Ok(()),
            Err(AlreadyExists(_)) => return Err(Error::concurrent_commit()),
            Err(error @ (Failed { .. } | Denied { .. })) => error,
            Err(error_before_request) => return Err(unknown_state.unwrap_or(error_before_request.into())),
        };
        match storage.read(file).await {
            Ok(stored) if stored == bytes => return Ok(()),
            Ok(_) => return Err(Error::concurrent_commit()),
            Err(error) if !error.is_not_found() => return Err(Error::commit_state_unknown(write_error)),
            // A request that timed out may still be applied, but a denied write or a local write cannot be.
            Err(_) if matches!(write_error, Denied { .. }) || storage.local_path(file).is_some() => {
                return Err(unknown_state.unwrap_or(write_error.into()));
            }
            Err(_) => unknown_state = Some(Error::commit_state_unknown(write_error)),
        }
    }
    unknown_state.map_or(Ok(()), Err)
}

/// Step 3, after [`create_metadata_file`] returned `error`. Succeeds if the latest version has a snapshot that the
/// commit added.
async fn resolve_failed_write(pending: &PendingCommit<'_>, error: Error) -> Result<()> {
    let may_be_applied = match (&error, pending.base) {
        (Error::CommitStateUnknown(_), _) => true,
        // The read-back found no file, but later commits may have deleted it. They would have deleted the base first.
        (Error::Io(_), Some(base)) if base.is_delete_after_commit_enabled() => {
            !pending.base_exists().await.unwrap_or(false)
        }
        _ => false,
    };
    if !may_be_applied {
        return Err(error);
    }
    let current = StoredTable::open_latest(&pending.next.storage, pending.directory).await.ok();
    // Only a snapshot ID proves success: another writer's version can have the same file name and timestamp.
    let has_added_snapshot = |table: &StoredTable| {
        added_snapshots(pending.updates)
            .any(|snapshot| table.metadata.snapshot(snapshot.snapshot_id).is_some())
    };
    if current.as_ref().is_some_and(has_added_snapshot) {
        return Ok(());
    }
    let is_absent =
        current.is_some_and(|current| descends_from(&current, pending.next, pending.updates) == Some(false));
    match error {
        Error::Io(cause) if !is_absent => Err(Error::commit_state_unknown(cause)),
        error => Err(error),
    }
}

/// Step 4. Succeeds if the new version is in the table's history, and returns whether it is still the latest.
async fn verify_commit(pending: &PendingCommit<'_>) -> Result<bool> {
    let next = pending.next;
    if let Ok((true, newer_version)) =
        try_join(pending.base_exists(), pending.find_newer_version(pending.version)).await
        && (newer_version.is_none() || !pending.may_have_version_gaps())
    {
        return Ok(newer_version.is_none());
    }
    // Either other writers have already committed on top of this version, or it reuses the name of a deleted one.
    let base_exists = pending.base_exists().await.map_err(Error::commit_state_unknown)?;
    let current = StoredTable::open_latest(&next.storage, pending.directory)
        .await
        .map_err(Error::commit_state_unknown)?;
    let is_latest = current.metadata_location == next.metadata_location;
    // The latest version's predecessor is always retained, so if it is missing the table was dropped.
    let is_in_history =
        if is_latest && !base_exists { Some(false) } else { descends_from(&current, next, pending.updates) };
    match is_in_history {
        Some(true) => Ok(is_latest),
        Some(false) => {
            delete_orphaned_version(next).await.map_err(Error::commit_state_unknown)?;
            Err(Error::concurrent_commit())
        }
        None => Err(Error::commit_state_unknown("concurrent commits have truncated the metadata log")),
    }
}

/// Deletes a version that is not in the table's history, unless its file name now belongs to a new table.
async fn delete_orphaned_version(orphan: &StoredTable) -> firn_io::Result<()> {
    if orphan.owns_metadata_file(&orphan.metadata_location).await? {
        orphan.storage.delete(&orphan.metadata_location).await?;
    }
    Ok(())
}

/// Step 5. Other engines depend on the hint, and a slow writer may overwrite that of a later commit. So each write is
/// followed by a check for a newer version.
async fn write_version_hint(pending: &PendingCommit<'_>) -> firn_io::Result<()> {
    let hint_location = format!("{}/metadata/{VERSION_HINT}", pending.directory);
    let mut version = pending.version;
    for _ in 0..MAX_HINT_ATTEMPTS {
        pending.next.storage.put(&hint_location, version.to_string().into()).await?;
        let Some(newer_version) = pending.find_newer_version(version).await? else { break };
        version = newer_version;
        if !pending.may_have_version_gaps() {
            version = pending.find_highest_version_above(version).await?.unwrap_or(version);
        }
    }
    Ok(())
}
