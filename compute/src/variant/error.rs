//! Errors of the variant kernels.

use arrow::error::ArrowError;
use firn_spec::{ErrorKind, Type, VariantPath};

use super::encoding::DecodeError;

/// A result whose error is a variant [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a variant kernel failed. Rows are zero-based indices in the input array.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not JSON, or is JSON that a variant cannot represent.
    #[error("cannot read {excerpt:?} as JSON: {reason} at character {position}")]
    Json {
        /// The row.
        row: usize,
        /// The start of the text.
        excerpt: String,
        /// The one-based character position of the error.
        position: usize,
        /// The cause.
        reason: &'static str,
    },
    /// A value violates the variant encoding or the shredding spec.
    #[error("invalid variant: {reason}")]
    Corrupt {
        /// The row.
        row: usize,
        /// The violation.
        reason: &'static str,
    },
    /// A value cannot be cast to the requested type.
    #[error(
        "{path} holds {value}, which is not a valid {ty}; cast it to a type that fits, or use try_variant_get to \
         get null for such values"
    )]
    Cast {
        /// The row.
        row: usize,
        /// The path of the value.
        path: VariantPath,
        /// The value, truncated.
        value: String,
        /// The target type.
        ty: Box<Type>,
    },
    /// An array or a Parquet group has a type that the function does not accept.
    #[error("{0}")]
    Layout(String),
}

impl Error {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Corrupt { .. } => ErrorKind::Corrupt,
            Self::Json { .. } | Self::Cast { .. } | Self::Layout { .. } => ErrorKind::InvalidInput,
        }
    }

    /// The row that caused the error, if there is one.
    pub fn row(&self) -> Option<usize> {
        match self {
            Self::Json { row, .. } | Self::Corrupt { row, .. } | Self::Cast { row, .. } => Some(*row),
            Self::Layout(_) => None,
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Layout(error.to_string())
    }
}

impl DecodeError {
    /// Converts this to an [`Error::Corrupt`] for `row`.
    pub fn at(self, row: usize) -> Error {
        Error::Corrupt { row, reason: self.0 }
    }
}

/// Truncates `text` for use in an error message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
