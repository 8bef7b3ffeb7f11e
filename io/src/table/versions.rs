//! Listing and probing the versions in a table's `metadata` directory.

use firn_spec::TableProperties;
use futures::future::{try_join, try_join_all, try_join4};

use super::metadata_file_name::SUFFIXES;
use crate::error::ignore_not_found;
use crate::storage::ResolvedLocation;
use crate::{MetadataFileName, Result, Storage, StoredTable, local};

/// The name of the file in a table's `metadata` directory that records its latest version. It may be stale.
pub const VERSION_HINT: &str = "version-hint.text";

/// Writers put `table-uuid` among the first keys of a metadata file, so it is normally within this many bytes.
const UUID_PREFIX_BYTES: u64 = 4096;

impl Storage {
    /// Lists the metadata files of the table in `directory`, sorted by version.
    pub async fn list_metadata_files(&self, directory: &str) -> Result<Vec<(MetadataFileName, String)>> {
        let metadata_directory = format!("{directory}/metadata");
        let mut files = match self.resolve_location(&metadata_directory).await? {
            ResolvedLocation::Local(path) => {
                let list =
                    |path: &_| local::list_file_names(path, |name| MetadataFileName::parse(name).is_some());
                parse_file_names(
                    &metadata_directory,
                    ignore_not_found(local::run_blocking("list", path, list).await)?.unwrap_or_default(),
                )
            }
            ResolvedLocation::Remote(object) => {
                // Most files here are manifests, so list only the names before `1` (`0000N-<uuid>`) and after `v`
                // (`vN`). Without a `vN` file, list everything: a catalog's version numbers may start with any
                // digit.
                let (leading_names, trailing_names) =
                    try_join(object.list_names_before("1"), object.list_names_after("v")).await?;
                let trailing_files = parse_file_names(&metadata_directory, trailing_names);
                if trailing_files.is_empty() {
                    parse_file_names(
                        &metadata_directory,
                        object.list_directory().await?.unwrap_or_default().files,
                    )
                } else {
                    [parse_file_names(&metadata_directory, leading_names), trailing_files].concat()
                }
            }
        };
        files.sort_by(|left, right| (left.0.version(), &left.1).cmp(&(right.0.version(), &right.1)));
        Ok(files)
    }

    /// Whether `vN.metadata.json` exists for `version` in the table's `directory`, with any compression suffix.
    pub async fn version_exists(&self, directory: &str, version: u64) -> Result<bool> {
        let files = SUFFIXES.map(|suffix| format!("{directory}/metadata/v{version}{suffix}"));
        Ok(try_join_all(files.iter().map(|file| self.exists(file))).await?.contains(&true))
    }

    /// Reads the version hint of the table in `directory`; `None` if it is missing or not a number.
    pub async fn read_version_hint(&self, directory: &str) -> Result<Option<u64>> {
        Ok(self.read_hint_text(directory).await?.and_then(|hint| hint.parse::<u32>().ok()).map(u64::from))
    }

    pub(super) async fn read_hint_text(&self, directory: &str) -> Result<Option<String>> {
        let bytes = ignore_not_found(self.read(&format!("{directory}/metadata/{VERSION_HINT}")).await)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).trim().into()))
    }
}

fn parse_file_names(metadata_directory: &str, names: Vec<String>) -> Vec<(MetadataFileName, String)> {
    let direct_children = names.into_iter().filter(|name| !name.contains('/'));
    direct_children
        .filter_map(|name| Some((MetadataFileName::parse(&name)?, format!("{metadata_directory}/{name}"))))
        .collect()
}

impl StoredTable {
    /// Whether commits delete the metadata files that they remove from the metadata log.
    #[doc(hidden)]
    pub fn is_delete_after_commit_enabled(&self) -> bool {
        self.metadata
            .property_or_default(TableProperties::METADATA_DELETE_AFTER_COMMIT_ENABLED)
            .unwrap_or(false)
    }

    /// Whether the metadata file `file` exists and has this table's UUID.
    #[doc(hidden)]
    pub async fn owns_metadata_file(&self, file: &str) -> Result<bool> {
        let check = async {
            Ok(self.has_uuid_in_prefix(file).await?
                || Self::read(self.storage.clone(), file).await?.metadata.uuid() == self.metadata.uuid())
        };
        Ok(ignore_not_found(check.await)?.unwrap_or(false))
    }

    /// Whether this table's UUID occurs in the first bytes of `file`, which avoids reading all of it.
    #[doc(hidden)]
    pub async fn has_uuid_in_prefix(&self, file: &str) -> Result<bool> {
        let Some(uuid) = self.metadata.uuid() else { return Ok(false) };
        let prefix = self.storage.read_head(file, UUID_PREFIX_BYTES).await?;
        Ok(String::from_utf8_lossy(&prefix).contains(&format!("\"{uuid}\"")))
    }

    /// Whether this table, which is `version` in `directory`, is still the latest version there. `None` if only
    /// [`StoredTable::open_latest`] can determine that.
    #[doc(hidden)]
    pub async fn is_latest_version(&self, directory: &str, version: u64) -> Result<Option<bool>> {
        let storage = &self.storage;
        let file = &self.metadata_location;
        let metadata_directory = format!("{directory}/metadata");
        // A remote listing costs one request for each 1,000 names, so probe for the next version instead. That is
        // valid only without gaps: orphan file removal keeps every version from the hinted one on, but
        // delete-after-commit does not.
        if let ResolvedLocation::Remote(object) = storage.resolve_location(&metadata_directory).await?
            && !self.is_delete_after_commit_enabled()
        {
            let (has_successor, file_exists, hinted, leading_names) = try_join4(
                storage.version_exists(directory, version + 1),
                self.owns_metadata_file(file),
                storage.read_version_hint(directory),
                object.list_names_before("1"),
            )
            .await?;
            if has_successor
                || (file_exists
                    && hinted == Some(version)
                    && parse_file_names(&metadata_directory, leading_names).is_empty())
            {
                return Ok(Some(!has_successor));
            }
        }
        let (files, file_exists) =
            try_join(storage.list_metadata_files(directory), self.owns_metadata_file(file)).await?;
        if files.iter().any(|(name, _)| matches!(name, MetadataFileName::Catalog(_))) {
            return Ok(None);
        }
        Ok(match &files[files.partition_point(|(name, _)| name.version() < version)..] {
            [.., (highest, _)] if highest.version() > version => Some(false),
            [_] if file_exists => Some(true),
            _ => None,
        })
    }
}
