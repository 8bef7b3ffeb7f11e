//! The catalog that all commands share, and the resolution of a `TABLE` argument.

use std::path::Path;

use firn_catalog::{Catalog, Table, TableName};
use tokio::sync::OnceCell;

use crate::connect;
use crate::error::CliError;

pub(crate) struct Context {
    args: connect::CatalogArgs,
    catalog: OnceCell<Catalog>,
}

impl Context {
    pub(crate) fn new(args: connect::CatalogArgs) -> Self {
        Self { args, catalog: OnceCell::new() }
    }

    /// Returns the catalog, connecting on first use.
    pub(crate) async fn catalog(&self) -> Result<&Catalog, CliError> {
        Ok(self.catalog.get_or_try_init(|| self.args.connect()).await?)
    }

    /// Opens a table by its name, directory, URL or metadata file.
    pub(crate) async fn load_table(&self, argument: &str) -> Result<Table, CliError> {
        Ok(self.find_table(argument).await??)
    }

    /// Like [`Context::load_table`], but returns the catalog's error in the inner result, so that the caller can
    /// match on it.
    pub(crate) async fn find_table(&self, argument: &str) -> Result<firn_catalog::Result<Table>, CliError> {
        let catalog = self.catalog().await?;
        let result =
            match parse_table_name(argument)? {
                None => catalog.open_path(argument).await,
                Some(name) => match catalog.load_table(&name).await {
                    // The argument may instead be a table directory in the working directory.
                    Err(
                        firn_catalog::Error::NoSuchTable { .. } | firn_catalog::Error::NoSuchNamespace(_),
                    ) if Path::new(argument).join("metadata").is_dir() => catalog.open_path(argument).await,
                    result => result,
                },
            };
        if result.is_err() && is_data_file(argument) {
            return Err(CliError::usage(format_args!(
                "{argument} is a file, not a table; to load it into one, run `firn append TABLE {argument} --create`"
            )));
        }
        Ok(result)
    }
}

fn is_data_file(argument: &str) -> bool {
    let path = Path::new(argument);
    path.is_file() && path.extension().is_some() && !argument.contains(".metadata.json")
}

/// Parses a `TABLE` argument as a table name. Returns `None` for a path. A part needs quotes only if it contains a
/// dot.
pub(crate) fn parse_table_name(argument: &str) -> Result<Option<TableName>, CliError> {
    let is_path = argument.contains(['/', std::path::MAIN_SEPARATOR])
        || argument.contains(".metadata.json")
        || matches!(argument, "." | "..");
    let parts = if argument.contains(['"', '`']) && !Path::new(argument).exists() {
        let path = firn_spec::sql::parse_path(argument);
        path.map_err(|error| CliError::usage(format_args!("{argument} is not a valid table name: {error}")))?
            .parts()
            .to_vec()
    } else if is_path {
        return Ok(None);
    } else {
        argument.split('.').map(String::from).collect()
    };
    Ok(TableName::from_parts(&parts))
}
