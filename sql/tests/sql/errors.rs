//! Error reporting: no clause is ignored, and no input overflows the stack.

use firn_sql::rollout::Declarations;
use firn_sql::{Error, ErrorKind};

use crate::support::Warehouse;

#[tokio::test]
async fn a_clause_that_would_have_no_effect_is_rejected() {
    let warehouse = Warehouse::from_script("create table t (a int); insert into t values (1)").await;
    for (statement, fragment) in [
        ("select * from t tablesample (10 percent)", "TABLESAMPLE"),
        ("select * from t for update", "FOR UPDATE"),
        ("select * from t with (nolock)", "hint"),
        ("select a into u from t", "INTO"),
        ("select a from t distribute by a", "DISTRIBUTE"),
        ("select a from t group by a with totals", "TOTALS"),
        ("select a from t order by a fetch first 1 rows with ties", "TIES"),
        ("select a from t limit 1 by a", "unexpected"),
        ("select count(1)(a) from t", "second list"),
        ("select abs(distinct a) from t", "DISTINCT"),
        ("select abs(a) filter (where false) from t", "FILTER"),
        ("select abs(a) over () from t", "OVER"),
        ("select 1_000", "not a number"),
        ("select [1][0]", "first element"),
        ("select * from t.snapshots version as of 'main'", "no versions"),
        ("with w as (select 1) select * from w version as of 1", "time travel"),
        ("select * from (select * from t) version as of 'x'", "right after a table's name"),
        ("select 1; select 2", "one statement"),
        ("create view v as select 1", "only tables"),
        ("create temporary table u (a int)", "only tables"),
        ("set x = 1", "no settings"),
        ("begin", "commits on its own"),
        ("insert into t values (2) on conflict do nothing", "unexpected"),
        ("insert into t values (2) returning a", "unexpected"),
        ("update t set a = 2 limit 0", "unexpected"),
        ("update t set a = 2 from t as u", "subquery"),
        ("delete from t limit 0", "expected"),
        ("delete from t wehre", "did you mean WHERE"),
        ("delete from t where a = 1 order by a", "unexpected"),
        ("truncate table t partition (a = 2)", "expected"),
        ("explain analyze delete from t", "only a query"),
        ("selct 1", "did you mean SELECT"),
    ] {
        warehouse.assert_fails(statement, fragment).await;
    }
    assert_eq!(warehouse.query_text("select * from t").await, "1");
}

#[tokio::test]
async fn nesting_past_a_limit_is_rejected() {
    let warehouse = Warehouse::from_script("").await;
    let nested = |form: &str, depth| {
        format!(
            "select {} from range(3)",
            (0..depth).fold("value".to_string(), |inner, _| form.replace('@', &inner))
        )
    };
    let many = |text: &str| text.repeat(20_000);
    for statement in [
        format!("select {}1{}", many("("), many(")")),
        format!("select 1{}", many(" + 1")),
        format!("select 1{}", " + 1".repeat(500)),
        format!("select {}true", "not ".repeat(1000)),
        format!("select 1{}", many("::int")),
        format!("select {}1{}", many("case when true then "), many(" end")),
        format!("select 1{}", many(" union all select 1")),
        format!("values (1){}", many(" union all values (1)")),
        format!("select 1 from range(1){}", many(", range(1)")),
        format!("select cast(null as {}int{})", "array<".repeat(1000), ">".repeat(1000)),
        format!("select true{}", many(" and true")),
        format!("{}select 1", many("explain ")),
        format!("select 1{}", " + case when true then 1 end".repeat(1000)),
        format!("select null{}", "::map<int, int>".repeat(1000)),
        format!("select cast(null as int{})", "[]".repeat(1000)),
        format!("select [1]{}", "[1]".repeat(1000)),
        nested(&format!("(@{})", " + 1".repeat(150)), 60),
        nested("coalesce(@, 1)", 30),
        nested("(select @)", 30),
        nested("(@ < 2)::int", 30),
        nested("(1 < all([@]))::int", 15),
        format!(
            "with c0 as (select value as n from range(3)){} select * from c60 where n > 1",
            (0..60).map(|n| format!(", c{} as (select n + n as n from c{n})", n + 1)).collect::<String>()
        ),
        format!("select '{}'", "x".repeat(128 << 20)),
    ] {
        let error = warehouse.expect_error(&statement).await;
        assert!(
            ["limit", "at most", "only"].iter().any(|word| error.contains(word)),
            "{statement:.60}: {error:.200}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn queries_near_the_limits_run() {
    let warehouse = Warehouse::from_script("create table t (a int); insert into t values (1)").await;
    let chain = |count: usize, part: fn(usize) -> String, word: &str| {
        (1..=count).map(part).collect::<Vec<_>>().join(word)
    };
    for (condition, expected) in [
        (chain(3000, |n| format!("a = {n}"), " or "), "1"),
        (chain(990, |n| format!("a % 7 <> {}", n + 7), " and "), "1"),
        (format!("{}a{} = 1", "coalesce(".repeat(8), ", 2)".repeat(8)), "1"),
        (format!("{} = 150", chain(150, |_| "a".into(), " + ")), "1"),
        (format!("a in ({})", chain(300, |n| format!("select {n}"), " union all ")), "1"),
    ] {
        assert_eq!(warehouse.query_text(&format!("select a from t where {condition}")).await, expected);
    }
}

#[tokio::test]
async fn syntax_of_another_engine_gets_a_hint() {
    let warehouse = Warehouse::from_script(
        "create table o (id bigint, name string); insert into o values (1, 'a'), (2, 'b')",
    )
    .await;
    for (statement, fragment) in [
        ("select * from o where id = 1 && id < 3", "write AND"),
        ("select now() - 1", "TIMESTAMPTZ - BIGINT; add or subtract an interval"),
        ("select name + 1 from o", "CAST the text"),
        ("select name->>'a' from o", "v:key::string"),
        ("select name[1] from o", "not from a STRING"),
        ("select * from o order by 9", "from 1 to 2"),
        ("select interval '1 fortnight'", "write it like"),
        ("select (select id from o)", "such as max()"),
        ("select row_number() from o", "write OVER"),
        ("select dateadd(day, 1, now())", "INTERVAL"),
        ("select * from o.snapshot", "did you mean snapshots"),
        ("select * from o where name = \"Annabelle\"", "single quotes"),
        ("select other.id from o", "FROM has o"),
        ("select * from 'o.csv'", "'o.csv' is not a table"),
        ("select * from read_parquet('o.parquet')", "'o.parquet' is not a table"),
        ("select * from information_schema.tables", "SHOW TABLES"),
        ("optimize o", "EXECUTE optimize"),
        ("select case when id then 1 end from o", "takes a condition"),
    ] {
        warehouse.assert_fails(statement, fragment).await;
    }
}

#[tokio::test]
async fn errors_that_need_a_hint_from_the_caller_are_typed() {
    let warehouse = Warehouse::from_script("").await;
    let execute = async |sql: &str| warehouse.try_query_rows(sql).await.unwrap_err();

    let error = execute("  copy t to 'a.csv'").await;
    assert!(matches!(error, Error::CopyNotSupported { .. }), "{error}");
    assert_eq!((error.kind(), error.position()), (ErrorKind::Unsupported, Some((1, 3))));

    // A name in single quotes has no span, so its error is at the end of the statement.
    for (sql, column) in [
        ("select * from 'a.csv'", 22),
        ("select * from `a.csv`", 15),
        ("select * from read_csv('a.csv')", 15),
    ] {
        let error = execute(sql).await;
        assert!(matches!(&error, Error::FileAsTable { path, .. } if path == "a.csv"), "{error}");
        assert_eq!(error.position(), Some((1, column)));
    }

    let error = execute(&" ".repeat((128 << 20) + 1)).await;
    assert!(matches!(error, Error::StatementTooLong { max_mib: 128, .. }), "{error}");
    assert_eq!(error.position(), Some((1, 1)));

    let error = Declarations::new(&warehouse.session, false).add("\ndrop table t").await.unwrap_err();
    assert!(matches!(error, Error::NotADeclaration { .. }), "{error}");
    assert_eq!(error.position(), Some((2, 1)));
}

#[tokio::test]
async fn errors_have_the_kind_of_their_cause() {
    let warehouse = Warehouse::from_script("create table t (a int, b int)").await;
    for (sql, expected) in [
        ("create table t (a int)", ErrorKind::AlreadyExists),
        ("select * from missing", ErrorKind::NotFound),
        ("select * from t version as of 123", ErrorKind::NotFound),
        ("select top 1 a from t", ErrorKind::Unsupported),
        ("merge into t", ErrorKind::Unsupported),
        ("select 1 +", ErrorKind::InvalidInput),
    ] {
        assert_eq!(warehouse.try_query_rows(sql).await.unwrap_err().kind(), expected, "{sql}");
    }
    let declarations = Declarations::new(&warehouse.session, false);
    let error = declarations.add("create table t (a int)").await.unwrap_err();
    assert!(matches!(error.root_cause(), Error::Evolution(_)), "{error:?}");
    assert_eq!(error.position(), Some((1, 1)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scan_error_keeps_its_variant_when_partitions_share_it() {
    let warehouse = Warehouse::from_script("create table t as select value as n from range(100)").await;
    let path = warehouse.query_text("select file_path from t.files").await;
    std::fs::write(path.trim_start_matches("file://"), "not a Parquet file").unwrap();
    for sql in [
        "select n from t",
        "select n % 3, count(*) from t group by 1",
        "select count(*) from t a join t b using (n)",
        "insert into t select max(n) from t group by n % 3",
    ] {
        let error = warehouse.try_query_rows(sql).await.unwrap_err();
        assert!(matches!(error, Error::Reader(_)), "{sql}: {error:?}");
    }
}
