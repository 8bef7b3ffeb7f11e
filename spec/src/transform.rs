//! The functions that derive partition and sort values from columns.

use std::fmt::{self, Display, Formatter};

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use crate::{Type, Value, truncate_lower_bound};

/// A partition or sort transform. Every one maps null to null.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Transform {
    /// The value itself.
    Identity,
    /// A hash of the value, modulo this many buckets.
    Bucket(u32),
    /// The value rounded down to a multiple of this width, or truncated to this length.
    Truncate(u32),
    /// Years from 1970.
    Year,
    /// Months from January 1970.
    Month,
    /// Days from 1970-01-01.
    Day,
    /// Hours from 1970-01-01 00:00.
    Hour,
    /// Always null.
    Void,
    /// An unrecognized transform. It is preserved in metadata, ignored by reads and rejected by writes.
    Unknown(String),
}

impl Transform {
    /// The result type for a column of type `source`, or `None` if the transform does not support that type.
    pub fn result_type(&self, source: &Type) -> Option<Type> {
        let is_timestamp = source.ticks_per_second().is_some();
        let has_date = is_timestamp || *source == Type::Date;
        let is_positive = |n: &u32| (1..=i32::MAX as u32).contains(n);
        match self {
            Self::Identity => source.is_ordered().then(|| source.clone()),
            Self::Bucket(count) => (is_positive(count)
                && source.is_ordered()
                && !matches!(source, Type::Unknown | Type::Boolean | Type::Float | Type::Double))
            .then_some(Type::Int),
            Self::Truncate(width) => (is_positive(width)
                && matches!(
                    source,
                    Type::Int | Type::Long | Type::Decimal { .. } | Type::String | Type::Binary
                ))
            .then(|| source.clone()),
            Self::Year | Self::Month => has_date.then_some(Type::Int),
            Self::Day => has_date.then_some(Type::Date),
            Self::Hour => is_timestamp.then_some(Type::Int),
            Self::Void => Some(if source.is_ordered() { source.clone() } else { Type::Int }),
            Self::Unknown(_) => None,
        }
    }

    /// Transforms a value of type `source`. Returns `None` for `void`, and if [`Transform::result_type`] does.
    pub fn apply(&self, value: &Value, source: &Type) -> Option<Value> {
        match (self, value) {
            (Self::Identity, _) => Some(value.clone()),
            (Self::Bucket(count), _) => Some(Value::Int(bucket_of_hash(hash_value(value, source)?, *count)?)),
            (Self::Truncate(width), Value::String(_) | Value::Bytes(_)) => {
                Some(truncate_lower_bound(value, *width as usize))
            }
            (Self::Truncate(width), _) => {
                let number = value.as_integer()?;
                let floor = number.checked_sub(number.checked_rem_euclid((*width).into())?)?;
                // The casts wrap next to the smallest integer, as every other engine's arithmetic does.
                Some(match value {
                    Value::Int(_) => Value::Int(floor as i32),
                    Value::Long(_) => Value::Long(floor as i64),
                    _ => Value::Decimal(floor),
                })
            }
            _ => self.apply_to_time(i64::try_from(value.as_integer()?).ok()?, source).map(Value::Int),
        }
    }

    /// Applies `year`, `month`, `day` or `hour` to a date or timestamp in the units of `source`, without constructing
    /// a [`Value`]. Returns `None` for other transforms and types, and on overflow.
    pub fn apply_to_time(&self, units: i64, source: &Type) -> Option<i32> {
        let days = match (self, source.ticks_per_second()) {
            (Self::Hour, ticks) => return units.div_euclid(3_600 * ticks?).try_into().ok(),
            (_, Some(ticks)) => units.div_euclid(86_400 * ticks),
            (_, None) if *source == Type::Date => units,
            (_, None) => return None,
        };
        if *self == Self::Day {
            return days.try_into().ok();
        }
        // The calendar repeats every 400 years, which extends chrono's range to all of a date's.
        let eras = days.div_euclid(146_097);
        let day_of_era = days.rem_euclid(146_097);
        let date = NaiveDate::from_epoch_days(day_of_era as i32)?;
        let years = eras * 400 + i64::from(date.year() - 1970);
        match self {
            Self::Year => years.try_into().ok(),
            Self::Month => (years * 12 + i64::from(date.month0())).try_into().ok(),
            _ => None,
        }
    }

    /// The first instant, in `source`'s units, that a time transform maps to `ordinal`.
    pub(crate) fn period_start(&self, ordinal: i128, source: &Type) -> Option<i128> {
        let per_day = source.ticks_per_second().map_or(1, |ticks| 86_400 * i128::from(ticks));
        let months = match self {
            Self::Hour => return ordinal.checked_mul(per_day / 24),
            Self::Day => return ordinal.checked_mul(per_day),
            Self::Month => ordinal,
            Self::Year => ordinal.checked_mul(12)?,
            _ => return None,
        };
        let year = i32::try_from(1970 + months.div_euclid(12)).ok()?;
        let first = NaiveDate::from_ymd_opt(year, months.rem_euclid(12) as u32 + 1, 1)?;
        Some(i128::from(first.to_epoch_days()) * per_day)
    }

    /// A result of this transform as it appears in directory names, such as `2024-01` for a month.
    pub fn result_to_text(&self, result: &Value, result_type: &Type) -> String {
        match (self, result) {
            (Self::Year, Value::Int(years)) => format!("{:04}", 1970 + i64::from(*years)),
            (Self::Month, Value::Int(n)) => {
                format!("{:04}-{:02}", 1970 + n.div_euclid(12), n.rem_euclid(12) + 1)
            }
            (Self::Hour, Value::Int(n)) => {
                format!("{}-{:02}", Value::Int(n.div_euclid(24)).to_text(&Type::Date), n.rem_euclid(24))
            }
            _ => result.to_text(result_type),
        }
    }
}

/// The spec's 32-bit hash of a value of type `source` (Appendix B), or `None` if it cannot be bucketed.
pub fn hash_value(value: &Value, source: &Type) -> Option<i32> {
    Some(match value {
        Value::Int(v) => hash_bytes(&i64::from(*v).to_le_bytes()),
        Value::Long(v) if matches!(source, Type::TimestampNs | Type::TimestamptzNs) => {
            hash_bytes(&v.div_euclid(1_000).to_le_bytes())
        }
        Value::Long(v) => hash_bytes(&v.to_le_bytes()),
        Value::Decimal(_) => hash_bytes(&value.to_bytes()),
        _ => hash_bytes(value.as_bytes()?),
    })
}

/// The spec's 32-bit hash of a string's or a binary's bytes.
pub fn hash_bytes(mut bytes: &[u8]) -> i32 {
    // Reading from a slice cannot fail.
    murmur3::murmur3_32(&mut bytes, 0).unwrap_or_default().cast_signed()
}

/// The bucket of `hash` among `count` buckets; `None` if `count` is 0.
pub fn bucket_of_hash(hash: i32, count: u32) -> Option<i32> {
    (hash & i32::MAX).cast_unsigned().checked_rem(count).map(u32::cast_signed)
}

impl Display for Transform {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bucket(count) => return write!(f, "bucket[{count}]"),
            Self::Truncate(width) => return write!(f, "truncate[{width}]"),
            Self::Identity => "identity",
            Self::Year => "year",
            Self::Month => "month",
            Self::Day => "day",
            Self::Hour => "hour",
            Self::Void => "void",
            Self::Unknown(name) => name,
        })
    }
}

impl From<String> for Transform {
    fn from(text: String) -> Self {
        let name = text.to_ascii_lowercase();
        let argument = |prefix: &str| {
            name.strip_prefix(prefix)?.strip_suffix(']')?.trim().parse().ok().filter(|n| *n > 0)
        };
        [Self::Identity, Self::Year, Self::Month, Self::Day, Self::Hour, Self::Void]
            .into_iter()
            .find(|transform| transform.to_string() == name)
            .or_else(|| argument("bucket[").map(Self::Bucket))
            .or_else(|| argument("truncate[").map(Self::Truncate))
            .unwrap_or(Self::Unknown(text))
    }
}

impl From<Transform> for String {
    fn from(transform: Transform) -> Self {
        transform.to_string()
    }
}
