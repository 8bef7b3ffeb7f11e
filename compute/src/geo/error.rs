//! Errors of the geospatial kernels.

use arrow::error::ArrowError;
use firn_spec::ErrorKind;

/// A result whose error is a geo [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a geospatial kernel failed. Rows are zero-based indices in the input array.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A value is malformed, or is a geometry that the function does not accept.
    #[error("{reason}")]
    InvalidGeometry {
        /// The row, or `None` for a literal.
        row: Option<usize>,
        /// The cause and the fix.
        reason: String,
    },
    /// The types are incompatible, or do not support the operation.
    #[error("{0}")]
    Type(String),
}

impl Error {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::InvalidInput
    }

    /// The row that caused the error, if there is one.
    pub fn row(&self) -> Option<usize> {
        match self {
            Self::InvalidGeometry { row, .. } => *row,
            Self::Type(_) => None,
        }
    }

    pub(super) fn invalid_geometry(reason: impl Into<String>) -> Self {
        Self::InvalidGeometry { row: None, reason: reason.into() }
    }

    pub(super) fn at_row(self, row: usize) -> Self {
        match self {
            Self::InvalidGeometry { reason, .. } => Self::InvalidGeometry { row: Some(row), reason },
            other => other,
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Type(error.to_string())
    }
}
