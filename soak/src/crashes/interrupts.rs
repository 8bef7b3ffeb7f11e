//! Sends SIGINT (Ctrl-C) to a `firn` command after a random delay.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::{Options, remove_and_verify_orphans};
use crate::contention::CommitLog;
use crate::environment::{Backend, TestEnvironment};
use crate::workload::{DELETE_MODES, ROWS_PER_BATCH};

const RESET_SIGINT: &str = "--default-signal=INT";

pub(super) async fn run(seed: u64, options: &Options) -> String {
    let firn =
        options.firn.clone().unwrap_or_else(|| std::env::current_exe().unwrap().with_file_name("firn"));
    if options.firn.is_none() && !firn.exists() {
        return "Ctrl-C skipped, needs --firn".into();
    }
    let environment = TestEnvironment::new(Backend::Local);
    let mut commit_log = CommitLog::default();
    let mut rng = fastrand::Rng::with_seed(seed);
    environment.create_table(DELETE_MODES[seed as usize % DELETE_MODES.len()]).await;
    // A shell starts a background job with SIGINT ignored. Child processes inherit that, and only GNU env can reset
    // it.
    let can_reset_sigint =
        Command::new("env").args([RESET_SIGINT, "true"]).output().unwrap().status.success();
    let mut interrupted_count = 0;
    let mut average_duration = Duration::ZERO;
    for batch in (0..).step_by(4).take(options.interrupts) {
        let mut spawn_firn = |step| {
            let (begin_line, arguments) =
                generate_command(&environment, step, batch + 2 * i64::from(step > 0), &mut rng);
            let mut command = Command::new("env");
            command.args(can_reset_sigint.then_some(RESET_SIGINT)).arg(&firn);
            command.arg("--warehouse").arg(environment.path()).args(arguments).env_remove("FIRN_CATALOG");
            (
                begin_line,
                command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap(),
            )
        };
        // The uninterrupted command verifies that the previous interrupt blocks no writer, and measures a duration.
        let (begin_line, baseline_process) = spawn_firn(0);
        let start_time = Instant::now();
        let output = baseline_process.wait_with_output().unwrap();
        assert!(output.status.success(), "seed {seed}: {}", String::from_utf8_lossy(&output.stderr));
        average_duration = (average_duration + start_time.elapsed()) / 2;
        commit_log.record(&format!("{begin_line}\ndone 0"));

        // Start the sender first, because on a busy machine spawning it takes as long as the command.
        let mut shell = Command::new("sh");
        let mut sender = shell.args(["-c", "read id; kill -INT $id"]).stdin(Stdio::piped()).spawn().unwrap();
        let (begin_line, process) = spawn_firn(1);
        std::thread::sleep(average_duration.mul_f64(rng.f64()));
        // The process has not been reaped, so its PID cannot have been reused.
        writeln!(sender.stdin.take().unwrap(), "{}", process.id()).unwrap();
        sender.wait().unwrap();
        let output = process.wait_with_output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!message.contains("panicked"), "seed {seed}: {message}");
        interrupted_count += usize::from(!output.status.success());
        commit_log.record(&if output.status.success() {
            format!("{begin_line}\ndone 0")
        } else {
            begin_line
        });
        commit_log.verify_table(&environment.load_table().await).await;
    }
    remove_and_verify_orphans(&environment, &mut commit_log).await;
    assert!(interrupted_count > 0, "every command finished before it was interrupted");
    format!("{} interrupts, {interrupted_count} of which stopped firn", options.interrupts)
}

/// Returns the commit log's `begin` line and the arguments of a random `firn` command. Step 0 is always an append,
/// and step 1 may delete its second batch.
fn generate_command(
    environment: &TestEnvironment,
    step: u8,
    batch: i64,
    rng: &mut fastrand::Rng,
) -> (String, Vec<String>) {
    let table = environment.name.name.as_str();
    let rows =
        (0..2 * ROWS_PER_BATCH).map(|row| format!("{},{}", batch + (row / ROWS_PER_BATCH) as i64, row % 2));
    let to_strings = |to_strings: &[&str]| to_strings.iter().map(ToString::to_string).collect();
    match rng.u8(..if step == 0 { 2 } else { 5 }) {
        0 => {
            let values = rows.collect::<Vec<_>>().join("), (");
            (
                format!("begin append {batch}"),
                to_strings(&["sql", &format!("INSERT INTO {table} (batch, half) VALUES ({values})")]),
            )
        }
        1 => {
            let file = environment.path().join("rows.csv");
            std::fs::write(&file, format!("batch,half\n{}\n", rows.collect::<Vec<_>>().join("\n"))).unwrap();
            (format!("begin append {batch}"), to_strings(&["append", table, file.to_str().unwrap()]))
        }
        2 => (
            format!("begin delete {}", batch - 1),
            to_strings(&["sql", &format!("DELETE FROM {table} WHERE batch = {}", batch - 1)]),
        ),
        3 => ("begin compact ".into(), to_strings(&["compact", table])),
        _ => ("begin expire ".into(), to_strings(&["expire", table, "--older-than", "now"])),
    }
}
