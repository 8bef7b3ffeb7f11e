//! The classification of errors that all of Firn's crates share.

/// What a caller can do about an error, whichever crate it comes from. Each crate's error has a `kind` method.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A table, namespace, column, snapshot, reference or file does not exist.
    NotFound,
    /// A table, namespace, column, reference or file of that name exists.
    AlreadyExists,
    /// An argument, a statement, a setting or an input value is invalid, or is unsafe for this table.
    InvalidInput,
    /// The request is valid, but Firn or the catalog does not implement it.
    Unsupported,
    /// A concurrent commit invalidated this one, which was not applied. It is safe to retry on the reloaded table.
    Conflict,
    /// The commit may have been applied. Do not retry it or delete its files before inspecting the table.
    CommitStateUnknown,
    /// Storage or a catalog rejected the credentials, or the table is read-only.
    PermissionDenied,
    /// A metadata file, manifest, data file or delete file violates its format.
    Corrupt,
    /// Storage or a catalog failed or was unreachable. A retry may succeed.
    Unavailable,
    /// The operation was cancelled, or its runtime shut down.
    Cancelled,
    /// Any other failure: a defect in Firn or in a library, or an error of the caller's own input stream.
    Other,
}
