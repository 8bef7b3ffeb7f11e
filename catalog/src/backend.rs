//! The trait that a catalog implements.

use std::fmt::Debug;

use async_trait::async_trait;
use firn_io::StoredTable;
use firn_spec::{Commit, Properties, TableDefinition, Update};

use crate::name::format_identifier;
use crate::{Error, Result, TableName};

/// A predicate on table names, for [`CatalogBackend::list_matching_tables`].
pub type NameFilter<'a> = dyn Fn(&str) -> bool + Sync + 'a;

/// A catalog implementation: it maps table names to metadata files, and commits atomically.
///
/// Applications call it through [`Catalog::new`](crate::Catalog::new). That handle validates names, resolves their
/// letter case, sorts listings, and creates parent namespaces and the `default` namespace. So an implementation
/// compares names exactly, and the namespace of a new table existed just before the call.
///
/// An implementation that stores only a pointer to the current metadata file builds on
/// [`metadata_files`](crate::metadata_files) and [`purge`](crate::purge), as `examples/custom_catalog.rs` does. The
/// `conformance` feature has a test suite for any implementation.
///
/// # Commit contract
///
/// Callers retry commits and delete data files according to the result of [`commit_table`](Self::commit_table) and
/// [`commit_staged_table`](Self::commit_staged_table). A wrong result duplicates or loses rows.
///
/// A commit is atomic: readers see all of its updates or none, and no concurrent commit is overwritten.
///
/// | Result | The implementation guarantees | The caller may |
/// |---|---|---|
/// | `Ok` | The commit was applied, exactly once. | |
/// | [`Error::Conflict`] | It certainly was not applied and never will be, because the table changed. | reload and retry |
/// | [`Error::CommitStateUnknown`] | Nothing. Return it whenever the outcome is not certain, as after a timeout. | neither retry nor delete |
/// | Any other error | It certainly was not applied and never will be. | delete the commit's files |
///
/// A rejection does not prove that a commit was not applied: a proxy or an HTTP client may have sent the request twice
/// and returned the second response. [`descends_from`](crate::commit_status::descends_from) checks a reloaded table.
#[async_trait]
#[doc(alias = "Catalog", alias = "TableOperations")]
pub trait CatalogBackend: Debug + Send + Sync + 'static {
    /// The last name part of each direct child of `parent`, in any order. An empty `parent` is the root.
    async fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>>;

    /// Creates a namespace whose parent exists.
    ///
    /// # Errors
    /// [`Error::NamespaceExists`]; [`Error::Unsupported`] for `properties` that the catalog cannot store.
    async fn create_namespace(&self, namespace: &[String], properties: &Properties) -> Result<()>;

    /// Drops a namespace, which was empty just before the call.
    ///
    /// # Errors
    /// [`Error::NamespaceNotEmpty`] if it is no longer empty.
    async fn drop_namespace(&self, namespace: &[String]) -> Result<()>;

    /// The names of the tables directly in `namespace`, in any order.
    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>>;

    /// Loads the current version of a table.
    ///
    /// # Errors
    /// [`Error::NoSuchTable`], also if the namespace does not exist.
    async fn load_table(&self, name: &TableName) -> Result<StoredTable>;

    /// Chooses the location and builds the metadata of a new table, without creating it. The `metadata_location` of
    /// the result is empty.
    ///
    /// # Errors
    /// [`Error::TableExists`].
    async fn stage_table(&self, name: &TableName, definition: &TableDefinition) -> Result<StoredTable>;

    /// Creates the table `staged` with `updates` applied, under the [commit contract](Self#commit-contract).
    ///
    /// # Errors
    /// [`Error::TableExists`] or [`Error::Conflict`] if another writer created the table first.
    async fn commit_staged_table(
        &self,
        name: &TableName,
        staged: &StoredTable,
        updates: &[Update],
    ) -> Result<StoredTable>;

    /// Makes one attempt to apply `commit`, which was prepared against `base`, under the
    /// [commit contract](Self#commit-contract). Returns the resulting version.
    async fn commit_table(
        &self,
        name: &TableName,
        base: &StoredTable,
        commit: &Commit,
    ) -> Result<StoredTable>;

    /// Removes a table from the catalog and then, if `purge` is true, deletes its files.
    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()>;

    /// Whether a namespace exists. The default lists each level of its name.
    async fn namespace_exists(&self, namespace: &[String]) -> Result<bool> {
        for (depth, part) in namespace.iter().enumerate() {
            if !self.list_namespaces(&namespace[..depth]).await?.contains(part) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Loads the properties of a namespace. The default, for a catalog that stores none, returns an empty map.
    async fn load_namespace_properties(&self, _namespace: &[String]) -> Result<Properties> {
        Ok(Properties::new())
    }

    /// Atomically sets `updates` and removes `removals`, which have no key in common. The default returns
    /// [`Error::Unsupported`].
    ///
    /// # Errors
    /// [`Error::NoSuchNamespace`].
    async fn update_namespace_properties(
        &self,
        namespace: &[String],
        _updates: &Properties,
        _removals: &[String],
    ) -> Result<()> {
        Err(Error::Unsupported(format!(
            "cannot update namespace {}: this catalog does not store namespace properties; use a REST or SQL catalog",
            format_identifier(namespace)
        )))
    }

    /// The tables in `namespace` whose names satisfy `filter`. Override it if each listed table costs a request.
    async fn list_matching_tables(
        &self,
        namespace: &[String],
        filter: &NameFilter<'_>,
    ) -> Result<Vec<String>> {
        let mut names = self.list_tables(namespace).await?;
        names.retain(|name| filter(name));
        Ok(names)
    }

    /// Whether a table exists. The default loads it.
    async fn table_exists(&self, name: &TableName) -> Result<bool> {
        match self.load_table(name).await {
            Ok(_) => Ok(true),
            Err(Error::NoSuchTable { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Loads a table before a commit retry or a file cleanup. Override it if [`load_table`](Self::load_table) can
    /// return a stale version.
    async fn reload_table(&self, name: &TableName) -> Result<StoredTable> {
        self.load_table(name).await
    }

    /// Creates an empty table. The default stages it and commits it with no updates.
    async fn create_table(&self, name: &TableName, definition: &TableDefinition) -> Result<StoredTable> {
        let staged = self.stage_table(name, definition).await?;
        self.commit_staged_table(name, &staged, &[]).await
    }

    /// Renames a table without moving its files. The default returns [`Error::Unsupported`].
    async fn rename_table(&self, from: &TableName, to: &TableName) -> Result<()> {
        Err(Error::Unsupported(format!("cannot rename {from} to {to}: this catalog does not rename tables")))
    }

    /// Adds an existing table by its metadata file. The default returns [`Error::Unsupported`].
    async fn register_table(&self, name: &TableName, _metadata_location: &str) -> Result<StoredTable> {
        Err(Error::Unsupported(format!("cannot register {name}: this catalog does not register tables")))
    }

    /// Returns [`Error::ReadOnly`] for a loaded table that must not be changed or cleaned up. The default accepts
    /// every table.
    fn check_writable(&self, _table: &StoredTable) -> Result<()> {
        Ok(())
    }

    /// The directory in which tables are looked up by name, if there is one. [`Error::NoSuchTable`] reports it.
    fn lookup_directory(&self) -> Option<&str> {
        None
    }
}
