//! A subquery as uncorrelated rows, and the conditions that match them with an outer row.

use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};

use super::references::{find_outer_paths_in, has_subquery, is_correlated};
use super::{filter_by, list_columns};

/// Equivalent to `SELECT outputs FROM rows WHERE conditions`.
pub(super) struct Decorrelated {
    /// Has no outer reference.
    pub(super) rows: LogicalPlan,
    /// One expression over `rows` for each column of the subquery.
    pub(super) outputs: Vec<Expr>,
    /// Predicates over `rows` and outer references.
    pub(super) conditions: Vec<Expr>,
}

impl Decorrelated {
    /// Splits a plan whose outer references are all in its top filter. Returns `None` for any other plan.
    pub(super) fn from_top_filter(plan: &LogicalPlan) -> Result<Option<Self>> {
        let outputs = list_columns(plan.schema());
        if !is_correlated(plan)? {
            return Ok(Some(Self { rows: plan.clone(), outputs, conditions: Vec::new() }));
        }
        match plan {
            LogicalPlan::Filter(filter) if !is_correlated(&filter.input)? => {
                let mut conditions = Vec::new();
                let mut local_predicates = Vec::new();
                for predicate in split_conjunction(&filter.predicate) {
                    if find_outer_paths_in(predicate, &[&filter.input])?.is_empty() {
                        local_predicates.push(predicate.clone());
                    } else if has_subquery(predicate) {
                        return Ok(None);
                    } else {
                        conditions.push(predicate.clone());
                    }
                }
                let rows = filter_by(filter.input.as_ref().clone(), local_predicates)?;
                Ok(Some(Self { rows, outputs, conditions }))
            }
            LogicalPlan::Projection(projection)
                if matches!(*projection.input, LogicalPlan::Filter(_))
                    && !projection.expr.iter().any(|expr| expr.contains_outer() || has_subquery(expr)) =>
            {
                let outputs = projection.expr.iter().map(|expr| expr.clone().unalias()).collect();
                Ok(Self::from_top_filter(&projection.input)?.map(|input| Self { outputs, ..input }))
            }
            _ => Ok(None),
        }
    }

    /// Whether the rows that match an outer row are exactly one group of the rows, grouped by the conditions' keys.
    pub(super) fn is_groupable(&mut self) -> bool {
        self.conditions
            .iter_mut()
            .all(|condition| !condition.any_column_refs() || get_key(condition).is_some())
    }
}

/// The inner operand of a condition that equates an expression of the inner row with one of the outer row.
pub(super) fn get_key(condition: &mut Expr) -> Option<&mut Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::IsNotDistinctFrom, right }) =
        condition
    else {
        return None;
    };
    let is_key = |inner: &Expr, outer: &Expr| !inner.contains_outer() && !outer.any_column_refs();
    if is_key(left, right) {
        Some(left)
    } else if is_key(right, left) {
        Some(right)
    } else {
        None
    }
}
