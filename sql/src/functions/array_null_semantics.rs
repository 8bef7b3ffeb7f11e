//! Three-valued logic for searches of a list. DataFusion returns false where a null element might have matched.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

/// Returns `found`, with null instead of false for each row whose `list` contains a null element.
pub(crate) fn null_if_list_has_null(found: Expr, list: Expr) -> Expr {
    static FUNCTION: LazyLock<ScalarUDF> =
        LazyLock::new(|| NullIfListHasNull(Signature::any(2, Volatility::Immutable)).into());
    FUNCTION.call(vec![found, list])
}

/// Returns a bitmap of the lists that contain a null element, or `None` if no element is null.
fn find_lists_with_nulls(lists: &dyn Array) -> Option<BooleanBuffer> {
    let lists = lists.as_list_opt::<i32>()?;
    let nulls = lists.values().logical_nulls().filter(|nulls| nulls.null_count() > 0)?;
    let elements = |ends: &[i32]| ends[0] as usize..ends[1] as usize;
    Some(lists.offsets().windows(2).map(|ends| elements(ends).any(|index| nulls.is_null(index))).collect())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct NullIfListHasNull(Signature);

impl ScalarUDFImpl for NullIfListHasNull {
    fn name(&self) -> &str {
        "unknown_beside_null"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        match &operands[0] {
            DataType::Boolean | DataType::Null => Ok(DataType::Boolean),
            other => plan_err!("expected the BOOLEAN result of a search, found {other}"),
        }
    }

    /// Removes the call for a literal list without nulls, so that the search can be pushed down.
    fn simplify(&self, mut operands: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        Ok(match operands[1].as_literal() {
            Some(list) if find_lists_with_nulls(&list.to_array()?).is_none() => {
                ExprSimplifyResult::Simplified(operands.swap_remove(0))
            }
            _ => ExprSimplifyResult::Original(operands),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let has_null_element = match &call.args[1] {
            ColumnarValue::Array(lists) => find_lists_with_nulls(lists),
            ColumnarValue::Scalar(list) => find_lists_with_nulls(&list.to_array()?)
                .filter(|bitmap| bitmap.value(0))
                .map(|_| BooleanBuffer::new_set(call.number_rows)),
        };
        let Some(has_null_element) = has_null_element else { return Ok(call.args[0].clone()) };
        let found = call.args[0].cast_to(&DataType::Boolean, None)?.into_array(call.number_rows)?;
        let known = NullBuffer::new(found.as_boolean().values() | &!&has_null_element);
        let nulls = NullBuffer::union(found.nulls(), Some(&known));
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(found.as_boolean().values().clone(), nulls))))
    }
}
