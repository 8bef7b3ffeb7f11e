//! Detection of violations in table metadata.

use firn_evolution::faults;
use serde_json::{Value as Json, json};

use crate::support::Table;

/// Returns the violation kinds after `b` is dropped and restored, and the newest schema is edited with `edit`.
fn find_violations_after(edit: impl FnOnce(&mut Json)) -> Vec<&'static str> {
    let mut table = Table::new("(m DECIMAL(9, 2), b INT, s STRUCT<x: INT>)");
    table.alter("DROP b");
    table.alter("RESTORE b AS c, ALTER c TYPE BIGINT");
    table.edit(|metadata| edit(&mut metadata["schemas"][2]["fields"]));
    faults(&table.metadata).iter().map(|violation| violation.kind).collect()
}

#[test]
fn a_restore_is_no_reuse_of_an_id() {
    assert_eq!(find_violations_after(|_| {}), [""; 0]);
}

#[test]
fn a_change_of_scale_is_an_illegal_promotion() {
    assert_eq!(
        find_violations_after(|fields| fields[0]["type"] = json!("decimal(12, 4)")),
        ["illegal-promotion"]
    );
}

#[test]
fn an_id_that_returns_with_another_type_or_in_another_struct_is_reused() {
    assert_eq!(find_violations_after(|fields| fields[1]["type"] = json!("string")), ["reused-field-id"]);
    let swap_ids = |fields: &mut Json| {
        (fields[1]["id"], fields[2]["type"]["fields"][0]["id"]) = (json!(4), json!(2));
    };
    assert_eq!(find_violations_after(swap_ids), ["reused-field-id"; 2]);
}

#[test]
fn a_version_3_type_and_an_unrecorded_id_are_found() {
    let add = |fields: &mut Json| {
        fields
            .as_array_mut()
            .unwrap()
            .push(json!({ "id": 9, "name": "v", "required": false, "type": "variant" }));
    };
    assert_eq!(find_violations_after(add), ["format-version", "last-column-id"]);
}
