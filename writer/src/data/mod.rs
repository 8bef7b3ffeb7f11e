//! Writes Arrow batches to data files and position delete files. Nothing here stages or commits: pass the data
//! files to [`Transaction::append_data_files`](crate::Transaction::append_data_files), and then commit.
//!
//! Batches are conformed, partitioned and packed in parallel. A partition's rows are buffered until they fill a row
//! group or the input ends, and rows beyond the memory budget spill to a temporary file. The number of files
//! therefore depends on the partitions and the target file size, not on the order of the input.
//!
//! ```
//! use firn_writer::Storage;
//! use firn_writer::arrow::array::record_batch;
//! use firn_writer::spec::{Field, Schema, TableDefinition, TableMetadata, Type};
//! use firn_writer::data::{WriteOptions, write_data_files};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! # let location = directory.path().display().to_string();
//! let schema = Schema::new(vec![Field::required(1, "user_id", Type::Long)]);
//! let table = TableMetadata::create(&location, &TableDefinition::new(schema))?;
//!
//! let batches = futures::stream::iter([Ok(record_batch!(("user_id", Int32, [3, 1, 2]))?)]);
//! let files = write_data_files(&Storage::default(), &table, batches, &WriteOptions::default()).await?;
//! assert_eq!(files[0].record_count, 3);
//! # Ok(()) }
//! ```

mod buffer;
mod encode;
mod error;
mod export;
mod fanout_writer;
mod file_schema;
mod file_writer;
mod location_provider;
mod metrics;
mod partition;
mod prepare;
mod rolling_writer;
mod sort;
mod uuid_bounds;
mod write_context;
mod writer_properties;

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use firn_io::{Storage, StoredTable};
use firn_spec::arrow::schema_to_arrow;
use firn_spec::{
    DataFile, Partition, RoaringTreemap, Schema, TableMetadata, Type, Value, Warning, position_delete_schema,
};
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};

pub use self::error::DataError;
pub use self::export::export_parquet;
use self::location_provider::LocationProvider;
pub(crate) use self::partition::Partitioner;
use self::write_context::WriteContext;
pub(crate) use self::writer_properties::get_format_warning;
use crate::scheduler::worker_count;
use crate::uncommitted_files::UncommittedFiles;
use crate::{CONCURRENT_REQUESTS, Result};

pub(crate) type RowStream = BoxStream<'static, Result<RecordBatch>>;

/// The options of a write that override the table's defaults.
#[derive(Debug, Clone)]
pub struct WriteOptions {
    /// The ID of the partition spec. Defaults to the table's default spec.
    pub spec_id: Option<i32>,
    /// The schema of the files. Defaults to the table's current schema. A rewrite adds the row lineage columns.
    pub schema: Option<Arc<Schema>>,
    /// The bytes of rows to buffer before spilling to a temporary file; 448 MiB by default. Rows that are being
    /// encoded or uploaded use about 50% more.
    pub memory_budget: usize,
    /// Overrides the table's `write.target-file-size-bytes`.
    pub target_file_size: Option<u64>,
    /// Receives the write's warnings, such as the use of an alias.
    pub warnings: Warnings,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            spec_id: None,
            schema: None,
            memory_budget: 448 << 20,
            target_file_size: None,
            warnings: Warnings::default(),
        }
    }
}

/// A list of warnings that its clones share.
#[derive(Debug, Clone, Default)]
pub struct Warnings(Arc<Mutex<Vec<Warning>>>);

impl Warnings {
    /// Removes and returns the warnings.
    pub fn take(&self) -> Vec<Warning> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn extend(&self, warnings: impl IntoIterator<Item = Warning>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(warnings);
    }
}

/// Writes rows to new Parquet files with the table's partition spec and sort order, and commits nothing. Without a
/// sort order, the rows of each partition keep their input order.
///
/// If the write fails or its future is dropped, the files that it wrote are deleted. After it succeeds, the caller
/// owns them.
///
/// # Errors
/// If the rows do not [conform](crate::conform), a table property is invalid, or the stream or the storage fails. A
/// row number in an error counts from the start of the stream.
pub async fn write_data_files(
    storage: &Storage,
    table: &TableMetadata,
    batches: impl Stream<Item = Result<RecordBatch>> + Send,
    options: &WriteOptions,
) -> Result<Vec<DataFile>> {
    write_batches(WriteContext::for_data(storage, table, options)?, batches, options).await
}

/// Writes batches that a [`Conformer`](crate::conform::Conformer) of the current schema has produced.
#[cfg(feature = "ingest")]
pub(crate) async fn write_conformed(
    storage: &Storage,
    table: &TableMetadata,
    batches: impl Stream<Item = Result<RecordBatch>> + Send,
    options: &WriteOptions,
) -> Result<Vec<DataFile>> {
    let context = WriteContext { is_conformed: true, ..WriteContext::for_data(storage, table, options)? };
    write_batches(context, batches, options).await
}

async fn write_batches(
    context: WriteContext,
    batches: impl Stream<Item = Result<RecordBatch>> + Send,
    options: &WriteOptions,
) -> Result<Vec<DataFile>> {
    let context = Arc::new(context);
    let files = fanout_writer::write_partitions(&context, Box::pin(batches)).await;
    options.warnings.extend(context.take_warnings());
    files
}

/// Writes each of `streams` to separate data files, several at a time, and tracks them in `uncommitted_files`.
/// `input_bytes` is the total size of the files that the streams read.
pub(crate) async fn write_streams(
    table: &StoredTable,
    streams: Vec<RowStream>,
    input_bytes: i64,
    options: &WriteOptions,
    uncommitted_files: &UncommittedFiles,
) -> Result<Vec<Vec<DataFile>>> {
    const LARGE_STREAM_BYTES: u64 = 4 << 20;
    // A large write is CPU-bound and parallel by itself. A small one mostly waits for storage.
    let are_large = input_bytes.unsigned_abs() > streams.len() as u64 * LARGE_STREAM_BYTES;
    let max_concurrency =
        if are_large { worker_count().max(2) } else { (4 * worker_count()).min(CONCURRENT_REQUESTS) };
    let concurrency = streams.len().clamp(1, max_concurrency);
    let options =
        &WriteOptions { memory_budget: options.memory_budget / concurrency.min(4), ..options.clone() };
    let write_stream = |rows: RowStream| async move {
        let files = write_data_files(&table.storage, &table.metadata, rows, options).await;
        files.inspect(|files| uncommitted_files.track_files(files))
    };
    let writes: Vec<_> = streams.into_iter().map(|rows| write_stream(rows).boxed()).collect();
    stream::iter(writes).buffered(concurrency).try_collect().await
}

/// Writes one position delete file for `positions` of `data_file`, with that file's spec and partition. Commits
/// nothing.
///
/// # Errors
/// If `positions` is empty, a table property is invalid, or the storage fails.
pub async fn write_position_deletes(
    storage: &Storage,
    table: &TableMetadata,
    data_file: &DataFile,
    positions: &RoaringTreemap,
) -> Result<DataFile> {
    const BATCH_ROWS: usize = 65_536;
    let schema = Arc::new(schema_to_arrow(&position_delete_schema()));
    let path = Value::String(data_file.path.clone());
    let mut positions = positions.iter().map(u64::cast_signed).peekable();
    let batches = std::iter::from_fn(move || {
        positions.peek()?;
        let position_array: ArrayRef =
            Arc::new(Int64Array::from_iter_values(positions.by_ref().take(BATCH_ROWS)));
        let paths = firn_compute::constant_array(Some(&path), &Type::String, position_array.len())
            .map_err(Into::into);
        Some(paths.and_then(|paths| Ok(RecordBatch::try_new(schema.clone(), vec![paths, position_array])?)))
    });
    let context = Arc::new(WriteContext::for_position_deletes(storage, table, data_file)?);
    let file = fanout_writer::write_partitions(&context, Box::pin(stream::iter(batches))).await?.pop();
    Ok(DataFile { referenced_data_file: Some(data_file.path.clone()), ..file.ok_or(DataError::NoPositions)? })
}

/// A new location for a file of `partition`, in the table's data directory.
pub(crate) fn new_file_location(
    table: &TableMetadata,
    spec_id: i32,
    partition: &Partition,
    extension: &str,
) -> Result<String> {
    Ok(LocationProvider::new(table, spec_id, table.current_schema(), &format!(".{extension}"))?
        .next_location(partition))
}
