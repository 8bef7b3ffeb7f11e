//! The error type of this crate.

use crate::{ColumnPath, ErrorKind, FormatVersion, NameHint, Type};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of this crate. Each message states the cause and, where there is one, the fix.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A metadata file, manifest or Puffin file violates the spec.
    #[error("corrupt {what}: {reason}")]
    Corrupt {
        /// The kind of file or value.
        what: &'static str,
        /// The violation.
        reason: String,
    },
    /// The input is valid, but uses something that Firn does not implement.
    #[error("{0}")]
    Unsupported(String),
    /// A name matches no column.
    #[error("no column {path}{hint}")]
    UnknownColumn {
        /// The requested name.
        path: ColumnPath,
        /// The column's rename or drop, or similar names.
        hint: NameHint,
    },
    /// A name matches several columns that differ only by case.
    #[error("column {path} is ambiguous: use the exact case of one of {}", candidates.join(", "))]
    AmbiguousColumn {
        /// The requested name.
        path: ColumnPath,
        /// The matching names.
        candidates: Vec<String>,
    },
    /// A value cannot be converted to a type without loss.
    #[error("{value} is not a valid {ty}: {reason}")]
    InvalidValue {
        /// The input value.
        value: String,
        /// The target type.
        ty: Box<Type>,
        /// The reason that the conversion failed.
        reason: String,
    },
    /// A type, schema, partition spec, sort order, filter or update is invalid.
    #[error("{0}")]
    Invalid(String),
    /// A feature needs a newer format version than the table has.
    #[error(
        "{what} needs format version {needed}, and the table is version {current}; upgrade it first with \
         ALTER TABLE ... SET TBLPROPERTIES ('format-version'='{needed}')"
    )]
    NeedsFormatVersion {
        /// The feature.
        what: String,
        /// The minimum format version of the feature.
        needed: FormatVersion,
        /// The table's version.
        current: FormatVersion,
    },
    /// No snapshot matches the ID, reference or timestamp.
    #[error("{0}")]
    UnknownSnapshot(String),
    /// The table changed since the commit was prepared.
    #[error("the table changed meanwhile: {0}")]
    Conflict(String),
    /// SQL text does not parse.
    #[error("{message} at line {line}, column {column}")]
    Syntax {
        /// What was expected, and what was found.
        message: String,
        /// The 1-based line number.
        line: u64,
        /// The 1-based character offset in the line.
        column: u64,
    },
}

impl Error {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Corrupt { .. } => ErrorKind::Corrupt,
            Self::Unsupported { .. } => ErrorKind::Unsupported,
            Self::UnknownColumn { .. } | Self::UnknownSnapshot { .. } => ErrorKind::NotFound,
            Self::Conflict { .. } => ErrorKind::Conflict,
            Self::AmbiguousColumn { .. }
            | Self::InvalidValue { .. }
            | Self::Invalid { .. }
            | Self::NeedsFormatVersion { .. }
            | Self::Syntax { .. } => ErrorKind::InvalidInput,
        }
    }

    pub(crate) fn corrupt(what: &'static str, reason: impl ToString) -> Self {
        Self::Corrupt { what, reason: reason.to_string() }
    }

    pub(crate) fn invalid_value(value: impl ToString, ty: &Type, reason: impl ToString) -> Self {
        Self::InvalidValue { value: value.to_string(), ty: Box::new(ty.clone()), reason: reason.to_string() }
    }
}
