//! Partition values in Avro.

use serde_json::{Value as Json, json};

use crate::avro::{AvroError, AvroSchema, DecodeResult, Decoder, Encoder};
use crate::{FieldId, Type, Value, decimal_byte_width, decimal_from_bytes};

const TYPE_MISMATCH: AvroError = AvroError(&"a partition value does not match its field's type");

/// Reads a value as `ty`, widening one that was written before a promotion.
pub(super) fn read_value(
    decoder: &mut Decoder<'_>,
    avro_type: &AvroSchema,
    ty: &Type,
) -> DecodeResult<Option<Value>> {
    // A null value is encoded as a union branch. The bare type `null` means that the values were erased.
    if matches!(avro_type, AvroSchema::Null) {
        return Ok(Some(Value::Erased));
    }
    let Some(avro_type) = decoder.resolve(avro_type)? else { return Ok(None) };
    let value = match (avro_type, ty) {
        (AvroSchema::Boolean, _) => decoder.read_boolean(avro_type)?.map(Value::Boolean),
        (AvroSchema::Int, _) => decoder.read_int(avro_type)?.map(Value::Int),
        (AvroSchema::Long, _) => decoder.read_long(avro_type)?.map(|long| match (i32::try_from(long), ty) {
            (Ok(int), Type::Int | Type::Date) => Value::Int(int),
            _ => Value::Long(long),
        }),
        (AvroSchema::Float, _) => Value::from_bytes(decoder.take(4)?, &Type::Float).ok(),
        (AvroSchema::Double, _) => Value::from_bytes(decoder.take(8)?, &Type::Double).ok(),
        (_, Type::String) => decoder.read_string(avro_type)?.map(|text| Value::String(text.into())),
        (_, Type::Decimal { .. }) => {
            decoder.read_bytes(avro_type)?.and_then(decimal_from_bytes).map(Value::Decimal)
        }
        // Avro's `uuid` logical type is a string.
        (AvroSchema::Bytes, Type::Uuid) => decoder.read_bytes(avro_type)?.map(|bytes| {
            Value::Bytes(
                uuid::Uuid::try_parse_ascii(bytes)
                    .map_or_else(|_| bytes.into(), |uuid| uuid.as_bytes().into()),
            )
        }),
        _ => decoder.read_bytes(avro_type)?.map(|bytes| Value::Bytes(bytes.into())),
    };
    value.and_then(|value| value.widen(ty).ok()).map(Some).ok_or(TYPE_MISMATCH)
}

/// Returns the Avro type of a partition field, or `None` if `ty` is not a partition type. The name of a named type
/// includes `id`, which makes it unique.
pub(super) fn to_avro_type(ty: &Type, id: FieldId) -> Option<Json> {
    let timestamp =
        |unit: &str, is_utc: bool| json!({"type": "long", "logicalType": unit, "adjust-to-utc": is_utc});
    Some(match ty {
        Type::Boolean | Type::Int | Type::Long | Type::Float | Type::Double | Type::String => {
            ty.to_string().into()
        }
        Type::Binary => "bytes".into(),
        Type::Date => json!({"type": "int", "logicalType": "date"}),
        Type::Time => json!({"type": "long", "logicalType": "time-micros"}),
        Type::Timestamp | Type::Timestamptz => timestamp("timestamp-micros", *ty == Type::Timestamptz),
        Type::TimestampNs | Type::TimestamptzNs => timestamp("timestamp-nanos", *ty == Type::TimestamptzNs),
        Type::Uuid => {
            json!({"type": "fixed", "name": format!("uuid_{id}"), "size": 16, "logicalType": "uuid"})
        }
        Type::Fixed(length) => json!({"type": "fixed", "name": format!("fixed_{id}"), "size": length}),
        Type::Decimal { precision, scale } => json!({
            "type": "fixed", "name": format!("decimal_{id}"), "size": decimal_byte_width(*precision),
            "logicalType": "decimal", "precision": precision, "scale": scale,
        }),
        _ => return None,
    })
}

/// Writes `value` with the Avro type from [`to_avro_type`]. Returns `None` if `value` is not of type `ty`.
pub(super) fn write_value(encoder: &mut Encoder, value: &Value, ty: &Type) -> Option<()> {
    match (value, ty) {
        (Value::Boolean(v), Type::Boolean) => encoder.write_boolean(*v),
        (Value::Int(v), Type::Int | Type::Date) => encoder.write_long(*v),
        (Value::Long(v), _) if matches!(ty, Type::Long | Type::Time) || ty.ticks_per_second().is_some() => {
            encoder.write_long(*v)
        }
        (Value::Float(_), Type::Float) | (Value::Double(_), Type::Double) => {
            encoder.0.extend(value.to_bytes())
        }
        (Value::String(v), Type::String) => encoder.write_bytes(v),
        (Value::Bytes(v), Type::Binary) => encoder.write_bytes(v),
        (Value::Bytes(v), Type::Uuid) if v.len() == 16 => encoder.0.extend(v),
        (Value::Bytes(v), Type::Fixed(length)) if v.len() == *length as usize => encoder.0.extend(v),
        (Value::Decimal(v), Type::Decimal { precision, .. })
            if value.to_bytes().len() <= decimal_byte_width(*precision) =>
        {
            encoder.0.extend(&v.to_be_bytes()[16 - decimal_byte_width(*precision)..]);
        }
        _ => return None,
    }
    Some(())
}
