//! Splits CSV text into records and fields. A CSV library would copy each field, and would not distinguish `""` from
//! an empty field.
//!
//! The syntax is RFC 4180 with these extensions: any ASCII delimiter, LF or CR as the line terminator, and a literal
//! quote in a field that is not quoted.

use crate::error::SplitError;
use crate::read::byte_scanner::ByteScanner;
use crate::read::chunks::Chunk;

#[derive(Debug, Clone, Copy)]
pub(in crate::read) struct CsvDialect {
    pub(in crate::read) delimiter: u8,
    /// Whether the spaces that follow a delimiter are ignored.
    pub(super) skips_initial_space: bool,
}

impl CsvDialect {
    /// Returns the end offset of the last complete record in `text`. A line terminator within quotes does not end a
    /// record, but only a quote at the start of a field opens quotes.
    pub(in crate::read) fn find_record_boundary(self, text: &[u8]) -> Option<usize> {
        if memchr::memchr(b'"', text).is_none() {
            return memchr::memrchr2(b'\n', b'\r', text).map(|offset| offset + 1);
        }
        let mut boundary = None;
        let mut after_closing_quote = 0;
        let mut scanner = ByteScanner::new(text, *b"\"\n\r");
        while let Some(offset) = scanner.next() {
            if text[offset] != b'"' {
                boundary = Some(offset + 1);
                continue;
            }
            let previous =
                text[..offset].iter().rev().find(|byte| !self.skips_initial_space || **byte != b' ');
            let starts_field = previous.is_none_or(|byte| [self.delimiter, b'\n', b'\r'].contains(byte));
            // An escaped quote is handled as a closing quote that an opening quote follows immediately.
            if starts_field || offset == after_closing_quote {
                let Some(closing_quote) = scanner.find(|offset| text[*offset] == b'"') else { break };
                after_closing_quote = closing_quote + 1;
            }
        }
        boundary
    }
}

/// The byte range of a field in a [`FieldBuffer`].
#[derive(Clone, Copy)]
pub(super) struct FieldSpan {
    start: u32,
    /// Includes [`FieldSpan::QUOTED`] if the field was quoted. No offset in a chunk reaches that bit.
    end: u32,
}

impl FieldSpan {
    pub(super) const NULL: Self = Self { start: 0, end: 0 };
    const QUOTED: u32 = 1 << 31;

    fn new(start: usize, end: usize, is_quoted: bool) -> Self {
        Self { start: start as u32, end: end as u32 | if is_quoted { Self::QUOTED } else { 0 } }
    }

    pub(super) fn is_quoted(self) -> bool {
        self.end >= Self::QUOTED
    }

    pub(super) fn without_quoted_flag(self) -> Self {
        Self { end: self.end & !Self::QUOTED, ..self }
    }

    /// An empty field is null unless it was quoted.
    pub(super) fn is_null(self) -> bool {
        self.start == self.end
    }
}

/// The text of a chunk's fields. Offsets from `chunk.len()` on address `unescaped`.
pub(super) struct FieldBuffer<'a> {
    chunk: &'a str,
    /// Copies of the fields that contain an escaped quote.
    unescaped: String,
}

impl FieldBuffer<'_> {
    #[inline(always)]
    pub(super) fn get(&self, span: FieldSpan) -> &str {
        let start = span.start as usize;
        let end = span.without_quoted_flag().end as usize;
        let base = self.chunk.len();
        if start < base { &self.chunk[start..end] } else { &self.unescaped[start - base..end - base] }
    }
}

pub(super) struct RecordSplitter<'a> {
    chunk: &'a Chunk,
    pub(super) buffer: FieldBuffer<'a>,
    /// The offset of the next record.
    pub(super) offset: usize,
    dialect: CsvDialect,
    /// Yields the delimiters, quotes and line terminators from `offset` on.
    scanner: ByteScanner<'a, 4>,
}

impl<'a> RecordSplitter<'a> {
    /// `text` is the text of `chunk`, and ends with a line terminator.
    pub(super) fn new(chunk: &'a Chunk, text: &'a str, dialect: CsvDialect) -> Self {
        let scanner = ByteScanner::new(text.as_bytes(), [dialect.delimiter, b'"', b'\n', b'\r']);
        let buffer = FieldBuffer { chunk: text, unescaped: String::new() };
        Self { chunk, buffer, offset: 0, dialect, scanner }
    }

    /// Appends the fields of the next record to `fields`, and returns the record's offset. A blank line is a record
    /// with one empty field.
    #[inline]
    pub(super) fn read_record(&mut self, fields: &mut Vec<FieldSpan>) -> Result<Option<usize>, SplitError> {
        let CsvDialect { delimiter, skips_initial_space } = self.dialect;
        let bytes = self.buffer.chunk.as_bytes();
        let record_offset = self.offset;
        // A local copy can stay in registers.
        let mut scanner = self.scanner;
        let mut start = record_offset;
        loop {
            let Some(mut end) = scanner.next() else { return Ok(None) };
            if skips_initial_space {
                start += bytes[start..end].iter().take_while(|byte| **byte == b' ').count();
            }
            let mut span = FieldSpan::new(start, end, false);
            if bytes[end] == b'"' {
                self.scanner = scanner;
                match (scanner.next(), scanner.next()) {
                    // Fast path: a quoted field that contains no delimiter, quote or line terminator.
                    (Some(closing_quote), Some(terminator))
                        if end == start
                            && bytes[closing_quote] == b'"'
                            && terminator == closing_quote + 1
                            && bytes[terminator] != b'"' =>
                    {
                        span = FieldSpan::new(start + 1, closing_quote, true);
                        end = terminator;
                    }
                    _ => {
                        (span, end) = self.read_field_with_quote(start)?;
                        scanner = self.scanner;
                    }
                }
            }
            fields.push(span);
            start = end + 1;
            if bytes[end] != delimiter {
                break;
            }
        }
        if bytes[start - 1..].starts_with(b"\r\n") {
            scanner.next();
            start += 1;
        }
        self.offset = start;
        self.scanner = scanner;
        Ok(Some(record_offset))
    }

    /// Reads the field at `start`, whose first quote the scanner has just yielded. Also returns the offset of the
    /// field's terminator.
    #[inline(never)]
    fn read_field_with_quote(&mut self, start: usize) -> Result<(FieldSpan, usize), SplitError> {
        let FieldBuffer { chunk: text, ref mut unescaped } = self.buffer;
        let bytes = text.as_bytes();
        let scanner = &mut self.scanner;
        let is_quote = |offset: &usize| bytes[*offset] == b'"';
        let find_terminator = |scanner: &mut ByteScanner<'_, 4>| {
            scanner.find(|offset| !is_quote(offset)).unwrap_or(text.len() - 1)
        };
        if !is_quote(&start) {
            let end = find_terminator(scanner);
            return Ok((FieldSpan::new(start, end, false), end));
        }
        let unescaped_start = text.len() + unescaped.len();
        let mut segment_start = start + 1;
        let closing_quote = loop {
            match scanner.find(is_quote) {
                Some(quote) if bytes.get(quote + 1) == Some(&b'"') => {
                    unescaped.push_str(&text[segment_start..=quote]);
                    segment_start = quote + 2;
                    scanner.next();
                }
                Some(quote) => break quote,
                None => {
                    return Err(self.chunk.build_syntax_error(start, "a quoted field has no closing quote"));
                }
            }
        };
        let end = find_terminator(scanner);
        let span = if bytes[closing_quote + 1..end].iter().any(|byte| *byte != b' ') {
            if text[start..end].contains([self.dialect.delimiter.into(), '\n', '\r']) {
                let reason =
                    "a quoted field has text after its closing quote; write a quote inside a field as \"\"";
                return Err(self.chunk.build_syntax_error(start, reason));
            }
            // The quotes are part of the value, as in `"Al" Jones`.
            FieldSpan::new(start, end, true)
        } else if segment_start == start + 1 {
            FieldSpan::new(segment_start, closing_quote, true)
        } else {
            unescaped.push_str(&text[segment_start..closing_quote]);
            FieldSpan::new(unescaped_start, text.len() + unescaped.len(), true)
        };
        Ok((span, end))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;
    use crate::read::chunks::ChunkReader;

    const COMMA: CsvDialect = CsvDialect { delimiter: b',', skips_initial_space: false };

    /// Returns the fields of each record, with `NULL` for a null, or the error message.
    fn split_records(text: &str, dialect: CsvDialect) -> Result<Vec<Vec<String>>, String> {
        let mut reader = ChunkReader::new(Box::new(Cursor::new(text.to_string())), None);
        let chunk = reader.read_chunk(|text| dialect.find_record_boundary(text)).unwrap();
        let mut splitter = RecordSplitter::new(&chunk, chunk.validate_text().unwrap(), dialect);
        let mut records = Vec::new();
        let mut spans = Vec::new();
        while splitter
            .read_record(&mut spans)
            .map_err(|error| error.into_error("in", 0).to_string())?
            .is_some()
        {
            let get_text = |span: FieldSpan| if span.is_null() { "NULL" } else { splitter.buffer.get(span) };
            records.push(spans.drain(..).map(get_text).map(String::from).collect());
        }
        Ok(records)
    }

    #[test]
    fn the_rules_of_rfc_4180_apply() {
        let cases: [(&str, &[&[&str]]); _] = [
            ("a,b\r\nc,d\r\n", &[&["a", "b"], &["c", "d"]]),
            ("a,b\r\nc,d", &[&["a", "b"], &["c", "d"]]),
            (" a , b \r\n", &[&[" a ", " b "]]),
            ("\"a\",\"b\"\r\nc,d", &[&["a", "b"], &["c", "d"]]),
            ("\"a\r\nb\",\"c,d\"\r\n", &[&["a\r\nb", "c,d"]]),
            ("\"a\"\"b\",\"\"\"\",\"\"\"c\"\"\"", &[&["a\"b", "\"", "\"c\""]]),
        ];
        for (text, expected) in cases {
            assert_eq!(split_records(text, COMMA).unwrap(), expected, "{text:?}");
        }
    }

    #[test]
    fn an_empty_field_is_null_unless_it_is_quoted() {
        assert_eq!(split_records(",\"\",\n", COMMA).unwrap(), [["NULL", "", "NULL"]]);
        assert_eq!(split_records("\n\r\n", COMMA).unwrap(), [["NULL"], ["NULL"]]);
        assert!(split_records("", COMMA).unwrap().is_empty());
    }

    #[test]
    fn extensions_to_rfc_4180_are_accepted() {
        assert_eq!(split_records("a\rb\nc\r\n", COMMA).unwrap(), [["a"], ["b"], ["c"]]);
        assert_eq!(
            split_records("5\" nail,\"Al\" Y,\"b\" \n", COMMA).unwrap(),
            [["5\" nail", "\"Al\" Y", "b"]]
        );
        let dialect = CsvDialect { delimiter: b';', skips_initial_space: true };
        assert_eq!(split_records("a,b;  \"c;d\"; e\n", dialect).unwrap(), [["a,b", "c;d", "e"]]);
    }

    #[test]
    fn malformed_quoting_is_rejected_with_the_line_of_the_field() {
        for (text, expected) in [
            ("a\n\"b\nc\n", "in:2: a quoted field has no closing quote"),
            ("a\n\"b\"\"", "in:2: a quoted field has no closing quote"),
            ("a\nb\n\"c,d\"e\n", "in:3: a quoted field has text after its closing quote"),
        ] {
            let message = split_records(text, COMMA).unwrap_err();
            assert!(message.starts_with(expected), "{text:?}: {message}");
        }
    }

    #[test]
    fn a_truncated_record_is_rejected_exactly_if_it_ends_within_quotes() {
        let text = "a,\"b\"\"c,\r\nd\",e\r\n\"f\"\r\n";
        for length in 0..=text.len() {
            let prefix = &text[..length];
            let is_within_quotes = prefix.matches('"').count() % 2 == 1;
            assert_eq!(split_records(prefix, COMMA).is_err(), is_within_quotes, "{prefix:?}");
        }
    }

    #[test]
    fn a_field_may_span_the_blocks_of_the_scanner() {
        for length in 0..130 {
            let padding = "x".repeat(length);
            let records = split_records(&format!("\"{padding}\"\"é\",y\r\nz,w"), COMMA).unwrap();
            assert_eq!(records, [[format!("{padding}\"é").as_str(), "y"], ["z", "w"]]);
        }
    }

    #[test]
    fn a_record_boundary_is_never_within_quotes() {
        for (text, expected) in [
            ("a,b", None),
            ("a\nb\nc", Some(4)),
            ("a\n\"b\nc", Some(2)),
            ("a\n\"b\"\"\nc", Some(2)),
            ("\"a\nb\"\nc", Some(6)),
            ("5\" nail\nc", Some(8)),
        ] {
            assert_eq!(COMMA.find_record_boundary(text.as_bytes()), expected, "{text:?}");
        }
    }
}
