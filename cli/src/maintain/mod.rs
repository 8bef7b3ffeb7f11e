//! `firn check`, `compact`, `expire` and `gc`.

mod check;
mod compact;
mod expire;
mod gc;
mod units;

use std::fmt::Display;
use std::process::ExitCode;

use firn_spec::Warning;
use serde::Serialize;

use crate::context::Context;
use crate::error::CliError;
use crate::output::{Report, print_library_warning, print_status};

/// The table maintenance commands.
#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Check a table for corruption; exit 3 if there is any
    Check(check::CheckArgs),
    /// Merge small files and apply deletes
    Compact(compact::CompactArgs),
    /// Expire old snapshots, and delete the files that only they reference
    Expire(expire::ExpireArgs),
    /// Delete old orphan files, which no snapshot references
    Gc(gc::GcArgs),
}

impl Command {
    pub(crate) fn progress_label(&self) -> &'static str {
        match self {
            Self::Check(_) => "Checking",
            Self::Compact(_) => "Compacting",
            Self::Expire(_) => "Expiring snapshots",
            Self::Gc(_) => "Finding orphan files",
        }
    }

    pub(crate) async fn run(self, context: &Context) -> Result<ExitCode, CliError> {
        match self {
            Self::Check(args) => return args.run(context).await,
            Self::Compact(args) => args.run(context).await?,
            Self::Expire(args) => args.run(context).await?,
            Self::Gc(args) => args.run(context).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Prints `result` as one JSON object, or as a status line after the `deletable_files` of a dry run.
fn print_result(
    report: Report,
    result: &(impl Serialize + Display),
    deletable_files: &[String],
    warnings: &[Warning],
) -> Result<(), CliError> {
    warnings.iter().for_each(print_library_warning);
    if report.is_jsonl() {
        return report.print_json(result);
    }
    report.print_lines(deletable_files)?;
    print_status(result);
    Ok(())
}
