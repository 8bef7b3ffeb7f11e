//! Behaviour that is specific to the SQL catalog.

use firn_catalog::{Catalog, CatalogConfig, Error, TableName};
use firn_spec::Properties;

use crate::support::*;

fn build_config(root: &str) -> CatalogConfig {
    CatalogConfig::new(&format!("sqlite:///{root}/a b#%20.db")).with("warehouse", root)
}

async fn create_sqlite_catalog() -> (tempfile::TempDir, String, Catalog) {
    let (guard, root) = create_temp_directory();
    let catalog = Catalog::connect(&build_config(&root)).await.unwrap();
    (guard, root, catalog)
}

#[tokio::test]
async fn catalog_names_in_one_database_are_isolated() {
    let (_guard, root, catalog) = create_sqlite_catalog().await;
    create_events(&catalog, &[]).await;
    assert!(std::fs::exists(format!("{root}/a b#%20.db")).unwrap());
    let other =
        Catalog::connect(&CatalogConfig { name: "other".into(), ..build_config(&root) }).await.unwrap();
    assert_fails!(other.load_table(&build_events_name()), Error::NoSuchTable { .. });
    let jdbc_catalog =
        Catalog::connect(&CatalogConfig::new(&format!("jdbc:sqlite:{root}/a b#%20.db"))).await.unwrap();
    jdbc_catalog.load_table(&build_events_name()).await.unwrap();
}

#[tokio::test]
async fn new_table_does_not_reuse_the_location_of_a_renamed_table() {
    let (_guard, _, catalog) = create_sqlite_catalog().await;
    let old = create_events(&catalog, &[]).await;
    catalog.rename_table(&build_events_name(), &TableName::new(["default"], "archive")).await.unwrap();
    let new = create_events(&catalog, &[]).await;
    assert!(!catalog.storage().is_within(new.metadata().location(), old.metadata().location()));
}

#[tokio::test]
async fn namespace_location_is_the_parent_of_its_tables() {
    let (_guard, root, catalog) = create_sqlite_catalog().await;
    catalog
        .create_namespace(&["n".into()], &build_properties(&[("location", &format!("{root}/own"))]))
        .await
        .unwrap();
    let table = catalog.create_table(&TableName::new(["n"], "t"), &build_definition(&[])).await.unwrap();
    assert_eq!(table.metadata().location(), format!("{root}/own/t"));
    assert_fails!(catalog.create_namespace(&["a.b".into()], &Properties::new()), Error::InvalidName { .. });
}

#[tokio::test]
async fn table_cannot_be_opened_by_directory() {
    let (_guard, root, catalog) = create_sqlite_catalog().await;
    let table = commit_append(&create_events(&catalog, &[]).await).await.unwrap();
    let location = table.metadata().location();
    let uncommitted_file = format!("{location}/metadata/00002-{}.metadata.json", firn_spec::Uuid::new_v4());
    std::fs::copy(&table.stored().metadata_location, &uncommitted_file).unwrap();
    let directory = Catalog::directory(root);
    for error in [
        catalog.open_path(location).await.unwrap_err(),
        directory.load_table(&build_events_name()).await.unwrap_err(),
        directory.drop_table(&build_events_name(), true).await.unwrap_err(),
    ] {
        let message = error.to_string();
        assert!(
            message.contains("managed by a catalog") && message.ends_with(&uncommitted_file),
            "{message}"
        );
    }
    assert_eq!(catalog.open_path(&uncommitted_file).await.unwrap().metadata().snapshots().len(), 1);
}

#[tokio::test]
async fn a_table_registered_from_a_directory_catalog_is_not_purged() {
    let (_guard, root, catalog) = create_sqlite_catalog().await;
    let original =
        commit_append(&create_events(&Catalog::directory(format!("{root}/w")), &[]).await).await.unwrap();
    let mut table =
        catalog.register_table(&build_events_name(), &original.stored().metadata_location).await.unwrap();
    for _ in 0..2 {
        let files = table.storage().list(table.metadata().location()).await.unwrap();
        assert_fails!(catalog.drop_table(&build_events_name(), true), Error::ReadOnly(text) if text.contains("without PURGE"));
        assert_eq!(table.storage().list(table.metadata().location()).await.unwrap(), files);
        table = commit_append(&table).await.unwrap();
    }
    catalog.drop_table(&build_events_name(), false).await.unwrap();
}

#[tokio::test]
async fn applied_commit_that_reports_no_changed_row_succeeds() {
    use sqlx::Connection;

    let (_guard, root) = create_temp_directory();
    let config = CatalogConfig::new(&format!("sqlite:///{root}/c.db")).with("warehouse", &root);
    let table = create_events(&Catalog::connect(&config).await.unwrap(), &[]).await;
    // The trigger applies the update but reports no changed row, as the retry of a duplicated statement would.
    let trigger = "CREATE TRIGGER repeat BEFORE UPDATE ON iceberg_tables BEGIN \
                   UPDATE iceberg_tables SET metadata_location = NEW.metadata_location; SELECT RAISE(IGNORE); END";
    let mut database = sqlx::AnyConnection::connect(&format!("sqlite:{root}/c.db")).await.unwrap();
    sqlx::raw_sql(trigger).execute(&mut database).await.unwrap();
    commit_append(&table).await.unwrap();
    assert_eq!(table.reload().await.unwrap().metadata().snapshots().len(), 1);
}

#[tokio::test]
async fn directory_commit_is_rejected_after_a_sql_catalog_commit() {
    let (_guard, root, catalog) = create_sqlite_catalog().await;
    let original = create_events(&Catalog::directory(format!("{root}/w")), &[]).await;
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    commit_append(
        &catalog.register_table(&build_events_name(), &original.stored().metadata_location).await.unwrap(),
    )
    .await
    .unwrap();
    assert_fails!(commit_append(&original), Error::ReadOnly(_));
}

#[tokio::test]
async fn a_copy_cannot_be_registered() {
    let (_guard, root, catalog) = create_sqlite_catalog().await;
    create_events(&Catalog::directory(format!("{root}/w")), &[]).await;
    std::fs::rename(format!("{root}/w"), format!("{root}/copy")).unwrap();
    assert_fails!(
        catalog.register_table(&build_events_name(), &format!("{root}/copy/default/events")),
        Error::ReadOnly(_)
    );
}

#[tokio::test]
async fn invalid_uri_error_omits_the_password() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    for (uri, expected) in [
        (
            format!("postgresql+psycopg2://me:SECRET@{address}/db?password=SECRET"),
            format!("postgresql://{address}/db:"),
        ),
        (format!("postgresql://me:SECRET/x@{address}/db"), "%2F".into()),
        (format!("mysql://me:SECRET@{address}/db"), "postgresql://".into()),
        ("sqlite://two-slashes.db".into(), "sqlite:///relative.db".into()),
    ] {
        let config = CatalogConfig::new(&uri);
        let error = Catalog::connect(&config).await.unwrap_err();
        let output = format!("{error} {error:?} {config:?}");
        assert!(output.contains(&expected) && !output.contains("SECRET"), "{output}");
    }
}

#[tokio::test]
async fn namespace_properties_use_the_rows_of_pyiceberg_and_java() {
    use sqlx::Connection;

    let (_guard, root) = create_temp_directory();
    let catalog = Catalog::connect(&CatalogConfig::new(&format!("sqlite:///{root}/c.db"))).await.unwrap();
    let mut database = sqlx::AnyConnection::connect(&format!("sqlite:{root}/c.db")).await.unwrap();
    // PyIceberg writes no `exists` row for a namespace that has properties.
    let insert = "INSERT INTO iceberg_namespace_properties VALUES ('default', 'a.b', 'owner', 'me')";
    sqlx::raw_sql(insert).execute(&mut database).await.unwrap();
    let namespace = ["a".to_string(), "b".into()];
    assert_eq!(
        catalog.load_namespace_properties(&namespace).await.unwrap(),
        build_properties(&[("owner", "me")])
    );

    catalog.update_namespace_properties(&namespace, &Properties::new(), &["owner".into()]).await.unwrap();
    let select = "SELECT namespace, property_key, property_value FROM iceberg_namespace_properties";
    let rows: Vec<(String, String, String)> = sqlx::query_as(select).fetch_all(&mut database).await.unwrap();
    assert_eq!(rows, [("a.b".into(), "exists".into(), "true".into())]);
    assert_fails!(
        catalog.update_namespace_properties(&namespace, &Properties::new(), &["exists".into()]),
        Error::InvalidArgument(_)
    );
    assert_fails!(
        catalog.create_namespace(&["c".into()], &build_properties(&[("exists", "no")])),
        Error::InvalidArgument(_)
    );
}

#[tokio::test]
async fn failed_namespace_property_update_is_rolled_back() {
    use sqlx::Connection;

    let (_guard, root) = create_temp_directory();
    let catalog = Catalog::connect(&CatalogConfig::new(&format!("sqlite:///{root}/c.db"))).await.unwrap();
    // The first update also creates the `default` namespace.
    let namespace = build_events_name().namespace;
    let initial = build_properties(&[("owner", "a"), ("tier", "1")]);
    catalog.update_namespace_properties(&namespace, &initial, &[]).await.unwrap();
    let trigger = "CREATE TRIGGER fail BEFORE DELETE ON iceberg_namespace_properties BEGIN \
                   SELECT RAISE(ABORT, 'injected'); END";
    let mut database = sqlx::AnyConnection::connect(&format!("sqlite:{root}/c.db")).await.unwrap();
    sqlx::raw_sql(trigger).execute(&mut database).await.unwrap();

    let updates = build_properties(&[("owner", "b")]);
    assert_fails!(
        catalog.update_namespace_properties(&namespace, &updates, &["tier".into()]),
        Error::Unavailable { .. }
    );
    assert_eq!(catalog.load_namespace_properties(&namespace).await.unwrap(), initial);
    catalog.update_namespace_properties(&namespace, &updates, &[]).await.unwrap();
}

#[tokio::test]
async fn a_child_of_the_default_namespace_in_another_case_creates_no_second_parent() {
    let (_guard, root) = create_temp_directory();
    let catalog = Catalog::connect(&CatalogConfig::new(&format!("sqlite:///{root}/c.db"))).await.unwrap();
    catalog.create_namespace(&["DEFAULT".into(), "x".into()], &build_properties(&[])).await.unwrap();
    assert_eq!(catalog.list_namespaces(&[]).await.unwrap(), [["default"]]);
}
