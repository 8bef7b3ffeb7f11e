//! The endpoints of a REST catalog, and their URLs, according to its `/v1/config`.

use firn_spec::Properties;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;

use super::client::{Client, is_same_origin};
use crate::{CatalogConfig, Error, Result, TableName};

const ESCAPED_CHARACTERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Path templates, as they appear in the `endpoints` of `/v1/config`.
pub(super) const NAMESPACE: &str = "namespaces/{namespace}";
pub(super) const NAMESPACE_PROPERTIES: &str = "namespaces/{namespace}/properties";
pub(super) const TABLES: &str = "namespaces/{namespace}/tables";
pub(super) const TABLE: &str = "namespaces/{namespace}/tables/{table}";

pub(super) fn percent_encode(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED_CHARACTERS).to_string()
}

#[derive(Deserialize)]
struct ConfigResponse {
    defaults: Option<Properties>,
    overrides: Option<Properties>,
    endpoints: Option<Vec<String>>,
}

#[derive(Debug)]
pub(super) struct Endpoints {
    /// `<uri>/v1/<prefix>`.
    base_url: String,
    separator: String,
    page_size: Option<String>,
    /// The endpoints that the server lists; empty if it lists none.
    advertised: Vec<String>,
}

impl Endpoints {
    /// Fetches `/v1/config`. Also returns the server's overrides, and its defaults that `config` does not set.
    pub(super) async fn discover(client: &Client, config: &CatalogConfig) -> Result<(Self, Properties)> {
        let query = config
            .get_first(&["warehouse"])
            .map(|name| format!("?warehouse={}", percent_encode(name)))
            .unwrap_or_default();
        let response: ConfigResponse = client
            .get(&format!("{}/v1/config{query}", client.address))
            .await
            .map_err(|error| match error {
                Error::Refused { status, message, .. } => {
                    let hint =
                        if client.address.ends_with("/v1") { "; the uri is the part before /v1" } else { "" };
                    client.build_unavailable_error(format!(
                        "GET /v1/config returned HTTP {status}: {message}{hint}"
                    ))
                }
                other => other,
            })?;
        let mut server_properties = response.defaults.unwrap_or_default();
        server_properties.retain(|key, _| !config.properties.contains_key(key));
        server_properties.extend(response.overrides.unwrap_or_default());
        let get_property =
            |key: &str| server_properties.get(key).map(String::as_str).or(config.get_first(&[key]));

        // A `uri` override to another origin is ignored, so that credentials go only to the configured host.
        let uri = server_properties
            .get("uri")
            .filter(|uri| is_same_origin(uri, &client.address))
            .unwrap_or(&client.address);
        let base_url = format!(
            "{}/v1/{}",
            uri.trim_end_matches('/'),
            get_property("prefix").unwrap_or_default().trim_matches('/')
        );
        let separator = get_property("namespace-separator").filter(|text| !text.is_empty()).unwrap_or("%1F");
        let endpoints = Self {
            base_url: base_url.trim_end_matches('/').into(),
            separator: percent_decode_str(separator).decode_utf8_lossy().into(),
            page_size: get_property("rest-page-size").map(percent_encode),
            advertised: response.endpoints.unwrap_or_default(),
        };
        Ok((endpoints, server_properties))
    }

    pub(super) fn has_endpoint(&self, method: &str, route: &str) -> bool {
        self.advertised.contains(&format!("{method} /v1/{{prefix}}/{route}"))
    }

    /// Fails if the server lists its endpoints and omits this one. The server would return 404, which is
    /// indistinguishable from a missing table.
    pub(super) fn require(&self, method: &str, route: &str, operation: &str) -> Result<()> {
        if self.advertised.is_empty() || self.has_endpoint(method, route) {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "cannot {operation}: the catalog has no endpoint {method} {route}; use the catalog's own tools"
        )))
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.base_url)
    }

    pub(super) fn encode_namespace(&self, namespace: &[String]) -> Result<String> {
        if let Some(part) = namespace.iter().find(|part| part.contains(&self.separator)) {
            return Err(Error::InvalidName {
                name: part.clone(),
                reason: "it contains the catalog's namespace separator",
            });
        }
        let separator = utf8_percent_encode(&self.separator, NON_ALPHANUMERIC).to_string();
        Ok(namespace.iter().map(|part| percent_encode(part)).collect::<Vec<_>>().join(&separator))
    }

    pub(super) fn namespace_url(&self, namespace: &[String]) -> Result<String> {
        Ok(self.url(&format!("namespaces/{}", self.encode_namespace(namespace)?)))
    }

    pub(super) fn tables_url(&self, namespace: &[String]) -> Result<String> {
        Ok(self.namespace_url(namespace)? + "/tables")
    }

    pub(super) fn table_url(&self, name: &TableName) -> Result<String> {
        Ok(format!("{}/{}", self.tables_url(&name.namespace)?, percent_encode(&name.name)))
    }

    /// The URL of one page of `list_url`. With neither a token nor a page size, the server must return all results.
    pub(super) fn page_url(&self, list_url: &str, token: Option<&str>) -> String {
        let token = token
            .or(self.page_size.as_ref().map(|_| ""))
            .map(|token| format!("pageToken={}", percent_encode(token)));
        let parameters =
            token.into_iter().chain(self.page_size.as_ref().map(|size| format!("pageSize={size}")));
        parameters.fold(list_url.into(), |url: String, parameter| {
            format!("{url}{}{parameter}", if url.contains('?') { '&' } else { '?' })
        })
    }
}
