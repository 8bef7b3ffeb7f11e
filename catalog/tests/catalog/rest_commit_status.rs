//! Misleading REST responses: to duplicated requests, and from servers that ignore part of a request.

use std::collections::BTreeSet;

use firn_catalog::{Catalog, Error, Table, TableName};
use firn_spec::*;
use serde_json::{Value, json};

use crate::mock::{MockResponse, MockServer, build_error_response, build_load_response, create_metadata};
use crate::support::*;

/// A table whose server runs `handle_commit` on its metadata. If that returns a status, the response is that error.
async fn load_with_handler(
    location: &str,
    mut handle_commit: impl FnMut(&mut TableMetadata, Commit) -> Option<u16> + Send + 'static,
) -> Table {
    let mut metadata = create_metadata(location);
    let mock = MockServer::start(json!({}), move |request| {
        if request.line.starts_with("POST")
            && let Some(status) = handle_commit(&mut metadata, serde_json::from_str(&request.body).unwrap())
        {
            return build_error_response(status, "refused");
        }
        MockResponse::Json(200, build_load_response(&metadata))
    })
    .await;
    mock.connect(&[]).await.unwrap().load_table(&build_events_name()).await.unwrap()
}

/// Commits, and logs the previous version under the name that [`build_load_response`] gave it.
fn apply_updates(metadata: &mut TableMetadata, updates: Vec<Update>) {
    let location = build_load_response(metadata)["metadata-location"].as_str().unwrap().to_string();
    *metadata = metadata.commit(&Commit::new(metadata, updates), &location).unwrap();
}

/// Another writer's append, followed by the expiry of the snapshot that it builds on.
fn append_and_expire(metadata: &mut TableMetadata) {
    let parent = metadata.current_snapshot().unwrap().clone();
    let snapshot = Snapshot {
        snapshot_id: parent.snapshot_id ^ parent.sequence_number,
        parent_snapshot_id: Some(parent.snapshot_id),
        sequence_number: metadata.next_sequence_number(),
        first_row_id: metadata.next_row_id(),
        ..parent.as_ref().clone()
    };
    let reference = SnapshotRef::new(RefKind::Branch, snapshot.snapshot_id);
    let updates = vec![
        Update::AddSnapshot { snapshot },
        Update::SetSnapshotRef { ref_name: MAIN_BRANCH.into(), reference },
        Update::RemoveSnapshots { snapshot_ids: vec![parent.snapshot_id] },
    ];
    apply_updates(metadata, updates);
}

#[tokio::test]
async fn rejected_commit_is_unknown_while_reloads_fail() {
    let (_guard, root) = create_temp_directory();
    for (commit_status, reload_status) in [(400, 403), (403, 403), (409, 401), (409, 404)] {
        let mut first_load = Some(build_load_response(&create_metadata(&root)));
        let mock = MockServer::start(json!({}), move |request| match first_load.take() {
            Some(table) => MockResponse::Json(200, table),
            None if request.line.starts_with("POST") => build_error_response(commit_status, "repeat"),
            None => build_error_response(reload_status, "reload"),
        })
        .await;
        let table = mock.connect(&[]).await.unwrap().load_table(&build_events_name()).await.unwrap();
        assert_fails!(commit_append(&table), Error::CommitStateUnknown(cause) if cause.contains("repeat"));
    }
}

#[tokio::test]
async fn a_commit_whose_snapshot_has_expired_is_not_reported_as_failed() {
    let (_guard, root) = create_temp_directory();
    let table = load_with_handler(&root, |metadata, commit| {
        apply_updates(metadata, commit.updates);
        append_and_expire(metadata);
        append_and_expire(metadata);
        Some(409)
    })
    .await;
    assert_fails!(commit_append(&table), Error::CommitStateUnknown(_));
}

#[tokio::test]
async fn ignored_update_is_an_error() {
    let (_guard, root) = create_temp_directory();
    let table = load_with_handler(&root, |metadata, mut commit| {
        commit.updates.retain(|update| {
            matches!(
                update,
                Update::AddSnapshot { .. } | Update::SetSnapshotRef { .. } | Update::AddSchema { .. }
            )
        });
        apply_updates(metadata, commit.updates);
        None
    })
    .await;
    let table = commit_append(&table).await.unwrap();
    let empty_main = vec![Update::RemoveSnapshotRef { ref_name: MAIN_BRANCH.into() }];
    for (commit, action) in [
        (Commit::new(table.metadata(), empty_main), "remove-snapshot-ref"),
        (build_set_property_commit(&table, "k", "v"), "set-properties"),
        (build_add_column_commit(&table, "c"), "set-current-schema"),
    ] {
        assert_fails!(table.commit(&commit), Error::CommitStateUnknown(cause) if cause.contains(action));
    }
}

#[tokio::test]
async fn partially_applied_create_is_an_error() {
    let mock = MockServer::start(json!({}), |_| {
        MockResponse::Json(200, build_load_response(&create_metadata("/t")))
    })
    .await;
    let catalog = mock.connect(&[]).await.unwrap();
    let mut partitioned = build_definition(&[]);
    partitioned.spec = PartitionSpec::new(vec![PartitionField::new(9, 1000, "note", Transform::Identity)]);
    for (requested, part) in [
        (partitioned, "partitioning"),
        (build_definition(&[("format-version", "1")]), "format version"),
        (build_definition(&[("owner", "me")]), "property owner"),
        (TableDefinition::new(Schema::new(vec![Field::optional(1, "id", Type::Long)])), "schema"),
    ] {
        assert_fails!(catalog.create_table(&build_events_name(), &requested), Error::CommitStateUnknown(text) if text.contains(part));
        assert_fails!(catalog.stage_table(&build_events_name(), &requested), Error::Unsupported(text) if text.contains(part));
    }
    catalog.create_table(&build_events_name(), &build_definition(&[])).await.unwrap();
}

/// Connects to a catalog that applies each mutation and then responds with `status`. Every table loads as `table`.
async fn connect_duplicating_catalog(status: u16, table: Value) -> Catalog {
    const TABLES: &str = "/v1/namespaces/default/tables";
    let mut paths = BTreeSet::from(["/v1/namespaces/default".to_string()]);
    let mock = MockServer::start(json!({}), move |request| {
        let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
        let table_path = |table: &Value| format!("{TABLES}/{}", table["name"].as_str().unwrap());
        let (method, path) = request.line.split('?').next().unwrap().split_once(' ').unwrap();
        match (method, path) {
            ("GET", _) if path.ends_with("/tables") || path.ends_with("/namespaces") => {
                let names = paths.iter().filter_map(|known| known.strip_prefix(path)?.strip_prefix('/'));
                let identifiers: Vec<_> = names.map(|name| json!({ "name": name })).collect();
                return MockResponse::Json(200, json!({ "identifiers": identifiers }));
            }
            ("GET", _) if paths.contains(path) => return MockResponse::Json(200, table.clone()),
            ("GET", _) => return build_error_response(404, "missing"),
            ("DELETE", _) => paths.remove(path),
            (_, "/v1/namespaces") => {
                paths.insert(format!("{path}/{}", body["namespace"][0].as_str().unwrap()))
            }
            (_, "/v1/tables/rename") => {
                paths.remove(&table_path(&body["source"])) && paths.insert(table_path(&body["destination"]))
            }
            _ => paths.insert(table_path(&body)),
        };
        build_error_response(status, "repeat")
    })
    .await;
    mock.connect(&[]).await.unwrap()
}

#[tokio::test]
async fn mutation_succeeds_if_only_its_duplicate_fails() {
    let table = build_load_response(&create_metadata("/t"));
    let other = TableName::new(["default"], "other");
    let namespace = ["n".to_string()];
    for status in [400, 403, 404, 409, 502] {
        let catalog = connect_duplicating_catalog(status, table.clone()).await;
        catalog.create_table(&build_events_name(), &build_definition(&[])).await.unwrap();
        catalog.create_table(&build_events_name(), &build_definition(&[])).await.unwrap_err();
        catalog.rename_table(&build_events_name(), &other).await.unwrap();
        catalog.drop_table(&other, false).await.unwrap();
        catalog.create_namespace(&namespace, &Properties::new()).await.unwrap();
        catalog.create_namespace(&namespace, &Properties::new()).await.unwrap_err();
        catalog.drop_namespace(&namespace).await.unwrap();
    }
}

#[tokio::test]
async fn duplicated_registration_succeeds_only_for_the_requested_file() {
    let mut table = build_load_response(&create_metadata("/t"));
    table["metadata-location"] = "/t/metadata/00001-a.metadata.json".into();
    let catalog = connect_duplicating_catalog(409, table).await;
    catalog.register_table(&build_events_name(), "/t/metadata/00001-a.metadata.json").await.unwrap();
    let other = TableName::new(["default"], "other");
    assert_fails!(catalog.register_table(&other, "/t/metadata/00001-b.metadata.json"), Error::TableExists(_));
}

#[tokio::test]
async fn a_table_whose_files_are_shared_is_not_purged() {
    let (_guard, root) = create_temp_directory();
    let mut registered = build_load_response(&create_metadata(&root));
    registered["metadata-location"] = format!("{root}/metadata/v3.metadata.json").into();
    let without_gc = build_load_response(
        &TableMetadata::create(&root, &build_definition(&[("gc.enabled", "false")])).unwrap(),
    );
    for table in [registered, without_gc] {
        let catalog = connect_duplicating_catalog(409, table).await;
        catalog.create_table(&build_events_name(), &build_definition(&[])).await.unwrap();
        assert_fails!(catalog.drop_table(&build_events_name(), true), Error::ReadOnly(_));
        catalog.load_table(&build_events_name()).await.unwrap();
    }
}
