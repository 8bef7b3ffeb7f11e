//! Making a table match a `CREATE TABLE` statement.

use firn_evolution::sql::show_create_table;
use firn_evolution::{Error, evolve};

use crate::support::{Table, parse_statement, to_strings};

/// Applies `definition`, asserts that a second run is a no-op, and returns the changes of the first run.
fn apply(table: &mut Table, definition: &str) -> Vec<String> {
    let declared = parse_statement(&format!("CREATE TABLE t {definition}"));
    let changes = declared.changes_for(&table.metadata, true).unwrap();
    table.apply(evolve(&table.metadata, &changes).unwrap());
    assert_eq!(declared.changes_for(&table.metadata, false).unwrap(), [], "{definition}");
    to_strings(changes)
}

fn expect_error(table: &Table, definition: &str) -> Error {
    parse_statement(&format!("CREATE TABLE t {definition}")).changes_for(&table.metadata, false).unwrap_err()
}

#[test]
fn declared_state_is_applied_and_other_properties_are_retained() {
    let mut table = Table::new(
        "(id INT, kind STRING, s STRUCT<a: INT>, old INT) PARTITIONED BY (kind) TBLPROPERTIES ('x'='1')",
    );
    let changes = apply(
        &mut table,
        "(ID BIGINT, ts TIMESTAMP, s STRUCT<b: INT RENAMED FROM a COMMENT 'c'>, action STRING RENAMED FROM kind) \
         PARTITIONED BY (days(ts)) SORTED BY (action) TBLPROPERTIES ('y'='2')",
    );
    assert_eq!(
        changes,
        [
            "DROP COLUMN old",
            "RENAME COLUMN kind TO action",
            "ALTER COLUMN id TYPE BIGINT",
            "ADD COLUMN ts TIMESTAMP AFTER id",
            "RENAME COLUMN s.a TO b",
            "ALTER COLUMN s.b COMMENT 'c'",
            "ALTER COLUMN s AFTER ts",
            "SET PROPERTIES partitioning = ARRAY['day(ts)']",
            "WRITE LOCALLY ORDERED BY action ASC NULLS FIRST",
            "SET TBLPROPERTIES ('y' = '2')"
        ]
    );
    assert_eq!((table.field("action").id, table.property("x")), (2, Some("1")));
}

#[test]
fn rename_without_a_hint_is_a_drop_that_requires_allow_drop() {
    let table = Table::new("(a INT, s STRUCT<x: INT, y: INT>)");
    let columns = vec!["a".into(), ["s", "y"].into()];
    assert_eq!(expect_error(&table, "(b INT, s STRUCT<x: INT>)"), Error::DropNotAllowed { columns });
}

#[test]
fn swapping_and_chained_hints_are_idempotent() {
    let cases = [
        ("(b INT RENAMED FROM a, a INT RENAMED FROM b)", [("b", 1), ("a", 2)]),
        ("(b INT RENAMED FROM a, c INT RENAMED FROM b)", [("b", 1), ("c", 2)]),
        ("(c INT RENAMED FROM a, b INT, a STRING)", [("c", 1), ("a", 3)]),
        ("(A INT RENAMED FROM a, b INT)", [("A", 1), ("b", 2)]),
    ];
    for (definition, ids) in cases {
        let mut table = Table::new("(a INT, b INT)");
        apply(&mut table, definition);
        assert_eq!(ids.map(|(name, _)| (table.field(name).name.as_str(), table.field(name).id)), ids);
    }
}

#[test]
fn a_swap_that_was_reverted_is_made_again() {
    let swap = "(b INT RENAMED FROM a, a INT RENAMED FROM b)";
    for undo in ["REVERT SCHEMA TO 0", "RENAME a TO t, RENAME b TO a, RENAME t TO b, ADD c INT"] {
        let mut table = Table::new("(a INT, b INT)");
        apply(&mut table, swap);
        table.alter(undo);
        assert_eq!((table.field("a").id, table.field("b").id), (1, 2));
        apply(&mut table, swap);
        assert_eq!((table.field("b").id, table.field("a").id), (1, 2), "{undo}");
    }
}

#[test]
fn table_created_with_hints_needs_no_changes() {
    let mut table = Table::new("(c INT, a STRING, d INT)");
    assert_eq!(apply(&mut table, "(c INT RENAMED FROM a, a STRING, d INT RENAMED FROM gone)"), [""; 0]);
    assert!(
        parse_statement("CREATE TABLE t (b INT RENAMED FROM a, a INT RENAMED FROM b)").declared().is_err()
    );
}

#[test]
fn invalid_hint_is_rejected() {
    let table = Table::new("(a INT, b INT)");
    assert!(expect_error(&table, "(a INT, b INT, c INT RENAMED FROM typo)").to_string().contains("neither"));
    assert!(
        expect_error(&table, "(c INT RENAMED FROM a, d INT RENAMED FROM a, b INT)")
            .to_string()
            .contains("two columns")
    );
    assert!(matches!(expect_error(&table, "(b INT RENAMED FROM a)"), Error::NameTaken { .. }));
}

#[test]
fn what_show_create_table_prints_applies_as_no_change() {
    for version in 1..=3 {
        let mut table = Table::new(&format!(
            "(id INT NOT NULL, \"order\" STRING COMMENT 'x', ts TIMESTAMP, m MAP<INT, STRUCT<\"a b\": FIXED(2)> NOT NULL>, \
             PRIMARY KEY (id)) PARTITIONED BY (\"order\", days(ts), bucket(2, id)) SORTED BY (ts DESC) WITH (format_version = {version})"
        ));
        table.alter("RENAME \"order\" TO o KEEP ALIAS, RENAME ts TO at, DROP PARTITION FIELD id_bucket, ADD PARTITION FIELD bucket(4, id)");
        if version == 3 {
            table.alter("ADD COLUMNS (f FLOAT DEFAULT 0.1, g GEOGRAPHY(4269, karney)), ALTER f TYPE DOUBLE, ALTER id SET DEFAULT -1");
        }
        let shown = show_create_table("t", &table.metadata);
        assert_eq!(parse_statement(&shown).changes_for(&table.metadata, false).unwrap(), [], "{shown}");
    }
}
