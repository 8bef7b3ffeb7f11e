//! Records how a plan uses each value, and determines which type changes alter the result of that use.

use std::collections::{BTreeMap, BTreeSet};

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Distinct, Expr, ExprSchemable, LogicalPlan, Operator};
use firn_spec::arrow::field_id;
use firn_spec::{Type, Value, quote_name};

use super::lineage::{Digest, digest};
use crate::functions::passes_values_through;
use crate::{analyzer, scalar};

/// The functions that access or count the members of a value, and do not depend on the other members.
const ACCESSOR_FUNCTIONS: [&str; 7] =
    ["get_field", "array_element", "array_length", "cardinality", "map_extract", "map_keys", "map_values"];

/// The aggregate and window functions that only select or compare their values.
const SELECTING_AGGREGATES: [&str; 9] =
    ["count", "min", "max", "any_value", "first_value", "last_value", "nth_value", "lag", "lead"];

/// The functions that return the same number for a float as for the equal double.
const EXACT_FUNCTIONS: [&str; 4] = ["abs", "ceil", "floor", "signum"];

/// The window functions that do not treat rows with equal sort keys as peers.
const POSITIONAL_WINDOWS: [&str; 3] = ["row_number", "lag", "lead"];

#[derive(Clone, Copy)]
pub(super) enum Usage {
    /// Used so that a time of day can only break ties: by `min`, as the last sort key, or in `>=` or `<` with a date.
    Ordered,
    /// Compared in any other way, matched, grouped or sorted.
    Compared,
    /// Compared with a literal that a float cannot represent exactly.
    ComparedInexactly,
    /// The list of a `NOT IN`, where one null excludes every row.
    Excluded,
    /// An operand of arithmetic whose result is rounded to a float.
    Rounded,
    Computed,
    Printed,
}

struct Operand {
    name: String,
    ty: DataType,
    is_nullable: bool,
    usage: Usage,
}

/// The values that a plan does more than pass through, keyed by lineage and then in plan order.
#[derive(Default)]
pub(super) struct Operands(BTreeMap<Digest, Vec<Operand>>);

/// The context in which the expressions of one plan node are analyzed.
struct NodeContext<'a> {
    schema: DFSchema,
    source_of: &'a dyn Fn(&Column) -> Option<Digest>,
    state: &'a SessionState,
}

impl Operands {
    /// Records the operands of the node `plan`, excluding its inputs.
    pub(super) fn record_node(
        &mut self,
        plan: &LogicalPlan,
        source_of: &dyn Fn(&Column) -> Option<Digest>,
        state: &SessionState,
    ) {
        let node = NodeContext { schema: merge_schema(&plan.inputs()), source_of, state };
        for expr in plan.expressions() {
            let usage = match plan {
                LogicalPlan::Projection(_) | LogicalPlan::Window(_) | LogicalPlan::Unnest(_) => None,
                LogicalPlan::Aggregate(aggregate) if aggregate.aggr_expr.contains(&expr) => None,
                LogicalPlan::Distinct(Distinct::On(distinct)) => {
                    let is_key = distinct.on_expr.contains(&expr)
                        || distinct.sort_expr.iter().flatten().any(|sort| sort.expr == expr);
                    is_key.then_some(Usage::Compared)
                }
                LogicalPlan::Sort(sort) if sort.expr.iter().rev().skip(1).all(|key| key.expr != expr) => {
                    Some(Usage::Ordered)
                }
                _ => Some(Usage::Compared),
            };
            self.visit(&expr, usage, &node);
        }
    }

    /// Records `usage` for each column of `plan`.
    pub(super) fn record_columns(&mut self, plan: &LogicalPlan, sources: &[Digest], usage: Usage) {
        for (field, source) in plan.schema().fields().iter().zip(sources) {
            self.0.entry(*source).or_default().push(Operand {
                name: quote_name(field.name()).into(),
                ty: field.data_type().clone(),
                is_nullable: field.is_nullable(),
                usage,
            });
        }
    }

    fn visit(&mut self, expr: &Expr, usage: Option<Usage>, node: &NodeContext<'_>) -> Digest {
        let mut sources = Vec::new();
        // The visitor never fails.
        drop(expr.apply_children(|child| {
            if !matches!(child, Expr::Literal(..)) {
                sources.push(self.visit(child, node.classify_usage(expr, child), node));
            }
            Ok(TreeNodeRecursion::Continue)
        }));
        if let Expr::Column(column) = expr {
            sources.extend((node.source_of)(column));
        }
        let source = digest(sources);
        if let Some(usage) = usage
            && let Ok(ty) = expr.get_type(&node.schema)
            && (ty.is_nested() || ty.is_temporal() || ty.is_floating())
        {
            self.0.entry(source).or_default().push(Operand {
                name: describe_operand(expr),
                ty,
                is_nullable: true,
                usage,
            });
        }
        source
    }

    /// Describes the operands that behave differently in `after`, which is a plan of the same text.
    pub(super) fn diff(&self, after: &Self) -> BTreeSet<String> {
        let pairs =
            self.0.iter().flat_map(|(source, old)| old.iter().zip(after.0.get(source).into_iter().flatten()));
        pairs.filter_map(|(old, new)| Some(format!("{} {}", old.name, old.describe_change(new)?))).collect()
    }
}

impl Operand {
    fn describe_change(&self, new: &Self) -> Option<&'static str> {
        if matches!(self.usage, Usage::Excluded) && new.is_nullable && !self.is_nullable {
            return Some("may now be null, and NOT IN then keeps no row; write NOT EXISTS");
        }
        // The usage differs where it depends on the type of another operand that changes too.
        describe_type_effect(&self.ty, &new.ty, self.usage)
            .or_else(|| describe_type_effect(&self.ty, &new.ty, new.usage))
    }
}

impl NodeContext<'_> {
    /// Returns how `parent` uses `operand`, or `None` if the operand's type cannot affect the result.
    fn classify_usage(&self, parent: &Expr, operand: &Expr) -> Option<Usage> {
        let is_operand = |expr: &Expr| std::ptr::eq(expr, operand);
        let is_last_key = |keys: &[Sort]| keys.last().is_some_and(|key| is_operand(&key.expr));
        let classify_aggregate = |function: &str, args: &[Expr], is_distinct: bool| match function {
            _ if !args.iter().any(is_operand) => Some(Usage::Compared),
            _ if !SELECTING_AGGREGATES.contains(&function) => Some(self.classify_computation(parent)),
            _ if is_distinct => Some(Usage::Compared),
            "count" => None,
            _ => Some(Usage::Ordered),
        };
        Some(match parent {
            Expr::Alias(_) | Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::Unnest(_) | Expr::Lambda(_) => {
                return None;
            }
            Expr::ScalarFunction(call) if ACCESSOR_FUNCTIONS.contains(&call.name()) => {
                if call.args.first().is_some_and(is_operand) {
                    return None;
                }
                Usage::Compared
            }
            Expr::HigherOrderFunction(call) if call.name() == "array_transform" => return None,
            Expr::Cast(_) | Expr::TryCast(_)
                if matches!(parent.get_type(&self.schema), Ok(DataType::Date32)) =>
            {
                return None;
            }
            Expr::AggregateFunction(call) if is_last_key(&call.params.order_by) => Usage::Ordered,
            Expr::WindowFunction(call)
                if POSITIONAL_WINDOWS.contains(&call.fun.name()) && is_last_key(&call.params.order_by) =>
            {
                Usage::Ordered
            }
            Expr::AggregateFunction(call) => {
                return classify_aggregate(call.func.name(), &call.params.args, call.params.distinct);
            }
            Expr::WindowFunction(call) => {
                return classify_aggregate(call.fun.name(), &call.params.args, call.params.distinct);
            }
            Expr::BinaryExpr(binary) if binary.op.is_logic_operator() => return None,
            Expr::BinaryExpr(binary) if self.is_day_boundary_comparison(binary, is_operand(&binary.left)) => {
                Usage::Ordered
            }
            Expr::BinaryExpr(binary) if scalar::is_comparison(binary.op) => {
                self.classify_comparison(operand, [&*binary.left, &*binary.right])
            }
            Expr::Between(predicate) => {
                self.classify_comparison(operand, [&*predicate.expr, &*predicate.low, &*predicate.high])
            }
            Expr::InList(predicate) if is_operand(&predicate.expr) => {
                self.classify_comparison(operand, &predicate.list)
            }
            Expr::InList(predicate) => self.classify_comparison(operand, [&*predicate.expr]),
            Expr::Case(case) if case.expr.as_deref().is_some_and(is_operand) => {
                self.classify_comparison(operand, case.when_then_expr.iter().map(|(when, _)| &**when))
            }
            Expr::InSubquery(_) | Expr::SetComparison(_) | Expr::GroupingSet(_) => Usage::Compared,
            Expr::Like(_) | Expr::SimilarTo(_) => Usage::Printed,
            _ => self.classify_computation(parent),
        })
    }

    fn classify_computation(&self, result: &Expr) -> Usage {
        let is_arithmetic = match result {
            Expr::ScalarFunction(call) => {
                !passes_values_through(call.name()) && !EXACT_FUNCTIONS.contains(&call.name())
            }
            other => matches!(other, Expr::BinaryExpr(_)),
        };
        match result.get_type(&self.schema) {
            Ok(ty) if ty.is_string() => Usage::Printed,
            Ok(DataType::Float32) if is_arithmetic => Usage::Rounded,
            _ => Usage::Computed,
        }
    }

    /// Whether `comparison` is `operand >= day` or `operand < day`, whose result is the same for all times of one
    /// day.
    fn is_day_boundary_comparison(&self, comparison: &BinaryExpr, is_operand_left: bool) -> bool {
        let day = match (comparison.op, is_operand_left) {
            (Operator::GtEq | Operator::Lt, true) => &comparison.right,
            (Operator::LtEq | Operator::Gt, false) => &comparison.left,
            _ => return false,
        };
        matches!(day.get_type(&self.schema), Ok(DataType::Date32))
            || self
                .fold(day)
                .and_then(|value| scalar::format_scalar(&value))
                .is_some_and(|text| Value::parse(&text, &Type::Date).is_ok())
    }

    /// The value of a constant expression.
    fn fold(&self, expr: &Expr) -> Option<ScalarValue> {
        match analyzer::fold_constants(expr.clone(), &self.schema, self.state).ok()?.unalias() {
            Expr::Literal(value, _) => Some(value),
            _ => None,
        }
    }

    fn classify_comparison<'e>(&self, operand: &Expr, others: impl IntoIterator<Item = &'e Expr>) -> Usage {
        let is_float = matches!(operand.get_type(&self.schema), Ok(DataType::Float32));
        if is_float && others.into_iter().any(|other| self.is_inexact_as_float(other)) {
            Usage::ComparedInexactly
        } else {
            Usage::Compared
        }
    }

    fn is_inexact_as_float(&self, expr: &Expr) -> bool {
        let value = self.fold(expr).filter(|value| !matches!(value, ScalarValue::Float32(_)));
        let text = value.and_then(|value| scalar::format_scalar(&value));
        let both = text.and_then(|text| text.parse::<f32>().ok().zip(text.parse::<f64>().ok()));
        both.is_some_and(|(float, double)| f64::from(float).total_cmp(&double).is_ne())
    }
}

/// Describes the effect of a type change from `old` to `new` on a value with this `usage`, if it has one.
pub(super) fn describe_type_effect(old: &DataType, new: &DataType, usage: Usage) -> Option<&'static str> {
    // Inside a struct or a list, the time of day takes precedence over the members that follow it.
    let inner_usage = if matches!(usage, Usage::Ordered) { Usage::Compared } else { usage };
    match (old, new, usage) {
        (DataType::Date32, DataType::Timestamp(..), Usage::Compared | Usage::Excluded) => Some(
            "goes from date to timestamp, so times of one day no longer compare, join, group or sort as equal; \
             cast it to DATE first",
        ),
        (DataType::Float32, DataType::Float64, Usage::Rounded) => {
            Some("goes from float to double, so arithmetic on it rounds differently; cast it to FLOAT first")
        }
        (DataType::Date32, DataType::Timestamp(..), Usage::Computed | Usage::Printed) => {
            Some("goes from date to timestamp under a cast, a function or arithmetic; cast it to DATE first")
        }
        (DataType::Float32, DataType::Float64, Usage::Printed) => {
            Some("goes from float to double, so its text has other digits; cast it to FLOAT first")
        }
        (DataType::Float32, DataType::Float64, Usage::ComparedInexactly) => Some(
            "goes from float to double, and is compared with a constant that a float does not hold exactly; \
             cast it to FLOAT first",
        ),
        (DataType::Struct(old), DataType::Struct(new), _) => {
            let mut pairs = old.iter().zip(new.iter());
            if old.len() != new.len()
                || pairs.clone().any(|(a, b)| a.name() != b.name() || field_id(a) != field_id(b))
            {
                return Some("is used whole, and the fields inside it change; name the ones that are meant");
            }
            pairs.find_map(|(old, new)| describe_type_effect(old.data_type(), new.data_type(), inner_usage))
        }
        (DataType::List(old), DataType::List(new), _) | (DataType::Map(old, _), DataType::Map(new, _), _) => {
            describe_type_effect(old.data_type(), new.data_type(), inner_usage)
        }
        _ => None,
    }
}

fn describe_operand(expr: &Expr) -> String {
    match expr {
        Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => quote_name(&column.name).into(),
        Expr::ScalarFunction(call) if call.name() == "get_field" => {
            call.args.iter().map(describe_operand).collect::<Vec<_>>().join(".")
        }
        Expr::Literal(value, _) => value.to_string(),
        _ => "a computed value".into(),
    }
}
