//! Translating libpq and pgjdbc connection parameters to those of sqlx, which silently ignores unknown ones.

use std::collections::BTreeMap;
use std::time::Duration;

use url::Url;

use crate::{CatalogConfig, Error, Result};

/// Parameters that the driver reads under the same name.
const DRIVER_PARAMETERS: [&str; 12] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslrootcert",
    "statement-cache-capacity",
    "user",
];
/// Lowercase parameter aliases, each with its standard name.
const ALIASES: [(&str, &str); 7] = [
    ("applicationname", "application_name"),
    ("connecttimeout", "connect_timeout"),
    ("ssl-ca", "sslrootcert"),
    ("ssl-cert", "sslcert"),
    ("ssl-key", "sslkey"),
    ("ssl-mode", "sslmode"),
    ("ssl-root-cert", "sslrootcert"),
];
/// Properties that configure Java's `JdbcCatalog` and are not passed to its driver.
const CATALOG_PROPERTIES: [&str; 3] = ["jdbc.schema-version", "jdbc.strict-mode", "jdbc.init-catalog-tables"];

/// Rewrites the query of `url`, overridden by the `jdbc.*` properties. Returns the connect timeout if one is set.
pub(super) fn translate_parameters(url: &mut Url, config: &CatalogConfig) -> Result<Option<Duration>> {
    let mut parameters = collect_parameters(url, config);
    let mut translated = Vec::new();
    if let Some(mode) = take_ssl_mode(&mut parameters)? {
        if mode.starts_with("verify-") && !parameters.contains_key("sslrootcert") {
            translated.extend(find_default_root_certificate().map(|path| ("sslrootcert".to_string(), path)));
        }
        translated.push(("sslmode".into(), mode));
    }
    let connect_timeout = take_connect_timeout(&mut parameters)?;
    let search_path = parameters.remove("currentschema");
    for (name, value) in parameters {
        if !DRIVER_PARAMETERS.contains(&name.as_str()) && !name.starts_with("options[") {
            // A name without a value may be the rest of a password that has an unescaped `&`.
            let display_name = if value.is_empty() { "without a value".into() } else { format!("{name:?}") };
            return Err(Error::Config(format!(
                "the PostgreSQL parameter {display_name} is not supported; remove it, or use one of ssl, sslmode, \
                 currentSchema, connect_timeout, {}",
                DRIVER_PARAMETERS.join(", ")
            )));
        }
        translated.push((name, value));
    }
    translated.extend(search_path.map(|path| ("options[search_path]".to_string(), path)));
    url.query_pairs_mut().clear().extend_pairs(translated);
    Ok(connect_timeout)
}

/// Parameter names are lowercased, because the keys from a configuration file are.
fn collect_parameters(url: &Url, config: &CatalogConfig) -> BTreeMap<String, String> {
    let mut pairs: Vec<(String, String)> = url.query_pairs().into_owned().collect();
    for key in config.properties.keys().filter(|key| !CATALOG_PROPERTIES.contains(&key.as_str())) {
        if let (Some(name), Some(value)) = (key.strip_prefix("jdbc."), config.get_first(&[key])) {
            pairs.push((name.into(), value.into()));
        }
    }
    let mut parameters = BTreeMap::<String, String>::new();
    for (name, value) in pairs {
        let name = name.to_ascii_lowercase();
        let alias = ALIASES.iter().find(|(alias, _)| *alias == name);
        let name = alias.map_or(name, |(_, standard)| standard.to_string());
        match parameters.get_mut(&name) {
            Some(options) if name == "options" => *options += &format!(" {value}"),
            _ => {
                parameters.insert(name, value);
            }
        }
    }
    parameters
}

/// As in pgjdbc, `ssl` without `sslmode` verifies the certificate and the host name.
fn take_ssl_mode(parameters: &mut BTreeMap<String, String>) -> Result<Option<String>> {
    let implied_mode = match parameters.remove("ssl").map(|value| value.to_ascii_lowercase()).as_deref() {
        Some("" | "true") => Some("verify-full".to_string()),
        Some("false") | None => None,
        Some(_) => {
            return Err(Error::Config(
                "the PostgreSQL parameter ssl must be true or false; set sslmode to choose a mode".into(),
            ));
        }
    };
    Ok(parameters.remove("sslmode").map(|mode| mode.to_ascii_lowercase()).or(implied_mode))
}

/// Zero seconds selects the default.
fn take_connect_timeout(parameters: &mut BTreeMap<String, String>) -> Result<Option<Duration>> {
    let Some(text) = parameters.remove("connect_timeout") else { return Ok(None) };
    let seconds: u32 = text.parse().map_err(|_| {
        Error::Config("the PostgreSQL parameter connect_timeout must be an integer number of seconds".into())
    })?;
    Ok((seconds > 0).then(|| Duration::from_secs(seconds.into())))
}

/// The file that libpq and pgjdbc trust when no other is named.
fn find_default_root_certificate() -> Option<String> {
    if std::env::var_os("PGSSLROOTCERT").is_some() {
        return None;
    }
    let path = std::env::home_dir()?.join(".postgresql/root.crt");
    path.to_str().filter(|_| path.is_file()).map(Into::into)
}
