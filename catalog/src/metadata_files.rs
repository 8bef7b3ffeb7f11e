//! Writing and deleting metadata files, for a catalog that stores only a pointer to the current one.
//!
//! A commit to such a catalog has three steps:
//!
//! 1. [`write_next_metadata`], or [`write_first_metadata`] for a new table, writes a file with a unique name.
//! 2. The catalog compares and swaps its pointer, from the base's `metadata_location` to the new one.
//! 3. If the swap succeeded, [`delete_old_metadata`]. If it certainly failed, [`delete_uncommitted_metadata`]. If its
//!    outcome is unknown, nothing is deleted.

use std::collections::HashSet;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use firn_io::{MetadataFileName, Storage, StoredTable};
use firn_spec::{Commit, TableDefinition, TableMetadata, TableProperties, Update, Uuid};

use crate::name::join_name_parts;
use crate::{Error, Result};

/// Returns an unused location for a new table: `parent_directory` with each of `name_parts` as a path segment.
///
/// If that directory exists, a random suffix is added. A renamed table may still use it, and two tables in one
/// directory would treat each other's files as orphans.
pub async fn choose_table_location(
    storage: &Storage,
    parent_directory: &str,
    name_parts: &[String],
) -> Result<String> {
    let location = join_name_parts(&storage.absolute(parent_directory), name_parts)?;
    Ok(match storage.list_directory(&location).await? {
        Some(_) => format!("{location}-{:08x}", Uuid::new_v4().as_fields().0),
        None => location,
    })
}

/// Builds the metadata of a new table at `location`. No file is written.
pub fn build_staged_table(
    storage: &Storage,
    location: &str,
    definition: &TableDefinition,
) -> Result<StoredTable> {
    let metadata = TableMetadata::create(location, definition)?;
    validate_properties(&metadata)?;
    Ok(StoredTable {
        metadata: Arc::new(metadata),
        metadata_location: String::new(),
        storage: storage.clone(),
    })
}

/// Applies `updates` to a staged table, and writes the result as `00000-<uuid>.metadata.json`.
pub async fn write_first_metadata(staged: &StoredTable, updates: &[Update]) -> Result<StoredTable> {
    write_metadata(staged, staged.metadata.apply(updates)?, 0).await
}

/// Checks the requirements of `commit` against `base`, applies its updates, and writes the result as
/// `<version>-<uuid>.metadata.json`.
pub async fn write_next_metadata(base: &StoredTable, commit: &Commit) -> Result<StoredTable> {
    let metadata = base.metadata.commit(commit, &base.metadata_location)?;
    let version = match MetadataFileName::parse(&base.metadata_location) {
        Some(MetadataFileName::Catalog(version)) => version + 1,
        _ => 0,
    };
    write_metadata(base, metadata, version).await
}

async fn write_metadata(base: &StoredTable, metadata: TableMetadata, version: u64) -> Result<StoredTable> {
    let stem = format!("{}/{version:05}-{}", metadata.metadata_directory(), Uuid::new_v4());
    let use_gzip = is_gzip_enabled(&metadata)?;
    let (table, bytes) = encode_metadata(base, metadata, &stem, use_gzip)?;
    if let Err(error) = table.storage.put(&table.metadata_location, bytes).await {
        delete_uncommitted_metadata(&table).await;
        return Err(error.into());
    }
    Ok(table)
}

/// Deletes the metadata file of a commit that certainly failed. A failure to delete it is logged.
///
/// If the file remained, a cleanup would treat it as a copy of the table and keep every file that it references.
pub async fn delete_uncommitted_metadata(uncommitted: &StoredTable) {
    if let Err(error) = uncommitted.storage.delete(&uncommitted.metadata_location).await {
        tracing::warn!(%error, "cannot delete the metadata file of a failed commit");
    }
}

/// Deletes the files that are in the metadata log of `base` but not in that of `committed`, if
/// `write.metadata.delete-after-commit.enabled` is true. A failure is logged, and does not affect the commit.
pub async fn delete_old_metadata(base: &StoredTable, committed: &StoredTable) {
    if !committed.is_delete_after_commit_enabled() {
        return;
    }
    let retained: HashSet<_> =
        committed.metadata.metadata_log().iter().map(|entry| &entry.metadata_file).collect();
    let logged = base.metadata.metadata_log().iter().map(|entry| &entry.metadata_file);
    // Oldest first, stopping at the first failure, so that the remaining versions have no gap.
    for file in logged.filter(|file| !retained.contains(file)) {
        if let Err(error) = delete_if_earlier_version(base, file).await {
            tracing::warn!(%error, "cannot delete an old metadata file");
            return;
        }
    }
}

/// A metadata log can name any file, so `file` is deleted only if it has a lower version than `base`, is in the same
/// directory, and has the same table UUID.
async fn delete_if_earlier_version(base: &StoredTable, file: &str) -> firn_io::Result<()> {
    let storage = &base.storage;
    let get_directory = |file: &str| file.rsplit_once('/').map(|(directory, _)| storage.canonical(directory));
    let is_earlier = match (MetadataFileName::parse(file), MetadataFileName::parse(&base.metadata_location)) {
        (Some(MetadataFileName::Directory(_)), Some(MetadataFileName::Catalog(_))) => true,
        (Some(file_name), Some(base_name)) => file_name.version() < base_name.version(),
        _ => false,
    };
    if is_earlier
        && get_directory(file) == get_directory(&base.metadata_location)
        && base.owns_metadata_file(file).await?
    {
        storage.delete(file).await?;
    }
    Ok(())
}

/// Rejects property values that would make the next commit fail.
fn validate_properties(metadata: &TableMetadata) -> Result<()> {
    metadata.property_or_default(TableProperties::METADATA_DELETE_AFTER_COMMIT_ENABLED)?;
    metadata.property_or_default(TableProperties::METADATA_PREVIOUS_VERSIONS_MAX)?;
    is_gzip_enabled(metadata)?;
    Ok(())
}

pub(crate) fn is_gzip_enabled(metadata: &TableMetadata) -> Result<bool> {
    let property = TableProperties::METADATA_COMPRESSION;
    match metadata.property::<String>(property.key)?.as_deref().unwrap_or(property.default) {
        "none" => Ok(false),
        "gzip" => Ok(true),
        codec => Err(Error::Unsupported(format!(
            "table property {} must be none or gzip, not {codec:?}",
            property.key
        ))),
    }
}

/// Serializes `metadata`, the successor of `base`. Its location is `stem` plus the suffix of its compression codec.
pub(crate) fn encode_metadata(
    base: &StoredTable,
    metadata: TableMetadata,
    stem: &str,
    use_gzip: bool,
) -> Result<(StoredTable, Bytes)> {
    validate_properties(&metadata)?;
    let metadata_location = format!("{stem}{}.metadata.json", if use_gzip { ".gz" } else { "" });
    let mut bytes = metadata.to_json()?;
    if use_gzip {
        let json = std::mem::take(&mut bytes);
        flate2::read::GzEncoder::new(json.as_slice(), flate2::Compression::fast())
            .read_to_end(&mut bytes)
            .map_err(|error| firn_io::Error::Failed {
                action: "compress",
                location: metadata_location.clone(),
                reason: error.to_string(),
            })?;
    }
    let table =
        StoredTable { metadata: Arc::new(metadata), metadata_location, storage: base.storage.clone() };
    Ok((table, bytes.into()))
}
