//! Parses JSON numbers as variant numbers, and rescales decimals exactly.

use super::encoding::Scalar;

/// The number of significant digits that distinguishes any two doubles.
const MAX_DOUBLE_DIGITS: usize = 17;

/// Parses a well-formed JSON number: as an integer or decimal if that is exact, and as a double if it has an exponent.
/// Returns `None` if every type would lose digits.
pub(super) fn parse(text: &str) -> Option<Scalar<'static>> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, Some(exponent.parse::<i32>().ok()?)),
        None => (text, None),
    };
    let exact = || parse_exact(mantissa, exponent.unwrap_or(0));
    let is_negative_zero = || text.starts_with('-') && extract_significant_digits(mantissa).is_empty();
    if exponent.is_none()
        && !is_negative_zero()
        && let Some(exact) = exact()
    {
        return Some(exact);
    }
    let double = text.parse::<f64>().ok()?;
    let digits = extract_significant_digits(mantissa);
    let shortest = format!("{double:e}");
    if double.is_finite() && extract_significant_digits(shortest.split('e').next()?) == digits {
        return Some(Scalar::Double(double));
    }
    // Accept a double printed with `%.17g`, which has more digits than its shortest representation.
    exact().or_else(|| {
        (double.is_normal() && digits.len() <= MAX_DOUBLE_DIGITS).then_some(Scalar::Double(double))
    })
}

/// Returns the digits of `mantissa` without leading and trailing zeros.
fn extract_significant_digits(mantissa: &str) -> String {
    mantissa.trim_matches(['-', '0', '.']).replace('.', "")
}

fn parse_exact(mantissa: &str, exponent: i32) -> Option<Scalar<'static>> {
    let (integer_part, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = integer_part.trim_start_matches('-');
    let fraction = if digits.len() + fraction.len() > 38 { fraction.trim_end_matches('0') } else { fraction };
    let magnitude = digits
        .bytes()
        .chain(fraction.bytes())
        .try_fold(0u128, |number, digit| number.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    let scale = i64::try_from(fraction.len()).ok()? - i64::from(exponent);
    let magnitude = magnitude.checked_mul(10u128.checked_pow(u32::try_from(-scale.min(0)).ok()?)?)?;
    let precision = magnitude.checked_ilog10().map_or(1, |log| log as u8 + 1);
    let scale = u8::try_from(scale.max(0)).ok().filter(|scale| precision.max(*scale) <= 38)?;
    let unscaled =
        if integer_part.starts_with('-') { -magnitude.cast_signed() } else { magnitude.cast_signed() };
    Some(match i64::try_from(unscaled) {
        Ok(integer) if scale == 0 => Scalar::integer(integer),
        _ => Scalar::decimal(unscaled, precision, scale),
    })
}

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Returns the unscaled value of an integer or decimal at `scale`, if that is exact and fits `precision`.
#[inline]
pub(super) fn rescale(number: &Scalar<'_>, precision: u8, scale: u8) -> Option<i128> {
    let (unscaled, source_scale) = number.as_exact_number()?;
    let factor = *POWERS_OF_TEN.get(usize::from(source_scale.abs_diff(scale)))?;
    let rescaled = match source_scale.cmp(&scale) {
        std::cmp::Ordering::Equal => unscaled,
        std::cmp::Ordering::Less => unscaled.checked_mul(factor)?,
        std::cmp::Ordering::Greater if unscaled % factor == 0 => unscaled / factor,
        std::cmp::Ordering::Greater => return None,
    };
    (rescaled.unsigned_abs() < POWERS_OF_TEN.get(usize::from(precision))?.cast_unsigned()).then_some(rescaled)
}

/// Returns the unscaled value at `target_scale`, rounded half away from zero, if it fits `precision`.
pub(super) fn round_to_scale(unscaled: i128, scale: u8, precision: u8, target_scale: u8) -> Option<i128> {
    let dropped_digits = scale.saturating_sub(target_scale);
    let divisor = *POWERS_OF_TEN.get(usize::from(dropped_digits))?;
    let mut rounded = unscaled / divisor;
    if (unscaled % divisor).unsigned_abs() * 2 >= divisor.cast_unsigned() {
        rounded += unscaled.signum();
    }
    rescale(&Scalar::decimal(rounded, 38, scale - dropped_digits), precision, target_scale)
}

/// The double nearest to a decimal.
#[inline]
pub(super) fn to_nearest_double(unscaled: i128, scale: u8) -> f64 {
    const POWERS: [f64; 19] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17,
        1e18,
    ];
    match POWERS.get(usize::from(scale)) {
        // Both operands are exact, so the division rounds only once.
        Some(power) if unscaled.unsigned_abs() < 1 << 53 => unscaled as i64 as f64 / power,
        _ => format!("{unscaled}e-{scale}").parse().unwrap_or(f64::NAN),
    }
}
