//! Imported files: no field IDs, legacy list layouts, and other time units.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field as ArrowField, Schema as ArrowSchema, TimeUnit};
use firn_spec::{DataFile, Field, Type, Value};
use parquet::data_type::{ByteArrayType, DataType as ParquetType, Int32Type, Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::fixture::*;

fn write_file_without_ids(fixture: &TableFixture, json: &str) -> DataFile {
    let int = |name: &str| ArrowField::new(name, DataType::Int32, true);
    let nested = ArrowField::new_struct("s", vec![int("x")], true);
    fixture.write_file_with(
        &parse_batch(ArrowSchema::new(vec![int("a"), int("b"), nested]), json),
        zstd_properties(),
    )
}

/// Writes a file with one leaf column, from its values and its definition and repetition levels.
fn write_single_leaf_file<T: ParquetType>(
    fixture: &TableFixture,
    message: &str,
    values: &[T::T],
    levels: [&[i16]; 2],
) -> DataFile {
    let schema = Arc::new(parse_message_type(&format!("message m {{ {message} }}")).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, zstd_properties().build().into()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let [definition, repetition] = levels.map(|levels| Some(levels).filter(|levels| !levels.is_empty()));
    column.typed::<T>().write_batch(values, definition, repetition).unwrap();
    column.close().unwrap();
    let rows = group.close().unwrap().num_rows();
    fixture.write_raw_file(&writer.into_inner().unwrap(), rows as usize)
}

#[test]
fn name_mapping_applies_to_output_and_filters() {
    let mut fixture = TableFixture::new([
        field(1, "first", "int"),
        field(2, "second", "int"),
        struct_field(3, "s", [field(4, "y", "int")]),
    ]);
    fixture.set_name_mapping(
        r#"[{"field-id":1,"names":["b"]}, {"field-id":2,"names":["second","a"]},
            {"field-id":3,"names":["s"],"fields":[{"field-id":4,"names":["x"]}]}]"#,
    );
    fixture.commit([write_file_without_ids(&fixture, r#"{"a":1,"b":10,"s":{"x":5}} {"a":2,"b":20}"#)]);
    assert_eq!(fixture.read_rows("*"), ["10|1|{y: 5}", "20|2|null"]);
    assert_eq!(fixture.read_rows("second where first = 20"), ["2"]);
}

#[test]
fn unmapped_column_is_null_regardless_of_its_metrics() {
    let mut fixture = TableFixture::new([field(1, "a", "int"), field(2, "b", "int")]);
    fixture.set_name_mapping(r#"[{"field-id":1,"names":["a"]}]"#);
    let json = r#"{"a":1,"b":10}"#;
    fixture.commit([DataFile {
        metrics: compute_metrics(&fixture.parse_rows(json)),
        ..write_file_without_ids(&fixture, json)
    }]);
    assert!(fixture.read_rows("a where b is not null").is_empty());
    assert_eq!(fixture.read_rows("a where b is null"), ["1"]);
}

#[test]
fn embedded_ids_override_the_name_mapping_which_overrides_positions() {
    let mut fixture = TableFixture::new([field(1, "p", "int"), field(2, "q", "int")]);
    fixture.commit([write_file_without_ids(&fixture, r#"{"a":1,"b":2}"#)]);
    assert_eq!(fixture.read_rows("*"), ["1|2"]);
    fixture.append(r#"{"p":3,"q":4}"#);
    fixture.set_name_mapping(r#"[{"field-id":1,"names":["b","q"]}, {"field-id":2,"names":["a","p"]}]"#);
    assert_eq!(fixture.read_rows("*"), ["2|1", "3|4"]);
}

#[test]
fn partition_value_overrides_the_name_mapping() {
    let mut fixture = TableFixture::new([field(1, "a", "int"), field(2, "b", "int")]);
    fixture.partition_by(&[(2, "identity")]);
    fixture.set_name_mapping(r#"[{"field-id":1,"names":["a"]}, {"field-id":2,"names":["b"]}]"#);
    fixture.commit([DataFile {
        partition: vec![Some(Value::Int(7))],
        ..write_file_without_ids(&fixture, r#"{"a":1}"#)
    }]);
    assert_eq!(fixture.read_rows("*"), ["1|7"]);
}

#[test]
fn file_or_struct_without_any_mapped_column_is_an_error() {
    let mut fixture = TableFixture::new([field(1, "a", "int"), struct_field(3, "s", [field(4, "x", "int")])]);
    fixture.commit([write_file_without_ids(&fixture, r#"{"a":1,"s":{"x":5}}"#)]);
    fixture.set_name_mapping(r#"[{"field-id":1,"names":["other"]}]"#);
    assert!(fixture.read_error("a").contains("none of its columns (a, b, s) is in the table property"));
    fixture.set_name_mapping(r#"[{"field-id":1,"names":["a"]}, {"field-id":3,"names":["s"]}]"#);
    assert!(fixture.read_error("s").contains("none of its columns (x)"));
    assert_eq!(fixture.read_rows("a"), ["1"]);
}

#[test]
fn legacy_lists_are_read_by_their_structure() {
    let three_levels =
        "optional group xs (LIST) = 1 { repeated group bag { required int32 array_element; } }";
    let two_levels = "optional group xs (LIST) = 1 { repeated int32 array = 2; }";
    for message in [three_levels, two_levels] {
        let mut fixture = TableFixture::new([Field::optional(1, "xs", Type::list(2, Type::Long))]);
        fixture.commit([write_single_leaf_file::<Int32Type>(
            &fixture,
            message,
            &[1, 2],
            [&[2, 2, 1, 0], &[0, 1, 0, 0]],
        )]);
        assert_eq!(fixture.read_rows("xs"), ["[1, 2]", "[]", "null"], "{message}");
    }

    let mut fixture = TableFixture::new([Field::optional(
        1,
        "xs",
        Type::list(2, Type::Struct(vec![field(3, "y", "int")])),
    )]);
    let tuples = "optional group xs (LIST) { repeated group xs_tuple { required int32 x; } }";
    fixture.commit([write_single_leaf_file::<Int32Type>(&fixture, tuples, &[1, 2], [&[2, 2], &[0, 1]])]);
    fixture.set_name_mapping(
        r#"[{"field-id":1,"names":["xs"],"fields":[{"field-id":2,"names":["element"],"fields":[{"field-id":3,"names":["x"]}]}]}]"#,
    );
    assert_eq!(fixture.read_rows("xs"), ["[{y: 1}, {y: 2}]"]);
}

#[test]
fn int96_is_read_in_the_tables_unit_even_beyond_the_range_of_nanoseconds() {
    let create_int96 = |julian_day, nanos| {
        let mut value = Int96::new();
        value.set_data(nanos, 0, julian_day);
        value
    };
    let read = |ty, value, query| {
        let mut fixture = TableFixture::new([field(1, "t", ty)]);
        fixture.commit([write_single_leaf_file::<Int96Type>(
            &fixture,
            "required int96 t = 1;",
            &[value],
            [&[], &[]],
        )]);
        fixture.read_rows(query)
    };
    assert_eq!(
        read("timestamptz", create_int96(5_373_484, 1_000), "t where t > '9000-01-01'"),
        ["9999-12-31T00:00:00.000001Z"]
    );
    assert_eq!(
        read("timestamp_ns", create_int96(2_440_587, 123_456_789), "t"),
        ["1969-12-31T00:00:00.123456789"]
    );
}

#[test]
fn other_units_are_converted_in_values_and_statistics() {
    let mut fixture = TableFixture::new([
        field(1, "ms", "timestamp"),
        field(2, "ns", "timestamp"),
        field(3, "clock", "time"),
    ]);
    let file_schema = ArrowSchema::new(vec![
        arrow_field(1, "ms", DataType::Timestamp(TimeUnit::Millisecond, None)),
        arrow_field(2, "ns", DataType::Timestamp(TimeUnit::Nanosecond, None)),
        arrow_field(3, "clock", DataType::Time32(TimeUnit::Millisecond)),
    ]);
    let rows = parse_batch(file_schema, r#"{"ms":1700000000123,"ns":-1,"clock":1500}"#);
    fixture.commit([fixture.write_file_with(&rows, zstd_properties().set_bloom_filter_enabled(true))]);
    let all = "ms = '2023-11-14T22:13:20.123' and ns = '1969-12-31T23:59:59.999999' and clock = '00:00:01.5'";
    assert_eq!(
        fixture.read_rows(&format!("* where {all}")),
        ["2023-11-14T22:13:20.123|1969-12-31T23:59:59.999999|00:00:01.500"]
    );
    assert_eq!(fixture.metrics("ms where ms > '2023-11-15'").rows_read, 0);
}

#[test]
fn small_and_unsigned_integers_are_read_as_their_values() {
    let mut fixture = TableFixture::new([field(1, "tiny", "int"), field(2, "unsigned", "long")]);
    let file_schema = ArrowSchema::new(vec![
        arrow_field(1, "tiny", DataType::Int8),
        arrow_field(2, "unsigned", DataType::UInt32),
    ]);
    let rows = parse_batch(file_schema, r#"{"tiny":-5,"unsigned":1} {"tiny":7,"unsigned":4000000000}"#);
    fixture.commit([fixture.write_file_with(&rows, zstd_properties())]);
    assert_eq!(fixture.read_rows("* where unsigned > 5"), ["7|4000000000"]);
    assert_eq!(fixture.read_rows("* where tiny < 0"), ["-5|1"]);
}

#[test]
fn byte_arrays_are_read_as_the_string_or_decimal_type_of_the_table() {
    let read = |ty, message, bytes: &[u8]| {
        let mut fixture = TableFixture::new([field(1, "x", ty)]);
        fixture.commit([write_single_leaf_file::<ByteArrayType>(
            &fixture,
            message,
            &[bytes.to_vec().into()],
            [&[], &[]],
        )]);
        run_scan(fixture.scan("x")).map(|(rows, _)| rows)
    };
    assert_eq!(read("string", "required binary x = 1;", "é".as_bytes()).unwrap(), ["é"]);
    assert!(read("string", "required binary x = 1;", &[0xff]).is_err());
    assert_eq!(read("decimal(20,2)", "required binary x (DECIMAL(20,2)) = 1;", &[0x80]).unwrap(), ["-1.28"]);
}
