//! The directory catalog: each table is a directory, with the layout of Java's `HadoopCatalog`.

mod commit;
mod drop_table;
mod listing;

use async_trait::async_trait;
use firn_io::{Storage, StoredTable};
use firn_spec::{Commit, Properties, TableDefinition, Update};

pub(crate) use self::commit::{check_writable, commit_next_version};
use self::listing::{DirectoryType, NAMESPACE_MARKER, classify_directory, list_subdirectories};
use crate::metadata_files::build_staged_table;
use crate::name::{format_identifier, join_name_parts};
use crate::{CatalogBackend, Error, NameFilter, Result, TableName};

#[derive(Debug)]
pub(crate) struct DirectoryCatalog {
    storage: Storage,
    warehouse: String,
}

impl DirectoryCatalog {
    pub(crate) fn new(storage: Storage, warehouse: &str) -> Self {
        Self { warehouse: storage.absolute(warehouse), storage }
    }

    fn get_directory(&self, name_parts: &[String]) -> Result<String> {
        join_name_parts(&self.warehouse, name_parts)
    }
}

#[async_trait]
impl CatalogBackend for DirectoryCatalog {
    async fn namespace_exists(&self, namespace: &[String]) -> Result<bool> {
        for depth in 1..=namespace.len() {
            let directory = self.get_directory(&namespace[..depth])?;
            if !classify_directory(&self.storage, &directory).await?.is_namespace() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>> {
        list_subdirectories(
            &self.storage,
            &self.get_directory(parent)?,
            &|_| true,
            DirectoryType::is_namespace,
        )
        .await
    }

    async fn create_namespace(&self, namespace: &[String], properties: &Properties) -> Result<()> {
        if !properties.is_empty() {
            return Err(Error::Unsupported(
                "a directory catalog does not store namespace properties or comments; omit them, or use a REST or SQL catalog".into(),
            ));
        }
        if self.storage.local_path(&self.warehouse).is_some_and(|path| path.is_file()) {
            return Err(Error::Config(format!(
                "the warehouse {} is a file; expected a directory",
                self.warehouse
            )));
        }
        let directory = self.get_directory(namespace)?;
        match classify_directory(&self.storage, &directory).await? {
            DirectoryType::Table => Err(Error::InvalidName {
                name: format_identifier(namespace),
                reason: "its directory belongs to a table",
            }),
            DirectoryType::Namespace | DirectoryType::Empty => {
                Err(Error::NamespaceExists(namespace.to_vec()))
            }
            DirectoryType::Unused => {
                Ok(self.storage.put(&format!("{directory}/{NAMESPACE_MARKER}"), "\n".into()).await?)
            }
        }
    }

    async fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        let directory = self.get_directory(namespace)?;
        let marker = format!("{directory}/{NAMESPACE_MARKER}");
        let files = self.storage.list(&directory).await?;
        if let Some(file) = files.iter().find(|file| file.location != marker) {
            return Err(Error::Unsupported(format!(
                "namespace {} contains files that belong to no table, such as {}; move or delete them first",
                format_identifier(namespace),
                file.location
            )));
        }
        self.storage.delete(&marker).await?;
        Ok(self.storage.remove_empty_directories(&directory).await?)
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        self.list_matching_tables(namespace, &|_| true).await
    }

    async fn list_matching_tables(
        &self,
        namespace: &[String],
        filter: &NameFilter<'_>,
    ) -> Result<Vec<String>> {
        list_subdirectories(&self.storage, &self.get_directory(namespace)?, filter, DirectoryType::is_table)
            .await
    }

    async fn table_exists(&self, name: &TableName) -> Result<bool> {
        listing::has_metadata_files(&self.storage, &self.get_directory(&name.parts())?).await
    }

    async fn load_table(&self, name: &TableName) -> Result<StoredTable> {
        let directory = self.get_directory(&name.parts())?;
        // `StoredTable::open` would treat the directory of a table named `x.json` as a metadata file.
        if self.storage.is_metadata_file(&directory) {
            return self.reload_table(name).await;
        }
        StoredTable::open(self.storage.clone(), &directory)
            .await
            .map_err(|error| convert_io_error(name, error))
    }

    async fn reload_table(&self, name: &TableName) -> Result<StoredTable> {
        let directory = self.storage.absolute(&self.get_directory(&name.parts())?);
        StoredTable::open_latest(&self.storage, &directory)
            .await
            .map_err(|error| convert_io_error(name, error))
    }

    async fn stage_table(&self, name: &TableName, definition: &TableDefinition) -> Result<StoredTable> {
        let directory = self.get_directory(&name.parts())?;
        match classify_directory(&self.storage, &directory).await? {
            DirectoryType::Table => return Err(Error::TableExists(name.clone())),
            // A purge or an orphan file cleanup of the table would delete the existing contents.
            DirectoryType::Namespace => {
                let reason = "its directory is a namespace, or contains other files";
                return Err(Error::InvalidName { name: name.to_string(), reason });
            }
            DirectoryType::Empty | DirectoryType::Unused => {}
        }
        let location = definition.location.as_ref().unwrap_or(&directory);
        let staged = build_staged_table(&self.storage, location, definition)?;
        commit::check_metadata_location(&self.storage, &staged.metadata, &directory)?;
        Ok(staged)
    }

    async fn commit_staged_table(
        &self,
        name: &TableName,
        staged: &StoredTable,
        updates: &[Update],
    ) -> Result<StoredTable> {
        commit::commit_first_version(&self.get_directory(&name.parts())?, staged, updates).await
    }

    async fn commit_table(
        &self,
        name: &TableName,
        base: &StoredTable,
        commit: &Commit,
    ) -> Result<StoredTable> {
        match commit_next_version(base, commit).await {
            Err(Error::Io(error)) => Err(convert_io_error(name, error)),
            result => result,
        }
    }

    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        if !purge {
            return Err(Error::Unsupported(format!(
                "in a directory catalog, dropping a table deletes its files; to do that, use DROP TABLE {name} PURGE"
            )));
        }
        drop_table::purge_table(name, self.reload_table(name).await?).await
    }

    async fn rename_table(&self, from: &TableName, to: &TableName) -> Result<()> {
        Err(Error::Unsupported(format!(
            "in a directory catalog a table's name is its location, so it cannot be renamed; \
             use CREATE TABLE {to} AS SELECT * FROM {from}, or a REST or SQL catalog"
        )))
    }

    async fn register_table(&self, _name: &TableName, metadata_location: &str) -> Result<StoredTable> {
        Err(Error::Unsupported(format!(
            "a directory catalog contains only the tables in its warehouse; \
             read '{metadata_location}' by its path, or register it in a REST or SQL catalog"
        )))
    }

    fn check_writable(&self, table: &StoredTable) -> Result<()> {
        check_writable(table).map(drop)
    }

    fn lookup_directory(&self) -> Option<&str> {
        Some(&self.warehouse)
    }
}

fn convert_io_error(name: &TableName, error: firn_io::Error) -> Error {
    match error {
        firn_io::Error::NotATable(_) => Error::no_such_table(name),
        error => error.into(),
    }
}
