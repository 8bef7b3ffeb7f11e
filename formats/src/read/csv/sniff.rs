//! Detects the dialect and the header row of a CSV file.

use csv_nose::{Quote, SampleSize, Sniffer};
use firn_spec::{Field, find_by_name};
use foldhash::HashSet;

use super::records::{CsvDialect, FieldSpan, RecordSplitter};
use crate::error::{Problem, SplitError};
use crate::read::chunks::{Chunk, ChunkReader};
use crate::read::hive_partition::PartitionValues;
use crate::read::locale_format::is_null_marker;
use crate::read::options::{Header, ReadOptions};
use crate::read::value_summary::is_number_or_temporal;

const CANDIDATE_DELIMITERS: &[u8] = b",;\t|";
const SAMPLE_ROWS: usize = 40;
const SAMPLE_BYTES: usize = 16 << 10;

pub(in crate::read) struct CsvLayout {
    pub(in crate::read) dialect: CsvDialect,
    /// `None` for a column whose header field is blank.
    pub(super) column_names: Vec<Option<String>>,
    /// Whether every field is quoted, in which case `""` is null.
    pub(super) quotes_all_fields: bool,
    /// The line number of the header, if the lines above it were detected as a title and skipped.
    pub(in crate::read) header_line_after_title: Option<u64>,
}

struct SampleRow {
    /// The byte offsets in the preview. `end` is after the line terminator.
    start: usize,
    end: usize,
    cells: Vec<SampleCell>,
}

struct SampleCell {
    text: String,
    is_quoted: bool,
}

impl SampleRow {
    /// The trimmed text of the cells that are not blank.
    fn values(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| cell.text.trim()).filter(|value| !value.is_empty())
    }

    /// The number of cells up to the last one that is not blank.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.text.trim().is_empty()).map_or(0, |last| last + 1)
    }

    /// Returns the first value that is a number or a date, and so is unlikely to be a column name. A year counts
    /// only as the first value, because years are common names for the other columns.
    fn find_data_value(&self) -> Option<&str> {
        let is_year = |value: &str| value.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
        let is_data =
            |&(index, value): &(usize, &str)| is_number_or_temporal(value) && !(index > 0 && is_year(value));
        self.values().enumerate().find(is_data).map(|(_, value)| value)
    }

    fn has_space_after_each_delimiter(&self) -> bool {
        self.cells.iter().skip(1).all(|cell| !cell.is_quoted && cell.text.starts_with(' '))
    }
}

impl CsvLayout {
    /// Detects the layout, and advances `chunks` to the first data row.
    pub(in crate::read) fn sniff(
        chunks: &mut ChunkReader,
        declared_fields: &[Field],
        partition_values: &PartitionValues,
        options: &ReadOptions,
    ) -> Result<Self, SplitError> {
        let explicit_delimiter = skip_preamble(chunks, options)?;
        let preview = chunks.peek_lines()?;
        let text = preview.validate_text()?;
        // UTF-16 with no byte-order mark can be valid UTF-8, but has NUL characters.
        if text.lines().next().is_some_and(|line| line.contains('\0')) {
            return Err(preview.locate_problem(0, Problem::Encoding("UTF-8")));
        }
        let delimiter = explicit_delimiter.unwrap_or_else(|| detect_delimiter(text));
        let mut dialect = CsvDialect { delimiter, skips_initial_space: false };
        let mut rows = read_sample(&preview, text, dialect)?;
        if options.header != Header::Absent
            && rows
                .iter()
                .find(|row| row.cells.len() > 1)
                .is_some_and(SampleRow::has_space_after_each_delimiter)
        {
            dialect.skips_initial_space = true;
            rows = read_sample(&preview, text, dialect)?;
        }
        let mut layout = Self {
            dialect,
            column_names: Vec::new(),
            quotes_all_fields: false,
            header_line_after_title: None,
        };
        let Some(first_row) = rows.first() else { return Ok(layout) };
        let header = match options.header {
            Header::Absent => {
                // A file with fewer fields than the schema omits the columns that its path provides.
                let omits_partition_columns = first_row.cells.len() < declared_fields.len();
                for field in declared_fields {
                    if !(omits_partition_columns && partition_values.contains_key(&field.name)) {
                        layout.column_names.push(Some(field.name.clone()));
                    }
                }
                layout.column_names.resize(layout.column_names.len().max(first_row.cells.len()), None);
                return Ok(layout);
            }
            Header::Line(_) => first_row,
            Header::Find => find_header(&preview, &rows, declared_fields)?,
        };
        let mut seen_names = HashSet::default();
        if let Some(duplicate) = header.values().find(|name| !seen_names.insert(*name)) {
            let reason = format!("the header names {duplicate:?} twice; rename one");
            return Err(preview.build_syntax_error(header.start, reason));
        }
        for cell in &header.cells {
            let name = cell.text.trim();
            layout.column_names.push((!name.is_empty()).then(|| name.to_string()));
        }
        if header.start != first_row.start {
            layout.header_line_after_title = Some(preview.find_line(header.start));
        }
        // Quotes around a simple name, which needs none, indicate that the writer quotes unconditionally.
        let is_simple_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        layout.quotes_all_fields = header.values().any(is_simple_name)
            && rows.iter().flat_map(|row| &row.cells).all(|cell| cell.is_quoted);
        chunks.skip_bytes(header.end);
        Ok(layout)
    }

    /// Returns the delimiter, unless the file has only one column.
    pub(in crate::read) fn find_used_delimiter(&self) -> Option<u8> {
        (self.column_names.len() > 1).then_some(self.dialect.delimiter)
    }
}

/// Skips the lines above an explicit header line, or Excel's `sep=;` line. Returns the delimiter that `options` or
/// that line specifies.
fn skip_preamble(chunks: &mut ChunkReader, options: &ReadOptions) -> Result<Option<u8>, SplitError> {
    let preview = chunks.peek_lines()?;
    let text = preview.validate_text()?;
    let line_terminator = if text.contains('\n') { '\n' } else { '\r' };
    let mut lines = text.split_inclusive(line_terminator);
    let first_line = lines.clone().next().unwrap_or_default();
    let excel_delimiter = match first_line.trim_end_matches(['\r', '\n']).as_bytes() {
        [b's', b'e', b'p', b'=', delimiter] => Some(*delimiter),
        _ => None,
    };
    let skipped_lines = match options.header {
        Header::Line(line) => line.saturating_sub(1) as usize,
        _ => usize::from(excel_delimiter.is_some()),
    };
    chunks.skip_bytes(lines.by_ref().take(skipped_lines).map(str::len).sum());
    if matches!(options.header, Header::Line(_)) && lines.next().is_none() {
        let reason =
            format!("the header line {} is not among the first lines of the input", skipped_lines + 1);
        return Err(Problem::Malformed(reason).into());
    }
    match options.delimiter.or(excel_delimiter) {
        Some(b'"' | b'\n' | b'\r' | 0x80..) => {
            let reason = "the delimiter must be an ASCII character other than a quote or a line terminator";
            Err(Problem::Unsupported(reason.into()).into())
        }
        delimiter => Ok(delimiter),
    }
}

fn detect_delimiter(text: &str) -> u8 {
    let sample = &text.as_bytes()[..text.floor_char_boundary(SAMPLE_BYTES)];
    let candidates: Vec<_> =
        CANDIDATE_DELIMITERS.iter().filter(|delimiter| sample.contains(delimiter)).collect();
    match *candidates {
        [] => b',',
        [delimiter] => *delimiter,
        _ => {
            let mut sniffer = Sniffer::new();
            sniffer.sample_size(SampleSize::Records(SAMPLE_ROWS)).quote(Quote::Some(b'"'));
            match sniffer.sniff_bytes(sample) {
                Ok(metadata) if CANDIDATE_DELIMITERS.contains(&metadata.dialect.delimiter) => {
                    metadata.dialect.delimiter
                }
                _ => b',',
            }
        }
    }
}

/// Reads the first rows that are not blank. An error after the first row ends the sample, because the preview may
/// end within a record; the full read reports a real error.
fn read_sample(preview: &Chunk, text: &str, dialect: CsvDialect) -> Result<Vec<SampleRow>, SplitError> {
    let mut splitter = RecordSplitter::new(preview, text, dialect);
    let mut rows = Vec::new();
    while rows.len() < SAMPLE_ROWS {
        let mut spans = Vec::new();
        let start = match splitter.read_record(&mut spans) {
            Ok(Some(start)) => start,
            Err(error) if rows.is_empty() => return Err(error),
            _ => break,
        };
        let build_cell = |span: FieldSpan| SampleCell {
            text: splitter.buffer.get(span).into(),
            is_quoted: span.is_quoted(),
        };
        let row =
            SampleRow { start, end: splitter.offset, cells: spans.into_iter().map(build_cell).collect() };
        if row.width() > 0 {
            rows.push(row);
        }
    }
    Ok(rows)
}

/// Returns the row in which over half of the values are declared column names, or else the first row after any title.
fn find_header<'r>(
    preview: &Chunk,
    rows: &'r [SampleRow],
    declared_fields: &[Field],
) -> Result<&'r SampleRow, SplitError> {
    let first_wide_index = find_row_after_title(rows).unwrap_or(0);
    let has_wide_title = detect_wide_title(&rows[first_wide_index..]);
    let default_index = first_wide_index + usize::from(has_wide_title == Some(true));

    let exact_names: HashSet<_> = declared_fields.iter().map(|field| field.name.as_str()).collect();
    let is_column_name = |value: &&str| {
        exact_names.contains(value)
            || find_by_name(declared_fields, value, |field| &field.name).is_ok_and(|field| field.is_some())
    };
    let rows_without_data =
        rows[default_index + 1..].iter().take_while(|row| row.find_data_value().is_none());
    let candidates = &rows[..default_index + 1 + rows_without_data.count()];
    let match_counts = candidates.iter().map(|row| (row.values().filter(is_column_name).count(), row));
    // Reversed, so that the first row wins a tie.
    if let Some((match_count, row)) = match_counts.rev().max_by_key(|(match_count, _)| *match_count)
        && 2 * match_count > row.values().count()
    {
        return Ok(row);
    }

    let header = &rows[default_index];
    let line = preview.find_line(header.start);
    let problem = if has_wide_title.is_none() {
        Problem::AmbiguousHeader { lines: [line, preview.find_line(rows[default_index + 1].start)] }
    } else if let Some(value) = header.find_data_value() {
        Problem::DataInHeader { line, value: value.into() }
    } else {
        return Ok(header);
    };
    Err(SplitError::at_line(line, problem))
}

/// Returns whether the first row is a title although it is as wide as the data, or `None` if that is ambiguous. Such
/// a title has a blank line after it and contains a number or a date, and the next row is the header of a column of
/// numbers or dates. The case is ambiguous if only one of the last two conditions is true.
fn detect_wide_title(rows: &[SampleRow]) -> Option<bool> {
    let [first, second, data_rows @ ..] = rows else { return Some(false) };
    let is_separated =
        first.end < second.start && data_rows.first().is_some_and(|third| third.start == second.end);
    if !is_separated || second.find_data_value().is_some() || second.width() < first.width() {
        return Some(false);
    }
    let is_name = |text: &str| text.contains(char::is_alphabetic) && !is_null_marker(text);
    let second_is_header = second.cells.iter().enumerate().any(|(column, cell)| {
        let values = data_rows.iter().filter_map(|row| Some(row.cells.get(column)?.text.trim()));
        let mut values = values.filter(|text| !is_null_marker(text)).peekable();
        is_name(cell.text.trim()) && values.peek().is_some() && values.all(is_number_or_temporal)
    });
    let first_has_data = first.values().any(is_number_or_temporal);
    (second_is_header == first_has_data).then_some(second_is_header)
}

/// Returns the index of the first row that is as wide as the data and has few blank cells, if the rows before it are
/// recognizable as a title.
fn find_row_after_title(rows: &[SampleRow]) -> Option<usize> {
    let mut widths: Vec<_> = rows[rows.len() / 2..].iter().map(SampleRow::width).collect();
    widths.sort_unstable();
    let median_width = widths[widths.len() / 2];
    let is_full =
        |row: &SampleRow| row.width() >= median_width && 4 * (row.values().count() + 1) > 3 * row.width();
    let is_comment = |row: &SampleRow| row.cells[0].text.starts_with("# ");
    let index = rows.iter().position(|row| is_full(row) && !is_comment(row))?;

    let header = &rows[index];
    let previous = &rows[index.checked_sub(1)?];
    let precedes_data = rows[index + 1..].iter().any(|row| row.find_data_value().is_some());
    let follows_blank_line = previous.end < header.start;
    let follows_padded_title = previous.cells.len() == header.cells.len() && previous.width() == 1;
    let is_header =
        header.find_data_value().is_none() && (precedes_data || follows_blank_line || follows_padded_title);
    is_header.then_some(index)
}
