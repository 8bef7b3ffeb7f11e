//! The catalog handle: the behaviour that is common to every [`CatalogBackend`].

mod case_insensitive;
mod namespaces;

use std::path::Path;
use std::sync::Arc;

use firn_io::Storage;
use firn_spec::TableDefinition;
use tracing::instrument;

use self::namespaces::ignore_missing_default_namespace;
use crate::config::CatalogType;
use crate::directory::DirectoryCatalog;
use crate::name::is_default_namespace;
use crate::{CatalogBackend, CatalogConfig, Error, NameFilter, Result, Table, TableName};

/// A handle on a catalog of namespaces and tables. Clones are cheap, and share connections.
///
/// An existing table or namespace is resolved by its exact name, or else case-insensitively if only one name matches.
#[derive(Debug, Clone)]
pub struct Catalog {
    backend: Arc<dyn CatalogBackend>,
    storage: Storage,
}

impl Catalog {
    /// A handle on any catalog implementation. `storage` serves the tables that are opened by path.
    pub fn new(backend: impl CatalogBackend, storage: Storage) -> Self {
        Self { backend: Arc::new(backend), storage }
    }

    /// The catalog whose tables are the directories `<warehouse>/<namespace>/<table>`. `warehouse` is a path or a
    /// URL; this call neither reads nor creates it.
    #[doc(alias = "HadoopCatalog")]
    pub fn directory(warehouse: impl AsRef<Path>) -> Self {
        Self::directory_in(Storage::default(), &firn_io::path_to_location(warehouse.as_ref()))
    }

    /// A directory catalog that accesses its files through `storage`.
    pub fn directory_in(storage: Storage, warehouse: &str) -> Self {
        Self::new(DirectoryCatalog::new(storage.clone(), warehouse), storage)
    }

    /// Connects to the catalog that `config` describes. Its properties also configure storage.
    pub async fn connect(config: &CatalogConfig) -> Result<Self> {
        Self::connect_with(Storage::new(&config.properties), config).await
    }

    /// Connects to the catalog that `config` describes, and accesses table files through `storage`.
    #[instrument(name = "connect", level = "debug", skip_all, fields(catalog = %config.name))]
    pub async fn connect_with(storage: Storage, config: &CatalogConfig) -> Result<Self> {
        match config.catalog_type()? {
            CatalogType::Directory { warehouse } => Ok(Self::directory_in(storage, warehouse)),
            #[cfg(feature = "rest")]
            CatalogType::Rest { uri } => {
                let backend = Box::pin(crate::rest::RestCatalog::connect(uri, config, &storage)).await?;
                Ok(Self::new(backend, storage))
            }
            #[cfg(feature = "sql")]
            CatalogType::Sql { uri } => {
                let backend = Box::pin(crate::sql::SqlCatalog::connect(uri, config, &storage)).await?;
                Ok(Self::new(backend, storage))
            }
        }
    }

    /// The storage for files outside the catalog's tables. It has no vended credentials.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// Lists the tables directly in a namespace, sorted.
    #[instrument(level = "debug", skip(self))]
    pub async fn list_tables(&self, namespace: &[String]) -> Result<Vec<TableName>> {
        let namespace = self.resolve_namespace(namespace).await?;
        let names = self.list_table_names(&namespace, &|_| true).await?;
        Ok(names.into_iter().map(|name| TableName::new(&namespace, name)).collect())
    }

    async fn list_table_names(&self, namespace: &[String], filter: &NameFilter<'_>) -> Result<Vec<String>> {
        let listing = self.backend.list_matching_tables(namespace, filter).await;
        let mut names = ignore_missing_default_namespace(namespace, listing)?;
        names.sort_unstable();
        Ok(names)
    }

    /// Whether `name` resolves to a table, by the same rules as in [`Catalog::load_table`].
    ///
    /// # Errors
    /// [`Error::AmbiguousName`] if it matches several tables that differ only in letter case.
    #[instrument(level = "debug", skip_all, fields(table = %name))]
    pub async fn table_exists(&self, name: &TableName) -> Result<bool> {
        name.validate()?;
        if self.backend.table_exists(name).await? {
            return Ok(true);
        }
        match self.resolve_table(name).await {
            Ok(resolved) => self.backend.table_exists(&resolved).await,
            Err(Error::NoSuchTable { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Loads the current version of a table.
    #[instrument(level = "debug", skip_all, fields(table = %name))]
    pub async fn load_table(&self, name: &TableName) -> Result<Table> {
        name.validate()?;
        let (stored, name) = match self.backend.load_table(name).await {
            Err(Error::NoSuchTable { .. }) => {
                let resolved = self.resolve_table(name).await?;
                (self.backend.load_table(&resolved).await?, resolved)
            }
            result => (result?, name.clone()),
        };
        Ok(Table::from_catalog(&self.backend, name, stored, false))
    }

    /// Opens the table in a directory, or the version in a metadata file, whether or not it is in this catalog.
    #[instrument(level = "debug", skip_all)]
    pub async fn open_path(&self, path_or_url: &str) -> Result<Table> {
        Table::open(self.storage.clone(), path_or_url).await
    }

    /// Creates an empty table.
    #[instrument(level = "debug", skip_all, fields(table = %name))]
    pub async fn create_table(&self, name: &TableName, definition: &TableDefinition) -> Result<Table> {
        let name = self.resolve_new_table_name(name).await?;
        let result = self.backend.create_table(&name, definition).await;
        let stored = result.map_err(|error| error.into_create_error(&name))?;
        Ok(Table::from_catalog(&self.backend, name, stored, false))
    }

    /// Stages a new table: files can be written for it, but it exists only after its first [`Table::commit`].
    #[instrument(level = "debug", skip_all, fields(table = %name))]
    pub async fn stage_table(&self, name: &TableName, definition: &TableDefinition) -> Result<Table> {
        let name = self.resolve_new_table_name(name).await?;
        let stored = self.backend.stage_table(&name, definition).await?;
        Ok(Table::from_catalog(&self.backend, name, stored, true))
    }

    /// Removes a table from the catalog and, if `purge` is true, deletes its files.
    #[instrument(level = "debug", skip_all, fields(table = %name, purge = purge))]
    pub async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        let name = self.resolve_table(name).await?;
        self.backend.drop_table(&name, purge).await
    }

    /// Changes a table's name or namespace. Its files are not moved.
    #[instrument(level = "debug", skip_all, fields(%from, %to))]
    pub async fn rename_table(&self, from: &TableName, to: &TableName) -> Result<()> {
        let from = self.resolve_table(from).await?;
        let to = self.resolve_new_table_name(to).await?;
        self.backend.rename_table(&from, &to).await
    }

    /// Adds an existing table to the catalog, by its metadata file.
    #[instrument(level = "debug", skip_all, fields(table = %name))]
    pub async fn register_table(&self, name: &TableName, metadata_location: &str) -> Result<Table> {
        let name = self.resolve_new_table_name(name).await?;
        let stored = self.backend.register_table(&name, &self.storage.absolute(metadata_location)).await?;
        Ok(Table::from_catalog(&self.backend, name, stored, false))
    }

    /// Returns `name` with its namespace resolved. Creates the `default` namespace on first use.
    async fn resolve_new_table_name(&self, name: &TableName) -> Result<TableName> {
        name.validate()?;
        let namespace = self.resolve_namespace(&name.namespace).await?;
        if is_default_namespace(&namespace) {
            self.ensure_namespace(&namespace).await?;
        }
        Ok(TableName::new(namespace, &name.name))
    }
}
