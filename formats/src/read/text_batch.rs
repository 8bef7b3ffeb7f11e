//! Rows of a text input that are divided into columns, but not yet typed.

use super::csv::CsvBatch;
use super::json::JsonColumn;

pub(super) enum TextBatch<'a> {
    Csv(CsvBatch<'a>),
    /// The records, and the byte offset of each in its chunk.
    Json(JsonColumn<'a>, Vec<usize>),
}

impl TextBatch<'_> {
    /// The byte offset of each row in its chunk.
    pub(super) fn row_offsets(&self) -> &[usize] {
        match self {
            Self::Csv(csv) => &csv.row_offsets,
            Self::Json(_, row_offsets) => row_offsets,
        }
    }
}
