//! Deleting, updating and overwriting rows.

use firn_spec::{Commit, DataContentType, FileFormat, Operation, Predicate, Update};
use firn_writer::Error;
use futures::{StreamExt, stream};

use crate::fixture::{COLUMNS, Fixture, MODES, predicate, rows, updates};

#[tokio::test]
async fn every_mode_deletes_and_updates_the_same_rows() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "PARTITIONED BY (part)").await;
        fixture.append("1,a,1 2,a,2 3,b,3 4,b,null").await;
        assert_eq!(fixture.delete("v = 2").await, 1);
        fixture.update("v", "30", "id = 3").await;
        fixture.update("part", "c", "id = 4").await;
        assert_eq!(fixture.rows().await, "1,a,1 3,b,30 4,c,null", "v{version} {mode}");
        assert_eq!(fixture.orphans().await, [""; 0]);
    }
}

#[tokio::test]
async fn the_mode_and_the_version_choose_the_encoding() {
    let cases = [
        (2, "copy-on-write", None, Operation::Overwrite),
        (2, "merge-on-read", Some(FileFormat::Parquet), Operation::Delete),
        (3, "merge-on-read", Some(FileFormat::Puffin), Operation::Delete),
    ];
    for (version, mode, format, operation) in cases {
        let mut fixture = Fixture::with_mode(version, mode, "").await;
        fixture.append("1 2").await;
        fixture.delete("id = 1").await;
        let formats: Vec<_> = fixture
            .live(DataContentType::PositionDeletes)
            .await
            .iter()
            .map(|entry| entry.file.format)
            .collect();
        assert_eq!((formats, fixture.head().operation()), (Vec::from_iter(format), operation));
    }
}

#[tokio::test]
async fn an_unsupported_mode_is_rejected() {
    for (mode, cause) in [("merge-on-read", "format version 2"), ("merge-on-write", "write.delete.mode")] {
        let mut fixture = Fixture::with_mode(1, "copy-on-write", "").await;
        fixture.append("1 2").await;
        let updates =
            vec![Update::SetProperties { updates: [("write.delete.mode".into(), mode.into())].into() }];
        fixture.table = fixture.table.commit(&Commit::new(fixture.table.metadata(), updates)).await.unwrap();
        let mut transaction = fixture.begin();
        let error = transaction.delete_where(&predicate(&transaction, "id = 1")).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn fully_matching_files_are_removed_without_being_read() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "PARTITIONED BY (part)").await;
        fixture.append("1,a 2,a 3,b 4,b 5,c").await;
        for entry in fixture.live(DataContentType::Data).await {
            std::fs::remove_file(fixture.path_of(&entry.file.path)).unwrap();
        }
        assert_eq!(fixture.delete("part = 'a'").await, 2);
        assert_eq!(fixture.delete("id BETWEEN 3 AND 4").await, 2);
        assert_eq!(
            (fixture.live(DataContentType::Data).await.len(), fixture.head().operation()),
            (1, Operation::Delete)
        );
    }
}

#[tokio::test]
async fn a_null_is_not_deleted_by_a_negated_predicate() {
    for filter in ["v <> 5", "v NOT IN (5, 6)", "NOT (v = 5)"] {
        let mut fixture = Fixture::new(COLUMNS).await;
        fixture.append("1,a,null 2,a,5").await;
        fixture.append("3,a,null 4,a,7").await;
        assert_eq!(fixture.delete(filter).await, 1);
        assert_eq!(fixture.select("id").await, "1 2 3");
    }
}

#[tokio::test]
async fn a_delete_that_matches_nothing_commits_nothing() {
    let mut fixture = Fixture::new(COLUMNS).await;
    let head = fixture.append("1 3").await;
    assert_eq!(fixture.delete("id = 2").await, 0);
    assert_eq!(fixture.head().snapshot_id, head);
}

#[tokio::test]
async fn each_file_has_one_live_delete_file_that_includes_all_earlier_positions() {
    for version in [2, 3] {
        let mut fixture = Fixture::with_mode(version, "merge-on-read", "").await;
        fixture.append("1 2 3 4").await;
        fixture.append("11 12 13 14").await;
        fixture.delete("id IN (1, 11)").await;
        fixture.delete("id = 2").await;
        fixture.delete("id = 3").await;
        let mut sizes: Vec<_> = fixture
            .live(DataContentType::PositionDeletes)
            .await
            .iter()
            .map(|entry| entry.file.record_count)
            .collect();
        sizes.sort_unstable();
        assert_eq!(sizes, [1, 3]);
        assert_eq!(fixture.select("id").await, "4 12 13 14");
    }
}

#[tokio::test]
async fn a_deletion_vector_replaces_the_position_deletes_from_before_an_upgrade() {
    let mut fixture = Fixture::with_mode(2, "merge-on-read", "").await;
    fixture.append("1 2 3").await;
    fixture.delete("id = 1").await;
    fixture.alter("SET TBLPROPERTIES ('format-version'='3')").await;
    fixture.delete("id = 2").await;
    let deletes = fixture.live(DataContentType::PositionDeletes).await;
    assert_eq!(
        deletes.iter().map(|entry| (entry.file.format, entry.file.record_count)).collect::<Vec<_>>(),
        [(FileFormat::Puffin, 2)]
    );
    assert_eq!(fixture.select("id").await, "3");
}

#[tokio::test]
async fn a_fully_deleted_file_is_removed_with_its_deletes() {
    for version in [2, 3] {
        let mut fixture = Fixture::with_mode(version, "merge-on-read", "").await;
        fixture.append("1 2").await;
        fixture.append("3").await;
        fixture.delete("id = 1").await;
        assert_eq!(fixture.delete("id = 2").await, 1);
        assert_eq!(
            (
                fixture.live(DataContentType::Data).await.len(),
                fixture.live(DataContentType::PositionDeletes).await.len()
            ),
            (1, 0)
        );
    }
}

#[tokio::test]
async fn delete_files_have_the_spec_of_their_data_file() {
    for version in [2, 3] {
        let mut fixture = Fixture::with_mode(version, "merge-on-read", "PARTITIONED BY (part)").await;
        fixture.append("1,a,1 2,a,1").await;
        fixture.alter("DROP PARTITION FIELD part").await;
        fixture.alter("ADD PARTITION FIELD v").await;
        fixture.append("3,a,1 4,a,1").await;
        fixture.update("part", "z", "id IN (1, 3)").await;
        assert_eq!(fixture.rows().await, "1,z,1 2,a,1 3,z,1 4,a,1");
        let data = fixture.live(DataContentType::Data).await;
        let deletes = fixture.live(DataContentType::PositionDeletes).await;
        assert_eq!(deletes.len(), 2);
        for entry in deletes {
            let target =
                data.iter().find(|data| Some(&*data.file.path) == entry.file.only_referenced_file()).unwrap();
            assert_eq!(
                (entry.file.spec_id, &entry.file.partition),
                (target.file.spec_id, &target.file.partition)
            );
        }
    }
}

#[tokio::test]
async fn a_rewrite_applies_equality_deletes_to_rows_outside_its_filter_too() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1 2 3").await;
    fixture.delete_by_equality("id", "3").await;
    assert_eq!(fixture.delete("id = 1").await, 1);
    assert_eq!(fixture.select("id").await, "2");
}

#[tokio::test]
async fn a_rewrite_keeps_old_rows_initial_default_and_their_promoted_values() {
    let mut fixture = Fixture::with_mode(3, "copy-on-write", "").await;
    fixture.append("1,a,1 2,b,2").await;
    fixture.alter("ADD COLUMN w INT DEFAULT 7, ALTER COLUMN v TYPE BIGINT, RENAME COLUMN part TO p").await;
    fixture.alter("ALTER COLUMN w SET DEFAULT 8").await;
    fixture.update("v", "5000000000", "id = 1").await;
    assert_eq!(fixture.rows().await, "1,a,5000000000,7 2,b,2,7");
}

#[tokio::test]
async fn truncating_counts_live_rows_and_leaves_no_delete_file() {
    let mut fixture = Fixture::with_mode(2, "merge-on-read", "").await;
    fixture.append("1 2 3 4").await;
    fixture.delete("id = 1").await;
    fixture.delete_by_equality("id", "2").await;
    assert_eq!(fixture.delete("true").await, 2);
    assert!(!fixture.manifests().await.iter().any(|manifest| manifest.may_have_live_files()));
}

#[tokio::test]
async fn an_overwrite_is_one_snapshot_and_does_not_delete_its_new_rows() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "").await;
        fixture.append("1,a 2,b").await;
        let mut transaction = fixture.begin();
        let counts = transaction
            .overwrite(&predicate(&transaction, "part = 'a'"), rows(&transaction, "3,a"))
            .await
            .unwrap();
        fixture.commit(transaction).await;
        assert_eq!((counts.added, counts.deleted), (1, 1));
        assert_eq!(
            (fixture.select("id").await.as_str(), fixture.table.metadata().snapshots().len()),
            ("2 3", 2)
        );
    }
}

#[tokio::test]
async fn overwriting_partitions_deletes_rows_written_with_an_earlier_spec() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a,5 2,a,15 3,null,5 4,b,5").await;
    fixture.alter("ADD PARTITION FIELD part, ADD PARTITION FIELD truncate(10, v)").await;
    fixture.append("5,a,6 6,b,6").await;
    let mut transaction = fixture.begin();
    assert_eq!(
        transaction.overwrite_partitions(rows(&transaction, "7,a,0 8,null,9")).await.unwrap().deleted,
        3
    );
    fixture.commit(transaction).await;
    assert_eq!(fixture.select("id").await, "2 4 6 7 8");
}

#[tokio::test]
async fn an_ambiguous_incomplete_or_nonconforming_update_changes_nothing() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a,1 2,b,2").await;
    let before = fixture.files();
    let mut transaction = fixture.begin();
    let valid = updates(&transaction, "v", "5", "id = 1").await.remove(0);
    let too_big = updates(&transaction, "v", "5000000000", "id = 1").await;
    for batches in [vec![valid.clone(), valid.clone()], vec![valid.project(&[0, 1, 2, 3]).unwrap()], too_big]
    {
        let error =
            transaction.change_rows(&Predicate::Always, stream::iter(batches).map(Ok)).await.unwrap_err();
        assert!(matches!(error, Error::InvalidRowChange(_) | Error::Conform(_)), "{error}");
    }
    let unread = transaction.change_rows(&predicate(&transaction, "id = 9"), stream::iter([Ok(valid)])).await;
    assert!(matches!(unread, Err(Error::InvalidRowChange(_))));
    fixture.commit(transaction).await;
    assert_eq!(fixture.files(), before);
}

#[tokio::test]
async fn a_query_can_select_the_rows_to_delete_with_duplicates() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1 2").await;
    let mut transaction = fixture.begin();
    let selected = updates(&transaction, "v", "null", "id = 2").await.remove(0).project(&[0, 1]).unwrap();
    let counts =
        transaction.change_rows(&Predicate::Always, stream::iter([Ok(selected.clone()), Ok(selected)])).await;
    fixture.commit(transaction).await;
    assert_eq!((counts.unwrap().deleted, fixture.select("id").await.as_str()), (1, "1"));
}

#[tokio::test]
async fn a_copy_on_write_update_writes_updated_and_copied_rows_to_one_file() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a,1 2,b,2 3,c,3").await;
    fixture.update("v", "9", "id = 2").await;
    assert_eq!(
        (fixture.live(DataContentType::Data).await.len(), fixture.rows().await),
        (1, "1,a,1 2,b,9 3,c,3".into())
    );
}

#[tokio::test]
async fn positions_are_correct_across_row_groups_batches_and_earlier_deletes() {
    for (version, first_mode) in [(2, "merge-on-read"), (3, "merge-on-read"), (3, "copy-on-write")] {
        let mut fixture = Fixture::with_mode(version, first_mode, "").await;
        fixture.alter("SET TBLPROPERTIES ('write.parquet.row-group-size-bytes'='65536')").await;
        fixture.append(&(0..70_000).map(|id| format!("{id},a,{} ", id % 7)).collect::<String>()).await;
        fixture.delete("id BETWEEN 65000 AND 66000 OR id = 9").await;
        fixture.alter("SET TBLPROPERTIES ('write.delete.mode'='copy-on-write')").await;
        fixture.delete("v <> 3 AND id > 20").await;
        let retained = |id: &i32| (id % 7 == 3 || *id <= 20) && *id != 9 && !(65_000..=66_000).contains(id);
        let expected: Vec<_> = (0..70_000).filter(retained).map(|id| id.to_string()).collect();
        assert!(fixture.select("id").await == expected.join(" "), "v{version} {first_mode}");
    }
}

#[tokio::test]
async fn rows_of_a_spec_whose_source_was_dropped_can_still_be_changed() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "PARTITIONED BY (part, bucket(1, v))").await;
        fixture.append("1,a,1 2,a,2 3,a,3").await;
        fixture.alter("DROP PARTITION FIELD part").await;
        fixture.alter("DROP COLUMN part").await;
        fixture.delete("id = 1").await;
        fixture.update("v", "9", "id = 2").await;
        assert_eq!(fixture.rows().await, "2,9 3,3", "v{version} {mode}");
    }
}

#[tokio::test]
async fn columns_named_like_metadata_columns_are_ordinary_ones() {
    for mode in ["copy-on-write", "merge-on-read"] {
        let columns = "(id INT, _file STRING, _pos INT, _row_id INT, pos INT, file_path STRING)";
        let mut fixture = Fixture::new(&format!(
            "{columns} TBLPROPERTIES ('format-version'='3', 'write.delete.mode'='{mode}')"
        ))
        .await;
        fixture.append("1,a,1,7,1,a 2,b,0,8,0,b").await;
        fixture.delete("_pos = 1").await;
        fixture.compact(Default::default()).await;
        assert_eq!(fixture.rows().await, "2,b,0,8,0,b");
        fixture.alter("RENAME COLUMN _row_id TO mine").await;
        assert_eq!(fixture.select("mine, _row_id").await, "8,1");
    }
}
