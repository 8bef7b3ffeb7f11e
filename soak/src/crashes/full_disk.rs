//! Runs writers out of disk space: on a small tmpfs if one can be mounted, otherwise under a file size limit.

use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{Options, remove_and_verify_orphans};
use crate::contention::{CommitLog, worker};
use crate::environment::{Backend, TestEnvironment};
use crate::workload::DELETE_MODES;

const PAGE_SIZE: u64 = 4096;
const STEPS_PER_WRITER: usize = 6;
const WRITERS_PER_TABLE: usize = 10;

pub(super) async fn run(seed: u64, options: &Options) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mount = if options.no_mount { None } else { TmpfsMount::new() };
    let mut success_count = 0;
    let mut failure_count = 0;
    for (table_index, first_id) in (0..options.full_disks).step_by(WRITERS_PER_TABLE).enumerate() {
        let directory = mount.as_ref().map_or_else(TempDir::new, |mount| TempDir::new_in(&mount.0));
        // SQLite's database file would exceed a file size limit from the start.
        let backend = if mount.is_some() && table_index % 2 == 1 { Backend::Sqlite } else { Backend::Local };
        let environment = TestEnvironment::in_directory(backend, directory.unwrap());
        let mut commit_log = CommitLog::default();
        environment.create_table(DELETE_MODES[table_index % DELETE_MODES.len()]).await;
        for id in first_id..options.full_disks.min(first_id + WRITERS_PER_TABLE) {
            let mut worker =
                worker::build_command(options.program.as_deref(), &environment, seed, id, STEPS_PER_WRITER);
            let output = match mount {
                Some(_) => run_with_free_space(&environment, rng.u64(..24) * PAGE_SIZE, &mut worker),
                None => run_with_file_size_limit(rng.u64(1..24), &worker),
            };
            assert!(output.status.success(), "seed {seed}: a writer without space crashed");
            commit_log.record(&String::from_utf8_lossy(&output.stdout));
            commit_log.verify_table(&environment.load_table().await).await;
        }
        for (kind, error) in &commit_log.errors {
            let names_cause =
                ["No space left", "disk is full", "File too large"].iter().any(|cause| error.contains(cause));
            assert!(names_cause, "seed {seed}: {kind} failed without naming the cause: {error}");
        }
        remove_and_verify_orphans(&environment, &mut commit_log).await;
        success_count += commit_log.success_counts.values().sum::<usize>();
        failure_count += commit_log.errors.len();
    }
    assert!(failure_count > 0, "no writer ran out of space");
    let constraint = if mount.is_some() { "a full tmpfs" } else { "a file size limit" };
    format!(
        "{} writers ran under {constraint}, where {failure_count} operations failed and {success_count} succeeded",
        options.full_disks
    )
}

/// Runs `worker` with only `free_bytes` left on the file system.
fn run_with_free_space(
    environment: &TestEnvironment,
    free_bytes: u64,
    worker: &mut Command,
) -> std::process::Output {
    let mut filler_file = tempfile::tempfile_in(environment.path()).unwrap();
    while filler_file.write_all(&[1; 16 * PAGE_SIZE as usize]).is_ok() {}
    filler_file.set_len(filler_file.metadata().unwrap().len().saturating_sub(free_bytes)).unwrap();
    worker.output().unwrap()
}

/// Runs `worker` with files limited to `block_count` blocks of 512 bytes. SIGXFSZ is ignored, so a write beyond the
/// limit returns an error.
fn run_with_file_size_limit(block_count: u64, worker: &Command) -> std::process::Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", "trap '' XFSZ; ulimit -f \"$0\" && exec \"$@\"", &block_count.to_string()]);
    shell.arg(worker.get_program()).args(worker.get_args()).output().unwrap()
}

/// A tmpfs that is mounted on a temporary directory.
struct TmpfsMount(TempDir);

impl TmpfsMount {
    fn new() -> Option<Self> {
        let directory = TempDir::new().unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "size=8m", "tmpfs"]).arg(directory.path()).stderr(Stdio::null());
        mount.status().is_ok_and(|status| status.success()).then(|| Self(directory))
    }
}

impl Drop for TmpfsMount {
    fn drop(&mut self) {
        // Unmount lazily, because a catalog connection may still be open.
        if !Command::new("umount").arg("-l").arg(self.0.path()).status().is_ok_and(|status| status.success())
        {
            eprintln!("cannot unmount {}", self.0.path().display());
        }
    }
}
