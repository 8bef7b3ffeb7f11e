//! Runs CPU-bound work on the caller's Tokio runtime.
//!
//! Work runs on the runtime's worker threads, not on its blocking pool. The blocking pool grows with file
//! operations, and the allocator caches memory for every thread that has encoded, so a fixed set of threads is
//! what bounds the memory of a write.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::Result;

/// The number of worker threads of the current runtime: 1 for a current-thread runtime, or outside any runtime.
pub(crate) fn worker_count() -> usize {
    Handle::try_current().map_or(1, |runtime| runtime.metrics().num_workers())
}

/// Schedules the CPU-bound tasks of one operation, at most one for each worker at a time.
///
/// Without the limit, a burst of tasks would fill the run queues, and I/O would wait for all of them. A task never
/// waits for another while it holds a permit, so a runtime with one thread cannot deadlock.
#[derive(Clone)]
pub(crate) struct TaskScheduler {
    /// Closed when the operation is cancelled.
    permits: Arc<Semaphore>,
}

/// The error of a task whose scheduler was cancelled.
pub(crate) struct Cancelled;

impl TaskScheduler {
    pub(crate) fn new() -> Self {
        Self { permits: Arc::new(Semaphore::new(worker_count())) }
    }

    /// Queues `work` immediately, whether or not the returned future is polled.
    pub(crate) fn spawn<T: Send + 'static, W: FnOnce() -> Result<T> + Send + 'static>(
        &self,
        work: W,
    ) -> BoxFuture<'static, Result<T>> {
        let scheduler = self.clone();
        let task = tokio::spawn(async move {
            let _permit = scheduler.permits.acquire().await.map_err(|_| Cancelled)?;
            // Lets the worker run its other ready tasks and poll the I/O driver first.
            tokio::task::yield_now().await;
            scheduler.check_not_cancelled()?;
            work()
        });
        Box::pin(async { task.await? })
    }

    /// Fails every task that has not started.
    pub(crate) fn cancel(&self) {
        self.permits.close();
    }

    pub(crate) fn check_not_cancelled(&self) -> Result<(), Cancelled> {
        if self.permits.is_closed() { Err(Cancelled) } else { Ok(()) }
    }
}
