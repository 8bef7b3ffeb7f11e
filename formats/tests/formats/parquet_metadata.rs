//! Parquet files whose footer changes what their values mean.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, Date32Array, Int64Array, ListArray, RecordBatch, TimestampMicrosecondArray,
    record_batch,
};
use arrow::datatypes::{DataType, Date32Type, Field, Schema};
use arrow::ipc::writer::StreamWriter;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;

use crate::fixture::{ReadFixture, assert_contains, get_load_error, load_rows};
use crate::parquet_and_arrow::write_parquet;

/// A file with two rows in each row group.
fn write_with_metadata(batch: &RecordBatch, entries: &[(&str, &str)]) -> Vec<u8> {
    let entries = entries.iter().map(|(key, value)| KeyValue::new(key.to_string(), value.to_string()));
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(2));
    write_parquet(batch, properties.set_key_value_metadata(Some(entries.collect())))
}

/// A file of one binary column `e`, whose Parquet schema has this annotation.
fn write_annotated(annotation: &str, field: Field) -> Vec<u8> {
    let column = Arc::new(BinaryArray::from_vec(vec![b"RED"]));
    let batch = RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![column]).unwrap();
    let message = parse_message_type(&format!("message m {{ optional binary e ({annotation}); }}")).unwrap();
    let options = ArrowWriterOptions::new().with_parquet_schema(SchemaDescriptor::new(Arc::new(message)));
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// Overwrites the only occurrence of `old`.
fn patch_bytes(file: &mut [u8], old: &[u8], new: &[u8]) {
    let offsets: Vec<_> = (0..file.len()).filter(|offset| file[*offset..].starts_with(old)).collect();
    assert_eq!(offsets.len(), 1);
    file[offsets[0]..][..new.len()].copy_from_slice(new);
}

#[tokio::test]
async fn a_total_row_count_of_zero_is_ignored() {
    let mut file = write_with_metadata(&record_batch!(("id", Int64, [1, 2, 3])).unwrap(), &[]);
    // In Thrift, `num_rows` is 3 and a list of two row groups follows.
    patch_bytes(&mut file, b"\x16\x06\x19\x2c", b"\x16\x00");
    assert_eq!(load_rows("id: INT", file).await, ["1", "2", "3"]);
}

#[tokio::test]
async fn an_enum_is_a_string() {
    let fixture = ReadFixture::new();
    fixture.load_bytes(write_annotated("ENUM", Field::new("e", DataType::Binary, true))).await;
    assert_eq!((fixture.format_columns(), fixture.format_rows()), ("e STRING".into(), vec!["RED".into()]));
}

#[tokio::test]
async fn an_unknown_logical_type_loads_by_its_physical_type() {
    let extension = [("ARROW:extension:name".to_string(), "geoarrow.wkb".to_string())];
    let field = Field::new("e", DataType::Binary, true);
    let mut file = write_annotated("GEOMETRY", field.with_metadata(HashMap::from(extension)));
    // The logical type is a Thrift union whose member 17 is GEOMETRY. No type is member 60.
    patch_bytes(&mut file, b"\x0c\x22\x00\x00", b"\x0c\x78");
    let fixture = ReadFixture::new();
    fixture.load_bytes(file).await;
    assert_eq!((fixture.format_columns(), fixture.format_rows()), ("e BINARY".into(), vec!["524544".into()]));
}

#[tokio::test]
async fn spark_s_legacy_calendar_is_converted() {
    // What `java.sql.Date` stores for 0001-01-01, 1500-06-15, 1582-10-04 and 1582-10-15.
    let days = [-719_164, -171_489, -141_428, -141_427];
    let micros =
        TimestampMicrosecondArray::from_iter_values(days.map(|day| i64::from(day) * 86_400_000_000 + 1));
    let batch = RecordBatch::try_from_iter([
        ("d", Arc::new(Date32Array::from(days.to_vec())) as ArrayRef),
        (
            "ds",
            Arc::new(ListArray::from_iter_primitive::<Date32Type, _, _>(days.map(|day| Some([Some(day)])))),
        ),
        ("ts", Arc::new(micros.with_timezone("UTC"))),
    ])
    .unwrap();
    let columns = "d: DATE, ds: ARRAY<DATE>, ts: TIMESTAMP";
    let version = ("org.apache.spark.version", "4.1.0");
    let legacy = ("org.apache.spark.legacyDateTime", "");
    let write_in_zone =
        |zone| write_with_metadata(&batch, &[version, legacy, ("org.apache.spark.timeZone", zone)]);

    let expected = ["0001-01-01", "1500-06-15", "1582-10-04", "1582-10-15"];
    let expected = expected.map(|day| format!("{day}|[{day}]|{day}T00:00:00.000001"));
    assert_eq!(load_rows(columns, write_in_zone("UTC")).await, expected);
    assert_contains(
        &get_load_error(columns, write_in_zone("Asia/Tokyo")).await,
        &["column \"ts\"", "CORRECTED"],
    );
    assert!(load_rows(columns, write_with_metadata(&batch, &[version])).await[0].starts_with("0000-12-30|"));
    let from_spark_2 = write_with_metadata(&batch.project(&[0]).unwrap(), &[(version.0, "2.4.8")]);
    assert_eq!(load_rows("d: DATE", from_spark_2).await[0], "0001-01-01");
}

#[tokio::test]
async fn a_named_pandas_range_index_is_a_column() {
    let describe_index = |name: &str, stop: i64| {
        let range =
            format!(r#"{{"kind": "range", "name": {name}, "start": 105, "stop": {stop}, "step": -2}}"#);
        format!(r#"{{"index_columns": [{range}]}}"#)
    };
    let batch =
        RecordBatch::try_from_iter([("v", Arc::new(Int64Array::from(vec![1, 2, 3])) as ArrayRef)]).unwrap();
    for (pandas, expected) in [
        (describe_index("\"order_no\"", 100), "1|105 2|103 3|101"),
        (describe_index("null", 100), "1 2 3"),
        (describe_index("\"stale\"", 90), "1 2 3"),
    ] {
        let metadata = HashMap::from([("pandas".to_string(), pandas.clone())]);
        let schema = batch.schema_ref().as_ref().clone().with_metadata(metadata);
        let mut stream = StreamWriter::try_new(Vec::new(), &schema).unwrap();
        stream.write(&batch.slice(0, 2)).unwrap();
        stream.write(&batch.slice(2, 1)).unwrap();
        for file in [write_with_metadata(&batch, &[("pandas", &pandas)]), stream.into_inner().unwrap()] {
            let fixture = ReadFixture::new();
            fixture.load_bytes(file).await;
            assert_eq!(fixture.format_rows().join(" "), expected);
        }
    }
}

fn build_point() -> ArrayRef {
    let point = [&[1u8, 1, 0, 0, 0][..], &1f64.to_le_bytes(), &2f64.to_le_bytes()].concat();
    Arc::new(BinaryArray::from_vec(vec![&point]))
}

fn write_geoparquet(crs: serde_json::Value) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter([("g", build_point())]);
    let geo = serde_json::json!({"columns": {"g": {"encoding": "WKB", "crs": crs}}});
    write_with_metadata(&batch.unwrap(), &[("geo", &geo.to_string())])
}

#[tokio::test]
async fn a_wkt_crs_is_named_by_its_outermost_identifier() {
    for (wkt, expected) in [
        (r#"GEOGCRS["WGS 84 (CRS84)",DATUM["a, ID[",ID["EPSG",6326]],ID["OGC","CRS84"]]"#, "g GEOMETRY"),
        (
            r#"PROJCRS["x",BASEGEOGCRS["y",ID["EPSG",4326]], ID["EPSG",3857],REMARK["z"]]"#,
            "g GEOMETRY('EPSG:3857')",
        ),
        (r#"PROJCS["x",AUTHORITY["EPSG","5070"]]"#, "g GEOMETRY('EPSG:5070')"),
    ] {
        let fixture = ReadFixture::new();
        fixture.load_bytes(write_geoparquet(wkt.into())).await;
        assert_eq!(
            (fixture.format_columns(), fixture.format_rows()),
            (expected.into(), vec!["POINT (1 2)".into()])
        );
    }
    let longitude_latitude = write_geoparquet(r#"GEOGCRS["x",ID["EPSG",4326]]"#.into());
    assert_contains(
        &get_load_error("g: GEOMETRY('EPSG:3857')", longitude_latitude).await,
        &["EPSG:3857", "OGC:CRS84"],
    );
}

#[tokio::test]
async fn an_unknown_crs_from_geopandas_loads_into_any_column() {
    let extension = [("ARROW:extension:name".to_string(), "geoarrow.wkb".to_string())];
    let field = Field::new("g", DataType::Binary, true).with_metadata(HashMap::from(extension));
    let batch = RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![build_point()]).unwrap();
    let file =
        write_with_metadata(&batch, &[("geo", r#"{"columns": {"g": {"encoding": "WKB", "crs": null}}}"#)]);
    assert_eq!(load_rows("g: GEOMETRY('EPSG:3857')", file).await, ["POINT (1 2)"]);
}
