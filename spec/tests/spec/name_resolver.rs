use firn_spec::{Alias, Field, LAST_ADDED, Names, Schema, TableMetadata, Type, Update};

use crate::{assert_error_contains, schema, table};

/// `event_type` became `action`, and `browser` was dropped.
fn create_evolved_table(aliases: &[Alias]) -> TableMetadata {
    let updates = [
        Update::AddSchema { schema: schema(&[("id", "long"), ("action", "string")]) },
        Update::SetCurrentSchema { schema_id: LAST_ADDED },
        Update::SetProperties { updates: aliases.iter().map(Alias::to_property).collect() },
    ];
    table(schema(&[("id", "long"), ("event_type", "string"), ("browser", "string")])).apply(&updates).unwrap()
}

#[test]
fn exact_match_precedes_unambiguous_case_insensitive_match() {
    let schema = schema(&[("Id", "int"), ("id", "int"), ("Größe", "int")]);
    assert_eq!(schema.resolve(&"id".into()).unwrap().id, 2);
    assert_eq!(schema.resolve(&"GRÖßE".into()).unwrap().id, 3);
    assert_error_contains(schema.resolve(&"ID".into()), "ambiguous");
}

#[test]
fn a_path_reaches_into_lists_with_or_without_naming_the_element() {
    let element = Type::Struct(vec![Field::optional(3, "y", Type::Int)]);
    let schema = Schema::new(vec![
        Field::optional(1, "xs", Type::list(2, element)),
        Field::optional(4, "xs.y", Type::Int),
    ]);
    assert_eq!(schema.resolve(&["xs", "element", "y"].into()).unwrap().id, 3);
    assert_eq!(schema.resolve(&["xs", "y"].into()).unwrap().id, 3);
    assert_eq!(schema.resolve(&"xs.y".into()).unwrap().id, 4);
}

#[test]
fn unknown_column_has_a_hint_from_schema_history() {
    let table = create_evolved_table(&[]);
    let names = Names::for_table(&table, table.current_schema());
    assert_error_contains(names.resolve(&"event_type".into()), "renamed to action");
    assert_error_contains(names.resolve(&"browser".into()), "dropped");
    assert_error_contains(names.resolve(&"acton".into()), "did you mean action?");
    assert_error_contains(names.resolve(&"zzz".into()), "choose from id, action");
}

#[test]
fn alias_resolves_with_a_warning_until_expired_and_never_shadows_a_column() {
    let alias = |name: &str, expires_ms| Alias { field_id: 2, name: name.into(), expires_ms };
    let table = create_evolved_table(&[alias("event_type", None), alias("ID", None), alias("kind", Some(1))]);
    let names = Names::for_table(&table, table.current_schema());
    assert_eq!(names.resolve(&"ID".into()).unwrap().id, 1);
    assert!(names.take_warnings().is_empty());
    assert_eq!(names.resolve(&"Event_Type".into()).unwrap().id, 2);
    assert!(names.take_warnings()[0].contains("now named action"));
    assert_error_contains(names.resolve(&"kind".into()), "no column kind");
}

#[test]
fn table_column_shadows_metadata_column() {
    let schema = schema(&[("_pos", "int")]);
    let names = Names::new(&schema).with_metadata_columns();
    assert_eq!(names.resolve(&"_pos".into()).unwrap().id, 1);
    assert_eq!(names.resolve(&"_file".into()).unwrap().id, 2147483646);
}

#[test]
fn names_resolve_by_the_same_rule_in_a_wide_struct() {
    let names = (0..100).map(|n| format!("c{n}")).chain(["Id", "id", "Größe"].map(String::from));
    let fields = names.zip(2..).map(|(name, id)| Field::optional(id, name, Type::Int)).collect();
    let schema = Schema::new(vec![Field::optional(1, "s", Type::Struct(fields))]);
    let found = |name| Names::new(&schema).find(&["s", name].into()).map(|field| field.map(|field| field.id));
    assert_eq!(["C7", "id", "GRÖßE", "c100"].map(found), [Some(9), Some(103), Some(104), None].map(Ok));
    assert_error_contains(found("ID"), "one of Id, id");
}

#[test]
fn only_a_former_name_of_a_live_column_was_renamed() {
    let table = create_evolved_table(&[]);
    let names = Names::for_table(&table, table.current_schema());
    let renamed = ["event_type", "browser", "action", "other"].map(|name| names.renamed_to(&name.into()));
    assert_eq!(renamed, [Some("action".into()), None, None, None]);
}

#[test]
fn control_characters_are_quoted_with_the_escapes_of_standard_sql() {
    assert_eq!(firn_spec::quote_name("a\"\\\n\u{202e}"), r#"U&"a""\\\000A\202E""#);
    assert_eq!(firn_spec::quote_name("a\\.."), r#""a\..""#);
    assert_eq!(firn_spec::quote_string("it's\n\u{1b}"), "U&'it''s\n\\001B'");
}
