//! The namespace operations of the catalog handle.

use firn_spec::Properties;
use tracing::instrument;

use super::Catalog;
use crate::name::{format_identifier, is_default_namespace, validate_namespace};
use crate::{DEFAULT_NAMESPACE, Error, Result};

impl Catalog {
    /// Lists the full names of the direct children of `parent`, sorted. An empty `parent` is the root.
    #[instrument(level = "debug", skip(self))]
    pub async fn list_namespaces(&self, parent: &[String]) -> Result<Vec<Vec<String>>> {
        let parent = if parent.is_empty() { Vec::new() } else { self.resolve_namespace(parent).await? };
        let names = self.list_child_names(&parent).await?;
        Ok(names.into_iter().map(|name| parent.iter().cloned().chain([name]).collect()).collect())
    }

    pub(super) async fn list_child_names(&self, parent: &[String]) -> Result<Vec<String>> {
        let mut names = ignore_missing_default_namespace(parent, self.backend.list_namespaces(parent).await)?;
        if parent.is_empty() {
            names.push(DEFAULT_NAMESPACE.into());
        }
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    /// Whether `namespace` resolves to a namespace. `default` always exists.
    ///
    /// # Errors
    /// [`Error::AmbiguousName`] if it matches several namespaces that differ only in letter case.
    #[instrument(level = "debug", skip(self))]
    pub async fn namespace_exists(&self, namespace: &[String]) -> Result<bool> {
        validate_namespace(namespace)?;
        if is_default_namespace(namespace) || self.backend.namespace_exists(namespace).await? {
            return Ok(true);
        }
        Ok(self.find_namespace_ignoring_case(namespace).await?.is_some())
    }

    /// False only if the backend reports that `namespace` does not exist. A client may be able to use a namespace
    /// although it lacks the permission, or the catalog lacks the operation, to check for it.
    pub(super) async fn namespace_may_exist(&self, namespace: &[String]) -> Result<bool> {
        match self.backend.namespace_exists(namespace).await {
            Err(Error::Refused { status: 403, .. } | Error::Unsupported(_)) => Ok(true),
            result => result,
        }
    }

    /// Creates a namespace with `properties`, and any missing ancestors without properties.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if there are `properties` and the catalog, like the directory catalog, stores none.
    #[instrument(level = "debug", skip(self, properties))]
    pub async fn create_namespace(&self, namespace: &[String], properties: &Properties) -> Result<()> {
        validate_namespace(namespace)?;
        let mut prefix = Vec::new();
        for (index, part) in namespace.iter().enumerate() {
            prefix.push(part.clone());
            if index + 1 < namespace.len() {
                match self.resolve_namespace(&prefix).await {
                    Ok(resolved) if !is_default_namespace(&resolved) => prefix = resolved,
                    // The default namespace resolves even before it has been created.
                    Ok(resolved) => {
                        prefix = resolved;
                        self.ensure_namespace(&prefix).await?;
                    }
                    Err(Error::NoSuchNamespace(_)) => self.ensure_namespace(&prefix).await?,
                    Err(error) => return Err(error),
                }
            }
        }
        self.backend.create_namespace(&prefix, properties).await
    }

    pub(super) async fn ensure_namespace(&self, namespace: &[String]) -> Result<()> {
        if self.namespace_may_exist(namespace).await? {
            return Ok(());
        }
        match self.backend.create_namespace(namespace, &Properties::new()).await {
            Err(Error::NamespaceExists(_)) => Ok(()),
            result => result,
        }
    }

    /// Loads the properties of a namespace. The directory catalog stores none.
    #[instrument(level = "debug", skip(self))]
    pub async fn load_namespace_properties(&self, namespace: &[String]) -> Result<Properties> {
        let namespace = self.resolve_namespace(namespace).await?;
        ignore_missing_default_namespace(&namespace, self.backend.load_namespace_properties(&namespace).await)
    }

    /// Atomically sets `updates` and removes `removals`. Other properties are unchanged, and removing a key that is
    /// not set is not an error.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if a key is in both; [`Error::Unsupported`] if the catalog stores no properties.
    #[instrument(level = "debug", skip(self, updates, removals))]
    pub async fn update_namespace_properties(
        &self,
        namespace: &[String],
        updates: &Properties,
        removals: &[String],
    ) -> Result<()> {
        if let Some(key) = removals.iter().find(|key| updates.contains_key(*key)) {
            return Err(Error::InvalidArgument(format!(
                "cannot update namespace {}: property {key:?} is in both updates and removals",
                format_identifier(namespace)
            )));
        }
        let namespace = self.resolve_namespace(namespace).await?;
        match self.backend.update_namespace_properties(&namespace, updates, removals).await {
            Err(Error::NoSuchNamespace(_)) if is_default_namespace(&namespace) => {
                self.ensure_namespace(&namespace).await?;
                self.backend.update_namespace_properties(&namespace, updates, removals).await
            }
            result => result,
        }
    }

    /// Drops a namespace that contains no table and no namespace.
    #[instrument(level = "debug", skip(self))]
    pub async fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        let namespace = self.resolve_namespace(namespace).await?;
        if !self.list_table_names(&namespace, &|_| true).await?.is_empty()
            || !self.list_child_names(&namespace).await?.is_empty()
        {
            return Err(Error::NamespaceNotEmpty(namespace));
        }
        ignore_missing_default_namespace(&namespace, self.backend.drop_namespace(&namespace).await)
    }
}

/// The `default` namespace is created on first use. Until then it is treated as empty.
pub(super) fn ignore_missing_default_namespace<T: Default>(
    namespace: &[String],
    result: Result<T>,
) -> Result<T> {
    match result {
        Err(Error::NoSuchNamespace(_)) if is_default_namespace(namespace) => Ok(T::default()),
        result => result,
    }
}
