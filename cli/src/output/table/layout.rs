//! Fits a table to the terminal: column widths, wrapping and truncation.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{Row, TableColumn};

pub(super) const ELLIPSIS: &str = "…";
/// A column is hidden instead of being made narrower than this.
const MIN_COLUMN_WIDTH: usize = 12;
/// The width of each column's border and padding.
const COLUMN_OVERHEAD: usize = 3;
/// The lines that are not data rows: the borders, the header, the row count and the prompt.
const RESERVED_LINES: usize = 7;

#[derive(Clone, Copy)]
pub(crate) struct TerminalSize {
    width: usize,
    height: usize,
}

impl TerminalSize {
    /// `None` unless standard output is a terminal.
    pub(crate) fn from_stdout() -> Option<Self> {
        let terminal = console::Term::stdout();
        let (height, width) = terminal.is_term().then(|| terminal.size())?;
        Some(Self { width: width.into(), height: height.into() })
    }

    /// Returns the widths of the leading columns that fit, or of all columns unless `can_hide`. The widest columns
    /// shrink first.
    pub(super) fn compute_column_widths(self, columns: &[TableColumn], can_hide: bool) -> Vec<usize> {
        let capped_width = |column: &TableColumn, cap: usize| {
            if column.is_numeric { column.content_width } else { column.content_width.min(cap) }
        };
        let fits = |visible_count: usize, cap: usize| {
            let ellipsis_width = if visible_count < columns.len() { COLUMN_OVERHEAD + 1 } else { 0 };
            columns[..visible_count]
                .iter()
                .map(|column| capped_width(column, cap) + COLUMN_OVERHEAD)
                .sum::<usize>()
                + ellipsis_width
                < self.width
        };
        let mut visible_count = columns.len();
        if can_hide {
            let max_count = columns.len().min(self.width);
            visible_count = (1..=max_count)
                .rfind(|visible_count| fits(*visible_count, MIN_COLUMN_WIDTH))
                .unwrap_or(1)
                .min(columns.len());
        }
        let cap =
            (MIN_COLUMN_WIDTH..self.width).rfind(|cap| fits(visible_count, *cap)).unwrap_or(MIN_COLUMN_WIDTH);
        columns[..visible_count].iter().map(|column| capped_width(column, cap)).collect()
    }

    /// Returns the largest limit on the lines of a wrapped row at which all `rows` fit on the screen.
    pub(super) fn compute_max_row_lines(self, rows: &[Row], widths: &[usize]) -> usize {
        let count_lines = |(cell, width): (&Option<String>, &usize)| {
            cell.as_deref().map_or(1, |text| text.width().div_ceil(*width.max(&1)))
        };
        let line_counts: Vec<_> =
            rows.iter().map(|row| row.iter().zip(widths).map(count_lines).fold(1, usize::max)).collect();
        let available_lines = self.height.saturating_sub(RESERVED_LINES);
        (1..=available_lines)
            .rfind(|limit| line_counts.iter().map(|lines| lines.min(limit)).sum::<usize>() <= available_lines)
            .unwrap_or(1)
    }
}

/// Removes from `rest` and returns the next line of at most `width` columns. If `is_last`, it consumes all of
/// `rest`, and the result is `Cow::Owned` exactly if it was truncated.
pub(super) fn take_line<'a>(rest: &mut &'a str, width: usize, is_last: bool) -> Cow<'a, str> {
    if rest.len() <= width || measure_fitting_prefix(rest, width) == rest.len() {
        return std::mem::take(rest).into();
    }
    if is_last {
        let text = std::mem::take(rest);
        return [&text[..measure_fitting_prefix(text, width - 1)], ELLIPSIS].concat().into();
    }
    let first_grapheme_length = rest.graphemes(true).next().map_or(0, str::len);
    let end = measure_fitting_prefix(rest, width).max(first_grapheme_length);
    let word_boundary = rest[..end].rfind([' ', ',']).map(|index| index + 1).filter(|index| *index > end / 2);
    let line;
    (line, *rest) = rest.split_at(word_boundary.unwrap_or(end));
    line.into()
}

/// Returns the byte length of the longest prefix of graphemes that fits in `width` columns.
fn measure_fitting_prefix(text: &str, width: usize) -> usize {
    let mut used_width = 0;
    let overflows = |(_, grapheme): &(usize, &str)| {
        used_width += grapheme.width();
        used_width > width
    };
    text.grapheme_indices(true).find(overflows).map_or(text.len(), |(index, _)| index)
}
