//! Applying declarations.

use firn_sql::rollout::Declarations;

use crate::support::Warehouse;

async fn apply(warehouse: &Warehouse, script: &str) -> firn_sql::Result<()> {
    for step in Declarations::new(&warehouse.session, false).add(script).await?.steps() {
        step.commit(warehouse.session.catalog()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn each_table_gets_one_commit_and_a_second_run_none() {
    let warehouse =
        Warehouse::from_script("CREATE TABLE t (a INT, b STRING); INSERT INTO t VALUES (1, 'x')").await;
    let script = "CREATE TABLE t (c STRING RENAMED FROM b, a BIGINT NOT NULL, d DATE) PARTITIONED BY (d);
        CREATE NAMESPACE n; USE n; CREATE TABLE u (z INT RENAMED FROM y)";
    for _ in 0..2 {
        apply(&warehouse, script).await.unwrap();
        assert_eq!(warehouse.load_table("t").await.metadata().metadata_log().len(), 2);
    }
    assert_eq!(warehouse.query_text("SELECT * FROM t").await, "x|1|NULL");
    assert_eq!(warehouse.query_column_names("SELECT * FROM n.u").await, ["z"]);
}

#[tokio::test]
async fn one_rejected_declaration_leaves_every_table_unchanged() {
    let warehouse = Warehouse::from_script(
        "CREATE TABLE s (a INT); CREATE TABLE t (a INT, b INT); INSERT INTO t VALUES (1, NULL)",
    )
    .await;
    let cases = [
        ("CREATE TABLE t (a INT)", "dropping columns is not allowed"),
        ("CREATE TABLE t (a INT, b INT NOT NULL)", "has nulls"),
        ("CREATE TABLE t (a STRING, b INT)", "from int to string"),
        ("CREATE OR REPLACE TABLE t (a INT, b INT)", "OR REPLACE"),
        ("CREATE TABLE S (a INT)", "twice"),
        ("CREATE TABLE nowhere.u (a INT)", "CREATE NAMESPACE"),
        ("DELETE FROM t", "only CREATE TABLE"),
    ];
    for (second, fragment) in cases {
        let error = apply(&warehouse, &format!("CREATE TABLE s (a INT, z INT); {second}")).await.unwrap_err();
        assert!(error.to_string().contains(fragment), "{second}: {error}");
    }
    assert_eq!(warehouse.query_column_names("SELECT * FROM s").await, ["a"]);
}
