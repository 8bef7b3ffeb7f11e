use firn_spec::{
    Commit, Error, FormatVersion, LAST_ADDED, RefKind, Schema, Snapshot, SnapshotRef, TableMetadata, Update,
    now_ms,
};
use serde_json::json;

use crate::{assert_error_contains, schema, snapshot, table};

fn create_one_column_table() -> TableMetadata {
    table(schema(&[("a", "int")]))
}

fn build_schema_updates(schema: Schema) -> Vec<Update> {
    vec![Update::AddSchema { schema }, Update::SetCurrentSchema { schema_id: LAST_ADDED }]
}

fn build_append_updates(snapshot: Snapshot) -> Vec<Update> {
    let reference = SnapshotRef::new(RefKind::Branch, snapshot.snapshot_id);
    vec![Update::AddSnapshot { snapshot }, Update::SetSnapshotRef { ref_name: "main".into(), reference }]
}

#[track_caller]
fn assert_conflict(result: firn_spec::Result<TableMetadata>) {
    assert!(matches!(result, Err(Error::Conflict(_))), "{result:?}");
}

#[test]
fn a_commit_has_the_rest_protocols_json_form() {
    let base = create_one_column_table();
    let commit = Commit::new(&base, build_append_updates(snapshot(&base, 7, 1)));
    let json = serde_json::to_value(&commit).unwrap();
    assert_eq!(
        json["requirements"],
        json!([{"type": "assert-table-uuid", "uuid": base.uuid()}, {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": null}])
    );
    assert_eq!(
        json["updates"][1],
        json!({"action": "set-snapshot-ref", "ref-name": "main", "snapshot-id": 7, "type": "branch"})
    );
    assert_eq!(serde_json::from_value::<Commit>(json).unwrap(), commit);
}

#[test]
fn concurrent_add_column_conflicts() {
    let base = create_one_column_table();
    let [first, second] = ["b", "c"]
        .map(|name| Commit::new(&base, build_schema_updates(schema(&[("a", "int"), (name, "int")]))));
    assert_conflict(base.commit(&first, "v1").unwrap().commit(&second, "v2"));
}

#[test]
fn a_commit_for_a_table_that_was_dropped_and_created_again_conflicts() {
    let base = create_one_column_table();
    assert_conflict(
        create_one_column_table()
            .commit(&Commit::new(&base, build_append_updates(snapshot(&base, 1, 1))), "v1"),
    );
}

#[test]
fn identical_schema_reuses_its_id_and_last_column_id_does_not_decrease() {
    let table = create_one_column_table()
        .apply(&build_schema_updates(schema(&[("a", "int"), ("b", "int")])))
        .unwrap();
    let table = table.apply(&build_schema_updates(schema(&[("a", "int")]))).unwrap();
    assert_eq!((table.current_schema().id(), table.schemas().len(), table.last_column_id()), (0, 2, 2));
}

#[test]
fn a_snapshot_with_a_used_sequence_number_or_row_id_conflicts() {
    let base = create_one_column_table()
        .apply(&[Update::UpgradeFormatVersion { format_version: FormatVersion::V3 }])
        .unwrap();
    let with_rows = |table: &TableMetadata, id, first| Snapshot {
        first_row_id: Some(first),
        added_rows: Some(10),
        ..snapshot(table, id, 1)
    };
    let next = base.apply(&build_append_updates(with_rows(&base, 1, 0))).unwrap();
    assert_eq!(next.next_row_id(), Some(10));
    assert_conflict(next.apply(&build_append_updates(with_rows(&base, 2, 10))));
    assert_conflict(next.apply(&build_append_updates(with_rows(&next, 2, 9))));
    assert_conflict(next.apply(&build_append_updates(snapshot(&next, 2, 1))));
}

#[test]
fn removing_a_snapshot_truncates_the_snapshot_log() {
    let table = (1..=3).fold(create_one_column_table(), |table, id| {
        table.apply(&build_append_updates(snapshot(&table, id, now_ms()))).unwrap()
    });
    let table = table.apply(&[Update::RemoveSnapshots { snapshot_ids: vec![2] }]).unwrap();
    assert_eq!(table.snapshot_log().iter().map(|entry| entry.snapshot_id).collect::<Vec<_>>(), [3]);
    assert_eq!(table.ancestry(3).count(), 1);
}

#[test]
fn metadata_log_is_limited_by_previous_versions_max() {
    let updates = [("write.metadata.previous-versions-max".into(), "2".into())].into();
    let commit = Commit { requirements: vec![], updates: vec![Update::SetProperties { updates }] };
    let table = ["v1", "v2", "v3"]
        .iter()
        .fold(create_one_column_table(), |table, file| table.commit(&commit, file).unwrap());
    assert_eq!(
        table.metadata_log().iter().map(|entry| &entry.metadata_file).collect::<Vec<_>>(),
        ["v2", "v3"]
    );
}

#[test]
fn invalid_updates_are_rejected() {
    let base = create_one_column_table();
    let base = base.apply(&build_append_updates(snapshot(&base, 1, 1))).unwrap();
    let set_ref = |name: &str, kind, id| {
        [Update::SetSnapshotRef { ref_name: name.into(), reference: SnapshotRef::new(kind, id) }]
    };
    assert_error_contains(
        base.apply(&[Update::UpgradeFormatVersion { format_version: FormatVersion::V1 }]),
        "cannot downgrade",
    );
    assert_error_contains(base.apply(&set_ref("main", RefKind::Tag, 1)), "must be a branch");
    assert_error_contains(base.apply(&set_ref("t", RefKind::Tag, 9)), "no snapshot 9");
    assert_error_contains(
        base.apply(&build_schema_updates(schema(&[("a", "int"), ("v", "variant")]))),
        "format version 3",
    );
}
