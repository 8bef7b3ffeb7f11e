//! For every encoding, the parquet crate reads the same values back, and the statistics are correct.

use arrow::array::*;
use arrow::compute::{max, min};
use arrow::datatypes::Int64Type;
use fastrand::Rng;
use firn_writer::conform::Conformer;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::page_index::column_index::ColumnIndexMetaData;

use super::fixture::{Table, array, batch, footer};

/// Numbers with a random cardinality, range, run length and null fraction.
fn numbers(random: &mut Rng, rows: usize) -> Vec<Option<i64>> {
    let distinct = 1i64 << random.u32(0..13);
    let (spread, longest_run) =
        ([1, 3, i64::MAX / 4096][random.usize(..3)], [1, 1, 9, 400][random.usize(..4)]);
    let nulls = [0, 0, 5, 95, 100][random.usize(..5)];
    let mut values = Vec::new();
    while values.len() < rows {
        let value = (random.u8(..100) >= nulls)
            .then(|| (random.i64(..distinct).rem_euclid(distinct) - distinct / 2) * spread);
        values.extend(std::iter::repeat_n(value, random.usize(1..=longest_run)));
    }
    values.truncate(rows);
    values
}

#[tokio::test]
async fn random_columns_are_read_back_unchanged() {
    const COLUMNS: &str = "l bigint, i int, f float, d double, m decimal(18, 0), w decimal(30, 0), s string, b binary, \
        t boolean, xs array<string>";
    for seed in 0..40 {
        let random = &mut Rng::with_seed(seed);
        let table = Table::new(COLUMNS)
            .with(
                "write.parquet.compression-codec",
                ["zstd", "snappy", "uncompressed", "gzip", "lz4"][seed as usize % 5],
            )
            .with("write.parquet.page-row-limit", ["7", "333", "20000"][random.usize(..3)])
            .with("write.parquet.row-group-limit", ["1000", "1000000"][random.usize(..2)])
            .with_budget([1 << 16, 1 << 28][random.usize(..2)]);
        let mut random_batch = || {
            let rows = random.usize(1..1_500);
            let mut next = || numbers(random, rows).into_iter();
            let word = |n: i64| format!("{n}é").repeat(n.rem_euclid(4) as usize);
            let mut lists = ListBuilder::new(StringViewBuilder::new());
            lists.extend(
                next().map(|n| n.map(|n| (0..n.rem_euclid(3)).map(move |i| (i > 0).then(|| word(n))))),
            );
            batch([
                ("l", array(next().collect::<Int64Array>())),
                ("i", array(next().map(|n| n.map(|n| n as i32)).collect::<Int32Array>())),
                ("f", array(next().map(|n| n.map(|n| f32::from_bits(n as u32))).collect::<Float32Array>())),
                ("d", array(next().map(|n| n.map(|n| n as f64 / 8.0)).collect::<Float64Array>())),
                ("m", array(next().map(|n| n.map(|n| n / 10)).collect::<Int64Array>())),
                ("w", array(next().collect::<Int64Array>())),
                ("s", array(next().map(|n| n.map(word)).collect::<StringArray>())),
                ("b", array(next().map(|n| n.map(i64::to_be_bytes)).collect::<BinaryArray>())),
                ("t", array(next().map(|n| n.map(|n| n > 0)).collect::<BooleanArray>())),
                ("xs", array(lists.finish())),
            ])
        };
        let batches: Vec<_> = (0..3).map(|_| random_batch()).collect();
        let file_bytes = arrow::compute::concat_batches(&batches[0].schema(), &batches).unwrap();
        let expected = Conformer::of_schema(&table.definition.schema).conform(&file_bytes).unwrap();
        let read = table.read(&table.write(batches).await);
        for (index, column) in read.columns().iter().enumerate() {
            assert!(column == expected.column(index), "seed {seed}, column {index}");
        }
    }
}

#[tokio::test]
async fn dictionaries_of_every_width_are_read_back_unchanged() {
    for width in [1, 2, 7, 8, 9, 15, 16, 17, 18] {
        let distinct = (1 << (width - 1)) + 1;
        let values = array(Int32Array::from_iter_values((0..2 * distinct + 3).map(|row| row % distinct)));
        let table = Table::new("n int not null")
            .with("write.parquet.row-group-limit", "1000000")
            .with("write.parquet.compression-codec", "uncompressed");
        let file = table.write_one(batch([("n", values.clone())])).await;
        assert!(footer(&file).row_group(0).column(0).dictionary_page_offset().is_some(), "{width}");
        assert!(table.read(&[file]).column(0) == &values, "{width}");
    }
}

#[tokio::test]
async fn a_changed_bit_in_any_page_fails_its_checksum() {
    let values = array(Int64Array::from_iter_values((0..200).map(|row| row % 9)));
    for (codec, version) in [("uncompressed", "v1"), ("uncompressed", "v2"), ("zstd", "v1"), ("gzip", "v1")] {
        let table = Table::new("n bigint, wide decimal(30, 0)")
            .with("write.parquet.compression-codec", codec)
            .with("write.parquet.page-version", version)
            .with("write.parquet.page-row-limit", "100");
        let file = table.write_one(batch([("n", values.clone()), ("wide", values.clone())])).await;
        let (footer, bytes) = (footer(&file), std::fs::read(&file.path).unwrap());
        let mut ends = Vec::new();
        for (index, chunk) in footer.row_group(0).columns().iter().enumerate() {
            let pages = footer.page_index().unwrap().offset_index(0, index).unwrap().page_locations();
            ends.extend(pages.iter().map(|page| page.offset + i64::from(page.compressed_page_size)));
            ends.extend(chunk.dictionary_page_offset().map(|_| chunk.data_page_offset()));
        }
        assert!(ends.len() >= 3);
        for end in ends {
            let mut corrupt = bytes.clone();
            corrupt[end as usize - 1] ^= 1;
            let reader = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(corrupt)).unwrap();
            let error = reader.build().unwrap().next().unwrap().unwrap_err();
            assert!(error.to_string().contains("checksum"), "{codec} {version}: {error}");
        }
    }
}

#[tokio::test]
async fn the_page_index_has_the_bounds_and_null_count_of_each_page() {
    for seed in 0..20 {
        let values = Int64Array::from(numbers(&mut Rng::with_seed(seed), 1_000));
        let table = Table::new("n bigint").with("write.parquet.page-row-limit", "100");
        let footer = footer(&table.write_one(batch([("n", array(values.clone()))])).await);
        let file_bytes = footer.page_index().unwrap().column_index(0, 0).unwrap();
        let ColumnIndexMetaData::INT64(index) = file_bytes else { panic!("{file_bytes:?}") };
        assert_eq!(file_bytes.num_pages(), 10);
        for page in 0..10 {
            let rows = values.slice(page * 100, 100);
            let expected = (min::<Int64Type>(&rows), max(&rows), Some(rows.null_count() as i64));
            assert_eq!(
                (index.min_value(page).copied(), index.max_value(page).copied(), file_bytes.null_count(page)),
                expected
            );
        }
    }
}
