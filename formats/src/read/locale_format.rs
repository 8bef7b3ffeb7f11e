//! Recognizes numbers, dates and booleans in the locale formats that spreadsheets write.
//!
//! Numbers and dates each have two formats that can conflict. Format 0 is the decimal point or the day first, and
//! format 1 is the decimal comma or the month first.

use chrono::{Datelike, NaiveDate, NaiveTime};

/// The canonical text of a value under each of the two formats.
#[derive(Debug, Default)]
pub(super) struct ParseCandidates {
    /// `None` for a format in which the value is invalid.
    pub(super) by_format: [Option<String>; 2],
    /// Whether format 0 applies if there is no evidence, as for `1.234` and `01.02.2024`.
    pub(super) defaults_to_first: bool,
}

impl ParseCandidates {
    /// For a value that is the same in both formats, or invalid in both.
    fn from_unambiguous(text: Option<String>) -> Self {
        Self { by_format: [text.clone(), text], defaults_to_first: false }
    }
}

/// For each format, whether the inputs have a value that is valid only in that format.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct LocaleStatistics {
    pub(super) numbers: [bool; 2],
    pub(super) dates: [bool; 2],
}

impl LocaleStatistics {
    pub(super) fn merge(&mut self, other: Self) {
        for format in 0..2 {
            self.numbers[format] |= other.numbers[format];
            self.dates[format] |= other.dates[format];
        }
    }
}

/// Whether the CSV field `text` means null in a column that is not a string.
pub(super) fn is_null_marker(text: &str) -> bool {
    text.len() <= 4 && is_any_ignoring_case(text, &["", "null", "na", "n/a", "#n/a", "\\N"])
}

#[inline]
pub(super) fn is_any_ignoring_case(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

pub(super) fn normalize_boolean(text: &str) -> Option<&'static str> {
    if is_any_ignoring_case(text, &["t", "yes", "y", "1"]) {
        Some("true")
    } else if is_any_ignoring_case(text, &["f", "no", "n", "0"]) {
        Some("false")
    } else {
        None
    }
}

/// Normalizes a number with thousands separators and either decimal mark. A negative number has a leading or
/// trailing minus sign, or is in parentheses.
pub(super) fn normalize_number(text: &str) -> ParseCandidates {
    let negated = text
        .strip_prefix(['-', '\u{2212}'])
        .or_else(|| text.strip_suffix('-'))
        .or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
    let (sign, magnitude) = match negated {
        Some(magnitude) => ("-", magnitude),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let by_format = ['.', ','].map(|decimal_mark| {
        let (integer, fraction) = match magnitude.split_once(decimal_mark) {
            Some((integer, fraction)) => (integer, Some(fraction)),
            None => (magnitude, None),
        };
        let mut canonical = String::with_capacity(text.len());
        canonical.push_str(sign);
        if !append_integer_digits(integer, &mut canonical) {
            return None;
        }
        if let Some(fraction) = fraction {
            let (digits, exponent) = fraction.split_once(['e', 'E']).unwrap_or((fraction, "0"));
            if !is_digits(digits) || exponent.parse::<i16>().is_err() {
                return None;
            }
            canonical.extend([".", fraction]);
        }
        Some(canonical)
    });
    ParseCandidates { by_format, defaults_to_first: !text.contains(',') }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Appends the digits of `integer` to `output` without thousands separators. Returns whether `integer` is valid.
fn append_integer_digits(integer: &str, output: &mut String) -> bool {
    let Some(separator) = integer.chars().find(|c| !c.is_ascii_digit()) else {
        output.push_str(integer);
        return !integer.is_empty();
    };
    if !".,' \u{a0}\u{202f}\u{2019}".contains(separator) || integer.starts_with('0') {
        return false;
    }
    let last_index = integer.split(separator).count() - 1;
    for (index, group) in integer.split(separator).enumerate() {
        let min_length = match index {
            0 => 1,
            // Indian grouping has two digits in each group but the last.
            _ if index < last_index && separator == ',' => 2,
            _ => 3,
        };
        if !is_digits(group) || !(min_length..=3).contains(&group.len()) {
            return false;
        }
        output.push_str(group);
    }
    true
}

/// Normalizes a date with a four-digit year, and any time that follows it.
pub(super) fn normalize_date(text: &str) -> ParseCandidates {
    let (date, time) = text.split_at(text.find([' ', ',', 'T']).unwrap_or(text.len()));
    let separator = date.chars().find(|c| !c.is_ascii_digit()).filter(|c| "/.-".contains(*c));
    let parts: Vec<_> = match separator {
        Some(separator) => date.split(separator).collect(),
        None if date.len() == 8 && is_digits(date) => vec![&date[..4], &date[4..6], &date[6..]],
        None => Vec::new(),
    };
    let format_parts = |year: &str, month: &str, day: &str| {
        let date = NaiveDate::from_ymd_opt(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?)?;
        (month.len() <= 2 && day.len() <= 2).then(|| format_date_time(date, time))
    };
    match *parts {
        [year, month, day] if year.len() == 4 => {
            ParseCandidates::from_unambiguous(format_parts(year, month, day))
        }
        [first, second, year] if year.len() == 4 && is_digits(second) => ParseCandidates {
            by_format: [format_parts(year, second, first), format_parts(year, first, second)],
            defaults_to_first: separator == Some('.'),
        },
        _ => {
            let patterns = ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"];
            let parsed =
                patterns.iter().find_map(|pattern| NaiveDate::parse_and_remainder(text, pattern).ok());
            let parsed = parsed.filter(|(date, _)| date.year() >= 1000);
            ParseCandidates::from_unambiguous(parsed.map(|(date, time)| format_date_time(date, time)))
        }
    }
}

/// Formats `date` and the text after it, converting a 12-hour time and padding a one-digit hour.
fn format_date_time(date: NaiveDate, time: &str) -> String {
    let time = time.trim_start_matches([',', ' ', 'T']);
    match normalize_time(time) {
        Some(time) => format!("{date} {time}"),
        None if time.is_empty() => date.to_string(),
        None if time.find(':') == Some(1) => format!("{date} 0{time}"),
        None => format!("{date} {time}"),
    }
}

/// Normalizes a time on the 12-hour clock.
pub(super) fn normalize_time(text: &str) -> Option<String> {
    if !text.ends_with(['M', 'm']) {
        return None;
    }
    let patterns = ["%I:%M:%S%.f %p", "%I:%M %p"];
    let time = patterns.iter().find_map(|pattern| NaiveTime::parse_from_str(text, pattern).ok())?;
    Some(time.to_string())
}
