//! Conversion of Arrow types to the narrowest Iceberg types that represent all of their values.

use arrow_schema::{DataType, Field as ArrowField, Schema as ArrowSchema, TimeUnit};
use serde_json::Value as Json;

use super::{UUID_EXTENSION, VARIANT_EXTENSION, WKB_EXTENSION};
use crate::{Crs, Error, Field, MAX_NESTING, Result, Schema, Type, assign_fresh_ids, quote_name};

/// Converts an Arrow schema to the schema of a new table, with fresh field IDs. Every field except a map key is
/// optional, because a batch without nulls does not imply that later batches have none.
///
/// # Errors
/// If Iceberg has no type for a column.
pub fn schema_from_arrow(schema: &ArrowSchema) -> Result<Schema> {
    let mut fields =
        schema.fields().iter().map(|field| convert_field(field, 1)).collect::<Result<Vec<_>>>()?;
    assign_fresh_ids(&mut fields, &mut 0);
    Ok(Schema::new(fields))
}

/// Returns the narrowest Iceberg type that represents every value of `field`. Nested fields are optional and have ID
/// 0.
///
/// # Errors
/// If Iceberg has no such type, or it is nested too deeply.
pub fn type_from_arrow(field: &ArrowField) -> Result<Type> {
    convert_field_type(field, 1)
}

fn convert_field(field: &ArrowField, depth: usize) -> Result<Field> {
    Ok(Field::optional(0, field.name(), convert_field_type(field, depth)?))
}

fn convert_field_type(field: &ArrowField, depth: usize) -> Result<Type> {
    match field.extension_type_name() {
        _ if depth > MAX_NESTING => Err(Error::Invalid(format!(
            "{} is nested more than {MAX_NESTING} levels deep",
            quote_name(field.name())
        ))),
        Some(VARIANT_EXTENSION) => Ok(Type::Variant),
        Some(UUID_EXTENSION) => Ok(Type::Uuid),
        Some(WKB_EXTENSION) => convert_geo_type(field),
        // Query engines drop the extension name in many expressions. A struct column of a table does not match here,
        // because its fields have IDs.
        _ if *field.data_type() == super::type_to_arrow(&Type::Variant) => Ok(Type::Variant),
        _ => convert_data_type(field.data_type(), field.name(), depth),
    }
}

fn convert_data_type(data_type: &DataType, name: &str, depth: usize) -> Result<Type> {
    use DataType as D;
    let unsupported = || {
        Error::Unsupported(format!(
            "{} is of type {data_type}, which Iceberg cannot store; cast it first",
            quote_name(name)
        ))
    };
    Ok(match data_type {
        D::Null => Type::Unknown,
        D::Boolean => Type::Boolean,
        D::Int8 | D::Int16 | D::Int32 | D::UInt8 | D::UInt16 => Type::Int,
        D::Int64 | D::UInt32 => Type::Long,
        D::UInt64 => Type::Decimal { precision: 20, scale: 0 },
        D::Float16 | D::Float32 => Type::Float,
        D::Float64 => Type::Double,
        D::Decimal32(precision, scale)
        | D::Decimal64(precision, scale)
        | D::Decimal128(precision, scale)
        | D::Decimal256(precision, scale) => {
            let trailing_zeros = u64::from(scale.min(&0).unsigned_abs());
            Type::decimal(u64::from(*precision) + trailing_zeros, scale.max(&0).unsigned_abs().into())
                .map_err(|_| unsupported())?
        }
        D::Date32 | D::Date64 => Type::Date,
        D::Time32(_) | D::Time64(_) => Type::Time,
        D::Timestamp(TimeUnit::Nanosecond, None) => Type::TimestampNs,
        D::Timestamp(TimeUnit::Nanosecond, Some(_)) => Type::TimestamptzNs,
        D::Timestamp(_, None) => Type::Timestamp,
        D::Timestamp(_, Some(_)) => Type::Timestamptz,
        D::Utf8 | D::LargeUtf8 | D::Utf8View => Type::String,
        D::Binary | D::LargeBinary | D::BinaryView => Type::Binary,
        D::FixedSizeBinary(length) => Type::Fixed((*length).try_into().map_err(|_| unsupported())?),
        D::Dictionary(_, values) => convert_data_type(values, name, depth)?,
        D::RunEndEncoded(_, values) => convert_field_type(values, depth)?,
        D::Struct(fields) => {
            Type::Struct(fields.iter().map(|field| convert_field(field, depth + 1)).collect::<Result<_>>()?)
        }
        D::List(element)
        | D::LargeList(element)
        | D::ListView(element)
        | D::LargeListView(element)
        | D::FixedSizeList(element, _) => Type::list(0, convert_field_type(element, depth + 1)?),
        D::Map(entries, _) => match entries.data_type() {
            D::Struct(pair) if pair.len() == 2 => Type::map(
                0,
                convert_field_type(&pair[0], depth + 1)?,
                0,
                convert_field_type(&pair[1], depth + 1)?,
            ),
            _ => return Err(unsupported()),
        },
        D::Duration(_) | D::Interval(_) | D::Union(..) => return Err(unsupported()),
    })
}

fn convert_geo_type(field: &ArrowField) -> Result<Type> {
    let invalid_metadata = |reason: &str| {
        Error::Unsupported(format!("the GeoArrow metadata of {} {reason}", quote_name(field.name())))
    };
    let text = field.extension_type_metadata().filter(|text| !text.is_empty()).unwrap_or("{}");
    let metadata: Json = serde_json::from_str(text).map_err(|_| invalid_metadata("is not JSON"))?;
    let crs = match &metadata["crs"] {
        Json::Null => Crs::default(),
        Json::String(name) if !name.contains(['{', '[']) => Crs::new(name),
        Json::String(text) => match serde_json::from_str(text) {
            Ok(projjson) => find_projjson_identifier(&projjson),
            Err(_) => find_wkt_identifier(text),
        }
        .ok_or_else(|| invalid_metadata(MISSING_AUTHORITY_CODE))?,
        projjson => {
            find_projjson_identifier(projjson).ok_or_else(|| invalid_metadata(MISSING_AUTHORITY_CODE))?
        }
    };
    Ok(match metadata["edges"].as_str() {
        None | Some("planar") => Type::Geometry(crs),
        Some(edges) => Type::Geography(crs, edges.parse()?),
    })
}

const MISSING_AUTHORITY_CODE: &str =
    "defines a CRS that has no authority code; create the table first, and name the CRS in the column's type";

/// Returns the `authority:code` of a PROJJSON definition. Iceberg forbids the definition itself in a type string.
fn find_projjson_identifier(projjson: &Json) -> Option<Crs> {
    let id = projjson.get("id").or_else(|| projjson.get("ids")?.get(0))?;
    let code = id["code"].as_str().map(String::from).or_else(|| Some(id["code"].as_i64()?.to_string()))?;
    Some(Crs::new(&format!("{}:{code}", id["authority"].as_str()?)))
}

/// The `ID["authority",code]` of a WKT2 definition, or the `AUTHORITY` of WKT1. Those of nested elements identify
/// only a part of the CRS, such as its datum.
fn find_wkt_identifier(wkt: &str) -> Option<Crs> {
    let mut depth = 0;
    let mut is_quoted = false;
    for (offset, byte) in wkt.bytes().enumerate() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'[' => depth += 1,
            b']' => depth -= 1,
            b',' if depth == 1 => {
                let element = wkt[offset + 1..].trim_start();
                let Some(arguments) = element.strip_prefix("ID[").or(element.strip_prefix("AUTHORITY["))
                else {
                    continue;
                };
                let mut arguments =
                    arguments.split([',', ']']).map(|argument| argument.trim().trim_matches('"'));
                return Some(Crs::new(&format!("{}:{}", arguments.next()?, arguments.next()?)));
            }
            _ => {}
        }
    }
    None
}
