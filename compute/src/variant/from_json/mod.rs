//! Parses JSON text into variants. `serde_json` is not used, because it rounds each number to a double.

pub mod tokenizer;

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;

use self::tokenizer::{INVALID_ESCAPE, TokenError};
use super::builder::{Encoder, RowsBuilder};
use super::encoding::{DecodeError, Scalar, TOO_DEEP};
use super::error::excerpt;
use super::{Error, MAX_DEPTH, Result, number};

/// Parses each string as JSON. Integers and decimals of up to 38 digits are kept exactly.
///
/// # Errors
/// If a string is not JSON, repeats a key, nests deeper than [`MAX_DEPTH`], or has a number that would lose digits.
pub fn from_json(texts: &dyn Array) -> Result<ArrayRef> {
    JsonBuilder::default().parse_array(texts)
}

/// Builds a variant array from one JSON text after another.
#[derive(Debug, Default)]
pub struct JsonBuilder {
    rows: RowsBuilder,
    allows_non_finite: bool,
}

impl JsonBuilder {
    /// Sets whether `NaN`, `Infinity` and `-Infinity` without quotes are doubles. By default they are errors.
    #[must_use]
    pub fn with_non_finite(self, allows_non_finite: bool) -> Self {
        Self { allows_non_finite, ..self }
    }

    /// Adds a row for each string of `texts`, and returns all rows as an array.
    ///
    /// # Errors
    /// As [`from_json`].
    pub fn parse_array(mut self, texts: &dyn Array) -> Result<ArrayRef> {
        for text in arrow::compute::cast(texts, &DataType::Utf8View)?.as_string_view() {
            match text {
                Some(text) => self.push(text)?,
                None => self.push_null(),
            }
        }
        Ok(self.finish())
    }

    /// Parses `text` and adds it as a row.
    ///
    /// # Errors
    /// As [`from_json`]. The row is then not added, and the builder can still be used.
    pub fn push(&mut self, text: &str) -> Result<()> {
        let row = self.rows.len();
        let mut parser = Parser {
            text,
            offset: 0,
            allows_non_finite: self.allows_non_finite,
            encoder: self.rows.start_row(),
        };
        let parsed = parser.parse_document();
        let offset = parser.offset;
        parsed.and_then(|()| self.rows.finish_row()).map_err(|DecodeError(reason)| Error::Json {
            row,
            excerpt: excerpt(text),
            position: text.char_indices().take_while(|(start, _)| *start < offset).count() + 1,
            reason,
        })
    }

    /// Adds an SQL null.
    pub fn push_null(&mut self) {
        self.rows.push_null();
    }

    /// Returns the rows as an array, and resets the builder.
    pub fn finish(&mut self) -> ArrayRef {
        self.rows.finish()
    }
}

/// A recursive-descent parser that writes each value to `encoder`.
struct Parser<'a> {
    text: &'a str,
    /// The offset of the next byte. After an error, the offset to report.
    offset: usize,
    allows_non_finite: bool,
    encoder: &'a mut Encoder,
}

impl<'a> Parser<'a> {
    fn parse_document(&mut self) -> Result<(), DecodeError> {
        self.parse_value(0)?;
        match self.peek_token() {
            None => Ok(()),
            Some(_) => Err(DecodeError("there is more text after the value")),
        }
    }

    /// Skips whitespace, and returns the first byte of the next token.
    fn peek_token(&mut self) -> Option<u8> {
        self.offset = tokenizer::skip_whitespace(self.text.as_bytes(), self.offset);
        self.text.as_bytes().get(self.offset).copied()
    }

    /// Consumes the next token if it is `token`, and returns whether it was.
    fn consume_token(&mut self, token: u8) -> bool {
        let is_next = self.peek_token() == Some(token);
        self.offset += usize::from(is_next);
        is_next
    }

    fn parse_value(&mut self, depth: usize) -> Result<(), DecodeError> {
        match self.peek_token() {
            Some(b'{' | b'[') if depth == MAX_DEPTH => Err(TOO_DEEP),
            Some(b'{') => self.parse_object(depth + 1),
            Some(b'[') => self.parse_array(depth + 1),
            first_byte => self.parse_scalar(first_byte),
        }
    }

    fn parse_object(&mut self, depth: usize) -> Result<(), DecodeError> {
        let container = self.encoder.open_container();
        self.offset += 1;
        let mut has_more = !self.consume_token(b'}');
        while has_more {
            if self.peek_token() != Some(b'"') {
                return Err(DecodeError("expected a key in double quotes"));
            }
            let key = self.parse_string()?;
            self.encoder.start_field(key.as_bytes());
            if !self.consume_token(b':') {
                return Err(DecodeError("expected `:`"));
            }
            self.parse_value(depth)?;
            has_more = self.consume_token(b',');
            if !has_more && !self.consume_token(b'}') {
                return Err(DecodeError("expected `,` or `}`"));
            }
        }
        self.encoder.close_object(container)
    }

    fn parse_array(&mut self, depth: usize) -> Result<(), DecodeError> {
        let container = self.encoder.open_container();
        self.offset += 1;
        let mut has_more = !self.consume_token(b']');
        while has_more {
            self.encoder.start_element();
            self.parse_value(depth)?;
            has_more = self.consume_token(b',');
            if !has_more && !self.consume_token(b']') {
                return Err(DecodeError("expected `,` or `]`"));
            }
        }
        self.encoder.close_array(container)
    }

    fn parse_scalar(&mut self, first_byte: Option<u8>) -> Result<(), DecodeError> {
        let scalar = match first_byte {
            Some(b'"') => {
                let text = self.parse_string()?;
                Scalar::String(&text).write(&mut self.encoder.out);
                return Ok(());
            }
            Some(b'-' | b'0'..=b'9') => self.parse_number()?,
            _ => match tokenizer::scan_literal(self.text.as_bytes(), self.offset) {
                Some(end) => {
                    self.offset = end;
                    if first_byte == Some(b'n') {
                        Scalar::Null
                    } else {
                        Scalar::Boolean(first_byte == Some(b't'))
                    }
                }
                None => self.parse_non_finite(TokenError {
                    offset: self.offset,
                    reason: "expected a value (text needs double quotes)",
                })?,
            },
        };
        scalar.write(&mut self.encoder.out);
        Ok(())
    }

    /// Parses `NaN` or an infinity if they are allowed. Any other token fails with `error`.
    fn parse_non_finite(&mut self, error: TokenError) -> Result<Scalar<'static>, DecodeError> {
        if self.allows_non_finite
            && let Some((value, end)) = tokenizer::scan_non_finite(self.text.as_bytes(), self.offset)
        {
            self.offset = end;
            return Ok(Scalar::Double(value));
        }
        self.offset = error.offset;
        Err(DecodeError(error.reason))
    }

    #[inline(always)]
    fn parse_string(&mut self) -> Result<Cow<'a, str>, DecodeError> {
        let start = self.offset;
        let token =
            tokenizer::scan_string(self.text.as_bytes(), start).map_err(|error| DecodeError(error.reason))?;
        let text = if token.has_escape {
            let unescaped = serde_json::from_str(&self.text[start..token.end]);
            Cow::Owned(unescaped.map_err(|_| DecodeError(INVALID_ESCAPE))?)
        } else {
            Cow::Borrowed(&self.text[start + 1..token.end - 1])
        };
        self.offset = token.end;
        Ok(text)
    }

    fn parse_number(&mut self) -> Result<Scalar<'static>, DecodeError> {
        let bytes = self.text.as_bytes();
        let start = self.offset;
        let token = match tokenizer::scan_number(bytes, start) {
            Ok(token) => token,
            Err(error) => return self.parse_non_finite(error),
        };
        let is_negative = bytes[start] == b'-';
        let integer_start = start + usize::from(is_negative);
        let scale = (token.fraction_end - token.integer_end).saturating_sub(1);
        let digit_count = token.integer_end - integer_start + scale;

        // Fast path: with no exponent, up to 18 digits fit in an i64. `-0.0` is excluded: a decimal has no signed zero.
        if token.end == token.fraction_end && digit_count <= 18 {
            let integer = tokenizer::append_digits(0, bytes, integer_start, token.integer_end);
            let magnitude =
                tokenizer::append_digits(integer, bytes, token.end - scale, token.end).cast_signed();
            let unscaled = if is_negative { -magnitude } else { magnitude };
            if scale == 0 {
                self.offset = token.end;
                return Ok(Scalar::integer(unscaled));
            }
            if magnitude != 0 || !is_negative {
                self.offset = token.end;
                let precision = digit_count - usize::from(integer == 0);
                return Ok(Scalar::decimal(unscaled.into(), precision as u8, scale as u8));
            }
        }
        let scalar = number::parse(&self.text[start..token.end]).ok_or(DecodeError(
            "neither a 38-digit decimal nor a double holds the number (quote it to keep it as text)",
        ))?;
        self.offset = token.end;
        Ok(scalar)
    }
}
