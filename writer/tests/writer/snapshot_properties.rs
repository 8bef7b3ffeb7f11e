//! Custom snapshot summary properties.

use firn_spec::Operation;
use firn_writer::Error;

use crate::fixture::{COLUMNS, Fixture, MODES, append, delete};

const OFFSET: &str = "my-app.offset";

#[tokio::test]
async fn a_property_applies_to_every_row_change_and_survives_a_retry() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut transaction = fixture.begin();
    append(&mut transaction, "1").await;
    transaction.set_snapshot_property(OFFSET, "41").unwrap();
    append(&mut transaction, "2").await;
    transaction.set_snapshot_property(OFFSET, "42").unwrap();
    fixture.append("3").await;
    assert_eq!(fixture.commit(transaction).await.attempts, 2);
    fixture.append("4").await;

    fixture.reload().await;
    let history = fixture.table.metadata().ancestry(fixture.head().snapshot_id);
    let offsets: Vec<_> = history.map(|snapshot| snapshot.summary.get(OFFSET).map(String::as_str)).collect();
    assert_eq!(offsets, [None, Some("42"), Some("42"), None]);
}

#[tokio::test]
async fn a_property_without_a_row_change_commits_an_empty_append() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    let mut transaction = fixture.begin();
    transaction.set_snapshot_property(OFFSET, "7").unwrap();
    assert_eq!(fixture.commit(transaction).await.snapshot_id, Some(fixture.head().snapshot_id));
    assert_eq!(fixture.head().operation(), Operation::Append);
    assert_eq!(fixture.head().summary[OFFSET], "7");
    assert_eq!(fixture.select("id").await, "1");
}

#[tokio::test]
async fn standard_summary_keys_are_reserved() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "").await;
        fixture.append("1 2").await;
        let mut transaction = fixture.begin();
        delete(&mut transaction, "id = 1").await;
        fixture.commit(transaction).await;
        let written_keys = fixture.head().summary.keys().map(String::as_str);
        for key in written_keys.chain(["", "partitions.part=a", "removed-equality-deletes"]) {
            let result = fixture.begin().set_snapshot_property(key, "0");
            assert!(matches!(result, Err(Error::ReservedSnapshotProperty { .. })), "{key}");
        }
        fixture.begin().set_snapshot_property("total-orders", "0").unwrap();
    }
}
