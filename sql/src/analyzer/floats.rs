//! Floating-point semantics: all NaNs are equal, and greater than every number.

use std::sync::LazyLock;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, LogicalPlan, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility,
};

use crate::nan::canonicalize_nan;

/// Wraps an expression that may compute a NaN so that it returns the canonical one, which sorts last.
pub(super) fn with_canonical_nan(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let is_arithmetic = match &expr {
        Expr::BinaryExpr(binary) if binary.op.is_numerical_operators() => true,
        Expr::Negative(_) => true,
        Expr::ScalarFunction(call) if call.func.inner().is::<CanonicalizeNan>() => return Ok(expr),
        // Filter pushdown recognizes these calls, so they must not be wrapped.
        Expr::ScalarFunction(call)
            if !call.name().starts_with("st_") && !call.name().ends_with("variant_get") =>
        {
            false
        }
        _ => return Ok(expr),
    };
    if !matches!(expr.get_type(schema)?, DataType::Float32 | DataType::Float64) {
        return Ok(expr);
    }
    let unwrap = |operand: Expr| Ok(Transformed::yes(strip_nan_canonicalization(&operand).clone()));
    Ok(CANONICALIZE_NAN.call(vec![if is_arithmetic { expr.map_children(unwrap)?.data } else { expr }]))
}

/// Returns the floating-point columns that the aggregates and windows directly below `plan` compute.
pub(super) fn list_aggregated_floats(plan: &LogicalPlan) -> Vec<Column> {
    let [input] = plan.inputs()[..] else { return Vec::new() };
    let (mut columns, calls) = match input {
        LogicalPlan::Filter(_) => return list_aggregated_floats(input),
        LogicalPlan::Window(window) => (list_aggregated_floats(input), &window.window_expr),
        LogicalPlan::Aggregate(aggregate) => (Vec::new(), &aggregate.aggr_expr),
        _ => return Vec::new(),
    };
    let results = input.schema().iter().skip(input.schema().fields().len() - calls.len());
    for (call, (qualifier, field)) in calls.iter().zip(results) {
        let is_min_or_max =
            matches!(call, Expr::AggregateFunction(call) if ["min", "max"].contains(&call.func.name()));
        if field.data_type().is_floating() && !is_min_or_max {
            columns.push(Column::from((qualifier, field)));
        }
    }
    columns
}

pub(super) fn canonicalize_columns(expr: Expr, columns: &[Column]) -> Expr {
    if expr.try_as_col().is_some_and(|column| columns.contains(column)) {
        CANONICALIZE_NAN.call(vec![expr])
    } else {
        expr
    }
}

/// Returns the argument of a call that [`with_canonical_nan`] added, or else `expr` itself.
pub(crate) fn strip_nan_canonicalization(expr: &Expr) -> &Expr {
    match expr {
        Expr::ScalarFunction(call) if call.func.inner().is::<CanonicalizeNan>() => &call.args[0],
        other => other,
    }
}

static CANONICALIZE_NAN: LazyLock<ScalarUDF> =
    LazyLock::new(|| CanonicalizeNan(Signature::any(1, Volatility::Immutable)).into());

#[derive(Debug, PartialEq, Eq, Hash)]
struct CanonicalizeNan(Signature);

impl ScalarUDFImpl for CanonicalizeNan {
    fn name(&self) -> &str {
        "canonicalize_nan"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        Ok(operands[0].clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(call.arg_fields[0].clone())
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(match &call.args[0] {
            ColumnarValue::Array(array) => ColumnarValue::Array(canonicalize_nan(array)),
            ColumnarValue::Scalar(value) => {
                ScalarValue::try_from_array(&canonicalize_nan(&value.to_array()?), 0)?.into()
            }
        })
    }
}
