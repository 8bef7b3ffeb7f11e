//! Converts between primitive Arrow arrays and variant scalars.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, BooleanArray, BooleanBuilder,
    Decimal128Builder, FixedSizeBinaryArray, FixedSizeBinaryBuilder, Float32Builder, Float64Builder,
    Int32Builder, Int64Builder, StringViewArray, StringViewBuilder, make_array,
};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType, TimeUnit};
use firn_spec::Type;
use firn_spec::arrow::type_to_arrow;

use super::encoding::Scalar;
use super::number::rescale;
use super::{Error, Result};
use crate::scalar::cast_to_binary_view;

/// A primitive array whose values can be read as variant scalars. The caller must check for nulls.
pub(super) enum ScalarArray {
    Boolean(BooleanArray),
    Int8(ScalarBuffer<i8>),
    Int16(ScalarBuffer<i16>),
    Int32(ScalarBuffer<i32>),
    Int64(ScalarBuffer<i64>),
    Decimal { values: ScalarBuffer<i128>, precision: u8, scale: u8 },
    Float(ScalarBuffer<f32>),
    Double(ScalarBuffer<f64>),
    Date(ScalarBuffer<i32>),
    Time(ScalarBuffer<i64>),
    Timestamp { values: ScalarBuffer<i64>, nanos: bool, utc: bool },
    String(StringViewArray),
    Binary(BinaryViewArray),
    Uuid(FixedSizeBinaryArray),
}

impl ScalarArray {
    pub(super) fn new(array: &dyn Array) -> Result<Self> {
        use DataType as D;
        Ok(match array.data_type() {
            D::Boolean => Self::Boolean(array.as_boolean().clone()),
            D::Int8 => Self::Int8(get_value_buffer(array)),
            D::Int16 => Self::Int16(get_value_buffer(array)),
            D::Int32 => Self::Int32(get_value_buffer(array)),
            D::Int64 => Self::Int64(get_value_buffer(array)),
            D::Decimal32(precision, scale @ 0..)
            | D::Decimal64(precision, scale @ 0..)
            | D::Decimal128(precision, scale @ 0..) => {
                let values = get_value_buffer(&cast(array, &D::Decimal128(*precision, *scale))?);
                Self::Decimal { values, precision: *precision, scale: scale.unsigned_abs() }
            }
            D::Float32 => Self::Float(get_value_buffer(array)),
            D::Float64 => Self::Double(get_value_buffer(array)),
            D::Date32 => Self::Date(get_value_buffer(array)),
            D::Time64(TimeUnit::Microsecond) => Self::Time(get_value_buffer(array)),
            D::Timestamp(unit @ (TimeUnit::Microsecond | TimeUnit::Nanosecond), zone) => Self::Timestamp {
                values: get_value_buffer(array),
                nanos: *unit == TimeUnit::Nanosecond,
                utc: zone.is_some(),
            },
            D::Utf8 | D::LargeUtf8 | D::Utf8View => {
                Self::String(cast(array, &D::Utf8View)?.as_string_view().clone())
            }
            D::Binary | D::LargeBinary | D::BinaryView => Self::Binary(cast_to_binary_view(array)?),
            D::FixedSizeBinary(16) => Self::Uuid(array.as_fixed_size_binary().clone()),
            D::Dictionary(_, values) => Self::new(&cast(array, values)?)?,
            other => return Err(Error::Layout(format!("a variant cannot hold a value of type {other}"))),
        })
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> Scalar<'_> {
        match self {
            Self::Boolean(values) => Scalar::Boolean(values.value(row)),
            Self::Int8(values) => Scalar::Integer { value: values[row].into(), width: 1 },
            Self::Int16(values) => Scalar::Integer { value: values[row].into(), width: 2 },
            Self::Int32(values) => Scalar::Integer { value: values[row].into(), width: 4 },
            Self::Int64(values) => Scalar::Integer { value: values[row], width: 8 },
            Self::Decimal { values, precision, scale } => Scalar::decimal(values[row], *precision, *scale),
            Self::Float(values) => Scalar::Float(values[row]),
            Self::Double(values) => Scalar::Double(values[row]),
            Self::Date(values) => Scalar::Date(values[row]),
            Self::Time(values) => Scalar::Time(values[row]),
            Self::Timestamp { values, nanos, utc } => {
                Scalar::Timestamp { ticks: values[row], nanos: *nanos, utc: *utc }
            }
            Self::String(values) => Scalar::String(values.value(row)),
            Self::Binary(values) => Scalar::Binary(values.value(row)),
            Self::Uuid(values) => Scalar::Uuid(values.value(row).try_into().unwrap_or_default()),
        }
    }
}

/// Returns the value buffer of a primitive array whose native type is `T`.
fn get_value_buffer<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// Builds an array of one primitive type from variant scalars of that type.
#[derive(Debug)]
pub(super) struct ScalarBuilder {
    ty: Type,
    values: TypedBuilder,
}

#[derive(Debug)]
enum TypedBuilder {
    Boolean(BooleanBuilder),
    Int(Int32Builder),
    Long(Int64Builder),
    Decimal(Decimal128Builder, u8, u8),
    Float(Float32Builder),
    Double(Float64Builder),
    String(StringViewBuilder),
    Binary(BinaryViewBuilder),
    Uuid(FixedSizeBinaryBuilder),
}

impl ScalarBuilder {
    /// A builder of type `ty` for `capacity` rows.
    ///
    /// # Errors
    /// If variants have no such scalar type.
    pub(super) fn new(ty: &Type, capacity: usize) -> Result<Self> {
        let values = match *ty {
            Type::Boolean => TypedBuilder::Boolean(BooleanBuilder::with_capacity(capacity)),
            Type::Int | Type::Date => TypedBuilder::Int(Int32Builder::with_capacity(capacity)),
            Type::Decimal { precision, scale } => {
                TypedBuilder::Decimal(Decimal128Builder::with_capacity(capacity), precision, scale)
            }
            Type::Float => TypedBuilder::Float(Float32Builder::with_capacity(capacity)),
            Type::Double => TypedBuilder::Double(Float64Builder::with_capacity(capacity)),
            Type::String => TypedBuilder::String(StringViewBuilder::with_capacity(capacity)),
            Type::Binary => TypedBuilder::Binary(BinaryViewBuilder::with_capacity(capacity)),
            Type::Uuid => TypedBuilder::Uuid(FixedSizeBinaryBuilder::with_capacity(capacity, 16)),
            _ if matches!(ty, Type::Long | Type::Time) || ty.ticks_per_second().is_some() => {
                TypedBuilder::Long(Int64Builder::with_capacity(capacity))
            }
            _ => return Err(Error::Layout(format!("a variant cannot hold a value of type {ty}"))),
        };
        Ok(Self { ty: ty.clone(), values })
    }

    /// Appends `scalar` if it has the builder's type, and returns whether it did. Integers and decimals are one
    /// equivalence class, as in the spec, so they are appended if they convert exactly.
    #[inline]
    pub(super) fn push(&mut self, scalar: &Scalar<'_>) -> bool {
        let to_integer = || rescale(scalar, 38, 0);
        match (&mut self.values, *scalar, &self.ty) {
            (TypedBuilder::Boolean(values), Scalar::Boolean(value), _) => values.append_value(value),
            (TypedBuilder::Long(values), Scalar::Integer { value, .. }, Type::Long) => {
                values.append_value(value)
            }
            (TypedBuilder::Long(values), _, Type::Long) => {
                return to_integer()
                    .and_then(|value| value.try_into().ok())
                    .map(|value| values.append_value(value))
                    .is_some();
            }
            (TypedBuilder::Int(values), _, Type::Int) => {
                return to_integer()
                    .and_then(|value| value.try_into().ok())
                    .map(|value| values.append_value(value))
                    .is_some();
            }
            (TypedBuilder::Decimal(values, precision, scale), ..) => {
                return rescale(scalar, *precision, *scale).map(|value| values.append_value(value)).is_some();
            }
            (TypedBuilder::Int(values), Scalar::Date(value), _) => values.append_value(value),
            (
                TypedBuilder::Long(values),
                Scalar::Time(value) | Scalar::Timestamp { ticks: value, .. },
                ty,
            ) if scalar.ty() == *ty => {
                values.append_value(value);
            }
            (TypedBuilder::Float(values), Scalar::Float(value), _) => values.append_value(value),
            (TypedBuilder::Double(values), Scalar::Double(value), _) => values.append_value(value),
            (TypedBuilder::String(values), Scalar::String(value), _) => values.append_value(value),
            (TypedBuilder::Binary(values), Scalar::Binary(value), _) => values.append_value(value),
            (TypedBuilder::Uuid(values), Scalar::Uuid(value), _) => {
                return values.append_value(value).is_ok();
            }
            _ => return false,
        }
        true
    }

    /// Appends a null.
    #[inline]
    pub(super) fn push_null(&mut self) {
        match &mut self.values {
            TypedBuilder::Boolean(values) => values.append_null(),
            TypedBuilder::Int(values) => values.append_null(),
            TypedBuilder::Long(values) => values.append_null(),
            TypedBuilder::Decimal(values, ..) => values.append_null(),
            TypedBuilder::Float(values) => values.append_null(),
            TypedBuilder::Double(values) => values.append_null(),
            TypedBuilder::String(values) => values.append_null(),
            TypedBuilder::Binary(values) => values.append_null(),
            TypedBuilder::Uuid(values) => values.append_null(),
        }
    }

    /// Returns the array, in Firn's Arrow type for the builder's type.
    ///
    /// # Errors
    /// If Arrow rejects the type.
    pub(super) fn finish(self) -> Result<ArrayRef> {
        let array: ArrayRef = match self.values {
            TypedBuilder::Boolean(mut values) => Arc::new(values.finish()),
            TypedBuilder::Int(mut values) => Arc::new(values.finish()),
            TypedBuilder::Long(mut values) => Arc::new(values.finish()),
            TypedBuilder::Decimal(mut values, ..) => Arc::new(values.finish()),
            TypedBuilder::Float(mut values) => Arc::new(values.finish()),
            TypedBuilder::Double(mut values) => Arc::new(values.finish()),
            TypedBuilder::String(mut values) => Arc::new(values.finish()),
            TypedBuilder::Binary(mut values) => Arc::new(values.finish()),
            TypedBuilder::Uuid(mut values) => Arc::new(values.finish()),
        };
        let data_type = type_to_arrow(&self.ty);
        if *array.data_type() == data_type {
            return Ok(array);
        }
        Ok(make_array(array.to_data().into_builder().data_type(data_type).build()?))
    }
}
