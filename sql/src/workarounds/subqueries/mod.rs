//! Turns correlated subqueries into joins.
//!
//! DataFusion's own decorrelation moves a correlated predicate above aggregates, `DISTINCT` and `HAVING` where that
//! changes the result. So it is left only `EXISTS` and `IN` over one filter, and every other subquery is rewritten:
//!
//! 1. The subquery becomes a [`Decorrelated`](decorrelated::Decorrelated): uncorrelated rows, and the conditions that match them with an outer
//!    row. If its top filter has all the outer references, those predicates are the conditions. Otherwise
//!    [`Domain`](domain::Domain) evaluates it once for each distinct outer value.
//! 2. A scalar subquery, `ANY` and `ALL` aggregate those rows by the conditions' keys, and are left-joined to the outer
//!    rows. `EXISTS` and `IN` are handed to DataFusion as one filter over the rows.
//!
//! The outermost subquery is rewritten first, so each one refers only to the input of the node that contains it.

mod decorrelated;
mod domain;
mod only_match;
mod outer_rows;
mod references;

use std::sync::Arc;

use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, NullEquality, plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::{NamePreserver, strip_outer_reference};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Expr, ExprSchemable, Filter, Join, JoinConstraint, JoinType, LogicalPlan, Projection, Sort, lit, when,
};

use self::outer_rows::OuterRows;
use self::references::{find_outer_paths, find_outer_paths_in, get_subquery, has_subquery, is_available};
use crate::expressions::map_with_name;

/// Rewrites the subqueries of a plan whose types have been coerced.
pub(crate) fn decorrelate(plan: LogicalPlan) -> Result<LogicalPlan> {
    rewrite_plan(plan, &AliasGenerator::new())
}

/// `plan` as a whole must have no outer reference.
fn rewrite_plan(plan: LogicalPlan, aliases: &AliasGenerator) -> Result<LogicalPlan> {
    // The planner marks a lateral subquery as correlated even if only a lateral join inside it is.
    if let LogicalPlan::Subquery(lateral) = plan {
        return rewrite_plan(Arc::unwrap_or_clone(lateral.subquery), aliases);
    }
    if let LogicalPlan::Join(join) = &plan
        && !find_outer_paths(&join.right)?.is_empty()
    {
        return rewrite_lateral_join(join.clone(), aliases);
    }
    let plan = sort_before_projection(plan)?;
    let plan = plan.map_children(|input| rewrite_plan(input, aliases).map(Transformed::yes))?.data;
    rewrite_node(plan, aliases)
}

/// Rewrites the subqueries in the expressions of one node.
fn rewrite_node(plan: LogicalPlan, aliases: &AliasGenerator) -> Result<LogicalPlan> {
    let mut is_affected = false;
    plan.apply_expressions(|expr| {
        is_affected |= has_subquery(expr);
        Ok(TreeNodeRecursion::Continue)
    })?;
    if !is_affected {
        return Ok(plan);
    }
    let plan = isolate_subquery_predicates(plan)?;
    let is_filter = matches!(plan, LogicalPlan::Filter(_));
    let mut inputs: Vec<_> = plan.inputs().into_iter().map(|input| OuterRows::new(input, aliases)).collect();
    let mut rewrite_subquery = |expr: Expr| {
        let Some(subquery) = get_subquery(&expr) else { return Ok(Transformed::no(expr)) };
        let paths = find_outer_paths(&subquery.subquery)?;
        if paths.is_empty()
            && let Expr::ScalarSubquery(subquery) = &expr
        {
            let rewritten = rewrite_plan(subquery.subquery.as_ref().clone(), aliases)?;
            return Ok(Transformed::yes(Expr::ScalarSubquery(subquery.with_plan(Arc::new(rewritten)))));
        }
        let input_count = inputs.len();
        let has_operands = |schema: &DFSchema| {
            paths.iter().all(|path| is_available(path, schema))
                && expr.column_refs().into_iter().all(|column| schema.has_column(column))
        };
        let input = inputs.iter_mut().find(|input| has_operands(input.schema()));
        let input = input.ok_or_else(|| match input_count {
            0 => plan_datafusion_err!("VALUES takes no EXISTS, IN, ANY or ALL subquery; write SELECT"),
            1 => plan_datafusion_err!(
                "a subquery uses an outer column that is not in GROUP BY; add the column to GROUP BY"
            ),
            _ => plan_datafusion_err!(
                "a subquery in the ON clause of an outer join can use the columns of only one side; \
                 move the condition into a LEFT JOIN LATERAL"
            ),
        })?;
        input.attach_subquery(expr, is_filter).map(Transformed::yes)
    };
    let names = NamePreserver::new(&plan);
    let mut expressions = Vec::new();
    for expr in plan.expressions() {
        expressions
            .push(map_with_name(expr, &names, &mut |expr| expr.transform_up(&mut rewrite_subquery))?.data);
    }
    let joined = inputs.iter().map(|input| input.joined().clone()).collect();
    let rewritten = project_columns(plan.with_new_exprs(expressions, joined)?, plan.schema())?;
    inputs.into_iter().try_fold(rewritten, |plan, input| input.finish(plan))
}

/// Moves a sort below the select list if a subquery among its keys uses a column that the list hides.
fn sort_before_projection(plan: LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Sort(sort) = &plan else { return Ok(plan) };
    let LogicalPlan::Projection(projection) = &*sort.input else { return Ok(plan) };
    let mut hidden_paths = Vec::new();
    for key in &sort.expr {
        hidden_paths.extend(find_outer_paths_in(&key.expr, &[&sort.input])?);
    }
    if hidden_paths.is_empty() {
        return Ok(plan);
    }
    let inline = |expr: Expr| match expr
        .try_as_col()
        .and_then(|column| projection.schema.maybe_index_of_column(column))
    {
        Some(index) => Ok(Transformed::yes(projection.expr[index].clone().unalias())),
        None => Ok(Transformed::no(expr)),
    };
    let mut keys = Vec::new();
    for key in &sort.expr {
        let inlined = key.expr.clone().transform_up(inline)?.data;
        if inlined.is_volatile() && !key.expr.is_volatile() {
            return plan_err!(
                "ORDER BY cannot have both a correlated subquery and a random column; select both"
            );
        }
        keys.push(key.with_expr(inlined));
    }
    let sorted = LogicalPlan::Sort(Sort { expr: keys, input: projection.input.clone(), fetch: sort.fetch });
    project(sorted, projection.expr.clone())
}

/// Gives the predicates that have subqueries a filter of their own, so that they see only the rows that pass the
/// others, and both sides of an inner join.
fn isolate_subquery_predicates(plan: LogicalPlan) -> Result<LogicalPlan> {
    let (predicate, input) = match plan {
        LogicalPlan::Filter(Filter { predicate, input, .. }) => (predicate, Arc::unwrap_or_clone(input)),
        LogicalPlan::Join(mut join) if join.join_type == JoinType::Inner => match join.filter.take() {
            Some(predicate) => (predicate, LogicalPlan::Join(join)),
            None => return Ok(LogicalPlan::Join(join)),
        },
        other => return Ok(other),
    };
    let (with_subqueries, others) = split_conjunction_owned(predicate).into_iter().partition(has_subquery);
    filter_by(filter_by(input, others)?, with_subqueries)
}

fn rewrite_lateral_join(mut join: Join, aliases: &AliasGenerator) -> Result<LogicalPlan> {
    if !matches!(join.join_type, JoinType::Inner | JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti) {
        return plan_err!(
            "a LATERAL subquery cannot be in a {} JOIN; write JOIN or LEFT JOIN",
            join.join_type
        );
    }
    let schema = join.schema.clone();
    let left = rewrite_plan(Arc::unwrap_or_clone(join.left), aliases)?;
    let mut outer_rows = OuterRows::new(&left, aliases);
    let right = outer_rows.evaluate_for_domain(&join.right)?;
    let conditions = right.conditions.into_iter().map(strip_outer_reference);
    join.filter = conjunction(conditions.chain(join.filter));
    join.left = Arc::new(outer_rows.joined().clone());
    join.right = Arc::new(rewrite_plan(right.rows, aliases)?);
    let joined = rewrite_node(LogicalPlan::Join(join).recompute_schema()?, aliases)?;
    outer_rows.finish(project_columns(joined, &schema)?)
}

fn filter_by(input: LogicalPlan, predicates: Vec<Expr>) -> Result<LogicalPlan> {
    match conjunction(predicates) {
        Some(predicate) => Filter::try_new(predicate, Arc::new(input)).map(LogicalPlan::Filter),
        None => Ok(input),
    }
}

fn project(input: LogicalPlan, expressions: impl IntoIterator<Item = Expr>) -> Result<LogicalPlan> {
    Projection::try_new(expressions.into_iter().collect(), Arc::new(input)).map(LogicalPlan::Projection)
}

fn list_columns(schema: &DFSchema) -> Vec<Expr> {
    schema.columns().into_iter().map(Expr::Column).collect()
}

/// Drops the columns of `plan` that are not in `schema`.
fn project_columns(plan: LogicalPlan, schema: &DFSchema) -> Result<LogicalPlan> {
    if plan.schema().fields().len() == schema.fields().len() {
        return Ok(plan);
    }
    project(plan, list_columns(schema))
}

fn join_on(left: LogicalPlan, right: LogicalPlan, join_type: JoinType, on: Vec<Expr>) -> Result<LogicalPlan> {
    let join = Join::try_new(
        Arc::new(left),
        Arc::new(right),
        Vec::new(),
        conjunction(on),
        join_type,
        JoinConstraint::On,
        NullEquality::NullEqualsNothing,
        false,
    );
    join.map(LogicalPlan::Join)
}

/// The result of an aggregate call, given its `column` after a left join in which an empty group has no row.
fn with_empty_result(call: &Expr, column: Expr, schema: &DFSchema) -> Result<Expr> {
    let Expr::AggregateFunction(call) = call.clone().unalias_nested().data else { return Ok(column) };
    let empty_result = call.func.default_value(&column.get_type(schema)?)?;
    if empty_result.is_null() {
        return Ok(column);
    }
    when(column.clone().is_null(), lit(empty_result)).otherwise(column)
}
