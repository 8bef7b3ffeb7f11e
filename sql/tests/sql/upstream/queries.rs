//! One test for each workaround whose defect a query shows. Each also asserts Firn's answer, which is DuckDB's.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::datatypes::Field;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::ScalarFunctionArgs;
use datafusion::prelude::SessionContext;
use firn_spec::At;
use firn_sql::IcebergTable;

use super::run_on;
use crate::support::Warehouse;

const TABLES: &str = "
    create table c (id int, v int); insert into c values (1, null), (2, 7);
    create table o (cid int, amt int); insert into o values (1, 10), (1, 20);
    create table l (k int, x int); insert into l values (5, 1), (6, 1)";

/// Asserts that Firn returns `expected`, and that DataFusion's rows or error contain `defect` instead.
async fn assert_defect(query: &str, expected: &str, defect: &str) {
    assert_eq!(Warehouse::from_script(TABLES).await.query_text(query).await, expected, "{query}");
    let bare = run_on(&SessionContext::new(), &format!("{TABLES}; {query}")).await;
    let bare = bare.unwrap_or_else(|error| error);
    assert!(bare != expected && bare.contains(defect), "DataFusion now gives {bare} for {query}");
}

/// Like [`assert_defect`], for an error that DataFusion gives only if the columns of `c` have field metadata.
async fn assert_defect_with_field_ids(query: &str, expected: &str, defect: &str) {
    let warehouse = Warehouse::from_script(TABLES).await;
    assert_eq!(warehouse.query_text(query).await, expected, "{query}");
    let table = IcebergTable::new(warehouse.load_table("c").await.stored().clone(), At::Current).unwrap();
    let context = SessionContext::new();
    context.register_table("c", Arc::new(table)).unwrap();
    let bare = run_on(&context, query).await;
    assert!(bare.as_ref().is_err_and(|error| error.contains(defect)), "DataFusion now gives {bare:?}");
}

#[tokio::test]
async fn subqueries() {
    let cast_key = "select (select sum(amt) from o where cast(o.amt as boolean) = t.b) s from (values (true)) t(b) order by s";
    assert_defect(cast_key, "30", "10; 20").await;
    let having = "select (select max(amt) from o where o.cid = c.id having count(*) < 2) from c order by id";
    assert_defect(having, "NULL; NULL", "20").await;
    let any = "select id from c where id > any (select count(*) from o where o.cid = c.id)";
    assert_defect(any, "2", "").await;
    let lateral = "select c.id from c, lateral (select distinct x from l where l.k > c.id) z order by 1";
    assert_defect(lateral, "1; 2", "1; 1; 2; 2").await;
}

#[tokio::test]
async fn functional_dependencies() {
    let groups =
        "select a.id, o.amt from (select id from c group by id) a join o on cid = a.id group by a.id, o.amt";
    assert_defect(
        &format!("select count(*) from (select id, amt from ({groups}) group by id, amt)"),
        "2",
        "1",
    )
    .await;
}

#[tokio::test]
async fn window_monotonicity() {
    assert_defect("select max(v) over (order by id) from c order by 1", "7; NULL", "NULL; 7").await;
}

#[tokio::test]
async fn struct_extremes() {
    let query = "select min(s), max(s) from (values ({'a': null, 'b': 1}), ({'a': 5, 'b': 2}), (null)) t(s)";
    assert_defect(query, "{a: 5, b: 2}|{a: NULL, b: 1}", "{a: NULL, b: 1}|").await;
}

#[tokio::test]
async fn top_k_aggregate() {
    let texts =
        "('-Infinity'), ('1024'), ('3'), ('0.5'), ('-Infinity'), ('3'), ('-Infinity'), ('NaN'), ('-1.25')";
    let query = format!(
        "select distinct f from (select cast(s as double) f from (values {texts}) t(s)) order by 1 limit 1"
    );
    assert_defect(&query, "-inf", "-1.25").await;
}

#[tokio::test]
async fn global_aggregate_filter() {
    assert_defect("select count(*) from o having (select count(*) from c) > 100", "", "0").await;
}

#[tokio::test]
async fn range_frame_overflow() {
    let keys = "from (values (9223372036854775807), (null)) t(k) order by k";
    let count =
        |start| format!("select count(*) over (order by k range between {start} and 1 following) {keys}");
    assert_defect(&count("current row"), "1; 1", "2; 1").await;
    assert_defect(&count("unbounded preceding"), "1; 2", "2; 2").await;
    let narrow_key =
        "select count(*) over (order by k range 2 preceding) from (select cast(0.5 as decimal(1, 1)) k)";
    assert_defect(narrow_key, "1", "annot cast").await;
}

#[tokio::test]
async fn aggregate_schema() {
    let query = "select id from c union select coalesce(v, 0) from c order by 1";
    assert_defect_with_field_ids(query, "0; 1; 2; 7", "Physical input schema should be the same").await;
}

#[tokio::test]
async fn expression_names() {
    let casts = "select count(distinct amt) a, count(distinct cast(amt as boolean)) b from o";
    assert_defect(casts, "2|1", "duplicate").await;
    let parentheses = "select sum((amt + 1) * 2) a, sum(amt + 1 * 2) b from o";
    assert_defect(parentheses, "64|34", "duplicate").await;
}

#[tokio::test]
async fn sliding_aggregates() {
    let huge =
        "select sum(x) over (order by k rows 1 preceding) from (values (1, 1e30), (2, 1e0), (3, 2e0)) t(k, x)
                order by k desc limit 1";
    assert_defect(huge, "3.0", "0.0").await;
    let distinct = "select sum(distinct cast(x as decimal(3, 1))) over (order by k rows 1 preceding) from l";
    assert_defect(distinct, "1.0; 1.0", "DISTINCT").await;
    let boolean =
        "select bool_or(k = 5) over (order by k rows between current row and 1 following) from l order by k";
    assert_defect(boolean, "true; false", "retract_batch").await;
}

#[tokio::test]
async fn date_trunc_range() {
    let time = "arrow_cast('9999-12-31 10:00:00', 'Timestamp(Microsecond, None)')";
    assert_defect(&format!("select date_trunc('month', {time})"), "9999-12-01T00:00:00", "out of range")
        .await;
}

#[tokio::test]
async fn struct_fields() {
    let query = "select s from (select {'a': 1, 'b': 2} s union all select {'a': 3, 'c': 4}) order by s.a desc limit 1";
    Warehouse::from_script("").await.assert_fails(query, "field c would be lost").await;
    assert_eq!(run_on(&SessionContext::new(), query).await.unwrap(), "{a: 3, b: NULL}");
}

#[tokio::test]
async fn recursive_metadata() {
    let query =
        "with recursive r(n) as (select id from c where id = 2 union all select v from r join c on id = n)
                 select n from r order by n";
    assert_defect_with_field_ids(query, "2; 7", "metadata").await;
}

#[tokio::test]
async fn scalar_rounding() {
    let warehouse = Warehouse::from_script(TABLES).await;
    for (function, expected) in [("floor", "2; 2"), ("ceil", "3; 3"), ("round", "2; 2")] {
        let query = format!(
            "select {function}(case when c.id > 0 then 2.25 else o.amt end) \
             from c join l on c.id <> l.x join o on o.cid <> l.x or o.amt + l.k = 15 or o.amt + l.k = 26"
        );
        assert_eq!(warehouse.query_text(&query).await, expected, "{query}");
        let on_empty_batch = query.split(" or ").next().unwrap();
        assert_eq!(warehouse.query_text(on_empty_batch).await, "", "{on_empty_batch}");
    }
    let zero = ScalarValue::Decimal128(Some(0), 3, 2);
    let field = Arc::new(Field::new("", zero.data_type(), true));
    let call = ScalarFunctionArgs {
        args: vec![zero.into()],
        arg_fields: vec![field.clone()],
        number_rows: 0,
        return_field: field,
        config_options: Arc::default(),
    };
    let bare = catch_unwind(AssertUnwindSafe(|| datafusion::functions::math::floor().invoke_with_args(call)));
    assert!(bare.is_err(), "DataFusion now gives {bare:?}");
}

#[tokio::test]
async fn zero_product() {
    let product = "select cast(0 as decimal(2, 1)) * cast(count(*) as decimal(20, 1)) from o group by cid";
    let query = format!("select id from c where cast(0 as decimal(2, 1)) in ({product}) order by id");
    assert_defect(&query, "1; 2", "Invalid comparison operation").await;
}

#[tokio::test]
async fn signed_zeros() {
    let zeros = "(values (1, cast(0 as double)), (2, cast('-0.0' as double))) t(id, z)";
    for (select, expected, defect) in [
        ("nullif(z, cast(0 as double)) is null", "true; true", "true; false"),
        ("array_position(make_array(z), cast(0 as double)) = 1", "true; true", "true; NULL"),
        ("rank() over (order by z)", "1; 1", "2; 1"),
        ("rank() over (order by z) + dense_rank() over (order by z)", "2; 2", "4; 2"),
        ("count(distinct z) over ()", "1; 1", "2; 2"),
    ] {
        assert_defect(&format!("select {select} from {zeros} order by id"), expected, defect).await;
    }
    assert_defect(&format!("select id from {zeros} order by z, id"), "1; 2", "2; 1").await;
}

#[tokio::test]
async fn null_safe_join_keys() {
    let query = "select a.id from c a join c b on a.id is not distinct from b.id left join o on o.cid = b.id \
                 where a.v = b.v";
    assert_defect(query, "2", "1").await;
}

#[tokio::test]
async fn filtered_aggregate_statistics() {
    let query = "select s from (select sum(n) filter (where n > 0) s from (select count(*) n from c))";
    assert_defect(query, "2", "").await;
}
