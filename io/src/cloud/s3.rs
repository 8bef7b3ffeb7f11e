//! Amazon S3 and S3-compatible stores.

use std::sync::Arc;

use firn_spec::Properties;
use object_store::aws::{
    AmazonS3, AmazonS3Builder, AwsCredential, AwsCredentialProvider, resolve_bucket_region,
};
use object_store::{Certificate, ClientOptions, StaticCredentialProvider};

use super::aws_profile::Profile;
use super::config::{
    PropertySources, StoreOptions, build_retry_config, choose_endpoint, convert_config_error, get_env_var,
    validate_url_component,
};
use crate::properties::get_first_property;
use crate::redact::build_no_credentials_error;
use crate::{Error, Result};

/// The names of the access key ID, secret key and session token in each configuration source.
const CREDENTIAL_PROPERTIES: [[&str; 3]; 2] = [
    ["s3.access-key-id", "s3.secret-access-key", "s3.session-token"],
    ["client.access-key-id", "client.secret-access-key", "client.session-token"],
];
const CREDENTIAL_PROFILE_KEYS: [&str; 3] =
    ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
const CREDENTIAL_VARIABLES: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
/// Variables that select a credential source other than the instance metadata service.
const NON_INSTANCE_CREDENTIAL_VARIABLES: [&str; 4] = [
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SKIP_SIGNATURE",
];
const PROFILE_NAME: [&str; 2] = ["s3.profile-name", "client.profile-name"];
const REGION: [&str; 2] = ["s3.region", "client.region"];

/// The credentials and the region, if one is set, that `properties` and the environment select for S3. Requests to
/// other AWS services can be signed with them.
pub fn aws_identity(properties: &Properties) -> Result<(AwsCredentialProvider, Option<String>)> {
    let profile = Profile::load(get_first_property(properties, &PROFILE_NAME))?;
    let region = find_client_region(properties, &profile);
    if let Some(credential) = find_client_credential(properties, &profile)? {
        return Ok((Arc::new(StaticCredentialProvider::new(credential)), region));
    }
    // `object_store` exposes its chain of web identity, container and instance credentials only through a built
    // store.
    let mut options = StoreOptions::from_environment("AWS_", |_| true);
    options.set("region", region.as_ref());
    Ok((build_store("unused", options, None)?.credentials().clone(), region))
}

pub(super) async fn connect(bucket: &str, sources: PropertySources<'_>) -> Result<AmazonS3> {
    let PropertySources { client, vended } = sources;
    let get = |keys: &[&str]| get_first_property(vended, keys).or(get_first_property(client, keys));
    let get_flag = |key: &str| get(&[key]).map(|value| parse_flag(key, value)).transpose();
    validate_url_component("bucket name", bucket)?;
    let profile = Profile::load(get_first_property(client, &PROFILE_NAME))?;
    let mut options = StoreOptions::from_environment("AWS_", |_| true);

    let is_anonymous = get_flag("s3.anonymous")? == Some(true);
    let vended_credential = read_credential_properties(vended)?;
    let client_endpoint = get_first_property(client, &["s3.endpoint"]).map(str::to_string);
    let client_endpoint = client_endpoint
        .or_else(|| {
            ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"].into_iter().find_map(get_env_var)
        })
        .or_else(|| profile.settings.get("endpoint_url").cloned());
    let skips_client_credential = is_anonymous || vended_credential.is_some();
    let endpoint = choose_endpoint(
        "s3.endpoint",
        client_endpoint,
        get_first_property(vended, &["s3.endpoint"]),
        skips_client_credential,
    )?;
    let credential =
        if skips_client_credential { vended_credential } else { find_client_credential(client, &profile)? };
    let is_set = |name| get_env_var(name).is_some_and(|value| !value.eq_ignore_ascii_case("false"));
    if credential.is_none()
        && !is_anonymous
        && is_set("AWS_EC2_METADATA_DISABLED")
        && !NON_INSTANCE_CREDENTIAL_VARIABLES.into_iter().any(is_set)
    {
        return Err(build_no_credentials_error(&format!("s3://{bucket}")));
    }
    options.set("skip_signature", is_anonymous.then_some(true));

    let mut region = get_first_property(vended, &REGION)
        .map(str::to_string)
        .or_else(|| find_client_region(client, &profile));
    let resolves_region =
        get_flag("s3.resolve-region")?.or(get_flag("s3.cross-region-access-enabled")?) == Some(true);
    if endpoint.is_none() && (region.is_none() || resolves_region) {
        region = resolve_bucket_region(bucket, &ClientOptions::new()).await.ok().or(region);
    }
    options
        .set("region", region.as_deref().map(|region| validate_url_component("region", region)).transpose()?);

    let explicit_virtual_host =
        get_flag("s3.force-virtual-addressing")?.or(get_flag("s3.path-style-access")?.map(|path| !path));
    let is_virtual_host = explicit_virtual_host.unwrap_or(endpoint.is_none() && !bucket.contains('.'));
    options.set(
        "virtual_hosted_style_request",
        (is_virtual_host || explicit_virtual_host.is_some()).then_some(is_virtual_host),
    );
    options.set("proxy_url", get_first_property(client, &["s3.proxy-uri"]));
    options.set("connect_timeout", get(&["s3.connect-timeout"]).map(|seconds| format!("{seconds}s")));
    options.set("read_timeout", get(&["s3.request-timeout"]).map(|seconds| format!("{seconds}s")));
    // Files are deleted individually, and not every store implements `DeleteObjects`.
    options.set("disable_bulk_delete", Some(true));
    set_encryption(
        &mut options,
        get(&["s3.sse.type", "s3.server-side-encryption"]),
        get(&["s3.sse.key", "s3.sse-kms-key-id"]),
    )?;
    let add_bucket_to_host = |endpoint: String| match endpoint.split_once("://") {
        _ if !is_virtual_host => endpoint,
        Some((scheme, host)) => format!("{scheme}://{bucket}.{host}"),
        None => format!("{bucket}.{endpoint}"),
    };
    options.set_endpoint("aws_endpoint_url_s3", endpoint.map(add_bucket_to_host))?;
    build_store(bucket, options, credential)
}

fn build_store(bucket: &str, options: StoreOptions, credential: Option<AwsCredential>) -> Result<AmazonS3> {
    let builder = AmazonS3Builder::new().with_client_options(build_client_options()?);
    let mut builder = options.apply(builder, AmazonS3Builder::with_config);
    if let Some(credential) = credential {
        builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(credential)));
    }
    builder
        .with_bucket_name(bucket)
        .with_retry(build_retry_config())
        .build()
        .map_err(|error| convert_config_error("S3", &error))
}

fn build_client_options() -> Result<ClientOptions> {
    let Some(path) = get_env_var("AWS_CA_BUNDLE") else { return Ok(ClientOptions::new()) };
    let pem = std::fs::read(&path)
        .map_err(|error| Error::Config(format!("cannot read AWS_CA_BUNDLE {path}: {error}")))?;
    let certificates =
        Certificate::from_pem_bundle(&pem).map_err(|error| convert_config_error("S3", &error))?;
    Ok(certificates.into_iter().fold(ClientOptions::new(), ClientOptions::with_root_certificate))
}

fn parse_flag(key: &str, value: &str) -> Result<bool> {
    value
        .to_ascii_lowercase()
        .parse()
        .map_err(|_| Error::Config(format!("{key} must be true or false, not {value:?}")))
}

fn set_encryption(options: &mut StoreOptions, sse_type: Option<&str>, key: Option<&str>) -> Result<()> {
    let (sse_type, key_name) = match sse_type.map(str::to_ascii_lowercase).as_deref() {
        None | Some("none") => return Ok(()),
        Some("s3" | "aes256") => ("AES256", "sse_kms_key_id"),
        Some("kms" | "aws:kms") => ("aws:kms", "sse_kms_key_id"),
        Some("dsse-kms" | "aws:kms:dsse") => ("aws:kms:dsse", "sse_kms_key_id"),
        Some("custom") => ("sse-c", "sse_customer_key_base64"),
        Some(_) => return Err(Error::Config("s3.sse.type must be none, s3, kms, dsse-kms or custom".into())),
    };
    options.set("server_side_encryption", Some(sse_type));
    options.set(key_name, key);
    Ok(())
}

fn find_client_region(properties: &Properties, profile: &Profile) -> Option<String> {
    let from_environment = || ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(get_env_var);
    get_first_property(properties, &REGION)
        .map(str::to_string)
        .or_else(from_environment)
        .or_else(|| profile.settings.get("region").cloned())
}

/// The client's static credentials. `None` selects the web identity, container or instance credentials.
fn find_client_credential(properties: &Properties, profile: &Profile) -> Result<Option<AwsCredential>> {
    if get_first_property(properties, &["s3.role-arn", "client.role-arn", "client.assume-role.arn"]).is_some()
    {
        return Err(Error::Config(
            "Firn cannot assume an AWS role; configure the role's temporary keys instead".into(),
        ));
    }
    if let Some(credential) = read_credential_properties(properties)? {
        return Ok(Some(credential));
    }
    if get_first_property(properties, &PROFILE_NAME).is_none() {
        let credential = read_credential(CREDENTIAL_VARIABLES, get_env_var)?;
        if credential.is_some() || get_env_var("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
            return Ok(credential);
        }
    }
    profile.check_credential_source()?;
    read_credential(CREDENTIAL_PROFILE_KEYS, |name| profile.settings.get(name).cloned())
}

fn read_credential_properties(properties: &Properties) -> Result<Option<AwsCredential>> {
    let read_source = |names| {
        read_credential(names, |name| get_first_property(properties, &[name]).map(str::to_string)).transpose()
    };
    CREDENTIAL_PROPERTIES.into_iter().find_map(read_source).transpose()
}

/// Reads all three values from one source, because a session token is valid only with its access key.
fn read_credential(names: [&str; 3], get: impl Fn(&str) -> Option<String>) -> Result<Option<AwsCredential>> {
    let parts = names.map(|name| get(name).map(|value| value.trim().to_string()));
    for (name, part) in names.iter().zip(&parts) {
        if part.as_ref().is_some_and(|part| part.contains(char::is_control)) {
            return Err(Error::Config(format!("{name} contains a line break or another control character")));
        }
    }
    match parts {
        [Some(key_id), Some(secret_key), token] => Ok(Some(AwsCredential { key_id, secret_key, token })),
        [None, None, _] => Ok(None),
        _ => Err(Error::Config(format!("{} and {} must be set together", names[0], names[1]))),
    }
}
