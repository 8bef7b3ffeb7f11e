//! Sends SIGKILL to a worker at a random time during a commit.

use std::io::{BufRead, BufReader, Read};
use std::process::Child;
use std::time::{Duration, Instant};

use super::{Options, remove_and_verify_orphans};
use crate::contention::{CommitLog, worker};
use crate::environment::{Backend, TestEnvironment};
use crate::workload::DELETE_MODES;

/// More steps than a worker completes before it is killed.
const MAX_STEPS: usize = 1000;

pub(super) async fn run(seed: u64, options: &Options) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut kills_during_commit = 0;
    let mut kill_count = 0;
    let mut orphan_count = 0;
    let tables: Vec<_> =
        DELETE_MODES.iter().flat_map(|table| [(Backend::Local, table), (Backend::Sqlite, table)]).collect();
    for (table_index, (backend, properties)) in tables.iter().enumerate() {
        let environment = TestEnvironment::new(*backend);
        let mut commit_log = CommitLog::default();
        environment.create_table(properties).await;
        while kills_during_commit < options.kills * (table_index + 1) / tables.len() {
            kill_count += 1;
            assert!(
                kill_count < 100 * options.kills,
                "the workers finish their commits before they can be killed"
            );
            let worker =
                worker::build_command(options.program.as_deref(), &environment, seed, kill_count, MAX_STEPS)
                    .spawn()
                    .unwrap();
            let lines = kill_during_operation(worker, &mut rng);
            kills_during_commit += usize::from(lines.ends_with("commit\n"));
            commit_log.record(&lines);
            assert_eq!(commit_log.errors, [], "seed {seed}: a writer failed after an earlier one was killed");
            commit_log.verify_table(&environment.load_table().await).await;
        }
        orphan_count += remove_and_verify_orphans(&environment, &mut commit_log).await;
    }
    format!(
        "{kill_count} kills, {kills_during_commit} of them in a transaction's commit, left {orphan_count} files for gc"
    )
}

/// Measures the duration of one commit, waits until the next commit, compaction or expiration starts, and kills the
/// worker after a random delay proportional to that duration. Returns the worker's output.
fn kill_during_operation(mut worker: Child, rng: &mut fastrand::Rng) -> String {
    let mut output = BufReader::new(worker.stdout.take().unwrap());
    let mut lines = String::new();
    let mut wait_for_line = |prefixes: &[&str]| loop {
        let start = lines.len();
        assert!(output.read_line(&mut lines).unwrap() > 0, "a worker exited before it was killed:\n{lines}");
        if prefixes.iter().any(|prefix| lines[start..].starts_with(prefix)) {
            return Instant::now();
        }
    };
    let start_time = wait_for_line(&["commit"]);
    let commit_duration: Duration = wait_for_line(&[""]) - start_time;
    wait_for_line(&["commit", "begin compact", "begin expire"]);
    let delay_factor = if lines.ends_with("commit\n") { 1.0 } else { 4.0 };
    std::thread::sleep(commit_duration.mul_f64(delay_factor * rng.f64()));
    worker.kill().unwrap();
    worker.wait().unwrap();
    output.read_to_string(&mut lines).unwrap();
    lines
}
