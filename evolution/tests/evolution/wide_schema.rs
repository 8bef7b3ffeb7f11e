//! One statement that changes many columns, or nests many structs.

use firn_evolution::{changes_between, diff, evolve};

use crate::support::{Table, parse_statement, to_strings};

const WIDTH: usize = 300;

fn join_for_each_column(text: impl Fn(usize) -> String) -> String {
    (0..WIDTH).map(text).collect::<Vec<_>>().join(", ")
}

#[test]
fn columns_are_positioned_as_each_clause_specifies() {
    let mut table = Table::new("(a INT, z INT)");
    table.alter(&format!("ADD COLUMNS ({})", join_for_each_column(|n| format!("c{n} INT AFTER A"))));
    assert_eq!(
        table.columns(),
        format!("a INT, {}, z INT", join_for_each_column(|n| format!("c{} INT", WIDTH - 1 - n)))
    );
    table.alter(&join_for_each_column(|n| format!("ALTER c{n} BEFORE z")));
    let in_order = format!("a INT, {}, z INT", join_for_each_column(|n| format!("c{n} INT")));
    assert_eq!(table.columns(), in_order);
    table.alter(&format!("DROP COLUMNS ({})", join_for_each_column(|n| format!("C{n}"))));
    assert_eq!(table.columns(), "a INT, z INT");
    table.alter(&format!("RESTORE COLUMNS ({})", join_for_each_column(|n| format!("c{}", n * 7 % WIDTH))));
    assert_eq!(table.columns(), in_order);
}

#[test]
fn long_rename_cycle_needs_one_temporary_name() {
    let table = Table::new(&format!("({})", join_for_each_column(|n| format!("c{n} INT"))));
    let declared = format!(
        "CREATE TABLE t ({})",
        join_for_each_column(|n| format!("c{} INT RENAMED FROM c{n}", (n + 1) % WIDTH))
    );
    let changes = parse_statement(&declared).changes_for(&table.metadata, false).unwrap();
    let after = evolve(&table.metadata, &changes).unwrap();
    let from = table.metadata.current_schema();
    let to = after.metadata().current_schema();
    assert_eq!((changes.len(), changes_between(&table.metadata, from, to)), (WIDTH + 1, changes));
    assert_eq!(
        to_strings(diff(after.metadata(), from, to)).join(", "),
        join_for_each_column(|n| format!("rename c{n} to c{}", (n + 1) % WIDTH))
    );
}

#[test]
fn a_schema_read_from_a_file_differs_from_the_one_before_only_where_it_was_changed() {
    let mut table = Table::new("(a INT, b INT, c INT, d INT, e INT)");
    for (clause, expected) in
        [("ALTER d AFTER b", "move d after b"), ("DROP d", "drop d int"), ("DROP a", "drop a int")]
    {
        let before = table.metadata.current_schema().id();
        table.alter(clause);
        let from = table.metadata.schema(before).unwrap();
        let to = table.metadata.current_schema();
        assert_eq!(to_strings(diff(&table.metadata, from, to)), [expected]);
    }
}

#[test]
fn nesting_beyond_the_limit_is_rejected() {
    let deep = format!("{}STRUCT<x: INT>{}", "ARRAY<".repeat(20), ">".repeat(20));
    let clauses = join_for_each_column(|n| format!("ADD {}s {deep}", "s.".repeat(n)));
    assert!(Table::new("(a INT)").expect_error(&clauses).to_string().contains("nested more than 32 levels"));
}
