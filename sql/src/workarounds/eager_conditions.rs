//! DataFusion evaluates the right side of `AND` where the left side is null, even in a filter, which drops that row
//! anyway. So `kind = 'number' AND v::int > 5` fails on a row that has no `kind` and holds text.
//!
//! It ignores an error of the right side where the left side is false, so the left side gets an `IS TRUE`.

use std::mem::take;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, ExprSchemable, LogicalPlan, Operator};

use crate::expressions::map_with_name;
use crate::functions::is_fallible_call;

/// Rewrites each `AND` of a filter or a `WHEN` whose right side can fail. Takes an optimized plan.
pub(crate) fn guard_fallible_conditions(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|plan| {
        if plan.inputs().is_empty() || !has_logical_operator(&plan)? {
            return Ok(Transformed::no(plan));
        }
        let schema = merge_schema(&plan.inputs());
        let names = NamePreserver::new(&plan);
        let is_filter = matches!(plan, LogicalPlan::Filter(_));
        let mut guard = |mut expr: Expr| {
            if is_filter {
                treat_null_as_false(&mut expr, &schema);
            }
            expr.transform_down(|expr| Ok(Transformed::yes(guard_case(expr, &schema))))
        };
        plan.map_expressions(|expr| map_with_name(expr, &names, &mut guard))
    });
    Ok(rewritten?.data)
}

fn has_logical_operator(plan: &LogicalPlan) -> Result<bool> {
    let is_logical =
        |expr: &Expr| Ok(matches!(expr, Expr::BinaryExpr(binary) if binary.op.is_logic_operator()));
    let search = plan.apply_expressions(|expr| {
        Ok(if expr.exists(is_logical)? { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    Ok(search == TreeNodeRecursion::Stop)
}

fn guard_case(mut expr: Expr, schema: &DFSchema) -> Expr {
    if let Expr::Case(Case { expr: None, when_then_expr, .. }) = &mut expr {
        for (condition, _) in when_then_expr {
            treat_null_as_false(condition, schema);
        }
    }
    expr
}

/// Where it only matters whether a condition is true, a null on the left of `AND` decides the row as false does.
fn treat_null_as_false(condition: &mut Expr, schema: &DFSchema) {
    if let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) = condition {
        treat_null_as_false(left, schema);
        treat_null_as_false(right, schema);
        if *op == Operator::And && can_fail(right, schema) {
            **left = take(&mut **left).is_true();
        }
    }
}

/// Whether the expression fails on values that conditions are commonly written to exclude.
fn can_fail(expr: &Expr, schema: &DFSchema) -> bool {
    let is_fallible = |node: &Expr| match node {
        Expr::Cast(cast) => {
            !cast.field.data_type().is_string() && cast.expr.get_type(schema).is_ok_and(|ty| ty.is_string())
        }
        Expr::BinaryExpr(BinaryExpr { op: Operator::Divide | Operator::Modulo, right, .. }) => {
            right.as_literal().is_none()
        }
        Expr::ScalarFunction(call) if call.name() == "divide" || call.name().starts_with("narrow_") => true,
        _ => is_fallible_call(node),
    };
    expr.exists(|node| Ok(is_fallible(node))).unwrap_or(false)
}
