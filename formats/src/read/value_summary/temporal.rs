//! Classifies dates and times in ISO 8601 for inference.
//!
//! [`Value::parse`] decides whether a value is valid. Inference is stricter: every component must have its full
//! width, and a time with no date must have seconds.

use firn_spec::{Type, Value};

use super::{DATE, EXCEEDS_NANOSECOND_RANGE, NEEDS_NANOSECONDS, TIME, TIMESTAMP, TIMESTAMPTZ};

/// The length of `HH:MM:SS.ffffff`.
const MICROSECOND_TIME_LENGTH: usize = 15;

/// Returns the flags of a date, a time or a timestamp.
pub(super) fn classify_temporal(text: &str) -> Option<u32> {
    if text.as_bytes().get(2) == Some(&b':') {
        let (time, zone) = split_time(text)?;
        // `12:30` is as likely a score or a duration.
        if time.len() < 8 || !zone.is_empty() {
            return None;
        }
        Value::parse(&time[..time.len().min(MICROSECOND_TIME_LENGTH)], &Type::Time).ok()?;
        return Some(if has_nanoseconds(time) { TIME | NEEDS_NANOSECONDS } else { TIME });
    }
    let (date, rest) = text.split_at_checked(10)?;
    if !matches_pattern(date, "0000-00-00") {
        return None;
    }
    let (mut flags, ty, nanosecond_type) = if rest.is_empty() {
        (DATE, Type::Date, Type::TimestampNs)
    } else {
        let (time, zone) = split_time(rest.strip_prefix(['T', ' '])?)?;
        match (zone.is_empty(), has_nanoseconds(time)) {
            (true, false) => (TIMESTAMP, Type::Timestamp, Type::TimestampNs),
            (true, true) => (TIMESTAMP | NEEDS_NANOSECONDS, Type::TimestampNs, Type::TimestampNs),
            (false, false) => (TIMESTAMPTZ, Type::Timestamptz, Type::TimestamptzNs),
            (false, true) => (TIMESTAMPTZ | NEEDS_NANOSECONDS, Type::TimestamptzNs, Type::TimestamptzNs),
        }
    };
    Value::parse(text, &ty).ok()?;
    // Nanosecond timestamps cover the years 1678 to 2261, and a part of the two adjacent years.
    if !("1678".."2262").contains(&date) && Value::parse(text, &nanosecond_type).is_err() {
        flags |= EXCEEDS_NANOSECOND_RANGE;
    }
    Some(flags)
}

/// Splits `text` after a leading `HH:MM`, `HH:MM:SS`, or `HH:MM:SS.f` with up to nine digits.
fn split_time(text: &str) -> Option<(&str, &str)> {
    let length = text.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.')).count();
    let (time, rest) = text.split_at(length);
    let is_complete = matches!(length, 5 | 8 | 10..=18);
    (is_complete && matches_pattern(time, "00:00:00.000000000")).then_some((time, rest))
}

/// Whether `text` equals the prefix of `pattern` that has its length, where `0` in `pattern` matches any digit.
fn matches_pattern(text: &str, pattern: &str) -> bool {
    let matches_byte =
        |(byte, expected): (u8, u8)| byte == expected || (expected == b'0' && byte.is_ascii_digit());
    text.bytes().zip(pattern.bytes()).all(matches_byte)
}

fn has_nanoseconds(time: &str) -> bool {
    time.bytes().skip(MICROSECOND_TIME_LENGTH).any(|digit| digit != b'0')
}
