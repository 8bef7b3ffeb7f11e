//! Errors from converting rows to a table's schema.

use arrow::error::ArrowError;
use firn_spec::{ColumnPath, ErrorKind, Type};

/// The input cannot be converted without loss. A `row` field is 0-based; messages are 1-based.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConformError {
    /// A name matches no column, or several.
    #[error(transparent)]
    Name(firn_spec::Error),
    /// Two input fields match the same column.
    #[error("column {column} is given twice, as {first:?} and as {second:?}; leave one out")]
    Duplicate {
        /// The table's column.
        column: ColumnPath,
        /// One name in the input.
        first: String,
        /// The other.
        second: String,
    },
    /// The input's type has no conversion to the column's.
    #[error("column {column} is of type {ty}, and cannot take {found}; cast the input first")]
    Type {
        /// The table's column.
        column: ColumnPath,
        /// Its type.
        ty: Box<Type>,
        /// A description of the input's type.
        found: String,
    },
    /// A required column has no value and no default.
    #[error("row {}: column {column} is NOT NULL and has no default, but the input does not have it", row + 1)]
    Missing {
        /// The first row that needs it.
        row: u64,
        /// The table's column.
        column: ColumnPath,
    },
    /// A required column, or a map's key, is null.
    #[error("row {}: column {column} is NOT NULL, but its value is null", row + 1)]
    Null {
        /// The row.
        row: u64,
        /// The table's column.
        column: ColumnPath,
    },
    /// A value cannot be converted without loss.
    #[error("row {}, column {column}: {value} is not a valid {ty}: {reason}", row + 1)]
    Value {
        /// The row.
        row: u64,
        /// The table's column.
        column: ColumnPath,
        /// The value, truncated if it is long. A string is quoted.
        value: String,
        /// The column's type.
        ty: Box<Type>,
        /// The reason why the value is invalid.
        reason: String,
    },
    /// An Arrow kernel failed.
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}

impl ConformError {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Name(error) => error.kind(),
            Self::Arrow { .. } => ErrorKind::Other,
            Self::Duplicate { .. }
            | Self::Type { .. }
            | Self::Missing { .. }
            | Self::Null { .. }
            | Self::Value { .. } => ErrorKind::InvalidInput,
        }
    }

    /// The 0-based index of the invalid row, if the error is about a row.
    pub fn row(&self) -> Option<u64> {
        match self {
            Self::Missing { row, .. } | Self::Null { row, .. } | Self::Value { row, .. } => Some(*row),
            _ => None,
        }
    }

    /// Applies `renumber` to the row index, for example to turn an index in a batch into an index in a file.
    #[must_use]
    pub fn map_row(mut self, renumber: impl FnOnce(u64) -> u64) -> Self {
        if let Self::Missing { row, .. } | Self::Null { row, .. } | Self::Value { row, .. } = &mut self {
            *row = renumber(*row);
        }
        self
    }
}
