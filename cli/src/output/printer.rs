//! Prints streams of record batches in any [`RowFormat`], to standard output or a file.

use std::path::{Path, PathBuf};
use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use firn_formats::write::{WriteError, encode_csv, encode_csv_header, encode_jsonl, format_rows};
use futures::{Stream, StreamExt, TryStreamExt};
use tokio::task::JoinSet;

use super::format::{RowFormat, is_arrow_file};
use super::sink::Sink;
use super::table::{TableFormatter, TerminalSize};
use super::terminal::{format_count, print_hint, print_status};
use super::{arrow_ipc, progress};
use crate::error::CliError;
use crate::escape::escape_multiline;

const DEFAULT_MAX_TERMINAL_ROWS: usize = 100;

/// The options of a command that prints rows.
#[derive(Debug, Default, clap::Args)]
pub(crate) struct RowArgs {
    /// How to print the rows [default: table, or by the extension of --output]
    #[arg(long, value_enum, ignore_case = true)]
    pub(crate) format: Option<RowFormat>,
    /// Write the rows to this .csv, .jsonl, .parquet or .arrow file, which is replaced atomically
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// The maximum number of rows that a table shows on a terminal; the rest are counted [default: 100]
    #[arg(long, value_name = "N|all", value_parser = parse_max_rows)]
    pub(crate) max_rows: Option<usize>,
}

pub(crate) fn parse_max_rows(text: &str) -> Result<usize, &'static str> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(usize::MAX);
    }
    text.parse().map_err(|_| "give a number of rows, or all")
}

pub(crate) struct Printer {
    pub(crate) format: RowFormat,
    pub(crate) max_rows: usize,
    /// The prefix of a setting's name in hints: `--` for an option, `.` in the shell, `None` if it cannot be set.
    pub(crate) setting_prefix: Option<&'static str>,
    sink: Sink,
    /// The number of rows printed, or `None` before the first result.
    printed_rows: Option<u64>,
}

impl Printer {
    pub(crate) fn new(args: &RowArgs) -> Result<Self, CliError> {
        let (format, sink) = match args.output.as_deref().filter(|path| *path != Path::new("-")) {
            Some(path) => (RowFormat::for_path(path, args.format)?, Sink::create(path)?),
            None => (args.format.unwrap_or(RowFormat::Table), Sink::Stdout),
        };
        if format.is_binary() && sink.is_terminal() {
            return Err(CliError::usage(format_args!(
                "{format} is binary, and would garble the terminal; write a file, as in `-o rows.{format}`"
            )));
        }
        Ok(Self {
            format,
            max_rows: args.max_rows.unwrap_or(DEFAULT_MAX_TERMINAL_ROWS),
            setting_prefix: Some("--"),
            sink,
            printed_rows: None,
        })
    }

    fn is_file_output(&self) -> bool {
        self.sink.name().is_some()
    }

    pub(crate) fn has_printed(&self) -> bool {
        self.printed_rows.is_some()
    }

    /// Whether the output is a table on standard output, which may be mixed with other text.
    pub(crate) fn is_human_readable(&self) -> bool {
        self.format == RowFormat::Table && !self.is_file_output()
    }

    /// Prints `batches` as they arrive, and returns the row count. If `total_rows` is known, rows that a terminal
    /// would not show are not read.
    pub(crate) async fn print<E: Into<CliError>>(
        &mut self,
        schema: &Schema,
        batches: impl Stream<Item = Result<RecordBatch, E>>,
        total_rows: Option<u64>,
    ) -> Result<u64, CliError> {
        let format = self.format;
        if self.printed_rows.is_some()
            && (format.is_binary() || format == RowFormat::Csv && self.is_file_output())
        {
            return Err(CliError::usage(format_args!(
                "{format} output can contain only one result; run each query by itself"
            )));
        }
        let mut row_count = 0;
        // Printing blocks, so yield between batches to let the signal handler cancel it.
        let batches = batches.then(async |batch| {
            tokio::task::yield_now().await;
            batch
        });
        let batches = batches.map_err(Into::into).inspect_ok(|batch| {
            row_count += batch.num_rows() as u64;
            progress::add_rows(batch.num_rows() as u64);
        });
        match format {
            RowFormat::Table => row_count = self.print_table(schema, batches, total_rows).await?,
            RowFormat::Csv => self.print_encoded(encode_csv_header(schema), encode_csv, batches).await?,
            RowFormat::Jsonl => self.print_encoded(Vec::new(), encode_jsonl, batches).await?,
            RowFormat::Arrow => {
                let ipc_schema = arrow_ipc::replace_view_types(schema);
                let is_file_format = self.sink.name().is_some_and(is_arrow_file);
                let target_schema = ipc_schema.clone();
                let batches =
                    map_in_parallel(batches, move |batch| arrow_ipc::cast_from_views(batch, target_schema));
                arrow_ipc::write_ipc(&ipc_schema, batches, is_file_format, &mut self.sink).await?;
            }
            RowFormat::Parquet => {
                let write = |bytes: Vec<u8>| self.sink.write(&bytes);
                firn_writer::data::export_parquet(&arrow_ipc::replace_view_types(schema), batches, write)
                    .await?;
            }
            RowFormat::Null => {
                batches.try_for_each(|_| async { Ok(()) }).await?;
                self.sink.write(format!("{row_count}\n").as_bytes())?;
            }
        }
        *self.printed_rows.get_or_insert_default() += row_count;
        Ok(row_count)
    }

    /// [`Printer::print`] for [`RowFormat::Null`], which counts each partition without merging them.
    pub(crate) async fn print_count<E: Into<CliError> + Send + 'static>(
        &mut self,
        partitions: Vec<impl Stream<Item = Result<RecordBatch, E>> + Send + 'static>,
    ) -> Result<u64, CliError> {
        let row_count = count_rows(partitions).await?;
        *self.printed_rows.get_or_insert_default() += row_count;
        self.sink.write(format!("{row_count}\n").as_bytes()).map(|()| row_count)
    }

    /// Renames the temporary output file, if there is one, to its final path.
    pub(crate) fn finish(self) -> Result<(), CliError> {
        let Some(name) = self.sink.name().map(|name| name.display().to_string()) else { return Ok(()) };
        let Some(row_count) = self.printed_rows else {
            return Err(CliError::new(format_args!(
                "the statements ran, but none is a query, so {name} was not written"
            )));
        };
        self.sink.finish()?;
        print_status(format_args!("Wrote {} to {name}", format_count(row_count, "row")));
        Ok(())
    }

    async fn print_table(
        &mut self,
        schema: &Schema,
        batches: impl Stream<Item = Result<RecordBatch, CliError>>,
        total_rows: Option<u64>,
    ) -> Result<u64, CliError> {
        let terminal = TerminalSize::from_stdout().filter(|_| !self.is_file_output());
        let max_rows = if terminal.is_some() { self.max_rows as u64 } else { u64::MAX };
        let columns =
            schema.fields().iter().map(|field| (field.name().as_str(), field.data_type().is_numeric()));
        let mut table = TableFormatter::for_rows(columns, terminal);
        let mut batches = pin!(batches);
        let mut row_count = 0;
        while (row_count <= max_rows || total_rows.is_none())
            && let Some(batch) = batches.try_next().await?
        {
            let visible_rows = max_rows.saturating_sub(row_count).min(batch.num_rows() as u64);
            if visible_rows > 0 {
                for row in format_rows(&batch.slice(0, visible_rows as usize))? {
                    self.sink.write(table.push(row).as_bytes())?;
                }
            }
            row_count += batch.num_rows() as u64;
        }
        let row_count = total_rows.filter(|_| row_count > max_rows).unwrap_or(row_count);
        self.sink.write(table.finish().as_bytes())?;
        let column_count = schema.fields().len();
        let visible_columns = table.visible_column_count();
        let print_truncation_hint = |part: &str, setting: &str| {
            let suggestion =
                self.setting_prefix.map(|prefix| format!("; for the rest, use {prefix}{setting}"));
            print_hint(&format!("Showing {part}{}", suggestion.unwrap_or_default()));
        };
        if row_count > max_rows {
            print_truncation_hint(&format!("the first {}", format_count(max_rows, "row")), "max-rows all");
        }
        if visible_columns < column_count {
            print_truncation_hint(&format!("{visible_columns} of {column_count} columns"), "format jsonl");
        } else if table.has_truncated_values() {
            print_truncation_hint("the start of long values", "format jsonl");
        }
        Ok(row_count)
    }

    async fn print_encoded(
        &mut self,
        mut header: Vec<u8>,
        encode: fn(&RecordBatch) -> Result<Vec<u8>, WriteError>,
        batches: impl Stream<Item = Result<RecordBatch, CliError>>,
    ) -> Result<(), CliError> {
        let mut encoded = pin!(map_in_parallel(batches, move |batch| Ok(encode(batch)?)));
        let is_terminal = self.sink.is_terminal();
        let mut print = |text: &[u8]| {
            if is_terminal {
                self.sink.write(escape_multiline(&String::from_utf8_lossy(text)).as_bytes())
            } else {
                self.sink.write(text)
            }
        };
        // The header is deferred until the first batch, so that a query that fails immediately prints nothing.
        while let Some(text) = encoded.try_next().await? {
            print(&std::mem::take(&mut header))?;
            print(&text)?;
        }
        print(&header)
    }
}

/// Prints rows to standard output, as part of a report.
pub(crate) async fn print_rows<E: Into<CliError>>(
    format: RowFormat,
    schema: SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch, E>>,
) -> Result<(), CliError> {
    let mut printer = Printer::new(&RowArgs { format: Some(format), ..RowArgs::default() })?;
    printer.setting_prefix = None;
    printer.print(&schema, batches, None).await.map(drop).or_else(CliError::ignore_broken_pipe)
}

/// Consumes each partition in a separate task, and returns the total row count.
pub(crate) async fn count_rows<E: Into<CliError> + Send + 'static>(
    partitions: Vec<impl Stream<Item = Result<RecordBatch, E>> + Send + 'static>,
) -> Result<u64, CliError> {
    // Dropping the set, as cancellation does, aborts its tasks.
    let mut tasks = JoinSet::new();
    for batches in partitions {
        tasks.spawn(batches.try_fold(0, |row_count, batch| {
            progress::add_rows(batch.num_rows() as u64);
            std::future::ready(Ok(row_count + batch.num_rows() as u64))
        }));
    }
    let mut row_count = 0;
    while let Some(result) = tasks.join_next().await {
        row_count += result?.map_err(Into::into)?;
    }
    Ok(row_count)
}

/// Applies `convert` to several batches in parallel, and preserves their order.
fn map_in_parallel<T: Send + 'static>(
    batches: impl Stream<Item = Result<RecordBatch, CliError>>,
    convert: impl FnOnce(&RecordBatch) -> Result<T, CliError> + Clone + Send + 'static,
) -> impl Stream<Item = Result<T, CliError>> {
    let spawn_task = move |batch| {
        let convert = convert.clone();
        let task = tokio::spawn(async move { convert(&batch) });
        async { task.await? }
    };
    batches.map_ok(spawn_task).try_buffered(2 * get_worker_count())
}

/// Returns the number of worker threads, which `--threads` sets.
pub(crate) fn get_worker_count() -> usize {
    tokio::runtime::Handle::current().metrics().num_workers()
}
