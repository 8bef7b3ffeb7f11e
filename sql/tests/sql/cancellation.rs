//! Cancellation: dropping a query stops its work.

use std::time::Duration;

use firn_sql::Output;
use futures::StreamExt;
use tokio::time::{sleep, timeout};

use crate::support::Warehouse;

/// None of these would end within a day.
const LONG_RUNNING_QUERIES: [&str; 5] = [
    "select sum(value % 7) from range(1000000000000000)",
    "select max(a.n + b.n + c.n) from t a, t b, t c",
    "select count(*) from t a join range(1000000000000000) b on a.n + b.value < 0",
    "select max(a.n + b.n + c.n) from t a join t b on a.k = b.k join t c on b.k = c.k",
    "with recursive r(n) as (select 1 union all select n + 1 from r) select max(n) from r",
];

async fn wait_until_idle() {
    while tokio::runtime::Handle::current().metrics().num_alive_tasks() > 0 {
        sleep(Duration::from_millis(5)).await;
    }
}

/// The runtime has one thread, so its timer fires only if every step of the query yields.
#[tokio::test]
async fn dropping_the_rows_ends_every_task() {
    let warehouse =
        Warehouse::from_script("create table t as select value as n, value % 2 as k from range(100000)")
            .await;
    for (query, partitions) in LONG_RUNNING_QUERIES.into_iter().flat_map(|query| [(query, 1), (query, 2)]) {
        warehouse.set_target_partitions(partitions);
        let Output::Rows(mut rows) = warehouse.execute_ok(query).await.output else { panic!("{query}") };
        assert!(timeout(Duration::from_millis(100), rows.next()).await.is_err(), "{query}");
        drop(rows);
        assert!(timeout(Duration::from_secs(120), wait_until_idle()).await.is_ok(), "{query}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancelled_write_changes_nothing() {
    let warehouse = Warehouse::from_script("create table t (n bigint)").await;
    let insert = format!("insert into t {}", LONG_RUNNING_QUERIES[0]);
    assert!(timeout(Duration::from_millis(300), warehouse.session.execute(&insert)).await.is_err());
    assert!(timeout(Duration::from_secs(120), wait_until_idle()).await.is_ok());
    assert_eq!(warehouse.query_text("select count(*) from t.snapshots").await, "0");
}
