//! DataFusion's `min` and `max` of structs skip a null member, so the result depends on the order of the rows.

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{Expr, ExprSchemable};

/// Rewrites such an aggregate call as the first struct in sorted order, where a null member is the largest.
pub(crate) fn take_first_in_order(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    if let Expr::AggregateFunction(call) = &mut expr
        && let (name @ ("min" | "max"), [operand]) = (call.func.name(), call.params.args.as_slice())
        && let DataType::Struct(members) = operand.get_type(schema)?
        && members.iter().all(|member| !matches!(member.data_type(), DataType::List(_) | DataType::Map(..)))
    {
        let is_ascending = name == "min";
        call.params.order_by = vec![operand.clone().sort(is_ascending, !is_ascending)];
        call.params.null_treatment = Some(NullTreatment::IgnoreNulls);
        call.params.distinct = false;
        call.func = first_value_udaf();
    }
    Ok(expr)
}
