//! Functions whose semantics in DataFusion differ from those in Spark or Trino.
//!
//! Where Spark and Trino agree, a call has their semantics. Where no semantics are safe to assume, it is rejected.

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, plan_datafusion_err, plan_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::functions::datetime::expr_fn::{date_part, to_char, to_date, to_timestamp};
use datafusion::functions::unicode::expr_fn::character_length;
use datafusion::functions_nested::expr_fn::{
    array_compact, array_empty, array_has, array_has_any, array_length, array_remove_all,
};
use datafusion::logical_expr::planner::RawScalarExpr;
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, binary_expr, cast, lit, when};
use firn_spec::Type;
use firn_spec::arrow::type_to_arrow;

use super::datetime_format::{PatternDialect, translate_pattern};
use crate::analyzer::clone_bounded;
use crate::functions::null_if_list_has_null;

/// The function names that DataFusion lacks, or has only as aliases.
pub(super) const ADDED_FUNCTIONS: [&str; 9] = [
    "date_format",
    "date_parse",
    "format_datetime",
    "strftime",
    "strptime",
    "datediff",
    "date_add",
    "dayofweek",
    "day_of_week",
];

pub(super) fn plan_function(call: &RawScalarExpr, schema: &DFSchema) -> Result<Option<Expr>> {
    let has_type = |operand: &Expr, predicate: fn(&DataType) -> bool| {
        operand.get_type(schema).is_ok_and(|ty| predicate(&ty))
    };
    let as_type = |operand: Expr, ty: Type| cast(operand, type_to_arrow(&ty));
    let as_time = |operand: &Expr| match has_type(operand, |ty| ty.is_string() || *ty == DataType::Date32) {
        true => as_type(operand.clone(), Type::Timestamp),
        false => operand.clone(),
    };
    let call_with = |extra_arguments: &[&str]| {
        call.func
            .call(call.args.iter().cloned().chain(extra_arguments.iter().map(|text| lit(*text))).collect())
    };
    let pattern = |pattern: &Expr, percent| {
        let text = pattern.as_literal().and_then(|pattern| pattern.try_as_str()?);
        let text = text
            .ok_or_else(|| plan_datafusion_err!("the pattern of {} must be a constant", call.func.name()))?;
        translate_pattern(text, percent)
            .map(lit)
            .map_err(|reason| plan_datafusion_err!("in the pattern '{text}', {reason}"))
    };
    Ok(Some(match (call.func.name(), call.args.as_slice()) {
        // DataFusion returns nanoseconds, which would require format version 3 of every table that stores the result.
        ("now", []) => as_type(call_with(&[]), Type::Timestamptz),
        ("current_time", []) => as_type(call_with(&[]), Type::Time),
        ("to_timestamp", [_]) => as_type(call_with(&[]), Type::Timestamp),
        ("date_trunc", [unit, time]) => call.func.call(vec![unit.clone(), as_time(time)]),

        ("date_format", [time, text]) => to_char(as_time(time), pattern(text, PatternDialect::MySql)?),
        ("to_char" | "strftime" | "format_datetime", [time, text]) => {
            to_char(as_time(time), pattern(text, PatternDialect::C)?)
        }
        ("date_parse", [time, text]) => {
            as_type(to_timestamp(vec![time.clone(), pattern(text, PatternDialect::MySql)?]), Type::Timestamp)
        }
        ("to_timestamp" | "strptime", [time, text]) => {
            as_type(to_timestamp(vec![time.clone(), pattern(text, PatternDialect::C)?]), Type::Timestamp)
        }
        ("to_date", [time, text]) => to_date(vec![time.clone(), pattern(text, PatternDialect::C)?]),
        ("datediff", [end, start]) => as_type(end.clone(), Type::Date) - as_type(start.clone(), Type::Date),
        ("date_add", [day, days]) if has_type(days, DataType::is_integer) => {
            as_type(day.clone(), Type::Date) + days.clone()
        }
        ("dayofweek", [time]) => date_part(lit("dow"), as_time(time)) + lit(1i32),
        ("day_of_week", [time]) => (date_part(lit("dow"), as_time(time)) + lit(6i32)) % lit(7i32) + lit(1i32),
        ("date_part", [part, _]) => return check_date_part(part).map(|()| None),
        (name, _) if ADDED_FUNCTIONS.contains(&name) => {
            return plan_err!("{name} does not take these arguments");
        }

        // DataFusion computes these in doubles, which hold only 53 bits.
        ("floor" | "ceil" | "round" | "trunc", [integer]) if has_type(integer, DataType::is_integer) => {
            integer.clone()
        }
        ("trunc", [integer, digits]) if has_type(integer, DataType::is_integer) => {
            let decimal = cast(integer.clone(), DataType::Decimal128(19, 0));
            cast(call.func.call(vec![decimal, digits.clone()]), integer.get_type(schema)?)
        }
        ("log", [_]) => return plan_err!("engines differ on the base of log(x); write ln(x) or log10(x)"),
        ("concat", parts)
            if parts.iter().all(|part| !has_type(part, |ty| ty.is_nested() || ty.is_binary())) =>
        {
            return Ok(concat_strings(parts, &|part| {
                if has_type(part, DataType::is_string) {
                    part.clone()
                } else {
                    as_type(part.clone(), Type::String)
                }
            }));
        }
        ("regexp_replace", [_, _, _]) => call_with(&["g"]),
        ("contains" | "array_has", [list, item]) if has_type(list, DataType::is_list) => {
            null_if_list_has_null(array_has(list.clone(), item.clone()), clone_bounded(list)?)
        }
        ("array_has_any", [a, b]) if has_type(a, DataType::is_list) && has_type(b, DataType::is_list) => {
            // DataFusion lets a null match a null.
            let found = array_has_any(array_compact(clone_bounded(a)?), clone_bounded(b)?);
            let found =
                null_if_list_has_null(null_if_list_has_null(found, clone_bounded(a)?), clone_bounded(b)?);
            let is_empty = |list| Ok::<_, DataFusionError>(array_empty(clone_bounded(list)?));
            when(is_empty(a)?.or(is_empty(b)?), call_with(&[])).otherwise(found)?
        }
        ("cardinality", [list]) if has_type(list, DataType::is_list) => array_length(list.clone()),
        ("array_remove", [list, item]) => array_remove_all(list.clone(), item.clone()),
        ("array_sort", [_]) => call_with(&["ASC", "NULLS LAST"]),
        ("array_position", [list, item]) => {
            let position = coalesce(vec![as_type(call_with(&[]), Type::Long), lit(0i64)]);
            when(clone_bounded(list)?.is_not_null().and(clone_bounded(item)?.is_not_null()), position)
                .end()?
        }
        _ => return Ok(None),
    }))
}

pub(super) fn check_date_part(part: &Expr) -> Result<()> {
    match part.as_literal().and_then(|part| part.try_as_str()?) {
        Some(part) if part.trim_matches('\'').eq_ignore_ascii_case("dow") => {
            plan_err!(
                "engines number DOW differently; write day_of_week(x) for Monday as 1, or dayofweek(x) for Sunday"
            )
        }
        _ => Ok(()),
    }
}

/// Concatenates with `||`, which unlike DataFusion's `concat` returns null if any operand is null.
fn concat_strings(parts: &[Expr], as_text: &impl Fn(&Expr) -> Expr) -> Option<Expr> {
    if parts.len() < 2 {
        return parts.first().map(as_text);
    }
    let (left, right) = parts.split_at(parts.len() / 2);
    Some(binary_expr(concat_strings(left, as_text)?, Operator::StringConcat, concat_strings(right, as_text)?))
}

/// Makes a negative start of `substr` count from the end, and 0 mean 1.
pub(super) fn normalize_substring_start(text: &Expr, start: &Expr) -> Result<Expr> {
    if matches!(start, Expr::Literal(datafusion::common::ScalarValue::Int64(Some(1..)), _)) {
        return Ok(start.clone());
    }
    let start = cast(clone_bounded(start)?, DataType::Int64);
    when(start.clone().lt(lit(0i64)), character_length(clone_bounded(text)?) + start.clone() + lit(1i64))
        .when(start.clone().eq(lit(0i64)), lit(1i64))
        .otherwise(start)
}
