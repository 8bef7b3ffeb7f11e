//! Nested projection pushdown: the scan produces the nested fields and variant paths that a query uses, so that only
//! their leaf columns are read.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, Projection, TableScanBuilder, lit};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use firn_spec::{Type, VariantAccess};

use super::filters::NestedAccess;
use super::get_scanned_table;
use crate::expressions::map_with_name;

/// Replaces each nested access by a new column of the scan below it. The next rule prunes the columns that become
/// unused.
#[derive(Debug)]
pub(crate) struct NestedProjection;

impl OptimizerRule for NestedProjection {
    fn name(&self) -> &str {
        "nested_projection"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        use LogicalPlan::{Aggregate, Filter, Join, Sort};
        let passes_columns = matches!(plan, Filter(_) | Sort(_) | Join(_));
        if !(passes_columns || matches!(plan, LogicalPlan::Projection(_) | Aggregate(_)))
            || !has_access(&plan)?
        {
            return Ok(Transformed::no(plan));
        }
        let before = plan.schema().clone();
        let names = NamePreserver::new(&plan);
        let mut inputs: Vec<_> = plan.inputs().into_iter().cloned().collect();
        let is_join = inputs.len() > 1;
        let mut exprs = Vec::new();
        let mut is_changed = false;
        for expr in plan.expressions() {
            let replaced =
                map_with_name(expr, &names, &mut |expr| push_down_accesses(expr, &mut inputs, is_join))?;
            is_changed |= replaced.transformed;
            exprs.push(replaced.data);
        }
        if !is_changed {
            return Ok(Transformed::no(plan));
        }
        let plan = plan.with_new_exprs(exprs, inputs)?;
        Ok(Transformed::yes(match passes_columns {
            true => LogicalPlan::Projection(Projection::new_from_schema(Arc::new(plan), before)),
            false => plan,
        }))
    }
}

fn is_nested_access(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(_)) && NestedAccess::from_expr(expr).is_some()
}

fn has_access(plan: &LogicalPlan) -> Result<bool> {
    let stop_if = |found| if found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue };
    Ok(plan.apply_expressions(|expr| expr.exists(|expr| Ok(is_nested_access(expr))).map(stop_if))?
        == TreeNodeRecursion::Stop)
}

/// Pushes down the nested accesses in `expr`. `is_guarded` means that `expr` may not be evaluated for every row, so a
/// fallible cast must not be pushed down.
fn push_down_accesses(expr: Expr, inputs: &mut [LogicalPlan], is_guarded: bool) -> Result<Transformed<Expr>> {
    if let Some(access) = NestedAccess::from_expr(&expr).filter(|_| is_nested_access(&expr)) {
        let can_fail = access.variant.as_ref().is_some_and(VariantAccess::can_fail);
        if !(can_fail && is_guarded)
            && let Some(column) = add_column_to_inputs(inputs, &access, can_fail)?
        {
            return Ok(Transformed::yes(column.into()));
        }
        if let (Expr::ScalarFunction(call), Some(variant)) = (&expr, &access.variant)
            && can_fail
            && !variant.path.0.is_empty()
        {
            let uncast = NestedAccess {
                variant: Some(VariantAccess { ty: Type::Variant, ..variant.clone() }),
                ..access
            };
            if let Some(column) = add_column_to_inputs(inputs, &uncast, false)? {
                let arguments =
                    [column.into(), lit("$")].into_iter().chain(call.args.iter().skip(2).cloned());
                return Ok(Transformed::yes(call.func.call(arguments.collect())));
            }
        }
    }
    let has_filter = matches!(&expr, Expr::AggregateFunction(call) if call.params.filter.is_some());
    let is_guarded = is_guarded || has_filter || expr.short_circuits();
    expr.map_children(|child| push_down_accesses(child, inputs, is_guarded))
}

fn add_column_to_inputs(
    inputs: &mut [LogicalPlan],
    access: &NestedAccess,
    can_fail: bool,
) -> Result<Option<Column>> {
    for input in inputs {
        if let Some(index) = input.schema().maybe_index_of_column(&access.column)
            && let Some((extended, index)) = add_column(input, index, access, can_fail)?
        {
            *input = extended;
            return Ok(Some(input.schema().qualified_field(index).into()));
        }
    }
    Ok(None)
}

/// Returns `plan` with an added column that applies `access` to its column `index`, and the index of the added
/// column.
fn add_column(
    plan: &LogicalPlan,
    index: usize,
    access: &NestedAccess,
    can_fail: bool,
) -> Result<Option<(LogicalPlan, usize)>> {
    let column = Column::from(plan.schema().qualified_field(index));
    let mut inputs: Vec<_> = plan.inputs().into_iter().cloned().collect();
    let below = match plan {
        LogicalPlan::TableScan(scan) => {
            let Some((table, position)) = get_scanned_table(scan)
                .and_then(|table| table.with_term(&NestedAccess { column, ..access.clone() }))
            else {
                return Ok(None);
            };
            let all = || (0..scan.source.schema().fields().len()).collect();
            let mut projection: Vec<usize> = scan.projection.clone().unwrap_or_else(all);
            let index = projection.iter().position(|other| *other == position).unwrap_or_else(|| {
                projection.push(position);
                projection.len() - 1
            });
            let scan = TableScanBuilder::new(scan.table_name.clone(), provider_as_source(Arc::new(table)))
                .with_projection(Some(projection))
                .with_filters(scan.filters.clone())
                .with_fetch(scan.fetch)
                .with_skip(scan.skip);
            return Ok(Some((LogicalPlan::TableScan(scan.build()?), index)));
        }
        LogicalPlan::Projection(projection) => {
            let full_access = NestedAccess::from_expr(&projection.expr[index].clone().unalias());
            let Some(full_access) =
                full_access.and_then(|start| start.then(&access.fields, access.variant.clone()))
            else {
                return Ok(None);
            };
            let Some(added) = add_column_to_inputs(&mut inputs, &full_access, can_fail)?.map(Expr::Column)
            else {
                return Ok(None);
            };
            let mut exprs = projection.expr.clone();
            let index = exprs.iter().position(|expr| *expr == added).unwrap_or_else(|| {
                exprs.push(added);
                exprs.len() - 1
            });
            return Ok(Some((
                LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(inputs.remove(0)))?),
                index,
            )));
        }
        LogicalPlan::SubqueryAlias(alias) => Column::from(alias.input.schema().qualified_field(index)),
        // These nodes drop rows, on which a fallible cast must not be evaluated.
        LogicalPlan::Filter(_) | LogicalPlan::Limit(_) | LogicalPlan::Sort(_) if !can_fail => column,
        LogicalPlan::Join(join)
            if !can_fail && !matches!(join.join_type, JoinType::LeftMark | JoinType::RightMark) =>
        {
            column
        }
        _ => return Ok(None),
    };
    let Some(added) =
        add_column_to_inputs(&mut inputs, &NestedAccess { column: below, ..access.clone() }, can_fail)?
    else {
        return Ok(None);
    };
    let below_alias = inputs[0]
        .schema()
        .maybe_index_of_column(&added)
        .filter(|_| matches!(plan, LogicalPlan::SubqueryAlias(_)));
    let plan = plan.with_new_exprs(plan.expressions(), inputs)?;
    let index = below_alias.or_else(|| plan.schema().maybe_index_of_column(&added));
    Ok(index.map(|index| (plan, index)))
}
