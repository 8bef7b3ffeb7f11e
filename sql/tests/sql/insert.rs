//! `INSERT` stores exactly the written values, or nothing.

use crate::support::Warehouse;

#[tokio::test]
async fn a_value_that_would_change_is_rejected_and_nothing_is_committed() {
    let warehouse = Warehouse::from_script(
        "create table t (i int, m decimal(5, 2), ts timestamp, d date, xs array<int>)",
    )
    .await;
    for (column, value) in [
        ("i", "5000000000"),
        ("i", "1.5"),
        ("i", "'x'"),
        ("m", "1.005"),
        ("m", "1000"),
        ("ts", "'2024-01-31 00:00:00.000000001'"),
        ("ts", "timestamp '2024-01-31 00:00:00.000000001'"),
        ("d", "timestamp '2024-01-31 12:00:00'"),
        ("d", "'01/02/2024'"),
        ("xs", "[1, 2.5]"),
    ] {
        for source in [format!("values (null), ({value})"), format!("select {value}")] {
            warehouse.assert_fails(&format!("insert into t ({column}) {source}"), column).await;
        }
    }
    assert!(warehouse.load_table("t").await.metadata().snapshots().is_empty());
    warehouse.assert_fails("insert into t (i) values (1),\n (1.5)", "at line 2, column 3").await;
}

#[tokio::test]
async fn omitted_columns_take_their_write_default() {
    let warehouse = Warehouse::from_script(
        "create table t (a int, b string default 'first', c int);
         alter table t alter column b set default 'second';
         insert into t (c, a) values (10, 1);
         insert into t values (2, default, 20), (3, null, default);
         insert into t by name select 40 as C, 4 as a;
         insert into t default values",
    )
    .await;
    let expected = "1|second|10; 2|second|20; 3|NULL|NULL; 4|second|40; NULL|second|NULL";
    assert_eq!(warehouse.query_text("select * from t order by a").await, expected);
}

#[tokio::test]
async fn a_row_with_the_wrong_columns_is_rejected() {
    let warehouse = Warehouse::from_script("create table t (a int not null, b int)").await;
    warehouse.assert_fails("insert into t values (1)", "expected 2 values (a, b), found 1").await;
    warehouse.assert_fails("insert into t select 1, 2, 3", "found 3").await;
    warehouse.assert_fails("insert into t (a, A) values (1, 2)", "given twice").await;
    warehouse.assert_fails("insert into t (b) values (1)", "NOT NULL").await;
    warehouse.assert_fails("insert into t values (null, 1)", "NOT NULL").await;
    warehouse.assert_fails("insert into t select nullif(1, 1), 1", "NOT NULL").await;
    warehouse.assert_fails("insert into t by name select 1 as a, 2 as c", "no column c").await;
}

#[tokio::test]
async fn nested_values_accept_spark_trino_and_duckdb_syntax() {
    let warehouse = Warehouse::from_script(
        "create table t (s struct<n: int, xs: array<double>>, m map<string, struct<v: int>>)",
    )
    .await;
    for values in [
        "named_struct('xs', array(0.1, null), 'n', 1), map('k', struct(2))",
        "row(1, array[0.1, null]), map(array['k'], array[row(2)])",
        "{'N': 1, 'xs': [0.1, null]}, map {'k': {'v': 2}}",
        "struct_pack(n := 3 - 2, xs := [0.1, null]), map('k', named_struct('v', 1 + 1))",
        "(1, [0.1, null]), map(['k'], [row(2)])",
    ] {
        warehouse
            .run_script(&format!("insert overwrite t values ({values}); insert into t select {values}"))
            .await;
        assert_eq!(
            warehouse.query_rows("select * from t").await,
            ["{n: 1, xs: [0.1, NULL]}|{k: {v: 2}}"; 2],
            "{values}"
        );
    }
    warehouse.run_script("insert overwrite t (s) select struct(a, b) from (select 1 as a, [2] as b)").await;
    warehouse.run_script("update t set s = struct(s.n + 1, s.xs)").await;
    assert_eq!(warehouse.query_text("select s from t").await, "{n: 2, xs: [2.0]}");
    warehouse.assert_fails("insert into t (m) values (map('k', null, 'k', null))", "given twice").await;
    warehouse.assert_fails("insert into t (s) values (row(1))", "all its 2 fields").await;
}

#[tokio::test]
async fn null_empty_and_null_containing_values_stay_distinct() {
    let warehouse = Warehouse::from_script(
        "create table t (xs array<struct<a: int>>, m map<int, int>);
         insert into t values (null, null), ([], map()), ([null], map(1, null)), ([row(null)], map {})",
    )
    .await;
    assert_eq!(
        warehouse.query_text("select * from t").await,
        "NULL|NULL; []|{}; [NULL]|{1: NULL}; [{a: NULL}]|{}"
    );
}

#[tokio::test]
async fn a_long_values_list_is_stored_completely() {
    let warehouse = Warehouse::from_script("create table t (a int, b string)").await;
    let row =
        |n: u32| if n.is_multiple_of(100) { format!("({n}, upper('v'))") } else { format!("({n}, 'v')") };
    let rows: Vec<_> = (1..=20_000).map(row).collect();
    warehouse
        .assert_fails(&format!("insert into t values {},\n(0.5, '')", rows.join(", ")), "at line 2, column 2")
        .await;
    warehouse.run_script(&format!("insert into t values {}", rows.join(", "))).await;
    assert_eq!(
        warehouse.query_text("select b, count(*), sum(a) from t group by b order by b").await,
        "V|200|2010000; v|19800|198000000"
    );
}

#[tokio::test]
async fn overwrite_replaces_the_table_or_the_partitions_named() {
    let warehouse = Warehouse::from_script(
        "create table t (n int, p string) partitioned by (p); insert into t values (1, 'a'), (2, 'b'), (3, 'c')",
    )
    .await;
    let all = async || warehouse.query_text("select * from t order by p, n").await;
    warehouse.run_script("insert overwrite t partition (p = 'a') values (10), (11)").await;
    assert_eq!(all().await, "10|a; 11|a; 2|b; 3|c");
    warehouse.run_script("insert overwrite table t partition (p) values (20, 'b')").await;
    assert_eq!(all().await, "10|a; 11|a; 20|b; 3|c");
    warehouse.run_script("insert overwrite t select n + 1, p from t where p = 'c'").await;
    assert_eq!(all().await, "4|c");
    warehouse.assert_fails("insert overwrite t partition (n = 1) values ('a')", "not partitioned by n").await;
}

#[tokio::test]
async fn a_long_list_of_rows_is_one_statement() {
    let warehouse = Warehouse::from_script("create table t (n int, s string)").await;
    let rows = (1..=6000).map(|n| format!("({n}, 'é, ),')")).collect::<Vec<_>>().join(",\n");
    warehouse.assert_fails(&format!("insert into t values {rows}, ('x', 'y')"), "line 6000, column 19").await;
    warehouse.assert_fails(&format!("insert into t values {rows}; select 1"), "one statement").await;
    warehouse.run_script(&format!("insert into t (n, s) values {rows}")).await;
    warehouse.run_script(&format!("insert into t values {rows} limit 2")).await;
    let totals = "select count(*), sum(n), count(distinct s) from t";
    assert_eq!(warehouse.query_text(totals).await, format!("6002|{}|1", 6000 * 6001 / 2 + 3));
}
