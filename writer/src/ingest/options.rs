//! Options for loading files into a table.

use firn_formats::{
    DateOrder, DecimalMark, Encoding, Format, Header, ProgressCallback, ReadOptions, TotalRow,
};

/// How to load inputs. By default each setting is detected from the input, and an ambiguous input is an error.
#[derive(Debug, Clone, Default)]
pub struct IngestOptions {
    /// Whether to add the input's new columns, at any depth, and promote types, in the same commit as the rows.
    pub evolve: bool,
    /// The branch to append to. The default is `main`.
    pub branch: Option<String>,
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

impl IngestOptions {
    pub(super) fn to_read_options(&self) -> ReadOptions {
        ReadOptions {
            format: self.format,
            encoding: self.encoding,
            delimiter: self.delimiter,
            header: self.header,
            date_order: self.date_order,
            decimal_mark: self.decimal_mark,
            nulls: self.nulls.clone(),
            keep_empty_rows: self.keep_empty_rows,
            total_row: self.total_row,
            observer: self.observer.clone(),
        }
    }
}
