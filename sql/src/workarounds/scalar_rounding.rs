//! DataFusion's `floor`, `ceil` and `round` expand a scalar decimal to the batch's row count and return the first
//! result, which panics on an empty batch. A `CASE` evaluates to a scalar if all rows take one branch.

use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};

/// Invokes `function` as if on one row when all arguments are scalars.
pub(super) fn invoke_on_one_row(function: &ScalarUDF, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    if call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
        call.number_rows = 1;
    }
    function.invoke_with_args(call)
}
