//! Row filters follow SQL semantics, and pruning never changes their result.

use firn_reader::{constant_array, filter_batch, value_at};
use firn_spec::sql::parse_filter;
use firn_spec::{DataFile, Names, Type, Value};
use parquet::file::properties::{EnabledStatistics, WriterVersion};

use crate::fixture::*;

/// Returns a table with one file per value, and a table with all values in one file.
fn create_file_layouts(ty: &str, values: &[&str]) -> [TableFixture; 2] {
    let rows: Vec<_> = values.iter().map(|value| format!(r#"{{"x":{value}}}"#)).collect();
    [rows.clone(), vec![rows.concat()]].map(|files| {
        let mut fixture = TableFixture::new([field(1, "x", ty)]);
        let with_bloom_filter = |json: &String| DataFile {
            metrics: fixture.write_file(json).metrics,
            ..fixture
                .write_file_with(&fixture.parse_rows(json), zstd_properties().set_bloom_filter_enabled(true))
        };
        let files: Vec<_> = files.iter().map(with_bloom_filter).collect();
        fixture.commit(files);
        fixture
    })
}

#[test]
fn nan_equals_itself_and_exceeds_every_number() {
    for fixture in
        ["float", "double"].iter().flat_map(|ty| create_file_layouts(ty, &["1", r#""NaN""#, "null"]))
    {
        assert_eq!(fixture.read_rows("x where x > 5"), ["NaN"]);
        assert_eq!(fixture.read_rows("x where not (x <= 1)"), ["NaN"]);
        assert_eq!(fixture.read_rows("x where x <> 1"), ["NaN"]);
        assert_eq!(fixture.read_rows("x where x = 'NaN'"), ["NaN"]);
        assert_eq!(fixture.read_rows("x where x < 'NaN'"), ["1.0"]);
        assert_eq!(fixture.read_rows("x where x in (7, 'NaN')"), ["NaN"]);
        assert_eq!(fixture.read_rows("x where x not in (7, 'NaN')"), ["1.0"]);
    }
}

#[test]
fn negative_zero_equals_zero() {
    for fixture in create_file_layouts("double", &["-0.0", "0.0", "2"]) {
        assert_eq!(fixture.read_rows("x where x = 0"), ["-0.0", "0.0"]);
        assert_eq!(fixture.read_rows("x where x in (0, 5)"), ["-0.0", "0.0"]);
        assert!(fixture.read_rows("x where x < 0").is_empty());
    }
    let [_, only_negative] = create_file_layouts("double", &["-1", "-0.0", "1"]);
    assert_eq!(only_negative.read_rows("x where x = 0"), ["-0.0"]);
}

#[test]
fn null_passes_no_comparison_negated_or_not() {
    for fixture in create_file_layouts("string", &[r#""a""#, r#""b""#, "null"]) {
        assert_eq!(fixture.read_rows("x where x not in ('a', 'z')"), ["b"]);
        assert_eq!(fixture.read_rows("x where not (x = 'a')"), ["b"]);
        assert_eq!(fixture.read_rows("x where x not like 'a%'"), ["b"]);
        assert!(fixture.read_rows("x where x not in ('a', null)").is_empty());
        assert_eq!(fixture.read_rows("x where x = 'a' or x is null"), ["a", "null"]);
    }
}

#[test]
fn uuids_are_ordered_as_unsigned_bytes() {
    let [low, high] = ["7f", "80"].map(|first| format!("{first}{}", "0".repeat(30)));
    for fixture in create_file_layouts("uuid", &[&format!("{low:?}"), &format!("{high:?}")]) {
        assert_eq!(fixture.read_rows("x where x > '7f000000-0000-0000-0000-000000000000'"), [high.as_str()]);
        assert_eq!(fixture.read_rows("x where x in ('7f000000-0000-0000-0000-000000000000', '00000000-0000-0000-0000-000000000001')"), [low.as_str()]);
    }
}

#[test]
fn missing_statistics_prune_nothing() {
    let mut fixture = TableFixture::new([field(1, "x", "int")]);
    let rows = fixture.parse_rows(r#"{"x":1} {"x":null}"#);
    let file =
        fixture.write_file_with(&rows, zstd_properties().set_statistics_enabled(EnabledStatistics::None));
    fixture.commit([DataFile { record_count: -1, ..file }]);
    assert_eq!(fixture.read_rows("x where x is null"), ["null"]);
    assert_eq!(fixture.read_rows("x where x = 1"), ["1"]);
}

#[test]
fn rows_in_memory_are_filtered_by_the_same_rules() {
    let fixture = TableFixture::new([field(1, "id", "int"), struct_field(2, "s", [field(3, "x", "double")])]);
    let schema = fixture.table.metadata.current_schema();
    let predicate = parse_filter("s.x >= 0").unwrap().bind(&Names::new(schema)).unwrap();
    let rows = fixture.parse_rows(r#"{"id":1,"s":{"x":-0.0}} {"id":2} {"id":3,"s":{"x":-1}}"#);
    assert_eq!(format_rows(&filter_batch(&predicate, schema, &rows).unwrap()), ["1|{x: -0.0}"]);
    assert!(filter_batch(&predicate, schema, &rows.project(&[0]).unwrap()).is_err());
}

#[test]
fn values_round_trip_through_arrays() {
    let bytes = |length| Value::Bytes(vec![7; length]);
    let values =
        [("boolean", Value::Boolean(true)), ("date", Value::Int(-1)), ("timestamptz_ns", Value::Long(5))];
    for (ty, value) in values.into_iter().chain([
        ("uuid", bytes(16)),
        ("binary", bytes(40)),
        ("decimal(9,2)", Value::Decimal(-5)),
    ]) {
        let array = constant_array(Some(&value), &ty.parse().unwrap(), 3).unwrap();
        assert_eq!((array.len(), value_at(&array, 2)), (3, Some(value)));
    }
    assert!(constant_array(Some(&Value::Long(1)), &Type::String, 1).is_err());
}

type RowPredicate<'a> = &'a dyn Fn(Option<i64>, Option<i64>) -> bool;

#[test]
fn random_filters_on_any_layout_match_a_reference_implementation() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..6 {
        let mut generate_value = |value: i64| (rng.u8(..10) > 0).then(|| value + rng.i64(0..40));
        let rows: Vec<_> =
            (0..6000).map(|id| (id, generate_value(id), generate_value(id / 500 * 7 % 50))).collect();
        let text = |value: Option<i64>| value.map_or("null".into(), |value| value.to_string());
        let json = |(id, a, b): &(i64, Option<i64>, Option<i64>)| {
            format!(r#"{{"id":{id},"a":{},"s":{{"b":{}}},"note":"note number {id}"}}"#, text(*a), text(*b))
        };
        let fields = [
            field(1, "id", "long"),
            field(2, "a", "long"),
            struct_field(3, "s", [field(4, "b", "int")]),
            field(5, "note", "string"),
        ];
        let mut fixture = TableFixture::new(fields);
        let properties = zstd_properties()
            .set_max_row_group_row_count(Some(rng.usize(2100..6000)))
            .set_write_batch_size(50)
            .set_data_page_size_limit(rng.usize(100..4000))
            .set_dictionary_enabled(rng.bool())
            .set_dictionary_page_size_limit(2000)
            .set_bloom_filter_enabled(rng.bool())
            .set_writer_version(if rng.bool() {
                WriterVersion::PARQUET_1_0
            } else {
                WriterVersion::PARQUET_2_0
            });
        fixture.commit([fixture
            .write_file_with(&fixture.parse_rows(&rows.iter().map(json).collect::<String>()), properties)]);

        for _ in 0..8 {
            let a = rng.i64(0..6000);
            let b = rng.i64(0..90);
            let width = rng.i64(0..900);
            let checks: [(String, RowPredicate<'_>); 4] = [
                (format!("a = {a}"), &|x, _| x == Some(a)),
                (format!("a >= {a} and a < {} and s.b <> {b}", a + width), &|x, y| {
                    x.is_some_and(|x| (a..a + width).contains(&x)) && y.is_some_and(|y| y != b)
                }),
                (format!("a in ({a}, {width}) or s.b = {b}"), &|x, y| {
                    x == Some(a) || x == Some(width) || y == Some(b)
                }),
                (format!("a is null and not (s.b < {b})"), &|x, y| x.is_none() && y.is_some_and(|y| y >= b)),
            ];
            for (filter, matches) in checks {
                let matching = rows.iter().filter(|(_, a, b)| matches(*a, *b));
                let expected: Vec<_> = matching.map(|(id, ..)| format!("{id}|note number {id}")).collect();
                assert_eq!(fixture.read_rows(&format!("_pos, note where {filter}")), expected, "{filter}");
            }
        }
    }
}
