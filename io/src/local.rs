//! Blocking local file I/O. Writes are durable when the function that completes the file returns.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use bytes::Bytes;

use crate::location::join;
use crate::{DirectoryListing, Error, FileInfo, Result};

const MAX_CREATE_DIRECTORY_ATTEMPTS: usize = 4;
/// The name prefix of a file that is being written. Such a file remains only after a crash.
pub const TEMPORARY_FILE_PREFIX: &str = ".firn-unfinished-";

/// Runs `operation` on a blocking thread, and converts its error to one that names `action` and `path`.
pub(crate) async fn run_blocking<T: Send + 'static>(
    action: &'static str,
    path: PathBuf,
    operation: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let location = path.display().to_string();
    let joined = tokio::task::spawn_blocking(move || operation(&path)).await;
    let result = joined.unwrap_or_else(|error| Err(io::Error::other(error)));
    result.map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory if action != "write" => Error::NotFound(location),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            Error::Denied { action, location, reason: error.to_string() }
        }
        _ => Error::Failed { action, location, reason: error.to_string() },
    })
}

/// Reads `ranges`, each truncated at the end of the file.
pub(crate) fn read_ranges(path: &Path, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    ranges.iter().map(|range| read_range(&mut file, range.start.min(size)..range.end.min(size))).collect()
}

pub(crate) fn read_tail(path: &Path, length: u64) -> io::Result<(Bytes, u64)> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    Ok((read_range(&mut file, size.saturating_sub(length)..size)?, size))
}

fn read_range(file: &mut File, range: Range<u64>) -> io::Result<Bytes> {
    let length = range.end.saturating_sub(range.start);
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(range.start))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

/// Atomically creates or replaces a file.
pub(crate) fn put(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_temporary_file(path, bytes)?.persist(path)?;
    sync_directory(parent_directory(path))
}

/// Atomically creates a file. Returns false if it already exists.
pub(crate) fn put_if_absent(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    match write_temporary_file(path, bytes)?.persist_noclobber(path) {
        Ok(_) => sync_directory(parent_directory(path)).map(|()| true),
        Err(persist_error) if persist_error.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(persist_error) => Err(persist_error.error),
    }
}

/// Writes and syncs a temporary file in the directory of `path`.
fn write_temporary_file(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    // `make_in` applies the umask, whereas `tempfile` by default creates files that only their owner can read.
    let create = || {
        tempfile::Builder::new()
            .prefix(TEMPORARY_FILE_PREFIX)
            .make_in(parent_directory(path), |path| File::create_new(path))
    };
    let mut file = create_with_parent(path, create)?;
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Appends to a file. It is opened for each call, because a writer may have thousands of files in progress.
pub(crate) fn append(path: &Path, bytes: &[u8], is_first: bool, is_last: bool) -> io::Result<()> {
    let mut file = if is_first {
        create_with_parent(path, || File::create(path))?
    } else {
        File::options().append(true).open(path)?
    };
    file.write_all(bytes)?;
    if is_last {
        file.sync_all()?;
        sync_directory(parent_directory(path))?;
    }
    Ok(())
}

pub(crate) fn flush(path: &Path) -> io::Result<()> {
    File::options().append(true).open(path)?.sync_data()
}

fn parent_directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Calls `create`, creating the parent directory of `path` if it is missing. Retries, because a concurrent cleanup
/// may remove that directory while it is empty.
fn create_with_parent<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..MAX_CREATE_DIRECTORY_ATTEMPTS {
        if let Some(file) = ignore_not_found(create())? {
            return Ok(file);
        }
        ignore_not_found(create_directory(parent_directory(path)))?;
    }
    create()
}

fn create_directory(directory: &Path) -> io::Result<()> {
    let missing: Vec<_> = directory.ancestors().take_while(|ancestor| !ancestor.exists()).collect();
    if !missing.is_empty() {
        fs::create_dir_all(directory)?;
    }
    missing.into_iter().try_for_each(|created| sync_directory(parent_directory(created)))
}

/// Makes the entries of `directory` durable. Some file systems do not support this, which is not an error.
fn sync_directory(directory: &Path) -> io::Result<()> {
    if !cfg!(unix) {
        return Ok(());
    }
    match File::open(directory)?.sync_all() {
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        other => other,
    }
}

pub(crate) fn list_directory(directory: &Path) -> io::Result<DirectoryListing> {
    let mut listing = DirectoryListing::default();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let (Ok(name), Some(file_type)) =
            (entry.file_name().into_string(), ignore_not_found(entry.file_type())?)
        else {
            continue;
        };
        let is_directory = file_type.is_dir() || (file_type.is_symlink() && entry.path().is_dir());
        if is_directory {
            listing.directories.push(name);
        } else {
            listing.files.push(name);
        }
    }
    Ok(listing)
}

/// Lists the names of the files directly in `directory` that satisfy `filter`.
pub(crate) fn list_file_names(directory: &Path, filter: impl Fn(&str) -> bool) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if let Ok(name) = entry.file_name().into_string()
            && filter(&name)
            && entry.file_type().is_ok_and(|file_type| !file_type.is_dir())
        {
            names.push(name);
        }
    }
    Ok(names)
}

/// Lists files recursively, with `location_prefix` in place of `directory` in their locations. Symbolic links are
/// skipped, so that a cleanup never follows one out of a table.
pub(crate) fn list(directory: &Path, location_prefix: &str) -> io::Result<Vec<FileInfo>> {
    let mut files = Vec::new();
    let mut pending = vec![(directory.to_path_buf(), location_prefix.to_string())];
    while let Some((directory, location_prefix)) = pending.pop() {
        for entry in ignore_not_found(fs::read_dir(directory))?.into_iter().flatten() {
            let entry = entry?;
            let (Ok(name), Some(metadata)) =
                (entry.file_name().into_string(), ignore_not_found(entry.metadata())?)
            else {
                continue;
            };
            let location = join(&location_prefix, &name);
            if metadata.is_dir() {
                pending.push((entry.path(), location));
            } else if metadata.is_file() {
                let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
                files.push(FileInfo {
                    location,
                    size: metadata.len(),
                    modified_ms: modified.as_millis() as i64,
                });
            }
        }
    }
    Ok(files)
}

pub(crate) fn remove_empty_directories(directory: &Path) -> io::Result<()> {
    for entry in ignore_not_found(fs::read_dir(directory))?.into_iter().flatten() {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_directories(&entry.path())?;
        }
    }
    match fs::remove_dir(directory) {
        Err(error) if matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::NotADirectory) => {
            Ok(())
        }
        other => ignore_not_found(other).map(drop),
    }
}

/// Converts `NotFound` to `None`: another process may delete a file or directory at any time.
fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) })
}
