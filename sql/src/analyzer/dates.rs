//! Date arithmetic. DataFusion drops the time of day from a date plus an interval, and cannot multiply an interval.

use std::sync::Arc;

use arrow::array::{AsArray, IntervalMonthDayNanoArray};
use arrow::compute::try_binary;
use arrow::datatypes::{
    DataType, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, TimeUnit,
};
use arrow::error::ArrowError;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility, cast, lit,
};
use firn_spec::Type;
use firn_spec::arrow::type_to_arrow;

const NANOSECONDS_PER_DAY: i64 = 86_400_000_000_000;
const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

/// Casts a date to a timestamp before a time, or an interval that may not be whole days, is added or subtracted.
pub(super) fn keep_time_of_day(mut expr: Expr, schema: &DFSchema, state: &SessionState) -> Result<Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus | Operator::Minus, right }) = &mut expr else {
        return Ok(expr);
    };
    let (date, offset) = match (left.get_type(schema)?, right.get_type(schema)?) {
        (DataType::Date32, _) => (left, right),
        (_, DataType::Date32) => (right, left),
        _ => return Ok(expr),
    };
    match offset.get_type(schema)? {
        DataType::Interval(_) if !is_whole_days(offset, schema, state) => {}
        DataType::Duration(_) => {}
        // DataFusion would convert the days to nanoseconds, which overflow after 292 years.
        days if days.is_integer() => {
            let day = lit(ScalarValue::new_interval_mdn(0, 1, 0));
            **offset = plan_interval_product(day * offset.as_ref().clone(), schema)?;
            return Ok(expr);
        }
        DataType::Time64(TimeUnit::Microsecond) => {
            let microseconds = cast(offset.as_ref().clone(), DataType::Int64);
            **offset = cast(microseconds, DataType::Duration(TimeUnit::Microsecond));
        }
        _ => return Ok(expr),
    }
    **date = cast(date.as_ref().clone(), type_to_arrow(&Type::Timestamp));
    Ok(expr)
}

/// Whether the interval is a whole number of days for every row.
fn is_whole_days(interval: &Expr, schema: &DFSchema, state: &SessionState) -> bool {
    let is_whole = |operand: &Expr| is_whole_days(operand, schema, state);
    match interval {
        Expr::Literal(ScalarValue::IntervalMonthDayNano(value), _) => {
            value.is_none_or(|value| value.nanoseconds % NANOSECONDS_PER_DAY == 0)
        }
        Expr::Alias(alias) => is_whole(&alias.expr),
        Expr::Negative(operand) => is_whole(operand),
        Expr::Case(case) => {
            let mut results = case.when_then_expr.iter().map(|(_, then)| then).chain(&case.else_expr);
            results.all(|result| is_whole(result))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus | Operator::Minus, right }) => {
            is_whole(left) && is_whole(right)
        }
        Expr::ScalarFunction(call) if call.func.inner().is::<IntervalProduct>() => is_whole(&call.args[0]),
        Expr::Cast(_) if !interval.any_column_refs() => {
            matches!(super::fold_constants(interval.clone(), schema, state), Ok(folded @ Expr::Literal(..)) if is_whole(&folded))
        }
        _ => false,
    }
}

/// Rewrites an interval times an integer.
pub(super) fn plan_interval_product(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Multiply, right }) = &expr else { return Ok(expr) };
    let (interval, factor) = match (left.get_type(schema)?, right.get_type(schema)?) {
        (INTERVAL, factor) if factor.is_integer() => (left, right),
        (factor, INTERVAL) if factor.is_integer() => (right, left),
        _ => return Ok(expr),
    };
    let function = ScalarUDF::from(IntervalProduct(Signature::any(2, Volatility::Immutable)));
    Ok(function.call(vec![interval.as_ref().clone(), cast(factor.as_ref().clone(), DataType::Int64)]))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct IntervalProduct(Signature);

impl ScalarUDFImpl for IntervalProduct {
    fn name(&self) -> &str {
        "multiply"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(INTERVAL)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let operands = ColumnarValue::values_to_arrays(&call.args)?;
        let multiply = |interval: IntervalMonthDayNano, factor: i64| {
            let months = i64::from(interval.months).checked_mul(factor)?.try_into().ok()?;
            let days = i64::from(interval.days).checked_mul(factor)?.try_into().ok()?;
            Some(IntervalMonthDayNano::new(months, days, interval.nanoseconds.checked_mul(factor)?))
        };
        let intervals = operands[0].as_primitive::<IntervalMonthDayNanoType>();
        let products: IntervalMonthDayNanoArray =
            try_binary(intervals, operands[1].as_primitive::<Int64Type>(), |interval, factor| {
                multiply(interval, factor).ok_or_else(|| {
                    ArrowError::ComputeError(format!("overflow in an interval times {factor}"))
                })
            })?;
        Ok(ColumnarValue::Array(Arc::new(products)))
    }
}
