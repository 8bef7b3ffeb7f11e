//! The commit phase of a compaction.

use std::sync::Arc;

use firn_catalog::Table;
use firn_reader::{Scan, ScanPlan, ScanTask};
use firn_spec::{At, DataContentType, DataFile, FieldId, Operation, Predicate, Warning, WarningKind};
use foldhash::{HashMap, HashSet};
use futures::TryStreamExt;

use super::execute::check_plan_id;
use super::plan::{PlannedSnapshot, start_transaction};
use super::{CompactResult, CompactionPlan, CompactionTaskResult};
use crate::data::get_format_warning;
use crate::dropped_columns::{build_discard_warning, collect_subtree_ids, has_value_in_entry};
use crate::maintain::{dropped_values, format_count};
use crate::manifests::{self, MetricsProjection};
use crate::transaction::{ReadSet, SnapshotProducer};
use crate::uncommitted_files::UncommittedFiles;
use crate::{Error, Result, Transaction};

/// The input files of a task, and the files that replace them.
struct RewrittenGroup {
    inputs: Arc<[ScanTask]>,
    outputs: Vec<DataFile>,
}

/// Replaces the input files of each task in `results` with its new files, in one commit.
///
/// The files of a task without a result stay as they are. The commit is validated against every commit since the
/// planned version. A task whose input files were concurrently removed or given position deletes is skipped with a
/// warning, unless that leaves no task. If the plan is a dry run, this returns the expected result.
///
/// This takes ownership of the files in `results`: it deletes them if their task is skipped or the commit
/// definitely fails, as [`Transaction::commit`] does.
///
/// # Errors
/// [`Error::InvalidCompactionTask`] if a result belongs to another plan or two belong to one task; no file is then
/// deleted. Otherwise as for [`Transaction::commit`].
#[tracing::instrument(level = "debug", skip_all, fields(result_count = results.len()))]
pub async fn commit_compaction(
    plan: CompactionPlan,
    results: Vec<CompactionTaskResult>,
) -> Result<CompactResult> {
    let mut groups = match_results(&plan, results)?;
    let CompactionPlan { table, options, snapshot, .. } = plan;
    let mut result = CompactResult { dry_run: options.dry_run, ..CompactResult::default() };
    let Some(snapshot) = snapshot else { return Ok(result) };
    let mut transaction = start_transaction(&table, &options);
    let mut producer = transaction.new_snapshot(Operation::Replace)?;
    if options.dry_run {
        for inputs in &snapshot.file_groups {
            groups.push(RewrittenGroup { inputs: inputs.clone(), outputs: Vec::new() });
        }
    } else if !groups.is_empty() {
        for group in &groups {
            producer.files.track_files(&group.outputs);
        }
        producer.warnings.extend(get_format_warning(table.metadata()));
        groups = skip_conflicting_groups(&table, &mut producer, groups).await?;
    }

    let mut input_files = Vec::new();
    let change = &mut producer.change;
    for group in groups {
        input_files.extend(group.inputs.iter().map(|task| task.file.clone()));
        change.added.extend(group.outputs);
    }
    change.removed = input_files.iter().map(|file| file.path.clone()).collect();
    change.dangling_deletes = find_dangling_deletes(&snapshot, &change.removed);
    change.data_sequence_number = Some(snapshot.sequence_number);
    change.manifest_rewrite.merge = !change.is_empty() || snapshot.has_many_small_manifests;
    result.rewritten_files = input_files.len();
    result.rewritten_bytes = sum_file_sizes(&input_files);
    result.added_files = change.added.len();
    result.added_bytes = sum_file_sizes(&change.added);
    result.removed_delete_files = change.dangling_deletes.len();
    let read_set = ReadSet::new(Predicate::Never, &input_files);
    if !options.purge_dropped {
        result.warnings.extend(build_discard_warning(table.stored(), input_files).await?);
    }
    if options.dry_run {
        return Ok(result);
    }

    transaction.add_snapshot(producer, Some(read_set)).await?;
    purge_manifests(&mut transaction, &snapshot.purged_field_ids).await?;
    let committed = transaction.commit().await?;
    result.snapshot_id = committed.snapshot_id;
    result.warnings.extend(committed.warnings);
    if options.purge_dropped {
        for column in dropped_values(committed.table.stored()).await? {
            if !column.holders.is_empty() {
                result.warnings.push(Warning::new(WarningKind::DroppedColumn, column.to_string()));
            }
        }
    }
    Ok(result)
}

fn sum_file_sizes(files: &[DataFile]) -> i64 {
    files.iter().map(|file| file.file_size_in_bytes).fold(0, i64::saturating_add)
}

/// Pairs each result with the input files of its task, in task order.
fn match_results(
    plan: &CompactionPlan,
    mut results: Vec<CompactionTaskResult>,
) -> Result<Vec<RewrittenGroup>> {
    results.sort_by_key(|result| result.task_index);
    let mut groups = Vec::with_capacity(results.len());
    let mut previous_index = None;
    for CompactionTaskResult { plan_id, task_index, data_files } in results {
        check_plan_id(task_index, plan_id, plan.id)?;
        let Some(task) = plan.tasks.get(task_index) else {
            let reason = format!("the plan has {}", format_count(plan.tasks.len(), "task"));
            return Err(Error::InvalidCompactionTask { task_index, reason });
        };
        if previous_index.replace(task_index) == Some(task_index) {
            let reason = "it has more than one result, expected at most one".into();
            return Err(Error::InvalidCompactionTask { task_index, reason });
        }
        groups.push(RewrittenGroup { inputs: task.files.clone(), outputs: data_files });
    }
    Ok(groups)
}

/// Removes the groups whose input files were concurrently changed, and deletes their output files.
///
/// This only prevents one conflict from failing all groups. Correctness relies on the validation in the commit.
async fn skip_conflicting_groups(
    table: &Table,
    producer: &mut SnapshotProducer,
    groups: Vec<RewrittenGroup>,
) -> Result<Vec<RewrittenGroup>> {
    if groups.len() < 2 {
        return Ok(groups);
    }
    let Some(latest_scan) = plan_if_branch_moved(table, &producer.at).await? else { return Ok(groups) };
    let deletes_by_path: HashMap<_, _> =
        latest_scan.tasks().iter().map(|task| (&task.file.path, collect_position_deletes(task))).collect();
    let is_unchanged =
        |task: &ScanTask| deletes_by_path.get(&task.file.path) == Some(&collect_position_deletes(task));
    let (unchanged, conflicting): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|group| group.inputs.iter().all(is_unchanged));
    if unchanged.is_empty() {
        // The commit fails validation, with an error that describes the conflict.
        return Ok(conflicting);
    }
    if !conflicting.is_empty() {
        let discarded_files = UncommittedFiles::new(table.storage());
        producer.files.release();
        unchanged.iter().for_each(|group| producer.files.track_files(&group.outputs));
        conflicting.iter().for_each(|group| discarded_files.track_files(&group.outputs));
        discarded_files.delete_all().await;
        let partitions = format_count(conflicting.len(), "partition");
        let message = format!("skipped {partitions} that another writer changed meanwhile; run it again");
        producer.warnings.push(Warning::new(WarningKind::Conflict, message));
    }
    Ok(unchanged)
}

/// Plans a scan of the latest head of the branch `at`, if that differs from its head in `table`.
async fn plan_if_branch_moved(table: &Table, at: &At) -> Result<Option<ScanPlan>> {
    let latest = table.reload().await?;
    let get_head_id = |table: &Table| Some(table.metadata().version_at(at).ok()?.snapshot?.snapshot_id);
    let latest_head_id = get_head_id(&latest);
    if latest_head_id.is_none() || latest_head_id == get_head_id(table) {
        return Ok(None);
    }
    // A concurrent expiry may have deleted its manifests. The commit handles that by reloading.
    Ok(Scan::new(latest.stored()).at(at.clone()).plan().await.ok())
}

/// The path and content offset of each position delete of `task`. Unlike equality deletes, they do not apply to
/// the rewritten files.
fn collect_position_deletes(task: &ScanTask) -> HashSet<(&str, Option<i64>)> {
    let files = task.deletes.iter().map(|entry| &entry.file);
    let files = files.filter(|file| file.content == DataContentType::PositionDeletes);
    files.map(|file| (file.path.as_str(), file.content_offset)).collect()
}

/// The path and content offset of each delete file that applies to no data file outside `removed_paths`.
fn find_dangling_deletes(
    snapshot: &PlannedSnapshot,
    removed_paths: &HashSet<String>,
) -> HashSet<(String, Option<i64>)> {
    let remaining_tasks =
        snapshot.scan.tasks().iter().filter(|task| !removed_paths.contains(&task.file.path));
    let applied: HashSet<_> = remaining_tasks
        .flat_map(|task| &task.deletes)
        .map(|entry| (&entry.file.path, entry.file.content_offset))
        .collect();
    let delete_files = snapshot.delete_entries.iter().map(|entry| &entry.file);
    let dangling = delete_files.filter(|file| !applied.contains(&(&file.path, file.content_offset)));
    dangling.map(|file| (file.path.clone(), file.content_offset)).collect()
}

/// Stages a snapshot whose manifests contain no bound or partition value of `purged_field_ids`, if any does.
///
/// It is separate from the rewrite, because the conflict validation of other writers needs the rewrite's `DELETED`
/// entries, including their partition values.
async fn purge_manifests(transaction: &mut Transaction, purged_field_ids: &[FieldId]) -> Result<()> {
    if purged_field_ids.is_empty() {
        return Ok(());
    }
    let table = transaction.stored().clone();
    let Some(head) = table.metadata.version_at(&transaction.at())?.snapshot else { return Ok(()) };
    let ids: HashSet<_> =
        purged_field_ids.iter().flat_map(|id| collect_subtree_ids(&table.metadata, *id)).collect();
    let metrics = MetricsProjection::Of(ids.iter().copied().collect());
    let manifest_entries = manifests::read_entries(&table, table.manifests(&head).await?, metrics);
    let has_values = manifest_entries.try_any(|(_, entries)| {
        std::future::ready(entries.iter().any(|entry| has_value_in_entry(&table.metadata, &entry.file, &ids)))
    });
    if has_values.await? {
        let mut producer = transaction.new_snapshot(Operation::Replace)?;
        producer.change.manifest_rewrite.purged_field_ids = Some(ids.into_iter().collect());
        transaction.add_snapshot(producer, None).await?;
    }
    Ok(())
}
