//! Writes run on the caller's runtime, with any number of workers.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::Int64Array;
use firn_spec::Transform;
use firn_writer::data::export_parquet;
use futures::stream;
use tokio::runtime::Builder;

use super::fixture::{Table, array, batch};

#[test]
fn a_partitioned_write_that_spills_completes_on_every_kind_of_runtime() {
    let runtimes = [
        Builder::new_current_thread().enable_all().build(),
        Builder::new_multi_thread().worker_threads(1).enable_all().build(),
        Builder::new_multi_thread().worker_threads(4).enable_all().build(),
    ];
    for runtime in runtimes {
        let table = Table::new("id BIGINT, part BIGINT")
            .partitioned("part", Transform::Identity)
            .with_budget(64 << 10);
        let batches = (0..10).map(|index| {
            let ids = index * 5000..(index + 1) * 5000;
            let parts = Int64Array::from_iter_values(ids.clone().map(|id| id % 10));
            batch([("id", array(Int64Array::from_iter_values(ids))), ("part", array(parts))])
        });
        let files = runtime.unwrap().block_on(table.write(batches));
        // The number of files depends on timing: when memory is full, the writer closes an idle partition's file.
        let mut row_counts = HashMap::new();
        for file in files {
            *row_counts.entry(file.partition).or_insert(0) += file.record_count;
        }
        assert_eq!(row_counts.into_values().collect::<Vec<_>>(), [5000; 10]);
    }
}

#[tokio::test]
async fn other_tasks_run_between_the_encoding_tasks_of_a_row_group() {
    const COLUMN_COUNT: usize = 50;
    let poll_count = Arc::new(AtomicUsize::new(0));
    let counter = poll_count.clone();
    tokio::spawn(async move {
        loop {
            counter.fetch_add(1, Ordering::Relaxed);
            tokio::task::yield_now().await;
        }
    });
    // An export spawns one task for each column, all at once.
    let columns =
        (0..COLUMN_COUNT).map(|index| (format!("c{index}"), array(Int64Array::from(vec![1, 2, 3]))));
    let rows = arrow::array::RecordBatch::try_from_iter(columns).unwrap();
    let schema = rows.schema();
    export_parquet::<firn_writer::Error>(&schema, stream::iter([Ok(rows)]), |_| Ok(())).await.unwrap();
    assert!(poll_count.load(Ordering::Relaxed) >= COLUMN_COUNT, "{poll_count:?}");
}
