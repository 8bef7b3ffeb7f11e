//! The interactive SQL shell.

use std::panic::AssertUnwindSafe;

use clap::ValueEnum;
use firn_sql::Session;
use futures::FutureExt;

use super::editor::{Editor, parse_dot_command};
use super::runner::ScriptRunner;
use crate::error::CliError;
use crate::escape::escape_line;
use crate::output::{Printer, RowArgs, RowFormat, parse_max_rows, print_error, print_status};
use crate::script::Script;
use crate::signals::cancel_on_ctrl_c;

const HELP: &str = "\
End each statement with a semicolon; it may take several lines. Ctrl-C cancels it.
Tab completes a name, and Ctrl-R searches the history.

  .tables [NAMESPACE]             list the tables
  .schema TABLE                   show a table's definition
  .format table|csv|jsonl|null    how to print rows
  .max-rows N|all                 the maximum number of rows that a table shows
  .output FILE                    write the next result to a file
  .read FILE                      run a script
  .help                           this text
  .quit                           exit, as Ctrl-D does";

struct Shell {
    runner: ScriptRunner,
    stdout_printer: Printer,
    /// The file that `.output` selected for the next result.
    output_file: Option<RowArgs>,
}

pub(super) async fn run(session: Session, mut stdout_printer: Printer) -> Result<(), CliError> {
    stdout_printer.setting_prefix = Some(".");
    let mut editor = Editor::new(session.clone())?;
    let mut shell = Shell {
        runner: ScriptRunner { session, echo: false, show_timing: true },
        stdout_printer,
        output_file: None,
    };
    print_status(format_args!(
        "Firn {}. End each statement with a semicolon; .help lists the commands.",
        env!("CARGO_PKG_VERSION")
    ));
    while let Some(input) = editor.read_input(&shell.format_prompt())? {
        if let Some(("quit" | "exit" | "q", _)) = parse_dot_command(&input) {
            break;
        }
        // The panic hook has printed the cause. A panic while printing rows would otherwise end the shell.
        let result = AssertUnwindSafe(cancel_on_ctrl_c(shell.execute_input(&input))).catch_unwind().await;
        match result
            .unwrap_or_else(|_| Err(CliError::new("internal error; please report it, with the statement")))
        {
            Ok(()) => {}
            Err(error) if error.is_broken_pipe() => return Err(error),
            Err(error) => print_error(&error),
        }
    }
    Ok(())
}

impl Shell {
    fn format_prompt(&self) -> String {
        match self.runner.session.namespace().join(".") {
            namespace if namespace == firn_catalog::DEFAULT_NAMESPACE => "firn> ".into(),
            namespace => format!("firn:{}> ", escape_line(&namespace)),
        }
    }

    async fn execute_input(&mut self, input: &str) -> Result<(), CliError> {
        let sql = match parse_dot_command(input) {
            None => input.into(),
            Some(("tables" | "dt" | "d", "")) => "SHOW TABLES".into(),
            Some(("tables" | "dt", namespace)) => format!("SHOW TABLES IN {namespace}"),
            Some(("schema" | "d", table)) if !table.is_empty() => format!("SHOW CREATE TABLE {table}"),
            Some(("read", path)) if !matches!(path, "" | "-") => {
                return self.run_script(&Script::read(path.as_ref())?).await;
            }
            Some((name, argument)) => return self.apply_setting(name, argument),
        };
        self.run_script(&Script::new("input", sql)).await
    }

    fn apply_setting(&mut self, name: &str, argument: &str) -> Result<(), CliError> {
        match name {
            "help" | "h" | "?" => print_status(HELP),
            "format" | "mode" => match RowFormat::from_str(argument, true) {
                Ok(format) if !format.is_binary() => self.stdout_printer.format = format,
                _ => return Err(CliError::usage("write .format table, csv, jsonl or null")),
            },
            "max-rows" | "maxrows" => {
                self.stdout_printer.max_rows = parse_max_rows(argument).map_err(CliError::usage)?
            }
            "output" | "once" if !argument.is_empty() => {
                let output_file = RowArgs { output: Some(argument.into()), ..RowArgs::default() };
                // Report an unwritable file before the query runs.
                Printer::new(&output_file)?;
                self.output_file = Some(output_file);
            }
            _ => {
                return Err(CliError::usage(format_args!(
                    "unknown or incomplete command .{name}; see .help"
                )));
            }
        }
        Ok(())
    }

    async fn run_script(&mut self, script: &Script) -> Result<(), CliError> {
        let Some(output_file) = &self.output_file else {
            return self.runner.run(script, &mut self.stdout_printer).await;
        };
        let mut printer = Printer::new(output_file)?;
        self.runner.run(script, &mut printer).await?;
        if printer.has_printed() {
            self.output_file = None;
            printer.finish()?;
        }
        Ok(())
    }
}
