//! Formats rows as a table of aligned columns, one page at a time so that memory use is bounded.

mod layout;

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

use self::layout::ELLIPSIS;
pub(super) use self::layout::TerminalSize;
use super::style::TextStyle;
use crate::escape::escape_line;

const PAGE_ROWS: usize = 1000;
const PAGE_BYTES: usize = 4 << 20;
/// The limit on padding when the output is not a terminal. A wider value is still printed in full.
const MAX_PADDED_WIDTH: usize = 120;
const NULL: &str = "NULL";

struct TableColumn {
    /// The display width of the column's name or of its widest value so far.
    content_width: usize,
    /// Numbers are right-aligned, and never truncated.
    is_numeric: bool,
}

/// `None` is a null.
type Row = Vec<Option<String>>;

pub(super) struct TableFormatter {
    columns: Vec<TableColumn>,
    header: Row,
    terminal: Option<TerminalSize>,
    /// Whether to hide columns and truncate values that do not fit the terminal, instead of wrapping them.
    can_truncate: bool,
    has_truncated_values: bool,
    /// The widths of the visible columns, or `None` before the header is written.
    widths: Option<Vec<usize>>,
    page: Vec<Row>,
    page_bytes: usize,
}

impl TableFormatter {
    /// Creates a table for query results from each column's name and whether it is numeric.
    pub(super) fn for_rows<'a>(
        columns: impl Iterator<Item = (&'a str, bool)>,
        terminal: Option<TerminalSize>,
    ) -> Self {
        let (header, columns) = columns
            .map(|(name, is_numeric)| (escape_line(name).into_owned(), is_numeric))
            .map(|(name, is_numeric)| {
                (Some(name.clone()), TableColumn { content_width: name.width(), is_numeric })
            })
            .unzip();
        Self {
            columns,
            header,
            terminal,
            can_truncate: true,
            has_truncated_values: false,
            widths: None,
            page: Vec::new(),
            page_bytes: 0,
        }
    }

    pub(super) fn for_report(header: &[&str], terminal: Option<TerminalSize>) -> Self {
        Self { can_truncate: false, ..Self::for_rows(header.iter().map(|name| (*name, false)), terminal) }
    }

    /// Adds a row. Returns the text of the page if that is now full, and otherwise an empty string.
    pub(super) fn push(&mut self, mut row: Row) -> String {
        row.resize(self.columns.len(), Some(String::new()));
        for (column, cell) in self.columns.iter_mut().zip(&mut row) {
            if let Some(Cow::Owned(escaped)) = cell.as_deref().map(escape_line) {
                *cell = Some(escaped);
            }
            let text = cell.as_deref().unwrap_or(NULL);
            column.content_width = column.content_width.max(text.width());
            self.page_bytes += text.len();
        }
        self.page.push(row);
        if self.page.len() < PAGE_ROWS && self.page_bytes < PAGE_BYTES {
            String::new()
        } else {
            self.flush_page()
        }
    }

    /// Returns the last page and the bottom border.
    pub(super) fn finish(&mut self) -> String {
        self.flush_page() + &self.format_border()
    }

    pub(super) fn visible_column_count(&self) -> usize {
        self.widths.as_ref().map_or(0, Vec::len)
    }

    pub(super) fn has_truncated_values(&self) -> bool {
        self.has_truncated_values
    }

    /// Formats and clears the buffered rows. If the column widths changed, the header is repeated.
    fn flush_page(&mut self) -> String {
        let widths = match self.terminal {
            Some(terminal) => terminal.compute_column_widths(&self.columns, self.can_truncate),
            None => self.columns.iter().map(|column| column.content_width.min(MAX_PADDED_WIDTH)).collect(),
        };
        let max_lines = match self.terminal {
            Some(terminal) if self.can_truncate && self.widths.is_none() => {
                terminal.compute_max_row_lines(&self.page, &widths)
            }
            Some(_) if self.can_truncate => 1,
            _ => usize::MAX,
        };
        let mut text = String::new();
        if self.widths.as_ref() != Some(&widths) {
            if self.widths.is_some() {
                text += &self.format_border();
            }
            self.widths = Some(widths);
            text += &self.format_border();
            self.write_row(&self.header, TextStyle::Bold, max_lines.max(3), &mut text);
            text += &self.format_border();
        }
        for row in std::mem::take(&mut self.page) {
            self.has_truncated_values |= self.write_row(&row, TextStyle::Normal, max_lines, &mut text);
        }
        self.page_bytes = 0;
        text
    }

    fn has_hidden_columns(&self) -> bool {
        self.visible_column_count() < self.columns.len()
    }

    fn format_border(&self) -> String {
        let widths = self.widths.iter().flatten().copied().chain(self.has_hidden_columns().then_some(1));
        let border: String = widths.map(|width| format!("+{}", "-".repeat(width + 2))).collect();
        format!("{}\n", self.apply_style(TextStyle::Dim, &(border + "+")))
    }

    /// Appends `row` to `text`, and returns whether a value was truncated.
    fn write_row(&self, row: &Row, style: TextStyle, max_lines: usize, text: &mut String) -> bool {
        let widths = self.widths.as_deref().unwrap_or_default();
        let mut remainders: Vec<_> =
            row[..widths.len()].iter().map(|cell| cell.as_deref().unwrap_or(NULL)).collect();
        let separator = self.apply_style(TextStyle::Dim, "|");
        let mut is_truncated = false;
        for line in 1.. {
            for (((rest, cell), column), width) in
                remainders.iter_mut().zip(row).zip(&self.columns).zip(widths)
            {
                let is_last = line == max_lines;
                let segment = layout::take_line(rest, self.terminal.map_or(usize::MAX, |_| *width), is_last);
                is_truncated |= matches!(segment, Cow::Owned(_));
                let padding = width.saturating_sub(segment.width());
                let left_padding = if column.is_numeric { padding } else { 0 };
                text.push_str(&separator);
                text.extend(std::iter::repeat_n(' ', left_padding + 1));
                text.push_str(
                    &self.apply_style(if cell.is_some() { style } else { TextStyle::Dim }, &segment),
                );
                text.extend(std::iter::repeat_n(' ', padding - left_padding + 1));
            }
            if self.has_hidden_columns() {
                text.extend([&separator, " ", &self.apply_style(TextStyle::Dim, ELLIPSIS), " "]);
            }
            text.extend([&separator, "\n"]);
            if remainders.iter().all(|rest| rest.is_empty()) {
                break;
            }
        }
        is_truncated
    }

    fn apply_style<'a>(&self, style: TextStyle, text: &'a str) -> Cow<'a, str> {
        if self.terminal.is_some() {
            style.to_console_style().apply_to(text).to_string().into()
        } else {
            text.into()
        }
    }
}
