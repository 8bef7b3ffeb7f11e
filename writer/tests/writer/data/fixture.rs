//! A table's metadata over a temporary directory, and helpers that inspect its files.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow::compute::concat_batches;
use arrow::datatypes::Field as ArrowField;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use firn_io::Storage;
use firn_spec::arrow::schema_to_arrow;
use firn_spec::sql::{Parser, parse_path, parse_type};
use firn_spec::{
    ColumnMetrics, DataFile, Field, NullOrder, PartitionField, Schema, SortDirection, SortField,
    TableDefinition, TableMetadata, Transform, assign_fresh_ids,
};
use firn_writer::Result;
use firn_writer::conform::{ConformError, convert};
use firn_writer::data::{WriteOptions, write_data_files};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use tempfile::TempDir;

/// Columns as CREATE TABLE lists them.
pub(super) fn schema(columns: &str) -> Schema {
    let mut fields = Parser::parse_all(columns, |parser| parser.comma_separated(Parser::column)).unwrap();
    assign_fresh_ids(&mut fields, &mut 0);
    Schema::new(fields)
}

pub(super) fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

pub(super) fn text(values: &[&str]) -> ArrayRef {
    array(values.iter().map(|value| (*value != "NULL").then_some(*value)).collect::<StringArray>())
}

pub(super) fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, values)| (name, values, true))).unwrap()
}

pub(super) fn format_values(array: &dyn Array) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let formatter = ArrayFormatter::try_new(array, &options).unwrap();
    (0..array.len()).map(|row| formatter.value(row).to_string()).collect()
}

/// Converts to a column named `c`, of a type in SQL.
pub(super) fn convert_to_strings(values: &ArrayRef, ty: &str) -> Result<Vec<String>, ConformError> {
    let mut column = [Field::optional(0, "c", parse_type(ty).unwrap())];
    assign_fresh_ids(&mut column, &mut 0);
    let from = ArrowField::new("c", values.data_type().clone(), true);
    let result = convert(values, &from, &column[0])?;
    result.to_data().validate_full().unwrap();
    Ok(format_values(&result))
}

pub(super) struct Table {
    pub(super) directory: TempDir,
    pub(super) definition: TableDefinition,
    pub(super) options: WriteOptions,
}

impl Table {
    pub(super) fn new(columns: &str) -> Self {
        let definition = TableDefinition::new(schema(columns));
        Self { directory: TempDir::new().unwrap(), definition, options: WriteOptions::default() }
    }

    pub(super) fn id(&self, column: &str) -> i32 {
        self.definition.schema.resolve(&parse_path(column).unwrap()).unwrap().id
    }

    pub(super) fn partitioned(mut self, column: &str, transform: Transform) -> Self {
        let name = format!("p{}", self.definition.spec.fields.len());
        self.definition.spec.fields.push(PartitionField::new(self.id(column), 0, name, transform));
        self
    }

    pub(super) fn sorted(
        mut self,
        column: &str,
        transform: Transform,
        direction: SortDirection,
        nulls: NullOrder,
    ) -> Self {
        self.definition.sort_order.fields.push(SortField::new(self.id(column), transform, direction, nulls));
        self
    }

    pub(super) fn with(mut self, key: &str, value: &str) -> Self {
        self.definition.properties.insert(key.into(), value.into());
        self
    }

    pub(super) fn with_budget(mut self, bytes: usize) -> Self {
        self.options.memory_budget = bytes;
        self
    }

    pub(super) fn metadata(&self) -> TableMetadata {
        TableMetadata::create(self.directory.path().to_str().unwrap(), &self.definition).unwrap()
    }

    pub(super) async fn try_write(
        &self,
        batches: impl IntoIterator<Item = RecordBatch>,
    ) -> Result<Vec<DataFile>> {
        let batches = futures::stream::iter(batches.into_iter().map(Ok).collect::<Vec<_>>());
        write_data_files(&Storage::default(), &self.metadata(), batches, &self.options).await
    }

    pub(super) async fn write(&self, batches: impl IntoIterator<Item = RecordBatch>) -> Vec<DataFile> {
        self.try_write(batches).await.unwrap()
    }

    pub(super) async fn write_one(&self, batch: RecordBatch) -> DataFile {
        let [file] = self.write([batch]).await.try_into().unwrap();
        file
    }

    /// The rows of some files, in the table's Arrow schema.
    pub(super) fn read(&self, files: &[DataFile]) -> RecordBatch {
        let schema = Arc::new(schema_to_arrow(&self.definition.schema));
        let options = ArrowReaderOptions::new().with_schema(schema.clone());
        let batches: Vec<_> = files.iter().flat_map(|file| read_with(file, options.clone())).collect();
        concat_batches(&schema, &batches).unwrap()
    }

    pub(super) fn metrics<'f>(&self, file: &'f DataFile, column: &str) -> &'f ColumnMetrics {
        file.metrics_of(self.id(column)).unwrap()
    }

    pub(super) fn files_on_disk(&self) -> Vec<PathBuf> {
        fn below(path: &Path) -> Vec<PathBuf> {
            match path.read_dir() {
                Ok(entries) => entries.flatten().flat_map(|entry| below(&entry.path())).collect(),
                Err(_) => vec![path.into()],
            }
        }
        below(self.directory.path())
    }
}

/// Finds pages through the offset index, so that it is checked too.
pub(super) fn read_with(file: &DataFile, options: ArrowReaderOptions) -> Vec<RecordBatch> {
    let options = options.with_page_index_policy(PageIndexPolicy::Optional);
    let reader =
        ParquetRecordBatchReaderBuilder::try_new_with_options(File::open(&file.path).unwrap(), options);
    reader.unwrap().build().unwrap().map(Result::unwrap).collect()
}

pub(super) fn footer(file: &DataFile) -> ParquetMetaData {
    let reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional);
    reader.parse_and_finish(&File::open(&file.path).unwrap()).unwrap()
}
