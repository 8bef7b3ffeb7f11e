//! Conversion between single Iceberg values and Arrow arrays.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Decimal128Array, FixedSizeBinaryArray,
    Float32Array, Float64Array, Int32Array, Int64Array, ListArray, MapArray, StringViewArray, StructArray,
    UInt32Array, make_array, new_null_array,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::compute::{cast, concat, take};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, FieldRef, Fields, Float32Type, Float64Type, Int32Type, Int64Type,
    Time64MicrosecondType, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow::error::ArrowError;
use firn_spec::arrow::{check_fixed_array_size, type_to_arrow};
use firn_spec::{Type, Value};

use crate::Result;

/// Builds an array of `row_count` copies of `value`, or of null, in the Arrow type of `ty`. Missing struct fields take
/// their initial defaults, and a value from before a type promotion is widened.
///
/// # Errors
/// If `value` is not of type `ty`.
pub fn constant_array(value: Option<&Value>, ty: &Type, row_count: usize) -> Result<ArrayRef> {
    check_fixed_array_size(ty, row_count)?;
    let data_type = type_to_arrow(ty);
    let Some(value) = value else { return Ok(new_null_array(&data_type, row_count)) };
    let repeat = |array: ArrayRef| take(&array, &UInt32Array::from_value(0, row_count), None);
    let widened = value.clone().widen(ty)?;
    Ok(match (&widened, &data_type) {
        (Value::Boolean(value), DataType::Boolean) => Arc::new(BooleanArray::from(vec![*value; row_count])),
        (Value::Int(value), DataType::Int32 | DataType::Date32) => {
            reinterpret_array(&Int32Array::from_value(*value, row_count), &data_type)?
        }
        (Value::Long(value), DataType::Int64 | DataType::Time64(_) | DataType::Timestamp(..)) => {
            reinterpret_array(&Int64Array::from_value(*value, row_count), &data_type)?
        }
        (Value::Float(value), DataType::Float32) => Arc::new(Float32Array::from_value(*value, row_count)),
        (Value::Double(value), DataType::Float64) => Arc::new(Float64Array::from_value(*value, row_count)),
        (Value::Decimal(value), DataType::Decimal128(..)) => {
            reinterpret_array(&Decimal128Array::from_value(*value, row_count), &data_type)?
        }
        (Value::String(value), DataType::Utf8View) => {
            repeat(Arc::new(StringViewArray::from_iter_values([value])))?
        }
        (Value::Bytes(value), DataType::BinaryView) => {
            repeat(Arc::new(BinaryViewArray::from_iter_values([value])))?
        }
        (Value::Bytes(value), DataType::FixedSizeBinary(size)) if value.len() == *size as usize => {
            Arc::new(FixedSizeBinaryArray::try_new(*size, Buffer::from_vec(value.repeat(row_count)), None)?)
        }
        (Value::Struct(field_values), DataType::Struct(fields)) if ty.is_nested() => {
            let children = ty.children().iter().map(|child| {
                let entry = field_values.iter().find(|(id, _)| *id == child.id);
                let value = entry.map_or(&child.initial_default, |(_, value)| value);
                constant_array(value.as_ref(), &child.ty, row_count)
            });
            let children = children.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), children, None, row_count)?)
        }
        (Value::List(elements), DataType::List(field)) => {
            let values = build_array(elements.iter().map(Option::as_ref), &ty.children()[0].ty)?;
            repeat(Arc::new(ListArray::try_new(
                field.clone(),
                build_single_list_offsets(elements.len()),
                values,
                None,
            )?))?
        }
        (Value::Map(pairs), DataType::Map(field, _)) => {
            let keys = build_array(pairs.iter().map(|(key, _)| Some(key)), &ty.children()[0].ty)?;
            let values = build_array(pairs.iter().map(|(_, value)| value.as_ref()), &ty.children()[1].ty)?;
            repeat(build_map_array(field, build_single_list_offsets(pairs.len()), [keys, values], None)?)?
        }
        _ => return Err(firn_spec::Error::Invalid(format!("{value:?} is not a value of type {ty}")).into()),
    })
}

fn build_single_list_offsets(length: usize) -> OffsetBuffer<i32> {
    OffsetBuffer::from_lengths(repeat_n(length, 1))
}

fn build_array<'a>(values: impl Iterator<Item = Option<&'a Value>>, ty: &Type) -> Result<ArrayRef> {
    let mut parts = values.map(|value| constant_array(value, ty, 1)).collect::<Result<Vec<_>>>()?;
    parts.push(constant_array(None, ty, 0)?);
    Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

/// Builds a map array whose entries have the type of `field`.
pub fn build_map_array(
    field: &FieldRef,
    offsets: OffsetBuffer<i32>,
    keys_and_values: [ArrayRef; 2],
    nulls: Option<arrow::buffer::NullBuffer>,
) -> Result<ArrayRef> {
    let pair = match field.data_type() {
        DataType::Struct(pair) => pair.clone(),
        _ => Fields::empty(),
    };
    let entries = StructArray::try_new(pair, keys_and_values.into(), None)?;
    Ok(Arc::new(MapArray::try_new(field.clone(), offsets, entries, nulls, false)?))
}

/// Casts an array of any binary type to binary views. An array of that type is not copied.
pub(crate) fn cast_to_binary_view(array: &dyn Array) -> Result<BinaryViewArray, ArrowError> {
    Ok(cast(array, &DataType::BinaryView)?.as_binary_view().clone())
}

/// Returns the same buffers as an array of `data_type`, which must have the same width.
pub fn reinterpret_array(array: &dyn Array, data_type: &DataType) -> Result<ArrayRef> {
    Ok(make_array(array.to_data().into_builder().data_type(data_type.clone()).build()?))
}

/// Returns the value at `row` of a primitive array in Firn's Arrow type; `None` for null and for other arrays.
pub fn value_at(array: &dyn Array, row: usize) -> Option<Value> {
    if row >= array.len() || array.is_null(row) {
        return None;
    }
    Some(match array.data_type() {
        DataType::Boolean => Value::Boolean(array.as_boolean().value(row)),
        DataType::Int32 => Value::Int(array.as_primitive::<Int32Type>().value(row)),
        DataType::Date32 => Value::Int(array.as_primitive::<Date32Type>().value(row)),
        DataType::Float32 => Value::Float(array.as_primitive::<Float32Type>().value(row)),
        DataType::Float64 => Value::Double(array.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal128(..) => Value::Decimal(array.as_primitive::<Decimal128Type>().value(row)),
        DataType::Utf8View => Value::String(array.as_string_view().value(row).into()),
        DataType::BinaryView => Value::Bytes(array.as_binary_view().value(row).into()),
        DataType::FixedSizeBinary(_) => Value::Bytes(array.as_fixed_size_binary().value(row).into()),
        _ => Value::Long(as_i64_values(array)?[row]),
    })
}

/// The value buffer of a long, time or timestamp array, including null slots.
pub fn as_i64_values(array: &dyn Array) -> Option<&[i64]> {
    Some(match array.data_type() {
        DataType::Int64 => array.as_primitive::<Int64Type>().values(),
        DataType::Time64(TimeUnit::Microsecond) => array.as_primitive::<Time64MicrosecondType>().values(),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            array.as_primitive::<TimestampMicrosecondType>().values()
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            array.as_primitive::<TimestampNanosecondType>().values()
        }
        _ => return None,
    })
}

/// The value buffer of an int or date array, including null slots.
pub fn as_i32_values(array: &dyn Array) -> Option<&[i32]> {
    Some(match array.data_type() {
        DataType::Int32 => array.as_primitive::<Int32Type>().values(),
        DataType::Date32 => array.as_primitive::<Date32Type>().values(),
        _ => return None,
    })
}
