//! `firn apply`.

use std::path::PathBuf;

use firn_sql::Session;
use firn_sql::rollout::{Declarations, Step};
use serde_json::json;

use super::impact;
use super::print::format_alter_statement;
use crate::context::Context;
use crate::error::CliError;
use crate::output::{Report, StyledLine, TextStyle, print_library_warning, print_status};
use crate::script::Script;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Columns are matched by name. To rename one, write `new_name TYPE RENAMED FROM old_name`. Every table is checked \
before any is changed, and each is changed in one commit.

Examples:
  firn apply schema.sql --dry-run
  firn apply tables --allow-drop")]
pub(crate) struct ApplyArgs {
    /// Files of CREATE TABLE statements, or directories of .sql files; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Drop the columns that the statements leave out
    #[arg(long)]
    allow_drop: bool,
    #[command(flatten)]
    report: Report,
}

impl ApplyArgs {
    pub(super) async fn run(self, context: &Context) -> Result<(), CliError> {
        let catalog = context.catalog().await?;
        let mut declarations = Declarations::new(&Session::new(catalog.clone()), self.allow_drop);
        for file in super::files::find_sql_files(&self.files)? {
            let script = Script::read(&file)?;
            declarations = declarations
                .add(&script.text)
                .await
                .map_err(|error| CliError::from(error).with_snippet(&script))?;
        }
        if declarations.steps().is_empty() {
            return Err(CliError::new("there is nothing to apply; give a CREATE TABLE statement"));
        }
        declarations.warnings().iter().for_each(print_library_warning);
        for step in declarations.steps() {
            if !self.dry_run {
                let warnings = step
                    .commit(catalog)
                    .await
                    .map_err(|error| CliError::from(error).with_context(step.name()))?;
                warnings.iter().for_each(print_library_warning);
            }
            self.print_step(step)?;
        }
        if self.dry_run {
            print_status("dry run: nothing was changed");
        }
        Ok(())
    }

    fn print_step(&self, step: &Step) -> Result<(), CliError> {
        let name = step.name();
        let (action, labels, change) = match step {
            Step::CreateNamespace(..) => {
                ("create_namespace", ["created namespace", "would create namespace"], None)
            }
            Step::Create(..) => ("create", ["created table", "would create table"], None),
            Step::Alter(_, changes) if changes.is_empty() => ("none", ["no change to table"; 2], None),
            Step::Alter(change, changes) => {
                ("alter", ["altered table", "would alter table"], Some((change, changes)))
            }
        };
        if self.report.is_jsonl() {
            change.iter().try_for_each(|(change, _)| impact::print_json(&self.report, change))?;
            let sql = change.map(|(change, changes)| format_alter_statement(&change.table, &name, changes));
            let detail =
                json!({ "action": action, "committed": !self.dry_run && action != "none", "sql": sql });
            return self.report.print_json(&impact::TableRecord { kind: "result", table: &name, detail });
        }
        let heading =
            StyledLine::new(TextStyle::Bold, format_args!("{} {name}", labels[usize::from(self.dry_run)]));
        let details = change.into_iter().flat_map(|(change, _)| impact::format_lines(&change.impact));
        self.report.print_lines([heading].into_iter().chain(details))
    }
}
