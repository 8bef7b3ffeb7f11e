//! `check`, `compact`, `expire` and `gc`.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::Sandbox;

fn create_table_with_two_commits() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_sql(
        "create table t (id int, email string); insert into t values (1, 'a'); insert into t values (2, 'b')",
    );
    sandbox
}

fn list_data_files(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(sandbox.path().join("warehouse/default/t/data")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn run_as_json(sandbox: &Sandbox, args: &[&str]) -> Value {
    serde_json::from_str(&sandbox.run_ok(&[args, &["--format", "jsonl"]].concat())).unwrap()
}

#[test]
fn compact_and_expire_leave_one_file_with_all_rows() {
    let sandbox = create_table_with_two_commits();
    assert_eq!(run_as_json(&sandbox, &["compact", "t", "--where", "id > 5"])["rewritten_files"], 0);
    assert_eq!(run_as_json(&sandbox, &["compact", "t", "--target-file-size", "64MB"])["added_files"], 1);
    assert!(sandbox.run_firn(&["expire", "t"]).stderr.contains("nothing to expire"));
    let listed = sandbox.run_ok(&["expire", "t", "--older-than", "now", "--dry-run"]);
    assert_eq!((listed.matches(".parquet").count(), list_data_files(&sandbox).len()), (2, 3));
    assert!(sandbox.run_firn(&["expire", "t", "--older-than", "now"]).stderr.contains("expired 2 snapshots"));
    assert_eq!(list_data_files(&sandbox).len(), 1);
    assert_eq!(sandbox.run_sql("select sum(id) as n from t"), "{\"n\":3}\n");
}

#[test]
fn purge_dropped_reports_snapshots_that_retain_the_column() {
    let sandbox = create_table_with_two_commits();
    sandbox.run_sql("alter table t drop column email");
    assert!(
        sandbox.run_firn(&["compact", "t", "--purge-dropped"]).stderr.contains("still held by: 2 snapshots")
    );
}

#[test]
fn gc_deletes_a_recent_orphan_only_with_force() {
    let sandbox = create_table_with_two_commits();
    sandbox.write_file("warehouse/default/t/data/orphan.parquet", "x");
    assert_eq!(run_as_json(&sandbox, &["gc", "t"])["young_files"], 1);
    let rejected = sandbox.run_firn(&["gc", "t", "--older-than", "0s"]);
    assert!(rejected.status == 1 && rejected.stderr.contains("--force"), "{rejected:?}");
    assert!(sandbox.run_ok(&["gc", "t", "--older-than", "now", "--dry-run"]).ends_with("orphan.parquet\n"));
    sandbox.run_ok(&["gc", "t", "--older-than", "now", "--force"]);
    assert_eq!(list_data_files(&sandbox).len(), 2);
}

#[test]
fn check_exits_3_and_names_a_missing_file() {
    let sandbox = create_table_with_two_commits();
    assert_eq!(sandbox.run_ok(&["check", "t", "--deep"]), "");
    let deleted_file = list_data_files(&sandbox).remove(0);
    std::fs::remove_file(&deleted_file).unwrap();
    let run = sandbox.run_firn(&["check", "t", "--format", "jsonl"]);
    let problem: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!((run.status, problem["kind"].as_str()), (3, Some("missing-file")));
    assert!(problem["file"].as_str().unwrap().ends_with(deleted_file.file_name().unwrap().to_str().unwrap()));
}

#[test]
fn invalid_age_or_size_is_a_usage_error() {
    let sandbox = Sandbox::new();
    for args in [
        ["expire", "t", "--older-than", "7"],
        ["gc", "t", "--older-than", "soon"],
        ["compact", "t", "--target-file-size", "0"],
    ] {
        assert_eq!(sandbox.run_firn(&args).status, 2, "{args:?}");
    }
}

#[test]
fn update_delete_and_compact_preserve_dropped_fields_at_any_depth() {
    let sandbox = Sandbox::new();
    sandbox.run_sql(
        "create table t (id int, e string not null, s struct<a: int, b: int>, xs array<struct<a: int, b: int>>,
             m map<string, struct<a: int, b: int>>);
         insert into t values
             (1, 'x', {'a': 1, 'b': 2}, [{'a': 3, 'b': 4}], map('k', {'a': 5, 'b': 6})),
             (2, 'y', {'a': 7, 'b': 8}, [{'a': 9, 'b': 10}], null), (3, 'z', null, null, null);
         alter table t drop columns (e, s.b, xs.b, m.b);
         update t set s.a = 0 where id = 1;
         update t set xs = [{'a': 11}] where id = 2;
         delete from t where id = 3;
         insert into t (id) values (4)",
    );
    sandbox.run_ok(&["compact", "t"]);
    sandbox.run_sql(
        "alter table t restore column e, restore column s.b, restore column xs.b, restore column m.b",
    );
    let expected = r#"{"id":1,"e":"x","s":{"a":0,"b":2},"xs":[{"a":3,"b":4}],"m":{"k":{"a":5,"b":6}}}
{"id":2,"e":"y","s":{"a":7,"b":8},"xs":[{"a":11,"b":null}],"m":null}
{"id":4,"e":null,"s":null,"xs":null,"m":null}
"#;
    assert_eq!(sandbox.run_sql("select * from t order by id"), expected);
}
