//! Applies the workarounds for defects in DataFusion's built-in functions.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawScalarExpr};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::SessionContext;

use super::{list_arithmetic, map_entries, nested_extremes, unbounded_lengths};

pub(crate) fn register_workarounds(context: &SessionContext) {
    context.register_udf(map_entries::create_function());
    context.add_analyzer_rule(Arc::new(BuiltInCalls));
    // Registering an expression planner cannot fail.
    let _ = context.state_ref().write().register_expr_planner(Arc::new(BuiltInCalls));
}

#[derive(Debug)]
struct BuiltInCalls;

impl AnalyzerRule for BuiltInCalls {
    fn name(&self) -> &str {
        "check_built_in_calls"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.apply_with_subqueries(|node| {
            let schema = merge_schema(&node.inputs());
            node.apply_expressions(|expr| {
                expr.apply(|expr| {
                    nested_extremes::check_call(expr, &schema)?;
                    Ok(TreeNodeRecursion::Continue)
                })
            })
        })?;
        Ok(plan)
    }
}

impl ExprPlanner for BuiltInCalls {
    fn plan_scalar(
        &self,
        mut call: RawScalarExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawScalarExpr>> {
        list_arithmetic::normalize_arguments(&mut call, schema)?;
        unbounded_lengths::limit_length(&mut call);
        Ok(PlannerResult::Original(call))
    }
}
