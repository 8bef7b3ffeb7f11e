//! Signals to a running command.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::support::Sandbox;

const ENDLESS_QUERY: &str = "SELECT value AS n FROM generate_series(1, 1000000000000)";

fn send_signal(child: &Child, signal: &str) {
    let script = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

fn terminate(child: &mut Child, signal: &str) -> Option<i32> {
    send_signal(child, signal);
    child.wait().unwrap().code()
}

/// Runs `firn sql` through `launcher`, which sets the disposition of SIGHUP.
fn spawn_sql(sandbox: &Sandbox, launcher: &[&str], args: &[&str]) -> Child {
    let mut command = Command::new(launcher[0]);
    command.args(&launcher[1..]).args([env!("CARGO_BIN_EXE_firn"), "sql"]).args(args);
    command.current_dir(sandbox.path()).env_clear().env("HOME", sandbox.path());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn count_files(directory: &Path) -> usize {
    std::fs::read_dir(directory).map_or(0, Iterator::count)
}

fn wait_for_files(child: &mut Child, directory: &Path, file_count: usize) {
    while count_files(directory) < file_count {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Returns the table's data directory.
fn create_table(sandbox: &Sandbox) -> PathBuf {
    sandbox.run_sql("CREATE TABLE t (n BIGINT) TBLPROPERTIES ('write.target-file-size-bytes' = '10000')");
    sandbox.path().join("warehouse/default/t/data")
}

#[test]
fn sigterm_deletes_uncommitted_files() {
    let sandbox = Sandbox::new();
    let data_directory = create_table(&sandbox);
    let mut child =
        sandbox.build_command(&["sql", &format!("INSERT INTO t {ENDLESS_QUERY}")]).spawn().unwrap();
    wait_for_files(&mut child, &data_directory, 2);
    assert_eq!(terminate(&mut child, "TERM"), Some(1));
    assert_eq!(count_files(&data_directory), 0);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU env")]
fn sighup_deletes_the_files_of_a_write_or_an_export() {
    let sandbox = Sandbox::new();
    let export_directory = sandbox.path().join("export");
    std::fs::create_dir(&export_directory).unwrap();
    let insert = format!("INSERT INTO t {ENDLESS_QUERY}");
    for (args, directory) in [
        (&[insert.as_str()][..], create_table(&sandbox)),
        (&[ENDLESS_QUERY, "-o", "export/n.csv"], export_directory),
    ] {
        let mut child = spawn_sql(&sandbox, &["env", "--default-signal=HUP"], args);
        wait_for_files(&mut child, &directory, 1);
        assert_eq!(terminate(&mut child, "HUP"), Some(1));
        assert_eq!(count_files(&directory), 0);
    }
}

#[test]
fn sighup_is_ignored_under_nohup() {
    let sandbox = Sandbox::new();
    let data_directory = create_table(&sandbox);
    let mut child = spawn_sql(&sandbox, &["nohup"], &[&format!("INSERT INTO t {ENDLESS_QUERY}")]);
    wait_for_files(&mut child, &data_directory, 1);
    send_signal(&child, "HUP");
    wait_for_files(&mut child, &data_directory, count_files(&data_directory) + 10);
    assert_eq!(terminate(&mut child, "TERM"), Some(1));
}

#[test]
fn sigterm_ends_a_command_blocked_on_a_full_pipe() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.build_command(&["sql", ENDLESS_QUERY, "--format", "csv"]).spawn().unwrap();
    // One write is far larger than the pipe's buffer, so the process is blocked after this read.
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 100]).unwrap();
    assert_eq!(terminate(&mut child, "TERM"), Some(1));
}
