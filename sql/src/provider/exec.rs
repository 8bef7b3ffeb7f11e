//! The DataFusion operator that executes an Iceberg scan.

use std::collections::VecDeque;
use std::fmt::{self, Debug, Formatter};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::common::{Statistics, internal_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation, PushedDown,
};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use firn_reader::{BatchStream, Scan, ScanPlan};
use firn_spec::Predicate;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use tokio::sync::OnceCell;

use super::dynamic_filter::{self, DynamicFilters};
use super::{IcebergTable, packed_columns};
use crate::error::external;
use crate::nan::canonicalize_nan;
use crate::operators::split_batches;

/// The assumed selectivity of a filter on a file whose metrics do not decide it.
const SELECTIVITY: f64 = 0.2;
/// The assumed size of a variable-width value, in bytes.
const ASSUMED_WIDTH: usize = 32;

/// Below this row count, planning the scan again costs more than a dynamic filter can save.
const MIN_ROWS_FOR_DYNAMIC_FILTER: usize = 10_000;

/// A planned scan, with the filters and limit that were pushed into it.
pub(super) struct ScanRequest {
    pub(super) table: IcebergTable,
    pub(super) scan: Scan,
    pub(super) plan: ScanPlan,
    pub(super) conditions: Vec<Expr>,
    pub(super) limit: Option<usize>,
}

/// With one partition, rows are returned in table order. With more, the partitions take row groups from a shared
/// queue.
pub(super) struct IcebergScan {
    source: Arc<ScanRequest>,
    properties: Arc<PlanProperties>,
    /// Filters on join keys, which the joins above populate before they poll this scan.
    dynamic_filters: Vec<Arc<dyn PhysicalExpr>>,
    started: Arc<OnceCell<ScanExecution>>,
}

struct ScanExecution {
    plan: ScanPlan,
    /// For each partition, the streams that it has not taken yet.
    pending_streams: Mutex<Vec<VecDeque<BatchStream>>>,
}

impl ScanExecution {
    /// The streams of one execution share a queue. Executing a partition a second time starts a new execution.
    fn stream(&self, partition: usize) -> Option<BatchStream> {
        let mut pending_streams = self.pending_streams.lock().unwrap_or_else(PoisonError::into_inner);
        if pending_streams.get(partition)?.is_empty() {
            let count = pending_streams.len();
            let streams = if count == 1 { vec![self.plan.stream()] } else { self.plan.partitions(count) };
            pending_streams
                .iter_mut()
                .zip(streams)
                .for_each(|(pending_streams, stream)| pending_streams.push_back(stream));
        }
        pending_streams[partition].pop_front()
    }
}

impl ScanRequest {
    async fn start(
        &self,
        dynamic_filters: &[Arc<dyn PhysicalExpr>],
        partitions: usize,
    ) -> Result<ScanExecution> {
        let predicates = dynamic_filters
            .iter()
            .flat_map(dynamic_filter::extract_conditions)
            .filter_map(|condition| self.table.bind(&condition));
        let plan = match Predicate::and(predicates) {
            Predicate::Always => self.plan.clone(),
            predicate => self.scan.clone().predicate(predicate).plan().await.map_err(external)?,
        };
        Ok(ScanExecution {
            plan,
            pending_streams: Mutex::new((0..partitions).map(|_| VecDeque::new()).collect()),
        })
    }
}

impl IcebergScan {
    pub(super) fn new(source: ScanRequest, schema: SchemaRef) -> Self {
        let order = EquivalenceProperties::new(schema);
        let partitioning = Partitioning::UnknownPartitioning(1);
        let properties =
            PlanProperties::new(order, partitioning, EmissionType::Incremental, Boundedness::Bounded)
                .with_scheduling_type(SchedulingType::Cooperative);
        Self {
            source: Arc::new(source),
            properties: Arc::new(properties),
            dynamic_filters: Vec::new(),
            started: Arc::default(),
        }
    }

    pub(super) fn plan(&self) -> ScanPlan {
        self.started.get().map_or(&self.source.plan, |started| &started.plan).clone()
    }

    fn partitions(&self) -> usize {
        self.properties.partitioning.partition_count()
    }

    /// Returns an unstarted copy of this scan with `partitions` partitions.
    fn with_partitions(&self, partitions: usize) -> Self {
        let properties =
            self.properties.as_ref().clone().with_partitioning(Partitioning::UnknownPartitioning(partitions));
        let source = self.source.clone();
        let dynamic_filters = self.dynamic_filters.clone();
        Self { source, properties: Arc::new(properties), dynamic_filters, started: Arc::default() }
    }

    fn estimate_row_count(&self) -> Precision<usize> {
        if let Some(rows) = self.source.plan.row_count().and_then(|rows| rows.try_into().ok()) {
            return if self.dynamic_filters.is_empty() {
                Precision::Exact(rows)
            } else {
                Precision::Inexact(rows)
            };
        }
        let estimate_task_rows = |task: &firn_reader::ScanTask| {
            task.file.record_count.max(1) as f64
                * if task.residual == Predicate::Always { 1.0 } else { SELECTIVITY }
        };
        let rows = self.plan().tasks().iter().map(estimate_task_rows).sum::<f64>().ceil() as usize;
        Precision::Inexact(rows.min(self.source.limit.unwrap_or(usize::MAX)))
    }
}

impl ExecutionPlan for IcebergScan {
    fn name(&self) -> &str {
        "IcebergScan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.dynamic_filters.iter().apply_until_stop(visit)
    }

    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        child_pushdown_result: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let not_exact = FilterPushdownPropagation::with_parent_pushdown_result(vec![
            PushedDown::No;
            child_pushdown_result
                .parent_filters
                .len()
        ]);
        let dynamic_filters: Vec<_> = child_pushdown_result
            .parent_filters
            .into_iter()
            .map(|parent| parent.filter)
            .filter(|filter| dynamic_filter::is_supported_dynamic_filter(filter, &self.schema()))
            .collect();
        if dynamic_filters.is_empty()
            || self.source.limit.is_some()
            || self.estimate_row_count().get_value() < Some(&MIN_ROWS_FOR_DYNAMIC_FILTER)
        {
            return Ok(not_exact);
        }
        let mut scan = self.with_partitions(self.partitions());
        scan.dynamic_filters.extend(dynamic_filters);
        Ok(not_exact.with_updated_node(Arc::new(scan)))
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        // The dynamic filters of one execution are not valid for the next.
        Ok(Arc::new(Self { dynamic_filters: Vec::new(), ..self.with_partitions(self.partitions()) }))
    }

    fn repartitioned(&self, partitions: usize, _: &ConfigOptions) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        // A scan with a limit stays in one partition, so that it returns the first rows whatever the parallelism.
        Ok(self.source.limit.is_none().then(|| Arc::new(self.with_partitions(partitions)) as _))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let source = self.source.clone();
        let dynamic_filters = self.dynamic_filters.clone();
        let started = self.started.clone();
        let schema = self.schema();
        let partitions = self.partitions();
        let mut row_filters = DynamicFilters::new(&self.dynamic_filters);
        let batches = async move {
            let started = started.get_or_try_init(|| source.start(&dynamic_filters, partitions)).await?;
            let batches = started.stream(partition);
            Ok(batches
                .ok_or_else(|| internal_datafusion_err!("a scan has no partition {partition}"))?
                .map_err(external))
        };
        let batches = batches.try_flatten_stream().map(move |batch: Result<RecordBatch>| {
            let (_, columns, rows) = batch?.into_parts();
            let columns = packed_columns::pack_arrays(&schema, columns.iter().map(canonicalize_nan))?;
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            row_filters.apply(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
        });
        // Split large batches, so that the intermediate results of the operators above fit in the CPU cache.
        let batches = Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches));
        Ok(split_batches(context.session_config().batch_size(), batches))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let schema = self.schema();
        let rows = match (args.partition(), self.partitions()) {
            (None, _) | (_, 1) => self.estimate_row_count(),
            (_, partitions) => self.estimate_row_count().map(|rows| rows.div_ceil(partitions)).to_inexact(),
        };
        let width: usize = schema
            .fields()
            .iter()
            .map(|field| field.data_type().primitive_width().unwrap_or(ASSUMED_WIDTH))
            .sum();
        let bytes = rows.map(|rows| rows.saturating_mul(width)).to_inexact();
        Ok(Arc::new(Statistics::new_unknown(&schema).with_num_rows(rows).with_total_byte_size(bytes)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let set = ExecutionPlanMetricsSet::new();
        for (name, total) in serde_json::to_value(self.plan().metrics()).ok()?.as_object()? {
            MetricBuilder::new(&set).global_counter(name.clone()).add(total.as_u64()?.try_into().ok()?);
        }
        Some(set.clone_inner())
    }
}

impl DisplayAs for IcebergScan {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut Formatter<'_>) -> fmt::Result {
        let columns: Vec<_> = self.schema().fields().iter().map(|field| field.name().clone()).collect();
        write!(f, "IcebergScan: files={}, columns=[{}]", self.plan().tasks().len(), columns.join(", "))?;
        if !self.source.conditions.is_empty() {
            let conditions: Vec<_> = self
                .source
                .conditions
                .iter()
                .map(|condition| condition.human_display().to_string())
                .collect();
            write!(f, ", filters=[{}]", conditions.join(", "))?;
        }
        self.source.limit.iter().try_for_each(|limit| write!(f, ", limit={limit}"))
    }
}

impl Debug for IcebergScan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
