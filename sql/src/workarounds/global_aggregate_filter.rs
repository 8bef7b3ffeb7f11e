//! DataFusion moves a predicate that has no column, such as `HAVING (SELECT ...) > 100`, below an aggregate. If that
//! aggregate has an empty grouping set, it returns a row even for no input, and so the predicate is lost.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Limit, LogicalPlan, lit};

/// Puts a limit that drops no row above each such aggregate, since no predicate moves through a limit.
pub(crate) fn add_barriers(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|plan| {
        let LogicalPlan::Aggregate(aggregate) = &plan else { return Ok(Transformed::no(plan)) };
        let max_rows = match aggregate.group_expr.as_slice() {
            [] => 1,
            [Expr::GroupingSet(_)] => i64::MAX,
            _ => return Ok(Transformed::no(plan)),
        };
        let barrier = Limit { skip: None, fetch: Some(Box::new(lit(max_rows))), input: Arc::new(plan) };
        Ok(Transformed::yes(LogicalPlan::Limit(barrier)))
    });
    Ok(rewritten?.data)
}
