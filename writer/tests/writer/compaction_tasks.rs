//! Compaction as separate plan, execute and commit phases, with tasks and results sent as JSON.

use firn_catalog::Catalog;
use firn_spec::DataContentType;
use firn_writer::Error;
use firn_writer::maintain::{
    CompactOptions, CompactionPlan, CompactionTask, CompactionTaskResult, commit_compaction,
    execute_compaction, plan_compaction,
};

use crate::fixture::{Fixture, MODES, name};

/// A table with two files in each of two partitions.
async fn create_fragmented_table(version: u8, mode: &str) -> Fixture {
    let mut fixture = Fixture::with_mode(version, mode, "PARTITIONED BY (part)").await;
    fixture.append("1,a,10 2,a,20 3,b,30").await;
    fixture.append("4,a,40 5,b,50").await;
    fixture
}

async fn plan_with_defaults(fixture: &Fixture) -> CompactionPlan {
    plan_compaction(&fixture.table, &CompactOptions::default()).await.unwrap()
}

/// Executes each task as a worker process would: from JSON, on a separately loaded table.
async fn execute_through_json(fixture: &Fixture, tasks: &[CompactionTask]) -> Vec<CompactionTaskResult> {
    let mut results = Vec::new();
    for task in tasks {
        let task: CompactionTask = serde_json::from_str(&serde_json::to_string(task).unwrap()).unwrap();
        let table = Catalog::directory(&fixture.warehouse).load_table(&name()).await.unwrap();
        let json = serde_json::to_string(&execute_compaction(&table, &[task]).await.unwrap()).unwrap();
        results.extend(serde_json::from_str::<Vec<CompactionTaskResult>>(&json).unwrap());
    }
    results
}

#[tokio::test]
async fn serialized_tasks_apply_deletes_and_preserve_lineage_and_dropped_columns() {
    const COLUMNS: &str = "id, part, v";
    for (version, mode) in MODES {
        let mut fixture = create_fragmented_table(version, mode).await;
        fixture.delete("id = 2").await;
        fixture.alter("DROP COLUMN v").await;
        let row_ids = fixture.select("id, _row_id").await;
        let plan = plan_with_defaults(&fixture).await;
        let input_counts: Vec<_> = plan.tasks().iter().map(|task| task.input_files().count()).collect();
        assert_eq!(input_counts, [2, 2]);

        let mut results = execute_through_json(&fixture, plan.tasks()).await;
        results.reverse();
        let result = commit_compaction(plan, results).await.unwrap();
        assert_eq!((result.rewritten_files, result.added_files), (4, 2));
        fixture.reload().await;
        assert_eq!(fixture.select("id, _row_id").await, row_ids);
        assert_eq!(fixture.live(DataContentType::PositionDeletes).await.len(), 0);
        fixture.alter("RESTORE COLUMN v").await;
        assert_eq!(fixture.select(COLUMNS).await, "1,a,10 3,b,30 4,a,40 5,b,50");
    }
}

#[tokio::test]
async fn a_worker_with_a_newer_table_version_writes_the_planned_schema_and_spec() {
    let mut fixture = create_fragmented_table(2, "copy-on-write").await;
    let plan = plan_with_defaults(&fixture).await;
    fixture.alter("RENAME COLUMN v TO total").await;
    fixture.alter("ADD PARTITION FIELD id").await;
    fixture.append("6,a,60").await;
    let results = execute_through_json(&fixture, plan.tasks()).await;
    assert!(results.iter().flat_map(CompactionTaskResult::data_files).all(|file| file.spec_id == 0));
    assert_eq!(commit_compaction(plan, results).await.unwrap().added_files, 2);
    assert_eq!(fixture.rows().await, "1,a,10 2,a,20 3,b,30 4,a,40 5,b,50 6,a,60");
}

#[tokio::test]
async fn the_files_and_deletes_of_a_task_without_a_result_are_retained() {
    let mut fixture = create_fragmented_table(2, "merge-on-read").await;
    fixture.append("6,b,60 7,b,70").await;
    fixture.delete("id = 1 OR id = 6").await;
    let plan = plan_with_defaults(&fixture).await;
    let results = execute_through_json(&fixture, &plan.tasks()[..1]).await;
    let result = commit_compaction(plan, results).await.unwrap();
    assert_eq!((result.added_files, result.removed_delete_files), (1, 1));
    fixture.reload().await;
    assert_eq!(fixture.select("id").await, "2 3 4 5 7");
}

#[tokio::test]
async fn a_delete_between_execution_and_commit_skips_the_task_or_fails_the_commit() {
    for (filter, expected_ids, is_committed) in
        [("id = 1", "2 3 4 5", true), ("id = 1 OR id = 3", "2 4 5", false)]
    {
        let mut fixture = create_fragmented_table(2, "merge-on-read").await;
        let plan = plan_with_defaults(&fixture).await;
        let results = execute_through_json(&fixture, plan.tasks()).await;
        fixture.delete(filter).await;
        match commit_compaction(plan, results).await {
            Ok(result) => assert!(is_committed && result.warnings[0].contains("skipped 1 partition")),
            Err(error) => assert!(!is_committed && error.is_conflict(), "{error}"),
        }
        fixture.reload().await;
        assert_eq!(fixture.select("id").await, expected_ids);
        assert_eq!(fixture.orphans().await, Vec::<String>::new());
    }
}

#[tokio::test]
async fn results_that_were_committed_with_another_plan_are_rejected_and_not_deleted() {
    let fixture = create_fragmented_table(2, "copy-on-write").await;
    let first_plan = plan_with_defaults(&fixture).await;
    let second_plan = plan_with_defaults(&fixture).await;
    let results = execute_through_json(&fixture, first_plan.tasks()).await;
    commit_compaction(first_plan, results.clone()).await.unwrap();
    assert!(matches!(
        commit_compaction(second_plan, results).await,
        Err(Error::InvalidCompactionTask { .. })
    ));
    assert_eq!(fixture.rows().await, "1,a,10 2,a,20 3,b,30 4,a,40 5,b,50");
}

#[tokio::test]
async fn two_results_for_one_task_are_rejected() {
    let fixture = create_fragmented_table(2, "copy-on-write").await;
    let plan = plan_with_defaults(&fixture).await;
    let mut results = execute_through_json(&fixture, plan.tasks()).await;
    results.extend(execute_through_json(&fixture, &plan.tasks()[..1]).await);
    let result = commit_compaction(plan, results).await;
    assert!(matches!(result, Err(Error::InvalidCompactionTask { task_index: 0, .. })), "{result:?}");
}

#[tokio::test]
async fn tasks_of_another_table_or_of_different_plans_are_rejected() {
    let fixture = create_fragmented_table(2, "copy-on-write").await;
    let other = create_fragmented_table(2, "copy-on-write").await;
    let plan = plan_with_defaults(&fixture).await;
    let on_other_table = execute_compaction(&other.table, plan.tasks()).await;
    assert!(matches!(on_other_table, Err(Error::InvalidCompactionTask { .. })));
    let mixed_tasks = [plan.tasks(), plan_with_defaults(&fixture).await.tasks()].concat();
    let with_mixed_plans = execute_compaction(&fixture.table, &mixed_tasks).await;
    assert!(matches!(with_mixed_plans, Err(Error::InvalidCompactionTask { .. })));
}
