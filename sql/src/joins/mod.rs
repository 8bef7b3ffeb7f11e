//! Join ordering and build side selection. DataFusion would keep the order in which the query lists its tables.

mod cardinality;
mod join_graph;

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Join, LogicalPlan, Projection};
use datafusion::optimizer::Optimizer;
use datafusion::optimizer::optimize_projections::OptimizeProjections;

use self::cardinality::Cardinality;
use self::join_graph::JoinGraph;
use crate::Result;
use crate::error::external;
use crate::statement_context::StatementContext;
use crate::workarounds::functional_dependencies;

/// Reorders the joins of an optimized `plan`.
pub(crate) fn reorder_joins(context: &StatementContext, plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut keys = HashSet::new();
    let mut has_joins = false;
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::Join(join) = node {
            has_joins = true;
            keys.extend(
                join.on
                    .iter()
                    .flat_map(|(left, right)| [left, right])
                    .filter_map(|key| key.try_as_col().cloned()),
            );
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    if !has_joins {
        return Ok(plan);
    }
    let (plan, _) = JoinPlanner { context, keys }.plan(plan)?;
    let rules = functional_dependencies::add_corrections(vec![Arc::new(OptimizeProjections::new())]);
    Ok(Optimizer::with_rules(rules).optimize(plan, context.state().as_ref(), |_, _| {})?)
}

struct JoinPlanner<'a> {
    context: &'a StatementContext,
    /// The columns that any join compares.
    keys: HashSet<Column>,
}

impl JoinPlanner<'_> {
    fn plan(&self, plan: LogicalPlan) -> Result<(LogicalPlan, Cardinality)> {
        if let Some(graph) = JoinGraph::from_plan(&plan) {
            let (joined, estimate) = graph.join(|input| self.plan(input))?;
            return Ok((restore_column_order(joined, &plan)?, estimate));
        }
        let mut inputs = Vec::new();
        let plan = plan.map_children(|input| {
            let (input, estimate) = self.plan(input).map_err(external)?;
            inputs.push(estimate);
            Ok(Transformed::yes(input))
        })?;
        let in_subquery = |subquery| Ok(Transformed::yes(self.plan(subquery).map_err(external)?.0));
        let plan = plan.data.map_subqueries(in_subquery)?.data;
        let plan = match (&plan, inputs.as_slice()) {
            (LogicalPlan::TableScan(scan), _) => {
                return Ok((plan.clone(), Cardinality::from_scan(self.context, scan, &self.keys)?));
            }
            (LogicalPlan::Join(join), [left, right]) if left.rows > right.rows && !join.null_aware => {
                inputs.reverse();
                let swapped = swap_sides(join.clone())?;
                return Ok((
                    restore_column_order(swapped.clone(), &plan)?,
                    Cardinality::from_node(&swapped, inputs),
                ));
            }
            _ => plan,
        };
        let estimate = Cardinality::from_node(&plan, inputs);
        Ok((plan, estimate))
    }
}

/// Swaps the build and probe sides of a join.
fn swap_sides(
    Join { left, right, on, filter, join_type, join_constraint, null_equality, .. }: Join,
) -> Result<LogicalPlan> {
    let on = on.into_iter().map(|(left, right)| (right, left)).collect();
    Ok(LogicalPlan::Join(Join::try_new(
        right,
        left,
        on,
        filter,
        join_type.swap(),
        join_constraint,
        null_equality,
        false,
    )?))
}

fn restore_column_order(plan: LogicalPlan, original: &LogicalPlan) -> Result<LogicalPlan> {
    let columns = original.schema().columns().into_iter().map(Into::into).collect();
    Ok(LogicalPlan::Projection(Projection::try_new(columns, Arc::new(plan))?))
}
