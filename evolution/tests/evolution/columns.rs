//! Changes to columns, at any depth.

use firn_spec::{Requirement, Type, Update, Value};

use crate::support::Table;

const NESTED: &str =
    "(id INT, s STRUCT<a: INT, b: FLOAT>, xs ARRAY<STRUCT<y: INT>>, m MAP<STRING, STRUCT<z: INT>>)";

#[test]
fn evolution_changes_names_types_and_order_but_never_an_id() {
    let mut table = Table::new("(event_id BIGINT, user_id INT, event_type STRING)");
    table.alter("add columns (device_type STRING, browser_version STRING)");
    table.alter("drop column browser_version");
    table.alter("rename column event_type to action_category");
    table.alter("alter column user_id type BIGINT");
    table.alter("alter column action_category after event_id");
    table.alter("add column user_preferences STRUCT<email_notifications: BOOLEAN, color_theme: STRING>");
    table.alter("add column user_preferences.mobile_notifications BOOLEAN, add column user_preferences.language_preference STRING");
    assert_eq!(
        table.columns(),
        "event_id BIGINT, action_category STRING, user_id BIGINT, device_type STRING, user_preferences \
         STRUCT<email_notifications: BOOLEAN, color_theme: STRING, mobile_notifications: BOOLEAN, language_preference: STRING>"
    );
    let ids: Vec<_> = table.metadata.current_schema().walk().map(|field| field.id).collect();
    assert_eq!(ids, [1, 3, 2, 4, 6, 7, 8, 9, 10]);
}

#[test]
fn fields_inside_lists_and_maps_change_with_or_without_element_and_value() {
    let mut table = Table::new(NESTED);
    table.alter("ADD COLUMN xs.element.first STRING FIRST, ADD COLUMN xs.w DATE AFTER first, ALTER COLUMN xs.y TYPE BIGINT");
    table.alter("RENAME COLUMN m.value.z TO q, ADD COLUMN m.r INT, ALTER COLUMN m.r FIRST, ALTER COLUMN m.value SET NOT NULL");
    table.alter("DROP COLUMN s.a, ALTER COLUMN s.b TYPE DOUBLE COMMENT 'ratio'");
    assert_eq!(
        table.columns(),
        "id INT, s STRUCT<b: DOUBLE COMMENT 'ratio'>, xs ARRAY<STRUCT<\"first\": STRING, w: DATE, y: BIGINT>>, \
         m MAP<STRING, STRUCT<r: INT, q: INT> NOT NULL>"
    );
}

#[test]
fn a_name_that_is_added_again_gets_an_id_above_all_ever_used() {
    let mut table = Table::new(NESTED);
    table.alter("DROP COLUMN m");
    // Some writers count only the top-level columns.
    table.edit(|json| json["last-column-id"] = 4.into());
    table.alter("ADD COLUMN m INT");
    assert_eq!((table.field("m").id, table.metadata.last_column_id()), (12, 12));
}

#[test]
fn each_clause_sees_the_result_of_the_one_before() {
    let mut table = Table::new("(a INT, b STRING)");
    table.alter(
        "RENAME a TO t, RENAME b TO a, RENAME t TO b, ALTER b TYPE BIGINT, ADD t INT, DROP t, ADD t DATE",
    );
    assert_eq!(table.columns(), "b BIGINT, a STRING, t DATE");
    assert_eq!((table.field("b").id, table.field("a").id), (1, 2));
}

#[test]
fn a_default_is_both_initial_and_write_and_only_the_second_changes() {
    let mut table = Table::v3("(id INT)");
    table.alter("ADD COLUMN n INT NOT NULL DEFAULT 7");
    table.alter("ALTER COLUMN n SET DEFAULT 8, ALTER COLUMN n TYPE BIGINT");
    let field = table.field("n");
    assert_eq!(
        (&field.initial_default, &field.write_default),
        (&Some(Value::Long(7)), &Some(Value::Long(8)))
    );
    table.alter("ALTER COLUMN n DROP DEFAULT");
    assert_eq!(
        (&table.field("n").initial_default, &table.field("n").write_default),
        (&Some(Value::Long(7)), &None)
    );
}

#[test]
fn a_default_is_widened_with_its_type_inside_a_list_too() {
    let mut table = Table::v3("(id INT)");
    table.alter("ADD COLUMNS (d DATE DEFAULT '1970-01-02', xs ARRAY<INT> DEFAULT '[1]')");
    table.alter("ALTER COLUMN d TYPE TIMESTAMP, ALTER COLUMN xs.element TYPE BIGINT");
    assert_eq!(table.field("d").initial_default, Some(Value::Long(86_400_000_000)));
    assert_eq!(table.field("xs").initial_default, Some(Value::List(vec![Some(Value::Long(1))])));
}

#[test]
fn an_empty_struct_default_is_allowed_with_a_warning_about_java() {
    let warnings = Table::v3("(id INT)").alter("ADD COLUMN p STRUCT<x: INT DEFAULT 0> DEFAULT '{}'");
    assert!(warnings[0].contains("Java"), "{warnings:?}");
}

#[test]
fn unknown_becomes_any_type_with_fresh_ids_inside() {
    let mut table = Table::v3("(a UNKNOWN, b UNKNOWN)");
    table.alter("ALTER COLUMN a TYPE VARIANT, ALTER COLUMN b TYPE STRUCT<x: INT>");
    assert_eq!((&table.field("a").ty, table.field("b.x").id), (&Type::Variant, 3));
}

#[test]
fn nested_type_is_matched_by_name_as_in_trino() {
    let mut table = Table::new(NESTED);
    table.alter("ALTER COLUMN s SET DATA TYPE ROW(c VARCHAR, b DOUBLE, a INTEGER), ALTER xs SET DATA TYPE ARRAY(ROW(y BIGINT))");
    assert_eq!(table.field("s").ty.to_string(), "struct<c: string, b: double, a: int>");
    assert_eq!((table.field("s.a").id, table.field("s.c").id, &table.field("xs.y").ty), (5, 12, &Type::Long));
}

#[test]
fn no_op_changes_produce_an_empty_commit() {
    let table = Table::new(NESTED);
    let clauses = "ALTER id TYPE INT, ALTER id DROP NOT NULL, ALTER m.key SET NOT NULL, ALTER id FIRST, \
        ADD COLUMN IF NOT EXISTS ID STRING, DROP COLUMN IF EXISTS nope, RENAME COLUMN IF EXISTS nope TO x";
    assert!(table.evolve(clauses).is_empty());
}

#[test]
fn a_name_with_a_dot_is_one_name() {
    let mut table = Table::new("(a STRUCT<b: INT>)");
    table.alter("ADD COLUMN `a.c` INT, RENAME COLUMN \"a.c\" TO \"x.y\"");
    assert_eq!(table.columns(), "a STRUCT<b: INT>, \"x.y\" INT");
}

#[test]
fn an_identical_earlier_schema_is_used_again() {
    let mut table = Table::new("(a INT)");
    table.alter("ADD b INT");
    let (commit, _) = table.evolve("DROP b").discharge(&[]).unwrap();
    assert_eq!(commit.updates, [Update::SetCurrentSchema { schema_id: 0 }]);
}

#[test]
fn a_commit_made_from_stale_metadata_is_a_conflict() {
    let mut table = Table::new("(a INT)");
    let (stale, _) = table.evolve("ADD b INT").discharge(&[]).unwrap();
    // The current schema ID is unchanged afterwards, so only the last field ID reveals the conflict.
    table.alter("ADD c INT");
    table.alter("DROP c");
    assert!(
        stale.requirements.contains(&Requirement::AssertLastAssignedFieldId { last_assigned_field_id: 1 })
    );
    assert!(matches!(table.metadata.commit(&stale, "/t/v"), Err(firn_spec::Error::Conflict(_))));
}

#[test]
fn a_nested_identifier_field_survives_the_rename_of_its_parent() {
    let mut table = Table::new("(k STRUCT<id: INT NOT NULL> NOT NULL, other INT NOT NULL)");
    table.alter("SET IDENTIFIER FIELDS k.id, other");
    table.alter("RENAME k TO key, DROP COLUMN other, DROP IDENTIFIER FIELDS other");
    assert_eq!(table.metadata.current_schema().identifier_field_ids(), [table.field("key.id").id]);
}
