//! Logical and physical planning of bound queries.

mod complexity_limit;
mod datetime_format;
mod expr_planner;
mod function_compat;
mod narrowing_cast;
mod strict_cast;
mod unions;
mod wide_projection;

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::TableFunctionArgs;
use datafusion::common::{DFSchema, TableReference, plan_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result as EngineResult;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner, RelationPlanner};
use datafusion::logical_expr::{
    AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, Projection, ScalarUDF, TableSource, WindowUDF,
};
use datafusion::optimizer::Optimizer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::planner::{ParserOptions, SqlToRel};
use firn_spec::{Warning, WarningKind};
use sqlparser::ast::{Query, Statement};

pub(crate) use self::strict_cast::{StrictCast, name_by_position};
use self::unions::CoerceUnions;
use crate::bind::{Bound, Tables};
use crate::functions::restore_variant_columns;
use crate::provider::{NestedProjection, unpack_schema};
use crate::statement_context::StatementContext;
use crate::workarounds::{
    aggregate_schema, eager_conditions, expression_names, filtered_aggregate_statistics, function_wrappers,
    functional_dependencies, global_aggregate_filter, null_safe_join_keys, recursive_metadata, subqueries,
    top_k_aggregate,
};
use crate::{Error, Result, analyzer, bind};

pub(crate) fn new_context() -> SessionContext {
    let mut config = SessionConfig::new();
    // Partitions execute as tasks of the caller's runtime, so more of them than it has workers gain nothing.
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        config = config.with_target_partitions(runtime.metrics().num_workers());
    }
    let options = config.options_mut();
    options.optimizer.enable_leaf_expression_pushdown = false;
    // The `joins` module chooses the build side, from better estimates.
    options.optimizer.join_reordering = false;
    options.optimizer.hash_join_inlist_pushdown_max_distinct_values = 1024;
    aggregate_schema::skip_schema_check(options);
    top_k_aggregate::disable(options);
    let mut rules = Optimizer::new().rules;
    // Insert before the last rule, which prunes the columns that become unused.
    rules.insert(rules.len().saturating_sub(1), Arc::new(NestedProjection));
    null_safe_join_keys::add_correction(&mut rules);
    let rules = functional_dependencies::add_corrections(rules);
    let state = SessionStateBuilder::new()
        .with_config(config)
        .with_default_features()
        .with_optimizer_rules(rules)
        .with_physical_optimizer_rules(filtered_aggregate_statistics::list_physical_rules());
    let context = SessionContext::new_with_state(state.build());
    expr_planner::register_placeholders(&context);
    crate::functions::register_functions(&context);
    crate::workarounds::built_in_functions::register_workarounds(&context);
    context
}

impl StatementContext {
    pub(crate) fn plan_query(&self, mut query: Query) -> Result<LogicalPlan> {
        let mut bound = bind::bind(self, &mut query)?;
        if !self.is_inspected {
            wide_projection::pack_columns(&mut query, &mut bound);
        }
        let Bound { tables, names } = bound;
        let plan = self.plan_bound(query, tables)?;
        let columns = plan.schema().columns();
        // Unnesting a struct produces more columns than the binder reports.
        if columns.len() != names.len() || columns.iter().map(|column| &column.name).eq(&names) {
            return Ok(plan);
        }
        let renamed = columns.into_iter().zip(names).map(|(column, name)| Expr::Column(column).alias(name));
        Ok(LogicalPlan::Projection(Projection::try_new(renamed.collect(), Arc::new(plan))?))
    }

    pub(crate) fn plan_bound(&self, query: Query, tables: Tables) -> Result<LogicalPlan> {
        let state = self.state();
        let firn_planner: Arc<dyn ExprPlanner> = Arc::new(expr_planner::FirnExprPlanner(state.clone()));
        let planners = std::iter::once(firn_planner).chain(state.expr_planners().iter().cloned()).collect();
        let options = ParserOptions::new()
            .with_parse_float_as_decimal(true)
            .with_enable_ident_normalization(false)
            .with_collect_spans(true);
        let provider =
            StatementContextProvider { state, tables, planners, relation_planners: [Arc::new(CoerceUnions)] };
        let planner = SqlToRel::new_with_options(&provider, options);
        let plan = planner.sql_statement_to_plan(Statement::Query(Box::new(query)))?;
        for warning in planner.take_warnings() {
            let helps = warning.helps.into_iter().map(|help| help.message);
            let parts: Vec<_> = std::iter::once(warning.message).chain(helps).collect();
            self.warn(Warning::new(WarningKind::Query, parts.join("; ")));
        }
        complexity_limit::check_complexity(&plan)?;
        Ok(expression_names::remove_aliases(plan)?)
    }

    /// Returns the output schema of `plan` after type coercion.
    pub(crate) fn compute_output_schema(&self, plan: &LogicalPlan) -> Result<SchemaRef> {
        Ok(unpack_schema(
            restore_variant_columns(analyzer::analyze_plan(plan.clone(), self.state())?)?.schema().inner(),
        ))
    }

    pub(crate) fn optimize(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let plan = subqueries::decorrelate(analyzer::analyze_plan(plan, self.state())?)?;
        let plan = self.state().optimize(&global_aggregate_filter::add_barriers(plan)?)?;
        Ok(restore_variant_columns(plan)?)
    }

    pub(crate) fn create_physical_plan(&self, optimized: &LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
        let state = self.state();
        let ordered = crate::joins::reorder_joins(self, function_wrappers::wrap_calls(optimized.clone())?)?;
        let ordered = recursive_metadata::align_terms(ordered)?;
        let ordered = eager_conditions::guard_fallible_conditions(ordered)?;
        let plan = self.wait_for(state.query_planner().create_physical_plan(&ordered, state.as_ref()))??;
        if compute_depth(plan.as_ref()) > MAX_PLAN_DEPTH {
            return Err(Error::new(format!(
                "the query's plan is deeper than the limit of {MAX_PLAN_DEPTH} operators"
            )));
        }
        Ok(crate::operators::rewrite_physical_plan(plan)?)
    }
}

/// The maximum depth of a physical plan. It executes on the caller's threads, where each operator polls its input
/// recursively.
const MAX_PLAN_DEPTH: usize = 200;

fn compute_depth(plan: &dyn ExecutionPlan) -> usize {
    1 + plan.children().into_iter().map(|child| compute_depth(child.as_ref())).max().unwrap_or(0)
}

struct StatementContextProvider<'a> {
    state: &'a SessionState,
    tables: Tables,
    planners: Vec<Arc<dyn ExprPlanner>>,
    relation_planners: [Arc<dyn RelationPlanner>; 1],
}

impl ContextProvider for StatementContextProvider<'_> {
    fn get_table_source(&self, name: TableReference) -> EngineResult<Arc<dyn TableSource>> {
        self.tables.get(name.table()).cloned().ok_or_else(|| plan_datafusion_err!("no table {name}"))
    }

    fn get_table_function_source(&self, name: &str, args: Vec<Expr>) -> EngineResult<Arc<dyn TableSource>> {
        let function = self.state.table_functions().get(name);
        let function = function.ok_or_else(|| plan_datafusion_err!("no table function {name}"))?;
        let fold = |argument| analyzer::fold_constants(argument, &DFSchema::empty(), self.state);
        let args = args.into_iter().map(fold).collect::<EngineResult<Vec<_>>>()?;
        function
            .create_table_provider_with_args(TableFunctionArgs::new(&args, self.state))
            .map(provider_as_source)
    }

    fn create_cte_work_table(&self, name: &str, schema: SchemaRef) -> EngineResult<Arc<dyn TableSource>> {
        Ok(provider_as_source(Arc::new(CteWorkTable::new(name, schema))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        &self.relation_planners
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.state.scalar_functions().get(name).cloned()
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        self.state.higher_order_functions().get(name).cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.state.aggregate_functions().get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.state.window_functions().get(name).cloned()
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.state.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        self.state.scalar_functions().keys().cloned().collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        self.state.higher_order_functions().keys().cloned().collect()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.state.aggregate_functions().keys().cloned().collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        self.state.window_functions().keys().cloned().collect()
    }
}
