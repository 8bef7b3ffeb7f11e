//! Rejects every expression that would read the storage struct of a variant. DataFusion would compare, group, sort or
//! print its bytes, and one value has many encodings.

use arrow::datatypes::{DataType, Field};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::utils::{grouping_set_to_exprlist, merge_schema};
use datafusion::logical_expr::{Cast, Distinct, Expr, ExprSchemable, LogicalPlan, TryCast};
use datafusion::optimizer::AnalyzerRule;

use super::udf::as_str;
use super::variant::{contains_variant, is_variant};
use crate::scalar::is_comparison;

/// The scalar functions that accept any struct, and compare it or expose its storage type.
const INSPECTING_FUNCTIONS: &[&str] = &[
    "array_distinct",
    "array_except",
    "array_has",
    "array_has_all",
    "array_has_any",
    "array_intersect",
    "array_max",
    "array_min",
    "array_position",
    "array_positions",
    "array_remove",
    "array_remove_all",
    "array_remove_n",
    "array_replace",
    "array_replace_all",
    "array_replace_n",
    "array_sort",
    "array_to_string",
    "array_union",
    "arrow_cast",
    "arrow_field",
    "arrow_metadata",
    "arrow_try_cast",
    "arrow_typeof",
    "cast_to_type",
    "greatest",
    "least",
    "nullif",
    "try_cast_to_type",
    "with_metadata",
];

/// The aggregate functions that compare their arguments.
const COMPARING_AGGREGATES: [&str; 3] = ["min", "max", "approx_distinct"];

#[derive(Debug)]
pub(super) struct RejectVariantComparison;

impl ExprPlanner for RejectVariantComparison {
    fn plan_binary_op(&self, expr: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        check_operands(&expr.left, &expr.right, schema)?;
        Ok(PlannerResult::Original(expr))
    }
}

impl AnalyzerRule for RejectVariantComparison {
    fn name(&self) -> &str {
        "reject_variant_comparison"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.apply_with_subqueries(|node| check_node(node).map(|()| TreeNodeRecursion::Continue))?;
        Ok(plan)
    }
}

fn check_node(node: &LogicalPlan) -> Result<()> {
    let schema = merge_schema(&node.inputs());
    match node {
        LogicalPlan::Aggregate(aggregate) => {
            check_no_variants(grouping_set_to_exprlist(&aggregate.group_expr)?, &schema)?
        }
        LogicalPlan::Sort(sort) => check_no_variants(sort.expr.iter().map(|key| &key.expr), &schema)?,
        LogicalPlan::Distinct(Distinct::On(distinct)) => check_no_variants(&distinct.on_expr, &schema)?,
        LogicalPlan::Distinct(Distinct::All(_))
            if schema.fields().iter().any(|field| contains_variant(field)) =>
        {
            return reject_variant();
        }
        LogicalPlan::Join(join) => {
            check_no_variants(join.on.iter().flat_map(|(left, right)| [left, right]), &schema)?
        }
        _ => {}
    }
    let check_each = |expr: &Expr| {
        check_expr(expr, &schema)?;
        Ok(TreeNodeRecursion::Continue)
    };
    node.apply_expressions(|expr| expr.apply(check_each)).map(drop)
}

fn check_expr(expr: &Expr, schema: &DFSchema) -> Result<()> {
    match expr {
        Expr::ScalarFunction(call) => match (call.name(), call.args.as_slice()) {
            (name, arguments) if INSPECTING_FUNCTIONS.contains(&name) => check_no_variants(arguments, schema),
            ("map", [keys, ..]) | ("map_extract", [_, keys]) => check_no_variants([keys], schema),
            ("get_field", [parent, names @ ..]) => check_field_access(parent, names, schema),
            _ => Ok(()),
        },
        Expr::AggregateFunction(call) => {
            if call.params.distinct || COMPARING_AGGREGATES.contains(&call.func.name()) {
                check_no_variants(&call.params.args, schema)?;
            }
            check_no_variants(call.params.order_by.iter().map(|key| &key.expr), schema)
        }
        Expr::WindowFunction(call) => {
            if call.params.distinct || COMPARING_AGGREGATES.contains(&call.fun.name()) {
                check_no_variants(&call.params.args, schema)?;
            }
            check_no_variants(
                call.params.order_by.iter().map(|key| &key.expr).chain(&call.params.partition_by),
                schema,
            )
        }
        // `IS DISTINCT FROM`, and the comparisons that stand for a `CASE` or a `BETWEEN`, bypass `plan_binary_op`.
        Expr::BinaryExpr(binary) if is_comparison(binary.op) => {
            check_operands(&binary.left, &binary.right, schema)
        }
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) if may_be_nested(expr) => {
            match expr.to_field(schema) {
                Ok((_, source)) if !keeps_variants(&source, field) => reject_variant(),
                _ => Ok(()),
            }
        }
        Expr::Case(case) => check_no_variants(case.expr.as_deref(), schema),
        Expr::Between(between) => check_no_variants([&*between.expr], schema),
        Expr::InList(list) => check_no_variants([&*list.expr], schema),
        Expr::InSubquery(subquery) => check_no_variants([&*subquery.expr], schema),
        Expr::SetComparison(comparison) => check_no_variants([&*comparison.expr], schema),
        _ => Ok(()),
    }
}

fn check_operands(left: &Expr, right: &Expr, schema: &DFSchema) -> Result<()> {
    check_no_variants([left, right].into_iter().filter(|operand| may_be_nested(operand)), schema)
}

/// Whether `operand` may have a nested type. Computing the type at each node of a long chain would take quadratic
/// time.
fn may_be_nested(operand: &Expr) -> bool {
    match operand {
        Expr::BinaryExpr(_) => false,
        Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) => {
            field.data_type().is_nested()
        }
        _ => true,
    }
}

/// Rejects `get_field(parent, names...)` if one of the accesses is into a variant.
fn check_field_access(parent: &Expr, names: &[Expr], schema: &DFSchema) -> Result<()> {
    let Ok((_, mut field)) = parent.to_field(schema) else { return Ok(()) };
    for name in names {
        if is_variant(&field) {
            return plan_err!("a variant has no fields; write a path, as in v:key");
        }
        let child = match field.data_type() {
            DataType::Struct(members) => {
                as_str(name.as_literal()).and_then(|name| Some(members.find(name)?.1))
            }
            DataType::Map(entry, _) if let DataType::Struct(pair) = entry.data_type() => pair.last(),
            _ => None,
        };
        let Some(child) = child.cloned() else { break };
        field = child;
    }
    Ok(())
}

/// Whether Arrow's cast from `source` to `target` maps variants to variants, and only those.
fn keeps_variants(source: &Field, target: &Field) -> bool {
    match (source.data_type(), target.data_type()) {
        (DataType::Null, _) => true,
        (source_type, target_type) if is_variant(source) || is_variant(target) => source_type == target_type,
        (DataType::Struct(sources), DataType::Struct(targets)) => sources.iter().all(|source| {
            targets.find(source.name()).is_none_or(|(_, target)| keeps_variants(source, target))
        }),
        (DataType::List(source), DataType::List(target)) => keeps_variants(source, target),
        (DataType::Map(source, _), DataType::Map(target, _))
            if let (DataType::Struct(sources), DataType::Struct(targets)) =
                (source.data_type(), target.data_type()) =>
        {
            sources.iter().zip(targets).all(|(source, target)| keeps_variants(source, target))
        }
        _ => !contains_variant(source) && !contains_variant(target),
    }
}

fn check_no_variants<'a>(exprs: impl IntoIterator<Item = &'a Expr>, schema: &DFSchema) -> Result<()> {
    let has_variant = |expr: &Expr| expr.to_field(schema).is_ok_and(|(_, field)| contains_variant(&field));
    if exprs.into_iter().any(has_variant) { reject_variant() } else { Ok(()) }
}

fn reject_variant() -> Result<()> {
    plan_err!(
        "a variant cannot be compared, grouped, sorted or computed with; cast it first, as in v:price::double, or use to_json"
    )
}
