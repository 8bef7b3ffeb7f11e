//! Errors of the scalar and transform kernels.

use arrow::error::ArrowError;
use firn_spec::{ColumnPath, ErrorKind, Transform};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a scalar or transform kernel failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A value or a type is invalid.
    #[error(transparent)]
    Spec(#[from] firn_spec::Error),
    /// Arrow could not build an array.
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// The result of a time transform overflows a 32-bit integer.
    #[error("column {column} has a value whose {transform} is out of range")]
    TransformOutOfRange {
        /// The source column.
        column: ColumnPath,
        /// The partition or sort transform.
        transform: Transform,
    },
}

impl Error {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Spec(error) => error.kind(),
            Self::Arrow { .. } => ErrorKind::Other,
            Self::TransformOutOfRange { .. } => ErrorKind::InvalidInput,
        }
    }
}
