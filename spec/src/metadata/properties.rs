//! Access to table properties: defaults, paths and the redaction of secrets.

use std::str::FromStr;

use crate::{Properties, Result, TableMetadata, TableProperties, TableProperty};

/// The replacement for a secret value. It equals Spark's marker, so that Spark's output is recognized too.
pub const REDACTED: &str = "*********(redacted)";

/// Substrings that mark a key as secret, once its case and separators are removed.
const SECRET_KEY_PARTS: [&str; 13] = [
    "accesskey",
    "accountkey",
    "apikey",
    "authorization",
    "connectionstring",
    "credential",
    "decryptionkey",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "ssekey",
    "token",
];
/// Keys with these prefixes contain no secret, but may end in a column's name, such as `token`.
const PUBLIC_KEY_PREFIXES: [&str; 2] = ["write.", TableProperties::ALIAS_PREFIX];

/// Whether the value of a table, catalog or storage property with this key must not be shown.
pub fn is_secret_key(key: &str) -> bool {
    if PUBLIC_KEY_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
        return false;
    }
    let letters = key.to_ascii_lowercase().replace(['-', '_', '.'], "");
    key.starts_with("header.")
        || letters.ends_with("encryptionkey")
        || SECRET_KEY_PARTS.iter().any(|part| letters.contains(part))
}

/// A property's value as it may be shown: [`REDACTED`] if its key is secret, or it has a URL with a secret.
pub fn redact_property<'a>(key: &str, value: &'a str) -> &'a str {
    if is_secret_key(key) || value.split_whitespace().any(is_url_with_secret) { REDACTED } else { value }
}

/// A copy of `properties` with [`redact_property`] applied to each.
pub fn redact_properties(properties: &Properties) -> Properties {
    properties.iter().map(|(key, value)| (key.clone(), redact_property(key, value).into())).collect()
}

fn is_url_with_secret(text: &str) -> bool {
    let Some((_, rest)) = text.split_once("://") else { return false };
    let authority = rest.split('/').next().unwrap_or_default();
    let has_password = authority.rsplit_once('@').is_some_and(|(user_info, _)| user_info.contains(':'));
    let mut parameters = rest.split(['?', '&', ';']).skip(1).filter_map(|pair| pair.split_once('='));
    has_password || parameters.any(|(name, _)| name == "sig" || is_secret_key(name))
}

impl TableMetadata {
    /// The value of `property` in this table, or its default.
    ///
    /// # Errors
    /// If the table's value does not parse as a `T`.
    pub fn property_or_default<T: FromStr>(&self, property: TableProperty<T>) -> Result<T> {
        Ok(self.property(property.key)?.unwrap_or(property.default))
    }

    /// The directory that a property such as `write.data.path` names, without a trailing slash. A relative path is
    /// joined to the table's location. `None` if the property is unset or empty.
    pub fn path_property(&self, key: &str) -> Option<String> {
        let path = self.properties.get(key).filter(|path| !path.is_empty())?;
        let has_scheme_or_drive = path.split(['/', '\\']).next().is_some_and(|first| first.contains(':'));
        if has_scheme_or_drive || path.starts_with(['/', '\\']) {
            return Some(path.trim_end_matches('/').into());
        }
        let mut directory = self.location.trim_end_matches('/').to_string();
        for segment in path.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
            directory.push('/');
            directory.push_str(segment);
        }
        Some(directory)
    }

    /// The directory for new metadata files, manifest lists and manifests.
    pub fn metadata_directory(&self) -> String {
        self.path_property(TableProperties::WRITE_METADATA_LOCATION)
            .unwrap_or_else(|| format!("{}/metadata", self.location.trim_end_matches('/')))
    }
}
