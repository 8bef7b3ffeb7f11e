//! `firn compact`.

use firn_spec::Names;
use firn_spec::sql::parse_filter;
use firn_writer::maintain::{CompactOptions, compact};

use super::{print_result, units};
use crate::context::Context;
use crate::error::CliError;
use crate::output::{Report, print_library_warning};
use crate::script::Script;
use crate::signals::cancel_on_any_signal;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  firn compact events --dry-run
  firn compact events --where \"region = 'eu'\" --target-file-size 256MB")]
pub(crate) struct CompactArgs {
    /// A table's name, directory or URL
    table: String,
    /// Consider only files that may contain a row for which this SQL condition is true
    #[arg(long = "where", value_name = "EXPR")]
    filter: Option<String>,
    /// The branch to compact [default: main]
    #[arg(long)]
    branch: Option<String>,
    /// The target size of a data file, such as 128MB [default: the table's write.target-file-size-bytes]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    target_file_size: Option<u64>,
    /// Also rewrite every file that contains values of dropped columns, so that `expire` deletes them
    #[arg(long)]
    purge_dropped: bool,
    /// Report what would be rewritten, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    report: Report,
}

impl CompactArgs {
    pub(super) async fn run(self, context: &Context) -> Result<(), CliError> {
        let Self { table, filter, branch, target_file_size, purge_dropped, dry_run, report } = self;
        let table = context.load_table(&table).await?;
        let filter = {
            let names = Names::for_table(table.metadata(), table.metadata().current_schema());
            let bound = filter.as_ref().map(|text| parse_filter(text)?.bind(&names)).transpose();
            names.take_warnings().iter().for_each(print_library_warning);
            let source = Script::new("--where", filter.unwrap_or_default());
            bound.map_err(|error| CliError::from(error).with_snippet(&source))?.unwrap_or_default()
        };
        let options = CompactOptions { branch, filter, target_file_size, purge_dropped, dry_run };
        let result = cancel_on_any_signal(async { Ok(compact(&table, &options).await?) }).await?;
        print_result(report, &result, &[], &result.warnings)
    }
}
