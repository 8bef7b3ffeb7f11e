//! The evaluator of predicates over statistics, used for manifests, partitions, files, row groups and pages.

use std::cmp::Ordering;

use crate::{ColumnStatistics, Condition, GeoBox, LeafPredicate, Op, Predicate, Statistics, Value};

/// The result of evaluating a predicate on the statistics of a set of rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    /// No row matches, so the rows can be skipped.
    None,
    /// Rows may match.
    Maybe,
    /// Every row matches, so the rows need no filtering.
    All,
}

impl Predicate {
    /// Evaluates the predicate on `statistics`.
    pub fn evaluate(&self, statistics: &dyn Statistics) -> Match {
        let (parts, mut result, absorbing) = match self {
            Self::Always => return Match::All,
            Self::Never => return Match::None,
            Self::Leaf(leaf) => return leaf.evaluate(statistics),
            Self::And(parts) => (parts, Match::All, Match::None),
            Self::Or(parts) => (parts, Match::None, Match::All),
        };
        for part in parts {
            match part.evaluate(statistics) {
                outcome if outcome == absorbing => return absorbing,
                Match::Maybe => result = Match::Maybe,
                _ => {}
            }
        }
        result
    }

    /// Returns the residual predicate: this predicate without the leaves that `statistics` decide.
    #[must_use]
    pub fn residual(&self, statistics: &dyn Statistics) -> Self {
        match self {
            Self::Always | Self::Never => self.clone(),
            Self::And(parts) => Self::and(parts.iter().map(|part| part.residual(statistics))),
            Self::Or(parts) => Self::or(parts.iter().map(|part| part.residual(statistics))),
            Self::Leaf(leaf) => match leaf.evaluate(statistics) {
                Match::None => Self::Never,
                Match::Maybe => leaf.prune_in_list(statistics).map_or_else(|| self.clone(), Self::from),
                Match::All => Self::Always,
            },
        }
    }
}

impl LeafPredicate {
    /// Evaluates the leaf on `statistics`.
    pub fn evaluate(&self, statistics: &dyn Statistics) -> Match {
        let column = statistics.column(&self.operand);
        let might_contain = |value: &Value| statistics.might_contain(&self.operand, value);
        let all_if = |matches| if matches { Match::All } else { Match::None };
        let nulls = column.may_have_null.then(|| all_if(self.condition == Condition::IsNull));
        let nans = (column.may_have_nan && self.operand.ty.is_floating())
            .then(|| all_if(self.condition.matches_nan()));
        let values =
            column.may_have_value.then(|| ValueRange::new(&column, &might_contain).evaluate(&self.condition));
        let outcomes = [nulls, nans, values].into_iter().flatten();
        outcomes.reduce(|a, b| if a == b { a } else { Match::Maybe }).unwrap_or(Match::None)
    }

    /// For `IN` and `NOT IN`, removes the literals outside the column's bounds. Returns `None` if there are none.
    fn prune_in_list(&self, statistics: &dyn Statistics) -> Option<Self> {
        let (Condition::In(literals) | Condition::NotIn(literals)) = &self.condition else { return None };
        let mut retained =
            ValueRange::new(&statistics.column(&self.operand), &|_| true).find_in_bounds(literals);
        if literals.last().is_some_and(Value::is_nan) {
            retained.end = literals.len();
        }
        let condition = match self.condition {
            _ if retained.len() == literals.len() => return None,
            Condition::In(_) => Condition::In(literals.slice(retained)),
            _ if retained.is_empty() => Condition::NotNull,
            _ => Condition::NotIn(literals.slice(retained)),
        };
        Some(Self { operand: self.operand.clone(), condition })
    }
}

impl Condition {
    fn matches_nan(&self) -> bool {
        match self {
            Self::NotNull => true,
            Self::Compare(op, literal) => {
                op.accepts(if literal.is_nan() { Ordering::Equal } else { Ordering::Greater })
            }
            Self::In(literals) => literals.last().is_some_and(Value::is_nan),
            Self::NotIn(literals) => !literals.last().is_some_and(Value::is_nan),
            _ => false,
        }
    }
}

/// The range of a column's values that are neither null nor NaN.
struct ValueRange<'a> {
    lower: Option<&'a Value>,
    upper: Option<&'a Value>,
    extent: Option<&'a GeoBox>,
    might_contain: &'a dyn Fn(&Value) -> bool,
}

impl<'a> ValueRange<'a> {
    fn new(column: &'a ColumnStatistics, might_contain: &'a dyn Fn(&Value) -> bool) -> Self {
        let lower = column.lower.as_ref();
        let upper = column.upper.as_ref();
        // A NaN bound or `lower > upper` means that the writer used another ordering, so both bounds are ignored.
        let are_bounds_valid = !lower.into_iter().chain(upper).any(Value::is_nan)
            && lower
                .zip(upper)
                .is_none_or(|(lower, upper)| lower.sql_cmp(upper).is_some_and(Ordering::is_le));
        let (lower, upper) = if are_bounds_valid { (lower, upper) } else { (None, None) };
        Self { lower, upper, extent: column.extent.as_ref(), might_contain }
    }

    fn evaluate(&self, condition: &Condition) -> Match {
        let negate = |outcome| match outcome {
            Match::None => Match::All,
            Match::Maybe => Match::Maybe,
            Match::All => Match::None,
        };
        match condition {
            Condition::IsNull => Match::None,
            Condition::NotNull => Match::All,
            Condition::Compare(Op::Eq, literal) => self.evaluate_in(std::slice::from_ref(literal)),
            Condition::Compare(Op::NotEq, literal) => negate(self.evaluate_in(std::slice::from_ref(literal))),
            Condition::Compare(op, literal) => {
                match self.compare_bounds(literal).map(|order| op.accepts(order)) {
                    [true, true] => Match::All,
                    [false, false] => Match::None,
                    _ => Match::Maybe,
                }
            }
            Condition::In(literals) => self.evaluate_in(literals),
            Condition::NotIn(literals) => negate(self.evaluate_in(literals)),
            Condition::StartsWith(prefix) => self.starts_with(prefix.as_bytes()),
            Condition::NotStartsWith(prefix) => negate(self.starts_with(prefix.as_bytes())),
            Condition::Spatial(leaf) if self.extent.is_some_and(|extent| leaf.is_disjoint_from(extent)) => {
                Match::None
            }
            // A bounding box excludes empty geometries, for which some relations are null instead of false.
            Condition::Spatial(_) | Condition::NotSpatial(_) => Match::Maybe,
        }
    }

    /// Returns the minimum and maximum ordering of a value in the range relative to `literal`.
    fn compare_bounds(&self, literal: &Value) -> [Ordering; 2] {
        if literal.is_nan() {
            return [Ordering::Less; 2];
        }
        let order = |bound: Option<&Value>, unbounded| {
            bound.and_then(|bound| bound.sql_cmp(literal)).unwrap_or(unbounded)
        };
        [order(self.lower, Ordering::Less), order(self.upper, Ordering::Greater)]
    }

    /// Returns the index range of the `sorted` literals that are within the bounds. It never includes a NaN.
    fn find_in_bounds(&self, sorted: &[Value]) -> std::ops::Range<usize> {
        let start = sorted.partition_point(|literal| self.compare_bounds(literal)[0].is_gt());
        start..start + sorted[start..].partition_point(|literal| self.compare_bounds(literal)[1].is_ge())
    }

    fn evaluate_in(&self, sorted: &[Value]) -> Match {
        match sorted[self.find_in_bounds(sorted)].iter().find(|literal| (self.might_contain)(literal)) {
            None => Match::None,
            Some(literal) if self.compare_bounds(literal) == [Ordering::Equal; 2] => Match::All,
            Some(_) => Match::Maybe,
        }
    }

    fn starts_with(&self, prefix: &[u8]) -> Match {
        let order = |bound: Option<&Value>| {
            bound.and_then(Value::as_bytes).map(|bytes| bytes[..bytes.len().min(prefix.len())].cmp(prefix))
        };
        match (order(self.lower), order(self.upper)) {
            (Some(Ordering::Greater), _) | (_, Some(Ordering::Less)) => Match::None,
            (Some(Ordering::Equal), Some(Ordering::Equal)) => Match::All,
            _ => Match::Maybe,
        }
    }
}
