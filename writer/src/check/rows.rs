//! Checks the rows of each data file against its manifest entry.

use std::sync::Arc;

use firn_io::StoredTable;
use firn_reader::{Scan, ScanPlan, ScanTask};
use firn_spec::{At, RefKind, Schema, TableMetadata, partitions_may_match};
use foldhash::HashSet;
use futures::{StreamExt, TryStreamExt, stream};

use super::metrics::build_metric_checks;
use super::{CheckReport, Problem};
use crate::data::Partitioner;
use crate::scheduler::worker_count;
use crate::{Error, Result};

pub(super) async fn check_rows(table: &StoredTable, report: &mut CheckReport) -> Result<()> {
    let mut checked_paths: HashSet<String> =
        report.problems.iter().filter_map(|problem| problem.file.clone()).collect();
    // Each file is read once. Branches come first, so that it is read with the current schema if possible.
    let mut names: Vec<_> = table.metadata.refs().keys().cloned().collect();
    names.sort_by_key(|name| table.metadata.refs()[name].kind == RefKind::Tag);
    for name in names {
        let schema = table.metadata.version_at(&At::Ref(name.clone()))?.schema;
        let plan = match Scan::new(table).at(At::Ref(name.clone())).with_all_metrics().plan().await {
            Ok(plan) => plan,
            Err(error) => {
                report.problems.push(Problem {
                    kind: "unreadable-ref",
                    message: format!("{name}: {error}"),
                    file: None,
                });
                continue;
            }
        };
        let tasks: Vec<_> = plan
            .tasks()
            .iter()
            .filter(|task| checked_paths.insert(task.file.path.clone()))
            .cloned()
            .collect();
        let metadata = table.metadata.clone();
        let spawn =
            move |task| tokio::spawn(check_file(metadata.clone(), schema.clone(), plan.clone(), task));
        let mut checked = stream::iter(tasks).map(spawn).buffer_unordered(worker_count()).boxed();
        while let Some((row_count, problems)) = checked.try_next().await? {
            report.rows += row_count;
            report.problems.extend(problems);
        }
    }
    Ok(())
}

async fn check_file(
    metadata: Arc<TableMetadata>,
    schema: Arc<Schema>,
    plan: ScanPlan,
    task: ScanTask,
) -> (u64, Vec<Problem>) {
    let path = task.file.path.clone();
    let record_count = u64::try_from(task.file.record_count).ok();
    let has_deletes = !task.deletes.is_empty();
    let mut checks = build_metric_checks(&schema, &task.file);
    // A spec with a dropped source column or an unknown transform is not used for pruning, so it is not checked.
    let mut partitioner =
        metadata.spec(task.file.spec_id).ok().and_then(|spec| Partitioner::new(spec, &schema).ok());
    let partition = task.file.partition.clone();
    let mut row_count = 0;
    let mut problems = Vec::new();
    let read = async {
        let mut batches = plan.with_tasks(vec![task]).stream();
        while let Some(batch) = batches.try_next().await? {
            row_count += batch.num_rows() as u64;
            let partitioned =
                partitioner.as_ref().map(|partitioner| partitioner.partition_batch(&batch)).transpose()?;
            if partitioned.is_some_and(|rows| {
                rows.ranges.iter().any(|(actual, _)| !partitions_may_match(actual, &partition))
            }) {
                problems.push(Problem::in_file(
                    "wrong-partition",
                    &path,
                    "it has a row of another partition",
                ));
                partitioner = None;
            }
            for check in std::mem::take(&mut checks) {
                match check.is_violated_by(&schema, &batch)? {
                    true => problems.push(Problem::in_file(check.kind, &path, check.message)),
                    false => checks.push(check),
                }
            }
        }
        Ok::<_, Error>(())
    };
    match (read.await, record_count) {
        (Err(Error::Reader(firn_reader::Error::InFile { path, cause })), _) => {
            problems.push(Problem::in_file("unreadable-file", &path, cause.to_string()));
        }
        (Err(error), _) => problems.push(Problem::in_file("unreadable-file", &path, error.to_string())),
        (Ok(()), Some(record_count))
            if row_count > record_count || (row_count < record_count && !has_deletes) =>
        {
            problems.push(Problem::in_file(
                "wrong-count",
                &path,
                format!("it has {row_count} rows, and its manifest says {record_count}"),
            ));
        }
        _ => {}
    }
    (row_count, problems)
}
