//! DataFusion simplifies the product of zero and a non-nullable operand to that zero, whose decimal type is not the
//! product's. The expressions above it then have operands of the wrong type.

use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, cast};

/// Casts a decimal product to its own type. Physical planning removes the cast if the product keeps that type.
pub(crate) fn pin_type(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    if !matches!(expr, Expr::BinaryExpr(BinaryExpr { op: Operator::Multiply, .. })) {
        return Ok(expr);
    }
    let product_type = expr.get_type(schema)?;
    Ok(if product_type.is_decimal() { cast(expr, product_type) } else { expr })
}
