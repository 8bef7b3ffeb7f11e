use firn_spec::{PartitionField, PartitionSpec, Transform, Type, Value, hash_value};

use crate::{ty, value};

fn apply(transform: &str, text: &str, type_name: &str) -> Value {
    Transform::from(transform.to_owned()).apply(&value(text, type_name), &ty(type_name)).unwrap()
}

#[test]
fn hashes_are_those_of_the_specs_appendix_b() {
    for (type_name, text, hash) in [
        ("int", "34", 2017239379),
        ("long", "34", 2017239379),
        ("decimal(9,2)", "14.20", -500754589),
        ("date", "2017-11-16", -653330422),
        ("time", "22:31:08", -662762989),
        ("timestamp", "2017-11-16T22:31:08", -2047944441),
        ("timestamp", "2017-11-16T22:31:08.000001", -1207196810),
        ("timestamptz", "2017-11-16T14:31:08-08:00", -2047944441),
        ("timestamptz", "2017-11-16T14:31:08.000001-08:00", -1207196810),
        ("timestamp_ns", "2017-11-16T22:31:08", -2047944441),
        ("timestamp_ns", "2017-11-16T22:31:08.000001001", -1207196810),
        ("timestamptz_ns", "2017-11-16T14:31:08.000001001-08:00", -1207196810),
        ("string", "iceberg", 1210000089),
        ("uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340),
        ("fixed[4]", "00010203", -188683207),
        ("binary", "00010203", -188683207),
    ] {
        assert_eq!(hash_value(&value(text, type_name), &ty(type_name)), Some(hash), "{type_name} {text}");
        assert_eq!(apply("bucket[16]", text, type_name), Value::Int((hash & i32::MAX) % 16));
    }
}

#[test]
fn nanoseconds_before_1970_are_floored_to_microseconds_for_hashing() {
    assert_eq!(
        hash_value(&Value::Long(-1), &Type::TimestampNs),
        hash_value(&Value::Long(-1), &Type::Timestamp)
    );
}

#[test]
fn truncation_follows_the_specs_examples() {
    for (transform, type_name, text, truncated) in [
        ("truncate[10]", "int", "1", "0"),
        ("truncate[10]", "int", "-1", "-10"),
        ("truncate[10]", "long", "-1", "-10"),
        ("truncate[50]", "decimal(9,2)", "10.65", "10.50"),
        ("truncate[3]", "string", "iceberg", "ice"),
        ("truncate[2]", "string", "日本語", "日本"),
        ("truncate[3]", "binary", "0102030405", "010203"),
    ] {
        assert_eq!(apply(transform, text, type_name), value(truncated, type_name));
    }
}

#[test]
fn time_transforms_round_down_in_utc() {
    for type_name in ["timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns"] {
        let of = |text| ["year", "month", "day", "hour"].map(|transform| apply(transform, text, type_name));
        assert_eq!(of("1969-12-31T23:59:59.999999"), [-1; 4].map(Value::Int));
        assert_eq!(of("2017-11-16T22:31:08"), [47, 574, 17486, 419686].map(Value::Int));
    }
    assert_eq!(apply("day", "1970-01-01T01:00:00+02:00", "timestamptz"), Value::Int(-1));
    assert_eq!(apply("month", "1600-02-29", "date"), Value::Int(-370 * 12 + 1));
}

#[test]
fn a_transform_applies_only_to_the_types_that_the_spec_lists() {
    for (transform, type_name) in [
        ("hour", "date"),
        ("bucket[2]", "double"),
        ("truncate[2]", "uuid"),
        ("identity", "geometry"),
        ("identity", "variant"),
        ("zorder", "int"),
    ] {
        assert_eq!(
            Transform::from(transform.to_owned()).result_type(&ty(type_name)),
            None,
            "{transform} {type_name}"
        );
    }
}

#[test]
fn partition_directories_escape_names_and_values_once() {
    let spec = PartitionSpec::new(vec![
        PartitionField::new(1, 1000, "a/b", Transform::Identity),
        PartitionField::new(2, 1001, "m", Transform::Month),
        PartitionField::new(3, 1002, "n", Transform::Identity),
    ]);
    let partition = [Some(Value::String("../50% #1".into())), Some(Value::Int(-1)), None];
    let directory = spec.directory(&partition, &[Type::String, Type::Int, Type::Int]);
    assert_eq!(directory, "a%2Fb=..%2F50%25%20%231/m=1969-12/n=null");
    let long = spec.directory(&[Some(Value::String("é".repeat(500)))], &[Type::String]);
    assert!(long.len() < 255);
}
