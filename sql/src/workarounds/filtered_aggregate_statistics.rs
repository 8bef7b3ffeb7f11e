//! DataFusion answers a global aggregate from statistics. If that aggregate has a `FILTER`, it mistakes an aggregate
//! further down the plan for its first phase, and returns that aggregate's columns.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::aggregate_statistics::AggregateStatistics;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;

/// DataFusion's physical rules, with that one skipped for a plan in which an aggregate has a `FILTER`.
pub(crate) fn list_physical_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = PhysicalOptimizer::new().rules;
    for rule in rules.iter_mut().filter(|rule| rule.name() == UnfilteredOnly.name()) {
        *rule = Arc::new(UnfilteredOnly);
    }
    rules
}

#[derive(Debug)]
struct UnfilteredOnly;

impl PhysicalOptimizerRule for UnfilteredOnly {
    fn name(&self) -> &str {
        "aggregate_statistics"
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let has_filter = |aggregate: &AggregateExec| aggregate.filter_expr().iter().any(Option::is_some);
        if plan.exists(|node| Ok(node.downcast_ref().is_some_and(has_filter)))? {
            return Ok(plan);
        }
        AggregateStatistics::new().optimize(plan, config)
    }

    fn schema_check(&self) -> bool {
        AggregateStatistics::new().schema_check()
    }
}
