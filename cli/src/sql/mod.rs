//! `firn sql`: statements from an argument, a file, standard input or the shell.

mod complete;
mod editor;
mod runner;
mod shell;

use std::process::ExitCode;

use firn_sql::Session;

use self::runner::ScriptRunner;
use crate::context::Context;
use crate::error::CliError;
use crate::output::{Printer, RowArgs, progress};
use crate::script::ScriptArgs;
use crate::signals::{cancel_on_any_signal, cancel_on_termination};

const EXAMPLES: &str = "\
With no statements and no file, it starts a shell, or runs the script on standard input.
Each statement commits by itself, and a script stops at the first that fails.

Examples:
  firn sql \"SELECT kind, count(*) FROM events GROUP BY kind\"
  firn sql -f examples/user_events.sql
  firn sql \"SELECT * FROM 's3://lake/db/events'\" -o events.csv";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct SqlArgs {
    #[command(flatten)]
    script: ScriptArgs,
    #[command(flatten)]
    rows: RowArgs,
}

impl SqlArgs {
    pub(crate) async fn run(self, context: &Context) -> Result<ExitCode, CliError> {
        let session = Session::new(context.catalog().await?.clone());
        progress::stop();
        if self.script.is_interactive() {
            if self.rows.output.is_some() {
                return Err(CliError::usage("--output needs a query; in the shell, write .output FILE"));
            }
            cancel_on_termination(shell::run(session, Printer::new(&self.rows)?)).await?;
            return Ok(ExitCode::SUCCESS);
        }
        let script = self.script.read()?;
        let runner = ScriptRunner { session, echo: self.script.file.is_some(), show_timing: false };
        // The printer creates a temporary file, so the signal handlers are installed first.
        cancel_on_any_signal(async {
            let mut printer = Printer::new(&self.rows)?;
            runner.run(&script, &mut printer).await?;
            printer.finish().map(|()| ExitCode::SUCCESS)
        })
        .await
    }
}
