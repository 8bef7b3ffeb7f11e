//! How the names in a query resolve.

use firn_catalog::TableName;
use firn_spec::At;
use firn_sql::{Output, PlannedKind, Statement};
use futures::TryStreamExt;

use crate::support::{Warehouse, format_rows};

const PEOPLE: &str = "
    create table People (Id int, userName string, home struct<Zip: int, city: string>, pets array<struct<kind: string>>);
    insert into people values (1, 'ann', row(10, 'Oslo'), [row('cat'), row('dog')]), (2, 'bob', null, [])";

#[tokio::test]
async fn names_preserve_case_and_match_case_insensitively() {
    let warehouse = Warehouse::from_script(PEOPLE).await;
    let query = "SELECT id, P.USERNAME, HOME.zip, pets[1].KIND FROM PEOPLE p WHERE \"ID\" = 1";
    assert_eq!(warehouse.query_column_names(query).await, ["Id", "userName", "Zip", "kind"]);
    assert_eq!(warehouse.query_text(query).await, "1|ann|10|cat");
    let through = "with W as (select id as Num, {'Aa': id} as s from people) select w.NUM, s.aA from w order by num desc";
    assert_eq!(warehouse.query_text(through).await, "2|2; 1|1");
}

#[tokio::test]
async fn an_exact_match_takes_precedence_and_an_ambiguous_name_is_rejected() {
    let warehouse = Warehouse::from_script("").await;
    let from = "from (select 1 as Id, 2 as id)";
    assert_eq!(warehouse.query_text(&format!("select Id, id {from}")).await, "1|2");
    warehouse.assert_fails(&format!("select ID {from}"), "ambiguous").await;
}

#[tokio::test]
async fn a_name_with_a_dot_is_not_a_path() {
    let script =
        "create table t (\"a.b\" int, a struct<c: int>, user string); insert into t values (1, row(2), 'u')";
    let warehouse = Warehouse::from_script(script).await;
    assert_eq!(
        warehouse.query_text("select `a.b`, a.c, user from t where \"a.b\" = 1 and a.c = 2").await,
        "1|2|u"
    );
    warehouse.assert_fails("select a.b from t", "no column a.b").await;
}

#[tokio::test]
async fn the_error_for_an_old_name_reports_the_new_name_at_any_depth() {
    let warehouse = Warehouse::from_script(PEOPLE).await;
    warehouse.run_script("alter table people rename column userName to login").await;
    warehouse.run_script("alter table people rename column home.city to town").await;
    warehouse.run_script("alter table people rename column pets.element.kind to species").await;
    for (query, new) in [
        ("select username from people", "login"),
        ("select p.username from (select * from people) p", "login"),
        ("select 1 from people where exists (select 1 where username = 'x')", "login"),
        ("select h.city from (select home as h from people)", "home.town"),
        ("select pets[1].kind from people", "pets.element.species"),
        ("select pet.kind from people, unnest(pets) as u(pet)", "pets.element.species"),
        ("insert into people (username) values ('x')", "login"),
        ("insert into people (home) values ({'city': 'x'})", "home.town"),
        ("update people set home.city = 'x'", "home.town"),
    ] {
        warehouse.assert_fails(query, &format!("it was renamed to {new}")).await;
    }
}

#[tokio::test]
async fn an_alias_works_with_a_warning_and_is_not_in_star() {
    let warehouse = Warehouse::from_script(PEOPLE).await;
    warehouse.run_script("alter table people rename column userName to login keep alias").await;
    warehouse.run_script("alter table people rename column home.city to town keep alias").await;
    let query =
        "select userName, home.city from (select * from people) where username = 'ann' order by username";
    assert_eq!(warehouse.query_text(query).await, "ann|Oslo");
    assert_eq!(warehouse.query_column_names(query).await, ["userName", "city"]);
    assert!(
        warehouse
            .execute_ok(query)
            .await
            .warnings
            .iter()
            .any(|warning| warning.contains("now named home.town"))
    );
    assert_eq!(warehouse.query_column_names("select * from people").await, ["Id", "login", "home", "pets"]);
    assert_eq!(warehouse.execute_ok("insert into people (username) values ('cy')").await.warnings.len(), 1);
    assert_eq!(warehouse.query_text("select login from people where id is null").await, "cy");
}

#[tokio::test]
async fn row_lineage_columns_need_format_version_3() {
    let warehouse = Warehouse::from_script("create table t (a int); insert into t values (7)").await;
    for statement in ["select max(t._row_id) from t", "delete from t where _last_updated_sequence_number > 3"]
    {
        warehouse.assert_fails(statement, "needs format version 3").await;
    }
    let filter = firn_spec::sql::parse_filter("_last_updated_sequence_number > 3").unwrap();
    let scan = firn_reader::Scan::new(warehouse.load_table("t").await.stored()).filter(filter);
    assert!(scan.plan().await.is_err_and(|error| error.to_string().contains("needs format version 3")));
}

#[tokio::test]
async fn metadata_columns_are_selectable_but_not_in_star() {
    let script = "create table t (a int) tblproperties ('format-version'='3'); insert into t values (7), (8)";
    let warehouse = Warehouse::from_script(script).await;
    let query = "select *, _pos, _row_id, _last_updated_sequence_number, _file like '%.parquet' from t where _pos > 0";
    assert_eq!(warehouse.query_text(query).await, "8|1|1|1|true");
    assert_eq!(warehouse.query_column_names("select * from t natural join t as u").await, ["a"]);
}

#[tokio::test]
async fn a_table_column_shadows_a_metadata_column() {
    let script = "create table t (_pos int, _file string); insert into t values (7, 'a'), (8, 'b')";
    let warehouse = Warehouse::from_script(script).await;
    warehouse
        .run_script("update t set _file = 'c' where _pos % 2 = 0; delete from t where _pos % 2 = 1")
        .await;
    assert_eq!(warehouse.query_text("select _pos, _file from t").await, "8|c");
}

#[tokio::test]
async fn joins_and_wildcards_match_duckdb() {
    let warehouse = Warehouse::from_script(
        "create table a (k int, x string); insert into a values (1, 'a1'), (2, 'a2');
         create table b (K int, y string); insert into b values (2, 'b2'), (3, 'b3')",
    )
    .await;
    for (query, expected) in [
        ("select * from a full join b using (k) order by k", "1|a1|NULL; 2|a2|b2; 3|NULL|b3"),
        ("select k, a.k from a right join b using (k) order by 1", "2|2; 3|NULL"),
        ("select * from a natural join b", "2|a2|b2"),
        ("select * from a semi join b using (k)", "2|a2"),
        ("select * from a left anti join b on a.k = b.k", "1|a1"),
        ("select * exclude (K) replace (upper(x) as X) from a order by all desc", "A2; A1"),
        ("select x, x, k + 1 as k from a order by a.k desc limit 1", "a2|a2|3"),
        ("select distinct k % 2 as m from a order by k % 2", "0; 1"),
        ("select k % 2 as m, count(*) as n from a group by M having N > 0 order by m", "0|1; 1|1"),
        ("select k, count(*) from a group by k with rollup order by 1", "1|1; 2|1; NULL|2"),
        ("select (select max(y) from b where b.k = a.k) from a order by k", "NULL; b2"),
        ("select k from a union select k from b order by K offset 1 rows fetch first 1 row only", "2"),
        (
            "with recursive r(n) as (select 1 union all select N + 1 from R where n < 3) select sum(n) from r",
            "6",
        ),
        ("select sum(value) from generate_series(1, 4)", "10"),
    ] {
        assert_eq!(warehouse.query_text(query).await, expected, "{query}");
    }
    warehouse.assert_fails("select x from a, a as c", "write a.x or c.x").await;
}

#[tokio::test]
async fn lists_unnest_with_trino_and_spark_syntax() {
    let warehouse = Warehouse::from_script(PEOPLE).await;
    for from in [
        "cross join unnest(pets) as u(pet)",
        ", unnest(people.pets) pet",
        "lateral view explode(pets) u as pet",
    ] {
        assert_eq!(
            warehouse.query_text(&format!("select id, pet.kind from people {from} order by 2")).await,
            "1|cat; 1|dog"
        );
    }
    let outer = "select id, pet.kind from people left join unnest(pets) u(pet) on true order by 2";
    assert_eq!(warehouse.query_text(outer).await, "1|cat; 1|dog; 2|NULL");
    assert_eq!(
        warehouse.query_text("select pets.kind, pets.element.kind from people where id = 1").await,
        "[cat, dog]|[cat, dog]"
    );
}

#[tokio::test]
async fn a_plan_lists_the_fields_that_its_text_names_and_changes_nothing() {
    let warehouse = Warehouse::from_script(PEOPLE).await;
    let statement = Statement::new("insert into people (id) select home.zip from people");
    let planned = warehouse.session.plan(&statement, &[]).await.unwrap();
    let named: Vec<_> =
        planned.references.iter().map(|name| (name.written.as_str(), name.span.start.column)).collect();
    assert_eq!(named, [("id", 21), ("home", 32), ("zip", 37)]);
    assert_eq!(
        (planned.kind, planned.target),
        (PlannedKind::Insert, Some((TableName::new(["default"], "People"), vec![1])))
    );
    assert_eq!(warehouse.query_text("select count(*) from people").await, "2");
}

#[tokio::test]
async fn a_sql_scan_names_its_columns_like_the_reader() {
    let warehouse = Warehouse::from_script(PEOPLE).await;
    let table = warehouse.load_table("people").await;
    let columns = Some("id, home.city");
    let outcome = warehouse.session.scan(&table, &At::Current, columns, Some("id % 2 = 1"), Some(5)).await;
    let Output::Rows(rows) = outcome.unwrap().output else { panic!("a scan gives rows") };
    assert_eq!(
        rows.schema().fields().iter().map(|field| field.name()).collect::<Vec<_>>(),
        ["Id", "home.city"]
    );
    assert_eq!(format_rows(&rows.try_collect::<Vec<_>>().await.unwrap()), ["1|Oslo"]);
}

#[tokio::test]
async fn a_natural_join_matches_a_live_alias() {
    let warehouse = Warehouse::from_script(
        "create table t (id int, a int); insert into t values (1, 10), (2, 5);
         create table o (a int); insert into o values (10); create table two (a int, b int);
         alter table t rename column a to b keep alias",
    )
    .await;
    for query in ["select id from t natural join o", "select id from o natural join t"] {
        assert_eq!(warehouse.query_text(query).await, "1");
        assert_eq!(warehouse.execute_ok(query).await.warnings.len(), 1);
    }
    assert_eq!(warehouse.query_text("select count(*) from t x natural join t y").await, "2");
    warehouse.assert_fails("select * from t natural join two", "write USING or ON").await;
    warehouse.run_script("alter table o rename column a to c keep alias").await;
    assert_eq!(warehouse.query_text("select id from t natural join o").await, "1");
}

#[tokio::test]
async fn identifiers_cannot_inject_sql() {
    let names = [
        "a\"b",
        "a'b",
        "a`b",
        "a.b",
        "x\"; drop table t; --",
        "*",
        "a b",
        "/*",
        "a\\",
        "é\n\u{1b}[2J",
        "[",
        "$1",
        "null",
    ];
    for name in names {
        let n = format!("\"{}\"", name.replace('"', "\"\""));
        let warehouse = Warehouse::from_script(&format!(
            "create table t ({n} int, s struct<{n}: int>, xs array<struct<{n}: int>>) partitioned by ({n});
             insert into t ({n}, s, xs) values (1, {{{n}: 2}}, [row(3)]), (9, null, null);
             update t as {n} set s.{n} = {n}.s.{n} + {n} where {n} = 1;
             delete from t where {n} + 0 = 9"
        ))
        .await;
        for (query, expected) in [
            (format!("select {n}, s.{n}, xs.{n}, s.* from t"), "1|3|[3]|3"),
            (format!("with {n}({n}) as (select {n} from t) select {n}.{n} from {n} join t using ({n})"), "1"),
            (format!("select {n}.{n}.{n} from t cross join unnest(xs) as {n}({n})"), "3"),
            (
                format!("select cast(s as struct<{n}: bigint>).{n} as {n} from t group by all order by {n}"),
                "3",
            ),
        ] {
            assert_eq!(warehouse.query_text(&query).await, expected, "{query}");
        }
        let shown = warehouse.query_rows("show create table t").await.join("\n");
        let (definition, _) = shown.split_once("LOCATION").unwrap_or((&shown, ""));
        let copy = Warehouse::from_script(definition).await;
        assert_eq!(copy.query_column_names("select * from t").await, [name, "s", "xs"]);
    }
}
