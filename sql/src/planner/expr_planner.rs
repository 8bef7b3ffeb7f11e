//! Plans the expressions that depend on an operand's type: casts, `typeof`, and field accesses on computed values.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field as ArrowField};
use datafusion::common::{DFSchema, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::functions::core::expr_fn::get_field;
use datafusion::functions::core::named_struct;
use datafusion::functions_nested::expr_fn::{array_element, map_extract};
use datafusion::functions_nested::make_array::make_array_udf;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawBinaryExpr, RawDictionaryExpr, RawFieldAccessExpr, RawScalarExpr,
};
use datafusion::logical_expr::utils::find_aggregate_exprs;
use datafusion::logical_expr::{
    Cast, Expr, ExprSchemable, GetFieldAccess, Operator, TryCast, Volatility, binary_expr, create_udf, lit,
    when,
};
use datafusion::prelude::SessionContext;
use firn_spec::arrow::{type_from_arrow, type_to_arrow};
use firn_spec::sql::{parse_type, type_to_sql};
use firn_spec::{Type, closest_name, find_by_name, quote_name};
use sqlparser::ast::BinaryOperator;

use super::function_compat;
use super::narrowing_cast::plan_narrowing_cast;
use super::strict_cast::StrictCast;
use crate::error::external;
use crate::functions::{
    coerce_uuid_literals, describe_type, is_variant, null_if_list_has_null, plan_variant_subscript,
    preserve_member_types, propagate_extension_types, with_type_of,
};
use crate::syntax::Narrowing;
use crate::syntax::nodes::{CAST, LIST_SEARCH, NARROW, TRY_CAST, TYPE_OF, TYPED};
use crate::workarounds::expression_names::{name_cast, name_parenthesized, name_subquery};
use crate::{analyzer, scalar};

/// Registers placeholder functions for the calls that [`FirnExprPlanner`] replaces.
pub(super) fn register_placeholders(context: &SessionContext) {
    for name in [CAST, TRY_CAST, NARROW, TYPE_OF, TYPED, LIST_SEARCH]
        .into_iter()
        .chain(function_compat::ADDED_FUNCTIONS)
    {
        let reject = Arc::new(move |_: &[_]| plan_err!("{name} needs Firn's planner"));
        context.register_udf(create_udf(name, vec![], DataType::Null, Volatility::Immutable, reject));
    }
}

#[derive(Debug)]
pub(super) struct FirnExprPlanner(pub(super) Arc<SessionState>);

impl ExprPlanner for FirnExprPlanner {
    fn plan_scalar(
        &self,
        mut call: RawScalarExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawScalarExpr>> {
        coerce_uuid_literals(call.func.name(), call.args.iter_mut().collect(), schema)?;
        Ok(PlannerResult::Planned(match (call.func.name(), call.args.as_slice()) {
            (name @ (CAST | TRY_CAST), [operand, Expr::Literal(ScalarValue::Utf8(Some(ty)), _)]) => {
                plan_cast(operand.clone(), &parse_type(ty).map_err(external)?, name == TRY_CAST, schema)?
            }
            // DataFusion needs the type of a comparison before the analyzer has coerced its literal.
            (TYPED, [comparison @ Expr::BinaryExpr(_)]) if comparison.get_type(schema).is_err() => {
                analyzer::coerce_literals(comparison.clone(), schema, &self.0)?
            }
            (TYPED, [Expr::BinaryExpr(_)]) => call.args.swap_remove(0),
            (
                TYPED,
                [Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_) | Expr::SetComparison(_)],
            ) => name_subquery(call.args.swap_remove(0)),
            (TYPED, [_]) => {
                let expr = analyzer::plan_aggregate(call.args.swap_remove(0), schema)?;
                propagate_extension_types(analyzer::choose_result_type(expr, schema, &self.0)?, schema)?
            }
            (NARROW, [operand, Expr::Literal(ScalarValue::Utf8(Some(text)), _), is_lenient])
                if let Some(narrowing) = Narrowing::parse(text) =>
            {
                plan_narrowing_cast(operand.clone(), narrowing, *is_lenient == lit(true))
            }
            (LIST_SEARCH, [found, list]) => null_if_list_has_null(found.clone(), list.clone()),
            (TYPE_OF, [operand]) => plan_typeof(operand, schema)?,
            (TYPE_OF, _) => return plan_err!("typeof takes one argument"),
            _ => match preserve_member_types(&call.func, &call.args, schema)? {
                Some(typed) => typed,
                None => return Ok(to_planner_result(function_compat::plan_function(&call, schema)?, call)),
            },
        }))
    }

    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let op = match raw.op {
            BinaryOperator::Plus => Operator::Plus,
            BinaryOperator::Minus => Operator::Minus,
            BinaryOperator::Multiply => Operator::Multiply,
            BinaryOperator::Divide => Operator::Divide,
            BinaryOperator::Modulo => Operator::Modulo,
            BinaryOperator::And => Operator::And,
            _ => return Ok(PlannerResult::Original(raw)),
        };
        // AND is associative, and its long chains are balanced trees.
        let right_precedence = op.precedence() + u8::from(op != Operator::And);
        let left = parenthesize_if_lower(raw.left, op.precedence());
        let right = parenthesize_if_lower(raw.right, right_precedence);
        // Other planners check or replace operations on nested values, and DataFusion reports a type error.
        let is_scalar = |operand: &Expr| operand.get_type(schema).is_ok_and(|ty| !ty.is_nested());
        if op == Operator::And || !is_scalar(&left) || !is_scalar(&right) {
            return Ok(PlannerResult::Original(RawBinaryExpr { op: raw.op, left, right }));
        }
        analyzer::choose_result_type(binary_expr(left, op, right), schema, &self.0)
            .map(PlannerResult::Planned)
    }

    fn plan_array_literal(&self, items: Vec<Expr>, schema: &DFSchema) -> Result<PlannerResult<Vec<Expr>>> {
        Ok(to_planner_result(preserve_member_types(&make_array_udf(), &items, schema)?, items))
    }

    fn plan_dictionary_literal(
        &self,
        pairs: RawDictionaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawDictionaryExpr>> {
        let arguments =
            pairs.keys.iter().zip(&pairs.values).flat_map(|(key, value)| [key.clone(), value.clone()]);
        Ok(to_planner_result(
            preserve_member_types(&named_struct(), &arguments.collect::<Vec<_>>(), schema)?,
            pairs,
        ))
    }

    fn plan_extract(&self, arguments: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        arguments
            .first()
            .map_or(Ok(()), function_compat::check_date_part)
            .map(|()| PlannerResult::Original(arguments))
    }

    fn plan_substring(&self, mut arguments: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        if let [text, start, ..] = arguments.as_mut_slice() {
            *start = function_compat::normalize_substring_start(text, start)?;
        }
        Ok(PlannerResult::Original(arguments))
    }

    fn plan_field_access(
        &self,
        mut access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let Ok((_, parent)) = access.expr.to_field(schema) else {
            return Ok(PlannerResult::Original(access));
        };
        if is_variant(&parent) {
            return plan_variant_subscript(access.expr, &access.field_access).map(PlannerResult::Planned);
        }
        match (&mut access.field_access, parent.data_type().clone()) {
            (
                GetFieldAccess::NamedStructField { name: ScalarValue::Utf8(Some(name)) },
                DataType::Struct(fields),
            ) => {
                let names: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
                let found = find_by_name(&names, name, |name| name).ok().flatten().ok_or_else(|| {
                    let candidates =
                        closest_name(name, names.clone()).map_or_else(|| names.join(", "), String::from);
                    plan_datafusion_err!("no field {}; the struct has {candidates}", quote_name(name))
                })?;
                *name = found.to_string();
            }
            (GetFieldAccess::NamedStructField { name }, DataType::Map(entry, _)) => {
                return plan_map_lookup(access.expr, lit(name.clone()), &entry).map(PlannerResult::Planned);
            }
            (GetFieldAccess::ListIndex { key }, DataType::Map(entry, _)) => {
                return plan_map_lookup(access.expr, (**key).clone(), &entry).map(PlannerResult::Planned);
            }
            (GetFieldAccess::ListIndex { key }, DataType::List(_)) if **key == lit(0i64) => {
                return plan_err!("a list's first element is [1], not [0]");
            }
            (GetFieldAccess::ListIndex { key }, DataType::List(element))
                if element.extension_type_name().is_some() =>
            {
                return Ok(PlannerResult::Planned(with_type_of(
                    array_element(access.expr, (**key).clone()),
                    &element,
                )));
            }
            (GetFieldAccess::ListIndex { .. }, other) if !other.is_nested() && !other.is_null() => {
                let ty = describe_type(&ArrowField::new("", other, true));
                return plan_err!(
                    "[...] takes from a list or a map, not from a {ty}; for text, write substr(x, 1, 1)"
                );
            }
            _ => {}
        }
        Ok(PlannerResult::Original(access))
    }
}

fn plan_typeof(operand: &Expr, schema: &DFSchema) -> Result<Expr> {
    let name = lit(describe_type(&operand.to_field(schema)?.1));
    // An aggregate call must stay in the select list, or else the query would no longer aggregate.
    if find_aggregate_exprs([operand]).is_empty() {
        return Ok(name);
    }
    when(operand.clone().is_null(), name.clone()).otherwise(name)
}

fn parenthesize_if_lower(operand: Expr, precedence: u8) -> Expr {
    match &operand {
        Expr::BinaryExpr(binary) if binary.op.precedence() < precedence => name_parenthesized(operand),
        _ => operand,
    }
}

fn to_planner_result<T>(replacement: Option<Expr>, original: T) -> PlannerResult<T> {
    replacement.map_or(PlannerResult::Original(original), PlannerResult::Planned)
}

/// Plans `map[key]`. DataFusion requires the key to have exactly the map's Arrow key type.
fn plan_map_lookup(map: Expr, key: Expr, entry: &ArrowField) -> Result<Expr> {
    let DataType::Struct(pair) = entry.data_type() else {
        return plan_err!("a map's entries must be structs");
    };
    let literal = key
        .as_literal()
        .and_then(|key| scalar::to_filter_literal(key, &ArrowField::new("", DataType::Null, true)));
    if let (Some(literal), Ok(ty)) = (literal, type_from_arrow(&pair[0]))
        && let Some(value) = literal.to_value(&ty).map_err(external)?
        && let Expr::Literal(key, _) = scalar::to_literal_expr(Some(&value), &ty)?
    {
        return Ok(with_type_of(get_field(map, key.cast_to(pair[0].data_type())?), &pair[1]));
    }
    Ok(with_type_of(array_element(map_extract(map, key), lit(1i64)), &pair[1]))
}

fn plan_cast(operand: Expr, to: &Type, lenient: bool, schema: &DFSchema) -> Result<Expr> {
    let (_, from) = operand.to_field(schema)?;
    if let Some(cast) = crate::functions::plan_extension_cast(operand.clone(), &from, to, lenient) {
        return cast;
    }
    if let Expr::Literal(ScalarValue::Utf8(Some(text)), _) = &operand
        && let Ok(Some(value)) = firn_spec::Literal::String(text.clone()).to_value(to)
    {
        return scalar::to_literal_expr(Some(&value), to);
    }
    let is_temporal = *to == Type::Date || *to == Type::Time || to.ticks_per_second().is_some();
    if is_temporal && from.data_type().is_numeric() {
        return plan_err!(
            "a number has no unit to make a {} of; use from_unixtime(seconds)",
            type_to_sql(to)
        );
    }
    let is_uuid = type_from_arrow(&from).is_ok_and(|ty| ty == Type::Uuid);
    if is_uuid || to.is_nested() || matches!(to, Type::Uuid | Type::Fixed(_)) {
        return Ok(StrictCast::call(operand, to, lenient));
    }
    let cast = if lenient {
        Expr::TryCast(TryCast::new(Box::new(operand), type_to_arrow(to)))
    } else {
        Expr::Cast(Cast::new(Box::new(operand), type_to_arrow(to)))
    };
    Ok(name_cast(cast, &type_to_sql(to)))
}
