//! Executes the tasks of a plan on the caller's Tokio runtime, in bounded memory.

mod prefetch;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use arrow::array::RecordBatch;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use tokio::sync::mpsc;

use self::prefetch::{Prefetcher, SharedPrefetcher};
use crate::parquet_file::{DecodeStep, FileReader, RowGroupSplit, SplitDecoder};
use crate::spawned_task::{SpawnedTask, spawn, worker_count};
use crate::{Result, ScanTask};

/// A stream of the record batches of a scan. It ends after the first error.
pub type BatchStream = BoxStream<'static, Result<RecordBatch>>;

/// The total size of the batches that an ordered stream may decode ahead of its consumer.
const MAX_BUFFERED_BYTES: usize = 64 << 20;

pub(crate) fn create_partitions(
    reader: Arc<FileReader>,
    tasks: Arc<Vec<ScanTask>>,
    count: usize,
) -> Vec<BatchStream> {
    let prefetcher = Arc::new(SharedPrefetcher::new(Prefetcher::new(reader.clone(), tasks)));
    let limit = RowLimit::new(reader);
    let partition = |_| {
        let prefetcher = prefetcher.clone();
        let splits = stream::poll_fn(move |context| prefetcher.poll_next(context));
        limit.apply(splits.map_ok(decode_split).try_flatten().boxed())
    };
    (0..count).map(partition).collect()
}

pub(crate) fn create_stream(reader: Arc<FileReader>, tasks: Arc<Vec<ScanTask>>) -> BatchStream {
    if reader.recipe.unordered {
        // Deferred to the first poll, so that creating the stream spawns no task.
        let merged = async move {
            let streams = create_partitions(reader, tasks, worker_count()).into_iter();
            stop_after_error(
                stream::select_all(streams.map(|partition| SpawnedStream::new(partition, 2))).boxed(),
            )
        };
        return merged.flatten_stream().boxed();
    }
    let mut ordered =
        OrderedStream { prefetcher: Prefetcher::new(reader.clone(), tasks), decoding: VecDeque::new() };
    RowLimit::new(reader).apply(stream::poll_fn(move |context| ordered.poll_next(context)).boxed())
}

fn decode_split(split: RowGroupSplit) -> BatchStream {
    async fn next_batch(mut decoder: SplitDecoder) -> Result<Option<(RecordBatch, SplitDecoder)>> {
        loop {
            // Decoding never awaits, so yield to let I/O tasks on this thread make progress.
            tokio::task::yield_now().await;
            match decoder.step()? {
                DecodeStep::Batch(batch) => return Ok(Some((batch, decoder))),
                DecodeStep::Done => return Ok(None),
                DecodeStep::Pending => {}
            }
        }
    }
    stream::once(async { SplitDecoder::new(split) })
        .map_ok(|decoder| stream::try_unfold(decoder, next_batch))
        .try_flatten()
        .boxed()
}

fn stop_after_error(batches: BatchStream) -> BatchStream {
    stream::try_unfold(batches, async |mut batches| {
        Ok(batches.try_next().await?.map(|batch| (batch, batches)))
    })
    .boxed()
}

/// The row limit that all streams of a scan share.
#[derive(Clone)]
struct RowLimit {
    reader: Arc<FileReader>,
    remaining_rows: Arc<AtomicUsize>,
}

impl RowLimit {
    fn new(reader: Arc<FileReader>) -> Self {
        Self { remaining_rows: Arc::new(reader.recipe.limit.unwrap_or(usize::MAX).into()), reader }
    }

    fn apply(&self, batches: BatchStream) -> BatchStream {
        stream::try_unfold((self.clone(), batches), async |(limit, mut batches)| {
            if limit.remaining_rows.load(Ordering::Relaxed) == 0 {
                return Ok(None);
            }
            let batch = batches.try_next().await?.and_then(|batch| limit.take(batch));
            Ok(batch.map(|batch| (batch, (limit, batches))))
        })
        .fuse()
        .boxed()
    }

    fn take(&self, batch: RecordBatch) -> Option<RecordBatch> {
        let row_count = batch.num_rows();
        let subtract = |remaining: usize| (remaining > 0).then(|| remaining.saturating_sub(row_count));
        let remaining =
            self.remaining_rows.try_update(Ordering::Relaxed, Ordering::Relaxed, subtract).ok()?;
        self.reader.metrics.lock().rows_returned += row_count.min(remaining) as u64;
        Some(if remaining < row_count { batch.slice(0, remaining) } else { batch })
    }
}

/// Decodes several splits concurrently, and yields their batches in split order.
struct OrderedStream {
    prefetcher: Prefetcher,
    decoding: VecDeque<SpawnedStream>,
}

impl OrderedStream {
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<RecordBatch>>> {
        loop {
            let mut is_exhausted = false;
            while self.decoding.len() < 2 * worker_count() {
                let Poll::Ready(next) = self.prefetcher.poll_next(context) else { break };
                is_exhausted = next.is_none();
                let Some(split) = next.transpose()? else { break };
                let capacity = (MAX_BUFFERED_BYTES / (2 * worker_count()) / split.batch_bytes()).max(1);
                self.decoding.push_back(SpawnedStream::new(decode_split(split), capacity));
            }
            let Some(front) = self.decoding.front_mut() else {
                return if is_exhausted { Poll::Ready(None) } else { Poll::Pending };
            };
            match ready!(front.poll_next_unpin(context)) {
                Some(batch) => return Poll::Ready(Some(batch)),
                None => self.decoding.pop_front(),
            };
        }
    }
}

/// A stream that runs as a Tokio task, up to `capacity` batches ahead of its consumer.
struct SpawnedStream {
    batches: mpsc::Receiver<RecordBatch>,
    task: futures::future::Fuse<SpawnedTask<()>>,
}

impl SpawnedStream {
    fn new(mut source: BatchStream, capacity: usize) -> Self {
        let (sender, batches) = mpsc::channel(capacity);
        let task = spawn(async move {
            while let Some(batch) = source.try_next().await? {
                if sender.send(batch).await.is_err() {
                    break;
                }
            }
            Ok(())
        });
        Self { batches, task: task.fuse() }
    }
}

impl Stream for SpawnedStream {
    type Item = Result<RecordBatch>;

    /// The channel also closes on an error, so only the task's result distinguishes the end of the rows.
    fn poll_next(mut self: std::pin::Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        match ready!(self.batches.poll_recv(context)) {
            Some(batch) => Poll::Ready(Some(Ok(batch))),
            None if futures::future::FusedFuture::is_terminated(&self.task) => Poll::Ready(None),
            None => self.task.poll_unpin(context).map(|result| result.err().map(Err)),
        }
    }
}
