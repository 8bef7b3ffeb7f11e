//! `firn blame`.

use std::collections::HashMap;

use firn_evolution::{FieldHistory, blame};
use firn_spec::{ColumnPath, Names, TableMetadata};
use firn_writer::maintain::{DroppedValues, RetainedSnapshots, dropped_values};
use serde::Serialize;

use super::print::{format_difference, join_paragraphs};
use crate::context::Context;
use crate::error::CliError;
use crate::output::{Report, StyledLine, TextStyle, print_warning};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  firn blame events
  firn blame events address.zip")]
pub(crate) struct BlameArgs {
    /// The table
    table: String,
    /// Only the fields that have or had this name, and those inside them
    column: Option<String>,
    #[command(flatten)]
    report: Report,
}

#[derive(Serialize)]
struct BlameEntry<'a> {
    #[serde(flatten)]
    history: &'a FieldHistory,
    /// For a dropped column, the snapshots that retain its values.
    #[serde(rename = "held_by", skip_serializing_if = "Option::is_none")]
    retained_by: Option<&'a [RetainedSnapshots]>,
}

impl BlameArgs {
    pub(super) async fn run(self, context: &Context) -> Result<(), CliError> {
        let table = context.load_table(&self.table).await?;
        let mut histories = blame(&firn_sql::rollout::history(table.stored()).await?);
        if let Some(column) = &self.column {
            retain_matching(&mut histories, column, table.metadata())?;
        }
        let mut dropped: Vec<DroppedValues> = Vec::new();
        if histories.iter().any(|history| history.dropped) {
            match dropped_values(table.stored()).await {
                Ok(values) => dropped = values,
                // The history is still useful if only the metadata file is readable.
                Err(error) => print_warning(format_args!(
                    "cannot determine which snapshots retain the values of dropped columns: {error}"
                )),
            }
        }
        let retention_by_field: HashMap<_, _> =
            dropped.iter().map(|values| (values.field_id, &*values.holders)).collect();
        let mut entries = histories.iter().map(|history| BlameEntry {
            history,
            retained_by: history.ancestry().find_map(|id| retention_by_field.get(&id).copied()),
        });
        if self.report.is_jsonl() {
            return entries.try_for_each(|entry| self.report.print_json(&entry));
        }
        self.report.print_lines(join_paragraphs(entries.map(|entry| entry.format_lines())))
    }
}

/// Retains the fields that have or had `name`. It is matched as a column path, or as one identifier with spaces or
/// dots (a shell strips the quotes). If no field matches, it is matched as the last part of a nested field's path.
fn retain_matching(
    histories: &mut Vec<FieldHistory>,
    name: &str,
    table: &TableMetadata,
) -> Result<(), CliError> {
    let identifier = ColumnPath::from(name);
    let path = firn_spec::sql::parse_path(name).unwrap_or_else(|_| ColumnPath::new(name.split('.')));
    let has_full_name =
        |history: &FieldHistory| history.matches_name(&path) || history.matches_name(&identifier);
    if histories.iter().any(has_full_name) {
        histories.retain(has_full_name);
    } else {
        histories.retain(|history| {
            history.column.name() == name || history.former_names.iter().any(|former| former == name)
        });
    }
    if histories.is_empty() {
        Names::for_table(table, table.current_schema()).resolve(&path)?;
    }
    Ok(())
}

impl BlameEntry<'_> {
    fn format_lines(&self) -> Vec<StyledLine> {
        let history = self.history;
        let mut heading = StyledLine::new(
            if history.dropped { TextStyle::Error } else { TextStyle::Bold },
            &history.column,
        )
        .append(TextStyle::Accent, format_args!(" {}", history.ty))
        .append(
            TextStyle::Dim,
            format_args!(" (field {}{})", history.field_id, if history.dropped { ", dropped" } else { "" }),
        );
        for former in
            [&history.former_names, &history.former_types].into_iter().filter(|former| !former.is_empty())
        {
            heading = heading.append(TextStyle::Normal, format_args!(", once {}", former.join(" and ")));
        }
        let mut lines = vec![heading];
        for event in &history.events {
            let prefix = StyledLine::new(
                TextStyle::Dim,
                format_args!("  schema {}, {}: ", event.schema_id, event.when),
            );
            lines.push(format_difference(prefix, &event.difference));
        }
        match self.retained_by {
            None => {}
            Some([]) => lines.push("  no snapshot retains its values".into()),
            Some(retained) => lines.extend(
                retained.iter().map(|snapshots| format!("  its values are retained by {snapshots}").into()),
            ),
        }
        lines
    }
}
