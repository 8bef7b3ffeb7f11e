//! `firn append`.

use crate::support::Sandbox;

#[test]
fn append_reports_created_table_schema_changes_and_row_count() {
    let sandbox = Sandbox::new();
    let run = sandbox.run_with_stdin(&["append", "t", "--create"], b"id,zip\n1,00123\n");
    assert!(
        run.stderr.starts_with("Created table default.t\n  + id BIGINT\n  + zip STRING\nAppended 1 row to t"),
        "{run:?}"
    );
    assert_eq!(run.stdout, "");

    sandbox.run_sql("ALTER TABLE t ADD COLUMN s STRUCT<n: INT>");
    let run = sandbox.run_with_stdin(
        &["append", "t", "-", "--create", "--evolve"],
        br#"{"s": {"n": 5000000000, "b": true}}"#,
    );
    assert!(run.stderr.starts_with("  ~ s.n INT -> BIGINT\n  + s.b BOOLEAN\nAppended 1 row"), "{run:?}");
}

#[test]
fn missing_table_is_not_created_without_create_option() {
    let run = Sandbox::new().run_firn(&["append", "t", "rows.csv"]);
    assert!(run.status == 1 && run.stderr.contains("--create"), "{run:?}");
}

#[test]
fn one_invalid_file_aborts_the_whole_commit() {
    let sandbox = Sandbox::new();
    sandbox.run_sql("CREATE TABLE t (n INT)");
    sandbox.write_file("good.csv", "n\n1\n");
    sandbox.write_file("bad.csv", "n\n2\n\u{1b}x\n");
    let run = sandbox.run_firn(&["append", "t", "good.csv", "bad.csv"]);
    assert!(run.status == 1 && run.stderr.starts_with("error: bad.csv:3: row 2, column n: "), "{run:?}");
    assert!(!run.stderr.contains('\u{1b}'));
    assert_eq!(sandbox.run_ok(&["scan", "t", "--format", "null"]), "0\n");
}

#[test]
fn options_resolve_an_ambiguous_file() {
    let sandbox = Sandbox::new();
    let options = "--create --format csv --delimiter ^ --encoding latin1 --header-line 2 --date-order day-first \
        --decimal comma --null ? --table-property format-version=3";
    let args: Vec<_> = ["append", "t"].into_iter().chain(options.split(' ')).collect();
    let run = sandbox.run_with_stdin(&args, b"a^b^c^d\nday^n^s^x\n01/02/2024^1.234^\xe9^?\n");
    assert_eq!(
        sandbox.run_ok(&["scan", "t", "--format", "csv"]),
        "day,n,s,x\n2024-02-01,1234.0,é,\n",
        "{run:?}"
    );
    sandbox.run_sql("ALTER TABLE t ADD COLUMN v VARIANT");
}

#[test]
fn append_writes_to_a_branch() {
    let sandbox = Sandbox::new();
    sandbox.run_sql("CREATE TABLE t (n INT); INSERT INTO t VALUES (1); ALTER TABLE t CREATE BRANCH staging");
    sandbox.run_with_stdin(&["append", "t", "--branch", "staging"], b"n\n2\n");
    let rows = |at| sandbox.run_ok(&["scan", "t", "--at", at, "--format", "null"]);
    assert_eq!([rows("main"), rows("staging")], ["1\n", "2\n"]);
}

#[test]
fn long_stdin_is_streamed_without_a_temporary_file() {
    let sandbox = Sandbox::new();
    sandbox.run_sql("CREATE TABLE t (s STRING)");
    let rows = format!("s\n{}", format!("{}\n", "x".repeat(9999)).repeat(1800));
    let mut append = sandbox.build_command(&["append", "t"]);
    let mut child = append.env("TMPDIR", sandbox.path().join("missing")).spawn().unwrap();
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), rows.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(sandbox.run_ok(&["scan", "t", "--format", "null"]), "1800\n");
}

#[test]
fn failed_load_deletes_its_copy_of_stdin() {
    let sandbox = Sandbox::new();
    let temporary = Sandbox::new();
    sandbox.run_sql("CREATE TABLE t (n INT)");
    let rows =
        std::fs::File::open(sandbox.write_file("rows", format!("n\nx\n{}", "1\n".repeat(200_000)))).unwrap();
    let run =
        sandbox.build_command(&["append", "t"]).env("TMPDIR", temporary.path()).stdin(rows).output().unwrap();
    assert_eq!((run.status.code(), temporary.path().read_dir().unwrap().count()), (Some(1), 0));
}
