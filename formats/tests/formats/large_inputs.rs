//! Inputs of several chunks.

use std::io::Write;
use std::sync::{Arc, Mutex};

use firn_formats::{Input, Progress, ProgressCallback};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::fixture::{ReadFixture, assert_contains, get_load_error, load_rows};

/// With `PADDING` bytes in each, these rows fill several chunks.
const ROWS: usize = 2500;
const PADDING: usize = 1000;

fn build_csv(value: &str, last: &str) -> String {
    let format_row = |value| format!("{value};{}\n", "x".repeat(PADDING));
    format!("v;pad\n{}{}", format_row(value).repeat(ROWS), format_row(last))
}

async fn read_distinct_values(fixture: &ReadFixture) -> Vec<String> {
    let rows = fixture.format_rows();
    assert_eq!(rows.len(), ROWS + 1);
    let mut values: Vec<_> = rows.iter().map(|row| row.split('|').next().unwrap().to_string()).collect();
    values.dedup();
    values
}

#[tokio::test]
async fn an_error_in_a_later_chunk_has_the_line_and_row_in_the_input() {
    let message = get_load_error("v: INT, pad: STRING", build_csv("1", "x")).await;
    assert_contains(&message, &[&format!("in:{}: row {}, column v", ROWS + 2, ROWS + 1)]);
}

#[tokio::test]
async fn a_chunk_never_ends_inside_a_value() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut generate_text = || -> String {
        (0..random.usize(1..300))
            .map(|_| random.choice(['"', ',', '\n', '\r', '}', '{', 'é', ' ']).unwrap())
            .collect()
    };
    let values: Vec<_> = (0..1500).map(|_| generate_text()).collect();
    let mut expected: Vec<_> = values.iter().map(|value| format!("5\"|{value}")).collect();
    expected.sort();

    let rows = values.iter().map(|value| format!("5\",\"{}\"\r\n", value.replace('"', "\"\"")));
    let records: Vec<_> = values.iter().map(|value| serde_json::json!({"a": "5\"", "b": value})).collect();
    for text in [
        format!("a,b\r\n{}", rows.collect::<String>()),
        serde_json::to_string(&records).unwrap(),
        serde_json::to_string_pretty(&records).unwrap(),
        records.iter().map(|record| format!("{record:#}\n")).collect(),
    ] {
        assert!(load_rows("a: STRING, b: STRING", &text).await == expected, "{}", &text[..10]);
    }
}

#[tokio::test]
async fn a_gzipped_file_reports_progress_in_compressed_bytes_and_must_be_complete() {
    let mut compressed = GzEncoder::new(Vec::new(), Compression::fast());
    compressed.write_all(build_csv("1", "2").as_bytes()).unwrap();
    let compressed = compressed.finish().unwrap();
    let mut fixture = ReadFixture::with_columns("v: INT, pad: STRING");
    let path = fixture.directory.path().join("rows.gz");
    let latest = Arc::new(Mutex::new(Progress::default()));
    let reported = latest.clone();
    fixture.options.observer =
        Some(ProgressCallback::new(move |progress| *reported.lock().unwrap() = progress));

    std::fs::write(&path, &compressed[..compressed.len() - 20]).unwrap();
    assert_contains(&fixture.load_inputs(vec![Input::file(&path)]).await.unwrap_err(), &["rows.gz"]);
    std::fs::write(&path, &compressed).unwrap();
    fixture.load_inputs(vec![Input::file(&path)]).await.unwrap();

    assert_eq!(read_distinct_values(&fixture).await, ["1", "2"]);
    let bytes_done = compressed.len() as u64;
    let rows = ROWS as u64 + 1;
    assert_eq!(
        *latest.lock().unwrap(),
        Progress { is_survey: false, bytes_done, bytes_total: Some(bytes_done), rows }
    );
}
