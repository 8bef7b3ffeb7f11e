//! Decimal division, multiplication and `avg` that round half up. DataFusion truncates a quotient four digits past the
//! dividend's scale, and lets the scale of a product crowd out its integer digits.

use std::sync::Arc;

use arrow::array::{AsArray, Decimal128Array};
use arrow::compute::try_binary;
use arrow::datatypes::{DataType, Decimal128Type, i256};
use arrow::error::ArrowError;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::{
    AggregateUDF, BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, WindowFunctionDefinition, cast, lit,
};

const MAX_PRECISION: i8 = 38;
/// The fractional digits of a quotient, if its integer digits leave room for them.
const QUOTIENT_SCALE: i8 = 12;
/// The fractional digits that a quotient has in any case, as in Spark.
const MIN_QUOTIENT_SCALE: i8 = 6;

pub(super) const OVERFLOW: &str = "decimal overflow: a result has over 38 digits; CAST an operand to DOUBLE";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Digits {
    integer: i8,
    scale: i8,
}

impl Digits {
    fn of(ty: &DataType) -> Option<Self> {
        match *ty {
            DataType::Decimal128(precision, scale @ 0..) => {
                Some(Self { integer: precision as i8 - scale, scale })
            }
            DataType::Int32 => Some(Self { integer: 10, scale: 0 }),
            DataType::Int64 => Some(Self { integer: 19, scale: 0 }),
            DataType::UInt64 => Some(Self { integer: 20, scale: 0 }),
            _ => None,
        }
    }

    /// Past 38 digits in all, gives up fractional digits down to `min_scale`, and then integer digits.
    fn fit(self, min_scale: i8) -> Self {
        let scale = self.scale.min(MAX_PRECISION - self.integer).max(min_scale);
        Self { integer: self.integer.min(MAX_PRECISION - scale), scale }
    }

    fn of_quotient(integer: i8, dividend_scale: i8) -> Self {
        let scale = dividend_scale + 4;
        let min_scale = scale.clamp(MIN_QUOTIENT_SCALE, QUOTIENT_SCALE).max(dividend_scale);
        Self { integer, scale: scale.max(QUOTIENT_SCALE) }.fit(min_scale)
    }

    fn to_type(self) -> DataType {
        DataType::Decimal128((self.integer + self.scale) as u8, self.scale)
    }
}

/// Rewrites one arithmetic node that has a decimal operand.
pub(super) fn plan_arithmetic(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = &mut expr else { return Ok(expr) };
    if !op.is_numerical_operators()
        || !(left.get_type(schema)?.is_decimal() || right.get_type(schema)?.is_decimal())
    {
        return Ok(expr);
    }
    // Beside a decimal, `1` has one digit rather than all those of a BIGINT, as in Spark. So results keep their room.
    for operand in [&mut **left, &mut **right] {
        if let Expr::Literal(ScalarValue::Int64(Some(value)), _) = *operand {
            let precision = value.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
            *operand = lit(ScalarValue::Decimal128(Some(value.into()), precision, 0));
        }
    }
    let (Some(a), Some(b)) = (Digits::of(&left.get_type(schema)?), Digits::of(&right.get_type(schema)?))
    else {
        return Ok(expr);
    };
    let result = match op {
        Operator::Divide => Digits::of_quotient(a.integer + b.scale, a.scale),
        Operator::Multiply => {
            let exact = Digits { integer: a.integer + b.integer + 1, scale: a.scale + b.scale };
            let result = exact.fit(exact.scale.min(QUOTIENT_SCALE).max(a.scale).max(b.scale));
            if result.scale == exact.scale {
                return Ok(expr);
            }
            result
        }
        _ => return Ok(expr),
    };
    Ok(Rounded::call(*op, [(left.as_ref().clone(), a), (right.as_ref().clone(), b)], result))
}

/// Rewrites `avg` and `median` of a decimal so that they keep their digits, and `sum(DISTINCT x)` so that it cannot wrap
/// around. The result may not be a bare call, so this must run before DataFusion extracts aggregate and window calls from a select list.
pub(crate) fn plan_aggregate(mut call: Expr, schema: &DFSchema) -> Result<Expr> {
    let Some((function, [operand], is_distinct)) = get_aggregate_call(&mut call) else { return Ok(call) };
    let operand_type = operand.get_type(schema)?;
    let Some(digits) = Digits::of(&operand_type) else { return Ok(call) };
    match function.name() {
        "avg" if operand_type.is_decimal() => {
            *function = count_udaf();
            let count = call.clone();
            if let Some((function, ..)) = get_aggregate_call(&mut call) {
                *function = sum_udaf();
            }
            let sum = plan_aggregate(call, schema)?;
            let operands = [
                (sum, Digits { integer: MAX_PRECISION - digits.scale, ..digits }),
                (count, Digits { integer: 19, scale: 0 }),
            ];
            Ok(Rounded::call(Operator::Divide, operands, Digits::of_quotient(digits.integer, digits.scale)))
        }
        // The mean of the two middle values needs one more digit.
        "median" if operand_type.is_decimal() => {
            let scale = digits.scale + i8::from(digits.integer + digits.scale < MAX_PRECISION);
            *operand = cast(operand.clone(), Digits { scale, ..digits }.to_type());
            Ok(call)
        }
        // DataFusion adds ten digits to a decimal for its sum, which leaves room for any number of rows.
        "sum" if is_distinct => {
            let precision = digits.integer + digits.scale;
            let (wide, result) = match operand_type {
                DataType::Int64 => (digits.to_type(), DataType::Int64),
                DataType::Decimal128(..) if precision > MAX_PRECISION - 10 => (
                    DataType::Decimal256(precision as u8, digits.scale),
                    DataType::Decimal128(MAX_PRECISION as u8, digits.scale),
                ),
                _ => return Ok(call),
            };
            *operand = cast(operand.clone(), wide);
            Ok(cast(call, result))
        }
        _ => Ok(call),
    }
}

/// The function, arguments and `DISTINCT` flag of an aggregate call. The flag is false for a window call, whose
/// duplicates are removed before they reach the function.
pub(super) fn get_aggregate_call(expr: &mut Expr) -> Option<(&mut Arc<AggregateUDF>, &mut [Expr], bool)> {
    match expr {
        Expr::AggregateFunction(call) => Some((&mut call.func, &mut call.params.args, call.params.distinct)),
        Expr::WindowFunction(call) => match &mut call.fun {
            WindowFunctionDefinition::AggregateUDF(function) => {
                Some((function, &mut call.params.args, false))
            }
            WindowFunctionDefinition::WindowUDF(_) => None,
        },
        _ => None,
    }
}

/// A product or a quotient of two decimals, rounded half away from zero to the scale of `result`.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Rounded {
    op: Operator,
    result: Digits,
    /// The power of ten by which the dividend is multiplied, or the product divided.
    exponent: u32,
    signature: Signature,
}

impl Rounded {
    fn call(op: Operator, operands: [(Expr, Digits); 2], result: Digits) -> Expr {
        let [(_, a), (_, b)] = operands;
        let exponent = match op {
            Operator::Divide => result.scale - a.scale + b.scale,
            _ => a.scale + b.scale - result.scale,
        };
        let signature = Signature::any(2, Volatility::Immutable);
        let function =
            ScalarUDF::from(Self { op, result, exponent: exponent.unsigned_abs().into(), signature });
        function.call(operands.map(|(operand, digits)| cast(operand, digits.to_type())).into())
    }
}

impl ScalarUDFImpl for Rounded {
    fn name(&self) -> &str {
        if self.op == Operator::Divide { "divide" } else { "multiply" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.to_type())
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let operands = ColumnarValue::values_to_arrays(&call.args)?;
        let left = operands[0].as_primitive::<Decimal128Type>();
        let right = operands[1].as_primitive::<Decimal128Type>();
        let power = i256::from_i128(10).wrapping_pow(self.exponent);
        let limit = 10u128.pow((self.result.integer + self.result.scale).unsigned_abs().into());
        let compute = |a: i128, b: i128| {
            let value = match self.op {
                Operator::Divide if b == 0 => return Err(ArrowError::DivideByZero),
                Operator::Divide => multiply_divide(a, power, i256::from_i128(b)),
                _ => multiply_divide(a, i256::from_i128(b), power),
            };
            value
                .filter(|value| value.unsigned_abs() < limit)
                .ok_or_else(|| ArrowError::ComputeError(OVERFLOW.into()))
        };
        let results: Decimal128Array = try_binary(left, right, compute)?;
        Ok(ColumnarValue::Array(Arc::new(results.with_data_type(self.result.to_type()))))
    }
}

/// `value * factor / divisor`, rounded half away from zero. `None` if that does not fit 128 bits.
fn multiply_divide(value: i128, factor: i256, divisor: i256) -> Option<i128> {
    // Division in 256 bits is several times slower.
    if let Some(divisor) = divisor.to_i128()
        && let Some(product) = factor.to_i128().and_then(|factor| value.checked_mul(factor))
        && let Some(biased) = product.checked_add(product.signum() * (divisor / 2).abs())
    {
        return biased.checked_div(divisor);
    }
    let product = i256::from_i128(value).checked_mul(factor)?;
    let half = (divisor / i256::from_i128(2)).wrapping_abs();
    product.checked_add(product.signum() * half)?.checked_div(divisor)?.to_i128()
}
