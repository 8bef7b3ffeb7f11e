//! The REST catalog: a client of the Iceberg REST protocol.

mod auth;
mod client;
mod commit;
mod commit_status;
mod create;
mod endpoints;
mod load_table_response;
mod mutation;
mod sigv4;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use firn_io::{Storage, StoredTable};
use firn_spec::{Commit, Properties, TableDefinition, Update};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use self::client::{Client, RestRequest};
use self::endpoints::{Endpoints, NAMESPACE, NAMESPACE_PROPERTIES, TABLE};
use self::load_table_response::LoadTableResponse;
use self::mutation::Confirmation;
use crate::name::format_identifier;
use crate::{CatalogBackend, CatalogConfig, Error, Result, TableName, purge};

const NO_SUCH_NAMESPACE: &str = "NoSuchNamespaceException";
/// The table exists, but the server cannot find its metadata file.
const METADATA_NOT_FOUND: &str = "NotFoundException";

pub(crate) struct RestCatalog {
    client: Arc<Client>,
    endpoints: Endpoints,
    storage: Storage,
    /// The defaults and overrides from `/v1/config`.
    server_properties: Properties,
    /// The tokens from load-table responses, for commits to those tables.
    table_tokens: Mutex<HashMap<TableName, String>>,
}

impl fmt::Debug for RestCatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RestCatalog").field("address", &self.client.address).finish_non_exhaustive()
    }
}

/// One page of a `ListNamespacesResponse` or a `ListTablesResponse`.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ListResponse {
    next_page_token: Option<String>,
    namespaces: Option<Vec<Vec<String>>>,
    identifiers: Option<Vec<TableIdentifier>>,
}

#[derive(Deserialize)]
struct TableIdentifier {
    name: String,
}

#[derive(Deserialize)]
struct UpdateNamespacePropertiesResponse {
    updated: Vec<String>,
    removed: Vec<String>,
    missing: Option<Vec<String>>,
}

impl UpdateNamespacePropertiesResponse {
    fn acknowledges(&self, updates: &Properties, removals: &[String]) -> bool {
        let missing = self.missing.as_deref().unwrap_or_default();
        updates.keys().all(|key| self.updated.contains(key))
            && removals.iter().all(|key| self.removed.contains(key) || missing.contains(key))
    }
}

impl RestCatalog {
    pub(crate) async fn connect(uri: &str, config: &CatalogConfig, storage: &Storage) -> Result<Self> {
        let client = Arc::new(Client::new(uri, config)?);
        let (endpoints, server_properties) = Endpoints::discover(&client, config).await?;
        Ok(Self {
            client,
            endpoints,
            storage: storage.clone(),
            server_properties,
            table_tokens: Mutex::default(),
        })
    }

    async fn fetch_pages(&self, list_url: &str) -> Result<Vec<ListResponse>> {
        let mut pages = Vec::new();
        let mut seen_tokens = HashSet::new();
        let mut page_token = None;
        loop {
            let url = self.endpoints.page_url(list_url, page_token.as_deref());
            let mut page: ListResponse = self.client.get(&url).await?;
            page_token = page.next_page_token.take().filter(|token| !token.is_empty());
            pages.push(page);
            let Some(token) = &page_token else { return Ok(pages) };
            if !seen_tokens.insert(token.clone()) {
                return Err(self
                    .client
                    .build_unavailable_error("a listing returned the same next-page-token twice".into()));
            }
        }
    }

    /// Sends HEAD if the server advertises it for `route`, and otherwise GET.
    async fn resource_exists(&self, route: &str, url: &str) -> Result<bool> {
        let method = if self.endpoints.has_endpoint("HEAD", route) { Method::HEAD } else { Method::GET };
        let result = self.client.send(RestRequest { method, url, body: None, token: None }).await;
        match result.map_err(Error::from) {
            Ok(_) => Ok(true),
            Err(Error::Refused { status: 404, kind, .. }) => Ok(route == TABLE && kind == METADATA_NOT_FOUND),
            Err(error) => Err(error),
        }
    }

    /// Whether `namespace` exists with every entry of `entries` and no key of `absent_keys`.
    async fn has_namespace_properties(
        &self,
        namespace: &[String],
        entries: &Properties,
        absent_keys: &[String],
    ) -> Result<bool> {
        let Some(actual) = self.find_namespace_properties(namespace).await? else { return Ok(false) };
        Ok(entries.iter().all(|(key, value)| actual.get(key) == Some(value))
            && !absent_keys.iter().any(|key| actual.contains_key(key)))
    }

    /// Builds the table in `response`, and stores its token.
    fn build_table(&self, name: &TableName, response: LoadTableResponse) -> Result<StoredTable> {
        if let Some(token) = response.get_config("token") {
            self.table_tokens
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(name.clone(), token.into());
        }
        let url = self.endpoints.table_url(name)?;
        let storage = response.build_storage(&self.storage, &self.server_properties, &self.client, url)?;
        response.into_table(storage)
    }

    fn get_table_token(&self, name: &TableName) -> Option<String> {
        self.table_tokens.lock().unwrap_or_else(PoisonError::into_inner).get(name).cloned()
    }
}

#[async_trait]
impl CatalogBackend for RestCatalog {
    async fn namespace_exists(&self, namespace: &[String]) -> Result<bool> {
        if !self.endpoints.has_endpoint("HEAD", NAMESPACE) {
            self.endpoints.require("GET", NAMESPACE, "load a namespace")?;
        }
        self.resource_exists(NAMESPACE, &self.endpoints.namespace_url(namespace)?).await
    }

    async fn list_namespaces(&self, parent: &[String]) -> Result<Vec<String>> {
        let mut url = self.endpoints.url("namespaces");
        if !parent.is_empty() {
            url += &format!("?parent={}", self.endpoints.encode_namespace(parent)?);
        }
        let pages = match self.fetch_pages(&url).await {
            // A catalog without nested namespaces may reject the `parent` parameter.
            Err(Error::Refused { status: 400 | 406, .. }) if !parent.is_empty() => Vec::new(),
            result => result.map_err(|error| convert_namespace_error(parent, error))?,
        };
        let namespaces = pages.into_iter().flat_map(|page| page.namespaces.unwrap_or_default());
        Ok(namespaces.filter_map(|namespace| namespace.strip_prefix(parent)?.first().cloned()).collect())
    }

    async fn create_namespace(&self, namespace: &[String], properties: &Properties) -> Result<()> {
        self.endpoints.require("POST", "namespaces", "create a namespace")?;
        // A namespace that cannot be encoded in a URL could be created, but never used.
        self.endpoints.encode_namespace(namespace)?;
        let body = json!({ "namespace": namespace, "properties": properties });
        let is_created = || self.has_namespace_properties(namespace, properties, &[]);
        match self.send_mutation(&self.endpoints.url("namespaces"), Some(&body), is_created).await {
            Err(Error::Refused { status: 409, .. }) => Err(Error::NamespaceExists(namespace.to_vec())),
            result => result.map(drop),
        }
    }

    async fn load_namespace_properties(&self, namespace: &[String]) -> Result<Properties> {
        self.find_namespace_properties(namespace)
            .await?
            .ok_or_else(|| Error::NoSuchNamespace(namespace.to_vec()))
    }

    async fn update_namespace_properties(
        &self,
        namespace: &[String],
        updates: &Properties,
        removals: &[String],
    ) -> Result<()> {
        self.endpoints.require("POST", NAMESPACE_PROPERTIES, "update namespace properties")?;
        let url = self.endpoints.namespace_url(namespace)? + "/properties";
        let body = json!({ "updates": updates, "removals": removals });
        let is_updated = || self.has_namespace_properties(namespace, updates, removals);
        let confirmation = self.send_mutation(&url, Some(&body), is_updated).await;
        let Confirmation::Response(body) =
            confirmation.map_err(|error| convert_namespace_error(namespace, error))?
        else {
            return Ok(());
        };
        let response = self.client.parse::<UpdateNamespacePropertiesResponse>(&body);
        // A server may omit from its response the keys that already had the requested value.
        if response.is_ok_and(|response| response.acknowledges(updates, removals))
            || is_updated().await.map_err(Error::commit_state_unknown)?
        {
            return Ok(());
        }
        Err(Error::commit_state_unknown(format!(
            "the catalog accepted the update, but namespace {} does not have the requested properties",
            format_identifier(namespace)
        )))
    }

    async fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        self.endpoints.require("DELETE", NAMESPACE, "drop a namespace")?;
        let is_dropped = || async { Ok(self.find_namespace_properties(namespace).await?.is_none()) };
        match self.send_mutation(&self.endpoints.namespace_url(namespace)?, None, is_dropped).await {
            Ok(_) => Ok(()),
            Err(Error::Refused { status: 409, .. }) => Err(Error::NamespaceNotEmpty(namespace.to_vec())),
            Err(error) => Err(convert_namespace_error(namespace, error)),
        }
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        let url = self.endpoints.tables_url(namespace)?;
        let pages =
            self.fetch_pages(&url).await.map_err(|error| convert_namespace_error(namespace, error))?;
        let identifiers = pages.into_iter().flat_map(|page| page.identifiers.unwrap_or_default());
        Ok(identifiers.map(|identifier| identifier.name).collect())
    }

    async fn table_exists(&self, name: &TableName) -> Result<bool> {
        self.resource_exists(TABLE, &self.endpoints.table_url(name)?).await
    }

    async fn load_table(&self, name: &TableName) -> Result<StoredTable> {
        let url = self.endpoints.table_url(name)?;
        let response = self.client.get(&url).await.map_err(|error| convert_table_error(name, error))?;
        self.build_table(name, response)
    }

    async fn create_table(&self, name: &TableName, definition: &TableDefinition) -> Result<StoredTable> {
        self.send_create_request(name, definition).await
    }

    async fn stage_table(&self, name: &TableName, definition: &TableDefinition) -> Result<StoredTable> {
        self.send_stage_request(name, definition).await
    }

    async fn register_table(&self, name: &TableName, metadata_location: &str) -> Result<StoredTable> {
        self.send_register_request(name, metadata_location).await
    }

    async fn commit_staged_table(
        &self,
        name: &TableName,
        staged: &StoredTable,
        updates: &[Update],
    ) -> Result<StoredTable> {
        self.commit_creation(name, staged, updates).await
    }

    async fn commit_table(
        &self,
        name: &TableName,
        base: &StoredTable,
        commit: &Commit,
    ) -> Result<StoredTable> {
        self.commit_updates(name, base, commit).await
    }

    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        self.endpoints.require("DELETE", TABLE, "drop a table")?;
        if purge {
            match self.load_table(name).await {
                Ok(table) => purge::check_exclusive_ownership(name, &table).await?,
                Err(
                    error @ (Error::Unavailable { .. } | Error::Refused { status: 408 | 429 | 501.., .. }),
                ) => {
                    return Err(error);
                }
                // A table that is corrupt, or that this client may not read, can still be dropped.
                Err(_) => {}
            }
        }
        let url = format!("{}?purgeRequested={purge}", self.endpoints.table_url(name)?);
        let is_dropped = || async { Ok(!self.is_table_loadable(name).await?) };
        self.send_mutation(&url, None, is_dropped).await.map_err(|error| convert_table_error(name, error))?;
        Ok(())
    }

    async fn rename_table(&self, from: &TableName, to: &TableName) -> Result<()> {
        self.endpoints.require("POST", "tables/rename", "rename a table")?;
        let body = json!({ "source": serialize_identifier(from), "destination": serialize_identifier(to) });
        let is_renamed =
            || async { Ok(!self.is_table_loadable(from).await? && self.is_table_loadable(to).await?) };
        match self.send_mutation(&self.endpoints.url("tables/rename"), Some(&body), is_renamed).await {
            Ok(_) => Ok(()),
            Err(Error::Refused { status: 409, .. }) => Err(Error::TableExists(to.clone())),
            Err(Error::Refused { kind, .. }) if kind == NO_SUCH_NAMESPACE => {
                Err(Error::NoSuchNamespace(to.namespace.clone()))
            }
            Err(error) => Err(convert_table_error(from, error)),
        }
    }
}

fn serialize_identifier(name: &TableName) -> Value {
    json!({ "namespace": name.namespace, "name": name.name })
}

fn convert_table_error(name: &TableName, error: Error) -> Error {
    match error {
        Error::Refused { ref kind, .. } if kind == METADATA_NOT_FOUND => error,
        Error::Refused { status: 404, .. } => Error::no_such_table(name),
        error => error,
    }
}

fn convert_namespace_error(namespace: &[String], error: Error) -> Error {
    match error {
        Error::Refused { status: 404, .. } if !namespace.is_empty() => {
            Error::NoSuchNamespace(namespace.to_vec())
        }
        error => error,
    }
}
