//! DataFusion's minimum and maximum end in an internal error for a map, and for most values that nest a list.

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable};

use crate::functions::describe_type;

/// Rejects this node if it takes the minimum or the maximum of such values.
pub(crate) fn check_call(expr: &Expr, schema: &DFSchema) -> Result<()> {
    let (name, arguments) = match expr {
        Expr::AggregateFunction(call) => (call.func.name(), &call.params.args),
        Expr::WindowFunction(call) => (call.fun.name(), &call.params.args),
        Expr::ScalarFunction(call) => (call.name(), &call.args),
        _ => return Ok(()),
    };
    let ("min" | "max" | "array_min" | "array_max", [argument]) = (name, arguments.as_slice()) else {
        return Ok(());
    };
    let (_, mut field) = argument.to_field(schema)?;
    if let (Expr::ScalarFunction(_), DataType::List(element)) = (expr, field.data_type().clone()) {
        field = element;
    }
    let is_supported = match field.data_type() {
        DataType::List(element) => !element.data_type().is_nested(),
        other => has_only_structs(other),
    };
    if is_supported {
        return Ok(());
    }
    plan_err!("{name} cannot compare values of type {}; compare one of their members", describe_type(&field))
}

/// Whether every nested type in it is a struct.
fn has_only_structs(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(members) => members.iter().all(|member| has_only_structs(member.data_type())),
        other => !other.is_nested(),
    }
}
