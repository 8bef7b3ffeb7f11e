//! Regression tests for bugs of other Iceberg implementations that involve several crates.

use std::fs;
use std::sync::Arc;

use firn_catalog::Catalog;
use firn_io::Storage;
use firn_sql::Session;
use object_store::memory::InMemory;

use crate::support::query_lines;

/// Runs a script and returns the rows of its last statement.
async fn run_script(session: &Session, script: &str) -> Vec<String> {
    let mut last_rows = Vec::new();
    for statement in script.split(';') {
        last_rows = query_lines(session, statement).await;
    }
    last_rows.into_iter().skip(1).collect()
}

/// Uses an object store, for which manifests are cached.
fn create_memory_session() -> Session {
    let storage = Storage::default().with_object_store("memory://lake", Arc::new(InMemory::new()));
    Session::new(Catalog::directory_in(storage, "memory://lake"))
}

/// Edits the current metadata file to simulate another engine's output.
async fn edit_metadata(session: &Session, edit: impl FnOnce(&mut serde_json::Value)) {
    let table = session.catalog().load_table(&session.table_name(&["t".into()])).await.unwrap();
    let path = table.storage().local_path(&table.stored().metadata_location).unwrap();
    let mut json = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    edit(&mut json);
    fs::write(path, json.to_string()).unwrap();
}

#[tokio::test]
async fn a_partition_field_that_is_named_like_another_column_is_bound_by_its_source() {
    let warehouse = tempfile::tempdir().unwrap();
    let session = Session::new(Catalog::directory(&warehouse));
    let script = "CREATE TABLE t (p INT, other INT) PARTITIONED BY (p); INSERT INTO t VALUES (1, 2), (2, 1);
                  ALTER TABLE t RENAME p TO q";
    run_script(&session, script).await;
    edit_metadata(&session, |json| json["schemas"][1]["fields"][1]["name"] = "p".into()).await;
    assert_eq!(run_script(&session, "SELECT q, p FROM t WHERE p = 1").await, ["2|1"]);
    let script = "UPDATE t SET p = 9 WHERE q = 1; SELECT q, p FROM t WHERE q = 1";
    assert_eq!(run_script(&session, script).await, ["1|9"]);
}

#[tokio::test]
async fn snapshot_without_operation_or_sequence_number_supports_reads_and_commits() {
    let warehouse = tempfile::tempdir().unwrap();
    let session = Session::new(Catalog::directory(&warehouse));
    let script = "CREATE TABLE t (a INT) TBLPROPERTIES ('format-version'='1'); INSERT INTO t VALUES (1), (2);
                  ALTER TABLE t SET TBLPROPERTIES ('format-version'='2', 'write.delete.mode'='merge-on-read')";
    run_script(&session, script).await;
    edit_metadata(&session, |json| {
        json["snapshots"][0].as_object_mut().unwrap().remove("sequence-number");
        json["snapshots"][0]["summary"] = serde_json::json!({"added-records": "2"});
    })
    .await;
    assert_eq!(run_script(&session, "DELETE FROM t WHERE a = 1; SELECT a FROM t").await, ["2"]);
}

#[tokio::test]
async fn min_and_max_ignore_truncated_or_stale_bounds() {
    let session = create_memory_session();
    let long_prefix = "x".repeat(40);
    let script = format!(
        "CREATE TABLE t (s STRING, n INT, f DOUBLE) TBLPROPERTIES ('write.delete.mode'='merge-on-read');
         INSERT INTO t VALUES ('{long_prefix}a', 1, 1), ('{long_prefix}b', 2, 'NaN'), ('{long_prefix}b', 3, 2);
         SELECT min(s), max(s), max(f) FROM t"
    );
    assert_eq!(run_script(&session, &script).await, [format!("{long_prefix}a|{long_prefix}b|NaN")]);
    assert_eq!(run_script(&session, "DELETE FROM t WHERE n = 3; SELECT max(n) FROM t").await, ["2"]);
}

#[tokio::test]
async fn a_row_group_of_very_long_values_is_inside_its_files_bounds() {
    let script = "CREATE TABLE t (n INT, s STRING) TBLPROPERTIES ('write.parquet.row-group-limit'='1');
                  INSERT INTO t VALUES (1, 'm'), (2, repeat('z', 9000)), (3, NULL), (4, repeat('a', 9000));
                  SELECT n FROM t WHERE s > 'y' OR s < 'b' ORDER BY n";
    assert_eq!(run_script(&create_memory_session(), script).await, ["2", "4"]);
}

#[tokio::test]
async fn shared_manifest_inherits_row_ids_per_snapshot() {
    let session = create_memory_session();
    let script = "CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (2); ALTER TABLE t CREATE TAG old;
                  ALTER TABLE t SET TBLPROPERTIES ('format-version'='3'); INSERT INTO t VALUES (3)";
    run_script(&session, script).await;
    for (from, ids) in [("t", "3"), ("t.tag_old", "0"), ("t", "3")] {
        assert_eq!(run_script(&session, &format!("SELECT count(DISTINCT _row_id) FROM {from}")).await, [ids]);
    }
}

#[tokio::test]
async fn identifier_field_must_be_primitive_and_protects_its_parent_struct() {
    let session = create_memory_session();
    let script =
        "CREATE TABLE t (n INT, s STRUCT<k: INT NOT NULL> NOT NULL); ALTER TABLE t SET IDENTIFIER FIELDS s.k";
    run_script(&session, script).await;
    for clause in ["DROP COLUMN s", "ALTER COLUMN s DROP NOT NULL", "SET IDENTIFIER FIELDS s"] {
        let error = session.execute(&format!("ALTER TABLE t {clause}")).await.unwrap_err().to_string();
        assert!(error.contains("identifie"), "{clause}: {error}");
    }
    assert_eq!(
        run_script(&session, "ALTER TABLE t DROP IDENTIFIER FIELDS s.k, DROP s; SELECT count(*) FROM t")
            .await,
        ["0"]
    );
}
