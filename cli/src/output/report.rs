//! Prints reports as text or as JSON Lines.

use std::fmt::Display;
use std::io::{self, IsTerminal};

use serde::Serialize;

use super::style::StyledLine;
use super::table::{TableFormatter, TerminalSize};
use super::terminal::print_bytes;
use crate::error::CliError;
use crate::escape::escape_multiline;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
enum ReportFormat {
    /// Human-readable text
    Table,
    /// One JSON object a line
    Jsonl,
}

/// The `--format` option of a command that prints a report, and the methods that print it.
#[derive(Debug, Clone, Copy, clap::Args)]
pub(crate) struct Report {
    /// How to print the report
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: ReportFormat,
}

impl Report {
    pub(crate) fn new(is_jsonl: bool) -> Self {
        Self { format: if is_jsonl { ReportFormat::Jsonl } else { ReportFormat::Table } }
    }

    pub(crate) fn is_jsonl(&self) -> bool {
        self.format == ReportFormat::Jsonl
    }

    /// Prints one line of JSON.
    pub(crate) fn print_json(&self, value: &impl Serialize) -> Result<(), CliError> {
        let line = serde_json::to_string(value)? + "\n";
        write_report(
            if io::stdout().is_terminal() { escape_multiline(&line) } else { line.as_str().into() }
                .as_bytes(),
        )
    }

    /// Prints lines of text.
    pub(crate) fn print_text(&self, text: impl Display) -> Result<(), CliError> {
        write_report(escape_multiline(&format!("{text}\n")).as_bytes())
    }

    /// Prints styled lines in one write.
    pub(crate) fn print_lines(
        &self,
        lines: impl IntoIterator<Item = impl Into<StyledLine>>,
    ) -> Result<(), CliError> {
        write_report(lines.into_iter().map(|line| line.into().0 + "\n").collect::<String>().as_bytes())
    }

    /// Prints rows of text in aligned columns.
    pub(crate) fn print_table(
        &self,
        header: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Result<(), CliError> {
        let mut table = TableFormatter::for_report(header, TerminalSize::from_stdout());
        let text: String =
            rows.into_iter().map(|row| table.push(row.into_iter().map(Some).collect())).collect();
        write_report((text + &table.finish()).as_bytes())
    }
}

/// Ignores a closed pipe, so that a command's effects and exit code do not depend on how much of its report is
/// read.
fn write_report(bytes: &[u8]) -> Result<(), CliError> {
    print_bytes(bytes).map_err(CliError::from_stdout_error).or_else(CliError::ignore_broken_pipe)
}
