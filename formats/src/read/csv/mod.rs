//! Parses a chunk of CSV into columns of untyped fields.

mod records;
mod sniff;

use std::borrow::Cow;
use std::slice::ChunksExact;

use self::records::{FieldBuffer, FieldSpan, RecordSplitter};
pub(super) use self::sniff::CsvLayout;
use super::chunks::Chunk;
use super::options::{ReadOptions, TotalRow};
use super::value_summary::CachedSummary;
use crate::error::{Problem, SplitError};

/// The rows of one chunk.
pub(super) struct CsvBatch<'a> {
    buffer: FieldBuffer<'a>,
    /// In row-major order, with `fields_per_row` for each row.
    fields: Vec<FieldSpan>,
    fields_per_row: usize,
    pub(super) columns: Vec<CsvColumn<'a>>,
    /// The byte offset of each row in the chunk.
    pub(super) row_offsets: Vec<usize>,
    /// The number of skipped rows that `keep_empty_rows` would read as rows of nulls.
    pub(super) empty_row_count: u64,
}

pub(super) struct CsvColumn<'a> {
    pub(super) name: Cow<'a, str>,
    /// The index of the column's field in each row.
    index: usize,
    pub(super) summary: CachedSummary,
}

impl<'a> CsvBatch<'a> {
    pub(super) fn parse(
        chunk: &'a Chunk,
        layout: &'a CsvLayout,
        options: &ReadOptions,
    ) -> Result<Self, SplitError> {
        let text = chunk.validate_text()?;
        let fields_per_row = layout.column_names.len();
        // A row may omit trailing columns that have no name.
        let min_fields =
            layout.column_names.iter().rposition(Option::is_some).map_or(fields_per_row, |last| last + 1);
        let estimated_rows = (chunk.line_count as usize).min(text.len() / fields_per_row.max(1));
        let mut row_offsets = Vec::with_capacity(estimated_rows);
        let mut fields = Vec::with_capacity(estimated_rows * fields_per_row);
        let mut empty_row_count = 0;
        let mut splitter = RecordSplitter::new(chunk, text, layout.dialect);
        while let Some(row_offset) = splitter.read_record(&mut fields)? {
            let first_field = row_offsets.len() * fields_per_row;
            let row = &mut fields[first_field..];
            let buffer = &splitter.buffer;
            if layout.quotes_all_fields {
                row.iter_mut().for_each(|field| *field = field.without_quoted_flag());
            }
            if row.iter().all(|field| !field.is_quoted() && buffer.get(*field).trim_ascii().is_empty()) {
                // In a file with several columns, a blank line is never a row.
                let has_all_fields = row.len() >= fields_per_row;
                if !(has_all_fields && options.keep_empty_rows) {
                    empty_row_count += u64::from(has_all_fields);
                    fields.truncate(first_field);
                    continue;
                }
            }
            if row.len() != fields_per_row {
                let has_extra_values =
                    row.iter().skip(fields_per_row).any(|field| !buffer.get(*field).trim().is_empty());
                if row.len() < min_fields || has_extra_values {
                    let delimiter = layout.dialect.delimiter.into();
                    let problem = Problem::FieldCount { actual: row.len(), expected: min_fields, delimiter };
                    return Err(chunk.locate_problem(row_offset, problem));
                }
                fields.resize(first_field + fields_per_row, FieldSpan::NULL);
            }
            row_offsets.push(row_offset);
        }
        let buffer = splitter.buffer;
        for null_text in &options.nulls {
            for field in fields.iter_mut().filter(|field| buffer.get(**field) == null_text) {
                *field = FieldSpan::NULL;
            }
        }
        let mut batch =
            Self { buffer, fields, fields_per_row, columns: Vec::new(), row_offsets, empty_row_count };
        if chunk.is_last {
            batch.handle_total_row(chunk, options.total_row)?;
        }
        for (index, header_name) in layout.column_names.iter().enumerate() {
            let name =
                header_name.as_deref().map_or_else(|| format!("column_{}", index + 1).into(), Cow::Borrowed);
            let column = CsvColumn { name, index, summary: CachedSummary::default() };
            // A column with no name and no values is omitted: spreadsheets also save columns that are only formatted.
            if header_name.is_some() || batch.cells(&column).flatten().any(|cell| !cell.trim().is_empty()) {
                batch.columns.push(column);
            }
        }
        Ok(batch)
    }

    /// Applies `action` if the last row has a label such as `Total` and then a number. As data, it would double sums.
    fn handle_total_row(&mut self, chunk: &Chunk, action: Option<TotalRow>) -> Result<(), SplitError> {
        const LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];
        let Some(&row_offset) = self.row_offsets.last() else { return Ok(()) };
        let first_field = self.fields.len() - self.fields_per_row;
        let fields = self.fields[first_field..].iter().filter(|field| !field.is_null());
        let mut cells = fields.map(|field| self.buffer.get(*field).trim());
        let label = cells.find(|cell| !cell.is_empty()).unwrap_or_default();
        let is_total = LABELS.iter().any(|word| word.eq_ignore_ascii_case(label.trim_end_matches(':')))
            && cells.any(|cell| cell.bytes().any(|byte| byte.is_ascii_digit()));
        match action {
            None if is_total => {
                return Err(chunk.locate_problem(row_offset, Problem::TotalRow { label: label.into() }));
            }
            Some(TotalRow::Skip) if is_total => {
                self.fields.truncate(first_field);
                self.row_offsets.pop();
            }
            _ => {}
        }
        Ok(())
    }

    /// The text of `column` in each row. `None` is null.
    pub(super) fn cells(&self, column: &CsvColumn) -> CellIterator<'_> {
        let rows = self.fields.chunks_exact(self.fields_per_row);
        CellIterator { buffer: &self.buffer, rows, column_index: column.index }
    }
}

/// A named type rather than `map` with a closure, which the compiler does not inline here.
#[derive(Clone)]
pub(super) struct CellIterator<'b> {
    buffer: &'b FieldBuffer<'b>,
    rows: ChunksExact<'b, FieldSpan>,
    column_index: usize,
}

impl<'b> Iterator for CellIterator<'b> {
    type Item = Option<&'b str>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let field = self.rows.next()?[self.column_index];
        Some(if field.is_null() { None } else { Some(self.buffer.get(field)) })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rows.size_hint()
    }
}

impl ExactSizeIterator for CellIterator<'_> {}
