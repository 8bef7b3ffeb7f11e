//! A catalog that keeps its namespaces and metadata pointers in memory, and its table files in a warehouse directory.
//!
//! `cargo run --example custom_catalog -- WAREHOUSE`

use std::collections::{BTreeMap, BTreeSet};

use firn_catalog::spec::{Commit, Field, Properties, Schema, TableDefinition, Type, Update};
use firn_catalog::{
    Catalog, CatalogBackend, Error, Result, Storage, StoredTable, TableName, async_trait, metadata_files,
    purge,
};
use tokio::sync::Mutex;

#[derive(Debug)]
struct MemoryCatalog {
    storage: Storage,
    warehouse: String,
    state: Mutex<CatalogState>,
}

#[derive(Debug, Default)]
struct CatalogState {
    namespaces: BTreeSet<Vec<String>>,
    /// The location of each table's current metadata file.
    tables: BTreeMap<TableName, String>,
}

impl MemoryCatalog {
    /// Atomically replaces the pointer of `name`, if it equals `expected`. `None` means that there is no such table.
    async fn compare_and_swap(
        &self,
        name: &TableName,
        expected: Option<&str>,
        new: Option<&str>,
    ) -> Result<()> {
        let mut state = self.state.lock().await;
        if state.tables.get(name).map(String::as_str) != expected {
            return Err(Error::concurrent_commit());
        }
        if !state.namespaces.contains(&name.namespace) {
            return Err(Error::NoSuchNamespace(name.namespace.clone()));
        }
        match new {
            Some(location) => state.tables.insert(name.clone(), location.into()),
            None => state.tables.remove(name),
        };
        Ok(())
    }

    /// A swap in memory that fails has certainly not happened. A catalog behind a network must instead return
    /// `Error::CommitStateUnknown`, and keep the metadata file, whenever it cannot be certain.
    async fn publish_metadata(
        &self,
        name: &TableName,
        expected: Option<&str>,
        next: &StoredTable,
    ) -> Result<()> {
        let result = self.compare_and_swap(name, expected, Some(&next.metadata_location)).await;
        if result.is_err() {
            metadata_files::delete_uncommitted_metadata(next).await;
        }
        result
    }
}

#[async_trait]
impl CatalogBackend for MemoryCatalog {
    async fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>> {
        let state = self.state.lock().await;
        let splits = state.namespaces.iter().filter_map(|namespace| namespace.split_last());
        Ok(splits.filter(|(_, prefix)| *prefix == parent).map(|(child, _)| child.clone()).collect())
    }

    async fn create_namespace(&self, namespace: &[String], properties: &Properties) -> Result<()> {
        if !properties.is_empty() {
            return Err(Error::Unsupported("the memory catalog does not store namespace properties".into()));
        }
        if !self.state.lock().await.namespaces.insert(namespace.to_vec()) {
            return Err(Error::NamespaceExists(namespace.to_vec()));
        }
        Ok(())
    }

    async fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        let mut state = self.state.lock().await;
        if state.tables.keys().any(|name| name.namespace.starts_with(namespace)) {
            return Err(Error::NamespaceNotEmpty(namespace.to_vec()));
        }
        state.namespaces.remove(namespace);
        Ok(())
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        let state = self.state.lock().await;
        Ok(state
            .tables
            .keys()
            .filter(|table| table.namespace == namespace)
            .map(|table| table.name.clone())
            .collect())
    }

    async fn load_table(&self, name: &TableName) -> Result<StoredTable> {
        // The lock is held during the read, so that no commit can delete this metadata file first.
        let state = self.state.lock().await;
        let location = state.tables.get(name).ok_or_else(|| Error::no_such_table(name))?;
        Ok(StoredTable::read(self.storage.clone(), location).await?)
    }

    async fn stage_table(&self, name: &TableName, definition: &TableDefinition) -> Result<StoredTable> {
        if self.table_exists(name).await? {
            return Err(Error::TableExists(name.clone()));
        }
        let location = match &definition.location {
            Some(location) => self.storage.absolute(location),
            None => {
                metadata_files::choose_table_location(&self.storage, &self.warehouse, &name.parts()).await?
            }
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
        self.publish_metadata(name, None, &first).await?;
        Ok(first)
    }

    async fn commit_table(
        &self,
        name: &TableName,
        base: &StoredTable,
        commit: &Commit,
    ) -> Result<StoredTable> {
        let next = metadata_files::write_next_metadata(base, commit).await?;
        self.publish_metadata(name, Some(&base.metadata_location), &next).await?;
        metadata_files::delete_old_metadata(base, &next).await;
        Ok(next)
    }

    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        let table = self.load_table(name).await?;
        let files = if purge { Some(purge::collect_files(name, &table).await?) } else { None };
        self.compare_and_swap(name, Some(&table.metadata_location), None).await?;
        match files {
            Some(files) => purge::delete_files(name, &table, files.into_locations()).await,
            None => Ok(()),
        }
    }
}

pub(crate) fn create_memory_catalog(warehouse: &str) -> Catalog {
    let storage = Storage::default();
    let backend =
        MemoryCatalog { storage: storage.clone(), warehouse: warehouse.into(), state: Mutex::default() };
    Catalog::new(backend, storage)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let warehouse = std::env::args().nth(1).ok_or("usage: custom_catalog WAREHOUSE")?;
    let catalog = create_memory_catalog(&warehouse);

    let name = TableName::new(["default"], "events");
    let definition = TableDefinition::new(Schema::new(vec![Field::required(1, "id", Type::Long)]));
    let table = catalog.create_table(&name, &definition).await?;
    let updates = Properties::from([("owner".into(), "growth".into())]);
    table.commit(&Commit::new(table.metadata(), vec![Update::SetProperties { updates }])).await?;

    println!("{name} is at {}", catalog.load_table(&name).await?.stored().metadata_location);
    catalog.drop_table(&name, true).await?;
    Ok(())
}
