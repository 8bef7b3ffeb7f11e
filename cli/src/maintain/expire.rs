//! `firn expire`.

use std::num::NonZeroUsize;

use firn_writer::maintain::{ExpireOptions, expire};

use super::{print_result, units};
use crate::context::Context;
use crate::error::CliError;
use crate::output::Report;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  firn expire events --older-than 7d --retain-last 10 --dry-run
  firn expire events --older-than 2024-01-31T12:00:00Z")]
pub(crate) struct ExpireArgs {
    /// A table's name, directory or URL
    table: String,
    /// An age such as 12h or 7d, a past time (UTC unless it has an offset), or `now` [default: history.expire.max-snapshot-age-ms, or 5d]
    #[arg(long, value_name = "AGE|TIME", value_parser = units::parse_cutoff_ms)]
    older_than: Option<i64>,
    /// Snapshots that each branch keeps at any age [default: history.expire.min-snapshots-to-keep, or 1]
    #[arg(long, value_name = "N")]
    retain_last: Option<NonZeroUsize>,
    /// Expire this snapshot too, whatever its age; may be repeated
    #[arg(long = "snapshot", value_name = "ID", allow_negative_numbers = true)]
    snapshot_ids: Vec<i64>,
    /// List the files that would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    report: Report,
}

impl ExpireArgs {
    pub(super) async fn run(self, context: &Context) -> Result<(), CliError> {
        let Self { table, older_than, retain_last, snapshot_ids, dry_run, report } = self;
        let retain_last = retain_last.map(usize::from);
        let options = ExpireOptions { older_than_ms: older_than, retain_last, snapshot_ids, dry_run };
        let result = expire(&context.load_table(&table).await?, &options).await?;
        print_result(report, &result, if dry_run { &result.files } else { &[] }, &result.warnings)
    }
}
