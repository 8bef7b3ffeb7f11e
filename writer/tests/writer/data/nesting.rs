//! Structs, lists and maps, with nulls at every level, are read back by the parquet crate unchanged.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use fastrand::Rng;
use firn_spec::arrow::type_to_arrow;
use firn_spec::{Field, Type};

use super::fixture::{Table, batch, footer};

fn random_type(random: &mut Rng, depth: u8) -> String {
    let field = |random: &mut Rng| {
        format!("{}{}", random_type(random, depth - 1), if random.u8(..3) == 0 { " not null" } else { "" })
    };
    match random.u8(..if depth == 0 { 1 } else { 5 }) {
        0 => random.choice(["int", "string", "boolean", "double", "decimal(12, 2)", "date"]).unwrap().into(),
        1 | 2 => format!("struct<a: {}, b: {}>", field(random), field(random)),
        3 => format!("array<{}>", field(random)),
        _ => format!("map<int, {}>", field(random)),
    }
}

fn random_array(random: &mut Rng, field: &Field, rows: usize) -> ArrayRef {
    let fraction = if field.required { 0 } else { random.choice([0, 0, 2, 30, 100]).unwrap() };
    let nulls: NullBuffer = (0..rows).map(|_| random.u8(..100) >= fraction).collect();
    let offsets = OffsetBuffer::<i32>::from_lengths((0..rows).map(|_| random.usize(..4)));
    let (items, children) = (offsets[rows] as usize, field.ty.children());
    match type_to_arrow(&field.ty) {
        DataType::Struct(fields) => {
            let columns = children.iter().map(|child| random_array(random, child, rows)).collect();
            Arc::new(StructArray::new(fields, columns, Some(nulls)))
        }
        DataType::List(item) => {
            Arc::new(ListArray::new(item, offsets, random_array(random, &children[0], items), Some(nulls)))
        }
        DataType::Map(entry, _) => {
            let DataType::Struct(fields) = entry.data_type().clone() else { panic!("{entry}") };
            let keys: ArrayRef = Arc::new(Int32Array::from_iter_values(0..items as i32));
            let entries =
                StructArray::new(fields, vec![keys, random_array(random, &children[1], items)], None);
            Arc::new(MapArray::new(entry, offsets, entries, Some(nulls), false))
        }
        leaf => {
            let max_length = if field.ty == Type::Boolean || random.bool() { 2 } else { 100_000 };
            cast(&Int32Array::new((0..rows).map(|_| random.i32(0..max_length)).collect(), Some(nulls)), &leaf)
                .unwrap()
        }
    }
}

#[tokio::test]
async fn random_nested_columns_keep_their_values_and_have_the_statistics_of_the_parquet_crate() {
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let columns = format!("c {}", random_type(random, 4));
        let table = Table::new(&columns).with("write.parquet.page-row-limit", ["3", "70"][random.usize(..2)]);
        let values = random_array(random, &table.definition.schema.fields()[0], 200).slice(7, 190);
        let rows = batch([("c", values.clone())]);
        let file = table.write_one(rows.clone()).await;
        assert!(table.read(std::slice::from_ref(&file)).column(0) == &values, "seed {seed}: {columns}");

        // This codec uses the parquet crate's encoder.
        let other = Table::new(&columns).with("write.parquet.compression-codec", "lz4");
        let [actual, expected] = [&file, &other.write_one(rows).await].map(footer);
        for (actual, expected) in actual.row_group(0).columns().iter().zip(expected.row_group(0).columns()) {
            let [actual, expected] = [actual, expected].map(|chunk| {
                let statistics = chunk.statistics().unwrap();
                (
                    chunk.num_values(),
                    statistics.null_count_opt(),
                    statistics.min_bytes_opt(),
                    statistics.max_bytes_opt(),
                )
            });
            assert_eq!(actual, expected, "seed {seed}: {columns}");
        }
    }
}
