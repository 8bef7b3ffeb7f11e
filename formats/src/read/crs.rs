//! The coordinate reference systems of geometry columns in Parquet and Arrow input.

use std::sync::Arc;

use arrow::datatypes::{Field, FieldRef, Schema};
use firn_compute::internal::{parse_geoarrow_metadata, replace_crs};
use firn_spec::arrow::{WKB_EXTENSION, type_from_arrow};
use firn_spec::{ColumnPath, Crs, Names, Properties, Type};
use serde_json::{Value as Json, json};

use super::target_schema::TargetSchema;
use crate::Problem;

/// In a CRS name, precedes the key of the property that holds its PROJJSON definition.
const PROJJSON_PREFIX: &str = "projjson:";

/// Returns the GeoParquet metadata of a file, or null if it has none.
pub(super) fn parse_geoparquet_metadata(schema: &Schema) -> Result<Json, Problem> {
    serde_json::from_str(schema.metadata().get("geo").map_or("null", String::as_str))
        .map_err(|error| Problem::Malformed(format!("the GeoParquet metadata is not JSON: {error}")))
}

/// Marks `field` as GeoArrow WKB if the GeoParquet metadata `geo` declares it.
pub(super) fn annotate_geoparquet_field(field: &FieldRef, geo: &Json) -> FieldRef {
    let column = &geo["columns"][field.name()];
    if column["encoding"] != "WKB" || field.extension_type_name() == Some(WKB_EXTENSION) {
        return field.clone();
    }
    let crs = match column.get("crs") {
        Some(Json::Null) => "srid:0".into(),
        crs => crs.cloned().unwrap_or_default(),
    };
    let extension = [
        ("ARROW:extension:name".to_string(), WKB_EXTENSION.to_string()),
        ("ARROW:extension:metadata".to_string(), json!({"crs": crs, "edges": column["edges"]}).to_string()),
    ];
    let field = Field::clone(field).with_metadata(std::collections::HashMap::from(extension));
    // GeoParquet always has longitude first, which makes EPSG:4326 the default.
    let is_default = type_from_arrow(&field).is_ok_and(|ty| get_crs(&ty).is_some_and(is_longitude_latitude));
    Arc::new(if is_default { replace_crs(&field, None) } else { field })
}

/// Returns `schema` with a name for each CRS that has no authority code, and the properties that define those
/// names. A column that is in `declared` takes the CRS name that it has there.
pub(super) fn assign_crs_names(schema: &Schema, declared: Option<&dyn TargetSchema>) -> (Schema, Properties) {
    let names = declared.map(|declared| declared.build_name_resolver());
    let mut properties = Properties::default();
    let mut fields = schema.fields().to_vec();
    for field in fields.iter_mut().filter(|field| field.extension_type_name() == Some(WKB_EXTENSION)) {
        if let Some(crs) = names.as_ref().and_then(|names| find_column_crs(names, field)) {
            *field = Arc::new(replace_crs(field, Some(crs)));
        } else if let Some((key, definition)) = find_projjson(field, schema) {
            *field = Arc::new(replace_crs(field, Some(&Crs::new(&format!("{PROJJSON_PREFIX}{key}")))));
            properties.insert(key, definition.to_string());
        }
    }
    (Schema::new(fields), properties)
}

/// Checks that the input's CRS definitions equal those of the columns of `target`, which equal names do not imply.
pub(super) fn check_crs(schema: &Schema, target: &dyn TargetSchema) -> Result<(), Problem> {
    let names = target.build_name_resolver();
    let geo = parse_geoparquet_metadata(schema).unwrap_or_default();
    for field in schema.fields().iter().filter(|field| field.extension_type_name() == Some(WKB_EXTENSION)) {
        let Some(crs) = find_column_crs(&names, field) else { continue };
        let key = crs.as_str().strip_prefix(PROJJSON_PREFIX);
        let expected = key.and_then(|key| target.find_crs_definition(key)?.parse::<Json>().ok());
        let actual = find_projjson(field, schema).map(|(_, definition)| definition);
        // In GeoParquet a missing CRS is the default, and a null one is unknown.
        let declared = &geo["columns"][field.name()];
        let has_default_crs = declared.is_object()
            && declared.get("crs") != Some(&Json::Null)
            && parse_geoarrow_metadata(field)["crs"].is_null();
        let input_crs = match (actual, expected) {
            (Some(actual), Some(expected)) if actual != expected => "another PROJJSON definition",
            _ if has_default_crs && !is_longitude_latitude(crs) => "OGC:CRS84",
            _ => continue,
        };
        return Err(Problem::Unsupported(format!(
            "column {} has the CRS {} in the schema, and {input_crs} in the input; reproject the input, or load it \
             into another column",
            ColumnPath::new([field.name()]),
            crs.as_str()
        )));
    }
    Ok(())
}

/// Returns the property key and the PROJJSON of a CRS that no authority code identifies.
fn find_projjson(field: &Field, schema: &Schema) -> Option<(String, Json)> {
    let crs = parse_geoarrow_metadata(field)["crs"].clone();
    if let Some(key) = crs.as_str().and_then(|name| name.strip_prefix(PROJJSON_PREFIX)) {
        // A file must not set Iceberg's reserved table properties, whose keys have dots.
        let text = schema.metadata().get(key).filter(|_| !key.contains('.'))?;
        return Some((key.into(), text.parse().ok().filter(Json::is_object)?));
    }
    let definition = match crs {
        Json::String(text) => text.parse().ok()?,
        other => other,
    };
    if !definition.is_object() || type_from_arrow(field).is_ok() {
        return None;
    }
    Some((format!("crs_{:08x}", crc32fast::hash(definition.to_string().as_bytes())), definition))
}

fn find_column_crs<'a>(names: &Names<'a>, field: &Field) -> Option<&'a Crs> {
    get_crs(&names.find(&ColumnPath::new([field.name()])).ok()??.ty)
}

fn get_crs(ty: &Type) -> Option<&Crs> {
    match ty {
        Type::Geometry(crs) | Type::Geography(crs, _) => Some(crs),
        _ => None,
    }
}

fn is_longitude_latitude(crs: &Crs) -> bool {
    crs.is_same_as(&Crs::default())
}
