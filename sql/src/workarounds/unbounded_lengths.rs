//! DataFusion allocates the result of `lpad` and its like for whatever length it is given. A huge one panics, or
//! aborts the process. So does a negative one, for which the padding functions otherwise give empty text.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, FieldRef, Int64Type};
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::logical_expr::planner::RawScalarExpr;
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

/// The functions whose second argument is the length of their result.
const FUNCTIONS: [&str; 4] = ["array_repeat", "array_resize", "lpad", "rpad"];
const MAX_LENGTH: i64 = 100_000_000;

/// Makes a call of one of these functions fail for a length above [`MAX_LENGTH`].
pub(crate) fn limit_length(call: &mut RawScalarExpr) {
    if let Some(function) = FUNCTIONS.into_iter().find(|name| *name == call.func.name())
        && let Some(length) = call.args.get_mut(1)
    {
        let check = CheckedLength { function, signature: Signature::any(1, Volatility::Immutable) };
        *length = ScalarUDF::from(check).call(vec![std::mem::take(length)]);
    }
}

/// Rejects a length above the limit, and gives 0 for a negative length of padding.
#[derive(Debug, PartialEq, Eq, Hash)]
struct CheckedLength {
    function: &'static str,
    signature: Signature,
}

impl ScalarUDFImpl for CheckedLength {
    fn name(&self) -> &str {
        "checked_length"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        Ok(operands[0].clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::clone(&call.arg_fields[0]))
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let lengths = call.args.swap_remove(0);
        let integers = lengths.cast_to(&DataType::Int64, None)?.into_array(1)?;
        let integers = integers.as_primitive::<Int64Type>();
        if let Some(length) = arrow::compute::max(integers).filter(|length| *length > MAX_LENGTH) {
            return exec_err!("the length {length} of {} exceeds the limit of {MAX_LENGTH}", self.function);
        }
        if self.function.ends_with("pad") && arrow::compute::min(integers).is_some_and(i64::is_negative) {
            let clamped = integers.unary::<_, Int64Type>(|length| length.max(0));
            return Ok(ColumnarValue::Array(arrow::compute::cast(&clamped, &lengths.data_type())?));
        }
        Ok(lengths)
    }
}
