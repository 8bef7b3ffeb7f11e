//! `--output FILE`, and the exit status when writing the output fails.

use std::fs;

use crate::support::Sandbox;

fn create_numbers_table() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_with_stdin(&["append", "t", "--create"], b"n,s\n1,a\n0,b\n");
    sandbox
}

fn list_output_files(sandbox: &Sandbox) -> Vec<String> {
    let entries = sandbox.path().read_dir().unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name != "warehouse").collect()
}

#[test]
fn extension_selects_the_format() {
    let sandbox = create_numbers_table();
    for (name, expected_prefix) in [
        ("a.CSV", &b"n,s\n1,a\n0,b\n"[..]),
        ("a.jsonl", b"{\"n\":1,\"s\":\"a\"}\n"),
        ("a.parquet", b"PAR1"),
        ("a.arrow", b"ARROW1"),
        ("a.arrows", &[0xff; 4]),
    ] {
        let run = sandbox.run_firn(&["scan", "t", "-o", name]);
        assert_eq!((run.stdout.as_str(), run.stderr), ("", format!("Wrote 2 rows to {name}\n")));
        assert!(fs::read(sandbox.path().join(name)).unwrap().starts_with(expected_prefix), "{name}");
    }
    sandbox.run_ok(&["append", "copy", "a.parquet", "a.arrow", "a.arrows", "--create"]);
    assert_eq!(
        sandbox.run_ok(&["scan", "copy", "--format", "csv"]),
        format!("n,s\n{}", "1,a\n0,b\n".repeat(3))
    );
}

#[test]
fn invalid_output_path_is_rejected_with_a_hint() {
    let sandbox = create_numbers_table();
    for (options, expected_hint) in [
        (&["-o", "rows.xlsx"][..], "or give --format"),
        (&["-o", "rows.csv", "--format", "parquet"], "leave out --format"),
        (&["-o", "rows.csv.gz", "--format", "csv"], "gzip"),
        (&["-o", "warehouse", "--format", "csv"], "name a file in it"),
        (&["-o", "missing/rows.csv"], "create that first"),
    ] {
        let run = sandbox.run_firn(&[&["scan", "t"], options].concat());
        assert!(run.status != 0 && run.stderr.contains(expected_hint), "{run:?}");
    }
    assert_eq!(list_output_files(&sandbox), [""; 0]);
}

#[test]
fn failed_export_keeps_the_existing_file_and_creates_none() {
    let sandbox = create_numbers_table();
    let old = sandbox.write_file("old.jsonl", "kept");
    for (statements, name) in [
        ("SELECT n FROM t; SELECT 1 / n FROM t", "old.jsonl"),
        ("SELECT 1 / n FROM t", "new.parquet"),
        ("SELECT 1; SELECT 2", "new.csv"),
        ("USE default", "old.jsonl"),
    ] {
        assert_ne!(sandbox.run_firn(&["sql", statements, "-o", name]).status, 0, "{statements}");
    }
    assert_eq!(
        (list_output_files(&sandbox), fs::read_to_string(old).unwrap()),
        (vec!["old.jsonl".into()], "kept".into())
    );
}

#[cfg(unix)]
#[test]
fn replaced_file_keeps_its_permissions_and_symlinks() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = create_numbers_table();
    let private = sandbox.write_file("private.csv", "old");
    fs::set_permissions(&private, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&private, sandbox.path().join("link.csv")).unwrap();
    sandbox.run_ok(&["scan", "t", "-o", "link.csv"]);
    assert_eq!(fs::read_to_string(&private).unwrap(), "n,s\n1,a\n0,b\n");
    assert_eq!(fs::metadata(&private).unwrap().permissions().mode() & 0o777, 0o600);
}

#[cfg(unix)]
#[test]
fn redirected_stdout_is_appended_to_and_not_replaced() {
    let sandbox = create_numbers_table();
    let log = sandbox.write_file("log", "kept\n");
    let appended = fs::File::options().append(true).open(&log).unwrap();
    sandbox
        .build_command(&["scan", "t", "--format", "csv", "-o", "/dev/stdout"])
        .stdout(appended)
        .output()
        .unwrap();
    assert_eq!(fs::read_to_string(log).unwrap(), "kept\nn,s\n1,a\n0,b\n");
}

#[cfg(target_os = "linux")]
#[test]
fn full_disk_is_an_error() {
    let sandbox = create_numbers_table();
    for args in [&["scan", "t"][..], &["scan", "t", "--format", "parquet"], &["log", "t"]] {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let run = sandbox.build_command(args).stdout(full).output().unwrap();
        let message = String::from_utf8(run.stderr).unwrap();
        assert!(run.status.code() == Some(1) && message.ends_with("No space left on device\n"), "{message}");
    }
}

#[test]
fn broken_pipe_changes_neither_exit_status_nor_effects() {
    let sandbox = create_numbers_table();
    let run_with_closed_stdout = |args: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        sandbox.build_command(args).stdout(writer).output().unwrap().status.code()
    };
    assert_eq!(run_with_closed_stdout(&["plan", "ALTER TABLE t DROP COLUMN s", "--preview"]), Some(3));
    assert_eq!(
        run_with_closed_stdout(&["sql", "-f", &sandbox.write_file("one.sql", "DELETE FROM t")]),
        Some(1)
    );
    let tables = sandbox.write_file("two.sql", "CREATE TABLE a (n INT); CREATE TABLE b (n INT)");
    assert_eq!(run_with_closed_stdout(&["apply", &tables]), Some(0));
    sandbox.run_ok(&["scan", "b"]);
}
