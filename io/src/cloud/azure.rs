//! Azure Blob Storage and Data Lake Storage.

use firn_spec::Properties;
use object_store::azure::{MicrosoftAzure, MicrosoftAzureBuilder};

use super::config::{
    PropertySources, StoreOptions, build_retry_config, choose_endpoint, convert_config_error, get_env_var,
    validate_url_component,
};
use crate::properties::get_first_property;
use crate::{Error, Result};

/// The host comes from a location in table metadata, so credentials are sent only to these Azure domains.
const DOMAINS: [&str; 4] =
    ["core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net", "fabric.microsoft.com"];
const CONNECTION_STRING: &str = "adls.connection-string";

/// The configuration of one storage account from one source.
#[derive(Default)]
struct AccountConfig {
    name: Option<String>,
    endpoint: Option<String>,
    /// The `object_store` configuration key of the credential, and its value.
    secret: Option<(&'static str, String)>,
}

impl AccountConfig {
    fn from_connection_string(connection_string: &str) -> Self {
        if connection_string.starts_with("http") {
            return Self { endpoint: Some(connection_string.into()), ..Self::default() };
        }
        let pairs = || connection_string.split(';').filter_map(|pair| pair.trim().split_once('='));
        let get = |key: &str| {
            pairs().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value.to_string())
        };
        let endpoint_from_suffix =
            || Some(format!("https://{}.blob.{}", get("AccountName")?, get("EndpointSuffix")?));
        Self {
            name: get("AccountName"),
            endpoint: get("BlobEndpoint").or_else(endpoint_from_suffix),
            secret: None,
        }
        .or_secret("access_key", get("AccountKey"))
        .or_secret("sas_token", get("SharedAccessSignature"))
    }

    /// As in Java, a property key may be suffixed with the account's name or host.
    fn from_properties(properties: &Properties, host: &str) -> Self {
        let get = |keys: &[&str]| get_first_property(properties, keys).map(str::to_string);
        let name = host.split('.').next().unwrap_or_default();
        let get_scoped = |key: &str| get(&[&format!("{key}.{host}"), &format!("{key}.{name}"), key]);
        let mut account = get_scoped(CONNECTION_STRING)
            .map(|connection_string| Self::from_connection_string(&connection_string))
            .unwrap_or_default();
        account.name =
            account.name.or_else(|| get(&["adls.account-name", "adls.auth.shared-key.account.name"]));
        let scheme = get_first_property(properties, &["adls.blob-storage-scheme"]).unwrap_or("https");
        let name = account.name.as_deref().unwrap_or(name);
        let endpoint_from_authority = get(&["adls.blob-storage-authority"]).map(|authority| {
            if authority.starts_with('.') {
                format!("{scheme}://{name}{authority}")
            } else {
                format!("{scheme}://{authority}/{name}")
            }
        });
        account.endpoint =
            account.endpoint.or(endpoint_from_authority).or_else(|| get(&["adls.account-host"]));
        account
            .or_secret("sas_token", get_scoped("adls.sas-token"))
            .or_secret("access_key", get(&["adls.account-key", "adls.auth.shared-key.account.key"]))
            .or_secret("bearer_token", get(&["adls.token"]))
    }

    fn from_environment() -> Self {
        let get =
            |names: &[&str]| names.iter().find_map(|name| get_env_var(&format!("AZURE_STORAGE_{name}")));
        let mut account = get(&["CONNECTION_STRING"])
            .map(|connection_string| Self::from_connection_string(&connection_string))
            .unwrap_or_default();
        account.name = account.name.or_else(|| get(&["ACCOUNT_NAME", "ACCOUNT"]));
        account.endpoint = account.endpoint.or_else(|| get(&["ENDPOINT"]));
        account
            .or_secret("access_key", get(&["ACCOUNT_KEY", "ACCESS_KEY", "KEY"]))
            .or_secret("sas_token", get(&["SAS_TOKEN", "SAS_KEY"]))
            .or_secret("bearer_token", get(&["TOKEN"]))
    }

    fn or_secret(self, config_key: &'static str, secret: Option<String>) -> Self {
        Self { secret: self.secret.or(secret.map(|secret| (config_key, secret))), ..self }
    }

    /// Returns `self`, or an empty configuration if it names an account other than `name`.
    fn filter_by_account(self, name: &str) -> Self {
        if self.name.as_ref().is_none_or(|account_name| account_name == name) {
            self
        } else {
            Self::default()
        }
    }
}

/// Expands `container` to `container@account.dfs.core.windows.net`, if an account is configured.
pub(crate) fn qualify_authority(authority: &str, properties: &Properties) -> String {
    if authority.contains('@') {
        return authority.into();
    }
    match AccountConfig::from_properties(properties, "")
        .name
        .or_else(|| AccountConfig::from_environment().name)
    {
        Some(account) => format!("{authority}@{account}.dfs.{}", DOMAINS[0]),
        None => authority.into(),
    }
}

pub(super) fn connect(
    authority: &str,
    PropertySources { client, vended }: PropertySources<'_>,
) -> Result<MicrosoftAzure> {
    let authority = qualify_authority(&qualify_authority(authority, client), vended);
    let parts = authority
        .split_once('@')
        .and_then(|(container, host)| Some((container, host, host.split_once(".dfs.")?)));
    let Some((container, host, (name, domain))) =
        parts.filter(|(_, _, (_, domain))| DOMAINS.contains(domain))
    else {
        return Err(Error::Config(format!(
            "abfss://{authority} names no Azure account; \
             write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/, or set AZURE_STORAGE_ACCOUNT_NAME"
        )));
    };
    validate_url_component("account name", name)?;
    let vended_account = AccountConfig::from_properties(vended, host).filter_by_account(name);
    let client_account = AccountConfig::from_properties(client, host).filter_by_account(name);
    let environment_account = AccountConfig::from_environment().filter_by_account(name);

    // Account-specific variables were read above. The others identify the principal, and apply to every account.
    let is_identity =
        |key: &str| !key.starts_with("azure_storage_") || key.contains("_client_") || key.ends_with("_id");
    let mut options = StoreOptions::from_environment("AZURE_", is_identity);
    for key in ["tenant_id", "client_id", "client_secret"] {
        options.set(key, get_first_property(client, &[&format!("adls.{}", key.replace('_', "-"))]));
    }
    options.set("skip_signature", get_first_property(client, &["adls.anon"]));
    options.set("msi_endpoint", get_env_var("IDENTITY_ENDPOINT"));
    let client_endpoint = client_account.endpoint.or(environment_account.endpoint);
    let endpoint = choose_endpoint(
        CONNECTION_STRING,
        client_endpoint,
        vended_account.endpoint.as_deref(),
        vended_account.secret.is_some(),
    )?;
    options.set_endpoint("endpoint", endpoint.or_else(|| Some(format!("{name}.blob.{domain}"))))?;
    if let Some((config_key, secret)) =
        vended_account.secret.or(client_account.secret).or(environment_account.secret)
    {
        options.set("credential_type", Some(config_key));
        options.set(config_key, Some(secret));
    }
    let builder = options.apply(MicrosoftAzureBuilder::new(), MicrosoftAzureBuilder::with_config);
    let builder =
        builder.with_account(name).with_container_name(validate_url_component("container name", container)?);
    builder
        .with_retry(build_retry_config())
        .build()
        .map_err(|error| convert_config_error("Azure storage", &error))
}
