//! Rewriting the expressions of a plan node without changing the names of its columns.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::NamePreserver;

/// Applies `rewrite` to one top-level expression of a node, and aliases the result if its name changed.
pub(crate) fn map_with_name(
    expr: Expr,
    names: &NamePreserver,
    rewrite: &mut impl FnMut(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<Expr>> {
    // The columns of a grouping set are its keys.
    if matches!(expr, Expr::GroupingSet(_)) {
        return expr.map_children(|key| map_with_name(key, names, rewrite));
    }
    let name = names.save(&expr);
    let rewritten = rewrite(expr)?;
    Ok(Transformed::new_transformed(name.restore(rewritten.data), rewritten.transformed))
}
