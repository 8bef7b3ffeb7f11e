//! Concurrent processes append, alter, delete, compact, expire and read on one table.
//!
//! The table must contain every acknowledged commit exactly once and no other commit. No field ID may be assigned
//! twice, no reader may see a partial commit, and no append may fail.

mod commit_log;
pub(crate) mod worker;

use std::path::PathBuf;

use clap::ValueEnum;

pub(crate) use self::commit_log::CommitLog;
pub use crate::environment::Backend;
use crate::environment::{TestEnvironment, block_on};
use crate::workload::{DELETE_MODES, is_concurrency_error};

/// Options of `soak contention`.
#[derive(Debug, clap::Args)]
pub struct Options {
    /// Catalog and storage of the table; may be repeated [default: every available backend]
    #[arg(long = "place", value_name = "BACKEND")]
    pub backends: Vec<Backend>,
    /// Number of concurrent processes
    #[arg(long, default_value_t = 16)]
    pub processes: usize,
    /// Number of operations per process
    #[arg(long, default_value_t = 50)]
    pub steps: usize,
    /// Path of the `soak` executable. Defaults to the current executable.
    #[arg(skip)]
    pub program: Option<PathBuf>,
}

/// Runs the test on each backend and returns a summary of the operations.
///
/// # Panics
/// If a check fails.
pub fn run(seed: u64, options: &Options) -> String {
    let is_explicit = !options.backends.is_empty();
    let backends = if is_explicit { &options.backends } else { Backend::value_variants() };
    let mut summaries = Vec::new();
    for (&backend, seed) in backends.iter().zip(seed..) {
        let summary = if is_explicit || backend.is_available() {
            block_on(run_workers(backend, seed, options))
        } else {
            "skipped, needs interop/servers.py run".into()
        };
        summaries.push(format!("{backend:?}: {summary}"));
    }
    format!("contention of {} processes. {}", options.processes, summaries.join("; "))
}

async fn run_workers(backend: Backend, seed: u64, options: &Options) -> String {
    let environment = TestEnvironment::new(backend);
    environment.create_table(DELETE_MODES[seed as usize % DELETE_MODES.len()]).await;
    // One thread per worker drains its pipe, so that no worker blocks on its output.
    let outputs: Vec<_> = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for id in 0..options.processes {
            let mut command =
                worker::build_command(options.program.as_deref(), &environment, seed, id, options.steps);
            let process = command.spawn().unwrap();
            threads.push(scope.spawn(|| process.wait_with_output().unwrap()));
        }
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let mut commit_log = CommitLog::default();
    for output in outputs {
        assert!(output.status.success(), "seed {seed}, {backend:?}: a worker failed with {}", output.status);
        commit_log.record(&String::from_utf8_lossy(&output.stdout));
    }
    commit_log.verify_table(&environment.load_table().await).await;
    for (kind, error) in &commit_log.errors {
        assert!(
            kind != "append" && is_concurrency_error(error),
            "seed {seed}, {backend:?}: {kind} failed: {error}"
        );
    }
    assert!(commit_log.success_counts.contains_key("append"), "no append succeeded");
    let counts: Vec<_> =
        commit_log.success_counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    format!("{}, {} conflicts", counts.join(", "), commit_log.errors.len())
}
