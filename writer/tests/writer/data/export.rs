//! A Parquet file that belongs to no table.

use arrow::array::*;
use arrow::compute::concat_batches;
use arrow::datatypes::Schema;
use firn_writer::Error;
use firn_writer::data::export_parquet;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::fixture::{array, batch, text};

async fn export_batches(schema: &Schema, batches: Vec<RecordBatch>) -> RecordBatch {
    let mut bytes = Vec::new();
    let write = |part: Vec<u8>| {
        bytes.extend(part);
        Ok::<_, Error>(())
    };
    export_parquet(schema, futures::stream::iter(batches.into_iter().map(Ok)), write).await.unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(bytes)).unwrap();
    let schema = reader.schema().clone();
    concat_batches(&schema, &reader.build().unwrap().map(Result::unwrap).collect::<Vec<_>>()).unwrap()
}

#[tokio::test]
async fn rows_keep_their_order_and_types_whatever_layout_their_text_has() {
    let rows = |views: bool| {
        let mut plain = ListBuilder::new(StringBuilder::new());
        let mut viewed = ListBuilder::new(StringViewBuilder::new());
        let lists = [Some(vec![Some("a"), None]), None];
        plain.extend(lists.clone());
        viewed.extend(lists);
        batch([
            ("n", array(Int64Array::from(vec![Some(2), None]))),
            ("unsigned", array(UInt64Array::from(vec![u64::MAX, 0]))),
            ("nothing", array(NullArray::new(2))),
            (
                "s",
                if views {
                    array(StringViewArray::from(vec![Some("é"), None]))
                } else {
                    text(&["é", "NULL"])
                },
            ),
            ("xs", if views { array(viewed.finish()) } else { array(plain.finish()) }),
        ])
    };
    let (plain, viewed) = (rows(false), rows(true));
    let parts = vec![viewed.slice(0, 1), viewed.slice(1, 0), viewed.slice(1, 1)];
    assert_eq!(export_batches(&plain.schema(), parts).await, plain);
    assert_eq!(export_batches(&plain.schema(), Vec::new()).await, plain.slice(0, 0));
}

#[tokio::test]
async fn an_interval_is_rejected_with_its_column_name() {
    let schema = batch([("wait", array(IntervalMonthDayNanoArray::new_null(1)))]).schema();
    let error = export_parquet::<Error>(&schema, futures::stream::empty(), |_| Ok(())).await.unwrap_err();
    assert_eq!(error.to_string(), "Parquet cannot hold the interval in column wait; CAST it to STRING");
}
