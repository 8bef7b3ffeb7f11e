//! Time travel, branches, tags and metadata tables.

use crate::support::Warehouse;

async fn create_two_snapshots() -> (Warehouse, String) {
    let warehouse = Warehouse::from_script(
        "create table t (n int, p string) partitioned by (p); insert into t values (1, 'a')",
    )
    .await;
    let first = warehouse.query_text("select snapshot_id from t.snapshots").await;
    // Times in metadata have milliseconds.
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    warehouse.run_script("insert into t values (2, 'a'), (3, 'b')").await;
    (warehouse, first)
}

#[tokio::test]
async fn every_time_travel_syntax_reads_the_old_rows() {
    let (warehouse, first) = create_two_snapshots().await;
    warehouse.run_script(&format!("alter table t create tag v1 as of version {first}")).await;
    let time = warehouse.query_text("select min(committed_at) from t.snapshots").await;
    for version in [
        format!(" version as of {first}"),
        format!(" for version as of {first} as x"),
        format!(" for system_version as of '{first}'"),
        format!(" timestamp as of '{time}' x"),
        format!(" for timestamp as of timestamp '{time}'"),
        format!(" for system_time as of timestamp '{time}' + interval '0' second"),
        format!(".snapshot_id_{first}"),
        " version as of 'v1'".into(),
        ".tag_v1".into(),
    ] {
        assert_eq!(warehouse.query_text(&format!("select n from t{version}")).await, "1", "{version}");
    }
    assert_eq!(
        warehouse.query_text("select n from t except select n from t.tag_v1 order by 1").await,
        "2; 3"
    );
    warehouse.assert_fails("select * from t version as of 'v2'", "no branch or tag").await;
    warehouse.assert_fails("select * from t timestamp as of '2001-01-01'", "no snapshot as old").await;
}

#[tokio::test]
async fn a_tag_has_its_snapshots_schema_and_a_branch_the_current_one() {
    let warehouse = Warehouse::from_script(
        "create table t (n int, c string); insert into t values (1, 'old');
         alter table t create tag v1; alter table t create branch b;
         alter table t drop column c; alter table t add column c string",
    )
    .await;
    assert_eq!(warehouse.query_text("select n from t version as of 'v1' where c = 'old'").await, "1");
    assert_eq!(warehouse.query_text("select n, c from t.branch_b").await, "1|NULL");
    assert_eq!(warehouse.query_text("select n from t where c = 'old'").await, "");
}

#[tokio::test]
async fn a_branch_is_written_in_isolation_and_then_fast_forwarded() {
    let (warehouse, first) = create_two_snapshots().await;
    warehouse
        .run_script(
            "alter table t create branch audit retain 7 days with snapshot retention 2 snapshots 1 hours;
         insert into t.branch_audit values (4, 'c'); update t.branch_audit set n = 20 where n = 2;
         delete from default.t.branch_audit where n = 1",
        )
        .await;
    let numbers = async || warehouse.query_text("select n from t order by n").await;
    assert_eq!(numbers().await, "1; 2; 3");
    assert_eq!(
        warehouse.query_text("select * exclude (snapshot_id) from t.refs where name = 'audit'").await,
        "audit|BRANCH|604800000|2|3600000"
    );
    warehouse
        .run_script("call system.fast_forward('t', 'main', 'audit'); alter table t drop branch audit")
        .await;
    assert_eq!(numbers().await, "3; 4; 20");
    warehouse
        .run_script(&format!(
            "call spark.system.rollback_to_snapshot(snapshot_id => {first}, table => 'default.t')"
        ))
        .await;
    assert_eq!(numbers().await, "1");
    assert_eq!(
        warehouse.query_text("select is_current_ancestor from \"t$history\"").await,
        "true; false; false; true"
    );
}

#[tokio::test]
async fn only_an_existing_branch_can_be_written() {
    let (warehouse, _) = create_two_snapshots().await;
    warehouse.run_script("alter table t create tag v1").await;
    warehouse.assert_fails("insert into t.branch_nope values (1, 'a')", "CREATE BRANCH").await;
    warehouse.assert_fails("delete from t.tag_v1", "is a tag").await;
    warehouse.assert_fails("delete from t.snapshots", "can be written").await;
}

#[tokio::test]
async fn metadata_tables_list_files_and_partitions() {
    let (warehouse, first) = create_two_snapshots().await;
    warehouse.run_script("alter table t alter column n type bigint").await;
    for (query, expected) in [
        ("select operation, summary['added-records'] from default.t.snapshots".into(), "append|1; append|2"),
        (
            "select partition.p, record_count, file_count from \"t$partitions\" order by 1".into(),
            "a|2|2; b|1|1",
        ),
        ("select readable_metrics.n.upper_bound from t.files order by 1".into(), "1; 2; 3"),
        (format!("select count(*) from t.files version as of {first}"), "1"),
        ("select count(*) from t.delete_files".into(), "0"),
        ("select sum(added_data_files_count + existing_data_files_count) from t.manifests".into(), "3"),
        ("select count(*) from t.metadata_log_entries".into(), "4"),
    ] {
        assert_eq!(warehouse.query_text(&query).await, expected, "{query}");
    }
}

#[tokio::test]
async fn maintenance_is_called_as_in_spark() {
    let (warehouse, _) = create_two_snapshots().await;
    warehouse.run_script("call system.rewrite_data_files(table => 't', where => 'p = ''a''')").await;
    warehouse.run_script("call system.expire_snapshots('t', now() + interval '1' second, 1)").await;
    assert_eq!(
        warehouse
            .query_text("select (select count(*) from t.files), (select count(*) from t.snapshots)")
            .await,
        "2|1"
    );
    warehouse
        .assert_fails("call system.rewrite_data_files(table => 't', strategy => 'sort')", "takes only")
        .await;
}
