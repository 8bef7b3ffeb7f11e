//! The results of directory listings.

/// A file in a recursive listing.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileInfo {
    /// Its location, which starts with the listed directory exactly as the caller passed it.
    pub location: String,
    /// Its size in bytes.
    pub size: u64,
    /// Its modification time, in milliseconds since the Unix epoch.
    pub modified_ms: i64,
}

/// The names of a directory's direct children, sorted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DirectoryListing {
    /// The names of the subdirectories.
    pub directories: Vec<String>,
    /// The names of the files.
    pub files: Vec<String>,
}
