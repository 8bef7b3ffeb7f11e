//! Creating, describing and dropping tables and namespaces.

use crate::support::Warehouse;

#[tokio::test]
async fn a_table_made_from_a_query_exists_only_if_the_query_succeeds() {
    let warehouse = Warehouse::from_script("create table a (n int); insert into a values (1), (0)").await;
    warehouse.assert_fails("create table b as select 1 / n as q from a", "division by zero").await;
    assert_eq!(warehouse.query_text("show tables").await, "default|a");
    warehouse.run_script("create table b partitioned by (n) as select n, row_number() over (order by n) as r, 1.5 as m from a").await;
    assert_eq!(
        warehouse.query_text("describe b").await,
        "n|INT|partitioned by n|; r|BIGINT||; m|DECIMAL(2, 1)||"
    );
    assert_eq!(warehouse.query_text("select * from b order by n").await, "0|1|1.5; 1|2|1.5");
}

#[tokio::test]
async fn replacing_a_table_may_read_it_and_keeps_its_history() {
    let warehouse =
        Warehouse::from_script("create table t as select 1 as a; alter table t create tag old").await;
    warehouse.assert_fails("create table T (a int)", "exists already").await;
    warehouse.run_script("create table if not exists t as select 5 as a; create or replace table t as select a + 1 as b from t").await;
    assert_eq!(warehouse.query_text("select b from t").await, "2");
    assert_eq!(warehouse.query_text("select a from t version as of 'old'").await, "1");
}

#[tokio::test]
async fn show_create_table_makes_the_same_table() {
    let warehouse = Warehouse::from_script(
        "create table t (id bigint not null comment 'it''s the key', \"order\" row(at timestamp(6) with time zone))
         partitioned by (bucket(4, id)) tblproperties ('k'='v')",
    )
    .await;
    let shown = warehouse.query_rows("show create table t").await;
    warehouse.run_script(&format!("drop table t purge; {}", shown.join("\n"))).await;
    assert_eq!(warehouse.query_rows("show create table t").await, shown);
    assert_eq!(warehouse.query_text("show tblproperties t ('k')").await, "k|v");
    assert_eq!(
        warehouse.query_rows("show columns in t").await[0],
        "id|BIGINT|NOT NULL, partitioned by bucket(4, id)|it's the key"
    );
}

#[tokio::test]
async fn use_sets_the_namespace_of_unqualified_names() {
    let warehouse = Warehouse::from_script(
        "create table t as select 1 as n; create schema Sales; create namespace if not exists sales;
         use SALES; create table t as select 2 as n",
    )
    .await;
    assert_eq!(warehouse.query_text("select default.t.n, sales.t.n from default.t, t").await, "1|2");
    assert_eq!(warehouse.query_text("show namespaces like 's*'").await, "Sales");
    warehouse.assert_fails("drop namespace sales", "not empty").await;
    warehouse.run_script("drop table t purge; drop table if exists t purge; drop database sales; drop schema if exists sales").await;
    warehouse.assert_fails("use sales", "no namespace sales").await;
}

#[tokio::test]
async fn a_quoted_path_refers_to_a_table() {
    let warehouse =
        Warehouse::from_script("create table t (n int); insert into t values (1); insert into t values (2)")
            .await;
    let path = warehouse.directory.path().join("default/t").display().to_string();
    assert_eq!(warehouse.query_text(&format!("select sum(t.n) from '{path}'")).await, "3");
    assert_eq!(
        warehouse.query_text(&format!("select n from \"{path}/metadata/v2.metadata.json\"")).await,
        "1"
    );
    assert_eq!(
        warehouse.query_text(&format!("select count(*) from '{path}'.snapshots, `{path}$files`")).await,
        "4"
    );
    warehouse
        .assert_fails(&format!("delete from '{path}/metadata/v2.metadata.json'"), "can only be read")
        .await;
}
