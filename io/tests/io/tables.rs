//! Finding a table's latest version, and reading a moved table.

use firn_io::{Error, Storage, StoredTable};
use firn_spec::{Field, Schema, TableDefinition, TableMetadata, Type};

use crate::support::{RecordingStore, StoreFault, create_temp_directory};

fn build_metadata_json(location: &str, updated_ms: i64, manifest_list: Option<&str>) -> String {
    let definition = TableDefinition::new(Schema::new(vec![Field::required(1, "id", Type::Long)]));
    let table = TableMetadata::create(location, &definition).unwrap();
    let mut json = String::from_utf8(table.to_json().unwrap()).unwrap();
    json = json.replace(&table.last_updated_ms().to_string(), &updated_ms.to_string());
    let Some(manifest_list_location) = manifest_list else { return json };
    let snapshots = format!(
        r#""snapshots":[{{"snapshot-id":1,"timestamp-ms":1,"manifest-list":"{manifest_list_location}"}}]"#
    );
    assert!(json.contains(r#""snapshots":[]"#));
    json.replace(r#""snapshots":[]"#, &snapshots)
}

/// Writes the metadata files `names` in order, both locally and in an object store, and returns the name of the one
/// that is opened.
async fn open_latest_file_name(names: &[&str], hint: Option<&str>) -> Result<String, Error> {
    let (_guard, local) = create_temp_directory();
    let mut results = Vec::new();
    for (storage, table) in [
        (Storage::default(), local.as_str()),
        (RecordingStore::create_storage(StoreFault::None).0, "s3://lake/t"),
    ] {
        for (time, name) in (1..).zip(names) {
            storage
                .put(&format!("{table}/metadata/{name}"), build_metadata_json(table, time, None).into())
                .await
                .unwrap();
        }
        if let Some(hint) = hint {
            storage
                .put(&format!("{table}/metadata/version-hint.text"), hint.to_string().into())
                .await
                .unwrap();
        }
        let opened = StoredTable::open(storage, &format!("{table}/")).await;
        results.push(opened.map(|table| table.metadata_location.rsplit('/').next().unwrap().to_string()));
    }
    assert_eq!(results[0].as_ref().ok(), results[1].as_ref().ok());
    results.remove(0)
}

#[tokio::test]
async fn latest_version_is_found_with_a_stale_corrupt_or_missing_hint() {
    let names = ["v8.metadata.json", "v9.metadata.json", "v10.metadata.json"];
    for hint in
        ["10", "10\n", "9", "1", "77", "", "-1", "\0junk", "v8.metadata.json", "99999999999999999999999"]
    {
        assert_eq!(open_latest_file_name(&names, Some(hint)).await.unwrap(), names[2], "{hint:?}");
    }
    assert_eq!(open_latest_file_name(&names, None).await.unwrap(), names[2]);
}

#[tokio::test]
async fn a_newer_version_is_found_under_every_compression_suffix() {
    for name in ["v2.gz.metadata.json", "v2.metadata.json.gz"] {
        for hint in ["1", "2"] {
            assert_eq!(open_latest_file_name(&["v1.metadata.json", name], Some(hint)).await.unwrap(), name);
        }
    }
}

#[tokio::test]
async fn catalog_managed_directory_is_rejected_with_its_highest_version() {
    let names = [
        "00009-b.metadata.json",
        "12345-a.metadata.json",
        "99999999-0000-4000-8000-000000000000.metadata.json",
    ];
    for hint in [None, Some("12345"), Some("00009-b")] {
        let error = open_latest_file_name(&names, hint).await.unwrap_err();
        assert!(
            matches!(error, Error::ManagedByCatalog { newest_file, .. } if newest_file.ends_with(names[1]))
        );
    }
}

#[tokio::test]
async fn duplicate_version_is_rejected_unless_the_hint_names_a_file() {
    let names = ["00001-a.metadata.json", "00001-b.metadata.json"];
    assert!(matches!(open_latest_file_name(&names, None).await, Err(Error::ManagedByCatalog { .. })));
    assert_eq!(open_latest_file_name(&names, Some("00001-a")).await.unwrap(), names[0]);
    let names = ["v1.metadata.json", "v1.gz.metadata.json"];
    assert!(matches!(open_latest_file_name(&names, None).await, Err(Error::AmbiguousVersion(_))));
}

#[tokio::test]
async fn later_file_is_current_when_both_naming_schemes_exist() {
    let result = open_latest_file_name(&["v7.metadata.json", "00000-a.metadata.json"], None).await;
    assert!(matches!(result, Err(Error::ManagedByCatalog { .. })));
    let names = ["00007-a.metadata.json", "v1.metadata.json"];
    assert_eq!(open_latest_file_name(&names, None).await.unwrap(), names[1]);
}

#[tokio::test]
async fn a_directory_without_metadata_is_not_a_table() {
    assert!(matches!(open_latest_file_name(&[], Some("1")).await, Err(Error::NotATable(_))));
}

#[tokio::test]
async fn correct_hint_avoids_a_listing() {
    let (storage, store) = RecordingStore::create_storage(StoreFault::None);
    storage
        .put("s3://lake/t/metadata/v1.metadata.json", build_metadata_json("s3a://lake/t", 1, None).into())
        .await
        .unwrap();
    storage.put("s3://lake/t/metadata/version-hint.text", "1".into()).await.unwrap();
    let table = StoredTable::open(storage, "s3://lake/t").await.unwrap();
    assert_eq!(table.storage.moved(), None);
    assert!(!store.take_requests().iter().any(|request| request.starts_with("LIST")));
}

#[tokio::test]
async fn copied_table_reads_copied_files_and_cannot_delete_originals() {
    let (_guard, root) = create_temp_directory();
    let storage = Storage::default();
    let original = format!("{root}/t");
    let manifest_list_location = format!("file://{root}/t/metadata/list");
    storage.put(&manifest_list_location, "original".into()).await.unwrap();
    for copy in [format!("{root}/t2"), format!("{root}/t/backup")] {
        storage
            .put(
                &format!("{copy}/metadata/v1.metadata.json"),
                build_metadata_json(&original, 1, Some(&manifest_list_location)).into(),
            )
            .await
            .unwrap();
        storage.put(&format!("{copy}/metadata/list"), "copy".into()).await.unwrap();
        let table = StoredTable::open(storage.clone(), &copy).await.unwrap();
        assert_eq!(table.storage.read(&manifest_list_location).await.unwrap(), "copy");
        assert!(table.storage.exists(&table.metadata_location).await.unwrap());
        let message = table.storage.delete(&manifest_list_location).await.unwrap_err().to_string();
        assert!(message.contains(&copy) && message.contains(&format!("{original},")), "{message}");
    }
    assert_eq!(storage.read(&manifest_list_location).await.unwrap(), "original");
}

#[tokio::test]
async fn metadata_file_copied_alone_reads_the_recorded_location() {
    let (_guard, root) = create_temp_directory();
    let storage = Storage::default();
    let manifest_list_location = format!("{root}/t/metadata/list");
    let file = format!("{root}/elsewhere/metadata/v1.metadata.json");
    storage.put(&manifest_list_location, "original".into()).await.unwrap();
    storage
        .put(&file, build_metadata_json(&format!("{root}/t"), 1, Some(&manifest_list_location)).into())
        .await
        .unwrap();
    assert_eq!(
        StoredTable::open(storage, &file).await.unwrap().storage.read(&manifest_list_location).await.unwrap(),
        "original"
    );
}

#[tokio::test]
async fn corrupt_metadata_error_names_the_file() {
    let (_guard, root) = create_temp_directory();
    let storage = Storage::default();
    storage.put(&format!("{root}/metadata/v1.metadata.json"), "{".into()).await.unwrap();
    let error = StoredTable::open(storage, &root).await.unwrap_err();
    assert!(
        matches!(error, Error::Format { .. }) && error.to_string().contains("v1.metadata.json"),
        "{error}"
    );
}

#[tokio::test]
async fn latest_version_check_avoids_a_full_listing() {
    let (storage, store) = RecordingStore::create_storage(StoreFault::None);
    let put = async |name: &str, text: &str| {
        storage.put(&format!("s3://lake/t/metadata/{name}"), text.to_string().into()).await.unwrap()
    };
    let first = build_metadata_json("s3://lake/t", 1, None);
    put("v1.metadata.json", &first).await;
    put("version-hint.text", "1").await;
    let table = StoredTable::open(storage.clone(), "s3://lake/t").await.unwrap();
    let is_latest = async || table.is_latest_version("s3://lake/t", 1).await.unwrap();
    store.take_requests();
    assert_eq!(is_latest().await, Some(true));
    // The one listing checks for a catalog's metadata files, whose names sort first.
    assert_eq!(store.take_requests().iter().filter(|request| request.starts_with("LIST")).count(), 1);

    put("v3.metadata.json", &first).await;
    put("version-hint.text", "3").await;
    assert_eq!(is_latest().await, Some(false), "after version 2 was removed");
    put("version-hint.text", "1").await;
    put("00000-a.metadata.json", &first).await;
    assert_eq!(is_latest().await, None, "after registration in another catalog");
}
