//! Tables that are created from their input.

use firn_spec::FormatVersion;
use firn_writer::ingest::{Destination, Header, append_files};

use super::{IngestFixture, assert_contains, build_input};

#[tokio::test]
async fn json_infers_structs_and_lists_in_a_format_version_2_table() {
    let fixture = IngestFixture::new();
    fixture
        .load_bytes(
            r#"{"zip": "123", "at": "2024-01-31", "s": {"a": 1}, "xs": [], "none": null, "either": 1}
           {"s": {"b": [1.5]}, "xs": [{"c": true}], "either": "x"}"#,
        )
        .await;
    let nested = "s STRUCT<a: BIGINT, b: ARRAY<DOUBLE>>, xs ARRAY<STRUCT<c: BOOLEAN>>";
    let expected = format!("zip STRING, at DATE, {nested}, none STRING, either STRING");
    assert_eq!(fixture.format_columns().await, expected);
    assert_eq!(fixture.load_table().await.metadata().format_version(), FormatVersion::V2);
}

#[tokio::test]
async fn several_inputs_make_one_schema_and_one_commit() {
    let fixture = IngestFixture::new();
    fixture
        .load_inputs(vec![build_input("a", "id,n\n1,2\n"), build_input("b", r#"{"N": 2.5, "extra": true}"#)])
        .await
        .unwrap();
    assert_eq!(fixture.format_columns().await, "id BIGINT, n DOUBLE, extra BOOLEAN");
    assert_eq!(fixture.format_rows().await, ["1|2.0|NULL", "NULL|2.5|true"]);
    assert_eq!(fixture.load_table().await.metadata().snapshots().len(), 1);
}

#[tokio::test]
async fn a_load_that_fails_creates_no_table() {
    let fixture = IngestFixture::new();
    assert_contains(&fixture.get_load_error("day\n01/02/2024\n").await, &["`date_order`"]);
    assert_contains(&fixture.get_load_error("").await, &["no columns"]);
    assert!(fixture.catalog.list_tables(&["default".into()]).await.unwrap().is_empty());
}

#[tokio::test]
async fn an_insufficient_format_version_is_reported_with_its_property() {
    let fixture = IngestFixture::new();
    let properties = [("format-version".to_string(), "2".to_string())].into_iter().collect();
    let new =
        Destination::New { catalog: fixture.catalog.clone(), name: IngestFixture::table_name(), properties };
    let csv = build_input("in", "at\n2024-01-31T12:00:00.123456789\n");
    let message = append_files(&new, vec![csv], &fixture.options).await.unwrap_err().to_string();
    assert_contains(&message, &["column at", "table property format-version=3"]);
    assert!(!message.contains("ALTER"), "{message}");
}

#[tokio::test]
async fn a_first_row_of_data_is_not_taken_for_a_header() {
    let mut fixture = IngestFixture::new();
    assert_contains(&fixture.get_load_error("1,Al\n2,Bo\n").await, &["`header` to Absent", "Line(1)"]);
    fixture.options.header = Header::Absent;
    fixture.load_bytes("1,Al\n2,Bo\n").await;
    assert_eq!(fixture.format_columns().await, "column_1 BIGINT, column_2 STRING");
    fixture.load_bytes("3,Cy\n").await;
    assert_eq!(fixture.format_rows().await, ["1|Al", "2|Bo", "3|Cy"]);
}
