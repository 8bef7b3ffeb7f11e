//! The updates for statistics, unused specs and schemas, and encryption keys, in the REST protocol's JSON.

use firn_spec::{Commit, ErrorKind, TableMetadata, Update};
use serde_json::{Value as Json, json};

use crate::assert_error_contains;
use crate::metadata::{build_v2_json, read};

/// Parses an update, and asserts that it serializes to the same JSON.
fn parse_update(json: Json) -> Update {
    let update: Update = serde_json::from_value(json.clone()).unwrap();
    assert_eq!(serde_json::to_value(&update).unwrap(), json);
    update
}

fn apply_update(table: &TableMetadata, json: Json) -> firn_spec::Result<TableMetadata> {
    table.apply(&[parse_update(json)])
}

/// Returns the member `key` of the metadata file that `table` writes.
fn get_member(table: &TableMetadata, key: &str) -> Json {
    serde_json::from_slice::<Json>(&table.to_json().unwrap()).unwrap()[key].take()
}

#[test]
fn statistics_are_set_replaced_and_removed_by_snapshot() {
    for (kind, other_kind) in [("statistics", "partition-statistics"), ("partition-statistics", "statistics")]
    {
        let new_file = |snapshot_id: i64, path: &str| {
            let mut file =
                json!({"snapshot-id": snapshot_id, "statistics-path": path, "file-size-in-bytes": 413});
            if kind == "statistics" {
                file["file-footer-size-in-bytes"] = json!(42);
                file["blob-metadata"] = json!([]);
            }
            file
        };
        let mut table = read(&build_v2_json()).unwrap();
        for file in [new_file(1, "a"), new_file(2, "b"), new_file(2, "c")] {
            table = apply_update(&table, json!({"action": format!("set-{kind}"), kind: file})).unwrap();
        }
        assert_eq!(get_member(&table, kind), json!([new_file(1, "a"), new_file(2, "c")]));
        assert_eq!(get_member(&table, other_kind), json!([]));

        // Snapshot 3 has no statistics, so removing them is a no-op.
        for snapshot_id in [1, 3] {
            let update = json!({"action": format!("remove-{kind}"), "snapshot-id": snapshot_id});
            table = apply_update(&table, update).unwrap();
        }
        assert_eq!(get_member(&table, kind), json!([new_file(2, "c")]));

        let incomplete = json!({"snapshot-id": 1, "statistics-path": "a"});
        let update = json!({"action": format!("set-{kind}"), kind: incomplete});
        assert_error_contains(apply_update(&table, update), "required field file-size-in-bytes");
    }
}

#[test]
fn set_statistics_accepts_the_deprecated_snapshot_id() {
    let file = json!({"snapshot-id": 1, "statistics-path": "a"});
    let json = json!({"action": "set-statistics", "snapshot-id": 1, "statistics": file});
    let update: Update = serde_json::from_value(json).unwrap();
    assert_eq!(update, parse_update(json!({"action": "set-statistics", "statistics": file})));
}

#[test]
fn any_partition_spec_except_the_default_can_be_removed() {
    let table = read(&build_v2_json()).unwrap();
    let remove =
        |ids: Json| apply_update(&table, json!({"action": "remove-partition-specs", "spec-ids": ids}));
    let updated = remove(json!([0, 9])).unwrap();
    assert_eq!(get_member(&updated, "partition-specs"), json!([{"spec-id": 1, "fields": []}]));
    assert_eq!(updated.last_partition_id(), 1000);
    assert_error_contains(remove(json!([0, 1])), "the default spec");
}

#[test]
fn any_schema_except_the_current_can_be_removed_without_freeing_field_ids() {
    let mut json = build_v2_json();
    json["last-column-id"] = json!(1);
    let table = read(&json).unwrap();
    let remove = |ids: Json| apply_update(&table, json!({"action": "remove-schemas", "schema-ids": ids}));
    let updated = remove(json!([0, 9])).unwrap();
    assert_eq!(get_member(&updated, "schemas"), json!([json["schemas"][1]]));
    assert_eq!(updated.highest_field_id(), 2);
    assert_error_contains(remove(json!([1])), "the current schema");
}

#[test]
fn removing_specs_or_schemas_requires_unchanged_branches() {
    let table = read(&build_v2_json()).unwrap();
    for (update, requirement) in [
        (
            Update::RemovePartitionSpecs { spec_ids: vec![0] },
            json!({"type": "assert-default-spec-id", "default-spec-id": 1}),
        ),
        (
            Update::RemoveSchemas { schema_ids: vec![0] },
            json!({"type": "assert-current-schema-id", "current-schema-id": 1}),
        ),
    ] {
        let expected = json!([
            {"type": "assert-table-uuid", "uuid": table.uuid()},
            requirement,
            {"type": "assert-ref-snapshot-id", "ref": "audit", "snapshot-id": 2},
            {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": 3},
        ]);
        assert_eq!(json!(Commit::new(&table, vec![update]).requirements), expected);
    }
}

#[test]
fn encryption_keys_are_added_once_and_removed_but_never_committed() {
    let base = read(&build_v2_json()).unwrap();
    let key = json!({"key-id": "k", "encrypted-key-metadata": "a2V5", "encrypted-by-id": "m", "properties": {"a": "b"}});
    let add = json!({"action": "add-encryption-key", "encryption-key": key});
    let table = apply_update(&base, add.clone()).unwrap();
    let duplicate = json!({"key-id": "k", "encrypted-key-metadata": "AA=="});
    let table =
        apply_update(&table, json!({"action": "add-encryption-key", "encryption-key": duplicate})).unwrap();
    assert_eq!(get_member(&table, "encryption-keys"), json!([key]));

    let remove = |key_id: &str| {
        apply_update(&table, json!({"action": "remove-encryption-key", "key-id": key_id})).unwrap()
    };
    assert_eq!(remove("other").encryption_keys().len(), 1);
    assert_eq!(get_member(&remove("k"), "encryption-keys"), Json::Null);

    let error = base.commit(&Commit::new(&base, vec![parse_update(add)]), "v1").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}
