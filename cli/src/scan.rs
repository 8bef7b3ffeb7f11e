//! `firn scan`: prints a table's rows. It uses the reader directly unless an expression needs the SQL engine.

use std::process::ExitCode;
use std::time::Instant;

use firn_catalog::Table;
use firn_reader::{Scan, ScanMetrics};
use firn_spec::sql::{parse_filter, parse_terms};
use firn_spec::{At, Schema};
use firn_sql::{Output, Session};
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;

use crate::context::Context;
use crate::error::CliError;
use crate::output::{
    Printer, Report, RowArgs, RowFormat, count_rows, format_count, format_size, get_worker_count,
    print_library_warning, print_status, progress,
};
use crate::script::Script;
use crate::signals::cancel_on_any_signal;

const EXAMPLES: &str = "\
Examples:
  firn scan events --columns id,user.name --where \"day >= '2024-01-01'\" --limit 10
  firn scan events --at 2024-01-31T12:00:00Z -o january.parquet
  firn scan s3://lake/db/events --where \"payload:kind::string = 'click'\" --explain";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct ScanArgs {
    /// A table's name, directory or URL, or a metadata file
    table: String,
    /// Only these columns, nested fields or variant paths
    #[arg(short, long, value_name = "A,B.C")]
    columns: Option<String>,
    /// Only the rows for which this SQL condition is true
    #[arg(short = 'w', long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    filter: Option<String>,
    /// Read the table as of a snapshot ID, a branch, a tag or a time
    #[arg(long, value_name = "SNAPSHOT|REF|TIME", allow_negative_numbers = true)]
    at: Option<String>,
    /// The maximum number of rows
    #[arg(short = 'n', long, value_name = "N", allow_negative_numbers = true)]
    limit: Option<usize>,
    /// Run the scan, and report what it read and skipped instead of its rows
    #[arg(long, conflicts_with = "output")]
    explain: bool,
    #[command(flatten)]
    rows: RowArgs,
}

impl ScanArgs {
    pub(crate) async fn run(self, context: &Context) -> Result<ExitCode, CliError> {
        if self.explain && !matches!(self.rows.format, None | Some(RowFormat::Table | RowFormat::Jsonl)) {
            return Err(CliError::usage("--explain prints a report; use --format table or --format jsonl"));
        }
        // The printer creates a temporary file, so the signal handlers are installed first.
        cancel_on_any_signal(self.print_result(context)).await
    }

    async fn print_result(&self, context: &Context) -> Result<ExitCode, CliError> {
        let mut printer = Printer::new(&self.rows)?;
        printer.max_rows = self.rows.max_rows.or(self.limit).unwrap_or(printer.max_rows);
        let started = Instant::now();
        let (rows, metrics) = self.execute_scan(context, &mut printer).await?;
        if self.explain {
            let totals = ScanReport { metrics, rows, seconds: started.elapsed().as_secs_f64() };
            totals.print(Report::new(printer.format == RowFormat::Jsonl))?;
        } else if printer.is_human_readable() {
            print_status(format_count(rows, "row"));
        }
        printer.finish().map(|()| ExitCode::SUCCESS)
    }

    async fn execute_scan(
        &self,
        context: &Context,
        printer: &mut Printer,
    ) -> Result<(u64, ScanMetrics), CliError> {
        let table = context.load_table(&self.table).await?;
        let at = self.at.as_deref().map(|text| At::parse(text, table.metadata())).unwrap_or_default();
        self.check_column_separators(table.metadata().current_schema())?;
        match self.build_reader_scan(&table, &at) {
            Some(scan) => self.scan_with_reader(scan, printer).await,
            None => {
                self.scan_with_sql(&Session::new(context.catalog().await?.clone()), &table, &at, printer)
                    .await
            }
        }
    }

    /// Rejects `--columns "id name"`. SQL reads it as `id AS name`, which prints one column under the other's name.
    fn check_column_separators(&self, schema: &Schema) -> Result<(), CliError> {
        let is_column =
            |word: &&str| schema.fields().iter().any(|field| field.name.eq_ignore_ascii_case(word));
        let Some(list) = self.columns.as_ref().filter(|list| !list.contains(['"', '\'', '`'])) else {
            return Ok(());
        };
        for item in list.split(',') {
            let words: Vec<_> = item.split_whitespace().collect();
            if words.len() > 1 && words.iter().all(is_column) {
                return Err(CliError::usage(format_args!(
                    "put commas between the columns: {}",
                    words.join(",")
                )));
            }
        }
        Ok(())
    }

    /// Returns `None` if `--columns` or `--where` needs the SQL engine.
    fn build_reader_scan(&self, table: &Table, at: &At) -> Option<Scan> {
        let mut scan = Scan::new(table.stored()).at(at.clone());
        if let Some(text) = &self.columns {
            scan = scan.select(parse_terms(text).ok()?);
        }
        if let Some(text) = &self.filter {
            scan = scan.filter(parse_filter(text).ok()?);
        }
        if let Some(limit) = self.limit {
            scan = scan.limit(limit);
        }
        Some(scan)
    }

    async fn scan_with_sql(
        &self,
        session: &Session,
        table: &Table,
        at: &At,
        printer: &mut Printer,
    ) -> Result<(u64, ScanMetrics), CliError> {
        let columns = self.columns.as_deref();
        let filter = self.filter.as_deref();
        let outcome = match session.scan(table, at, columns, filter, self.limit).await {
            Ok(outcome) => outcome,
            // The error's position does not identify the option, so plan again without `--where` to find out.
            Err(error) => {
                let (error, name, text) = match session.scan(table, at, columns, None, None).await {
                    Ok(_) => (error, "--where", filter),
                    Err(error) => (error, "--columns", columns),
                };
                return Err(CliError::from(error).with_snippet(&Script::new(name, text.unwrap_or_default())));
            }
        };
        outcome.warnings.iter().for_each(print_library_warning);
        let Output::Rows(mut batches) = outcome.output else {
            return Err(CliError::usage("--columns and --where must make a query"));
        };
        let rows = if self.explain {
            batches.by_ref().try_fold(0, async |rows, batch| Ok(rows + batch.num_rows() as u64)).await?
        } else {
            printer.print(&batches.schema(), &mut batches, None).await?
        };
        let mut totals = ScanMetrics::default();
        for metrics in batches.metrics() {
            totals += metrics;
        }
        Ok((rows, totals))
    }

    async fn scan_with_reader(
        &self,
        scan: Scan,
        printer: &mut Printer,
    ) -> Result<(u64, ScanMetrics), CliError> {
        let plan = scan.plan().await?;
        plan.warnings().iter().for_each(print_library_warning);
        if let Some(row_count) = plan.row_count() {
            progress::set_total_rows(row_count);
        }
        let partitions = || plan.partitions(get_worker_count());
        let rows = match (self.explain, printer.format) {
            (true, _) => count_rows(partitions()).await?,
            (false, RowFormat::Null) => printer.print_count(partitions()).await?,
            (false, _) => printer.print(&plan.schema(), plan.stream(), plan.row_count()).await?,
        };
        Ok((rows, plan.metrics()))
    }
}

#[derive(Serialize)]
struct ScanReport {
    rows: u64,
    #[serde(flatten)]
    metrics: ScanMetrics,
    seconds: f64,
}

impl ScanReport {
    fn print(&self, report: Report) -> Result<(), CliError> {
        if report.is_jsonl() {
            return report.print_json(self);
        }
        let metrics = &self.metrics;
        let build_row =
            |label: &str, read: u64, skipped: u64| vec![label.into(), read.to_string(), skipped.to_string()];
        let rows = [
            build_row("manifests", metrics.manifests_read, metrics.manifests_skipped),
            build_row("data files", metrics.files_read, metrics.files_skipped),
            build_row("row groups", metrics.row_groups_read, metrics.row_groups_skipped),
            vec!["bytes".into(), format_size(metrics.bytes_read), format_size(metrics.bytes_skipped)],
            vec!["delete files".into(), metrics.delete_files_read.to_string()],
            vec!["rows".into(), metrics.rows_read.to_string()],
        ];
        report.print_table(&["", "read", "skipped"], rows)?;
        report.print_text(format_args!(
            "{} returned in {:.3} s",
            format_count(self.rows, "row"),
            self.seconds
        ))
    }
}
