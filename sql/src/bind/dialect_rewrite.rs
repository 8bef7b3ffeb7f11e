//! Rewrites the expression syntax of other SQL dialects to forms that DataFusion plans correctly.

use std::mem::{replace, take};

use firn_spec::sql::type_to_sql;
use firn_spec::{Literal, Type};
use sqlparser::ast::{
    AccessExpr, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, Expr, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, Interval, ObjectName, Spanned, Subscript, UnaryOperator, Value,
};

use super::query::reject_clauses;
use crate::functions::passes_values_through;
use crate::syntax::nodes::{self, CAST, LIST_SEARCH, NARROW, TRY_CAST, TYPE_OF, TYPED};
use crate::{Error, Result};

const SYNONYMS: [(&str, &str); 18] = [
    ("approx_count_distinct", "approx_distinct"),
    ("ceiling", "ceil"),
    ("endswith", "ends_with"),
    ("explode", "unnest"),
    ("explode_outer", "unnest_outer"),
    ("filter", "array_filter"),
    ("is_nan", "isnan"),
    ("lcase", "lower"),
    ("len", "length"),
    ("list_value", "make_array"),
    ("listagg", "string_agg"),
    ("sign", "signum"),
    ("size", "cardinality"),
    ("startswith", "starts_with"),
    ("transform", "array_transform"),
    ("typeof", TYPE_OF),
    ("ucase", "upper"),
    ("variance", "var_samp"),
];

const DATE_PARTS: [&str; 8] = ["year", "quarter", "month", "week", "day", "hour", "minute", "second"];

/// Rewrites one node. The caller's visitor rewrites its children.
pub(super) fn rewrite_dialect(expr: &mut Expr) -> Result<()> {
    match expr {
        Expr::Value(value) => match &mut value.value {
            // As in standard SQL, a literal with an exponent is a double. Casting from a string preserves every
            // digit.
            Value::Number(digits, _) if digits.contains(['e', 'E']) => {
                firn_spec::Value::parse(digits, &Type::Double)
                    .map_err(|error| Error::locate(value.span.start, error))?;
                *expr = build_cast_call(nodes::string(take(digits)), &Type::Double, false);
            }
            Value::UnicodeStringLiteral(text) | Value::NationalStringLiteral(text) => {
                *expr = nodes::string(take(text));
            }
            Value::Placeholder(name) => {
                return Err(Error::at(value.span.start, format!("{name} has no value; write a constant")));
            }
            _ => {}
        },
        Expr::Cast { kind, expr: operand, data_type, .. } => {
            if let Some(ty) = nodes::cast_type(data_type) {
                let lenient = matches!(kind, CastKind::TryCast | CastKind::SafeCast);
                let cast = rewrite_cast(replace(operand, nodes::null()), &ty, lenient);
                *expr = match nodes::cast_narrowing(data_type) {
                    Some(narrowing) => {
                        let is_lenient = Expr::value(Value::Boolean(lenient));
                        nodes::call(NARROW, [cast, nodes::string(narrowing.to_string()), is_lenient])
                    }
                    None => cast,
                };
            }
        }
        Expr::TypedString(typed) => {
            let ty = firn_spec::sql::parse_type(&typed.data_type.to_string())?;
            *expr = build_cast_call(Expr::Value(typed.value.clone()), &ty, false);
        }
        Expr::Struct { values, fields } if fields.is_empty() => name_struct_fields(values),
        // An interval in a window frame must be a string literal.
        Expr::Interval(Interval { value, leading_field: Some(_), .. })
            if let Some(Literal::Number(digits)) = nodes::as_literal(value) =>
        {
            **value = nodes::string(digits);
        }
        Expr::Floor { expr: operand, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
            *expr = nodes::call("floor", [replace(&mut **operand, nodes::null())]);
        }
        Expr::Ceil { expr: operand, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
            *expr = nodes::call("ceil", [replace(&mut **operand, nodes::null())]);
        }
        Expr::Tuple(values) if !values.is_empty() => *expr = nodes::call("struct", take(values)),
        Expr::RLike { negated, expr: text, pattern, .. } => {
            let predicate =
                nodes::call("regexp_like", [text, pattern].map(|side| replace(&mut **side, nodes::null())));
            *expr = if *negated {
                Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(predicate) }
            } else {
                predicate
            };
        }
        Expr::BinaryOp { left, op: BinaryOperator::Spaceship, right } => {
            *expr = Expr::IsNotDistinctFrom(left.clone(), right.clone());
        }
        Expr::BinaryOp { left, op: BinaryOperator::PGOverlap, .. } => {
            return Err(Error::unsupported(
                left.span().end,
                "&& is not supported; write AND, or arrays_overlap(a, b)",
            ));
        }
        Expr::BinaryOp { left, op: op @ (BinaryOperator::Arrow | BinaryOperator::LongArrow), .. } => {
            let message = format!(
                "{op} is not supported; write v:key::string on a variant, after parse_json if it is text"
            );
            return Err(Error::at(left.span().end, message));
        }
        Expr::Trim { trim_characters: Some(arguments_list), .. } if arguments_list.len() > 1 => {
            return Err(Error::at(
                arguments_list[1].span().start,
                "TRIM takes all its characters in one string",
            ));
        }
        Expr::Collate { collation, .. } => reject_clauses(collation.span(), &[("COLLATE", true)])?,
        Expr::Function(_) => rewrite_function(expr)?,
        _ => {}
    }
    Ok(())
}

/// Wraps a bound node in a marker call if Firn's expression planner must see the planned expression.
pub(super) fn mark_for_planner(expr: &mut Expr) {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let is_typed = match expr {
        Expr::Case { .. } | Expr::IsDistinctFrom(..) | Expr::IsNotDistinctFrom(..) => true,
        Expr::BinaryOp { op, .. } => matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq),
        Expr::Function(function) => {
            let name = function.name.to_string().to_ascii_lowercase();
            passes_values_through(&name) || ["sum", "avg", "mean", "median"].contains(&name.as_str())
        }
        Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. } => true,
        // DataFusion distinguishes a subquery from a list by the node type, so the subquery's marker is removed.
        Expr::AnyOp { right, .. } | Expr::AllOp { right, .. }
            if let Some((name, arguments)) = nodes::as_simple_call(right)
                && let (TYPED, [subquery @ Expr::Subquery(_)]) = (name.as_str(), &arguments[..]) =>
        {
            **right = (*subquery).clone();
            true
        }
        Expr::AnyOp { right: list, .. } => {
            let list = (**list).clone();
            *expr = nodes::call(LIST_SEARCH, [replace(expr, nodes::null()), list]);
            false
        }
        _ => false,
    };
    if is_typed {
        *expr = nodes::mark_typed(replace(expr, nodes::null()));
    }
}

fn rewrite_cast(operand: Expr, ty: &Type, lenient: bool) -> Expr {
    if let Some((name, arguments)) = nodes::as_simple_call(&operand)
        && let [variant, path] = arguments[..]
        && name == "variant_get"
    {
        let name = if lenient { "try_variant_get" } else { "variant_get" };
        return nodes::call(name, [variant.clone(), path.clone(), nodes::string(type_to_sql(ty))]);
    }
    match nodes::as_literal(&operand) {
        // Converting through a decimal would round twice, and lose the sign of -0.0.
        Some(Literal::Number(digits)) if ty.is_floating() => {
            build_cast_call(nodes::string(digits), ty, lenient)
        }
        _ => build_cast_call(operand, ty, lenient),
    }
}

fn build_cast_call(operand: Expr, ty: &Type, lenient: bool) -> Expr {
    nodes::call(if lenient { TRY_CAST } else { CAST }, [operand, nodes::string(type_to_sql(ty))])
}

/// As in Spark, `struct(a, b)` names its fields after those columns.
fn name_struct_fields(values: &mut [Expr]) {
    for value in values {
        let name = match value {
            Expr::Identifier(name) => Some(name.clone()),
            Expr::CompoundIdentifier(parts) => parts.last().cloned(),
            _ => None,
        };
        if let Some(name) = name {
            *value = Expr::Named { expr: Box::new(replace(value, nodes::null())), name };
        }
    }
}

fn rewrite_function(expr: &mut Expr) -> Result<()> {
    if let Some((name, arguments)) = nodes::as_simple_call(expr) {
        match (name.as_str(), &arguments[..]) {
            (part, [operand]) if DATE_PARTS.contains(&part) => {
                *expr = nodes::call("date_part", [nodes::string(part), (*operand).clone()]);
            }
            ("element_at", [container, key]) => {
                let access_chain = vec![AccessExpr::Subscript(Subscript::Index { index: (*key).clone() })];
                *expr = Expr::CompoundFieldAccess { root: Box::new((*container).clone()), access_chain };
            }
            ("count_if", [condition]) => *expr = nodes::call("count", [null_unless_true(condition)]),
            ("position", [part, text]) => *expr = nodes::call("strpos", [(*text).clone(), (*part).clone()]),
            ("dateadd" | "date_add" | "timestampadd", [_, _, _]) => {
                return Err(Error::at(
                    expr.span().start,
                    format!("{name} takes no unit; write x + INTERVAL '1' DAY"),
                ));
            }
            ("datediff" | "date_diff" | "timestampdiff", [_, _, _]) => {
                let message = format!(
                    "{name} takes no unit; write datediff(end, start) for days, or subtract the times"
                );
                return Err(Error::at(expr.span().start, message));
            }
            ("mod", [a, b]) => *expr = nodes::binary((*a).clone(), BinaryOperator::Modulo, (*b).clone()),
            ("date", [operand]) => *expr = build_cast_call((*operand).clone(), &Type::Date, false),
            ("if", [condition, then, otherwise]) => {
                *expr =
                    nodes::call("nvl2", [null_unless_true(condition), (*then).clone(), (*otherwise).clone()]);
            }
            _ => {}
        }
    }
    let Expr::Function(function) = expr else { return Ok(()) };
    let span = function.name.span();
    reject_clauses(
        span,
        &[("a second list of arguments", !matches!(function.parameters, FunctionArguments::None))],
    )?;
    let name = function.name.to_string().to_ascii_lowercase();
    let mut rename = |new: &str| function.name = ObjectName::from(vec![Ident::with_span(span, new)]);
    if let Some((_, canonical_name)) = SYNONYMS.iter().find(|(synonym, _)| *synonym == name) {
        rename(canonical_name);
    } else if name == "localtimestamp" && matches!(function.args, FunctionArguments::None) {
        *expr = build_cast_call(nodes::call("now", []), &Type::Timestamp, false);
    } else if name == "struct_pack" {
        rename("named_struct");
        if let FunctionArguments::List(list) = &mut function.args {
            list.args = take(&mut list.args).into_iter().flat_map(flatten_named_argument).collect();
        }
    }
    Ok(())
}

/// Returns an expression that is null unless `condition` is true.
fn null_unless_true(condition: &Expr) -> Expr {
    nodes::call("nullif", [condition.clone(), Expr::value(Value::Boolean(false))])
}

fn flatten_named_argument(argument: FunctionArg) -> Vec<FunctionArg> {
    match argument {
        FunctionArg::Named { name, arg, .. } => {
            vec![
                FunctionArg::Unnamed(FunctionArgExpr::Expr(nodes::string(name.value))),
                FunctionArg::Unnamed(arg),
            ]
        }
        other => vec![other],
    }
}
