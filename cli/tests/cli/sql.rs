//! `firn sql`.

use std::path::Path;

use crate::support::Sandbox;

const SCRIPT: &str = "CREATE TABLE t (a INT);\n-- One row.\nINSERT INTO t VALUES (1);\nSELECT a FROM t;\n";

#[test]
fn script_file_echoes_each_statement_before_its_result() {
    let sandbox = Sandbox::new();
    let expected = "CREATE TABLE t (a INT);\n\n-- One row.\nINSERT INTO t VALUES (1);\n\nSELECT a FROM t;\n\
        +---+\n| a |\n+---+\n| 1 |\n+---+\n";
    assert_eq!(sandbox.run_ok(&["sql", "-f", &sandbox.write_file("s.sql", SCRIPT)]), expected);
}

#[test]
fn machine_readable_format_prints_only_rows_to_stdout() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.run_ok(&["sql", "--format", "jsonl", "-f", &sandbox.write_file("s.sql", SCRIPT)]),
        "{\"a\":1}\n"
    );
    assert!(sandbox.run_sql("SHOW CREATE TABLE t").starts_with("{\"text\":\"CREATE TABLE"));
}

#[test]
fn stdin_script_accepts_utf16_bom_and_any_line_ending() {
    let windows = format!("\u{feff}{}", SCRIPT.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [utf16, windows.into_bytes(), SCRIPT.replace('\n', "\r").into_bytes()] {
        assert_eq!(Sandbox::new().run_with_stdin(&["sql", "--format", "csv"], &bytes).stdout, "a\n1\n");
    }
}

#[test]
fn script_stops_at_a_syntax_error_and_shows_its_position() {
    let sandbox = Sandbox::new();
    sandbox.write_file(
        "s.sql",
        "CREATE TABLE t (a INT);\n\tALTER TABLE t /* 日本 */ ADD COLUMS (b INT);\nDROP TABLE t PURGE;",
    );
    let run = sandbox.run_firn(&["sql", "-f", "s.sql"]);
    let expected_snippet = " --> s.sql:2:29\n2 |  ALTER TABLE t /* 日本 */ ADD COLUMS (b INT);\n  |                               ^\n";
    assert!(
        run.status == 1
            && run.stderr.contains("did you mean COLUMNS")
            && run.stderr.ends_with(expected_snippet),
        "{run:?}"
    );
    assert_eq!(sandbox.run_ok(&["scan", "t", "--format", "null"]), "0\n");
}

#[test]
fn error_without_a_position_shows_its_statement() {
    let run = Sandbox::new().run_firn(&["sql", "CREATE TABLE t (a INT);\nCREATE TABLE t (b INT)"]);
    assert!(
        run.stderr.contains("exists already") && run.stderr.contains("2 | CREATE TABLE t (b INT)"),
        "{run:?}"
    );
}

#[test]
fn binary_format_rejects_a_second_result() {
    let run = Sandbox::new().run_firn(&["sql", "--format", "parquet", "SELECT 1; SELECT 2"]);
    assert!(run.status == 2 && run.stderr.contains("one result"), "{}", run.stderr);
}

fn examples_directory() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples"))
}

#[test]
fn every_example_runs() {
    let paths = std::fs::read_dir(examples_directory()).unwrap().map(|entry| entry.unwrap().path());
    let scripts: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "sql")).collect();
    assert!(!scripts.is_empty());
    for script in scripts {
        Sandbox::new().run_ok(&["sql", "-f", script.to_str().unwrap()]);
    }
}

#[test]
fn main_example_is_idempotent() {
    let sandbox = Sandbox::new();
    let script = examples_directory().join("user_events.sql");
    let run_and_query = || {
        sandbox.run_ok(&["sql", "-f", script.to_str().unwrap()]);
        sandbox.run_sql("SELECT * FROM user_events ORDER BY event_id")
    };
    let first = run_and_query();
    assert!(first.contains("\"user_id\":5000000000") && first.contains("action_category"), "{first}");
    assert_eq!(run_and_query(), first);
}

#[test]
fn statements_may_start_with_a_comment() {
    assert_eq!(Sandbox::new().run_sql("-- The answer\nSELECT 42 AS n"), "{\"n\":42}\n");
}
