//! DataFusion's `date_trunc` converts to nanoseconds, and so fails outside the years 1677 to 2262.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::{binary, unary};
use arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType as Microseconds};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};

/// The Gregorian calendar, weekdays included, repeats every 400 years.
const CYCLE_MICROSECONDS: i64 = 146_097 * 86_400_000_000;

/// Invokes `function`, which is `date_trunc`, on timestamps of any year.
pub(super) fn invoke_on_full_range(
    function: &ScalarUDF,
    mut call: ScalarFunctionArgs,
) -> Result<ColumnarValue> {
    let result = function.invoke_with_args(call.clone());
    let ty = call.args[1].data_type();
    if result.is_ok() || !matches!(ty, DataType::Timestamp(TimeUnit::Microsecond, _)) {
        return result;
    }
    // Moves each value by whole cycles to within 200 years of 1970, and its result back.
    let row_count = call.number_rows;
    let values = call.args[1].to_array(row_count)?;
    let values = values.as_primitive::<Microseconds>();
    let to_near_cycle = |value: i64| {
        (value % CYCLE_MICROSECONDS + CYCLE_MICROSECONDS / 2).rem_euclid(CYCLE_MICROSECONDS)
            - CYCLE_MICROSECONDS / 2
    };
    let moved = unary::<_, _, Microseconds>(values, to_near_cycle).with_data_type(ty.clone());
    call.args[1] = ColumnarValue::Array(Arc::new(moved));
    let truncated = function.invoke_with_args(call)?.into_array(row_count)?;
    let move_back =
        |value: i64, truncated: i64| value.saturating_sub(to_near_cycle(value).wrapping_sub(truncated));
    let results =
        binary::<_, _, _, Microseconds>(values, truncated.as_primitive::<Microseconds>(), move_back)?;
    Ok(ColumnarValue::Array(Arc::new(results.with_data_type(ty))))
}
