//! Coerces the column types of a `UNION` during planning, so that the expressions above it are planned for the final
//! types.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlan, Union};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use sqlparser::ast::TableFactor;

use crate::analyzer::unify_inputs;

/// Coerces the unions in each subquery and `WITH` query of `FROM` as soon as it is planned.
#[derive(Debug)]
pub(super) struct CoerceUnions;

impl RelationPlanner for CoerceUnions {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        // Without its alias, the relation passes through this planner on the nested call.
        let alias = match &mut relation {
            TableFactor::Derived { alias, .. } | TableFactor::Table { alias, .. } => alias.take(),
            _ => None,
        };
        if alias.is_none() {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        }
        let plan = coerce_unions(context.plan(relation)?)?;
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias))))
    }
}

fn coerce_unions(plan: LogicalPlan) -> Result<LogicalPlan> {
    if !plan.exists(|node| Ok(matches!(node, LogicalPlan::Union(union) if has_mixed_types(union))))? {
        return Ok(plan);
    }
    let coerced = plan.transform_up(|node| {
        let LogicalPlan::Union(mut union) = node else {
            return node.recompute_schema().map(Transformed::yes);
        };
        // Only the schema changes here. The analyzer adds the casts, so that rollout checks do not mistake them for
        // the user's.
        if let LogicalPlan::Union(unified) = unify_inputs(LogicalPlan::Union(union.clone()))? {
            union.schema = TypeCoercionRewriter::coerce_union(unified)?.schema().clone();
        }
        Ok(Transformed::yes(LogicalPlan::Union(union)))
    });
    Ok(coerced?.data)
}

fn has_mixed_types(union: &Union) -> bool {
    union.inputs.iter().any(|input| {
        let mut fields = input.schema().fields().iter().zip(union.schema.fields());
        fields.any(|(field, result)| !field.data_type().equals_datatype(result.data_type()))
    })
}
