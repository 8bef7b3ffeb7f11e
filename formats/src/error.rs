//! Errors from reading an input.

use std::fmt::{self, Display, Formatter};
use std::io;

use arrow::error::ArrowError;
use firn_compute::conform::ConformError;
use firn_spec::{ColumnPath, ErrorKind, NameHint};
use parquet::errors::ParquetError;
use tokio::task::JoinError;

use crate::hint::{OptionHint, OptionName};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A [`Problem`] and its location in an input. It displays as its [message](Self::format_without_hint), followed by
/// its [hint](Self::hint).
#[derive(Debug)]
pub struct Error {
    /// The name of the input.
    pub input: String,
    /// The line number in a text input, from 1.
    pub line: Option<u64>,
    /// The cause.
    pub problem: Box<Problem>,
}

/// The cause of an [`Error`]. A `row` is an index among the input's data rows, from 0; messages count from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The input could not be opened or read.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The input is not a valid Parquet file.
    #[error(
        "the file is truncated, corrupt or not Parquet ({}); copy or export it again",
        strip_error_prefixes(&.0.to_string())
    )]
    Parquet(#[from] ParquetError),
    /// The input cannot be decoded to Arrow data.
    #[error(
        "cannot decode the input ({}); if it is corrupt, copy or export it again",
        strip_error_prefixes(&.0.to_string())
    )]
    Arrow(#[from] ArrowError),
    /// The input is not valid CSV or JSON, or exceeds a limit.
    #[error("{0}")]
    Malformed(String),
    /// The input has a format or a feature that Firn does not read.
    #[error("{0}")]
    Unsupported(String),
    /// The input is not valid text in the encoding of this name.
    #[error("the text is not valid {0}")]
    Encoding(&'static str),
    /// An option is set that applies to none of the inputs.
    #[error("an option is set that applies only to {}", .0.describe_scope())]
    InapplicableOption(OptionName),
    /// Either of two lines of a CSV file could be the header.
    #[error("this line could be the header or a title")]
    AmbiguousHeader {
        /// The two line numbers.
        lines: [u64; 2],
    },
    /// The line of a CSV file that would be the header contains a number or a date.
    #[error("{value:?} looks like data, not like a column name")]
    DataInHeader {
        /// The line number.
        line: u64,
        /// The number or date.
        value: String,
    },
    /// A CSV record has more or fewer fields than the header.
    #[error(
        "the row has {actual} fields separated by {delimiter:?}, expected {expected} as in the header; {}",
        if actual > expected { "quote a field that contains the delimiter" } else { "complete the row or remove it" }
    )]
    FieldCount {
        /// The number of fields in the record.
        actual: usize,
        /// The number of fields in the header.
        expected: usize,
        /// The delimiter.
        delimiter: char,
    },
    /// The last row of a CSV file has numbers after a label such as `Total`.
    #[error("the last row starts with {label:?}, and may be a sum of the others")]
    TotalRow {
        /// The label.
        label: String,
    },
    /// The input has a column that the target schema lacks.
    #[error("the schema has no column {column}{}", format_name_hint(hint))]
    UnknownColumn {
        /// The column's name in the input.
        column: ColumnPath,
        /// A similar or dropped column.
        hint: NameHint,
    },
    /// A new column has only values such as `[]`, which imply no type and would be lost if the column were omitted.
    #[error(
        "the new column {column} has only empty arrays and objects, or nulls in them, which imply no type; declare \
         it first, as with ALTER TABLE ... ADD COLUMN {column} ARRAY<STRING>"
    )]
    NoType {
        /// The column's name in the input.
        column: ColumnPath,
    },
    /// The input uses the name that a column had before a rename.
    #[error(
        "column {former} was renamed to {current}; use the new name in the input, or if this is another \
         column, add it first with ALTER TABLE ... ADD COLUMN"
    )]
    FormerName {
        /// The column's name in the input.
        former: ColumnPath,
        /// The column's name in the target schema.
        current: ColumnPath,
    },
    /// A date or a number has two interpretations, and no other value of the inputs determines which applies.
    #[error("row {}, column {column}: {value:?} {reason}", row + 1)]
    Ambiguous {
        /// The row index.
        row: u64,
        /// The column in the target schema.
        column: ColumnPath,
        /// The text of the value.
        value: String,
        /// Why the value is ambiguous.
        reason: String,
        /// The option that resolves the ambiguity.
        hint: OptionHint,
    },
    /// The rows cannot be converted to the target schema without loss.
    #[error("{0}")]
    Rows(ConformError),
    /// The rows do not have the types that an earlier pass inferred from them.
    #[error("the input changed while it was being read")]
    Changed,
    /// A decoding task panicked or was cancelled.
    #[error("a background task failed: {0}")]
    Task(JoinError),
}

/// Removes prefixes such as `Parquet error: `, which each layer of a decoder adds.
fn strip_error_prefixes(message: &str) -> &str {
    message.rsplit("rror: ").next().unwrap_or(message)
}

fn format_name_hint(hint: &NameHint) -> String {
    match hint {
        NameHint::DidYouMean(path) => format!(" (did you mean {path}?)"),
        NameHint::Dropped => " (it was dropped)".into(),
        _ => String::new(),
    }
}

impl From<firn_spec::Error> for Problem {
    fn from(error: firn_spec::Error) -> Self {
        match error {
            firn_spec::Error::UnknownColumn { path, hint: NameHint::RenamedTo(current) } => {
                Self::FormerName { former: path, current }
            }
            firn_spec::Error::UnknownColumn { path, hint } => Self::UnknownColumn { column: path, hint },
            firn_spec::Error::Unsupported(message) => Self::Unsupported(message),
            other => Self::Rows(ConformError::Name(other)),
        }
    }
}

impl From<ConformError> for Problem {
    fn from(error: ConformError) -> Self {
        match error {
            ConformError::Name(error) => error.into(),
            other => Self::Rows(other),
        }
    }
}

impl Problem {
    /// The index of the row that caused the error, if a single row did.
    pub fn row(&self) -> Option<u64> {
        match self {
            Self::Ambiguous { row, .. } => Some(*row),
            Self::Rows(error) => error.row(),
            _ => None,
        }
    }

    pub(crate) fn map_row(mut self, map_index: impl FnOnce(u64) -> u64) -> Self {
        match self {
            Self::Rows(error) => return Self::Rows(error.map_row(map_index)),
            Self::Ambiguous { ref mut row, .. } => *row = map_index(*row),
            _ => {}
        }
        self
    }
}

impl Error {
    /// An error in `input`, with no line number.
    pub fn new(input: impl Into<String>, problem: impl Into<Problem>) -> Self {
        Self { input: input.into(), line: None, problem: Box::new(problem.into()) }
    }

    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match &*self.problem {
            Problem::Io(error) if error.kind() == io::ErrorKind::NotFound => ErrorKind::NotFound,
            Problem::Io(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                ErrorKind::PermissionDenied
            }
            Problem::Unsupported(_) => ErrorKind::Unsupported,
            Problem::Task(error) if error.is_cancelled() => ErrorKind::Cancelled,
            Problem::Task(_) => ErrorKind::Other,
            _ => ErrorKind::InvalidInput,
        }
    }

    /// The change of options that resolves this error, if there is one.
    pub fn hint(&self) -> Option<OptionHint> {
        match *self.problem {
            Problem::Encoding(_) => Some(OptionHint::Encoding),
            Problem::InapplicableOption(name) => Some(OptionHint::Unset(name)),
            Problem::AmbiguousHeader { lines } => Some(OptionHint::HeaderLines(lines[0], lines[1])),
            Problem::DataInHeader { line, .. } => Some(OptionHint::NoHeaderOrLine(line)),
            Problem::FieldCount { .. } => Some(OptionHint::DelimiterOrHeaderLine),
            Problem::TotalRow { .. } => Some(OptionHint::TotalRow),
            Problem::UnknownColumn { .. } => Some(OptionHint::AddColumn),
            Problem::Ambiguous { hint, .. } => Some(hint),
            _ => None,
        }
    }

    /// Formats the location and the cause, for a caller that appends its own text for the [hint](Self::hint).
    pub fn format_without_hint(&self) -> String {
        match self.line {
            Some(line) => format!("{}:{line}: {}", self.input, self.problem),
            None => format!("{}: {}", self.input, self.problem),
        }
    }

    /// The error for a failed task, which cannot be attributed to one input.
    pub(crate) fn from_join_error(error: JoinError) -> Self {
        Self::new("the input", Problem::Task(error))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format_without_hint())?;
        match self.hint() {
            Some(hint) => write!(f, "; {hint}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}

/// An [`Error`] within one split, which lacks the input's name and whose row index is relative to a batch.
#[derive(Debug)]
pub(crate) struct SplitError {
    line: Option<u64>,
    problem: Box<Problem>,
}

impl SplitError {
    pub(crate) fn at_line(line: u64, problem: Problem) -> Self {
        Self { line: Some(line), problem: Box::new(problem) }
    }

    /// `row_offset` is the number of rows of `input` that precede the batch with the error.
    pub(crate) fn into_error(self, input: &str, row_offset: u64) -> Error {
        let problem = Box::new(self.problem.map_row(|row| row_offset + row));
        Error { input: input.into(), line: self.line, problem }
    }
}

impl<P: Into<Problem>> From<P> for SplitError {
    fn from(problem: P) -> Self {
        Self { line: None, problem: Box::new(problem.into()) }
    }
}
