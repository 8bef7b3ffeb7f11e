//! The error type of this crate, and its conversions from and to DataFusion's.

mod datafusion_message;

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use firn_spec::ErrorKind;
use firn_spec::sql::type_to_sql;
use firn_writer::conform::ConformError;
use sqlparser::tokenizer::{Location, Span};

use self::datafusion_message::{
    is_internal, is_task_failure, rename_types, rewrite_message, summarize_error,
};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error of a statement. Its message is complete, and ends with the position in the script if that is known.
///
/// An error of a lower crate is wrapped in the variant of that name, which may be inside [`Error::Located`]: match on
/// [`Error::root_cause`] to cover both.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The statement is invalid, or encountered an invalid value.
    #[error("{message}{}", format_position(*position))]
    Statement {
        /// The cause and, where there is one, a hint.
        message: String,
        /// The 1-based line and column in the script.
        position: Option<(u64, u64)>,
    },
    /// The statement failed for a reason other than invalid input, such as an unsupported clause.
    #[error("{message}{}", format_position(*position))]
    Classified {
        /// The value of [`Error::kind`].
        kind: ErrorKind,
        /// The cause and, where there is one, a hint.
        message: String,
        /// The 1-based line and column in the script.
        position: Option<(u64, u64)>,
    },
    /// Another error, attributed to a part of the script.
    #[error("{prefix}{source}{}", format_position(*position))]
    Located {
        /// The subject of the error, such as `table t: `, or an empty string.
        prefix: String,
        /// The underlying error.
        source: Box<Error>,
        /// The 1-based line and column in the script.
        position: Option<(u64, u64)>,
    },
    /// The text of the statement exceeds the size limit.
    #[error("the statement is longer than the limit of {max_mib} MiB{}", format_position(*position))]
    StatementTooLong {
        /// The limit, in MiB.
        max_mib: usize,
        /// The 1-based line and column in the script.
        position: Option<(u64, u64)>,
    },
    /// The statement is a `COPY`.
    #[error("COPY is not supported{}", format_position(*position))]
    CopyNotSupported {
        /// The 1-based line and column in the script.
        position: Option<(u64, u64)>,
    },
    /// A query names a data file where a table is expected.
    #[error("'{path}' is not a table{}", format_position(*position))]
    FileAsTable {
        /// The path of the file, without quotes.
        path: String,
        /// The 1-based line and column in the script.
        position: Option<(u64, u64)>,
    },
    /// [`crate::rollout::Declarations`] was given a statement that declares nothing.
    #[error("only CREATE TABLE statements can be applied{}", format_position(*position))]
    NotADeclaration {
        /// The 1-based line and column in the script.
        position: Option<(u64, u64)>,
    },
    /// A name matches no column.
    #[error("{source}{}", format_position(span.and_then(|span| to_position(span.start))))]
    UnknownColumn {
        /// The name, with a hint from the schema history.
        source: firn_spec::Error,
        /// The span of the name in the script.
        span: Option<Span>,
    },
    /// Firn or DataFusion panicked or violated an internal invariant. The session remains usable.
    #[error("internal error: {0}; please report it, with the statement")]
    Internal(String),
    /// [`crate::Session::plan`] was given a statement that neither reads nor writes rows.
    #[error("only SELECT, INSERT, UPDATE and DELETE have a plan")]
    NotAQuery,
    /// The statement violates a rule of the table format.
    #[error(transparent)]
    Spec(#[from] firn_spec::Error),
    /// A change to a table's definition was rejected.
    #[error(transparent)]
    Evolution(#[from] firn_evolution::Error),
    /// A literal could not be converted to an array.
    #[error(transparent)]
    Compute(#[from] firn_compute::Error),
    /// Storage failed.
    #[error(transparent)]
    Io(#[from] firn_io::Error),
    /// The catalog failed, or has no such table.
    #[error(transparent)]
    Catalog(#[from] firn_catalog::Error),
    /// Reading rows failed.
    #[error(transparent)]
    Reader(#[from] firn_reader::Error),
    /// Writing rows, or committing, failed.
    #[error(transparent)]
    Writer(firn_writer::Error),
}

/// Converts `at` to a line and a column. sqlparser uses line 0 for an unknown location.
pub(crate) fn to_position(at: Location) -> Option<(u64, u64)> {
    (at.line > 0).then_some((at.line, at.column))
}

fn format_position(position: Option<(u64, u64)>) -> String {
    position.map_or_else(String::new, |(line, column)| format!(" at line {line}, column {column}"))
}

impl Error {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Spec(error) => error.kind(),
            Self::Evolution(error) => error.kind(),
            Self::Compute(error) => error.kind(),
            Self::Io(error) => error.kind(),
            Self::Catalog(error) => error.kind(),
            Self::Reader(error) => error.kind(),
            Self::Writer(error) => error.kind(),
            Self::Classified { kind, .. } => *kind,
            Self::Located { source, .. } => source.kind(),
            Self::Statement { .. }
            | Self::NotAQuery
            | Self::StatementTooLong { .. }
            | Self::FileAsTable { .. }
            | Self::NotADeclaration { .. } => ErrorKind::InvalidInput,
            Self::CopyNotSupported { .. } => ErrorKind::Unsupported,
            Self::UnknownColumn { .. } => ErrorKind::NotFound,
            Self::Internal { .. } => ErrorKind::Other,
        }
    }

    /// This error without any enclosing [`Error::Located`].
    pub fn root_cause(&self) -> &Self {
        match self {
            Self::Located { source, .. } => source.root_cause(),
            other => other,
        }
    }

    /// The 1-based line and column of the error in the script.
    pub fn position(&self) -> Option<(u64, u64)> {
        match self {
            Self::Statement { position, .. }
            | Self::Classified { position, .. }
            | Self::Located { position, .. }
            | Self::StatementTooLong { position, .. }
            | Self::CopyNotSupported { position }
            | Self::FileAsTable { position, .. }
            | Self::NotADeclaration { position } => *position,
            Self::UnknownColumn { span, .. } => to_position((*span)?.start),
            Self::Spec(firn_spec::Error::Syntax { line, column, .. }) => Some((*line, *column)),
            _ => None,
        }
    }

    pub(crate) fn new(message: impl ToString) -> Self {
        Self::Statement { message: message.to_string(), position: None }
    }

    pub(crate) fn at(at: Location, message: impl ToString) -> Self {
        Self::Statement { message: message.to_string(), position: to_position(at) }
    }

    pub(crate) fn unsupported(at: Location, message: impl ToString) -> Self {
        Self::at(at, message).with_kind(ErrorKind::Unsupported)
    }

    /// Reclassifies an [`Error::Statement`].
    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        match self {
            Self::Statement { message, position } => Self::Classified { kind, message, position },
            other => other,
        }
    }

    /// Attributes `error` to the location `at`, preserving its variant and kind.
    pub(crate) fn locate(at: Location, error: impl Into<Self>) -> Self {
        Self::locate_with_prefix(at, String::new(), error)
    }

    pub(crate) fn locate_with_prefix(at: Location, prefix: String, error: impl Into<Self>) -> Self {
        Self::Located { prefix, source: Box::new(error.into()), position: to_position(at) }
    }

    /// Converts a conversion error without its row index, which is relative to an internal batch.
    pub(crate) fn from_conform_error(error: &ConformError) -> Self {
        match error {
            ConformError::Value { value, ty, reason, .. } => {
                Self::new(format!("{value} is not a valid {ty}: {reason}"))
            }
            ConformError::Type { ty, found, .. } => {
                Self::new(format!("cannot cast {} to {}", rename_types(found), type_to_sql(ty)))
            }
            other => Self::new(other),
        }
    }

    /// The error for a panic with this payload.
    pub(crate) fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or(payload.downcast_ref::<&str>().copied());
        Self::Internal(rewrite_message(message.unwrap_or("a thread panicked")))
    }

    fn from_datafusion(error: &DataFusionError) -> Self {
        let first: &(dyn std::error::Error + 'static) = error;
        let mut chain = std::iter::successors(Some(first), |error| (*error).source());
        if let Some(slot) = chain.find_map(|error| error.downcast_ref::<ErrorSlot>()) {
            return slot.take();
        }
        let error = error.find_root();
        let message = summarize_error(error);
        match error {
            _ if is_internal(error) => Self::Internal(message),
            DataFusionError::NotImplemented(_) => Self::new(message).with_kind(ErrorKind::Unsupported),
            _ => Self::new(message),
        }
    }

    pub(crate) fn is_conflict(&self) -> bool {
        matches!(self, Self::Writer(error) if error.is_conflict())
    }
}

/// Wraps `error` so that `Error::from` recovers it after it has passed through DataFusion.
pub(crate) fn external(error: impl Into<Error>) -> DataFusionError {
    let error: Error = error.into();
    let slot = ErrorSlot { kind: error.kind(), message: error.to_string(), error: Mutex::new(Some(error)) };
    DataFusionError::External(Box::new(slot))
}

/// An [`Error`] that can be moved out through a shared reference. DataFusion shares one error among all partitions
/// of a repartition or a join, and [`Error`] is not `Clone`.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct ErrorSlot {
    error: Mutex<Option<Error>>,
    kind: ErrorKind,
    message: String,
}

impl ErrorSlot {
    /// Returns the original error on the first call, and an error with the same kind and message on later calls.
    fn take(&self) -> Error {
        let original = self.error.lock().unwrap_or_else(PoisonError::into_inner).take();
        original.unwrap_or_else(|| Error::new(&self.message).with_kind(self.kind))
    }
}

impl From<firn_writer::Error> for Error {
    fn from(error: firn_writer::Error) -> Self {
        match error {
            firn_writer::Error::Source(source) => match source.downcast::<Self>() {
                Ok(error) => *error,
                Err(source) => Self::Writer(firn_writer::Error::Source(source)),
            },
            firn_writer::Error::Conform(ConformError::Type { column, ty, found }) => {
                Self::Writer(ConformError::Type { column, ty, found: rename_types(&found) }.into())
            }
            other => Self::Writer(other),
        }
    }
}

impl From<ConformError> for Error {
    fn from(error: ConformError) -> Self {
        firn_writer::Error::from(error).into()
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        match error {
            DataFusionError::External(ref source) if let Some(slot) = source.downcast_ref::<ErrorSlot>() => {
                slot.take()
            }
            DataFusionError::External(source) if !is_task_failure(&*source) => {
                source.downcast().map_or_else(Self::new, |error| *error)
            }
            DataFusionError::Context(_, inner) => (*inner).into(),
            DataFusionError::Collection(mut all) if !all.is_empty() => all.swap_remove(0).into(),
            DataFusionError::Shared(shared) => match Arc::try_unwrap(shared) {
                Ok(error) => error.into(),
                Err(shared) => Self::from_datafusion(&shared),
            },
            DataFusionError::Diagnostic(diagnostic, inner) => match (Self::from(*inner), diagnostic.span) {
                (Self::Statement { message, position: None }, span) => {
                    let at = span
                        .map_or(Location::empty(), |span| Location::new(span.start.line, span.start.column));
                    let is_grouping = message.contains("GROUP BY clause");
                    Self::at(at, if is_grouping { diagnostic.message } else { message })
                }
                (located, _) => located,
            },
            other => Self::from_datafusion(&other),
        }
    }
}
