//! Literals that are not yet bound to a column's type.

use std::fmt::{self, Display, Formatter};

use super::number::{FlooredInteger, LiteralPosition};
use super::parse::locate_text;
use super::temporal::nanos_per_unit;
use crate::{Error, Result, Type, Value};

/// An unbound literal. Binding converts it to a column's type, and fails if that would lose information.
#[derive(Debug, Clone, PartialEq)]
pub enum Literal {
    /// `NULL`.
    Null,
    /// `TRUE` or `FALSE`.
    Boolean(bool),
    /// A number in decimal notation, of any size.
    Number(String),
    /// A string, which may also represent a number, date, time or UUID.
    String(String),
    /// `X'00FF'`.
    Bytes(Vec<u8>),
    /// A value that has a type already, such as `DATE '2024-01-31'`.
    Typed(Value, Type),
}

impl Literal {
    /// Converts this literal to a `ty`. `None` is null.
    ///
    /// # Errors
    /// If the literal has an incompatible type, is out of range, or would lose digits.
    pub fn to_value(&self, ty: &Type) -> Result<Option<Value>> {
        self.locate(ty)?.map(|position| position.into_exact_value(self, ty)).transpose()
    }

    /// Converts this literal to a default for `ty`: like [`Literal::to_value`], but a string for a nested type is
    /// parsed as the spec's JSON single-value serialization.
    ///
    /// # Errors
    /// If the literal is not a valid `ty`, or assigns values to a struct's fields, which only their defaults may
    /// do.
    pub fn to_default(&self, ty: &Type) -> Result<Option<Value>> {
        match self {
            Self::String(text) if ty.is_nested() => Value::parse_nested_default(text, ty),
            _ => self.to_value(ty),
        }
    }

    /// Locates this literal among the values of `ty`. `None` is null.
    pub(crate) fn locate(&self, ty: &Type) -> Result<Option<LiteralPosition>> {
        let is_number =
            |ty: &Type| ty.is_floating() || matches!(ty, Type::Int | Type::Long | Type::Decimal { .. });
        let is_bytes = matches!(ty, Type::Binary | Type::Fixed(_) | Type::Uuid);
        let mismatch = || Error::invalid_value(self, ty, "the literal has an incompatible type");
        Ok(Some(match self {
            Self::Null => return Ok(None),
            Self::Boolean(v) if *ty == Type::Boolean => LiteralPosition::At(Value::Boolean(*v)),
            Self::Number(text) if is_number(ty) => locate_text(text, ty)?,
            Self::Bytes(bytes) if is_bytes => LiteralPosition::At(Value::Bytes(bytes.clone())),
            Self::String(text) if is_bytes && *ty != Type::Uuid => {
                LiteralPosition::At(Value::Bytes(text.clone().into()))
            }
            Self::String(text) => locate_text(text, ty)?,
            Self::Typed(value, from) if from == ty => LiteralPosition::At(value.clone()),
            Self::Typed(Value::Bytes(bytes), _) => return Self::Bytes(bytes.clone()).locate(ty),
            Self::Typed(Value::String(text), _) => return Self::String(text.clone()).locate(ty),
            Self::Typed(Value::Float(v), _) if *ty == Type::Double => {
                LiteralPosition::At(Value::Double((*v).into()))
            }
            Self::Typed(value, from) if is_number(from) && is_number(ty) => {
                locate_text(&value.to_text(from), ty)?
            }
            Self::Typed(value, from) if *from != Type::Time && *ty != Type::Time => {
                let (Some(count), Some(source_unit), Some(target_unit)) =
                    (value.as_integer(), nanos_per_unit(from), nanos_per_unit(ty))
                else {
                    return Err(mismatch());
                };
                FlooredInteger::divide(count.saturating_mul(source_unit), target_unit).locate(ty)
            }
            _ => return Err(mismatch()),
        }))
    }
}

/// Formats the literal as SQL.
impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(v) => f.write_str(if *v { "TRUE" } else { "FALSE" }),
            Self::Number(text) => f.write_str(text),
            Self::String(text) => f.write_str(&crate::quote_string(text)),
            Self::Bytes(bytes) => write!(f, "X'{}'", hex::encode_upper(bytes)),
            Self::Typed(value, ty) => f.write_str(&value.to_sql(ty)),
        }
    }
}

impl Value {
    /// Formats the value as a SQL literal that converts back to it for a column of type `ty`.
    pub fn to_sql(&self, ty: &Type) -> String {
        let is_numeric_literal = matches!(ty, Type::Int | Type::Long | Type::Decimal { .. })
            || self.as_f64().is_some_and(f64::is_finite);
        match self {
            Self::Boolean(v) => Literal::Boolean(*v).to_string(),
            Self::Bytes(bytes) if *ty != Type::Uuid => Literal::Bytes(bytes.clone()).to_string(),
            _ if is_numeric_literal => self.to_text(ty),
            _ => Literal::String(self.to_text(ty)).to_string(),
        }
    }
}

macro_rules! number_literals {
    ($($number:ty),*) => {$(
        impl From<$number> for Literal {
            fn from(number: $number) -> Self {
                Self::Number(number.to_string())
            }
        }
    )*};
}

number_literals!(i32, i64, f64);

impl From<bool> for Literal {
    fn from(value: bool) -> Self {
        Self::Boolean(value)
    }
}

impl From<&str> for Literal {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}
