use firn_compute::variant::{encode_bounds, find_path_outside_bounds, prune};
use firn_spec::{ColumnMetrics, DataFile, Field, Names, Predicate, Schema, Type, Value};
use parquet_variant::Variant;

use super::{create_access, parse_variants};

fn create_file_with_bounds(path: &str, ty: &str, lower: Value, upper: Value) -> DataFile {
    let [lower_bound, upper_bound] =
        [lower, upper].map(|bound| encode_bounds([(&create_access(path, ty), &bound)]));
    DataFile {
        metrics: vec![ColumnMetrics { lower_bound, upper_bound, ..ColumnMetrics::new(1) }],
        ..DataFile::default()
    }
}

fn is_pruned(file: &DataFile, filter: &str) -> bool {
    let schema = Schema::new(vec![Field::optional(1, "v", Type::Variant)]);
    prune(&firn_spec::sql::parse_filter(filter).unwrap().bind(&Names::new(&schema)).unwrap(), file)
        == Predicate::Never
}

#[test]
fn bounds_are_metadata_then_an_object_of_normalized_paths() {
    let bytes = encode_bounds([(&create_access(r"$.user['it\'s']", "long"), &Value::Long(7))]).unwrap();
    let key = r"$['user']['it\'s']";
    let (metadata, value) = bytes.split_at(4 + key.len());
    assert_eq!(Variant::try_new(metadata, value).unwrap().get_object_field(key), Some(Variant::Int64(7)));
}

#[test]
fn bounds_do_not_prune_nulls_other_paths_or_order_changing_casts() {
    let file = create_file_with_bounds("$.a", "long", Value::Long(9), Value::Long(10));
    assert!(is_pruned(&file, "v:a::int > 10") && is_pruned(&file, "v:a::double < 8.5"));
    for filter in
        ["v:a::int = 10", "v:a::int is null", "v:b::int = 1", "v:a[0]::int = 1", "v:a::string < '9'"]
    {
        assert!(!is_pruned(&file, filter), "{filter}");
    }
}

#[test]
fn nan_lies_outside_the_bounds_of_doubles() {
    let file = create_file_with_bounds("$.a", "double", Value::Double(1.0), Value::Double(2.0));
    assert!(!is_pruned(&file, "v:a::double > 5") && is_pruned(&file, "v:a::double < 0"));
}

#[test]
fn string_bound_may_be_truncated_without_rounding_or_describe_an_array() {
    let file = create_file_with_bounds(
        "$.a",
        "string",
        Value::String("a".into()),
        Value::String("abcdefghijklmnop".into()),
    );
    assert!(is_pruned(&file, "v:a::string = 'b'"));
    assert!(!is_pruned(&file, "v:a::string = 'abcdefghijklmnopq'"));
    assert!(!is_pruned(&file, r#"v:a::string = '["a"]'"#));
}

#[test]
fn a_value_outside_its_bounds_is_found() {
    let file = create_file_with_bounds("$.a", "long", Value::Long(1), Value::Long(2));
    let find_violation = |text| {
        find_path_outside_bounds(&parse_variants(&[r#"{"a": 1}"#, r#"{"a": null}"#, text]), &file.metrics[0])
            .unwrap()
    };
    assert_eq!(find_violation("{}"), None);
    assert_eq!(
        [find_violation(r#"{"a": 3}"#), find_violation(r#"{"a": "1"}"#)],
        [Some("$['a']".into()), Some("$['a']".into())]
    );
}
