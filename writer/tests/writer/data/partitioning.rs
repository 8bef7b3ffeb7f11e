//! Partitioning, and sorting within partitions.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field};
use firn_reader::value_at;
use firn_spec::NullOrder::{NullsFirst, NullsLast};
use firn_spec::SortDirection::{Asc, Desc};
use firn_spec::Transform::{self, *};
use firn_spec::{Partition, Value};
use firn_writer::Error;
use firn_writer::data::DataError;

use super::fixture::{Table, array, batch, format_values, text};

async fn partitions(ty: &str, transform: Transform, values: ArrayRef) -> Vec<(Option<Value>, i64)> {
    let files =
        Table::new(&format!("c {ty}")).partitioned("c", transform).write([batch([("c", values)])]).await;
    files.into_iter().map(|file| (file.partition[0].clone(), file.record_count)).collect()
}

#[tokio::test]
async fn buckets_follow_the_hashes_in_the_spec() {
    for (ty, value, hash) in [
        ("int", "34", 2_017_239_379),
        ("bigint", "34", 2_017_239_379),
        ("decimal(4, 2)", "14.20", -500_754_589),
        ("date", "2017-11-16", -653_330_422),
        ("time", "22:31:08", -662_762_989),
        ("timestamp", "2017-11-16T22:31:08.000001", -1_207_196_810),
        ("timestamp_ns", "2017-11-16T22:31:08.000001001", -1_207_196_810),
        ("string", "iceberg", 1_210_000_089),
        ("uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1_488_055_340),
    ] {
        assert_eq!(
            partitions(ty, Bucket(1000), text(&[value])).await,
            [(Some(Value::Int((hash & i32::MAX) % 1000)), 1)],
            "{ty}"
        );
    }
}

#[tokio::test]
async fn times_before_1970_are_floored() {
    for ty in ["timestamptz", "timestamp_ns"] {
        for transform in [Hour, Day, Month, Year] {
            let values =
                text(&["1969-12-31 23:59:59.999999", "1970-01-01 00:00:00", "NULL", "1969-12-31 23:00:00"]);
            let expected = [(Some(Value::Int(-1)), 2), (Some(Value::Int(0)), 1), (None, 1)];
            assert_eq!(partitions(ty, transform, values).await, expected);
        }
    }
}

#[tokio::test]
async fn every_row_is_in_the_one_file_of_its_partition() {
    let random = &mut fastrand::Rng::with_seed(3);
    let mut numbers = |largest: i64| {
        let mut number = || (random.u8(..10) > 0).then(|| random.i64(-largest..largest));
        (0..300).map(|_| number()).collect::<Int64Array>()
    };
    let words = array(numbers(30).iter().map(|n| n.map(|n| format!("é{n}"))).collect::<StringArray>());
    let days = array(numbers(900).iter().map(|n| n.map(|n| n as i32)).collect::<Date32Array>());
    let micros = array(numbers(1 << 36).reinterpret_cast::<arrow::datatypes::TimestampMicrosecondType>());
    let boundary_values = array(Int64Array::from(vec![i64::MIN, i64::MAX, i64::MIN + 1]));
    for (ty, values, transforms) in [
        ("int", array(numbers(20)), vec![Identity, Bucket(5), Truncate(7), Void]),
        ("bigint", boundary_values, vec![Identity, Truncate(10)]),
        ("decimal(20, 1)", array(numbers(20)), vec![Identity, Bucket(5), Truncate(70)]),
        ("string", words.clone(), vec![Identity, Bucket(5), Truncate(2)]),
        ("binary", words, vec![Bucket(5), Truncate(3)]),
        ("date", days, vec![Bucket(5), Month, Year]),
        ("timestamp", micros, vec![Bucket(5), Hour, Day]),
    ] {
        for transform in transforms {
            let table = Table::new(&format!("c {ty}")).partitioned("c", transform.clone());
            let files = table.write([batch([("c", values.clone())])]).await;
            assert_eq!(files.iter().map(|file| &file.partition).collect::<HashSet<_>>().len(), files.len());
            assert_eq!(table.read(&files).num_rows(), values.len());
            let source = &table.definition.schema.fields()[0].ty;
            for file in files.chunks(1) {
                let rows = table.read(file);
                let partition =
                    |row| value_at(rows.column(0), row).and_then(|value| transform.apply(&value, source));
                assert!(
                    (0..rows.num_rows()).all(|row| partition(row) == file[0].partition[0]),
                    "{transform} of {ty}"
                );
            }
        }
    }
}

#[tokio::test]
async fn the_two_zeros_are_two_partitions_and_all_nans_are_one() {
    let values = array(Float64Array::from(vec![0.0, -0.0, f64::NAN, -f64::NAN]));
    let expected =
        [(0.0, 1), (-0.0, 1), (f64::NAN, 2)].map(|(value, rows)| (Some(Value::Double(value)), rows));
    assert_eq!(partitions("double", Identity, values).await, expected);
}

#[tokio::test]
async fn a_source_under_a_null_struct_is_null() {
    let child = Arc::new(Field::new("n", DataType::Int32, false));
    let values = vec![array(Int32Array::from(vec![0, 0, 0]))];
    let parent =
        StructArray::new(vec![child].into(), values, Some(NullBuffer::from(vec![true, false, true])));
    let table = Table::new("t string, s struct<n: int not null>")
        .partitioned("s.n", Identity)
        .partitioned("t", Identity);
    let files = table.write([batch([("s", array(parent)), ("t", text(&["", "", "NULL"]))])]).await;
    let (zero, empty) = (Some(Value::Int(0)), Some(Value::String(String::new())));
    let expected: [Partition; 3] = [vec![zero.clone(), empty.clone()], vec![None, empty], vec![zero, None]];
    assert_eq!(files.into_iter().map(|file| file.partition).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_partition_value_is_escaped_once_and_cannot_leave_its_directory() {
    let table = Table::new("c string").partitioned("c", Identity);
    let file = table.write_one(batch([("c", text(&["../a b#%20"]))])).await;
    assert!(file.path.contains("/data/p0=..%2Fa%20b%23%2520/"), "{}", file.path);
    assert_eq!(table.files_on_disk(), [std::path::PathBuf::from(&file.path)]);
}

#[tokio::test]
async fn no_partition_name_or_value_escapes_the_data_directory() {
    let long = "../".repeat(200);
    let texts =
        ["..", ".", "/", "/etc/x", "..\\..", "%2e%2e%2f", "a\0b", "\n\u{1b}[2J", "'\"`", "?x#y", "", &long];
    for name in ["..", "../..", "/", "%2F", "a\nb"] {
        let mut table = Table::new("c string").partitioned("c", Identity);
        table.definition.spec.fields[0].name = name.into();
        let files = table.write([batch([("c", text(&texts))])]).await;
        let data = table.directory.path().join("data").canonicalize().unwrap();
        for file in &files {
            let path = std::path::Path::new(&file.path);
            assert_eq!(path.canonicalize().unwrap().ancestors().nth(2), Some(&*data), "{path:?}");
            assert!(
                file.path.bytes().all(|byte| byte.is_ascii_graphic() && !b"'\"\\?#".contains(&byte)),
                "{path:?}"
            );
        }
        assert_eq!((files.len(), table.files_on_disk().len()), (texts.len(), texts.len()));
    }
}

#[tokio::test]
async fn an_invalid_partition_spec_is_rejected() {
    let unknown = Table::new("c int").partitioned("c", Unknown("zorder".into()));
    assert!(matches!(unknown.try_write([]).await, Err(Error::Data(DataError::UnknownTransform(_)))));
    let out_of_range = batch([("c", array(TimestampMicrosecondArray::from(vec![i64::MAX])))]);
    let error = Table::new("c timestamp").partitioned("c", Hour).try_write([out_of_range]).await;
    assert!(matches!(error, Err(Error::Compute(firn_compute::Error::TransformOutOfRange { .. }))));
}

#[tokio::test]
async fn floats_sort_in_the_order_of_the_spec() {
    let table = Table::new("d double").sorted("d", Identity, Asc, NullsLast);
    let values = [Some(-f64::NAN), None, Some(0.0), Some(f64::INFINITY), Some(-0.0), Some(-1.0)];
    let file = table.write_one(batch([("d", array(Float64Array::from(values.to_vec())))])).await;
    assert_eq!(file.sort_order_id, Some(1));
    assert_eq!(format_values(table.read(&[file]).column(0)), ["-1.0", "-0.0", "0.0", "inf", "NaN", "NULL"]);
}

#[tokio::test]
async fn sort_keys_are_transformed_and_ties_keep_their_order() {
    let table = Table::new("n int, s string")
        .sorted("n", Truncate(10), Desc, NullsFirst)
        .sorted("s", Identity, Asc, NullsFirst);
    let (first, second) = ("the same for over sixteen bytes: 1", "the same for over sixteen bytes: 2");
    let rows = batch([
        ("n", text(&["5", "19", "11", "NULL", "15"])),
        ("s", text(&[first, second, first, first, first])),
    ]);
    assert_eq!(
        format_values(table.read(&table.write([rows]).await).column(0)),
        ["NULL", "11", "15", "19", "5"]
    );
}

#[tokio::test]
async fn files_do_not_record_an_ignored_sort_order() {
    let table = Table::new("n int").sorted("n", Unknown("zorder".into()), Asc, NullsFirst);
    assert_eq!(table.write_one(batch([("n", text(&["2", "1"]))])).await.sort_order_id, Some(0));
}
