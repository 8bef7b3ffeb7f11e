//! Applies the workarounds that change how one of DataFusion's scalar functions is invoked.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature,
};

use super::{date_trunc_range, scalar_rounding};

type Invoker = fn(&ScalarUDF, ScalarFunctionArgs) -> Result<ColumnarValue>;

fn find_invoker(function_name: &str) -> Option<Invoker> {
    match function_name {
        "date_trunc" => Some(date_trunc_range::invoke_on_full_range),
        "ceil" | "floor" | "round" => Some(scalar_rounding::invoke_on_one_row),
        _ => None,
    }
}

/// Wraps each call that has a workaround. Takes an optimized plan, since the optimizer turns comparisons of the
/// unwrapped functions into ranges.
pub(crate) fn wrap_calls(plan: LogicalPlan) -> Result<LogicalPlan> {
    let wrap = |expr| match expr {
        Expr::ScalarFunction(call) if find_invoker(call.name()).is_some() => {
            Ok(Transformed::yes(ScalarUDF::from(WrappedFunction(call.func)).call(call.args)))
        }
        other => Ok(Transformed::no(other)),
    };
    Ok(plan.transform_up_with_subqueries(|node| node.map_expressions(|expr| expr.transform_up(wrap)))?.data)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct WrappedFunction(Arc<ScalarUDF>);

impl ScalarUDFImpl for WrappedFunction {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        self.0.return_type(operands)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(call)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let invoke = find_invoker(self.name()).unwrap_or(ScalarUDF::invoke_with_args);
        invoke(&self.0, call)
    }
}
