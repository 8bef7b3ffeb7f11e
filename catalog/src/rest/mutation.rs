//! Requests other than commits that change the catalog: create, register, rename, drop and property updates.
//!
//! A proxy may send such a request twice and return the error response of the second. So after a failure, the
//! catalog's state is compared with its state before the request.

use bytes::Bytes;
use firn_spec::Properties;
use reqwest::Method;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::RestCatalog;
use super::client::{RequestError, RestRequest};
use super::endpoints::NAMESPACE;
use crate::{Error, Result, TableName};

/// The evidence that a mutation was applied.
pub(super) enum Confirmation {
    /// The body of the successful response.
    Response(Bytes),
    /// The request failed with this error, but the catalog's state changed as requested.
    Observed(Error),
}

impl RestCatalog {
    /// Sends a POST with `body`, or a DELETE if it is `None`. `is_applied` checks whether the catalog is in the
    /// requested state.
    pub(super) async fn send_mutation<F: Future<Output = Result<bool>>>(
        &self,
        url: &str,
        body: Option<&Value>,
        is_applied: impl Fn() -> F,
    ) -> Result<Confirmation> {
        // A later check is evidence only if this one is false. It fails if the principal may write but not read.
        let is_observable = matches!(is_applied().await, Ok(false));
        let method = if body.is_some() { Method::POST } else { Method::DELETE };
        let failure = match self.client.send(RestRequest { method, url, body, token: None }).await {
            Ok(response) => return Ok(Confirmation::Response(response)),
            Err(failure) => failure,
        };
        if !is_observable || matches!(failure, RequestError::NotSent(_)) {
            return Err(failure.into());
        }
        match (is_applied().await, failure) {
            (Ok(true), failure) => Ok(Confirmation::Observed(failure.into())),
            (Err(_), RequestError::Rejected(error)) => Err(Error::commit_state_unknown(error)),
            (_, failure) => Err(failure.into()),
        }
    }

    pub(super) async fn is_table_loadable(&self, name: &TableName) -> Result<bool> {
        let table: Option<IgnoredAny> = self.get_if_found(&self.endpoints.table_url(name)?).await?;
        Ok(table.is_some())
    }

    /// `None` if the namespace does not exist.
    pub(super) async fn find_namespace_properties(&self, namespace: &[String]) -> Result<Option<Properties>> {
        #[derive(Deserialize)]
        struct GetNamespaceResponse {
            properties: Option<Properties>,
        }
        self.endpoints.require("GET", NAMESPACE, "load a namespace")?;
        let response: Option<GetNamespaceResponse> =
            self.get_if_found(&self.endpoints.namespace_url(namespace)?).await?;
        Ok(response.map(|namespace| namespace.properties.unwrap_or_default()))
    }

    /// `None` if the catalog reports that the resource does not exist. A 404 without an error type may be a proxy's.
    pub(super) async fn get_if_found<T: DeserializeOwned>(&self, url: &str) -> Result<Option<T>> {
        match self.client.get(url).await {
            Err(Error::Refused { status: 404, kind, .. })
                if !kind.is_empty() && kind != super::METADATA_NOT_FOUND =>
            {
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}
