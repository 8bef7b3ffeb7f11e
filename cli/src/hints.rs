//! Hints that name an option or a command. The libraries know neither, so the hints are selected here by the type of
//! the error or the kind of the warning. The hints for input files are in `append.rs`.

use std::error::Error;

use firn_spec::{Warning, WarningKind};

/// Returns the hint for `error`, or for the library error that it wraps.
///
/// A transparent variant hides the wrapped error from [`Error::source`], so each wrapper is matched explicitly.
pub(crate) fn find_error_hint(error: &(dyn Error + 'static)) -> Option<&'static str> {
    if let Some(error) = error.downcast_ref() {
        find_sql_hint(error)
    } else if let Some(error) = error.downcast_ref() {
        find_writer_hint(error)
    } else if let Some(error) = error.downcast_ref() {
        find_reader_hint(error)
    } else if let Some(error) = error.downcast_ref() {
        find_catalog_hint(error)
    } else if let Some(error) = error.downcast_ref() {
        find_evolution_hint(error)
    } else if let Some(error) = error.downcast_ref() {
        find_io_hint(error)
    } else {
        find_error_hint(error.source()?)
    }
}

pub(crate) fn find_warning_hint(warning: &Warning) -> Option<&'static str> {
    match warning.kind() {
        WarningKind::NeedsCompaction => Some("run `firn compact`"),
        _ => None,
    }
}

/// Formats an error that is part of a report or a warning, with its hint.
pub(crate) fn format_with_hint(error: &(impl Error + 'static)) -> String {
    match find_error_hint(error) {
        Some(hint) => format!("{error}; {hint}"),
        None => error.to_string(),
    }
}

fn find_sql_hint(error: &firn_sql::Error) -> Option<&'static str> {
    match error {
        firn_sql::Error::StatementTooLong { .. } => Some("load many rows with `firn append`"),
        firn_sql::Error::CopyNotSupported { .. } => {
            Some("load files with `firn append`, and save rows with -o FILE")
        }
        firn_sql::Error::FileAsTable { .. } => {
            Some("`firn append TABLE FILE --create` makes a table of a file")
        }
        firn_sql::Error::NotADeclaration { .. } => Some("run others with `firn sql`"),
        firn_sql::Error::Catalog(error) => find_catalog_hint(error),
        firn_sql::Error::Evolution(error) => find_evolution_hint(error),
        firn_sql::Error::Io(error) => find_io_hint(error),
        firn_sql::Error::Located { source, .. } => find_sql_hint(source),
        firn_sql::Error::Reader(error) => find_reader_hint(error),
        firn_sql::Error::Writer(error) => find_writer_hint(error),
        _ => None,
    }
}

fn find_writer_hint(error: &firn_writer::Error) -> Option<&'static str> {
    match error {
        firn_writer::Error::Catalog(error) => find_catalog_hint(error),
        firn_writer::Error::Evolution(error) => find_evolution_hint(error),
        firn_writer::Error::ExpiredWithoutCleaning(_) => Some("run `firn check`, and then `firn gc`"),
        firn_writer::Error::Io(error) => find_io_hint(error),
        firn_writer::Error::Reader(error) => find_reader_hint(error),
        firn_writer::Error::Source(error) => find_error_hint(error.as_ref()),
        _ => None,
    }
}

/// The hint for `firn gc` only: the SQL procedure fails with the same error, but has no `--force`.
pub(crate) fn find_gc_hint(error: &firn_writer::Error) -> Option<&'static str> {
    matches!(error, firn_writer::Error::UnsafeOrphanAge).then_some("the option for that is --force")
}

fn find_reader_hint(error: &firn_reader::Error) -> Option<&'static str> {
    match error {
        firn_reader::Error::InFile { cause, .. } => find_reader_hint(cause),
        firn_reader::Error::Io(error) => find_io_hint(error),
        _ => None,
    }
}

fn find_catalog_hint(error: &firn_catalog::Error) -> Option<&'static str> {
    match error {
        firn_catalog::Error::NoSuchTable { warehouse: Some(_), similar: None, .. } => {
            Some("--warehouse selects another warehouse")
        }
        firn_catalog::Error::Io(error) => find_io_hint(error),
        _ => None,
    }
}

fn find_evolution_hint(error: &firn_evolution::Error) -> Option<&'static str> {
    match error {
        firn_evolution::Error::UnknownSchema { .. } => Some("`firn log` lists the schemas"),
        firn_evolution::Error::RevertNarrows { .. } => Some("`firn diff --sql` prints the changes"),
        firn_evolution::Error::DropNotAllowed { .. } => Some("to allow dropping columns, pass --allow-drop"),
        firn_evolution::Error::EqualityDeleteKey { .. } => Some("`firn compact` applies the deletes"),
        _ => None,
    }
}

fn find_io_hint(error: &firn_io::Error) -> Option<&'static str> {
    match error {
        firn_io::Error::ManagedByCatalog { .. } => Some("--catalog selects the catalog"),
        _ => None,
    }
}
