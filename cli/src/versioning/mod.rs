//! Version control for schemas: `schema`, `log`, `diff`, `blame`, `plan` and `apply`.

mod apply;
mod blame;
mod diff;
mod files;
mod impact;
mod log;
mod plan;
mod print;
mod schema;

use std::process::ExitCode;

use crate::context::Context;
use crate::error::CliError;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Show a table's columns, with their field IDs
    Schema(schema::SchemaArgs),
    /// List a table's schema versions: what changed, when, and which snapshots use each
    Log(log::LogArgs),
    /// Compare two versions of a table's schema
    Diff(diff::DiffArgs),
    /// Show the history of each column, including dropped ones
    Blame(blame::BlameArgs),
    /// Check a schema change against the queries that use the table, without committing it
    Plan(plan::PlanArgs),
    /// Make tables match the CREATE TABLE statements in files
    Apply(apply::ApplyArgs),
}

impl Command {
    pub(crate) async fn run(self, context: &Context) -> Result<ExitCode, CliError> {
        match self {
            Self::Schema(args) => args.run(context).await?,
            Self::Log(args) => args.run(context).await?,
            Self::Diff(args) => args.run(context).await?,
            Self::Blame(args) => args.run(context).await?,
            Self::Plan(args) => return args.run(context).await,
            Self::Apply(args) => args.run(context).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
