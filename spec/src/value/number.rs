//! Parses numbers exactly, and locates them among the values of a type.

use crate::{Type, Value};

/// The position of a literal relative to the values that a type can represent.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum LiteralPosition {
    BelowAll,
    At(Value),
    /// Strictly between this value and the next representable one.
    After(Value),
    AboveAll,
}

/// A number rounded down to an integer count of some unit. It saturates at 128 bits, which is outside the range of
/// every type.
#[derive(Debug, Clone, Copy)]
pub(super) struct FlooredInteger {
    pub(super) units: i128,
    pub(super) is_exact: bool,
}

impl FlooredInteger {
    /// Parses `[+-]digits[.digits][e[+-]digits]` in units of 10^-`scale`.
    pub(super) fn parse(text: &str, scale: u8) -> Option<Self> {
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
            None => (text, 0),
        };
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (integer_part, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if integer_part.is_empty() && fraction.is_empty() {
            return None;
        }
        let mut digits_before_point = integer_part.len() as i64 + i64::from(exponent) + i64::from(scale);
        let mut units = 0i128;
        let mut is_exact = true;
        for character in integer_part.chars().chain(fraction.chars()) {
            let digit = character.to_digit(10)?;
            if digits_before_point > 0 {
                units = units.saturating_mul(10).saturating_add(digit.into());
                digits_before_point -= 1;
            } else {
                is_exact &= digit == 0;
            }
        }
        units = units.saturating_mul(10i128.saturating_pow(digits_before_point.clamp(0, 40) as u32));
        if mantissa.starts_with('-') {
            units = -units - i128::from(!is_exact);
        }
        Some(Self { units, is_exact })
    }

    /// Divides `amount` by `unit`, rounding down.
    pub(super) fn divide(amount: i128, unit: i128) -> Self {
        Self { units: amount.div_euclid(unit), is_exact: amount.rem_euclid(unit) == 0 }
    }

    /// Locates this count among the values of `ty`, which must be stored as an integer.
    pub(super) fn locate(self, ty: &Type) -> LiteralPosition {
        let units = self.units;
        let value = match *ty {
            Type::Int | Type::Date => i32::try_from(units).ok().map(Value::Int),
            Type::Decimal { precision, .. } => {
                let limit = 10u128.saturating_pow(precision.into());
                (units.unsigned_abs() < limit).then_some(Value::Decimal(units))
            }
            _ => i64::try_from(units).ok().map(Value::Long),
        };
        match value {
            Some(value) if self.is_exact => LiteralPosition::At(value),
            Some(value) => LiteralPosition::After(value),
            None if units < 0 => LiteralPosition::BelowAll,
            None => LiteralPosition::AboveAll,
        }
    }
}

/// Parses `text` as the nearest float or double. A finite number that overflows is located between the type's
/// finite values and an infinity.
pub(super) fn locate_float(text: &str, ty: &Type) -> Option<LiteralPosition> {
    let (value, max_finite, negative_infinity) = match ty {
        Type::Float => {
            (Value::Float(text.parse().ok()?), Value::Float(f32::MAX), Value::Float(f32::NEG_INFINITY))
        }
        _ => (Value::Double(text.parse().ok()?), Value::Double(f64::MAX), Value::Double(f64::NEG_INFINITY)),
    };
    let number = value.as_f64()?;
    let overflowed = number.is_infinite() && text.contains(|c: char| c.is_ascii_digit());
    Some(match (overflowed, number > 0.0) {
        (false, _) => LiteralPosition::At(value),
        (true, true) => LiteralPosition::After(max_finite),
        (true, false) => LiteralPosition::After(negative_infinity),
    })
}
