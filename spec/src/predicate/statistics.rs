//! Statistics of a set of rows, as input to pruning.

use std::cmp::Ordering;

use crate::{GeoBox, Operand, Value};

/// A source of column statistics: a manifest, a partition, a file, a row group or a page.
///
/// A pair of sources implements the trait by intersecting their statistics.
pub trait Statistics {
    /// Returns the statistics of `operand`, with bounds in the operand's type.
    fn column(&self, operand: &Operand) -> ColumnStatistics;

    /// Returns `false` only if no row has `value`, according to a Bloom filter or a bucket. It is called only for
    /// values within the bounds, and never for NaN. 0.0 also represents -0.0.
    fn might_contain(&self, _operand: &Operand, _value: &Value) -> bool {
        true
    }
}

/// The statistics of one column. The default is unknown: no bounds, and any value is possible.
#[derive(Debug, Clone, PartialEq)]
pub struct ColumnStatistics {
    /// The inclusive lower bound of the non-null, non-NaN values. A NaN bound is ignored.
    pub lower: Option<Value>,
    /// The inclusive upper bound of the non-null, non-NaN values. A NaN bound is ignored.
    pub upper: Option<Value>,
    /// The bounding box of all geometries or geographies.
    pub extent: Option<GeoBox>,
    /// Whether some row may be null.
    pub may_have_null: bool,
    /// Whether some row may be NaN. Ignored for types that have no NaN.
    pub may_have_nan: bool,
    /// Whether some row may be neither null nor NaN.
    pub may_have_value: bool,
}

impl Default for ColumnStatistics {
    fn default() -> Self {
        Self {
            lower: None,
            upper: None,
            extent: None,
            may_have_null: true,
            may_have_nan: true,
            may_have_value: true,
        }
    }
}

impl ColumnStatistics {
    /// Creates the statistics of rows that all have `value`, or are all null if it is `None`.
    pub fn constant(value: Option<&Value>) -> Self {
        let comparable = value.filter(|value| !value.is_nan());
        Self {
            lower: comparable.cloned(),
            upper: comparable.cloned(),
            extent: None,
            may_have_null: value.is_none(),
            may_have_nan: value.is_some_and(Value::is_nan),
            may_have_value: comparable.is_some(),
        }
    }

    /// Creates statistics from counts, any of which may be unknown. `values` includes nulls and NaNs.
    pub fn from_counts(values: Option<i64>, nulls: Option<i64>, nans: Option<i64>) -> Self {
        let [values, nulls, nans] = [values, nulls, nans].map(|count| count.filter(|count| *count >= 0));
        let non_null_count = values.map(|values| values - nulls.unwrap_or(0));
        Self {
            may_have_null: nulls != Some(0),
            may_have_nan: nans != Some(0) && non_null_count != Some(0),
            may_have_value: non_null_count != Some(nans.unwrap_or(0)),
            ..Self::default()
        }
    }

    fn is_all_null(&self) -> bool {
        self.may_have_null && !self.may_have_value && !self.may_have_nan
    }

    fn has_only_values(&self) -> bool {
        !self.may_have_null && (self.may_have_value || self.may_have_nan)
    }

    /// Combines two statistics of the same rows into the tightest bounds.
    #[must_use]
    pub fn intersect(self, other: Self) -> Self {
        let tighter = |a: Option<Value>, b: Option<Value>, ordering: Ordering| match (a, b) {
            (Some(a), Some(b)) => {
                Some(if a.is_nan() || (!b.is_nan() && b.sql_cmp(&a) == Some(ordering)) { b } else { a })
            }
            (a, b) => a.or(b),
        };
        Self {
            lower: tighter(self.lower, other.lower, Ordering::Greater),
            upper: tighter(self.upper, other.upper, Ordering::Less),
            extent: self.extent.or(other.extent),
            may_have_null: self.may_have_null && other.may_have_null,
            may_have_nan: self.may_have_nan && other.may_have_nan,
            may_have_value: self.may_have_value && other.may_have_value,
        }
    }
}

impl<A: Statistics, B: Statistics> Statistics for (A, B) {
    fn column(&self, operand: &Operand) -> ColumnStatistics {
        let first = self.0.column(operand);
        let second = self.1.column(operand);
        // Java rewrites an erased partition value as null after its column is restored, which contradicts the file's
        // counts.
        let is_contradictory = first.is_all_null() && second.has_only_values()
            || second.is_all_null() && first.has_only_values();
        if is_contradictory { ColumnStatistics::default() } else { first.intersect(second) }
    }

    fn might_contain(&self, operand: &Operand, value: &Value) -> bool {
        self.0.might_contain(operand, value) && self.1.might_contain(operand, value)
    }
}

impl<S: Statistics + ?Sized> Statistics for &S {
    fn column(&self, operand: &Operand) -> ColumnStatistics {
        (**self).column(operand)
    }

    fn might_contain(&self, operand: &Operand, value: &Value) -> bool {
        (**self).might_contain(operand, value)
    }
}
