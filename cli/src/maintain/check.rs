//! `firn check`.

use std::process::ExitCode;

use firn_writer::{CheckLevel, check};

use crate::context::Context;
use crate::error::{CliError, EXIT_PROBLEM_FOUND};
use crate::output::{Report, format_count, print_library_warning, print_status};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  firn check events
  firn check events --deep --format jsonl")]
pub(crate) struct CheckArgs {
    /// A table's name, directory, URL or metadata file
    table: String,
    /// Also read every row, and compare it with its file's bounds, counts and partition
    #[arg(long)]
    deep: bool,
    #[command(flatten)]
    report: Report,
}

impl CheckArgs {
    pub(super) async fn run(self, context: &Context) -> Result<ExitCode, CliError> {
        let table = context.load_table(&self.table).await?;
        let level = if self.deep { CheckLevel::Rows } else { CheckLevel::Metadata };
        let result = check(table.stored(), level).await?;
        result.warnings.iter().for_each(print_library_warning);
        for problem in &result.problems {
            if self.report.is_jsonl() {
                self.report.print_json(problem)?;
            } else {
                self.report.print_lines([problem])?;
            }
        }
        let mut totals = vec![
            format_count(result.snapshots, "snapshot"),
            format_count(result.manifests, "manifest"),
            format_count(result.files, "file"),
        ];
        if self.deep {
            totals.push(format_count(result.rows, "row"));
        }
        print_status(format_args!(
            "{} in {}",
            format_count(result.problems.len(), "problem"),
            totals.join(", ")
        ));
        Ok(if result.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(EXIT_PROBLEM_FOUND) })
    }
}
