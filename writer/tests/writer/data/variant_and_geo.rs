//! Variants and geometries, from any input to Parquet's logical types and the spec's bounds.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Int32Array, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Field, Schema};
use firn_reader::variant;
use firn_spec::Transform;
use firn_writer::conform::{ConformError, Conformer};
use parquet::basic::LogicalType;

use super::fixture::{
    Table, array, batch, convert_to_strings, footer, format_values, read_with, schema, text,
};

fn as_json(variants: &ArrayRef) -> Vec<String> {
    format_values(&variant::to_json(&variant::unshred(variants).unwrap()).unwrap())
}

fn conform_batch(ty: &str, values: ArrayRef) -> Result<ArrayRef, ConformError> {
    Ok(Conformer::of_schema(&schema(&format!("c {ty}"))).conform(&batch([("c", values)]))?.column(0).clone())
}

#[test]
fn json_text_and_structs_become_variants() {
    let json = ["{\"a\":12345678901234567890}", "null", "NULL"];
    assert_eq!(as_json(&conform_batch("variant", text(&json)).unwrap()), json);
    let child = Arc::new(Field::new("a", DataType::Int32, true));
    let record = StructArray::from(vec![(child, array(Int32Array::from(vec![1])))]);
    assert_eq!(as_json(&conform_batch("variant", array(record)).unwrap()), ["{\"a\":1}"]);
}

#[test]
fn malformed_json_wkt_and_wkb_are_rejected_with_their_row() {
    let bytes = array(BinaryArray::from(vec![None, Some(&b"\x01\x01"[..])]));
    for (ty, values) in [
        ("variant", text(&["1", "{"])),
        ("geometry", text(&["POINT (1 2)", "POINT (1)"])),
        ("geography", bytes),
    ] {
        assert!(matches!(convert_to_strings(&values, ty), Err(ConformError::Value { row: 1, .. })), "{ty}");
    }
}

#[test]
fn a_corrupt_variant_in_the_table_layout_is_rejected() {
    let valid = conform_batch("variant", text(&["[1, 2]"])).unwrap();
    let (fields, mut columns, _) = StructArray::from(valid.to_data()).into_parts();
    columns[1] = array(arrow::array::BinaryViewArray::from_iter_values([[0x03, 0xFF]]));
    let corrupt = array(StructArray::new(fields, columns, None));
    assert!(matches!(conform_batch("variant", corrupt), Err(ConformError::Value { row: 0, .. })));
}

#[test]
fn geometries_in_another_crs_are_rejected() {
    let points = conform_batch("geometry", text(&["POINT (1 2)"])).unwrap();
    let extension =
        [("ARROW:extension:name", "geoarrow.wkb"), ("ARROW:extension:metadata", "{\"crs\":\"EPSG:3857\"}")];
    let metadata = HashMap::from(extension.map(|(key, value)| (key.to_string(), value.to_string())));
    let field = Field::new("c", DataType::BinaryView, true).with_metadata(metadata);
    let input = RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![points]).unwrap();
    assert!(Conformer::of_schema(&schema("c geometry('EPSG:3857')")).conform(&input).is_ok());
    let message = Conformer::of_schema(&schema("c geometry")).conform(&input).unwrap_err().to_string();
    assert!(message.contains("EPSG:3857"), "{message}");
}

#[tokio::test]
async fn each_partition_infers_its_shredding_schema() {
    let table =
        Table::new("part int, v variant").partitioned("part", Transform::Identity).with_budget(1 << 14);
    let json: Vec<_> = (0..2_000).map(|row| format!("{{\"{}\":{row}}}", ["even", "odd"][row % 2])).collect();
    let json: Vec<_> = json.iter().map(String::as_str).collect();
    let parts = array(Int32Array::from_iter_values((0..2_000).map(|row| row % 2)));
    let files = table.write([batch([("part", parts), ("v", text(&json))])]).await;
    assert_eq!(files.len(), 2);
    for (part, (file, key)) in files.iter().zip(["even", "odd"]).enumerate() {
        let schema = footer(file).file_metadata().schema_descr_ptr();
        let group = schema.root_schema().get_fields()[1].get_basic_info().clone();
        assert!(matches!(group.logical_type_ref(), Some(LogicalType::Variant(_))) && group.id() == 2);
        assert!(
            schema
                .columns()
                .iter()
                .any(|leaf| leaf.path().string() == format!("v.typed_value.{key}.typed_value"))
        );
        let metrics = table.metrics(file, "v");
        assert_eq!(
            (metrics.value_count, metrics.null_count, metrics.lower_bound.is_some()),
            (Some(1_000), Some(0), true)
        );
        let read: Vec<_> =
            read_with(file, Default::default()).iter().flat_map(|rows| as_json(rows.column(1))).collect();
        assert!(read.iter().eq(json.iter().skip(part).step_by(2)));
    }
}

#[tokio::test]
async fn a_geometry_has_its_logical_type_and_bounds_of_raw_doubles() {
    let table = Table::new("g geometry").with("write.parquet.row-group-limit", "1");
    let file = table.write_one(batch([("g", text(&["POINT (1 4)", "NULL", "POINT (3 2)"]))])).await;
    let leaf = footer(&file).file_metadata().schema_descr().column(0);
    assert!(matches!(leaf.logical_type_ref(), Some(LogicalType::Geometry(_))));
    let point = |x: f64, y: f64| Some([x.to_le_bytes(), y.to_le_bytes()].concat());
    let metrics = table.metrics(&file, "g");
    assert_eq!((&metrics.lower_bound, &metrics.upper_bound), (&point(1.0, 2.0), &point(3.0, 4.0)));
}
