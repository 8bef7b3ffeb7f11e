//! Storage credentials that a catalog vends with a table.

use std::fmt;
use std::sync::Arc;

use firn_spec::{Properties, now_ms};
use futures::future::BoxFuture;

use crate::Result;
use crate::location::normalize;

/// How long before their expiration credentials are refreshed: enough for an upload in progress to finish.
const REFRESH_MARGIN_MS: i64 = 5 * 60 * 1000;
/// The minimum time between refreshes. A catalog may return the same credentials again, or its clock may be skewed.
const MIN_REFRESH_INTERVAL_MS: i64 = 5000;

/// Storage properties, usually short-lived credentials, that a catalog vends for a location prefix.
///
/// A vended endpoint is used only with vended credentials, so that the client's credentials go to no other host.
#[derive(Clone, PartialEq, Eq)]
pub struct StorageCredential {
    /// The location prefix. The credential with the longest matching prefix applies.
    pub prefix: String,
    /// Iceberg's storage properties.
    pub properties: Properties,
}

/// Fetches new vended credentials.
pub type CredentialRefresher =
    Arc<dyn Fn() -> BoxFuture<'static, Result<Vec<StorageCredential>>> + Send + Sync>;

impl fmt::Debug for StorageCredential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StorageCredential").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

pub(super) struct VendedCredentials {
    credentials: Vec<StorageCredential>,
    refresher: CredentialRefresher,
    expires_at_ms: i64,
    refresh_at_ms: i64,
}

impl VendedCredentials {
    pub(super) fn new(mut credentials: Vec<StorageCredential>, refresher: CredentialRefresher) -> Self {
        for credential in &mut credentials {
            credential.prefix = normalize(&credential.prefix).into();
        }
        let properties = credentials.iter().flat_map(|credential| &credential.properties);
        let expiration_properties =
            properties.filter(|(key, _)| key.contains("-expires-at") || *key == "expiration-time");
        let expires_at_ms =
            expiration_properties.filter_map(|(_, time)| time.parse().ok()).min().unwrap_or(i64::MAX);
        let margin_ms = (expires_at_ms.saturating_sub(now_ms()) / 2).clamp(0, REFRESH_MARGIN_MS);
        Self { credentials, refresher, expires_at_ms, refresh_at_ms: expires_at_ms - margin_ms }
    }

    pub(super) fn find_for_location(&self, location: &str) -> Option<&StorageCredential> {
        // A credential for `table/` also covers listing `table`.
        let is_matching_prefix =
            |prefix: &str| location.starts_with(prefix) || prefix.strip_suffix('/') == Some(location);
        self.credentials
            .iter()
            .filter(|credential| is_matching_prefix(&credential.prefix))
            .max_by_key(|credential| credential.prefix.len())
    }

    /// Refreshes the credentials if that is due, and returns whether they were replaced. A failed refresh is an
    /// error only once the current credentials have expired.
    pub(super) async fn refresh_if_due(&mut self) -> Result<bool> {
        if now_ms() < self.refresh_at_ms {
            return Ok(false);
        }
        let result = (self.refresher)().await;
        let is_refreshed = result.is_ok();
        match result {
            Ok(credentials) => *self = Self::new(credentials, self.refresher.clone()),
            Err(error) if now_ms() < self.expires_at_ms => {
                tracing::warn!(%error, "cannot refresh the storage credentials, which have not expired yet")
            }
            Err(error) => return Err(error),
        }
        self.refresh_at_ms = self.refresh_at_ms.max(now_ms() + MIN_REFRESH_INTERVAL_MS);
        Ok(is_refreshed)
    }
}
