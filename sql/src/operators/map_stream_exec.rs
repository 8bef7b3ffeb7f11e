//! A physical operator that applies a function to the stream of each partition.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream as Batches, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

/// It implements none of the optimizer's hooks, so it may be added only after the last rule has run.
#[derive(Clone)]
pub(super) struct MapStreamExec {
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
    /// Its line in `EXPLAIN`.
    label: String,
    transform: Arc<dyn Fn(Batches, Arc<TaskContext>) -> Batches + Send + Sync>,
}

impl MapStreamExec {
    /// `transform` is applied to each partition of `input`, and its output must have the plan properties of
    /// `template`.
    pub(super) fn create(
        input: &Arc<dyn ExecutionPlan>,
        template: &dyn ExecutionPlan,
        label: String,
        transform: impl Fn(Batches, Arc<TaskContext>) -> Batches + Send + Sync + 'static,
    ) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self {
            input: input.clone(),
            properties: template.properties().clone(),
            label,
            transform: Arc::new(transform),
        })
    }
}

impl ExecutionPlan for MapStreamExec {
    fn name(&self) -> &str {
        self.label.split(':').next().unwrap_or_default()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let input = inputs.pop().ok_or_else(|| internal_datafusion_err!("{} needs an input", self.name()))?;
        Ok(Arc::new(Self { input, ..Arc::unwrap_or_clone(self) }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<Batches> {
        Ok((self.transform)(self.input.execute(partition, context.clone())?, context))
    }
}

impl DisplayAs for MapStreamExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

impl Debug for MapStreamExec {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}
