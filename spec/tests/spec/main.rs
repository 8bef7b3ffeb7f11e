//! Behaviour of `firn-spec`, through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "arrow")]
mod arrow;
mod commits;
mod corpus;
mod example;
mod filter_builders;
mod lazy_metadata;
mod manifest_rules;
mod manifests;
mod metadata;
mod name_resolver;
mod pruning;
mod puffin;
mod schemas;
#[cfg(feature = "sql")]
mod sql;
mod transforms;
mod updates;
mod values;

use firn_spec::{Field, Schema, Snapshot, TableDefinition, TableMetadata, Type, Value};

fn ty(name: &str) -> Type {
    name.parse().unwrap()
}

fn value(text: &str, type_name: &str) -> Value {
    Value::parse(text, &ty(type_name)).unwrap()
}

/// Optional columns with IDs from 1.
fn schema(columns: &[(&str, &str)]) -> Schema {
    Schema::new(
        columns
            .iter()
            .zip(1..)
            .map(|((name, type_name), id)| Field::optional(id, *name, ty(type_name)))
            .collect(),
    )
}

fn table(schema: Schema) -> TableMetadata {
    TableMetadata::create("/lake/t", &TableDefinition::new(schema)).unwrap()
}

fn snapshot(table: &TableMetadata, snapshot_id: i64, timestamp_ms: i64) -> Snapshot {
    Snapshot {
        snapshot_id,
        timestamp_ms,
        parent_snapshot_id: table.current_snapshot().map(|head| head.snapshot_id),
        sequence_number: table.next_sequence_number(),
        manifest_list: Some(format!("/lake/t/metadata/snap-{snapshot_id}.avro")),
        schema_id: Some(table.current_schema().id()),
        ..Snapshot::default()
    }
}

#[track_caller]
fn assert_error_contains<T>(result: firn_spec::Result<T>, expected_message: &str) {
    let message = result.err().expect("expected an error").to_string();
    assert!(message.contains(expected_message), "{message:?} does not contain {expected_message:?}");
}
