//! Runs a script, and prints the result of each statement.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use firn_sql::{Output, Session, Statement, split_statements};

use crate::error::CliError;
use crate::output::{
    Printer, RowFormat, format_count, print_library_warning, print_status, print_text, progress,
};
use crate::script::Script;

pub(super) struct ScriptRunner {
    pub(super) session: Session,
    /// Whether to print each statement before its result.
    pub(super) echo: bool,
    /// Whether to print the duration of each query.
    pub(super) show_timing: bool,
}

impl ScriptRunner {
    pub(super) async fn run(&self, script: &Script, printer: &mut Printer) -> Result<(), CliError> {
        let statements =
            split_statements(&script.text).map_err(|error| CliError::from(error).with_snippet(script))?;
        for (index, statement) in statements.iter().enumerate() {
            let Err(error) = self.run_statement(statement, index == 0, printer).await else { continue };
            return Err(match error.with_snippet(script) {
                // A broken pipe exits with 0, which would imply that the remaining statements ran.
                error if error.is_broken_pipe() && index + 1 < statements.len() => {
                    script_stopped_error(statement)
                }
                error if statements.len() == 1 => error,
                error => error.with_snippet_at(script, statement.line, statement.column),
            });
        }
        Ok(())
    }

    async fn run_statement(
        &self,
        statement: &Statement,
        is_first: bool,
        printer: &mut Printer,
    ) -> Result<(), CliError> {
        if self.echo {
            let separator = if is_first { "" } else { "\n" };
            let comments: String = statement.comments.iter().map(|comment| format!("{comment}\n")).collect();
            let text = format!("{separator}{comments}{};", statement.text).replace("\r\n", "\n");
            let map_broken_pipe = |error: CliError| {
                if error.is_broken_pipe() { script_stopped_error(statement) } else { error }
            };
            if printer.is_human_readable() {
                print_text(text).map_err(map_broken_pipe)?
            } else {
                print_status(text)
            }
        }
        let started = Instant::now();
        let _progress = progress::start("Running");
        let outcome = self.session.run(statement).await?;
        outcome.warnings.iter().for_each(print_library_warning);
        match outcome.output {
            Output::Status(message) => print_status(message),
            Output::Text(text) if printer.is_human_readable() => print_text(text.trim_end())?,
            Output::Text(text) => {
                let column: ArrayRef = Arc::new(StringArray::from(vec![text]));
                let batch = RecordBatch::try_from_iter([("text", column)])?;
                printer
                    .print(&batch.schema(), futures::stream::iter([Ok::<_, CliError>(batch)]), None)
                    .await?;
            }
            Output::Rows(rows) if printer.format == RowFormat::Null => {
                printer.print_count(rows.into_partitions()).await?;
            }
            Output::Rows(rows) => {
                let rows = format_count(printer.print(&rows.schema(), rows, None).await?, "row");
                match (printer.is_human_readable(), self.show_timing) {
                    (true, true) => {
                        print_status(format_args!("{rows} in {:.2} s", started.elapsed().as_secs_f64()))
                    }
                    (true, false) => print_status(rows),
                    (false, _) => {}
                }
            }
        }
        Ok(())
    }
}

fn script_stopped_error(statement: &Statement) -> CliError {
    CliError::new(format_args!(
        "standard output was closed, so the script stopped at line {}",
        statement.line
    ))
}
