//! `UPDATE`, `DELETE` and `TRUNCATE`.

use crate::support::Warehouse;

/// Creates the same table once per row-level operation mode.
async fn create_in_each_mode(columns: &str, rows: &str) -> Vec<Warehouse> {
    let mut warehouses = Vec::new();
    for (version, mode) in [(2, "copy-on-write"), (2, "merge-on-read"), (3, "merge-on-read")] {
        let properties = format!(
            "'format-version'='{version}', 'write.delete.mode'='{mode}', 'write.update.mode'='{mode}'"
        );
        let script =
            format!("create table t ({columns}) tblproperties ({properties}); insert into t values {rows}");
        warehouses.push(Warehouse::from_script(&script).await);
    }
    warehouses
}

#[tokio::test]
async fn delete_keeps_the_rows_for_which_the_condition_is_unknown() {
    for warehouse in create_in_each_mode("x int", "(null), (5), (6), (7)").await {
        assert_eq!(warehouse.query_text("delete from t where x = 7").await, "Deleted 1 row from default.t");
        warehouse.run_script("delete from t where x % 10 <> 5").await;
        assert_eq!(warehouse.query_text("select x from t order by x").await, "5; NULL");
        assert_eq!(warehouse.query_text("select count(*) from t").await, "2");
        assert_eq!(warehouse.query_text("delete from t where false").await, "Deleted 0 rows from default.t");
        assert_eq!(warehouse.query_text("truncate table t").await, "Deleted 2 rows from default.t");
    }
}

#[tokio::test]
async fn conditions_and_values_may_be_subqueries() {
    for warehouse in create_in_each_mode("k int, v string", "(1, 'a'), (2, 'b'), (3, 'c')").await {
        warehouse.run_script("create table u (k int, v string); insert into u values (2, 'two'), (2, 'deux'), (3, 'three')").await;
        warehouse
            .run_script(
                "update t x set x.v = (select max(v) from u where u.k = x.k) where k in (select k from u)",
            )
            .await;
        warehouse.run_script("delete from t where k = (select max(k) from t)").await;
        assert_eq!(warehouse.query_text("select * from t order by k").await, "1|a; 2|two");
    }
}

#[tokio::test]
async fn assignments_all_see_the_old_row() {
    for warehouse in create_in_each_mode("a int, b int", "(1, 2), (3, 4)").await {
        assert_eq!(
            warehouse.query_text("update t set a = b, b = a where a = 1").await,
            "Updated 1 row in default.t"
        );
        assert_eq!(warehouse.query_text("select * from t order by a").await, "2|1; 3|4");
    }
}

#[tokio::test]
async fn a_nested_field_is_set_and_its_siblings_are_kept() {
    for warehouse in
        create_in_each_mode("k int, s struct<a: int, t: struct<b: double>>", "(1, row(5, row(6))), (2, null)")
            .await
    {
        warehouse
            .run_script("alter table t add column s.c string; update t set s.t.b = k / 10.0, S.c = 'new'")
            .await;
        let expected = "{a: 5, t: {b: 0.1}, c: new}; {a: NULL, t: {b: 0.2}, c: new}";
        assert_eq!(warehouse.query_text("select s from t order by k").await, expected);
        warehouse.assert_fails("update t set s = null, s.a = 1", "given twice").await;
    }
}

#[tokio::test]
async fn an_update_that_would_change_a_value_commits_nothing() {
    let warehouse =
        Warehouse::from_script("create table t (a int not null); insert into t values (1), (2)").await;
    warehouse.assert_fails("update t set a = a * 2000000000", "4000000000").await;
    warehouse.assert_fails("update t set a = a / 2.0", "0.5").await;
    warehouse.assert_fails("update t set a = nullif(a, 2)", "NOT NULL").await;
    warehouse.assert_fails("update t set a = [a] where false", "cannot").await;
    assert_eq!(warehouse.load_table("t").await.metadata().snapshots().len(), 1);
}

#[tokio::test]
async fn an_updated_row_keeps_its_row_id() {
    let warehouse = create_in_each_mode("a int", "(10), (20)").await.remove(2);
    warehouse.run_script("update t set a = 11 where a = 10").await;
    assert_eq!(
        warehouse.query_text("select a, _row_id, _last_updated_sequence_number from t order by a").await,
        "11|0|2; 20|1|1"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_updates_of_one_row_are_all_applied() {
    let warehouse = Warehouse::from_script("create table t (n int); insert into t values (0)").await;
    futures::future::join_all((0..4).map(|_| warehouse.query_rows("update t set n = n + 1"))).await;
    assert_eq!(warehouse.query_text("select n from t").await, "4");
}
