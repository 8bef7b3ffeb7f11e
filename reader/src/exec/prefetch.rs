//! Opens files and fetches their row groups ahead of the decoders, within request and memory limits.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use futures::future::{BoxFuture, try_join};
use futures::stream::FuturesOrdered;
use futures::{FutureExt, StreamExt};
use tracing::Instrument;

use crate::delete_loader::PendingDeletes;
use crate::metrics::lock;
use crate::parquet_file::{FileReader, REMOTE_TAIL_BYTES, RowGroupSplit};
use crate::spawned_task::{spawn, worker_count};
use crate::{Result, ScanTask};

/// Limits on prefetching, high enough to hide the latency of an object store.
const MAX_CONCURRENT_REQUESTS: usize = 640;
const MAX_OPENING_BYTES: u64 = 64 << 20;
const MAX_PREFETCHED_BYTES: u64 = 192 << 20;

/// Yields the splits of a scan in order, each ready to decode. It ends after the first error.
pub(super) struct Prefetcher {
    reader: Arc<FileReader>,
    tasks: Arc<Vec<ScanTask>>,
    /// The deletes of the tasks that are not yet opened. Initialized on the first poll.
    deletes: Option<std::vec::IntoIter<PendingDeletes>>,
    opening: BoundedQueue<Vec<RowGroupSplit>>,
    opened: VecDeque<RowGroupSplit>,
    fetching: BoundedQueue<RowGroupSplit>,
    /// The current limit on concurrent requests. With a row limit it starts low, because the first file may suffice.
    max_concurrency: usize,
}

impl Prefetcher {
    pub(super) fn new(reader: Arc<FileReader>, tasks: Arc<Vec<ScanTask>>) -> Self {
        let max_concurrency = if reader.recipe.limit.is_some() { 2 } else { MAX_CONCURRENT_REQUESTS };
        Self {
            reader,
            tasks,
            deletes: None,
            opening: BoundedQueue::default(),
            opened: VecDeque::new(),
            fetching: BoundedQueue::default(),
            max_concurrency,
        }
    }

    pub(super) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<RowGroupSplit>>> {
        let next = std::task::ready!(self.advance(context));
        if let Some(Err(_)) = next {
            *self = Self::new(self.reader.clone(), Arc::default());
        }
        Poll::Ready(next)
    }

    fn advance(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<RowGroupSplit>>> {
        loop {
            self.open_next_tasks();
            while let Some(split) = self.opened.pop_front_if(|split| {
                let max_concurrency = if split.needs_fetch() { self.max_concurrency } else { 1 };
                self.fetching
                    .has_capacity(max_concurrency, MAX_PREFETCHED_BYTES.saturating_sub(split.byte_count()))
            }) {
                let bytes = split.byte_count();
                let fetch = if split.needs_fetch() {
                    spawn(split.fetch()).boxed()
                } else {
                    async { Ok(split) }.boxed()
                };
                self.fetching.push(bytes, fetch);
            }
            if self.opened.is_empty()
                && let Poll::Ready(Some(splits)) = self.opening.poll_next(context)
            {
                self.opened.extend(splits?);
                self.max_concurrency = MAX_CONCURRENT_REQUESTS.min(self.max_concurrency + 1);
                continue;
            }
            return match self.fetching.poll_next(context) {
                Poll::Ready(None) if !self.opening.sizes.is_empty() => Poll::Pending,
                next => next,
            };
        }
    }

    fn open_next_tasks(&mut self) {
        let deletes = self
            .deletes
            .get_or_insert_with(|| PendingDeletes::for_tasks(&self.reader, &self.tasks).into_iter());
        loop {
            let index = self.tasks.len() - deletes.len();
            let Some(task) = self.tasks.get(index) else { return };
            // Local files have no latency to hide, and opening them late keeps their footers in the CPU cache.
            let is_local = self.reader.storage.local_path(&task.file.path).is_some();
            let max_concurrency =
                if is_local { self.max_concurrency.min(4 * worker_count()) } else { self.max_concurrency };
            if !self.opening.has_capacity(max_concurrency, MAX_OPENING_BYTES) {
                return;
            }
            let Some(deletes) = deletes.next() else { return };
            let bytes = u64::try_from(task.file.file_size_in_bytes)
                .map_or(REMOTE_TAIL_BYTES, |size| size.min(REMOTE_TAIL_BYTES));
            // Divide the last files into several splits, so that no worker finishes the scan alone.
            let is_in_last_round = worker_count() > 1 && self.tasks.len() - index <= worker_count();
            let split_count = if is_in_last_round {
                (2 * worker_count()).div_ceil(self.tasks.len().min(worker_count()))
            } else {
                1
            };
            let span =
                tracing::debug_span!("read_task", path = task.file.path, delete_count = task.deletes.len());
            let reader = self.reader.clone();
            let tasks = self.tasks.clone();
            let open = async move {
                let task = &tasks[index];
                open_task(&reader, task, deletes, split_count)
                    .await
                    .map_err(|error| error.in_file(&task.file.path))
            };
            self.opening.push(bytes, spawn(open.instrument(span)).boxed());
        }
    }
}

async fn open_task(
    reader: &Arc<FileReader>,
    task: &ScanTask,
    deletes: PendingDeletes,
    split_count: usize,
) -> Result<Vec<RowGroupSplit>> {
    let (mut file, deletes) =
        try_join(reader.open(task.clone()), deletes.load(reader, &task.file.path)).await?;
    file.deletes = deletes;
    file.into_splits(split_count).await
}

/// A prefetcher that several streams poll. No stream holds the lock while it is pending, so a stream that is no longer
/// polled cannot block the others.
pub(super) struct SharedPrefetcher {
    prefetcher: Mutex<Prefetcher>,
    wakers: Arc<WakerSet>,
}

#[derive(Default)]
struct WakerSet(Mutex<Vec<Waker>>);

impl Wake for WakerSet {
    fn wake(self: Arc<Self>) {
        let wakers = std::mem::take(&mut *lock(&self.0));
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl SharedPrefetcher {
    pub(super) fn new(prefetcher: Prefetcher) -> Self {
        Self { prefetcher: Mutex::new(prefetcher), wakers: Arc::default() }
    }

    pub(super) fn poll_next(&self, context: &mut Context<'_>) -> Poll<Option<Result<RowGroupSplit>>> {
        let mut prefetcher = lock(&self.prefetcher);
        let wake_all = Waker::from(self.wakers.clone());
        lock(&self.wakers.0).push(context.waker().clone());
        let next = std::task::ready!(prefetcher.poll_next(&mut Context::from_waker(&wake_all)));
        // More splits may be ready, and nothing else would wake the other streams.
        lock(&self.wakers.0).retain(|waker| !waker.will_wake(context.waker()));
        wake_all.wake();
        Poll::Ready(next)
    }
}

/// A queue of running futures, bounded by count and bytes, that yields their results in order.
struct BoundedQueue<T> {
    results: FuturesOrdered<BoxFuture<'static, Result<T>>>,
    sizes: VecDeque<u64>,
    bytes: u64,
}

impl<T> Default for BoundedQueue<T> {
    fn default() -> Self {
        Self { results: FuturesOrdered::new(), sizes: VecDeque::new(), bytes: 0 }
    }
}

impl<T> BoundedQueue<T> {
    /// An empty queue always has capacity, so that an oversized item makes progress.
    fn has_capacity(&self, max_length: usize, max_bytes: u64) -> bool {
        self.sizes.is_empty() || (self.sizes.len() < max_length && self.bytes <= max_bytes)
    }

    fn push(&mut self, bytes: u64, future: BoxFuture<'static, Result<T>>) {
        self.results.push_back(future);
        self.sizes.push_back(bytes);
        self.bytes = self.bytes.saturating_add(bytes);
    }

    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        let next = std::task::ready!(self.results.poll_next_unpin(context));
        self.bytes = self.bytes.saturating_sub(self.sizes.pop_front().unwrap_or(0));
        Poll::Ready(next)
    }
}
