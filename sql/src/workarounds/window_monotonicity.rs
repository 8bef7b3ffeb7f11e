//! DataFusion takes a running `min`, `max` or `count` for sorted, and drops an `ORDER BY` on it. But the rows whose
//! frame has no value yet come first, and are null.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, ReversedUDAF, Signature, WindowFunctionDefinition,
};

/// Replaces the function of such a window call with one that claims no order.
pub(crate) fn hide_monotonicity(mut expr: Expr) -> Expr {
    if let Expr::WindowFunction(call) = &mut expr
        && let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun
        && ["min", "max", "count"].contains(&function.name())
    {
        *function = Arc::new(NotMonotonic(function.clone()).into());
    }
    expr
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct NotMonotonic(Arc<AggregateUDF>);

impl AggregateUDFImpl for NotMonotonic {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, operands: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(operands)
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        self.0.return_type(operands)
    }

    fn return_field(&self, operands: &[FieldRef]) -> Result<FieldRef> {
        self.0.return_field(operands)
    }

    fn default_value(&self, ty: &DataType) -> Result<ScalarValue> {
        self.0.default_value(ty)
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.accumulator(call)
    }

    fn create_sliding_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.create_sliding_accumulator(call)
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }
}
