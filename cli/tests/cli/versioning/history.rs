//! `schema`, `log`, `diff` and `blame`.

use serde_json::json;

use super::{collect_key, run_report};
use crate::support::Sandbox;

fn create_evolved_table() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_sql(
        "CREATE TABLE t (id INT NOT NULL, email STRING, s STRUCT<a: INT>) PARTITIONED BY (bucket(2, id));
         INSERT INTO t VALUES (1, 'a@example.com', NULL);
         ALTER TABLE t CREATE TAG q1;
         ALTER TABLE t RENAME COLUMN id TO key, ALTER COLUMN key TYPE BIGINT;
         ALTER TABLE t DROP COLUMN email;
         INSERT INTO t VALUES (2, NULL);",
    );
    sandbox
}

#[test]
fn schema_lists_nested_fields_of_the_current_schema_or_a_tag() {
    let sandbox = create_evolved_table();
    assert_eq!(collect_key(&run_report(&sandbox, &["schema", "t"]), "column"), json!(["key", "s", "s.a"]));
    assert_eq!(
        collect_key(&run_report(&sandbox, &["schema", "t", "--at", "q1"]), "type"),
        json!(["int", "string", "struct", "int"])
    );
}

#[test]
fn schema_prints_a_tree() {
    let sandbox = Sandbox::new();
    sandbox.run_sql(
        "CREATE TABLE t (id INT NOT NULL, s STRUCT<\"名前\": STRING COMMENT 'who', xs: ARRAY<DATE>>, z MAP<INT, UUID>)
         PARTITIONED BY (bucket(2, id))",
    );
    let expected = "\
default.t: schema 0, format version 2
├─ id             int     field 1; not null
├─ s              struct  field 2
│  ├─ \"名前\"      string  field 4; who
│  └─ xs          list    field 5
│     └─ element  date    field 6
└─ z              map     field 3
   ├─ key         int     field 7; not null
   └─ value       uuid    field 8
partitioned by bucket(2, id)
";
    assert_eq!(sandbox.run_ok(&["schema", "t"]), expected);
}

#[test]
fn diff_is_coloured_only_when_colour_is_enabled() {
    let sandbox = create_evolved_table();
    let run_diff = |from, to, variables: &[(&str, &str)]| {
        let output =
            sandbox.build_command(&["diff", "t", from, to]).envs(variables.iter().copied()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(run_diff("1", "2", &[("CLICOLOR_FORCE", "1")]).contains("\u{1b}[31mdrop email string"));
    assert!(run_diff("2", "1", &[("CLICOLOR_FORCE", "1")]).contains("\u{1b}[32mrestore email string"));
    assert!(!run_diff("1", "2", &[]).contains('\u{1b}'));
}

#[test]
fn log_shows_each_version_newest_first_with_its_time_and_snapshots() {
    let log = run_report(&create_evolved_table(), &["log", "t"]);
    assert_eq!(
        (collect_key(&log, "schema_id"), collect_key(&log, "tags")),
        (json!([2, 1, 0]), json!([[], [], ["q1"]]))
    );
    assert_eq!(
        log.iter().map(|entry| entry["snapshots"].as_array().unwrap().len()).collect::<Vec<_>>(),
        [1, 0, 1]
    );
    assert!(log.iter().all(|entry| entry["when"]["at"].is_string()));
    assert_eq!(
        log[1]["changes"][0],
        json!({"change": "rename", "field_id": 1, "name": "key", "from": "id", "to": "key"})
    );
}

#[test]
fn diff_takes_schemas_tags_and_snapshots_and_defaults_to_the_last_change() {
    let sandbox = create_evolved_table();
    let snapshot = run_report(&sandbox, &["log", "t"])[2]["snapshots"][0].to_string();
    for from in ["0", "q1", &snapshot] {
        assert_eq!(
            collect_key(&run_report(&sandbox, &["diff", "t", from, "main"]), "change"),
            json!(["drop", "rename", "type"])
        );
    }
    assert_eq!(sandbox.run_ok(&["diff", "t"]), "schema 1 to schema 2\n  drop email string\n");
    assert!(sandbox.run_firn(&["diff", "t", "9"]).stderr.contains("no schema or snapshot 9"));
}

#[test]
fn reverse_diff_sql_restores_dropped_data() {
    let sandbox = create_evolved_table();
    sandbox.run_sql(&sandbox.run_ok(&["diff", "t", "2", "1", "--sql"]));
    assert_eq!(sandbox.run_sql("SELECT email FROM t WHERE key = 1"), "{\"email\":\"a@example.com\"}\n");
    assert!(sandbox.run_firn(&["diff", "t", "1", "0", "--sql"]).stderr.contains("would reject"));
}

#[test]
fn blame_finds_former_names_and_reports_retaining_snapshots() {
    let sandbox = create_evolved_table();
    let history = run_report(&sandbox, &["blame", "t", "id"]).remove(0);
    assert_eq!(
        (&history["column"], &history["former_names"], &history["former_types"]),
        (&json!("key"), &json!(["id"]), &json!(["int"]))
    );
    let text = sandbox.run_ok(&["blame", "t", "email"]);
    assert!(text.contains("(field 2, dropped)") && text.contains("tag q1"), "{text}");
    assert_eq!(collect_key(&run_report(&sandbox, &["blame", "t", "a"]), "column"), json!(["s.a"]));
    assert!(sandbox.run_firn(&["blame", "t", "kye"]).stderr.contains("did you mean key"));
}

#[test]
fn control_characters_in_names_are_escaped_in_reports() {
    let sandbox = Sandbox::new();
    sandbox.run_sql("CREATE TABLE t (\"a\nschema 7\u{1b}[2J\" INT)");
    sandbox.run_sql(
        "ALTER TABLE t ADD COLUMN \"b\"\"; DROP TABLE t; --\r\u{9b}\" INT COMMENT '\u{1b}]0;title\u{7}'",
    );
    for command in
        [&["schema", "t"][..], &["log", "t"], &["blame", "t"], &["diff", "t"], &["diff", "t", "--sql"]]
    {
        let text = sandbox.run_ok(command);
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n') && !text.contains("\nschema 7"),
            "{text}"
        );
        assert!(text.contains(r#"U&"b""; DROP TABLE t; --\000D\009B""#), "{text}");
    }
    let columns = collect_key(&run_report(&sandbox, &["schema", "t"]), "column");
    let add = sandbox.run_ok(&["diff", "t", "--sql"]);
    let drop = sandbox.run_ok(&["diff", "t", "1", "0", "--sql"]);
    sandbox.run_sql(&(drop + &add));
    assert_eq!(collect_key(&run_report(&sandbox, &["schema", "t"]), "column"), columns);
}
