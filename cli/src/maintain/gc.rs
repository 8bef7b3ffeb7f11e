//! `firn gc`.

use firn_writer::maintain::{OrphanOptions, remove_orphans};

use super::{print_result, units};
use crate::context::Context;
use crate::error::CliError;
use crate::hints::find_gc_hint;
use crate::output::Report;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  firn gc events --dry-run
  firn gc events --older-than 7d")]
pub(crate) struct GcArgs {
    /// A table's name, directory or URL
    table: String,
    /// An age such as 36h or 7d, a past time (UTC unless it has an offset), or `now` [default: 3d]
    #[arg(long, value_name = "AGE|TIME", value_parser = units::parse_cutoff_ms)]
    older_than: Option<i64>,
    /// Allow an age under one day, which is safe only if nothing is writing to the table
    #[arg(long)]
    force: bool,
    /// List the files that would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    report: Report,
}

impl GcArgs {
    pub(super) async fn run(self, context: &Context) -> Result<(), CliError> {
        let Self { table, older_than, force, dry_run, report } = self;
        let options = OrphanOptions { older_than_ms: older_than, force, dry_run };
        let table = context.load_table(&table).await?;
        let result = remove_orphans(&table, &options).await.map_err(|error| match find_gc_hint(&error) {
            Some(hint) => CliError::from(error).with_hint(hint),
            None => error.into(),
        })?;
        print_result(report, &result, if dry_run { &result.files } else { &[] }, &result.warnings)
    }
}
