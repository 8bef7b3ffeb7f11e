//! Joins updated rows to the values of dropped fields that their old versions store.
//!
//! A query cannot see dropped fields. So its rows are buffered in windows, and for each window the columns that
//! contain dropped fields are read from the row groups that the window refers to.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{cast, interleave_record_batch, take_record_batch};
use arrow::datatypes::{DataType, Int64Type, SchemaRef};
use firn_reader::{Scan, ScanPlan, ScanTask};
use firn_spec::arrow::schema_to_arrow;
use firn_spec::{
    Condition, FieldId, LeafPredicate, MetadataColumn, Op, Operand, Predicate, Schema, Type, Value, Warning,
};
use foldhash::HashMap;
use futures::{StreamExt, TryStreamExt, future, stream};

use super::delete_positions::{iter_file_runs, position_fields};
use super::nested_merge::merge_dropped_fields;
use super::rewrite_schema::RewriteSchema;
use crate::conform::Conformer;
use crate::data::RowStream;
use crate::transaction::SnapshotProducer;
use crate::{Error, Result};

const MAX_WINDOW_BYTES: usize = 128 << 20;

/// The index of a batch in a window, and of a row in that batch.
type RowIndex = (usize, usize);

pub(super) struct DroppedValueLookup {
    /// Reads `_file`, `_pos` and the columns that contain dropped fields.
    plan: ScanPlan,
    merger: Arc<RowMerger>,
    /// Converts updated rows to the current schema.
    conformer: Conformer,
    row_count: u64,
    window: Window,
}

#[derive(Default)]
struct Window {
    batches: Vec<RecordBatch>,
    /// The updated rows, by the path of the data file and the position of their old versions.
    indices: HashMap<String, HashMap<i64, RowIndex>>,
    bytes: usize,
}

impl DroppedValueLookup {
    /// `scope` is the predicate that the update was planned with.
    pub(super) async fn plan(
        producer: &SnapshotProducer,
        scope: &Predicate,
        schema: &RewriteSchema,
    ) -> Result<Self> {
        let table = &producer.table.metadata;
        let mut projection = position_fields();
        let mut old_indices = HashMap::default();
        for column in schema.columns() {
            if table.current_schema().field(column.id) != Some(column) {
                old_indices.insert(column.id, projection.len());
                projection.push(column.clone());
            }
        }
        // A task's residual can only test columns that the scan's own predicate tests.
        let predicate = Predicate::and([scope.clone(), compare_position(Op::GtEq, 0)]);
        let scan = Scan::new(&producer.table).at(producer.at.clone()).project(Schema::new(projection));
        let new_schema = RewriteSchema::without_dropped_fields(table).schema().clone();
        Ok(Self {
            plan: scan.predicate(predicate).plan().await?,
            conformer: Conformer::new(table, &new_schema),
            merger: Arc::new(RowMerger {
                new_schema,
                old_indices,
                output_schema: schema.schema().clone(),
                arrow_schema: Arc::new(schema_to_arrow(schema.schema())),
            }),
            row_count: 0,
            window: Window::default(),
        })
    }

    /// Buffers `new_rows`, whose old versions are named by the first two columns of `addresses`.
    pub(super) fn push(&mut self, addresses: &RecordBatch, new_rows: &RecordBatch) -> Result<()> {
        let conformed = self.conformer.conform(new_rows);
        let batch = conformed.map_err(|error| error.map_row(|row| self.row_count + row))?;
        self.row_count += batch.num_rows() as u64;

        let window = &mut self.window;
        let files = cast(addresses.column(0), &DataType::Utf8View)?;
        let positions = addresses.column(1).as_primitive::<Int64Type>();
        for (file, rows) in iter_file_runs(files.as_string_view()) {
            let entries = rows.map(|row| (positions.value(row), (window.batches.len(), row)));
            window.indices.entry(file.to_owned()).or_default().extend(entries);
        }
        window.bytes += batch.get_array_memory_size() + batch.num_rows() * size_of::<(i64, RowIndex)>();
        window.batches.push(batch);
        Ok(())
    }

    pub(super) fn is_full(&self) -> bool {
        self.window.bytes >= MAX_WINDOW_BYTES
    }

    /// Empties the window, and returns its rows in the rewrite schema.
    pub(super) fn flush(&mut self) -> RowStream {
        let window = std::mem::take(&mut self.window);
        let mut tasks = Vec::new();
        for task in self.plan.tasks() {
            let Some(indices) = window.indices.get(&task.file.path) else { continue };
            let first = indices.keys().min().map(|position| compare_position(Op::GtEq, *position));
            let last = indices.keys().max().map(|position| compare_position(Op::LtEq, *position));
            tasks.push(ScanTask { residual: Predicate::and(first.into_iter().chain(last)), ..task.clone() });
        }
        let state = (self.plan.with_tasks(tasks).stream(), window, self.merger.clone());
        let batches = stream::try_unfold(state, |(mut old_batches, mut window, merger)| async move {
            let Some(old_rows) = old_batches.try_next().await? else {
                return window.check_drained().map(|()| None);
            };
            let merged = match window.remove_matches(&old_rows)? {
                Some((new_rows, old_rows)) => Some(merger.merge(&new_rows, &old_rows)?),
                None => None,
            };
            Ok(Some((merged, (old_batches, window, merger))))
        });
        batches.try_filter_map(future::ok).boxed()
    }

    pub(super) fn take_warnings(&self) -> Vec<Warning> {
        self.conformer.take_warnings()
    }
}

impl Window {
    /// Returns the new and the old versions of the updated rows among `old_rows`, if there are any.
    fn remove_matches(&mut self, old_rows: &RecordBatch) -> Result<Option<(RecordBatch, RecordBatch)>> {
        let positions = old_rows.column(1).as_primitive::<Int64Type>();
        let mut old_indices = Vec::new();
        let mut new_indices = Vec::new();
        // `interleave` takes time for each batch that it is given, so it gets only those that have a match.
        let mut sources = Vec::new();
        let mut source_indices = HashMap::default();
        for (file, rows) in iter_file_runs(old_rows.column(0).as_string_view()) {
            let Some(indices) = self.indices.get_mut(file) else { continue };
            for old_row in rows {
                let Some((batch_index, new_row)) = indices.remove(&positions.value(old_row)) else {
                    continue;
                };
                let source_index = *source_indices.entry(batch_index).or_insert_with(|| {
                    sources.push(&self.batches[batch_index]);
                    sources.len() - 1
                });
                old_indices.push(old_row as u32);
                new_indices.push((source_index, new_row));
            }
        }
        if old_indices.is_empty() {
            return Ok(None);
        }
        let new_rows = interleave_record_batch(&sources, &new_indices)?;
        Ok(Some((new_rows, take_record_batch(old_rows, &UInt32Array::from(old_indices))?)))
    }

    /// Fails if a buffered row has no old version, since it would not be written.
    fn check_drained(&self) -> Result<()> {
        for (file, indices) in &self.indices {
            if let Some(position) = indices.keys().min() {
                return Err(Error::InvalidRowChange(format!(
                    "{file} has no live row at position {position}"
                )));
            }
        }
        Ok(())
    }
}

struct RowMerger {
    new_schema: Schema,
    /// The index in a batch of old rows of each column that contains a dropped field.
    old_indices: HashMap<FieldId, usize>,
    output_schema: Schema,
    arrow_schema: SchemaRef,
}

impl RowMerger {
    fn merge(&self, new_rows: &RecordBatch, old_rows: &RecordBatch) -> Result<RecordBatch> {
        let mut new_columns = self.new_schema.fields().iter().zip(new_rows.columns()).peekable();
        let mut columns: Vec<ArrayRef> = Vec::new();
        for field in self.output_schema.fields() {
            let new = new_columns.next_if(|(new_field, _)| new_field.id == field.id);
            let old = self.old_indices.get(&field.id).map(|index| old_rows.column(*index));
            match (new, old) {
                (Some((new_field, new)), Some(old)) => {
                    columns.push(merge_dropped_fields(new, &new_field.ty, old, &field.ty)?);
                }
                (Some((_, new)), None) => columns.push(new.clone()),
                (None, old) => columns.extend(old.cloned()),
            }
        }
        Ok(RecordBatch::try_new(self.arrow_schema.clone(), columns)?)
    }
}

fn compare_position(op: Op, position: i64) -> Predicate {
    let field_id = MetadataColumn::Pos.field().id;
    let operand = Operand { field_id, ty: Type::Long, variant: None, under_optional: false };
    LeafPredicate { operand, condition: Condition::Compare(op, Value::Long(position)) }.into()
}
