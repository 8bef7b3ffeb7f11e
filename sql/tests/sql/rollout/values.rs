//! Changes whose effect depends on how a statement uses a value.

use firn_sql::rollout::{Proposal, Verdict};

use crate::support::Warehouse;

const TABLES: &str = "
    CREATE TABLE t (id INT, f FLOAT, d DATE, s STRUCT<x: INT, y: INT>, xs ARRAY<STRUCT<x: INT, y: INT>>,
        m MAP<STRING, STRUCT<x: INT, y: INT>>) WITH (format_version = 3);
    CREATE TABLE u (id INT, s STRUCT<x: INT, y: INT>, firm STRUCT<x: INT NOT NULL, y: INT>,
        xs ARRAY<STRUCT<x: INT, y: INT>>);
    CREATE TABLE p (id INT, d DATE) PARTITIONED BY (d);
    CREATE TABLE r (id INT NOT NULL, note STRING, at TIMESTAMP);
    CREATE TABLE copy (id INT NOT NULL);";

const TIMESTAMP: &str = "t ALTER d TYPE TIMESTAMP";
const DOUBLE: &str = "t ALTER f TYPE DOUBLE";
const RENAME: &str = "t RENAME s.x TO z";
const MOVE: &str = "t ALTER s.y FIRST, ALTER xs.y FIRST, ALTER m.y FIRST";
const YEARS: &str = "p REPLACE PARTITION FIELD d WITH years(d)";
const REQUIRE: &str = "t ALTER s.x SET NOT NULL, ALTER xs.x SET NOT NULL";

/// Each case is the text after `ALTER TABLE`, a statement, and a fragment of the reason.
async fn assert_verdicts(verdict: Verdict, cases: &[(&str, &str, &str)]) {
    let warehouse = Warehouse::from_script(TABLES).await;
    let mut wrong = Vec::new();
    for (change, query, fragment) in cases {
        let proposal = Proposal::new(&warehouse.session, &format!("ALTER TABLE {change}")).await.unwrap();
        let check = proposal.check([*query]).await.unwrap().concat().remove(0);
        if check.verdict != verdict || !check.reasons.concat().contains(fragment) {
            wrong.push(format!("{change} / {query}: {check:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn computing_with_a_promoted_value_changes_meaning() {
    let cases = [
        (TIMESTAMP, "SELECT id FROM t WHERE CAST(d AS STRING) = '2020-01-01'", "d goes from date"),
        (TIMESTAMP, "SELECT concat('on ', top) FROM (SELECT max(d) AS top FROM t)", "from date"),
        (TIMESTAMP, "DELETE FROM t WHERE d + INTERVAL '1' HOUR > DATE '2020-01-01'", "from date"),
        (DOUBLE, "SELECT id FROM t WHERE f = 0.1", "does not hold exactly"),
        (DOUBLE, "SELECT id FROM t WHERE f IN (1, -0.1)", "does not hold exactly"),
        (DOUBLE, "SELECT id FROM u WHERE id IN (SELECT id FROM t WHERE f BETWEEN 0 AND 0.1)", "exactly"),
        (DOUBLE, "SELECT CAST(f AS STRING) FROM t", "other digits"),
        // As a float, 0.29 * 100 is 29. The same float as a double gives 28.99999916.
        (DOUBLE, "SELECT CAST(f * 100 AS INT) FROM t", "rounds differently"),
    ];
    assert_verdicts(Verdict::ChangesMeaning, &cases).await;
}

#[tokio::test]
async fn a_time_of_day_changes_equality_grouping_and_inclusive_upper_bounds() {
    let queries = [
        "SELECT id FROM t WHERE d BETWEEN DATE '2026-12-01' AND DATE '2026-12-31'",
        "SELECT t.id FROM t JOIN p ON t.d = p.d",
        "SELECT t.id FROM t JOIN p USING (d)",
        "SELECT count(DISTINCT d) FROM t",
        "SELECT id FROM t WHERE d = current_date",
        "SELECT count(*) FROM t GROUP BY d",
        "SELECT count(*) FROM t GROUP BY ROLLUP (d)",
        "SELECT id FROM t WHERE d <= '2026-12-31'",
        "SELECT id FROM t WHERE DATE '2026-12-31' < d",
        "SELECT id FROM t WHERE d >= TIMESTAMP '2026-12-31 12:00:00'",
        "SELECT a.id FROM t a JOIN t b ON a.d < b.d",
        "SELECT id FROM t WHERE d IN ('2026-12-31', '2027-01-01')",
        "SELECT id FROM p WHERE d IN (SELECT d FROM t)",
        "SELECT id FROM p WHERE d = (SELECT max(d) FROM t)",
        "SELECT id FROM t WHERE EXISTS (SELECT 1 FROM p WHERE p.d = t.d)",
        "SELECT count(*) FROM (SELECT DISTINCT d FROM t)",
        "SELECT count(*) FROM (SELECT d FROM t UNION SELECT d FROM p)",
        "SELECT count(*) FROM (SELECT d FROM p EXCEPT SELECT d FROM t)",
        "SELECT id FROM t ORDER BY d, id",
        "SELECT rank() OVER (ORDER BY d) FROM t",
        "SELECT count(*) OVER (PARTITION BY d) FROM t",
        "DELETE FROM t WHERE d = '2026-12-31'",
        "INSERT INTO p SELECT id, d FROM t",
        "INSERT INTO r (id, note) SELECT 1, d FROM t",
    ];
    assert_verdicts(
        Verdict::ChangesMeaning,
        &queries.map(|query| (TIMESTAMP, query, "from date to timestamp")),
    )
    .await;
}

#[tokio::test]
async fn a_time_of_day_does_not_change_half_open_ranges_or_casts_to_date() {
    let queries = [
        "SELECT id FROM t WHERE d >= DATE '2026-12-01' AND d < '2027-01-01'",
        "SELECT id FROM t WHERE current_date <= d",
        "SELECT t.id FROM t JOIN p ON t.d < p.d",
        "SELECT count(DISTINCT CAST(d AS DATE)) FROM t GROUP BY CAST(d AS DATE)",
        "SELECT CAST(max(d) AS DATE) FROM t",
        "SELECT id FROM t ORDER BY f, d",
        "SELECT row_number() OVER (PARTITION BY id ORDER BY d DESC) FROM t",
        "SELECT count(d) FROM (SELECT d FROM t UNION ALL SELECT d FROM p)",
        "INSERT INTO r (id, at) SELECT 1, d FROM t",
    ];
    assert_verdicts(Verdict::Passes, &queries.map(|query| (TIMESTAMP, query, ""))).await;
}

#[tokio::test]
async fn a_column_that_becomes_nullable_breaks_not_in_and_required_targets() {
    let change = "r ALTER id DROP NOT NULL";
    let not_in = "SELECT id FROM t WHERE id NOT IN (SELECT id FROM r)";
    assert_verdicts(Verdict::ChangesMeaning, &[(change, not_in, "NOT EXISTS")]).await;
    assert_verdicts(Verdict::Fails, &[(change, "INSERT INTO copy SELECT id FROM r", "null to id")]).await;
    let cases = [
        (change, "SELECT id FROM t WHERE id IN (SELECT id FROM r)", ""),
        (change, "INSERT INTO copy SELECT coalesce(id, 0) FROM r", ""),
    ];
    assert_verdicts(Verdict::Passes, &cases).await;
}

#[tokio::test]
async fn using_an_entire_evolved_struct_changes_meaning() {
    let cases = [
        (RENAME, "SELECT to_json(s) FROM t", "s is used whole"),
        (MOVE, "SELECT id FROM t ORDER BY s LIMIT 1", "s is used whole"),
        (MOVE, "SELECT to_json(xs) FROM t", "xs is used whole"),
        (MOVE, "SELECT count(*) OVER (PARTITION BY s) FROM t", "s is used whole"),
        ("t DROP s.y", "SELECT count(*) FROM t GROUP BY s", "s is used whole"),
        ("t DROP s.y", "SELECT count(*) FROM (SELECT DISTINCT s FROM t)", "s is used whole"),
    ];
    assert_verdicts(Verdict::ChangesMeaning, &cases).await;
    assert_verdicts(Verdict::Fails, &[(RENAME, "SELECT t.id FROM t JOIN u ON t.s = u.s", "x would be lost")])
        .await;
}

#[tokio::test]
async fn a_use_that_the_new_type_does_not_alter_passes() {
    let cases = [
        ("t ALTER id TYPE BIGINT", "SELECT f FROM t WHERE id + 1 > 5 ORDER BY id", ""),
        ("t ALTER s.x TYPE BIGINT", "SELECT id FROM t ORDER BY s", ""),
        (TIMESTAMP, "SELECT count(d) FROM t WHERE d >= '2020-01-01' AND d IS NOT NULL", ""),
        (TIMESTAMP, "SELECT CAST(CAST(d AS DATE) AS STRING) FROM t", ""),
        (DOUBLE, "SELECT id FROM t WHERE f > 1.5 OR f IN (0, -2) ORDER BY f", ""),
        (DOUBLE, "SELECT id FROM t WHERE CAST(f AS FLOAT) = 0.1", ""),
        (RENAME, "SELECT s.y, count(s) FROM t WHERE s IS NOT NULL GROUP BY s.y ORDER BY s.y", ""),
        (MOVE, "SELECT xs[1].x, xs.y, m['a'].x, cardinality(xs) FROM t", ""),
        (MOVE, "SELECT e.x FROM t, UNNEST(xs) AS n (e)", ""),
    ];
    assert_verdicts(Verdict::Passes, &cases).await;
}

#[tokio::test]
async fn overwriting_partitions_changes_meaning_with_the_partitioning() {
    let dynamic = "INSERT OVERWRITE p PARTITION (d) SELECT id, d FROM t";
    let add = "p ADD PARTITION FIELD bucket(4, id)";
    assert_verdicts(Verdict::ChangesMeaning, &[(YEARS, dynamic, "other rows"), (add, dynamic, "other rows")])
        .await;
    let cases = [
        ("p ALTER id TYPE BIGINT", dynamic, ""),
        ("t ADD PARTITION FIELD id", dynamic, ""),
        (YEARS, "INSERT OVERWRITE p SELECT id, d FROM t", ""),
        (YEARS, "INSERT INTO p PARTITION (d) SELECT id, d FROM t", ""),
        (add, "INSERT OVERWRITE p PARTITION (d = '2020-01-01') SELECT id FROM t", ""),
    ];
    assert_verdicts(Verdict::Passes, &cases).await;
}

#[tokio::test]
async fn a_null_for_a_nested_field_that_becomes_required_fails() {
    let cases = [
        (REQUIRE, "INSERT INTO t (s) SELECT s FROM u", "null to s.x"),
        (REQUIRE, "INSERT INTO t (xs) SELECT xs FROM u", "null to xs.element.x"),
        (REQUIRE, "INSERT INTO t (s) SELECT named_struct('y', 1, 'x', id) FROM u", "null to s.x"),
        (REQUIRE, "UPDATE t SET s = named_struct('x', id, 'y', 1)", "null to s.x"),
    ];
    assert_verdicts(Verdict::Fails, &cases).await;
    let cases = [
        (REQUIRE, "INSERT INTO t (s) SELECT firm FROM u", ""),
        (REQUIRE, "INSERT INTO t (s) SELECT NULL FROM u", ""),
        (REQUIRE, "INSERT INTO t (s) SELECT named_struct('x', coalesce(id, 0), 'y', id) FROM u", ""),
    ];
    assert_verdicts(Verdict::Passes, &cases).await;
}
