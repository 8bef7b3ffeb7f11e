//! A write that does not succeed leaves no file behind.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{Int64Array, RecordBatch};
use firn_io::Storage;
use firn_io::object_store::memory::InMemory;
use firn_spec::Transform;
use firn_writer::Error;
use firn_writer::data::write_data_files;
use futures::StreamExt;

use super::fixture::{Table, array, batch};

fn numbers(values: impl IntoIterator<Item = i64>) -> RecordBatch {
    batch([("n", array(Int64Array::from_iter_values(values)))])
}

fn table_of_small_files() -> Table {
    Table::new("n int").with("write.target-file-size-bytes", "4000")
}

async fn wait_until<F: Future<Output = bool>>(condition: impl Fn() -> F) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_row_of_an_invalid_value_counts_from_the_start_of_the_stream() {
    let table = table_of_small_files();
    let error = table.try_write([numbers(0..100_000), numbers([1]), numbers([2, 1 << 40])]).await;
    assert!(matches!(&error, Err(Error::Conform(error)) if error.row() == Some(100_002)), "{error:?}");
    assert!(table.files_on_disk().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn finished_files_are_removed_when_the_stream_fails() {
    let table = table_of_small_files();
    let error = futures::stream::once(async {
        wait_until(|| async { table.files_on_disk().len() > 2 }).await;
        Err(Error::Source("the line dropped".into()))
    });
    let batches = futures::stream::iter([Ok(numbers(0..50_000))]).chain(error);
    let error = write_data_files(&Storage::default(), &table.metadata(), batches, &table.options).await;
    assert_eq!(error.unwrap_err().to_string(), "the line dropped");
    assert!(table.files_on_disk().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn finished_files_are_removed_when_the_write_is_dropped() {
    let table = table_of_small_files();
    let (storage, metadata) = (Storage::default(), table.metadata());
    let endless = futures::stream::iter([Ok(numbers(0..50_000))]).chain(futures::stream::pending());
    tokio::select! {
        _ = write_data_files(&storage, &metadata, endless, &table.options) => panic!("the stream has no end"),
        () = wait_until(|| async { table.files_on_disk().len() > 2 }) => {}
    }
    wait_until(|| async { table.files_on_disk().is_empty() }).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_storage_error_in_one_partition_fails_the_write_with_that_error() {
    let table = Table::new("n int").partitioned("n", Transform::Identity);
    let blocking_file = table.directory.path().join("data/p0=40");
    std::fs::create_dir(table.directory.path().join("data")).unwrap();
    std::fs::write(&blocking_file, "not a directory").unwrap();
    let error = table.try_write([numbers(0..100)]).await;
    assert!(matches!(&error, Err(error @ Error::Io(_)) if error.to_string().contains("p0=40")), "{error:?}");
    assert_eq!(table.files_on_disk(), [blocking_file]);
}

#[tokio::test(flavor = "multi_thread")]
async fn objects_are_removed_when_the_write_is_dropped_while_its_workers_are_busy() {
    let table = table_of_small_files().with("write.data.path", "memory://lake/data").with_budget(1 << 20);
    let storage = Storage::default().with_object_store("memory://lake", Arc::new(InMemory::new()));
    let objects = async || storage.list("memory://lake/data").await.unwrap().len();
    let (metadata, endless) = (table.metadata(), futures::stream::repeat_with(|| Ok(numbers(0..50_000))));
    tokio::select! {
        result = write_data_files(&storage, &metadata, endless, &table.options) => panic!("{result:?}"),
        () = wait_until(|| async { objects().await > 2 }) => {}
    }
    wait_until(|| async { objects().await == 0 }).await;
}
