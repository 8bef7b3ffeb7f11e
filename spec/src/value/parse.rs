//! Parses values from text.

use std::fmt::Display;

use uuid::Uuid;

use super::number::{FlooredInteger, LiteralPosition, locate_float};
use super::temporal;
use crate::{Error, Result, Type, Value};

impl Value {
    /// Parses `text` as a `ty` without loss: numbers in decimal, dates and times in ISO 8601, bytes in hexadecimal.
    ///
    /// # Errors
    /// If the text is malformed, out of range, or has more digits than the type keeps.
    pub fn parse(text: &str, ty: &Type) -> Result<Self> {
        locate_text(text, ty)?.into_exact_value(&format_args!("{text:?}"), ty)
    }
}

/// Parses `text`, and locates it among the values of `ty`.
pub(super) fn locate_text(text: &str, ty: &Type) -> Result<LiteralPosition> {
    let invalid = |reason: &str| Error::invalid_value(format_args!("{text:?}"), ty, reason);
    let trimmed = text.trim();
    let parse_number =
        |scale| FlooredInteger::parse(trimmed, scale).ok_or_else(|| invalid("it is not a number"));
    if let Some(unit) = temporal::nanos_per_unit(ty) {
        let nanos = temporal::parse_nanos(trimmed, ty).map_err(invalid)?;
        return Ok(FlooredInteger::divide(nanos, unit).locate(ty));
    }
    Ok(match *ty {
        Type::Int | Type::Long => parse_number(0)?.locate(ty),
        Type::Decimal { scale, .. } => parse_number(scale)?.locate(ty),
        Type::Float | Type::Double => {
            locate_float(trimmed, ty).ok_or_else(|| invalid("it is not a number"))?
        }
        Type::String => LiteralPosition::At(Value::String(text.into())),
        Type::Boolean => {
            let value = trimmed.to_ascii_lowercase().parse().map_err(|_| invalid("write true or false"))?;
            LiteralPosition::At(Value::Boolean(value))
        }
        Type::Uuid => {
            let uuid =
                Uuid::try_parse(trimmed).map_err(|_| invalid("write 32 hexadecimal digits as 8-4-4-4-12"))?;
            LiteralPosition::At(Value::Bytes(uuid.as_bytes().into()))
        }
        Type::Fixed(_) | Type::Binary => LiteralPosition::At(Value::Bytes(
            hex::decode(trimmed).map_err(|_| invalid("write bytes in hexadecimal"))?,
        )),
        _ => return Err(invalid("the type has no literal syntax")),
    })
}

impl LiteralPosition {
    /// Returns the value if the type represents it exactly. `literal` is the source text, for messages.
    pub(super) fn into_exact_value(self, literal: &dyn Display, ty: &Type) -> Result<Value> {
        let reason = match (self, ty) {
            (Self::At(value), _) if is_rounded_integer(literal, &value) => {
                format!("it would become {}", value.to_text(ty))
            }
            (Self::At(Value::Bytes(bytes)), Type::Fixed(length)) if bytes.len() != *length as usize => {
                format!("it has {} bytes, expected {length}", bytes.len())
            }
            (Self::At(Value::Bytes(bytes)), Type::Uuid) if bytes.len() != 16 => {
                format!("it has {} bytes, expected 16", bytes.len())
            }
            (Self::At(value), _) => return Ok(value),
            (Self::After(_), _) if !ty.is_floating() => "it has more digits than the type keeps".into(),
            _ => "it is out of range".into(),
        };
        Err(Error::invalid_value(literal, ty, reason))
    }
}

/// Whether `literal` is an integer that changed when it was rounded to the float `value`. Rounding is acceptable
/// for a fraction, but not for an integer, which may be an ID.
fn is_rounded_integer(literal: &dyn Display, value: &Value) -> bool {
    let (magnitude, exact_integer_limit) = match *value {
        Value::Float(v) => (f64::from(v.abs()), 1u64 << f32::MANTISSA_DIGITS),
        Value::Double(v) => (v.abs(), 1 << f64::MANTISSA_DIGITS),
        _ => return false,
    };
    if !magnitude.is_finite() || magnitude < exact_integer_limit as f64 {
        return false;
    }
    let literal = literal.to_string();
    let digits = literal.trim_matches(['"', '\'', ' ']).trim_start_matches(['+', '-', '0']);
    let shortest = if let Value::Float(v) = value { v.abs().to_string() } else { magnitude.to_string() };
    digits.bytes().all(|byte| byte.is_ascii_digit())
        && digits != shortest
        && digits != format!("{magnitude:.0}")
}
