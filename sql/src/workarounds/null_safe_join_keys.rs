//! DataFusion joins on `IS NOT DISTINCT FROM` by making nulls equal in all keys of the join. If it later turns an `=`
//! into another key of that join, nulls match there too.

use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::OptimizerRuleRef;

/// Inserts the correction before the rule that turns predicates into join keys.
pub(crate) fn add_correction(rules: &mut Vec<OptimizerRuleRef>) {
    if let Some(index) = rules.iter().position(|rule| rule.name() == "extract_equijoin_predicate") {
        rules.insert(index, Arc::new(RejectNullKeys));
    }
}

/// Adds `a IS NOT NULL` for each `a = b` in the filter of such a join.
#[derive(Debug)]
struct RejectNullKeys;

impl OptimizerRule for RejectNullKeys {
    fn name(&self) -> &str {
        "reject_null_keys"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(&self, mut plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Join(join) = &mut plan else { return Ok(Transformed::no(plan)) };
        let Some(filter) = join.filter.clone().filter(|_| join.null_equality == NullEquality::NullEqualsNull)
        else {
            return Ok(Transformed::no(plan));
        };
        let mut predicates = split_conjunction_owned(filter);
        let original_count = predicates.len();
        for index in 0..original_count {
            if let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, .. }) = &predicates[index] {
                let is_not_null = left.clone().is_not_null();
                if !predicates.contains(&is_not_null) {
                    predicates.push(is_not_null);
                }
            }
        }
        if predicates.len() == original_count {
            return Ok(Transformed::no(plan));
        }
        join.filter = conjunction(predicates);
        Ok(Transformed::yes(plan))
    }
}
