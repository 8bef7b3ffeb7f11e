//! Expiring snapshots.

use firn_spec::{At, DataContentType, RefKind};
use firn_writer::maintain::{CompactOptions, ExpireOptions, expire};
use firn_writer::{Error, RefDefinition};

use crate::fixture::{COLUMNS, Fixture, MODES};

fn expire_all_options() -> ExpireOptions {
    ExpireOptions { older_than_ms: Some(i64::MAX), ..ExpireOptions::default() }
}

#[tokio::test]
async fn exactly_the_files_that_only_expired_snapshots_used_are_removed() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "").await;
        fixture.append("1 2 3").await;
        fixture.append("4").await;
        fixture.delete("id = 1").await;
        fixture.compact(CompactOptions::default()).await;
        let before = fixture.files();
        let dry_run_result =
            expire(&fixture.table, &ExpireOptions { dry_run: true, ..expire_all_options() }).await.unwrap();
        assert_eq!(fixture.files(), before);

        let report = fixture.expire_all().await;
        assert_eq!((report.snapshot_ids.len(), &report.files), (3, &dry_run_result.files));
        assert_eq!(before.difference(&fixture.files()).count(), report.files.len());
        assert_eq!(fixture.select("id").await, "2 3 4");
        assert_eq!(fixture.orphans().await, [""; 0]);
    }
}

#[tokio::test]
async fn by_default_recent_snapshots_are_retained_even_outside_any_branch() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let first = fixture.append("1").await;
    fixture.append("2").await;
    let mut rollback = fixture.begin();
    rollback.rollback_to(&At::Snapshot(first)).await.unwrap();
    fixture.commit(rollback).await;
    fixture.append("3").await;
    assert_eq!(expire(&fixture.table, &ExpireOptions::default()).await.unwrap().snapshot_ids, [0; 0]);
}

#[tokio::test]
async fn tags_and_branches_keep_their_snapshots_and_files() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a,1").await;
    fixture.create_ref(RefKind::Tag, "q1").await;
    fixture
        .set_ref(RefDefinition { min_snapshots_to_keep: Some(2), ..RefDefinition::new(RefKind::Branch, "b") })
        .await;
    let deleted = fixture.append_to("b", "2,b,2").await;
    let retained = fixture.append_to("b", "3,c,3").await;
    fixture.append_to("b", "4,d,4").await;
    fixture.delete("true").await;
    assert_eq!(fixture.expire_all().await.snapshot_ids, [deleted]);
    assert_eq!(fixture.rows_at(At::Ref("q1".into())).await, "1,a,1");
    assert_eq!(fixture.rows_at(At::Snapshot(retained)).await, "1,a,1 2,b,2 3,c,3");
}

#[tokio::test]
async fn the_tables_retention_properties_apply() {
    let properties = "'history.expire.max-snapshot-age-ms'='1', 'history.expire.min-snapshots-to-keep'='2', \
                      'history.expire.max-ref-age-ms'='1'";
    let mut fixture = Fixture::new(&format!("{COLUMNS} TBLPROPERTIES ({properties})")).await;
    let first = fixture.append("1").await;
    fixture.create_ref(RefKind::Tag, "old").await;
    fixture.append("2").await;
    fixture.append("3").await;
    fixture
        .set_ref(RefDefinition {
            max_ref_age_ms: Some(i64::MAX),
            ..RefDefinition::new(RefKind::Tag, "forever")
        })
        .await;
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    let report = expire(&fixture.table, &ExpireOptions::default()).await.unwrap();
    assert_eq!((report.snapshot_ids, report.refs), (vec![first], vec!["old".into()]));
}

#[tokio::test]
async fn a_named_snapshot_expires_unless_a_reference_points_at_it() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let (first, head) = (fixture.append("1").await, fixture.append("2").await);
    let only = |id| ExpireOptions { snapshot_ids: vec![id], ..ExpireOptions::default() };
    assert!(matches!(expire(&fixture.table, &only(head)).await, Err(Error::Ref(_))));
    assert_eq!(expire(&fixture.table, &only(first)).await.unwrap().snapshot_ids, [first]);
}

#[tokio::test]
async fn a_puffin_file_is_retained_while_one_of_its_vectors_is_live() {
    let mut fixture = Fixture::with_mode(3, "merge-on-read", "").await;
    fixture.append("1 2 3").await;
    fixture.append("11 12").await;
    fixture.delete("id IN (1, 11)").await;
    fixture.delete("id = 2").await;
    fixture.expire_all().await;
    assert_eq!(fixture.select("id").await, "3 12");
}

#[tokio::test]
async fn a_file_that_is_live_under_another_uri_is_retained() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    let mut file = fixture.live(DataContentType::Data).await.remove(0).file;
    fixture.delete("true").await;
    file.path = format!("file:{}", fixture.path_of(&file.path).display());
    fixture.add_foreign_file(file).await;
    fixture.expire_all().await;
    assert_eq!(fixture.select("id").await, "1");
}

#[tokio::test]
async fn a_file_imported_from_another_table_is_retained() {
    let (mut fixture, mut owner) = (Fixture::new(COLUMNS).await, Fixture::new(COLUMNS).await);
    owner.append("1").await;
    fixture.append("2").await;
    fixture.add_foreign_file(owner.live(DataContentType::Data).await.remove(0).file).await;
    fixture.delete("true").await;
    assert!(fixture.expire_all().await.warnings[0].contains("left 1 file"));
    assert_eq!(owner.select("id").await, "1");
}

#[tokio::test]
async fn nothing_is_removed_if_a_remaining_snapshot_cannot_be_read() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    fixture.append("2").await;
    std::fs::remove_file(fixture.path_of(fixture.head().manifest_list.as_ref().unwrap())).unwrap();
    let before = fixture.files();
    expire(&fixture.table, &expire_all_options()).await.unwrap_err();
    assert!(fixture.files().is_superset(&before));
}

#[tokio::test]
async fn a_table_with_gc_disabled_is_rejected() {
    let fixture = Fixture::new(&format!("{COLUMNS} TBLPROPERTIES ('gc.enabled'='false')")).await;
    assert!(matches!(expire(&fixture.table, &expire_all_options()).await, Err(Error::GcDisabled)));
    assert!(matches!(
        firn_writer::maintain::remove_orphans(&fixture.table, &Default::default()).await,
        Err(Error::GcDisabled)
    ));
}

#[tokio::test]
async fn no_file_is_deleted_while_s3_deletes_are_disabled() {
    use std::sync::Arc;

    use firn_catalog::object_store::memory::InMemory;
    use firn_catalog::{Catalog, Storage};
    use firn_writer::maintain::{OrphanOptions, remove_orphans};

    let properties = firn_spec::Properties::from([("s3.delete-enabled".into(), "false".into())]);
    let grant = firn_io::StorageCredential { prefix: "s3://lake/w".into(), properties: properties.clone() };
    let renew: firn_io::CredentialRefresher = Arc::new(|| unreachable!("the grant does not expire"));
    for storage in [Storage::new(&properties), Storage::default().with_credentials(vec![grant], renew)] {
        let storage = storage.with_object_store("s3://lake", Arc::new(InMemory::new()));
        let catalog = Catalog::directory_in(storage.clone(), "s3a://lake/w");
        let mut fixture = Fixture::in_catalog(catalog, tempfile::TempDir::new().unwrap(), COLUMNS).await;
        fixture.append("1").await;
        fixture.delete("true").await;
        let files_before = storage.list("s3://lake/w").await.unwrap();

        let expire_result = fixture.expire_all().await;
        assert_eq!((expire_result.snapshot_ids.len(), expire_result.files.len()), (1, 0));
        let any_age = OrphanOptions { older_than_ms: Some(i64::MAX), force: true, dry_run: false };
        for message in [
            expire_result.warnings.iter().map(ToString::to_string).collect::<String>(),
            remove_orphans(&fixture.table, &any_age).await.unwrap_err().to_string(),
            fixture.catalog.drop_table(&crate::fixture::name(), true).await.unwrap_err().to_string(),
            storage.delete(&files_before[0].location).await.unwrap_err().to_string(),
        ] {
            assert!(message.contains("s3.delete-enabled"), "{message}");
        }
        for file in files_before {
            assert!(storage.exists(&file.location).await.unwrap(), "{}", file.location);
        }
    }
}
