//! A table provider over a list of records, which builds only the projected columns.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::TableType;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;
use firn_spec::arrow::value_field;
use firn_spec::{Field, Type};

use crate::array_builder::{self, Cell};

const ROWS_PER_BATCH: usize = 1024;

type CellReader<T> = Box<dyn Fn(&T) -> Cell + Send + Sync>;

pub(super) struct RecordTable<T> {
    records: Vec<T>,
    columns: Vec<(Field, CellReader<T>)>,
}

impl<T: Send + Sync + 'static> RecordTable<T> {
    pub(super) fn new(records: Vec<T>) -> Self {
        Self { records, columns: Vec::new() }
    }

    /// Adds a column, unless it is a struct with no fields.
    pub(super) fn column<C: Into<Cell>>(
        mut self,
        name: &str,
        ty: Type,
        read: impl Fn(&T) -> C + Send + Sync + 'static,
    ) -> Self {
        if ty != Type::Struct(vec![]) {
            self.columns.push((Field::optional(0, name, ty), Box::new(move |record| read(record).into())));
        }
        self
    }

    /// Adds a `timestamptz` column. `read` returns milliseconds since the epoch.
    pub(super) fn timestamp_column(
        self,
        name: &str,
        read: impl Fn(&T) -> Option<i64> + Send + Sync + 'static,
    ) -> Self {
        self.column(name, Type::Timestamptz, move |record| read(record).map(|ms| ms.saturating_mul(1000)))
    }

    pub(super) fn finish(self) -> Arc<dyn TableProvider> {
        Arc::new(self)
    }
}

impl<T> Debug for RecordTable<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "RecordTable({} records)", self.records.len())
    }
}

#[async_trait]
impl<T: Send + Sync + 'static> TableProvider for RecordTable<T> {
    fn schema(&self) -> SchemaRef {
        let fields = self.columns.iter().map(|(field, _)| value_field(&field.name, &field.ty));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projection = projection.map_or_else(|| (0..self.columns.len()).collect(), <[usize]>::to_vec);
        let schema = Arc::new(self.schema().project(&projection)?);
        let batch = |records: &[T]| {
            let columns = projection.iter().map(|index| &self.columns[*index]);
            let arrays = columns.map(|(field, read)| {
                array_builder::build_array(records.iter().map(read).collect(), &field.ty, &[])
            });
            let options = RecordBatchOptions::new().with_row_count(Some(records.len()));
            RecordBatch::try_new_with_options(schema.clone(), arrays.collect::<Result<_, _>>()?, &options)
        };
        let records = &self.records[..self.records.len().min(limit.unwrap_or(usize::MAX))];
        let batches = records.chunks(ROWS_PER_BATCH).map(batch).collect::<Result<_, _>>()?;
        Ok(MemorySourceConfig::try_new_exec(&[batches], schema, None)?)
    }
}

pub(super) fn build_map_cell<K: Into<Cell>, V: Into<Cell>>(entries: impl Iterator<Item = (K, V)>) -> Cell {
    Cell::Nested(entries.flat_map(|(key, value)| [key.into(), value.into()]).collect())
}

/// Returns a list cell, or `None` if `items` is empty.
pub(super) fn build_list_cell<T: Into<Cell> + Copy>(items: &[T]) -> Option<Cell> {
    (!items.is_empty()).then(|| Cell::Nested(items.iter().map(|item| (*item).into()).collect()))
}
