//! Compatibility classification of changes.

use firn_evolution::impact;

use crate::support::Table;

fn table() -> Table {
    Table::v3(
        "(id INT NOT NULL, a INT, r INT NOT NULL DEFAULT 1, d DATE, PRIMARY KEY (id)) PARTITIONED BY (bucket(4, id)) SORTED BY (id)",
    )
}

#[test]
fn each_change_has_the_expected_compatibility_class() {
    let table = table();
    let cases = [
        ("ADD b INT", "safe"),
        ("ADD b INT NOT NULL DEFAULT 0", "safe"),
        ("ALTER a TYPE BIGINT", "safe"),
        ("ALTER a COMMENT 'x'", "safe"),
        ("ADD PARTITION FIELD a", "safe"),
        ("SET TBLPROPERTIES ('x'='y')", "safe"),
        ("ALTER r DROP NOT NULL", "breaks readers"),
        ("ALTER d TYPE TIMESTAMP", "breaks readers"),
        ("ADD g GEOGRAPHY", "breaks readers"),
        ("ALTER a SET NOT NULL", "breaks writers"),
        ("ALTER r DROP DEFAULT", "breaks writers"),
        ("ALTER d FIRST", "breaks writers"),
        ("DROP IDENTIFIER FIELDS id", "breaks writers"),
        ("DROP a", "breaks readers and writers"),
        ("RENAME a TO b", "breaks readers and writers"),
    ];
    for (clauses, class) in cases {
        let impact = impact(&table.metadata, table.evolve(clauses).metadata(), &[]);
        assert_eq!(
            impact.changes.iter().map(|change| change.class()).collect::<Vec<_>>(),
            [class],
            "{clauses}"
        );
        assert_eq!(impact.is_breaking(), class != "safe");
    }
}

#[test]
fn impact_lists_dependent_table_parts_and_engines() {
    let table = table();
    let after = table.evolve("RENAME id TO key, ALTER d TYPE TIMESTAMP");
    let subjects: Vec<_> = impact(&table.metadata, after.metadata(), &[1])
        .dependents
        .iter()
        .map(|dependent| dependent.subject)
        .collect();
    assert_eq!(
        subjects,
        ["partition-spec", "sort-order", "identifier-field", "equality-deletes", "other-engines"]
    );
}

#[test]
fn adding_an_already_used_type_is_not_breaking() {
    let table = Table::v3("(v VARIANT)");
    assert!(!impact(&table.metadata, table.evolve("ADD w VARIANT").metadata(), &[]).is_breaking());
}
