//! Options for reading inputs, and progress reporting.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

pub use encoding_rs::Encoding;

/// How to read inputs. By default each setting is detected from the input, and an ambiguous input is an error.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// The format of every input. By default it is detected from each input's first bytes and its name.
    pub format: Option<Format>,
    /// The encoding of text that has no byte-order mark. The default is UTF-8.
    pub encoding: Option<&'static Encoding>,
    /// The ASCII character between the fields of a CSV file.
    pub delimiter: Option<u8>,
    /// The position of the header in a CSV file.
    pub header: Header,
    /// How to parse a date such as `01/02/2024`.
    pub date_order: Option<DateOrder>,
    /// How to parse a number such as `1,234`.
    pub decimal_mark: Option<DecimalMark>,
    /// CSV field values that mean null in any column.
    pub nulls: Vec<String>,
    /// Whether an empty CSV row is read as a row of nulls. By default it is skipped.
    pub keep_empty_rows: bool,
    /// What to do if the last row of a CSV file is labelled as a total. By default that is an error.
    pub total_row: Option<TotalRow>,
    /// Called with the progress after each batch.
    pub observer: Option<ProgressCallback>,
}

/// The format of an input. Any of them may be compressed with gzip.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Delimited text.
    Csv,
    /// JSON objects: JSON Lines, concatenated objects, or an array of objects.
    Json,
    /// Parquet or GeoParquet.
    Parquet,
    /// An Arrow IPC file or stream.
    Arrow,
}

impl Format {
    pub(super) fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Json)
    }
}

/// The position of the header in a CSV file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Header {
    /// Detect it: the first row that is not a title.
    #[default]
    Find,
    /// This line number, from 1. The preceding lines are ignored.
    Line(u64),
    /// There is no header. The fields are the columns of the target schema, in order.
    Absent,
}

/// What to do with a last CSV row that has numbers after a label such as `Total`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TotalRow {
    /// Read it as data.
    Keep,
    /// Skip it.
    Skip,
}

/// The order of day and month in a date such as `01/02/2024`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    /// That date is 2024-02-01.
    DayFirst,
    /// That date is 2024-01-02.
    MonthFirst,
}

/// The decimal separator of numbers. The other character may separate thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`.
    Point,
    /// `1.234,5`.
    Comma,
}

/// The progress of one pass over the inputs. Inference and decoding are separate passes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// Whether this pass only infers types or formats, and produces no rows.
    pub is_survey: bool,
    /// The number of input bytes read, before decompression.
    pub bytes_done: u64,
    /// The total size of the inputs, unless one is a stream of unknown length.
    pub bytes_total: Option<u64>,
    /// The number of rows read.
    pub rows: u64,
}

/// A function that is called with the [`Progress`] after each batch.
#[derive(Clone)]
pub struct ProgressCallback(pub(super) Arc<dyn Fn(Progress) + Send + Sync>);

impl ProgressCallback {
    /// Wraps `callback`, which must not block.
    pub fn new(callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self(Arc::new(callback))
    }
}

impl Debug for ProgressCallback {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("ProgressCallback")
    }
}
