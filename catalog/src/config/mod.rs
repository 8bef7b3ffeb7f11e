//! Catalog configuration, and the choice of a catalog type from it.

#[cfg(feature = "config")]
mod named;
#[cfg(feature = "config")]
mod yaml;

use std::fmt;

use firn_spec::Properties;

#[cfg(feature = "config")]
pub use self::named::NamedCatalogs;
use crate::{Error, Result};

/// The default warehouse of a directory or SQLite catalog.
pub(crate) const DEFAULT_WAREHOUSE: &str = "warehouse";

/// A catalog's configuration, with the property names of PyIceberg and Java. `Debug` omits the values.
///
/// | Properties | Catalog |
/// |---|---|
/// | `uri` is `http://...` or `https://...` | REST |
/// | `uri` is `sqlite:///...` or `postgresql://...` | SQL |
/// | no `uri` | the directory `warehouse`, by default `./warehouse` |
#[derive(Clone, PartialEq, Eq)]
pub struct CatalogConfig {
    /// The name that a SQL catalog's rows are stored under.
    pub name: String,
    /// Catalog properties, such as `uri` and `token`, and storage properties, such as `s3.endpoint`.
    pub properties: Properties,
}

pub(crate) enum CatalogType<'a> {
    Directory {
        warehouse: &'a str,
    },
    #[cfg(feature = "rest")]
    Rest {
        uri: &'a str,
    },
    #[cfg(feature = "sql")]
    Sql {
        uri: &'a str,
    },
}

impl Default for CatalogConfig {
    fn default() -> Self {
        Self { name: "default".into(), properties: Properties::new() }
    }
}

impl fmt::Debug for CatalogConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CatalogConfig")
            .field("name", &self.name)
            .field("keys", &self.properties.keys())
            .finish()
    }
}

impl CatalogConfig {
    /// The REST or SQL catalog at `uri`.
    pub fn new(uri: &str) -> Self {
        Self::default().with("uri", uri)
    }

    /// Sets one property.
    #[must_use]
    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.properties.insert(key.into(), value.into());
        self
    }

    /// The trimmed value of the first of `keys` that is set and not blank.
    pub(crate) fn get_first(&self, keys: &[&str]) -> Option<&str> {
        firn_io::internal::get_first_property(&self.properties, keys)
    }

    pub(crate) fn catalog_type(&self) -> Result<CatalogType<'_>> {
        let uri = self.get_first(&["uri"]);
        let scheme = uri.map(|uri| uri.split([':', '+']).next().unwrap_or_default().to_ascii_lowercase());
        let uri_type = match scheme.as_deref() {
            None => "directory",
            Some("http" | "https") => "rest",
            Some("sqlite" | "postgres" | "postgresql" | "jdbc") => "sql",
            Some(_) => "",
        };
        // A class name contains the type as a package: `org.apache.iceberg.rest.RESTCatalog`.
        let declared_type =
            self.get_first(&["type", "catalog-impl", "py-catalog-impl"]).map(str::to_ascii_lowercase);
        let is_declared = |type_names: &[&str]| {
            declared_type
                .as_ref()
                .is_none_or(|type_name| type_name.split('.').any(|part| type_names.contains(&part)))
        };
        let message = match (uri_type, uri) {
            ("directory", _) if is_declared(&["directory", "hadoop"]) => {
                return Ok(CatalogType::Directory {
                    warehouse: self.get_first(&["warehouse"]).unwrap_or(DEFAULT_WAREHOUSE),
                });
            }
            #[cfg(feature = "rest")]
            ("rest", Some(uri)) if is_declared(&["rest"]) => return Ok(CatalogType::Rest { uri }),
            #[cfg(feature = "sql")]
            ("sql", Some(uri)) if is_declared(&["sql", "jdbc"]) => return Ok(CatalogType::Sql { uri }),
            _ if !is_declared(&["directory", "hadoop", "rest", "sql", "jdbc"]) => format!(
                "Firn has no {} catalog; use its Iceberg REST endpoint, as Glue, Hive and most others have one",
                declared_type.unwrap_or_default()
            ),
            ("rest" | "sql", _) if is_declared(&[uri_type]) => {
                format!("firn-catalog was built without the feature {uri_type}")
            }
            ("", _) => "a catalog's uri must start with http://, https://, sqlite:/// or postgresql://; \
                        set a directory or bucket of tables as the warehouse instead"
                .into(),
            _ => format!("the catalog {:?} needs a uri that matches its type", self.name),
        };
        Err(Error::Config(message))
    }
}

/// Formats `url` for display, without its user, password and query.
#[cfg(any(feature = "rest", feature = "sql"))]
pub(crate) fn redact_url(url: &url::Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!(
        "{}://{}{port}{}",
        url.scheme(),
        url.host_str().unwrap_or_default(),
        url.path().trim_end_matches('/')
    )
}

/// Parses the property `key`. An unescaped `/`, `?` or `#` in a password ends the authority early, so that the user
/// and password would be parsed as a host and port; such a URL is rejected.
#[cfg(any(feature = "rest", feature = "sql"))]
pub(crate) fn parse_url(key: &str, text: &str) -> Result<url::Url> {
    let has_truncated_authority =
        |url: &url::Url| url.username().is_empty() && url.port().is_some() && text.contains('@');
    url::Url::parse(text).ok().filter(|url| !has_truncated_authority(url)).ok_or_else(|| {
        Error::Config(format!(
            "the catalog's {key} is not a valid URL; in a password, write / ? # @ as %2F %3F %23 %40"
        ))
    })
}
