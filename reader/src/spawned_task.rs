//! Tokio tasks that are aborted when their handle is dropped.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::task::JoinHandle;

use crate::Result;

/// A tokio task that is cancelled when this is dropped.
pub(crate) struct SpawnedTask<T>(JoinHandle<Result<T>>);

pub(crate) fn spawn<T: Send + 'static>(
    future: impl Future<Output = Result<T>> + Send + 'static,
) -> SpawnedTask<T> {
    SpawnedTask(tokio::spawn(future))
}

/// The number of worker threads of the current Tokio runtime, or 1 outside a runtime.
pub(crate) fn worker_count() -> usize {
    tokio::runtime::Handle::try_current().map_or(1, |runtime| runtime.metrics().num_workers())
}

impl<T> Future for SpawnedTask<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(context).map(|joined| joined?)
    }
}

impl<T> Drop for SpawnedTask<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
