//! The errors of catalog operations.

use firn_spec::ErrorKind;

use crate::TableName;
use crate::name::format_identifier;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from a catalog operation. Each message includes its cause, and contains no secret.
///
/// An operation that fails was not applied, unless the error is [`Error::CommitStateUnknown`] or
/// [`Error::DroppedWithFilesLeft`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A commit was not applied because the table changed after it was loaded. Reload it and retry.
    #[error("the table changed meanwhile: {0}")]
    #[doc(alias = "CommitFailedException")]
    Conflict(String),
    /// A commit may or may not have been applied. None of its files may be deleted.
    #[error("cannot determine whether the commit was applied ({0}); inspect the table before retrying")]
    CommitStateUnknown(String),
    /// A table was dropped, and then some of its files could not be deleted.
    #[error(
        "table {name} was dropped, but some files were not deleted: {cause}; delete the remaining files in {location}"
    )]
    DroppedWithFilesLeft {
        /// The table.
        name: TableName,
        /// Its location.
        location: String,
        /// The first failure.
        cause: Box<firn_io::Error>,
    },
    /// No table has this name.
    #[error("no table {name}{}", match (.similar, .warehouse) {
        (Some(other), _) => format!("; did you mean {other}?"),
        (None, Some(warehouse)) => format!(" in {warehouse} (SHOW TABLES lists the tables there)"),
        (None, None) => String::new(),
    })]
    NoSuchTable {
        /// The requested name.
        name: TableName,
        /// An existing table with a similar name.
        similar: Option<Box<TableName>>,
        /// The warehouse that a directory catalog searched.
        warehouse: Option<String>,
    },
    /// A table has this name already.
    #[error("table {0} already exists")]
    TableExists(TableName),
    /// No namespace has this name.
    #[error("no namespace {name}; create it with CREATE NAMESPACE {name}", name = format_identifier(.0))]
    NoSuchNamespace(Vec<String>),
    /// A namespace has this name already.
    #[error("namespace {} already exists", format_identifier(.0))]
    NamespaceExists(Vec<String>),
    /// A namespace cannot be dropped because it contains tables or namespaces.
    #[error("namespace {} is not empty; drop its tables and namespaces first", format_identifier(.0))]
    NamespaceNotEmpty(Vec<String>),
    /// A name matches several that differ only by case.
    #[error("{name:?} is ambiguous: use the exact case of one of {}", .candidates.join(", "))]
    AmbiguousName {
        /// The requested name.
        name: String,
        /// The names that match it ignoring case.
        candidates: Vec<String>,
    },
    /// A string is not a valid table or namespace name in this catalog.
    #[error("cannot use {name:?} as a name: {reason}")]
    InvalidName {
        /// The rejected name.
        name: String,
        /// The rule that it violates.
        reason: &'static str,
    },
    /// An argument is invalid for the operation.
    #[error("{0}")]
    InvalidArgument(String),
    /// The table, as it was opened, must not be changed or cleaned up.
    #[error("{0}")]
    ReadOnly(String),
    /// The catalog does not support the operation.
    #[error("{0}")]
    Unsupported(String),
    /// The catalog's configuration is invalid.
    #[error("{0}")]
    Config(String),
    /// A REST catalog or a database is unreachable, or its response cannot be parsed.
    #[error("cannot use the catalog at {catalog}: {reason}")]
    Unavailable {
        /// Its address.
        catalog: String,
        /// The cause.
        reason: String,
    },
    /// A REST catalog returned an error response.
    #[error("the catalog returned HTTP {status}: {message}")]
    Refused {
        /// The HTTP status.
        status: u16,
        /// The error type, such as `ForbiddenException`; empty if the response has none.
        kind: String,
        /// The server's message, with secrets redacted.
        message: String,
    },
    /// A file cannot be read or written.
    #[error(transparent)]
    Io(#[from] firn_io::Error),
    /// A table definition or an update violates the Iceberg spec.
    #[error(transparent)]
    Spec(firn_spec::Error),
}

impl From<firn_spec::Error> for Error {
    fn from(error: firn_spec::Error) -> Self {
        match error {
            firn_spec::Error::Conflict(change) => Self::Conflict(change),
            other => Self::Spec(other),
        }
    }
}

impl Error {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Io(error) => error.kind(),
            Self::Spec(error) => error.kind(),
            Self::Conflict { .. } => ErrorKind::Conflict,
            Self::CommitStateUnknown { .. } => ErrorKind::CommitStateUnknown,
            Self::DroppedWithFilesLeft { cause, .. } => cause.kind(),
            Self::NoSuchTable { .. } | Self::NoSuchNamespace { .. } => ErrorKind::NotFound,
            Self::TableExists { .. } | Self::NamespaceExists { .. } => ErrorKind::AlreadyExists,
            Self::NamespaceNotEmpty { .. }
            | Self::AmbiguousName { .. }
            | Self::InvalidName { .. }
            | Self::InvalidArgument { .. }
            | Self::Config { .. } => ErrorKind::InvalidInput,
            Self::ReadOnly { .. } => ErrorKind::PermissionDenied,
            Self::Unsupported { .. } => ErrorKind::Unsupported,
            Self::Unavailable { .. } => ErrorKind::Unavailable,
            Self::Refused { status, .. } => match status {
                401 | 403 | 419 => ErrorKind::PermissionDenied,
                404 => ErrorKind::NotFound,
                406 | 501 => ErrorKind::Unsupported,
                408 | 429 | 500.. => ErrorKind::Unavailable,
                _ => ErrorKind::InvalidInput,
            },
        }
    }

    /// [`Error::NoSuchTable`] without a suggestion.
    pub fn no_such_table(name: &TableName) -> Self {
        Self::NoSuchTable { name: name.clone(), similar: None, warehouse: None }
    }

    /// [`Error::CommitStateUnknown`] with the given cause.
    pub fn commit_state_unknown(cause: impl ToString) -> Self {
        Self::CommitStateUnknown(cause.to_string())
    }

    /// The [`Error::Conflict`] of a commit whose base is no longer the current version.
    pub fn concurrent_commit() -> Self {
        Self::Conflict("another writer committed first".into())
    }

    pub(crate) fn moved_table(recorded: &str, found: &str) -> Self {
        Self::ReadOnly(firn_io::Error::Moved { found: found.into(), recorded: recorded.into() }.to_string())
    }

    /// A conflict while creating a table means that another writer created it.
    pub(crate) fn into_create_error(self, name: &TableName) -> Self {
        match self {
            Self::Conflict(_) => Self::TableExists(name.clone()),
            error => error,
        }
    }
}
