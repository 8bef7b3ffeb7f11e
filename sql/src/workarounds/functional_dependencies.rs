//! If one of an aggregate's keys is unique in some input of a join below it, DataFusion concludes that this key alone
//! determines each output row. Its optimizer then drops sort keys, group keys, `DISTINCT` and whole joins.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{Dependency, FunctionalDependence, FunctionalDependencies, NullEquality};
use datafusion::error::Result;
use datafusion::logical_expr::{Aggregate, LogicalPlan};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::OptimizerRuleRef;

/// The rules that act on functional dependencies.
const CONSUMERS: [&str; 4] =
    ["replace_distinct_aggregate", "eliminate_join", "eliminate_duplicated_expr", "optimize_projections"];

/// Puts a correction before each such rule, since any rule that rebuilds an aggregate derives the dependency again.
pub(crate) fn add_corrections(rules: Vec<OptimizerRuleRef>) -> Vec<OptimizerRuleRef> {
    let mut corrected: Vec<OptimizerRuleRef> = Vec::new();
    for rule in rules {
        if CONSUMERS.contains(&rule.name()) {
            corrected.push(Arc::new(CorrectDependencies));
        }
        corrected.push(rule);
    }
    corrected
}

#[derive(Debug)]
struct CorrectDependencies;

impl OptimizerRule for CorrectDependencies {
    fn name(&self) -> &str {
        "correct_functional_dependencies"
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let mut is_affected = false;
        plan.apply_with_subqueries(|node| {
            is_affected |= matches!(node, LogicalPlan::Aggregate(aggregate) if has_partial_key(aggregate));
            Ok(TreeNodeRecursion::Continue)
        })?;
        if !is_affected {
            return Ok(Transformed::no(plan));
        }
        // Each node's schema has copies of the dependencies below it.
        plan.transform_up_with_subqueries(|node| match node.recompute_schema()? {
            LogicalPlan::Aggregate(aggregate) if has_partial_key(&aggregate) => with_full_key(aggregate),
            other => Ok(Transformed::yes(other)),
        })
    }
}

fn has_partial_key(aggregate: &Aggregate) -> bool {
    let key_count = aggregate.schema.fields().len() - aggregate.aggr_expr.len();
    aggregate
        .schema
        .functional_dependencies()
        .iter()
        .any(|dependency| dependency.source_indices.len() < key_count)
}

/// Leaves the one dependency that always holds: all keys together determine the row.
fn with_full_key(mut aggregate: Aggregate) -> Result<Transformed<LogicalPlan>> {
    let field_count = aggregate.schema.fields().len();
    let keys = (0..field_count - aggregate.aggr_expr.len()).collect();
    let dependency = FunctionalDependence::new(keys, (0..field_count).collect(), true)
        .with_mode(Dependency::Single)
        .with_null_equality(NullEquality::NullEqualsNull);
    let schema = aggregate.schema.as_ref().clone();
    aggregate.schema =
        Arc::new(schema.with_functional_dependencies(FunctionalDependencies::new(vec![dependency]))?);
    Ok(Transformed::yes(LogicalPlan::Aggregate(aggregate)))
}
