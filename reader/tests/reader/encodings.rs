//! Randomized round trips: the reader returns the rows that the parquet crate wrote, in every encoding.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, concat_batches, filter_record_batch};
use arrow::datatypes::{DataType, Field as ArrowField};
use fastrand::Rng;
use firn_spec::arrow::schema_to_arrow;
use firn_spec::{Field, Type};
use futures::TryStreamExt;
use parquet::basic::Compression;
use parquet::file::properties::{
    EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterVersion,
};

use crate::deletes::write_deletion_vectors;
use crate::fixture::*;

const TYPES: [&str; 11] = [
    "boolean",
    "int",
    "long",
    "float",
    "double",
    "date",
    "timestamp",
    "decimal(9,2)",
    "decimal(18,2)",
    "string",
    "binary",
];

fn generate_field(rng: &mut Rng, next_id: &mut i32, depth: u32) -> Field {
    *next_id += 1;
    let id = *next_id;
    let with_name = |name: &str, field| Field { name: name.into(), ..field };
    let ty = match rng.u32(..8) + 8 * (depth / 3) {
        0 | 1 => Type::Struct((0..rng.u8(1..4)).map(|_| generate_field(rng, next_id, depth + 1)).collect()),
        2 => Type::List(Box::new(with_name("element", generate_field(rng, next_id, depth + 1)))),
        3 => {
            let key = Field { required: true, ..with_name("key", generate_field(rng, next_id, 3)) };
            Type::Map(Box::new([key, with_name("value", generate_field(rng, next_id, depth + 1))]))
        }
        _ => rng.choice(TYPES).unwrap().parse().unwrap(),
    };
    Field { required: rng.u8(..3) == 0, ..Field::optional(id, format!("c{id}"), ty) }
}

/// Generates numbers of a random bit width, in runs or scattered.
fn generate_numbers(rng: &mut Rng, rows: usize) -> Vec<i32> {
    let distinct = 1 << rng.u32(..20);
    let run = rng.choice([1, 1, 30]).unwrap();
    let mut value = 0;
    let next = |_| {
        if rng.u32(..run) == 0 {
            value = rng.i32(0..distinct) - distinct / 2;
        }
        value
    };
    (0..rows).map(next).collect()
}

fn generate_array(rng: &mut Rng, field: &ArrowField, rows: usize) -> ArrayRef {
    let values = generate_numbers(rng, rows);
    let null_period = rng.choice([1, 2, 9, i32::MAX]).unwrap();
    let nulls = field
        .is_nullable()
        .then(|| generate_numbers(rng, rows).iter().map(|n| (n + 1) % null_period != 0).collect());
    let nulls: Option<NullBuffer> = nulls;
    let max_length = rng.choice([2, 9, 200]).unwrap();
    let text = |n: &i32| {
        format!("{}{}", "é".repeat(n.unsigned_abs() as usize % max_length), "x".repeat(*n as usize & 1))
    };
    let array: ArrayRef = match field.data_type() {
        DataType::Struct(fields) => {
            let children = fields.iter().map(|child| generate_array(rng, child, rows)).collect();
            return Arc::new(StructArray::new(fields.clone(), children, nulls));
        }
        DataType::List(item) | DataType::Map(item, _) => {
            let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            let length = |(row, n): (usize, &i32)| n.unsigned_abs() as usize % 4 * usize::from(is_valid(row));
            let offsets = OffsetBuffer::from_lengths(values.iter().enumerate().map(length));
            let items = generate_array(rng, item, offsets[rows] as usize);
            return match field.data_type() {
                DataType::List(_) => Arc::new(ListArray::new(item.clone(), offsets, items, nulls)),
                _ => {
                    let (offsets, entries) = remove_duplicate_keys(&offsets, items.as_struct());
                    Arc::new(MapArray::new(item.clone(), offsets, entries, nulls, false))
                }
            };
        }
        DataType::Utf8View | DataType::BinaryView => {
            Arc::new(StringViewArray::from_iter_values(values.iter().map(text)))
        }
        DataType::Timestamp(..) => Arc::new(Int64Array::from_iter_values(values.into_iter().map(i64::from))),
        _ => Arc::new(Int32Array::from(values)),
    };
    let data = cast(&array, field.data_type()).unwrap().into_data();
    make_array(data.into_builder().nulls(nulls).build().unwrap())
}

fn remove_duplicate_keys(offsets: &[i32], entries: &StructArray) -> (OffsetBuffer<i32>, StructArray) {
    let mut is_kept = vec![true; entries.len()];
    for duplicate in firn_compute::internal::find_duplicate_keys(entries.column(0), offsets).unwrap() {
        is_kept[duplicate.later] = false;
    }
    let count_kept = |map: &[i32]| (map[0]..map[1]).filter(|entry| is_kept[*entry as usize]).count();
    let offsets = OffsetBuffer::from_lengths(offsets.windows(2).map(count_kept));
    (offsets, ::arrow::compute::filter(entries, &is_kept.into()).unwrap().as_struct().clone())
}

fn generate_properties(rng: &mut Rng) -> WriterPropertiesBuilder {
    let codecs = [
        Compression::ZSTD(Default::default()),
        Compression::SNAPPY,
        Compression::UNCOMPRESSED,
        Compression::LZ4_RAW,
    ];
    let is_indexed = rng.bool();
    WriterProperties::builder()
        .set_compression(rng.choice(codecs).unwrap())
        .set_writer_version(if rng.u8(..3) == 0 {
            WriterVersion::PARQUET_2_0
        } else {
            WriterVersion::PARQUET_1_0
        })
        .set_dictionary_enabled(rng.u8(..4) > 0)
        .set_dictionary_page_size_limit(1 << rng.u32(8..20))
        .set_write_batch_size(rng.usize(1..300))
        .set_data_page_row_count_limit(rng.usize(20..1500))
        .set_statistics_enabled(if is_indexed { EnabledStatistics::Page } else { EnabledStatistics::None })
        .set_write_page_header_statistics(rng.bool())
        .set_statistics_truncate_length(None)
        .set_offset_index_disabled(!is_indexed)
}

#[test]
fn every_encoding_round_trips_with_filters_and_deletes() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let mut next_id = 1;
        let columns = (0..4).map(|_| generate_field(rng, &mut next_id, 0));
        let mut fixture =
            TableFixture::new([field(1, "id", "int")].into_iter().chain(columns).collect::<Vec<_>>());
        let schema = Arc::new(schema_to_arrow(fixture.table.metadata.current_schema()));
        let rows = if seed % 50 == 0 { 40_000 } else { rng.usize(1..2500) };
        let ids: ArrayRef = Arc::new(Int32Array::from_iter_values(0..rows as i32));
        let other_columns = schema.fields()[1..].iter().map(|field| generate_array(rng, field, rows));
        let written =
            RecordBatch::try_new(schema.clone(), [ids].into_iter().chain(other_columns).collect()).unwrap();
        let file = fixture.write_file_with(&written, generate_properties(rng));
        let delete_period = rng.choice([2, 10, 500, u32::MAX]).unwrap();
        let deleted: Vec<_> = (0..rows as u64).filter(|_| rng.u32(..delete_period) == 0).collect();
        fixture.commit([file.clone()]);
        if !deleted.is_empty() {
            fixture.commit(write_deletion_vectors(&fixture, &[(&file, &deleted)]));
        }

        let [in_ids, range_ids] = [(); 2].map(|()| [(); 3].map(|()| rng.usize(..rows)));
        let filters: [(String, &dyn Fn(usize) -> bool); 3] = [
            ("true".into(), &|_| true),
            (format!("id in ({}, {}, {})", in_ids[0], in_ids[1], in_ids[2]), &|row| in_ids.contains(&row)),
            (format!("id < {} or id >= {}", range_ids[0] / 2, range_ids[1]), &|row| {
                row < range_ids[0] / 2 || row >= range_ids[1]
            }),
        ];
        for (filter, matches) in filters {
            let is_kept = |row| Some(matches(row) && deleted.binary_search(&(row as u64)).is_err());
            let expected = filter_record_batch(&written, &(0..rows).map(is_kept).collect()).unwrap();
            let scan = fixture.scan(&format!("* where {filter}"));
            let read: Vec<_> = block_on(async { scan.plan().await?.stream().try_collect().await }).unwrap();
            read.iter()
                .flat_map(RecordBatch::columns)
                .for_each(|read| read.to_data().validate_full().unwrap());
            assert!(concat_batches(&schema, &read).unwrap() == expected, "seed {seed}, where {filter}");
        }
    }
}

#[test]
fn invalid_utf8_is_rejected_even_if_adjacent_bytes_complete_the_sequence() {
    let long = [&[b'a'; 168][..], &[0xc3]].concat();
    // A length of 169 starts with the byte that would complete the first value's last character.
    for values in [[&b"\xc3"[..], b"\xa9"], [b"\xc3", &[b'a'; 169]], [&long, b"a"]] {
        for has_dictionary in [false, true] {
            let mut fixture = TableFixture::new([field(1, "s", "string")]);
            let schema = arrow::datatypes::Schema::new(vec![arrow_field(1, "s", DataType::Utf8)]);
            let placeholders =
                values.map(|value| if value.len() == 1 { "#".into() } else { "%".repeat(value.len()) });
            let placeholders = [placeholders[0].replace('#', "~").replace('%', "^"), placeholders[1].clone()];
            let batch =
                RecordBatch::try_new(schema.into(), vec![Arc::new(StringArray::from(placeholders.to_vec()))]);
            let properties = WriterProperties::builder().set_dictionary_enabled(has_dictionary);
            let mut bytes = std::fs::read(fixture.write_file_with(&batch.unwrap(), properties).path).unwrap();
            for (placeholder, value) in placeholders.iter().zip(values) {
                let encoded = [&(placeholder.len() as u32).to_le_bytes(), placeholder.as_bytes()].concat();
                let offset = bytes.windows(encoded.len()).position(|window| window == encoded).unwrap() + 4;
                bytes[offset..offset + value.len()].copy_from_slice(value);
            }
            fixture.commit([fixture.write_raw_file(&bytes, 2)]);
            assert!(fixture.read_error("s").contains("not UTF-8"));
        }
    }
}
