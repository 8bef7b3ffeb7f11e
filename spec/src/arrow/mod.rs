//! Conversion between Iceberg types and Arrow types.
//!
//! Each Iceberg type converts to one Arrow type. Several Arrow types may convert to the same Iceberg type.

mod from_arrow;

use std::collections::HashMap;
use std::sync::Arc;

pub use arrow_schema;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field as ArrowField, Fields, Schema as ArrowSchema, TimeUnit};
use serde_json::json;

pub use self::from_arrow::{schema_from_arrow, type_from_arrow};
use crate::{Error, Field, FieldId, Result, Schema, Type};

/// The Arrow field metadata key of the field ID, as defined by the parquet crate.
pub const FIELD_ID_KEY: &str = "PARQUET:field_id";
/// The extension name of a variant.
pub const VARIANT_EXTENSION: &str = "arrow.parquet.variant";
/// The extension name of a geometry or a geography.
pub const WKB_EXTENSION: &str = "geoarrow.wkb";
/// The extension name of a UUID.
pub const UUID_EXTENSION: &str = "arrow.uuid";
/// The zone of `timestamptz` and `timestamptz_ns`.
pub const UTC: &str = "UTC";

/// The Arrow schema of a table's rows.
pub fn schema_to_arrow(schema: &Schema) -> ArrowSchema {
    ArrowSchema::new(schema.fields().iter().map(field_to_arrow).collect::<Fields>())
}

/// Converts `field` to an Arrow field whose metadata has the field ID and the extension type, if any.
pub fn field_to_arrow(field: &Field) -> ArrowField {
    let mut metadata = extension_metadata(&field.ty);
    metadata.insert(FIELD_ID_KEY.into(), field.id.to_string());
    ArrowField::new(&field.name, type_to_arrow(&field.ty), !field.required).with_metadata(metadata)
}

/// A nullable Arrow field for a computed value, which has an extension type where needed but no field ID.
pub fn value_field(name: &str, ty: &Type) -> ArrowField {
    ArrowField::new(name, type_to_arrow(ty), true).with_metadata(extension_metadata(ty))
}

/// The field ID in an Arrow field's metadata.
pub fn field_id(field: &ArrowField) -> Option<FieldId> {
    field.metadata().get(FIELD_ID_KEY)?.parse().ok()
}

/// Converts `ty` to an Arrow type. Strings and binaries are views, a variant is an unshredded struct of `metadata`
/// and `value`, and a geometry or geography is WKB.
pub fn type_to_arrow(ty: &Type) -> DataType {
    let children = || ty.children().iter().map(field_to_arrow).collect();
    match ty {
        Type::Unknown => DataType::Null,
        Type::Boolean => DataType::Boolean,
        Type::Int => DataType::Int32,
        Type::Long => DataType::Int64,
        Type::Float => DataType::Float32,
        Type::Double => DataType::Float64,
        Type::Decimal { precision, scale } => DataType::Decimal128(*precision, scale.cast_signed()),
        Type::Date => DataType::Date32,
        Type::Time => DataType::Time64(TimeUnit::Microsecond),
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::Timestamptz => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        Type::TimestampNs => DataType::Timestamp(TimeUnit::Nanosecond, None),
        Type::TimestamptzNs => DataType::Timestamp(TimeUnit::Nanosecond, Some(UTC.into())),
        Type::String => DataType::Utf8View,
        Type::Uuid => DataType::FixedSizeBinary(16),
        Type::Fixed(length) => DataType::FixedSizeBinary((*length).try_into().unwrap_or(i32::MAX)),
        Type::Binary | Type::Geometry(_) | Type::Geography(..) => DataType::BinaryView,
        Type::Variant => DataType::Struct(
            ["metadata", "value"]
                .map(|name| Arc::new(ArrowField::new(name, DataType::BinaryView, false)))
                .into(),
        ),
        Type::Struct(_) => DataType::Struct(children()),
        Type::List(element) => DataType::List(Arc::new(field_to_arrow(element))),
        Type::Map(_) => {
            DataType::Map(Arc::new(ArrowField::new("key_value", DataType::Struct(children()), false)), false)
        }
    }
}

fn extension_metadata(ty: &Type) -> HashMap<String, String> {
    let (name, metadata) = match ty {
        Type::Uuid => (UUID_EXTENSION, None),
        Type::Variant => (VARIANT_EXTENSION, Some(String::new())),
        Type::Geometry(crs) => (WKB_EXTENSION, Some(json!({"crs": crs.as_str()}).to_string())),
        Type::Geography(crs, edges) => {
            (WKB_EXTENSION, Some(json!({"crs": crs.as_str(), "edges": edges.to_string()}).to_string()))
        }
        _ => return HashMap::new(),
    };
    let metadata = metadata.map(|metadata| (EXTENSION_TYPE_METADATA_KEY.into(), metadata));
    [(EXTENSION_TYPE_NAME_KEY.into(), name.into())].into_iter().chain(metadata).collect()
}

/// Checks that the `fixed` values in an array of `row_count` rows of type `ty` take at most 1 GiB. Only a type beyond
/// [`Type::MAX_FIXED_LENGTH`], which another writer may have created, can exceed that.
///
/// # Errors
/// If they take more. Arrow would panic or abort on allocating such an array.
pub fn check_fixed_array_size(ty: &Type, row_count: usize) -> Result<()> {
    const MAX_BYTES: usize = 1 << 30;
    match *ty {
        Type::Fixed(length)
            if length > Type::MAX_FIXED_LENGTH && row_count.saturating_mul(length as usize) > MAX_BYTES =>
        {
            Err(Error::Unsupported(format!(
                "{ty} in a batch of {row_count} rows exceeds the limit of 1 GiB; replace the column with a binary one"
            )))
        }
        _ => ty.children().iter().try_for_each(|child| check_fixed_array_size(&child.ty, row_count)),
    }
}
