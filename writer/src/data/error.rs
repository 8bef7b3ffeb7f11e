//! The errors of writing data files.

use firn_spec::{ColumnPath, ErrorKind, Transform};

/// An error of [`write_data_files`](super::write_data_files) other than in its input or the storage.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DataError {
    /// The partition spec uses a transform that Firn cannot compute.
    #[error(
        "the table is partitioned by {0}, which Firn does not know; drop that partition field, or write with the \
         engine that added it"
    )]
    UnknownTransform(Transform),
    /// Every column has the type `unknown`, and a Parquet file needs at least one column.
    #[error("the table has no column that can be stored; add one whose type is not unknown")]
    NothingToStore,
    /// A non-null list, map or struct has only fields of type `unknown`, which Parquet cannot represent.
    #[error(
        "column {0} has only fields of type unknown, so only null can be stored in it; give one a type first"
    )]
    NothingToStoreIn(ColumnPath),
    /// An exported column contains an interval.
    #[error("Parquet cannot hold the interval in column {0}; CAST it to STRING")]
    Interval(ColumnPath),
    /// [`write_position_deletes`](super::write_position_deletes) was called with no positions.
    #[error("cannot write a position delete file: the set of positions is empty")]
    NoPositions,
    /// The write failed or was dropped while this task was queued or running.
    #[error("the write was cancelled")]
    Cancelled,
    /// Rows that exceed the memory budget could not be spilled.
    #[error(
        "cannot use a temporary file in {directory}: {source}; set TMPDIR to a directory with free space"
    )]
    Spill {
        /// The temporary directory.
        directory: String,
        /// The I/O error.
        source: std::io::Error,
    },
}

impl DataError {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::UnknownTransform { .. } | Self::Interval { .. } => ErrorKind::Unsupported,
            Self::NothingToStore { .. } | Self::NothingToStoreIn { .. } | Self::NoPositions { .. } => {
                ErrorKind::InvalidInput
            }
            Self::Cancelled { .. } => ErrorKind::Cancelled,
            Self::Spill { .. } => ErrorKind::Unavailable,
        }
    }
}
