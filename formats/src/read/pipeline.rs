//! Runs blocking jobs in parallel, with ordered results and bounded memory.

use futures::{Stream, StreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{Receiver, channel};
use tokio::task::{JoinError, JoinHandle, spawn_blocking};

const MAX_PARALLELISM: usize = 32;
/// The number of unconsumed results that is divided among the running jobs.
const BUFFERED_RESULTS: usize = 24;
const MIN_BUFFERED_RESULTS_PER_JOB: usize = 3;

/// Sends a result, and blocks while the job's buffer is full. Returns `false` if the consumer was dropped.
pub(super) type Emit<'a, T> = &'a dyn Fn(T) -> bool;

/// Runs `jobs` on the current runtime's blocking threads, with its worker count as the parallelism, and yields their
/// results in job order. The iterator may block. Dropping the stream stops the jobs.
pub(super) fn run_ordered<T, J>(
    jobs: impl Iterator<Item = J> + Send + 'static,
) -> impl Stream<Item = Result<T, JoinError>> + Send + 'static
where
    T: Send + 'static,
    J: FnOnce(Emit<T>) + Send + 'static,
{
    let runtime = Handle::current();
    let parallelism = runtime.metrics().num_workers().min(MAX_PARALLELISM);
    // The job whose results are being consumed has left the queue, so one more than `parallelism` can be active.
    let buffer_size = (BUFFERED_RESULTS / (parallelism + 1)).max(MIN_BUFFERED_RESULTS_PER_JOB);
    let (job_sender, job_receiver) = channel(parallelism);
    let scheduler = spawn_blocking(move || {
        for job in jobs {
            let Ok(permit) = futures::executor::block_on(job_sender.reserve()) else { return };
            let (sender, receiver) = channel(buffer_size);
            let task = runtime.spawn_blocking(move || job(&|result| sender.blocking_send(result).is_ok()));
            permit.send((receiver, task));
        }
    });
    receive_and_join(job_receiver, scheduler).flat_map(|job| match job {
        Ok((receiver, task)) => receive_and_join(receiver, task).left_stream(),
        Err(error) => stream::iter([Err(error)]).right_stream(),
    })
}

/// Yields everything that `task` sends, and then its panic if it had one. Without the join, a panic would be
/// indistinguishable from the end of the results.
fn receive_and_join<T: Send>(
    mut receiver: Receiver<T>,
    task: JoinHandle<()>,
) -> impl Stream<Item = Result<T, JoinError>> + Send {
    let join_error = stream::once(task).filter_map(|result| std::future::ready(result.err().map(Err)));
    stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(join_error)
}
