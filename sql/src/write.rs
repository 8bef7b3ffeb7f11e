//! Stages a stream of batches in a transaction, for Firn's statements and for DataFusion's `INSERT`.

use arrow::array::RecordBatch;
use firn_spec::Predicate;
use firn_writer::{RowCounts, Transaction};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt};

use crate::Result;

/// Which existing rows an `INSERT` replaces.
#[derive(Debug)]
pub(crate) enum InsertMode {
    Append,
    /// Replaces the rows that match the predicate.
    Overwrite(Predicate),
    /// Replaces the partitions that the new rows belong to.
    OverwritePartitions,
}

/// Writes `batches` to data files and stages them in `transaction`, which the caller commits. The writer matches
/// columns by name, and rejects a value that its column cannot represent exactly.
pub(crate) async fn write_rows(
    transaction: &mut Transaction,
    mode: &InsertMode,
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
) -> Result<RowCounts> {
    let batches = to_writer_stream(batches);
    let counts = match mode {
        InsertMode::Append => transaction.append(batches).await?,
        InsertMode::Overwrite(predicate) => transaction.overwrite(predicate, batches).await?,
        InsertMode::OverwritePartitions => transaction.overwrite_partitions(batches).await?,
    };
    Ok(counts)
}

/// Wraps the errors of `batches` so that `Error::from` recovers them from the writer's error.
pub(crate) fn to_writer_stream(
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
) -> BoxStream<'static, firn_writer::Result<RecordBatch>> {
    batches.map(|batch| batch.map_err(|error| firn_writer::Error::Source(Box::new(error)))).boxed()
}
