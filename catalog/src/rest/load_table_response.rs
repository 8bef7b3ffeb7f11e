//! The `LoadTableResult` of the protocol, and the storage credentials that it vends.

use std::sync::Arc;

use firn_io::{CredentialRefresher, Storage, StorageCredential, StoredTable};
use firn_spec::{Properties, TableMetadata};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::client::Client;
use crate::{Error, Result};

/// The key prefixes of storage properties.
const STORAGE_KEY_PREFIXES: [&str; 5] = ["s3.", "client.", "gcs.", "adls.", "expiration-time"];
const SCAN_PLANNING_MODE: &str = "scan-planning-mode";

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct LoadTableResponse {
    metadata_location: Option<String>,
    metadata: Box<RawValue>,
    config: Option<Properties>,
    storage_credentials: Option<Vec<ScopedCredential>>,
    read_restrictions: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct ScopedCredential {
    prefix: String,
    config: Properties,
}

impl LoadTableResponse {
    pub(super) fn get_config(&self, key: &str) -> Option<&str> {
        self.config.as_ref()?.get(key).map(String::as_str)
    }

    pub(super) fn into_table(self, storage: Storage) -> Result<StoredTable> {
        let metadata = Arc::new(TableMetadata::from_json(self.metadata.get().as_bytes())?);
        Ok(StoredTable { metadata, metadata_location: self.metadata_location.unwrap_or_default(), storage })
    }

    /// Rejects a table with column masks or a row filter. The protocol requires a reader to apply them or fail.
    fn check_unrestricted(&self) -> Result<()> {
        let is_empty = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        match self.read_restrictions.iter().flatten().find(|(_, value)| !is_empty(value)) {
            None => Ok(()),
            Some((restriction, _)) => Err(Error::Unsupported(format!(
                "the catalog puts read-restrictions on this table ({restriction:?}), which Firn cannot apply; \
                 use an engine that applies them, or a principal that has none"
            ))),
        }
    }

    /// Merges storage properties, in increasing precedence: the catalog's, the table's, and those of each prefix.
    fn collect_credentials(&self, server_properties: &Properties) -> Vec<StorageCredential> {
        let mut shared_properties = server_properties.clone();
        shared_properties.extend(self.config.clone().unwrap_or_default());
        shared_properties.retain(|key, _| STORAGE_KEY_PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
        let scoped = self.storage_credentials.iter().flatten().map(|credential| {
            // A session token is valid only with its access key, so it is not inherited.
            let inherited = shared_properties.iter().filter(|(key, _)| !key.contains("-token"));
            let properties = inherited
                .chain(&credential.config)
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect();
            StorageCredential { prefix: credential.prefix.clone(), properties }
        });
        let unscoped = StorageCredential { prefix: String::new(), properties: shared_properties.clone() };
        [unscoped].into_iter().chain(scoped).filter(|credential| !credential.properties.is_empty()).collect()
    }

    /// Returns `client_storage` with the vended credentials, which are refreshed by loading the table from `url` again.
    pub(super) fn build_storage(
        &self,
        client_storage: &Storage,
        server_properties: &Properties,
        client: &Arc<Client>,
        url: String,
    ) -> Result<Storage> {
        self.check_unrestricted()?;
        let planning_mode = self
            .get_config(SCAN_PLANNING_MODE)
            .or(server_properties.get(SCAN_PLANNING_MODE).map(String::as_str));
        if planning_mode.is_some_and(|mode| mode.eq_ignore_ascii_case("server")) {
            return Err(Error::Unsupported(
                "the catalog requires server-side scan planning, which Firn does not support".into(),
            ));
        }
        let credentials = self.collect_credentials(server_properties);
        if credentials.is_empty() {
            return Ok(client_storage.clone());
        }
        let source = Arc::new((client.clone(), url, server_properties.clone()));
        let refresher: CredentialRefresher = Arc::new(move || {
            let source = source.clone();
            Box::pin(async move {
                let (client, url, server_properties) = &*source;
                let convert_error = |error| {
                    firn_io::Error::Config(format!(
                        "the storage credentials expired, and cannot be refreshed: {error}"
                    ))
                };
                let table_response: Self = client.get(url).await.map_err(convert_error)?;
                table_response.check_unrestricted().map_err(convert_error)?;
                Ok(table_response.collect_credentials(server_properties))
            })
        });
        Ok(client_storage.with_credentials(credentials, refresher))
    }
}
