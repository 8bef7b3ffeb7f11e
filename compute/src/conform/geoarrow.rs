//! The metadata of GeoArrow fields.

use arrow::datatypes::Field;
use firn_spec::Crs;
use serde_json::Value as Json;

/// Returns the field's extension metadata, or JSON null if it is absent or is not JSON.
pub fn parse_geoarrow_metadata(field: &Field) -> Json {
    field.extension_type_metadata().and_then(|text| text.parse().ok()).unwrap_or_default()
}

/// Returns `field` with its CRS set to `crs`. Metadata that is not a JSON object is unchanged.
pub fn replace_crs(field: &Field, crs: Option<&Crs>) -> Field {
    let Json::Object(mut extension) = parse_geoarrow_metadata(field) else { return field.clone() };
    extension.insert("crs".into(), crs.map(Crs::as_str).into());
    let mut metadata = field.metadata().clone();
    metadata.insert("ARROW:extension:metadata".to_string(), Json::Object(extension).to_string());
    field.clone().with_metadata(metadata)
}
