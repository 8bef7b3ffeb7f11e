//! The SQL catalog: one database row for each table holds the location of its current metadata file.
//!
//! A commit writes a metadata file with a unique name, and then compares and swaps the row with
//! `UPDATE ... WHERE metadata_location = <base>`. If that does not report a changed row, the table is reloaded to
//! determine the outcome. The new file is deleted only if the commit certainly failed.

mod database;
mod postgres;
mod queries;

use async_trait::async_trait;
use firn_io::{Storage, StoredTable};
use firn_spec::{Commit, Properties, TableDefinition, Update};

use self::database::{Database, StatementError};
use self::queries::{CatalogQueries, encode_namespace};
use crate::commit_status::descends_from;
use crate::config::DEFAULT_WAREHOUSE;
use crate::metadata_files::{self, choose_table_location};
use crate::{CatalogBackend, CatalogConfig, Error, Result, TableName, purge};

#[derive(Debug)]
#[doc(alias = "JdbcCatalog")]
pub(crate) struct SqlCatalog {
    queries: CatalogQueries,
    storage: Storage,
    warehouse: Option<String>,
}

impl SqlCatalog {
    pub(crate) async fn connect(uri: &str, config: &CatalogConfig, storage: &Storage) -> Result<Self> {
        let database = Database::new(uri, config)?;
        // PostgreSQL has no default warehouse: its other clients cannot read this process's working directory.
        let warehouse =
            config.get_first(&["warehouse"]).or(database.is_sqlite().then_some(DEFAULT_WAREHOUSE));
        let warehouse = warehouse.map(|warehouse| storage.absolute(warehouse));
        let queries = CatalogQueries::open(database, &config.name).await?;
        Ok(Self { queries, storage: storage.clone(), warehouse })
    }

    async fn get_metadata_location(&self, name: &TableName) -> Result<String> {
        self.queries.select_metadata_location(name).await?.ok_or_else(|| Error::no_such_table(name))
    }

    async fn choose_default_location(&self, name: &TableName) -> Result<String> {
        let namespace_properties = self.queries.select_namespace_properties(&name.namespace).await?;
        match (namespace_properties.get("location"), &self.warehouse) {
            (Some(location), _) => {
                choose_table_location(&self.storage, location, std::slice::from_ref(&name.name)).await
            }
            (None, Some(warehouse)) => {
                let name_parts = [encode_namespace(&name.namespace)?, name.name.clone()];
                choose_table_location(&self.storage, warehouse, &name_parts).await
            }
            (None, None) => Err(Error::Config(format!(
                "cannot choose a location for {name}; set the catalog's warehouse, or give the table a LOCATION"
            ))),
        }
    }

    /// Determines the outcome of a commit from `swap_result`, which says whether the statement changed a row. Deletes
    /// the metadata file of `next` only if the commit certainly failed.
    async fn resolve_commit(
        &self,
        name: &TableName,
        next: StoredTable,
        updates: &[Update],
        swap_result: Result<bool, StatementError>,
    ) -> Result<StoredTable> {
        let is_interrupted = matches!(swap_result, Err(StatementError::Interrupted(_)));
        let cause = match swap_result {
            Ok(true) => return Ok(next),
            Ok(false) | Err(StatementError::UniqueViolation) => Error::concurrent_commit(),
            Err(StatementError::Rejected(error) | StatementError::Interrupted(error)) => error,
        };
        // A rejection is verified too: a proxy that retries a statement returns the result of the retry.
        let is_applied = match self.load_table(name).await {
            Ok(current) if current.metadata.uuid() == next.metadata.uuid() => {
                descends_from(&current, &next, updates)
            }
            // The table may have been renamed after the commit, so a missing or different table proves nothing.
            Ok(_) | Err(Error::NoSuchTable { .. }) => None,
            Err(_) => return Err(Error::commit_state_unknown(cause)),
        };
        let error = match is_applied {
            Some(true) => return Ok(next),
            Some(false) if is_interrupted => Error::concurrent_commit(),
            None if is_interrupted => return Err(Error::commit_state_unknown(cause)),
            _ => cause,
        };
        metadata_files::delete_uncommitted_metadata(&next).await;
        Err(error)
    }

    /// Returns false, and deletes nothing, if the table changed while its files were being collected.
    async fn try_purge_table(&self, name: &TableName) -> Result<bool> {
        let table = self.load_table(name).await?;
        let files = purge::collect_files(name, &table).await?;
        let other_locations = self.queries.select_other_metadata_locations(name).await?;
        if let Some(shared) =
            other_locations.iter().find(|file| files.contains(&self.storage.canonical(file)))
        {
            return Err(Error::ReadOnly(format!(
                "{shared} is also registered under another name, so purging {name} would destroy that table; \
                 drop it without PURGE"
            )));
        }
        if !self.queries.delete_table(name, &table.metadata_location).await? {
            return Ok(false);
        }
        purge::delete_files(name, &table, files.into_locations()).await?;
        Ok(true)
    }
}

#[async_trait]
impl CatalogBackend for SqlCatalog {
    async fn namespace_exists(&self, namespace: &[String]) -> Result<bool> {
        Ok(self.queries.select_namespaces().await?.iter().any(|stored| stored.starts_with(namespace)))
    }

    async fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>> {
        let namespaces = self.queries.select_namespaces().await?;
        Ok(namespaces
            .iter()
            .filter_map(|namespace| namespace.strip_prefix(parent)?.first().cloned())
            .collect())
    }

    async fn create_namespace(&self, namespace: &[String], properties: &Properties) -> Result<()> {
        if self.namespace_exists(namespace).await?
            || !self.queries.insert_namespace(namespace, properties).await?
        {
            return Err(Error::NamespaceExists(namespace.to_vec()));
        }
        Ok(())
    }

    async fn load_namespace_properties(&self, namespace: &[String]) -> Result<Properties> {
        self.queries.select_namespace_properties(namespace).await
    }

    async fn update_namespace_properties(
        &self,
        namespace: &[String],
        updates: &Properties,
        removals: &[String],
    ) -> Result<()> {
        if !self.namespace_exists(namespace).await? {
            return Err(Error::NoSuchNamespace(namespace.to_vec()));
        }
        self.queries.update_namespace_properties(namespace, updates, removals).await
    }

    async fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        self.queries.delete_namespace(namespace).await?;
        if self.namespace_exists(namespace).await? {
            return Err(Error::NamespaceNotEmpty(namespace.to_vec()));
        }
        Ok(())
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        self.queries.select_table_names(namespace).await
    }

    async fn table_exists(&self, name: &TableName) -> Result<bool> {
        Ok(self.queries.select_metadata_location(name).await?.is_some())
    }

    async fn load_table(&self, name: &TableName) -> Result<StoredTable> {
        let mut location = self.get_metadata_location(name).await?;
        loop {
            match StoredTable::read(self.storage.clone(), &location).await {
                // Concurrent commits may have deleted this version since the row was read.
                Err(error) if error.is_not_found() => {
                    let current_location = self.get_metadata_location(name).await?;
                    if current_location == location {
                        return Err(error.into());
                    }
                    location = current_location;
                }
                result => return Ok(result?),
            }
        }
    }

    async fn stage_table(&self, name: &TableName, definition: &TableDefinition) -> Result<StoredTable> {
        if self.table_exists(name).await? {
            return Err(Error::TableExists(name.clone()));
        }
        let location = match &definition.location {
            Some(location) => self.storage.absolute(location),
            None => self.choose_default_location(name).await?,
        };
        metadata_files::build_staged_table(&self.storage, &location, definition)
    }

    async fn commit_staged_table(
        &self,
        name: &TableName,
        staged: &StoredTable,
        updates: &[Update],
    ) -> Result<StoredTable> {
        let first = metadata_files::write_first_metadata(staged, updates).await?;
        let insert_result = self.queries.insert_table(name, &first.metadata_location).await;
        self.resolve_commit(name, first, updates, insert_result).await
    }

    async fn commit_table(
        &self,
        name: &TableName,
        base: &StoredTable,
        commit: &Commit,
    ) -> Result<StoredTable> {
        let next = metadata_files::write_next_metadata(base, commit).await?;
        let swap_result =
            self.queries.swap_metadata_location(name, &base.metadata_location, &next.metadata_location).await;
        let committed = self.resolve_commit(name, next, &commit.updates, swap_result).await?;
        metadata_files::delete_old_metadata(base, &committed).await;
        Ok(committed)
    }

    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        loop {
            let is_dropped = if purge {
                self.try_purge_table(name).await?
            } else {
                let location = self.get_metadata_location(name).await?;
                self.queries.delete_table(name, &location).await?
            };
            if is_dropped {
                return Ok(());
            }
        }
    }

    async fn rename_table(&self, from: &TableName, to: &TableName) -> Result<()> {
        match self.queries.rename_table(from, to).await {
            Ok(true) if from != to => Ok(()),
            Ok(true) | Err(StatementError::UniqueViolation) => Err(Error::TableExists(to.clone())),
            Ok(false) => Err(Error::no_such_table(from)),
            Err(error) => Err(error.into()),
        }
    }

    async fn register_table(&self, name: &TableName, metadata_location: &str) -> Result<StoredTable> {
        let table = StoredTable::open(self.storage.clone(), metadata_location).await?;
        if let Some((recorded, found)) = table.storage.moved() {
            return Err(Error::moved_table(recorded, found));
        }
        match self.queries.insert_table(name, &table.metadata_location).await {
            Ok(_) => Ok(table),
            Err(StatementError::UniqueViolation) => Err(Error::TableExists(name.clone())),
            Err(error) => Err(error.into()),
        }
    }
}
