use firn_spec::{
    Field, Literal, Type, Value, decimal_byte_width, truncate_lower_bound, truncate_upper_bound,
};
use serde_json::json;

use crate::{assert_error_contains, ty, value};

#[test]
fn json_examples_of_the_spec_round_trip() {
    let point = Type::Struct(vec![Field::optional(1, "a", Type::Int), Field::optional(2, "b", Type::String)]);
    for (ty, json) in [
        (ty("boolean"), json!(true)),
        (ty("long"), json!(34)),
        (ty("float"), json!(0.1)),
        (ty("decimal(9,2)"), json!("14.20")),
        (ty("decimal(9,2)"), json!("-0.05")),
        (ty("date"), json!("2017-11-16")),
        (ty("time"), json!("22:31:08.123456")),
        (ty("timestamp"), json!("2017-11-16T22:31:08.123456")),
        (ty("timestamptz"), json!("2017-11-16T22:31:08.123456+00:00")),
        (ty("timestamp_ns"), json!("1969-11-16T22:31:08.123456789")),
        (ty("timestamptz_ns"), json!("2017-11-16T22:31:08.123456789+00:00")),
        (ty("uuid"), json!("f79c3e09-677c-4bbd-a479-3f349cb785e7")),
        (ty("fixed[4]"), json!("000102ff")),
        (point.clone(), json!({"1": 1, "2": "bar"})),
        (point, json!({})),
        (Type::list(1, Type::Int), json!([1, null, 3])),
        (Type::map(1, Type::String, 2, Type::Int), json!({"keys": ["a", "b"], "values": [1, 2]})),
    ] {
        assert_eq!(Value::from_json(&json, &ty).unwrap().unwrap().to_json(&ty).unwrap(), json);
    }
}

#[test]
fn decimals_use_minimal_twos_complement_bytes() {
    for (unscaled, bytes) in [
        (0, &[0][..]),
        (127, &[0x7f]),
        (128, &[0, 0x80]),
        (-128, &[0x80]),
        (-129, &[0xff, 0x7f]),
        (-1, &[0xff]),
    ] {
        assert_eq!(Value::Decimal(unscaled).to_bytes(), bytes);
        assert_eq!(Value::from_bytes(bytes, &ty("decimal(9,0)")).unwrap(), Value::Decimal(unscaled));
    }
    assert_eq!([1, 2, 3, 9, 10, 18, 19, 38].map(decimal_byte_width), [1, 1, 2, 4, 5, 8, 9, 16]);
}

#[test]
fn bound_written_before_promotion_is_widened() {
    let day = 1i32.to_le_bytes();
    assert_eq!(Value::from_bytes(&day, &Type::Long).unwrap(), Value::Long(1));
    assert_eq!(Value::from_bytes(&0.5f32.to_le_bytes(), &Type::Double).unwrap(), Value::Double(0.5));
    assert_eq!(Value::from_bytes(&day, &Type::Timestamp).unwrap(), Value::Long(86_400_000_000));
    assert_eq!(Value::from_bytes(&day, &Type::TimestampNs).unwrap(), Value::Long(86_400_000_000_000));
    assert_error_contains(value("9999-12-31", "date").widen(&Type::TimestampNs), "out of range");
}

#[test]
fn lossy_or_malformed_text_is_rejected() {
    for (text, type_name, reason) in [
        ("2147483648", "int", "out of range"),
        ("1.5", "long", "more digits"),
        ("1.005", "decimal(9,2)", "more digits"),
        ("1000", "decimal(5,2)", "out of range"),
        ("1e999999999", "decimal(38,0)", "out of range"),
        ("1e39", "float", "out of range"),
        ("16777217", "float", "would become 16777216"),
        ("-9007199254740993", "double", "would become"),
        ("", "int", "not a number"),
        ("2024-01-01 00:00:00.0000001", "timestamp", "more digits"),
        ("2024-01-01 00:00:00.0000000001", "timestamp_ns", "nine digits"),
        ("2262-04-12", "timestamp_ns", "out of range"),
        ("2024-01-01 10:00", "date", "more digits"),
        ("2024-01-01 10:00:00+02:00", "timestamp", "no time zone"),
        ("2024-01-01 10:00:00+02:00 or so", "timestamptz", "YYYY-MM-DD"),
        ("2016-12-31 23:59:60", "timestamp", "YYYY-MM-DD"),
        ("01-02-03", "date", "YYYY-MM-DD"),
        ("2023-02-29", "date", "YYYY-MM-DD"),
        ("00", "fixed[2]", "1 bytes, expected 2"),
        ("2024-01-01 10:00:00+00530", "timestamptz", "YYYY-MM-DD"),
    ] {
        assert_error_contains(Value::parse(text, &ty(type_name)), reason);
    }
}

#[test]
fn equivalent_syntaxes_parse_to_equal_values() {
    assert_eq!(value("100000000000000000000000", "double"), value("1e23", "double"));
    assert_eq!(value("1.42e1", "decimal(9,2)"), Value::Decimal(1420));
    assert_eq!(value(&"9".repeat(38), "decimal(38,0)"), Value::Decimal(10i128.pow(38) - 1));
    assert_eq!(value("1970-01-01 00:00:00.1234567", "timestamp_ns"), Value::Long(123_456_700));
    for text in [
        "1970-01-01T02:00+02:00",
        "1970-01-01 02:00:00 +0200",
        "1970-01-01 02:00:00+02",
        "1970-01-01 00:00:00 UTC",
        "1970-1-1",
    ] {
        assert_eq!(value(text, "timestamptz"), Value::Long(0), "{text}");
    }
}

#[test]
fn typed_literal_converts_only_without_loss() {
    let noon = Literal::Typed(value("2024-01-01 12:00", "timestamp"), Type::Timestamp);
    assert_eq!(noon.to_value(&Type::TimestampNs).unwrap(), Some(Value::Long(1_704_110_400_000_000_000)));
    assert_error_contains(noon.to_value(&Type::Date), "more digits");
    assert_error_contains(Literal::from(5).to_value(&Type::TimestampNs), "incompatible type");
}

#[test]
fn truncated_upper_bound_skips_surrogates_or_is_omitted() {
    let text = |text: &str| Value::String(text.into());
    assert_eq!(truncate_lower_bound(&text("iceberg"), 3), text("ice"));
    assert_eq!(truncate_upper_bound(&text("iceberg"), 3), Some(text("icf")));
    assert_eq!(truncate_upper_bound(&text("ice"), 3), Some(text("ice")));
    assert_eq!(truncate_upper_bound(&text("\u{d7ff}x"), 1), Some(text("\u{e000}")));
    assert_eq!(truncate_upper_bound(&text("a\u{10ffff}x"), 2), Some(text("b")));
    assert_eq!(truncate_upper_bound(&Value::Bytes(vec![255; 3]), 2), None);
}

#[test]
fn equality_distinguishes_signed_zeros_and_sql_comparison_does_not() {
    let [negative, positive, nan, other_nan] = [-0.0, 0.0, f64::NAN, -f64::NAN].map(Value::Double);
    assert_ne!(negative, positive);
    assert!(negative.bound_cmp(&positive).unwrap().is_lt());
    assert!(negative.sql_cmp(&positive).unwrap().is_eq());
    assert_eq!(nan, other_nan);
    assert!(other_nan.sql_cmp(&Value::Double(f64::INFINITY)).unwrap().is_gt());
}

#[test]
fn non_finite_and_128_bit_values_round_trip_through_serde() {
    let values = vec![
        Value::Double(f64::NAN),
        Value::Float(f32::NEG_INFINITY),
        Value::Double(-0.0),
        Value::Decimal(i128::MAX),
    ];
    assert_eq!(serde_json::from_str::<Vec<Value>>(&serde_json::to_string(&values).unwrap()).unwrap(), values);
}

#[test]
fn extreme_dates_and_timestamps_match_java_format() {
    for (text, ty, value) in [
        ("+5881580-07-11", Type::Date, Value::Int(i32::MAX)),
        ("-5877641-06-23", Type::Date, Value::Int(i32::MIN)),
        ("0000-01-01", Type::Date, Value::Int(-719_528)),
        ("-0001-12-31", Type::Date, Value::Int(-719_529)),
        ("+294247-01-10T04:00:54.775807", Type::Timestamp, Value::Long(i64::MAX)),
        ("-290308-12-21T19:59:05.224192+00:00", Type::Timestamptz, Value::Long(i64::MIN)),
    ] {
        assert_eq!(value.to_text(&ty), text);
        assert_eq!(Value::parse(text, &ty), Ok(value));
    }
    assert_error_contains(Value::parse("+5881580-07-12", &Type::Date), "out of range");
    assert_error_contains(Value::from_json(&json!(86_400_000_000i64), &Type::Time), "not a valid time");
}

#[test]
fn invalid_nested_default_is_rejected() {
    let required = Field::required(1, "element", Type::Int);
    for (text, ty, reason) in [
        (r#"{"a": 1}"#, Type::Struct(vec![Field::optional(1, "a", Type::Int)]), "own DEFAULT"),
        ("[1, null]", Type::List(required.into()), "NOT NULL"),
        (r#"{"keys": [1, "1"], "values": [2, 3]}"#, Type::map(1, Type::Int, 2, Type::Int), "same key twice"),
    ] {
        assert_error_contains(Literal::from(text).to_default(&ty), reason);
    }
}

#[test]
fn geo_types_accept_pyiceberg_quoting() {
    assert_eq!(ty("geometry('EPSG:3857')"), ty("geometry(EPSG:3857)"));
    assert_eq!(ty("geography('OGC:CRS84', 'karney')"), ty("geography(OGC:CRS84, karney)"));
}

#[test]
fn temporal_parsing_and_formatting_match_chrono() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..20_000 {
        // The years 0000 to 9999.
        let micros = random.i64(-62_167_219_200_000_000..253_402_300_800_000_000);
        let instant = chrono::DateTime::from_timestamp_micros(micros).unwrap();
        let text = instant.format("%FT%T%.6f+00:00").to_string();
        assert_eq!(Value::Long(micros).to_text(&Type::Timestamptz), text);
        assert_eq!(Value::parse(&text, &Type::Timestamptz), Ok(Value::Long(micros)));
        assert_eq!(Value::parse_fixed_width_timestamp::<6>(text.as_bytes(), |_| true), Some(micros));

        let offset = chrono::FixedOffset::east_opt(60 * random.i32(-1439..1440)).unwrap();
        let unpadded = instant.with_timezone(&offset).format("%Y-%-m-%-d %-H:%-M:%-S%.f %z").to_string();
        assert_eq!(Value::parse(&unpadded, &Type::Timestamptz), Ok(Value::Long(micros)), "{unpadded}");
    }
}

#[test]
fn fixed_width_parser_rejects_other_valid_syntaxes() {
    for text in [
        "2024-1-31 10:00:00",
        "2024-01-31",
        "2024-01-31 10:00",
        "2024-01-31t10:00:00",
        "2024-01-31 10:00:00.0000000",
        "2024-01-31 10:00:00+0200",
        "2024-01-31 10:00:00 UTC",
        "+2024-01-31 10:00:00",
    ] {
        assert!(Value::parse(text, &Type::Timestamptz).is_ok(), "{text}");
        assert_eq!(Value::parse_fixed_width_timestamp::<6>(text.as_bytes(), |_| true), None, "{text}");
    }
}
