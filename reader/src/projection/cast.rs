//! Converts values and statistics from a file's type to the table's type.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Float32Type, Float64Type, Int32Type, Int64Type, TimeUnit};
use firn_spec::Type;
use firn_spec::arrow::type_to_arrow;

use crate::{Error, Result};
use firn_compute::internal::reinterpret_array;

/// The conversion from a file's type to the table's type. Every conversion preserves order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Conversion {
    /// The same bits, with a different Arrow type.
    Reinterpret,
    /// The same values in a different physical layout. A value that does not fit is an error.
    Cast,
    /// The file's time unit is coarser by this factor.
    Multiply(i64),
    /// The file's time unit is finer by this factor.
    Divide(i64),
    /// The file's decimal scale is smaller, which only an illegal promotion causes.
    Rescale,
}

impl Conversion {
    /// Returns the conversion from `file_type` to `ty`, or `None` if there is none.
    pub(crate) fn find(file_type: &DataType, ty: &Type) -> Option<Self> {
        use DataType as D;
        let ticks = ty.ticks_per_second();
        Some(match (file_type, ty) {
            (D::Boolean, Type::Boolean) | (D::Float32, Type::Float) | (D::Float64, Type::Double) => {
                Self::Reinterpret
            }
            (D::Int32 | D::Date32, Type::Date) | (D::Int64, Type::Time) => Self::Reinterpret,
            (D::Int64, _) if ticks.is_some() => Self::Reinterpret,
            (_, Type::Int | Type::Long) if file_type.is_integer() => Self::Cast,
            (D::Float16, Type::Float) | (D::Float16 | D::Float32, Type::Double) => Self::Cast,
            (
                D::Decimal128(file_precision, file_scale) | D::Decimal256(file_precision, file_scale),
                Type::Decimal { precision, scale },
            ) => match file_scale.cmp(&scale.cast_signed()) {
                std::cmp::Ordering::Equal if file_precision <= precision => Self::Reinterpret,
                std::cmp::Ordering::Equal => Self::Cast,
                std::cmp::Ordering::Less => Self::Rescale,
                std::cmp::Ordering::Greater => return None,
            },
            (D::Date32, Type::Timestamp | Type::TimestampNs) => Self::Multiply(86_400 * ticks?),
            (D::Time32(unit) | D::Time64(unit), Type::Time) => Self::from_time_units(unit, 1_000_000),
            (D::Timestamp(unit, _), _) => Self::from_time_units(unit, ticks?),
            (D::FixedSizeBinary(16), Type::Uuid) => Self::Reinterpret,
            (D::FixedSizeBinary(size), Type::Fixed(length)) if size.cast_unsigned() == *length => {
                Self::Reinterpret
            }
            (
                D::Utf8View | D::BinaryView,
                Type::String | Type::Binary | Type::Geometry(_) | Type::Geography(..),
            )
            | (D::FixedSizeBinary(_), Type::Binary)
            | (D::BinaryView, Type::Fixed(_) | Type::Uuid) => Self::Cast,
            _ => return None,
        })
    }

    fn from_time_units(file_unit: &TimeUnit, ticks_per_second: i64) -> Self {
        let file_ticks_per_second = match file_unit {
            TimeUnit::Second => 1,
            TimeUnit::Millisecond => 1_000,
            TimeUnit::Microsecond => 1_000_000,
            TimeUnit::Nanosecond => 1_000_000_000,
        };
        match file_ticks_per_second.cmp(&ticks_per_second) {
            std::cmp::Ordering::Equal => Self::Reinterpret,
            std::cmp::Ordering::Less => Self::Multiply(ticks_per_second / file_ticks_per_second),
            std::cmp::Ordering::Greater => Self::Divide(file_ticks_per_second / ticks_per_second),
        }
    }

    /// Converts `value` to the table's unit. Returns `None` on overflow, and for [`Self::Rescale`].
    pub(crate) fn scale(self, value: i64) -> Option<i64> {
        match self {
            Self::Reinterpret | Self::Cast => Some(value),
            Self::Multiply(factor) => value.checked_mul(factor),
            Self::Divide(divisor) => Some(value.div_euclid(divisor)),
            Self::Rescale => None,
        }
    }
}

/// Converts a leaf array to the Arrow type of `ty`. `name` is used in errors.
pub(super) fn cast_column(array: &ArrayRef, name: &str, ty: &Type) -> Result<ArrayRef> {
    let file_type = array.data_type();
    let target_type = type_to_arrow(ty);
    if *file_type == target_type {
        return Ok(array.clone());
    }
    let incompatible = || Error::IncompatibleColumn {
        column: name.into(),
        file_type: file_type.to_string(),
        table_type: Box::new(ty.clone()),
    };
    let cast = |array: &dyn Array, to: &DataType| {
        cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
            .map_err(|_| incompatible())
    };
    Ok(match (Conversion::find(file_type, ty), file_type, &target_type) {
        // The two common promotions cannot fail, so they skip the checks of a cast.
        (_, DataType::Int32, DataType::Int64) => {
            Arc::new(array.as_primitive::<Int32Type>().unary::<_, Int64Type>(i64::from))
        }
        (_, DataType::Float32, DataType::Float64) => {
            Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from))
        }
        (Some(Conversion::Reinterpret), ..) => reinterpret_array(array, &target_type)?,
        (Some(Conversion::Cast), DataType::BinaryView, DataType::FixedSizeBinary(_)) => {
            cast(&cast(array, &DataType::Binary)?, &target_type)?
        }
        (Some(Conversion::Cast | Conversion::Rescale), ..) => cast(array, &target_type)?,
        (Some(scaling), ..) => {
            let integer =
                if file_type.primitive_width() == Some(4) { DataType::Int32 } else { DataType::Int64 };
            let longs = cast(&reinterpret_array(array, &integer)?, &DataType::Int64)?;
            let scale = |value| scaling.scale(value).ok_or_else(incompatible);
            reinterpret_array(
                &longs.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(scale)?,
                &target_type,
            )?
        }
        (None, ..) if *ty == Type::Unknown || array.logical_null_count() == array.len() => {
            new_null_array(&target_type, array.len())
        }
        (None, ..) => return Err(incompatible()),
    })
}
