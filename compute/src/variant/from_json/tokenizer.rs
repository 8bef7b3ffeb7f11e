//! The JSON tokenizer (RFC 8259), shared by the variant parser and by `firn-formats`. Not covered by semantic
//! versioning.
//!
//! Each `scan_` function takes the offset of a token's first byte and finds the token's end. It neither copies nor
//! converts the token, so a number keeps all of its digits. Strings and digits are scanned eight bytes at a time.

/// 0x01 in each byte of a word.
const LOW_BITS: u64 = u64::from_le_bytes([1; 8]);
/// 0x80 in each byte of a word.
const HIGH_BITS: u64 = LOW_BITS << 7;

/// The reason for a string with an escape sequence that is malformed, or is an unpaired surrogate.
pub(super) const INVALID_ESCAPE: &str = "there is an invalid escape in the string";

/// A token that RFC 8259 does not allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TokenError {
    /// The byte offset to report.
    pub offset: usize,
    /// The rule that the token violates.
    pub reason: &'static str,
}

/// The result of [`scan_string`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StringToken {
    /// The offset after the closing quote.
    pub end: usize,
    /// Whether the string contains an escape sequence.
    pub has_escape: bool,
}

/// The result of [`scan_number`]. A part that is absent ends where the preceding part does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NumberToken {
    /// The offset after the integer digits.
    pub integer_end: usize,
    /// The offset after the fraction digits.
    pub fraction_end: usize,
    /// The offset after the exponent.
    pub end: usize,
}

/// Loads eight bytes as a little-endian word, padded with zeros past the end of `text`.
#[inline(always)]
fn load_word(text: &[u8], offset: usize) -> u64 {
    let rest = text.get(offset..).unwrap_or_default();
    match rest.first_chunk() {
        Some(bytes) => u64::from_le_bytes(*bytes),
        None => rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    }
}

/// Returns the offset of the first byte whose high bit `match_bytes` sets. `match_bytes` must match a zero byte, so
/// that the search stops at the end of `text`.
#[inline(always)]
fn find_byte(text: &[u8], mut offset: usize, match_bytes: impl Fn(u64) -> u64) -> usize {
    loop {
        match match_bytes(load_word(text, offset)) & HIGH_BITS {
            0 => offset += 8,
            matches => return offset + matches.trailing_zeros() as usize / 8,
        }
    }
}

/// Returns the offset of the first byte from `offset` on that is not whitespace.
#[inline(always)]
pub fn skip_whitespace(text: &[u8], mut offset: usize) -> usize {
    while text.get(offset).is_some_and(|byte| *byte <= b' ' && matches!(byte, b' ' | b'\n' | b'\r' | b'\t')) {
        offset += 1;
    }
    offset
}

/// Scans the string whose opening quote is at `start`.
///
/// # Errors
/// If the string is not terminated, or has a malformed escape sequence or an unescaped control character.
#[inline(always)]
pub fn scan_string(text: &[u8], start: usize) -> Result<StringToken, TokenError> {
    let match_below = |word: u64, limit: u8| word.wrapping_sub(LOW_BITS * u64::from(limit)) & !word;
    let match_equal = |word: u64, byte: u8| match_below(word ^ (LOW_BITS * u64::from(byte)), 1);
    let match_special = |word| match_equal(word, b'"') | match_equal(word, b'\\') | match_below(word, b' ');
    let build_error = |reason| TokenError { offset: start, reason };
    let mut offset = start + 1;
    let mut has_escape = false;
    loop {
        offset = find_byte(text, offset, match_special);
        offset += match &text[offset..] {
            [b'"', ..] => return Ok(StringToken { end: offset + 1, has_escape }),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', rest @ ..] if rest.len() >= 4 && rest[..4].iter().all(u8::is_ascii_hexdigit) => 6,
            [] | [b'\\'] => return Err(build_error("there is no closing quote for the string")),
            [b'\\', ..] => return Err(build_error(INVALID_ESCAPE)),
            _ => return Err(build_error("a control character is not escaped in the string")),
        };
        has_escape = true;
    }
}

/// Scans the number at `start`.
///
/// # Errors
/// If the integer part, the fraction or the exponent has no digit, or the integer part has a leading zero.
#[inline(always)]
pub fn scan_number(text: &[u8], start: usize) -> Result<NumberToken, TokenError> {
    let integer_start = start + usize::from(text.get(start) == Some(&b'-'));
    let integer_end = scan_digits(text, integer_start)?;
    if (text[integer_start] == b'0') & (integer_end != integer_start + 1) {
        return Err(TokenError { offset: integer_end, reason: "a number has a leading zero" });
    }
    let mut end = integer_end;
    if text.get(end) == Some(&b'.') {
        end = scan_digits(text, end + 1)?;
    }
    let fraction_end = end;
    if matches!(text.get(end), Some(b'e' | b'E')) {
        let has_sign = matches!(text.get(end + 1), Some(b'+' | b'-'));
        end = scan_digits(text, end + 1 + usize::from(has_sign))?;
    }
    Ok(NumberToken { integer_end, fraction_end, end })
}

/// Returns the end offset of one or more digits.
#[inline(always)]
fn scan_digits(text: &[u8], start: usize) -> Result<usize, TokenError> {
    let match_non_digits = |word: u64| {
        // Adding 0x76 sets the high bit of a byte that is above 9.
        let digits = word ^ (LOW_BITS * u64::from(b'0'));
        digits.wrapping_add(LOW_BITS * 0x76) | digits
    };
    let end = find_byte(text, start, match_non_digits);
    if end > start { Ok(end) } else { Err(TokenError { offset: start, reason: "expected a digit" }) }
}

/// Returns `value` followed by the decimal digits in `text[start..end]`. The result must have at most 18 digits.
#[inline(always)]
pub(super) fn append_digits(mut value: u64, text: &[u8], mut start: usize, end: usize) -> u64 {
    const POWERS_OF_TEN: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    while start < end {
        let digit_count = (end - start).min(8);
        // The shift pads with leading zeros. Each multiplication then combines adjacent groups of digits.
        let digits = (load_word(text, start) << (64 - 8 * digit_count)) & (LOW_BITS * 0x0f);
        let pairs = (digits.wrapping_mul((10 << 8) + 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let quads = (pairs.wrapping_mul((100 << 16) + 1) >> 16) & 0x0000_ffff_0000_ffff;
        value = value * POWERS_OF_TEN[digit_count] + (quads.wrapping_mul((10_000 << 32) + 1) >> 32);
        start += 8;
    }
    value
}

/// Returns the end offset of the `true`, `false` or `null` at `start`. It does not branch on which of them it is,
/// because that branch would be unpredictable.
#[inline(always)]
pub fn scan_literal(text: &[u8], start: usize) -> Option<usize> {
    let word = load_word(text, start);
    let is_true_or_null =
        (word as u32 == u32::from_le_bytes(*b"true")) | (word as u32 == u32::from_le_bytes(*b"null"));
    let is_false = word << 24 == u64::from_le_bytes(*b"\0\0\0false");
    let length = 4 * usize::from(is_true_or_null) + 5 * usize::from(is_false);
    (length > 0).then_some(start + length)
}

/// Returns the value and the end offset of the `NaN`, `Infinity` or `-Infinity` at `start`. RFC 8259 forbids these,
/// but Python's `json` module writes them.
#[cold]
pub fn scan_non_finite(text: &[u8], start: usize) -> Option<(f64, usize)> {
    let literals = [("NaN", f64::NAN), ("Infinity", f64::INFINITY), ("-Infinity", f64::NEG_INFINITY)];
    let rest = text.get(start..)?;
    let (literal, value) = literals.into_iter().find(|(literal, _)| rest.starts_with(literal.as_bytes()))?;
    Some((value, start + literal.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_ends_at_its_first_unescaped_quote() {
        for (token, has_escape) in [
            (r#""""#, false),
            ("\"é \u{7f} 𝄞 and more than eight bytes\"", false),
            (r#""\" \\ \/ \b \f \n \r \t""#, true),
            (r#""\uD834\udd1e""#, true),
            (r#""\\""#, true),
        ] {
            let text = format!("[{token},\"next\"]");
            assert_eq!(scan_string(text.as_bytes(), 1), Ok(StringToken { end: 1 + token.len(), has_escape }));
        }
    }

    #[test]
    fn a_malformed_string_is_rejected_with_the_reason() {
        for (text, reason) in [
            (r#""abc"#, "no closing quote"),
            (r#""abc\"#, "no closing quote"),
            (r#""abc\""#, "no closing quote"),
            (r#""\x41""#, "invalid escape"),
            (r#""\u12g4""#, "invalid escape"),
            (r#""\u12""#, "invalid escape"),
            ("\"a\nb\"", "control character"),
            ("\"a\0b\"", "control character"),
            ("\"12345678\u{1f}\"", "control character"),
        ] {
            let error = scan_string(text.as_bytes(), 0).unwrap_err();
            assert!(error.reason.contains(reason), "{text:?}: {error:?}");
        }
    }

    #[test]
    fn every_truncation_of_a_string_is_rejected() {
        let text = r#""0123456789 é \n \u00e9 \\ \" end""#.as_bytes();
        assert!(scan_string(text, 0).is_ok());
        for length in 1..text.len() {
            assert!(scan_string(&text[..length], 0).is_err(), "length {length}");
        }
    }

    #[test]
    fn a_number_is_split_into_integer_fraction_and_exponent() {
        for (text, integer_end, fraction_end, end) in [
            ("0", 1, 1, 1),
            ("-0,", 2, 2, 2),
            ("12345678901234567890]", 20, 20, 20),
            ("-0.50}", 2, 5, 5),
            ("1E5", 1, 1, 3),
            ("10.25e-007 ", 2, 5, 10),
            ("7:", 1, 1, 1),
            ("7/", 1, 1, 1),
            ("7é", 1, 1, 1),
        ] {
            assert_eq!(scan_number(text.as_bytes(), 0), Ok(NumberToken { integer_end, fraction_end, end }));
        }
    }

    #[test]
    fn a_malformed_number_is_rejected_with_the_offset() {
        for (text, offset) in [
            ("", 0),
            ("-", 1),
            ("+1", 0),
            (".5", 0),
            ("01", 2),
            ("-00", 3),
            ("1.", 2),
            ("1.e3", 2),
            ("1e+", 3),
        ] {
            assert_eq!(scan_number(text.as_bytes(), 0).map_err(|error| error.offset), Err(offset), "{text}");
        }
    }

    #[test]
    fn digits_are_appended_at_every_length() {
        let text = "98765432109876543";
        for length in 0..=text.len() {
            let expected: u64 = format!("7{}", &text[..length]).parse().unwrap();
            assert_eq!(append_digits(7, text.as_bytes(), 0, length), expected);
        }
    }

    #[test]
    fn literals_are_complete_and_in_lowercase() {
        for literal in ["true", "false", "null"] {
            assert_eq!(scan_literal(format!(" {literal},").as_bytes(), 1), Some(1 + literal.len()));
            assert_eq!(scan_literal(literal.to_uppercase().as_bytes(), 0), None);
            for length in 0..literal.len() {
                assert_eq!(scan_literal(&literal.as_bytes()[..length], 0), None);
            }
        }
    }

    #[test]
    fn non_finite_literals_are_those_that_python_writes() {
        assert_eq!(scan_non_finite(b"[-Infinity]", 1), Some((f64::NEG_INFINITY, 10)));
        assert!(scan_non_finite(b"NaN", 0).is_some_and(|(value, end)| value.is_nan() && end == 3));
        for text in ["nan", "-NaN", "Inf", ""] {
            assert_eq!(scan_non_finite(text.as_bytes(), 0), None);
        }
    }

    #[test]
    fn whitespace_is_space_tab_line_feed_and_carriage_return() {
        assert_eq!(skip_whitespace(b" \t\n\r\x0c", 0), 4);
        assert_eq!(skip_whitespace(b"  ", 1), 2);
    }
}
