//! Files written before a type promotion. Their values, bounds and Bloom filters are widened; literals are never
//! narrowed.

use firn_spec::DataFile;

use crate::fixture::*;

/// Returns three tables with the same rows, pruned by manifest bounds, by footer statistics, and by a Bloom filter.
fn create_promoted_tables(from: &str, to: &str, json: &str) -> [TableFixture; 3] {
    let properties = [None, Some(zstd_properties()), Some(zstd_properties().set_bloom_filter_enabled(true))];
    properties.map(|properties| {
        let mut fixture = TableFixture::new([field(1, "x", from)]);
        let file: DataFile = properties.map_or_else(
            || fixture.write_file(json),
            |properties| fixture.write_file_with(&fixture.parse_rows(json), properties),
        );
        fixture.commit([file]);
        fixture.evolve([field(1, "x", to)]);
        fixture
    })
}

#[test]
fn an_int_file_is_compared_as_long() {
    for fixture in create_promoted_tables("int", "long", r#"{"x":1} {"x":3}"#) {
        assert_eq!(fixture.read_rows("x where x < 3000000000"), ["1", "3"]);
        assert_eq!(fixture.read_rows("x where x in (3, 4294967297)"), ["3"]);
        assert_eq!(fixture.metrics("x where x = 4294967297").rows_read, 0);
    }
}

#[test]
fn a_float_file_is_compared_as_double() {
    for fixture in create_promoted_tables("float", "double", r#"{"x":0.1} {"x":0.5}"#) {
        assert_eq!(fixture.read_rows("x where x > 0.1"), ["0.10000000149011612", "0.5"]);
        assert_eq!(fixture.read_rows("x where x = 0.5"), ["0.5"]);
        assert!(fixture.read_rows("x where x = 0.1").is_empty());
    }
}

#[test]
fn decimal_is_found_in_each_physical_type_after_widening() {
    for from in ["decimal(9,2)", "decimal(18,2)", "decimal(20,2)"] {
        for fixture in
            create_promoted_tables(from, "decimal(30,2)", r#"{"x":-1.28} {"x":2.56} {"x":1000.01}"#)
        {
            assert_eq!(fixture.read_rows("x where x = -1.28"), ["-1.28"], "{from}");
            assert_eq!(fixture.read_rows("x where x > 2.55"), ["2.56", "1000.01"], "{from}");
            assert_eq!(fixture.metrics("x where x > 1000.01").rows_read, 0, "{from}");
        }
        let [.., with_bloom_filter] =
            create_promoted_tables(from, "decimal(30,2)", r#"{"x":-1.28} {"x":2.56}"#);
        assert_eq!(with_bloom_filter.metrics("x where x = 1").rows_read, 0, "{from}");
    }
}

#[test]
fn a_date_becomes_midnight_of_a_timestamp() {
    for to in ["timestamp", "timestamp_ns"] {
        for fixture in create_promoted_tables("date", to, r#"{"x":"1969-12-31"} {"x":"2024-03-01"}"#) {
            assert_eq!(fixture.read_rows("x where x = '2024-03-01T00:00:00'"), ["2024-03-01T00:00:00"]);
            assert_eq!(fixture.read_rows("x where x < '1970-01-01'"), ["1969-12-31T00:00:00"]);
            assert_eq!(fixture.metrics("x where x > '2024-03-01T00:00:00'").rows_read, 0);
        }
    }
}

#[test]
fn a_files_stored_types_are_those_from_before_the_promotion() {
    let [fixture, ..] = create_promoted_tables("date", "timestamp", r#"{"x":"2024-03-01"}"#);
    let plan = block_on(fixture.scan("x").plan()).unwrap();
    let stored = block_on(firn_reader::read_file_fields(&fixture.table, &plan.tasks()[0].file)).unwrap();
    assert_eq!(stored, [(1, arrow::datatypes::DataType::Date32)]);
}

#[test]
fn a_date_beyond_the_range_of_nanoseconds_is_an_error() {
    let [fixture, ..] = create_promoted_tables("date", "timestamp_ns", r#"{"x":"2300-01-01"}"#);
    assert!(fixture.read_error("x").contains("cannot be read as timestamp_ns"));
}

#[test]
fn an_illegally_rescaled_decimal_keeps_its_values_and_is_not_pruned_by_old_bounds() {
    for fixture in create_promoted_tables("decimal(9,2)", "decimal(12,4)", r#"{"x":1.25} {"x":0.5}"#) {
        assert_eq!(fixture.read_rows("x where x > 1.0000"), ["1.2500"]);
        assert_eq!(fixture.read_rows("x where x = 0.5"), ["0.5000"]);
    }
}

#[test]
fn lossy_type_change_is_an_error() {
    for (from, to, json) in [
        ("long", "int", r#"{"x":5000000000}"#),
        ("double", "float", r#"{"x":0.1}"#),
        ("decimal(9,2)", "decimal(9,1)", r#"{"x":1.25}"#),
        ("string", "long", r#"{"x":"1"}"#),
    ] {
        let [fixture, ..] = create_promoted_tables(from, to, json);
        assert!(fixture.read_error("x").contains("column x is stored as"), "{from} to {to}");
    }
}

#[test]
fn unknown_column_is_null_even_if_stored_and_promotes_to_any_type() {
    let mut fixture = TableFixture::new([field(1, "id", "int"), field(2, "u", "int")]);
    fixture.append(r#"{"id":1}"#);
    fixture.evolve([field(1, "id", "int"), field(2, "u", "unknown")]);
    assert_eq!(fixture.read_rows("* where u is null"), ["1|null"]);
    fixture.evolve([field(1, "id", "int"), field(2, "u", "string")]);
    assert_eq!(fixture.read_rows("* where u is null"), ["1|null"]);
    fixture.evolve([field(1, "id", "int"), struct_field(2, "u", [field(3, "x", "int")])]);
    assert_eq!(fixture.read_rows("u, u.x"), ["null|null"]);
}
