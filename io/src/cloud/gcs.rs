//! Google Cloud Storage.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorage, GoogleCloudStorageBuilder};

use super::config::{
    PropertySources, StoreOptions, build_retry_config, choose_endpoint, convert_config_error, get_env_var,
    validate_url_component,
};
use crate::Result;
use crate::properties::get_first_property;

const TOKEN: [&str; 1] = ["gcs.oauth2.token"];
const HOST: &str = "gcs.service.host";

pub(super) fn connect(
    bucket: &str,
    PropertySources { client, vended }: PropertySources<'_>,
) -> Result<GoogleCloudStorage> {
    let mut options = StoreOptions::from_environment("GOOGLE_", |_| true);
    let vended_token = get_first_property(vended, &TOKEN);
    let client_endpoint =
        get_first_property(client, &[HOST]).map(str::to_string).or_else(|| get_env_var("GOOGLE_BASE_URL"));
    let endpoint =
        choose_endpoint(HOST, client_endpoint, get_first_property(vended, &[HOST]), vended_token.is_some())?;
    options.set("skip_signature", get_first_property(client, &["gcs.no-auth"]));
    options.set("disable_bulk_delete", Some(true));
    options.set("google_application_credentials", get_first_property(client, &["gcs.credentials-path"]));
    options.set("google_base_url", endpoint.as_ref());
    options.set_endpoint("base_url", endpoint)?;

    let mut builder = options.apply(GoogleCloudStorageBuilder::new(), GoogleCloudStorageBuilder::with_config);
    if let Some(token) = vended_token.or(get_first_property(client, &TOKEN)) {
        builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(GcpCredential {
            bearer: token.into(),
        })));
    }
    let builder = builder
        .with_bucket_name(validate_url_component("bucket name", bucket)?)
        .with_retry(build_retry_config());
    builder.build().map_err(|error| convert_config_error("Google Cloud Storage", &error))
}
