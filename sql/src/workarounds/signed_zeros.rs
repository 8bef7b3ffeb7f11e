//! DataFusion's operators, groups and joins take `-0.0` for equal to `0.0`. But `nullif`, the functions that search a
//! list, sort keys, and `DISTINCT` in a window call compare the bits.

use std::sync::{Arc, LazyLock};

use arrow::array::AsArray;
use arrow::compute::nullif;
use datafusion::common::float_semantics::{has_float_leaf, normalize_floats};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator, ScalarFunctionImplementation, Volatility,
    create_udf,
};
use datafusion::physical_expr_common::datum::apply_cmp;

const LIST_SEARCH_PREFIXES: [&str; 4] = ["array_has", "array_position", "array_remove", "array_replace"];

/// Calls are equal only if they share their implementation, and the calls of one window node must have equal keys.
static NORMALIZE_ZEROS: LazyLock<ScalarFunctionImplementation> = LazyLock::new(|| Arc::new(normalize_zeros));
static NULLIF: LazyLock<ScalarFunctionImplementation> = LazyLock::new(|| Arc::new(evaluate_nullif));

/// Rewrites a function or window call that would distinguish the two zeros. Takes coerced arguments.
pub(crate) fn rewrite_call(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    match &mut expr {
        Expr::ScalarFunction(call) if call.name() == "nullif" => {
            let ty = call.args[0].get_type(schema)?;
            if ty.is_floating() {
                let function = create_udf(
                    "nullif_float",
                    vec![ty.clone(); 2],
                    ty,
                    Volatility::Immutable,
                    NULLIF.clone(),
                );
                return Ok(function.call(std::mem::take(&mut call.args)));
            }
        }
        Expr::ScalarFunction(call)
            if LIST_SEARCH_PREFIXES.iter().any(|prefix| call.name().starts_with(prefix)) =>
        {
            normalize_each(&mut call.args, schema)?;
        }
        Expr::WindowFunction(call) => {
            normalize_each(call.params.order_by.iter_mut().map(|key| &mut key.expr), schema)?;
            if call.params.distinct {
                normalize_each(&mut call.params.args, schema)?;
            }
        }
        _ => {}
    }
    Ok(expr)
}

/// Makes the two zeros tie in each key of a sort that has a later key to break the tie.
pub(crate) fn rewrite_sort(mut plan: LogicalPlan, schema: &DFSchema) -> Result<LogicalPlan> {
    if let LogicalPlan::Sort(sort) = &mut plan
        && let Some((_, earlier_keys)) = sort.expr.split_last_mut()
    {
        normalize_each(earlier_keys.iter_mut().map(|key| &mut key.expr), schema)?;
    }
    Ok(plan)
}

fn normalize_each<'a>(operands: impl IntoIterator<Item = &'a mut Expr>, schema: &DFSchema) -> Result<()> {
    for operand in operands {
        let ty = operand.get_type(schema)?;
        if has_float_leaf(&ty) {
            let function = create_udf(
                "normalize_zeros",
                vec![ty.clone()],
                ty,
                Volatility::Immutable,
                NORMALIZE_ZEROS.clone(),
            );
            *operand = function.call(vec![std::mem::take(operand)]);
        }
    }
    Ok(())
}

fn normalize_zeros(arguments: &[ColumnarValue]) -> Result<ColumnarValue> {
    Ok(match &arguments[0] {
        ColumnarValue::Array(array) => normalize_floats(array).into(),
        ColumnarValue::Scalar(value) => value.clone().normalize().into(),
    })
}

fn evaluate_nullif(arguments: &[ColumnarValue]) -> Result<ColumnarValue> {
    let is_equal = apply_cmp(Operator::Eq, &arguments[0], &arguments[1])?;
    let is_scalar = matches!(is_equal, ColumnarValue::Scalar(_));
    let arrays = ColumnarValue::values_to_arrays(&[arguments[0].clone(), is_equal])?;
    let result = nullif(&arrays[0], arrays[1].as_boolean())?;
    Ok(if is_scalar { ScalarValue::try_from_array(&result, 0)?.into() } else { result.into() })
}
