//! Loading a table's metadata and manifests from storage.

mod latest_metadata;
mod manifests;
mod metadata_file_name;
mod versions;

use std::sync::Arc;

use firn_spec::TableMetadata;

pub use self::metadata_file_name::MetadataFileName;
pub use self::versions::VERSION_HINT;
use crate::{Error, Result, Storage};

/// One version of a table: its metadata, and the storage of its files.
#[derive(Debug, Clone)]
#[doc(alias = "StaticTable")]
pub struct StoredTable {
    /// The table's metadata.
    pub metadata: Arc<TableMetadata>,
    /// The location of the metadata file; empty for a staged table.
    pub metadata_location: String,
    /// The storage of the table's files.
    pub storage: Storage,
}

impl StoredTable {
    /// Opens a metadata file, or the latest version in a table's directory. If the table was moved or copied, the
    /// resulting `storage` is read-only and reads the files at their new location.
    ///
    /// # Errors
    /// [`Error::ManagedByCatalog`] for the directory of a table in a REST or SQL catalog.
    #[tracing::instrument(name = "open_table", level = "debug", skip_all)]
    pub async fn open(storage: Storage, path_or_url: &str) -> Result<Self> {
        let location = storage.absolute(path_or_url);
        let table = if storage.is_metadata_file(&location) {
            Self::read(storage, &location).await?
        } else {
            latest_metadata::load_latest(&storage, &location).await?
        };
        table.detect_relocation().await
    }

    /// Opens the latest version in a table's directory by listing it. Unlike [`StoredTable::open`] it does not rely
    /// on the version hint, so use it before changing a table.
    pub async fn open_latest(storage: &Storage, directory: &str) -> Result<Self> {
        latest_metadata::load_by_listing(&storage.without_relocation(), directory)
            .await?
            .detect_relocation()
            .await
    }

    /// Reads the metadata file that a catalog points to, without checking whether the table was moved.
    pub async fn read(storage: Storage, metadata_location: &str) -> Result<Self> {
        let bytes = storage.read(metadata_location).await?;
        let metadata =
            TableMetadata::from_bytes(bytes).map_err(|cause| Error::format(metadata_location, cause))?;
        Ok(Self { metadata: Arc::new(metadata), metadata_location: metadata_location.into(), storage })
    }

    /// Redirects `storage` if the metadata file is not under the recorded location and the table's files moved with it.
    async fn detect_relocation(self) -> Result<Self> {
        let recorded = self.metadata.location();
        let found = self
            .metadata_location
            .rsplit_once('/')
            .and_then(|(directory, _)| directory.strip_suffix("/metadata"));
        let Some(found) = found else { return Ok(self) };
        if self.storage.canonical(found) == self.storage.canonical(recorded) {
            return Ok(self);
        }
        // The metadata file may have been copied alone, or put there by `write.metadata.path`, so check another file.
        let storage = self.storage.redirected(recorded, found);
        let snapshot = self
            .metadata
            .current_snapshot()
            .or_else(|| self.metadata.snapshot(self.metadata.snapshot_headers().next_back()?.snapshot_id));
        let sample_file = snapshot.and_then(|snapshot| {
            snapshot.manifest_list.as_ref().or_else(|| snapshot.manifests.as_ref()?.first())
        });
        let is_moved = match sample_file {
            Some(file) => self.storage.is_within(file, recorded) && storage.exists(file).await?,
            None => true,
        };
        Ok(if is_moved { Self { storage, ..self } } else { self })
    }
}

impl Storage {
    /// Makes `location` independent of the working directory, and expands `~/`. A URL keeps its scheme alias, which
    /// other engines may need.
    pub fn absolute(&self, location: &str) -> String {
        let is_url = crate::location::split_url(&crate::location::normalize(location)).is_some();
        if is_url {
            return location.trim_end_matches('/').into();
        }
        // No shell expands `~/` in a configuration file or in SQL.
        match location.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => self.canonical(&crate::path_to_location(&home.join(rest))),
            None => self.canonical(location),
        }
    }

    /// Whether a location names a metadata file rather than a table's directory.
    pub fn is_metadata_file(&self, location: &str) -> bool {
        let has_json_extension = location.ends_with(".json") || location.ends_with(".json.gz");
        has_json_extension && !self.local_path(location).is_some_and(|path| path.is_dir())
    }
}
