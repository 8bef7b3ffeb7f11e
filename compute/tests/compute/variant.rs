use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, Int64Array, StringArray, StructArray};
use arrow::datatypes::Int64Type;
use arrow::util::display::array_value_to_string;
use firn_compute::variant::{self, Error, JsonBuilder, MAX_DEPTH};
use firn_spec::VariantAccess;
use parquet_variant::Variant;

use super::{create_access, parse_variants, to_json_strings};

pub(super) fn create_raw_variant(metadata: &[u8], value: &[u8]) -> StructArray {
    let column = |bytes: &[u8]| Arc::new(BinaryViewArray::from(vec![bytes])) as ArrayRef;
    StructArray::try_from(vec![("metadata", column(metadata)), ("value", column(value))]).unwrap()
}

fn get_encoded_bytes(variants: &ArrayRef) -> [&[u8]; 2] {
    [0, 1].map(|column| variants.as_struct().column(column).as_binary_view().value(0))
}

fn get_parse_error(text: &str) -> String {
    variant::from_json(&StringArray::from(vec![text])).unwrap_err().to_string()
}

#[test]
fn numbers_keep_every_digit() {
    for (text, expected) in [
        ("9223372036854775807", None),
        ("9223372036854775808", None),
        ("-99999999999999999999999999999999999999", None),
        ("0.00000000000000000000000000000000000001", None),
        ("-0.0", None),
        ("1.7976931348623157e308", None),
        ("5e-324", None),
        ("19.90", Some("19.9")),
        ("1E2", Some("100.0")),
        ("9007199254740993e0", Some("9007199254740993")),
        ("100000000000000000000000000000000000000000", Some("1e41")),
    ] {
        assert_eq!(to_json_strings(&parse_variants(&[text])), [Some(expected.unwrap_or(text).into())]);
    }
    for text in ["1e400", "1e-400", "123456789012345678901234567890123456789"] {
        assert!(get_parse_error(text).contains("quote it"), "{text}");
    }
}

#[test]
fn invalid_json_is_rejected_with_its_position() {
    for text in [
        "",
        "{",
        "[1,]",
        "{\"a\" 1}",
        "01",
        "- 1",
        "1.",
        "+1",
        "NaN",
        "tru",
        "\"\n\"",
        "\"\\",
        "\"\\ud800\"",
        "1 2",
        "{\"a\":1,\"a\":2}",
    ] {
        assert!(get_parse_error(text).contains("at character"), "{text}");
    }
    assert!(get_parse_error("[\"é\", x]").ends_with("at character 7"));
}

#[test]
fn json_builder_is_usable_after_an_error() {
    let mut builder = JsonBuilder::default();
    assert_eq!(builder.push(r#"{"lost": [1, "#).unwrap_err().row(), Some(0));
    builder.push(r#" {"b": "\u00e9\n", "a": {}} "#).unwrap();
    assert_eq!(to_json_strings(&builder.finish()), [Some(r#"{"a":{},"b":"é\n"}"#.into())]);
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(to_json_strings(&parse_variants(&[&nested(MAX_DEPTH)])), [Some(nested(MAX_DEPTH))]);
    assert!(get_parse_error(&nested(1_000_000)).contains(&format!("limit of {MAX_DEPTH}")));
}

#[test]
fn the_parquet_crate_reads_wide_objects_and_long_arrays() {
    let members: Vec<_> = (0..70_000).map(|n| format!(r#""key number {n}": {n}"#)).collect();
    let text = format!(r#"{{{}, "xs": [{}"{}"]}}"#, members.join(","), "1.5,".repeat(300), "x".repeat(64));
    let encoded = parse_variants(&[&text]);
    let [metadata, value] = get_encoded_bytes(&encoded);
    let read = Variant::try_new(metadata, value).unwrap();
    assert_eq!(read.get_object_field("key number 69999"), Some(Variant::Int32(69_999)));
    assert_eq!(
        read.get_object_field("xs").unwrap().get_list_element(300).unwrap().as_string().unwrap().len(),
        64
    );
}

#[test]
fn a_cast_follows_the_rules_of_sql() {
    for (text, ty, expected) in [
        ("3.00", "int", Some("3")),
        ("3e0", "long", Some("3")),
        ("\"12\"", "int", Some("12")),
        ("0.1", "double", Some("0.1")),
        ("7", "decimal(3, 2)", Some("7.00")),
        ("true", "string", Some("true")),
        ("\"2024-01-31T00:00:00.000000001\"", "timestamp_ns", Some("2024-01-31T00:00:00.000000001")),
        ("\"2024-01-31T00:00:00.000000001\"", "timestamp", Some("2024-01-31T00:00:00")),
        ("\"2027-01-02T10:00:00Z\"", "date", Some("2027-01-02")),
        ("1.5", "int", Some("1")),
        ("-1.9e0", "int", Some("-1")),
        ("\"1.5\"", "int", None),
        ("59.97000000000001", "decimal(9, 2)", Some("59.97")),
        ("-1.005", "decimal(9, 2)", Some("-1.01")),
        ("1.005e0", "decimal(9, 2)", Some("1.01")),
        ("1e-300", "decimal(9, 2)", Some("0.00")),
        ("\"1.005\"", "decimal(9, 2)", Some("1.01")),
        ("9.995", "decimal(3, 2)", None),
        ("16777217", "float", Some("16777216.0")),
        ("true", "int", Some("1")),
        ("5000000000", "int", None),
        ("10", "decimal(3, 2)", None),
        ("1e300", "float", None),
        ("2", "boolean", Some("true")),
        ("1", "date", None),
        ("[1]", "int", None),
    ] {
        let strict = variant::get(&parse_variants(&[text]), &create_access("$", ty));
        assert!(matches!(strict, Ok(_) | Err(Error::Cast { .. })), "{strict:?}");
        assert_eq!(
            strict.ok().map(|cast| array_value_to_string(&cast, 0).unwrap()).as_deref(),
            expected,
            "{text} as {ty}"
        );
        let lenient = variant::get(
            &parse_variants(&[text]),
            &VariantAccess { lenient: true, ..create_access("$", ty) },
        );
        assert_eq!(lenient.unwrap().is_null(0), expected.is_none());
    }
}

#[test]
fn a_fully_shredded_leaf_is_not_copied() {
    let leaf = Int64Array::from(vec![Some(1), None]);
    let wrap = |name, child| Arc::new(StructArray::try_from(vec![(name, child)]).unwrap()) as ArrayRef;
    let shredded = wrap("typed_value", wrap("a", wrap("typed_value", Arc::new(leaf.clone()))));
    let extracted = variant::get(&shredded, &create_access("$.a", "long")).unwrap();
    assert!(extracted.as_primitive::<Int64Type>().values().ptr_eq(leaf.values()));
}

#[test]
fn corrupt_bytes_are_an_error_and_never_a_panic() {
    let valid =
        parse_variants(&[r#"{"a": [1, 2.5, {"b": "text", "c": [null, 1e9]}], "d": 99999999999999999999}"#]);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut rejected_count = 0;
    for _ in 0..5000 {
        let mut parts = get_encoded_bytes(&valid).map(Vec::from);
        let part = &mut parts[rng.usize(..2)];
        let index = rng.usize(..part.len());
        if rng.u8(..5) == 0 {
            part.truncate(index)
        } else {
            part[index] = rng.u8(..)
        }
        let corrupted = create_raw_variant(&parts[0], &parts[1]);
        let is_valid = variant::validate(&corrupted).is_ok();
        let is_read = variant::get(&corrupted, &create_access("$.a[2]", "string")).is_ok()
            & variant::to_json(&corrupted).is_ok();
        assert!(is_read || !is_valid);
        rejected_count += usize::from(!is_valid);
    }
    assert!(rejected_count > 2500, "{rejected_count}");
}

#[test]
fn overlapping_elements_are_rejected() {
    let doubled = |inner: Vec<u8>, _| [vec![3, 2, 0, 0, inner.len() as u8], inner].concat();
    let error =
        variant::to_json(&create_raw_variant(&[1, 0, 0], &(0..45).fold(vec![0], doubled))).unwrap_err();
    assert!(error.to_string().contains("overlap"), "{error}");
}

#[test]
fn normalize_reencodes_nonconforming_values() {
    // {"b": 1, "a": 2} with its keys in that order, under metadata that claims to be sorted.
    let unordered = create_raw_variant(b"\x11\x02\x00\x01\x02ba", &[2, 2, 0, 1, 0, 2, 4, 12, 1, 12, 2]);
    let short_metadata = create_raw_variant(&[1, 0], &[12, 2]);
    for (nonconforming, text) in [(unordered, r#"{"a":2,"b":1}"#), (short_metadata, "2")] {
        let normalized = variant::normalize(&nonconforming).unwrap();
        let [metadata, value] = get_encoded_bytes(&normalized);
        let read = Variant::try_new(metadata, value).unwrap();
        assert_eq!(read.get_object_field("a").unwrap_or(read), Variant::Int8(2));
        assert_eq!(to_json_strings(&normalized), [Some(text.into())]);
    }
}

#[test]
fn out_of_range_values_are_rejected() {
    let time = [&[17 << 2][..], &86_400_000_000i64.to_le_bytes()].concat();
    let decimal = [&[10 << 2, 0][..], &10i128.pow(38).to_le_bytes()].concat();
    for (metadata, value, reason) in [
        (&[1, 0, 0][..], &time[..], "less than 24 hours"),
        (&[1, 0, 0], &decimal, "38 digits"),
        (&[1, 1, 0, 1, 0xff], &[0], "not UTF-8"),
    ] {
        assert!(
            variant::validate(&create_raw_variant(metadata, value)).unwrap_err().to_string().contains(reason),
            "{reason}"
        );
    }
}

#[test]
fn a_shredded_value_that_is_missing_at_the_root_is_json_null() {
    let columns: [(_, ArrayRef); 3] = [
        ("metadata", Arc::new(BinaryViewArray::from(vec![&[1u8, 0, 0][..]]))),
        ("value", Arc::new(BinaryViewArray::new_null(1))),
        ("typed_value", Arc::new(Int64Array::new_null(1))),
    ];
    assert_eq!(to_json_strings(&StructArray::try_from(columns.to_vec()).unwrap()), [Some("null".into())]);
}

#[test]
fn shred_rejects_an_array_that_is_not_an_unshredded_variant() {
    let column: ArrayRef = Arc::new(Int64Array::from(vec![1]));
    let array = StructArray::try_from(vec![("metadata", column.clone()), ("value", column)]).unwrap();
    let schema = variant::infer_shredding_schema(&[&array]);
    assert_eq!(schema, variant::ShreddingSchema::Encoded);
    assert!(matches!(variant::shred(&array, &schema), Err(Error::Layout(_))));
}
