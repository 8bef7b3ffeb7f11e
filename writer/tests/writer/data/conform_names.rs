//! Columns match by name, and missing ones take their write defaults.

use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::Field;
use firn_spec::{Alias, LAST_ADDED, Schema, TableMetadata, Update, Value};
use firn_writer::conform::{ConformError, Conformer};

use super::fixture::{Table, array, batch, convert_to_strings, format_values, schema, text};

fn record(children: &[(&str, ArrayRef)], valid: &[bool]) -> ArrayRef {
    let fields =
        children.iter().map(|(name, child)| Arc::new(Field::new(*name, child.data_type().clone(), true)));
    let arrays = children.iter().map(|(_, child)| child.clone()).collect();
    array(StructArray::new(fields.collect(), arrays, Some(NullBuffer::from(valid))))
}

/// A table whose column `kind` was called `event_type`.
fn create_renamed_table() -> TableMetadata {
    let table = Table::new("event_type string").metadata();
    let rename = [
        Update::AddSchema { schema: schema("kind string") },
        Update::SetCurrentSchema { schema_id: LAST_ADDED },
    ];
    table.apply(&rename).unwrap()
}

#[test]
fn nested_children_match_by_name_and_not_by_position() {
    let input = record(&[("B", text(&["2"])), ("a", text(&["1"]))], &[true]);
    assert_eq!(
        convert_to_strings(&input, "struct<a: int, middle: int, b: int>").unwrap(),
        ["{a: 1, middle: NULL, b: 2}"]
    );
}

#[test]
fn an_unknown_column_is_rejected_at_any_depth() {
    let input = record(&[("colour", text(&["red"]))], &[true]);
    let message = convert_to_strings(&input, "struct<color: string>").unwrap_err().to_string();
    assert_eq!(message, "no column c.colour; did you mean c.color?");
}

#[test]
fn dots_and_case_in_names_do_not_collide() {
    let conformer = Conformer::of_schema(&schema(r#""a.x" int, a struct<b: int>, "Id" int, id int"#));
    let input = batch([("id", text(&["1"])), ("Id", text(&["2"])), ("a.x", text(&["3"]))]);
    let row: Vec<_> = conformer
        .conform(&input)
        .unwrap()
        .columns()
        .iter()
        .flat_map(|column| format_values(column))
        .collect();
    assert_eq!(row, ["3", "NULL", "2", "1"]);
    assert!(matches!(conformer.conform(&batch([("a.b", text(&["1"]))])), Err(ConformError::Name(_))));
    assert!(matches!(conformer.conform(&batch([("ID", text(&["1"]))])), Err(ConformError::Name(_))));
}

#[test]
fn a_duplicate_input_column_is_rejected() {
    let input = batch([("id", text(&["1"])), ("ID", text(&["2"]))]);
    assert!(matches!(
        Conformer::of_schema(&schema("id int")).check(&input.schema()),
        Err(ConformError::Duplicate { .. })
    ));
}

#[test]
fn the_error_for_a_former_name_reports_the_rename() {
    let table = create_renamed_table();
    let error =
        Conformer::new(&table, table.current_schema()).conform(&batch([("event_type", text(&["a"]))]));
    assert_eq!(error.unwrap_err().to_string(), "no column event_type: it was renamed to kind");
}

#[test]
fn an_alias_works_and_warns_once() {
    let alias = Alias { field_id: 1, name: "event_type".into(), expires_ms: None }.to_property();
    let table = create_renamed_table().apply(&[Update::SetProperties { updates: [alias].into() }]).unwrap();
    let conformer = Conformer::new(&table, table.current_schema());
    for name in ["event_type", "kind", "event_type"] {
        assert_eq!(
            format_values(conformer.conform(&batch([(name, text(&["a"]))])).unwrap().column(0)),
            ["a"]
        );
    }
    assert_eq!(conformer.take_warnings(), ["event_type is an alias; the column is now named kind"]);
    assert!(conformer.take_warnings().is_empty());
}

#[test]
fn a_missing_column_takes_its_write_default_and_not_its_initial_one() {
    let mut fields = schema("id int, n int default 1").fields().to_vec();
    fields[1].write_default = Some(Value::Int(2));
    let conformer = Conformer::of_schema(&Schema::new(fields));
    assert_eq!(format_values(conformer.conform(&batch([("id", text(&["1"]))])).unwrap().column(1)), ["2"]);
    assert_eq!(
        format_values(conformer.conform(&batch([("n", text(&["NULL"]))])).unwrap().column(1)),
        ["NULL"]
    );
}

#[test]
fn a_null_struct_gets_no_default_but_an_empty_default_applies_the_child_defaults() {
    let mut fields = schema("id int, s struct<x: int, y: int not null default 7>").fields().to_vec();
    let column = |fields: &[firn_spec::Field], input| {
        format_values(
            Conformer::of_schema(&Schema::new(fields.to_vec())).conform(&batch([input])).unwrap().column(1),
        )
    };
    assert_eq!(
        column(&fields, ("s", record(&[("x", text(&["1", "2"]))], &[true, false]))),
        ["{x: 1, y: 7}", "NULL"]
    );
    assert_eq!(column(&fields, ("id", text(&["1"]))), ["NULL"]);
    fields[1].write_default = Some(Value::Struct(Vec::new()));
    assert_eq!(column(&fields, ("id", text(&["1"]))), ["{x: NULL, y: 7}"]);
}

#[test]
fn a_required_field_needs_a_value_wherever_its_parent_is_not_null() {
    const TYPE: &str = "struct<x: int, y: int not null>";
    let with_y = |valid| record(&[("y", text(&["NULL", "NULL", "3"]))], valid);
    assert_eq!(
        convert_to_strings(&with_y(&[false, false, true]), TYPE).unwrap(),
        ["NULL", "NULL", "{x: NULL, y: 3}"]
    );
    assert!(matches!(
        convert_to_strings(&with_y(&[false, true, true]), TYPE),
        Err(ConformError::Null { row: 1, .. })
    ));
    let without_y = record(&[("x", text(&["1", "2"]))], &[false, true]);
    assert!(matches!(convert_to_strings(&without_y, TYPE), Err(ConformError::Missing { row: 1, .. })));
}
