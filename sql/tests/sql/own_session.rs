//! Tables in a DataFusion session that has its default settings.

use std::sync::Arc;

use datafusion::datasource::MemTable;
use datafusion::physical_plan::collect;
use datafusion::prelude::SessionContext;
use firn_sql::{ErrorKind, IcebergCatalog};

use crate::support::{Warehouse, format_rows};

#[allow(dead_code)]
#[path = "../../examples/own_session.rs"]
mod example;

async fn create_context(warehouse: &Warehouse) -> SessionContext {
    example::create_context(warehouse.session.catalog()).await.unwrap()
}

async fn query_sorted_rows(context: &SessionContext, sql: &str) -> Vec<String> {
    let batches = async { context.sql(sql).await?.collect().await };
    let mut rows = format_rows(&batches.await.unwrap_or_else(|error| panic!("{sql}: {error}")));
    rows.sort();
    rows
}

#[tokio::test]
async fn a_pushed_filter_keeps_the_rows_that_datafusion_keeps_in_memory() {
    let warehouse = Warehouse::from_script(
        "create table t (id int, i int, d double, f float, m decimal(9, 2), x string, b boolean, ts timestamp,
                         tz timestamptz, s struct<n: int not null, d: double>);
         insert into t values (1, 1, -0.0, 0.1, 1.50, 'a_c', true, '1969-12-31 23:59:59.5', '1969-12-31 23:00:00Z', row(0, -0.0));
         insert into t values (2, 2147483647, 0.0, 'NaN', -0.01, 'abc', false, '1970-01-01', '2024-01-01 23:30:00Z', row(2, 'NaN')),
                              (3, -1, 'NaN', 'Infinity', 0, 'a%', null, '2024-01-01 00:00:00.000001', null, row(3, null));
         insert into t (id) values (4)",
    )
    .await;
    let context = create_context(&warehouse).await;
    let batches = context.table("firn.default.t").await.unwrap().collect().await.unwrap();
    context
        .register_table("copy", Arc::new(MemTable::try_new(batches[0].schema(), vec![batches]).unwrap()))
        .unwrap();
    let conditions = "i > 1.5; i < 3000000000; i not in (1, null); i not in (1, 2, 3, 4, 5); i is distinct from 1; \
        d = 0; d < 0; d >= 0.0; d > 1e308; d = 'NaN'::double; d in (0.0, 1, 2, 3, 4); d not in (-0.0, 1, 2, 3, 4); \
        isnan(f); f = 0.1; f <= 0.1::float; f > 'Infinity'::float; m = 1.5; m > -0.005; m < 1; m between 0 and 1.499; \
        x like 'a\\_%'; x like 'a_%'; x like 'a\\%'; x ilike 'A%'; x > 'a%'; starts_with(x, 'a_'); b; b is not true; \
        b is unknown; ts::date = '1969-12-31'; ts::date > '1969-12-31'; tz::date <= '2024-01-01'; tz < '1970-01-01'; \
        ts = '2024-01-01 00:00:00.0000011'; ts < '2024-01-01 00:00:00.0000011'; tz = '2024-01-02 00:30:00+01:00'; \
        s.n = 0; s.n is null; s.n < 3; s.d = 0; s is null; i = 1 or s.d > 0; i = 1 and d is null";
    for condition in conditions.split("; ").flat_map(|test| [test.into(), format!("not ({test})")]) {
        let query = |table| format!("select id, s.n from {table} where {condition}");
        let expected = query_sorted_rows(&context, &query("copy")).await;
        assert_eq!(query_sorted_rows(&context, &query("firn.default.t")).await, expected, "{condition}");
    }
    let fields = "select id, s.n from firn.default.t where s.n is null or s.n + 1 = 1";
    assert_eq!(query_sorted_rows(&context, fields).await, ["1|0", "4|NULL"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn counts_limits_and_joins_see_deletes() {
    let warehouse = Warehouse::from_script(
        "create table t tblproperties ('write.delete.mode' = 'merge-on-read') as select value as n from range(30000);
         delete from t where n % 3 = 0;
         create table k as select value * 1000 as n from range(10)",
    )
    .await;
    let context = create_context(&warehouse).await;
    for (query, expected) in [
        ("select count(*), min(n), max(n) from firn.default.t", "20000|1|29999"),
        ("select count(*) from (select n from firn.default.t limit 15000 offset 10000)", "10000"),
        ("select n from firn.default.t order by n desc limit 1 offset 2", "29996"),
        ("select count(*), sum(n) from firn.default.t join firn.default.k using (n)", "6|27000"),
        ("select count(*) from firn.default.t where n not in (select n from firn.default.k)", "19994"),
        (
            "with recursive r(n) as (select 1 union all select t.n from r join firn.default.t t on t.n = r.n * 2) \
             select count(*) from r",
            "15",
        ),
    ] {
        assert_eq!(query_sorted_rows(&context, query).await, [expected], "{query}");
    }
}

#[tokio::test]
async fn a_plan_can_be_run_again() {
    let warehouse = Warehouse::from_script("create table t as select 7 as n").await;
    let context = create_context(&warehouse).await;
    let plan = context.table("firn.default.t").await.unwrap().create_physical_plan().await.unwrap();
    for _ in 0..2 {
        assert_eq!(format_rows(&collect(plan.clone(), context.task_ctx()).await.unwrap()), ["7"]);
    }
}

#[tokio::test]
async fn each_query_reads_the_newest_version() {
    let warehouse = Warehouse::from_script(
        "create namespace a; create namespace a.b; create table a.b.t as select 1 as n",
    )
    .await;
    let context = create_context(&warehouse).await;
    warehouse.run_script("insert into a.b.t values (2); alter table a.b.t rename column n to m").await;
    assert_eq!(query_sorted_rows(&context, r#"select m from firn."a.b".t"#).await, ["1", "2"]);
}

async fn expect_error(context: &SessionContext, sql: &str) -> firn_sql::Error {
    let batches = async { context.sql(sql).await?.collect().await };
    batches.await.expect_err(sql).into()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_insert_is_one_commit_that_later_queries_see() {
    let warehouse = Warehouse::from_script("create table t (n int, k bigint) partitioned by (k)").await;
    let context = create_context(&warehouse).await;
    let summary = "select count(*), sum(n) from firn.default.t";
    for (insert, inserted, expected) in [
        ("insert into firn.default.t select value, value % 3 from range(30000)", "30000", "30000|449985000"),
        ("insert into firn.default.t values (5, 0), (null, 1)", "2", "30002|449985005"),
        ("insert overwrite firn.default.t select n, k from firn.default.t where n < 4", "4", "4|6"),
    ] {
        assert_eq!(query_sorted_rows(&context, insert).await, [inserted], "{insert}");
        assert_eq!(query_sorted_rows(&context, summary).await, [expected], "{insert}");
    }
    assert_eq!(warehouse.query_text("select operation from t.snapshots").await, "append; append; overwrite");
}

#[tokio::test]
async fn an_insert_converts_values_and_fills_write_defaults() {
    let warehouse = Warehouse::from_script(
        "create table t (id int not null, m decimal(9, 2), f float, d date, x string default 'none',
                         s struct<a: int, b: string>, xs array<int>) tblproperties ('format-version' = '3')",
    )
    .await;
    let context = create_context(&warehouse).await;
    for insert in [
        "insert into firn.default.t values (1, 19.90, 0.5, '2024-02-29', 'a', {'b': 'p', 'a': 7}, [1, 2])",
        "insert into firn.default.t (m, id) select cast(1.004 as decimal(9, 2)), 2",
        "insert into firn.default.t (id, s, xs) select 3, {'a': 8, 'b': 'q'}, [3]",
    ] {
        assert_eq!(query_sorted_rows(&context, insert).await, ["1"], "{insert}");
    }
    let expected = [
        "1|19.90|0.5|2024-02-29|a|{a: 7, b: p}|[1, 2]",
        "2|1.00|NULL|NULL|none|NULL|NULL",
        "3|NULL|NULL|NULL|none|{a: 8, b: q}|[3]",
    ];
    assert_eq!(warehouse.query_rows("select * from t order by id").await, expected);
}

#[tokio::test]
async fn a_lossy_insert_is_rejected_and_commits_nothing() {
    let warehouse = Warehouse::from_script(
        "create table t (id int not null, m decimal(9, 2), ts timestamp, xs array<int>)",
    )
    .await;
    let context = create_context(&warehouse).await;
    for (clauses, fragment) in [
        ("(id, m) values (1, 1.00), (2, 1.005)", "1.005"),
        ("(id, m) select 1, 1.005", "1.005"),
        ("(id, m) select * from (values (1, 1.005))", "1.005"),
        ("(id) values (1.5)", "1.5"),
        ("(id) select value + 0.5 from range(3)", "0.5"),
        ("(id, ts) values (1, '2024-01-01 00:00:00.000000001')", "000000001"),
        ("(m) values (1)", "id"),
        ("(id, xs) values (1, [1.5])", "1.5"),
    ] {
        let error = expect_error(&context, &format!("insert into firn.default.t {clauses}")).await;
        assert!(error.to_string().contains(fragment), "{clauses}: {error}");
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{clauses}: {error}");
    }
    let error = expect_error(&context, "replace into firn.default.t (id) values (1)").await;
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    let error = expect_error(&context, "prepare p as insert into firn.default.t (id) values (1.5)").await;
    assert!(error.to_string().contains("a prepared INSERT"), "{error}");
    let insert = context.sql("insert into firn.default.t (id) values ($1)").await.unwrap();
    let insert = insert.with_param_values(vec![datafusion::common::ScalarValue::from(1.5)]);
    let error = async { insert?.collect().await }.await.unwrap_err();
    assert!(error.to_string().contains("1.5"), "{error}");
    assert_eq!(warehouse.query_text("select count(*) from t.snapshots").await, "0");
}

#[tokio::test]
async fn a_context_without_the_lossless_rule_can_read_but_not_insert() {
    let warehouse = Warehouse::from_script("create table t as select 7 as n").await;
    let context = SessionContext::new();
    let catalog = IcebergCatalog::list(warehouse.session.catalog()).await.unwrap();
    context.register_catalog("firn", Arc::new(catalog));
    let error = expect_error(&context, "insert into firn.default.t values (1.5)").await;
    assert!(error.to_string().contains("IcebergCatalog::register"), "{error}");
    assert_eq!(query_sorted_rows(&context, "select n from firn.default.t").await, ["7"]);
}
