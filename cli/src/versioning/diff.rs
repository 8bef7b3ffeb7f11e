//! `firn diff`.

use std::sync::Arc;

use firn_catalog::Table;
use firn_evolution::{changes_between, diff, evolve};
use firn_spec::{At, Schema, TableMetadata};

use super::print::{format_alter_statement, format_difference};
use crate::context::Context;
use crate::error::CliError;
use crate::hints::format_with_hint;
use crate::output::{Report, StyledLine, TextStyle, print_status, print_warning};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
A version is a schema ID from `firn log`, a snapshot ID, a branch, a tag or a time. Where a number could be \
several of these it is a schema ID; write snapshot:N or ref:N for the others.

Examples:
  firn diff events
  firn diff events 0 main
  firn diff events 3 2 --sql")]
pub(crate) struct DiffArgs {
    /// The table
    table: String,
    /// The old version [default: the one before the current]
    from: Option<String>,
    /// The new version [default: the current one]
    to: Option<String>,
    /// Print the ALTER TABLE statement that makes the change
    #[arg(long)]
    sql: bool,
    #[command(flatten)]
    report: Report,
}

impl DiffArgs {
    pub(super) async fn run(self, context: &Context) -> Result<(), CliError> {
        let table = context.load_table(&self.table).await?;
        let metadata = table.metadata();
        let to = match &self.to {
            Some(version) => resolve_schema(metadata, version)?,
            None => metadata.current_schema().clone(),
        };
        let (from, differences) = match &self.from {
            Some(version) => {
                let from = resolve_schema(metadata, version)?;
                let differences = diff(metadata, &from, &to);
                (from, differences)
            }
            None => match firn_sql::rollout::history(table.stored()).await?.as_slice() {
                [.., previous, current] => (previous.schema.clone(), current.differences.clone()),
                _ => (to.clone(), Vec::new()),
            },
        };
        if differences.is_empty() {
            print_status(format_args!("no differences between schema {} and schema {}", from.id(), to.id()));
            Ok(())
        } else if self.sql {
            self.print_sql(&table, &from, &to)
        } else if self.report.is_jsonl() {
            differences.iter().try_for_each(|difference| self.report.print_json(difference))
        } else {
            let heading =
                StyledLine::new(TextStyle::Bold, format_args!("schema {} to schema {}", from.id(), to.id()));
            self.report.print_lines(
                [heading]
                    .into_iter()
                    .chain(differences.iter().map(|difference| format_difference("  ", difference))),
            )
        }
    }

    fn print_sql(&self, table: &Table, from: &Schema, to: &Schema) -> Result<(), CliError> {
        let metadata = table.metadata();
        let changes = changes_between(metadata, from, to);
        // Only the current schema can be validated: the partition spec and other state of an earlier one are
        // unknown.
        let is_current = from.id() == metadata.current_schema().id();
        if is_current && let Err(error) = evolve(metadata, &changes) {
            print_warning(format_args!(
                "the table would reject this statement: {}",
                format_with_hint(&error)
            ));
        }
        let statement = format_alter_statement(table, &self.table, &changes);
        if self.report.is_jsonl() {
            self.report.print_json(&serde_json::json!({ "sql": statement }))
        } else {
            self.report.print_text(statement)
        }
    }
}

fn resolve_schema(table: &TableMetadata, version: &str) -> Result<Arc<Schema>, CliError> {
    let find_by_id = |id: &str| id.parse().ok().and_then(|id| table.schema(id)).cloned();
    let not_found =
        |id| CliError::new(format_args!("the table has no schema or snapshot {id}; `firn log` lists them"));
    let at = match (version.split_once(':'), find_by_id(version)) {
        (_, Some(schema)) => return Ok(schema),
        (Some(("schema", id)), _) => return find_by_id(id).ok_or_else(|| not_found(id)),
        (Some(("snapshot", id)), _) => At::Snapshot(id.parse().map_err(|_| not_found(id))?),
        (Some(("ref", name)), _) => At::Ref(name.into()),
        _ => At::parse(version, table),
    };
    match at {
        At::Snapshot(id) if table.snapshot(id).is_none() => Err(not_found(version)),
        _ => Ok(table.version_at(&at)?.schema),
    }
}
