//! Named catalogs from configuration files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::yaml;
use crate::{CatalogConfig, Error, Result};

/// The catalogs in a file with the layout of `.pyiceberg.yaml`. Names are case-insensitive.
///
/// ```yaml
/// default-catalog: prod
/// catalog:
///   prod:
///     uri: https://catalog.example.com
///     credential: client:secret
/// ```
#[derive(Debug, Clone, Default)]
pub struct NamedCatalogs {
    catalogs: BTreeMap<String, CatalogConfig>,
    default: Option<String>,
}

impl NamedCatalogs {
    /// Finds the catalog `name` in Firn's configuration file, or else in PyIceberg's configuration.
    pub fn find(name: &str) -> Result<CatalogConfig> {
        let firn_catalogs = Self::load_firn_config()?;
        if let Some(config) = firn_catalogs.get(name) {
            return Ok(config.clone());
        }
        let pyiceberg_catalogs = Self::load_pyiceberg_config()?;
        pyiceberg_catalogs.get(name).cloned().ok_or_else(|| {
            let known_names: Vec<_> = firn_catalogs
                .catalogs
                .keys()
                .chain(pyiceberg_catalogs.catalogs.keys())
                .map(String::as_str)
                .collect();
            let hint = match known_names.as_slice() {
                _ if name.ends_with(".db") || name.contains(".sqlite") => {
                    format!("a SQLite file is sqlite:///{name}")
                }
                [] => "use a URL, or add it to ~/.config/firn/config.yaml or .pyiceberg.yaml".into(),
                names => format!("the configured ones are {}", names.join(", ")),
            };
            Error::Config(format!("no catalog is named {name:?}; {hint}"))
        })
    }

    /// Finds the `default-catalog` of Firn's file. PyIceberg's default is ignored, so that another tool's
    /// configuration never directs an operation to a shared catalog.
    pub fn find_default() -> Result<Option<CatalogConfig>> {
        Self::load_firn_config()?.default.map(|name| Self::find(&name)).transpose()
    }

    /// Reads the configuration file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let build_read_error =
            |reason: String| Error::Config(format!("cannot read {}: {reason}", path.display()));
        let text = std::fs::read_to_string(path).map_err(|error| build_read_error(error.to_string()))?;
        let mut catalogs = Self::default();
        for (keys, value) in yaml::flatten_document(&text).map_err(build_read_error)? {
            match keys.as_slice() {
                [key] if key.eq_ignore_ascii_case("default-catalog") => catalogs.default = Some(value),
                [section, name, key @ ..] if section.eq_ignore_ascii_case("catalog") && !key.is_empty() => {
                    catalogs.set_property(name, &key.join("."), value);
                }
                _ => {}
            }
        }
        Ok(catalogs)
    }

    /// The configuration of the catalog `name`.
    pub fn get(&self, name: &str) -> Option<&CatalogConfig> {
        self.catalogs.get(&name.to_lowercase())
    }

    fn set_property(&mut self, name: &str, key: &str, value: String) {
        let create_config = || CatalogConfig { name: name.into(), ..CatalogConfig::default() };
        self.catalogs
            .entry(name.to_lowercase())
            .or_insert_with(create_config)
            .properties
            .insert(key.to_lowercase(), value);
    }

    fn load_firn_config() -> Result<Self> {
        if let Some(path) = get_env_path("FIRN_CONFIG") {
            return Self::read(&path);
        }
        let directory =
            get_env_path("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")));
        Self::read_first_existing([directory], "firn/config.yaml")
    }

    /// Follows PyIceberg: the first file found, overridden by variables such as
    /// `PYICEBERG_CATALOG__PROD__S3__REGION`.
    fn load_pyiceberg_config() -> Result<Self> {
        let mut catalogs = Self::read_first_existing(
            [get_env_path("PYICEBERG_HOME"), std::env::home_dir(), Some(".".into())],
            ".pyiceberg.yaml",
        )?;
        for (variable, value) in std::env::vars_os() {
            let variable = variable.to_string_lossy().to_lowercase();
            if let Some((name, key)) =
                variable.strip_prefix("pyiceberg_catalog__").and_then(|rest| rest.split_once("__"))
            {
                let key = key.replace("__", ".").replace('_', "-");
                catalogs.set_property(&name.replace('_', "-"), &key, value.to_string_lossy().into());
            }
        }
        Ok(catalogs)
    }

    fn read_first_existing(
        directories: impl IntoIterator<Item = Option<PathBuf>>,
        file: &str,
    ) -> Result<Self> {
        let path = directories
            .into_iter()
            .flatten()
            .map(|directory| directory.join(file))
            .find(|path| path.is_file());
        path.map_or_else(|| Ok(Self::default()), |path| Self::read(&path))
    }
}

fn get_env_path(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}
