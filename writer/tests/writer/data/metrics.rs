//! The column metrics of a manifest entry. Expected bytes are from the spec's Appendix D.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, Int32Type};
use firn_spec::{ColumnMetrics, NullOrder, SortDirection, Transform};

use super::fixture::{Table, array, batch, text};

/// The metrics of one column, which must be the same through both encoders and any number of row groups.
async fn compute_metrics(ty: &str, values: ArrayRef, mode: &str) -> ColumnMetrics {
    let mut all = Vec::new();
    for (codec, group_rows) in [("zstd", "1000"), ("zstd", "1"), ("gzip", "1000"), ("gzip", "1")] {
        let table = Table::new(&format!("c {ty}"))
            .with("write.metadata.metrics.default", mode)
            .with("write.parquet.compression-codec", codec)
            .with("write.parquet.row-group-limit", group_rows);
        let file = table.write_one(batch([("c", values.clone())])).await;
        assert!(table.metrics(&file, "c").size.unwrap() > 0);
        all.push(ColumnMetrics { size: None, ..table.metrics(&file, "c").clone() });
    }
    assert!(all.iter().all(|metrics| *metrics == all[0]), "{all:?}");
    all.remove(0)
}

async fn bounds(ty: &str, values: &[&str], mode: &str) -> (Option<Vec<u8>>, Option<Vec<u8>>) {
    let metrics = compute_metrics(ty, text(values), mode).await;
    (metrics.lower_bound, metrics.upper_bound)
}

fn both(lower: impl AsRef<[u8]>, upper: impl AsRef<[u8]>) -> (Option<Vec<u8>>, Option<Vec<u8>>) {
    (Some(lower.as_ref().into()), Some(upper.as_ref().into()))
}

#[tokio::test]
async fn bounds_cover_every_row_group_though_one_is_all_null() {
    let metrics = compute_metrics("bigint", text(&["5", "NULL", "-7", "9", "0"]), "full").await;
    assert_eq!((metrics.value_count, metrics.null_count, metrics.nan_count), (Some(5), Some(1), None));
    assert_eq!((metrics.lower_bound, metrics.upper_bound), both((-7i64).to_le_bytes(), 9i64.to_le_bytes()));
    assert_eq!(bounds("bigint", &["NULL"], "full").await, (None, None));
}

#[tokio::test]
async fn nans_are_counted_and_excluded_from_bounds() {
    let values = array(Float64Array::from(vec![Some(f64::NAN), Some(1.0), None, Some(-f64::NAN)]));
    let metrics = compute_metrics("double", values, "full").await;
    assert_eq!((metrics.null_count, metrics.nan_count), (Some(1), Some(2)));
    assert_eq!((metrics.lower_bound, metrics.upper_bound), both(1f64.to_le_bytes(), 1f64.to_le_bytes()));
    assert_eq!(bounds("float", &["NaN"], "full").await, (None, None));
    assert_eq!(compute_metrics("float", text(&["1", "NULL"]), "full").await.nan_count, Some(0));
}

#[tokio::test]
async fn negative_zero_precedes_zero_in_bounds() {
    let (negative, positive) = ((-0f32).to_le_bytes(), 0f32.to_le_bytes());
    assert_eq!(bounds("float", &["0", "-0"], "full").await, both(negative, positive));
    assert_eq!(bounds("float", &["0"], "full").await, both(positive, positive));
    assert_eq!(bounds("float", &["-0"], "full").await, both(negative, negative));
}

#[tokio::test]
async fn a_truncated_upper_bound_is_rounded_up() {
    assert_eq!(bounds("string", &["abcd", "ab"], "truncate(3)").await, both("ab", "abd"));
    assert_eq!(bounds("string", &["a\u{D7FF}z"], "truncate(2)").await, both("a\u{D7FF}", "a\u{E000}"));
    assert_eq!(bounds("string", &["\u{10FFFF}z"], "truncate(1)").await, (Some("\u{10FFFF}".into()), None));
    let long = "😀".repeat(500);
    assert_eq!(
        bounds("string", &[&long], "truncate(200)").await,
        both("😀".repeat(200), "😀".repeat(199) + "😁")
    );
    assert_eq!(bounds("string", &[&long], "full").await, both(&long, &long));
    let bytes =
        compute_metrics("binary", array(BinaryArray::from(vec![&[1, 0xFF, 7][..]])), "truncate(2)").await;
    assert_eq!((bytes.lower_bound, bytes.upper_bound), both([1, 0xFF], [2]));
}

#[tokio::test]
async fn text_is_ordered_by_its_utf8_bytes() {
    assert_eq!(bounds("string", &["\u{10000}", "\u{FFFF}"], "full").await, both("\u{FFFF}", "\u{10000}"));
    assert_eq!(bounds("string", &["a\0", "", "a"], "full").await, both("", "a\0"));
}

#[tokio::test]
async fn decimal_bounds_are_the_shortest_big_endian_twos_complement() {
    for ty in ["decimal(9, 2)", "decimal(18, 2)", "decimal(38, 2)"] {
        assert_eq!(
            bounds(ty, &["-1.28", "0", "1.28"], "truncate(1)").await,
            both([0x80], [0x00, 0x80]),
            "{ty}"
        );
    }
}

#[tokio::test]
async fn uuid_bounds_are_never_truncated() {
    let (low, high) = ("80".repeat(16), "f0".repeat(16));
    assert_eq!(bounds("uuid", &[&high, &low], "truncate(2)").await, both([0x80; 16], [0xF0; 16]));
}

#[tokio::test]
async fn bounds_keep_nanoseconds() {
    let instants = ["1969-12-31 23:59:59.999999999", "1970-01-01 00:00:00.0000001"];
    assert_eq!(
        bounds("timestamp_ns", &instants, "full").await,
        both((-1i64).to_le_bytes(), 100i64.to_le_bytes())
    );
}

#[tokio::test]
async fn a_null_parent_counts_as_a_null_of_its_required_child() {
    let child = Arc::new(Field::new("d", DataType::Float64, false));
    let values = vec![array(Float64Array::from(vec![1.0, 99.0]))];
    let parent = StructArray::new(vec![child].into(), values, Some(NullBuffer::from(vec![true, false])));
    let table = Table::new("s struct<d: double not null>");
    let file = table.write_one(batch([("s", array(parent))])).await;
    let metrics = table.metrics(&file, "s.d");
    assert_eq!((metrics.value_count, metrics.null_count), (Some(2), Some(1)));
    assert_eq!(metrics.upper_bound, Some(1f64.to_le_bytes().into()));
}

#[tokio::test]
async fn an_element_of_a_list_has_only_a_size() {
    let table = Table::new("xs array<int>");
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1)]), Some(vec![])]);
    let file = table.write_one(batch([("xs", array(list))])).await;
    let metrics = table.metrics(&file, "xs.element");
    assert!(metrics.size.is_some());
    assert_eq!(ColumnMetrics { size: None, ..metrics.clone() }, ColumnMetrics::new(table.id("xs.element")));
}

#[tokio::test]
async fn a_column_without_statistics_has_unknown_metrics_and_not_zeros() {
    let table = Table::new("d double").with("write.parquet.stats-enabled.column.d", "false");
    let file = table.write_one(batch([("d", text(&["NULL", "NaN", "1"]))])).await;
    let metrics = table.metrics(&file, "d");
    assert_eq!((metrics.null_count, metrics.nan_count, &metrics.lower_bound), (None, None, &None));
}

#[tokio::test]
async fn modes_apply_by_column_and_sort_keys_keep_their_bounds() {
    let table = Table::new("quiet int, counted int, sorted int, secret int")
        .sorted("sorted", Transform::Identity, SortDirection::Asc, NullOrder::NullsFirst)
        .sorted("secret", Transform::Identity, SortDirection::Asc, NullOrder::NullsFirst)
        .with("write.metadata.metrics.default", "none")
        .with("write.metadata.metrics.column.counted", "Counts")
        .with("write.metadata.metrics.column.secret", "none");
    let file = table
        .write_one(batch(["quiet", "counted", "sorted", "secret"].map(|name| (name, text(&["1"])))))
        .await;
    let recorded: Vec<_> = file
        .metrics
        .iter()
        .map(|column_metrics| {
            (column_metrics.field_id, column_metrics.null_count, column_metrics.lower_bound.is_some())
        })
        .collect();
    assert_eq!(recorded, [(2, Some(0), false), (3, Some(0), true)]);
}

#[tokio::test]
async fn only_the_first_hundred_columns_of_a_wide_table_get_metrics_by_default() {
    let columns: Vec<_> = (0..120).map(|n| format!("c{n} int")).collect();
    let file = Table::new(&columns.join(", ")).write_one(batch([("c0", text(&["1"]))])).await;
    assert_eq!(
        file.metrics.iter().map(|metrics| metrics.field_id).collect::<Vec<_>>(),
        Vec::from_iter(1..=100)
    );
}
