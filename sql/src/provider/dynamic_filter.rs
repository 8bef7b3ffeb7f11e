//! Dynamic filters: conditions on join keys that a join computes at run time, applied to the scan of its probe side.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Schema;
use datafusion::common::Column;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Expr, binary_expr, lit};
use datafusion::physical_expr::expressions::{self as physical, DynamicFilterPhysicalExpr};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};

/// A filter is worth evaluating if it keeps at most one row in this many.
const MIN_REDUCTION_FACTOR: usize = 8;

/// Whether `filter` is a dynamic filter that a scan can apply. Floats are excluded, since DataFusion's bounds and
/// lists distinguish `0.0` from `-0.0`, which its joins match.
pub(super) fn is_supported_dynamic_filter(filter: &Arc<dyn PhysicalExpr>, scanned: &Schema) -> bool {
    let is_supported = |column: &physical::Column| {
        scanned.fields().get(column.index()).is_some_and(|field| {
            field.name() == column.name()
                && !field.data_type().is_floating()
                && !field.data_type().is_nested()
        })
    };
    filter.downcast_ref::<DynamicFilterPhysicalExpr>().is_some()
        && collect_columns(filter).iter().all(is_supported)
}

/// Drops the rows that a join above would drop, so that the operators in between do not process them.
pub(super) struct DynamicFilters(Vec<FilterState>);

struct FilterState {
    filter: Arc<dyn PhysicalExpr>,
    /// The number of batches to skip, with exponential backoff, after the filter was not selective on one.
    batches_to_skip: usize,
    next_backoff: usize,
}

impl DynamicFilters {
    pub(super) fn new(filters: &[Arc<dyn PhysicalExpr>]) -> Self {
        Self(
            filters
                .iter()
                .map(|filter| FilterState { filter: filter.clone(), batches_to_skip: 0, next_backoff: 1 })
                .collect(),
        )
    }

    pub(super) fn apply(&mut self, mut batch: RecordBatch) -> Result<RecordBatch> {
        for state in &mut self.0 {
            if state.batches_to_skip > 0 {
                state.batches_to_skip -= 1;
                continue;
            }
            // Errors are ignored: a key expression may fail on a row that would never reach the join.
            if let Ok(ColumnarValue::Array(kept)) = state.filter.evaluate(&batch)
                && let Some(kept) = kept.as_boolean_opt()
                && kept.true_count() <= kept.len() / MIN_REDUCTION_FACTOR
            {
                batch = filter_record_batch(&batch, kept)?;
                state.next_backoff = 1;
            } else {
                state.batches_to_skip = state.next_backoff;
                state.next_backoff = state.next_backoff.saturating_mul(4);
            }
        }
        Ok(batch)
    }
}

/// Returns the conjuncts of the current value of `filter` as logical expressions. The join checks its keys anyway, so
/// a conjunct that cannot be converted is omitted.
pub(super) fn extract_conditions(filter: &Arc<dyn PhysicalExpr>) -> Vec<Expr> {
    let current = filter.downcast_ref::<DynamicFilterPhysicalExpr>().and_then(|filter| filter.current().ok());
    current.iter().flat_map(split_conjunction).filter_map(to_logical_expr).collect()
}

fn to_logical_expr(expr: &Arc<dyn PhysicalExpr>) -> Option<Expr> {
    if let Some(column) = expr.downcast_ref::<physical::Column>() {
        Some(Column::new_unqualified(column.name()).into())
    } else if let Some(literal) = expr.downcast_ref::<physical::Literal>() {
        Some(lit(literal.value().clone()))
    } else if let Some(predicate) = expr.downcast_ref::<physical::BinaryExpr>() {
        Some(binary_expr(
            to_logical_expr(predicate.left())?,
            *predicate.op(),
            to_logical_expr(predicate.right())?,
        ))
    } else {
        let predicate = expr.downcast_ref::<physical::InListExpr>()?;
        Some(to_logical_expr(predicate.expr())?.in_list(
            predicate.list().iter().map(to_logical_expr).collect::<Option<_>>()?,
            predicate.negated(),
        ))
    }
}
