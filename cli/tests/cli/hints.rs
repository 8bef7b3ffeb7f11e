//! Hints that name an option or a command, which `firn` adds to library errors and warnings.

use crate::support::Sandbox;

#[track_caller]
fn assert_stderr_contains(sandbox: &Sandbox, args: &[&str], expected: &str) {
    let run = sandbox.run_firn(args);
    assert!(run.stderr.contains(expected), "{args:?}: {run:?}");
}

#[test]
fn missing_table_suggests_the_warehouse_option_unless_a_name_is_similar() {
    let sandbox = Sandbox::new();
    sandbox.run_sql("CREATE TABLE events (n INT)");
    let hint = "; --warehouse selects another warehouse";
    assert_stderr_contains(&sandbox, &["scan", "orders"], hint);
    assert_stderr_contains(&sandbox, &["sql", "SELECT * FROM orders"], hint);
    let run = sandbox.run_firn(&["scan", "evnets"]);
    assert!(run.stderr.contains("did you mean") && !run.stderr.contains("--warehouse"), "{run:?}");
}

#[test]
fn evolution_errors_name_a_command_or_an_option() {
    let sandbox = Sandbox::new();
    sandbox.run_sql("CREATE TABLE t (a INT, b INT); ALTER TABLE t ALTER COLUMN a TYPE BIGINT");
    sandbox.write_file("t.sql", "CREATE TABLE t (a BIGINT)");
    for (args, hint) in [
        (["sql", "ALTER TABLE t REVERT SCHEMA TO 9"], "; `firn log` lists the schemas"),
        (["sql", "ALTER TABLE t REVERT SCHEMA TO 0"], "; `firn diff --sql` prints the changes"),
        (["apply", "t.sql"], "pass --allow-drop"),
    ] {
        assert_stderr_contains(&sandbox, &args, hint);
    }
}

#[test]
fn table_managed_by_a_catalog_suggests_the_catalog_option() {
    let sandbox = Sandbox::new();
    sandbox.run_ok(&["--catalog", "sqlite:///catalog.db", "sql", "CREATE TABLE t (n INT)"]);
    let hint = "; --catalog selects the catalog";
    assert_stderr_contains(&sandbox, &["scan", "warehouse/default/t"], hint);
    assert_stderr_contains(&sandbox, &["sql", "SELECT * FROM './warehouse/default/t'"], hint);
}

#[test]
fn needs_compaction_warning_suggests_compact() {
    let sandbox = Sandbox::new();
    sandbox.run_sql(
        "CREATE TABLE t (d DATE) TBLPROPERTIES ('format-version' = '3'); INSERT INTO t VALUES (DATE '2024-01-31')",
    );
    assert_stderr_contains(
        &sandbox,
        &["sql", "ALTER TABLE t ALTER COLUMN d TYPE TIMESTAMP"],
        "; run `firn compact`",
    );
}
