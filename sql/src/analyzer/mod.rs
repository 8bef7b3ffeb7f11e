//! The analyzer: rewrites a logical plan to Firn's value semantics wherever DataFusion's would silently change a
//! value.

mod arithmetic;
mod common_types;
mod dates;
mod decimals;
mod floats;
mod literal_coercion;
mod sums;
mod time_text;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRewriter};
use datafusion::common::{DFSchema, plan_err};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Case, Expr, ExprSchemable, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::resolve_grouping_function::ResolveGroupingFunction;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;

pub(crate) use self::common_types::unify_inputs;
pub(crate) use self::decimals::plan_aggregate;
pub(crate) use self::floats::strip_nan_canonicalization;
pub(crate) use self::literal_coercion::coerce_literals;
use crate::expressions::map_with_name;
use crate::workarounds::{
    range_frame_overflow, signed_zeros, sliding_aggregates, struct_extremes, struct_fields,
    window_monotonicity, zero_product,
};

/// Applies all rules bottom-up. Each needs the final types of its operands, so DataFusion's type coercion is
/// interleaved.
pub(crate) fn analyze_plan(plan: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let plan = ResolveGroupingFunction::new().analyze(plan, state.config_options())?;
    let plan = range_frame_overflow::exclude_null_keys(plan)?;
    let rewritten = plan.transform_up_with_subqueries(|plan| {
        let schema = merge_schema(&plan.inputs());
        let names = NamePreserver::new(&plan);
        let aggregated = floats::list_aggregated_floats(&plan);
        let mut rewrite = |expr: Expr| {
            expr.transform_up(|expr| {
                rewrite_node(floats::canonicalize_columns(expr, &aggregated), &schema, state)
            })
        };
        let plan = unify_inputs(plan)?.map_expressions(|expr| map_with_name(expr, &names, &mut rewrite))?;
        let plan = signed_zeros::rewrite_sort(plan.data, &schema)?;
        TypeCoercionRewriter::new(&schema).coerce_plan(plan)?.recompute_schema().map(Transformed::yes)
    });
    let plan = rewritten?.data;
    struct_fields::reject_lossy_casts(&plan)?;
    Ok(plan)
}

fn rewrite_node(expr: Expr, schema: &DFSchema, state: &SessionState) -> Result<Transformed<Expr>> {
    if let Expr::Case(Case { expr: None, when_then_expr, .. }) = &expr {
        for (condition, _) in when_then_expr {
            if !matches!(condition.get_type(schema)?, DataType::Boolean | DataType::Null) {
                return plan_err!("WHEN takes a condition, not a value; compare it, as in WHEN x <> 0");
            }
        }
    }
    let expr = choose_result_type(literal_coercion::coerce_literals(expr, schema, state)?, schema, state)?;
    let expr = time_text::format_casts(TypeCoercionRewriter::new(schema).f_up(expr)?.data, schema)?;
    let expr = signed_zeros::rewrite_call(expr, schema)?;
    let expr = struct_extremes::take_first_in_order(window_monotonicity::hide_monotonicity(expr), schema)?;
    let expr = sums::use_checked_sum(expr, schema)?;
    let expr = arithmetic::add_overflow_check(sliding_aggregates::wrap_window_call(expr, schema), schema)?;
    let expr = zero_product::pin_type(expr, schema)?;
    floats::with_canonical_nan(expr, schema).map(Transformed::yes)
}

/// Applies the rules that change the type of one node. The planner also applies them as it builds the node, because
/// `VALUES`, `WITH RECURSIVE` and outer references keep their initial types.
pub(crate) fn choose_result_type(expr: Expr, schema: &DFSchema, state: &SessionState) -> Result<Expr> {
    let expr = common_types::unify_operands(expr, schema)?;
    let expr = dates::keep_time_of_day(dates::plan_interval_product(expr, schema)?, schema, state)?;
    decimals::plan_arithmetic(expr, schema)
}

/// Constant-folds `expr`.
pub(crate) fn fold_constants(expr: Expr, schema: &DFSchema, state: &SessionState) -> Result<Expr> {
    let context = SimplifyContext::builder()
        .with_config_options(Arc::clone(state.config_options()))
        .with_query_execution_start_time(state.execution_props().query_execution_start_time);
    let simplifier = ExprSimplifier::new(context.build());
    simplifier.simplify(simplifier.coerce(expr, schema)?)
}

/// Clones `expr` for a rewrite that uses it twice. Nested rewrites grow exponentially, so the size is limited.
pub(crate) fn clone_bounded(expr: &Expr) -> Result<Expr> {
    const MAX_NODES: usize = 5000;
    let mut nodes = 0;
    let is_too_large = expr.exists(|_| {
        nodes += 1;
        Ok(nodes > MAX_NODES)
    })?;
    if is_too_large {
        return plan_err!(
            "an operand is larger than the limit of {MAX_NODES} nodes; compute it in a subquery"
        );
    }
    Ok(expr.clone())
}
