//! The errors of storage operations.

use firn_spec::ErrorKind;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from a storage operation. Each message includes its cause, and contains no secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No file exists at this location.
    #[error("{0} does not exist")]
    NotFound(String),
    /// A file already exists at this location.
    #[error("{0} already exists")]
    AlreadyExists(String),
    /// The operating system or the object store denied the operation. Nothing was changed.
    #[error("permission denied to {action} {location}: {reason}")]
    Denied {
        /// The operation, such as `read`.
        action: &'static str,
        /// The file or directory.
        location: String,
        /// The message from the operating system or the object store.
        reason: String,
    },
    /// The operating system or the object store failed. A write may have been applied nonetheless.
    #[error("cannot {action} {location}: {reason}")]
    Failed {
        /// The operation, such as `read`.
        action: &'static str,
        /// The file or directory.
        location: String,
        /// The message from the operating system or the object store.
        reason: String,
    },
    /// A requested byte range extends past the end of a file.
    #[error(
        "cannot read bytes {start} to {end} of {location}: the file is truncated, or its metadata is wrong"
    )]
    OutOfRange {
        /// The file.
        location: String,
        /// The start offset of the range.
        start: u64,
        /// The exclusive end offset of the range.
        end: u64,
    },
    /// A string is not a valid or supported location.
    #[error("cannot use the location {location:?}: {reason}")]
    InvalidLocation {
        /// The rejected location.
        location: String,
        /// Why it is invalid.
        reason: String,
    },
    /// An object store's configuration or credentials are invalid.
    #[error("{0}")]
    Config(String),
    /// An object store does not enforce conditional puts, so one of two concurrent commits could be lost.
    #[error(
        "the store at {0} does not enforce conditional writes, so a commit there could be lost; \
         use a REST or SQL catalog with it"
    )]
    NoConditionalPut(String),
    /// No table is at this location.
    #[error(
        "no Iceberg table is at {0}; expected a directory that contains metadata/, or a .metadata.json file; set a \
         directory of tables as the warehouse"
    )]
    NotATable(String),
    /// Several metadata files have the table's highest version number.
    #[error("cannot determine which of {} is current; open one of them, or use the table's catalog", .0.join(" and "))]
    AmbiguousVersion(Vec<String>),
    /// A directory contains `0000N-<uuid>.metadata.json` files, and only a catalog records which is current.
    #[error(
        "the table at {directory} is managed by a catalog, which alone records the version that was committed; \
         open it by name through that catalog or, to read the highest-numbered metadata file anyway, open {newest_file}"
    )]
    ManagedByCatalog {
        /// The table's directory.
        directory: String,
        /// The metadata file with the highest number, which may be that of a failed commit.
        newest_file: String,
    },
    /// A write to a table that is not at the location in its metadata.
    #[error(
        "the table at {found} records its location as {recorded}, so it was moved or copied, and changing it \
         could corrupt the original; move it back, or copy its rows with CREATE TABLE ... AS SELECT"
    )]
    Moved {
        /// The location at which the table was found.
        found: String,
        /// The location in its metadata.
        recorded: String,
    },
    /// A metadata file, manifest list or manifest is corrupt or unsupported.
    #[error("{location}: {cause}")]
    Format {
        /// The file.
        location: String,
        /// The decoding error.
        cause: Box<firn_spec::Error>,
    },
}

impl Error {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NotFound { .. } | Self::NotATable { .. } => ErrorKind::NotFound,
            Self::AlreadyExists { .. } => ErrorKind::AlreadyExists,
            Self::Denied { .. } => ErrorKind::PermissionDenied,
            Self::Failed { .. } => ErrorKind::Unavailable,
            Self::OutOfRange { .. } => ErrorKind::Corrupt,
            Self::NoConditionalPut { .. } => ErrorKind::Unsupported,
            Self::InvalidLocation { .. }
            | Self::Config { .. }
            | Self::AmbiguousVersion { .. }
            | Self::ManagedByCatalog { .. }
            | Self::Moved { .. } => ErrorKind::InvalidInput,
            Self::Format { cause, .. } => cause.kind(),
        }
    }

    /// Whether a file is missing.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::NotFound(_))
    }

    /// Wraps `cause`, an error in decoding the file at `location`.
    pub fn format(location: &str, cause: firn_spec::Error) -> Self {
        Self::Format { location: location.into(), cause: Box::new(cause) }
    }

    pub(crate) fn out_of_range(location: impl ToString, range: &std::ops::Range<u64>) -> Self {
        Self::OutOfRange { location: location.to_string(), start: range.start, end: range.end }
    }
}

/// Converts [`Error::NotFound`] to `None`.
pub(crate) fn ignore_not_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error::NotFound(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
