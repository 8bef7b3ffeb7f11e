//! `RESTORE COLUMN` and `REVERT SCHEMA`.

use firn_evolution::{Error, ObligationKind};

use crate::support::Table;

#[test]
fn restored_field_keeps_its_position_id_and_last_type() {
    let mut table = Table::new("(a INT, xs ARRAY<STRUCT<p: INT, q: INT COMMENT 'kept', r: INT>>)");
    let id = table.field("xs.q").id;
    table.write();
    table.alter("ALTER xs.q TYPE BIGINT");
    table.alter("DROP xs.q, ADD xs.t INT FIRST");
    let warnings = table.alter("RESTORE COLUMN xs.q");
    assert_eq!(table.columns(), "a INT, xs ARRAY<STRUCT<t: INT, p: INT, q: BIGINT COMMENT 'kept', r: INT>>");
    assert_eq!(table.field("xs.q").id, id);
    assert!(warnings[0].contains("1 of 3 live data files lacks it"), "{warnings:?}");
}

#[test]
fn restore_selects_the_latest_field_unless_an_id_is_specified() {
    let mut table = Table::new("(a INT, c INT)");
    table.alter("DROP c, ADD c STRING");
    table.alter("DROP c, ADD c DATE");
    assert!(matches!(table.expect_error("RESTORE c"), Error::RestoredNameTaken { .. }));
    table.alter("RESTORE COLUMN c AS second, RESTORE COLUMN c FIELD ID 2 AS oldest");
    assert_eq!((table.field("second").id, table.field("oldest").id), (3, 2));
    assert!(matches!(table.expect_error("RESTORE c AS again"), Error::NothingToRestore { .. }));
}

#[test]
fn a_required_field_stays_required_only_if_no_branch_was_written_without_it() {
    let mut table = Table::new("(a INT, r INT NOT NULL)");
    table.write();
    table.alter("DROP r");
    assert!(table.evolve("RESTORE r").metadata().current_schema().fields()[1].required);
    table.write_to("audit");
    for undo in ["RESTORE r", "REVERT SCHEMA TO 0"] {
        let evolution = table.evolve(undo);
        assert!(!evolution.metadata().current_schema().fields()[1].required);
        assert!(evolution.warnings()[0].contains("comes back nullable"));
    }
}

#[test]
fn revert_undoes_a_run_of_changes_and_reuses_the_schema_id() {
    let mut table = Table::new("(a INT, b STRING, s STRUCT<x: INT, y: INT>)");
    table.alter("RENAME a TO z KEEP ALIAS, DROP s.x");
    table.alter("ALTER b FIRST, ADD c INT, ADD s.x STRING");
    table.alter("REVERT SCHEMA TO 0");
    assert_eq!(table.metadata.current_schema().id(), 0);
    assert!(table.metadata.properties().is_empty());
}

#[test]
fn revert_rejects_narrowing_even_a_dropped_field() {
    let mut table = Table::new("(a INT, b INT)");
    table.alter("ALTER b TYPE BIGINT");
    table.alter("DROP b");
    assert!(matches!(table.expect_error("REVERT SCHEMA TO 0"), Error::RevertNarrows { .. }));
    assert_eq!(table.expect_error("REVERT SCHEMA TO 9"), Error::UnknownSchema { schema_id: 9 });
}

#[test]
fn revert_is_validated_like_the_equivalent_changes() {
    let mut table = Table::new("(a INT NOT NULL)");
    table.alter("ALTER a DROP NOT NULL, ADD p INT");
    table.write();
    let kinds: Vec<_> =
        table.evolve("REVERT SCHEMA TO 0").obligations().iter().map(|owed| owed.kind).collect();
    assert_eq!(kinds, [ObligationKind::NoNulls, ObligationKind::NoEqualityDeletes]);
    table.alter("ADD PARTITION FIELD p");
    assert!(matches!(table.expect_error("REVERT SCHEMA TO 0"), Error::PartitionSource { .. }));
}

#[test]
fn revert_does_not_require_a_field_that_a_restored_struct_was_written_without() {
    let mut table = Table::new("(a INT, s STRUCT<x: INT NOT NULL, y: INT>)");
    table.alter("DROP s.x");
    table.write();
    table.alter("DROP s");
    table.alter("REVERT SCHEMA TO 0");
    assert_eq!(table.columns(), "a INT, s STRUCT<x: INT, y: INT>");
}

#[test]
fn restore_does_not_warn_if_every_file_has_the_field() {
    let mut table = Table::new("(a INT, b INT)");
    table.write();
    table.alter("DROP b");
    let found = firn_evolution::Finding::FilesWithout { missing: 0, total: 2 };
    assert_eq!(table.evolve("RESTORE b").discharge(&[found]).unwrap().1, [""; 0]);
}
