//! Encodes Arrow record batches as CSV or JSON Lines.
//!
//! Each function encodes one batch independently of the others, so a caller can encode batches in parallel and
//! concatenate the results. Nested values and variants are JSON, geometries and geographies are WKT, binary values are
//! hexadecimal, and dates and times are ISO 8601.
//!
//! ```
//! use arrow::array::record_batch;
//! use firn_formats::write::{encode_csv, encode_csv_header, encode_jsonl};
//!
//! let batch = record_batch!(("id", Int64, [1, 2]), ("name", Utf8, [Some("a,b"), None]))?;
//! assert_eq!(encode_csv_header(&batch.schema()), b"id,name\n");
//! assert_eq!(encode_csv(&batch)?, b"1,\"a,b\"\n2,\n");
//! assert_eq!(encode_jsonl(&batch.slice(1, 1))?, b"{\"id\":2,\"name\":null}\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Encoding has two steps: a loop that is specific to the type formats each column into a `StringBuffer`, and a
// `RowFormatter` then interleaves the buffers into rows.
mod column;
mod primitive;
mod quoting;
mod row_formatter;
mod string_buffer;

use arrow::array::{Array, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, Schema};
use arrow::error::ArrowError;
use firn_compute::{geo, variant};
use firn_spec::ErrorKind;
use firn_spec::arrow::UUID_EXTENSION;

use self::column::{format_column, format_json_members};
use self::quoting::TextFormat;
use self::row_formatter::RowFormatter;
use self::string_buffer::StringBuffer;

type Result<T, E = WriteError> = std::result::Result<T, E>;

/// The number of rows whose formatted columns stay in the CPU cache until they are interleaved.
const CHUNK_ROWS: usize = 1024;

/// A value could not be formatted as text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// Arrow could not cast or display a column.
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// A variant is corrupt.
    #[error(transparent)]
    Variant(#[from] variant::Error),
    /// A geometry or geography is not valid WKB.
    #[error(transparent)]
    Geo(#[from] geo::Error),
}

impl WriteError {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Arrow(_) => ErrorKind::Other,
            Self::Variant(error) => error.kind(),
            Self::Geo(error) => error.kind(),
        }
    }
}

/// Encodes each row as a JSON object on one line, including null fields. NaN and the infinities are strings.
///
/// # Errors
/// If a variant or a geometry is corrupt, or Arrow cannot display a value.
pub fn encode_jsonl(batch: &RecordBatch) -> Result<Vec<u8>, WriteError> {
    encode_in_chunks(batch, |chunk, output| {
        let columns = format_json_members(chunk.schema_ref().fields(), chunk.columns())?;
        let suffix = if columns.is_empty() { "{}\n" } else { "}\n" };
        RowFormatter { columns, suffix, null_rows: None }.append_rows(chunk.num_rows(), output);
        Ok(())
    })
}

/// Encodes the field names as the header line for [`encode_csv`].
pub fn encode_csv_header(schema: &Schema) -> Vec<u8> {
    let fields = schema.fields();
    let names = StringBuffer::build(fields.len(), None, "", |index, output| {
        output.extend_from_slice(fields[index].name().as_bytes());
    });
    let names = quoting::quote_csv(names, None);
    let mut line = (0..names.len()).map(|index| names.get(index)).collect::<Vec<_>>().join(&b',');
    line.push(b'\n');
    line
}

/// Encodes the rows as CSV, without a header. As in PostgreSQL and DuckDB, a null is an empty field and an empty
/// string is `""`.
///
/// # Errors
/// If a variant or a geometry is corrupt, or Arrow cannot display a value.
pub fn encode_csv(batch: &RecordBatch) -> Result<Vec<u8>, WriteError> {
    let fields = batch.schema_ref().fields();
    // CSV readers skip an empty row, so an all-null row gets `""` in the first column where that can only mean null.
    let marker_index = fields.iter().position(|field| !can_be_empty(field));
    let null_fields = (0..fields.len()).map(|index| if marker_index == Some(index) { "\"\"" } else { "" });
    let null_row = null_fields.collect::<Vec<_>>().join(",") + "\n";
    encode_in_chunks(batch, |chunk, output| {
        let mut columns = Vec::with_capacity(fields.len());
        for (field, array) in fields.iter().zip(chunk.columns()) {
            let separator = if columns.is_empty() { "" } else { "," };
            columns.push((separator.into(), format_column(field, array, TextFormat::Csv)?));
        }
        let row_validity = compute_row_validity(chunk);
        let null_rows = row_validity.as_ref().map(|validity| (validity, null_row.as_str()));
        RowFormatter { columns, suffix: "\n", null_rows }.append_rows(chunk.num_rows(), output);
        Ok(())
    })
}

/// Formats every value without quoting, for display. Yields one vector for each row, with `None` for a null.
///
/// # Errors
/// If a variant or a geometry is corrupt, or Arrow cannot display a value.
pub fn format_rows(
    batch: &RecordBatch,
) -> Result<impl Iterator<Item = Vec<Option<String>>> + use<>, WriteError> {
    let mut columns = Vec::with_capacity(batch.num_columns());
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        columns.push((format_column(field, array, TextFormat::Unquoted)?, array.logical_nulls()));
    }
    Ok((0..batch.num_rows()).map(move |row| {
        let get_cell = |(strings, nulls): &(StringBuffer, Option<NullBuffer>)| {
            let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            is_valid.then(|| String::from_utf8_lossy(strings.get(row)).into_owned())
        };
        columns.iter().map(get_cell).collect()
    }))
}

fn encode_in_chunks(
    batch: &RecordBatch,
    append_chunk: impl Fn(&RecordBatch, &mut Vec<u8>) -> Result<()>,
) -> Result<Vec<u8>> {
    let row_count = batch.num_rows();
    let mut output = Vec::new();
    for start in (0..row_count).step_by(CHUNK_ROWS) {
        append_chunk(&batch.slice(start, CHUNK_ROWS.min(row_count - start)), &mut output)?;
        if start == 0 {
            // The first chunk gives an estimate of the total size.
            output.reserve(output.len() * (row_count - 1) / CHUNK_ROWS);
        }
    }
    Ok(output)
}

/// Whether `""` can be a non-null value of `field`.
fn can_be_empty(field: &Field) -> bool {
    let is_primitive = field.data_type().is_primitive() || *field.data_type() == DataType::Boolean;
    !is_primitive && field.extension_type_name() != Some(UUID_EXTENSION)
}

/// Returns a bitmap in which a row is null if all of its values are, or `None` if some column has no nulls.
fn compute_row_validity(batch: &RecordBatch) -> Option<NullBuffer> {
    let (first, others) = batch.columns().split_first()?;
    let mut validity = first.logical_nulls()?.into_inner();
    for array in others {
        validity = &validity | array.logical_nulls()?.inner();
    }
    Some(NullBuffer::new(validity))
}

#[cfg(test)]
mod tests;
