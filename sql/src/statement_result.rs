//! The results of executing and of planning a statement.

use std::fmt::{self, Debug, Formatter};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::{RecordBatchReceiverStreamBuilder, RecordBatchStreamAdapter};
use datafusion::physical_plan::{ExecutionPlan, execute_stream_partitioned};
use firn_catalog::TableName;
use firn_reader::ScanMetrics;
use firn_spec::{FieldId, Warning};
use futures::{Stream, StreamExt, TryStreamExt};

use crate::provider::{collect_scan_plans, unpack_batch, unpack_schema};
use crate::{Error, Reference, Result};

/// The result of a statement.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The rows, status or text that the statement returns.
    pub output: Output,
    /// Warnings for the user, such as that a column is referenced by an alias.
    pub warnings: Vec<Warning>,
}

/// The output of a statement.
#[derive(Debug)]
pub enum Output {
    /// The rows of a query, which executes as the stream is polled.
    Rows(Rows),
    /// A one-line summary of a committed change.
    Status(String),
    /// Preformatted text, from `SHOW CREATE TABLE` or `EXPLAIN`.
    Text(String),
}

/// A stream of a query's rows. Dropping it stops the query.
pub struct Rows {
    schema: SchemaRef,
    /// Merged into one stream on the first poll.
    partitions: Vec<SendableRecordBatchStream>,
    plan: Option<Arc<dyn ExecutionPlan>>,
}

impl Rows {
    pub(crate) fn execute(plan: Arc<dyn ExecutionPlan>, context: Arc<TaskContext>) -> Result<Self> {
        let partitions = execute_stream_partitioned(plan.clone(), context)?;
        Ok(Self { schema: unpack_schema(&plan.schema()), partitions, plan: Some(plan) })
    }

    pub(crate) fn from_batch(batch: RecordBatch) -> Self {
        let schema = batch.schema();
        let batches = RecordBatchStreamAdapter::new(schema.clone(), futures::stream::iter([Ok(batch)]));
        Self { schema, partitions: vec![Box::pin(batches)], plan: None }
    }

    /// The schema of the result, whose columns may have any Arrow type.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// What each of the query's scans has read and skipped so far.
    pub fn metrics(&self) -> Vec<ScanMetrics> {
        self.plan.iter().flat_map(collect_scan_plans).map(|scan| scan.metrics()).collect()
    }

    /// Splits the result into one stream per partition, for consumption on several threads. An ordered query has one.
    ///
    /// The streams must be polled concurrently, since one may block until another is drained.
    pub fn into_partitions(self) -> Vec<Self> {
        let Self { schema, partitions, plan } = self;
        let rows = |batches| Self { schema: schema.clone(), partitions: vec![batches], plan: plan.clone() };
        partitions.into_iter().map(rows).collect()
    }
}

/// Spawns one task per partition. Dropping the returned stream aborts the tasks.
fn merge_partitions(partitions: Vec<SendableRecordBatchStream>) -> SendableRecordBatchStream {
    let mut merged = RecordBatchReceiverStreamBuilder::new(partitions[0].schema(), 2 * partitions.len());
    for mut batches in partitions {
        let sender = merged.tx();
        merged.spawn(async move {
            while let Some(batch) = batches.try_next().await?
                && sender.send(Ok(batch)).await.is_ok()
            {}
            Ok(())
        });
    }
    merged.build()
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        // DataFusion resumes the panic of any task of the query here, on the caller's thread.
        catch_unwind(AssertUnwindSafe(|| self.poll_batch(context))).unwrap_or_else(|panic| {
            self.partitions.clear();
            Poll::Ready(Some(Err(Error::from_panic(&*panic))))
        })
    }
}

impl Rows {
    fn poll_batch(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<RecordBatch>>> {
        if self.partitions.len() > 1 {
            self.partitions = vec![merge_partitions(std::mem::take(&mut self.partitions))];
        }
        let Some(batches) = self.partitions.first_mut() else { return Poll::Ready(None) };
        let batch = ready!(batches.poll_next_unpin(context)?);
        Poll::Ready(batch.map(|batch| match batch.num_columns() == self.schema.fields().len() {
            true => Ok(batch),
            false => Ok(unpack_batch(&batch, &self.schema)?),
        }))
    }
}

impl Debug for Rows {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("schema", &self.schema()).finish_non_exhaustive()
    }
}

/// The plan of a statement and its references, from [`crate::Session::plan`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Planned {
    /// The kind of statement.
    pub kind: PlannedKind,
    /// The unoptimized plan of the rows that the statement returns, inserts or changes.
    pub plan: LogicalPlan,
    /// Every column and nested field of a table that the statement references.
    pub references: Vec<Reference>,
    /// For `INSERT` and `UPDATE`, the target table and the target field of each value.
    pub target: Option<(TableName, Vec<FieldId>)>,
    /// The catalog's tables that it reads or writes.
    pub tables: Vec<TableName>,
    /// Warnings raised during planning.
    pub warnings: Vec<Warning>,
}

/// The kinds of statement that have a plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PlannedKind {
    /// `SELECT` or `VALUES`.
    Query,
    /// `INSERT`.
    Insert,
    /// `UPDATE`.
    Update,
    /// `DELETE`.
    Delete,
}
