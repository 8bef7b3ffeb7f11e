//! `sum` of integers and decimals that fails on overflow, where DataFusion's wraps around.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, Decimal128Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Decimal128Type, Field, FieldRef, Int64Type};
use datafusion::common::{DFSchema, DataFusionError, ScalarValue, exec_datafusion_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::sum::Sum;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, Expr, ExprSchemable, GroupsAccumulator,
    ReversedUDAF, Signature,
};
use datafusion::physical_expr::NullState;

use super::decimals::get_aggregate_call;

/// Partial sums are unscaled 128-bit integers, regardless of the scale of this type.
const PARTIAL_SUM_TYPE: DataType = Decimal128Type::DATA_TYPE;

static CHECKED_SUM: LazyLock<Arc<AggregateUDF>> = LazyLock::new(|| Arc::new(CheckedSum(Sum::new()).into()));

pub(super) fn use_checked_sum(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    if let Some((function, [operand], false)) = get_aggregate_call(&mut expr)
        && function.name() == "sum"
        && matches!(operand.get_type(schema)?, DataType::Int64 | DataType::Decimal128(..))
    {
        *function = CHECKED_SUM.clone();
    }
    Ok(expr)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct CheckedSum(Sum);

impl AggregateUDFImpl for CheckedSum {
    fn name(&self) -> &str {
        "sum"
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        self.0.return_type(operands)
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(vec![Field::new(format_state_name(call.name, "sum"), PARTIAL_SUM_TYPE, true).into()])
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(SumAccumulator { sum: 0, count: 0, result: call.return_type().clone() }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(SumGroupsAccumulator {
            sums: Vec::new(),
            seen: NullState::new(),
            result: call.return_type().clone(),
        }))
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }
}

fn create_overflow_error() -> DataFusionError {
    exec_datafusion_err!("overflow in a sum; CAST its operand to DECIMAL(38) or DOUBLE")
}

fn cast_to_result(sums: &Decimal128Array, result: &DataType) -> Result<ArrayRef> {
    Ok(match result {
        DataType::Decimal128(digits, _) => {
            sums.validate_decimal_precision(*digits).map_err(|_| create_overflow_error())?;
            Arc::new(sums.clone().with_data_type(result.clone()))
        }
        _ => Arc::new(
            sums.try_unary::<_, Int64Type, _>(|sum| sum.try_into().map_err(|_| create_overflow_error()))?,
        ),
    })
}

/// The accumulator of an ungrouped or windowed sum.
#[derive(Debug)]
struct SumAccumulator {
    sum: i128,
    count: usize,
    result: DataType,
}

fn compute_sum(values: &ArrayRef) -> Result<i128> {
    Ok(match values.as_primitive_opt::<Int64Type>() {
        Some(longs) if longs.null_count() == 0 => longs.values().iter().map(|value| i128::from(*value)).sum(),
        Some(longs) => longs.iter().flatten().map(i128::from).sum(),
        None => arrow::compute::sum_checked(values.as_primitive::<Decimal128Type>())
            .map_err(|_| create_overflow_error())?
            .unwrap_or(0),
    })
}

impl SumAccumulator {
    fn partial(&self) -> Decimal128Array {
        Decimal128Array::from(vec![(self.count > 0).then_some(self.sum)])
    }
}

impl Accumulator for SumAccumulator {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.sum = self.sum.checked_add(compute_sum(&values[0])?).ok_or_else(create_overflow_error)?;
        self.count += values[0].len() - values[0].null_count();
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.sum = self.sum.checked_sub(compute_sum(&values[0])?).ok_or_else(create_overflow_error)?;
        self.count -= values[0].len() - values[0].null_count();
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, partials: &[ArrayRef]) -> Result<()> {
        self.update_batch(partials)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(&self.partial(), 0)?])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&cast_to_result(&self.partial(), &self.result)?, 0)
    }

    fn size(&self) -> usize {
        size_of_val(self)
    }
}

/// The accumulator of a grouped sum.
struct SumGroupsAccumulator {
    sums: Vec<i128>,
    seen: NullState,
    result: DataType,
}

impl SumGroupsAccumulator {
    fn take(&mut self, groups: EmitTo) -> Decimal128Array {
        Decimal128Array::new(groups.take_needed(&mut self.sums).into(), self.seen.build(groups))
    }
}

impl GroupsAccumulator for SumGroupsAccumulator {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.sums.resize(count, 0);
        let sums = self.sums.as_mut_slice();
        let mut has_overflowed = false;
        match values[0].as_primitive_opt::<Int64Type>() {
            Some(longs) => self
                .seen
                .accumulate(groups, longs, filter, count, |group, value| sums[group] += i128::from(value)),
            None => self.seen.accumulate(
                groups,
                values[0].as_primitive::<Decimal128Type>(),
                filter,
                count,
                |group, value| {
                    let (sum, wrapped) = sums[group].overflowing_add(value);
                    sums[group] = sum;
                    has_overflowed |= wrapped;
                },
            ),
        }
        if has_overflowed { Err(create_overflow_error()) } else { Ok(()) }
    }

    fn merge_batch(&mut self, partials: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.update_batch(partials, groups, None, count)
    }

    fn state(&mut self, groups: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![Arc::new(self.take(groups))])
    }

    fn evaluate(&mut self, groups: EmitTo) -> Result<ArrayRef> {
        cast_to_result(&self.take(groups), &self.result)
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let wide: Decimal128Array = match values[0].as_primitive_opt::<Int64Type>() {
            Some(longs) => longs.unary(i128::from),
            None => values[0].as_primitive().clone(),
        };
        let kept =
            filter.map(|filter| NullBuffer::new(filter.iter().map(|keeps| keeps == Some(true)).collect()));
        Ok(vec![Arc::new(Decimal128Array::new(
            wide.values().clone(),
            NullBuffer::union(wide.nulls(), kept.as_ref()),
        ))])
    }

    fn size(&self) -> usize {
        self.sums.capacity() * size_of::<i128>() + self.seen.size()
    }
}
