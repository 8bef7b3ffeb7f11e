//! Statistics of source columns, derived from partition values.
//!
//! Each transform is inverted to map a range of partition values to a range of source values. The statistics
//! evaluator then applies to partitions too, so predicates need no inclusive or strict projection.

use std::cmp::Ordering;

use crate::{ColumnStatistics, FieldSummary, Operand, PartitionSpec, Statistics, Transform, Type, Value};

/// The [`Statistics`] of one partition, or of all the partitions in a manifest.
#[derive(Debug, Clone, Copy)]
pub struct PartitionStatistics<'a> {
    spec: &'a PartitionSpec,
    source: PartitionSource<'a>,
}

#[derive(Debug, Clone, Copy)]
enum PartitionSource<'a> {
    Values(&'a [Option<Value>]),
    Summaries(&'a [FieldSummary]),
}

impl<'a> PartitionStatistics<'a> {
    /// Creates the statistics of the rows in one partition of `spec`.
    pub fn from_partition(spec: &'a PartitionSpec, partition: &'a [Option<Value>]) -> Self {
        Self { spec, source: PartitionSource::Values(partition) }
    }

    /// Creates the statistics of the rows in a manifest of `spec`, from [`crate::ManifestFile::partitions`].
    pub fn from_manifest(spec: &'a PartitionSpec, summaries: &'a [FieldSummary]) -> Self {
        Self { spec, source: PartitionSource::Summaries(summaries) }
    }

    /// Returns each partition transform of `operand` with the statistics of its results.
    fn transformed_statistics(
        &self,
        operand: &Operand,
    ) -> impl Iterator<Item = (&'a Transform, ColumnStatistics)> {
        let fields = self.spec.fields.iter().enumerate();
        fields
            .filter(|(_, field)| field.source_id == operand.field_id && field.transform != Transform::Void)
            .filter_map(|(index, field)| {
                let ty = field.transform.result_type(&operand.ty)?;
                let results = match self.source {
                    PartitionSource::Values(values)
                        if matches!(values.get(index), Some(Some(Value::Erased))) =>
                    {
                        return None;
                    }
                    PartitionSource::Values(values) => {
                        let value =
                            values.get(index)?.clone().map(|value| value.widen(&ty)).transpose().ok()?;
                        ColumnStatistics::constant(value.as_ref())
                    }
                    PartitionSource::Summaries(summaries) => summary_statistics(summaries.get(index)?, &ty),
                };
                Some((&field.transform, results))
            })
    }
}

fn summary_statistics(summary: &FieldSummary, ty: &Type) -> ColumnStatistics {
    // Java orders UUIDs as signed numbers, and others as bytes, so only a single value is a safe range.
    let are_bounds_valid = *ty != Type::Uuid || summary.lower_bound == summary.upper_bound;
    let decode =
        |bound: &Option<Vec<u8>>| Value::from_bytes(bound.as_deref().filter(|_| are_bounds_valid)?, ty).ok();
    // Missing bounds should mean that all values are null or NaN. But some writers omit bounds, and erased values are
    // summarized as nulls, so missing bounds are trusted only if `contains_nan` is true.
    if summary.lower_bound.is_none() && summary.upper_bound.is_none() && summary.contains_nan != Some(true) {
        return ColumnStatistics { may_have_null: summary.contains_null, ..ColumnStatistics::default() };
    }
    ColumnStatistics {
        lower: decode(&summary.lower_bound),
        upper: decode(&summary.upper_bound),
        extent: None,
        may_have_null: summary.contains_null,
        may_have_nan: summary.contains_nan != Some(false),
        may_have_value: summary.lower_bound.is_some() || summary.upper_bound.is_some(),
    }
}

impl Statistics for PartitionStatistics<'_> {
    fn column(&self, operand: &Operand) -> ColumnStatistics {
        let sources = self.transformed_statistics(operand).map(|(transform, results)| {
            let (lower, upper) = source_range(transform, results.lower, results.upper, &operand.ty);
            ColumnStatistics { lower, upper, ..results }
        });
        sources.reduce(ColumnStatistics::intersect).unwrap_or_default()
    }

    fn might_contain(&self, operand: &Operand, value: &Value) -> bool {
        self.transformed_statistics(operand).all(|(transform, results)| {
            let is_tighter_than_range = matches!(
                (transform, value),
                (Transform::Bucket(_), _) | (Transform::Truncate(_), Value::String(_) | Value::Bytes(_))
            );
            let Some(result) = is_tighter_than_range.then(|| transform.apply(value, &operand.ty)).flatten()
            else {
                return true;
            };
            let is_outside = |bound: Option<Value>, ordering| {
                bound.is_some_and(|bound| result.sql_cmp(&bound) == Some(ordering))
            };
            !is_outside(results.lower, Ordering::Less) && !is_outside(results.upper, Ordering::Greater)
        })
    }
}

/// Returns the range of source values that `transform` maps into `lower..=upper`.
fn source_range(
    transform: &Transform,
    lower: Option<Value>,
    upper: Option<Value>,
    ty: &Type,
) -> (Option<Value>, Option<Value>) {
    let to_source_value = |number: i128| match ty {
        Type::Int | Type::Date => number.try_into().ok().map(Value::Int),
        Type::Decimal { .. } => Some(Value::Decimal(number)),
        _ => number.try_into().ok().map(Value::Long),
    };
    let first = lower.as_ref().and_then(Value::as_integer);
    let last = upper.as_ref().and_then(Value::as_integer);
    match (transform, ty) {
        (Transform::Identity, _) | (Transform::Day, Type::Date) => (lower, upper),
        (Transform::Truncate(width), Type::String | Type::Binary) => {
            let may_be_truncated =
                |value: &Value| crate::truncate_lower_bound(value, *width as usize - 1) != *value;
            (
                lower,
                upper.and_then(|value| {
                    if may_be_truncated(&value) { value.into_prefix_upper_bound() } else { Some(value) }
                }),
            )
        }
        (Transform::Truncate(width), _) => {
            // Truncating a value near the minimum integer wraps to a large result, which is then not a valid lower
            // bound.
            let wrapped = [Value::Int(i32::MIN), Value::Long(i64::MIN)]
                .map(|smallest| transform.apply(&smallest, ty).and_then(|result| result.as_integer()));
            let may_have_wrapped = |result: &i128| {
                *result > 0 && first <= Some(*result) && last.is_none_or(|last| *result <= last)
            };
            let lower = lower.filter(|_| !wrapped.iter().flatten().any(may_have_wrapped));
            (lower, last.and_then(|last| to_source_value(last.checked_add(i128::from(*width) - 1)?)))
        }
        (Transform::Year | Transform::Month | Transform::Day | Transform::Hour, _) => {
            // Java up to 0.10 assigned times before 1970 to the following period.
            let first = first.map(|first| if first <= 0 { first.saturating_sub(1) } else { first });
            let lower = first.and_then(|first| transform.period_start(first, ty));
            let end = last.and_then(|last| transform.period_start(last.checked_add(1)?, ty));
            // Before 1970, Java assigns the last tick of a period's first second to the preceding period.
            let overlap = ty.ticks_per_second().filter(|_| end < Some(0)).unwrap_or(0);
            let upper = end.map(|end| end + i128::from(overlap) - 1);
            (lower.and_then(to_source_value), upper.and_then(to_source_value))
        }
        _ => (None, None),
    }
}
