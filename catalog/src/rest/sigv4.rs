//! Signing requests for AWS Glue, S3 Tables and API Gateway.

use firn_io::object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use firn_io::object_store::client::HttpRequest;
use reqwest::header::AUTHORIZATION;

use crate::{CatalogConfig, Error, Result};

pub(super) struct Signer {
    credentials: AwsCredentialProvider,
    service: String,
    region: String,
}

impl Signer {
    /// `None` unless `config` enables SigV4.
    pub(super) fn new(config: &CatalogConfig) -> Result<Option<Self>> {
        let has_value = |keys: &[&str], value: &str| {
            config.get_first(keys).is_some_and(|text| text.eq_ignore_ascii_case(value))
        };
        if !has_value(&["rest.sigv4-enabled"], "true")
            && !has_value(&["rest.auth.type", "auth.type"], "sigv4")
        {
            return Ok(None);
        }
        // The `rest.*` keys, and then the `client.*` keys, take precedence over the `s3.*` keys.
        let mut properties = config.properties.clone();
        if let Some(prefix) = ["rest", "client"]
            .into_iter()
            .find(|prefix| config.get_first(&[&format!("{prefix}.access-key-id")]).is_some())
        {
            for suffix in ["access-key-id", "secret-access-key", "session-token"] {
                properties.insert(
                    format!("s3.{suffix}"),
                    config.get_first(&[&format!("{prefix}.{suffix}")]).unwrap_or_default().into(),
                );
            }
        }
        let (credentials, region) = firn_io::aws_identity(&properties)?;
        let region = config.get_first(&["rest.signing-region"]).map(str::to_string).or(region);
        let region = region.ok_or_else(|| {
            Error::Config("SigV4 needs a region; set rest.signing-region or AWS_REGION".into())
        })?;
        Ok(Some(Self {
            credentials,
            service: config.get_first(&["rest.signing-name"]).unwrap_or("execute-api").into(),
            region,
        }))
    }

    /// Signs `request`, and returns the session token that was added to it, if any.
    pub(super) async fn sign(&self, request: &mut reqwest::Request) -> Result<Option<String>> {
        let build_error =
            |reason: &str| Error::Config(format!("cannot sign the request to the catalog: {reason}"));
        let credential = self.credentials.get_credential().await.map_err(|_| {
            build_error(
                "found no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
            )
        })?;
        // As in Java, the signature replaces the Authorization header, which moves to `Original-Authorization`.
        if let Some(token) = request.headers_mut().remove(AUTHORIZATION) {
            request.headers_mut().insert("original-authorization", token);
        }
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
        let mut signed = HttpRequest::new(bytes::Bytes::copy_from_slice(body).into());
        *signed.method_mut() = request.method().clone();
        *signed.uri_mut() =
            request.url().as_str().parse().map_err(|_| build_error("its URL is not valid"))?;
        *signed.headers_mut() = request.headers().clone();
        let authorizer = AwsAuthorizer::new(&credential, &self.service, &self.region);
        authorizer.try_authorize(&mut signed, None).map_err(|error| build_error(&error.to_string()))?;
        *request.headers_mut() = std::mem::take(signed.headers_mut());
        Ok(credential.token.clone())
    }
}
