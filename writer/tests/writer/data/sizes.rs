//! The sizes of files and row groups, and input that exceeds the memory budget.

use arrow::array::*;
use arrow::datatypes::Int64Type;
use firn_spec::{DataFile, NullOrder, SortDirection, Transform, Value};

use super::fixture::{Table, array, batch, footer};

const COLUMNS: &str = "id bigint, part bigint, key bigint, note string, tags array<string>";

fn scramble(id: i64) -> i64 {
    id.wrapping_mul(0x2545_F491_4F6C_DD1D) >> 20
}

/// Every column is a function of `id`, which counts from 0.
fn rows(ids: impl Iterator<Item = i64> + Clone, part_of: impl Fn(i64) -> i64) -> RecordBatch {
    let mut tags = ListBuilder::new(StringViewBuilder::new());
    tags.extend(ids.clone().map(|id| (id % 7 == 0).then(|| [Some(format!("the tag of row number {id}"))])));
    // Low cardinality at first, and high cardinality later.
    let note = |id: i64| (id % 5 > 0).then(|| format!("note {}", if id < 5_000 { id % 3 } else { id }));
    batch([
        ("id", array(Int64Array::from_iter_values(ids.clone()))),
        ("part", array(Int64Array::from_iter_values(ids.clone().map(part_of)))),
        ("key", array(Int64Array::from_iter_values(ids.clone().map(scramble)))),
        ("note", array(ids.map(note).collect::<StringViewArray>())),
        ("tags", array(tags.finish())),
    ])
}

fn input(count: i64, part_of: impl Fn(i64) -> i64) -> Vec<RecordBatch> {
    (0..count / 1_000).map(|batch| rows(batch * 1_000..(batch + 1) * 1_000, &part_of)).collect()
}

#[track_caller]
fn assert_contains_rows(table: &Table, files: &[DataFile], ids: &[i64]) {
    let (read, expected) = (table.read(files), rows(ids.iter().copied(), |_| 0));
    assert!(read.column(0).as_primitive::<Int64Type>().values() == ids);
    assert!(read.column(3) == expected.column(3));
    assert!(read.column(4).as_list::<i32>().iter().eq(expected.column(4).as_list::<i32>().iter()));
}

#[tokio::test]
async fn an_empty_input_writes_no_file() {
    let table = Table::new(COLUMNS);
    assert!(table.write([rows(0..0, |_| 0)]).await.is_empty() && table.files_on_disk().is_empty());
}

#[tokio::test]
async fn files_approach_the_target_size_and_keep_the_rows_in_order() {
    let table = Table::new(COLUMNS).with("write.target-file-size-bytes", "150000");
    let files = table.write(input(60_000, |_| 0)).await;
    let sizes: Vec<_> = files.iter().map(|file| file.file_size_in_bytes).collect();
    assert!(
        sizes.len() > 2 && sizes[..sizes.len() - 1].iter().all(|size| (100_000..160_000).contains(size)),
        "{sizes:?}"
    );
    assert_contains_rows(&table, &files, &Vec::from_iter(0..60_000));
    for file in &files {
        assert_eq!(std::fs::metadata(&file.path).unwrap().len() as i64, file.file_size_in_bytes);
        let starts: Vec<_> =
            footer(file).row_groups().iter().map(|group| group.column(0).byte_range().0 as i64).collect();
        assert_eq!(file.split_offsets, starts);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn shuffled_rows_beyond_the_budget_produce_one_file_per_partition() {
    let part_of = |id| scramble(id).rem_euclid(50);
    let table = Table::new(COLUMNS).partitioned("part", Transform::Identity).with_budget(1 << 20);
    let files = table.write(input(80_000, part_of)).await;
    assert_eq!(files.len(), 50);
    for file in files.chunks(1) {
        let ids: Vec<_> =
            (0..80_000).filter(|id| Some(Value::Long(part_of(*id))) == file[0].partition[0]).collect();
        assert_contains_rows(&table, file, &ids);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn large_and_small_partitions_mix_in_any_order() {
    // Twenty large partitions follow each other, interleaved with a few rows of a small one.
    let part_of = |id| if id % 100 == 0 { -1 } else { id / 4_000 };
    let table = Table::new(COLUMNS).partitioned("part", Transform::Identity).with_budget(1 << 19);
    let files = table.write(input(80_000, part_of)).await;
    assert!(files.len() <= 2 * 21, "{}", files.len());
    for part in -1..20 {
        let partition_ids: Vec<_> =
            files.iter().filter(|file| file.partition == [Some(Value::Long(part))]).cloned().collect();
        assert_contains_rows(
            &table,
            &partition_ids,
            &(0..80_000).filter(|id| part_of(*id) == part).collect::<Vec<_>>(),
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_beyond_the_budget_are_sorted_across_all_their_files() {
    for budget in [1 << 20, 1 << 28] {
        let table = Table::new(COLUMNS)
            .sorted("key", Transform::Identity, SortDirection::Desc, NullOrder::NullsLast)
            .with("write.target-file-size-bytes", "300000")
            .with_budget(budget);
        let files = table.write(input(60_000, |_| 0)).await;
        let mut ids = Vec::from_iter(0..60_000);
        ids.sort_by_key(|id| -scramble(*id));
        assert!(files.len() > 1);
        assert_contains_rows(&table, &files, &ids);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_few_partitions_beyond_the_budget_write_short_row_groups_to_one_file_each() {
    let table =
        Table::new("part int, s string").partitioned("part", Transform::Identity).with_budget(16 << 20);
    let texts = array(StringViewArray::from_iter_values((0..1_000).map(|row| format!("{row:01000}"))));
    let rows =
        batch([("part", array(Int32Array::from_iter_values((0..1_000).map(|row| row % 10)))), ("s", texts)]);
    let files = table.write(vec![rows; 19]).await;
    // Each has less than a full row group, which is an eighth of the budget.
    let summaries: Vec<_> = files.iter().map(|file| (file.record_count, file.split_offsets.len())).collect();
    assert_eq!(summaries, [(1_900, 2); 10]);
}

#[tokio::test]
async fn a_row_larger_than_the_budget_is_written() {
    let table = Table::new("s string").with_budget(0);
    let large = array(StringViewArray::from_iter_values(["x".repeat(100_000), "y".into()]));
    assert!(table.read(&table.write([batch([("s", large.clone())])]).await).column(0) == &large);
}
