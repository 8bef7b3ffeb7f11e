//! Filter, projection and limit pushdown.

use crate::support::Warehouse;

async fn create_ten_files() -> Warehouse {
    Warehouse::from_script(
        "create table t partitioned by (p) as
         select value % 10 as p, value as n, cast('2024-01-01' as timestamp) + to_days as ts,
                named_struct('small', value % 10, 'large', repeat(cast(value * 7919 as string), 9)) as s
         from (select value, cast(value % 10 || ' days' as interval) as to_days from range(20000))",
    )
    .await
}

#[tokio::test]
async fn filters_skip_files() {
    let warehouse = create_ten_files().await;
    for (condition, files) in [
        ("p = 3", 1),
        ("p in (1, 2.5, 3) and n % 2 = 1", 2),
        ("s.small between 2 and 4", 3),
        ("not (s['small'] < 8 or p = 9)", 1),
        ("ts > timestamp '2024-01-11 00:00:00' - interval '2' day", 1),
        ("cast(ts as date) = '2024-01-03'", 1),
    ] {
        let query = format!("with w as (select * from t) select n from w where {condition}");
        assert_eq!(warehouse.query_metrics(&query).await.files_read, files, "{condition}");
    }
}

#[tokio::test]
async fn counting_rows_opens_no_file() {
    let warehouse = create_ten_files().await;
    assert_eq!(warehouse.query_text("select count(*) from t where n < 15").await, "15");
    std::fs::remove_dir_all(warehouse.directory.path().join("default/t/data")).unwrap();
    assert_eq!(warehouse.query_text("select count(*) from t").await, "20000");
    assert_eq!(warehouse.query_text("select count(*) from t where p < 3").await, "6000");
    warehouse.assert_fails("select count(*) from t where n < 15", ".parquet").await;
}

#[tokio::test]
async fn a_limit_stops_the_scan() {
    assert_eq!(create_ten_files().await.query_metrics("select * from t limit 5").await.rows_returned, 5);
}

#[tokio::test]
async fn only_the_leaves_that_are_used_are_read() {
    let warehouse = create_ten_files().await;
    let large = warehouse.query_metrics("select s.large from t").await.bytes_read;
    for (query, expected) in [
        ("select max(s.small) from t", "9"),
        ("select x.small from (select s as x from t) order by x.small desc limit 1", "9"),
        ("with w as (select * from t) select count(*) from w where s.small + 1 = 3", "2000"),
        ("select sum(s.small) from range(3) join t on s.small = value", "6000"),
        ("select s.small, count(*) from t group by s.small order by 1 limit 1", "0|2000"),
    ] {
        assert_eq!(warehouse.query_text(query).await, expected, "{query}");
        assert!(warehouse.query_metrics(query).await.bytes_read * 10 < large, "{query}");
    }
}

#[tokio::test]
async fn a_field_of_a_null_struct_is_null() {
    let script = "create table t (s struct<d: double not null>); insert into t values (null), (row(1))";
    let warehouse = Warehouse::from_script(script).await;
    assert_eq!(warehouse.query_text("select count(*) from t where s.d is null").await, "1");
    assert_eq!(
        warehouse
            .query_text(
                "select s.d, s.d is null from (select s from t union all select s from t limit 9) order by 1"
            )
            .await,
        "1.0|false; 1.0|false; NULL|true; NULL|true"
    );
}

#[tokio::test]
async fn the_smaller_input_is_the_build_side() {
    let warehouse = create_ten_files().await;
    let plan = warehouse.query_rows("explain select a.n from t a join t b on a.n = b.n where b.p = 1").await;
    let scans: Vec<_> = plan.iter().filter(|line| line.contains("IcebergScan")).collect();
    assert!(scans[0].contains("files=1,") && scans[1].contains("files=10,"), "{plan:#?}");
}

#[tokio::test]
async fn a_dynamic_filter_prunes_files() {
    let warehouse = create_ten_files().await;
    warehouse.run_script("create table names (p bigint, name string); insert into names values (2, 'a'), (5, 'b'), (7, 'a')").await;
    let query = "select count(n) from t join names using (p) where name = 'a'";
    assert_eq!(
        (warehouse.query_text(query).await.as_str(), warehouse.query_metrics(query).await.files_read),
        ("4000", 2)
    );
    let outer = "select count(n), count(name) from t left join names using (p)";
    assert_eq!(warehouse.query_text(outer).await, "20000|6000");
}

#[tokio::test]
async fn a_dynamic_filter_drops_rows_below_an_aggregate() {
    let warehouse = Warehouse::from_script(
        "create table facts as select value % 40000 as k, value as n from range(80000);
         create table keys as select value * 20 as k from range(2000)",
    )
    .await;
    let query = "select count(*), sum(total) from keys join (select k, sum(n) as total from facts group by k) using (k)";
    let total: i64 = (0..2000).map(|key| 2 * key * 20 + 40_000).sum();
    assert_eq!(warehouse.query_text(query).await, format!("2000|{total}"));
}
