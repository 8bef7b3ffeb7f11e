//! Aggregates over a sliding frame. DataFusion subtracts each value that leaves the frame, so one NaN, infinity or
//! huge double spoils every row after it. And it lacks `bool_and`, `bool_or` and most uses of `DISTINCT` there.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array};
use arrow::compute::filter;
use arrow::datatypes::{DataType, FieldRef, Float64Type};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, ExprSchemable, Signature, WindowFunctionDefinition,
};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};

/// How the names of the functions that subtract begin.
const SUBTRACTING: [&str; 7] = ["sum", "avg", "var", "stddev", "covar", "corr", "regr_"];
/// A window is summed afresh once its values are smaller than one that has left it by this many binary digits.
const MAX_BITS_LOST: u16 = 8;

/// Wraps the function of a window call that either defect affects.
pub(crate) fn wrap_window_call(mut expr: Expr, schema: &DFSchema) -> Expr {
    let Expr::WindowFunction(call) = &mut expr else { return expr };
    let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun else { return expr };
    let is_boolean = ["bool_and", "bool_or"].contains(&function.name());
    if !is_boolean && !SUBTRACTING.iter().any(|start| function.name().starts_with(start)) {
        return expr;
    }
    let is_double = |operand: &Expr| operand.get_type(schema).is_ok_and(|ty| ty == DataType::Float64);
    if is_boolean || (call.params.distinct && call.params.args.len() == 1) {
        call.params.distinct = false;
        *function = Arc::new(Wrapper(function.clone(), Purpose::Deduplicate).into());
    } else if !call.params.window_frame.is_ever_expanding() && call.params.args.iter().all(is_double) {
        *function = Arc::new(Wrapper(function.clone(), Purpose::Recompute).into());
    }
    expr
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Purpose {
    Recompute,
    Deduplicate,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Wrapper(Arc<AggregateUDF>, Purpose);

impl AggregateUDFImpl for Wrapper {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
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
        let operands = call.exprs.iter().map(|_| Operand::default()).collect();
        let builder = AggregateExprBuilder::new(self.0.clone(), call.exprs.to_vec());
        let call = builder.schema(Arc::new(call.schema.clone())).alias(call.name).build()?;
        let inner = create_accumulator(&call)?;
        Ok(match self.1 {
            Purpose::Recompute => Box::new(Window { inner, call, operands }),
            Purpose::Deduplicate => Box::new(DistinctValues { inner, call, counts: HashMap::new() }),
        })
    }
}

/// An accumulator that can retract values, if the function has one.
fn create_accumulator(call: &AggregateFunctionExpr) -> Result<Box<dyn Accumulator>> {
    call.create_sliding_accumulator().or_else(|_| call.create_accumulator())
}

/// Passes a value on when its first copy enters the frame, and retracts it when its last copy leaves.
#[derive(Debug)]
struct DistinctValues {
    call: AggregateFunctionExpr,
    inner: Box<dyn Accumulator>,
    counts: HashMap<ScalarValue, i64>,
}

impl DistinctValues {
    /// Adds `change` to the count of each value, and returns those whose count left or reached zero.
    fn update_counts(&mut self, values: &ArrayRef, change: i64) -> Result<[ArrayRef; 1]> {
        let mut is_boundary = Vec::with_capacity(values.len());
        for index in 0..values.len() {
            let value = match ScalarValue::try_from_array(values, index)? {
                // -0.0 equals 0.0.
                ScalarValue::Float64(Some(0.0)) => ScalarValue::from(0.0f64),
                value => value,
            };
            let before = self.counts.remove(&value).unwrap_or(0);
            if before + change > 0 {
                self.counts.insert(value, before + change);
            }
            is_boundary.push(before == 0 || before + change == 0);
        }
        Ok([filter(values, &BooleanArray::from(is_boundary))?])
    }
}

impl Accumulator for DistinctValues {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let entering = self.update_counts(&values[0], 1)?;
        self.inner.update_batch(&entering)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let leaving = self.update_counts(&values[0], -1)?;
        if self.inner.supports_retract_batch() && !leaving[0].data_type().is_floating() {
            return self.inner.retract_batch(&leaving);
        }
        self.inner = create_accumulator(&self.call)?;
        if self.counts.is_empty() {
            return Ok(());
        }
        self.inner.update_batch(&[ScalarValue::iter_to_array(self.counts.keys().cloned())?])
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.inner.evaluate()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.inner.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.inner.merge_batch(states)
    }

    fn size(&self) -> usize {
        self.inner.size() + self.counts.capacity() * size_of::<(ScalarValue, i64)>()
    }
}

/// The binary exponent, above which lie infinity and then NaN.
fn magnitude(value: Option<f64>) -> u16 {
    match value {
        Some(value) if value.is_nan() => u16::MAX,
        Some(value) => (value.abs().to_bits() >> (f64::MANTISSA_DIGITS - 1)) as u16,
        None => 0,
    }
}

/// One argument's values in the window.
#[derive(Debug, Default)]
struct Operand {
    values: VecDeque<Option<f64>>,
    /// The magnitudes that no later one exceeds, so the first is the window's greatest.
    peaks: VecDeque<u16>,
    /// The greatest that has been subtracted since the window was last summed afresh.
    subtracted: u16,
}

impl Operand {
    fn push(&mut self, value: Option<f64>) {
        while self.peaks.pop_back_if(|peak| *peak < magnitude(value)).is_some() {}
        self.peaks.push_back(magnitude(value));
        self.values.push_back(value);
    }

    fn pop(&mut self) {
        let value = self.values.pop_front().flatten();
        self.peaks.pop_front_if(|peak| *peak == magnitude(value));
        // Subtracting an infinity gives NaN.
        let removed_magnitude = if value.is_some_and(f64::is_infinite) { u16::MAX } else { magnitude(value) };
        self.subtracted = self.subtracted.max(removed_magnitude);
    }

    fn has_precision_loss(&self) -> bool {
        self.subtracted > self.peaks.front().unwrap_or(&0).saturating_add(MAX_BITS_LOST)
    }
}

#[derive(Debug)]
struct Window {
    call: AggregateFunctionExpr,
    inner: Box<dyn Accumulator>,
    operands: Vec<Operand>,
}

impl Accumulator for Window {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for (operand, values) in self.operands.iter_mut().zip(values) {
            values.as_primitive::<Float64Type>().iter().for_each(|value| operand.push(value));
        }
        self.inner.update_batch(values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.operands.iter_mut().for_each(|operand| (0..values[0].len()).for_each(|_| operand.pop()));
        if !self.operands.iter().any(Operand::has_precision_loss) {
            return self.inner.retract_batch(values);
        }
        let reset_operand = |operand: &mut Operand| {
            operand.subtracted = 0;
            Arc::new(operand.values.iter().collect::<Float64Array>()) as ArrayRef
        };
        self.inner = self.call.create_sliding_accumulator()?;
        self.inner.update_batch(&self.operands.iter_mut().map(reset_operand).collect::<Vec<_>>())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.inner.evaluate()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.inner.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.inner.merge_batch(states)
    }

    fn size(&self) -> usize {
        let values: usize = self.operands.iter().map(|operand| operand.values.capacity()).sum();
        self.inner.size() + values * size_of::<Option<f64>>()
    }
}
