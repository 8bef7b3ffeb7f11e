//! The parser of ISO 8601 dates, times and timestamps.
//!
//! [`parse_nanos`] accepts the full syntax of [`Value::parse`]. The `parse_fixed_width_*` functions are the fast path
//! for columns of text, and accept only the subset in which every field has its full width. Both only split the text
//! into fields: the `compute_*` functions validate and combine them, so the two agree on that subset.

use crate::{Type, Value};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;
/// The length of the Gregorian calendar's cycle of 400 years.
pub(super) const DAYS_PER_ERA: u32 = 146_097;

/// Returns the nanoseconds in one unit of a date, time or timestamp type, or `None` for any other type.
pub(super) fn nanos_per_unit(ty: &Type) -> Option<i128> {
    match ty {
        Type::Date => Some(NANOS_PER_DAY),
        Type::Time => Some(1_000),
        _ => Some(NANOS_PER_SECOND / i128::from(ty.ticks_per_second()?)),
    }
}

/// Whether `micros` since midnight is within one day.
pub(super) fn is_valid_time(micros: i64) -> bool {
    (0..86_400_000_000).contains(&micros)
}

/// Returns days since 1970-01-01, or `None` if the date does not exist. `year` must be at most 9999.
#[inline(always)]
fn compute_epoch_days(year: u32, month: u32, day: u32) -> Option<i32> {
    const DAYS_PER_MONTH: [u32; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let is_leap_year = || year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    if day.wrapping_sub(1) >= *DAYS_PER_MONTH.get(month as usize)?
        && !(month == 2 && day == 29 && is_leap_year())
    {
        return None;
    }
    // Count from March of the year -400, so that no year is negative and a leap day is the last day of its year.
    let year_borrow = u32::from(month <= 2);
    let year = year + 400 - year_borrow;
    let month = month + 12 * year_borrow - 3;
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    Some(days.cast_signed() - 865_566)
}

/// Returns seconds since midnight, or `None` if a field is out of range. A leap second is out of range.
#[inline(always)]
fn compute_seconds_of_day(hours: u32, minutes: u32, seconds: u32) -> Option<u32> {
    (hours < 24 && minutes < 60 && seconds < 60).then(|| 3_600 * hours + 60 * minutes + seconds)
}

/// Returns the fractional `digits` in units of 10^-`SCALE` seconds, or `None` unless there are 1 to `SCALE` of them.
#[inline(always)]
fn compute_fraction<const SCALE: usize>(digits: &[u8]) -> Option<u64> {
    Some(Value::POWERS_OF_TEN[SCALE.checked_sub(digits.len())?] * Value::parse_digits(digits)?)
}

/// Returns seconds east of UTC, or `None` if a field is not a number or is out of range.
#[inline]
fn compute_offset(sign: u8, hours: [u8; 2], minutes: [u8; 2]) -> Option<i64> {
    let hours = Value::parse_digits(&hours)? as u32;
    let minutes = Value::parse_digits(&minutes)? as u32;
    let seconds = i64::from(compute_seconds_of_day(hours, minutes, 0)?);
    Some(if sign == b'-' { -seconds } else { seconds })
}

/// Parses `text` as nanoseconds since the epoch or, for `time`, since midnight. Text without an offset is in UTC.
/// The error is the reason why `text` is not a valid `ty`.
pub(super) fn parse_nanos(text: &str, ty: &Type) -> Result<i128, &'static str> {
    if matches!(ty, Type::Time) {
        return match parse_time(text) {
            Some((nanos, "")) => Ok(nanos),
            _ => Err("write it as HH:MM:SS, with at most nine digits after a point"),
        };
    }
    let (local_nanos, offset) = parse_timestamp(text).ok_or(match ty {
        Type::Date => "write it as YYYY-MM-DD",
        _ => "write it as YYYY-MM-DD HH:MM:SS, with at most nine digits after a point",
    })?;
    if offset != 0 && !matches!(ty, Type::Timestamptz | Type::TimestamptzNs) {
        return Err("the type has no time zone; leave the offset out");
    }
    Ok(local_nanos - i128::from(offset) * NANOS_PER_SECOND)
}

/// Parses a date with an optional time and offset. Returns local nanoseconds since the epoch, and seconds east of UTC.
fn parse_timestamp(text: &str) -> Option<(i128, i64)> {
    let (days, rest) = parse_date(text)?;
    let midnight = days * NANOS_PER_DAY;
    if rest.is_empty() {
        return Some((midnight, 0));
    }
    let (nanos, zone) = parse_time(rest.strip_prefix(['T', 't', ' '])?)?;
    Some((midnight + nanos, parse_offset(zone.trim_start())?))
}

/// Returns days since the epoch, and the text after the date. A year has four digits, or a sign and at least four.
fn parse_date(text: &str) -> Option<(i128, &str)> {
    let sign_length = usize::from(text.starts_with(['+', '-']));
    let year_length = text[sign_length..].find('-')?;
    if year_length < 4 || (year_length > 4 && sign_length == 0) {
        return None;
    }
    let (year, rest) = text.split_at(sign_length + year_length);
    let year: i32 = year.parse().ok()?;
    let (month, rest) = parse_field(rest.strip_prefix('-')?)?;
    let (day, rest) = parse_field(rest.strip_prefix('-')?)?;
    let days_in_first_era = compute_epoch_days(year.rem_euclid(400).cast_unsigned(), month, day)?;
    Some((i128::from(days_in_first_era) + i128::from(year.div_euclid(400)) * i128::from(DAYS_PER_ERA), rest))
}

/// Parses `H:M[:S[.digits]]`. Returns nanoseconds since midnight, and the text after the time.
fn parse_time(text: &str) -> Option<(i128, &str)> {
    let (hours, rest) = parse_field(text)?;
    let (minutes, mut rest) = parse_field(rest.strip_prefix(':')?)?;
    let mut seconds = 0;
    let mut nanos = 0;
    if let Some(after_colon) = rest.strip_prefix(':') {
        (seconds, rest) = parse_field(after_colon)?;
        if let Some(after_point) = rest.strip_prefix('.') {
            let digits;
            (digits, rest) = split_digits(after_point, 9);
            nanos = compute_fraction::<9>(digits)?;
            // Only zeros may follow the ninth digit. Any other digit stays in `rest`, which the caller rejects.
            rest = rest.trim_start_matches('0');
        }
    }
    let seconds = compute_seconds_of_day(hours, minutes, seconds)?;
    Some((i128::from(seconds) * NANOS_PER_SECOND + i128::from(nanos), rest))
}

/// Parses nothing, `Z`, `UTC`, `+HH`, `+HHMM`, `+HH:MM` or `+HH MM` as seconds east of UTC.
fn parse_offset(zone: &str) -> Option<i64> {
    if ["", "Z", "UTC"].iter().any(|utc| utc.eq_ignore_ascii_case(zone)) {
        return Some(0);
    }
    let [sign @ (b'+' | b'-'), h1, h2, rest @ ..] = zone.as_bytes() else { return None };
    let minutes = match *rest {
        [] => *b"00",
        [m1, m2] | [b':' | b' ' | b'\t'..=b'\r', m1, m2] => [m1, m2],
        _ => return None,
    };
    compute_offset(*sign, [*h1, *h2], minutes)
}

/// Parses one or two digits after optional whitespace. Returns the number, and the text after it.
fn parse_field(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = split_digits(text.trim_start(), 2);
    Some((Value::parse_digits(digits)? as u32, rest))
}

/// Splits `text` after its leading digits, of which it takes at most `max_length`.
fn split_digits(text: &str, max_length: usize) -> (&[u8], &str) {
    let (digits, rest) = text.split_at(text.bytes().take(max_length).take_while(u8::is_ascii_digit).count());
    (digits.as_bytes(), rest)
}

/// Shared with `firn-compute`. Not covered by semantic versioning.
#[doc(hidden)]
impl Value {
    /// Parses `YYYY-MM-DD` as days since the epoch.
    #[inline(always)]
    pub fn parse_fixed_width_date(text: &[u8]) -> Option<i32> {
        let [y1 @ b'0'..=b'9', y2 @ b'0'..=b'9', rest @ ..] = <[u8; 10]>::try_from(text).ok()? else {
            return None;
        };
        let [year_of_century, month, day] = parse_three_fields(rest, b'-')?;
        compute_epoch_days(
            1000 * u32::from(y1 - b'0') + 100 * u32::from(y2 - b'0') + year_of_century,
            month,
            day,
        )
    }

    /// Parses `HH:MM:SS[.digits]` as units of 10^-`SCALE` seconds since midnight.
    #[inline(always)]
    pub fn parse_fixed_width_time<const SCALE: usize>(text: &[u8]) -> Option<i64> {
        let (fields, rest) = text.split_first_chunk()?;
        let [hours, minutes, seconds] = parse_three_fields(*fields, b':')?;
        let seconds = compute_seconds_of_day(hours, minutes, seconds)?;
        let fraction = match rest {
            [] => 0,
            [b'.', digits @ ..] => compute_fraction::<SCALE>(digits)?,
            _ => return None,
        };
        Some((u64::from(seconds) * Self::POWERS_OF_TEN[SCALE] + fraction).cast_signed())
    }

    /// Parses a date, a time and an optional `Z`, `+HH` or `+HH:MM` as units of 10^-`SCALE` seconds since the epoch.
    /// Returns `None` unless `is_offset_allowed` accepts the offset, which is in seconds east of UTC.
    #[inline(always)]
    pub fn parse_fixed_width_timestamp<const SCALE: usize>(
        text: &[u8],
        is_offset_allowed: impl FnOnce(Option<i64>) -> bool,
    ) -> Option<i64> {
        let (date, [b' ' | b'T', time @ ..]) = text.split_at_checked(10)? else { return None };
        let (time, offset) = match time {
            [time @ .., b'Z'] => (time, Some(0)),
            [time @ .., sign @ (b'+' | b'-'), h1, h2] => {
                (time, Some(compute_offset(*sign, [*h1, *h2], *b"00")?))
            }
            [time @ .., sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] => {
                (time, Some(compute_offset(*sign, [*h1, *h2], [*m1, *m2])?))
            }
            _ => (time, None),
        };
        if !is_offset_allowed(offset) {
            return None;
        }
        let seconds = i64::from(Self::parse_fixed_width_date(date)?) * 86_400 - offset.unwrap_or(0);
        let midnight = seconds.checked_mul(Self::POWERS_OF_TEN[SCALE].cast_signed())?;
        midnight.checked_add(Self::parse_fixed_width_time::<SCALE>(time)?)
    }
}

/// Parses three two-digit numbers with `separator` between them, in one register.
#[inline(always)]
fn parse_three_fields(text: [u8; 8], separator: u8) -> Option<[u32; 3]> {
    let template = [b'0', b'0', separator, b'0', b'0', separator, b'0', b'0'];
    let digits = u64::from_le_bytes(text) ^ u64::from_le_bytes(template);
    // The addition sets the high bit of a digit above 9, and of a separator that differs from the template.
    let invalid_bits = digits.wrapping_add(0x7676_7F76_767F_7676) | digits;
    if invalid_bits & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    let pairs = (10 * digits + (digits >> 8)).to_le_bytes();
    Some([pairs[0].into(), pairs[3].into(), pairs[6].into()])
}
