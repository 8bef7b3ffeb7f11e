//! Evaluates a predicate exactly on Arrow arrays.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, Scalar};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::compute::kernels::{cmp, comparison};
use arrow::datatypes::{Decimal128Type, Float32Type, Float64Type};
use firn_spec::{Condition, LeafPredicate, Op, Operand, Predicate, Schema, Type, Value};
use foldhash::HashSet;

use crate::bloom_filter::BloomFilter;
use crate::read_options::extract_child;
use crate::{Result, constant_array, geo, variant};
use firn_compute::internal::{as_i32_values, as_i64_values};

/// Evaluates `predicate` on each row of `batch`, whose columns must match `schema`. The result has no nulls.
///
/// # Errors
/// If `batch` lacks a referenced field, or the predicate fails on a variant or geospatial value.
pub fn evaluate(predicate: &Predicate, schema: &Schema, batch: &RecordBatch) -> Result<BooleanArray> {
    let filter = RowFilter::new(predicate)?;
    let read_operand = |operand: &Operand, selection: Option<&BooleanBuffer>| -> Result<ArrayRef> {
        let mut column = extract_field(operand.field_id, schema, batch)?;
        if let Some(selection) = selection {
            column = arrow::compute::filter(&column, &BooleanArray::new(selection.clone(), None))?;
        }
        match &operand.variant {
            Some(access) => Ok(variant::get(&column, access)?),
            None => Ok(column),
        }
    };
    let matches =
        filter.evaluate(batch.num_rows(), &mut |operand| read_operand(operand, None)).or_else(|_| {
            let all_rows = BooleanBuffer::new_set(batch.num_rows());
            filter
                .evaluate_selected(all_rows, &mut |operand, selection| read_operand(operand, Some(selection)))
        })?;
    Ok(BooleanArray::new(matches, None))
}

/// Returns the rows of `batch` that match `predicate`.
///
/// # Errors
/// As [`evaluate`].
pub fn filter_batch(predicate: &Predicate, schema: &Schema, batch: &RecordBatch) -> Result<RecordBatch> {
    Ok(filter_record_batch(batch, &evaluate(predicate, schema, batch)?)?)
}

fn extract_field(id: firn_spec::FieldId, schema: &Schema, batch: &RecordBatch) -> Result<ArrayRef> {
    let parent = schema.parent(id);
    let index =
        parent.map_or(schema.fields(), |parent| parent.ty.children()).iter().position(|field| field.id == id);
    let values = match (parent, index) {
        (None, Some(index)) => batch.columns().get(index).cloned(),
        (Some(parent), Some(index)) => {
            let parent = extract_field(parent.id, schema, batch)?;
            let parent = parent.as_struct_opt().filter(|parent| index < parent.num_columns());
            parent.map(|parent| extract_child(parent, index)).transpose()?
        }
        (_, None) => None,
    };
    values.ok_or_else(|| {
        firn_spec::Error::Invalid(format!("the batch to filter has no field with ID {id}")).into()
    })
}

/// A predicate whose literals are converted for evaluation on arrays.
pub(crate) enum RowFilter {
    And(Vec<RowFilter>),
    Or(Vec<RowFilter>),
    IsNull(Operand),
    /// Matches the non-null values for which `test` returns `expected`.
    ValueTest {
        operand: Operand,
        test: ValueTest,
        expected: bool,
    },
}

pub(crate) enum ValueTest {
    AlwaysTrue,
    Compare(Op, Scalar<ArrayRef>),
    CompareFloat(Op, f64),
    InNumbers(BloomFilter, HashSet<i128>),
    InBytes(HashSet<Vec<u8>>),
    StartsWith(Scalar<ArrayRef>),
    Spatial(Box<geo::Matcher>),
}

impl RowFilter {
    pub(crate) fn new(predicate: &Predicate) -> Result<Self> {
        let convert_all = |children: &[Predicate]| children.iter().map(Self::new).collect::<Result<_>>();
        Ok(match predicate {
            Predicate::Always => Self::And(Vec::new()),
            Predicate::Never => Self::Or(Vec::new()),
            Predicate::And(children) => Self::And(convert_all(children)?),
            Predicate::Or(children) => Self::Or(convert_all(children)?),
            Predicate::Leaf(leaf) => Self::from_leaf(leaf)?,
        })
    }

    fn from_leaf(LeafPredicate { operand, condition }: &LeafPredicate) -> Result<Self> {
        let scalar = |value: &Value| constant_array(Some(value), &operand.ty, 1).map(Scalar::new);
        let test = match condition {
            Condition::IsNull => return Ok(Self::IsNull(operand.clone())),
            Condition::NotNull => ValueTest::AlwaysTrue,
            Condition::Compare(op, value) => match value.as_f64() {
                Some(number) => ValueTest::CompareFloat(*op, number),
                None => ValueTest::Compare(*op, scalar(value)?),
            },
            Condition::In(values) | Condition::NotIn(values) => match operand.ty {
                Type::String | Type::Binary | Type::Fixed(_) | Type::Uuid => {
                    ValueTest::InBytes(values.iter().map(Value::to_bytes).collect())
                }
                _ => {
                    let literals: HashSet<_> = values.iter().filter_map(to_number_key).collect();
                    ValueTest::InNumbers(BloomFilter::new(literals.iter().map(|key| *key as i64)), literals)
                }
            },
            Condition::StartsWith(prefix) | Condition::NotStartsWith(prefix) => {
                ValueTest::StartsWith(scalar(&Value::String(prefix.clone()))?)
            }
            Condition::Spatial(spatial) | Condition::NotSpatial(spatial) => {
                ValueTest::Spatial(Box::new(geo::Matcher::new(spatial, &operand.ty)?))
            }
        };
        let expected = !matches!(
            condition,
            Condition::NotIn(_) | Condition::NotStartsWith(_) | Condition::NotSpatial(_)
        );
        Ok(Self::ValueTest { operand: operand.clone(), test, expected })
    }

    /// Returns a mask of the matching rows. `read_operand` returns an operand's values, and is not called once the
    /// result of every row is decided.
    pub(crate) fn evaluate(
        &self,
        row_count: usize,
        read_operand: &mut dyn FnMut(&Operand) -> Result<ArrayRef>,
    ) -> Result<BooleanBuffer> {
        Ok(match self {
            Self::And(children) => {
                let mut matches = BooleanBuffer::new_set(row_count);
                for child in children {
                    if matches.count_set_bits() > 0 {
                        matches = &matches & &child.evaluate(row_count, read_operand)?;
                    }
                }
                matches
            }
            Self::Or(children) => {
                let mut matches = BooleanBuffer::new_unset(row_count);
                for child in children {
                    if matches.count_set_bits() < row_count {
                        matches = &matches | &child.evaluate(row_count, read_operand)?;
                    }
                }
                matches
            }
            Self::IsNull(operand) => match read_operand(operand)?.logical_nulls() {
                Some(nulls) => !nulls.inner(),
                None => BooleanBuffer::new_unset(row_count),
            },
            Self::ValueTest { operand, test, expected } => {
                let (results, nulls) = test.apply(&read_operand(operand)?)?.into_parts();
                let matches = if *expected { results } else { !&results };
                nulls.map_or_else(|| matches.clone(), |nulls| &matches & nulls.inner())
            }
        })
    }

    /// Returns a mask of the `selected` rows that match, short-circuiting per row. `read_operand` returns an operand's
    /// values for the rows of a mask.
    ///
    /// This is the fallback for an error of [`RowFilter::evaluate`], which tests every row: a cast of a variant or a
    /// spatial predicate must not fail on a row that is deleted, or that an earlier condition has decided.
    pub(crate) fn evaluate_selected(
        &self,
        selected: BooleanBuffer,
        read_operand: &mut dyn FnMut(&Operand, &BooleanBuffer) -> Result<ArrayRef>,
    ) -> Result<BooleanBuffer> {
        let selected_count = selected.count_set_bits();
        match self {
            _ if selected_count == 0 => Ok(selected),
            Self::And(children) => children
                .iter()
                .try_fold(selected, |matches, child| child.evaluate_selected(matches, read_operand)),
            Self::Or(children) => {
                let mut undecided = selected.clone();
                for child in children {
                    let matches = child.evaluate_selected(undecided.clone(), read_operand)?;
                    undecided = &undecided & &!&matches;
                }
                Ok(&selected & &!&undecided)
            }
            Self::IsNull(_) | Self::ValueTest { .. } => {
                let results =
                    self.evaluate(selected_count, &mut |operand| read_operand(operand, &selected))?;
                let mut results = results.iter();
                Ok(selected.iter().map(|is_selected| is_selected && results.next() == Some(true)).collect())
            }
        }
    }
}

impl ValueTest {
    fn apply(&self, array: &ArrayRef) -> Result<BooleanArray> {
        let results = match self {
            Self::Compare(op, literal) => {
                let kernel = [cmp::eq, cmp::neq, cmp::lt, cmp::lt_eq, cmp::gt, cmp::gt_eq][*op as usize];
                return Ok(kernel(array, literal)?);
            }
            Self::StartsWith(prefix) => return Ok(comparison::starts_with(array, prefix)?),
            Self::Spatial(matcher) => return Ok(matcher.evaluate(array)?),
            Self::AlwaysTrue => Some(BooleanBuffer::new_set(array.len())),
            Self::CompareFloat(op, literal) => compare_floats(array, *op, *literal),
            Self::InNumbers(bloom_filter, literals) => {
                test_numbers(array, |key| bloom_filter.may_contain(key as i64) && literals.contains(&key))
            }
            Self::InBytes(literals) => test_bytes(array, |bytes| literals.contains(bytes)),
        };
        let type_error = || {
            firn_spec::Error::Invalid(format!(
                "cannot evaluate the filter on values of type {}",
                array.data_type()
            ))
        };
        Ok(BooleanArray::new(results.ok_or_else(type_error)?, array.logical_nulls()))
    }
}

/// Compares with SQL semantics. Arrow's kernels distinguish -0.0 from 0.0, and NaNs by their bits.
fn compare_floats(array: &dyn Array, op: Op, literal: f64) -> Option<BooleanBuffer> {
    match op {
        _ if literal.is_nan() => test_floats(array, |value| op.accepts(value.is_nan().cmp(&true))),
        Op::Eq => test_floats(array, |value| value == literal),
        Op::Lt => test_floats(array, |value| value < literal),
        Op::LtEq => test_floats(array, |value| value <= literal),
        // NaN is greater than every number: it fails the three comparisons above, and passes their negations.
        Op::NotEq | Op::Gt | Op::GtEq => Some(!&compare_floats(array, op.negated(), literal)?),
    }
}

fn test_values<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    BooleanBuffer::collect_bool(values.len(), |row| test(values[row]))
}

fn test_floats(array: &dyn Array, test: impl Fn(f64) -> bool) -> Option<BooleanBuffer> {
    Some(match array.as_primitive_opt::<Float32Type>() {
        Some(floats) => test_values(floats.values(), |value| test(value.into())),
        None => test_values(array.as_primitive_opt::<Float64Type>()?.values(), test),
    })
}

/// Returns a hash key that is equal for two values of one type if and only if they are equal in SQL.
fn to_number_key(value: &Value) -> Option<i128> {
    match value {
        Value::Boolean(value) => Some((*value).into()),
        _ => value.as_integer().or(value.as_f64().map(to_float_key)),
    }
}

fn to_float_key(number: f64) -> i128 {
    // Adding 0.0 turns -0.0 into 0.0.
    let canonical = if number.is_nan() { f64::NAN } else { number + 0.0 };
    canonical.to_bits().into()
}

fn test_numbers(array: &dyn Array, test: impl Fn(i128) -> bool) -> Option<BooleanBuffer> {
    if let Some(values) = as_i64_values(array) {
        Some(test_values(values, |value| test(value.into())))
    } else if let Some(values) = as_i32_values(array) {
        Some(test_values(values, |value| test(value.into())))
    } else if let Some(decimals) = array.as_primitive_opt::<Decimal128Type>() {
        Some(test_values(decimals.values(), test))
    } else if let Some(booleans) = array.as_boolean_opt() {
        Some(booleans.values().iter().map(|value| test(value.into())).collect())
    } else {
        test_floats(array, |value| test(to_float_key(value)))
    }
}

fn test_bytes(array: &dyn Array, test: impl Fn(&[u8]) -> bool) -> Option<BooleanBuffer> {
    if let Some(strings) = array.as_string_view_opt() {
        Some(BooleanBuffer::collect_bool(array.len(), |row| test(strings.value(row).as_bytes())))
    } else if let Some(binaries) = array.as_binary_view_opt() {
        Some(BooleanBuffer::collect_bool(array.len(), |row| test(binaries.value(row))))
    } else {
        let binaries = array.as_fixed_size_binary_opt()?;
        Some(BooleanBuffer::collect_bool(array.len(), |row| test(binaries.value(row))))
    }
}
