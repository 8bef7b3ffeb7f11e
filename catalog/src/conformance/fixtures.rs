//! Table definitions and commits for tests.

use firn_spec::*;

use crate::{Catalog, Table};

/// Creates a top-level namespace with a random name, so that tests can share a server.
pub async fn create_unique_namespace(catalog: &Catalog) -> Vec<String> {
    let namespace = vec![format!("n{}", Uuid::new_v4().simple())];
    catalog.create_namespace(&namespace, &Properties::new()).await.unwrap();
    namespace
}

pub fn build_properties(pairs: &[(&str, &str)]) -> Properties {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub fn build_definition(properties: &[(&str, &str)]) -> TableDefinition {
    let schema =
        Schema::new(vec![Field::required(7, "id", Type::Long), Field::optional(9, "note", Type::String)]);
    TableDefinition { properties: build_properties(properties), ..TableDefinition::new(schema) }
}

pub fn build_set_property_commit(table: &Table, key: &str, value: &str) -> Commit {
    Commit::new(table.metadata(), vec![Update::SetProperties { updates: build_properties(&[(key, value)]) }])
}

pub fn build_schema_commit(table: &Table, fields: Vec<Field>) -> Commit {
    let updates = vec![
        Update::AddSchema { schema: Schema::new(fields) },
        Update::SetCurrentSchema { schema_id: LAST_ADDED },
    ];
    Commit::new(table.metadata(), updates)
}

pub fn build_add_column_commit(table: &Table, name: &str) -> Commit {
    let new_field = Field::optional(table.metadata().highest_field_id() + 1, name, Type::Int);
    build_schema_commit(table, [table.metadata().current_schema().fields(), &[new_field]].concat())
}

/// Writes a data file, a manifest and a manifest list, and returns the commit that makes them the current snapshot.
/// If `file` is `None`, the data file is in the table's directory.
pub async fn prepare_append(table: &Table, file: Option<&str>) -> Commit {
    let metadata = table.metadata();
    let storage = table.storage();
    let snapshot_id = (Uuid::new_v4().as_u64_pair().0 >> 1) as i64;
    let build_location =
        |name: &str| format!("{}/{}", metadata.location(), name.replace('.', &format!("-{snapshot_id}.")));
    let file = file.map_or_else(|| build_location("data/rows.parquet"), Into::into);
    let mut writer = ManifestWriter::new(metadata, 0, ManifestContent::Data, snapshot_id).unwrap();
    writer.push(&ManifestEntry::added(snapshot_id, DataFile::parquet(&file, 1, 4))).unwrap();
    let (manifest_bytes, manifest) = writer.finish(build_location("metadata/manifest.avro")).unwrap();
    let mut snapshot = Snapshot {
        snapshot_id,
        parent_snapshot_id: metadata.current_snapshot().map(|parent| parent.snapshot_id),
        sequence_number: metadata.next_sequence_number(),
        timestamp_ms: now_ms(),
        manifest_list: Some(build_location("metadata/list.avro")),
        summary: build_properties(&[("operation", "append")]),
        first_row_id: metadata.next_row_id(),
        ..Snapshot::default()
    };
    let manifest_list_bytes =
        write_manifest_list(metadata.format_version(), &mut snapshot, &[manifest]).unwrap();
    for (location, bytes) in [
        (file, b"rows".to_vec()),
        (build_location("metadata/manifest.avro"), manifest_bytes),
        (build_location("metadata/list.avro"), manifest_list_bytes),
    ] {
        storage.put(&location, bytes.into()).await.unwrap();
    }
    let set_main_branch = Update::SetSnapshotRef {
        ref_name: MAIN_BRANCH.into(),
        reference: SnapshotRef::new(RefKind::Branch, snapshot_id),
    };
    Commit::new(metadata, vec![Update::AddSnapshot { snapshot }, set_main_branch])
}

pub async fn commit_append(table: &Table) -> crate::Result<Table> {
    table.commit(&prepare_append(table, None).await).await
}

/// The names of the table's metadata files.
pub async fn list_metadata_file_names(table: &Table) -> Vec<String> {
    let files = table.storage().list_metadata_files(table.metadata().location()).await.unwrap();
    files.into_iter().map(|(_, file)| file.rsplit('/').next().unwrap().into()).collect()
}

/// Awaits a call, and panics unless its error matches the pattern.
#[doc(hidden)]
#[macro_export]
macro_rules! assert_fails {
    ($call:expr, $pattern:pat $(if $guard:expr)?) => {
        match $call.await {
            Err($pattern) $(if $guard)? => {}
            other => panic!("expected {}, got {:?}", stringify!($pattern), other.map(drop)),
        }
    };
}
