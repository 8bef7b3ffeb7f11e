//! Finding the other tables that have files in a table's directories.

use firn_io::internal::CONCURRENT_REQUESTS;
use firn_io::{Error, FileInfo, MetadataFileName, Result, Storage, StoredTable};
use foldhash::HashSet;
use futures::{StreamExt, TryStreamExt, stream};

use super::{is_metadata_file, parent_directory};

/// The metadata files in a listing, classified by the table that they belong to.
#[derive(Debug, Default)]
pub(super) struct ColocatedTables {
    /// The canonical locations of this table's metadata files.
    pub(super) versions: HashSet<String>,
    /// The canonical directories, each ending in `/`, of tables nested in this one's.
    pub(super) nested_directories: HashSet<String>,
    /// Versions outside this table's history: of an unrelated table, or of a copy registered under another name.
    pub(super) other_versions: Vec<StoredTable>,
}

impl ColocatedTables {
    /// `table_directory` is the table's canonical location, ending in `/`.
    pub(super) async fn load(
        table: &StoredTable,
        table_directory: &str,
        listing: &[FileInfo],
    ) -> Result<Self> {
        let storage = &table.storage;
        let current = storage.canonical(&table.metadata_location);
        let log = table.metadata.metadata_log().iter().map(|entry| storage.canonical(&entry.metadata_file));
        let logged: HashSet<_> = log.chain([current.clone()]).collect();

        let directory_catalog_version = find_directory_catalog_version(table, table_directory, listing);
        let directory_catalog_version = directory_catalog_version.as_ref();

        let mut found = Self::default();
        let mut unclassified = Vec::new();
        // The modification time of the oldest logged file.
        let mut log_start_ms = i64::MAX;
        for file in listing.iter().filter(|file| is_metadata_file(&file.location)) {
            let is_in_current_directory = parent_directory(&file.location) == parent_directory(&current);
            let location = if is_in_current_directory {
                file.location.clone()
            } else {
                storage.canonical(&file.location)
            };
            let directory = parent_directory(&location);
            if logged.contains(&location) {
                log_start_ms = log_start_ms.min(file.modified_ms);
            }
            if location == current || is_earlier_directory_version(&location, &current) {
                found.versions.insert(location);
            } else if directory == parent_directory(&current)
                || parent_directory(directory) == table_directory
            {
                unclassified.push((location, file.modified_ms));
            } else {
                found.nested_directories.insert(parent_directory(directory).into());
            }
        }
        let logged = &logged;
        let classify_file = |(file, modified_ms): (String, i64)| async move {
            let owner = if directory_catalog_version == Some(&file) {
                StoredTable::read(storage.clone(), &file).await.map(MetadataOwner::OtherTable)
            } else {
                find_owner(table, &file, logged.contains(&file), modified_ms <= log_start_ms).await
            };
            owner.map(|owner| (file, owner))
        };
        let mut owners = stream::iter(unclassified).map(classify_file).buffered(CONCURRENT_REQUESTS).boxed();
        while let Some((file, owner)) = owners.try_next().await? {
            match owner {
                MetadataOwner::ThisTable => {
                    found.versions.insert(file);
                }
                MetadataOwner::OtherTable(other) => found.other_versions.push(other),
                MetadataOwner::Unreadable => {}
            }
        }
        Ok(found)
    }
}

/// For a table that was registered from a directory catalog, the version that is current in that catalog.
fn find_directory_catalog_version(
    table: &StoredTable,
    table_directory: &str,
    listing: &[FileInfo],
) -> Option<String> {
    if !matches!(MetadataFileName::parse(&table.metadata_location), Some(MetadataFileName::Catalog(_))) {
        return None;
    }
    let directory = format!("{table_directory}metadata/");
    let versions = listing.iter().filter_map(|file| match MetadataFileName::parse(&file.location)? {
        MetadataFileName::Directory(version) => Some((version, table.storage.canonical(&file.location))),
        MetadataFileName::Catalog(_) => None,
    });
    versions.filter(|(_, file)| parent_directory(file) == directory).max().map(|(_, file)| file)
}

/// Whether `file` is a lower `vN` than `current` in the same directory. Such files are one table's history, so they
/// need not be read.
fn is_earlier_directory_version(file: &str, current: &str) -> bool {
    let names = (MetadataFileName::parse(file), MetadataFileName::parse(current));
    matches!(names, (Some(MetadataFileName::Directory(version)), Some(MetadataFileName::Directory(current_version))) if version < current_version)
        && parent_directory(file) == parent_directory(current)
}

enum MetadataOwner {
    ThisTable,
    OtherTable(StoredTable),
    /// The file is missing or corrupt.
    Unreadable,
}

/// `file` is a version of `table` if it has the same UUID, and is either in the metadata log or not newer than the
/// log's first entry. `is_old` says that its modification time is not after that of the oldest logged file.
async fn find_owner(table: &StoredTable, file: &str, is_logged: bool, is_old: bool) -> Result<MetadataOwner> {
    let read = async {
        // A long history has thousands of such files, so the UUID in their first bytes is checked before a full
        // read.
        if (is_logged || is_old) && table.has_uuid_in_prefix(file).await? {
            return Ok(None);
        }
        StoredTable::read(table.storage.clone(), file).await.map(Some)
    };
    let version = match read.await {
        Ok(None) => return Ok(MetadataOwner::ThisTable),
        Ok(Some(version)) => version,
        Err(Error::NotFound(_) | Error::OutOfRange { .. }) => return Ok(MetadataOwner::Unreadable),
        // A writer that crashed may have left a partial file.
        Err(Error::Format { cause, .. }) if matches!(*cause, firn_spec::Error::Corrupt { .. }) => {
            return Ok(MetadataOwner::Unreadable);
        }
        Err(error) => return Err(error),
    };
    let metadata = &table.metadata;
    let candidate = &version.metadata;
    let log_start_ms =
        metadata.metadata_log().first().map_or(metadata.last_updated_ms(), |entry| entry.timestamp_ms);
    let is_in_history =
        candidate.uuid() == metadata.uuid() && (is_logged || candidate.last_updated_ms() <= log_start_ms);
    Ok(if is_in_history { MetadataOwner::ThisTable } else { MetadataOwner::OtherTable(version) })
}

/// Returns those of `directories`, each ending in `/`, that contain table metadata. A directory that this client is
/// not permitted to list is treated as having none.
pub(super) async fn filter_table_directories(
    storage: &Storage,
    directories: HashSet<String>,
) -> Result<Vec<String>> {
    let check_directory = |directory: String| async move {
        let listing = match storage.list_directory(&format!("{directory}metadata")).await {
            Err(Error::Denied { .. }) => None,
            listing => listing?,
        };
        let is_table = listing.unwrap_or_default().files.iter().any(|name| is_metadata_file(name));
        Ok(is_table.then_some(directory))
    };
    let found: Vec<_> = stream::iter(directories)
        .map(check_directory)
        .buffer_unordered(CONCURRENT_REQUESTS)
        .boxed()
        .try_collect()
        .await?;
    Ok(found.into_iter().flatten().collect())
}
