//! The options that choose a catalog.

use std::ffi::OsStr;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, Command};
use firn_catalog::{Catalog, CatalogConfig, NamedCatalogs, Result};

/// The catalog options. This type has no `Debug`, because a URL or a property may contain a secret.
#[derive(clap::Args)]
#[group(id = "connect")]
pub(crate) struct CatalogArgs {
    /// The directory or bucket URL that contains the tables, or a REST catalog's warehouse [default: ./warehouse]
    #[arg(
        long,
        global = true,
        env = "FIRN_WAREHOUSE",
        hide_env_values = true,
        value_name = "DIR|URL",
        help_heading = "Catalog"
    )]
    warehouse: Option<String>,

    /// A configured catalog, or a URL: https://..., sqlite:///catalog.db, postgresql://...
    #[arg(
        long,
        global = true,
        env = "FIRN_CATALOG",
        hide_env_values = true,
        value_name = "NAME|URL",
        help_heading = "Catalog"
    )]
    catalog: Option<String>,

    /// The name that a SQL catalog's rows are stored under [default: the configured name, or default]
    #[arg(long, global = true, env = "FIRN_CATALOG_NAME", value_name = "NAME", help_heading = "Catalog")]
    catalog_name: Option<String>,

    /// A catalog or storage property, such as s3.endpoint=http://localhost:9000; may be repeated
    #[arg(long = "property", global = true, value_name = "KEY=VALUE", value_parser = PropertyParser, help_heading = "Catalog")]
    properties: Vec<(String, String)>,
}

/// Parses `KEY=VALUE`. With a function as the parser, clap would print an invalid value, which may be a secret.
#[derive(Clone)]
struct PropertyParser;

impl TypedValueParser for PropertyParser {
    type Value = (String, String);

    fn parse_ref(&self, _: &Command, _: Option<&Arg>, text: &OsStr) -> Result<Self::Value, clap::Error> {
        let pair = text.to_str().and_then(|text| text.split_once('='));
        let invalid = || clap::Error::raw(ErrorKind::InvalidValue, "--property takes KEY=VALUE\n");
        pair.map(|(key, value)| (key.trim().into(), value.into())).ok_or_else(invalid)
    }
}

/// Environment variables for secret properties, because other users can see a command line.
const SECRET_VARIABLES: [(&str, &str); 2] = [("FIRN_TOKEN", "token"), ("FIRN_CREDENTIAL", "credential")];

impl CatalogArgs {
    /// Connects to the catalog that the options select.
    pub(crate) async fn connect(&self) -> Result<Catalog> {
        Catalog::connect(&self.build_config()?).await
    }

    fn build_config(&self) -> Result<CatalogConfig> {
        let non_empty = |option: &Option<String>| option.clone().filter(|text| !text.is_empty());
        let mut config = match (non_empty(&self.catalog), non_empty(&self.warehouse)) {
            (Some(uri), _) if uri.contains([':', '/']) => CatalogConfig::new(&uri),
            (Some(name), _) => NamedCatalogs::find(&name)?,
            (None, Some(_)) => CatalogConfig::default(),
            (None, None) => NamedCatalogs::find_default()?.unwrap_or_default(),
        };
        config.name = non_empty(&self.catalog_name).unwrap_or(config.name);
        config.properties.extend(non_empty(&self.warehouse).map(|warehouse| ("warehouse".into(), warehouse)));
        // If the configuration has credentials, those in the environment are for another catalog, and are not sent.
        if SECRET_VARIABLES.iter().all(|(_, key)| !config.properties.contains_key(*key)) {
            for (variable, key) in SECRET_VARIABLES {
                if let Ok(secret) = std::env::var(variable) {
                    config.properties.insert(key.into(), secret);
                }
            }
        }
        config.properties.extend(self.properties.clone());
        Ok(config)
    }
}
