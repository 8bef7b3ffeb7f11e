//! Arithmetic that fails on overflow, where DataFusion's wraps around.

use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, Int64Array};
use arrow::compute::kernels::numeric::{add, mul, sub};
use arrow::compute::{CastOptions, cast_with_options, try_binary};
use arrow::datatypes::{DataType, Decimal128Type, Field, FieldRef, Int64Type};
use arrow::error::ArrowError;
use datafusion::common::{DFSchema, DataFusionError, ScalarValue, exec_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarFunctionImplementation, ScalarUDF, ScalarUDFImpl, Signature, Volatility, create_udf, lit,
};
use datafusion::physical_expr_common::datum::apply;

/// Shared, because two calls are equal only if they have the same implementation.
static CHECK_DIGITS: LazyLock<ScalarFunctionImplementation> = LazyLock::new(|| Arc::new(check_digits));

pub(super) fn add_overflow_check(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let is_integer = |operand: &Expr| operand.get_type(schema).is_ok_and(|ty| ty.is_integer());
    let (left, op, right) = match expr {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op:
                op @ (Operator::Plus
                | Operator::Minus
                | Operator::Multiply
                | Operator::BitwiseShiftLeft
                | Operator::BitwiseShiftRight),
            right,
        }) if is_integer(&left) && is_integer(&right) => (*left, op, *right),
        Expr::Negative(operand) if is_integer(&operand) => {
            (lit(ScalarValue::new_zero(&operand.get_type(schema)?)?), Operator::Minus, *operand)
        }
        // Arrow checks a decimal only against 128 bits, which hold slightly more than 38 digits.
        Expr::BinaryExpr(BinaryExpr { op, .. })
            if op.is_numerical_operators()
                && let widest @ DataType::Decimal128(38, _) = expr.get_type(schema)? =>
        {
            let check = create_udf(
                "check_digits",
                vec![widest.clone()],
                widest,
                Volatility::Immutable,
                CHECK_DIGITS.clone(),
            );
            return Ok(check.call(vec![expr]));
        }
        other => return Ok(other),
    };
    Ok(ScalarUDF::from(CheckedArithmetic { op, signature: Signature::any(2, Volatility::Immutable) })
        .call(vec![left, right]))
}

fn check_digits(operands: &[ColumnarValue]) -> Result<ColumnarValue> {
    let decimals = operands[0].to_array(match &operands[0] {
        ColumnarValue::Array(array) => array.len(),
        ColumnarValue::Scalar(_) => 1,
    })?;
    let checked = decimals.as_primitive::<Decimal128Type>().validate_decimal_precision(38);
    checked.map_err(|_| exec_datafusion_err!("{}", super::decimals::OVERFLOW))?;
    Ok(operands[0].clone())
}

/// Evaluates `<<` or `>>` on two integers of one type. DataFusion takes the count modulo the width, and drops high
/// bits.
fn evaluate_shift(operands: &[ColumnarValue], op: Operator) -> Result<ColumnarValue> {
    let operands = ColumnarValue::values_to_arrays(operands)?;
    let ty = operands[0].data_type();
    let width = 8 * ty.primitive_width().unwrap_or(8) as i64;
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let values = cast_with_options(&operands[0], &DataType::Int64, &strict)?;
    let counts = cast_with_options(&operands[1], &DataType::Int64, &strict)?;
    let shift_one = |value: i64, count: i64| {
        let reject = |cause: String| {
            Err(ArrowError::ComputeError(format!("cannot compute {value} {op} {count}: {cause}")))
        };
        if !(0..width).contains(&count) {
            return reject(format!("the shift count must be from 0 to {}", width - 1));
        }
        if op == Operator::BitwiseShiftRight {
            return Ok(value >> count);
        }
        let shifted = i128::from(value) << count;
        if shifted >> (width - 1) != shifted >> 127 {
            return reject(format!("the result overflows {width} bits"));
        }
        Ok(shifted as i64)
    };
    let shifted: Int64Array =
        try_binary(values.as_primitive::<Int64Type>(), counts.as_primitive::<Int64Type>(), shift_one)?;
    Ok(ColumnarValue::Array(cast_with_options(&shifted, ty, &strict)?))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct CheckedArithmetic {
    op: Operator,
    signature: Signature,
}

impl ScalarUDFImpl for CheckedArithmetic {
    fn name(&self) -> &str {
        match self.op {
            Operator::Plus => "add",
            Operator::Minus => "subtract",
            Operator::BitwiseShiftLeft => "shift_left",
            Operator::BitwiseShiftRight => "shift_right",
            _ => "multiply",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        Ok(operands[0].clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let nullable = call.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Field::new(self.name(), call.arg_fields[0].data_type().clone(), nullable).into())
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let kernel = match self.op {
            Operator::Plus => add,
            Operator::Minus => sub,
            Operator::BitwiseShiftLeft | Operator::BitwiseShiftRight => {
                return evaluate_shift(&call.args, self.op);
            }
            _ => mul,
        };
        apply(&call.args[0], &call.args[1], kernel).map_err(|error| match &error {
            DataFusionError::ArrowError(inner, _) if let ArrowError::ArithmeticOverflow(text) = &**inner => {
                let sum = text.rsplit(": ").next().unwrap_or(text);
                exec_datafusion_err!(
                    "integer overflow in {sum}; CAST an operand to BIGINT, DECIMAL or DOUBLE"
                )
            }
            _ => error,
        })
    }
}
