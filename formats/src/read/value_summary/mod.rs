//! Summarizes the text values of a column, to infer the type that represents all of them without loss.

mod temporal;

use std::cell::Cell;
use std::str::FromStr;

use firn_spec::Type;

use self::temporal::classify_temporal;
use super::locale_format::{self, is_any_ignoring_case};

// Flags for the class of a value.
const BOOLEAN: u32 = 1;
const INTEGER: u32 = 1 << 1;
const FRACTION: u32 = 1 << 2;
const NON_FINITE: u32 = 1 << 3;
const DATE: u32 = 1 << 4;
const TIME: u32 = 1 << 5;
const TIMESTAMP: u32 = 1 << 6;
const TIMESTAMPTZ: u32 = 1 << 7;
const TEXT: u32 = 1 << 8;
const ALL_CLASSES: u32 = (1 << 9) - 1;

// Flags for the range and the precision that a value needs.
const EXCEEDS_INT: u32 = 1 << 9;
const EXCEEDS_LONG: u32 = 1 << 10;
const EXCEEDS_FLOAT: u32 = 1 << 11;
const EXCEEDS_DOUBLE: u32 = 1 << 12;
const NEEDS_NANOSECONDS: u32 = 1 << 13;
/// The value is outside the range of a nanosecond timestamp.
const EXCEEDS_NANOSECOND_RANGE: u32 = 1 << 14;

/// The value parses as a number, but could be an IP address, a version or a list, like `192.168.100.200` or `1,234`.
const POSSIBLE_NUMBER: u32 = 1 << 15;
/// The value is certainly a number with separators, so the column's possible numbers are numbers too.
const CERTAIN_NUMBER: u32 = 1 << 16;
/// The value implies no type, but its column must not be omitted: a null marker such as `NA` may be meant as text.
const NULL_MARKER: u32 = 1 << 17;

const MAX_PRECISION: u64 = 38;

/// Which numbers in locale formats are inferred as numbers.
#[derive(Debug, Clone, Copy)]
pub(super) struct InferenceOptions {
    /// Whether `12,5` is a number, and not a list.
    pub(super) allows_decimal_comma: bool,
    /// Whether an option specifies the decimal mark. Every possible number is then a number.
    pub(super) has_explicit_decimal_mark: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct ValueSummary {
    /// The union of the flags of all values.
    flags: u32,
    max_integer_digits: u64,
    max_scale: u64,
}

/// The summary of a column, if its conversion has computed that as a by-product.
pub(super) type CachedSummary = Cell<Option<ValueSummary>>;

impl ValueSummary {
    /// The summary of a column that an input declares to have only nulls.
    pub(super) const DECLARED_NULL: Self = Self { flags: NULL_MARKER, max_integer_digits: 0, max_scale: 0 };

    pub(super) fn from_csv<'a>(cells: impl Iterator<Item = &'a str>, options: InferenceOptions) -> Self {
        let mut summary = Self::default();
        for text in cells.map(str::trim_ascii) {
            let flags = summary
                .classify_canonical(text)
                .or_else(|| locale_format::is_null_marker(text).then_some(NULL_MARKER))
                .or_else(|| summary.classify_localized(text, options));
            summary.flags |= flags.unwrap_or(TEXT);
            if summary.has_any(TEXT) {
                break;
            }
        }
        summary
    }

    /// Summarizes the raw JSON of strings, numbers and booleans. A string of digits is a string.
    pub(super) fn from_json<'a>(values: impl Iterator<Item = &'a str>) -> Self {
        let mut summary = Self::default();
        for text in values {
            let flags = match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
                Some("NaN" | "Infinity" | "-Infinity") => Some(NON_FINITE),
                Some(string) => classify_temporal(string),
                // Without quotes, `NaN` can only be a number.
                None if matches!(text, "NaN" | "Infinity" | "-Infinity") => Some(NON_FINITE | FRACTION),
                None => summary.classify_number(text).or_else(|| classify_keyword(text)),
            };
            summary.flags |= flags.unwrap_or(TEXT);
            if summary.has_any(TEXT) {
                break;
            }
        }
        summary
    }

    /// Summarizes the value of a partition directory. Programs write those, so no locale format applies.
    pub(super) fn from_partition_value(text: &str) -> Self {
        let mut summary = Self::default();
        let flags = summary.classify_canonical(text);
        summary.flags |= flags.unwrap_or(TEXT);
        summary
    }

    /// Whether all values are nulls or null markers.
    pub(super) fn is_untyped(self) -> bool {
        self.flags & !NULL_MARKER == 0
    }

    /// Whether all values are nulls, so that omitting the column loses nothing.
    pub(super) fn is_omissible(self) -> bool {
        self.flags == 0
    }

    fn has_any(self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    /// Whether there is a value, and every value is in one of `classes`.
    fn has_only(self, classes: u32) -> bool {
        self.has_any(classes) && !self.has_any(ALL_CLASSES & !classes)
    }

    pub(super) fn merge(self, other: Self) -> Self {
        Self {
            flags: self.flags | other.flags,
            max_integer_digits: self.max_integer_digits.max(other.max_integer_digits),
            max_scale: self.max_scale.max(other.max_scale),
        }
    }

    /// Returns the type for a new column.
    pub(super) fn infer_type(self) -> Type {
        let needs_nanoseconds = self.has_any(NEEDS_NANOSECONDS);
        if self.has_only(BOOLEAN) {
            Type::Boolean
        } else if self.has_any(INTEGER | FRACTION) {
            self.infer_numeric_type().unwrap_or(Type::String)
        } else if needs_nanoseconds && self.has_any(EXCEEDS_NANOSECOND_RANGE) {
            Type::String
        } else if self.has_only(DATE) {
            Type::Date
        } else if self.has_only(TIME) && !needs_nanoseconds {
            Type::Time
        } else if self.has_only(DATE | TIMESTAMP) {
            if needs_nanoseconds { Type::TimestampNs } else { Type::Timestamp }
        } else if self.has_only(TIMESTAMPTZ) {
            if needs_nanoseconds { Type::TimestamptzNs } else { Type::Timestamptz }
        } else {
            Type::String
        }
    }

    fn infer_numeric_type(self) -> Option<Type> {
        if self.has_any(POSSIBLE_NUMBER) && !self.has_any(CERTAIN_NUMBER) {
            return None;
        }
        let is_integer = self.has_only(INTEGER);
        if is_integer && !self.has_any(EXCEEDS_LONG) {
            Some(Type::Long)
        } else if !is_integer
            && self.has_only(INTEGER | FRACTION | NON_FINITE)
            && !self.has_any(EXCEEDS_DOUBLE)
        {
            Some(Type::Double)
        } else if self.has_only(INTEGER | FRACTION)
            && self.max_integer_digits + self.max_scale <= MAX_PRECISION
        {
            Type::decimal(MAX_PRECISION, self.max_scale).ok()
        } else {
            None
        }
    }

    /// Returns the type for a new column that also has values of type `ty` from another input.
    pub(super) fn infer_common_type(self, ty: &Type) -> Type {
        // The text form of these types is classified as `TEXT`.
        let is_written_as_text = matches!(
            ty,
            Type::Uuid
                | Type::Binary
                | Type::Fixed(_)
                | Type::Variant
                | Type::Geometry(_)
                | Type::Geography(..)
        );
        if self.has_any(TEXT) && !is_written_as_text { Type::String } else { self.promote_type(ty) }
    }

    /// Returns the type to which a column of type `ty` must be promoted for these values.
    pub(super) fn promote_type(self, ty: &Type) -> Type {
        match *ty {
            Type::Unknown if !self.is_untyped() => self.infer_type(),
            Type::Int if self.has_any(EXCEEDS_INT) => Type::Long,
            Type::Float if self.has_any(EXCEEDS_FLOAT) => Type::Double,
            _ => widen_decimal(ty, self.max_integer_digits),
        }
    }

    /// Returns the flags of a date, time, number or boolean in the canonical format.
    fn classify_canonical(&mut self, text: &str) -> Option<u32> {
        classify_temporal(text).or_else(|| self.classify_number(text)).or_else(|| classify_keyword(text))
    }

    /// Returns the class of a number in the canonical format, and records its range and scale. Text with a leading
    /// zero or a plus sign is not a number, because it is usually a code or a telephone number.
    fn classify_number(&mut self, text: &str) -> Option<u32> {
        let (integer, after_integer) = split_digits(text.strip_prefix('-').unwrap_or(text));
        let (fraction, rest) = after_integer.strip_prefix('.').map_or(("", after_integer), split_digits);
        let exponent: i64 =
            if rest.is_empty() { 0 } else { rest.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into() };
        let has_digits =
            if after_integer.starts_with('.') { !fraction.is_empty() } else { !integer.is_empty() };
        if !has_digits || (integer.len() > 1 && integer.starts_with('0')) {
            return None;
        }
        let integer_digits = (integer.len() - usize::from(integer == "0")) as i64 + exponent;
        self.max_integer_digits = self.max_integer_digits.max(integer_digits.max(0) as u64);
        self.max_scale = self.max_scale.max((fraction.len() as i64 - exponent).max(0) as u64);

        // A large exponent can overflow or underflow with any number of digits.
        let digit_count = if exponent.abs() < 30 { integer.len() + fraction.len() } else { usize::MAX };
        if digit_count > 6 || integer_digits > 9 {
            let mut check_range = |flag, may_exceed: bool, fits: fn(&str) -> bool| {
                if may_exceed && self.flags & flag == 0 && !fits(text) {
                    self.flags |= flag;
                }
            };
            check_range(EXCEEDS_INT, integer_digits > 9, |text| {
                text.parse::<f64>().is_ok_and(|value| value == f64::from(value as i32))
            });
            check_range(EXCEEDS_LONG, integer_digits > 18, |text| text.parse::<i64>().is_ok());
            // A float distinguishes all significands below 2^23, which include those of seven digits below 8,000,000.
            let may_exceed_float = digit_count > 7 || integer.bytes().next().is_none_or(|digit| digit > b'7');
            check_range(EXCEEDS_FLOAT, may_exceed_float, round_trips::<f32>);
            check_range(EXCEEDS_DOUBLE, digit_count > 15, round_trips::<f64>);
        }
        Some(match (after_integer.is_empty(), fraction.len()) {
            (true, _) => INTEGER,
            // Three digits could be a group of thousands.
            (false, 3) => FRACTION,
            (false, _) => FRACTION | CERTAIN_NUMBER,
        })
    }

    /// Returns the flags of a number or a date in a locale format.
    fn classify_localized(&mut self, text: &str, options: InferenceOptions) -> Option<u32> {
        let (is_certain, canonical) = match locale_format::normalize_number(text).by_format {
            // `2024.1.5` is as likely a version as a date.
            [None, None] if text.find('.') == Some(4) => return None,
            [None, None] => {
                let dates = locale_format::normalize_date(text).by_format;
                return dates.iter().flatten().find_map(|date| classify_temporal(date));
            }
            _ if text.starts_with('+') => return None,
            // For `1,234`, the candidate with a fraction is used. A no-break space occurs only in a number.
            [Some(point), Some(comma)] => {
                (text.contains(['\u{a0}', '\u{202f}']), if comma.contains('.') { comma } else { point })
            }
            [Some(point), None] => (point.contains('.') || text.contains(','), point),
            [None, Some(comma)] => {
                (comma.contains('.') && (options.allows_decimal_comma || text.contains('.')), comma)
            }
        };
        let class = self.classify_number(&canonical)? & !CERTAIN_NUMBER;
        Some(
            class
                | if is_certain || options.has_explicit_decimal_mark {
                    CERTAIN_NUMBER
                } else {
                    POSSIBLE_NUMBER
                },
        )
    }
}

/// Whether `text` is a number, date or time in the canonical format.
pub(super) fn is_number_or_temporal(text: &str) -> bool {
    ValueSummary::default().classify_number(text).is_some() || classify_temporal(text).is_some()
}

/// Raises the precision of a decimal type, up to the maximum, to fit `integer_digits`. Other types are unchanged.
pub(super) fn widen_decimal(ty: &Type, integer_digits: u64) -> Type {
    match *ty {
        Type::Decimal { precision, scale } => {
            let precision = (integer_digits + u64::from(scale)).clamp(precision.into(), MAX_PRECISION);
            Type::Decimal { precision: precision as u8, scale }
        }
        _ => ty.clone(),
    }
}

fn classify_keyword(text: &str) -> Option<u32> {
    if is_any_ignoring_case(text, &["true", "false"]) {
        Some(BOOLEAN)
    } else if is_any_ignoring_case(text, &["nan", "inf", "-inf", "infinity", "-infinity"]) {
        Some(NON_FINITE)
    } else {
        None
    }
}

/// Splits `text` after its leading digits.
fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Whether the nearest `F` to the number `text` prints as that number, in its shortest form or with as many digits.
fn round_trips<F: FromStr + zmij::Float + std::fmt::LowerExp + Copy>(text: &str) -> bool {
    let Ok(nearest) = text.parse::<F>() else { return false };
    if list_significant_digits(zmij::Buffer::new().format(nearest)).eq(list_significant_digits(text)) {
        return true;
    }
    let precision = list_significant_digits(text).count().clamp(1, 60) - 1;
    list_significant_digits(&format!("{nearest:.precision$e}")).eq(list_significant_digits(text))
}

fn list_significant_digits(number: &str) -> impl Iterator<Item = u8> {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.trim_matches(['-', '0', '.']).bytes().filter(|byte| *byte != b'.')
}
