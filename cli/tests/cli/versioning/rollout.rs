//! `plan` and `apply`.

use serde_json::json;

use super::{collect_key, parse_jsonl, run_report};
use crate::support::Sandbox;

fn create_table() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_sql("CREATE TABLE t (a INT, b STRING); INSERT INTO t VALUES (1, NULL)");
    sandbox
}

#[cfg(unix)]
#[test]
fn the_example_rollout_runs_with_the_corrections_that_plan_prints() {
    let example = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/rollout");
    let home = Sandbox::new();
    let mut command = std::process::Command::new(example.join("run.sh"));
    let output = command.env("FIRN", env!("CARGO_BIN_EXE_firn")).env("HOME", home.path()).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    let fixed = std::fs::read_to_string(example.join("fixed/nightly_load.sql")).unwrap();
    assert!(printed.contains(&format!("corrected:\n      {fixed}")), "{printed}");
}

#[test]
fn without_queries_the_change_class_determines_the_exit_status() {
    let sandbox = create_table();
    let cases = [
        ("ADD c INT", 0),
        ("DROP b", 3),
        ("ALTER a SET NOT NULL", 3),
        ("ALTER a TYPE STRING", 1),
        ("ADD colums (c INT)", 1),
    ];
    for (clauses, status) in cases {
        assert_eq!(
            sandbox.run_firn(&["plan", &format!("ALTER TABLE t {clauses}")]).status,
            status,
            "{clauses}"
        );
    }
    assert_eq!(run_report(&sandbox, &["log", "t"]).len(), 1);
}

#[test]
fn with_queries_their_verdicts_and_the_data_determine_the_exit_status() {
    let sandbox = create_table();
    sandbox.write_file("q/deep/One.SQL", "\u{feff}-- a report\r\nSELECT a\r\nFROM t;\r\n");
    sandbox.write_file("q/notes.txt", "not SQL");
    let plan =
        |clauses: &str| sandbox.run_firn(&["plan", &format!("ALTER TABLE t {clauses}"), "--queries", "q"]);
    assert_eq!((plan("DROP b").status, plan("ALTER b SET NOT NULL").status), (0, 3));
    let broken = plan("DROP a");
    assert!(broken.status == 3 && broken.stdout.contains("One.SQL:2:8: fails"), "{broken:?}");
}

#[test]
fn missing_queries_fail_the_plan() {
    let sandbox = create_table();
    sandbox.write_file("empty/notes.txt", "");
    sandbox.write_file("comments.sql", "-- nothing yet");
    for path in ["empty", "comments.sql", "nowhere"] {
        assert_eq!(
            sandbox.run_firn(&["plan", "ALTER TABLE t DROP a", "--queries", path]).status,
            1,
            "{path}"
        );
    }
}

#[test]
fn jsonl_plan_has_one_record_kind_for_each_part() {
    let sandbox = create_table();
    sandbox.write_file("q.sql", "SELECT a FROM t");
    let run = sandbox.run_firn(&[
        "plan",
        "ALTER TABLE t RENAME a TO c",
        "--preview",
        "--format",
        "jsonl",
        "--queries",
        "q.sql",
    ]);
    let plan = parse_jsonl(&run.stdout);
    assert_eq!(collect_key(&plan, "kind"), json!(["change", "preview", "query", "summary"]));
    assert_eq!(
        (&plan[1]["row"], &plan[2]["corrected"]),
        (&json!({"c": 1, "b": null}), &json!("SELECT c AS a FROM t"))
    );
    assert_eq!((run.status, &plan[3]["passed"]), (3, &json!(false)));
}

#[test]
fn apply_drops_only_when_allowed_and_a_dry_run_changes_nothing() {
    let sandbox = create_table();
    sandbox.write_file("schema.sql", "CREATE TABLE t (z INT RENAMED FROM a)");
    assert!(sandbox.run_firn(&["apply", "schema.sql"]).stderr.contains("--allow-drop"));
    assert!(sandbox.run_ok(&["apply", "schema.sql", "--allow-drop", "--dry-run"]).contains("rename a to z"));
    assert_eq!(sandbox.run_sql("SELECT * FROM t"), "{\"a\":1,\"b\":null}\n");
    sandbox.run_ok(&["apply", "schema.sql", "--allow-drop"]);
    assert_eq!(sandbox.run_sql("SELECT * FROM t"), "{\"z\":1}\n");
    sandbox.write_file("shown.sql", sandbox.run_ok(&["sql", "SHOW CREATE TABLE t"]));
    for file in ["schema.sql", "shown.sql"] {
        assert_eq!(collect_key(&run_report(&sandbox, &["apply", file]), "action"), json!(["none"]));
    }
}

#[test]
fn printed_correction_preserves_quoted_names_and_multiline_literals() {
    let sandbox = Sandbox::new();
    sandbox.run_sql("CREATE TABLE t (\"a\"\"b\" INT, `c``` STRING); INSERT INTO t VALUES (1, 'x\n\ty')");
    let query = "SELECT \"a\"\"b\", `c``` FROM t WHERE `c``` = 'x\n\ty'";
    sandbox.write_file("q.sql", query);
    let change = "ALTER TABLE t RENAME \"a\"\"b\" TO \"x\"\", 2 --\", RENAME `c``` TO \"\u{1b}[2J\"";
    let rows = sandbox.run_sql(query);
    let plan = sandbox.run_firn(&["plan", change, "--queries", "q.sql"]).stdout;
    assert!(!plan.contains('\u{1b}'), "{plan}");
    sandbox.run_sql(change);
    let corrected = plan.split_once("corrected:\n").unwrap().1.split_once("\nplan failed").unwrap().0;
    assert_eq!((sandbox.run_sql(corrected), rows.lines().count()), (rows.clone(), 1));
}
