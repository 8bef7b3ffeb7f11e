//! Formatting that several versioning commands share.

use firn_catalog::Table;
use firn_evolution::{Change, Difference, DifferenceKind};
use firn_spec::quote_string;

use crate::output::{StyledLine, TextStyle};

/// Appends `difference` to `prefix`: green for an addition, red for a drop, and yellow otherwise.
pub(super) fn format_difference(prefix: impl Into<StyledLine>, difference: &Difference) -> StyledLine {
    let style = match difference.kind {
        DifferenceKind::Add | DifferenceKind::Restore => TextStyle::Success,
        DifferenceKind::Drop => TextStyle::Error,
        _ => TextStyle::Warning,
    };
    prefix.into().append(style, difference)
}

/// Joins groups of lines with an empty line between them.
pub(super) fn join_paragraphs(
    groups: impl Iterator<Item = Vec<StyledLine>>,
) -> impl Iterator<Item = StyledLine> {
    groups.flat_map(|lines| [StyledLine::default()].into_iter().chain(lines)).skip(1)
}

/// Formats `changes` as one `ALTER TABLE` statement, so that they commit together. `path` identifies a table that
/// has no name.
pub(super) fn format_alter_statement(table: &Table, path: &str, changes: &[Change]) -> String {
    let table = table.name().map_or_else(|| quote_string(path), ToString::to_string);
    let clauses: Vec<_> = changes.iter().map(ToString::to_string).collect();
    format!("ALTER TABLE {table}{}{};", if clauses.len() == 1 { " " } else { "\n  " }, clauses.join(",\n  "))
}
