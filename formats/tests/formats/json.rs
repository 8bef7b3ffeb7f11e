//! JSON Lines and arrays.

use crate::fixture::{ReadFixture, assert_contains, get_load_error, load_rows};

#[tokio::test]
async fn records_may_be_json_lines_an_array_or_concatenated() {
    for json in [
        "{\"id\":1,\"name\":\"Zoë\"}\n{\"id\":2}\n",
        "\u{feff}{\"NAME\":\"Zo\\u00eb\",\"id\":1}\r\n\r\n{\"name\":null,\"id\":\"2\"}",
        "[\n {\n  \"id\": 1.0,\n  \"name\": \"Zoë\"\n },\n {\"id\": 2e0},\n]\n",
        "{\"id\":1,\"name\":\"Zoë\"} {\"id\":2}",
    ] {
        assert_eq!(load_rows("id: INT, name: STRING", json).await, ["1|Zoë", "2|NULL"], "{json}");
    }
}

#[tokio::test]
async fn numbers_keep_every_digit() {
    let number = "12345678901234567890.123456789";
    let json = format!("{{\"d\":{number},\"v\":{{\"n\":{number}}},\"s\":{number}}}");
    let rows = load_rows("d: DECIMAL(38,9), v: VARIANT, s: STRING", json).await;
    assert_eq!(rows, [format!("{number}|{{\"n\":{number}}}|{number}")]);
}

#[tokio::test]
async fn null_empty_and_containing_null_stay_distinct_at_every_level() {
    let json = r#"{"xs": null, "m": null}
        {"xs": [], "m": {}}
        {"xs": [null, {}, {"a": 1}], "m": {"7": null, "8": [2]}}"#;
    let rows = load_rows("xs: ARRAY<STRUCT<a: INT>>, m: MAP<INT, ARRAY<INT>>", json).await;
    assert_eq!(rows, ["NULL|NULL", "[NULL, {a: NULL}, {a: 1}]|{7: NULL, 8: [2]}", "[]|{}"]);
}

#[tokio::test]
async fn a_nested_error_names_its_record() {
    let columns = "xs: ARRAY<STRUCT<a: INT>>";
    let message = get_load_error(columns, "{\"xs\":[{\"a\":1},{\"a\":2}]}\n\n{\"xs\":[{\"a\":1.5}]}\n").await;
    assert_contains(&message, &["in:3: row 2, column xs.element.a", "1.5"]);
    let message = get_load_error(columns, "{\"xs\":[{\"a\":1},{\"a\":2}]}\n{\"xs\":[7]}\n").await;
    assert_contains(&message, &["in:2: row 2, column xs.element", "expected a JSON object"]);
    assert_contains(
        &get_load_error(columns, r#"{"xs":[{"b":1}]}"#).await,
        &["no column xs.element.b", "`evolve`"],
    );
}

#[tokio::test]
async fn malformed_json_is_rejected_with_its_line() {
    assert_contains(&get_load_error("a: INT", "{\"a\":1}\n{\"a\":\n2,}\n").await, &["in:3: invalid JSON"]);
    assert_contains(&get_load_error("a: INT", "{\"a\":1}\n{\"a\":2").await, &["in:2: invalid JSON"]);
    assert_contains(&get_load_error("a: INT", "[{\"a\":1},\n{\"a\":2}").await, &["not closed"]);
    assert_contains(&get_load_error("a: INT", "{\"a\":1}\n7\n").await, &["in:2: expected a JSON object"]);
    assert_contains(&get_load_error("a: INT", "{\"a\":1,\"a\":2}").await, &["key twice"]);
}

#[tokio::test]
async fn a_mutated_record_is_rejected_exactly_if_serde_json_rejects_it() {
    const RECORD: &str = r#"{"s":{"a": [-1.50e+3, 0, true, false, null, {}, []], "b":"x\n\u00e9\"y"}}"#;
    let mut random = fastrand::Rng::with_seed(3);
    let fixture = ReadFixture::with_columns("s: STRUCT<a: STRING, b: STRING>");
    for _ in 0..300 {
        let mut record = RECORD.to_string();
        let offset = random.usize(10..RECORD.len() - 2);
        let replacement =
            random.choice(*b"\"\\{}[],:0 1.e-+ux\t").map(char::from).filter(|_| random.u8(..4) > 0);
        record.replace_range(offset..offset + random.usize(..2), &String::from_iter(replacement));
        // The unknown column makes every case fail, so that each has a message.
        let message = fixture.get_load_error(format!("{record}\n{{\"unknown\":1}}")).await;
        let is_valid = serde_json::from_str::<serde::de::IgnoredAny>(&record).is_ok();
        let is_rejected = message.contains("invalid JSON") || message.contains("expected a JSON object");
        assert_eq!(is_rejected, !is_valid, "{record}: {message}");
    }
}

#[tokio::test]
async fn deep_nesting_is_rejected_without_overflowing_the_stack() {
    let json = format!("{{\"v\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    assert_contains(&ReadFixture::new().get_load_error(json).await, &["row 1, column v"]);
}

#[tokio::test]
async fn objects_and_arrays_in_a_string_column_cause_a_warning() {
    let fixture = ReadFixture::with_columns("o: STRING, n: STRING, s: STRUCT<l: STRING>");
    let warnings = fixture.load_bytes(r#"{"o":{"a":1},"n":5,"s":{"l":[1]}}"#).await;
    assert_eq!(warnings, ["in: objects or arrays were stored as JSON text in o, s.l, of type string"]);
}

#[tokio::test]
async fn mixed_scalars_make_a_string_with_a_warning() {
    let warnings = ReadFixture::new().load_bytes(r#"{"a":1,"b":"x"} {"a":"1","b":null} {"a":true}"#).await;
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    assert_contains(&warnings[0], &["a became a string because"]);
}

#[tokio::test]
async fn non_finite_numbers_load_as_python_writes_them() {
    let json = r#"{"x": NaN, "xs": [Infinity, -Infinity, 1], "s": "NaN"}"#;
    let fixture = ReadFixture::new();
    fixture.load_bytes(json).await;
    assert_eq!(fixture.format_columns(), "x DOUBLE, xs ARRAY<DOUBLE>, s STRING");
    assert_eq!(fixture.format_rows(), ["NaN|[inf, -inf, 1.0]|NaN"]);

    let json = r#"{"m": {"NaN": NaN, "b": -Infinity}, "v": {"a": [NaN, "NaN", -1]}}"#;
    let expected = r#"{NaN: NaN, b: -inf}|{"a":["NaN","NaN",-1]}"#;
    assert_eq!(load_rows("m: MAP<STRING, DOUBLE>, v: VARIANT", json).await, [expected]);
    assert_contains(&get_load_error("x: INT", r#"{"x": NaN}"#).await, &["row 1, column x"]);
    for malformed in [r#"{"x": -NaN}"#, r#"{"x": [1NaN]}"#, r#"{"x": NaNs}"#, r#"{"x": [NaN"#] {
        assert_contains(&get_load_error("x: STRING", malformed).await, &["in:1: invalid JSON"]);
    }
}

#[tokio::test]
async fn keys_that_differ_only_in_case_never_become_sibling_fields() {
    assert_contains(
        &ReadFixture::new().get_load_error(r#"{"The": 1, "the": 2}"#).await,
        &["The and the", "letter case"],
    );
    let fixture = ReadFixture::new();
    fixture.load_bytes(r#"{"counts": {"The": 1, "the": 2}}"#).await;
    assert_eq!(fixture.format_columns(), "counts VARIANT");
    assert_eq!(fixture.format_rows(), [r#"{"The":1,"the":2}"#]);
}
