//! DataFusion names an aggregate call, a window call or a group key after its text, but leaves out casts, parentheses
//! and the bodies of subqueries. `count(ts)` and `count(CAST(ts AS DATE))` then collide, and the statement fails.
//!
//! While a query is planned, those operands carry an alias that says what the name omits.

use std::hash::{DefaultHasher, Hash, Hasher};

use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::expressions::map_with_name;

/// Names a cast, given the SQL name of its type.
pub(crate) fn name_cast(cast: Expr, type_name: &str) -> Expr {
    let keyword = if matches!(cast, Expr::TryCast(_)) { "TRY_CAST" } else { "CAST" };
    let name = format!("{keyword}({} AS {type_name})", cast.schema_name());
    cast.alias(name)
}

pub(crate) fn name_parenthesized(operand: Expr) -> Expr {
    let name = format!("({})", operand.schema_name());
    operand.alias(name)
}

pub(crate) fn name_subquery(subquery: Expr) -> Expr {
    let mut hasher = DefaultHasher::new();
    subquery.hash(&mut hasher);
    subquery.alias(format!("subquery {:x}", hasher.finish()))
}

/// Removes the aliases from a finished plan, but keeps the names that they gave to columns.
pub(crate) fn remove_aliases(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut remove = |expr: Expr| match expr {
        Expr::Alias(_) => expr.map_children(|aliased| Ok(aliased.unalias_nested())),
        _ => Ok(expr.unalias_nested()),
    };
    let rewritten = plan.transform_up_with_subqueries(|plan| {
        let names = NamePreserver::new(&plan);
        plan.map_expressions(|expr| map_with_name(expr, &names, &mut remove))
    });
    Ok(rewritten?.data)
}
