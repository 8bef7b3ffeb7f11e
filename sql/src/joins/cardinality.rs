//! Cardinality estimation for the nodes of a logical plan.

use std::collections::{HashMap, HashSet};

use datafusion::common::Column;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, FetchType, JoinType, LogicalPlan, Operator, TableScan};
use firn_reader::ScanTask;
use firn_spec::{Field, Predicate, Value};

use crate::Result;
use crate::provider::get_scanned_table;
use crate::statement_context::StatementContext;

/// The assumed row count of a source without statistics.
const UNKNOWN_ROWS: f64 = 1000.0;
/// The assumed selectivity of a predicate of unknown form.
pub(super) const DEFAULT_SELECTIVITY: f64 = 0.5;

#[derive(Debug, Clone)]
pub(super) struct Cardinality {
    pub(super) rows: f64,
    /// The row count before any filter, which bounds the number of distinct values of a key.
    pub(super) unfiltered: f64,
    /// For each integer key, the size of the range between its lower and upper bounds.
    pub(super) ranges: HashMap<Column, f64>,
}

impl Cardinality {
    fn new(rows: f64) -> Self {
        Self { rows, unfiltered: rows, ranges: HashMap::new() }
    }

    /// Estimates a scan from the record counts of the files that remain after pruning.
    pub(super) fn from_scan(
        context: &StatementContext,
        scan: &TableScan,
        keys: &HashSet<Column>,
    ) -> Result<Self> {
        let Some(table) = get_scanned_table(scan) else {
            let statistics = source_as_provider(&scan.source).ok().and_then(|source| source.statistics());
            let rows = statistics.and_then(|statistics| statistics.num_rows.get_value().copied());
            return Ok(Self::new(rows.map_or(UNKNOWN_ROWS, |rows| rows as f64)));
        };
        let column = |field: &Field| Column::new(Some(scan.table_name.clone()), &field.name);
        let keys: Vec<_> = table.fields().iter().filter(|field| keys.contains(&column(field))).collect();
        let files = context.wait_for(table.create_file_scan(&scan.filters, &keys)?.plan())??;
        let filter_selectivity: f64 = scan.filters.iter().map(estimate_selectivity).product();
        let record_count = |task: &ScanTask| task.file.record_count.max(1) as f64;
        let rows = files.tasks().iter().map(|task| {
            record_count(task) * if task.residual == Predicate::Always { 1.0 } else { filter_selectivity }
        });
        let matched_rows: f64 = files.tasks().iter().map(record_count).sum();
        Ok(Self {
            rows: rows.sum::<f64>().min(scan.fetch.map_or(f64::MAX, |limit| limit as f64)),
            unfiltered: table.total_records().unwrap_or(0.0).max(matched_rows),
            ranges: keys
                .into_iter()
                .filter_map(|key| Some((column(key), compute_key_range(files.tasks(), key)?)))
                .collect(),
        })
    }

    pub(super) fn from_node(plan: &LogicalPlan, mut inputs: Vec<Self>) -> Self {
        if let LogicalPlan::Join(join) = plan
            && matches!(join.join_type, JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark)
        {
            inputs.reverse();
        }
        let total_rows: f64 = inputs.iter().map(|input| input.rows).sum();
        let Some(first) = inputs.into_iter().next() else {
            return Self::new(match plan {
                LogicalPlan::Values(values) => values.values.len() as f64,
                LogicalPlan::EmptyRelation(_) => 1.0,
                _ => UNKNOWN_ROWS,
            });
        };
        match plan {
            LogicalPlan::Filter(filter) => {
                Self { rows: first.rows * estimate_selectivity(&filter.predicate), ..first }
            }
            LogicalPlan::Limit(limit) if let Ok(FetchType::Literal(Some(rows))) = limit.get_fetch_type() => {
                Self { rows: first.rows.min(rows as f64), ..first }
            }
            LogicalPlan::Sort(sort) if let Some(rows) = sort.fetch => {
                Self { rows: first.rows.min(rows as f64), ..first }
            }
            LogicalPlan::Aggregate(aggregate) => {
                let values = |key: &Expr| {
                    key.try_as_col().and_then(|key| first.ranges.get(key)).copied().unwrap_or(f64::MAX)
                };
                Self::new(
                    aggregate.group_expr.iter().map(values).product::<f64>().min(first.rows / 4.0).max(1.0),
                )
            }
            LogicalPlan::Join(join) if !join.join_type.is_outer() && join.join_type != JoinType::Inner => {
                first
            }
            LogicalPlan::Join(_) | LogicalPlan::Union(_) => Self::new(total_rows),
            _ => first,
        }
    }
}

fn compute_key_range(tasks: &[ScanTask], key: &Field) -> Option<f64> {
    let mut minimum = i128::MAX;
    let mut maximum = i128::MIN;
    for task in tasks {
        let metrics = task.file.metrics_of(key.id)?;
        let bound = |bytes: &Option<Vec<u8>>| Value::from_bytes(bytes.as_ref()?, &key.ty).ok()?.as_integer();
        minimum = minimum.min(bound(&metrics.lower_bound)?);
        maximum = maximum.max(bound(&metrics.upper_bound)?);
    }
    if minimum > maximum {
        return None;
    }
    Some(maximum as f64 - minimum as f64 + 1.0)
}

/// Estimates the fraction of rows that satisfy `condition`, with fixed heuristics.
pub(super) fn estimate_selectivity(condition: &Expr) -> f64 {
    const EQUALITY_SELECTIVITY: f64 = 0.1;
    match condition {
        Expr::BinaryExpr(predicate) => match predicate.op {
            Operator::And => estimate_selectivity(&predicate.left) * estimate_selectivity(&predicate.right),
            Operator::Or => {
                (estimate_selectivity(&predicate.left) + estimate_selectivity(&predicate.right)).min(1.0)
            }
            Operator::Eq => EQUALITY_SELECTIVITY,
            Operator::NotEq => 1.0 - EQUALITY_SELECTIVITY,
            _ => 0.4,
        },
        Expr::InList(predicate) if !predicate.negated => {
            (EQUALITY_SELECTIVITY * predicate.list.len() as f64).min(DEFAULT_SELECTIVITY)
        }
        Expr::Like(predicate) if !predicate.negated => EQUALITY_SELECTIVITY,
        Expr::IsNull(_) => EQUALITY_SELECTIVITY,
        Expr::IsNotNull(_) | Expr::Like(_) | Expr::InList(_) => 1.0 - EQUALITY_SELECTIVITY,
        _ => DEFAULT_SELECTIVITY,
    }
}
