//! Deletes and updates whose rows are selected by a query.

use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Schema as ArrowSchema};
use firn_spec::arrow::field_to_arrow;
use firn_spec::{Field, Predicate};
use futures::channel::mpsc;
use futures::future::try_join;
use futures::{FutureExt, SinkExt, Stream, StreamExt, TryStreamExt, stream};

use super::apply_deletes::{DeletePlanner, RowOperation};
use super::dropped_lookup::DroppedValueLookup;
use super::rewrite_schema::RewriteSchema;
use crate::transaction::{ReadSet, SnapshotProducer};
use crate::{Error, Result, RowCounts};

/// `_file`, `_pos` and `_row_id`.
const LEADING_COLUMNS: usize = 3;

/// Adds the effect of `changes` to `producer`. Returns `None` if the stream has no rows.
pub(super) async fn apply_changes(
    producer: &mut SnapshotProducer,
    scope: &Predicate,
    changes: impl Stream<Item = Result<RecordBatch>> + Send,
) -> Result<Option<(RowCounts, ReadSet)>> {
    let mut changes = changes.try_filter(|batch| std::future::ready(batch.num_rows() > 0)).boxed();
    let Some(first_batch) = changes.try_next().await? else { return Ok(None) };
    let operation =
        if first_batch.num_columns() < LEADING_COLUMNS { RowOperation::Delete } else { RowOperation::Update };
    let mut changes = stream::iter([Ok(first_batch)]).chain(changes);
    let mut planner = DeletePlanner::plan(producer, scope, operation).await?;
    let mut counts = RowCounts::default();
    if operation == RowOperation::Delete {
        while let Some(batch) = changes.try_next().await? {
            counts.deleted += planner.deletes.add_batch(&batch)?;
        }
        return Ok(Some((counts, planner.finish().await?.apply(producer).await?)));
    }

    let candidate_files = planner.plan.tasks().iter().map(|task| &task.file);
    let schema = RewriteSchema::for_files(&producer.table, candidate_files).await?;
    planner.rewrite_schema = Some(schema.clone());
    let mut lookup = None;
    if schema.has_dropped_fields() {
        lookup = Some(DroppedValueLookup::plan(producer, scope, &schema).await?);
    }

    // Updated rows and copied rows share one write, so that a partition gets as few files as possible.
    let options = schema.to_write_options();
    let column_count = producer.table.metadata.current_schema().fields().len();
    let (mut sender, rows) = mpsc::channel(1);
    let produce = async move {
        // A send fails only if the write has failed, and `try_join` returns that error.
        while let Some(batch) = changes.try_next().await? {
            if planner.deletes.add_batch(&batch)? < batch.num_rows() as u64 {
                return Err(Error::InvalidRowChange("a row is updated more than once".into()));
            }
            counts.updated += batch.num_rows() as u64;
            let updated_rows = build_updated_rows(&batch, column_count, schema.lineage_columns())?;
            let Some(lookup) = &mut lookup else {
                _ = sender.send(Ok(updated_rows)).await;
                continue;
            };
            lookup.push(&batch, &updated_rows)?;
            if lookup.is_full() {
                _ = sender.send_all(&mut lookup.flush().map(Ok)).await;
            }
        }
        let mut delete_plan = planner.finish().await?;
        if let Some(lookup) = &mut lookup {
            _ = sender.send_all(&mut lookup.flush().map(Ok)).await;
        }
        _ = stream::iter(std::mem::take(&mut delete_plan.remaining_rows))
            .flatten()
            .map(Ok)
            .forward(sender)
            .await;
        Ok((counts, delete_plan, lookup))
    };
    let ((counts, delete_plan, lookup), _) =
        try_join(produce.boxed(), producer.write_rows(rows, &options)).await?;
    producer.warnings.extend(lookup.iter().flat_map(DroppedValueLookup::take_warnings));
    Ok(Some((counts, delete_plan.apply(producer).await?)))
}

/// Removes the leading columns of `batch`. If there are `lineage` columns, each row keeps its `_row_id` and gets a
/// null `_last_updated_sequence_number`, which it inherits from the commit.
fn build_updated_rows(batch: &RecordBatch, column_count: usize, lineage: &[Field]) -> Result<RecordBatch> {
    // A missing column would silently be set to its default.
    if batch.num_columns() != LEADING_COLUMNS + column_count {
        return Err(Error::InvalidRowChange(format!(
            "an update needs _file, _pos, _row_id and then every column: the batch has {} columns, expected {}",
            batch.num_columns(),
            LEADING_COLUMNS + column_count
        )));
    }
    let mut fields = batch.schema().fields()[LEADING_COLUMNS..].to_vec();
    let mut columns = batch.columns()[LEADING_COLUMNS..].to_vec();
    if !lineage.is_empty() {
        fields.extend(lineage.iter().map(|field| Arc::new(field_to_arrow(field))));
        columns.push(arrow::compute::cast(batch.column(2), &DataType::Int64)?);
        columns.push(new_null_array(&DataType::Int64, batch.num_rows()));
    }
    Ok(RecordBatch::try_new(Arc::new(ArrowSchema::new(fields)), columns)?)
}
