//! Case-insensitive resolution of table and namespace names.

use super::Catalog;
use crate::name::{is_default_namespace, validate_namespace};
use crate::{Error, Result, TableName};

/// The minimum normalized Damerau-Levenshtein similarity, from 0 to 1, of a suggested table name.
const MIN_SIMILARITY: f64 = 0.7;

impl Catalog {
    /// Returns the name of a namespace in the letter case that the catalog stores.
    ///
    /// # Errors
    /// [`Error::NoSuchNamespace`] or [`Error::AmbiguousName`].
    pub async fn resolve_namespace(&self, namespace: &[String]) -> Result<Vec<String>> {
        validate_namespace(namespace)?;
        if is_default_namespace(namespace) || self.namespace_may_exist(namespace).await? {
            return Ok(namespace.to_vec());
        }
        let resolved = self.find_namespace_ignoring_case(namespace).await?;
        resolved.ok_or_else(|| Error::NoSuchNamespace(namespace.to_vec()))
    }

    pub(super) async fn find_namespace_ignoring_case(
        &self,
        namespace: &[String],
    ) -> Result<Option<Vec<String>>> {
        let mut resolved = Vec::new();
        for part in namespace {
            let children = self.list_child_names(&resolved).await?;
            let Some(child) = find_matching_name(part, &children)? else { return Ok(None) };
            resolved.push(child);
        }
        Ok(Some(resolved))
    }

    pub(super) async fn resolve_table(&self, name: &TableName) -> Result<TableName> {
        name.validate()?;
        let namespace = match self.resolve_namespace(&name.namespace).await {
            Err(Error::NoSuchNamespace(_) | Error::Refused { status: 403, .. }) => {
                return Err(self.build_no_such_table_error(name, None));
            }
            result => result?,
        };
        let lowercase_name = name.name.to_lowercase();
        let similarity =
            |table: &str| strsim::normalized_damerau_levenshtein(&lowercase_name, &table.to_lowercase());
        let tables =
            match self.list_table_names(&namespace, &|table| similarity(table) >= MIN_SIMILARITY).await {
                // A principal may have permission to use a table but not to list its namespace.
                Err(Error::Refused { status: 403, .. }) => return Ok(name.clone()),
                result => result?,
            };
        if let Some(table) = find_matching_name(&name.name, &tables)? {
            return Ok(TableName::new(namespace, table));
        }
        let closest = tables.into_iter().max_by(|left, right| similarity(left).total_cmp(&similarity(right)));
        let similar = closest.map(|table| TableName::new(namespace, table));
        Err(self.build_no_such_table_error(name, similar))
    }

    fn build_no_such_table_error(&self, name: &TableName, similar: Option<TableName>) -> Error {
        let warehouse = self.backend.lookup_directory().map(String::from);
        Error::NoSuchTable { name: name.clone(), similar: similar.map(Box::new), warehouse }
    }
}

/// Returns the element of `names` that equals `name`, or else the only one that equals it ignoring case.
fn find_matching_name(name: &str, names: &[String]) -> Result<Option<String>> {
    if names.iter().any(|candidate| candidate == name) {
        return Ok(Some(name.into()));
    }
    let lowercase_name = name.to_lowercase();
    let mut candidates: Vec<_> =
        names.iter().filter(|candidate| candidate.to_lowercase() == lowercase_name).cloned().collect();
    if candidates.len() > 1 {
        return Err(Error::AmbiguousName { name: name.into(), candidates });
    }
    Ok(candidates.pop())
}
