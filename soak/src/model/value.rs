//! The model's values. Each uses the widest representation of its type, so a type promotion changes no value.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::schema::{FieldType, ModelField, ModelFieldId, join};

pub(super) const NANOS_PER_SECOND: i128 = 1_000_000_000;
pub(super) const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

/// A row, struct, list element or map entry. It contains only the fields that it was written with.
pub(super) type Record = BTreeMap<ModelFieldId, Value>;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Value {
    Null,
    Boolean(bool),
    /// An integer, or the unscaled value of a decimal.
    Number(i128),
    Float(Float),
    /// Nanoseconds since the epoch or, for a time, since midnight.
    Instant(i128),
    Text(String),
    Bytes(Vec<u8>),
    Variant(serde_json::Value),
    /// The vertices of an empty point, a point, or an axis-aligned line or rectangle.
    Geometry(Vec<[f64; 2]>),
    /// One record for a struct, or one per element or entry for a list or map.
    Nested(Vec<Record>),
}

/// A float with bitwise equality, except that all NaNs are equal. -0.0 differs from 0.0.
#[derive(Debug, Clone, Copy)]
pub(super) struct Float(pub(super) f64);

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits() || (self.0.is_nan() && other.0.is_nan())
    }
}

/// Projects a stored record onto `fields`, with the initial default for each missing field.
pub(super) fn project_record(fields: &[ModelField], stored: &Record) -> Record {
    let value = |field: &ModelField| match stored.get(&field.id) {
        None => field.initial_default.clone(),
        Some(Value::Nested(records)) => {
            Value::Nested(records.iter().map(|record| project_record(&field.children, record)).collect())
        }
        Some(value) => value.clone(),
    };
    fields.iter().map(|field| (field.id, value(field))).collect()
}

/// Returns the value at the struct path `ids` in a result of [`project_record`].
pub(super) fn get_value<'a>(record: &'a Record, ids: &[ModelFieldId]) -> &'a Value {
    match (&record[&ids[0]], &ids[1..]) {
        (Value::Nested(inner), rest @ [_, ..]) => get_value(&inner[0], rest),
        (value, _) => value,
    }
}

/// Whether `predicate` is true for a value at any depth in a result of [`project_record`].
pub(super) fn any_nested_value(
    fields: &[ModelField],
    record: &Record,
    predicate: &impl Fn(&ModelField, &Value) -> bool,
) -> bool {
    fields.iter().any(|field| match &record[&field.id] {
        Value::Nested(records) => {
            records.iter().any(|record| any_nested_value(&field.children, record, predicate))
        }
        value => predicate(field, value),
    })
}

pub(super) fn to_datetime(nanos: i128) -> DateTime<Utc> {
    DateTime::from_timestamp(
        nanos.div_euclid(NANOS_PER_SECOND) as i64,
        nanos.rem_euclid(NANOS_PER_SECOND) as u32,
    )
    .unwrap()
}

pub(super) fn quote_string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Value {
    /// Compares as SQL does: `None` for a null, NaN greater than every number, and -0.0 equal to 0.0.
    pub(super) fn compare_sql(&self, other: &Self) -> Option<Ordering> {
        Some(match (self, other) {
            (Self::Boolean(a), Self::Boolean(b)) => a.cmp(b),
            (Self::Number(a), Self::Number(b)) | (Self::Instant(a), Self::Instant(b)) => a.cmp(b),
            (Self::Float(Float(a)), Self::Float(Float(b))) => {
                a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
            }
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            _ => return None,
        })
    }

    /// Formats the value as a SQL literal for `field`.
    pub(super) fn sql(&self, field: &ModelField) -> String {
        match self {
            Self::Null => "NULL".into(),
            Self::Boolean(value) => value.to_string(),
            Self::Number(digits) => number_sql(*digits, field.field_type),
            Self::Float(Float(value)) if value.is_nan() => "'NaN'".into(),
            Self::Float(Float(value)) if value.is_infinite() => {
                quote_string(&value.to_string().replace("inf", "Infinity"))
            }
            Self::Float(Float(value)) if field.field_type == FieldType::Float => {
                format!("{:e}", *value as f32)
            }
            Self::Float(Float(value)) => format!("{value:e}"),
            Self::Instant(nanos) => match field.field_type {
                FieldType::Time => format!("TIME '{}'", to_datetime(*nanos).time()),
                FieldType::Date { .. } if nanos % NANOS_PER_DAY == 0 => {
                    format!("DATE '{}'", to_datetime(*nanos).date_naive())
                }
                FieldType::Timestamp { has_zone: true, .. } => {
                    format!("'{}'", to_datetime(*nanos).to_rfc3339())
                }
                _ => format!("'{}'", to_datetime(*nanos).naive_utc()),
            },
            Self::Text(text) => quote_string(text),
            Self::Bytes(bytes) => {
                let hex = |bytes: &[u8]| join(bytes.iter().map(|byte| format!("{byte:02x}")), "");
                match field.field_type {
                    FieldType::Uuid => quote_string(&join(
                        [0..4, 4..6, 6..8, 8..10, 10..16].map(|range| hex(&bytes[range])),
                        "-",
                    )),
                    _ => format!("X'{}'", hex(bytes)),
                }
            }
            Self::Variant(json) => quote_string(&json.to_string()),
            Self::Geometry(vertices) => {
                let coordinates = join(vertices.iter().map(|[x, y]| format!("{x} {y}")), ", ");
                match vertices.len() {
                    0 => "'POINT EMPTY'".into(),
                    1 => format!("'POINT ({coordinates})'"),
                    2 => format!("'LINESTRING ({coordinates})'"),
                    _ => format!("'POLYGON (({coordinates}))'"),
                }
            }
            Self::Nested(records) => nested_sql(field, records),
        }
    }
}

fn number_sql(digits: i128, field_type: FieldType) -> String {
    let FieldType::Decimal { scale: scale @ 1.., .. } = field_type else { return digits.to_string() };
    let sign = if digits < 0 { "-" } else { "" };
    let unit = 10i128.pow(scale.into());
    let width = usize::from(scale);
    format!("{sign}{}.{:0width$}", digits.abs() / unit, digits.abs() % unit)
}

/// Formats a list, map or struct literal. Omits the struct fields that the record lacks.
fn nested_sql(field: &ModelField, records: &[Record]) -> String {
    let array = |child: &ModelField| {
        format!("ARRAY[{}]", join(records.iter().map(|record| record[&child.id].sql(child)), ", "))
    };
    match field.field_type {
        FieldType::List => array(&field.children[0]),
        FieldType::Map => format!("MAP({}, {})", array(&field.children[0]), array(&field.children[1])),
        _ => {
            let member = |child: &ModelField| {
                Some(format!("{}: {}", quote_string(&child.name), records[0].get(&child.id)?.sql(child)))
            };
            format!("{{{}}}", join(field.children.iter().filter_map(member), ", "))
        }
    }
}
