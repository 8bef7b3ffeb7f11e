//! `--threads` and `FIRN_THREADS`.

use crate::support::Sandbox;

/// Returns the number of threads of a `firn sql` process that is reading its script.
#[cfg(target_os = "linux")]
fn count_threads(options: &[&str], variable: Option<&str>) -> usize {
    use std::io::Write;

    let sandbox = Sandbox::new();
    let mut command = sandbox.build_command(&[&["sql"], options].concat());
    let mut child = command.envs(variable.map(|value| ("FIRN_THREADS", value))).spawn().unwrap();
    // This exceeds the pipe's buffer, so it returns only once the runtime has started and the command is reading.
    child.stdin.as_mut().unwrap().write_all(&vec![b' '; 2 << 20]).unwrap();
    let thread_count = std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count();
    child.kill().unwrap();
    child.wait().unwrap();
    thread_count
}

#[cfg(target_os = "linux")]
#[test]
fn worker_count_comes_from_the_option_the_variable_or_the_core_count() {
    let other_threads = count_threads(&["--threads", "1"], None) - 1;
    let core_count = std::thread::available_parallelism().unwrap().get();
    assert_eq!(count_threads(&["--threads", "7"], None), other_threads + 7);
    assert_eq!(count_threads(&[], Some("5")), other_threads + 5);
    assert_eq!(count_threads(&["--threads", "3"], Some("5")), other_threads + 3);
    assert_eq!(count_threads(&[], None), other_threads + core_count);
}

#[test]
fn commands_give_the_same_result_with_any_thread_count() {
    let rows: String = (1..=20_000).map(|n| format!("{n}\n")).collect();
    for thread_count in ["1", "5"] {
        let sandbox = Sandbox::new();
        let run_ok = |args: &[&str]| sandbox.run_ok(&[&["--threads", thread_count], args].concat());
        run_ok(&["append", "t", &sandbox.write_file("rows.csv", format!("n\n{rows}")), "--create"]);
        assert_eq!(run_ok(&["scan", "t", "--format", "csv"]), format!("n\n{rows}"));
        run_ok(&["sql", "INSERT INTO t SELECT n FROM t"]);
        run_ok(&["compact", "t"]);
        assert_eq!(run_ok(&["scan", "t", "--format", "null"]), "40000\n");
        assert_eq!(run_ok(&["sql", "--format", "csv", "SELECT sum(n) AS s FROM t"]), "s\n400020000\n");
    }
}

#[test]
fn invalid_thread_count_is_a_usage_error() {
    for thread_count in ["0", "1025", "many"] {
        let run = Sandbox::new().run_firn(&["sql", "SELECT 1", "--threads", thread_count]);
        assert!(run.status == 2 && run.stderr.contains("--threads"), "{run:?}");
    }
}
