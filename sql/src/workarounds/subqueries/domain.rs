//! Evaluates a correlated plan for all outer rows at once, as in Neumann and Kemper's "Unnesting Arbitrary Queries".
//!
//! The domain is the distinct values of the plan's outer references, in key columns. It is joined to the plan below
//! its lowest outer reference, and each node above then works on one key at a time: an aggregate also groups by the
//! keys, a window partitions by them, and so on.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, plan_err};
use datafusion::error::Result;
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::expr_rewriter::{NamePreserver, strip_outer_reference};
use datafusion::logical_expr::logical_plan::builder::unnest_with_options;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, ExprFunctionExt, FetchType, Join, JoinType, Limit, LogicalPlan, Operator,
    SkipType, SubqueryAlias, Union, Window, WindowFrame, binary_expr, lit,
};

use super::references::{find_outer_paths, get_path_root, is_available};
use super::{filter_by, join_on, list_columns, project, with_empty_result};
use crate::expressions::map_with_name;

pub(super) struct Domain<'a> {
    aliases: &'a AliasGenerator,
    /// One row for each distinct value of `paths`.
    values: LogicalPlan,
    paths: Vec<Expr>,
    /// The column of `values` for each of `paths`. Their names are unqualified and unique in the statement.
    keys: Vec<FieldRef>,
}

impl<'a> Domain<'a> {
    pub(super) fn new(
        outer_rows: LogicalPlan,
        paths: Vec<Expr>,
        aliases: &'a AliasGenerator,
    ) -> Result<Self> {
        let keys =
            paths.iter().map(|path| strip_outer_reference(path.clone()).alias(aliases.next("__outer")));
        let values = LogicalPlan::Distinct(Distinct::All(Arc::new(project(outer_rows, keys)?)));
        let keys = values.schema().fields().to_vec();
        Ok(Self { aliases, values, paths, keys })
    }

    /// The predicates that match the result of [`Self::push_down`] with an outer row.
    pub(super) fn to_conditions(&self) -> Vec<Expr> {
        match_keys(self.key_columns(), self.paths.clone())
    }

    /// Returns a plan with the columns of `plan` and the key columns, in any order. Its rows for one key are those
    /// of `plan` for that outer value.
    pub(super) fn push_down(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        if !self.is_used_by(plan)? {
            return join_on(plan.clone(), self.values.clone(), JoinType::Inner, Vec::new());
        }
        let schema = plan.schema();
        // The subqueries of this node will find the keys in its input.
        let plan = plan.clone().map_subqueries(|subquery| self.refer_to_keys(subquery))?.data;
        match &plan {
            LogicalPlan::Filter(filter) => {
                filter_by(self.push_down(&filter.input)?, vec![self.substitute(&filter.predicate)?])
            }
            LogicalPlan::Projection(projection) => {
                let values = self.substitute_all(&projection.expr)?;
                self.project_as(self.push_down(&projection.input)?, schema, values, self.key_columns())
            }
            LogicalPlan::SubqueryAlias(SubqueryAlias { input, .. }) => self.project_as(
                self.push_down(input)?,
                schema,
                list_columns(input.schema()),
                self.key_columns(),
            ),
            LogicalPlan::Subquery(subquery) => self.push_down(&subquery.subquery),
            // Without a limit, the order of a subquery's rows has no effect.
            LogicalPlan::Sort(sort) => self.push_down(&sort.input),
            LogicalPlan::Distinct(Distinct::All(input)) => {
                Ok(LogicalPlan::Distinct(Distinct::All(Arc::new(self.push_down(input)?))))
            }
            LogicalPlan::Unnest(unnest) => unnest_with_options(
                self.push_down(&unnest.input)?,
                unnest.exec_columns.clone(),
                unnest.options.clone(),
            ),
            LogicalPlan::Aggregate(aggregate) => self.push_down_aggregate(aggregate),
            LogicalPlan::Window(window) => self.push_down_window(window),
            LogicalPlan::Limit(limit) => self.push_down_limit(limit),
            LogicalPlan::Union(union) => self.push_down_union(union),
            LogicalPlan::Join(join) => self.push_down_join(join),
            LogicalPlan::Distinct(Distinct::On(_)) => reject_unsupported("DISTINCT ON"),
            LogicalPlan::Values(_) => reject_unsupported("VALUES"),
            LogicalPlan::RecursiveQuery(_) => reject_unsupported("WITH RECURSIVE"),
            LogicalPlan::AsOfJoin(_) => reject_unsupported("ASOF JOIN"),
            _ => reject_unsupported("WITH ... AS MATERIALIZED"),
        }
    }

    fn push_down_aggregate(&self, aggregate: &Aggregate) -> Result<LogicalPlan> {
        if aggregate.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) {
            return reject_unsupported("ROLLUP, CUBE or GROUPING SETS");
        }
        // By the standard such a call belongs to the outer query.
        if aggregate.aggr_expr.iter().any(|call| call.contains_outer() && !call.any_column_refs()) {
            return reject_unsupported("an aggregate of outer columns alone");
        }
        let name_all = |expressions: &[Expr]| -> Result<Vec<Expr>> {
            let expressions = self.substitute_all(expressions)?.into_iter();
            Ok(expressions.map(|expr| expr.unalias().alias(self.aliases.next("__value"))).collect())
        };
        let groups = self.key_columns().into_iter().chain(name_all(&aggregate.group_expr)?).collect();
        let input = Arc::new(self.push_down(&aggregate.input)?);
        let grouped =
            LogicalPlan::Aggregate(Aggregate::try_new(input, groups, name_all(&aggregate.aggr_expr)?)?);
        let mut results = list_columns(grouped.schema()).split_off(self.keys.len());
        if !aggregate.group_expr.is_empty() {
            return self.project_as(grouped, &aggregate.schema, results, self.key_columns());
        }
        // A global aggregate has a row even for a key that has no input rows.
        let (grouped, grouped_keys) = self.rename_keys(grouped)?;
        let conditions = match_keys(self.key_columns(), grouped_keys);
        let joined = join_on(self.values.clone(), grouped, JoinType::Left, conditions)?;
        for (result, call) in results.iter_mut().zip(&aggregate.aggr_expr) {
            *result = with_empty_result(call, result.clone(), joined.schema())?;
        }
        self.project_as(joined, &aggregate.schema, results, self.key_columns())
    }

    fn push_down_window(&self, window: &Window) -> Result<LogicalPlan> {
        let mut calls = Vec::new();
        for original in &window.window_expr {
            let mut call = self.substitute(original)?.unalias();
            if let Expr::WindowFunction(call) = &mut call {
                call.params.partition_by.extend(self.key_columns());
            }
            calls.push(call.alias(original.schema_name().to_string()));
        }
        Window::try_new(calls, Arc::new(self.push_down(&window.input)?)).map(LogicalPlan::Window)
    }

    /// Numbers the rows of each key, and keeps a range of the numbers.
    fn push_down_limit(&self, limit: &Limit) -> Result<LogicalPlan> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) =
            (limit.get_skip_type()?, limit.get_fetch_type()?)
        else {
            return reject_unsupported("a computed LIMIT or OFFSET");
        };
        let mut order = Vec::new();
        match &*limit.input {
            // The limit moves down to the sort, whose keys these nodes may hide.
            parent @ (LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_)) => {
                let limit_input = |input| {
                    Ok(Transformed::yes(LogicalPlan::Limit(Limit {
                        input: Arc::new(input),
                        ..limit.clone()
                    })))
                };
                return self.push_down(&parent.clone().map_children(limit_input)?.data);
            }
            sort @ LogicalPlan::Sort(_) => {
                let sort = sort.clone().map_subqueries(|subquery| self.refer_to_keys(subquery))?.data;
                if let LogicalPlan::Sort(sort) = sort {
                    for key in &sort.expr {
                        order.push(key.with_expr(self.substitute(&key.expr)?));
                    }
                }
            }
            _ => {}
        }
        let name = self.aliases.next("__row_number");
        let call = row_number().partition_by(self.key_columns()).order_by(order);
        let call = call.window_frame(WindowFrame::new(None)).build()?.alias(&name);
        let numbered = Window::try_new(vec![call], Arc::new(self.push_down(&limit.input)?))?;
        let number = Expr::Column(Column::new_unqualified(name));
        let mut range = vec![number.clone().gt(lit(skip as u64))];
        range.extend(fetch.map(|fetch| number.lt_eq(lit(skip.saturating_add(fetch) as u64))));
        let schema = limit.input.schema();
        let limited = filter_by(LogicalPlan::Window(numbered), range)?;
        self.project_as(limited, schema, list_columns(schema), self.key_columns())
    }

    fn push_down_union(&self, union: &Union) -> Result<LogicalPlan> {
        let mut inputs = Vec::new();
        for input in &union.inputs {
            let values = list_columns(input.schema());
            inputs.push(Arc::new(self.project_as(
                self.push_down(input)?,
                &union.schema,
                values,
                self.key_columns(),
            )?));
        }
        let combined = LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?);
        let mut values = list_columns(combined.schema());
        let keys = values.split_off(union.schema.fields().len());
        self.project_as(combined, &union.schema, values, keys)
    }

    fn push_down_join(&self, join: &Join) -> Result<LogicalPlan> {
        let is_lateral =
            find_outer_paths(&join.right)?.iter().any(|path| is_available(path, join.left.schema()));
        // A side needs the keys if it uses them, or if it has rows in the result that match nothing.
        let keeps_right = matches!(
            join.join_type,
            JoinType::Right | JoinType::Full | JoinType::RightSemi | JoinType::RightAnti
        );
        let right_has_keys = !is_lateral && (keeps_right || self.is_used_by(&join.right)?);
        let left_has_keys = !right_has_keys
            || !matches!(join.join_type, JoinType::Inner | JoinType::Right)
            || self.is_used_by(&join.left)?;

        let mut rewritten = join.clone();
        let mut conditions = Vec::new();
        let mut keys = self.key_columns();
        if left_has_keys {
            rewritten.left = Arc::new(self.push_down(&join.left)?);
        }
        if is_lateral {
            rewritten.right = Arc::new(self.refer_to_keys(join.right.as_ref().clone())?.data);
        } else if right_has_keys && left_has_keys {
            let (right, right_keys) = self.rename_keys(self.push_down(&join.right)?)?;
            rewritten.right = Arc::new(right);
            conditions = match_keys(self.key_columns(), right_keys.clone());
            if join.join_type == JoinType::Full {
                keys = keys
                    .into_iter()
                    .zip(right_keys)
                    .map(|(left, right)| coalesce(vec![left, right]))
                    .collect();
            } else if keeps_right {
                keys = right_keys;
            }
        } else if right_has_keys {
            rewritten.right = Arc::new(self.push_down(&join.right)?);
        }
        conditions.extend(join.filter.as_ref().map(|filter| self.substitute(filter)).transpose()?);
        rewritten.filter = conjunction(conditions);
        let rewritten = LogicalPlan::Join(rewritten).recompute_schema()?;
        self.project_as(rewritten, &join.schema, list_columns(&join.schema), keys)
    }

    fn is_used_by(&self, plan: &LogicalPlan) -> Result<bool> {
        Ok(find_outer_paths(plan)?.iter().any(|path| self.paths.contains(path)))
    }

    fn key_columns(&self) -> Vec<Expr> {
        self.keys.iter().map(|key| Expr::Column(Column::new_unqualified(key.name()))).collect()
    }

    /// Projects `values` under the names in `schema`, and `keys` under the names of the key columns.
    fn project_as(
        &self,
        input: LogicalPlan,
        schema: &DFSchema,
        values: Vec<Expr>,
        keys: Vec<Expr>,
    ) -> Result<LogicalPlan> {
        let key_names = self.keys.iter().map(|key| Column::new_unqualified(key.name()));
        let names = schema.columns().into_iter().chain(key_names);
        let named = values.into_iter().chain(keys).zip(names).map(|(value, name)| match value.unalias() {
            Expr::Column(column) if column == name => Expr::Column(column),
            value => value.alias_qualified(name.relation, name.name),
        });
        project(input, named)
    }

    /// Gives the key columns of `plan` new names, so that it can be joined to a plan that also has them.
    fn rename_keys(&self, plan: LogicalPlan) -> Result<(LogicalPlan, Vec<Expr>)> {
        let keys = self.key_columns();
        let mut columns = list_columns(plan.schema());
        columns.retain(|column| !keys.contains(column));
        let value_count = columns.len();
        columns.extend(keys.into_iter().map(|key| key.alias(self.aliases.next("__outer"))));
        let renamed = project(plan, columns)?;
        let renamed_keys = list_columns(renamed.schema()).split_off(value_count);
        Ok((renamed, renamed_keys))
    }

    /// Replaces each outer path in `expr`, but not in its subqueries, with its key column.
    fn substitute(&self, expr: &Expr) -> Result<Expr> {
        Ok(self.replace_paths(expr.clone(), |_, column| Expr::Column(column))?.data)
    }

    fn substitute_all(&self, expressions: &[Expr]) -> Result<Vec<Expr>> {
        expressions.iter().map(|expr| self.substitute(expr)).collect()
    }

    /// Replaces each outer path in a nested subquery with an outer reference to its key column.
    fn refer_to_keys(&self, subquery: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        subquery.transform_up_with_subqueries(|node| {
            let names = NamePreserver::new(&node);
            let mut replace = |expr| self.replace_paths(expr, Expr::OuterReferenceColumn);
            node.map_expressions(|expr| map_with_name(expr, &names, &mut replace))
        })
    }

    fn replace_paths(&self, expr: Expr, to_expr: fn(FieldRef, Column) -> Expr) -> Result<Transformed<Expr>> {
        let replaced = expr.transform_down(|expr| {
            if get_path_root(&expr).is_none() {
                return Ok(Transformed::no(expr));
            }
            let Some(index) = self.paths.iter().position(|path| *path == expr) else {
                return Ok(Transformed::new(expr, false, TreeNodeRecursion::Jump));
            };
            let key = &self.keys[index];
            Ok(Transformed::yes(to_expr(key.clone(), Column::new_unqualified(key.name()))))
        })?;
        Ok(Transformed::new_transformed(replaced.data, replaced.transformed))
    }
}

/// Null is a key like any other.
fn match_keys(left: Vec<Expr>, right: Vec<Expr>) -> Vec<Expr> {
    let pairs = left.into_iter().zip(right);
    pairs.map(|(left, right)| binary_expr(left, Operator::IsNotDistinctFrom, right)).collect()
}

fn reject_unsupported(clause: &str) -> Result<LogicalPlan> {
    plan_err!("a subquery that uses the outer row cannot have {clause}; compute that part in a join")
}
