//! The errors of this crate.

use firn_spec::{ColumnPath, ErrorKind, RefKind};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed write, commit or maintenance operation.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A partition or sort transform failed, or a default could not be converted to an array.
    #[error(transparent)]
    Compute(#[from] firn_compute::Error),
    /// The change violates the Iceberg spec, or the table metadata is corrupt.
    #[error(transparent)]
    Spec(#[from] firn_spec::Error),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] firn_io::Error),
    /// A catalog request failed.
    #[error(transparent)]
    Catalog(#[from] firn_catalog::Error),
    /// The table's rows could not be read.
    #[error(transparent)]
    Reader(#[from] firn_reader::Error),
    /// A schema change is invalid, or existing data violates it.
    #[error(transparent)]
    Evolution(#[from] firn_evolution::Error),
    /// A change to a branch or a tag is invalid.
    #[error(transparent)]
    Ref(#[from] RefError),
    /// The input rows do not conform to the table schema.
    #[error(transparent)]
    Conform(#[from] crate::conform::ConformError),
    /// Data files could not be written.
    #[error(transparent)]
    Data(#[from] crate::data::DataError),
    /// An input file could not be loaded.
    #[cfg(feature = "ingest")]
    #[error(transparent)]
    Ingest(#[from] crate::ingest::IngestError),
    /// An Arrow kernel failed.
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
    /// A Parquet file could not be encoded or decoded.
    #[error(transparent)]
    Parquet(#[from] parquet::errors::ParquetError),
    /// A background task panicked or was cancelled.
    #[error("a background task failed: {0}")]
    Task(#[from] tokio::task::JoinError),
    /// The caller's stream of record batches failed.
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
    /// A table property has an invalid value.
    #[error("table property {key} is '{value}', but must be {expected}")]
    InvalidProperty {
        /// The property key.
        key: String,
        /// The actual value.
        value: String,
        /// A description of the valid values.
        expected: &'static str,
    },
    /// A concurrent commit failed conflict validation. Repeating the operation on the reloaded table may succeed.
    #[error("the table changed meanwhile: {0}; nothing was committed, so run it again")]
    Conflict(String),
    /// The commit exceeded the table's `commit.retry.*` limits.
    #[error(
        "other writers committed first in each of {attempts} attempts; nothing was committed, so run it again, or \
         raise the table's commit.retry.* limits"
    )]
    TooManyConflicts {
        /// The number of commit attempts.
        attempts: u32,
    },
    /// The target snapshot of a branch has nulls in a required column.
    #[error(
        "snapshot {snapshot_id} has nulls in column {column}, which is NOT NULL now; first run ALTER TABLE ... \
         ALTER COLUMN {column} DROP NOT NULL"
    )]
    NullsInSnapshot {
        /// The column.
        column: ColumnPath,
        /// The target snapshot.
        snapshot_id: i64,
    },
    /// The target snapshot of a branch has equality deletes on a dropped column.
    #[error(
        "snapshot {snapshot_id} deletes rows by column {column}, which was dropped, and some engines fail on that; \
         first run ALTER TABLE ... RESTORE COLUMN {column}, and compact before dropping it again"
    )]
    DroppedKeyInSnapshot {
        /// The latest name of the column.
        column: String,
        /// The target snapshot.
        snapshot_id: i64,
    },
    /// A file has a date outside the range of the timestamp type that its column is promoted to.
    #[error("column {column} has a date that is out of range for its new type: {source}")]
    DateOutOfRange {
        /// The column.
        column: ColumnPath,
        /// The failed conversion.
        source: Box<firn_spec::Error>,
    },
    /// The batches passed to [`crate::Transaction::change_rows`] are invalid.
    #[error("cannot change rows: {0}")]
    InvalidRowChange(String),
    /// A file passed to [`crate::Transaction::append_data_files`] cannot be added to the table.
    #[error("cannot append data file {path:?}: {reason}")]
    InvalidDataFile {
        /// The location of the file.
        path: String,
        /// The failed check, with the actual and expected values.
        reason: String,
    },
    /// The files passed to [`crate::Transaction::append_data_files`] have nulls in a required column.
    #[error(
        "cannot append data files that have nulls in column {column}, which is NOT NULL; write them again without \
         nulls, or first run ALTER TABLE ... ALTER COLUMN {column} DROP NOT NULL"
    )]
    NullsInDataFiles {
        /// The column.
        column: ColumnPath,
    },
    /// The key passed to [`crate::Transaction::set_snapshot_property`] is empty or reserved.
    #[error(
        "cannot set snapshot property {key:?}: the key is empty or reserved for the standard snapshot summary; \
         prefix it with the name of your application, as in \"my-app.offset\""
    )]
    ReservedSnapshotProperty {
        /// The key.
        key: String,
    },
    /// A compaction task or task result does not belong to the table or plan that it is used with.
    #[error("invalid compaction task {task_index}: {reason}")]
    InvalidCompactionTask {
        /// The index of the task in its plan.
        task_index: usize,
        /// The failed check, with the actual and expected values.
        reason: String,
    },
    /// The table property `gc.enabled` is false.
    #[error(
        "the table property gc.enabled is false, which means that other tables may use these files; if none does, \
         run ALTER TABLE ... SET TBLPROPERTIES ('gc.enabled'='true')"
    )]
    GcDisabled,
    /// The cutoff of orphan removal is less than a day old, so it may select the files of a running writer.
    #[error(
        "files younger than a day may belong to a writer that has not committed yet; choose a greater age or, if \
         nothing is writing to the table, force it"
    )]
    UnsafeOrphanAge,
    /// The `older_than_ms` of an expiry or orphan removal is in the future, as a local time east of UTC is when it
    /// is parsed as UTC.
    #[error(
        "the older-than time {time} is in the future: it is {now} now, and a time without an offset is UTC; add your \
         offset, as in +09:00, or for the present give now (in SQL, now())"
    )]
    FutureCutoff {
        /// The cutoff, in UTC.
        time: String,
        /// The current time, in UTC.
        now: String,
    },
    /// A REST catalog removed a new branch or tag together with its snapshot, which no requirement can prevent.
    #[error(
        "another writer pointed {name:?} at a snapshot while it was being expired, and the catalog removed both; no \
         file was deleted, so before removing orphan files, copy the rows that you need from {metadata_file}"
    )]
    RefRemovedByExpiry {
        /// The branch or tag.
        name: String,
        /// A metadata file that contains the reference.
        metadata_file: String,
    },
    /// Two tables share a location, so a file that one does not reference is not necessarily an orphan.
    #[error(
        "{metadata_file} belongs to another table in the same location, whose files would be taken for orphans; if \
         that table was dropped, remove its metadata files first"
    )]
    SharedLocation {
        /// One of the other table's metadata files.
        metadata_file: String,
    },
    /// An orphan candidate may be a referenced file under a different URI.
    #[error(
        "the table references {recorded}, and its directory contains {listed}, which may be the same file; nothing was \
         removed, so remove the second yourself if it is a copy"
    )]
    AmbiguousLocation {
        /// The location in the table's metadata.
        recorded: String,
        /// The location that a listing found.
        listed: String,
    },
    /// Expiry was committed, but computing the unreachable files failed, so no file was deleted.
    #[error(
        "the snapshots were expired, but none of their files was removed: {0}; check the table, and then remove \
         its orphan files"
    )]
    ExpiredWithoutCleaning(Box<Error>),
}

impl From<crate::scheduler::Cancelled> for Error {
    fn from(_: crate::scheduler::Cancelled) -> Self {
        Self::Data(crate::data::DataError::Cancelled)
    }
}

impl Error {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Compute(error) => error.kind(),
            Self::Spec(error) => error.kind(),
            Self::Io(error) => error.kind(),
            Self::Catalog(error) => error.kind(),
            Self::Reader(error) => error.kind(),
            Self::Evolution(error) => error.kind(),
            Self::Ref(error) => error.kind(),
            Self::Conform(error) => error.kind(),
            Self::Data(error) => error.kind(),
            #[cfg(feature = "ingest")]
            Self::Ingest(error) => error.kind(),
            Self::ExpiredWithoutCleaning(error) => error.kind(),
            Self::Conflict { .. } | Self::TooManyConflicts { .. } => ErrorKind::Conflict,
            Self::Task(error) if error.is_cancelled() => ErrorKind::Cancelled,
            Self::Arrow { .. } | Self::Parquet { .. } | Self::Task { .. } | Self::Source { .. } => {
                ErrorKind::Other
            }
            _ => ErrorKind::InvalidInput,
        }
    }

    /// Whether a concurrent commit caused the error, so that repeating the operation on the reloaded table may
    /// succeed. Nothing was committed.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Conflict(_))
    }

    pub(crate) fn invalid_property(key: impl Into<String>, value: &str, expected: &'static str) -> Self {
        Self::InvalidProperty { key: key.into(), value: value.into(), expected }
    }

    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, Self::Io(error) if error.is_not_found())
    }

    /// Whether the content of a file is invalid, as opposed to the storage being unavailable.
    pub(crate) fn is_corruption(&self) -> bool {
        matches!(self, Self::Io(firn_io::Error::Format { .. }) | Self::Spec(_))
    }
}

/// An invalid change to a branch or a tag.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains its fields")]
pub enum RefError {
    /// A reference with this name exists.
    #[error("{kind} {name:?} already exists; use CREATE OR REPLACE to move it")]
    Exists { kind: RefKind, name: String },
    /// No reference has this name.
    #[error("the table has no {kind} {name:?}; {}", match closest {
        Some(closest) => format!("did you mean {closest:?}?"),
        None => format!("create it with ALTER TABLE ... CREATE {}", kind.to_string().to_uppercase()),
    })]
    Unknown { kind: RefKind, name: String, closest: Option<String> },
    /// The reference is a tag where a branch is expected, or the reverse.
    #[error("{name:?} is a {is}, not a {expected}")]
    WrongKind { name: String, is: RefKind, expected: RefKind },
    /// The `main` branch cannot be dropped.
    #[error("the main branch cannot be dropped; to empty it, use TRUNCATE TABLE")]
    DropMain,
    /// The table has no snapshot to reference.
    #[error("there is no snapshot to point at; write some rows first")]
    NoSnapshot,
    /// The branch has no snapshot at or before the rollback time.
    #[error("branch {0:?} has no snapshot at or before that time; see the table's `snapshots` table")]
    NothingSoOld(String),
    /// The rollback target is not an ancestor of the branch head.
    #[error(
        "snapshot {snapshot_id} is not an ancestor of branch {branch:?}; to move the branch anyway, use \
         set_current_snapshot"
    )]
    NotAnAncestor { snapshot_id: i64, branch: String },
    /// The branch head is not an ancestor of the fast-forward target.
    #[error(
        "branch {branch:?} is not an ancestor of snapshot {snapshot_id}, so a fast-forward would lose its \
         commits; to move it anyway, use REPLACE BRANCH"
    )]
    Diverged { branch: String, snapshot_id: i64 },
    /// A snapshot in `ExpireOptions::snapshot_ids` is referenced by a branch or a tag.
    #[error("snapshot {snapshot_id} cannot expire while {kind} {name:?} points at it")]
    InUse { snapshot_id: i64, kind: RefKind, name: String },
}

impl RefError {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Exists { .. } => ErrorKind::AlreadyExists,
            Self::Unknown { .. } | Self::NoSnapshot { .. } | Self::NothingSoOld { .. } => ErrorKind::NotFound,
            _ => ErrorKind::InvalidInput,
        }
    }
}
