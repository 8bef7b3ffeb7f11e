//! The partition transforms of the spec. The model needs them to determine the rows that an equality delete applies
//! to.

use chrono::Datelike;

use super::schema::{FieldType, ModelFieldId};
use super::value::{NANOS_PER_DAY, Value, to_datetime};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct PartitionField {
    pub(super) name: String,
    pub(super) source: ModelFieldId,
    pub(super) transform: Transform,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Transform {
    Identity,
    Bucket(u8),
    Truncate(u8),
    Year,
    Month,
    Day,
    Hour,
}

impl Transform {
    pub(super) fn applies_to(self, field_type: FieldType) -> bool {
        match self {
            Self::Identity => field_type.is_ordered(),
            Self::Bucket(_) => {
                field_type.is_ordered() && !field_type.is_floating_point() && field_type != FieldType::Boolean
            }
            Self::Truncate(_) => {
                matches!(
                    field_type,
                    FieldType::Int
                        | FieldType::Long
                        | FieldType::Decimal { .. }
                        | FieldType::String
                        | FieldType::Binary
                )
            }
            Self::Year | Self::Month | Self::Day => {
                matches!(field_type, FieldType::Date { .. } | FieldType::Timestamp { .. })
            }
            Self::Hour => matches!(field_type, FieldType::Timestamp { .. }),
        }
    }

    pub(super) fn sql(self, column: &str) -> String {
        match self {
            Self::Identity => column.into(),
            Self::Bucket(count) => format!("bucket({count}, {column})"),
            Self::Truncate(width) => format!("truncate({width}, {column})"),
            time_transform => format!("{time_transform:?}").to_lowercase() + &format!("({column})"),
        }
    }

    pub(super) fn apply(self, value: &Value, field_type: FieldType) -> Value {
        match (self, value) {
            (Self::Identity, _) | (_, Value::Null) => value.clone(),
            (Self::Bucket(count), _) => {
                let hash = murmur3::murmur3_32(&mut &serialize_for_hash(value, field_type)[..], 0).unwrap();
                Value::Number(((hash & 0x7fff_ffff) % u32::from(count)).into())
            }
            (Self::Truncate(width), Value::Text(text)) => {
                Value::Text(text.chars().take(width.into()).collect())
            }
            (Self::Truncate(width), Value::Bytes(bytes)) => {
                Value::Bytes(bytes.iter().copied().take(width.into()).collect())
            }
            (Self::Truncate(width), Value::Number(number)) => {
                let floor = number - number.rem_euclid(width.into());
                // Near the minimum integer, Java's arithmetic wraps around.
                Value::Number(match field_type {
                    FieldType::Int => (floor as i32).into(),
                    FieldType::Long => (floor as i64).into(),
                    _ => floor,
                })
            }
            (time_transform, Value::Instant(nanos)) => Value::Number(match time_transform {
                Self::Year => to_datetime(*nanos).year().into(),
                Self::Month => (to_datetime(*nanos).year() * 12 + to_datetime(*nanos).month() as i32).into(),
                Self::Day => nanos.div_euclid(NANOS_PER_DAY),
                _ => nanos.div_euclid(NANOS_PER_DAY / 24),
            }),
            _ => unreachable!("{self:?} does not apply to {value:?}"),
        }
    }
}

fn serialize_for_hash(value: &Value, field_type: FieldType) -> Vec<u8> {
    let long = |number: i128| (number as i64).to_le_bytes().to_vec();
    match (value, field_type) {
        (Value::Number(digits), FieldType::Decimal { .. }) => {
            let sign_bits = digits.leading_zeros().max(digits.leading_ones()) as usize;
            digits.to_be_bytes()[(sign_bits - 1) / 8..].to_vec()
        }
        (Value::Number(number), _) => long(*number),
        (Value::Instant(nanos), FieldType::Date { .. }) => long(nanos / NANOS_PER_DAY),
        (Value::Instant(nanos), _) => long(nanos.div_euclid(1_000)),
        (Value::Text(text), _) => text.clone().into_bytes(),
        (Value::Bytes(bytes), _) => bytes.clone(),
        _ => unreachable!("{value:?} has no bucket"),
    }
}
