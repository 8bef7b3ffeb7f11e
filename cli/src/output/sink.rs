//! The destination of rows: standard output, or a file that is replaced atomically.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::terminal::print_bytes;
use crate::error::CliError;

/// Paths of inherited file descriptors. The shell may have opened them for appending, so they are never replaced.
const DESCRIPTOR_PATHS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

pub(super) enum Sink {
    Stdout,
    File {
        file: File,
        /// The path as the user specified it.
        name: PathBuf,
        /// The temporary file, and the path that it will be renamed to. `None` for a device or a pipe.
        pending_rename: Option<(TempPath, PathBuf)>,
    },
}

impl Sink {
    pub(super) fn create(name: &Path) -> Result<Self, CliError> {
        let text = name.to_string_lossy();
        if text.contains("://") {
            return Err(CliError::usage(
                "--output writes a local file; give a path, and upload it afterwards",
            ));
        }
        if name.is_dir() || text.ends_with(std::path::is_separator) {
            return Err(CliError::usage(format_args!("{text} is a directory; name a file in it")));
        }
        let open = || match fs::metadata(name) {
            Ok(existing)
                if !existing.is_file() || DESCRIPTOR_PATHS.iter().any(|prefix| name.starts_with(prefix)) =>
            {
                Ok((File::options().append(true).open(name)?, None))
            }
            Ok(existing) => {
                // Fail if the file is read-only, because a rename would replace it regardless.
                File::options().append(true).open(name)?;
                let target = fs::canonicalize(name)?;
                let (file, temp_path) = create_temp_sibling(&target)?;
                file.set_permissions(existing.permissions())?;
                Ok((file, Some((temp_path, target))))
            }
            Err(_) => {
                create_temp_sibling(name).map(|(file, temp_path)| (file, Some((temp_path, name.into()))))
            }
        };
        let (file, pending_rename) = open().map_err(|error| write_error(name, error))?;
        Ok(Self::File { file, name: name.into(), pending_rename })
    }

    pub(super) fn name(&self) -> Option<&Path> {
        match self {
            Self::Stdout => None,
            Self::File { name, .. } => Some(name),
        }
    }

    pub(super) fn is_terminal(&self) -> bool {
        match self {
            Self::Stdout => io::stdout().is_terminal(),
            Self::File { file, .. } => file.is_terminal(),
        }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<(), CliError> {
        match self {
            _ if bytes.is_empty() => Ok(()),
            Self::Stdout => print_bytes(bytes).map_err(CliError::from_stdout_error),
            Self::File { file, name, .. } => file.write_all(bytes).map_err(|error| write_error(name, error)),
        }
    }

    /// Renames the temporary file to its final path. Dropping the sink without this call deletes the file.
    pub(super) fn finish(self) -> Result<(), CliError> {
        let Self::File { name, pending_rename: Some((temp_path, target)), .. } = self else { return Ok(()) };
        temp_path.persist(target).map_err(|persist_error| write_error(&name, persist_error.error))
    }
}

fn create_temp_sibling(target: &Path) -> io::Result<(File, TempPath)> {
    let directory = std::path::absolute(target)?.with_file_name("");
    let file = tempfile::Builder::new().prefix(".firn-").make_in(directory, |path| File::create_new(path))?;
    Ok(file.into_parts())
}

fn write_error(name: &Path, error: io::Error) -> CliError {
    let error = match error.kind() {
        io::ErrorKind::NotFound => CliError::new("its directory does not exist; create that first"),
        _ => error.into(),
    };
    error.with_context(format_args!("cannot write {}", name.display()))
}
