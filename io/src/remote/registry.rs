//! The registry that maps a location to an object store client.

use std::collections::HashMap;
use std::sync::Arc;

use firn_spec::Properties;
use object_store::ObjectStore;
use tokio::sync::Mutex;

use super::object::Bucket;
use super::vended_credentials::VendedCredentials;
use super::{CredentialRefresher, RemoteObject, StorageCredential};
use crate::location::{relative_to, split_url};
use crate::{Error, Result};

const DELETE_ENABLED: &str = "s3.delete-enabled";

pub(crate) struct StoreRegistry {
    properties: Properties,
    /// The stores from `Storage::with_object_store`, longest prefix first.
    custom_stores: Vec<Arc<Bucket>>,
    clients: Arc<Mutex<ClientCache>>,
}

#[derive(Default)]
struct ClientCache {
    credentials: Option<VendedCredentials>,
    /// Keyed by the bucket's root and the prefix of the vended credential.
    buckets: HashMap<(String, Option<String>), Arc<Bucket>>,
}

impl StoreRegistry {
    pub(crate) fn new(properties: &Properties) -> Self {
        Self { properties: properties.clone(), custom_stores: Vec::new(), clients: Arc::default() }
    }

    pub(crate) fn with_store(&self, prefix: &str, store: Arc<dyn ObjectStore>) -> Self {
        let mut custom_stores = [&[Bucket::new(prefix, store)], self.custom_stores.as_slice()].concat();
        custom_stores.sort_by_key(|bucket| std::cmp::Reverse(bucket.root.len()));
        Self { custom_stores, clients: self.clients.clone(), ..Self::new(&self.properties) }
    }

    pub(crate) fn with_credentials(
        &self,
        credentials: Vec<StorageCredential>,
        refresher: CredentialRefresher,
    ) -> Self {
        let clients = ClientCache {
            credentials: Some(VendedCredentials::new(credentials, refresher)),
            buckets: HashMap::new(),
        };
        Self {
            custom_stores: self.custom_stores.clone(),
            clients: Arc::new(Mutex::new(clients)),
            ..Self::new(&self.properties)
        }
    }

    pub(crate) fn has_custom_store(&self, location: &str) -> bool {
        self.find_custom_root(location).is_some()
    }

    /// The prefix of the custom store that serves `location`, if there is one.
    pub(crate) fn find_custom_root(&self, location: &str) -> Option<&str> {
        self.custom_stores
            .iter()
            .map(|bucket| bucket.root.as_str())
            .find(|root| relative_to(location, root).is_some())
    }

    /// Returns the canonical form of `location`, a normalized URL: no empty segments, and an explicit Azure account.
    pub(crate) fn canonical(&self, location: &str) -> String {
        let Some((scheme, authority, key)) = split_url(location) else { return location.into() };
        #[cfg(feature = "azure")]
        let authority = if scheme == "abfss" {
            crate::cloud::qualify_authority(authority, &self.properties)
        } else {
            authority.into()
        };
        let parts = key.split('/').filter(|part| !part.is_empty());
        parts.fold(format!("{scheme}://{authority}"), |location, part| location + "/" + part)
    }

    /// `location` must be normalized. As in Java, any value other than `true` disables deletes.
    pub(crate) async fn check_delete_enabled(&self, location: &str) -> Result<()> {
        if !location.starts_with("s3://") {
            return Ok(());
        }
        let clients = self.clients.lock().await;
        let credential =
            clients.credentials.as_ref().and_then(|credentials| credentials.find_for_location(location));
        let values = [
            self.properties.get(DELETE_ENABLED),
            credential.and_then(|credential| credential.properties.get(DELETE_ENABLED)),
        ];
        match values.into_iter().flatten().find(|value| !value.trim().eq_ignore_ascii_case("true")) {
            None => Ok(()),
            Some(value) => Err(Error::Denied {
                action: "delete",
                location: location.into(),
                reason: format!("the property {DELETE_ENABLED} is {value:?}"),
            }),
        }
    }

    /// Returns the object at the normalized `location`, creating the client for its bucket on first use.
    pub(crate) async fn get_object(&self, location: &str) -> Result<RemoteObject> {
        for bucket in &self.custom_stores {
            if let Some(key) = relative_to(location, &bucket.root) {
                return bucket.get_object(key);
            }
        }
        let (scheme, authority, key) = split_url(location).unwrap_or_default();
        if let Some((_, host)) = location.rsplit_once('@').filter(|_| authority.contains(':')) {
            let reason = "credentials belong in the environment or the configuration file".into();
            return Err(Error::InvalidLocation { location: format!("{scheme}://...@{host}"), reason });
        }
        if authority.is_empty() {
            let reason = format!("a URL needs two slashes and a bucket, as in {scheme}://bucket/path");
            return Err(Error::InvalidLocation { location: format!("{scheme}:/{key}"), reason });
        }
        let ClientCache { credentials, buckets } = &mut *self.clients.lock().await;
        if let Some(credentials) = credentials
            && credentials.refresh_if_due().await?
        {
            buckets.clear();
        }
        let credential = credentials.as_ref().and_then(|credentials| credentials.find_for_location(location));
        let cache_key =
            (format!("{scheme}://{authority}"), credential.map(|credential| credential.prefix.clone()));
        if let Some(bucket) = buckets.get(&cache_key) {
            return bucket.get_object(key);
        }
        let vended_properties = credential.map(|credential| &credential.properties);
        let Some(store) = Box::pin(connect(scheme, authority, &self.properties, vended_properties)).await?
        else {
            let reason = match scheme {
                "s3" | "gs" | "abfss" => "firn-io was built without the feature for that store",
                _ => "it must be a path, or a file://, s3://, gs:// or abfss:// URL",
            };
            let location = location.split('?').next().unwrap_or_default().into();
            return Err(Error::InvalidLocation { location, reason: reason.into() });
        };
        let bucket = Bucket::new(&cache_key.0, store);
        buckets.entry(cache_key).or_insert(bucket).get_object(key)
    }
}

#[cfg(any(feature = "s3", feature = "gcs", feature = "azure"))]
use crate::cloud::connect;

#[cfg(not(any(feature = "s3", feature = "gcs", feature = "azure")))]
async fn connect(
    _: &str,
    _: &str,
    _: &Properties,
    _: Option<&Properties>,
) -> Result<Option<Arc<dyn ObjectStore>>> {
    Ok(None)
}
