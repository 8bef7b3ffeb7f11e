//! Casts to a type that is narrower than the Iceberg type that stores it: `TINYINT`, `SMALLINT`, and times with
//! fewer fractional digits.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::syntax::Narrowing;

const MICROSECONDS_PER_DAY: i64 = 86_400_000_000;

/// Applies `narrowing` to `operand`, which has been cast to the Iceberg type. `is_lenient` returns null on error.
pub(super) fn plan_narrowing_cast(operand: Expr, narrowing: Narrowing, is_lenient: bool) -> Expr {
    let name = format!("{}narrow_{narrowing}", if is_lenient { "try_" } else { "" });
    let signature = Signature::any(1, Volatility::Immutable);
    ScalarUDF::from(NarrowingCast { name, narrowing, is_lenient, signature }).call(vec![operand])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct NarrowingCast {
    name: String,
    narrowing: Narrowing,
    is_lenient: bool,
    signature: Signature,
}

impl NarrowingCast {
    /// `None` if the result is out of range.
    fn apply(&self, value: i64, ty: &DataType) -> Option<i64> {
        let digits = match self.narrowing {
            Narrowing::TinyInt => return i8::try_from(value).ok().map(i64::from),
            Narrowing::SmallInt => return i16::try_from(value).ok().map(i64::from),
            Narrowing::FractionalDigits(digits) => digits,
        };
        let stored_digits = if matches!(ty, DataType::Timestamp(TimeUnit::Nanosecond, _)) { 9 } else { 6 };
        let unit = 10i64.pow(stored_digits - u32::from(digits));
        // Rounds half up, as Trino does.
        let rounded = value.checked_add(unit / 2)?.div_euclid(unit).checked_mul(unit)?;
        Some(if matches!(ty, DataType::Time64(_)) { rounded % MICROSECONDS_PER_DAY } else { rounded })
    }
}

impl ScalarUDFImpl for NarrowingCast {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        Ok(operands[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let operand = call.args[0].to_array(call.number_rows)?;
        let ty = operand.data_type();
        let integers = cast(&operand, &DataType::Int64)?;
        let integers = integers.as_primitive::<Int64Type>();
        let narrowed = if self.is_lenient {
            integers.unary_opt::<_, Int64Type>(|value| self.apply(value, ty))
        } else {
            integers.try_unary(|value| {
                let error =
                    || ArrowError::CastError(format!("{value} is out of range for {}", self.narrowing));
                self.apply(value, ty).ok_or_else(error)
            })?
        };
        Ok(ColumnarValue::Array(Arc::new(cast(&narrowed, ty)?)))
    }
}
