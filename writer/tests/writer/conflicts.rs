//! Conflict validation against concurrent commits.

use firn_spec::At;
use firn_writer::Transaction;
use firn_writer::maintain::{self, CompactOptions};

use crate::fixture::{COLUMNS, Fixture, MODES, append, changes, definition, delete, rows, update};

async fn assert_conflict(fixture: &Fixture, stale_transaction: Transaction, cause: &str) {
    let before = fixture.rows().await;
    let error = stale_transaction.commit().await.unwrap_err();
    assert!(error.is_conflict() && error.to_string().contains(cause), "{error}");
    assert_eq!(fixture.rows().await, before);
    assert_eq!(fixture.orphans().await, [""; 0]);
}

#[tokio::test]
async fn an_append_succeeds_after_a_concurrent_rename_add_and_promotion() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut stale_transaction = fixture.begin();
    append(&mut stale_transaction, "1,a,7").await;
    fixture.alter("RENAME COLUMN part TO p, ADD COLUMN part STRING, ALTER COLUMN v TYPE BIGINT").await;
    fixture.commit(stale_transaction).await;
    assert_eq!(fixture.select("id, p, part, v").await, "1,a,null,7");
}

#[tokio::test]
async fn an_append_is_checked_against_a_column_that_became_required() {
    for metrics in ["full", "none"] {
        let mut fixture =
            Fixture::new(&format!("{COLUMNS} TBLPROPERTIES ('write.metadata.metrics.default'='{metrics}')"))
                .await;
        let (mut with_null, mut without) = (fixture.begin(), fixture.begin());
        append(&mut with_null, "1,a,1 2,b,null").await;
        append(&mut without, "3,c,3").await;
        fixture.alter("ALTER COLUMN v SET NOT NULL").await;
        fixture.commit(without).await;
        assert_conflict(&fixture, with_null, "column v is now NOT NULL").await;
        assert_eq!(fixture.rows().await, "3,c,3");
    }
}

#[tokio::test]
async fn set_not_null_is_validated_again_after_a_concurrent_append() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut stale_transaction = fixture.begin();
    stale_transaction.alter(&changes("ALTER COLUMN v SET NOT NULL")).await.unwrap();
    fixture.append("1,a,null").await;
    assert!(matches!(stale_transaction.commit().await, Err(firn_writer::Error::Evolution(_))));
}

#[tokio::test]
async fn the_second_of_two_concurrent_schema_changes_fails() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut stale_transaction = fixture.begin();
    stale_transaction.alter(&changes("ADD COLUMN x INT")).await.unwrap();
    fixture.alter("ADD COLUMN y INT").await;
    assert_conflict(&fixture, stale_transaction, "schema").await;
}

#[tokio::test]
async fn a_new_column_does_not_reuse_the_id_of_a_concurrently_added_and_dropped_column() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut stale_transaction = fixture.begin();
    stale_transaction.alter(&changes("ADD COLUMN x STRING")).await.unwrap();
    append(&mut stale_transaction, "1,a,1,mine").await;
    fixture.alter("ADD COLUMN y STRING").await;
    fixture.alter("DROP COLUMN y").await;
    assert_conflict(&fixture, stale_transaction, "a column").await;
}

#[tokio::test]
async fn a_schema_change_succeeds_after_an_append_and_a_property_after_a_schema_change() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let (mut add, mut set) = (fixture.begin(), fixture.begin());
    add.alter(&changes("ADD COLUMN x INT")).await.unwrap();
    set.alter(&changes("SET TBLPROPERTIES ('owner'='me')")).await.unwrap();
    fixture.append("1,a,1").await;
    fixture.commit(add).await;
    fixture.commit(set).await;
    assert_eq!(fixture.rows().await, "1,a,1,null");
    assert_eq!(fixture.table.metadata().properties()["owner"], "me");
}

#[tokio::test]
async fn writers_that_add_the_same_column_both_succeed() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut writers = [fixture.begin(), fixture.begin()];
    for (writer, row) in writers.iter_mut().zip(["1,a,1,x", "2,b,2,y"]) {
        writer.alter(&changes("ADD COLUMN w STRING")).await.unwrap();
        append(writer, row).await;
    }
    for writer in writers {
        fixture.commit(writer).await;
    }
    assert_eq!(fixture.select("id, w").await, "1,x 2,y");
}

#[tokio::test]
async fn an_append_conflicts_with_a_table_replacement() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut stale_transaction = fixture.begin();
    append(&mut stale_transaction, "1,a,1").await;
    let mut replace = fixture.begin();
    replace.replace(&definition("(other STRING)")).await.unwrap();
    fixture.commit(replace).await;
    assert_conflict(&fixture, stale_transaction, "replaced").await;
}

#[tokio::test]
async fn a_delete_conflicts_with_new_rows_only_if_they_might_match() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "").await;
        fixture.append("1,a,1 2,a,2").await;
        let (mut unrelated, mut overlapping) = (fixture.begin(), fixture.begin());
        delete(&mut unrelated, "id = 1").await;
        delete(&mut overlapping, "id >= 2").await;
        fixture.append("3,a,3").await;
        drop(unrelated.commit().await.unwrap());
        assert_conflict(&fixture, overlapping, "snapshot").await;
        assert_eq!(fixture.rows().await, "2,a,2 3,a,3");
    }
}

#[tokio::test]
async fn only_serializable_isolation_conflicts_with_new_matching_rows() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a,1 2,b,2").await;
    let mut strict = fixture.begin();
    delete(&mut strict, "part = 'a'").await;
    fixture.append("3,a,3").await;
    assert_conflict(&fixture, strict, "added rows").await;

    fixture.alter("SET TBLPROPERTIES ('write.delete.isolation-level'='snapshot')").await;
    let mut lenient = fixture.begin();
    delete(&mut lenient, "part = 'a'").await;
    fixture.append("4,a,4").await;
    fixture.commit(lenient).await;
    assert_eq!(fixture.select("id").await, "2 4");
}

#[tokio::test]
async fn two_changes_to_one_file_conflict_and_to_two_files_do_not() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "").await;
        fixture.append("1,a,1 2,a,2 3,a,3").await;
        fixture.append("11,b,1 12,b,2").await;
        let (mut same, mut other) = (fixture.begin(), fixture.begin());
        update(&mut same, "v", "9", "id = 1").await;
        delete(&mut other, "id = 11").await;
        fixture.delete("id = 1").await;
        fixture.commit(other).await;
        assert_conflict(&fixture, same, "a file that this change read").await;
        assert_eq!(fixture.select("id").await, "2 3 12");
    }
}

#[tokio::test]
async fn a_delete_conflicts_with_a_concurrent_compaction() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "").await;
        fixture.append("1,a,1 2,a,2").await;
        fixture.append("3,a,3").await;
        let mut stale_transaction = fixture.begin();
        delete(&mut stale_transaction, "id = 1").await;
        fixture.compact(CompactOptions::default()).await;
        assert_conflict(&fixture, stale_transaction, "removed or rewrote").await;
    }
}

#[tokio::test]
async fn a_compaction_does_not_restore_concurrently_deleted_rows() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "").await;
        fixture.append("1,a,1 2,a,2").await;
        fixture.append("3,a,3").await;
        let stale = fixture.table.clone();
        fixture.delete("id = 1").await;
        assert!(maintain::compact(&stale, &CompactOptions::default()).await.unwrap_err().is_conflict());
        assert_eq!(fixture.select("id").await, "2 3");
    }
}

#[tokio::test]
async fn a_compaction_succeeds_after_appends_and_equality_deletes_which_still_apply() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1 2").await;
    fixture.append("3").await;
    let stale = fixture.table.clone();
    fixture.delete_by_equality("id", "2").await;
    fixture.append("4").await;
    assert_eq!(maintain::compact(&stale, &CompactOptions::default()).await.unwrap().rewritten_files, 2);
    fixture.reload().await;
    assert_eq!(fixture.select("id").await, "1 3 4");
}

#[tokio::test]
async fn an_update_conflicts_with_an_equality_delete() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1 2").await;
    let mut stale_transaction = fixture.begin();
    update(&mut stale_transaction, "v", "5", "id = 1").await;
    fixture.delete_by_equality("id", "2").await;
    assert_conflict(&fixture, stale_transaction, "deleted rows").await;
}

#[tokio::test]
async fn a_rewrite_conflicts_with_a_concurrently_restored_column() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a,1 2,b,2").await;
    fixture.alter("DROP COLUMN v").await;
    let mut stale_transaction = fixture.begin();
    delete(&mut stale_transaction, "id = 1").await;
    fixture.alter("RESTORE COLUMN v").await;
    assert_conflict(&fixture, stale_transaction, "column v was restored").await;
}

#[tokio::test]
async fn a_delete_conflicts_with_a_rollback_or_an_upgrade() {
    let mut fixture = Fixture::with_mode(2, "merge-on-read", "").await;
    let first = fixture.append("1 2").await;
    fixture.append("3").await;
    let mut stale_transaction = fixture.begin();
    delete(&mut stale_transaction, "id = 1").await;
    let mut rollback = fixture.begin();
    rollback.rollback_to(&At::Snapshot(first)).await.unwrap();
    fixture.commit(rollback).await;
    assert_conflict(&fixture, stale_transaction, "rolled back").await;

    let mut stale_transaction = fixture.begin();
    delete(&mut stale_transaction, "id = 1").await;
    fixture.alter("SET TBLPROPERTIES ('format-version'='3')").await;
    assert_conflict(&fixture, stale_transaction, "format version").await;
}

#[tokio::test]
async fn overwriting_partitions_conflicts_only_with_new_rows_in_them() {
    let mut fixture = Fixture::with_mode(2, "copy-on-write", "PARTITIONED BY (part)").await;
    fixture.append("1,a 2,b 3,c").await;
    let (mut elsewhere, mut same) = (fixture.begin(), fixture.begin());
    elsewhere.overwrite_partitions(rows(&elsewhere, "4,a 5,c")).await.unwrap();
    same.overwrite_partitions(rows(&same, "6,b")).await.unwrap();
    fixture.append("7,b").await;
    fixture.commit(elsewhere).await;
    assert_conflict(&fixture, same, "added rows").await;
    assert_eq!(fixture.select("id").await, "2 4 5 7");
}

#[tokio::test]
async fn a_rewrite_conflicts_with_the_commit_that_assigned_its_row_ids() {
    let mut fixture = Fixture::with_mode(2, "copy-on-write", "PARTITIONED BY (part)").await;
    fixture.append("1,a 2,a").await;
    fixture.alter("SET TBLPROPERTIES ('format-version'='3')").await;
    let mut stale_transaction = fixture.begin();
    delete(&mut stale_transaction, "id = 1").await;
    fixture.append("3,b").await;
    assert_conflict(&fixture, stale_transaction, "row IDs were assigned").await;
}
