//! Determining which files snapshot expiration, orphan file removal and a purge may delete.
//!
//! **Invariant:** a cleanup deletes a file only if the table owns it, and no retained version of this table or of a
//! colocated table references it.
//!
//! Table metadata is not evidence of ownership. A manifest can list any file, such as an imported one or another
//! table's, and one commit can set `location` or `write.data.path` to any directory. The protocol is:
//!
//! 1. **Collect candidates** in a [`FileSet`]: the files of expired snapshots, of a listing, or of a dropped table. The
//!    set is keyed by canonical location. Otherwise `s3a://b/f` and `s3://b/f`, or two paths through a symbolic link,
//!    would be different files, and step 2 would not protect a live one.
//! 2. **Subtract the files that the table still references** ([`FileSet::load_reachable`], [`FileSet::subtract`]). An unreadable
//!    manifest fails the cleanup, because the files in it would appear unreferenced. A purge retains no version, so it
//!    omits this step.
//! 3. **Classify the metadata files in the table's directories** ([`DeletionScope::load`]). Each is a version of this
//!    table, of a table nested in its location, or of a colocated table: one with another UUID, or a copy that is
//!    registered under another name and has diverged.
//! 4. **Subtract the files that colocated tables reference** ([`DeletionScope::add_colocated_tables`]). They are in the
//!    same directories, so their locations do not distinguish them.
//! 5. **Retain only the files that the table owns** ([`DeletionScope::retain_deletable`]), by the rules of
//!    [`DeletionScope`]. This is what limits the effect of wrong or malicious metadata.
//!
//! The files of a commit in progress are not referenced yet. A caller that takes candidates from a listing of a live
//! table must therefore exclude recent files itself.

mod colocated_tables;
mod deletion_scope;
mod reachable_files;

pub use self::deletion_scope::DeletionScope;
pub use self::reachable_files::{FileSet, OnUnreadable};

/// Whether `location` has the name of an Iceberg table file, or of one of Firn's temporary files.
pub fn is_table_file(location: &str) -> bool {
    let name = file_name(location);
    let has_known_extension =
        [".parquet", ".avro", ".orc", ".puffin", ".stats"].iter().any(|extension| name.ends_with(extension));
    let is_temporary =
        name.starts_with(firn_io::internal::TEMPORARY_FILE_PREFIX) || name.contains(".metadata.json.probe-");
    is_temporary || (!name.starts_with(['.', '_']) && (has_known_extension || is_metadata_file(name)))
}

/// The last path segment of `location`.
pub fn file_name(location: &str) -> &str {
    location.rsplit('/').next().unwrap_or(location)
}

fn is_metadata_file(location: &str) -> bool {
    location.ends_with(".metadata.json") || location.ends_with(".metadata.json.gz")
}

/// The parent directory of `location`, with a trailing `/`.
fn parent_directory(location: &str) -> &str {
    let location = location.trim_end_matches('/');
    location.rfind('/').map_or("", |index| &location[..=index])
}
