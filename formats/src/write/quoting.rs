//! Quoting and escaping for CSV and JSON.

use arrow::buffer::NullBuffer;

use super::string_buffer::StringBuffer;

/// The syntax in which values are quoted and nulls are written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum TextFormat {
    Unquoted,
    Csv,
    Json,
}

impl TextFormat {
    pub(super) fn null_text(self) -> &'static str {
        if self == Self::Json { "null" } else { "" }
    }
}

/// Quotes each field that contains a quote, a line break or a common delimiter, or that a reader could trim or take
/// for null. Nulls stay empty.
pub(super) fn quote_csv(strings: StringBuffer, nulls: Option<&NullBuffer>) -> StringBuffer {
    let is_special = |byte| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t' | b'|');
    let is_empty_or_padded = |field: &[u8]| match field {
        [first, .., last] => first.is_ascii_whitespace() | last.is_ascii_whitespace(),
        [only] => only.is_ascii_whitespace(),
        [] => true,
    };
    let mut special_bytes = ByteMatches::new(&strings, is_special);
    let is_row_empty_or_padded =
        |row| is_empty_or_padded(strings.get(row)) && nulls.is_none_or(|nulls| nulls.is_valid(row));
    if special_bytes.is_empty() && !(0..strings.len()).any(is_row_empty_or_padded) {
        return strings;
    }
    let mut quotes = ByteMatches::new(&strings, |byte| byte == b'"');
    StringBuffer::build(strings.len(), nulls, "", |row, output| {
        let field = strings.get(row);
        if !special_bytes.skip_matches_before(strings.end_offset(row)) && !is_empty_or_padded(field) {
            return strings.append_value(row, output);
        }
        output.push(b'"');
        if quotes.skip_matches_before(strings.end_offset(row)) {
            append_doubling_quotes(field, output)
        } else {
            strings.append_value(row, output)
        }
        output.push(b'"');
    })
}

fn append_doubling_quotes(field: &[u8], output: &mut Vec<u8>) {
    let mut offset = output.len();
    output.resize(offset + 2 * field.len(), b'"');
    let target = output.as_mut_slice();
    for byte in field {
        target[offset] = *byte;
        offset += 1 + usize::from(*byte == b'"');
    }
    output.truncate(offset);
}

/// Encodes each value as a JSON string, and each null as `null`. Nulls must be empty in `strings`.
pub(super) fn quote_json(strings: &StringBuffer, nulls: Option<&NullBuffer>) -> StringBuffer {
    let mut special_bytes = ByteMatches::new(strings, |byte| matches!(byte, ..0x20 | b'"' | b'\\'));
    StringBuffer::build(strings.len(), nulls, TextFormat::Json.null_text(), |row, output| {
        if special_bytes.skip_matches_before(strings.end_offset(row)) {
            // Writing to memory cannot fail.
            drop(serde_json::to_writer(output, &String::from_utf8_lossy(strings.get(row))));
        } else {
            output.push(b'"');
            strings.append_value(row, output);
            output.push(b'"');
        }
    })
}

/// Finds the bytes that match a predicate. One vectorized pass over a column is much faster than one for each
/// value.
struct ByteMatches {
    /// For each byte of the column, 1 if it matches and 0 otherwise.
    flags: Vec<u8>,
    /// The offset of the next match, or `usize::MAX` if there is none.
    next_offset: usize,
}

impl ByteMatches {
    fn new(strings: &StringBuffer, predicate: impl Fn(u8) -> bool) -> Self {
        let flags: Vec<u8> = strings.value_bytes().iter().map(|byte| predicate(*byte).into()).collect();
        Self { next_offset: memchr::memchr(1, &flags).unwrap_or(usize::MAX), flags }
    }

    fn is_empty(&self) -> bool {
        self.next_offset == usize::MAX
    }

    /// Advances past `end`, and returns whether any match was skipped.
    #[inline]
    fn skip_matches_before(&mut self, end: usize) -> bool {
        let found = self.next_offset < end;
        if found {
            self.next_offset =
                memchr::memchr(1, &self.flags[end..]).map_or(usize::MAX, |offset| end + offset);
        }
        found
    }
}
