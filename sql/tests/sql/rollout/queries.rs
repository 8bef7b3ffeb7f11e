//! The verdict of a change on each query.

use firn_sql::rollout::{Proposal, QueryCheck, Verdict};

use crate::support::Warehouse;

const TABLES: &str = "
    CREATE TABLE e (id INT, kind STRING, page STRING, s STRUCT<a: INT, b: INT>);
    CREATE TABLE u (id INT, name STRING);
    INSERT INTO e VALUES (1, 'click', '/', named_struct('a', 1, 'b', 2));";

async fn check_script(warehouse: &Warehouse, clauses: &str, script: &str) -> Vec<QueryCheck> {
    let proposal = Proposal::new(&warehouse.session, &format!("ALTER TABLE e {clauses}")).await.unwrap();
    proposal.check([script]).await.unwrap().concat()
}

/// Each case is the `ALTER TABLE` clauses, a query, and a fragment of the reason.
async fn assert_verdicts(verdict: Verdict, cases: &[(&str, &str, &str)]) {
    let warehouse = Warehouse::from_script(TABLES).await;
    for (clauses, query, fragment) in cases {
        let check = check_script(&warehouse, clauses, query).await.remove(0);
        assert!(
            check.verdict == verdict && check.reasons.concat().contains(fragment),
            "{clauses} / {query}: {check:?}"
        );
    }
}

const SWAP: &str = "RENAME kind TO t, RENAME page TO kind, RENAME t TO page";

#[tokio::test]
async fn an_unaffected_query_passes() {
    let cases = [
        ("ADD x INT FIRST, DROP page", "SELECT kind, count(*) FROM e GROUP BY 1 ORDER BY 2", ""),
        ("ADD x INT FIRST", "WITH w AS (SELECT * FROM e) SELECT id FROM w JOIN u USING (id)", ""),
        ("ADD x INT", "SELECT name FROM u WHERE EXISTS (SELECT * FROM e WHERE e.id = u.id)", ""),
        ("ADD x INT", "SELECT count(*) FROM (SELECT * FROM e LIMIT 5)", ""),
        ("ADD s.c INT FIRST", "SELECT s.b, row_number() OVER (ORDER BY id) FROM e", ""),
        ("ALTER id TYPE BIGINT", "SELECT kind FROM e WHERE id = 1", ""),
        ("ALTER page FIRST, ADD x INT", "INSERT INTO e (id, kind, page) VALUES (1, 'a', 'b')", ""),
        ("ALTER s.b FIRST", "INSERT INTO e (s) VALUES (named_struct('a', 1, 'b', 2))", ""),
        ("ALTER kind SET NOT NULL", "INSERT INTO e (kind) VALUES ('a')", ""),
        ("ALTER kind SET NOT NULL", "INSERT INTO e (kind) SELECT coalesce(name, '') FROM u", ""),
        ("ADD x INT FIRST", "UPDATE e SET kind = 'a' WHERE id = 1", ""),
        ("ALTER kind SET NOT NULL", "UPDATE e SET kind = 'a', page = page", ""),
        ("ADD x INT FIRST", "DELETE FROM e WHERE id = 1", ""),
        ("DROP kind", "SELECT * FROM u", ""),
        ("RENAME kind TO action", "SELECT action FROM e", "only after the change"),
    ];
    assert_verdicts(Verdict::Passes, &cases).await;
}

#[tokio::test]
async fn a_query_that_no_longer_runs_fails() {
    let cases = [
        ("DROP kind", "SELECT id FROM e WHERE kind = 'a'", "dropped"),
        ("RENAME s.a TO z", "SELECT s.a FROM e", "renamed to s.z"),
        ("ADD name STRING", "SELECT name FROM e JOIN u ON e.id = u.id", "ambiguous"),
        ("ADD x INT", "INSERT INTO e VALUES (1, 'a', 'b', NULL)", "expected 5 values"),
        ("ALTER kind SET NOT NULL", "INSERT INTO e (id) VALUES (1)", "NOT NULL"),
        ("ALTER kind SET NOT NULL", "INSERT INTO e (kind) VALUES ('a'), (NULL)", "NOT NULL"),
        ("ALTER kind SET NOT NULL", "INSERT INTO e (kind) SELECT name FROM u", "may write a null"),
        ("ALTER kind SET NOT NULL", "UPDATE e SET kind = NULL", "NOT NULL"),
        ("ALTER kind SET NOT NULL", "UPDATE e SET id = 1, kind = page", "may write a null to kind"),
        ("DROP kind", "CREATE OR REPLACE VIEW v AS\nSELECT kind FROM e", "dropped"),
    ];
    assert_verdicts(Verdict::Fails, &cases).await;
}

#[tokio::test]
async fn a_silent_semantic_change_is_detected() {
    let cases = [
        ("ADD x INT", "SELECT * FROM e", "gains x"),
        ("RENAME kind TO action KEEP ALIAS", "SELECT e.* FROM e", "loses kind and gains action"),
        ("ALTER page FIRST", "SELECT * FROM e", "another order"),
        ("ALTER id TYPE BIGINT", "SELECT max(id) AS top FROM e", "from int to long"),
        ("ADD s.c INT", "SELECT s FROM e", "its column s changes"),
        ("DROP s.b, ADD s.b INT", "SELECT s FROM e", "inside its column s"),
        ("DROP kind, ADD kind STRING AFTER id", "SELECT * FROM e", "kind now comes from another field"),
        (
            "DROP kind, ADD kind STRING",
            "SELECT id FROM e WHERE kind = 'a'",
            "the one that it meant is dropped",
        ),
        (SWAP, "SELECT count(kind) FROM e", "is now page"),
        (
            "ADD name STRING",
            "SELECT id FROM u WHERE id IN (SELECT id FROM e WHERE name = 'a')",
            "name now means another",
        ),
        ("ADD name STRING", "SELECT kind FROM e NATURAL JOIN u", "joins"),
        ("ADD x INT", "SELECT count(*) FROM (SELECT DISTINCT * FROM e)", "groups"),
        ("ALTER page AFTER id", "SELECT b FROM e AS t (a, b, c, d)", "another"),
        ("ALTER page AFTER id", "INSERT INTO e VALUES (1, 'a', 'b', NULL)", "value 2 now goes to page"),
        (
            "ALTER page AFTER id",
            "INSERT INTO e (id, kind, page, s) SELECT * FROM e",
            "value 2 now comes from",
        ),
        ("ALTER s.b FIRST", "INSERT INTO e (s) VALUES (struct(1, 2))", "inside s"),
    ];
    assert_verdicts(Verdict::ChangesMeaning, &cases).await;
}

#[tokio::test]
async fn a_statement_that_cannot_be_planned_is_never_passed() {
    let cases = [
        ("ADD x INT", "SELECT id FROM nowhere", "nowhere"),
        ("ADD x INT", "SELECT their_own_function(id) FROM e", "their_own_function"),
        ("ADD x INT", "SELECT id FROM {{ ref('e') }}", ""),
        ("ADD x INT", "SELECT 'unclosed", ""),
        ("ADD x INT", "MERGE INTO e USING u ON e.id = u.id WHEN MATCHED THEN DELETE", ""),
        ("ADD x INT", "DROP TABLE e PURGE", ""),
    ];
    assert_verdicts(Verdict::NotAnalysed, &cases).await;
}

#[tokio::test]
async fn a_correction_keeps_the_text_and_gives_the_same_result_afterwards() {
    let rename = "RENAME kind TO action, RENAME s.a TO z";
    let cases = [
        (
            rename,
            "SELECT DISTINCT e.kind, -- kind é\n  upper(KIND) k, s.a FROM e WHERE `kind` <> 'kind' ORDER BY kind",
            "SELECT DISTINCT e.action AS kind, -- kind é\n  upper(action) k, s.z AS a FROM e WHERE `action` <> 'kind' ORDER BY action",
        ),
        (
            rename,
            "WITH w AS (SELECT kind, id AS n FROM e) SELECT kind, n FROM w",
            "WITH w AS (SELECT action, id AS n FROM e) SELECT action AS kind, n FROM w",
        ),
        (SWAP, "SELECT kind, page FROM e", "SELECT page AS kind, kind AS page FROM e"),
    ];
    for (clauses, query, corrected) in cases {
        let warehouse = Warehouse::from_script(TABLES).await;
        let check = check_script(&warehouse, clauses, query).await.remove(0);
        assert_eq!(check.corrected.as_deref(), Some(corrected));
        let before = (warehouse.query_column_names(query).await, warehouse.query_rows(query).await);
        warehouse.run_script(&format!("ALTER TABLE e {clauses}")).await;
        assert_eq!(
            (warehouse.query_column_names(corrected).await, warehouse.query_rows(corrected).await),
            before
        );
    }
}

#[tokio::test]
async fn an_insert_by_position_is_corrected_with_a_list_of_columns() {
    let warehouse = Warehouse::from_script(TABLES).await;
    let check = check_script(&warehouse, "ALTER page AFTER id", "INSERT INTO e VALUES (1, 'a', 'b', NULL)")
        .await
        .remove(0);
    assert_eq!(check.corrected.unwrap(), "INSERT INTO e (id, kind, page, s) VALUES (1, 'a', 'b', NULL)");
}

#[tokio::test]
async fn a_query_passes_through_an_alias_until_the_alias_is_dropped() {
    let warehouse = Warehouse::from_script(TABLES).await;
    let script = "SELECT 1;\nSELECT id,\n  kind FROM e;";
    let outline = |check: &QueryCheck| (check.verdict, check.line, check.column, check.corrected.clone());
    let corrected = Some("SELECT id,\n  action AS kind FROM e".to_string());
    let kept = check_script(&warehouse, "RENAME kind TO action KEEP ALIAS", script).await;
    assert_eq!(outline(&kept[1]), (Verdict::UsesAlias, 3, 3, corrected.clone()));
    warehouse.run_script("ALTER TABLE e RENAME kind TO action KEEP ALIAS").await;
    assert_eq!(
        outline(&check_script(&warehouse, "DROP ALIAS kind", script).await[1]),
        (Verdict::Fails, 3, 3, corrected)
    );
}

#[tokio::test]
async fn a_table_is_recognised_by_its_path_and_after_use_but_not_at_a_tag() {
    let warehouse = Warehouse::from_script(&format!(
        "{TABLES} ALTER TABLE e CREATE TAG old; CREATE NAMESPACE n; CREATE TABLE n.e (kind INT)"
    ))
    .await;
    let path = warehouse.load_table("e").await.metadata().location().to_string();
    let script = format!(
        "SELECT kind FROM '{path}'; SELECT kind FROM e VERSION AS OF 'old'; SELECT kind FROM E; USE n; SELECT kind FROM e"
    );
    let verdicts: Vec<_> =
        check_script(&warehouse, "DROP kind", &script).await.iter().map(|check| check.verdict).collect();
    assert_eq!(verdicts, [Verdict::Fails, Verdict::Passes, Verdict::Fails, Verdict::Passes]);
    assert_eq!(warehouse.session.namespace(), ["default"]);
}

#[tokio::test]
async fn a_correction_quotes_a_new_name_that_is_a_keyword() {
    let warehouse = Warehouse::from_script(TABLES).await;
    for name in ["offset", "view", "any", "trim"] {
        let check = check_script(&warehouse, &format!("RENAME kind TO {name}"), "SELECT id, kind FROM e")
            .await
            .remove(0);
        assert_eq!(check.corrected, Some(format!("SELECT id, \"{name}\" AS kind FROM e")));
    }
}

#[tokio::test]
async fn each_column_of_a_wide_result_is_checked_separately() {
    let columns: Vec<_> = (0..200).map(|n| format!("c{n} INT")).collect();
    let warehouse = Warehouse::from_script(&format!("CREATE TABLE e ({})", columns.join(", "))).await;
    assert_eq!(
        check_script(&warehouse, "DROP c5", "SELECT * FROM e").await[0].reasons,
        ["its result loses c5"]
    );
}
