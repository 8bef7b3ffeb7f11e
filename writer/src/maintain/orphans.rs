//! Orphan file removal: deletes files in the table's directories that no snapshot references.
//!
//! # Safety of deletion
//!
//! A file is deleted only if all of these hold:
//!
//! 1. It is unreachable from a table version that was loaded after the directory listing, so a commit that
//!    completed before or during the listing protects its files. An unreadable snapshot fails the operation.
//! 2. It is older than the cutoff. This is the only protection for the files of a writer that has not committed, so
//!    a cutoff within the last day needs `force`.
//! 3. It is in a directory that the table writes to, has an Iceberg file type, and is in the [`DeletionScope`].
//! 4. No co-located table references it. Metadata of an unrelated table in the location fails the operation.
//! 5. It is not a metadata file at or above the version hint.
//!
//! Locations are compared in canonical form. If a referenced file is missing from the listing and a candidate has
//! the same file name, the two may be one file under different URIs, and the operation fails.

use std::fmt::{self, Display, Formatter};

use firn_catalog::Table;
use firn_catalog::cleanup::{DeletionScope, FileSet, file_name, is_table_file};
use firn_io::{MetadataFileName, StoredTable};
use firn_spec::{TableProperties, Warning, WarningKind, now_ms};
use foldhash::HashMap;
use serde::Serialize;

use super::retention::check_cutoff;
use super::{DAY_MS, delete_files, find_reachable_files, format_count, reload_for_cleanup};
use crate::{Error, Result};

/// The options of [`remove_orphans`].
#[derive(Debug, Clone, Default)]
pub struct OrphanOptions {
    /// Files last modified before this time, in epoch milliseconds, may be deleted. Defaults to three days ago. A
    /// future time is rejected, except `i64::MAX`, which means any age.
    pub older_than_ms: Option<i64>,
    /// Allow a cutoff within the last day, although the uncommitted files of a running writer are unreferenced too.
    pub force: bool,
    /// Report the result without deleting.
    pub dry_run: bool,
}

/// The result of [`remove_orphans`], or in a dry run the expected result.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RemoveOrphansResult {
    /// Whether this was a dry run.
    pub dry_run: bool,
    /// The deleted files.
    pub files: Vec<String>,
    /// Their total size.
    pub bytes: u64,
    /// The number of unreferenced files that are newer than the cutoff.
    pub young_files: usize,
    /// Warnings, such as files that could not be deleted.
    pub warnings: Vec<Warning>,
}

impl Display for RemoveOrphansResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let verb = if self.dry_run { "would remove" } else { "removed" };
        write!(f, "{verb} {}", format_count(self.files.len(), "orphan file"))?;
        match self.young_files {
            0 => Ok(()),
            recent => write!(f, "; {recent} more may belong to a running writer, and must age first"),
        }
    }
}

/// Deletes the Iceberg files in the table's data and metadata directories that no snapshot references and that are
/// older than the cutoff. Nested tables and files of other types are not deleted.
///
/// # Errors
/// If `gc.enabled` is false, the cutoff is unsafe, another table shares the location, or a snapshot cannot be read.
#[doc(alias = "remove_orphan_files", alias = "delete_orphan_files")]
#[tracing::instrument(level = "debug", skip_all, fields(dry_run = options.dry_run))]
pub async fn remove_orphans(table: &Table, options: &OrphanOptions) -> Result<RemoveOrphansResult> {
    check_cutoff(options.older_than_ms)?;
    let table = reload_for_cleanup(table).await?;
    if !options.dry_run {
        table.storage().check_delete_enabled(table.metadata().location()).await?;
    }
    let cutoff_ms = options.older_than_ms.unwrap_or(now_ms() - 3 * DAY_MS);
    if cutoff_ms > now_ms() - DAY_MS && !options.force && !options.dry_run {
        return Err(Error::UnsafeOrphanAge);
    }
    let mut result = RemoveOrphansResult { dry_run: options.dry_run, ..RemoveOrphansResult::default() };
    let listing = table.storage().list(table.metadata().location()).await?;
    // Reload after the listing, so that the files of a commit during the listing are reachable.
    let mut latest = reload_for_cleanup(&table).await?;
    let mut reachable = find_reachable_files(&mut latest).await?;
    let table = latest.stored();
    let scope = DeletionScope::load(table, Some(&listing)).await?;
    if let Some(metadata_file) = scope.find_foreign_metadata() {
        return Err(Error::SharedLocation { metadata_file: metadata_file.into() });
    }
    scope.add_colocated_tables(&mut reachable).await?;

    let mut candidates = FileSet::default();
    let listed_files: HashMap<_, _> =
        listing.into_iter().map(|file| (candidates.add(&table.storage, &file.location), file)).collect();
    candidates.subtract(&reachable);
    let directories = list_search_directories(table, &mut result.warnings);
    // Readers probe for the latest version upwards from the version hint, so that sequence must have no gap.
    let hinted_version =
        table.storage.read_version_hint(table.metadata.location()).await?.unwrap_or(u64::MAX);
    candidates.retain(|file| {
        directories.iter().any(|directory| file.starts_with(directory))
            && is_table_file(file)
            && !matches!(MetadataFileName::parse(file), Some(MetadataFileName::Directory(version)) if version >= hinted_version)
    });
    scope.retain_deletable(&mut candidates).await?;
    reachable.retain(|file| !listed_files.contains_key(file));
    check_ambiguous_locations(&reachable, &candidates)?;
    let candidates = candidates.iter().filter_map(|(file, _)| listed_files.get(file));
    let (orphans, recent): (Vec<_>, Vec<_>) = candidates.partition(|file| file.modified_ms < cutoff_ms);
    result.young_files = recent.len();
    result.files = orphans.iter().map(|file| file.location.clone()).collect();
    result.files.sort_unstable();
    if !options.dry_run {
        result.warnings.extend(delete_files(&table.storage, &mut result.files).await);
    }
    let removed = orphans.iter().filter(|file| result.files.binary_search(&file.location).is_ok());
    result.bytes = removed.map(|file| file.size).sum();
    Ok(result)
}

/// The directories that the table writes to. Other files in its location may belong to other applications.
fn list_search_directories(table: &StoredTable, warnings: &mut Vec<Warning>) -> Vec<String> {
    let prefix = |directory: &str| format!("{}/", table.storage.canonical(directory).trim_end_matches('/'));
    let root = prefix(table.metadata.location());
    let mut directories = vec![format!("{root}data/"), format!("{root}metadata/")];
    for key in [TableProperties::WRITE_DATA_LOCATION, TableProperties::WRITE_METADATA_LOCATION] {
        let Some(directory) = table.metadata.path_property(key).map(|path| prefix(&path)) else {
            continue;
        };
        if directory.starts_with(&root) {
            directories.push(directory);
        } else {
            warnings.push(Warning::new(
                WarningKind::FilesNotDeleted,
                format!("{key} lies outside the table's location and may be shared, so it was not searched"),
            ));
        }
    }
    directories
}

/// Fails if a reachable file that is missing from the listing has the file name of a candidate. They may be the
/// same file, through a symbolic link or another URI of the store.
fn check_ambiguous_locations(unlisted_reachable: &FileSet, candidates: &FileSet) -> Result<()> {
    let by_name: HashMap<_, _> = candidates.iter().map(|(file, _)| (file_name(file), file)).collect();
    match unlisted_reachable
        .iter()
        .find_map(|(file, recorded)| Some((recorded, *by_name.get(file_name(file))?)))
    {
        Some((recorded, listed)) => {
            Err(Error::AmbiguousLocation { recorded: recorded.into(), listed: listed.into() })
        }
        None => Ok(()),
    }
}
