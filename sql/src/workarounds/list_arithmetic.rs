//! DataFusion's arithmetic on lists of numbers ends in an internal error for a list of lists, which its signatures
//! accept. And where the result is a list, it declares the element field of the argument but builds a default one.

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::planner::RawScalarExpr;
use datafusion::logical_expr::{ExprSchemable, cast};

const LIST_RESULTS: [&str; 4] = ["array_add", "array_normalize", "array_scale", "array_subtract"];
const NUMBER_RESULTS: [&str; 6] =
    ["array_avg", "array_distance", "array_product", "array_sum", "cosine_distance", "inner_product"];

/// Rejects a list of nested values, and casts a list of numbers to the type of the result.
pub(crate) fn normalize_arguments(call: &mut RawScalarExpr, schema: &DFSchema) -> Result<()> {
    let name = call.func.name();
    let has_list_result = LIST_RESULTS.contains(&name);
    if !has_list_result && !NUMBER_RESULTS.contains(&name) {
        return Ok(());
    }
    for argument in &mut call.args {
        let DataType::List(element) = argument.get_type(schema)? else { continue };
        if element.data_type().is_nested() {
            return plan_err!("{name} takes lists of numbers, not lists of lists, structs or maps");
        }
        if has_list_result {
            *argument = cast(std::mem::take(argument), DataType::new_list(DataType::Float64, true));
        }
    }
    Ok(())
}
