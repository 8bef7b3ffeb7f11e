//! A value is stored losslessly or rejected.

use arrow::array::*;
use arrow::datatypes::i256;
use firn_spec::sql::parse_type;
use firn_spec::{Field, Value};
use firn_writer::conform::{ConformError, Conformer, convert};

use super::fixture::{array, batch, convert_to_strings, format_values, schema, text};

fn decimals(values: &[i128], precision: u8, scale: i8) -> ArrayRef {
    array(Decimal128Array::from(values.to_vec()).with_precision_and_scale(precision, scale).unwrap())
}

fn doubles(values: &[f64]) -> ArrayRef {
    array(Float64Array::from(values.to_vec()))
}

/// Asserts that only the last value is rejected.
#[track_caller]
fn assert_rejects_last(values: &ArrayRef, ty: &str, format_values: &str, cause: &str) {
    match convert_to_strings(values, ty) {
        Err(ConformError::Value { row, column, value, reason, .. }) => {
            assert_eq!((row + 1, column.name(), value.as_str()), (values.len() as u64, "c", format_values));
            assert!(reason.contains(cause), "{reason}");
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn integers_that_overflow_are_rejected_with_row_column_and_value() {
    assert_rejects_last(
        &array(Int64Array::from(vec![-2_147_483_648, 2_147_483_648])),
        "int",
        "2147483648",
        "range",
    );
    assert_rejects_last(&array(UInt32Array::from(vec![1, u32::MAX])), "int", "4294967295", "range");
    assert_rejects_last(
        &array(UInt64Array::from(vec![1, u64::MAX])),
        "bigint",
        "18446744073709551615",
        "range",
    );
    assert_rejects_last(&array(Int32Array::from(vec![999, 1000])), "decimal(5, 2)", "1000", "range");
    assert_eq!(
        convert_to_strings(&array(UInt64Array::from(vec![u64::MAX])), "decimal(20, 0)").unwrap(),
        ["18446744073709551615"]
    );
    assert_eq!(
        convert_to_strings(&array(Int8Array::from(vec![Some(-8), None])), "bigint").unwrap(),
        ["-8", "NULL"]
    );
}

#[test]
fn decimals_keep_every_digit() {
    assert_eq!(
        convert_to_strings(&decimals(&[12_500, -100], 9, 4), "decimal(3, 2)").unwrap(),
        ["1.25", "-0.01"]
    );
    assert_eq!(convert_to_strings(&decimals(&[12], 5, -2), "int").unwrap(), ["1200"]);
    assert_rejects_last(&decimals(&[12_500, 12_501], 9, 4), "decimal(9, 2)", "1.2501", "digits");
    assert_rejects_last(&decimals(&[200, 250], 9, 2), "bigint", "2.50", "digits");
    assert_rejects_last(
        &decimals(&[0, 10i128.pow(37)], 38, 0),
        "decimal(38, 30)",
        &format!("1{:037}", 0),
        "range",
    );
    let wide = Decimal256Array::from(vec![i256::from(150), i256::from(155)])
        .with_precision_and_scale(50, 2)
        .unwrap();
    assert_rejects_last(&array(wide), "decimal(9, 1)", "1.55", "digits");
}

#[test]
fn a_decimal_beyond_its_own_precision_is_rejected() {
    // Arrow does not check this, and nine digits are stored in 32 bits.
    let error = convert_to_strings(&decimals(&[1, 1 << 40], 9, 0), "decimal(9, 0)").unwrap_err();
    assert_eq!(error.row(), Some(1));
}

#[test]
fn integers_and_floats_convert_only_when_equal() {
    assert_rejects_last(
        &array(Int64Array::from(vec![1 << 60, (1 << 53) + 1])),
        "double",
        "9007199254740993",
        "digits",
    );
    assert_rejects_last(
        &array(Int64Array::from(vec![i64::MIN, i64::MAX])),
        "double",
        "9223372036854775807",
        "digits",
    );
    assert_rejects_last(
        &array(Int32Array::from(vec![16_777_216, 16_777_217])),
        "float",
        "16777217",
        "digits",
    );
    assert_rejects_last(&doubles(&[-3.0, 2.5]), "int", "2.5", "digits");
    assert_rejects_last(&doubles(&[1e18, 2f64.powi(63)]), "bigint", "9.223372036854776e18", "range");
    assert_rejects_last(&doubles(&[f64::NAN]), "bigint", "NaN", "not a number");
    assert_rejects_last(&doubles(&[f64::INFINITY]), "bigint", "inf", "range");
}

#[test]
fn a_float_converts_as_its_shortest_decimal_representation() {
    assert_eq!(
        convert_to_strings(&doubles(&[0.1, f64::NAN, f64::INFINITY]), "float").unwrap(),
        ["0.1", "NaN", "inf"]
    );
    assert_eq!(convert_to_strings(&doubles(&[0.1, 19.99]), "decimal(9, 2)").unwrap(), ["0.10", "19.99"]);
    assert_eq!(convert_to_strings(&decimals(&[1_999, -10], 9, 2), "double").unwrap(), ["19.99", "-0.1"]);
    assert_eq!(
        convert_to_strings(&decimals(&[30_000_000_000_000_004], 18, 17), "double").unwrap(),
        ["0.30000000000000004"]
    );
    assert_rejects_last(&doubles(&[0.123_456_789_012]), "float", "0.123456789012", "digits");
    assert_rejects_last(&doubles(&[1e300]), "float", "1e300", "range");
    assert_rejects_last(&doubles(&[0.1 + 0.2]), "decimal(9, 2)", "0.30000000000000004", "digits");
    assert_rejects_last(
        &decimals(&[10i128.pow(20) + 1], 21, 20),
        "double",
        "1.00000000000000000001",
        "digits",
    );
}

#[test]
fn nanoseconds_are_not_truncated_to_microseconds() {
    let nanos = array(TimestampNanosecondArray::from(vec![-1_000, -999]));
    assert_rejects_last(&nanos, "timestamp", "1969-12-31T23:59:59.999999001", "digits");
    assert_eq!(convert_to_strings(&nanos.slice(0, 1), "timestamp").unwrap(), ["1969-12-31T23:59:59.999999"]);
    assert_rejects_last(
        &array(Time64NanosecondArray::from(vec![1_000, 1])),
        "time",
        "00:00:00.000000001",
        "digits",
    );
    assert_rejects_last(
        &text(&["2024-01-01 00:00:00.0000001"]),
        "timestamp",
        "\"2024-01-01 00:00:00.0000001\"",
        "digits",
    );
}

#[test]
fn dates_and_times_outside_the_type_are_rejected() {
    assert_rejects_last(&array(Date32Array::from(vec![0, 2_932_896])), "timestamp_ns", "9999-12-31", "range");
    assert_rejects_last(
        &array(TimestampSecondArray::from(vec![86_400, 86_401])),
        "date",
        "1970-01-02T00:00:01",
        "digits",
    );
    let past_midnight = array(Time64MicrosecondArray::from(vec![0, 86_400_000_000]));
    assert_eq!(convert_to_strings(&past_midnight, "time").unwrap_err().row(), Some(1));
}

#[test]
fn a_zone_is_never_dropped() {
    let tokyo = array(TimestampMillisecondArray::from(vec![0]).with_timezone("+09:00"));
    assert_eq!(convert_to_strings(&tokyo, "timestamptz").unwrap(), ["1970-01-01T00:00:00Z"]);
    assert!(matches!(convert_to_strings(&tokyo, "timestamp"), Err(ConformError::Type { .. })));
    assert!(matches!(
        convert_to_strings(&array(Int64Array::from(vec![1])), "timestamp"),
        Err(ConformError::Type { .. })
    ));
}

#[test]
fn text_is_read_as_single_values_are() {
    let pieces = [
        "2024-02-29",
        "2023-02-29",
        "0001-01-01",
        " ",
        "T",
        "23:59:59",
        "24:00:00",
        "00:00:60",
        "Z",
        "+00:00",
    ];
    let more = [
        "+01:00",
        ".",
        "-",
        "+",
        "0",
        "5",
        "123456",
        "123456789",
        "999999999999999999",
        "e2",
        "NaN",
        "inf",
        "TRUE",
        "true",
    ];
    let pieces = [&pieces[..], &more].concat();
    let mut random = fastrand::Rng::with_seed(1);
    let from = arrow::datatypes::Field::new("c", arrow::datatypes::DataType::Utf8, true);
    for ty in [
        "int",
        "bigint",
        "float",
        "double",
        "decimal(9, 2)",
        "decimal(38, 30)",
        "boolean",
        "date",
        "time",
        "timestamp",
        "timestamptz_ns",
    ] {
        let column = Field::optional(1, "c", parse_type(ty).unwrap());
        let mut accepted = 0;
        for _ in 0..2_000 {
            let start = ["", "", "2024-02-29 23:59:59", "1969-12-31T00:00:01.", "-1."][random.usize(..5)];
            let format = (0..random.usize(..3))
                .fold(start.to_string(), |text, _| text + pieces[random.usize(..pieces.len())]);
            let stored =
                convert(&text(&[&format]), &from, &column).ok().and_then(|a| firn_reader::value_at(&a, 0));
            assert_eq!(stored, Value::parse(&format, &column.ty).ok(), "{format:?} as {ty}");
            accepted += usize::from(stored.is_some());
        }
        assert!(accepted > 0, "{ty}");
    }
}

#[test]
fn bytes_must_fit_their_type() {
    let bytes = array(BinaryArray::from(vec![&b"ab"[..], b"\xFF"]));
    assert_rejects_last(&bytes, "fixed(2)", "ff", "1 bytes");
    assert_rejects_last(&bytes, "string", "ff", "UTF-8");
    assert_eq!(
        convert_to_strings(&text(&["f79c3e09-677c-4bbd-a479-3f349cb785e7"]), "uuid").unwrap(),
        ["f79c3e09677c4bbda4793f349cb785e7"]
    );
}

#[test]
fn text_for_a_binary_column_is_its_bytes_unless_declared_hexadecimal() {
    let (conformer, input) = (Conformer::of_schema(&schema("b binary")), batch([("b", text(&["00ff"]))]));
    assert_eq!(format_values(conformer.conform(&input).unwrap().column(0)), ["30306666"]);
    assert_eq!(
        format_values(conformer.with_hexadecimal_bytes().conform(&input).unwrap().column(0)),
        ["00ff"]
    );
}

#[test]
fn an_unknown_column_accepts_only_null() {
    assert_rejects_last(&text(&["NULL", "x"]), "unknown", "\"x\"", "only null");
    assert!(convert_to_strings(&text(&["NULL"]), "unknown").is_ok());
}

#[test]
fn a_long_value_is_truncated_in_the_message() {
    let message = convert_to_strings(&text(&[&"é\n".repeat(10_000)]), "int").unwrap_err().to_string();
    assert!(message.len() < 400 && !message.contains('\n'), "{message}");
}
