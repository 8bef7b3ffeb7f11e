//! Formats values as text.
//!
//! The `append_*` functions are also the inner loops of the CSV and JSON writers in `firn-formats`. They do not
//! allocate, and they compute eight digits at a time in a register so that no copy has a variable length.

use uuid::Uuid;

use crate::{Type, Value};

/// The placeholder, in messages, for a struct, list or map that does not match its type.
pub(super) const NESTED_PLACEHOLDER: &str = "a nested value";

const ASCII_ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const TEN_TO_THE_EIGHTH: u64 = 100_000_000;

impl Value {
    /// Formats the value as [`Value::parse`] accepts it, with the full precision of `ty`. Nested values are JSON.
    pub fn to_text(&self, ty: &Type) -> String {
        let mut text = Vec::new();
        match (self, ty) {
            (Self::Boolean(v), _) => Self::append_boolean(*v, &mut text),
            (Self::Int(v), _) => append_integer_or_temporal((*v).into(), ty, &mut text),
            (Self::Long(v), _) => append_integer_or_temporal(*v, ty, &mut text),
            (Self::Decimal(v), Type::Decimal { scale, .. }) => {
                Self::append_decimal(*v, (*scale).into(), &mut text)
            }
            (Self::Decimal(v), _) => Self::append_decimal(*v, 0, &mut text),
            (Self::Bytes(v), _) => match (v.as_slice().try_into(), ty) {
                (Ok(uuid), Type::Uuid) => Self::append_uuid(uuid, &mut text),
                _ => Self::append_hex(v, &mut text),
            },
            (Self::Float(v), _) => return format!("{v:?}"),
            (Self::Double(v), _) => return format!("{v:?}"),
            (Self::String(v), _) => return v.clone(),
            (Self::Erased, _) => return "unknown".into(),
            _ => return self.to_json(ty).map_or_else(|_| NESTED_PLACEHOLDER.into(), |json| json.to_string()),
        }
        // The `append_*` functions write only ASCII.
        String::from_utf8(text).unwrap_or_default()
    }
}

/// Shared with `firn-formats`. Not covered by semantic versioning.
#[doc(hidden)]
impl Value {
    /// Appends the first `length` of `bytes`. A fixed-size copy and a truncation are faster than a variable-size copy.
    #[inline]
    pub fn append_prefix<const N: usize>(bytes: &[u8; N], length: usize, output: &mut Vec<u8>) {
        let end = output.len() + length;
        output.extend_from_slice(bytes);
        output.truncate(end);
    }

    /// Appends `true` or `false`, without a branch on `value`.
    #[inline]
    pub fn append_boolean(value: bool, output: &mut Vec<u8>) {
        let index = usize::from(value);
        Self::append_prefix([b"false", b"true "][index], 5 - index, output);
    }

    /// Appends `value` in decimal notation.
    #[inline]
    pub fn append_integer(value: i64, output: &mut Vec<u8>) {
        if value < 0 {
            output.push(b'-');
        }
        append_padded(value.unsigned_abs(), 1, output);
    }

    /// Appends a decimal with exactly `scale` fractional digits.
    #[inline]
    pub fn append_decimal(unscaled: i128, scale: usize, output: &mut Vec<u8>) {
        if unscaled < 0 {
            output.push(b'-');
        }
        match (u64::try_from(unscaled.unsigned_abs()), 10_u64.checked_pow(scale as u32)) {
            (Ok(magnitude), Some(1)) => append_padded(magnitude, 1, output),
            (Ok(magnitude), Some(divisor)) => {
                append_padded(magnitude / divisor, 1, output);
                output.push(b'.');
                append_padded(magnitude % divisor, scale, output);
            }
            _ => append_large_decimal(unscaled.unsigned_abs(), scale, output),
        }
    }

    /// Appends `YYYY-MM-DD` for `days` since 1970-01-01. A year outside 0 to 9999 has a sign, as in Java.
    #[inline]
    pub fn append_date(days: i64, output: &mut Vec<u8>) {
        // The Gregorian calendar repeats every era of 400 years. Years start in March, so the leap day is last.
        const DAYS_PER_ERA: u32 = super::temporal::DAYS_PER_ERA;
        const DAYS_FROM_MARCH_0000_TO_EPOCH: i64 = 719_468;
        let days = days + DAYS_FROM_MARCH_0000_TO_EPOCH;
        let quarter_days = 4 * days.rem_euclid(DAYS_PER_ERA.into()) as u32 + 3;
        let century = quarter_days / DAYS_PER_ERA;
        let quarter_days_of_century = (quarter_days % DAYS_PER_ERA) | 3;
        let year_of_era = 100 * century + quarter_days_of_century / 1461;
        let day_of_year = quarter_days_of_century % 1461 / 4;
        let months_from_march = (5 * day_of_year + 2) / 153;
        let day = (5 * day_of_year + 2) % 153 / 5 + 1;
        let year_carry = u32::from(months_from_march >= 10);
        let month = months_from_march + 3 - 12 * year_carry;
        let year = 400 * days.div_euclid(DAYS_PER_ERA.into()) + i64::from(year_of_era + year_carry);
        if !(0..=9999).contains(&year) {
            output.push(if year < 0 { b'-' } else { b'+' });
            if year.abs() > 9999 {
                append_padded(year.unsigned_abs() / 10_000, 1, output);
            }
        }
        let yyyymmdd = (year.unsigned_abs() % 10_000) as u32 * 10_000 + month * 100 + day;
        let [y1, y2, y3, y4, m1, m2, d1, d2] = (split_eight_digits(yyyymmdd) | ASCII_ZEROS).to_le_bytes();
        output.extend_from_slice(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]);
    }

    /// Appends `HH:MM:SS` and `SCALE` fractional digits, for `ticks` of 10^-`SCALE` seconds since midnight.
    #[inline]
    pub fn append_time<const SCALE: usize>(ticks: i64, output: &mut Vec<u8>) {
        let ticks_per_second = 10_i64.pow(SCALE as u32);
        let seconds = ticks.div_euclid(ticks_per_second) as u32;
        // The digits are HH0MM0SS, and each zero becomes a colon.
        let digits = seconds / 3600 % 100 * 1_000_000 + seconds / 60 % 60 * 1000 + seconds % 60;
        output.extend_from_slice(
            &(split_eight_digits(digits) | u64::from_le_bytes(*b"00:00:00")).to_le_bytes(),
        );
        if SCALE > 0 {
            output.push(b'.');
            append_padded(ticks.rem_euclid(ticks_per_second).cast_unsigned(), SCALE, output);
        }
    }

    /// Appends an ISO 8601 timestamp for `ticks` of 10^-`SCALE` seconds since the epoch, with `+00:00` if `has_zone`.
    #[inline]
    pub fn append_timestamp<const SCALE: usize>(ticks: i64, has_zone: bool, output: &mut Vec<u8>) {
        let ticks_per_day = 86_400 * 10_i64.pow(SCALE as u32);
        Self::append_date(ticks.div_euclid(ticks_per_day), output);
        output.push(b'T');
        Self::append_time::<SCALE>(ticks.rem_euclid(ticks_per_day), output);
        Self::append_prefix(b"+00:00", if has_zone { 6 } else { 0 }, output);
    }

    /// Appends `bytes` in lowercase hexadecimal.
    #[inline]
    pub fn append_hex(bytes: &[u8], output: &mut Vec<u8>) {
        let to_digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble & 15)];
        output.extend(bytes.iter().flat_map(|byte| [to_digit(byte >> 4), to_digit(*byte)]));
    }

    /// Appends a UUID in lowercase, with hyphens.
    #[inline]
    pub fn append_uuid(bytes: [u8; 16], output: &mut Vec<u8>) {
        let mut buffer = Uuid::encode_buffer();
        output.extend_from_slice(Uuid::from_bytes(bytes).hyphenated().encode_lower(&mut buffer).as_bytes());
    }
}

/// Appends `value` as a `ty` if that is a date, time or timestamp type for which it is valid, else as an integer.
fn append_integer_or_temporal(value: i64, ty: &Type, output: &mut Vec<u8>) {
    match ty {
        Type::Date if i32::try_from(value).is_ok() => Value::append_date(value, output),
        Type::Time if super::temporal::is_valid_time(value) => Value::append_time::<6>(value, output),
        Type::Timestamp => Value::append_timestamp::<6>(value, false, output),
        Type::Timestamptz => Value::append_timestamp::<6>(value, true, output),
        Type::TimestampNs => Value::append_timestamp::<9>(value, false, output),
        Type::TimestamptzNs => Value::append_timestamp::<9>(value, true, output),
        _ => Value::append_integer(value, output),
    }
}

fn append_large_decimal(magnitude: u128, scale: usize, output: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(magnitude);
    output.resize(output.len() + (scale + 1).saturating_sub(digits.len()), b'0');
    output.extend_from_slice(digits.as_bytes());
    if scale > 0 {
        output.insert(output.len() - scale, b'.');
    }
}

/// Appends `value`, zero-padded to `min_width` digits. `min_width` must be at least 1.
#[inline]
fn append_padded(value: u64, min_width: usize, output: &mut Vec<u8>) {
    if value >= TEN_TO_THE_EIGHTH || min_width > 8 {
        return append_padded_wide(value, min_width, output);
    }
    let digits = split_eight_digits(value as u32);
    let skipped_zeros = (digits.trailing_zeros() as usize / 8).min(8 - min_width);
    Value::append_prefix(
        &((digits | ASCII_ZEROS) >> (8 * skipped_zeros)).to_le_bytes(),
        8 - skipped_zeros,
        output,
    );
}

/// [`append_padded`] for more than eight digits.
#[inline(never)]
fn append_padded_wide(value: u64, min_width: usize, output: &mut Vec<u8>) {
    append_padded(value / TEN_TO_THE_EIGHTH, min_width.saturating_sub(8).max(1), output);
    let low_digits = split_eight_digits((value % TEN_TO_THE_EIGHTH) as u32);
    output.extend_from_slice(&(low_digits | ASCII_ZEROS).to_le_bytes());
}

/// Returns one byte from 0 to 9 for each of the eight decimal digits of `value`, the most significant digit in the
/// lowest byte. Each step halves every group of digits, dividing by a multiplication and a shift.
#[inline]
fn split_eight_digits(value: u32) -> u64 {
    let quads = u64::from(value / 10_000) | u64::from(value % 10_000) << 32;
    let hundreds = ((quads * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let pairs = hundreds | (quads - 100 * hundreds) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | (pairs - 10 * tens) << 8
}
