//! Binary single-value serialization (Appendix D of the spec), and truncation of bounds.

use crate::{Error, Result, Type, Value};

impl Value {
    /// Returns the binary single-value serialization, which bounds use. It is empty for nested values.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Boolean(v) => vec![u8::from(*v)],
            Self::Int(v) => v.to_le_bytes().into(),
            Self::Long(v) => v.to_le_bytes().into(),
            Self::Float(v) => v.to_le_bytes().into(),
            Self::Double(v) => v.to_le_bytes().into(),
            Self::Decimal(v) => {
                let repeated_sign_bits = if *v < 0 { v.leading_ones() } else { v.leading_zeros() } - 1;
                v.to_be_bytes()[repeated_sign_bits as usize / 8..].into()
            }
            Self::String(v) => v.as_bytes().into(),
            Self::Bytes(v) => v.clone(),
            Self::Struct(_) | Self::List(_) | Self::Map(_) | Self::Erased => Vec::new(),
        }
    }

    /// Decodes the binary single-value serialization of `ty`. The length of `bytes` identifies a value that was
    /// written before a promotion to `ty`.
    ///
    /// # Errors
    /// If `bytes` is not valid for `ty` or a type that promotes to it, or `ty` has no such serialization.
    pub fn from_bytes(bytes: &[u8], ty: &Type) -> Result<Self> {
        let (four_bytes, eight_bytes) = (<[u8; 4]>::try_from(bytes).ok(), <[u8; 8]>::try_from(bytes).ok());
        let int = four_bytes.map(|bytes| Self::Int(i32::from_le_bytes(bytes)));
        let long = eight_bytes.map(|bytes| Self::Long(i64::from_le_bytes(bytes)));
        let float = four_bytes.map(|bytes| Self::Float(f32::from_le_bytes(bytes)));
        let value = match ty {
            Type::Boolean => bytes.first().map(|byte| Self::Boolean(*byte != 0)),
            Type::Int | Type::Date => int,
            Type::Long | Type::Timestamp | Type::TimestampNs => long.or(int),
            Type::Time | Type::Timestamptz | Type::TimestamptzNs => long,
            Type::Float => float,
            Type::Double => eight_bytes.map(|bytes| Self::Double(f64::from_le_bytes(bytes))).or(float),
            Type::Decimal { .. } => decimal_from_bytes(bytes).map(Self::Decimal),
            Type::String => str::from_utf8(bytes).ok().map(|text| Self::String(text.into())),
            Type::Uuid | Type::Fixed(_) | Type::Binary => Some(Self::Bytes(bytes.into())),
            _ => None,
        };
        let Some(value) = value else {
            let reason =
                format!("the {} bytes are not a binary single-value serialization of the type", bytes.len());
            return Err(Error::invalid_value(format_args!("X'{}'", hex::encode(bytes)), ty, reason));
        };
        value.widen(ty)
    }
}

/// Decodes a big-endian two's complement integer of any width. Returns `None` if it is empty or exceeds 128 bits.
pub fn decimal_from_bytes(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first()?;
    rest.iter().try_fold(i128::from(first.cast_signed()), |high, low| {
        Some(high.checked_mul(256)? | i128::from(*low))
    })
}

/// The sign bit of each half of a UUID, or `None` if `bytes` is not 16 bytes long.
///
/// Java compares the halves as signed numbers, and other engines compare bytes. The two orders agree among UUIDs
/// that have the same sign bits.
pub fn uuid_sign_bits(bytes: &[u8]) -> Option<[bool; 2]> {
    let bytes = <&[u8; 16]>::try_from(bytes).ok()?;
    Some([bytes[0] >= 0x80, bytes[8] >= 0x80])
}

/// Truncates a string to `width` characters, or binary to `width` bytes. The result is never above `value`.
pub fn truncate_lower_bound(value: &Value, width: usize) -> Value {
    match value {
        Value::String(text) => Value::String(text.chars().take(width).collect()),
        Value::Bytes(bytes) => Value::Bytes(bytes.iter().copied().take(width).collect()),
        other => other.clone(),
    }
}

/// Truncates like [`truncate_lower_bound`] and increments, so that the result is never below `value`. Returns
/// `None` if no such value of that width exists.
pub fn truncate_upper_bound(value: &Value, width: usize) -> Option<Value> {
    let truncated = truncate_lower_bound(value, width);
    if truncated == *value { Some(truncated) } else { truncated.into_prefix_upper_bound() }
}

impl Value {
    /// Returns the smallest value, no longer than this one, that exceeds every value with this prefix.
    pub(crate) fn into_prefix_upper_bound(self) -> Option<Self> {
        match self {
            Self::String(mut text) => loop {
                // A range of `char` skips the surrogate code points.
                if let Some(next) = (text.pop()?..=char::MAX).nth(1) {
                    text.push(next);
                    return Some(Self::String(text));
                }
            },
            Self::Bytes(mut bytes) => loop {
                if let Some(next) = bytes.pop()?.checked_add(1) {
                    bytes.push(next);
                    return Some(Self::Bytes(bytes));
                }
            },
            _ => None,
        }
    }
}
