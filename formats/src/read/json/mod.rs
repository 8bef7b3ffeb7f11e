//! Parses a chunk of JSON objects into columns of raw text, so that numbers keep all of their digits.

mod column;
mod non_finite;
mod raw_value;

use firn_spec::quote_string;

pub(super) use self::column::{JsonColumn, SparseValues};
use self::raw_value::{describe_error, find_error_offset};
pub(super) use self::raw_value::{for_each_entry, unquote};
use super::byte_scanner::ByteScanner;
use super::chunks::Chunk;
use crate::error::SplitError;

/// The limit on rows times fields in a batch. It bounds the memory for records that have few of many keys.
const MAX_BATCH_CELLS: usize = 4 << 20;

/// Skips whitespace and the punctuation of an enclosing array.
fn skip_record_separators(text: &[u8], offset: usize) -> usize {
    let is_separator = |byte: &&u8| byte.is_ascii_whitespace() || matches!(byte, b',' | b'[' | b']');
    offset + text[offset..].iter().take_while(is_separator).count()
}

/// Returns the length of a prefix of `text` that consists of one or more complete records.
pub(super) fn find_record_boundary(text: &[u8]) -> Option<usize> {
    // Fast path for JSON Lines: the sequence `}`, LF, `{` cannot occur within a value.
    let is_boundary = |offset: &usize| {
        text[..*offset].trim_ascii_end().ends_with(b"}") && text.get(offset + 1) == Some(&b'{')
    };
    if let Some(boundary) = memchr::memrchr_iter(b'\n', text).take(1000).find(is_boundary) {
        return Some(boundary);
    }
    // In malformed text the result can be wrong, but only after the first syntax error, which `parse_chunk` reports.
    let mut boundary = None;
    let mut depth = 0usize;
    let mut is_in_string = false;
    let mut escaped_offset = usize::MAX;
    for offset in ByteScanner::new(text, *b"\"\\{}") {
        match text[offset] {
            _ if offset == escaped_offset => {}
            b'"' => is_in_string = !is_in_string,
            b'\\' => escaped_offset = offset + 1,
            _ if is_in_string => {}
            b'{' => depth += 1,
            _ if depth > 1 => depth -= 1,
            _ => {
                boundary = Some(offset + 1);
                depth = 0;
            }
        }
    }
    boundary
}

/// Parses the records of `chunk` into batches that are sized for a schema of `field_count` fields, and calls
/// `consume_batch` with each batch and the offsets of its records. The values of `raw_columns`, which is sorted, are
/// not divided into members and elements.
pub(super) fn parse_chunk<'a>(
    chunk: &'a Chunk,
    is_array: bool,
    raw_columns: &'a [String],
    field_count: usize,
    mut consume_batch: impl FnMut(JsonColumn<'a>, Vec<usize>) -> Result<(), SplitError>,
) -> Result<(), SplitError> {
    let text = chunk.validate_text()?;
    let mut offset = skip_record_separators(text.as_bytes(), 0);
    while offset < text.len() {
        let mut records = JsonColumn::new_root(raw_columns);
        let mut row_offsets = Vec::new();
        while offset < text.len() && row_offsets.len() * field_count < MAX_BATCH_CELLS {
            let rest = &text[offset..];
            if !rest.starts_with('{') {
                let actual = quote_excerpt(rest);
                let reason =
                    format!("expected a JSON object, with a key for each column, and found {actual}");
                return Err(chunk.build_syntax_error(offset, reason));
            }
            let length = records
                .push_value(row_offsets.len(), rest)
                .map_err(|error| build_record_error(chunk, offset, rest, &error))?;
            row_offsets.push(offset);
            offset = skip_record_separators(text.as_bytes(), offset + length);
        }
        consume_batch(records, row_offsets)?;
    }
    if is_array && chunk.is_last && !text.trim_end().ends_with(']') {
        let reason = "the JSON array is not closed; the file may be truncated";
        return Err(chunk.build_syntax_error(text.trim_end().len(), reason));
    }
    Ok(())
}

/// Describes the syntax `error` in the record that starts `text`, and is at `record_offset` in `chunk`.
fn build_record_error(
    chunk: &Chunk,
    record_offset: usize,
    text: &str,
    error: &serde_json::Error,
) -> SplitError {
    let error_offset = if error.is_eof() { 0 } else { find_error_offset(error, text.as_bytes()) };
    let (before, after) = text.split_at(text.floor_char_boundary(error_offset));
    let has_trailing_comma = after.starts_with(['}', ']']) && before.trim_end().ends_with(',');
    let hint = if has_trailing_comma { "; remove the comma before it" } else { "" };
    let reason = format!("invalid JSON at {}: {}{hint}", quote_excerpt(after), describe_error(error));
    chunk.build_syntax_error(record_offset + error_offset, reason)
}

fn quote_excerpt(text: &str) -> String {
    quote_string(text[..text.floor_char_boundary(30)].lines().next().unwrap_or_default())
}
