//! Parquet and Arrow input.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, DictionaryArray, Int64Array, RecordBatch, record_batch};
use arrow::datatypes::Int8Type;
use arrow::ipc::writer::{FileWriter, StreamWriter};
use firn_formats::{DateOrder, DecimalMark};
use parquet::arrow::ArrowWriter;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::fixture::{ReadFixture, assert_contains, build_input, get_load_error, load_rows};

pub(super) fn write_parquet(batch: &RecordBatch, properties: WriterPropertiesBuilder) -> Vec<u8> {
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

#[tokio::test]
async fn parquet_and_both_arrow_formats_are_detected_by_magic_bytes() {
    let batch = build_sample_batch();
    let mut file = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    file.write(&batch).and_then(|()| stream.write(&batch)).unwrap();
    for bytes in [
        write_parquet(&batch, WriterProperties::builder()),
        file.into_inner().unwrap(),
        stream.into_inner().unwrap(),
    ] {
        assert_eq!(load_rows("name: STRING, id: INT", &bytes).await, ["NULL|2", "a|1"]);
        let created = ReadFixture::new();
        created.load_bytes(&bytes).await;
        assert_eq!(created.format_columns(), "ID BIGINT, name STRING");
        assert_contains(
            &get_load_error("name: STRING, id: INT", &bytes[..bytes.len() - 20]).await,
            &["in: "],
        );
    }
}

#[tokio::test]
async fn an_error_counts_rows_across_row_groups() {
    let batch = record_batch!(("id", Int64, [1, 2, 3, 4, 5_000_000_000])).unwrap();
    let bytes = write_parquet(&batch, WriterProperties::builder().set_max_row_group_row_count(Some(2)));
    assert_contains(&get_load_error("id: INT", bytes).await, &["in: row 5, column id: 5000000000"]);
}

#[tokio::test]
async fn geoparquet_keeps_its_geometry_and_crs() {
    let point = [&[1u8, 1, 0, 0, 0][..], &1f64.to_le_bytes(), &2f64.to_le_bytes()].concat();
    let batch =
        RecordBatch::try_from_iter([("g", Arc::new(BinaryArray::from_vec(vec![&point])) as ArrayRef)])
            .unwrap();
    for (attributes, expected) in [
        ("", "g GEOMETRY"),
        (r#", "edges": "spherical""#, "g GEOGRAPHY"),
        (r#", "crs": {"id": {"authority": "EPSG", "code": 3857}}"#, "g GEOMETRY('EPSG:3857')"),
    ] {
        let geo = KeyValue::new(
            "geo".into(),
            format!(r#"{{"columns": {{"g": {{"encoding": "WKB"{attributes}}}}}}}"#),
        );
        let fixture = ReadFixture::new();
        fixture
            .load_bytes(write_parquet(
                &batch,
                WriterProperties::builder().set_key_value_metadata(Some(vec![geo])),
            ))
            .await;
        assert_eq!(
            (fixture.format_columns(), fixture.format_rows()),
            (expected.into(), vec!["POINT (1 2)".into()])
        );
    }
}

#[tokio::test]
async fn int96_keeps_its_nanoseconds_or_its_full_range() {
    let write_int96 = |values: &[(u32, u32)]| {
        let schema = Arc::new(parse_message_type("message m { required int96 t; }").unwrap());
        let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let values: Vec<_> =
            values.iter().map(|(julian_day, nanos)| Int96::from(vec![*nanos, 0, *julian_day])).collect();
        column.typed::<Int96Type>().write_batch(&values, None, None).unwrap();
        column.close().and_then(|()| group.close()).unwrap();
        writer.into_inner().unwrap()
    };
    let with_nanos = (2_440_588, 1);
    let year_9999 = (5_373_484, 0);
    assert_eq!(load_rows("t: TIMESTAMP", write_int96(&[year_9999])).await, ["9999-12-31T00:00:00"]);
    assert_eq!(
        load_rows("t: TIMESTAMP_NS", write_int96(&[with_nanos])).await,
        ["1970-01-01T00:00:00.000000001"]
    );
    assert_contains(&get_load_error("t: TIMESTAMP", write_int96(&[with_nanos])).await, &["row 1, column t"]);
    assert_contains(
        &get_load_error("t: TIMESTAMP_NS", write_int96(&[with_nanos, year_9999])).await,
        &["both nanoseconds and years"],
    );
}

#[tokio::test]
async fn a_workbook_is_rejected_with_its_format() {
    assert_contains(
        &get_load_error("id: INT", b"PK\x03\x04\x14\0").await,
        &["workbook", "save the sheet as CSV"],
    );
}

#[tokio::test]
async fn an_error_from_a_corrupt_parquet_file_names_the_file() {
    let bytes = write_parquet(&build_sample_batch(), WriterProperties::builder());
    let fixture = ReadFixture::with_columns("id: BIGINT, name: STRING");
    let mut error_count = 0;
    for offset in (5..140).step_by(3) {
        let mut corrupt = bytes.clone();
        corrupt[offset] ^= 0x7f;
        if let Err(message) = fixture.load_inputs(vec![build_input("in", corrupt)]).await {
            assert!(message.starts_with("in: "), "{message}");
            error_count += 1;
        }
    }
    assert!(error_count > 0);
}

#[tokio::test]
async fn non_numeric_text_makes_a_numeric_column_of_another_input_a_string() {
    let typed = write_parquet(&record_batch!(("x", Int64, [7])).unwrap(), WriterProperties::builder());
    for (text, column) in [("00123", "x STRING"), ("123", "x BIGINT")] {
        for first in 0..2 {
            let fixture = ReadFixture::new();
            let mut inputs = vec![build_input("a", format!("x\n{text}\n")), build_input("b", &typed)];
            inputs.rotate_left(first);
            fixture.load_inputs(inputs).await.unwrap();
            assert_eq!(fixture.format_columns(), column);
            assert_eq!(fixture.format_rows(), [text, "7"]);
        }
    }
}

#[tokio::test]
async fn locale_options_apply_to_the_strings_of_every_format() {
    let mut fixture = ReadFixture::with_columns("n: DOUBLE, day: DATE, note: STRING");
    fixture.options.decimal_mark = Some(DecimalMark::Comma);
    fixture.options.date_order = Some(DateOrder::MonthFirst);
    let write_strings = |number: &str| {
        let batch =
            record_batch!(("n", Utf8, [number]), ("day", Utf8, ["01/02/2024"]), ("note", Utf8, ["1,5"]));
        write_parquet(&batch.unwrap(), WriterProperties::builder())
    };
    let json = r#"{"n": "2.500", "day": "01/03/2024"} {"n": 3.125}"#;
    fixture
        .load_inputs(vec![build_input("a", write_strings("1.234")), build_input("b", json)])
        .await
        .unwrap();
    assert_eq!(fixture.format_rows(), ["1234.0|2024-01-02|1,5", "2500.0|2024-01-03|NULL", "3.125|NULL|NULL"]);
    assert_contains(
        &fixture.get_load_error(write_strings("1.5")).await,
        &["row 1, column n", "it has a decimal point"],
    );
}
