//! Formats columns of booleans, numbers, dates, times and bytes.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
    TimeUnit,
};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use firn_spec::Value;

use super::Result;
use super::quoting::TextFormat;
use super::string_buffer::StringBuffer;

/// Formats a column whose values never need escaping. Returns `None` for any other type.
pub(super) fn format_unescaped(array: &ArrayRef, format: TextFormat) -> Result<Option<StringBuffer>> {
    let to_ticks = || cast(array, &DataType::Int64);
    Ok(Some(match *array.data_type() {
        DataType::Boolean => {
            let values = array.as_boolean().values();
            StringBuffer::build(array.len(), array.nulls(), format.null_text(), |row, output| {
                Value::append_boolean(values.value(row), output);
            })
        }
        DataType::Int32 => format_values::<Int32Type>(array, format, |value, output| {
            Value::append_integer(value.into(), output)
        }),
        DataType::Int64 => format_values::<Int64Type>(array, format, Value::append_integer),
        DataType::Float16 => return format_unescaped(&cast(array, &DataType::Float32)?, format),
        DataType::Float32 => {
            format_values::<Float32Type>(array, format, |value, output| append_float(value, format, output))
        }
        DataType::Float64 => {
            format_values::<Float64Type>(array, format, |value, output| append_float(value, format, output))
        }
        DataType::Decimal128(_, scale @ 0..) => {
            format_values::<Decimal128Type>(array, format, |value, output| {
                Value::append_decimal(value, scale as usize, output);
            })
        }
        DataType::Date32 => {
            format_quoted::<Date32Type>(array, format, |days, output| Value::append_date(days.into(), output))
        }
        DataType::Time64(TimeUnit::Microsecond) => {
            format_quoted::<Int64Type>(&to_ticks()?, format, Value::append_time::<6>)
        }
        DataType::Time64(TimeUnit::Nanosecond) => {
            format_quoted::<Int64Type>(&to_ticks()?, format, Value::append_time::<9>)
        }
        DataType::Timestamp(unit, ref zone) if matches!(zone.as_deref(), None | Some("UTC" | "+00:00")) => {
            let format_ticks = match unit {
                TimeUnit::Second => format_timestamps::<0>,
                TimeUnit::Millisecond => format_timestamps::<3>,
                TimeUnit::Microsecond => format_timestamps::<6>,
                TimeUnit::Nanosecond => format_timestamps::<9>,
            };
            format_ticks(&to_ticks()?, zone.is_some(), format)
        }
        ref other if other.is_numeric() => format_with_arrow(array, format.null_text())?,
        _ => return Ok(None),
    }))
}

/// Formats a binary column in hexadecimal, without quoting. A null is empty.
pub(super) fn format_binary(array: &ArrayRef) -> Result<StringBuffer> {
    let values = cast(array, &DataType::BinaryView)?;
    let values = values.as_binary_view();
    Ok(StringBuffer::build(values.len(), values.nulls(), "", |row, output| {
        Value::append_hex(values.value(row), output);
    }))
}

pub(super) fn format_uuids(array: &ArrayRef, format: TextFormat) -> Result<StringBuffer> {
    let values = cast(array, &DataType::FixedSizeBinary(16))?;
    let (values, _) = values.as_fixed_size_binary().value_data().as_chunks();
    Ok(StringBuffer::build(array.len(), array.nulls(), format.null_text(), |row, output| {
        append_quoted(format, output, |output| Value::append_uuid(values[row], output));
    }))
}

/// Formats a type that Iceberg lacks, such as an interval, with Arrow's formatter.
pub(super) fn format_with_arrow(array: &ArrayRef, null_text: &str) -> Result<StringBuffer> {
    let options = FormatOptions::new();
    let formatter = ArrayFormatter::try_new(array, &options)?;
    let values: Vec<_> =
        (0..array.len()).map(|row| formatter.value(row).try_to_string()).collect::<Result<_, _>>()?;
    Ok(StringBuffer::build(array.len(), array.logical_nulls().as_ref(), null_text, |row, output| {
        output.extend_from_slice(values[row].as_bytes());
    }))
}

fn format_values<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    format: TextFormat,
    mut append_value: impl FnMut(T::Native, &mut Vec<u8>),
) -> StringBuffer {
    let values = &array.as_primitive::<T>().values()[..];
    StringBuffer::build(values.len(), array.nulls(), format.null_text(), |row, output| {
        append_value(values[row], output);
    })
}

/// [`format_values`] for a type whose values are strings in JSON.
fn format_quoted<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    format: TextFormat,
    mut append_value: impl FnMut(T::Native, &mut Vec<u8>),
) -> StringBuffer {
    format_values::<T>(array, format, |value, output| {
        append_quoted(format, output, |output| append_value(value, output));
    })
}

fn format_timestamps<const SCALE: usize>(
    ticks: &ArrayRef,
    has_zone: bool,
    format: TextFormat,
) -> StringBuffer {
    format_quoted::<Int64Type>(ticks, format, |ticks, output| {
        Value::append_timestamp::<SCALE>(ticks, has_zone, output);
    })
}

/// Calls `append_value`, between quotes if `format` is JSON.
#[inline]
fn append_quoted(format: TextFormat, output: &mut Vec<u8>, append_value: impl FnOnce(&mut Vec<u8>)) {
    let quote_length = usize::from(format == TextFormat::Json);
    Value::append_prefix(b"\"", quote_length, output);
    append_value(output);
    Value::append_prefix(b"\"", quote_length, output);
}

/// Appends the shortest text that parses to the same number. NaN and the infinities are strings in JSON.
///
/// This is JSON's notation, and differs from that of [`Value::to_text`], which is Rust's: `inf`, `1e16`.
fn append_float(value: impl zmij::Float + Into<f64> + Copy, format: TextFormat, output: &mut Vec<u8>) {
    let name: &[u8] = match value.into() {
        double if double.is_finite() => {
            return output.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
        }
        f64::INFINITY => b"Infinity",
        f64::NEG_INFINITY => b"-Infinity",
        _ => b"NaN",
    };
    append_quoted(format, output, |output| output.extend_from_slice(name));
}
