//! Limits the complexity of expressions. DataFusion duplicates or revisits some operands, which doubles its work at
//! each level of nesting.

use std::collections::HashMap;

use datafusion::common::plan_err;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Cast, Expr, LogicalPlan, TryCast};

/// An expression may grow by this many nodes, or to [`MAX_FACTOR`] times its size.
const MAX_GROWTH: f64 = 250_000.0;
const MAX_FACTOR: f64 = 16.0;

/// The size of an expression, in nodes.
#[derive(Default, Clone, Copy)]
struct NodeCount {
    /// As written in the query.
    written: f64,
    /// After DataFusion duplicates operands.
    expanded: f64,
    /// After the computed columns are also inlined, as when a filter is pushed below them.
    inlined: f64,
}

impl NodeCount {
    fn add(&mut self, other: Self, multiplier: f64) {
        self.written += other.written;
        self.expanded += other.expanded * multiplier;
        self.inlined += other.inlined * multiplier;
    }
}

/// The node count of each computed column that a filter could be pushed below, by name.
type ComputedColumns = HashMap<String, f64>;

pub(super) fn check_complexity(plan: &LogicalPlan) -> Result<()> {
    measure_plan(plan).map(drop)
}

fn measure_plan(plan: &LogicalPlan) -> Result<(NodeCount, ComputedColumns)> {
    let mut total = NodeCount::default();
    let mut below = ComputedColumns::new();
    for input in plan.inputs() {
        let (nodes, computed) = measure_plan(input)?;
        total.add(nodes, 1.0);
        for (name, nodes) in computed {
            below.entry(name).and_modify(|maximum| *maximum = maximum.max(nodes)).or_insert(nodes);
        }
    }
    let is_filter = matches!(plan, LogicalPlan::Filter(_) | LogicalPlan::Join(_));
    let mut inlined = Vec::new();
    plan.apply_expressions(|expr| {
        let nodes = measure_expr(expr, &below)?;
        let expanded = if is_filter { nodes.inlined } else { nodes.expanded };
        if expanded > (nodes.written + MAX_GROWTH).max((nodes.written + total.written) * MAX_FACTOR) {
            return plan_err!(
                "an expression grows past the limit of {MAX_GROWTH} nodes, since each CAST, COALESCE or \
                 subquery inside another doubles it, as does each reuse of a computed column that is filtered; \
                 nest them less, or save a part with CREATE TABLE ... AS SELECT"
            );
        }
        inlined.push(nodes.inlined);
        total.add(NodeCount { inlined: nodes.expanded, ..nodes }, 1.0);
        Ok(TreeNodeRecursion::Continue)
    })?;
    let computed = match plan {
        LogicalPlan::Projection(projection) => {
            let columns = projection.schema.fields().iter().zip(inlined).filter(|(_, nodes)| *nodes > 1.0);
            columns.map(|(field, nodes)| (field.name().clone(), nodes)).collect()
        }
        LogicalPlan::Aggregate(_) | LogicalPlan::Limit(_) | LogicalPlan::Window(_) => ComputedColumns::new(),
        _ => below,
    };
    Ok((total, computed))
}

fn measure_expr(expr: &Expr, computed: &ComputedColumns) -> Result<NodeCount> {
    let mut nodes = NodeCount { written: 1.0, expanded: 1.0, inlined: 1.0 };
    let subquery = match expr {
        Expr::Alias(alias) => return measure_expr(&alias.expr, computed),
        Expr::Column(column) => {
            return Ok(NodeCount { inlined: computed.get(&column.name).copied().unwrap_or(1.0), ..nodes });
        }
        Expr::ScalarSubquery(subquery) => Some(subquery),
        Expr::Exists(predicate) => Some(&predicate.subquery),
        Expr::InSubquery(predicate) => Some(&predicate.subquery),
        Expr::SetComparison(predicate) => Some(&predicate.subquery),
        _ => None,
    };
    if let Some(subquery) = subquery {
        nodes.add(measure_plan(&subquery.subquery)?.0, 2.0);
    }
    let mut index = 0;
    expr.apply_children(|operand| {
        nodes.add(measure_expr(operand, computed)?, count_operand_uses(expr, index));
        index += 1;
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(nodes)
}

/// Returns how many times DataFusion processes the operand of `expr` at index `operand`.
fn count_operand_uses(expr: &Expr, operand: usize) -> f64 {
    match expr {
        Expr::ScalarFunction(call)
            if ["coalesce", "nvl"].contains(&call.name()) && operand + 1 < call.args.len() =>
        {
            2.0
        }
        Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. })
            if !matches!(**expr, Expr::Cast(_) | Expr::Not(_) | Expr::ScalarFunction(_)) =>
        {
            2.0
        }
        _ => 1.0,
    }
}
