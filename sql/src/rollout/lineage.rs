//! Column lineage: the table fields that a plan's columns and rows derive from, independent of their names.
//!
//! The same text is planned before and after a change, so its operators and literals are identical. Only the source
//! fields can differ: through `*`, an ordinal or a `NATURAL JOIN`, where no name reveals the difference.

use std::hash::{DefaultHasher, Hash, Hasher};

use datafusion::common::Column;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr::SetQuantifier;
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};
use firn_spec::arrow::field_id;

use super::type_sensitivity::{Operands, Usage};

/// A hash of source fields, equal only where the same fields are used in the same way.
pub(super) type Digest = u64;

#[derive(Default)]
pub(super) struct Lineage {
    /// The sources of each output column.
    pub(super) columns: Vec<Digest>,
    /// The sources of each filter, join, grouping and sort.
    pub(super) rows: Vec<Digest>,
    /// How the plan uses each value.
    pub(super) operands: Operands,
}

impl Lineage {
    pub(super) fn from_plan(plan: &LogicalPlan, state: &SessionState) -> Self {
        let mut lineage = Self::default();
        lineage.columns = lineage.trace_plan(plan, state);
        lineage
    }

    fn trace_plan(&mut self, plan: &LogicalPlan, state: &SessionState) -> Vec<Digest> {
        let inputs: Vec<_> =
            plan.inputs().into_iter().map(|input| (input, self.trace_plan(input, state))).collect();
        let source_of = |column: &Column| {
            inputs.iter().find_map(|(input, digests)| {
                digests.get(input.schema().maybe_index_of_column(column)?).copied()
            })
        };
        let used: Vec<_> =
            plan.expressions().iter().map(|expr| self.hash_sources(expr, &source_of, state)).collect();
        self.operands.record_node(plan, &source_of, state);
        if matches!(plan, LogicalPlan::Union(_) | LogicalPlan::Distinct(Distinct::All(_))) {
            // `UNION` without `ALL` has a `Distinct` above it.
            let usage = if matches!(plan, LogicalPlan::Union(_)) { Usage::Ordered } else { Usage::Compared };
            for (input, digests) in &inputs {
                self.operands.record_columns(input, digests, usage);
            }
        }
        match plan {
            LogicalPlan::TableScan(scan) => {
                // The columns of a `VALUES` list have no IDs, and are named after their targets.
                let sources =
                    plan.schema().fields().iter().enumerate().map(|(i, field)| field_id(field).ok_or(i));
                sources.map(|source| digest((scan.table_name.table(), source))).collect()
            }
            LogicalPlan::Projection(_) => used,
            LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) | LogicalPlan::RecursiveQuery(_) => {
                let column =
                    |index| digest(inputs.iter().map(|(_, digests)| digests.get(index)).collect::<Vec<_>>());
                (0..plan.schema().fields().len()).map(column).collect()
            }
            _ => {
                let mut compared = Vec::<Digest>::new();
                if let LogicalPlan::Distinct(Distinct::All(_)) = plan {
                    compared.extend(inputs.iter().flat_map(|(_, digests)| digests));
                    compared.sort_unstable();
                }
                let node = digest((used, compared));
                self.rows.push(node);
                plan.schema().columns().iter().map(|column| source_of(column).unwrap_or(node)).collect()
            }
        }
    }

    fn trace_matched(&mut self, plan: &LogicalPlan, usage: Usage, state: &SessionState) -> Vec<Digest> {
        let columns = self.trace_plan(plan, state);
        self.operands.record_columns(plan, &columns, usage);
        columns
    }

    fn hash_sources(
        &mut self,
        expr: &Expr,
        source_of: &impl Fn(&Column) -> Option<Digest>,
        state: &SessionState,
    ) -> Digest {
        let mut sources = Vec::new();
        // The visitor never fails.
        drop(expr.apply(|expr| {
            match expr {
                Expr::Column(column) => sources.extend(source_of(column)),
                Expr::ScalarSubquery(subquery) => sources.extend(self.trace_plan(&subquery.subquery, state)),
                Expr::InSubquery(predicate) => {
                    let usage = if predicate.negated { Usage::Excluded } else { Usage::Compared };
                    sources.extend(self.trace_matched(&predicate.subquery.subquery, usage, state));
                }
                Expr::SetComparison(predicate) => {
                    let usage = if predicate.quantifier == SetQuantifier::All {
                        Usage::Excluded
                    } else {
                        Usage::Compared
                    };
                    sources.extend(self.trace_matched(&predicate.subquery.subquery, usage, state));
                }
                Expr::Exists(predicate) => drop(self.trace_plan(&predicate.subquery.subquery, state)),
                _ => {}
            }
            Ok(TreeNodeRecursion::Continue)
        }));
        digest(sources)
    }
}

pub(super) fn digest(value: impl Hash) -> Digest {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
