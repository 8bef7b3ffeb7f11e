//! Creating, staging and registering tables.

use firn_io::StoredTable;
use firn_spec::{FormatVersion, TableDefinition};
use serde_json::{Value, json};

use super::endpoints::TABLES;
use super::mutation::Confirmation;
use super::{NO_SUCH_NAMESPACE, RestCatalog};
use crate::{CatalogBackend, Error, Result, TableName};

impl RestCatalog {
    pub(super) async fn send_create_request(
        &self,
        name: &TableName,
        definition: &TableDefinition,
    ) -> Result<StoredTable> {
        self.endpoints.require("POST", TABLES, "create a table")?;
        let url = self.endpoints.tables_url(&name.namespace)?;
        let body = build_create_request(name, definition, false)?;
        let is_requested_table = |table: &StoredTable| {
            table.metadata.snapshot_headers().len() == 0
                && matches!(find_difference(definition, table), Ok(None))
        };
        let table = self.add_table(name, &url, &body, is_requested_table).await?;
        match find_difference(definition, &table).map_err(Error::commit_state_unknown)? {
            None => Ok(table),
            Some(part) => Err(Error::commit_state_unknown(format!(
                "the catalog created {name}, but without the requested {part}"
            ))),
        }
    }

    pub(super) async fn send_stage_request(
        &self,
        name: &TableName,
        definition: &TableDefinition,
    ) -> Result<StoredTable> {
        self.endpoints.require("POST", TABLES, "create a table")?;
        let body = build_create_request(name, definition, true)?;
        let response = match self.client.post(&self.endpoints.tables_url(&name.namespace)?, &body).await {
            // Staging creates nothing, so an unknown outcome is an ordinary failure.
            Err(Error::CommitStateUnknown(cause)) => return Err(self.client.build_unavailable_error(cause)),
            response => response.map_err(|error| convert_create_error(name, error))?,
        };
        let table = self.build_table(name, self.client.parse(&response)?)?;
        match find_difference(definition, &table)? {
            None => Ok(StoredTable { metadata_location: String::new(), ..table }),
            Some(part) => Err(Error::Unsupported(format!(
                "the catalog would create {name} without the requested {part}; nothing was created"
            ))),
        }
    }

    pub(super) async fn send_register_request(
        &self,
        name: &TableName,
        metadata_location: &str,
    ) -> Result<StoredTable> {
        self.endpoints.require("POST", "namespaces/{namespace}/register", "register a table")?;
        let url = self.endpoints.namespace_url(&name.namespace)? + "/register";
        let body = json!({ "name": name.name, "metadata-location": metadata_location });
        self.add_table(name, &url, &body, |table| table.metadata_location == metadata_location).await
    }

    /// `is_requested_table` distinguishes the result of this request from a table that another client created.
    async fn add_table(
        &self,
        name: &TableName,
        url: &str,
        body: &Value,
        is_requested_table: impl Fn(&StoredTable) -> bool,
    ) -> Result<StoredTable> {
        let confirmation = self.send_mutation(url, Some(body), || self.is_table_loadable(name)).await;
        match confirmation.map_err(|error| convert_create_error(name, error))? {
            Confirmation::Response(response) => {
                self.build_table(name, self.client.parse(&response).map_err(Error::commit_state_unknown)?)
            }
            Confirmation::Observed(error) => {
                let table = self.load_table(name).await.map_err(Error::commit_state_unknown)?;
                if is_requested_table(&table) { Ok(table) } else { Err(convert_create_error(name, error)) }
            }
        }
    }
}

fn convert_create_error(name: &TableName, error: Error) -> Error {
    match error {
        Error::Refused { kind, .. } if kind == NO_SUCH_NAMESPACE => {
            Error::NoSuchNamespace(name.namespace.clone())
        }
        Error::Refused { status: 409, .. } => Error::TableExists(name.clone()),
        other => other,
    }
}

fn build_create_request(name: &TableName, definition: &TableDefinition, is_staged: bool) -> Result<Value> {
    let mut renumbered = definition.with_fresh_ids(0)?;
    renumbered.properties.insert(FormatVersion::PROPERTY.into(), definition.format_version()?.to_string());
    let mut request = json!({
        "name": name.name,
        "schema": renumbered.schema,
        "partition-spec": renumbered.spec,
        "write-order": renumbered.sort_order,
        "stage-create": is_staged,
        "properties": renumbered.properties,
    });
    if let Some(location) = renumbered.location {
        request["location"] = location.into();
    }
    Ok(request)
}

/// The first part of `definition` that `table` lacks. A server may assign other field IDs, and add properties.
fn find_difference(definition: &TableDefinition, table: &StoredTable) -> Result<Option<String>> {
    let metadata = &table.metadata;
    let mut expected = definition.with_fresh_ids(0)?;
    let mut actual = TableDefinition::new(metadata.current_schema().as_ref().clone());
    actual.spec = metadata.default_spec().as_ref().clone();
    actual.sort_order = metadata.default_sort_order().as_ref().clone();
    actual.properties.insert(FormatVersion::PROPERTY.into(), metadata.format_version().to_string());
    let actual = actual.with_fresh_ids(0)?;

    let has_explicit_version = expected.properties.remove(FormatVersion::PROPERTY).is_some();
    let is_other_location =
        |location: &String| table.storage.canonical(location) != table.storage.canonical(metadata.location());
    let part = if !actual.schema.has_same_columns(&expected.schema) {
        "schema"
    } else if !actual.spec.is_equivalent(&expected.spec.fields) {
        "partitioning"
    } else if actual.sort_order.fields != expected.sort_order.fields {
        "sort order"
    } else if has_explicit_version && metadata.format_version() != definition.format_version()? {
        "format version"
    } else if definition.location.as_ref().is_some_and(is_other_location) {
        "location"
    } else {
        let missing =
            expected.properties.iter().find(|(key, value)| metadata.properties().get(*key) != Some(value));
        return Ok(missing.map(|(key, _)| format!("property {key}")));
    };
    Ok(Some(part.into()))
}
