//! Row IDs and the sequence number of each row's last change.

use firn_writer::maintain::CompactOptions;

use crate::fixture::{Fixture, append, update};

const LINEAGE: &str = "id, _row_id, _last_updated_sequence_number";

#[tokio::test]
async fn each_commit_assigns_the_next_row_ids() {
    let mut fixture = Fixture::with_mode(3, "copy-on-write", "").await;
    fixture.append("1 2").await;
    fixture.append("3").await;
    assert_eq!(fixture.select(LINEAGE).await, "1,0,1 2,1,1 3,2,2");
    assert_eq!(
        (fixture.head().first_row_id, fixture.head().added_rows, fixture.table.metadata().next_row_id()),
        (Some(2), Some(1), Some(3))
    );
}

#[tokio::test]
async fn rows_keep_their_ids_and_only_updated_ones_get_a_new_sequence_number() {
    for mode in ["copy-on-write", "merge-on-read"] {
        let mut fixture = Fixture::with_mode(3, mode, "").await;
        fixture.append("1 2 3").await;
        fixture.append("4").await;
        fixture.delete("id = 1").await;
        fixture.update("v", "9", "id = 3").await;
        assert_eq!(fixture.select(LINEAGE).await, "2,1,1 3,2,4 4,3,2", "{mode}");
        fixture.compact(CompactOptions::default()).await;
        assert_eq!(fixture.select(LINEAGE).await, "2,1,1 3,2,4 4,3,2", "{mode}");
    }
}

#[tokio::test]
async fn removing_a_file_or_merging_manifests_shifts_no_other_files_ids() {
    let mut fixture = Fixture::with_mode(3, "copy-on-write", "PARTITIONED BY (part)").await;
    fixture.alter("SET TBLPROPERTIES ('commit.manifest.min-count-to-merge'='2')").await;
    fixture.append("1,a 2,b 3,c").await;
    let before = fixture.select(LINEAGE).await;
    fixture.delete("part = 'a'").await;
    for row in ["4,d", "5,e", "6,f"] {
        fixture.append(row).await;
    }
    assert!(fixture.select(LINEAGE).await.starts_with(before.split_once(' ').unwrap().1));
}

#[tokio::test]
async fn the_first_commit_after_an_upgrade_assigns_ids_to_existing_rows() {
    for version in [1, 2] {
        let mut fixture = Fixture::with_mode(version, "copy-on-write", "").await;
        fixture.append("1 2").await;
        fixture.alter("SET TBLPROPERTIES ('format-version'='3')").await;
        assert_eq!(fixture.select("id, _row_id").await, "1,null 2,null");
        fixture.append("3").await;
        assert_eq!(fixture.select("id, _row_id").await, "1,0 2,1 3,2");
    }
}

#[tokio::test]
async fn a_retried_append_gets_new_row_ids() {
    let mut fixture = Fixture::with_mode(3, "copy-on-write", "").await;
    let mut stale_transaction = fixture.begin();
    append(&mut stale_transaction, "3").await;
    fixture.append("1 2").await;
    fixture.commit(stale_transaction).await;
    assert_eq!(fixture.select(LINEAGE).await, "1,0,1 2,1,1 3,2,2");
}

#[tokio::test]
async fn ids_that_a_transaction_copied_from_its_own_rows_are_never_shared_with_another_writer() {
    let mut fixture = Fixture::with_mode(3, "copy-on-write", "").await;
    let mut stale_transaction = fixture.begin();
    append(&mut stale_transaction, "8 9").await;
    update(&mut stale_transaction, "v", "1", "id = 8").await;
    fixture.append("1 2").await;
    assert!(stale_transaction.commit().await.unwrap_err().is_conflict());
}
