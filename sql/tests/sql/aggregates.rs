//! `GROUP BY`, whether a batch has few groups or many.

use std::collections::BTreeMap;

use crate::support::Warehouse;

const ROWS: i64 = 20_011;

async fn create_with_two_partitions(script: &str) -> Warehouse {
    let warehouse = Warehouse::from_script(script).await;
    warehouse.session.context().sql("set datafusion.execution.target_partitions = 2").await.unwrap();
    warehouse
}

#[tokio::test]
async fn each_key_type_matches_a_reference_aggregation() {
    let warehouse = create_with_two_partitions(&format!(
        "create table t as select value as n, cast(value * 0.25 as decimal(12, 2)) as m, cast(value as double) as d,
         nullif(value % 5, 0) as some from range({ROWS})"
    ))
    .await;
    type Key = fn(i64) -> String;
    let keys: [(&str, Key); 7] = [
        ("n % 3", |n| (n % 3).to_string()),
        ("cast(n % 128 as int)", |n| (n % 128).to_string()),
        ("some", |n| if n % 5 == 0 { "NULL".into() } else { (n % 5).to_string() }),
        ("n % 2 = 0, cast(n % 7 as string)", |n| format!("{}|{}", n % 2 == 0, n % 7)),
        ("cast(n % 2 + 1000000000000000 as string)", |n| (n % 2 + 1_000_000_000_000_000).to_string()),
        ("(n % 3 - 1) * 0e0 + 0e0 * (n % 2)", |_| "0.0".into()),
        // The first batches have few groups, and later ones many.
        ("if(n < 9000, 0, n % 500)", |n| (if n < 9000 { 0 } else { n % 500 }).to_string()),
    ];
    for (key, key_of) in keys {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        (0..ROWS).for_each(|n| groups.entry(key_of(n)).or_default().push(n));
        let line = |(key, rows): (String, Vec<i64>)| {
            let sum = rows.iter().sum::<i64>();
            let count = rows.len() as i64;
            let some: Vec<_> = rows.iter().map(|n| n % 5).filter(|some| *some != 0).collect();
            let mean = sum * 250_000 / count;
            let whole_mean = sum / count;
            let some_sum = some.iter().sum::<i64>();
            let some_count = some.len();
            let last = rows[rows.len() - 1];
            format!("{key}|{count}|{sum}|{sum}|{sum}|{mean}|{whole_mean}|{some_sum}|{some_count}|{last}")
        };
        let mut expected: Vec<_> = groups.into_iter().map(line).collect();
        let query = format!(
            "select {key}, count(*), sum(n), (sum(m) * 4)::bigint, sum(d)::bigint, (avg(m) * 1000000)::bigint,
             avg(d)::bigint, coalesce(sum(some), 0), count(some), max(n) from t group by {key}"
        );
        assert!(
            warehouse.query_text(&format!("explain {query}")).await.contains("LowCardinalityAggregate"),
            "{key}"
        );
        let mut found = warehouse.query_rows(&query).await;
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{key}");
    }
}

#[tokio::test]
async fn a_sum_that_overflows_is_an_error() {
    let warehouse = create_with_two_partitions(&format!(
        "create table t as select value % 2 as k, 9223372036854775807 as n, {} as m from range(100)",
        "9".repeat(38)
    ))
    .await;
    for column in ["n", "m"] {
        warehouse.assert_fails(&format!("select k, sum({column}) from t group by k"), "overflow").await;
    }
}

#[tokio::test]
async fn grouping_sets_take_expressions() {
    let warehouse = Warehouse::from_script("create table t as select value as n from range(3)").await;
    for (query, expected) in [
        ("select n + 1, count(*) from t group by cube(n + 1)", "1|1; 2|1; 3|1; NULL|3"),
        ("select count(*) from t group by ()", "3"),
        ("select n * 2, grouping(n * 2) from t group by rollup(n * 2)", "0|0; 2|0; 4|0; NULL|1"),
        ("select n > 1.5, sum(n) from t group by grouping sets ((n > 1.5), ())", "false|1; true|2; NULL|3"),
    ] {
        assert_eq!(warehouse.query_text(&format!("{query} order by 1")).await, expected, "{query}");
    }
}

#[tokio::test]
async fn a_nan_that_an_aggregate_computes_exceeds_every_number() {
    let script =
        "create table t (k int, d double); insert into t values (1, 'Infinity'), (1, '-Infinity'), (2, 5)";
    let warehouse = Warehouse::from_script(script).await;
    for (query, expected) in [
        ("select k from t group by k order by sum(d)", "2; 1"),
        ("select k from t group by k having avg(d) > 9", "1"),
        ("select distinct k from t qualify sum(d) over (partition by k) > 9", "1"),
        ("select k, rank() over (order by sum(d)) from t group by k order by k", "1|2; 2|1"),
        ("select distinct k from t where 9 < (select sum(d) from t u where u.k = t.k)", "1"),
    ] {
        assert_eq!(warehouse.query_text(query).await, expected, "{query}");
    }
}

#[tokio::test]
async fn a_sliding_window_is_unaffected_by_retracted_values() {
    let warehouse = Warehouse::from_script(
        "create table t (n int, d double);
         insert into t values (1, 'NaN'), (2, 'Infinity'), (3, 'Infinity'), (4, 1), (5, 3), (6, 1e300), (7, 5), (8, 7), (9, null)",
    )
    .await;
    for (function, expected) in [
        ("sum", "NaN NaN inf inf 4.0 1e300 1e300 12.0 7.0"),
        ("avg", "NaN NaN inf inf 2.0 5e299 5e299 6.0 7.0"),
    ] {
        let found = warehouse
            .query_rows(&format!("select {function}(d) over (order by n rows 1 preceding) from t order by n"))
            .await;
        assert_eq!(found.join(" "), expected, "{function}");
    }
    let spread = "select var_pop(d) over (order by n rows 1 preceding) as v from t qualify n in (5, 8)";
    assert_eq!(warehouse.query_text(spread).await, "1.0; 1.0");
}

#[tokio::test]
async fn grouping_sets_take_nested_fields_and_variant_paths() {
    let warehouse = Warehouse::from_script(
        r#"create table n (s struct<a: int>, p variant); insert into n values (row(1), '{"k": 5}')"#,
    )
    .await;
    assert_eq!(
        warehouse.query_text("select s.a, count(*) from n group by rollup (s.a) order by 1").await,
        "1|1; NULL|1"
    );
    let paths = "select p:k::int, count(*) from n group by cube (p:k::int) order by 1";
    assert_eq!(warehouse.query_text(paths).await, "5|1; NULL|1");
}

#[tokio::test]
async fn group_keys_may_differ_only_in_a_cast() {
    let query =
        "select cast(x as int), cast(x as string), x, count(*) from (values (1.5)) t(x) group by 1, 2, 3";
    assert_eq!(Warehouse::from_script("").await.query_text(query).await, "1|1.5|1.5|1");
}

#[tokio::test]
async fn too_many_grouping_sets_are_rejected() {
    let warehouse = Warehouse::from_script("create table t (k int)").await;
    let list_keys = |count| (0..count).map(|index| format!("k + {index}")).collect::<Vec<_>>().join(", ");
    let cubes = format!("cube ({0}), cube ({0})", list_keys(7));
    for keys in [format!("cube ({})", list_keys(20)), format!("{} with cube", list_keys(70)), cubes] {
        warehouse
            .assert_fails(&format!("select count(*) from t group by {keys}"), "limit of 4096 grouping sets")
            .await;
    }
}
