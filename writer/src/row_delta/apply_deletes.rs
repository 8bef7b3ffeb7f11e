//! Applies deleted positions to a table: removes the file, rewrites it, or writes position deletes.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use firn_io::StoredTable;
use firn_reader::{Scan, ScanPlan, ScanTask, read_deleted_positions};
use firn_spec::{
    At, DataContentType, DataFile, Operation, Predicate, RoaringTreemap, Schema, TableMetadata,
    TableProperties, Warning,
};
use foldhash::{HashMap, HashSet};
use futures::{StreamExt, TryStreamExt, stream};

use super::delete_files;
use super::delete_positions::{DeletePositions, iter_file_runs, position_fields};
use super::rewrite_schema::RewriteSchema;
use crate::data::{RowStream, write_streams};
use crate::dropped_columns::{build_discard_warning, list_dropped_fields};
use crate::transaction::{ReadSet, SnapshotProducer};
use crate::{CONCURRENT_REQUESTS, Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RowOperation {
    Delete,
    Update,
}

/// The files that a delete or an update may affect, and the positions deleted so far.
pub(super) struct DeletePlanner {
    /// A scan of `_file` and `_pos`.
    pub(super) plan: ScanPlan,
    pub(super) deletes: DeletePositions,
    /// Set by an update, which starts writing before it knows which files are rewritten.
    pub(super) rewrite_schema: Option<RewriteSchema>,
    table: StoredTable,
    at: At,
    scope: Predicate,
    operation: RowOperation,
    is_merge_on_read: bool,
    is_serializable: bool,
}

/// The file changes that apply a complete set of deleted positions.
pub(super) struct DeletePlan {
    /// The undeleted rows of the rewritten files, in `rewrite_schema`. Each stream is written to separate files.
    pub(super) remaining_rows: Vec<RowStream>,
    rewrite_schema: RewriteSchema,
    /// The total size of the rewritten files.
    rewritten_bytes: i64,
    removed: HashSet<String>,
    /// For merge-on-read, the files that remain, each with all of its deleted positions.
    partially_deleted: Vec<(DataFile, RoaringTreemap)>,
    read_set: ReadSet,
    scope: Predicate,
    warning: Option<Warning>,
}

/// Whether the property `key` is `values[1]`. The only other valid value is the default, `values[0]`.
fn parse_binary_property(
    metadata: &TableMetadata,
    key: &str,
    values: [&str; 2],
    expected: &'static str,
) -> Result<bool> {
    let Some(value) = metadata.properties().get(key) else { return Ok(false) };
    match values.iter().position(|expected_value| expected_value.eq_ignore_ascii_case(value.trim())) {
        Some(index) => Ok(index == 1),
        None => Err(Error::invalid_property(key, value, expected)),
    }
}

impl DeletePlanner {
    pub(super) async fn plan(
        producer: &SnapshotProducer,
        scope: &Predicate,
        operation: RowOperation,
    ) -> Result<Self> {
        let table = producer.table.clone();
        let at = producer.at.clone();
        let scope = scope.clone();
        let metadata = &table.metadata;
        let (mode_key, isolation_key) = match operation {
            RowOperation::Delete => (TableProperties::DELETE_MODE, TableProperties::DELETE_ISOLATION_LEVEL),
            RowOperation::Update => (TableProperties::UPDATE_MODE, TableProperties::UPDATE_ISOLATION_LEVEL),
        };
        let modes = ["copy-on-write", "merge-on-read"];
        let is_merge_on_read =
            parse_binary_property(metadata, mode_key, modes, "copy-on-write or merge-on-read")?;
        let levels = ["serializable", "snapshot"];
        let is_serializable =
            !parse_binary_property(metadata, isolation_key, levels, "serializable or snapshot")?;
        let scan = Scan::new(&table).at(at.clone()).project(Schema::new(position_fields()));
        // The metrics show whether a file stores a dropped column.
        let scan = if list_dropped_fields(metadata).is_empty() { scan } else { scan.with_all_metrics() };
        let plan = scan.predicate(scope.clone()).unordered().plan().await?;
        Ok(Self {
            plan,
            deletes: DeletePositions::default(),
            rewrite_schema: None,
            table,
            at,
            scope,
            operation,
            is_merge_on_read,
            is_serializable,
        })
    }

    /// Decides for each affected file whether it is removed, rewritten or given position deletes.
    pub(super) async fn finish(mut self) -> Result<DeletePlan> {
        let conflict_filter = if self.is_serializable { self.scope.clone() } else { Predicate::Never };
        let files = self.plan.tasks().iter().map(|task| &task.file);
        let read_set = ReadSet::new(
            conflict_filter,
            files.filter(|file| self.is_serializable || self.deletes.contains_file(&file.path)),
        );

        let is_fully_deleted = |(file, deleted): &(DataFile, RoaringTreemap)| {
            u64::try_from(file.record_count)
                .is_ok_and(|row_count| deleted.len() == row_count && deleted.max() < Some(row_count))
        };
        let (fully_deleted, mut partially_deleted): (Vec<_>, Vec<_>) =
            self.take_positions().await?.into_iter().partition(is_fully_deleted);
        let is_update = self.operation == RowOperation::Update;
        let copied_files = partially_deleted.iter().filter(|_| is_update || !self.is_merge_on_read);
        let copied_files = copied_files
            .chain(fully_deleted.iter().filter(|_| is_update))
            .map(|(file, _)| file.clone())
            .collect();
        let warning = build_discard_warning(&self.table, copied_files).await?;

        let rewrite_schema = match self.rewrite_schema.take() {
            Some(schema) => schema,
            None if self.is_merge_on_read => RewriteSchema::without_dropped_fields(&self.table.metadata),
            None => {
                RewriteSchema::for_files(&self.table, partially_deleted.iter().map(|(file, _)| file)).await?
            }
        };

        let mut removed = std::mem::take(&mut self.deletes.deleted_files);
        removed.extend(fully_deleted.into_iter().map(|(file, _)| file.path));
        let mut remaining_rows = Vec::new();
        let mut rewritten_bytes = 0;
        if !self.is_merge_on_read && !partially_deleted.is_empty() {
            rewritten_bytes = partially_deleted.iter().map(|(file, _)| file.file_size_in_bytes).sum();
            let deleted: HashMap<_, _> =
                partially_deleted.drain(..).map(|(file, positions)| (file.path, positions)).collect();
            removed.extend(deleted.keys().cloned());
            remaining_rows = self.read_remaining_rows(Arc::new(deleted), rewrite_schema.schema()).await?;
        }
        Ok(DeletePlan {
            remaining_rows,
            rewrite_schema,
            rewritten_bytes,
            removed,
            partially_deleted,
            read_set,
            scope: self.scope,
            warning,
        })
    }

    /// Each file that has newly deleted positions, with the union of those and its existing position deletes.
    async fn take_positions(&mut self) -> Result<Vec<(DataFile, RoaringTreemap)>> {
        let positions = &mut self.deletes.positions;
        let affected = self
            .plan
            .tasks()
            .iter()
            .filter_map(|task| Some((positions.remove(&task.file.path)?, task.clone())));
        let affected: Vec<_> = affected.collect();
        if let Some(path) = positions.keys().next() {
            return Err(Error::InvalidRowChange(format!(
                "{path} is not among the files that the change may read"
            )));
        }
        let storage = &self.table.storage;
        let add_existing_deletes = |(positions, task): (RoaringTreemap, ScanTask)| async move {
            let all_positions = read_deleted_positions(storage, &task).await? | positions;
            Ok((task.file, all_positions))
        };
        stream::iter(affected)
            .map(add_existing_deletes)
            .buffered(CONCURRENT_REQUESTS)
            .boxed()
            .try_collect()
            .await
    }

    async fn read_remaining_rows(
        &self,
        deleted: Arc<HashMap<String, RoaringTreemap>>,
        schema: &Schema,
    ) -> Result<Vec<RowStream>> {
        let columns = [&position_fields(), schema.fields()].concat();
        let scan = Scan::new(&self.table).at(self.at.clone()).project(Schema::new(columns));
        let plan = scan.predicate(self.scope.clone()).plan().await?;
        let tasks = plan.tasks().iter().filter(|task| deleted.contains_key(&task.file.path));
        let unfiltered_tasks =
            tasks.map(|task| ScanTask { residual: Predicate::Always, ..task.clone() }).collect();
        let groups = match self.operation {
            RowOperation::Update => vec![unfiltered_tasks],
            RowOperation::Delete => {
                group_for_rewrite(unfiltered_tasks, self.table.metadata.default_spec().spec_id)
            }
        };
        let read_rows = |tasks| {
            let deleted = deleted.clone();
            plan.with_tasks(tasks).stream().map(move |batch| remove_deleted_rows(&batch?, &deleted)).boxed()
        };
        Ok(groups.into_iter().map(read_rows).collect())
    }
}

/// Groups files by partition, up to about `MIN_GROUP_BYTES`. Not merging larger files keeps their bounds tight and
/// later rewrites small. Files of earlier specs form one group, since each may span all current partitions.
fn group_for_rewrite(tasks: Vec<ScanTask>, current_spec: i32) -> Vec<Vec<ScanTask>> {
    const MIN_GROUP_BYTES: i64 = 8 << 20;
    let mut groups: Vec<Vec<ScanTask>> = Vec::new();
    let mut open_groups = HashMap::default();
    for task in tasks {
        let partition = (task.file.spec_id == current_spec).then(|| task.file.partition.clone());
        let (index, mut bytes) = open_groups.remove(&partition).unwrap_or((groups.len(), 0i64));
        bytes = bytes.saturating_add(task.file.file_size_in_bytes);
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(task);
        if bytes < MIN_GROUP_BYTES || partition.is_none() {
            open_groups.insert(partition, (index, bytes));
        }
    }
    groups
}

impl DeletePlan {
    /// Writes the new files, adds all changes to `producer`, and returns the read set for conflict validation.
    pub(super) async fn apply(self, producer: &mut SnapshotProducer) -> Result<ReadSet> {
        let options = self.rewrite_schema.to_write_options();
        let written = write_streams(
            &producer.table,
            self.remaining_rows,
            self.rewritten_bytes,
            &options,
            &producer.files,
        )
        .await?;
        producer.change.added.extend(written.into_iter().flatten());
        producer.warnings.extend(options.warnings.take());
        if !self.partially_deleted.is_empty() {
            delete_files::write_deletes(producer, self.partially_deleted).await?;
        }
        producer.warnings.extend(self.warning);
        let change = &mut producer.change;
        change.removed = self.removed;
        change.scope = self.scope;
        if !change.added.iter().any(|file| file.content == DataContentType::Data) {
            change.operation = Operation::Delete;
        }
        Ok(self.read_set)
    }
}

/// Removes the `deleted` rows from `batch`, and its leading `_file` and `_pos` columns.
fn remove_deleted_rows(
    batch: &RecordBatch,
    deleted: &HashMap<String, RoaringTreemap>,
) -> Result<RecordBatch> {
    let positions = batch.column(1).as_primitive::<Int64Type>().values();
    let mut is_retained = BooleanBufferBuilder::new(batch.num_rows());
    is_retained.append_n(batch.num_rows(), true);
    for (file, rows) in iter_file_runs(batch.column(0).as_string_view()) {
        let Some(deleted) = deleted.get(file) else { continue };
        // Both sequences are in ascending position order, so one merge pass finds the deleted rows.
        let mut deleted_positions = deleted.iter();
        deleted_positions.advance_to(positions[rows.start].cast_unsigned());
        let mut row = rows.start;
        let last_position = positions[rows.end - 1];
        for deleted_position in
            deleted_positions.map(u64::cast_signed).take_while(|position| *position <= last_position)
        {
            row += positions[row..].iter().take_while(|position| **position < deleted_position).count();
            if positions[row] == deleted_position {
                is_retained.set_bit(row, false);
            }
        }
    }
    let table_columns = batch.project(&(2..batch.num_columns()).collect::<Vec<_>>())?;
    Ok(filter_record_batch(&table_columns, &BooleanArray::new(is_retained.finish(), None))?)
}
