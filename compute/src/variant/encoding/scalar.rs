//! Reads and writes variant primitive values.

use firn_spec::{Type, Value};

use super::{DecodeError, TRUNCATED};

const SHORT_STRING: u8 = 1;
const BINARY: u8 = 15;
const STRING: u8 = 16;
/// The payload size by primitive type ID. For binary and string it is the size of the length prefix.
const PAYLOAD_SIZES: [u8; 21] = [0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4, 4, 4, 8, 8, 8, 16];

/// A value that is neither an object nor an array.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scalar<'a> {
    /// JSON null.
    Null,
    /// True or false.
    Boolean(bool),
    /// An integer.
    Integer {
        /// The number.
        value: i64,
        /// The encoded width in bytes: 1, 2, 4 or 8.
        width: u8,
    },
    /// An exact number with a fraction, or one too large for an integer.
    Decimal {
        /// The unscaled value.
        unscaled: i128,
        /// The number of fractional digits.
        scale: u8,
        /// The encoded width in bytes: 4, 8 or 16.
        width: u8,
    },
    /// A 32-bit IEEE 754 number.
    Float(f32),
    /// A 64-bit IEEE 754 number.
    Double(f64),
    /// Days from 1970-01-01.
    Date(i32),
    /// Microseconds from midnight.
    Time(i64),
    /// A timestamp, counted from 1970-01-01.
    Timestamp {
        /// Microseconds or nanoseconds.
        ticks: i64,
        /// Whether `ticks` is in nanoseconds.
        nanos: bool,
        /// Whether it is adjusted to UTC, as opposed to having no time zone.
        utc: bool,
    },
    /// A string.
    String(&'a str),
    /// A byte string.
    Binary(&'a [u8]),
    /// A UUID.
    Uuid([u8; 16]),
}

impl<'a> Scalar<'a> {
    /// An integer with the minimum width.
    pub(crate) fn integer(value: i64) -> Self {
        let magnitude = if value < 0 { !value } else { value };
        let bytes = (64 - magnitude.leading_zeros()) / 8 + 1;
        Self::Integer { value, width: bytes.next_power_of_two() as u8 }
    }

    /// A decimal with the minimum width for `precision`.
    pub(crate) fn decimal(unscaled: i128, precision: u8, scale: u8) -> Self {
        let width = match precision.max(scale) {
            ..=9 => 4,
            10..=18 => 8,
            _ => 16,
        };
        Self::Decimal { unscaled, scale, width }
    }

    /// Returns the same decimal in a larger width if its precision exceeds the spec's limit for its current width.
    #[inline]
    pub(crate) fn widen_decimal(&self) -> Option<Self> {
        let Self::Decimal { unscaled, scale, width: width @ (4 | 8) } = *self else { return None };
        let digits = (unscaled as i64).unsigned_abs().checked_ilog10().map_or(1, |log| log as u8 + 1);
        (digits.max(scale) > if width == 4 { 9 } else { 18 }).then(|| Self::decimal(unscaled, digits, scale))
    }

    /// Converts an Iceberg `value` of type `ty`. Returns `None` if variants have no such type.
    pub(crate) fn of(value: &'a Value, ty: &Type) -> Option<Self> {
        Some(match (value, ty) {
            (Value::Boolean(value), _) => Self::Boolean(*value),
            (Value::Int(value), Type::Date) => Self::Date(*value),
            (Value::Int(value), _) => Self::Integer { value: (*value).into(), width: 4 },
            (Value::Long(value), Type::Long) => Self::Integer { value: *value, width: 8 },
            (Value::Long(value), Type::Time) => Self::Time(*value),
            (Value::Long(value), _) => Self::Timestamp {
                ticks: *value,
                nanos: matches!(ty, Type::TimestampNs | Type::TimestamptzNs),
                utc: matches!(ty, Type::Timestamptz | Type::TimestamptzNs),
            },
            (Value::Float(value), _) => Self::Float(*value),
            (Value::Double(value), _) => Self::Double(*value),
            (Value::Decimal(value), Type::Decimal { precision, scale }) => {
                Self::decimal(*value, *precision, *scale)
            }
            (Value::String(value), _) => Self::String(value),
            (Value::Bytes(value), Type::Uuid) => Self::Uuid(value.as_slice().try_into().ok()?),
            (Value::Bytes(value), _) => Self::Binary(value),
            _ => return None,
        })
    }

    /// The Iceberg type that can represent every value of this variant type; [`Type::Unknown`] for null.
    pub fn ty(&self) -> Type {
        match *self {
            Self::Null => Type::Unknown,
            Self::Boolean(_) => Type::Boolean,
            Self::Integer { .. } => Type::Long,
            Self::Decimal { scale, .. } => Type::Decimal { precision: 38, scale },
            Self::Float(_) => Type::Float,
            Self::Double(_) => Type::Double,
            Self::Date(_) => Type::Date,
            Self::Time(_) => Type::Time,
            Self::Timestamp { nanos: false, utc: false, .. } => Type::Timestamp,
            Self::Timestamp { nanos: false, utc: true, .. } => Type::Timestamptz,
            Self::Timestamp { nanos: true, utc: false, .. } => Type::TimestampNs,
            Self::Timestamp { nanos: true, utc: true, .. } => Type::TimestamptzNs,
            Self::String(_) => Type::String,
            Self::Binary(_) => Type::Binary,
            Self::Uuid(_) => Type::Uuid,
        }
    }

    /// Converts it to an Iceberg value of type [`Scalar::ty`].
    pub(crate) fn to_value(self) -> Option<Value> {
        Some(match self {
            Self::Null => return None,
            Self::Boolean(value) => Value::Boolean(value),
            Self::Integer { value, .. } | Self::Time(value) | Self::Timestamp { ticks: value, .. } => {
                Value::Long(value)
            }
            Self::Decimal { unscaled, .. } => Value::Decimal(unscaled),
            Self::Float(value) => Value::Float(value),
            Self::Double(value) => Value::Double(value),
            Self::Date(value) => Value::Int(value),
            Self::String(value) => Value::String(value.into()),
            Self::Binary(value) => Value::Bytes(value.into()),
            Self::Uuid(value) => Value::Bytes(value.into()),
        })
    }

    /// The unscaled value and the scale of an integer or decimal.
    #[inline]
    pub fn as_exact_number(&self) -> Option<(i128, u8)> {
        match *self {
            Self::Integer { value, .. } => Some((value.into(), 0)),
            Self::Decimal { unscaled, scale, .. } => Some((unscaled, scale)),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn size(bytes: &[u8]) -> Result<usize, DecodeError> {
        let (header, payload) = bytes.split_first().ok_or(TRUNCATED)?;
        Ok(match (header & 3, header >> 2) {
            (SHORT_STRING, length) => 1 + usize::from(length),
            (_, BINARY | STRING) => (u32::from_le_bytes(read_array(payload)?) as usize).saturating_add(5),
            (_, type_id) => {
                1 + usize::from(
                    *PAYLOAD_SIZES
                        .get(usize::from(type_id))
                        .ok_or(DecodeError("a value has an unknown primitive type ID"))?,
                )
            }
        })
    }

    #[inline]
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let data = bytes.get(1..Self::size(bytes)?).ok_or(TRUNCATED)?;
        let read_string =
            |bytes| str::from_utf8(bytes).map(Self::String).map_err(|_| DecodeError("a string is not UTF-8"));
        let read_i64 = || read_array(data).map(i64::from_le_bytes);
        if bytes[0] & 3 == SHORT_STRING {
            return read_string(data);
        }
        Ok(match bytes[0] >> 2 {
            0 => Self::Null,
            type_id @ (1 | 2) => Self::Boolean(type_id == 1),
            3..=6 => Self::Integer { value: read_signed(data)? as i64, width: data.len() as u8 },
            7 => Self::Double(f64::from_le_bytes(read_array(data)?)),
            8..=10 if data[0] > 38 => return Err(DecodeError("a decimal's scale is above 38")),
            10 if read_signed(&data[1..])?.unsigned_abs() >= 10u128.pow(38) => {
                return Err(DecodeError("a decimal has more than 38 digits"));
            }
            8..=10 => Self::Decimal {
                unscaled: read_signed(&data[1..])?,
                scale: data[0],
                width: data.len() as u8 - 1,
            },
            11 => Self::Date(i32::from_le_bytes(read_array(data)?)),
            type_id @ (12 | 13 | 18 | 19) => {
                Self::Timestamp { ticks: read_i64()?, nanos: type_id >= 18, utc: type_id % 2 == 0 }
            }
            14 => Self::Float(f32::from_le_bytes(read_array(data)?)),
            BINARY => Self::Binary(&data[4..]),
            STRING => read_string(&data[4..])?,
            17 if !(0..86_400_000_000).contains(&read_i64()?) => {
                return Err(DecodeError("a time is out of range, expected less than 24 hours from midnight"));
            }
            17 => Self::Time(read_i64()?),
            _ => Self::Uuid(read_array(data)?),
        })
    }

    /// Appends its encoding.
    #[inline]
    pub(crate) fn write(&self, output: &mut Vec<u8>) {
        let mut write_primitive = |type_id: u8, head: &[u8], tail: &[u8]| {
            output.push(type_id << 2);
            output.extend_from_slice(head);
            output.extend_from_slice(tail);
        };
        match *self {
            Self::Null => output.push(0),
            Self::Boolean(value) => output.push(if value { 1 << 2 } else { 2 << 2 }),
            Self::Integer { value, width } => {
                write_primitive(3 + width.ilog2() as u8, &value.to_le_bytes()[..width.into()], &[])
            }
            Self::Decimal { unscaled, scale, width } => {
                write_primitive(6 + width.ilog2() as u8, &[scale], &unscaled.to_le_bytes()[..width.into()]);
            }
            Self::Double(value) => write_primitive(7, &value.to_le_bytes(), &[]),
            Self::Date(value) => write_primitive(11, &value.to_le_bytes(), &[]),
            Self::Timestamp { ticks, nanos, utc } => {
                write_primitive(if nanos { 19 } else { 13 } - u8::from(utc), &ticks.to_le_bytes(), &[]);
            }
            Self::Float(value) => write_primitive(14, &value.to_le_bytes(), &[]),
            Self::Binary(value) => write_primitive(BINARY, &(value.len() as u32).to_le_bytes(), value),
            Self::String(value) if value.len() < 64 => {
                output.push((value.len() as u8) << 2 | SHORT_STRING);
                output.extend_from_slice(value.as_bytes());
            }
            Self::String(value) => {
                write_primitive(STRING, &(value.len() as u32).to_le_bytes(), value.as_bytes())
            }
            Self::Time(value) => write_primitive(17, &value.to_le_bytes(), &[]),
            Self::Uuid(value) => write_primitive(20, &value, &[]),
        }
    }
}

#[inline]
fn read_array<const N: usize>(bytes: &[u8]) -> Result<[u8; N], DecodeError> {
    bytes.first_chunk().copied().ok_or(TRUNCATED)
}

#[inline]
fn read_signed(bytes: &[u8]) -> Result<i128, DecodeError> {
    Ok(match bytes.len() {
        1 => i8::from_le_bytes(read_array(bytes)?).into(),
        2 => i16::from_le_bytes(read_array(bytes)?).into(),
        4 => i32::from_le_bytes(read_array(bytes)?).into(),
        8 => i64::from_le_bytes(read_array(bytes)?).into(),
        _ => i128::from_le_bytes(read_array(bytes)?),
    })
}
