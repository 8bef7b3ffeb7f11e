//! Behaviour that is specific to the directory catalog.

use std::fs;

use firn_catalog::{Catalog, Error, TableName};
use firn_spec::{Commit, Properties, TableDefinition, Update};

use crate::support::*;

fn create_catalog() -> (tempfile::TempDir, String, Catalog) {
    let (guard, root) = create_temp_directory();
    let catalog = Catalog::directory(format!("{root}/w"));
    (guard, root, catalog)
}

#[tokio::test]
async fn layout_matches_the_hadoop_catalog() {
    let (_guard, root, catalog) = create_catalog();
    let table = create_events(&catalog, &[]).await;
    table.commit(&build_set_property_commit(&table, "k", "v")).await.unwrap();
    assert_eq!(table.metadata().location(), format!("{root}/w/default/events"));
    assert_eq!(list_metadata_file_names(&table).await, ["v1.metadata.json", "v2.metadata.json"]);
    assert_eq!(fs::read(format!("{root}/w/default/events/metadata/version-hint.text")).unwrap(), b"2");
}

#[tokio::test]
async fn reading_a_missing_warehouse_creates_nothing() {
    let (_guard, root, catalog) = create_catalog();
    assert_eq!(catalog.list_namespaces(&[]).await.unwrap(), [["default"]]);
    assert_eq!(catalog.list_tables(&build_events_name().namespace).await.unwrap(), []);
    assert_fails!(catalog.load_table(&build_events_name()), Error::NoSuchTable { .. });
    assert!(!catalog.table_exists(&build_events_name()).await.unwrap());
    assert_fails!(
        catalog.update_namespace_properties(
            &build_events_name().namespace,
            &build_properties(&[("k", "v")]),
            &[]
        ),
        Error::Unsupported(_)
    );
    assert_eq!(fs::read_dir(root).unwrap().count(), 0);
}

#[tokio::test]
async fn stale_version_hint_does_not_block_commits() {
    let (_guard, root, catalog) = create_catalog();
    commit_append(&create_events(&catalog, &[]).await).await.unwrap();
    fs::write(format!("{root}/w/default/events/metadata/version-hint.text"), "1").unwrap();
    let table = commit_append(&catalog.load_table(&build_events_name()).await.unwrap()).await.unwrap();
    assert_eq!(table.metadata().snapshots().len(), 2);
}

#[tokio::test]
async fn path_traversal_in_names_is_rejected() {
    let (_guard, root, catalog) = create_catalog();
    for name in ["../../out", &format!("{root}/out"), "a/b", "..\\out", &"x".repeat(256)] {
        assert_fails!(
            catalog.create_table(&TableName::new(["default"], name), &build_definition(&[])),
            Error::InvalidName { .. }
        );
        assert_fails!(
            catalog.create_namespace(&[name.into()], &Properties::new()),
            Error::InvalidName { .. }
        );
    }
    assert_eq!(fs::read_dir(root).unwrap().count(), 1);
}

#[tokio::test]
async fn a_table_never_shares_its_directory() {
    let (_guard, root, catalog) = create_catalog();
    create_events(&catalog, &[]).await;
    let table_as_namespace = ["default".to_string(), "events".into()];
    assert_fails!(
        catalog.create_namespace(&table_as_namespace, &Properties::new()),
        Error::InvalidName { .. }
    );
    assert_fails!(
        catalog.create_table(&TableName::new(table_as_namespace, "t"), &build_definition(&[])),
        Error::NoSuchNamespace(_)
    );

    catalog.create_namespace(&["default".into(), "nested".into()], &Properties::new()).await.unwrap();
    catalog.storage().put(&format!("{root}/w/default/photos/me.jpg"), "x".into()).await.unwrap();
    for name in ["nested", "photos"] {
        assert_fails!(
            catalog.create_table(&TableName::new(["default"], name), &build_definition(&[])),
            Error::InvalidName { .. }
        );
    }
    assert_fails!(catalog.drop_namespace(&["default".into(), "photos".into()]), error if error.to_string().contains("me.jpg"));
}

#[tokio::test]
async fn unsupported_operations_are_rejected_and_change_nothing() {
    let (_guard, root, catalog) = create_catalog();
    let table = create_events(&catalog, &[]).await;
    let other = TableName::new(["default"], "other");
    assert_fails!(catalog.drop_table(&build_events_name(), false), error if error.to_string().ends_with("DROP TABLE default.events PURGE"));
    assert_fails!(catalog.rename_table(&build_events_name(), &other), Error::Unsupported(_));
    assert_fails!(catalog.register_table(&other, &table.stored().metadata_location), Error::Unsupported(_));
    assert_fails!(
        catalog.create_namespace(&["n".into()], &build_properties(&[("k", "v")])),
        Error::Unsupported(_)
    );
    let with_location = TableDefinition { location: Some(root.clone()), ..build_definition(&[]) };
    assert_fails!(catalog.create_table(&other, &with_location), Error::Unsupported(_));
    assert_fails!(
        table.commit(&build_set_property_commit(&table, "write.metadata.path", &root)),
        Error::Unsupported(_)
    );
    assert_fails!(
        table.commit(&Commit::new(table.metadata(), vec![Update::SetLocation { location: root }])),
        Error::Unsupported(_)
    );
    assert_eq!(catalog.list_tables(&build_events_name().namespace).await.unwrap(), [build_events_name()]);
    assert_eq!(list_metadata_file_names(&table).await.len(), 1);
}

#[tokio::test]
async fn a_table_opened_by_its_directory_can_be_changed_but_not_by_its_metadata_file() {
    let (_guard, root, catalog) = create_catalog();
    let first = create_events(&catalog, &[]).await;
    let by_directory = catalog.open_path(&format!("file://{root}/w/default/events/")).await.unwrap();
    assert_eq!(commit_append(&by_directory).await.unwrap().name(), None);
    let by_file = catalog.open_path(&first.stored().metadata_location).await.unwrap().reload().await.unwrap();
    assert!(by_file.metadata().snapshots().is_empty());
    assert_fails!(by_file.commit(&build_set_property_commit(&by_file, "k", "v")), Error::ReadOnly(_));
}

#[tokio::test]
async fn moved_table_is_readable_and_read_only() {
    let (_guard, root, catalog) = create_catalog();
    commit_append(&create_events(&catalog, &[]).await).await.unwrap();
    fs::rename(format!("{root}/w"), format!("{root}/moved")).unwrap();
    let catalog = Catalog::directory(format!("{root}/moved"));
    let table = catalog.load_table(&build_events_name()).await.unwrap().reload().await.unwrap();
    assert_eq!(
        table.stored().manifests(table.metadata().current_snapshot().unwrap()).await.unwrap().len(),
        1
    );
    let has_both_locations =
        |text: &str| text.contains("/w/default/events") && text.contains("/moved/default/events");
    assert_fails!(table.commit(&build_set_property_commit(&table, "k", "v")), Error::ReadOnly(text) if has_both_locations(&text));
    assert_fails!(catalog.drop_table(&build_events_name(), true), Error::ReadOnly(_));
}

#[cfg(unix)]
#[tokio::test]
async fn symlinked_warehouse_is_writable() {
    let (_guard, root, catalog) = create_catalog();
    create_events(&catalog, &[]).await;
    std::os::unix::fs::symlink(format!("{root}/w"), format!("{root}/link")).unwrap();
    commit_append(
        &Catalog::directory(format!("{root}/link")).load_table(&build_events_name()).await.unwrap(),
    )
    .await
    .unwrap();
}

#[tokio::test]
async fn stale_writer_cannot_recreate_a_deleted_version() {
    let (_guard, _, catalog) = create_catalog();
    let properties = [
        ("write.metadata.delete-after-commit.enabled", "true"),
        ("write.metadata.previous-versions-max", "1"),
    ];
    let stale = create_events(&catalog, &properties).await;
    let mut table = stale.clone();
    for _ in 0..4 {
        table = commit_append(&table).await.unwrap();
    }
    assert_fails!(commit_append(&stale), Error::Conflict(_));
    assert_eq!(list_metadata_file_names(&table).await, ["v4.metadata.json", "v5.metadata.json"]);
}

#[tokio::test]
async fn metadata_compression_codec_is_applied() {
    let (_guard, _, catalog) = create_catalog();
    let table =
        commit_append(&create_events(&catalog, &[("write.metadata.compression-codec", "gzip")]).await)
            .await
            .unwrap();
    assert_eq!(list_metadata_file_names(&table).await[1], "v2.gz.metadata.json");
    assert!(fs::read(&table.stored().metadata_location).unwrap().starts_with(&[0x1f, 0x8b]));
    assert_eq!(table.reload().await.unwrap().metadata().snapshots().len(), 1);
    assert_fails!(
        table.commit(&build_set_property_commit(&table, "write.metadata.compression-codec", "zip")),
        Error::Unsupported(_)
    );
}

#[tokio::test]
async fn purge_retains_imported_and_shared_files() {
    let (_guard, root, catalog) = create_catalog();
    let table = create_events(&catalog, &[("gc.enabled", "false")]).await;
    let imported = format!("{root}/imported");
    let table = table.commit(&prepare_append(&table, Some(&imported)).await).await.unwrap();
    assert_fails!(catalog.drop_table(&build_events_name(), true), Error::ReadOnly(text) if text.contains("gc.enabled"));
    table.commit(&build_set_property_commit(&table, "gc.enabled", "true")).await.unwrap();
    catalog.drop_table(&build_events_name(), true).await.unwrap();
    assert!(fs::exists(imported).unwrap() && !fs::exists(table.metadata().location()).unwrap());
}

#[tokio::test]
async fn catalog_operations_run_in_a_spawned_task() {
    let (_guard, root, _) = create_catalog();
    let task = tokio::spawn(async move {
        let catalog =
            Catalog::connect(&firn_catalog::CatalogConfig::default().with("warehouse", &root)).await?;
        let name = TableName::new(["n"], "t");
        catalog.create_namespace(&name.namespace, &Properties::new()).await?;
        let table = catalog.create_table(&name, &build_definition(&[])).await?;
        catalog.load_table(&name).await?;
        catalog.open_path(table.metadata().location()).await?;
        assert!(catalog.table_exists(&name).await?);
        assert_eq!(catalog.list_tables(&name.namespace).await?.len(), 1);
        catalog.drop_table(&name, true).await?;
        catalog.drop_namespace(&name.namespace).await?;
        catalog.namespace_exists(&name.namespace).await
    });
    assert!(!task.await.unwrap().unwrap());
}
