use std::io::Write;

use firn_spec::{At, Commit, FormatVersion, Operation, TableMetadata, Transform, Type, Update};
use serde_json::{Value as Json, json};

use crate::assert_error_contains;

pub(crate) fn read(json: &Json) -> firn_spec::Result<TableMetadata> {
    TableMetadata::from_json(json.to_string().as_bytes())
}

pub(crate) fn columns(id: i32, columns: &[(i32, &str, &str)]) -> Json {
    let fields: Json = columns
        .iter()
        .map(|(id, name, ty)| json!({"id": id, "name": name, "type": ty, "required": false}))
        .collect();
    json!({"type": "struct", "schema-id": id, "fields": fields})
}

/// Snapshot 1 has the old schema and a tag. Snapshot 2 was rolled back, and is the head of `audit`.
pub(crate) fn build_v2_json() -> Json {
    let snapshot = |id: i64, schema_id: i32| {
        json!({"snapshot-id": id, "sequence-number": id, "timestamp-ms": id * 1000, "manifest-list": "l.avro",
               "summary": {"operation": "append"}, "schema-id": schema_id})
    };
    json!({
        "format-version": 2, "table-uuid": "9c12d441-03fe-4693-9a96-a0705ddf69c1", "location": "s3://b/t",
        "last-sequence-number": 3, "last-updated-ms": 5000, "last-column-id": 2,
        "current-schema-id": 1, "schemas": [columns(0, &[(1, "a", "int"), (2, "gone", "date")]), columns(1, &[(1, "a", "long")])],
        "default-spec-id": 1, "last-partition-id": 1000,
        "partition-specs": [
            {"spec-id": 0, "fields": [{"name": "gone", "transform": "identity", "source-id": 2, "field-id": 1000}]},
            {"spec-id": 1, "fields": []}],
        "default-sort-order-id": 0, "sort-orders": [{"order-id": 0, "fields": []}],
        "properties": {}, "current-snapshot-id": 3,
        "refs": {"main": {"snapshot-id": 3, "type": "branch"}, "audit": {"snapshot-id": 2, "type": "branch"},
                 "first": {"snapshot-id": 1, "type": "tag"}},
        "snapshots": [snapshot(1, 0), snapshot(2, 0), snapshot(3, 0)],
        "statistics": [], "partition-statistics": [], "metadata-log": [],
        "snapshot-log": [{"timestamp-ms": 3000, "snapshot-id": 3}, {"timestamp-ms": 1000, "snapshot-id": 1}],
    })
}

#[test]
fn metadata_is_written_as_it_was_read() {
    assert_eq!(serde_json::to_value(read(&build_v2_json()).unwrap()).unwrap(), build_v2_json());
}

#[test]
fn unknown_keys_and_transforms_survive_a_commit() {
    let mut json = build_v2_json();
    let pointers = [
        "",
        "/schemas/1",
        "/schemas/1/fields/0",
        "/partition-specs/0",
        "/snapshots/0",
        "/refs/first",
        "/sort-orders/0",
    ];
    for pointer in pointers {
        json.pointer_mut(pointer).unwrap()["x-vendor"] = json!({"n": 1});
    }
    let multi = json!({"name": "z", "transform": "zorder", "source-ids": [1, 2], "field-id": 1001});
    json["partition-specs"][1]["fields"] = json!([multi]);
    let table = read(&json).unwrap();
    assert_eq!(table.default_spec().fields[0].transform, Transform::Unknown("zorder".into()));
    let commit =
        Commit::new(&table, vec![Update::SetProperties { updates: [("k".into(), "v".into())].into() }]);
    let written = serde_json::to_value(table.commit(&commit, "v1.metadata.json").unwrap()).unwrap();
    for pointer in pointers {
        assert_eq!(written.pointer(pointer).unwrap()["x-vendor"], json!({"n": 1}), "{pointer}");
    }
    assert_eq!(written["partition-specs"][1]["fields"][0], multi);
}

#[test]
fn the_earliest_version_1_form_is_read_and_written_with_its_deprecated_keys() {
    let table = read(&json!({
        "format-version": 1, "location": "/t", "last-updated-ms": 1, "last-column-id": 1, "current-snapshot-id": -1,
        "schema": {"type": "struct", "fields": [{"id": 1, "name": "a", "type": "decimal(9, 2)", "required": false, "doc": null}]},
        "partition-spec": [{"name": "a", "transform": "bucket[4]", "source-id": 1}],
        "snapshots": [{"snapshot-id": 7, "timestamp-ms": 1, "manifests": ["m.avro"]}],
    }))
    .unwrap();
    assert_eq!((table.format_version(), table.last_partition_id()), (FormatVersion::V1, 1000));
    assert!(table.current_snapshot().is_none());
    assert_eq!(table.snapshot(7).unwrap().operation(), Operation::Overwrite);
    let written = serde_json::to_value(&table).unwrap();
    assert_eq!(written["schema"], written["schemas"][0]);
    assert_eq!(written["partition-spec"][0]["field-id"], 1000);
    assert_eq!(written["current-snapshot-id"], -1);
    assert!(written.get("last-sequence-number").is_none());
}

#[test]
fn gzipped_metadata_is_recognised_by_its_content() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(build_v2_json().to_string().as_bytes()).unwrap();
    assert_eq!(TableMetadata::from_json(&gzip.finish().unwrap()).unwrap().location(), "s3://b/t");
}

#[test]
fn invalid_metadata_error_names_the_cause() {
    for (key, value, expected_message) in [
        ("format-version", json!(4), "format version 4 is not supported"),
        ("encryption-keys", json!([{"key-id": "k"}]), "encrypted"),
        ("current-schema-id", json!(9), "current-schema-id is 9"),
        ("current-snapshot-id", json!(1), "disagree"),
        ("current-snapshot-id", json!(-1), "disagree"),
        ("refs", json!({"main": {"snapshot-id": 3, "type": "tag"}}), "disagree"),
        ("snapshots", json!([]), "points at"),
        ("snapshots", json!([{"snapshot-id": 3, "timestamp-ms": 1}]), "snapshot 3 has no manifest-list"),
        ("snapshots", json!(vec![&build_v2_json()["snapshots"][2]; 2]), "two snapshots have the ID 3"),
        (
            "schemas",
            json!([columns(1, &[(1, "a", "int")]), columns(1, &[(1, "b", "int")])]),
            "schema-id 1 twice",
        ),
        ("schemas", json!([columns(1, &[(1, "a", "int"), (1, "b", "int")])]), "two fields the ID 1"),
        (
            "partition-specs",
            json!([{"spec-id": 1, "fields": [{"name": "a", "transform": "day"}]}]),
            "no source-id",
        ),
    ] {
        let mut json = build_v2_json();
        json[key] = value;
        assert_error_contains(read(&json), expected_message);
    }
}

#[test]
fn branches_use_the_current_schema_and_tags_use_the_snapshot_schema() {
    let table = read(&build_v2_json()).unwrap();
    let resolve = |text: &str| {
        let version = table.version_at(&At::parse(text, &table)).unwrap();
        (version.snapshot.unwrap().snapshot_id, version.schema.id())
    };
    assert_eq!(["main", "audit", "first", "3"].map(resolve), [(3, 1), (2, 1), (1, 0), (3, 0)]);
    assert_error_contains(table.version_at(&At::Ref("audti".into())), "did you mean \"audit\"");
}

#[test]
fn a_read_by_time_follows_the_log_of_main_even_if_it_is_unsorted() {
    let table = read(&build_v2_json()).unwrap();
    let resolve = |text| {
        table.version_at(&At::parse(text, &table)).map(|version| version.snapshot.unwrap().snapshot_id)
    };
    assert_eq!(resolve("1970-01-01 00:00:02.5"), Ok(1));
    assert_eq!(resolve("1970-01-01T00:00:03Z"), Ok(3));
    assert_error_contains(resolve("1970-01-01 00:00:00.9999"), "history starts at 1970-01-01T00:00:01");
}

#[test]
fn an_old_spec_whose_source_was_dropped_keeps_its_type() {
    let table = read(&build_v2_json()).unwrap();
    assert_eq!(table.partition_types(table.spec(0).unwrap(), table.current_schema()), [Type::Date]);
}

#[test]
fn a_change_of_scale_is_seen_as_an_illegal_promotion() {
    let mut json = build_v2_json();
    assert!(!read(&json).unwrap().has_illegal_promotion(1));
    json["schemas"] =
        json!([columns(0, &[(1, "a", "decimal(9,2)")]), columns(1, &[(1, "a", "decimal(12,4)")])]);
    assert!(read(&json).unwrap().has_illegal_promotion(1));
}

#[test]
fn snapshot_with_a_missing_schema_is_rejected() {
    let mut json = build_v2_json();
    json["snapshots"][0]["schema-id"] = json!(7);
    assert_error_contains(read(&json).unwrap().version_at(&At::Snapshot(1)), "uses schema 7");
}

#[test]
fn missing_next_row_id_is_derived_from_snapshots() {
    let mut json = build_v2_json();
    json["format-version"] = json!(3);
    (json["snapshots"][1]["first-row-id"], json["snapshots"][1]["added-rows"]) = (json!(1000), json!(375));
    assert_eq!(read(&json).unwrap().next_row_id(), Some(1375));
}

#[test]
fn a_list_of_one_source_id_is_that_source() {
    let mut json = build_v2_json();
    json["partition-specs"][1]["fields"] =
        json!([{"name": "b", "transform": "bucket[4]", "source-ids": [1], "field-id": 1001}]);
    let written = serde_json::to_value(read(&json).unwrap()).unwrap();
    assert_eq!(
        written["partition-specs"][1]["fields"],
        json!([{"name": "b", "transform": "bucket[4]", "source-id": 1, "field-id": 1001}])
    );
}
