//! Casting a variant scalar to an Iceberg type, by the rules of SQL's `CAST`.
//!
//! A cast to an integer drops the fraction, one to a decimal rounds half away from zero, and one to a coarser date or
//! time rounds down. A value outside the range of the type fails.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::kernels::cast::cast_single_string_to_boolean_default;
use arrow::compute::kernels::cast_utils::{
    Parser, parse_decimal, string_to_datetime, string_to_timestamp_nanos,
};
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float64Type, Time64MicrosecondType};
use firn_spec::{Literal, Type, Value};

use super::ScalarBuilder;
use super::encoding::Scalar;
use super::number::{round_to_scale, to_nearest_double};
use super::to_json::write_text;

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// Casts a shredded leaf array to `target_type`, for the common casts. Returns `None` if it must be cast row by row.
pub(super) fn cast_array(leaf: &ArrayRef, target_type: &DataType) -> Option<ArrayRef> {
    match (leaf.data_type(), target_type) {
        (source_type, _) if source_type == target_type => Some(leaf.clone()),
        (source_type, DataType::Int32 | DataType::Int64 | DataType::Float64)
            if source_type.is_signed_integer() =>
        {
            // Arrow's cast turns an out-of-range value into null, which the null count detects.
            arrow::compute::cast(leaf, target_type).ok().filter(|cast| cast.null_count() == leaf.null_count())
        }
        (DataType::Decimal128(_, scale @ 0..), DataType::Float64) => {
            let decimals = leaf.as_primitive::<Decimal128Type>();
            Some(Arc::new(
                decimals
                    .unary::<_, Float64Type>(|unscaled| to_nearest_double(unscaled, scale.unsigned_abs())),
            ))
        }
        _ => None,
    }
}

/// Appends `scalar` cast to `ty`, which must be the builder's type. Returns whether the cast succeeded. JSON null
/// appends a null.
#[inline]
pub(super) fn push_cast(builder: &mut ScalarBuilder, scalar: &Scalar<'_>, ty: &Type) -> bool {
    if builder.push(scalar) {
        return true;
    }
    match (scalar, scalar.as_exact_number(), ty) {
        (Scalar::Null, ..) => builder.push_null(),
        (_, Some((unscaled, scale)), Type::Double) => {
            return builder.push(&Scalar::Double(to_nearest_double(unscaled, scale)));
        }
        _ => {
            return cast(scalar, ty)
                .is_some_and(|value| Scalar::of(&value, ty).is_some_and(|cast| builder.push(&cast)));
        }
    }
    true
}

/// Casts `scalar` to `ty`. Returns `None` for null and for a failed cast.
fn cast(scalar: &Scalar<'_>, ty: &Type) -> Option<Value> {
    match (*scalar, ty) {
        (Scalar::Null, _) => None,
        (Scalar::Binary(bytes), Type::String) if let Ok(text) = str::from_utf8(bytes) => {
            Some(Value::String(text.into()))
        }
        (_, Type::String) => {
            let mut text = String::new();
            write_text(&mut text, scalar);
            Some(Value::String(text))
        }
        (Scalar::String(text), Type::Binary) => Some(Value::Bytes(text.into())),
        (Scalar::String(text), _) => Value::parse(text, ty).ok().or_else(|| parse_lossily(text, ty)),
        (Scalar::Boolean(value), Type::Boolean) => Some(Value::Boolean(value)),
        (Scalar::Boolean(value), _) => cast_exact_number(value.into(), 0, ty),
        (Scalar::Integer { value, .. }, _) => cast_exact_number(value.into(), 0, ty),
        (Scalar::Decimal { unscaled, scale, .. }, _) => cast_exact_number(unscaled, scale, ty),
        (Scalar::Float(value), _) => cast_double(value.into(), ty),
        (Scalar::Double(value), _) => cast_double(value, ty),
        (
            Scalar::Timestamp { ticks, nanos, .. },
            Type::Date | Type::Time | Type::Timestamp | Type::Timestamptz,
        ) => cast_micros(if nanos { ticks.div_euclid(1000) } else { ticks }, ty),
        _ => cast_losslessly(scalar, ty),
    }
}

/// Casts `scalar` to `ty` if the result represents the same value.
pub(super) fn cast_losslessly(scalar: &Scalar<'_>, ty: &Type) -> Option<Value> {
    Literal::Typed(scalar.to_value()?, scalar.ty()).to_value(ty).ok()?
}

/// Parses text that [`Value::parse`] rejects, with the parsers that `CAST` uses for a string column.
fn parse_lossily(text: &str, ty: &Type) -> Option<Value> {
    match *ty {
        Type::Boolean => cast_single_string_to_boolean_default(text).map(Value::Boolean),
        Type::Float | Type::Double => {
            cast_double(Float64Type::parse(text).filter(|value| value.is_finite())?, ty)
        }
        Type::Decimal { precision, scale } => parse_rounded_decimal(text, precision, scale),
        Type::Date => Date32Type::parse(text).map(Value::Int),
        Type::Time if text.contains(':') => Time64MicrosecondType::parse(text).map(Value::Long),
        Type::Timestamp | Type::Timestamptz => {
            let utc: Tz = "+00:00".parse().ok()?;
            Some(Value::Long(string_to_datetime(&utc, text).ok()?.timestamp_micros()))
        }
        Type::TimestampNs | Type::TimestamptzNs => string_to_timestamp_nanos(text).ok().map(Value::Long),
        _ => None,
    }
}

fn parse_rounded_decimal(text: &str, precision: u8, scale: u8) -> Option<Value> {
    parse_decimal::<Decimal128Type>(text, precision, scale.cast_signed()).ok().map(Value::Decimal)
}

/// Casts the number `unscaled` * 10^-`scale`.
fn cast_exact_number(unscaled: i128, scale: u8, ty: &Type) -> Option<Value> {
    match *ty {
        Type::Boolean => Some(Value::Boolean(unscaled != 0)),
        Type::Int | Type::Long => cast_integer(unscaled / 10i128.checked_pow(scale.into())?, ty),
        // Converting through a double would round twice.
        Type::Float => format!("{unscaled}e-{scale}").parse().ok().map(Value::Float),
        Type::Double => Some(Value::Double(to_nearest_double(unscaled, scale))),
        Type::Decimal { precision, scale: target_scale } => {
            round_to_scale(unscaled, scale, precision, target_scale).map(Value::Decimal)
        }
        _ => None,
    }
}

fn cast_double(value: f64, ty: &Type) -> Option<Value> {
    match *ty {
        Type::Boolean => Some(Value::Boolean(value != 0.0)),
        Type::Double => Some(Value::Double(value)),
        Type::Float if (value as f32).is_finite() == value.is_finite() => Some(Value::Float(value as f32)),
        _ if !value.is_finite() => None,
        Type::Int | Type::Long => cast_integer(value as i128, ty),
        // Round the shortest decimal representation of the double, so that 1.005 gives 1.01, as in Spark.
        Type::Decimal { precision, scale } => parse_rounded_decimal(&value.to_string(), precision, scale),
        _ => None,
    }
}

fn cast_integer(value: i128, ty: &Type) -> Option<Value> {
    match ty {
        Type::Int => value.try_into().ok().map(Value::Int),
        _ => value.try_into().ok().map(Value::Long),
    }
}

/// Casts microseconds since the epoch to a date, a time or a microsecond timestamp.
fn cast_micros(micros: i64, ty: &Type) -> Option<Value> {
    match ty {
        Type::Date => micros.div_euclid(MICROS_PER_DAY).try_into().ok().map(Value::Int),
        Type::Time => Some(Value::Long(micros.rem_euclid(MICROS_PER_DAY))),
        _ => Some(Value::Long(micros)),
    }
}

/// Whether the cast preserves the order of the values for which it succeeds, so that bounds can be cast too.
pub(super) fn preserves_order(from: &Type, to: &Type) -> bool {
    let is_number =
        |ty: &Type| ty.is_floating() || matches!(ty, Type::Int | Type::Long | Type::Decimal { .. });
    let is_instant = |ty: &Type| *ty == Type::Date || ty.ticks_per_second().is_some();
    from == to || (is_number(from) && is_number(to)) || (is_instant(from) && is_instant(to))
}

/// Casts a lower or upper bound to `ty`. The result bounds every value that can be cast, because rounding is monotonic
/// and the bound is rounded like the values.
pub(super) fn cast_bound(bound: &Scalar<'_>, ty: &Type) -> Option<Value> {
    if preserves_order(&bound.ty(), ty) { cast(bound, ty) } else { None }
}
