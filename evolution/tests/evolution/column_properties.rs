//! Properties that track a column: aliases, the name mapping and per-column properties.

use firn_evolution::Error;
use firn_spec::{Alias, NameMapping, Names, now_ms};

use crate::support::Table;

fn resolve_field_id(table: &Table, name: &str) -> Option<i32> {
    Names::for_table(&table.metadata, table.metadata.current_schema())
        .resolve(&name.into())
        .ok()
        .map(|field| field.id)
}

#[test]
fn an_alias_follows_its_field_until_it_is_dropped() {
    let mut table = Table::new("(a INT, z INT)");
    let warnings = table.alter("RENAME a TO b KEEP ALIAS FOR 30 DAYS");
    assert!(warnings[0].contains("only Firn"));
    let days_left =
        (Alias::all(table.metadata.properties()).next().unwrap().expires_ms.unwrap() - now_ms()) / 86_400_000;
    assert!((29..=30).contains(&days_left));
    table.alter("RENAME b TO c");
    assert_eq!((resolve_field_id(&table, "a"), resolve_field_id(&table, "b")), (Some(1), None));
    table.alter("DROP ALIAS a");
    assert_eq!(resolve_field_id(&table, "a"), None);
    assert!(matches!(table.expect_error("DROP ALIAS a"), Error::UnknownAlias { .. }));
}

#[test]
fn alias_is_removed_when_shadowed_or_its_field_is_dropped() {
    let mut table = Table::new("(a INT, x INT, z INT)");
    table.alter("RENAME a TO b KEEP ALIAS, RENAME x TO y KEEP ALIAS");
    assert!(table.alter("ADD a STRING")[0].contains("was an alias"));
    assert_eq!(resolve_field_id(&table, "a"), Some(4));
    table.alter("DROP a, DROP y");
    assert!(table.metadata.properties().is_empty());
}

fn create_imported_table(mapping: &str) -> Table {
    Table::new(&format!(
        "(a INT, b INT, s STRUCT<x: INT>) TBLPROPERTIES ('{}' = '{mapping}')",
        NameMapping::PROPERTY
    ))
}

fn find_mapped_id(table: &Table, path: &[&str]) -> Option<i32> {
    let mapping = NameMapping::from_properties(table.metadata.properties()).unwrap().unwrap();
    let first = mapping.find(path[0])?;
    path[1..].iter().try_fold(first, |entry, name| entry.fields.find(name))?.field_id
}

const MAPPING: &str = r#"[{"field-id":1,"names":["a"]},{"field-id":2,"names":["b"]},
    {"field-id":3,"names":["s"],"fields":[{"field-id":4,"names":["x"]}]}]"#;

#[test]
fn imported_files_keep_their_columns_through_renames() {
    let mut table = create_imported_table(MAPPING);
    table.alter("RENAME s.x TO y, ADD s.w INT");
    let paths: [&[&str]; 3] = [&["s", "x"], &["s", "y"], &["s", "w"]];
    assert_eq!(paths.map(|path| find_mapped_id(&table, path)), [Some(4), Some(4), Some(5)]);
    table.alter("RENAME a TO t, RENAME b TO a, RENAME t TO b");
    assert_eq!((find_mapped_id(&table, &["a"]), find_mapped_id(&table, &["b"])), (Some(1), Some(2)));
}

#[test]
fn dropped_values_of_imported_files_do_not_appear_in_a_new_column() {
    for (mapping, owner) in [(MAPPING, Some(1)), (r#"[{"field-id":2,"names":["b"]}]"#, None)] {
        let mut table = create_imported_table(mapping);
        table.alter("DROP a");
        table.alter("ADD a INT");
        assert_eq!(find_mapped_id(&table, &["a"]), owner);
    }
}

#[test]
fn column_properties_are_renamed_and_dropped_with_their_column() {
    let mut table = Table::new(
        "(a INT, b INT, c INT, xs ARRAY<STRUCT<y: INT>>) TBLPROPERTIES ('write.metadata.metrics.column.a'='none', \
         'write.metadata.metrics.column.b'='full', 'write.parquet.bloom-filter-enabled.column.c'='true', \
         'write.parquet.stats-enabled.column.xs.y'='false', 'my.column.a'='mine')",
    );
    table.alter("RENAME a TO t, RENAME b TO a, RENAME t TO b, DROP c, RENAME xs TO ys");
    let properties: Vec<_> =
        table.metadata.properties().iter().map(|(key, value)| format!("{key}={value}")).collect();
    assert_eq!(
        properties,
        [
            "my.column.a=mine",
            "write.metadata.metrics.column.a=full",
            "write.metadata.metrics.column.b=none",
            "write.parquet.stats-enabled.column.ys.element.y=false"
        ]
    );
}
