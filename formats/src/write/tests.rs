use arrow::array::record_batch;

use super::{encode_csv, encode_csv_header, encode_jsonl, format_rows};

type TestResult = Result<(), Box<dyn std::error::Error>>;

#[test]
fn csv_quotes_as_rfc_4180_and_distinguishes_null_from_empty_string() -> TestResult {
    let batch = record_batch!(
        ("a,b", Utf8, [Some("x\"y"), Some(""), Some("1\n2"), None, None]),
        ("n", Int32, [Some(1), Some(-2), None, Some(4), None])
    )?;
    assert_eq!(String::from_utf8(encode_csv_header(&batch.schema()))?, "\"a,b\",n\n");
    assert_eq!(String::from_utf8(encode_csv(&batch)?)?, "\"x\"\"y\",1\n\"\",-2\n\"1\n2\",\n,4\n,\"\"\n");
    Ok(())
}

#[test]
fn jsonl_escapes_strings_and_quotes_non_finite_numbers() -> TestResult {
    let batch =
        record_batch!(("s\"", Utf8, [Some("\\\u{1}"), None]), ("d", Float64, [0.1, f64::NEG_INFINITY]))?;
    let expected = r#"{"s\"":"\\\u0001","d":0.1}
{"s\"":null,"d":"-Infinity"}
"#;
    assert_eq!(String::from_utf8(encode_jsonl(&batch)?)?, expected);
    Ok(())
}

#[test]
fn formatted_rows_are_unquoted() -> TestResult {
    let batch = record_batch!(("s", Utf8, [Some("a,\"b\""), None]))?;
    assert_eq!(format_rows(&batch)?.collect::<Vec<_>>(), [[Some("a,\"b\"".to_string())], [None]]);
    Ok(())
}
