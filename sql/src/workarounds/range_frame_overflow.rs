//! When the offset of a `RANGE` frame overflows the type of its key, DataFusion extends the frame to the edge of the
//! partition, and so takes in the rows whose key is null.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, Window, WindowFrameBound, WindowFrameUnits, cast,
};

/// Rewrites the calls of each window node. Runs before the offsets of their frames are coerced.
pub(crate) fn exclude_null_keys(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|plan| {
        let LogicalPlan::Window(window) = &plan else { return Ok(Transformed::no(plan)) };
        let calls = window.window_expr.iter().map(|call| rewrite_call(call, window.input.schema()));
        let calls = calls.collect::<Result<Vec<_>>>()?;
        if calls.iter().all(Option::is_none) {
            return Ok(Transformed::no(plan));
        }
        // The calls of one node must have the same keys.
        let mut plan = window.input.as_ref().clone();
        for (call, original) in calls.into_iter().zip(&window.window_expr) {
            let call =
                call.map_or_else(|| original.clone(), |call| call.alias(original.schema_name().to_string()));
            plan = LogicalPlan::Window(Window::try_new(vec![call], Arc::new(plan))?);
        }
        Ok(Transformed::yes(plan))
    });
    Ok(rewritten?.data)
}

/// Widens a decimal key, whose type must hold the offset. Else gives null keys a partition of their own if the frame is
/// bounded, and so cannot reach them. Else widens an integer key so that no offset overflows it.
fn rewrite_call(original: &Expr, schema: &DFSchema) -> Result<Option<Expr>> {
    let Expr::WindowFunction(mut call) = original.clone().unalias() else { return Ok(None) };
    let frame = &call.params.window_frame;
    let [key] = call.params.order_by.as_mut_slice() else { return Ok(None) };
    if frame.units != WindowFrameUnits::Range || frame.free_range() {
        return Ok(None);
    }
    if let DataType::Decimal128(..38, scale) = key.expr.get_type(schema)? {
        key.expr = cast(key.expr.clone(), DataType::Decimal128(38, scale));
    } else if !key.expr.nullable(schema)? {
        return Ok(None);
    } else if ![&frame.start_bound, &frame.end_bound].into_iter().any(WindowFrameBound::is_unbounded) {
        call.params.partition_by.push(key.expr.clone().is_null());
    } else if key.expr.get_type(schema)?.is_integer() {
        key.expr = cast(key.expr.clone(), DataType::Decimal128(38, 0));
    } else {
        return Ok(None);
    }
    Ok(Some(Expr::WindowFunction(call)))
}
