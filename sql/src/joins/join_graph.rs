//! Greedy join ordering: repeatedly joins the pair of inputs with the smallest estimated result.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::{Column, NullEquality};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Join, JoinConstraint, JoinType, LogicalPlan};

use super::cardinality::{Cardinality, DEFAULT_SELECTIVITY, estimate_selectivity};
use crate::{Error, Result};

/// A bit set of the inputs of a [`JoinGraph`].
type InputSet = u64;

/// A tree of adjacent inner, semi and anti joins, flattened into inputs and conditions.
#[derive(Default)]
pub(super) struct JoinGraph {
    /// Each input, with the type of the join that adds it.
    inputs: Vec<(LogicalPlan, JoinType)>,
    conditions: Vec<JoinCondition>,
    owners: HashMap<Column, usize>,
}

struct JoinCondition {
    /// One predicate, or the two sides of an equality, each with the inputs that it references.
    parts: Vec<(Expr, InputSet)>,
    /// The right input of the semi or anti join that the condition belongs to, or the empty set.
    semi_join_input: InputSet,
}

impl JoinCondition {
    fn required_inputs(&self) -> InputSet {
        self.parts.iter().fold(self.semi_join_input, |required_inputs, (_, inputs)| required_inputs | inputs)
    }

    /// Returns the left and right key, if the condition is an equality between the sets `left` and `right`.
    fn as_equijoin_key(&self, left: InputSet, right: InputSet) -> Option<(&Expr, &Expr)> {
        let within = |part: &(Expr, InputSet), set: InputSet| part.1 != 0 && part.1 & !set == 0;
        match self.parts.as_slice() {
            [a, b] if within(a, left) && within(b, right) => Some((&a.0, &b.0)),
            [a, b] if within(b, left) && within(a, right) => Some((&b.0, &a.0)),
            _ => None,
        }
    }

    fn to_predicate(&self) -> Option<Expr> {
        self.parts.iter().map(|(part, _)| part.clone()).reduce(Expr::eq)
    }
}

/// The join of a subset of the inputs.
struct PartialJoin {
    plan: LogicalPlan,
    inputs: InputSet,
    rows: f64,
    kind: JoinType,
}

fn is_reorderable(join: &Join) -> bool {
    matches!(join.join_type, JoinType::Inner | JoinType::LeftSemi | JoinType::LeftAnti)
        && join.null_equality == NullEquality::NullEqualsNothing
        && !join.null_aware
}

impl JoinGraph {
    pub(super) fn from_plan(plan: &LogicalPlan) -> Option<Self> {
        let mut graph = Self::default();
        if !matches!(plan, LogicalPlan::Join(join) if is_reorderable(join)) {
            return None;
        }
        graph.flatten_joins(plan)?;
        Some(graph)
    }

    fn flatten_joins(&mut self, plan: &LogicalPlan) -> Option<()> {
        let join = match plan {
            LogicalPlan::Join(join) if is_reorderable(join) => join,
            LogicalPlan::Projection(projection)
                if matches!(*projection.input, LogicalPlan::Join(_))
                    && projection.expr.iter().all(|expr| matches!(expr, Expr::Column(_))) =>
            {
                return self.flatten_joins(&projection.input);
            }
            _ => return self.add_input(plan, JoinType::Inner).map(drop),
        };
        self.flatten_joins(&join.left)?;
        let semi_join_input = match join.join_type {
            JoinType::Inner => self.flatten_joins(&join.right).map(|()| 0)?,
            kind => self.add_input(&join.right, kind)?,
        };
        let equalities = join.on.iter().map(|(left, right)| vec![left, right]);
        for parts in
            equalities.chain(join.filter.iter().flat_map(split_conjunction).map(|predicate| vec![predicate]))
        {
            let required_inputs = |part: &Expr| {
                part.column_refs()
                    .into_iter()
                    .try_fold(0, |all, column| Some(all | 1 << self.owners.get(column)?))
            };
            let parts = parts
                .into_iter()
                .map(|part| Some((part.clone(), required_inputs(part).filter(|_| !part.is_volatile())?)));
            self.conditions.push(JoinCondition { parts: parts.collect::<Option<_>>()?, semi_join_input });
        }
        Some(())
    }

    /// Adds an input. Returns `None` if there are too many, or if two have a column name that only a projection
    /// separated.
    fn add_input(&mut self, input: &LogicalPlan, kind: JoinType) -> Option<InputSet> {
        let index = self.inputs.len();
        for column in input.schema().columns() {
            let is_ambiguous = |other: &Column| {
                other.name == column.name && (other.relation.is_none() || column.relation.is_none())
            };
            if self.owners.keys().any(is_ambiguous) || self.owners.insert(column, index).is_some() {
                return None;
            }
        }
        self.inputs.push((input.clone(), kind));
        InputSet::checked_shl(1, index.try_into().ok()?)
    }

    pub(super) fn join(
        mut self,
        plan: impl Fn(LogicalPlan) -> Result<(LogicalPlan, Cardinality)>,
    ) -> Result<(LogicalPlan, Cardinality)> {
        let mut partials = Vec::new();
        let mut estimates = Vec::new();
        for (index, (input, kind)) in std::mem::take(&mut self.inputs).into_iter().enumerate() {
            let (plan, estimate) = plan(input)?;
            partials.push(PartialJoin { plan, inputs: 1 << index, rows: estimate.rows.max(1.0), kind });
            estimates.push(estimate);
        }
        while partials.len() > 1 {
            let pairs = (0..partials.len())
                .flat_map(|a| (0..partials.len()).map(move |b| (a, b)))
                .filter(|(a, b)| a != b);
            let best = pairs
                .filter_map(|(a, b)| {
                    Some((self.estimate_join(&partials[a], &partials[b], &estimates)?, a, b))
                })
                .min_by(|((x_is_product, x), ..), ((y_is_product, y), ..)| {
                    x_is_product.cmp(y_is_product).then(x.total_cmp(y))
                });
            let ((_, rows), a, b) =
                best.ok_or_else(|| Error::Internal("no pair of join inputs can be joined".into()))?;
            partials[a] = self.join_pair(&partials[a], &partials[b], rows)?;
            partials.remove(b);
        }
        let all = partials.pop().ok_or_else(|| Error::Internal("a join has no input".into()))?;
        let unfiltered = estimates.iter().map(|input| input.unfiltered).fold(all.rows, f64::max);
        Ok((
            all.plan,
            Cardinality {
                rows: all.rows,
                unfiltered,
                ranges: estimates.into_iter().flat_map(|input| input.ranges).collect(),
            },
        ))
    }

    /// Returns the conditions that a join of `left` and `right` can evaluate.
    fn list_applicable_conditions<'a>(
        &'a self,
        left: &PartialJoin,
        right: &PartialJoin,
    ) -> impl Iterator<Item = &'a JoinCondition> {
        let both = left.inputs | right.inputs;
        let semi_join_input = if right.kind == JoinType::Inner { 0 } else { right.inputs };
        self.conditions.iter().filter(move |condition| {
            condition.semi_join_input == semi_join_input && condition.required_inputs() & !both == 0
        })
    }

    /// Returns whether the join would be a cross product, and its estimated row count. Returns `None` if the pair
    /// cannot be joined yet.
    fn estimate_join(
        &self,
        left: &PartialJoin,
        right: &PartialJoin,
        estimates: &[Cardinality],
    ) -> Option<(bool, f64)> {
        let needs_other_input = |condition: &JoinCondition| {
            condition.semi_join_input == right.inputs
                && condition.required_inputs() & !(left.inputs | right.inputs) != 0
        };
        if left.kind != JoinType::Inner || self.conditions.iter().any(needs_other_input) {
            return None;
        }
        // Assume that the smaller table's key is unique, unless its bounds imply fewer distinct values.
        let mut values = HashMap::<InputSet, (f64, f64)>::new();
        let mut filter_selectivity = 1.0;
        for condition in self.list_applicable_conditions(left, right) {
            let Some(sides) = condition.as_equijoin_key(left.inputs, right.inputs) else {
                filter_selectivity *= condition
                    .to_predicate()
                    .map_or(DEFAULT_SELECTIVITY, |predicate| estimate_selectivity(&predicate));
                continue;
            };
            let tables = estimates
                .iter()
                .enumerate()
                .filter(|(index, _)| condition.required_inputs() >> index & 1 == 1);
            let max_distinct = tables.map(|(_, table)| table.unfiltered).fold(f64::MAX, f64::min).max(1.0);
            let range = |side: &Expr| {
                let column = side.any_column_refs().then(|| side.column_refs().into_iter().min())??;
                estimates[*self.owners.get(column)?].ranges.get(column).copied()
            };
            let in_range = range(sides.0).zip(range(sides.1)).map_or(max_distinct, |(a, b)| a.max(b));
            values.entry(condition.required_inputs()).or_insert((1.0, max_distinct)).0 *= in_range;
        }
        let matches = filter_selectivity * right.rows
            / values.values().map(|(values, max_distinct)| values.min(*max_distinct)).product::<f64>();
        let per_row = match right.kind {
            JoinType::Inner => matches,
            JoinType::LeftSemi => matches.min(1.0),
            _ => DEFAULT_SELECTIVITY,
        };
        Some((values.is_empty(), (left.rows * per_row).max(1.0)))
    }

    fn join_pair(&mut self, left: &PartialJoin, right: &PartialJoin, rows: f64) -> Result<PartialJoin> {
        let (build_side, probe_side, kind) = match left.rows > right.rows {
            true => (right, left, right.kind.swap()),
            false => (left, right, right.kind),
        };
        let mut on = Vec::new();
        let mut filters = Vec::new();
        for condition in self.list_applicable_conditions(left, right) {
            match condition.as_equijoin_key(build_side.inputs, probe_side.inputs) {
                Some((a, b)) => on.push((a.clone(), b.clone())),
                None => filters.extend(condition.to_predicate()),
            }
        }
        let inputs = left.inputs | right.inputs;
        let semi_join_input = if right.kind == JoinType::Inner { 0 } else { right.inputs };
        self.conditions.retain(|condition| {
            condition.semi_join_input != semi_join_input || condition.required_inputs() & !inputs != 0
        });
        let build_side = Arc::new(build_side.plan.clone());
        let probe_side = Arc::new(probe_side.plan.clone());
        let nulls = NullEquality::NullEqualsNothing;
        let join = Join::try_new(
            build_side,
            probe_side,
            on,
            conjunction(filters),
            kind,
            JoinConstraint::On,
            nulls,
            false,
        )?;
        Ok(PartialJoin { plan: LogicalPlan::Join(join), inputs, rows, kind: JoinType::Inner })
    }
}
