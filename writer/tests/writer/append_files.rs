//! Appending data files that were written outside the transaction.

use firn_spec::{ColumnMetrics, DataContentType, DataFile, FileFormat, Operation, Value};
use firn_writer::{Error, Result};

use crate::fixture::{COLUMNS, Fixture, definition};

async fn append_and_commit(fixture: &mut Fixture, file: &DataFile) -> Result<()> {
    let mut transaction = fixture.begin();
    transaction.append_data_files(vec![file.clone()]).await?;
    fixture.table = transaction.commit().await?.table;
    Ok(())
}

#[tokio::test]
async fn files_are_visible_only_after_the_commit_in_every_format_version() {
    for version in [1, 2, 3] {
        let mut fixture = Fixture::with_mode(version, "copy-on-write", "PARTITIONED BY (part)").await;
        let files = vec![
            fixture.write_uncommitted_file("1,a,10 2,a,20").await,
            fixture.write_uncommitted_file("3,b,30").await,
        ];
        let mut transaction = fixture.begin();
        assert_eq!(transaction.append_data_files(files).await.unwrap().added, 3);
        assert_eq!(fixture.rows().await, "");
        fixture.commit(transaction).await;
        assert_eq!(fixture.rows().await, "1,a,10 2,a,20 3,b,30");
        assert_eq!(fixture.head().operation(), Operation::Append);
        assert_eq!(fixture.head().summary["added-data-files"], "2");
    }
}

#[tokio::test]
async fn an_empty_list_adds_no_snapshot() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let mut transaction = fixture.begin();
    transaction.append_data_files(Vec::new()).await.unwrap();
    assert_eq!(fixture.commit(transaction).await.snapshot_id, None);
}

#[tokio::test]
async fn a_retry_assigns_row_ids_after_those_of_the_concurrent_commit() {
    let mut fixture = Fixture::with_mode(3, "copy-on-write", "").await;
    let mut transaction = fixture.begin();
    transaction.append_data_files(vec![fixture.write_uncommitted_file("1 2").await]).await.unwrap();
    fixture.append("3").await;
    assert_eq!(fixture.commit(transaction).await.attempts, 2);
    assert_eq!(fixture.select("id, _row_id, _last_updated_sequence_number").await, "1,1,2 2,2,2 3,0,1");
}

#[tokio::test]
async fn invalid_files_are_rejected_and_the_transaction_stays_usable() {
    let mut fixture = Fixture::new(&format!("{COLUMNS} PARTITIONED BY (part)")).await;
    let valid = fixture.write_uncommitted_file("1,a,10").await;
    let cases = [
        (DataFile { path: String::new(), ..valid.clone() }, "path is empty"),
        (DataFile { content: DataContentType::EqualityDeletes, ..valid.clone() }, "expected Data"),
        (DataFile { format: FileFormat::Puffin, ..valid.clone() }, "format is Puffin"),
        (DataFile { record_count: -1, ..valid.clone() }, "record_count is -1"),
        (DataFile { file_size_in_bytes: 0, ..valid.clone() }, "file_size_in_bytes is 0"),
        (DataFile { first_row_id: Some(7), ..valid.clone() }, "first_row_id is 7"),
        (DataFile { equality_ids: vec![1], ..valid.clone() }, "must be unset"),
        (DataFile { spec_id: 9, ..valid.clone() }, "spec_id is 9"),
        (DataFile { partition: Vec::new(), ..valid.clone() }, "has 0 values, expected 1"),
        (DataFile { partition: vec![Some(Value::Erased)], ..valid.clone() }, "Erased"),
        (DataFile { sort_order_id: Some(9), ..valid.clone() }, "sort_order_id is 9"),
        (DataFile { metrics: vec![ColumnMetrics::new(4)], ..valid.clone() }, "field ID 4"),
    ];
    let mut transaction = fixture.begin();
    for (file, expected) in cases {
        let error = transaction.append_data_files(vec![file]).await.unwrap_err();
        assert!(
            matches!(&error, Error::InvalidDataFile { reason, .. } if reason.contains(expected)),
            "{error}"
        );
    }
    let wrong_type = DataFile { partition: vec![Some(Value::Long(1))], ..valid.clone() };
    assert!(matches!(transaction.append_data_files(vec![wrong_type]).await, Err(Error::Spec(_))));
    transaction.append_data_files(vec![valid]).await.unwrap();
    fixture.commit(transaction).await;
    assert_eq!(fixture.rows().await, "1,a,10");
    assert_eq!(fixture.orphans().await, Vec::<String>::new());
}

#[tokio::test]
async fn a_path_is_added_at_most_once_per_transaction() {
    let fixture = Fixture::new(COLUMNS).await;
    let file = fixture.write_uncommitted_file("1").await;
    let mut transaction = fixture.begin();
    let in_one_call = transaction.append_data_files(vec![file.clone(), file.clone()]).await;
    assert!(matches!(in_one_call, Err(Error::InvalidDataFile { .. })));
    transaction.append_data_files(vec![file.clone()]).await.unwrap();
    assert!(matches!(transaction.append_data_files(vec![file]).await, Err(Error::InvalidDataFile { .. })));
}

#[tokio::test]
async fn files_survive_a_dropped_transaction_and_a_failed_commit() {
    let properties = "TBLPROPERTIES ('commit.retry.num-retries'='0')";
    let mut fixture = Fixture::new(&format!("{COLUMNS} {properties}")).await;
    let file = fixture.write_uncommitted_file("1").await;
    let mut dropped = fixture.begin();
    dropped.append_data_files(vec![file.clone()]).await.unwrap();
    drop(dropped);
    let mut failing = fixture.begin();
    failing.append_data_files(vec![file.clone()]).await.unwrap();
    fixture.append("2").await;
    assert!(matches!(failing.commit().await, Err(Error::TooManyConflicts { .. })));
    append_and_commit(&mut fixture, &file).await.unwrap();
    assert_eq!(fixture.select("id").await, "1 2");
}

#[tokio::test]
async fn a_column_that_became_required_is_checked_with_and_without_metrics() {
    for mode in ["full", "none"] {
        let properties = format!("TBLPROPERTIES ('write.metadata.metrics.default'='{mode}')");
        let mut fixture = Fixture::new(&format!("{COLUMNS} {properties}")).await;
        let with_null = fixture.write_uncommitted_file("1,a,null").await;
        let without_null = fixture.write_uncommitted_file("2,b,20").await;
        let mut staged_earlier = fixture.begin();
        staged_earlier.append_data_files(vec![with_null.clone()]).await.unwrap();
        fixture.alter("ALTER COLUMN v SET NOT NULL").await;

        assert!(matches!(staged_earlier.commit().await, Err(Error::NullsInDataFiles { .. })), "{mode}");
        let staged_later = append_and_commit(&mut fixture, &with_null).await;
        assert!(matches!(staged_later, Err(Error::NullsInDataFiles { .. })), "{mode}");
        append_and_commit(&mut fixture, &without_null).await.unwrap();
        assert_eq!(fixture.rows().await, "2,b,20");
        assert!(fixture.path_of(&with_null.path).exists());
    }
}

#[tokio::test]
async fn a_file_written_before_a_required_column_was_added_is_rejected() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let file = fixture.write_uncommitted_file("1,a,10").await;
    fixture.alter("ADD COLUMN note STRING").await;
    fixture.alter("ALTER COLUMN note SET NOT NULL").await;
    assert!(matches!(append_and_commit(&mut fixture, &file).await, Err(Error::NullsInDataFiles { .. })));
}

#[tokio::test]
async fn files_of_an_earlier_schema_and_spec_are_read_with_the_current_schema() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let file = fixture.write_uncommitted_file("1,a,10").await;
    fixture.alter("RENAME COLUMN v TO total").await;
    fixture.alter("ALTER COLUMN total TYPE BIGINT").await;
    fixture.alter("ADD PARTITION FIELD part").await;
    append_and_commit(&mut fixture, &file).await.unwrap();
    assert_eq!(fixture.select("id, total").await, "1,10");
    assert_eq!(fixture.delete("total = 10").await, 1);
}

#[tokio::test]
async fn a_file_written_before_the_table_was_replaced_is_rejected() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let file = fixture.write_uncommitted_file("1,a,10").await;
    let mut transaction = fixture.begin();
    transaction.replace(&definition("(other STRING)")).await.unwrap();
    fixture.commit(transaction).await;
    assert!(matches!(append_and_commit(&mut fixture, &file).await, Err(Error::InvalidDataFile { .. })));
}

#[tokio::test]
async fn a_file_that_a_concurrent_commit_added_is_a_conflict() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let file = fixture.write_uncommitted_file("1,a,10").await;
    let mut repeat = fixture.begin();
    repeat.append_data_files(vec![file.clone()]).await.unwrap();
    append_and_commit(&mut fixture, &file).await.unwrap();
    assert!(repeat.commit().await.unwrap_err().is_conflict());
    assert_eq!(fixture.rows().await, "1,a,10");
}
