//! Rewrites that Firn applies to the optimized physical plan.

mod batch_groups;
mod low_cardinality_aggregate;
mod map_stream_exec;

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SplitMetrics};
use datafusion::physical_plan::stream::{BatchSplitStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::{
    ExecutionPlan, StatisticsArgs, StatisticsContext, replace_children_if_necessary,
};
use futures::StreamExt;

use self::map_stream_exec::MapStreamExec;

/// The number of row pairs that a nested loop join evaluates before it yields.
const PAIRS_PER_YIELD: usize = 1 << 24;
/// The assumed row count of a build side without statistics.
const ASSUMED_ROWS: usize = 1 << 14;

/// Substitutes the low-cardinality aggregate, and makes joins yield. DataFusion yields only in scans, and a join can
/// spend hours on one batch, during which the query could not be cancelled.
pub(crate) fn rewrite_physical_plan(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let mut inputs =
        plan.children().into_iter().cloned().map(rewrite_physical_plan).collect::<Result<Vec<_>>>()?;
    if let (Some(join), [_, probe_side]) = (plan.downcast_ref::<NestedLoopJoinExec>(), inputs.as_mut_slice())
    {
        let build_rows = StatisticsContext::new().compute(join.left().as_ref(), &StatisticsArgs::new())?;
        let build_rows = build_rows.num_rows.get_value().copied().unwrap_or(ASSUMED_ROWS);
        *probe_side = split_and_yield(probe_side.clone(), (PAIRS_PER_YIELD / build_rows.max(1)).max(256));
    }
    let plan = replace_children_if_necessary(plan, inputs)?;
    Ok(match plan.downcast_ref::<AggregateExec>() {
        Some(aggregate) if low_cardinality_aggregate::is_applicable(aggregate) => {
            low_cardinality_aggregate::create_exec(aggregate)
        }
        _ if plan.is::<HashJoinExec>() || plan.is::<CrossJoinExec>() => Arc::new(CooperativeExec::new(plan)),
        _ => plan,
    })
}

/// Splits the output of `input` into batches of at most `rows` rows, and yields before each.
fn split_and_yield(input: Arc<dyn ExecutionPlan>, rows: usize) -> Arc<dyn ExecutionPlan> {
    MapStreamExec::create(&input, input.as_ref(), "YieldingSplit".into(), move |batches, _| {
        let schema = batches.schema();
        let batches = split_batches(rows, batches);
        let batches = batches.then(async |batch| {
            tokio::task::yield_now().await;
            batch
        });
        Box::pin(RecordBatchStreamAdapter::new(schema, batches))
    })
}

/// Splits each batch that has more than `rows` rows.
pub(crate) fn split_batches(rows: usize, batches: SendableRecordBatchStream) -> SendableRecordBatchStream {
    Box::pin(BatchSplitStream::new(batches, rows, SplitMetrics::new(&ExecutionPlanMetricsSet::new(), 0)))
}
