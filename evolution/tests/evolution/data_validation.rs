//! Changes that depend on the data.

use firn_evolution::{Error, Finding, ObligationKind as Kind};
use firn_spec::Requirement;

use crate::support::Table;

fn list_obligations(table: &Table, clauses: &str) -> Vec<(Kind, Vec<i32>)> {
    table
        .evolve(clauses)
        .obligations()
        .iter()
        .map(|obligation| (obligation.kind, obligation.field_ids.clone()))
        .collect()
}

fn create_table_with_snapshots() -> Table {
    let mut table = Table::v3("(a INT, d DATE, s STRUCT<x: INT>)");
    table.write();
    table.write_to("audit");
    table
}

#[test]
fn set_not_null_requires_validation_and_unchanged_branches() {
    let table = create_table_with_snapshots();
    let evolution = table.evolve("ALTER a SET NOT NULL");
    assert!(matches!(evolution.clone().discharge(&[]), Err(Error::Undischarged { .. })));
    let nulls = evolution.clone().discharge(&[Finding::Broken { branch: "audit".into() }]);
    assert_eq!(nulls.unwrap_err(), Error::HasNulls { column: "a".into(), branch: "audit".into() });
    let (commit, _) = evolution.discharge(&[Finding::Met]).unwrap();
    for branch in ["main", "audit"] {
        assert!(commit.requirements.contains(&Requirement::ref_unchanged(&table.metadata, branch)));
    }
}

#[test]
fn not_null_on_an_empty_table_conflicts_with_its_first_write() {
    let mut table = Table::new("(a INT)");
    let (commit, _) = table.evolve("ALTER a SET NOT NULL").discharge(&[]).unwrap();
    table.write();
    assert!(matches!(table.metadata.commit(&commit, "/t/v"), Err(firn_spec::Error::Conflict(_))));
}

#[test]
fn new_required_column_needs_validation_only_without_a_default() {
    let table = create_table_with_snapshots();
    assert_eq!(list_obligations(&table, "ADD b INT, ALTER b SET NOT NULL"), [(Kind::NoNulls, vec![5])]);
    assert_eq!(list_obligations(&table, "ADD b INT DEFAULT 1, ALTER b SET NOT NULL"), []);
    assert_eq!(list_obligations(&table, "ADD b STRUCT<c: INT>, ALTER b.c SET NOT NULL"), []);
    assert_eq!(list_obligations(&table, "ALTER a SET NOT NULL, ALTER a DROP NOT NULL"), []);
}

#[test]
fn drop_column_checks_equality_deletes() {
    let mut table = create_table_with_snapshots();
    assert_eq!(list_obligations(&table, "DROP s"), [(Kind::NoEqualityDeletes, vec![3, 4])]);
    let error = table.evolve("DROP s").discharge(&[Finding::Broken { branch: "main".into() }]).unwrap_err();
    assert!(error.to_string().contains("compacting the table"));
    let no_deletes = serde_json::json!({ "operation": "append", "total-delete-files": "0" });
    table.edit(|json| (0..2).for_each(|index| json["snapshots"][index]["summary"] = no_deletes.clone()));
    assert_eq!(list_obligations(&table, "DROP s"), []);
}

#[test]
fn only_date_promotion_requires_rewriting_bounds() {
    assert_eq!(
        list_obligations(&create_table_with_snapshots(), "ALTER d TYPE TIMESTAMP, ALTER a TYPE BIGINT"),
        [(Kind::WidenDateBounds, vec![2])]
    );
}
