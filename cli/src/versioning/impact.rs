//! Formats the impact of a schema change, for `plan` and `apply`.

use firn_evolution::Impact;
use firn_sql::rollout::TableChange;
use serde::Serialize;

use super::print::format_difference;
use crate::error::CliError;
use crate::output::{Report, StyledLine, TextStyle};

/// One line of JSON about a table.
#[derive(Serialize)]
pub(super) struct TableRecord<'a, T> {
    pub(super) kind: &'a str,
    pub(super) table: &'a str,
    #[serde(flatten)]
    pub(super) detail: T,
}

#[derive(Serialize)]
struct ClassifiedChange<'a, T> {
    class: &'a str,
    #[serde(flatten)]
    change: T,
}

pub(super) fn print_json(report: &Report, change: &TableChange) -> Result<(), CliError> {
    let table = &change.name();
    for change in &change.impact.changes {
        report.print_json(&TableRecord {
            kind: "change",
            table,
            detail: ClassifiedChange { class: change.class(), change },
        })?;
    }
    change
        .impact
        .dependents
        .iter()
        .try_for_each(|detail| report.print_json(&TableRecord { kind: "touch", table, detail }))
}

pub(super) fn format_lines(impact: &Impact) -> Vec<StyledLine> {
    let mut lines = Vec::new();
    for change in &impact.changes {
        let style = if change.breaks_readers || change.breaks_writers {
            TextStyle::Error
        } else {
            TextStyle::Success
        };
        lines.push(format_difference("  ", &change.difference));
        lines.push(
            StyledLine::from("      ")
                .append(style, change.class())
                .append(TextStyle::Normal, format_args!(": {}", change.reason)),
        );
    }
    lines.extend(impact.dependents.iter().map(|dependent| {
        StyledLine::new(TextStyle::Warning, "  note: ").append(TextStyle::Normal, &dependent.message)
    }));
    lines
}
