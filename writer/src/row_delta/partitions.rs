//! Finds the rows that belong to partitions of the current spec, regardless of the spec they were written with.

use std::cmp::Ordering;

use arrow::array::BooleanArray;
use arrow::compute::filter_record_batch;
use firn_reader::{Scan, ScanTask};
use firn_spec::{
    ColumnStatistics, Condition, LeafPredicate, Op, Operand, Partition, PartitionField, PartitionStatistics,
    Predicate, Schema, Statistics, TableMetadata, Value,
};
use foldhash::HashSet;
use futures::TryStreamExt;

use super::apply_deletes::DeletePlanner;
use super::delete_positions::position_fields;
use crate::Result;
use crate::data::Partitioner;
use crate::transaction::SnapshotProducer;

type Partitions = HashSet<(i32, Partition)>;

/// A predicate that matches a superset of the rows of `partitions`.
pub(super) fn build_covering_predicate(metadata: &TableMetadata, partitions: &Partitions) -> Predicate {
    let spec = metadata.default_spec();
    let schema = metadata.current_schema();
    let build_range_predicate = |field: &PartitionField| {
        let source = schema.field(field.source_id).filter(|source| !source.ty.is_floating())?;
        let under_optional = schema.parent(source.id).is_some();
        let operand = Operand { field_id: source.id, ty: source.ty.clone(), variant: None, under_optional };
        let get_statistics = |(_, values): &(i32, Partition)| {
            PartitionStatistics::from_partition(spec, values).column(&operand)
        };
        let statistics: Vec<ColumnStatistics> = partitions.iter().map(get_statistics).collect();
        let build_predicate =
            |condition| Predicate::from(LeafPredicate { operand: operand.clone(), condition });
        let build_bound = |op, get_bound: fn(&ColumnStatistics) -> Option<Value>, direction| {
            let bounds: Option<Vec<_>> =
                statistics.iter().filter(|column| column.may_have_value).map(get_bound).collect();
            let extreme = bounds?
                .into_iter()
                .reduce(|left, right| if right.sql_cmp(&left) == Some(direction) { right } else { left });
            Some(extreme.map_or(Predicate::Never, |value| build_predicate(Condition::Compare(op, value))))
        };
        let lower = build_bound(Op::GtEq, |column| column.lower.clone(), Ordering::Less);
        let upper = build_bound(Op::LtEq, |column| column.upper.clone(), Ordering::Greater);
        let nulls =
            statistics.iter().any(|column| column.may_have_null).then(|| build_predicate(Condition::IsNull));
        Some(Predicate::or(nulls.into_iter().chain([Predicate::and(lower.into_iter().chain(upper))])))
    };
    Predicate::and(spec.fields.iter().filter_map(build_range_predicate))
}

/// Adds the rows of `partitions` to `planner`, restricts its plan to the files that may have such rows, and returns
/// their count.
pub(super) async fn delete_partition_rows(
    planner: &mut DeletePlanner,
    producer: &SnapshotProducer,
    partitions: &Partitions,
) -> Result<u64> {
    let metadata = &producer.table.metadata;
    let spec = metadata.default_spec();
    let schema = metadata.current_schema();
    // If a file's partition value is erased, its partition can only be computed from its rows.
    let is_current = |task: &ScanTask| {
        (task.file.spec_id == spec.spec_id && !task.file.has_erased_partition()) || spec.is_unpartitioned()
    };
    let is_replaced = |task: &ScanTask| {
        spec.is_unpartitioned() || partitions.contains(&(spec.spec_id, task.file.partition.clone()))
    };
    let relevant = planner.plan.tasks().iter().filter(|task| !is_current(task) || is_replaced(task));
    planner.plan = planner.plan.with_tasks(relevant.cloned().collect());
    let current_tasks: Vec<_> =
        planner.plan.tasks().iter().filter(|task| is_current(task)).cloned().collect();
    let has_older_files = current_tasks.len() < planner.plan.tasks().len();
    let mut row_count = planner.deletes.add_files(&planner.plan, current_tasks).await?;
    if !has_older_files {
        return Ok(row_count);
    }

    let sources = schema.select(&spec.fields.iter().map(|field| field.source_id).collect::<Vec<_>>());
    let projection = Schema::new([position_fields(), sources.fields().to_vec()].concat());
    let partitioner = Partitioner::new(spec, &projection)?;
    let scan = Scan::new(&producer.table).at(producer.at.clone()).project(projection);
    let plan = scan.predicate(build_covering_predicate(metadata, partitions)).unordered().plan().await?;
    let mut batches =
        plan.with_tasks(plan.tasks().iter().filter(|task| !is_current(task)).cloned().collect()).stream();
    while let Some(batch) = batches.try_next().await? {
        let partitioned = partitioner.partition_batch(&batch)?;
        let mut is_deleted = vec![false; batch.num_rows()];
        for (partition, range) in partitioned.ranges {
            if partitions.contains(&(spec.spec_id, partition)) {
                for index in range {
                    let row = partitioned.order.as_ref().map_or(index, |order| order[index] as usize);
                    is_deleted[row] = true;
                }
            }
        }
        row_count +=
            planner.deletes.add_batch(&filter_record_batch(&batch, &BooleanArray::from(is_deleted))?)?;
    }
    Ok(row_count)
}
