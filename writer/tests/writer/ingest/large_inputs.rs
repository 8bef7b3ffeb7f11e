//! Inputs of several chunks, whose first rows are not representative.

use super::IngestFixture;

/// With `PADDING` bytes in each, these rows exceed the sample that types are first inferred from.
const ROWS: usize = 2500;
const PADDING: usize = 1000;

fn build_csv(value: &str, last: &str) -> String {
    let format_row = |value| format!("{value};{}\n", "x".repeat(PADDING));
    format!("v;pad\n{}{}", format_row(value).repeat(ROWS), format_row(last))
}

async fn read_distinct_values(fixture: &IngestFixture) -> Vec<String> {
    let rows = fixture.format_rows().await;
    assert_eq!(rows.len(), ROWS + 1);
    let mut values: Vec<_> = rows.iter().map(|row| row.split('|').next().unwrap().to_string()).collect();
    values.dedup();
    values
}

#[tokio::test]
async fn a_type_may_change_in_the_last_row() {
    let fixture = IngestFixture::new();
    fixture.load_bytes(build_csv("123", "00123")).await;
    assert_eq!(read_distinct_values(&fixture).await, ["00123", "123"]);

    let mut fixture = IngestFixture::with_columns("v: INT, pad: STRING").await;
    fixture.options.evolve = true;
    fixture.load_bytes(build_csv("1", "5000000000")).await;
    assert_eq!(read_distinct_values(&fixture).await, ["1", "5000000000"]);
}

#[tokio::test]
async fn a_key_may_first_appear_in_the_last_record() {
    let fixture = IngestFixture::new();
    fixture
        .load_bytes(
            format!("{{\"pad\":\"{}\"}}\n", "x".repeat(PADDING)).repeat(ROWS) + "{\"late\":{\"a\":1}}",
        )
        .await;
    assert_eq!(fixture.format_columns().await, "pad STRING, late STRUCT<a: BIGINT>");
}

#[tokio::test]
async fn the_last_record_may_determine_the_element_type_of_a_list() {
    let mut fixture = IngestFixture::with_columns("pad: STRING").await;
    fixture.options.evolve = true;
    let record = format!("{{\"xs\":[],\"pad\":\"{}\"}}\n", "x".repeat(PADDING));
    fixture.load_bytes(record.repeat(ROWS) + "{\"xs\":[1]}").await;
    assert_eq!(fixture.format_columns().await, "pad STRING, xs ARRAY<BIGINT>");
}

#[tokio::test]
async fn a_value_has_the_same_effect_on_the_type_in_the_first_row_and_in_the_last() {
    for (common, outlier, ty) in [
        ("0.5", "0.30000000000000001234", "DECIMAL(38, 20)"),
        ("0.5", "9007199254740993", "DECIMAL(38, 1)"),
        ("2024-01-01 00:00:00", "2024-01-01 00:00:00Z", "STRING"),
        ("2024-01-01 00:00:00+02", "2024-01-01 00:00:00", "STRING"),
    ] {
        let first = IngestFixture::new();
        let last = IngestFixture::new();
        first.load_bytes(format!("v;pad\n{outlier};x\n{common};x\n")).await;
        last.load_bytes(build_csv(common, outlier)).await;
        let expected = format!("v {ty}, pad STRING");
        assert_eq!([first.format_columns().await, last.format_columns().await], [expected.clone(), expected]);
    }
}

#[tokio::test]
async fn the_last_row_may_determine_the_locale_format() {
    for (ty, value, last, expected) in [
        ("DATE", "01/02/2024", "13/02/2024", ["2024-02-01", "2024-02-13"]),
        ("DOUBLE", "1.234", "2,5", ["1234.0", "2.5"]),
    ] {
        let fixture = IngestFixture::with_columns(&format!("v: {ty}, pad: STRING")).await;
        fixture.load_bytes(build_csv(value, last)).await;
        assert_eq!(read_distinct_values(&fixture).await, expected);
    }
}
