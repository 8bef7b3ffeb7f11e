//! The HTTP client of a REST catalog: authentication, safe retries, and redaction of secrets in errors.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Certificate, Identity, Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::auth::Auth;
use super::sigv4::Signer;
use crate::config::{parse_url, redact_url};
use crate::{CatalogConfig, Error, Result};

const MAX_ATTEMPTS: u32 = 4;
const INITIAL_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(10);
const DEFAULT_TIMEOUT_MS: u64 = 60_000;
const MAX_MESSAGE_BYTES: usize = 1000;

pub(super) struct Client {
    http: reqwest::Client,
    /// The catalog's URL, without secrets or a trailing slash.
    pub(super) address: String,
    headers: HeaderMap,
    auth: Auth,
    signer: Option<Signer>,
    secrets: Vec<String>,
}

pub(super) struct RestRequest<'left> {
    pub(super) method: Method,
    pub(super) url: &'left str,
    pub(super) body: Option<&'left Value>,
    /// A table-scoped token, which replaces the client's credentials.
    pub(super) token: Option<&'left str>,
}

/// Why a request failed.
pub(super) enum RequestError {
    /// The request did not reach the server.
    NotSent(Error),
    /// The server rejected it. It was applied nonetheless if a proxy sent it twice and returned the second response.
    Rejected(Error),
    /// It may have been applied, or may still be.
    Unknown(Error),
}

impl From<RequestError> for Error {
    fn from(failure: RequestError) -> Self {
        match failure {
            RequestError::NotSent(error) | RequestError::Rejected(error) => error,
            RequestError::Unknown(error) => Self::commit_state_unknown(error),
        }
    }
}

impl Client {
    pub(super) fn new(uri: &str, config: &CatalogConfig) -> Result<Self> {
        let url = parse_url("uri", uri)?;
        if url.query().is_some() {
            return Err(Error::Config(
                "a REST catalog's uri takes no query; set warehouse or token as properties".into(),
            ));
        }
        let address = redact_url(&url);
        let decode = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let auth = match url.password() {
            Some(password) => Auth::Basic { user: decode(url.username()), password: decode(password) },
            None => Auth::new(config, &address)?,
        };
        let secrets = config.properties.iter().filter(|(key, _)| firn_spec::is_secret_key(key));
        let secrets = secrets
            .filter_map(|(_, value)| value.rsplit(':').next())
            .map(str::to_string)
            .chain(url.password().map(decode));
        Ok(Self {
            http: build_http_client(config, url.scheme() == "http" && auth.needs_no_tls())?,
            address,
            headers: build_headers(config)?,
            auth,
            signer: Signer::new(config)?,
            secrets: secrets.collect(),
        })
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T> {
        self.parse(&self.send(RestRequest { method: Method::GET, url, body: None, token: None }).await?)
    }

    pub(super) async fn post(&self, url: &str, body: &Value) -> Result<Bytes> {
        Ok(self.send(RestRequest { method: Method::POST, url, body: Some(body), token: None }).await?)
    }

    /// The parser's error message is omitted, because it may quote credentials in the response.
    pub(super) fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T> {
        serde_json::from_slice(body).map_err(|_| {
            self.build_unavailable_error(
                "its response does not follow the Iceberg REST protocol; check the uri".into(),
            )
        })
    }

    pub(super) fn build_unavailable_error(&self, reason: String) -> Error {
        Error::Unavailable { catalog: self.address.clone(), reason }
    }

    /// Sends a request, with retries. A POST or DELETE is retried only after a connection failure, an authentication
    /// failure or HTTP 429.
    pub(super) async fn send(&self, mut rest_request: RestRequest<'_>) -> Result<Bytes, RequestError> {
        let mut attempt = 0;
        let mut force_refresh = false;
        let mut has_refreshed = false;
        let mut was_sent = false;
        loop {
            attempt += 1;
            let wrap_unsent_error = if was_sent { RequestError::Rejected } else { RequestError::NotSent };
            let (request, secrets) = self
                .build_request(&rest_request, std::mem::take(&mut force_refresh))
                .await
                .map_err(wrap_unsent_error)?;
            let mut backoff = INITIAL_BACKOFF * 2u32.pow(attempt - 1);
            let (failure, is_retryable) = match self.execute_request(request).await {
                Ok((status, _, body)) if status.is_success() => return Ok(body),
                Ok((status, retry_after, body)) => {
                    was_sent = true;
                    let error = self.parse_error_response(status, &body, &secrets);
                    backoff = retry_after.unwrap_or(backoff).min(MAX_BACKOFF);
                    match status.as_u16() {
                        401 | 419 if rest_request.token.take().is_some() => continue,
                        401 | 419 if !has_refreshed && matches!(self.auth, Auth::ClientCredentials(_)) => {
                            force_refresh = true;
                            has_refreshed = true;
                            continue;
                        }
                        408 | 500.. => (
                            RequestError::Unknown(error),
                            rest_request.method.is_safe() && status != StatusCode::NOT_IMPLEMENTED,
                        ),
                        status => (RequestError::Rejected(error), status == 429),
                    }
                }
                Err(error) if error.is_connect() => {
                    (wrap_unsent_error(self.build_unavailable_error(format_root_cause(error))), true)
                }
                Err(error) => {
                    let is_retryable = rest_request.method.is_safe() && !error.is_timeout();
                    (
                        RequestError::Unknown(self.build_unavailable_error(format_root_cause(error))),
                        is_retryable,
                    )
                }
            };
            if !is_retryable || attempt >= MAX_ATTEMPTS {
                return Err(match failure {
                    RequestError::Unknown(error) if rest_request.method.is_safe() => {
                        RequestError::Rejected(error)
                    }
                    failure => failure,
                });
            }
            tokio::time::sleep(backoff).await;
        }
    }

    /// Builds the authenticated HTTP request. Also returns the secrets in it, for redaction.
    async fn build_request(
        &self,
        rest_request: &RestRequest<'_>,
        force_refresh: bool,
    ) -> Result<(reqwest::Request, Vec<String>)> {
        let mut request =
            self.http.request(rest_request.method.clone(), rest_request.url).headers(self.headers.clone());
        if let Some(body) = rest_request.body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        request = match rest_request.token {
            Some(token) => request.bearer_auth(token),
            None => self.auth.authorize(&self.http, request, force_refresh).await?,
        };
        let mut request =
            request.build().map_err(|error| self.build_unavailable_error(format_root_cause(error)))?;
        let request_secrets =
            request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.rsplit(' ').next());
        let mut secrets: Vec<String> = request_secrets.map(Into::into).into_iter().collect();
        if let Some(signer) = &self.signer {
            secrets.extend(signer.sign(&mut request).await?);
        }
        Ok((request, secrets))
    }

    /// Returns the status, the `Retry-After` delay and the body.
    async fn execute_request(
        &self,
        request: reqwest::Request,
    ) -> reqwest::Result<(StatusCode, Option<Duration>, Bytes)> {
        let response = self.http.execute(request).await?;
        let retry_after =
            response.headers().get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        Ok((response.status(), retry_after.map(Duration::from_secs), response.bytes().await?))
    }

    fn parse_error_response(&self, status: StatusCode, body: &[u8], request_secrets: &[String]) -> Error {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let server_message =
            ["/error/message", "/message", "/Message"].iter().find_map(|path| body.pointer(path)?.as_str());
        let mut message = server_message.or(status.canonical_reason()).unwrap_or_default().to_string();
        for secret in self
            .secrets
            .iter()
            .chain(request_secrets)
            .map(|secret| secret.trim())
            .filter(|secret| secret.len() >= 4)
        {
            message = message.replace(secret, "***");
        }
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message += match status.as_u16() {
            300..=399 => "; Firn follows no redirect, so set the uri to the redirect's target",
            401 | 419 => "; check the catalog's token or credential",
            _ => "",
        };
        let kind = body.pointer("/error/type").and_then(Value::as_str).unwrap_or_default();
        Error::Refused { status: status.as_u16(), kind: kind.into(), message }
    }
}

/// Formats the root cause of `error`, without the URL.
pub(super) fn format_root_cause(error: reqwest::Error) -> String {
    let error: &dyn std::error::Error = &error.without_url();
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// Whether two URLs have the same scheme, host and port.
pub(super) fn is_same_origin(left: &str, right: &str) -> bool {
    matches!((Url::parse(left), Url::parse(right)), (Ok(left), Ok(right)) if left.origin() == right.origin())
}

fn build_http_client(config: &CatalogConfig, needs_no_tls: bool) -> Result<reqwest::Client> {
    let convert_error = |error| {
        Error::Config(format!(
            "cannot configure the HTTP client of the catalog: {}",
            format_root_cause(error)
        ))
    };
    let read_pem_file = |key: &str| {
        let Some(path) = config.get_first(&[key]) else { return Ok(None) };
        std::fs::read(path)
            .map(Some)
            .map_err(|error| Error::Config(format!("cannot read {key} {path}: {error}")))
    };
    let timeout_ms =
        config.get_first(&["rest.client.socket-timeout-ms"]).map_or(Ok(DEFAULT_TIMEOUT_MS), str::parse);
    let timeout_ms =
        timeout_ms.map_err(|_| Error::Config("rest.client.socket-timeout-ms must be a number".into()))?;
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("firn/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_millis(timeout_ms));
    if let Some(bundle) = read_pem_file("ssl.cabundle")? {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(&bundle).map_err(convert_error)?);
    } else if needs_no_tls {
        // Loading the system's certificates takes longer than a small query.
        builder = builder.tls_certs_only([]);
    }
    if let Some(certificate) = read_pem_file("ssl.client.cert")? {
        let pem = [certificate, read_pem_file("ssl.client.key")?.unwrap_or_default()].join(&b'\n');
        builder = builder.identity(Identity::from_pem(&pem).map_err(convert_error)?);
    }
    builder.build().map_err(convert_error)
}

fn build_headers(config: &CatalogConfig) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert("x-iceberg-access-delegation", HeaderValue::from_static("vended-credentials"));
    for (key, value) in &config.properties {
        if let Some(name) = key.strip_prefix("header.") {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) =
                header.ok_or_else(|| Error::Config(format!("{key:?} is not a valid HTTP header")))?;
            headers.insert(name, value);
        }
    }
    Ok(headers)
}
