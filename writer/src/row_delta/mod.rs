//! Deletes, updates and overwrites, by copy-on-write or merge-on-read.

mod apply_deletes;
mod changes;
mod delete_files;
mod delete_positions;
mod dropped_lookup;
mod nested_merge;
mod partitions;
mod rewrite_schema;

use arrow::array::RecordBatch;
use firn_spec::{Operation, Predicate};
use futures::Stream;

use self::apply_deletes::{DeletePlanner, RowOperation};
pub(crate) use self::rewrite_schema::RewriteSchema;
use crate::data::WriteOptions;
use crate::transaction::SnapshotProducer;
use crate::{Result, RowCounts, Transaction};

impl Transaction {
    /// Stages a delete of the rows that match `predicate`; [`Predicate::Always`] deletes all rows. A file whose
    /// metadata shows that all of its rows match is removed without being read. For other files,
    /// `write.delete.mode` selects copy-on-write or merge-on-read.
    ///
    /// # Errors
    /// If a file cannot be read or written.
    pub async fn delete_where(&mut self, predicate: &Predicate) -> Result<RowCounts> {
        let deleted = self.stage_with_deletes(self.new_snapshot(Operation::Overwrite)?, predicate).await?;
        Ok(RowCounts { deleted, ..RowCounts::default() })
    }

    /// Stages one snapshot that deletes the rows that match `predicate` and adds `rows`.
    ///
    /// # Errors
    /// As for [`Transaction::append`] and [`Transaction::delete_where`].
    pub async fn overwrite(
        &mut self,
        predicate: &Predicate,
        rows: impl Stream<Item = Result<RecordBatch>> + Send,
    ) -> Result<RowCounts> {
        let mut producer = self.new_snapshot(Operation::Overwrite)?;
        let added = producer.write_rows(rows, &WriteOptions::default()).await?;
        Ok(RowCounts { added, deleted: self.stage_with_deletes(producer, predicate).await?, updated: 0 })
    }

    /// Adds a delete of the existing rows that match `predicate` to `producer`, stages it, and returns their count.
    async fn stage_with_deletes(
        &mut self,
        mut producer: SnapshotProducer,
        predicate: &Predicate,
    ) -> Result<u64> {
        let mut planner = DeletePlanner::plan(&producer, predicate, RowOperation::Delete).await?;
        let deleted = planner.deletes.add_scan(&planner.plan).await?;
        let read_set = planner.finish().await?.apply(&mut producer).await?;
        self.add_snapshot(producer, Some(read_set)).await?;
        Ok(deleted)
    }

    /// Stages a dynamic overwrite: `rows` replace the partitions that they belong to. A row that was written with
    /// an earlier spec is replaced if it belongs to one of those partitions under the current spec.
    ///
    /// # Errors
    /// As for [`Transaction::overwrite`].
    #[doc(alias = "replace_partitions")]
    pub async fn overwrite_partitions(
        &mut self,
        rows: impl Stream<Item = Result<RecordBatch>> + Send,
    ) -> Result<RowCounts> {
        let mut producer = self.new_snapshot(Operation::Overwrite)?;
        let added = producer.write_rows(rows, &WriteOptions::default()).await?;
        if added == 0 {
            return Ok(RowCounts::default());
        }
        let replaced_partitions =
            producer.change.added.iter().map(|file| (file.spec_id, file.partition.clone())).collect();
        let scope = partitions::build_covering_predicate(&producer.table.metadata, &replaced_partitions);
        let mut planner = DeletePlanner::plan(&producer, &scope, RowOperation::Delete).await?;
        let deleted =
            partitions::delete_partition_rows(&mut planner, &producer, &replaced_partitions).await?;
        let mut read_set = planner.finish().await?.apply(&mut producer).await?;
        read_set.partition_scope = Some(replaced_partitions);
        self.add_snapshot(producer, Some(read_set)).await?;
        Ok(RowCounts { added, deleted, updated: 0 })
    }

    /// Stages a delete or an update of rows that a query of the transaction's branch selected.
    ///
    /// To delete, each batch has the columns `_file` and `_pos`. To update, those are followed by `_row_id`, which
    /// is null before format version 3, and then every column of the new row, by name. `read` must match every row
    /// of this table that the query depended on: the commit fails if another writer has changed such a row.
    ///
    /// # Errors
    /// If a row is in a file that `read` cannot match or is updated twice, or a value does not conform to its
    /// column.
    #[doc(alias = "row_delta")]
    pub async fn change_rows(
        &mut self,
        read: &Predicate,
        changes: impl Stream<Item = Result<RecordBatch>> + Send,
    ) -> Result<RowCounts> {
        let mut producer = self.new_snapshot(Operation::Overwrite)?;
        let Some((counts, read_set)) = changes::apply_changes(&mut producer, read, changes).await? else {
            return Ok(RowCounts::default());
        };
        self.add_snapshot(producer, Some(read_set)).await?;
        Ok(counts)
    }
}
