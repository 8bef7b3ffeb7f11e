//! Union by name, and replacing a table.

use firn_evolution::{Error, evolve, faults, replace_table, union_by_name};
use firn_spec::Commit;

use crate::support::{Table, parse_statement, to_strings};

fn union(table: &Table, columns: &str) -> Result<Vec<String>, Error> {
    let incoming = Table::new(columns);
    let changes = union_by_name(&table.metadata, incoming.metadata.current_schema())?;
    evolve(&table.metadata, &changes).unwrap();
    Ok(to_strings(changes))
}

#[test]
fn a_union_adds_widens_and_relaxes_at_any_depth_and_never_drops() {
    let table = Table::new("(id INT NOT NULL, big BIGINT, kept INT, m MAP<STRING, ARRAY<STRUCT<x: FLOAT>>>)");
    let incoming = "(ID BIGINT, big INT COMMENT 'b', fresh INT NOT NULL, m MAP<STRING, ARRAY<STRUCT<y: INT, x: DOUBLE>>>)";
    assert_eq!(
        union(&table, incoming).unwrap(),
        [
            "ALTER COLUMN id TYPE BIGINT",
            "ALTER COLUMN id DROP NOT NULL",
            "ALTER COLUMN big COMMENT 'b'",
            "ADD COLUMN fresh INT",
            "ADD COLUMN m.value.element.y INT",
            "ALTER COLUMN m.value.element.x TYPE DOUBLE"
        ]
    );
}

#[test]
fn union_rejects_a_former_name_unless_it_is_an_alias() {
    let mut table = Table::new("(a INT, b INT, d DATE)");
    table.alter("RENAME a TO x, RENAME b TO y KEEP ALIAS");
    assert_eq!(union(&table, "(a INT)"), Err(Error::FormerName { former: "a".into(), column: "x".into() }));
    assert_eq!(union(&table, "(b BIGINT)").unwrap(), ["ALTER COLUMN y TYPE BIGINT"]);
    for incoming in ["(x STRING)", "(d TIMESTAMP)"] {
        assert!(matches!(union(&table, incoming), Err(Error::IllegalPromotion { .. })));
    }
}

fn replace(table: &mut Table, definition: &str) -> Result<(), Error> {
    let definition = parse_statement(&format!("CREATE TABLE t {definition}")).definition(None)?;
    table.commit(&Commit::new(&table.metadata, replace_table(&table.metadata, &definition)?));
    Ok(())
}

#[test]
fn a_replaced_table_is_empty_and_never_gives_an_id_an_unrelated_type() {
    let mut table = Table::new("(a INT, b INT) PARTITIONED BY (a) TBLPROPERTIES ('owner'='x')");
    table.write();
    replace(&mut table, "(b STRING, a BIGINT) PARTITIONED BY (b, a)").unwrap();
    assert_eq!((table.field("a").id, table.field("b").id), (1, 3));
    let partition_ids: Vec<_> =
        table.metadata.default_spec().fields.iter().map(|field| field.field_id).collect();
    assert_eq!(partition_ids, [1001, 1000]);
    assert!(table.metadata.current_snapshot().is_none() && faults(&table.metadata).is_empty());
    assert_eq!((table.metadata.snapshots().len(), table.property("owner")), (1, Some("x")));
}

#[test]
fn replace_neither_upgrades_implicitly_nor_breaks_another_branch() {
    let mut table = Table::new("(a INT)");
    table.write_to("audit");
    assert!(matches!(
        replace(&mut table, "(v VARIANT)"),
        Err(Error::Spec(firn_spec::Error::NeedsFormatVersion { .. }))
    ));
    assert!(matches!(replace(&mut table, "(a INT, b INT NOT NULL)"), Err(Error::HasNulls { .. })));
}

#[test]
fn replace_rejects_reassigning_a_column_used_by_another_branch() {
    let mut table = Table::new("(a INT, s STRUCT<x: INT>, xs ARRAY<INT>)");
    table.write_to("audit");
    for (definition, column) in [
        ("(a STRING)", "a"),
        ("(a INT NOT NULL)", "a"),
        ("(A INT)", "A"),
        ("(s STRUCT<x: DATE>)", "s.x"),
        ("(xs ARRAY<STRING>)", "xs"),
    ] {
        let message = replace(&mut table, definition).unwrap_err().to_string();
        assert!(message.contains(&format!("column {column} ")), "{message}");
        assert!(message.contains("branch audit"), "{message}");
    }
    replace(&mut table, "(a BIGINT, b STRING, s STRUCT<x: INT, y: DATE>)").unwrap();
}
