//! Subqueries, recursive queries and set operations.

use crate::support::Warehouse;

const TABLES: &str = "
    create table t (k int, v string); insert into t values (1, 'a'), (2, 'b'), (3, 'c'), (null, 'd');
    create table u (k int, v string); insert into u values (1, 'one'), (2, null), (9, 'nine'), (9, 'neuf')";

#[tokio::test]
async fn a_lookup_gives_its_one_match_or_null() {
    let warehouse = Warehouse::from_script(TABLES).await;
    let keys = "select (select u.k from u where u.k = t.k) from t order by k";
    assert_eq!(warehouse.query_text(keys).await, "1; 2; NULL; NULL");
    let constant = "select (select 7 from u where u.k = t.k) from t order by k";
    assert_eq!(warehouse.query_text(constant).await, "7; 7; NULL; NULL");
    assert_eq!(
        warehouse.query_text("select k from t where (select v from u where u.k = t.k) = 'one'").await,
        "1"
    );
    warehouse.run_script("update t x set v = (select upper(y.v) from t y where y.k = x.k)").await;
    assert_eq!(warehouse.query_text("select v from t order by k").await, "A; B; C; NULL");
    warehouse.run_script("update t set v = (select u.v from u where u.k = t.k)").await;
    assert_eq!(warehouse.query_text("select v from t order by k").await, "one; NULL; NULL; NULL");
}

#[tokio::test]
async fn a_lookup_keeps_the_type_of_its_value() {
    let warehouse = Warehouse::from_script(
        "create table t (k int, s struct<a: int>, l array<int>, v variant) tblproperties ('format-version' = '3');
         insert into t values (1, row(5), [6], parse_json('{\"n\": 7}')), (2, null, null, null)",
    )
    .await;
    let previous = |name| format!("{name} = (select y.{name} from t y where y.k = x.k - 1)");
    warehouse.run_script(&format!("update t x set {}", ["s", "l", "v"].map(previous).join(", "))).await;
    assert_eq!(
        warehouse.query_text("select s.a, l, v:n::int from t order by k").await,
        "NULL|NULL|NULL; 5|[6]|7"
    );
}

#[tokio::test]
async fn a_lookup_with_several_matches_fails_and_changes_nothing() {
    let warehouse = Warehouse::from_script(TABLES).await;
    warehouse.run_script("insert into t values (9, 'e')").await;
    let update = "update t set v = (select u.v from u where u.k = t.k)";
    warehouse.assert_fails(update, "matched 2 rows").await;
    assert_eq!(warehouse.query_text("select v from t order by k").await, "a; b; c; e; d");
    assert_eq!(warehouse.query_text(&format!("{update} where k < 9")).await, "Updated 3 rows in default.t");
}

#[tokio::test]
async fn a_correlated_subquery_takes_any_clause() {
    let warehouse = Warehouse::from_script(TABLES).await;
    // The expected values are DuckDB's, for t.k = 1, 2, 3 and null.
    for (expression, expected) in [
        (
            "(select u.v from u where u.k > t.k order by u.k desc, u.v limit 1 offset 1)",
            "nine; nine; nine; NULL",
        ),
        ("(select distinct u.k from u where u.k = t.k * 3)", "NULL; NULL; 9; NULL"),
        ("(select count(*) from u where u.k < t.k)", "0; 1; 2; 0"),
        ("(select count(*) + t.k from u where u.k = t.k having count(*) = 0)", "NULL; NULL; 3; NULL"),
        ("(select sum(u.k * t.k) from u)", "21; 42; 63; NULL"),
        ("(select t.k + 1)", "2; 3; 4; NULL"),
        ("(select max(n) from (select row_number() over () n from u where u.k > t.k))", "3; 2; 2; NULL"),
        ("(select count(*) from (select k from u where u.k = t.k union select 1))", "1; 2; 1; 1"),
        ("(select count(y.k) from u x left join u y on y.k = x.k and y.k = t.k)", "1; 1; 0; 0"),
        ("(select count(*) from u x where exists (select 1 from u y where y.k = x.k + t.k))", "1; 0; 0; 0"),
        ("t.k in (select n - 2 from (select count(*) n from u) group by n)", "false; true; false; NULL"),
        (
            "t.k in (select x.k from u x where x.k > any (select k from u) and x.k + 1 not in
                     (select min(1) over () from u where t.k = 3))",
            "false; true; false; NULL",
        ),
        ("0 in (select count(*) from u where u.k = t.k)", "false; false; true; true"),
        ("t.k < all (select u.k from u where u.k > 2)", "true; true; true; NULL"),
        ("t.v < any (select u.v from u where u.k <= t.k)", "true; true; true; false"),
        ("t.v > any (select u.v from u where u.k <= t.k)", "false; NULL; NULL; false"),
        ("exists (select 1 from u where u.k > t.k limit 1 offset 2)", "true; false; false; false"),
    ] {
        let query = format!("select {expression} from t order by t.k");
        assert_eq!(warehouse.query_text(&query).await, expected, "{expression}");
    }
}

#[tokio::test]
async fn a_correlated_subquery_is_allowed_in_any_clause() {
    let warehouse = Warehouse::from_script(TABLES).await;
    let count = "(select count(*) from u where u.k > t.k)";
    for (query, expected) in [
        (format!("select v from t order by {count}, v"), "d; b; c; a"),
        (format!("select sum({count}), sum((select count(*) from u where u.k = t.k)) from t"), "7|2"),
        (format!("select {count} n, count(*) from t group by n order by n"), "0|1; 2|2; 3|1"),
        (format!("select count(x.k) from t left join u x on x.k = {count}"), "2"),
    ] {
        assert_eq!(warehouse.query_text(&query).await, expected, "{query}");
    }
    warehouse.run_script(&format!("delete from t where {count} = 2")).await;
    assert_eq!(warehouse.query_text("select v from t order by v").await, "a; d");
}

#[tokio::test]
async fn a_correlated_subquery_sees_the_same_random_outer_rows_as_the_query() {
    let warehouse = Warehouse::from_script(TABLES).await;
    let query = "select count(*) from (select random() r from range(100)) t
                 where (select count(*) from u where u.k > t.r) = 4";
    assert_eq!(warehouse.query_text(query).await, "100");
}

#[tokio::test]
async fn a_correlated_subquery_uses_a_path_of_the_outer_row() {
    let warehouse = Warehouse::from_script(TABLES).await;
    warehouse
        .run_script(
            "create table n (s struct<a: int>, p variant); insert into n values (row(1), '{\"k\": 2}')",
        )
        .await;
    let query =
        "select (select count(*) from u where k = n.p:k::int), (select count(*) from u where k > n.p:k::int),
                 exists (select 1 from u where k = n.s.a) from n";
    assert_eq!(warehouse.query_text(query).await, "1|2|true");
}

#[tokio::test]
async fn a_subquery_that_cannot_run_is_rejected_with_its_clause() {
    let warehouse = Warehouse::from_script(TABLES).await;
    for (subquery, clause) in [
        ("select count(*) from u where u.k = t.k group by rollup (u.v)", "ROLLUP"),
        ("select distinct on (u.k) u.v from u where u.k = t.k", "DISTINCT ON"),
        ("select max(t.v) from u", "an aggregate of outer columns alone"),
    ] {
        warehouse.assert_fails(&format!("update t set v = ({subquery})"), clause).await;
    }
}

const TREE: &str = "create table h (id int, parent int, name string); insert into h values (1, null, 'a'), (2, 1, 'b'), (3, 2, 'c')";

#[tokio::test]
async fn a_recursive_query_walks_a_table() {
    let warehouse = Warehouse::from_script(TREE).await;
    let up = "with recursive r(n) as (select id from h where id = 3 union all select parent from r join h on id = n)
              select * from r order by n";
    assert_eq!(warehouse.query_text(up).await, "1; 2; 3; NULL");
    let down = "with recursive r as (select id, name, 0 as depth from h where parent is null
                union select h.id, r.name || h.name, depth + 1 from r join h on parent = r.id) select * from r order by id";
    assert_eq!(warehouse.query_text(down).await, "1|a|0; 2|ab|1; 3|abc|2");
}

#[tokio::test]
async fn except_all_and_intersect_all_count_duplicates() {
    let warehouse = Warehouse::from_script(
        "create table a (n int); insert into a values (1), (1), (1), (2), (null), (null), (3);
         create table b (m bigint); insert into b values (1), (2), (2), (null)",
    )
    .await;
    for (operation, expected) in [
        ("except all", "1; 1; 3; NULL"),
        ("intersect all", "1; 2; NULL"),
        ("except", "3"),
        ("except all select 1 except all", "1; 3; NULL"),
    ] {
        let query = format!("select n from a {operation} select m from b order by n");
        assert_eq!(warehouse.query_text(&query).await, expected, "{operation}");
    }
}

#[tokio::test]
async fn an_uncorrelated_lateral_subquery_may_contain_a_lateral_join() {
    let warehouse = Warehouse::from_script(TABLES).await;
    let pairs = "select z.k from t x join lateral (select u.k from u where u.k <= x.k) z on true";
    // Each of 4 rows joins the 5 pairs in which u.k <= x.k.
    assert_eq!(
        warehouse.query_text(&format!("select count(*) from t cross join lateral ({pairs}) y")).await,
        "20"
    );
}

/// A global aggregate has one row even for no input. DuckDB 2.0 loses that row here.
#[tokio::test]
async fn a_global_aggregate_in_a_correlated_set_operation_always_has_a_row() {
    let warehouse = Warehouse::from_script(TABLES).await;
    let difference = "select max(u.k) m from u where u.k > t.k + 7 except select 5";
    let query = format!("select t.k, z.m from t cross join lateral ({difference}) z order by 1");
    assert_eq!(warehouse.query_text(&query).await, "1|9; 2|NULL; 3|NULL; NULL|NULL");
}
