//! Schema changes that existing data can violate.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, ListArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Field, Int32Type};
use firn_spec::{At, DataContentType, Operation, RefKind};
use firn_writer::Error;
use firn_writer::maintain::CompactOptions;

use crate::fixture::{COLUMNS, Fixture, append};

#[tokio::test]
async fn an_alter_without_data_validation_writes_one_metadata_file_and_reads_no_other() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a,1").await;
    for file in fixture
        .files()
        .iter()
        .filter(|file| file.extension().is_some_and(|kind| kind == "avro" || kind == "parquet"))
    {
        std::fs::remove_file(file).unwrap();
    }
    for change in
        ["ADD COLUMN w INT", "RENAME COLUMN v TO u", "ALTER COLUMN u TYPE BIGINT", "DROP COLUMN part"]
    {
        let before = fixture.files();
        fixture.alter(change).await;
        let new: Vec<_> = fixture.files().difference(&before).cloned().collect();
        assert!(matches!(&new[..], [only] if only.to_string_lossy().ends_with(".metadata.json")), "{new:?}");
    }
}

#[tokio::test]
async fn set_not_null_is_validated_by_metrics_without_reading_data() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a,1").await;
    std::fs::remove_file(fixture.path_of(&fixture.live(DataContentType::Data).await[0].file.path)).unwrap();
    fixture.alter("ALTER COLUMN v SET NOT NULL").await;
    assert!(fixture.table.metadata().current_schema().fields()[2].required);
}

#[tokio::test]
async fn set_not_null_reads_files_with_inconclusive_metrics_and_ignores_deleted_rows() {
    let properties = "'write.metadata.metrics.default'='none', 'write.delete.mode'='merge-on-read'";
    let mut fixture = Fixture::new(&format!("{COLUMNS} TBLPROPERTIES ({properties})")).await;
    fixture.append("1,a,1 2,b,null").await;
    fixture.try_alter("ALTER COLUMN v SET NOT NULL").await.unwrap_err();
    fixture.delete("id = 2").await;
    fixture.alter("ALTER COLUMN v SET NOT NULL").await;
    assert_eq!(fixture.rows().await, "1,a,1");
}

#[tokio::test]
async fn set_not_null_checks_files_older_than_the_column_and_every_branch() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a,1").await;
    fixture.create_ref(RefKind::Branch, "audit").await;
    fixture.append_to("audit", "2,b,null").await;
    assert!(
        fixture.try_alter("ALTER COLUMN v SET NOT NULL").await.unwrap_err().to_string().contains("audit")
    );
    fixture.alter("ADD COLUMN w INT").await;
    fixture.try_alter("ALTER COLUMN w SET NOT NULL").await.unwrap_err();
}

#[tokio::test]
async fn a_nested_field_may_be_null_only_where_its_parent_is() {
    let mut fixture = Fixture::new("(s STRUCT<x: INT, y: INT>, full ARRAY<INT>, holed ARRAY<INT>)").await;
    let child = |name, values: [Option<i32>; 2]| -> (_, ArrayRef) {
        (Field::new(name, DataType::Int32, true), Arc::new(Int32Array::from(values.to_vec())))
    };
    let (fields, arrays): (Vec<_>, Vec<_>) =
        [child("x", [Some(1), None]), child("y", [None, None])].into_iter().unzip();
    let list = |element| Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([element]), None]));
    let columns: [(_, ArrayRef); 3] = [
        ("s", Arc::new(StructArray::new(fields.into(), arrays, Some(vec![true, false].into())))),
        ("full", list(Some(1))),
        ("holed", list(None)),
    ];
    let mut transaction = fixture.begin();
    transaction
        .append(futures::stream::iter([Ok(RecordBatch::try_from_iter(columns).unwrap())]))
        .await
        .unwrap();
    fixture.commit(transaction).await;
    for (column, is_allowed) in
        [("s.x", true), ("s.y", false), ("s", false), ("full.element", true), ("holed.element", false)]
    {
        let result = fixture.try_alter(&format!("ALTER COLUMN {column} SET NOT NULL")).await;
        assert_eq!(result.is_ok(), is_allowed, "{column}: {result:?}");
    }
}

#[tokio::test]
async fn a_branch_cannot_move_to_a_snapshot_with_nulls_in_a_required_column() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let clean = fixture.append("1,a,1").await;
    let with_null = fixture.append("2,b,null").await;
    fixture.create_ref(RefKind::Tag, "old").await;
    fixture.delete("id = 2").await;
    fixture.alter("ALTER COLUMN v SET NOT NULL").await;

    let mut transaction = fixture.begin();
    let branch = firn_writer::RefDefinition {
        at: Some(At::Snapshot(with_null)),
        ..firn_writer::RefDefinition::new(RefKind::Branch, "b")
    };
    let results = [
        transaction.rollback_to(&At::Snapshot(with_null)).await,
        transaction.set_ref(&branch).await,
        transaction.fast_forward("new", "old").await,
    ];
    assert!(results.iter().all(|error| matches!(error, Err(Error::NullsInSnapshot { .. }))), "{results:?}");
    transaction.rollback_to(&At::Snapshot(clean)).await.unwrap();
}

#[tokio::test]
async fn a_key_of_live_equality_deletes_can_be_dropped_only_after_compaction() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a,1 2,b,2").await;
    fixture.delete_by_equality("part", "0,b").await;
    assert!(fixture.try_alter("DROP COLUMN part").await.unwrap_err().to_string().contains("compact"));
    fixture.alter("DROP COLUMN v").await;
    let with_deletes = At::Snapshot(fixture.head().snapshot_id);
    fixture.compact(CompactOptions::default()).await;
    fixture.alter("DROP COLUMN part").await;
    assert_eq!(fixture.rows().await, "1");
    assert!(matches!(
        fixture.begin().rollback_to(&with_deletes).await,
        Err(Error::DroppedKeyInSnapshot { .. })
    ));
}

#[tokio::test]
async fn restoring_a_column_reports_how_many_files_lack_it() {
    for metrics in ["full", "none"] {
        let mut fixture =
            Fixture::new(&format!("{COLUMNS} TBLPROPERTIES ('write.metadata.metrics.default'='{metrics}')"))
                .await;
        fixture.append("1,a,1").await;
        fixture.append("2,b,null").await;
        fixture.alter("DROP COLUMN v").await;
        fixture.append("3,c").await;
        let warnings = fixture.alter("RESTORE COLUMN v").await.warnings;
        assert!(warnings.iter().any(|warning| warning.contains("1 of")), "{warnings:?}");
        assert_eq!(fixture.select("id, v").await, "1,1 2,null 3,null");
    }
}

const DATES: &str = "(d DATE) TBLPROPERTIES ('format-version'='3')";
/// 1970-01-03 in microseconds.
const DAY_2: [u8; 8] = (2 * 86_400_000_000i64).to_le_bytes();

async fn read_lower_bounds(fixture: &Fixture) -> Vec<Vec<u8>> {
    fixture
        .live(DataContentType::Data)
        .await
        .iter()
        .map(|entry| entry.file.metrics[0].lower_bound.clone().unwrap())
        .collect()
}

#[tokio::test]
async fn promoting_a_date_rewrites_its_bounds_on_every_branch_in_the_same_commit() {
    let mut fixture = Fixture::new(DATES).await;
    let old = fixture.append("1970-01-03").await;
    fixture.create_ref(RefKind::Branch, "audit").await;
    let versions = fixture.table.metadata().metadata_log().len();
    fixture.alter("ALTER COLUMN d TYPE TIMESTAMP").await;
    assert_eq!(read_lower_bounds(&fixture).await, [DAY_2]);
    assert_eq!(fixture.table.metadata().snapshot_of_ref("audit").unwrap().operation(), Operation::Replace);
    assert_eq!(fixture.table.metadata().metadata_log().len(), versions + 1);
    assert_eq!(fixture.select("d, _row_id").await, "1970-01-03T00:00:00,0");
    assert_eq!(fixture.rows_at(At::Snapshot(old)).await, "1970-01-03");
}

#[tokio::test]
async fn a_retried_append_and_a_rollback_convert_old_date_bounds() {
    let mut fixture = Fixture::new(DATES).await;
    let old = fixture.append("1970-01-03").await;
    let mut stale_transaction = fixture.begin();
    append(&mut stale_transaction, "1970-01-03").await;
    fixture.alter("ALTER COLUMN d TYPE TIMESTAMP").await;
    fixture.commit(stale_transaction).await;
    assert_eq!(read_lower_bounds(&fixture).await, [DAY_2, DAY_2]);
    let mut rollback = fixture.begin();
    rollback.rollback_to(&At::Snapshot(old)).await.unwrap();
    fixture.commit(rollback).await;
    assert_eq!(read_lower_bounds(&fixture).await, [DAY_2]);
}

#[tokio::test]
async fn a_date_outside_the_nanosecond_range_fails_the_promotion() {
    let mut fixture = Fixture::new(DATES).await;
    fixture.append("9999-12-31").await;
    assert!(matches!(fixture.try_alter("ALTER COLUMN d TYPE timestamp_ns").await, Err(Error::Evolution(_))));
}

#[tokio::test]
async fn compaction_rewrites_a_single_large_file_of_promoted_dates_once() {
    let mut fixture = Fixture::new(DATES).await;
    fixture.append("1970-01-03").await;
    fixture.alter("ALTER COLUMN d TYPE TIMESTAMP").await;
    let options = CompactOptions { target_file_size: Some(1), ..CompactOptions::default() };
    assert_eq!(fixture.compact(options.clone()).await.rewritten_files, 1);
    assert_eq!(fixture.compact(options).await.rewritten_files, 0);
    assert_eq!(fixture.rows().await, "1970-01-03T00:00:00");
}
