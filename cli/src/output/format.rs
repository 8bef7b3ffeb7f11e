//! The output formats for rows, and their file extensions.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use clap::ValueEnum;

use crate::error::CliError;

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum RowFormat {
    /// Aligned columns
    Table,
    /// Comma-separated values under a header
    Csv,
    /// One JSON object a line
    Jsonl,
    /// An Arrow IPC stream
    Arrow,
    /// A Parquet file
    Parquet,
    /// Decode every value, and print only the number of rows
    Null,
}

impl RowFormat {
    pub(crate) fn is_binary(self) -> bool {
        matches!(self, Self::Arrow | Self::Parquet)
    }

    /// Returns the format for the file at `path`. It is an error if `requested` contradicts the file's extension.
    pub(super) fn for_path(path: &Path, requested: Option<Self>) -> Result<Self, CliError> {
        let name = path.display();
        let implied = match get_lowercase_extension(path).as_str() {
            "csv" => Some(Self::Csv),
            "json" | "jsonl" | "ndjson" => Some(Self::Jsonl),
            "arrow" | "arrows" | "feather" => Some(Self::Arrow),
            "parquet" => Some(Self::Parquet),
            "bz2" | "gz" | "xz" | "zip" | "zst" => {
                return Err(CliError::usage(format_args!(
                    "{name} would not be compressed; pipe the rows instead, as in `--format csv | gzip > rows.csv.gz`"
                )));
            }
            _ => None,
        };
        match (requested, implied) {
            (Some(requested), Some(implied)) if requested != implied => Err(CliError::usage(format_args!(
                "{name} has the extension of {implied}, but --format is {requested}; leave out --format, or rename the file"
            ))),
            _ => requested.or(implied).ok_or_else(|| {
                CliError::usage(format_args!(
                    "cannot infer a format from the name {name}; end it in .csv, .jsonl, .parquet or .arrow, or give --format"
                ))
            }),
        }
    }
}

impl Display for RowFormat {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.to_possible_value().iter().try_for_each(|value| f.write_str(value.get_name()))
    }
}

/// Whether readers will expect Arrow's file format, with its footer, rather than a stream.
pub(super) fn is_arrow_file(path: &Path) -> bool {
    matches!(get_lowercase_extension(path).as_str(), "arrow" | "feather")
}

fn get_lowercase_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
