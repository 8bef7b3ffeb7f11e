//! Converts Arrow batches to model values. Each column must have exactly the documented name, position and Arrow
//! type.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
    Time64MicrosecondType, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use parquet_variant::Variant;
use serde_json::json;

use super::CheckResult;
use super::schema::{FieldType, ModelField};
use super::value::{Float, NANOS_PER_DAY, Record, Value};

pub(super) fn decode_batches(fields: &[ModelField], batches: &[RecordBatch]) -> CheckResult<Vec<Record>> {
    let mut rows = Vec::new();
    for batch in batches {
        let columns = StructArray::from(batch.clone());
        for row in 0..columns.len() {
            rows.push(decode_record(fields, &columns, row)?);
        }
    }
    Ok(rows)
}

fn decode_record(fields: &[ModelField], array: &StructArray, row: usize) -> CheckResult<Record> {
    let names = array.column_names();
    let expected: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
    if names != expected {
        return Err(format!("expected the fields {expected:?}, got {names:?}").into());
    }
    fields
        .iter()
        .zip(array.columns())
        .map(|(field, column)| Ok((field.id, decode_value(field, column, row)?)))
        .collect()
}

fn decode_value(field: &ModelField, array: &ArrayRef, row: usize) -> CheckResult<Value> {
    let value = match (field.field_type, array.data_type()) {
        (FieldType::Unknown, DataType::Null) => return Ok(Value::Null),
        (FieldType::Boolean, DataType::Boolean) => Value::Boolean(array.as_boolean().value(row)),
        (FieldType::Int, DataType::Int32) => {
            Value::Number(array.as_primitive::<Int32Type>().value(row).into())
        }
        (FieldType::Long, DataType::Int64) => {
            Value::Number(array.as_primitive::<Int64Type>().value(row).into())
        }
        (FieldType::Float, DataType::Float32) => {
            Value::Float(Float(array.as_primitive::<Float32Type>().value(row).into()))
        }
        (FieldType::Double, DataType::Float64) => {
            Value::Float(Float(array.as_primitive::<Float64Type>().value(row)))
        }
        (FieldType::Decimal { precision, scale }, ty)
            if *ty == DataType::Decimal128(precision, scale as i8) =>
        {
            Value::Number(array.as_primitive::<Decimal128Type>().value(row))
        }
        (FieldType::Date { .. }, DataType::Date32) => {
            to_instant(array.as_primitive::<Date32Type>().value(row), NANOS_PER_DAY)
        }
        (FieldType::Time, DataType::Time64(TimeUnit::Microsecond)) => {
            to_instant(array.as_primitive::<Time64MicrosecondType>().value(row), 1_000)
        }
        (
            FieldType::Timestamp { has_zone, nanos: false },
            DataType::Timestamp(TimeUnit::Microsecond, actual),
        ) if has_zone == actual.is_some() => {
            to_instant(array.as_primitive::<TimestampMicrosecondType>().value(row), 1_000)
        }
        (
            FieldType::Timestamp { has_zone, nanos: true },
            DataType::Timestamp(TimeUnit::Nanosecond, actual),
        ) if has_zone == actual.is_some() => {
            to_instant(array.as_primitive::<TimestampNanosecondType>().value(row), 1)
        }
        (FieldType::String, DataType::Utf8View) => Value::Text(array.as_string_view().value(row).into()),
        (FieldType::Binary, DataType::BinaryView) => Value::Bytes(array.as_binary_view().value(row).into()),
        (FieldType::Uuid | FieldType::Fixed(_), DataType::FixedSizeBinary(_)) => {
            Value::Bytes(array.as_fixed_size_binary().value(row).into())
        }
        // The bytes in a null slot of these types may be invalid, so they are not decoded.
        (FieldType::Geometry | FieldType::Geography, DataType::BinaryView)
        | (FieldType::Variant | FieldType::Struct, DataType::Struct(_))
            if array.is_null(row) =>
        {
            Value::Null
        }
        (FieldType::Geometry | FieldType::Geography, DataType::BinaryView) => {
            decode_wkb(array.as_binary_view().value(row))
        }
        (FieldType::Variant, DataType::Struct(_)) => {
            let part = |name| array.as_struct()[name].as_binary_view().value(row);
            Value::Variant(variant_to_json(&Variant::try_new(part("metadata"), part("value"))?))
        }
        (FieldType::Struct, DataType::Struct(_)) => {
            Value::Nested(vec![decode_record(&field.children, array.as_struct(), row)?])
        }
        (FieldType::List, DataType::List(_)) => {
            let element = &field.children[0];
            let items = array.as_list::<i32>().value(row);
            let item = |index| Ok([(element.id, decode_value(element, &items, index)?)].into());
            Value::Nested((0..items.len()).map(item).collect::<CheckResult<_>>()?)
        }
        (FieldType::Map, DataType::Map(..)) => {
            let entries = array.as_map().value(row);
            Value::Nested(
                (0..entries.len())
                    .map(|i| decode_record(&field.children, &entries, i))
                    .collect::<CheckResult<_>>()?,
            )
        }
        (_, ty) => {
            return Err(format!("{} has type {}, but was read as {ty}", field.name, field.type_sql()).into());
        }
    };
    Ok(if array.is_null(row) { Value::Null } else { value })
}

fn to_instant(count: impl Into<i128>, unit: i128) -> Value {
    Value::Instant(count.into() * unit)
}

fn variant_to_json(variant: &Variant) -> serde_json::Value {
    // Variant integers and decimals are equivalent, so a file may store 6 as 6.00.
    let decimal = |digits: i128, scale: u8| match 10i128.pow(scale.into()) {
        unit if digits % unit == 0 => json!((digits / unit) as i64),
        unit => json!(digits as f64 / unit as f64),
    };
    match variant {
        Variant::Null => json!(null),
        Variant::BooleanTrue | Variant::BooleanFalse => json!(variant.as_boolean()),
        Variant::Int8(_) | Variant::Int16(_) | Variant::Int32(_) | Variant::Int64(_) => {
            json!(variant.as_int64())
        }
        Variant::Decimal4(number) => decimal(number.integer().into(), number.scale()),
        Variant::Decimal8(number) => decimal(number.integer().into(), number.scale()),
        Variant::Decimal16(number) => decimal(number.integer(), number.scale()),
        Variant::Double(number) => json!(number),
        Variant::String(_) | Variant::ShortString(_) => json!(variant.as_string()),
        Variant::List(items) => items.iter().map(|item| variant_to_json(&item)).collect(),
        Variant::Object(members) => {
            members.iter().map(|(key, member)| (key, variant_to_json(&member))).collect()
        }
        other => json!(format!("{other:?}")),
    }
}

/// Decodes little-endian WKB of the geometries that the model generates. Other input is returned as `Value::Bytes`,
/// which equals no geometry.
fn decode_wkb(wkb: &[u8]) -> Value {
    let (count, coordinates) = match wkb {
        [1, 1, 0, 0, 0, rest @ ..] => (1, rest),
        [1, 2, 0, 0, 0, 2, 0, 0, 0, rest @ ..] => (2, rest),
        [1, 3, 0, 0, 0, 1, 0, 0, 0, 5, 0, 0, 0, rest @ ..] => (5, rest),
        _ => (0, wkb),
    };
    let numbers: Vec<_> = coordinates.as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes)).collect();
    match numbers[..] {
        _ if coordinates.len() != count * 16 => Value::Bytes(wkb.into()),
        [x, y] if x.is_nan() && y.is_nan() => Value::Geometry(vec![]),
        _ => Value::Geometry(numbers.as_chunks().0.to_vec()),
    }
}
