//! Parses numbers that have no plus sign, leading zero or exponent, and at most 19 digits.

use firn_spec::Value;

const POWERS_OF_TEN: [u64; 20] = Value::POWERS_OF_TEN;

/// Returns whether `text` starts with a minus sign, and the bytes after the sign.
#[inline(always)]
fn split_sign(text: &str) -> (bool, &[u8]) {
    let is_negative = text.as_bytes().first() == Some(&b'-');
    (is_negative, &text.as_bytes()[usize::from(is_negative)..])
}

#[inline(always)]
fn parse_unsigned(text: &[u8]) -> Option<u64> {
    Value::parse_digits(text).filter(|_| (text[0] != b'0') | (text.len() == 1))
}

#[inline(always)]
pub(super) fn parse_integer(text: &str) -> Option<i64> {
    let (is_negative, text) = split_sign(text);
    let magnitude = i64::try_from(parse_unsigned(text)?).ok()?;
    Some(if is_negative { -magnitude } else { magnitude })
}

/// Returns the unscaled value, and the number of digits after the decimal `mark`.
#[inline(always)]
fn parse_unscaled(text: &[u8], mark: Option<u8>) -> Option<(u64, usize)> {
    let Some(mark_index) = mark.and_then(|mark| text.iter().position(|byte| *byte == mark)) else {
        return Some((parse_unsigned(text)?, 0));
    };
    let scale = text.len() - mark_index - 1;
    // A comma before three digits could be a thousands separator.
    if text.len() > POWERS_OF_TEN.len() || (scale == 3 && mark == Some(b',')) {
        return None;
    }
    Some((
        parse_unsigned(&text[..mark_index])? * POWERS_OF_TEN[scale]
            + Value::parse_digits(&text[mark_index + 1..])?,
        scale,
    ))
}

/// Returns the unscaled value at `scale`.
#[inline(always)]
pub(super) fn parse_decimal(text: &str, mark: Option<u8>, scale: u8) -> Option<i128> {
    let (is_negative, text) = split_sign(text);
    let (unscaled, text_scale) = parse_unscaled(text, mark)?;
    let multiplier = POWERS_OF_TEN.get(usize::from(scale).checked_sub(text_scale)?)?;
    let magnitude = i128::try_from(u128::from(unscaled) * u128::from(*multiplier)).ok()?;
    Some(if is_negative { -magnitude } else { magnitude })
}

/// Returns the nearest double, if it rounds back to the digits of `text`.
#[inline(always)]
pub(super) fn parse_double(text: &str, mark: Option<u8>) -> Option<f64> {
    let (is_negative, text) = split_sign(text);
    let (unscaled, scale) = parse_unscaled(text, mark)?;
    // With at most 15 digits both operands are exact, so one division is correctly rounded.
    let estimate = unscaled as f64 / POWERS_OF_TEN[scale].cast_signed() as f64;
    let magnitude =
        if unscaled < POWERS_OF_TEN[15] { estimate } else { correct_rounding(estimate, unscaled, scale)? };
    Some(if is_negative { -magnitude } else { magnitude })
}

/// Returns the double nearest to `unscaled` / 10^`scale`, if it rounds back to `unscaled` at that scale. `estimate`
/// is within two units in the last place (ULPs) of it.
#[inline(always)]
fn correct_rounding(estimate: f64, unscaled: u64, scale: usize) -> Option<f64> {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    let bits = estimate.to_bits();
    let ulp = POWERS_OF_TEN[scale].cast_signed();
    let fraction = bits & ((1 << FRACTION_BITS) - 1);
    // `estimate` is its mantissa / 2^`shift`. Next to a power of two the ULP changes, so the fast path gives up.
    let shift = 1075u32.checked_sub((bits >> FRACTION_BITS) as u32).filter(|shift| *shift > 0)?;
    if !(2..(1 << FRACTION_BITS) - 2).contains(&fraction) {
        return None;
    }
    // After multiplying by 10^`scale` * 2^`shift`, one ULP is `ulp` and the last decimal digit is 2^`shift`. Both
    // products may wrap, but their difference is small and therefore exact.
    let scaled_estimate = (fraction | 1 << FRACTION_BITS).wrapping_mul(POWERS_OF_TEN[scale]);
    let excess = scaled_estimate.wrapping_sub(unscaled.unbounded_shl(shift)).cast_signed();
    let excess_ulps = i64::from(2 * excess > ulp) - i64::from(2 * excess < -ulp);
    let twice_error = 2 * (excess - excess_ulps * ulp).unsigned_abs();
    let round_trips = twice_error < POWERS_OF_TEN[scale] && twice_error.unbounded_shr(shift) == 0;
    round_trips.then(|| f64::from_bits(bits.wrapping_add_signed(-excess_ulps)))
}
