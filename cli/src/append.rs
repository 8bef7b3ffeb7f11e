//! `firn append`: loads files into a table, in one commit.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use firn_catalog::Error as CatalogError;
use firn_evolution::{DifferenceKind, diff};
use firn_spec::sql::type_to_sql;
use firn_spec::{Schema, TableMetadata};
use firn_writer::Error as WriterError;
use firn_writer::ingest::{
    DateOrder, DecimalMark, Destination, Encoding, Format, Header, IngestOptions, Input, OptionHint,
    OptionName, Progress, ProgressCallback, TotalRow, append_files,
};
use indicatif::ProgressBar;

use crate::context::{Context, parse_table_name};
use crate::error::CliError;
use crate::escape::escape_line;
use crate::output::{format_count, print_library_warning, print_status, print_warning, progress};
use crate::signals::cancel_on_any_signal;

const EXAMPLES: &str = "\
Examples:
  firn append events events.csv --create
  firn append events 2024-*.jsonl.gz --evolve
  unzip -p orders.zip | firn append sales.orders - --date-order day-first";

const TEXT_HEADING: &str = "For what a text file leaves ambiguous";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A table's name, directory or URL
    table: String,
    /// Parquet, CSV, JSON or Arrow files, gzipped or not; - or none is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// If the table does not exist, create it with the columns of the input
    #[arg(long)]
    create: bool,
    /// Add new columns and widen types, in the same commit as the rows
    #[arg(long)]
    evolve: bool,
    /// A property of the table that --create makes, such as format-version=3
    #[arg(long = "table-property", value_name = "KEY=VALUE", requires = "create", value_parser = parse_property)]
    table_properties: Vec<(String, String)>,
    /// Append to this branch instead of main
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The format of the input [default: by its first bytes and its name]
    #[arg(long, ignore_case = true, value_parser = build_choice_parser(&[
        ("csv", Format::Csv), ("json", Format::Json), ("jsonl", Format::Json),
        ("parquet", Format::Parquet), ("arrow", Format::Arrow),
    ]))]
    format: Option<Format>,
    /// Such as windows-1252 or shift_jis [default: by the byte-order mark, else UTF-8]
    #[arg(long, help_heading = TEXT_HEADING, value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    /// The character between fields, or "tab" [default: a comma, semicolon, tab or bar]
    #[arg(long, help_heading = TEXT_HEADING, value_name = "CHAR", value_parser = parse_delimiter)]
    delimiter: Option<u8>,
    /// The line that names the columns [default: the first that is not a title]
    #[arg(long, help_heading = TEXT_HEADING, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    header_line: Option<u64>,
    /// No line names the columns; the fields are in the table's order
    #[arg(long, help_heading = TEXT_HEADING, conflicts_with = "header_line")]
    no_header: bool,
    /// How to read 01/02/2024
    #[arg(long, help_heading = TEXT_HEADING, value_name = "ORDER", ignore_case = true, value_parser = build_choice_parser(&[
        ("day-first", DateOrder::DayFirst), ("month-first", DateOrder::MonthFirst),
    ]))]
    date_order: Option<DateOrder>,
    /// How to read 1,234 and 1.234
    #[arg(long, help_heading = TEXT_HEADING, value_name = "MARK", ignore_case = true, value_parser = build_choice_parser(&[
        ("point", DecimalMark::Point), ("comma", DecimalMark::Comma),
    ]))]
    decimal: Option<DecimalMark>,
    /// A CSV field that means null in any column; may be repeated
    #[arg(long = "null", help_heading = TEXT_HEADING, value_name = "TEXT", allow_hyphen_values = true)]
    nulls: Vec<String>,
    /// Load an empty CSV row as a row of nulls, instead of skipping it
    #[arg(long, help_heading = TEXT_HEADING)]
    keep_empty_rows: bool,
    /// What to do with a last CSV row that starts with "Total"
    #[arg(long, help_heading = TEXT_HEADING, value_name = "ACTION", ignore_case = true, value_parser = build_choice_parser(&[
        ("skip", TotalRow::Skip), ("keep", TotalRow::Keep),
    ]))]
    total_row: Option<TotalRow>,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result<ExitCode, CliError> {
        let started = Instant::now();
        let destination = self.resolve_destination(context).await?;
        let inputs = self.list_inputs()?;
        let options = self.build_options();
        let append =
            async { append_files(&destination, inputs, &options).await.map_err(convert_append_error) };
        let result = cancel_on_any_signal(append).await?;

        for warning in &result.warnings {
            match result.find_hint(warning) {
                Some(hint) => print_warning(format_args!("{warning}; {}", format_hint(hint))),
                None => print_library_warning(warning),
            }
        }
        let metadata = result.table.metadata();
        match &destination {
            Destination::Table(old_table) => {
                print_schema_changes(metadata, old_table.metadata().current_schema())
            }
            Destination::New { name, .. } => {
                print_status(format_args!("Created table {name}"));
                print_schema_changes(metadata, &Schema::new(Vec::new()));
            }
        }
        let rows = format_count(result.rows, "row");
        let seconds = started.elapsed().as_secs_f64();
        print_status(format_args!("Appended {rows} to {} in {seconds:.2} s", self.table));
        Ok(ExitCode::SUCCESS)
    }

    fn list_inputs(&self) -> Result<Vec<Input>, CliError> {
        let is_stdin = |path: &PathBuf| path == Path::new("-");
        let open_stdin = || {
            // A progress bar would overwrite the rows that the user types.
            if io::stdin().is_terminal() {
                progress::stop();
            }
            Input::stream("standard input", io::stdin())
        };
        if self.files.is_empty() {
            if io::stdin().is_terminal() {
                return Err(CliError::usage("name the files to append, or pipe rows to standard input"));
            }
            return Ok(vec![open_stdin()]);
        }
        if self.files.iter().filter(|path| is_stdin(path)).count() > 1 {
            return Err(CliError::usage("standard input can be read only once; give - once"));
        }
        Ok(self
            .files
            .iter()
            .map(|path| if is_stdin(path) { open_stdin() } else { Input::file(path) })
            .collect())
    }

    async fn resolve_destination(&self, context: &Context) -> Result<Destination, CliError> {
        match (context.find_table(&self.table).await?, parse_table_name(&self.table)?) {
            (Ok(table), _) => {
                if !self.table_properties.is_empty() {
                    print_warning(format_args!("{} exists, so it keeps its properties", self.table));
                }
                Ok(Destination::Table(table))
            }
            (Err(CatalogError::NoSuchTable { .. }), Some(name)) if self.create => {
                let properties = self.table_properties.iter().cloned().collect();
                Ok(Destination::New { catalog: context.catalog().await?.clone(), name, properties })
            }
            (Err(error @ CatalogError::NoSuchTable { .. }), Some(_)) => {
                Err(CliError::from(error).with_hint("to make it from the input, add --create"))
            }
            (Err(error), None) if self.create => Err(CliError::from(error)
                .with_hint("--create takes a name, and puts the table in the catalog or under --warehouse")),
            (Err(error), _) => Err(error.into()),
        }
    }

    fn build_options(&self) -> IngestOptions {
        IngestOptions {
            evolve: self.evolve,
            branch: self.branch.clone(),
            format: self.format,
            encoding: self.encoding,
            delimiter: self.delimiter,
            header: if self.no_header {
                Header::Absent
            } else {
                self.header_line.map_or(Header::Find, Header::Line)
            },
            date_order: self.date_order,
            decimal_mark: self.decimal,
            nulls: self.nulls.clone(),
            keep_empty_rows: self.keep_empty_rows,
            total_row: self.total_row,
            observer: io::stderr().is_terminal().then(|| {
                ProgressCallback::new(|current| progress::update(|bar| draw_progress(bar, current)))
            }),
        }
    }
}

/// Replaces the library's hint, which names a field of `IngestOptions`, by one that names the command's option.
fn convert_append_error(error: WriterError) -> CliError {
    if let WriterError::Ingest(error) = &error
        && let Some(hint) = error.hint()
    {
        return CliError::new(error.format_without_hint()).with_hint(format_hint(hint));
    }
    error.into()
}

fn format_hint(hint: OptionHint) -> String {
    match hint {
        OptionHint::AddColumn => "pass --evolve to add it".into(),
        OptionHint::Encoding => "name its encoding, as in --encoding windows-1252".into(),
        OptionHint::DateOrder => "pass --date-order day-first or --date-order month-first".into(),
        OptionHint::DecimalMark => "pass --decimal point or --decimal comma".into(),
        OptionHint::HeaderLines(first, second) => {
            format!("pass --header-line {first} or --header-line {second}")
        }
        OptionHint::NoHeaderOrLine(line) => {
            format!("pass --no-header if the file has no header, or --header-line {line} if this is it")
        }
        OptionHint::HeaderLine => "--header-line chooses another".into(),
        OptionHint::DelimiterOrHeaderLine => {
            "if the file is being misread, pass --delimiter or --header-line".into()
        }
        OptionHint::TotalRow => "pass --total-row skip or --total-row keep".into(),
        OptionHint::KeepEmptyRows => "--keep-empty-rows loads them as nulls".into(),
        OptionHint::Unset(name) if let Some(flag) = find_flag(name) => {
            format!("leave out {flag}, or pass --format if the input is being misread")
        }
        other => other.to_string(),
    }
}

fn find_flag(name: OptionName) -> Option<&'static str> {
    match name {
        OptionName::Encoding => Some("--encoding"),
        OptionName::DateOrder => Some("--date-order"),
        OptionName::DecimalMark => Some("--decimal"),
        OptionName::Delimiter => Some("--delimiter"),
        OptionName::HeaderLine => Some("--header-line"),
        OptionName::NoHeader => Some("--no-header"),
        OptionName::Nulls => Some("--null"),
        OptionName::KeepEmptyRows => Some("--keep-empty-rows"),
        OptionName::TotalRow => Some("--total-row"),
        _ => None,
    }
}

fn draw_progress(bar: &ProgressBar, current: Progress) {
    let stage = if current.is_survey { "Examining" } else { "Appending" };
    if bar.prefix() != stage {
        let template = match current.bytes_total {
            Some(_) => "{prefix} {wide_bar} {bytes}/{total_bytes}, {msg}, {eta} left",
            None => "{prefix} {spinner} {bytes}, {msg}, {bytes_per_sec}",
        };
        progress::set_template(bar, template);
        bar.set_length(current.bytes_total.unwrap_or_default());
        bar.reset();
        bar.set_prefix(stage);
    }
    bar.set_position(current.bytes_done);
    bar.set_message(format_count(indicatif::HumanCount(current.rows), "row"));
}

/// Prints the fields that were added or promoted since `old_schema`.
fn print_schema_changes(metadata: &TableMetadata, old_schema: &Schema) {
    let new_schema = metadata.current_schema();
    for difference in diff(metadata, old_schema, new_schema) {
        let format_type = |schema: &Schema| {
            let field = difference.field_id.and_then(|id| schema.field(id));
            field.map(|field| type_to_sql(&field.ty)).unwrap_or_default()
        };
        let name = difference.name.as_deref().unwrap_or_default();
        print_status(escape_line(&match difference.kind {
            DifferenceKind::Add | DifferenceKind::Restore => {
                format!("  + {name} {}", format_type(new_schema))
            }
            DifferenceKind::Type => {
                format!("  ~ {name} {} -> {}", format_type(old_schema), format_type(new_schema))
            }
            _ => format!("  ~ {difference}"),
        }));
    }
}

fn build_choice_parser<T: Copy + Send + Sync>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    let find_value = |text: String| {
        choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text)).map(|(_, value)| *value)
    };
    PossibleValuesParser::new(choices.iter().map(|(name, _)| name))
        .try_map(move |text| find_value(text).ok_or("no such choice"))
}

fn parse_property(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("use a name such as utf-16le, windows-1252 or shift_jis")
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] => Ok(*byte),
        _ => Err("give one ASCII character, or the word tab"),
    }
}
