//! Merging small files and applying deletes.

use firn_spec::{DataContentType, Operation};
use firn_writer::maintain::{CompactOptions, compact};

use crate::fixture::{COLUMNS, Fixture, MODES, predicate};

#[tokio::test]
async fn each_partition_ends_with_one_file_and_no_deletes_and_a_second_run_does_nothing() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "PARTITIONED BY (part)").await;
        fixture.append("1,a 2,b 3,b 4,c").await;
        fixture.append("5,a").await;
        fixture.delete("id = 2").await;
        let before = fixture.rows().await;
        fixture.compact(CompactOptions::default()).await;
        assert_eq!(fixture.rows().await, before);
        assert_eq!(
            (
                fixture.live(DataContentType::Data).await.len(),
                fixture.live(DataContentType::PositionDeletes).await.len()
            ),
            (3, 0)
        );
        assert_eq!(
            (fixture.head().operation(), &*fixture.head().summary["total-records"]),
            (Operation::Replace, "4")
        );
        assert_eq!(fixture.compact(CompactOptions::default()).await.snapshot_id, None);
    }
}

#[tokio::test]
async fn partitions_that_another_writer_changed_are_skipped_and_the_others_committed() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "PARTITIONED BY (part)").await;
        fixture.append("1,a 2,a 3,b 4,c").await;
        fixture.append("5,a 6,b 7,c").await;
        let stale = fixture.table.clone();
        fixture.delete("id = 1 OR id = 4").await;
        let report = compact(&stale, &CompactOptions::default()).await.unwrap();
        assert_eq!((report.rewritten_files, report.added_files), (2, 1));
        assert!(report.warnings[0].contains("skipped 2 partitions"), "{:?}", report.warnings);
        fixture.reload().await;
        assert_eq!((fixture.select("id").await.as_str(), fixture.orphans().await), ("2 3 5 6 7", Vec::new()));
    }
}

#[tokio::test]
async fn a_filter_limits_the_files_and_deletes_of_other_files_are_retained() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1 2").await;
    fixture.append("11 12").await;
    fixture.delete_by_equality("id", "1 11").await;
    let filter = predicate(&fixture.begin(), "id < 10");
    let report = fixture.compact(CompactOptions { filter, ..CompactOptions::default() }).await;
    assert_eq!((report.rewritten_files, report.removed_delete_files), (1, 0));
    assert_eq!(fixture.select("id").await, "2 12");
    assert_eq!(fixture.compact(CompactOptions::default()).await.removed_delete_files, 1);
    assert_eq!(fixture.select("id").await, "2 12");
}

#[tokio::test]
async fn files_of_an_earlier_spec_move_to_the_current_one() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a 2,b").await;
    fixture.append("3,a").await;
    fixture.alter("ADD PARTITION FIELD part").await;
    fixture.append("4,b").await;
    fixture.compact(CompactOptions::default()).await;
    let files = fixture.live(DataContentType::Data).await;
    assert_eq!(
        files.iter().map(|entry| (entry.file.spec_id, entry.file.record_count)).collect::<Vec<_>>(),
        [(1, 2), (1, 2)]
    );
}

#[tokio::test]
async fn files_near_the_target_size_are_not_rewritten_and_a_dry_run_writes_nothing() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    fixture.append("2").await;
    let before = fixture.files();
    assert_eq!(
        fixture
            .compact(CompactOptions { target_file_size: Some(100), ..CompactOptions::default() })
            .await
            .rewritten_files,
        0
    );
    assert_eq!(
        fixture.compact(CompactOptions { dry_run: true, ..CompactOptions::default() }).await.rewritten_files,
        2
    );
    assert_eq!(fixture.files(), before);
}

#[tokio::test]
async fn many_small_manifests_are_merged_even_if_no_data_file_needs_it() {
    let mut fixture = Fixture::new(&format!("{COLUMNS} PARTITIONED BY (id)")).await;
    for id in 0..10 {
        fixture.append(&id.to_string()).await;
    }
    assert_eq!(fixture.compact(CompactOptions::default()).await.rewritten_files, 0);
    assert_eq!((fixture.manifests().await.len(), fixture.live(DataContentType::Data).await.len()), (1, 10));
}
