//! A handle on one version of a table.

use std::sync::Arc;

use firn_io::{Storage, StoredTable};
use firn_spec::{Commit, TableMetadata};

use crate::{CatalogBackend, Error, Result, TableName, directory};

/// One version of a table, on which the next can be committed. It is immutable: a commit returns a new handle.
#[derive(Debug, Clone)]
pub struct Table {
    stored: StoredTable,
    source: TableSource,
}

/// Where the table was loaded from, which determines its current version.
#[derive(Debug, Clone)]
enum TableSource {
    Catalog { backend: Arc<dyn CatalogBackend>, name: TableName, is_staged: bool },
    Directory(String),
    MetadataFile,
}

impl Table {
    pub(crate) fn from_catalog(
        backend: &Arc<dyn CatalogBackend>,
        name: TableName,
        stored: StoredTable,
        is_staged: bool,
    ) -> Self {
        Self { stored, source: TableSource::Catalog { backend: backend.clone(), name, is_staged } }
    }

    pub(crate) async fn open(storage: Storage, path_or_url: &str) -> Result<Self> {
        let location = storage.absolute(path_or_url);
        let source = if storage.is_metadata_file(&location) {
            TableSource::MetadataFile
        } else {
            TableSource::Directory(location)
        };
        Ok(Self { stored: StoredTable::open(storage, path_or_url).await?, source })
    }

    /// This version's metadata, location and storage, for reading.
    pub fn stored(&self) -> &StoredTable {
        &self.stored
    }

    /// This version's metadata.
    pub fn metadata(&self) -> &Arc<TableMetadata> {
        &self.stored.metadata
    }

    /// The storage of the table's files, with any credentials that the catalog vended.
    pub fn storage(&self) -> &Storage {
        &self.stored.storage
    }

    /// The table's name, in the letter case that the catalog stores; `None` if it was opened by path.
    pub fn name(&self) -> Option<&TableName> {
        match &self.source {
            TableSource::Catalog { name, .. } => Some(name),
            TableSource::Directory(_) | TableSource::MetadataFile => None,
        }
    }

    /// Whether the table is from [`crate::Catalog::stage_table`] and not yet committed.
    pub fn is_staged(&self) -> bool {
        matches!(self.source, TableSource::Catalog { is_staged: true, .. })
    }

    /// Checks that the table may be changed or cleaned up. It may not if it was moved, if it was opened by its
    /// metadata file, or if its directory belongs to another catalog. Before a cleanup, call this on the result of
    /// [`Table::reload`].
    ///
    /// # Errors
    /// [`Error::ReadOnly`], with the cause and a hint.
    pub fn check_writable(&self) -> Result<()> {
        match &self.source {
            TableSource::Catalog { is_staged: true, .. } => Ok(()),
            TableSource::Catalog { backend, .. } => backend.check_writable(&self.stored),
            TableSource::Directory(_) => directory::check_writable(&self.stored).map(drop),
            TableSource::MetadataFile => Err(Error::ReadOnly(format!(
                "{} is one version of a table, and can only be read; to change the table, open it by name or directory",
                self.stored.metadata_location
            ))),
        }
    }

    /// Loads the current version. A staged table, or one opened by its metadata file, is returned unchanged.
    ///
    /// # Errors
    /// [`Error::NoSuchTable`] if it was dropped. If it was created again, the new table is returned, and a commit that
    /// was prepared for the old one fails its UUID requirement.
    #[tracing::instrument(level = "debug", skip_all, fields(location = self.metadata().location()))]
    pub async fn reload(&self) -> Result<Self> {
        let stored = match &self.source {
            TableSource::Catalog { is_staged: true, .. } | TableSource::MetadataFile => {
                return Ok(self.clone());
            }
            TableSource::Catalog { backend, name, .. } => backend.reload_table(name).await?,
            TableSource::Directory(directory) => StoredTable::open_latest(self.storage(), directory).await?,
        };
        Ok(Self { stored, source: self.source.clone() })
    }

    /// Makes one attempt to apply `commit` on top of this version, and returns the resulting version.
    ///
    /// # Errors
    /// [`Error::Conflict`] if the table changed concurrently, and [`Error::TableExists`] if another writer created a
    /// staged table. The commit may have been applied only if the error is [`Error::CommitStateUnknown`].
    #[tracing::instrument(level = "debug", skip_all, fields(location = self.metadata().location()))]
    pub async fn commit(&self, commit: &Commit) -> Result<Self> {
        self.check_writable()?;
        let stored = match &self.source {
            TableSource::Catalog { backend, name, is_staged: true } => {
                commit.requirements.iter().try_for_each(|requirement| requirement.check(self.metadata()))?;
                let result = backend.commit_staged_table(name, &self.stored, &commit.updates).await;
                result.map_err(|error| error.into_create_error(name))?
            }
            TableSource::Catalog { backend, name, .. } => {
                backend.commit_table(name, &self.stored, commit).await?
            }
            TableSource::Directory(_) | TableSource::MetadataFile => {
                Box::pin(directory::commit_next_version(&self.stored, commit)).await?
            }
        };
        let mut source = self.source.clone();
        if let TableSource::Catalog { is_staged, .. } = &mut source {
            *is_staged = false;
        }
        Ok(Self { stored, source })
    }
}
