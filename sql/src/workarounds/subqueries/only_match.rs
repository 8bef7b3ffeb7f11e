//! The value of a correlated scalar subquery, from the list of the rows that match.

use std::sync::Arc;

use arrow::array::{Array, AsArray, UInt64Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

/// The one element of the list `matches` as a value of `field`, null if there is none, or an error.
pub(super) fn take_only_match(matches: Expr, field: &Field) -> Expr {
    let result = Arc::new(field.clone().with_nullable(true));
    ScalarUDF::from(OnlyMatch { result, signature: Signature::any(1, Volatility::Immutable) })
        .call(vec![matches])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct OnlyMatch {
    result: FieldRef,
    signature: Signature,
}

impl ScalarUDFImpl for OnlyMatch {
    fn name(&self) -> &str {
        "only_match"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.data_type().clone())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let lists = call.args[0].to_array(call.number_rows)?;
        if lists.logical_null_count() == lists.len() {
            return Ok(ColumnarValue::Array(new_null_array(self.result.data_type(), lists.len())));
        }
        let lists = lists.as_list::<i32>();
        let find_index = |row| match if lists.is_null(row) { 0 } else { lists.value_length(row) } {
            0 => Ok(None),
            1 => Ok(u64::try_from(lists.value_offsets()[row]).ok()),
            rows => exec_err!(
                "a subquery that stands for one value matched {rows} rows; narrow its WHERE, or choose among \
                 them with an aggregate such as max()"
            ),
        };
        let indices = (0..lists.len()).map(find_index).collect::<Result<UInt64Array>>()?;
        Ok(ColumnarValue::Array(take(lists.values(), &indices, None)?))
    }
}
