//! The conformance checks.

use firn_spec::*;
use futures::future::join_all;

use super::fixtures::*;
use crate::{Catalog, Error, Table, TableName, assert_fails};

async fn create_empty_table(catalog: &Catalog, namespace: &[String], name: &str) -> Table {
    catalog.create_table(&TableName::new(namespace, name), &build_definition(&[])).await.unwrap()
}

async fn list_table_names(catalog: &Catalog, namespace: &[String]) -> Vec<String> {
    catalog.list_tables(namespace).await.unwrap().into_iter().map(|table| table.name).collect()
}

fn build_child_namespace(namespace: &[String], part: &str) -> Vec<String> {
    [namespace, &[part.into()]].concat()
}

/// A table of each format version loads with its UUID, properties and partition spec.
pub async fn loads_created_table_with_its_definition(catalog: &Catalog, namespace: &[String]) {
    for version in ["1", "2", "3"] {
        let name = TableName::new(namespace, format!("v{version}"));
        let mut table_definition =
            build_definition(&[("format-version", version), ("owner", "it's \"ours\"")]);
        table_definition.spec =
            PartitionSpec::new(vec![PartitionField::new(9, 1000, "note_bucket", Transform::Bucket(4))]);
        let created = catalog.create_table(&name, &table_definition).await.unwrap();
        let loaded = catalog.load_table(&name).await.unwrap();
        let metadata = loaded.metadata();
        assert_eq!(loaded.name(), Some(&name));
        assert_eq!(metadata.uuid(), created.metadata().uuid());
        assert_eq!(metadata.format_version().to_string(), version);
        assert_eq!(metadata.properties()["owner"], "it's \"ours\"");
        let source_id = metadata.default_spec().fields[0].source_id;
        assert_eq!(metadata.current_schema().field(source_id).unwrap().name, "note");
    }
    assert_eq!(list_table_names(catalog, namespace).await, ["v1", "v2", "v3"]);
}

/// Creating an existing table or namespace fails, as does loading or dropping a missing table.
pub async fn rejects_duplicate_names(catalog: &Catalog, namespace: &[String]) {
    let name = TableName::new(namespace, "t");
    let table_definition = build_definition(&[]);
    assert_fails!(catalog.load_table(&name), Error::NoSuchTable { similar: None, .. });
    assert_fails!(catalog.drop_table(&name, true), Error::NoSuchTable { .. });
    create_empty_table(catalog, namespace, "t").await;
    assert_fails!(catalog.create_table(&name, &table_definition), Error::TableExists(_));
    assert_fails!(catalog.stage_table(&name, &table_definition), Error::TableExists(_));
    assert_fails!(catalog.create_namespace(namespace, &Properties::new()), Error::NamespaceExists(_));
}

/// Namespaces nest, and only an empty one can be dropped.
pub async fn nests_namespaces_and_drops_only_empty_ones(catalog: &Catalog, namespace: &[String]) {
    let child = build_child_namespace(namespace, "a");
    let grandchild = build_child_namespace(&child, "b");
    let name = TableName::new(&grandchild, "t");
    assert_fails!(catalog.create_table(&name, &build_definition(&[])), Error::NoSuchNamespace(_));
    assert_fails!(catalog.list_tables(&child), Error::NoSuchNamespace(_));
    catalog.create_namespace(&grandchild, &Properties::new()).await.unwrap();
    create_empty_table(catalog, &grandchild, "t").await;
    create_empty_table(catalog, namespace, "top").await;

    assert_eq!(catalog.list_namespaces(namespace).await.unwrap(), std::slice::from_ref(&child));
    assert_eq!(catalog.list_namespaces(&child).await.unwrap(), std::slice::from_ref(&grandchild));
    assert_eq!(list_table_names(catalog, namespace).await, ["top"]);
    assert_fails!(catalog.drop_namespace(&child), Error::NamespaceNotEmpty(_));
    assert_fails!(catalog.drop_namespace(&grandchild), Error::NamespaceNotEmpty(_));

    catalog.drop_table(&name, true).await.unwrap();
    catalog.drop_namespace(&grandchild).await.unwrap();
    catalog.drop_namespace(&child).await.unwrap();
    assert!(catalog.list_namespaces(namespace).await.unwrap().is_empty());
    assert_fails!(catalog.drop_namespace(&child), Error::NoSuchNamespace(_));
}

/// Names resolve case-insensitively unless that is ambiguous.
pub async fn resolves_names_case_insensitively(catalog: &Catalog, namespace: &[String]) {
    let table = create_empty_table(catalog, namespace, "Events").await;
    let uppercase_name = TableName::new([namespace[0].to_uppercase()], "EVENTS");
    assert_eq!(catalog.load_table(&uppercase_name).await.unwrap().metadata().uuid(), table.metadata().uuid());
    assert_fails!(
        catalog.load_table(&TableName::new(namespace, "evnets")),
        error if error.to_string().ends_with(".Events?")
    );
    // A case-insensitive file system cannot store both tables.
    if cfg!(target_os = "linux") {
        create_empty_table(catalog, namespace, "events").await;
        assert_eq!(catalog.load_table(table.name().unwrap()).await.unwrap().name(), table.name());
        assert_fails!(catalog.drop_table(&uppercase_name, true), Error::AmbiguousName { .. });
    }
}

/// Special characters in a name are stored verbatim, and path traversal is rejected.
pub async fn stores_special_characters_in_names(catalog: &Catalog, namespace: &[String]) {
    let names = [
        "\"a\"",
        "%2E%2E",
        "a b",
        "a%20b",
        "a'; DROP TABLE iceberg_tables; --",
        "a+b",
        "a.b",
        "data",
        "metadata",
        "x.json",
        "é&",
    ];
    for name in names {
        commit_append(&create_empty_table(catalog, namespace, name).await).await.unwrap();
        let table = catalog.load_table(&TableName::new(namespace, name)).await.unwrap();
        assert_eq!(table.metadata().snapshots().len(), 1, "{name}");
    }
    assert_eq!(list_table_names(catalog, namespace).await, names);
    for name in ["", ".", "..", "../t", "a/../../t", "..\\t", "a\nb", "\u{1b}[2J", "a\0"] {
        assert_fails!(
            catalog.create_table(&TableName::new(namespace, name), &build_definition(&[])),
            Error::InvalidName { .. }
        );
        assert_fails!(catalog.load_table(&TableName::new([name], "t")), Error::InvalidName { .. });
    }
}

/// Of two commits on one base, the second is a conflict and leaves no metadata file.
pub async fn rejects_commit_on_stale_base(catalog: &Catalog, namespace: &[String]) {
    let base = create_empty_table(catalog, namespace, "t").await;
    base.commit(&build_add_column_commit(&base, "first")).await.unwrap();
    assert_fails!(base.commit(&build_add_column_commit(&base, "second")), Error::Conflict(_));
    let current = base.reload().await.unwrap();
    let committed = current.commit(&build_add_column_commit(&current, "second")).await.unwrap();
    let columns: Vec<_> = committed
        .metadata()
        .current_schema()
        .fields()
        .iter()
        .map(|field| (field.id, field.name.as_str()))
        .collect();
    assert_eq!(columns, [(1, "id"), (2, "note"), (3, "first"), (4, "second")]);
    assert_eq!(
        list_metadata_file_names(&committed).await.len(),
        3,
        "the metadata file of the failed commit was not deleted"
    );
}

/// An append that was prepared under a replaced schema is a conflict.
pub async fn rejects_append_under_stale_schema(catalog: &Catalog, namespace: &[String]) {
    let base = create_empty_table(catalog, namespace, "t").await;
    let required = vec![Field::required(1, "id", Type::Long), Field::required(2, "note", Type::String)];
    base.commit(&build_schema_commit(&base, required)).await.unwrap();
    assert_fails!(commit_append(&base), Error::Conflict(_));
}

/// Concurrent writers that retry on conflicts have each commit applied exactly once.
pub async fn applies_each_concurrent_commit_once(catalog: &Catalog, namespace: &[String]) {
    let base = create_empty_table(catalog, namespace, "t").await;
    let run_writer = |mut table: Table| async move {
        for _ in 0..2 {
            while let Err(error) = commit_append(&table).await {
                assert!(matches!(error, Error::Conflict(_)), "{error}");
                table = table.reload().await.unwrap();
            }
        }
    };
    for result in join_all((0..4).map(|_| tokio::spawn(run_writer(base.clone())))).await {
        result.unwrap();
    }
    let table = base.reload().await.unwrap();
    assert_eq!(
        table.metadata().ancestry(table.metadata().current_snapshot().unwrap().snapshot_id).count(),
        8
    );
}

/// Dropping the column with the highest ID does not lower `last-column-id`.
pub async fn retains_last_column_id_after_drop(catalog: &Catalog, namespace: &[String]) {
    let table = create_empty_table(catalog, namespace, "t").await;
    let table =
        table.commit(&build_schema_commit(&table, vec![Field::required(1, "id", Type::Long)])).await.unwrap();
    assert_eq!((table.metadata().current_schema().fields().len(), table.metadata().last_column_id()), (1, 2));
}

/// A staged table is invisible until committed, and only one of two can be committed.
pub async fn creates_staged_table_on_commit(catalog: &Catalog, namespace: &[String]) {
    for version in ["1", "2", "3"] {
        let name = TableName::new(namespace, version);
        let table_definition = build_definition(&[("format-version", version)]);
        let staged = catalog.stage_table(&name, &table_definition).await.unwrap();
        let first_commit = prepare_append(&staged, None).await;
        assert_fails!(catalog.load_table(&name), Error::NoSuchTable { .. });
        assert!(catalog.list_namespaces(namespace).await.unwrap().is_empty());
        let concurrent = catalog.stage_table(&name, &table_definition).await.unwrap();

        let table = staged.commit(&first_commit).await.unwrap();
        assert!(staged.is_staged() && !table.is_staged());
        assert_fails!(commit_append(&concurrent), Error::TableExists(_));
        commit_append(&table).await.unwrap();
        let loaded = catalog.load_table(&name).await.unwrap();
        assert_eq!(loaded.metadata().snapshots().len(), 2);
        assert_eq!(loaded.metadata().format_version().to_string(), version);
    }
}

/// A commit that was prepared for a dropped table is not applied to a new table of the same name.
pub async fn rejects_commit_to_recreated_table(catalog: &Catalog, namespace: &[String]) {
    let old = create_empty_table(catalog, namespace, "t").await;
    catalog.drop_table(old.name().unwrap(), true).await.unwrap();
    assert_fails!(old.reload(), Error::NoSuchTable { .. });
    assert_fails!(
        old.commit(&build_set_property_commit(&old, "k", "v")),
        Error::NoSuchTable { .. } | Error::Conflict(_)
    );
    let new = create_empty_table(catalog, namespace, "t").await;
    assert_fails!(old.commit(&build_set_property_commit(&old, "k", "v")), Error::Conflict(_));
    assert!(!new.reload().await.unwrap().metadata().properties().contains_key("k"));
}

/// A purge deletes the table's files, and not those of another table.
pub async fn purges_table_files(catalog: &Catalog, namespace: &[String]) {
    let other_table = commit_append(&create_empty_table(catalog, namespace, "t2").await).await.unwrap();
    let table =
        commit_append(&commit_append(&create_empty_table(catalog, namespace, "t").await).await.unwrap())
            .await
            .unwrap();
    catalog.drop_table(table.name().unwrap(), true).await.unwrap();
    assert_eq!(table.storage().list(table.metadata().location()).await.unwrap(), []);
    assert_eq!(list_table_names(catalog, namespace).await, ["t2"]);
    other_table.stored().manifests(other_table.metadata().current_snapshot().unwrap()).await.unwrap();
}

/// Optional: a table can be renamed, dropped without a purge, and registered again.
pub async fn renames_and_registers_tables(catalog: &Catalog, namespace: &[String]) {
    let table = commit_append(&create_empty_table(catalog, namespace, "old").await).await.unwrap();
    let existing = create_empty_table(catalog, namespace, "taken").await;
    let other_namespace = build_child_namespace(namespace, "other");
    let old = table.name().unwrap();
    let new = TableName::new(&other_namespace, "new");
    assert_fails!(catalog.rename_table(old, existing.name().unwrap()), Error::TableExists(_));
    assert_fails!(catalog.rename_table(old, &new), Error::NoSuchNamespace(_));
    catalog.create_namespace(&other_namespace, &Properties::new()).await.unwrap();
    catalog.rename_table(old, &new).await.unwrap();
    assert_fails!(catalog.load_table(old), Error::NoSuchTable { .. });
    assert_eq!(catalog.load_table(&new).await.unwrap().metadata().uuid(), table.metadata().uuid());

    catalog.drop_table(&new, false).await.unwrap();
    let file = &table.stored().metadata_location;
    assert_fails!(catalog.register_table(existing.name().unwrap(), file), Error::TableExists(_));
    let registered = catalog.register_table(old, file).await.unwrap();
    assert_eq!(commit_append(&registered).await.unwrap().metadata().snapshots().len(), 2);
}

/// `table_exists` and `namespace_exists` reflect creation and removal, and resolve letter case.
pub async fn reports_whether_tables_and_namespaces_exist(catalog: &Catalog, namespace: &[String]) {
    let child = build_child_namespace(namespace, "child");
    let uppercase_child = build_child_namespace(namespace, "CHILD");
    let name = TableName::new(&child, "events");
    assert!(catalog.namespace_exists(&["default".into()]).await.unwrap());
    assert!(!catalog.namespace_exists(&child).await.unwrap());
    assert!(!catalog.table_exists(&name).await.unwrap());

    catalog.create_namespace(&child, &Properties::new()).await.unwrap();
    assert!(catalog.namespace_exists(&child).await.unwrap());
    assert!(catalog.namespace_exists(&uppercase_child).await.unwrap());
    let staged = catalog.stage_table(&name, &build_definition(&[])).await.unwrap();
    assert!(!catalog.table_exists(&name).await.unwrap());

    commit_append(&staged).await.unwrap();
    assert!(catalog.table_exists(&name).await.unwrap());
    assert!(catalog.table_exists(&TableName::new(&uppercase_child, "EVENTS")).await.unwrap());
    assert!(!catalog.table_exists(&TableName::new(&child, "event")).await.unwrap());
    assert!(!catalog.table_exists(&TableName::new(namespace, "child")).await.unwrap());
    assert!(!catalog.namespace_exists(&name.parts()).await.unwrap());

    catalog.drop_table(&name, true).await.unwrap();
    assert!(!catalog.table_exists(&name).await.unwrap());
    catalog.drop_namespace(&child).await.unwrap();
    assert!(!catalog.namespace_exists(&child).await.unwrap());
}

/// Optional: namespace properties can be set at creation, updated and removed.
pub async fn stores_namespace_properties(catalog: &Catalog, namespace: &[String]) {
    let child = build_child_namespace(namespace, "child");
    let load_properties = async |namespace: &[String]| {
        let mut actual = catalog.load_namespace_properties(namespace).await.unwrap();
        // A server may add a default location.
        actual.remove("location");
        actual
    };
    let initial = build_properties(&[("comment", "it's \"é\""), ("owner", "a"), ("tier", "1")]);
    assert_fails!(catalog.load_namespace_properties(&child), Error::NoSuchNamespace(_));
    assert_fails!(catalog.update_namespace_properties(&child, &initial, &[]), Error::NoSuchNamespace(_));
    catalog.create_namespace(&child, &initial).await.unwrap();
    assert_eq!(load_properties(&child).await, initial);
    assert_eq!(load_properties(namespace).await, Properties::new());

    let updates = build_properties(&[("owner", "b"), ("team", "growth")]);
    assert_fails!(
        catalog.update_namespace_properties(&child, &updates, &["owner".into()]),
        Error::InvalidArgument(_)
    );
    assert_eq!(load_properties(&child).await, initial);
    catalog.update_namespace_properties(&child, &updates, &["tier".into(), "unset".into()]).await.unwrap();
    let expected = build_properties(&[("comment", "it's \"é\""), ("owner", "b"), ("team", "growth")]);
    assert_eq!(load_properties(&child).await, expected);

    let all_keys: Vec<_> = expected.into_keys().collect();
    catalog.update_namespace_properties(&child, &Properties::new(), &all_keys).await.unwrap();
    assert_eq!(load_properties(&child).await, Properties::new());

    catalog.update_namespace_properties(&child, &updates, &[]).await.unwrap();
    catalog.drop_namespace(&child).await.unwrap();
    catalog.create_namespace(&child, &Properties::new()).await.unwrap();
    assert_eq!(load_properties(&child).await, Properties::new());
}

/// Optional: a catalog that cannot store namespace properties rejects them instead of discarding them.
pub async fn rejects_namespace_properties(catalog: &Catalog, namespace: &[String]) {
    let child = build_child_namespace(namespace, "child");
    let updates = build_properties(&[("owner", "a")]);
    assert_fails!(catalog.create_namespace(&child, &updates), Error::Unsupported(_));
    assert!(!catalog.namespace_exists(&child).await.unwrap());
    assert_fails!(catalog.update_namespace_properties(namespace, &updates, &[]), Error::Unsupported(_));
    assert_eq!(catalog.load_namespace_properties(namespace).await.unwrap(), Properties::new());
}
