//! Metadata and files that Java or another writer leaves wrong or incomplete.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array, MapArray, RecordBatch, StringViewArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field as ArrowField, Schema as ArrowSchema, TimeUnit};
use firn_spec::arrow::schema_to_arrow;
use firn_spec::{ColumnMetrics, DataContentType, DataFile, Field, Type, Value, position_delete_schema};

use crate::fixture::*;

const ERASED: Option<Value> = Some(Value::Erased);

fn string(text: &str) -> Option<Value> {
    Some(Value::String(text.into()))
}

fn create_partitioned_table(transform: &str) -> TableFixture {
    let mut fixture = TableFixture::with_version(2, [field(1, "id", "int"), field(2, "p", "string")]);
    fixture.partition_by(&[(2, transform)]);
    fixture
}

#[test]
fn an_erased_partition_value_prunes_nothing() {
    for transform in ["identity", "truncate[1]", "bucket[4]"] {
        let mut fixture = create_partitioned_table(transform);
        let file = fixture.write_file(r#"{"id":1,"p":"x"}"#);
        fixture.commit([DataFile { partition: vec![ERASED], metrics: Vec::new(), ..file }]);
        assert_eq!(fixture.read_rows("* where p = 'x'"), ["1|x"], "{transform}");
        assert_eq!(fixture.read_rows("id where p is not null"), ["1"], "{transform}");
        assert_eq!(fixture.read_rows("id where p is null"), [""; 0], "{transform}");
    }
}

#[test]
fn a_null_partition_value_that_the_counts_contradict_prunes_nothing() {
    let mut fixture = create_partitioned_table("identity");
    let files = [r#"{"id":1,"p":"x"}"#, r#"{"id":2}"#].map(|json| fixture.write_file(json));
    fixture.commit(files.map(|file| DataFile { partition: vec![None], ..file }));
    assert_eq!(fixture.read_rows("id where p = 'x'"), ["1"]);
    assert_eq!(fixture.read_rows("id where p is null"), ["2"]);
    assert_eq!(fixture.metrics("id where p = 'x'").files_skipped, 1);
}

#[test]
fn deletes_of_a_partition_apply_when_either_side_has_its_value_erased() {
    for (data_partition, delete_partition, expected) in [
        (string("x"), ERASED, &["3"][..]),
        (ERASED, string("x"), &["3"]),
        (ERASED, ERASED, &["3"]),
        (string("x"), None, &["1", "2", "3"]),
    ] {
        let mut fixture = create_partitioned_table("identity");
        let data = fixture.write_file(r#"{"id":1,"p":"x"} {"id":2,"p":"x"} {"id":3,"p":"x"}"#);
        let positions = format!(r#"{{"file_path":"{}","pos":0}}"#, data.path);
        let positions = fixture.write_file_with(
            &parse_batch(schema_to_arrow(&position_delete_schema()), &positions),
            zstd_properties(),
        );
        let keys = DataFile { equality_ids: vec![1], ..fixture.write_file(r#"{"id":2}"#) };
        fixture.commit([DataFile { partition: vec![data_partition], ..data }]);
        fixture.commit([
            DataFile {
                content: DataContentType::PositionDeletes,
                partition: vec![delete_partition.clone()],
                ..positions
            },
            DataFile { content: DataContentType::EqualityDeletes, partition: vec![delete_partition], ..keys },
        ]);
        assert_eq!(fixture.read_rows("id"), expected);
    }
}

#[test]
fn bounds_that_an_import_recorded_in_the_files_unit_prune_nothing() {
    // 2023-11-14 22:13:20.
    const SECONDS: i64 = 1_700_000_000;
    for (ty, unit, ticks_per_second, skipped_count) in [
        ("timestamp", TimeUnit::Millisecond, 1_000, 0),
        ("timestamp", TimeUnit::Microsecond, 1_000_000, 1),
        ("timestamp", TimeUnit::Nanosecond, 1_000_000_000, 0),
        ("timestamp_ns", TimeUnit::Microsecond, 1_000_000, 0),
        ("timestamp_ns", TimeUnit::Nanosecond, 1_000_000_000, 1),
    ] {
        let mut fixture = TableFixture::new([field(1, "ts", ty)]);
        fixture.set_name_mapping(r#"[{"field-id":1,"names":["ts"]}]"#);
        let ticks = SECONDS * ticks_per_second;
        let schema = ArrowSchema::new(vec![ArrowField::new("ts", DataType::Timestamp(unit, None), true)]);
        let file =
            fixture.write_file_with(&parse_batch(schema, &format!(r#"{{"ts":{ticks}}}"#)), zstd_properties());
        let bound = Some(Value::Long(ticks).to_bytes());
        let metrics =
            vec![ColumnMetrics { lower_bound: bound.clone(), upper_bound: bound, ..ColumnMetrics::new(1) }];
        fixture.commit([DataFile { metrics, ..file }]);
        assert_eq!(
            fixture.read_rows("ts where ts > '2020-01-01' and ts < '2024-01-01'"),
            ["2023-11-14T22:13:20"]
        );
        assert_eq!(fixture.read_rows("ts where ts < '2020-01-01'"), [""; 0]);
        assert_eq!(
            fixture.metrics("ts where ts < '2020-01-01'").files_skipped,
            skipped_count,
            "{ty} {unit:?}"
        );
    }
}

#[test]
fn timestamp_that_java_partitions_one_period_early_is_found() {
    // Each partition value is the result of Java's `DateTimeUtil.convertMicros` or `convertNanos`.
    for (ty, transform, time, ordinal) in [
        ("timestamp", "hour", "1969-12-31T23:00:00.999999", -2),
        ("timestamp", "day", "1969-12-31T00:00:00.999999", -2),
        ("timestamp", "month", "1969-12-01T00:00:00.999999", -2),
        ("timestamp", "year", "1960-01-01T00:00:00.999999", -11),
        ("timestamp_ns", "day", "1969-12-31T00:00:00.999999999", -2),
    ] {
        let mut fixture = TableFixture::new([field(1, "ts", ty)]);
        fixture.partition_by(&[(1, transform)]);
        let file = fixture.write_file(&format!(r#"{{"ts":"{time}"}}"#));
        fixture.commit([DataFile {
            partition: vec![Some(Value::Int(ordinal))],
            metrics: Vec::new(),
            ..file
        }]);
        assert_eq!(fixture.read_rows(&format!("ts where ts = '{time}'")), [time]);
        assert_eq!(fixture.read_rows(&format!("ts where ts < '{time}'")), [""; 0]);
        assert_eq!(fixture.metrics(&format!("ts where ts > '{time}'")).files_skipped, 1);
    }
}

/// Creates a table with one map column, whose maps have these `keys` and `lengths`. The values count from 0.
fn create_map_table(key_type: Type, keys: ArrayRef, lengths: &[usize]) -> TableFixture {
    let mut fixture = TableFixture::new([Field::optional(1, "m", Type::map(2, key_type, 3, Type::Int))]);
    let schema = Arc::new(schema_to_arrow(fixture.table.metadata.current_schema()));
    let DataType::Map(entry_field, _) = schema.field(0).data_type().clone() else { panic!("not a map") };
    let DataType::Struct(pair) = entry_field.data_type().clone() else { panic!("not a struct") };
    let values = Arc::new(Int32Array::from_iter_values(0..keys.len() as i32));
    let entries = StructArray::new(pair, vec![keys, values], None);
    let offsets = OffsetBuffer::from_lengths(lengths.iter().copied());
    let maps = MapArray::new(entry_field, offsets, entries, None, false);
    let file = fixture
        .write_file_with(&RecordBatch::try_new(schema, vec![Arc::new(maps)]).unwrap(), zstd_properties());
    fixture.commit([file]);
    fixture
}

#[test]
fn a_duplicate_map_key_has_its_last_value() {
    let keys = Arc::new(StringViewArray::from(vec!["a", "b", "a", "a", "a", "b"]));
    let fixture = create_map_table(Type::String, keys, &[4, 0, 2]);
    assert_eq!(fixture.read_rows("m"), ["{b: 1, a: 3}", "{}", "{a: 4, b: 5}"]);

    let keys = Arc::new(Int64Array::from_iter_values((0..20).map(|entry| entry % 2)));
    assert_eq!(create_map_table(Type::Long, keys, &[20]).read_rows("m"), ["{0: 18, 1: 19}"]);
}

#[test]
fn struct_keys_that_differ_only_in_a_dropped_field_stay_distinct() {
    let map_of = |key_fields| [Field::optional(1, "m", Type::map(2, Type::Struct(key_fields), 3, Type::Int))];
    let key_fields = vec![field(4, "x", "int"), field(5, "y", "int")];
    let DataType::Struct(arrow_fields) = firn_spec::arrow::type_to_arrow(&Type::Struct(key_fields.clone()))
    else {
        panic!("not a struct")
    };
    let columns =
        [[1, 1, 1], [1, 2, 2]].map(|values| Arc::new(Int32Array::from(values.to_vec())) as ArrayRef);
    let keys = Arc::new(StructArray::new(arrow_fields, columns.into(), None));
    let mut fixture = create_map_table(Type::Struct(key_fields), keys, &[3]);
    assert_eq!(fixture.read_rows("m"), ["{{x: 1, y: 1}: 0, {x: 1, y: 2}: 2}"]);
    fixture.evolve(map_of(vec![field(4, "x", "int")]));
    assert!(fixture.read_rows("m")[0].starts_with("{{x: 1}: 0, "));
}
