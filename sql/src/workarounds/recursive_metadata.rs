//! DataFusion requires both terms of `WITH RECURSIVE` to have the same field metadata, field IDs included.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{Cast, Expr, LogicalPlan, Projection};

/// Casts each column of a recursive term to the field of the query's result. Takes an optimized plan.
pub(crate) fn align_terms(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|plan| {
        let LogicalPlan::RecursiveQuery(mut query) = plan else { return Ok(Transformed::no(plan)) };
        let columns = query.recursive_term.schema().columns().into_iter().zip(query.schema.fields());
        let casts = columns.enumerate().map(|(index, (column, field))| {
            Expr::Cast(Cast::new_from_field(Box::new(column.into()), field.clone())).alias(index.to_string())
        });
        let projection = Projection::try_new(casts.collect(), query.recursive_term)?;
        query.recursive_term = Arc::new(LogicalPlan::Projection(projection));
        Ok(Transformed::yes(LogicalPlan::RecursiveQuery(query)))
    });
    Ok(rewritten?.data)
}
