//! Finds the SQL files in the paths that a command receives.

use std::ffi::OsStr;
use std::path::PathBuf;

use walkdir::WalkDir;

use crate::error::CliError;

/// Returns `paths`, with each directory replaced by the `.sql` files below it, sorted by name.
pub(super) fn find_sql_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, CliError> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let previous_count = files.len();
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let is_hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.file_name())) {
            let entry = entry?;
            let is_sql =
                entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql"));
            if is_sql && entry.file_type().is_file() {
                files.push(entry.into_path());
            }
        }
        if files.len() == previous_count {
            return Err(CliError::new(format_args!("{} has no .sql files", path.display())));
        }
    }
    Ok(files)
}
