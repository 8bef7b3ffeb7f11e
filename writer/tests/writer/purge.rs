//! Finding and purging the values of dropped columns.

use firn_spec::{DataContentType, RefKind};
use firn_writer::maintain::{CompactOptions, RetentionReason, dropped_values};
use futures::{StreamExt, stream};

use crate::fixture::{Fixture, MODES, delete, predicate, updates};

const PEOPLE: &str = "(id BIGINT, email STRING)";
const UNCOMPRESSED: &str = "'write.parquet.compression-codec'='uncompressed'";

fn purge_options() -> CompactOptions {
    CompactOptions { purge_dropped: true, ..CompactOptions::default() }
}

/// Whether a file's name or bytes, or an entry of any snapshot's manifests, contains the secret.
async fn contains_secret(fixture: &Fixture) -> bool {
    let contains_secret_bytes = |bytes: &[u8]| bytes.windows(6).any(|window| window == b"secret");
    let mut found = fixture.files().iter().any(|file| {
        contains_secret_bytes(&std::fs::read(file).unwrap())
            || contains_secret_bytes(file.as_os_str().as_encoded_bytes())
    });
    let directories = std::fs::read_dir(fixture.directory().join("data")).unwrap();
    found |= directories
        .into_iter()
        .any(|entry| contains_secret_bytes(entry.unwrap().file_name().as_encoded_bytes()));
    for snapshot in fixture.table.metadata().snapshots() {
        for manifest in fixture.table.stored().manifests(snapshot).await.unwrap() {
            found |= manifest
                .partitions
                .iter()
                .filter_map(|summary| summary.lower_bound.as_deref())
                .any(contains_secret_bytes);
            for entry in fixture.table.stored().entries(&manifest).await.unwrap() {
                found |= entry
                    .file
                    .metrics
                    .iter()
                    .filter_map(|column| column.lower_bound.as_deref())
                    .any(contains_secret_bytes);
                found |= contains_secret_bytes(entry.file.path.as_bytes());
            }
        }
    }
    found
}

async fn list_retention_reasons(fixture: &Fixture) -> Vec<RetentionReason> {
    let mut columns = dropped_values(fixture.table.stored()).await.unwrap();
    assert_eq!(columns[0].column, "email");
    columns.remove(0).holders.into_iter().map(|retained| retained.reason).collect()
}

#[tokio::test]
async fn purging_and_expiring_remove_the_values_from_files_and_manifests() {
    for (partitioning, metrics) in [("", "full"), ("", "none"), ("PARTITIONED BY (email)", "full")] {
        let properties = format!("{UNCOMPRESSED}, 'write.metadata.metrics.default'='{metrics}'");
        let mut fixture =
            Fixture::new(&format!("{PEOPLE} {partitioning} TBLPROPERTIES ({properties})")).await;
        fixture.append("1,secret1 2,secret2").await;
        if !partitioning.is_empty() {
            fixture.alter("DROP PARTITION FIELD email").await;
        }
        fixture.alter("DROP COLUMN email").await;
        fixture.expire_all().await;
        assert!(contains_secret(&fixture).await);
        assert_eq!(list_retention_reasons(&fixture).await, [RetentionReason::Head { branch: "main".into() }]);

        fixture.compact(purge_options()).await;
        fixture.expire_all().await;
        assert!(!contains_secret(&fixture).await, "{partitioning} {metrics}");
        assert_eq!((list_retention_reasons(&fixture).await, fixture.rows().await), (vec![], "1 2".into()));
        assert_eq!(fixture.compact(purge_options()).await.snapshot_id, None);
    }
}

#[tokio::test]
async fn a_purge_reports_the_tags_branches_and_settings_that_retain_the_values() {
    let mut fixture = Fixture::new(PEOPLE).await;
    fixture.append("1,secret").await;
    fixture.create_ref(RefKind::Tag, "q3").await;
    fixture.create_ref(RefKind::Branch, "audit").await;
    fixture.alter("DROP COLUMN email").await;
    let warning = fixture.compact(purge_options()).await.warnings.remove(0);
    for retained in ["tag q3", "branch audit", "history.expire.max-snapshot-age-ms"] {
        assert!(warning.contains(retained), "{warning}");
    }
    assert!(
        !list_retention_reasons(&fixture).await.contains(&RetentionReason::Head { branch: "main".into() })
    );
}

#[tokio::test]
async fn a_rewrite_warns_when_it_discards_a_column_that_no_retained_snapshot_has() {
    let mut fixture = Fixture::new(PEOPLE).await;
    fixture.append("1,a 2,b").await;
    fixture.append("3,c 4,d").await;
    fixture.append("5,e").await;
    fixture.append("6,null 7,null").await;
    fixture.alter("DROP COLUMN email").await;
    fixture.append("10").await;
    fixture.expire_all().await;
    let has_warning =
        |warnings: Vec<firn_spec::Warning>| warnings.iter().any(|text| text.contains("dropped column email"));
    for (filter, loses_values) in [("id = 1", true), ("id = 6", false)] {
        let mut transaction = fixture.begin();
        delete(&mut transaction, filter).await;
        assert_eq!(has_warning(fixture.commit(transaction).await.warnings), loses_values, "{filter}");
    }
    assert!(has_warning(fixture.update("id", "8", "id = 5").await.warnings));
    assert!(has_warning(fixture.compact(CompactOptions::default()).await.warnings));
    fixture.append("9").await;
    assert!(!has_warning(fixture.compact(CompactOptions::default()).await.warnings));
}

#[tokio::test]
async fn rewrites_preserve_a_dropped_column_in_every_mode() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "").await;
        fixture.append("1,a,10 2,b,20 3,c,30").await;
        fixture.append("4,d,40").await;
        fixture.alter("DROP COLUMN part, ADD COLUMN Part INT").await;
        fixture.append("5,50,7").await;
        assert_eq!(fixture.update("v", "9", "id IN (1, 4, 5)").await.warnings, [""; 0]);
        fixture.delete("id = 2").await;
        fixture.append("6,60,8").await;
        assert_eq!(fixture.compact(CompactOptions::default()).await.warnings, [""; 0]);
        let files = fixture.live(DataContentType::Data).await;
        assert_eq!((files.len(), &files[0].file.metrics_of(2).unwrap().lower_bound), (1, &None));

        fixture.alter("RESTORE COLUMN part FIELD ID 2 AS old_part").await;
        let expected = "1,a,9,null 3,c,30,null 4,d,9,null 5,null,9,7 6,null,60,8";
        assert_eq!(fixture.rows().await, expected, "{version} {mode}");
    }
}

#[tokio::test]
async fn an_update_matches_dropped_values_to_rows_in_any_order() {
    let mut fixture = Fixture::with_mode(3, "merge-on-read", "").await;
    fixture.append("1,a,10 2,b,20 3,c,30").await;
    fixture.append("4,d,40 5,e,50").await;
    fixture.alter("DROP COLUMN part").await;
    let mut transaction = fixture.begin();
    let mut batches = Vec::new();
    for id in [5, 3, 4, 1] {
        batches.extend(updates(&transaction, "v", &format!("{id}"), &format!("id = {id}")).await);
    }
    transaction.change_rows(&predicate(&transaction, "id > 0"), stream::iter(batches).map(Ok)).await.unwrap();
    fixture.commit(transaction).await;
    fixture.alter("RESTORE COLUMN part").await;
    assert_eq!(fixture.rows().await, "1,a,1 2,b,20 3,c,3 4,d,4 5,e,5");
}

#[tokio::test]
async fn a_rewrite_after_a_purge_does_not_write_the_column_again() {
    let mut fixture = Fixture::new("(id BIGINT, email STRUCT<address: STRING>)").await;
    fixture.append("1,null 2,null").await;
    fixture.alter("DROP COLUMN email").await;
    fixture.compact(purge_options()).await;
    fixture.update("id", "3", "id = 2").await;
    assert!(
        !list_retention_reasons(&fixture).await.contains(&RetentionReason::Head { branch: "main".into() })
    );
}
