//! `INSERT INTO` and `INSERT OVERWRITE` in a caller's own DataFusion session.

use std::collections::HashMap;
use std::fmt::{self, Formatter};
use std::sync::Arc;

use arrow::datatypes::{FieldRef, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{ScalarValue, not_impl_err};
use datafusion::config::ConfigOptions;
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::datasource::{TableType, provider_as_source, source_as_provider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{
    DmlStatement, Expr, LogicalPlan, Projection, TableProviderFilterPushDown, WriteOp, lit,
};
use datafusion::optimizer::{AnalyzerRule, ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan};
use firn_catalog::Table;
use firn_spec::arrow::{type_from_arrow, type_to_arrow};
use firn_spec::{At, ErrorKind, Predicate, Schema};
use firn_writer::Transaction;
use futures::TryStreamExt;
use tracing::Instrument;

use crate::Error;
use crate::array_builder::{Cell, build_array};
use crate::error::external;
use crate::planner::StrictCast;
use crate::provider::IcebergTable;
use crate::table_reference::format_table_name;
use crate::write::{InsertMode, write_rows};

/// The current version of a catalog's table, which can be read and inserted into.
#[derive(Debug, Clone)]
pub(super) struct WritableTable {
    table: Table,
    reader: Arc<IcebergTable>,
    /// Whether [`LosslessInsertCasts`] has rewritten the `INSERT` that targets this instance.
    has_lossless_input: bool,
    /// The write defaults by column name. DataFusion would otherwise fill an omitted column with null.
    defaults: HashMap<String, Expr>,
}

impl WritableTable {
    pub(super) fn new(table: Table) -> crate::Result<Self> {
        let reader = IcebergTable::new(table.stored().clone(), At::Current)?.without_column_ids();
        let mut defaults = HashMap::new();
        for field in reader.fields().iter().filter(|field| field.write_default.is_some()) {
            let cell = Cell::from_value(field.write_default.clone(), &field.ty);
            let array = build_array(vec![cell], &field.ty, &[])?;
            defaults.insert(field.name.clone(), lit(ScalarValue::try_from_array(&array, 0)?));
        }
        Ok(Self { table, reader: Arc::new(reader), has_lossless_input: false, defaults })
    }
}

#[async_trait]
impl TableProvider for WritableTable {
    fn schema(&self) -> SchemaRef {
        self.reader.schema()
    }

    fn table_type(&self) -> TableType {
        self.reader.table_type()
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.defaults.get(column)
    }

    fn supports_filters_pushdown(&self, conditions: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        self.reader.supports_filters_pushdown(conditions)
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        conditions: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.reader.scan(session, projection, conditions, limit).await
    }

    async fn insert_into(
        &self,
        _session: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let reject = |message: &str| Err(external(Error::new(message).with_kind(ErrorKind::Unsupported)));
        let mode = match operation {
            InsertOp::Append => InsertMode::Append,
            InsertOp::Overwrite => InsertMode::Overwrite(Predicate::Always),
            InsertOp::Replace => {
                return reject("REPLACE INTO is not supported; use INSERT INTO or INSERT OVERWRITE");
            }
        };
        if !self.has_lossless_input {
            return reject(
                "INSERT could round or truncate values in this session; add the catalog with \
                 IcebergCatalog::register instead of SessionContext::register_catalog",
            );
        }
        self.table.check_writable().map_err(external)?;
        let sink = IcebergSink { table: self.table.clone(), mode, schema: input.schema() };
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(sink), None)))
    }
}

/// Writes all rows of an `INSERT`, and commits them as one snapshot.
#[derive(Debug)]
struct IcebergSink {
    table: Table,
    mode: InsertMode,
    /// The schema of the input, so that the writer rather than DataFusion checks types and required fields.
    schema: SchemaRef,
}

#[async_trait]
impl DataSink for IcebergSink {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(&self, batches: SendableRecordBatchStream, _: &Arc<TaskContext>) -> Result<u64> {
        let span = tracing::debug_span!("sql_insert", table = self.table.name().map(tracing::field::display));
        let mut transaction = Transaction::new(&self.table);
        let write = write_rows(&mut transaction, &self.mode, batches.map_err(Error::from));
        let counts = write.instrument(span.clone()).await.map_err(external)?;
        // A separate task completes the commit even if the query is cancelled during it.
        let commit = tokio::spawn(transaction.commit().instrument(span));
        let result = commit.await.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?;
        for warning in result.map_err(external)?.warnings {
            tracing::warn!("{warning}");
        }
        Ok(counts.added)
    }
}

impl DisplayAs for IcebergSink {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "IcebergSink: table={}", format_table_name(&self.table))
    }
}

const RULE_NAME: &str = "firn_lossless_insert_casts";

/// Replaces the casts that DataFusion adds to an `INSERT` into a [`WritableTable`] by the writer's lossless conversion.
///
/// This must be an analyzer rule: by the time of `insert_into`, the optimizer has folded the casts of literals.
#[derive(Debug)]
pub(super) struct LosslessInsertCasts;

impl LosslessInsertCasts {
    pub(super) fn is_registered(state: &SessionState) -> bool {
        state.analyzer().rules.iter().any(|rule| rule.name() == RULE_NAME)
    }
}

impl AnalyzerRule for LosslessInsertCasts {
    fn name(&self) -> &str {
        RULE_NAME
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        Ok(plan.transform_down(rewrite_insert)?.data)
    }
}

/// `PREPARE` optimizes a plan without analyzing it, which folds the lossy casts. This rule rejects such an `INSERT`.
impl OptimizerRule for LosslessInsertCasts {
    fn name(&self) -> &str {
        RULE_NAME
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if find_unchecked_insert(&plan).is_some() {
            return not_impl_err!(
                "a prepared INSERT could round or truncate values; use DataFrame::with_param_values instead"
            );
        }
        Ok(Transformed::no(plan))
    }
}

/// Returns the statement and its target if `plan` is an `INSERT` that has not been made lossless.
fn find_unchecked_insert(plan: &LogicalPlan) -> Option<(&DmlStatement, WritableTable)> {
    let LogicalPlan::Dml(statement @ DmlStatement { op: WriteOp::Insert(_), .. }) = plan else { return None };
    let provider = source_as_provider(&statement.target).ok()?;
    let target = provider.downcast_ref::<WritableTable>().filter(|target| !target.has_lossless_input)?;
    Some((statement, target.clone()))
}

fn rewrite_insert(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let Some((statement, mut target)) = find_unchecked_insert(&plan) else {
        return Ok(Transformed::no(plan));
    };
    let schema = target.table.metadata().current_schema();
    let input = statement.input.as_ref().clone();
    let input = input.transform_up_with_subqueries(|node| rewrite_values_casts(node, schema))?.data;
    let input = Arc::new(rewrite_column_casts(input, schema)?);
    target.has_lossless_input = true;
    let target = provider_as_source(Arc::new(target));
    Ok(Transformed::yes(LogicalPlan::Dml(DmlStatement { input, target, ..statement.clone() })))
}

/// DataFusion casts the cells of every `VALUES` list in an `INSERT` to the target types. An explicit outermost `CAST`
/// in a cell cannot be distinguished from those, and so becomes lossless too.
fn rewrite_values_casts(plan: LogicalPlan, schema: &Schema) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Values(mut values) = plan else { return Ok(Transformed::no(plan)) };
    // A nested type has the table's field IDs, so only the table's own type converts back to the same Arrow type.
    let find_type = |field: &FieldRef| {
        let table_types = schema.fields().iter().map(|column| column.ty.clone());
        let mut candidates = type_from_arrow(field).into_iter().chain(table_types);
        candidates.find(|ty| type_to_arrow(ty) == *field.data_type())
    };
    let types: Vec<_> = values.schema.fields().iter().map(find_type).collect();
    for row in &mut values.values {
        for (cell, ty) in row.iter_mut().zip(&types) {
            if let Expr::Cast(cast) = cell
                && let Some(ty) = ty
            {
                *cell = StrictCast::call(std::mem::take(&mut *cast.expr), ty, false);
            }
        }
    }
    Ok(Transformed::yes(LogicalPlan::Values(values)))
}

/// The input of an `INSERT` is a projection of the form `CAST(source AS type) AS target`.
fn rewrite_column_casts(input: LogicalPlan, schema: &Schema) -> Result<LogicalPlan> {
    let LogicalPlan::Projection(mut projection) = input else { return Ok(input) };
    for (expr, field) in projection.expr.iter_mut().zip(schema.fields()) {
        if let Expr::Alias(alias) = expr
            && alias.name == field.name
            && let Expr::Cast(cast) = &mut *alias.expr
            && matches!(*cast.expr, Expr::Column(_))
        {
            *alias.expr = StrictCast::call(std::mem::take(&mut *cast.expr), &field.ty, false);
        }
    }
    Projection::try_new(projection.expr, projection.input).map(LogicalPlan::Projection)
}
