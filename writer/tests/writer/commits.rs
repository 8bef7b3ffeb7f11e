//! Snapshots, summaries, manifests and retries.

use firn_spec::{At, DataContentType, ManifestStatus, Operation};
use firn_writer::{Error, Transaction};
use futures::{StreamExt, stream};

use crate::fixture::{COLUMNS, Fixture, append, changes, definition, delete, name, rows};

#[tokio::test]
async fn appends_chain_snapshots_in_every_format_version() {
    for (version, sequence_number) in [(1, 0), (2, 2), (3, 2)] {
        let mut fixture = Fixture::with_mode(version, "copy-on-write", "").await;
        let first = fixture.append("1,a,10").await;
        fixture.append("2,b,null").await;
        assert_eq!(fixture.rows().await, "1,a,10 2,b,null");
        assert_eq!(fixture.rows_at(At::Snapshot(first)).await, "1,a,10");
        assert_eq!(
            (fixture.head().parent_snapshot_id, fixture.head().sequence_number),
            (Some(first), sequence_number)
        );
    }
}

#[tokio::test]
async fn summaries_have_javas_keys_and_running_totals() {
    let mut fixture = Fixture::with_mode(3, "merge-on-read", "PARTITIONED BY (part)").await;
    fixture.append("1,a,1 2,a,2 3,b,3").await;
    let assert_summary = |fixture: &Fixture, expected: &[(&str, &str)]| {
        for (key, value) in expected {
            assert_eq!(fixture.head().summary.get(*key).map(String::as_str), Some(*value), "{key}");
        }
    };
    assert_summary(&fixture, &[("operation", "append"), ("added-data-files", "2"), ("added-records", "3")]);
    assert_summary(
        &fixture,
        &[("changed-partition-count", "2"), ("total-delete-files", "0"), ("total-equality-deletes", "0")],
    );
    fixture.delete("id IN (1, 3)").await;
    assert_summary(
        &fixture,
        &[("operation", "delete"), ("deleted-data-files", "1"), ("deleted-records", "1"), ("added-dvs", "1")],
    );
    assert_summary(
        &fixture,
        &[("total-records", "2"), ("total-data-files", "1"), ("total-position-deletes", "1")],
    );
    let [data, vector] =
        [fixture.live(DataContentType::Data).await, fixture.live(DataContentType::PositionDeletes).await]
            .map(|mut entries| entries.remove(0).file);
    assert_summary(
        &fixture,
        &[(
            "total-files-size",
            &(data.file_size_in_bytes + vector.content_size_in_bytes.unwrap()).to_string(),
        )],
    );
}

#[tokio::test]
async fn schema_and_data_changes_are_one_version_and_see_each_other() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut transaction = fixture.begin();
    append(&mut transaction, "1,a,1 2,b,2").await;
    transaction.alter(&changes("ADD COLUMN w STRING")).await.unwrap();
    append(&mut transaction, "3,c,3,new").await;
    assert_eq!(delete(&mut transaction, "id = 1").await.deleted, 1);
    assert_eq!(fixture.rows().await, "");
    fixture.commit(transaction).await;
    assert_eq!(fixture.rows().await, "2,b,2,null 3,c,3,new");
    assert_eq!(fixture.table.metadata().metadata_log().len(), 1);
    assert_eq!(
        fixture.table.metadata().snapshot_log().len(),
        1,
        "time travel must not find a state that nobody saw"
    );
}

#[tokio::test]
async fn an_empty_append_adds_no_snapshot_but_creates_a_staged_table() {
    let fixture = Fixture::new(COLUMNS).await;
    let other = firn_catalog::TableName::new(["default"], "staged");
    let staged = fixture.catalog.stage_table(&other, &definition(COLUMNS)).await.unwrap();
    for (table, attempts) in [(&fixture.table, 0), (&staged, 1)] {
        let mut transaction = Transaction::new(table);
        append(&mut transaction, "").await;
        let committed = transaction.commit().await.unwrap();
        assert_eq!((committed.snapshot_id, committed.attempts), (None, attempts));
    }
    fixture.catalog.load_table(&other).await.unwrap();
}

#[tokio::test]
async fn a_dropped_transaction_leaves_no_file() {
    let fixture = Fixture::new(COLUMNS).await;
    let before = fixture.files();
    let mut transaction = fixture.begin();
    append(&mut transaction, "1,a,1").await;
    assert_ne!(fixture.files(), before);
    drop(transaction);
    assert_eq!(fixture.files(), before);
}

#[tokio::test]
async fn a_failed_change_leaves_the_transaction_unchanged() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut transaction = fixture.begin();
    append(&mut transaction, "1,a,null").await;
    let failing = rows(&transaction, "2,b,2").chain(stream::iter([Err(Error::Source("broken".into()))]));
    transaction.append(failing).await.unwrap_err();
    transaction.alter(&changes("ADD COLUMN w INT, ALTER COLUMN v SET NOT NULL")).await.unwrap_err();
    fixture.commit(transaction).await;
    assert_eq!(fixture.rows().await, "1,a,null");
    assert_eq!(fixture.orphans().await, [""; 0]);
}

#[tokio::test]
async fn manifests_merge_as_commits_accumulate_and_keep_entry_history() {
    let mut fixture =
        Fixture::new(&format!("{COLUMNS} TBLPROPERTIES ('commit.manifest.min-count-to-merge'='4')")).await;
    let mut snapshots = Vec::new();
    for id in 1..=10 {
        snapshots.push(fixture.append(&format!("{id}")).await);
        assert!(fixture.manifests().await.len() <= 4);
    }
    let entries = fixture.live(DataContentType::Data).await;
    assert_eq!(entries.iter().map(|entry| entry.snapshot_id).collect::<Vec<_>>(), snapshots);
    assert!(
        entries
            .iter()
            .zip(1..)
            .all(|(entry, n)| (entry.sequence_number, entry.file_sequence_number) == (n, Some(n)))
    );
    assert_eq!((entries[0].status, entries[9].status), (ManifestStatus::Existing, ManifestStatus::Added));
    assert_eq!(fixture.select("id").await, "1 2 3 4 5 6 7 8 9 10");
}

#[tokio::test]
async fn manifest_merging_can_be_disabled() {
    let properties = "'commit.manifest.min-count-to-merge'='2', 'commit.manifest-merge.enabled'='false'";
    let mut fixture = Fixture::new(&format!("{COLUMNS} TBLPROPERTIES ({properties})")).await;
    for id in ["1", "2", "3", "4"] {
        fixture.append(id).await;
    }
    assert_eq!(fixture.manifests().await.len(), 4);
}

#[tokio::test]
async fn an_append_is_retried_after_a_concurrent_commit() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut stale_transaction = fixture.begin();
    append(&mut stale_transaction, "2").await;
    let first = fixture.append("1").await;
    assert_eq!(fixture.commit(stale_transaction).await.attempts, 2);
    assert_eq!(fixture.select("id").await, "1 2");
    assert_eq!(
        (fixture.head().parent_snapshot_id, fixture.head().operation()),
        (Some(first), Operation::Append)
    );
    assert_eq!(fixture.orphans().await, [""; 0]);
}

#[tokio::test]
async fn an_append_succeeds_after_its_base_snapshot_expires() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    let mut stale_transaction = fixture.begin();
    fixture.append("2").await;
    fixture.expire_all().await;
    append(&mut stale_transaction, "3").await;
    fixture.commit(stale_transaction).await;
    assert_eq!(fixture.select("id").await, "1 2 3");
}

#[tokio::test]
async fn exhausting_the_retries_returns_an_error_and_deletes_the_files() {
    let mut fixture =
        Fixture::new(&format!("{COLUMNS} TBLPROPERTIES ('commit.retry.num-retries'='0')")).await;
    let mut stale_transaction = fixture.begin();
    append(&mut stale_transaction, "2").await;
    fixture.append("1").await;
    assert!(matches!(stale_transaction.commit().await, Err(Error::TooManyConflicts { attempts: 1 })));
    assert_eq!(fixture.orphans().await, [""; 0]);
}

#[tokio::test]
async fn a_recreated_table_rejects_a_commit_for_the_dropped_one() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut stale_transaction = fixture.begin();
    append(&mut stale_transaction, "1").await;
    fixture.catalog.drop_table(&name(), true).await.unwrap();
    fixture.table = fixture.catalog.create_table(&name(), &definition(COLUMNS)).await.unwrap();
    assert!(stale_transaction.commit().await.unwrap_err().to_string().contains("dropped and created again"));
    assert_eq!(fixture.rows().await, "");
}

#[tokio::test]
async fn replacing_a_table_keeps_its_history() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let old = fixture.append("1,a,1").await;
    let mut transaction = fixture.begin();
    transaction.replace(&definition("(name STRING) PARTITIONED BY (name)")).await.unwrap();
    append(&mut transaction, "x y").await;
    fixture.commit(transaction).await;
    assert_eq!(fixture.rows().await, "x y");
    assert_eq!(fixture.rows_at(At::Snapshot(old)).await, "1,a,1");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_writers_lose_no_rows_and_leave_no_orphans() {
    let properties = "'format-version'='3', 'commit.manifest.min-count-to-merge'='8'";
    let mut fixture = Fixture::new(&format!("{COLUMNS} TBLPROPERTIES ({properties})")).await;
    let writer = |writer: i32| {
        let mut table = fixture.table.clone();
        tokio::spawn(async move {
            for id in writer * 4..writer * 4 + 4 {
                let mut transaction = Transaction::new(&table);
                append(&mut transaction, &id.to_string()).await;
                table = transaction.commit().await.unwrap().table;
            }
        })
    };
    futures::future::try_join_all((0..10).map(writer)).await.unwrap();
    fixture.reload().await;
    assert_eq!(fixture.select("id").await, (0..40).map(|id| id.to_string()).collect::<Vec<_>>().join(" "));
    assert_eq!(
        fixture.select("_row_id").await.split(' ').collect::<std::collections::HashSet<_>>().len(),
        40
    );
    assert_eq!(fixture.orphans().await, [""; 0]);
}
