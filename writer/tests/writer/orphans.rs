//! Orphan file removal.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use firn_spec::{DataContentType, DataFile, TableMetadata};
use firn_writer::Error;
use firn_writer::maintain::{ExpireOptions, OrphanOptions, expire, remove_orphans};

use crate::fixture::{COLUMNS, Fixture, append, definition, files_in};

const ANY_AGE: OrphanOptions = OrphanOptions { older_than_ms: Some(i64::MAX), force: true, dry_run: false };

fn copy_tree(from: &Path, to: &Path) {
    for file in files_in(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}

#[tokio::test]
async fn only_old_unreferenced_table_files_are_deleted() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    fixture.delete("true").await;
    let old = fixture.write_uncommitted_file("2").await;
    for name in ["data/notes.txt", "exports.parquet"] {
        fs::write(fixture.directory().join(name), "mine").unwrap();
    }
    for file in fixture.files() {
        fs::File::open(file)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(4 * 86_400))
            .unwrap();
    }
    fixture.write_uncommitted_file("3").await;
    let mut expected = fixture.files();

    let dry_run_result =
        remove_orphans(&fixture.table, &OrphanOptions { dry_run: true, ..Default::default() }).await.unwrap();
    assert_eq!(fixture.files(), expected);
    let report = remove_orphans(&fixture.table, &OrphanOptions::default()).await.unwrap();
    assert_eq!(
        (&report.files, report.young_files, report.bytes),
        (&dry_run_result.files, 1, old.file_size_in_bytes as u64)
    );
    expected.remove(&fixture.path_of(&old.path));
    assert_eq!(fixture.files(), expected);
}

#[tokio::test]
async fn a_cutoff_that_could_select_files_of_a_running_writer_is_rejected() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut running = fixture.begin();
    append(&mut running, "1").await;
    assert!(matches!(
        remove_orphans(&fixture.table, &OrphanOptions { force: false, ..ANY_AGE }).await,
        Err(Error::UnsafeOrphanAge)
    ));
    fixture.commit(running).await;
    assert_eq!(fixture.select("id").await, "1");
}

#[tokio::test]
async fn files_committed_since_the_table_was_loaded_are_reachable() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let stale = fixture.table.clone();
    fixture.append("1").await;
    assert_eq!(remove_orphans(&stale, &ANY_AGE).await.unwrap().files, [""; 0]);
}

#[tokio::test]
async fn a_file_is_reachable_under_every_equivalent_uri() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    for (id, scheme) in [("2", "file:"), ("3", "file://")] {
        let file = fixture.write_uncommitted_file(id).await;
        fixture
            .add_foreign_file(DataFile {
                path: format!("{scheme}{}", fixture.path_of(&file.path).display()),
                ..file
            })
            .await;
    }
    assert_eq!(remove_orphans(&fixture.table, &ANY_AGE).await.unwrap().files, [""; 0]);
}

#[tokio::test]
async fn an_ambiguous_location_fails_orphan_removal() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    let file = fixture.write_uncommitted_file("2").await;
    let path =
        format!("{}/mount/{}", fixture.warehouse.path().display(), file.path.rsplit('/').next().unwrap());
    fixture.add_foreign_file(DataFile { path, ..file }).await;
    assert!(matches!(remove_orphans(&fixture.table, &ANY_AGE).await, Err(Error::AmbiguousLocation { .. })));
}

#[tokio::test]
async fn a_table_nested_in_the_location_is_not_deleted() {
    let (mut fixture, mut inner) = (Fixture::new(COLUMNS).await, Fixture::new(COLUMNS).await);
    fixture.append("1").await;
    inner.append("2").await;
    for location in ["child", "data/child", "metadata/child"] {
        copy_tree(&inner.directory(), &fixture.directory().join(location));
    }
    let orphan = fixture.write_uncommitted_file("3").await.path;
    assert_eq!(remove_orphans(&fixture.table, &ANY_AGE).await.unwrap().files, [orphan]);
}

#[tokio::test]
async fn a_location_shared_with_another_table_is_rejected() {
    for directory in ["metadata", "their-metadata"] {
        let fixture = Fixture::new(COLUMNS).await;
        let other = TableMetadata::create(fixture.table.metadata().location(), &definition(COLUMNS)).unwrap();
        let directory = fixture.directory().join(directory);
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("other.metadata.json"), other.to_json().unwrap()).unwrap();
        assert!(matches!(remove_orphans(&fixture.table, &ANY_AGE).await, Err(Error::SharedLocation { .. })));
    }
}

#[tokio::test]
async fn expiry_leaves_a_file_that_was_imported_from_a_nested_table() {
    let (mut fixture, mut inner) = (Fixture::new(COLUMNS).await, Fixture::new(COLUMNS).await);
    fixture.append("1").await;
    inner.append("2").await;
    let (file, child) =
        (inner.live(DataContentType::Data).await.remove(0).file, fixture.directory().join("child"));
    copy_tree(&inner.directory(), &child);
    let path = child.join(inner.path_of(&file.path).strip_prefix(inner.directory()).unwrap());
    fixture.add_foreign_file(DataFile { path: path.to_str().unwrap().into(), ..file }).await;
    fixture.delete("true").await;
    fixture.expire_all().await;
    assert!(path.exists());
}

#[tokio::test]
async fn the_files_of_a_copy_registered_under_another_name_are_retained() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    let shared = fixture.live(DataContentType::Data).await.remove(0).file.path;
    let mut registered_copy = fixture.begin();
    append(&mut registered_copy, "2").await;
    fs::write(
        fixture.directory().join("metadata/fork.metadata.json"),
        registered_copy.metadata().to_json().unwrap(),
    )
    .unwrap();
    fixture.delete("true").await;
    fixture.expire_all().await;
    assert_eq!(remove_orphans(&fixture.table, &ANY_AGE).await.unwrap().files, [""; 0]);
    assert!(fixture.path_of(&shared).exists());
    assert_eq!(crate::fixture::read(registered_copy.stored(), registered_copy.at(), Some("id")).await, "1 2");
}

#[tokio::test]
async fn metadata_files_outside_the_metadata_log_are_deleted() {
    let mut fixture =
        Fixture::new(&format!("{COLUMNS} TBLPROPERTIES ('write.metadata.previous-versions-max'='1')")).await;
    for id in ["1", "2", "3"] {
        fixture.append(id).await;
    }
    let removed = remove_orphans(&fixture.table, &ANY_AGE).await.unwrap().files;
    assert_eq!(
        removed.iter().map(|file| file.rsplit('/').next().unwrap()).collect::<Vec<_>>(),
        ["v1.metadata.json", "v2.metadata.json"]
    );
    fixture.append("4").await;
    assert_eq!(fixture.select("id").await, "1 2 3 4");
}

#[tokio::test]
async fn a_copied_table_is_neither_cleaned_nor_written() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    fixture.delete("true").await;
    let location = fixture.warehouse.path().join("copy");
    copy_tree(&fixture.directory(), &location);
    let (copy, before) =
        (fixture.catalog.open_path(location.to_str().unwrap()).await.unwrap(), fixture.files());
    remove_orphans(&copy, &ANY_AGE).await.unwrap_err();
    expire(&copy, &ExpireOptions { older_than_ms: Some(i64::MAX), ..Default::default() }).await.unwrap_err();
    let mut transaction = firn_writer::Transaction::new(&copy);
    transaction.append(crate::fixture::rows(&transaction, "2")).await.unwrap_err();
    assert_eq!(fixture.files(), before);
}
