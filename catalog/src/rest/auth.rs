//! Authentication: a bearer token, OAuth2 client credentials, or basic authentication.

use std::time::{Duration, Instant};

use reqwest::RequestBuilder;
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;

use super::client::format_root_cause;
use crate::config::{parse_url, redact_url};
use crate::{CatalogConfig, Error, Result};

/// Built only from the client's configuration, so that a server cannot redirect credentials to another host.
pub(super) enum Auth {
    None,
    Basic { user: String, password: String },
    Bearer(String),
    ClientCredentials(Box<OAuth>),
}

pub(super) struct OAuth {
    token_url: Url,
    form: Vec<(&'static str, String)>,
    token: Mutex<Option<AccessToken>>,
}

struct AccessToken {
    value: String,
    refresh_at: Option<Instant>,
}

impl Auth {
    pub(super) fn new(config: &CatalogConfig, catalog_address: &str) -> Result<Self> {
        let get_string = |keys: &[&str]| config.get_first(keys).map(str::to_string);
        let auth_type =
            get_string(&["rest.auth.type", "auth.type"]).map(|auth_type| auth_type.to_ascii_lowercase());
        match auth_type.as_deref() {
            None | Some("oauth2" | "sigv4" | "legacyoauth2") => {}
            Some("none" | "noop") => return Ok(Self::None),
            Some("basic") => {
                let get_required = |key: &str| {
                    let value =
                        get_string(&[&format!("rest.auth.basic.{key}"), &format!("auth.basic.{key}")]);
                    value.ok_or_else(|| {
                        Error::Config(format!("basic authentication needs rest.auth.basic.{key}"))
                    })
                };
                return Ok(Self::Basic {
                    user: get_required("username")?,
                    password: get_required("password")?,
                });
            }
            Some(other) => {
                return Err(Error::Config(format!(
                    "the authentication type {other:?} is not supported; use oauth2, sigv4, basic or a token"
                )));
            }
        }
        let credential = config
            .get_first(&["credential"])
            .map(|credential| credential.split_once(':').unwrap_or(("", credential)));
        let get_client_credentials = || {
            Some((
                config.get_first(&["auth.oauth2.client_id"])?,
                config.get_first(&["auth.oauth2.client_secret"])?,
            ))
        };
        let Some((id, secret)) = credential.or_else(get_client_credentials) else {
            return Ok(get_string(&["token"]).map_or(Self::None, Self::Bearer));
        };
        let token_url = get_string(&["oauth2-server-uri", "auth.oauth2.token_url"])
            .unwrap_or_else(|| format!("{catalog_address}/v1/oauth/tokens"));
        let form = [
            ("grant_type", Some("client_credentials".into())),
            ("client_id", Some(id.to_string()).filter(|id| !id.is_empty())),
            ("client_secret", Some(secret.into())),
            ("scope", get_string(&["scope", "auth.oauth2.scope"]).or(credential.map(|_| "catalog".into()))),
            ("audience", get_string(&["audience"])),
            ("resource", get_string(&["resource"])),
        ];
        Ok(Self::ClientCredentials(Box::new(OAuth {
            token_url: parse_url("oauth2-server-uri", &token_url)?,
            form: form.into_iter().filter_map(|(key, value)| Some((key, value?))).collect(),
            token: Mutex::new(get_string(&["token"]).map(|value| AccessToken { value, refresh_at: None })),
        })))
    }

    /// Whether authentication makes no HTTPS request.
    pub(super) fn needs_no_tls(&self) -> bool {
        !matches!(self, Self::ClientCredentials(oauth) if oauth.token_url.scheme() != "http")
    }

    /// Adds the credentials to `request`. If `force_refresh` is true, the catalog has rejected the cached token.
    pub(super) async fn authorize(
        &self,
        http: &reqwest::Client,
        request: RequestBuilder,
        force_refresh: bool,
    ) -> Result<RequestBuilder> {
        Ok(match self {
            Self::None => request,
            Self::Basic { user, password } => request.basic_auth(user, Some(password)),
            Self::Bearer(token) => request.bearer_auth(token),
            Self::ClientCredentials(oauth) => {
                let mut cached_token = oauth.token.lock().await;
                let is_fresh = |token: &AccessToken| {
                    !force_refresh && token.refresh_at.is_none_or(|time| Instant::now() < time)
                };
                let token = match cached_token.take().filter(is_fresh) {
                    Some(token) => token,
                    None => oauth.fetch_token(http).await?,
                };
                request.bearer_auth(&cached_token.insert(token).value)
            }
        })
    }
}

impl OAuth {
    async fn fetch_token(&self, http: &reqwest::Client) -> Result<AccessToken> {
        #[derive(Default, Deserialize)]
        struct TokenResponse {
            access_token: Option<String>,
            /// A number, or with some servers a string.
            expires_in: Option<serde_json::Value>,
            error: Option<serde_json::Value>,
        }
        let build_error = |reason: String| {
            Error::Config(format!("cannot get a token from {}: {reason}", redact_url(&self.token_url)))
        };
        let requested_at = Instant::now();
        let response = http
            .post(self.token_url.clone())
            .form(&self.form)
            .send()
            .await
            .map_err(|error| build_error(format_root_cause(error)))?;
        let status = response.status();
        let token_response: TokenResponse = response.json().await.unwrap_or_default();
        let Some(value) = token_response.access_token.filter(|_| status.is_success()) else {
            // Only the error code is reported, because the description may quote the secret.
            let code = token_response
                .error
                .as_ref()
                .and_then(|error| error.as_str())
                .filter(|code| code.chars().all(|c| c.is_ascii_lowercase() || c == '_'));
            let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
            return Err(build_error(format!(
                "it returned HTTP {status}{code}; check credential, scope and oauth2-server-uri"
            )));
        };
        let seconds =
            token_response.expires_in.and_then(|time| time.as_u64().or_else(|| time.as_str()?.parse().ok()));
        let refresh_at =
            seconds.and_then(|seconds| requested_at.checked_add(Duration::from_secs(seconds) / 10 * 9));
        Ok(AccessToken { value, refresh_at })
    }
}
