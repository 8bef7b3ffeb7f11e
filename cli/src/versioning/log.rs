//! `firn log`.

use std::collections::HashMap;

use firn_evolution::{Difference, TimeRange, Version};
use firn_spec::{RefKind, TableMetadata};
use serde::Serialize;

use super::print::{format_difference, join_paragraphs};
use crate::context::Context;
use crate::error::CliError;
use crate::output::{Report, StyledLine, TextStyle, format_count};

/// The number of snapshot IDs that the text report lists for each version.
const MAX_LISTED_SNAPSHOTS: usize = 3;
/// The number of columns that the text report lists for the first version.
const MAX_LISTED_COLUMNS: usize = 20;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  firn log events
  firn log events -n 5")]
pub(crate) struct LogArgs {
    /// The table
    table: String,
    /// Show only this many of the newest versions
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    report: Report,
}

#[derive(Serialize)]
struct LogEntry<'a> {
    schema_id: i32,
    current: bool,
    /// Whether the table had this same schema before.
    reused: bool,
    when: TimeRange,
    changes: &'a [Difference],
    snapshots: &'a [i64],
    tags: Vec<&'a str>,
    #[serde(skip)]
    is_oldest: bool,
}

impl LogArgs {
    pub(super) async fn run(self, context: &Context) -> Result<(), CliError> {
        let table = context.load_table(&self.table).await?;
        let versions = firn_sql::rollout::history(table.stored()).await?;
        let entries = build_entries(table.metadata(), &versions);
        let mut newest_first = entries.iter().rev().take(self.limit.unwrap_or(usize::MAX));
        if self.report.is_jsonl() {
            return newest_first.try_for_each(|entry| self.report.print_json(entry));
        }
        self.report.print_lines(join_paragraphs(newest_first.map(LogEntry::format_lines)))
    }
}

fn build_entries<'a>(table: &'a TableMetadata, versions: &'a [Version]) -> Vec<LogEntry<'a>> {
    let mut tags = HashMap::<_, Vec<_>>::new();
    for (name, tag) in table.refs().iter().filter(|(_, reference)| reference.kind == RefKind::Tag) {
        tags.entry(tag.snapshot_id).or_default().push(name.as_str());
    }
    let mut first_index_by_schema = HashMap::new();
    let entry = |(index, version): (usize, &'a Version)| LogEntry {
        schema_id: version.schema.id(),
        current: index + 1 == versions.len(),
        reused: *first_index_by_schema.entry(version.schema.id()).or_insert(index) < index,
        when: version.when,
        changes: &version.differences,
        snapshots: &version.snapshots,
        tags: version.snapshots.iter().filter_map(|id| tags.remove(id)).flatten().collect(),
        is_oldest: index == 0,
    };
    versions.iter().enumerate().map(entry).collect()
}

impl LogEntry<'_> {
    fn format_lines(&self) -> Vec<StyledLine> {
        let label = match (self.current, self.reused) {
            (true, true) => " again (current)",
            (true, false) => " (current)",
            (false, true) => " again",
            (false, false) => "",
        };
        let heading = StyledLine::new(TextStyle::Bold, format_args!("schema {}{label}", self.schema_id));
        let mut lines = vec![heading.append(TextStyle::Normal, format_args!(", {}", self.when))];
        let max_changes = if self.is_oldest { MAX_LISTED_COLUMNS } else { usize::MAX };
        lines.extend(self.changes.iter().take(max_changes).map(|change| format_difference("  ", change)));
        if self.changes.len() > max_changes {
            lines.push(format!("  and {} more", self.changes.len() - max_changes).into());
        }
        let ids: Vec<_> = self.snapshots.iter().map(ToString::to_string).collect();
        let ids = match ids.as_slice() {
            [] => String::new(),
            [first, .., last] if ids.len() > MAX_LISTED_SNAPSHOTS => format!(": {first}, ..., {last}"),
            all => format!(": {}", all.join(", ")),
        };
        let tags =
            if self.tags.is_empty() { String::new() } else { format!("; tagged {}", self.tags.join(", ")) };
        lines.push(StyledLine::new(
            TextStyle::Dim,
            format_args!("  used by {}{ids}{tags}", format_count(self.snapshots.len(), "snapshot")),
        ));
        lines
    }
}
