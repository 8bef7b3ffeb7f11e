//! Warnings about rows and columns that are read without an error, but perhaps not as intended.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};

use firn_spec::{ColumnPath, FieldId, Schema, Type, Warning, WarningKind};
use foldhash::HashSet;

use super::chunks::Chunk;
use super::csv::CsvBatch;
use super::locale_format::{is_null_marker, normalize_number};
use super::value_summary::is_number_or_temporal;
use crate::OptionHint;

/// The maximum number of warnings about specific rows, for each input.
pub(super) const MAX_ROW_WARNINGS: usize = 5;

/// A warning about an input. It displays as its message, followed by its hint.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputWarning {
    /// The kind and the message.
    pub warning: Warning,
    /// The change of options that resolves the warning, if there is one.
    pub hint: Option<OptionHint>,
}

impl InputWarning {
    pub(super) fn new(message: impl Into<String>, hint: Option<OptionHint>) -> Self {
        Self { warning: Warning::new(WarningKind::Input, message), hint }
    }

    pub(super) fn with_input_name(self, input_name: &str) -> Self {
        Self::new(format!("{input_name}: {}", self.warning), self.hint)
    }
}

impl Display for InputWarning {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.hint {
            Some(hint) => write!(f, "{}; {hint}", self.warning),
            None => write!(f, "{}", self.warning),
        }
    }
}

/// Returns a warning for each of `inferred_string_columns` that looks like numbers or dates, with the value that
/// made it a string.
pub(super) fn explain_string_columns(
    batch: &CsvBatch,
    chunk: &Chunk,
    inferred_string_columns: &HashSet<String>,
) -> Vec<InputWarning> {
    let columns = batch.columns.iter().filter(|column| inferred_string_columns.contains(&*column.name));
    let warnings = columns.filter_map(|column| {
        let cells = batch.cells(column).enumerate().filter_map(|(row, cell)| Some((row, cell?.trim())));
        let cells = cells.filter(|(_, text)| !is_null_marker(text));
        let ((row, value), suffix, hint) = match find_formatted_number(cells.clone()) {
            // Every chunk of such a column would repeat the warning.
            Some(_) if !chunk.is_first => return None,
            Some(cell) if normalize_number(cell.1).by_format == [None, None] => {
                (cell, "; to load numbers, write them in plain digits, with no unit", None)
            }
            Some(cell) => (cell, ", which may be a number", Some(OptionHint::DecimalMark)),
            None => (find_non_numeric_outlier(cells)?, ", though it contains numbers or dates", None),
        };
        let excerpt = &value[..value.floor_char_boundary(60)];
        let line = chunk.find_line(batch.row_offsets[row]);
        let message =
            format!("{} became a string because of {excerpt:?} on line {line}{suffix}", column.name);
        Some(InputWarning::new(message, hint))
    });
    warnings.take(MAX_ROW_WARNINGS).collect()
}

/// A row index and the text in that row.
type IndexedCell<'a> = (usize, &'a str);

/// Whether `text` consists of digits, like a postal code or a telephone number, for which a string is expected.
fn is_digit_code(text: &str) -> bool {
    text.trim_start_matches('+').bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns the first of very few other values among numbers or dates, such as a unit or the label of a total.
fn find_non_numeric_outlier<'a>(cells: impl Iterator<Item = IndexedCell<'a>>) -> Option<IndexedCell<'a>> {
    const MAX_OUTLIERS: usize = 3;
    let mut outliers = Vec::new();
    let mut typed_count = 0;
    for (row, text) in cells {
        if is_number_or_temporal(text) {
            typed_count += 1;
        } else if !is_digit_code(text) {
            outliers.push((row, text));
            if outliers.len() > MAX_OUTLIERS {
                return None;
            }
        }
    }
    if typed_count > outliers.len() { outliers.first().copied() } else { None }
}

/// Returns the first value such as `$5`, `1,200` or `１２`, if the first rows have no other text than numbers.
fn find_formatted_number<'a>(cells: impl Iterator<Item = IndexedCell<'a>>) -> Option<IndexedCell<'a>> {
    const SAMPLE_ROWS: usize = 100;
    let convert_full_width = |c: char| match c {
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(c) - 0xFEE0) as u8),
        _ => c,
    };
    let mut first_match = None;
    for (row, text) in cells.take(SAMPLE_ROWS) {
        if is_number_or_temporal(text) || is_digit_code(text) {
            continue;
        }
        let without_unit: String =
            text.chars().map(convert_full_width).filter(|c| !"$€£¥₹%".contains(*c)).collect();
        if normalize_number(without_unit.trim()).by_format == [None, None] {
            return None;
        }
        first_match.get_or_insert((row, text));
    }
    first_match
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ColumnWarningKind {
    /// A new column was omitted because it has only nulls.
    Omitted,
    /// JSON objects or arrays were read into a string column.
    NestedAsText,
    /// JSON numbers or booleans were read into this string column.
    ScalarsAsText(FieldId),
}

impl ColumnWarningKind {
    /// Returns the warnings for reading the raw JSON `values` into the string column `field_id`.
    pub(super) fn detect_in_string_column(
        values: &[(usize, &str)],
        field_id: FieldId,
    ) -> impl Iterator<Item = Self> + use<> {
        let mut nested = None;
        let mut scalars = None;
        for (_, text) in values {
            match text.as_bytes().first() {
                Some(b'"' | b'n') | None => {}
                Some(b'{' | b'[') => nested = Some(Self::NestedAsText),
                Some(_) => scalars = Some(Self::ScalarsAsText(field_id)),
            }
        }
        nested.into_iter().chain(scalars)
    }
}

/// The paths of the columns that each kind of warning applies to.
#[derive(Clone, Default)]
pub(super) struct ColumnWarnings(BTreeMap<ColumnWarningKind, BTreeSet<String>>);

impl ColumnWarnings {
    pub(super) fn add(&mut self, kind: ColumnWarningKind, column: &ColumnPath) {
        self.0.entry(kind).or_default().insert(column.to_string());
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (kind, columns) in other.0 {
            self.0.entry(kind).or_default().extend(columns);
        }
    }

    /// Formats the warnings. Numbers and booleans cause none in a column that is a string in `declared_schema`.
    pub(super) fn into_warnings(self, declared_schema: Option<&Schema>) -> Vec<InputWarning> {
        let is_declared_string = |id| {
            declared_schema.and_then(|schema| schema.field(id)).is_some_and(|field| field.ty == Type::String)
        };
        let mut warnings = Vec::new();
        for (kind, columns) in self.0 {
            let columns = format_column_list(&columns);
            let message = match kind {
                ColumnWarningKind::Omitted => {
                    format!("did not add {columns}: a column is added once a value implies its type")
                }
                ColumnWarningKind::NestedAsText => {
                    format!("objects or arrays were stored as JSON text in {columns}, of type string")
                }
                ColumnWarningKind::ScalarsAsText(id) if is_declared_string(id) => continue,
                ColumnWarningKind::ScalarsAsText(_) => format!(
                    "{columns} became a string because no other type represents all its values; its numbers and \
                     booleans are stored as text"
                ),
            };
            warnings.push(InputWarning::new(message, None));
        }
        warnings
    }
}

fn format_column_list(columns: &BTreeSet<String>) -> String {
    const MAX_LISTED: usize = 20;
    let listed = columns.iter().take(MAX_LISTED).map(String::as_str).collect::<Vec<_>>().join(", ");
    if columns.len() > MAX_LISTED {
        format!("{listed} and {} more", columns.len() - MAX_LISTED)
    } else {
        listed
    }
}
