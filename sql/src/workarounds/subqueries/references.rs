//! Finds the subqueries in an expression, and the outer references in a plan.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Subquery};

pub(super) fn get_subquery(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery) => Some(subquery),
        Expr::Exists(predicate) => Some(&predicate.subquery),
        Expr::InSubquery(predicate) => Some(&predicate.subquery),
        Expr::SetComparison(predicate) => Some(&predicate.subquery),
        _ => None,
    }
}

pub(super) fn has_subquery(expr: &Expr) -> bool {
    expr.exists(|expr| Ok(get_subquery(expr).is_some())).unwrap_or(true)
}

/// The column at the root of an outer path, or `None` if `expr` is no such path.
///
/// An outer path is an outer column, or a part of a nested one, such as `t.s.a` or `t.payload:id::int`. A subquery
/// then depends on that part alone, which can be a join key even where the whole value cannot.
pub(super) fn get_path_root(expr: &Expr) -> Option<&Column> {
    match expr {
        Expr::OuterReferenceColumn(_, column) => Some(column),
        Expr::ScalarFunction(call) if !expr.is_volatile_node() => {
            let (parent, selectors) = call.args.split_first()?;
            let root = get_path_root(parent)?;
            let is_nested = parent.get_type(&DFSchema::empty()).is_ok_and(|ty| ty.is_nested());
            let is_path = is_nested && selectors.iter().all(|selector| selector.as_literal().is_some());
            is_path.then_some(root)
        }
        _ => None,
    }
}

/// Whether `schema` has the root column of the outer path.
pub(super) fn is_available(path: &Expr, schema: &DFSchema) -> bool {
    get_path_root(path).is_some_and(|root| schema.has_column(root))
}

/// The distinct outer paths in `plan`, subqueries included, that no node of `plan` provides.
pub(super) fn find_outer_paths(plan: &LogicalPlan) -> Result<Vec<Expr>> {
    let inputs = plan.inputs();
    let mut paths = Vec::new();
    for input in &inputs {
        paths.extend(find_outer_paths(input)?);
    }
    // A lateral join provides its left side to its right side.
    if let LogicalPlan::Join(join) = plan {
        paths.retain(|path| !is_available(path, join.left.schema()));
    }
    plan.apply_expressions(|expr| {
        paths.extend(find_outer_paths_in(expr, &inputs)?);
        Ok(TreeNodeRecursion::Continue)
    })?;
    let mut distinct = Vec::new();
    for path in paths {
        if !distinct.contains(&path) {
            distinct.push(path);
        }
    }
    Ok(distinct)
}

/// The outer paths in one expression of a node that has these `inputs`.
pub(super) fn find_outer_paths_in(expr: &Expr, inputs: &[&LogicalPlan]) -> Result<Vec<Expr>> {
    let mut paths = Vec::new();
    expr.apply(|expr| {
        if get_path_root(expr).is_some() {
            paths.push(expr.clone());
            return Ok(TreeNodeRecursion::Jump);
        }
        if let Some(subquery) = get_subquery(expr) {
            let is_outer = |path: &Expr| !inputs.iter().any(|input| is_available(path, input.schema()));
            paths.extend(find_outer_paths(&subquery.subquery)?.into_iter().filter(is_outer));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(paths)
}

pub(super) fn is_correlated(plan: &LogicalPlan) -> Result<bool> {
    Ok(!find_outer_paths(plan)?.is_empty())
}
