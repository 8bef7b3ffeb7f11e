//! Single values: defaults, partition values, bounds and filter literals.

mod binary;
mod digits;
mod display;
mod json;
mod literal;
mod number;
mod parse;
mod temporal;

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

pub use self::binary::{decimal_from_bytes, truncate_lower_bound, truncate_upper_bound, uuid_sign_bits};
pub use self::literal::Literal;
pub(crate) use self::number::LiteralPosition;
use crate::{Error, FieldId, Result, Type};

/// A non-null value in its physical representation. A [`Type`] supplies the logical type.
///
/// `==` and hashing distinguish -0.0 from 0.0 and treat all NaNs as equal, as partitioning requires. Filters use
/// [`Value::sql_cmp`]. The `serde` representation is specific to Firn's scan tasks; [`Value::to_json`] produces the
/// spec's.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Value {
    /// A `boolean`.
    Boolean(bool),
    /// An `int` or a `date`.
    Int(i32),
    /// A `long`, a `time` or any timestamp.
    Long(i64),
    /// A `float`.
    Float(#[serde(with = "json::serde_string")] f32),
    /// A `double`.
    Double(#[serde(with = "json::serde_string")] f64),
    /// A `decimal`, unscaled.
    Decimal(#[serde(with = "json::serde_string")] i128),
    /// A `string`.
    String(String),
    /// A `binary`, `fixed` or `uuid`.
    Bytes(Vec<u8>),
    /// A subset of a struct's fields. An omitted field takes its default.
    Struct(Vec<(FieldId, Option<Value>)>),
    /// A list's elements.
    List(Vec<Option<Value>>),
    /// A map's entries.
    Map(Vec<(Value, Option<Value>)>),
    /// A partition value that its manifest no longer records. It may be any value, or null. Java erases a
    /// partition field's values when it rewrites a manifest after the source column was dropped.
    Erased,
}

impl Value {
    /// Whether this is a floating-point NaN.
    pub fn is_nan(&self) -> bool {
        self.as_f64().is_some_and(f64::is_nan)
    }

    /// The number in an `Int`, a `Long` or a `Decimal`.
    pub fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Int(v) => Some(v.into()),
            Self::Long(v) => Some(v.into()),
            Self::Decimal(v) => Some(v),
            _ => None,
        }
    }

    /// The number in a `Float` or a `Double`.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Float(v) => Some(v.into()),
            Self::Double(v) => Some(v),
            _ => None,
        }
    }

    /// The bytes in a `String` or `Bytes`.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::String(v) => Some(v.as_bytes()),
            Self::Bytes(v) => Some(v),
            _ => None,
        }
    }

    /// Compares with SQL semantics: -0.0 equals 0.0, and NaN equals itself and exceeds every number. Strings are
    /// ordered by their UTF-8 bytes. Returns `None` for nested values and for incomparable variants.
    pub fn sql_cmp(&self, other: &Self) -> Option<Ordering> {
        if let (Some(a), Some(b)) = (self.as_integer(), other.as_integer()) {
            return Some(a.cmp(&b));
        }
        if let (Some(a), Some(b)) = (self.as_f64(), other.as_f64()) {
            return Some(a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan())));
        }
        match (self, other) {
            (Self::Boolean(a), Self::Boolean(b)) => Some(a.cmp(b)),
            _ => Some(self.as_bytes()?.cmp(other.as_bytes()?)),
        }
    }

    /// Compares as bounds and sort orders do: like [`Value::sql_cmp`], but -0.0 precedes 0.0.
    pub fn bound_cmp(&self, other: &Self) -> Option<Ordering> {
        let is_positive = |value: &Self| value.as_f64().is_some_and(|v| v.is_nan() || v.is_sign_positive());
        Some(self.sql_cmp(other)?.then_with(|| is_positive(self).cmp(&is_positive(other))))
    }

    /// Applies a type promotion: converts a value of the earlier type to `to`. Other values are unchanged.
    ///
    /// # Errors
    /// If a date lies outside the range of the timestamp type.
    pub fn widen(self, to: &Type) -> Result<Self> {
        Ok(match (&self, to, to.ticks_per_second()) {
            (Self::Int(v), Type::Long, _) => Self::Long((*v).into()),
            (Self::Float(v), Type::Double, _) => Self::Double((*v).into()),
            (Self::Int(days), _, Some(ticks_per_second)) => {
                Self::Long(i64::from(*days).checked_mul(86_400 * ticks_per_second).ok_or_else(|| {
                    Error::invalid_value(self.to_text(&Type::Date), to, "it is out of range")
                })?)
            }
            _ => self,
        })
    }

    fn canonical_float_bits(&self) -> Option<u64> {
        self.as_f64().map(|v| if v.is_nan() { f64::NAN } else { v }.to_bits())
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Struct(a), Self::Struct(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            (Self::Erased, Self::Erased) => true,
            _ => {
                std::mem::discriminant(self) == std::mem::discriminant(other)
                    && self.bound_cmp(other) == Some(Ordering::Equal)
            }
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Boolean(v) => v.hash(state),
            Self::Int(v) => v.hash(state),
            Self::Long(v) => v.hash(state),
            Self::Decimal(v) => v.hash(state),
            Self::Float(_) | Self::Double(_) => self.canonical_float_bits().hash(state),
            Self::String(v) => v.hash(state),
            Self::Bytes(v) => v.hash(state),
            Self::Struct(v) => v.hash(state),
            Self::List(v) => v.hash(state),
            Self::Map(v) => v.hash(state),
            Self::Erased => {}
        }
    }
}
