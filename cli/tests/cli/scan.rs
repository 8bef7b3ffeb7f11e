//! `firn scan`.

use crate::support::Sandbox;

fn create_events_table() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_ok(&[
        "append",
        "events",
        "--create",
        &sandbox.write_file("1.jsonl", r#"{"id":1,"who":{"name":"Al"}}"#),
    ]);
    sandbox.run_sql("ALTER TABLE events CREATE TAG first");
    sandbox.run_ok(&[
        "append",
        "events",
        &sandbox.write_file("2.jsonl", r#"{"id":2} {"id":3,"who":{"name":"Cy"}}"#),
    ]);
    sandbox
}

#[test]
fn table_is_found_by_name_directory_or_metadata_file() {
    let sandbox = create_events_table();
    let directory = "warehouse/default/events";
    for table in [
        "events",
        "DEFAULT.Events",
        "\"events\"",
        directory,
        &format!("{directory}/metadata/v3.metadata.json"),
    ] {
        assert_eq!(sandbox.run_ok(&["scan", table, "--format", "null"]), "3\n", "{table}");
    }
    let mut command = sandbox.build_command(&["scan", "events", "--format", "null"]);
    assert_eq!(
        command.current_dir(sandbox.path().join("warehouse/default")).output().unwrap().stdout,
        b"3\n"
    );
}

#[test]
fn options_select_columns_rows_and_snapshot() {
    let sandbox = create_events_table();
    let scan_as_csv =
        |options: &[&str]| sandbox.run_ok(&[&["scan", "events", "--format", "csv"], options].concat());
    assert_eq!(scan_as_csv(&["--columns", "who.name,id", "--where", "id > 2"]), "who.name,id\nCy,3\n");
    assert_eq!(scan_as_csv(&["--columns", "id", "--at", "first"]), "id\n1\n");
    assert_eq!(scan_as_csv(&["--limit", "2"]).lines().count(), 3);
    assert_eq!(scan_as_csv(&["--where", "id > 9"]), "id,who\n");
}

#[test]
fn options_accept_sql_expressions() {
    let args = [
        "scan",
        "events",
        "--columns",
        "id * 10 AS n",
        "--where",
        "lower(who.name) = 'cy'",
        "--format",
        "csv",
    ];
    assert_eq!(create_events_table().run_ok(&args), "n\n30\n");
}

#[test]
fn explain_reports_totals_as_one_object() {
    let sandbox = create_events_table();
    for condition in ["id = 3", "id = 3 AND id % 2 = 1"] {
        let report =
            sandbox.run_ok(&["scan", "events", "--where", condition, "--explain", "--format", "jsonl"]);
        let totals: serde_json::Value = serde_json::from_str(&report).unwrap();
        assert_eq!(
            ["rows", "files_read", "files_skipped"].map(|key| totals[key].as_u64()),
            [Some(1); 3],
            "{report}"
        );
    }
}

#[test]
fn syntax_error_snippet_names_the_option() {
    let sandbox = create_events_table();
    let run = sandbox.run_firn(&["scan", "events", "--columns", "id + 1", "--where", "id = = 1"]);
    assert!(run.stderr.ends_with("--> --where:1:6\n1 | id = = 1\n  |      ^\n"), "{}", run.stderr);
    let run = sandbox.run_firn(&["scan", "events", "--columns", "id,,who", "--where", "id + 1 = 2"]);
    assert!(run.stderr.contains("--> --columns:1:4"), "{}", run.stderr);
}

#[test]
fn exit_status_distinguishes_failure_from_usage_error() {
    let sandbox = create_events_table();
    for (args, status, message) in [
        (&["scan", "evnets"][..], 1, "did you mean default.events"),
        (&["scan", "events", "--columns", "idd"], 1, "did you mean id"),
        (&["scan", "events", "--explain", "--format", "csv"], 2, "--format jsonl"),
        (&["scan", "events", "--format", "xml"], 2, "possible values"),
        (&["scan", "events", "--columns", "id who"], 2, "put commas between the columns: id,who"),
        (&["scan", "events", "--limit", "-1"], 2, "give an integer"),
        (&["scna"], 2, "scan"),
    ] {
        let run = sandbox.run_firn(args);
        assert!(
            run.status == status && run.stderr.contains(message) && run.stdout.is_empty(),
            "{args:?}: {run:?}"
        );
    }
}
