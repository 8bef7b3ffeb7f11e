//! The input of a node that has subqueries, and the joins that give each of its rows their results.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ScalarValue, Spans, plan_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::{array_agg, count, max, min};
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::expr_rewriter::strip_outer_reference;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, FetchType, JoinType, LogicalPlan, MaterializedCte, MaterializedCteId,
    MaterializedCtePlan, MaterializedCteScan, Operator, SkipType, Subquery, binary_expr, lit, when,
};

use super::decorrelated::{Decorrelated, get_key};
use super::domain::Domain;
use super::only_match::take_only_match;
use super::references::{find_outer_paths, has_subquery, is_correlated};
use super::{filter_by, join_on, list_columns, project, rewrite_plan, with_empty_result};

/// An input with more nodes than this is materialized rather than copied, so that copies of copies stay small.
const MAX_COPIED_NODES: usize = 32;
const MATERIALIZED_NAME: &str = "subquery rows";

pub(super) struct OuterRows<'a> {
    aliases: &'a AliasGenerator,
    input: LogicalPlan,
    /// Set once `input` is to be computed once, and read from a buffer.
    materialized_id: Option<MaterializedCteId>,
    /// `input` or its buffer, with the columns that the subqueries have added.
    joined: LogicalPlan,
    /// What has been added to `joined`, in order.
    extensions: Vec<Extension>,
}

enum Extension {
    Join { right: LogicalPlan, conditions: Vec<Expr> },
    Column(Expr),
}

impl Extension {
    fn apply(&self, left: LogicalPlan) -> Result<LogicalPlan> {
        match self {
            // With no condition the right side is a global aggregate, and so has exactly one row.
            Self::Join { right, conditions } if conditions.is_empty() => {
                join_on(left, right.clone(), JoinType::Inner, Vec::new())
            }
            Self::Join { right, conditions } => {
                join_on(left, right.clone(), JoinType::Left, conditions.clone())
            }
            Self::Column(expr) => {
                let columns = list_columns(left.schema());
                project(left, columns.into_iter().chain([expr.clone()]))
            }
        }
    }
}

impl<'a> OuterRows<'a> {
    pub(super) fn new(input: &LogicalPlan, aliases: &'a AliasGenerator) -> Self {
        Self {
            aliases,
            input: input.clone(),
            materialized_id: None,
            joined: input.clone(),
            extensions: Vec::new(),
        }
    }

    pub(super) fn joined(&self) -> &LogicalPlan {
        &self.joined
    }

    pub(super) fn schema(&self) -> &DFSchema {
        self.joined.schema()
    }

    /// Defines the buffer that `plan` reads, if the input was materialized.
    pub(super) fn finish(self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let Some(id) = self.materialized_id else { return Ok(plan) };
        define_buffer(id, self.input, plan)
    }

    /// Returns the expression over [`Self::joined`] that replaces the subquery expression `expr`.
    pub(super) fn attach_subquery(&mut self, expr: Expr, is_in_filter: bool) -> Result<Expr> {
        let predicate = match expr {
            Expr::ScalarSubquery(subquery) => return self.attach_scalar(&subquery.subquery),
            Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }) => match (op, quantifier) {
                (Operator::Eq, SetQuantifier::Any) | (Operator::NotEq, SetQuantifier::All) => {
                    let subquery = self.build_single_filter(strip_distinct(&subquery.subquery), true)?;
                    Expr::InSubquery(InSubquery::new(expr, subquery, op == Operator::NotEq))
                }
                (_, SetQuantifier::Any) => return self.attach_any(*expr, op, &subquery.subquery),
                (_, SetQuantifier::All) => {
                    let Some(negated) = op.negate() else { return plan_err!("ALL cannot follow {op}") };
                    return Ok(!self.attach_any(*expr, negated, &subquery.subquery)?);
                }
            },
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => {
                let subquery = self.build_single_filter(strip_distinct(&subquery.subquery), true)?;
                Expr::InSubquery(InSubquery::new(expr, subquery, negated))
            }
            Expr::Exists(Exists { subquery, negated }) => {
                let subquery = self.build_single_filter(strip_for_exists(&subquery.subquery)?, false)?;
                Expr::Exists(Exists::new(subquery, negated))
            }
            other => return Ok(other),
        };
        if is_in_filter {
            return Ok(predicate);
        }
        // DataFusion finds these predicates only in filters and projections.
        let name = self.aliases.next("__predicate");
        self.extend(Extension::Column(predicate.alias(&name)))?;
        Ok(Expr::Column(Column::new_unqualified(name)))
    }

    /// Evaluates any subquery for each distinct value of its outer references.
    pub(super) fn evaluate_for_domain(&mut self, plan: &LogicalPlan) -> Result<Decorrelated> {
        let domain = Domain::new(self.rescan_input()?, find_outer_paths(plan)?, self.aliases)?;
        let rows = domain.push_down(plan)?;
        Ok(Decorrelated { rows, outputs: list_columns(plan.schema()), conditions: domain.to_conditions() })
    }

    /// A second reader of the input, which is certain to see the same rows.
    fn rescan_input(&mut self) -> Result<LogicalPlan> {
        if self.materialized_id.is_none() && is_safe_to_copy(&self.input)? {
            return Ok(self.input.clone());
        }
        let id = *self.materialized_id.get_or_insert_with(MaterializedCteId::next);
        let scan = scan_buffer(id, &self.input);
        self.joined =
            self.extensions.iter().try_fold(scan.clone(), |left, extension| extension.apply(left))?;
        Ok(scan)
    }

    fn extend(&mut self, extension: Extension) -> Result<()> {
        self.joined = extension.apply(self.joined.clone())?;
        self.extensions.push(extension);
        Ok(())
    }

    /// The subquery as one correlated filter over columns with unique names, which DataFusion decorrelates correctly.
    fn build_single_filter(&mut self, plan: &LogicalPlan, has_outputs: bool) -> Result<Subquery> {
        let Decorrelated { rows, outputs, conditions } = match Decorrelated::from_top_filter(plan)? {
            Some(decorrelated) => decorrelated,
            None => self.evaluate_for_domain(plan)?,
        };
        let mut columns = Vec::new();
        let mut add_column = |expr: Expr| {
            let name = self.aliases.next("__inner");
            columns.push(expr.alias(&name));
            Expr::Column(Column::new_unqualified(name))
        };
        let outputs = if has_outputs { outputs } else { vec![lit(true)] };
        let outputs: Vec<_> = outputs.into_iter().map(&mut add_column).collect();
        let mut renamed_conditions = Vec::new();
        for condition in conditions {
            let renamed = condition.transform_up(|expr| match expr {
                Expr::Column(_) => Ok(Transformed::yes(add_column(expr))),
                _ => Ok(Transformed::no(expr)),
            });
            renamed_conditions.push(renamed?.data);
        }
        let rows = hide_global_aggregates(project(rewrite_plan(rows, self.aliases)?, columns)?)?;
        let plan = project(filter_by(rows, renamed_conditions)?, outputs)?;
        Ok(Subquery {
            outer_ref_columns: plan.all_out_ref_exprs(),
            subquery: Arc::new(plan),
            spans: Spans::new(),
        })
    }

    fn build_groupable(&mut self, plan: &LogicalPlan) -> Result<Decorrelated> {
        if let Some(mut decorrelated) = Decorrelated::from_top_filter(plan)?
            && decorrelated.is_groupable()
        {
            return Ok(decorrelated);
        }
        self.evaluate_for_domain(plan)
    }

    /// Computes aggregate `calls` over the rows that match each outer row, and returns their results.
    fn attach_aggregates(&mut self, subquery: Decorrelated, calls: &[Expr]) -> Result<Vec<Expr>> {
        let Decorrelated { rows, mut conditions, .. } = subquery;
        let mut keys = Vec::new();
        for key in conditions.iter_mut().filter_map(get_key) {
            let name = self.aliases.next("__key");
            keys.push(std::mem::replace(key, Expr::Column(Column::new_unqualified(&name))).alias(name));
        }
        let key_count = keys.len();
        let named_calls =
            calls.iter().map(|call| call.clone().unalias().alias(self.aliases.next("__aggregate")));
        let right = LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(rows), keys, named_calls.collect())?);
        let right = rewrite_plan(right, self.aliases)?;
        let columns = list_columns(right.schema()).split_off(key_count);
        let conditions = conditions.into_iter().map(strip_outer_reference).collect();
        self.extend(Extension::Join { right, conditions })?;
        calls
            .iter()
            .zip(columns)
            .map(|(call, column)| with_empty_result(call, column, self.schema()))
            .collect()
    }

    fn attach_scalar(&mut self, plan: &LogicalPlan) -> Result<Expr> {
        if let Some((value, aggregate)) = match_global_aggregate(plan)?
            && let Some(mut rows) = Decorrelated::from_top_filter(&aggregate.input)?
            && matches!(*aggregate.input, LogicalPlan::Filter(_))
            && rows.is_groupable()
        {
            let results = self.attach_aggregates(rows, &aggregate.aggr_expr)?;
            let results: HashMap<_, _> = aggregate.schema.columns().into_iter().zip(results).collect();
            let value =
                value.transform_up(|expr| match expr.try_as_col().and_then(|column| results.get(column)) {
                    Some(result) => Ok(Transformed::yes(result.clone())),
                    None => Ok(Transformed::no(expr)),
                });
            return Ok(strip_outer_reference(value?.data));
        }
        // The number of matches is checked after the join, so only the keys that an outer row has need be unique.
        let rows = self.build_groupable(plan)?;
        let matches = array_agg(rows.outputs[0].clone());
        let matches = self.attach_aggregates(rows, &[matches])?.swap_remove(0);
        Ok(take_only_match(matches, plan.schema().field(0)))
    }

    /// `value op ANY (plan)` for an `op` other than `=`, which the smallest and the largest element decide.
    fn attach_any(&mut self, value: Expr, op: Operator, plan: &LogicalPlan) -> Result<Expr> {
        let rows = self.build_groupable(strip_distinct(plan))?;
        let element = rows.outputs[0].clone();
        let calls = [min(element.clone()), max(element.clone()), count(element), count(lit(1i64))];
        let results = self.attach_aggregates(rows, &calls)?;
        let [smallest, largest, value_count, row_count] = [0, 1, 2, 3].map(|index| results[index].clone());
        let compare = |bound| binary_expr(value.clone(), op, bound);
        let holds = match op {
            Operator::Gt | Operator::GtEq => compare(smallest),
            Operator::Lt | Operator::LtEq => compare(largest),
            Operator::NotEq => compare(smallest).or(compare(largest)),
            _ => return plan_err!("ANY and ALL follow =, <>, <, <=, > or >=, not {op}"),
        };
        // A null element might have matched.
        let unknown = value_count.lt(row_count.clone()).and(lit(ScalarValue::Boolean(None)));
        when(row_count.eq(lit(0i64)), lit(false)).otherwise(holds.or(unknown))
    }
}

/// Matches `SELECT value FROM ... [HAVING ...]` with aggregates and no `GROUP BY`. Returns the value, which is null
/// where `HAVING` fails, and the aggregate node.
fn match_global_aggregate(plan: &LogicalPlan) -> Result<Option<(Expr, &Aggregate)>> {
    let LogicalPlan::Projection(projection) = plan else { return Ok(None) };
    let value = projection.expr[0].clone().unalias();
    let (value, input) = match &*projection.input {
        LogicalPlan::Filter(having) => (when(having.predicate.clone(), value).end()?, &*having.input),
        input => (value, input),
    };
    let LogicalPlan::Aggregate(aggregate) = input else { return Ok(None) };
    let is_local = |call: &Expr| !call.contains_outer() && !has_subquery(call);
    let is_match =
        aggregate.group_expr.is_empty() && aggregate.aggr_expr.iter().all(is_local) && !has_subquery(&value);
    Ok(is_match.then_some((value, aggregate)))
}

/// DataFusion gives up on an `IN` subquery that has an aggregate after a global one, even if neither is correlated.
/// It does not look into the body of a materialized query.
fn hide_global_aggregates(rows: LogicalPlan) -> Result<LogicalPlan> {
    if !rows.exists(|node| Ok(matches!(node, LogicalPlan::Aggregate(node) if node.group_expr.is_empty())))? {
        return Ok(rows);
    }
    let id = MaterializedCteId::next();
    let scan = scan_buffer(id, &rows);
    define_buffer(id, rows, scan)
}

fn scan_buffer(id: MaterializedCteId, body: &LogicalPlan) -> LogicalPlan {
    let scan = MaterializedCteScan::new(id, MATERIALIZED_NAME, body.schema().clone());
    LogicalPlan::MaterializedCte(MaterializedCtePlan::Scan(scan))
}

/// Computes `body` once, for the scans in `reader`.
fn define_buffer(id: MaterializedCteId, body: LogicalPlan, reader: LogicalPlan) -> Result<LogicalPlan> {
    let cte = MaterializedCte::try_new(id, MATERIALIZED_NAME, Arc::new(body), Arc::new(reader))?;
    Ok(LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(cte)))
}

fn strip_distinct(plan: &LogicalPlan) -> &LogicalPlan {
    match plan {
        LogicalPlan::Distinct(Distinct::All(input)) => input,
        other => other,
    }
}

/// Removes the top nodes of a correlated plan that do not change whether it has a row.
fn strip_for_exists(plan: &LogicalPlan) -> Result<&LogicalPlan> {
    let input = match plan {
        _ if !is_correlated(plan)? => return Ok(plan),
        LogicalPlan::Projection(projection) => &projection.input,
        LogicalPlan::Sort(sort) => &sort.input,
        LogicalPlan::Distinct(Distinct::All(input)) => input,
        LogicalPlan::Limit(limit)
            if matches!(limit.get_skip_type()?, SkipType::Literal(0))
                && matches!(limit.get_fetch_type()?, FetchType::Literal(Some(1..))) =>
        {
            &limit.input
        }
        _ => return Ok(plan),
    };
    strip_for_exists(input)
}

/// Whether `plan` is small, and gives the same rows each time it runs. The result of a limit, a window or an
/// aggregate can depend on the order in which rows arrive.
fn is_safe_to_copy(plan: &LogicalPlan) -> Result<bool> {
    let mut node_count = 0;
    let traversal = plan.apply_with_subqueries(|node| {
        node_count += 1;
        let depends_on_order = match node {
            LogicalPlan::Limit(_) | LogicalPlan::Window(_) | LogicalPlan::Distinct(Distinct::On(_)) => true,
            LogicalPlan::Aggregate(aggregate) => !aggregate.aggr_expr.is_empty(),
            LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(_)) => true,
            _ => false,
        };
        if node_count > MAX_COPIED_NODES
            || depends_on_order
            || node.expressions().iter().any(Expr::is_volatile)
        {
            return Ok(TreeNodeRecursion::Stop);
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(traversal != TreeNodeRecursion::Stop)
}
