//! Configuration code that is common to the S3, GCS and Azure clients.

use std::str::FromStr;
use std::time::Duration;

use firn_spec::Properties;
use object_store::RetryConfig;

use crate::redact::format_redacted;
use crate::{Error, Result};

/// Storage properties, by source: the client's configuration, and those that a catalog vended.
#[derive(Clone, Copy)]
pub(super) struct PropertySources<'a> {
    pub(super) client: &'a Properties,
    pub(super) vended: &'a Properties,
}

/// The value of an environment variable, unless it is empty.
pub(super) fn get_env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Rejects a bucket, account or region name that would change the structure of the URL that contains it.
pub(super) fn validate_url_component<'a>(description: &str, name: &'a str) -> Result<&'a str> {
    if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._$".contains(c)) {
        return Ok(name);
    }
    Err(Error::Config(format!("{name:?} is not a valid {description}")))
}

/// Chooses the endpoint. The client's credentials are never sent to a host that only the catalog named.
pub(super) fn choose_endpoint(
    property: &str,
    client: Option<String>,
    vended: Option<&str>,
    has_vended_credentials: bool,
) -> Result<Option<String>> {
    match vended {
        Some(vended) if has_vended_credentials => Ok(Some(vended.into())),
        Some(vended) if client.is_none() => Err(Error::Config(format!(
            "the catalog stores its files at {} but vended no credentials for them; to use yours there, set {property} to it",
            vended.split('?').next().unwrap_or_default()
        ))),
        _ => Ok(client),
    }
}

/// Reports an unreachable store sooner than `object_store`'s default of three minutes.
pub(super) fn build_retry_config() -> RetryConfig {
    RetryConfig { max_retries: 6, retry_timeout: Duration::from_secs(60), ..RetryConfig::default() }
}

pub(super) fn convert_config_error(store: &str, error: &object_store::Error) -> Error {
    Error::Config(format!("cannot configure {store}: {}", format_redacted(error)))
}

/// Options under `object_store`'s configuration keys. A later entry overrides an earlier one.
pub(super) struct StoreOptions(Vec<(String, String)>);

impl StoreOptions {
    /// The default timeouts, and the environment variables that start with `prefix` and whose lowercase name
    /// satisfies `filter`.
    pub(super) fn from_environment(prefix: &str, filter: impl Fn(&str) -> bool) -> Self {
        // A long total timeout allows slow transfers, and the read timeout ends stalled ones.
        let defaults =
            [("timeout", "15m"), ("read_timeout", "60s")].map(|(key, value)| (key.into(), value.into()));
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let prefixed = variables.filter(|(name, value)| name.starts_with(prefix) && !value.is_empty());
        let lowercased = prefixed.map(|(name, value)| (name.to_ascii_lowercase(), value));
        Self(defaults.into_iter().chain(lowercased.filter(|(name, _)| filter(name))).collect())
    }

    pub(super) fn set(&mut self, key: &str, value: Option<impl ToString>) {
        self.0.extend(value.map(|value| (key.into(), value.to_string())));
    }

    pub(super) fn set_endpoint(&mut self, key: &str, endpoint: Option<String>) -> Result<()> {
        let Some(endpoint) = endpoint else { return Ok(()) };
        let endpoint = if endpoint.contains("://") { endpoint } else { format!("https://{endpoint}") };
        let url = url::Url::parse(&endpoint).ok().filter(|url| {
            matches!(url.scheme(), "http" | "https") && url.password().is_none() && url.query().is_none()
        });
        let build_error = || {
            Error::Config(
                "a store's endpoint must be an http:// or https:// URL with no password or query".into(),
            )
        };
        let url = url.ok_or_else(build_error)?;
        if url.scheme() == "http" {
            self.set("allow_http", Some(true));
            // Loading the system's certificates takes longer than a small query.
            let may_fetch_tokens = self.0.iter().any(|(key, _)| {
                ["google_", "client_id", "role_arn", "container_", "proxy"]
                    .iter()
                    .any(|part| key.contains(part))
            });
            self.set("disable_system_certificates", (!may_fetch_tokens).then_some(true));
        }
        self.set(key, Some(url.as_str().trim_end_matches('/')));
        Ok(())
    }

    /// Applies to `builder` each option whose key it recognizes.
    pub(super) fn apply<B, K: FromStr>(self, builder: B, with_config: impl Fn(B, K, String) -> B) -> B {
        let recognized = self.0.into_iter().filter_map(|(key, value)| Some((key.parse().ok()?, value)));
        recognized.fold(builder, |builder, (key, value)| with_config(builder, key, value))
    }
}
