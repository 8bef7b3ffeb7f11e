//! Trying a script of changes.

use firn_sql::rollout::{Proposal, history};
use futures::TryStreamExt;

use crate::support::{Warehouse, format_rows};

const TABLE: &str = "CREATE TABLE t (a INT, b STRING); INSERT INTO t VALUES (1, NULL), (2, 'x')";

#[tokio::test]
async fn statements_build_on_each_other_and_nothing_is_committed() {
    let warehouse = Warehouse::from_script(TABLE).await;
    let before = warehouse.load_table("t").await.stored().metadata_location.clone();
    let script =
        "ALTER TABLE t RENAME a TO c; ALTER TABLE default.t RENAME c TO d; ALTER TABLE t ALTER b FIRST";
    let proposal = Proposal::new(&warehouse.session, script).await.unwrap();
    let [change] = proposal.tables() else { panic!("one table is changed") };
    let changes: Vec<_> = change.impact.changes.iter().map(|change| change.difference.to_string()).collect();
    assert_eq!(changes, ["move b first", "rename a to d"]);
    let rows: Vec<_> = proposal.preview(change, 1).await.unwrap().try_collect().await.unwrap();
    assert_eq!(format_rows(&rows), ["NULL|1"]);
    assert_eq!(warehouse.load_table("t").await.stored().metadata_location, before);
}

#[tokio::test]
async fn data_violations_are_reported() {
    let warehouse = Warehouse::from_script(TABLE).await;
    let script = "ALTER TABLE t ALTER a SET NOT NULL; ALTER TABLE t ALTER b SET NOT NULL";
    let proposal = Proposal::new(&warehouse.session, script).await.unwrap();
    let nulls = firn_evolution::Error::HasNulls { column: "b".into(), branch: "main".into() };
    assert_eq!(proposal.tables()[0].refusals, [nulls]);
}

#[tokio::test]
async fn a_statement_that_cannot_be_planned_is_an_error_with_its_line() {
    let warehouse = Warehouse::from_script(TABLE).await;
    for second in
        ["DELETE FROM t", "ALTER TABLE t RENAME TO u", "ALTER TABLE t ALTER b TYPE INT", "DROP TABLE t PURGE"]
    {
        let error = Proposal::new(&warehouse.session, &format!("ALTER TABLE t ADD c INT;\n{second}"))
            .await
            .unwrap_err();
        assert_eq!(error.position().map(|(line, _)| line), Some(2), "{second}: {error}");
    }
    assert_eq!(warehouse.query_text("SELECT count(*) FROM t").await, "2");
}

#[tokio::test]
async fn history_survives_the_loss_of_earlier_metadata_files() {
    let warehouse =
        Warehouse::from_script(&format!("{TABLE}; ALTER TABLE t ADD c INT; ALTER TABLE t DROP c")).await;
    let table = warehouse.load_table("t").await;
    for expect_exact in [true, false] {
        let versions = history(table.stored()).await.unwrap();
        assert_eq!(versions.iter().map(|version| version.schema.id()).collect::<Vec<_>>(), [0, 1, 0]);
        assert_eq!(matches!(versions[1].when, firn_evolution::TimeRange::At(_)), expect_exact);
        for entry in table.metadata().metadata_log().iter().filter(|_| expect_exact) {
            table.storage().delete(&entry.metadata_file).await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_declaration_is_planned_as_apply_would_make_it_unless_the_script_is_a_migration() {
    let warehouse = Warehouse::from_script(TABLE).await;
    let declared = "CREATE TABLE IF NOT EXISTS t (a INT); CREATE NAMESPACE n; USE n; CREATE TABLE u (a INT)";
    assert!(Proposal::new(&warehouse.session, declared).await.unwrap().is_breaking());
    let migration = format!("{declared}; ALTER TABLE default.t ADD c INT");
    assert!(!Proposal::new(&warehouse.session, &migration).await.unwrap().is_breaking());
}
