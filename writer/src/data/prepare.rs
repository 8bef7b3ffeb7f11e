//! Converts input batches to packed batches that are conformed, partitioned and sorted.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use firn_spec::Partition;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::buffer::PackedBatch;
use super::write_context::WriteContext;
use crate::Result;

/// Larger batches are sliced, so that a column stays in the CPU cache while it is partitioned.
const MAX_BATCH_ROWS: usize = 65_536;
/// Smaller batches are concatenated, since each batch has a fixed cost per column.
const MIN_BATCH_ROWS: usize = 4_096;
/// A batch also has a fixed cost per partition, so it should average this many rows for each.
const MIN_ROWS_PER_PARTITION: usize = 32;

pub(super) struct PreparedBatch {
    pub(super) batch: Arc<PackedBatch>,
    pub(super) ranges: Vec<(Partition, Range<usize>)>,
}

/// Prepares batches in parallel, and yields them in input order.
pub(super) fn prepare_batches<'a>(
    context: &Arc<WriteContext>,
    input: BoxStream<'a, Result<RecordBatch>>,
) -> BoxStream<'a, Result<PreparedBatch>> {
    let max_in_flight = (crate::scheduler::worker_count() + 1).min(16);
    let recent_partition_count = Arc::new(AtomicUsize::new(1));
    let coalescer = BatchCoalescer {
        input: input.fuse(),
        remainder: None,
        recent_partition_count: recent_partition_count.clone(),
        target_bytes: context.memory.budget() / 6 / max_in_flight,
    };
    let context = context.clone();
    let mut next_row = 0;
    let mut spawn_prepare = move |batches: Vec<RecordBatch>| {
        let first_row = next_row;
        let task_context = context.clone();
        next_row += batches.iter().map(|batch| batch.num_rows() as u64).sum::<u64>();
        context.scheduler.spawn(move || prepare_batch(&task_context, batches, first_row))
    };
    // An input error is yielded in stream order, so that an error in an earlier batch is reported first.
    futures::stream::try_unfold(coalescer, BatchCoalescer::next_batches)
        .map(move |batches| match batches {
            Ok(batches) => spawn_prepare(batches),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        })
        .buffered(max_in_flight)
        .try_filter_map(|prepared| std::future::ready(Ok(prepared)))
        .inspect_ok(move |prepared| recent_partition_count.store(prepared.ranges.len(), Ordering::Relaxed))
        .boxed()
}

/// Groups small batches and slices large ones.
struct BatchCoalescer<'a> {
    input: futures::stream::Fuse<BoxStream<'a, Result<RecordBatch>>>,
    remainder: Option<RecordBatch>,
    recent_partition_count: Arc<AtomicUsize>,
    target_bytes: usize,
}

impl BatchCoalescer<'_> {
    async fn next_batches(mut self) -> Result<Option<(Vec<RecordBatch>, Self)>> {
        let mut batches = Vec::new();
        let mut row_count = 0;
        let mut bytes = 0;
        let target_rows = (self.recent_partition_count.load(Ordering::Relaxed) * MIN_ROWS_PER_PARTITION)
            .max(MIN_BATCH_ROWS);
        while row_count < target_rows && bytes <= self.target_bytes {
            let mut batch = match self.remainder.take() {
                Some(remainder) => remainder,
                None => match self.input.try_next().await? {
                    Some(batch) => batch,
                    None => break,
                },
            };
            if batch.num_rows() > MAX_BATCH_ROWS {
                let slice_rows = batch.num_rows().div_ceil(batch.num_rows().div_ceil(MAX_BATCH_ROWS));
                self.remainder = Some(batch.slice(slice_rows, batch.num_rows() - slice_rows));
                batch = batch.slice(0, slice_rows);
            }
            row_count += batch.num_rows();
            bytes += batch.get_array_memory_size();
            batches.push(batch);
        }
        Ok((!batches.is_empty()).then_some((batches, self)))
    }
}

fn prepare_batch(
    context: &WriteContext,
    batches: Vec<RecordBatch>,
    mut first_row: u64,
) -> Result<Option<PreparedBatch>> {
    let mut conformed = Vec::with_capacity(batches.len());
    for batch in batches {
        let row_count = batch.num_rows() as u64;
        let batch = if context.is_conformed { Ok(batch) } else { context.conformer.conform(&batch) };
        conformed.push(batch.map_err(|error| error.map_row(|row| first_row + row))?);
        first_row += row_count;
    }
    let batch = match conformed.as_slice() {
        [only] => only.clone(),
        several => concat_batches(&context.conformer.schema(), several)?,
    };
    drop(conformed);
    if batch.num_rows() == 0 {
        return Ok(None);
    }
    let mut partitioned = context.partitioner.partition_batch(&batch)?;
    let keys = context.sorter.as_ref().map(|sorter| sorter.sort(&batch, &mut partitioned)).transpose()?;
    let mut columns = context.packer.pack(&context.stored.project(&batch)?, partitioned.order.as_deref())?;
    columns.extend(keys);
    let packed = PackedBatch::with_reservation(columns, partitioned.ranges.len(), &context.memory);
    Ok(Some(PreparedBatch { batch: Arc::new(packed), ranges: partitioned.ranges }))
}
