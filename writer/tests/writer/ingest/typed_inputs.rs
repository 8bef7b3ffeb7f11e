//! Parquet inputs and Arrow batches, where the result depends on the table.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, DictionaryArray, Int64Array, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Int8Type};
use firn_compute::constant_array;
use firn_reader::Scan;
use firn_spec::{DataFile, Type};
use firn_writer::conform::Conformer;
use firn_writer::ingest::{DateOrder, DecimalMark, Header, IngestOptions, append_batches};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

use super::{IngestFixture, assert_contains, build_input, get_load_error};
use crate::fixture::Fixture;

fn write_parquet(batch: &RecordBatch, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn build_sample_batch() -> RecordBatch {
    let names: DictionaryArray<Int8Type> = [Some("a"), None].into_iter().collect();
    RecordBatch::try_from_iter([
        ("ID", Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef),
        ("name", Arc::new(names)),
    ])
    .unwrap()
}

/// Overwrites the only occurrence of `old`.
fn patch_bytes(file: &mut [u8], old: &[u8], new: &[u8]) {
    let offsets: Vec<_> = (0..file.len()).filter(|offset| file[*offset..].starts_with(old)).collect();
    assert_eq!(offsets.len(), 1);
    file[offsets[0]..][..new.len()].copy_from_slice(new);
}

fn write_geoparquet(crs: serde_json::Value) -> Vec<u8> {
    let point = [&[1u8, 1, 0, 0, 0][..], &1f64.to_le_bytes(), &2f64.to_le_bytes()].concat();
    let batch =
        RecordBatch::try_from_iter([("g", Arc::new(BinaryArray::from_vec(vec![&point])) as ArrayRef)]);
    let geo = serde_json::json!({"columns": {"g": {"encoding": "WKB", "crs": crs}}});
    let metadata = vec![KeyValue::new("geo".into(), geo.to_string())];
    write_parquet(&batch.unwrap(), WriterProperties::builder().set_key_value_metadata(Some(metadata)))
}

#[tokio::test]
async fn a_stream_of_batches_evolves_the_table_in_one_call() {
    let mut fixture = IngestFixture::with_columns("id: INT").await;
    let batch = build_sample_batch();
    let append = async |fixture: &IngestFixture| {
        let batches = futures::stream::iter([Ok(batch.clone())]);
        append_batches(&fixture.resolve_destination().await, &batch.schema(), batches, &fixture.options).await
    };
    assert_contains(&append(&fixture).await.unwrap_err().to_string(), &["no column name"]);
    fixture.options.evolve = true;
    assert_eq!(append(&fixture).await.unwrap().rows, 2);
    assert_eq!(fixture.format_columns().await, "id BIGINT, name STRING");
    assert_eq!(fixture.format_rows().await, ["1|a", "2|NULL"]);
}

#[tokio::test]
async fn an_option_that_applies_to_no_input_is_rejected() {
    let typed = write_parquet(&build_sample_batch(), WriterProperties::builder());
    let json = br#"{"id": 1}"#.to_vec();
    let build_defaults = IngestOptions::default;
    for (options, bytes, name) in [
        (
            IngestOptions { decimal_mark: Some(DecimalMark::Comma), ..build_defaults() },
            &typed,
            "`decimal_mark`",
        ),
        (IngestOptions { date_order: Some(DateOrder::DayFirst), ..build_defaults() }, &typed, "`date_order`"),
        (IngestOptions { delimiter: Some(b','), ..build_defaults() }, &json, "`delimiter`"),
        (IngestOptions { header: Header::Absent, ..build_defaults() }, &json, "`header`"),
        (IngestOptions { nulls: vec!["-".into()], ..build_defaults() }, &json, "`nulls`"),
    ] {
        let fixture = IngestFixture { options, ..IngestFixture::new() };
        assert_contains(&fixture.get_load_error(bytes).await, &[name, "applies only to CSV"]);
        fixture.load_inputs(vec![build_input("a", bytes), build_input("b", "n\n1\n")]).await.unwrap();
    }
}

#[tokio::test]
async fn a_data_file_with_a_total_row_count_of_zero_is_read_completely() {
    for record_count in [0, 3] {
        let mut t = Fixture::new("(id BIGINT)").await;
        t.append("1").await;
        let file = DataFile { record_count, ..t.write_uncommitted_file("2 3 4").await };
        let mut bytes = std::fs::read(t.path_of(&file.path)).unwrap();
        patch_bytes(&mut bytes, b"\x16\x06\x19\x1c\x19", b"\x16\x00");
        std::fs::write(t.path_of(&file.path), bytes).unwrap();
        t.add_foreign_file(file).await;
        assert_eq!(t.rows().await, "1 2 3 4");
        let plan = Scan::new(t.table.stored()).plan().await.unwrap();
        assert_eq!(plan.row_count(), (record_count > 0).then_some(4));
        assert_eq!(t.delete("id > 1").await, 3);
    }
}

#[tokio::test]
async fn a_crs_with_no_code_loads_into_a_column_that_names_one() {
    let wkt = write_geoparquet(r#"PROJCRS["site grid",BASEGEOGCRS["y",ID["EPSG",4326]]]"#.into());
    assert_contains(
        &IngestFixture::new().get_load_error(&wkt).await,
        &["no authority code", "create the table first"],
    );
    assert_contains(&get_load_error("g: GEOMETRY", &wkt).await, &["no authority code"]);
    for evolve in [false, true] {
        let mut fixture = IngestFixture::with_columns("g: GEOMETRY('site:grid')").await;
        fixture.options.evolve = evolve;
        fixture.load_bytes(&wkt).await;
        assert_eq!(fixture.format_rows().await, ["POINT (1 2)"]);
    }
}

#[tokio::test]
async fn projjson_with_no_code_becomes_a_table_property() {
    let definition = serde_json::json!({"type": "ProjectedCRS", "name": "site grid"});
    let fixture = IngestFixture::new();
    fixture.load_bytes(write_geoparquet(definition.clone())).await;
    fixture.load_bytes(write_geoparquet(definition.clone())).await;
    let columns = fixture.format_columns().await;
    let key = columns.strip_prefix("g GEOMETRY('projjson:").unwrap().trim_end_matches("')");
    let stored: serde_json::Value = fixture.load_table().await.metadata().properties()[key].parse().unwrap();
    assert_eq!(stored, definition);
    let other = write_geoparquet(serde_json::json!({"type": "ProjectedCRS", "name": "other grid"}));
    assert_contains(&fixture.get_load_error(other).await, &["another PROJJSON definition"]);
}

#[tokio::test]
async fn a_fixed_length_beyond_the_limit_is_rejected() {
    let column = new_null_array(&DataType::FixedSizeBinary(16_385), 1);
    let file =
        write_parquet(&RecordBatch::try_from_iter([("f", column)]).unwrap(), WriterProperties::builder());
    assert_contains(&IngestFixture::new().get_load_error(file).await, &["column f", "1 to 16384 bytes"]);

    // Another writer may have created such a column.
    let ty = Type::Fixed(2_000_000_000);
    assert_contains(&constant_array(None, &ty, 2).unwrap_err().to_string(), &["limit of 1 GiB"]);
    let conformer =
        Conformer::of_schema(&firn_spec::Schema::new(vec![firn_spec::Field::optional(1, "f", ty)]));
    let nulls = RecordBatch::try_from_iter([("f", new_null_array(&DataType::Null, 2))]).unwrap();
    assert_contains(&conformer.conform(&nulls).unwrap_err().to_string(), &["limit of 1 GiB"]);
}
