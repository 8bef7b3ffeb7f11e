//! The directories in which a table may delete files.

use super::colocated_tables::{ColocatedTables, filter_table_directories};
use super::{FileSet, OnUnreadable, file_name, is_table_file, parent_directory};
use firn_io::{FileInfo, MetadataFileName, Result, Storage, StoredTable};
use firn_spec::{TableProperties, Uuid};
use foldhash::HashSet;

/// The table properties that put files outside the default directories.
const PATH_PROPERTIES: [&str; 4] = [
    TableProperties::WRITE_DATA_LOCATION,
    TableProperties::WRITE_METADATA_LOCATION,
    TableProperties::OBJECT_STORE_PATH,
    TableProperties::WRITE_FOLDER_STORAGE_LOCATION,
];

/// The directories in which a table may delete files, and the other tables that share them.
///
/// | Directory | Deletable files |
/// |---|---|
/// | `data/` and `metadata/` under the table location, if the current and all logged metadata files are there | any |
/// | all of the table location, if the current metadata file is its `metadata/vN.metadata.json` | any |
/// | the rest of the table location, a `write.*.path`, or the target of a symlinked `data/` | those with an Iceberg file extension and a UUID in their name |
/// | another table's directory, or any other | none |
///
/// A symbolic link is never deleted.
#[derive(Debug)]
pub struct DeletionScope<'a> {
    table: &'a StoredTable,
    /// The table location. It and the other directories are canonical, and end in `/`.
    table_directory: String,
    /// The directory of the current metadata file.
    metadata_directory: String,
    /// Directories that the position of the metadata files proves to be the table's.
    proven_directories: Vec<String>,
    /// Directories that only the contents of the metadata assign to the table.
    claimed_directories: Vec<String>,
    colocated: ColocatedTables,
}

impl<'a> DeletionScope<'a> {
    /// Classifies the metadata files in the table's metadata directory, and those in `listing`, which is an optional
    /// recursive listing of the table location.
    pub async fn load(table: &'a StoredTable, listing: Option<&[FileInfo]>) -> Result<Self> {
        let storage = &table.storage;
        let metadata = &table.metadata;
        let to_canonical_prefix =
            |directory: &str| format!("{}/", storage.canonical(directory).trim_end_matches('/'));
        let table_directory = to_canonical_prefix(metadata.location());
        let default_directories = ["data/", "metadata/"].map(|name| format!("{table_directory}{name}"));
        let [resolved_data_directory, resolved_metadata_directory] =
            default_directories.each_ref().map(|directory| to_canonical_prefix(directory));
        let metadata_directory = match parent_directory(&table.metadata_location) {
            // A table that is not committed yet has no metadata file.
            "" => resolved_metadata_directory.clone(),
            directory => to_canonical_prefix(directory),
        };

        // A single commit can set any location and write a metadata file there. So with a catalog's file names, the
        // location is proven only if the whole metadata log is in it too.
        let logged_directories: HashSet<_> =
            metadata.metadata_log().iter().map(|entry| parent_directory(&entry.metadata_file)).collect();
        let proven_directories = match MetadataFileName::parse(&table.metadata_location) {
            _ if metadata_directory != resolved_metadata_directory => Vec::new(),
            Some(MetadataFileName::Directory(_)) => vec![table_directory.clone()],
            _ if logged_directories
                .iter()
                .all(|directory| to_canonical_prefix(directory) == metadata_directory) =>
            {
                default_directories.into()
            }
            _ => Vec::new(),
        };
        let configured_paths = PATH_PROPERTIES.iter().filter_map(|key| metadata.path_property(key));
        let mut claimed_directories: Vec<_> =
            configured_paths.map(|path| to_canonical_prefix(&path)).collect();
        claimed_directories.extend([
            resolved_data_directory,
            resolved_metadata_directory.clone(),
            table_directory.clone(),
        ]);

        let mut files = listing.unwrap_or_default().to_vec();
        for directory in HashSet::from_iter([&metadata_directory, &resolved_metadata_directory]) {
            if listing.is_none() || !directory.starts_with(&table_directory) {
                files.extend(storage.list(directory).await?);
            }
        }
        let mut colocated = ColocatedTables::load(table, &table_directory, &files).await?;
        colocated.nested_directories.retain(|directory| !table_directory.starts_with(directory.as_str()));
        Ok(Self {
            table,
            table_directory,
            metadata_directory,
            proven_directories,
            claimed_directories,
            colocated,
        })
    }

    /// The canonical locations of the table's metadata files, including those no longer in its metadata log.
    pub fn metadata_files(&self) -> impl Iterator<Item = &str> {
        self.colocated.versions.iter().map(String::as_str)
    }

    /// Returns a metadata file with another table UUID in this table's directories, if there is one.
    pub fn find_foreign_metadata(&self) -> Option<&str> {
        let has_other_uuid = |other: &&StoredTable| other.metadata.uuid() != self.table.metadata.uuid();
        self.colocated
            .other_versions
            .iter()
            .rfind(has_other_uuid)
            .map(|other| other.metadata_location.as_str())
    }

    /// Treats the metadata files of failed catalog commits as the table's: those with its UUID whose base is one of
    /// its versions. A registered copy that has had exactly one commit looks the same, so the caller must rule that
    /// out.
    pub fn adopt_failed_commits(&mut self) {
        let ColocatedTables { versions, other_versions, .. } = &mut self.colocated;
        let is_failed_commit = |other: &mut StoredTable| {
            let base = other.metadata.metadata_log().last();
            other.metadata.uuid() == self.table.metadata.uuid()
                && matches!(
                    MetadataFileName::parse(&other.metadata_location),
                    Some(MetadataFileName::Catalog(_))
                )
                && base.is_some_and(|base| versions.contains(&other.storage.canonical(&base.metadata_file)))
        };
        let failed: Vec<_> = other_versions.extract_if(.., is_failed_commit).collect();
        versions.extend(failed.into_iter().map(|other| other.metadata_location));
    }

    /// Adds to `used` the files that colocated tables and copies reference.
    pub async fn add_colocated_tables(&self, used: &mut FileSet) -> Result<()> {
        for other in &self.colocated.other_versions {
            let mut reachable = FileSet::default();
            reachable.add_table(other, used, OnUnreadable::SkipMissing).await?;
            used.files.extend(reachable.files);
        }
        Ok(())
    }

    /// Removes from `candidates` every file that the table does not own.
    pub async fn retain_deletable(&self, candidates: &mut FileSet) -> Result<()> {
        let storage = &self.table.storage;
        candidates
            .files
            .retain(|canonical, recorded| self.may_own(canonical) && !is_symlink(storage, recorded));

        let ancestors: HashSet<_> =
            candidates.iter().flat_map(|(file, _)| self.list_ancestors_to_check(file)).collect();
        let ancestors = ancestors.into_iter().map(String::from).collect();
        let mut other_table_directories = self.colocated.nested_directories.clone();
        other_table_directories.extend(filter_table_directories(storage, ancestors).await?);
        let is_in_other_table = |file: &str| {
            self.list_ancestors(file).any(|directory| other_table_directories.contains(directory))
        };
        candidates.retain(|file| self.colocated.versions.contains(file) || !is_in_other_table(file));
        Ok(())
    }

    /// Whether the location and name of `file` allow it to be the table's, ignoring other tables' directories.
    fn may_own(&self, file: &str) -> bool {
        let has_uuid =
            |name: &str| name.as_bytes().windows(36).any(|part| Uuid::try_parse_ascii(part).is_ok());
        let has_generated_name = || is_table_file(file) && has_uuid(file_name(file));
        // A canonical object key can still contain `.` or `..`, which some stores resolve to another directory.
        !file.split('/').any(|part| part == "." || part == "..")
            && (is_in_any_directory(file, &self.proven_directories)
                || self.colocated.versions.contains(file)
                || (is_in_any_directory(file, &self.claimed_directories) && has_generated_name()))
    }

    /// The ancestors of `file` that would own it if they were another table's directory. For a file in a proven
    /// directory only those below the table location count, because a table may itself be nested in another.
    fn list_ancestors<'f>(&self, file: &'f str) -> impl Iterator<Item = &'f str> {
        let root_length = if is_in_any_directory(file, &self.proven_directories) {
            self.table_directory.len()
        } else {
            self.table.storage.get_store_root(file).len()
        };
        let ancestors = file
            .match_indices('/')
            .filter(move |(index, _)| *index >= root_length)
            .map(|(index, _)| &file[..=index]);
        ancestors.filter(|directory| {
            *directory != self.table_directory
                && self.metadata_directory.strip_prefix(directory) != Some("metadata/")
        })
    }

    /// The ancestors of `file` to check for another table. Each check is a request, and a table may have thousands
    /// of partition and hash directories, so those are checked only if `file` is in their `data/` or `metadata/`.
    fn list_ancestors_to_check<'f>(&self, file: &'f str) -> impl Iterator<Item = &'f str> {
        self.list_ancestors(file).filter(move |directory| {
            let name = file_name(directory.trim_end_matches('/'));
            let relative_path = &file[directory.len()..];
            let is_hash = name.len() >= 4 && name.bytes().all(|digit| matches!(digit, b'0' | b'1'));
            !(is_hash || name.contains('='))
                || relative_path.starts_with("data/")
                || relative_path.starts_with("metadata/")
        })
    }
}

fn is_in_any_directory(file: &str, directories: &[String]) -> bool {
    directories.iter().any(|directory| file.starts_with(directory))
}

fn is_symlink(storage: &Storage, location: &str) -> bool {
    storage.local_path(location).is_some_and(|path| path.is_symlink())
}
