//! A partial aggregate for batches with few groups.
//!
//! Each batch is aggregated independently, with no hash table across batches, and `sum`, `avg` and `count` share
//! their work. At the first batch with many groups, the partition falls back to DataFusion's `AggregateExec`.

use std::fmt::{self, Debug, Formatter};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Decimal128Type, SchemaRef};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream as Batches, TaskContext};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::aggregates::order::GroupClusteringMode;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::stream::{EmptyRecordBatchStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, displayable, replace_children_if_necessary};
use futures::{StreamExt, TryStreamExt, stream};

use super::batch_groups::BatchGroups;
use super::map_stream_exec::MapStreamExec;

/// The functions whose state is small enough to emit once per batch.
const FUNCTIONS: [&str; 5] = ["sum", "avg", "count", "min", "max"];

pub(super) fn is_applicable(aggregate: &AggregateExec) -> bool {
    let is_simple = |call: &Arc<AggregateFunctionExpr>| {
        FUNCTIONS.contains(&call.fun().name())
            && !call.is_distinct()
            && call.order_bys().is_empty()
            && call.expressions().len() == 1
            && call.groups_accumulator_supported()
    };
    let keys = aggregate.group_expr();
    *aggregate.mode() == AggregateMode::Partial
        && matches!(aggregate.group_clustering_mode(), GroupClusteringMode::None)
        && aggregate.limit_options().is_none()
        && keys.is_single()
        && !keys.is_empty()
        && aggregate.filter_expr().iter().all(Option::is_none)
        && aggregate.aggr_expr().iter().all(is_simple)
}

pub(super) fn create_exec(aggregate: &AggregateExec) -> Arc<dyn ExecutionPlan> {
    let label =
        displayable(aggregate).one_line().to_string().replacen("AggregateExec", "LowCardinalityAggregate", 1);
    let fallback = Arc::new(aggregate.clone());
    MapStreamExec::create(aggregate.input(), aggregate, label.trim_end().into(), move |input, context| {
        let state = PartitionState { fallback: fallback.clone(), batches: input, context: Some(context) };
        Box::pin(RecordBatchStreamAdapter::new(
            fallback.schema(),
            stream::try_unfold(state, PartitionState::next),
        ))
    })
}

struct PartitionState {
    fallback: Arc<AggregateExec>,
    /// The input stream or, once `context` is `None`, the output of the fallback aggregate.
    batches: Batches,
    context: Option<Arc<TaskContext>>,
}

impl PartitionState {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        while let Some(batch) = self.batches.try_next().await? {
            let Some(context) = self.context.clone() else { return Ok(Some((batch, self))) };
            if batch.num_rows() == 0 {
                continue;
            }
            if let Some(states) = aggregate_batch(&self.fallback, &batch)? {
                return Ok(Some((states, self)));
            }
            let schema = self.batches.schema();
            let rest =
                RecordBatchStreamAdapter::new(schema.clone(), stream::iter([Ok(batch)]).chain(self.batches));
            let rest = Arc::new(RemainingInput(schema.clone(), Mutex::new(Some(Box::pin(rest)))));
            let input = Arc::new(StreamingTableExec::try_new(schema, vec![rest], None, [], false, None)?);
            self.batches =
                replace_children_if_necessary(self.fallback.clone(), vec![input])?.execute(0, context)?;
            self.context = None;
        }
        Ok(None)
    }
}

/// Returns the group keys and partial states of `batch`, or `None` if it has too many groups.
fn aggregate_batch(aggregate: &AggregateExec, batch: &RecordBatch) -> Result<Option<RecordBatch>> {
    let values_of = |expr: &Arc<dyn PhysicalExpr>| expr.evaluate(batch)?.into_array(batch.num_rows());
    let keys = aggregate.group_expr().expr().iter().map(|(key, _)| values_of(key));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    let Some(groups) = BatchGroups::from_keys(&keys, batch.num_rows()) else { return Ok(None) };
    let first_rows = UInt64Array::from(groups.first_rows.clone());
    let sizes = Int64Array::from(groups.count_rows());
    let mut columns = keys.iter().map(|key| take(key, &first_rows, None)).collect::<Result<Vec<_>, _>>()?;

    let schema = aggregate.schema();
    let mut summed: Vec<(Arc<dyn PhysicalExpr>, ArrayRef)> = Vec::new();
    let mut group_of_row: Option<Vec<usize>> = None;
    for call in aggregate.aggr_expr() {
        let name = call.fun().name();
        let operand = call.expressions().swap_remove(0);
        let values = values_of(&operand)?;
        let has_no_nulls = values.logical_null_count() == 0;
        let mut totals = |column: usize| {
            if !summed.iter().any(|(other, _)| other.eq(&operand)) {
                summed.push((operand.clone(), groups.totals(&values)?));
            }
            let (_, totals) = summed.iter().find(|(other, _)| other.eq(&operand))?;
            as_state(totals, schema.field(column).data_type())
        };
        match name {
            "count" if has_no_nulls => columns.push(Arc::new(sizes.clone())),
            "sum" if has_no_nulls && let Some(totals) = totals(columns.len()) => columns.push(totals),
            "avg" if has_no_nulls && let Some(totals) = totals(columns.len() + 1) => {
                let counts: UInt64Array = sizes.unary(i64::cast_unsigned);
                columns.extend([Arc::new(counts), totals]);
            }
            _ => {
                let rows = group_of_row
                    .get_or_insert_with(|| groups.group_ids.iter().map(|id| (*id).into()).collect());
                let mut accumulator = call.create_groups_accumulator()?;
                accumulator.update_batch(&[values], rows, None, sizes.len())?;
                columns.extend(accumulator.state(EmitTo::All)?);
            }
        }
    }
    Ok(Some(RecordBatch::try_new(schema, columns)?))
}

fn as_state(totals: &ArrayRef, state: &DataType) -> Option<ArrayRef> {
    match (totals.as_primitive_opt::<Decimal128Type>(), state) {
        (Some(totals), DataType::Decimal128(..)) => {
            Some(Arc::new(totals.clone().with_data_type(state.clone())))
        }
        _ => (totals.data_type() == state).then(|| totals.clone()),
    }
}

/// The unconsumed input of a partition, as the source of the fallback aggregate.
struct RemainingInput(SchemaRef, Mutex<Option<Batches>>);

impl PartitionStream for RemainingInput {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _: Arc<TaskContext>) -> Batches {
        let rest = self.1.lock().unwrap_or_else(PoisonError::into_inner).take();
        rest.unwrap_or_else(|| Box::pin(EmptyRecordBatchStream::new(self.0.clone())))
    }
}

impl Debug for RemainingInput {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("RemainingInput")
    }
}
