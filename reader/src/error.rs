//! Errors of planning and reading.

use arrow::error::ArrowError;
use firn_spec::{ErrorKind, FileFormat, Type};
use parquet::errors::ParquetError;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a scan failed. Each message names the cause and, where there is one, the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A column name, a literal, a snapshot or a metadata file is invalid.
    #[error(transparent)]
    Spec(#[from] firn_spec::Error),
    /// A file could not be fetched.
    #[error(transparent)]
    Io(#[from] firn_io::Error),
    /// A variant is corrupt, or a value in it cannot be cast to the requested type.
    #[error(transparent)]
    Variant(#[from] crate::variant::Error),
    /// A geometry or geography is invalid, or does not support the spatial predicate.
    #[error(transparent)]
    Geo(#[from] crate::geo::Error),
    /// A literal or a default could not be converted to an array.
    #[error(transparent)]
    Compute(#[from] firn_compute::Error),
    /// Arrow could not build a column.
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// A Parquet file could not be decoded.
    #[error(transparent)]
    Parquet(#[from] ParquetError),
    /// A local file could not be read.
    #[error(transparent)]
    LocalFile(#[from] std::io::Error),
    /// The runtime shut down during the scan.
    #[error("the scan was interrupted: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
    /// Another error, with the path of the file that caused it.
    #[error("cannot read {path}: {cause}")]
    InFile {
        /// The path, as the table records it.
        path: String,
        /// The underlying error.
        cause: Box<Error>,
    },
    /// A data or delete file violates its format.
    #[error("the file is corrupt: {0}")]
    Corrupt(String),
    /// A data or delete file is not Parquet.
    #[error(
        "the file format is {0}, and Firn reads only Parquet; rewrite it with Spark's rewrite_data_files"
    )]
    UnsupportedFormat(FileFormat),
    /// A data or delete file is encrypted.
    #[error("the file is encrypted, and Firn does not support encryption")]
    Encrypted,
    /// A column's type in a file cannot be converted to its type in the table.
    #[error(
        "column {column} is stored as {file_type}, which cannot be read as {table_type} without changing its values"
    )]
    IncompatibleColumn {
        /// The column's name in the table.
        column: String,
        /// The column's Arrow type in the file.
        file_type: String,
        /// The column's type in the table.
        table_type: Box<Type>,
    },
    /// A file lacks a required column that has no default.
    #[error(
        "the file has no values for the required column {0}; make the column optional with ALTER COLUMN ... DROP NOT NULL"
    )]
    MissingColumn(String),
    /// A file has no field IDs, and the table's name mapping matches none of its columns.
    #[error(
        "the file has no field IDs, and none of its columns ({0}) is in the table property schema.name-mapping.default; \
         add their names there"
    )]
    Unmapped(String),
}

impl Error {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Spec(error) => error.kind(),
            Self::Io(error) => error.kind(),
            Self::Variant(error) => error.kind(),
            Self::Geo(error) => error.kind(),
            Self::Compute(error) => error.kind(),
            Self::InFile { cause, .. } => cause.kind(),
            Self::Parquet { .. }
            | Self::Corrupt { .. }
            | Self::IncompatibleColumn { .. }
            | Self::MissingColumn { .. }
            | Self::Unmapped { .. } => ErrorKind::Corrupt,
            Self::LocalFile { .. } => ErrorKind::Unavailable,
            Self::Interrupted { .. } => ErrorKind::Cancelled,
            Self::UnsupportedFormat { .. } | Self::Encrypted { .. } => ErrorKind::Unsupported,
            Self::Arrow { .. } => ErrorKind::Other,
        }
    }

    /// Adds `path` as context, unless the error already names a file or concerns none.
    pub(crate) fn in_file(self, path: &str) -> Self {
        match self {
            Self::InFile { .. } | Self::Io(_) | Self::Interrupted(_) => self,
            cause => Self::InFile { path: path.into(), cause: Box::new(cause) },
        }
    }
}
