//! Reads one Parquet file: the footer, then the row groups and pages that may match the filter.

mod batch_reader;
mod decoder;
mod footer;
mod input_file;
mod page_header;
mod page_reader;
mod pruning;
mod row_group_split;
mod selection;
mod split_decoder;
mod statistics;
mod thrift;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use firn_io::{Storage, StoredTable};
use firn_spec::{DataFile, FieldId, FileFormat, Predicate, TableProperties};
use parquet::file::metadata::ParquetMetaData;

use self::footer::SchemaCache;
use self::input_file::InputFile;
pub(crate) use self::input_file::{REMOTE_TAIL_BYTES, read_file_bytes};
pub(crate) use self::row_group_split::RowGroupSplit;
pub(crate) use self::split_decoder::{DecodeStep, SplitDecoder};
use crate::delete_filter::DeleteFilter;
use crate::filter::RowFilter;
use crate::metrics::{SharedMetrics, lock};
use crate::projection::{FileColumn, FileProjection};
use crate::{Error, Result, ScanRecipe, ScanTask};

/// Opens the files of one scan, and holds the state that they share.
pub(crate) struct FileReader {
    pub(crate) storage: Storage,
    pub(crate) recipe: ScanRecipe,
    pub(crate) schema: SchemaRef,
    pub(crate) metrics: SharedMetrics,
    schema_cache: SchemaCache,
    /// The most recently prepared row filter. Most files have the same residual, which may hold thousands of literals.
    filter: Mutex<Option<(Predicate, Arc<RowFilter>)>>,
}

/// A file whose footer has been read.
pub(crate) struct OpenFile {
    reader: Arc<FileReader>,
    task: ScanTask,
    input: InputFile,
    footer: ParquetMetaData,
    pub(crate) projection: Arc<FileProjection>,
    pub(crate) deletes: DeleteFilter,
    /// The span in which the file was opened. Fetching and decoding re-enter it, on whichever thread they run.
    span: tracing::Span,
}

impl FileReader {
    pub(crate) fn new(storage: Storage, recipe: ScanRecipe, metrics: SharedMetrics) -> Self {
        let schema = recipe.output_schema();
        Self {
            storage,
            schema,
            recipe,
            metrics,
            schema_cache: SchemaCache::default(),
            filter: Mutex::default(),
        }
    }

    fn get_row_filter(&self, predicate: &Predicate) -> Result<Arc<RowFilter>> {
        match &mut *lock(&self.filter) {
            Some((cached, filter)) if cached == predicate => Ok(filter.clone()),
            last => Ok(last.insert((predicate.clone(), RowFilter::new(predicate)?.into())).1.clone()),
        }
    }

    pub(crate) async fn open(self: &Arc<Self>, task: ScanTask) -> Result<OpenFile> {
        check_readable(&task.file, FileFormat::Parquet)?;
        let input = InputFile::open(&self.storage, &task.file).await?;
        let bytes = footer::fetch(&input, &self.storage, &task.file.path).await?;
        let (projection, footer) =
            catch_decoder_panic(|| self.schema_cache.parse(&bytes, &self.recipe, &task))?;
        Ok(OpenFile {
            reader: self.clone(),
            task,
            input,
            footer,
            projection,
            deletes: DeleteFilter::default(),
            span: tracing::Span::current(),
        })
    }
}

impl OpenFile {
    /// Decodes the file on the current task, and passes each batch to `visit`.
    pub(crate) async fn for_each_batch(self, mut visit: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        for split in self.into_splits(1).await? {
            let mut decoder = SplitDecoder::new(split.fetch().await?)?;
            loop {
                match decoder.step()? {
                    DecodeStep::Batch(batch) => visit(batch)?,
                    DecodeStep::Pending => {}
                    DecodeStep::Done => break,
                }
            }
        }
        Ok(())
    }
}

pub(crate) fn check_readable(file: &DataFile, format: FileFormat) -> Result<()> {
    match (file.format, &file.key_metadata) {
        (_, Some(key)) if !key.is_empty() => Err(Error::Encrypted),
        (other, _) if other != format => Err(Error::UnsupportedFormat(other)),
        _ => Ok(()),
    }
}

/// Converts a panic in `decode` to an error. The parquet crate trusts some counts and offsets in a file, and panics if
/// they are corrupt.
fn catch_decoder_panic<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|panic| {
        let reason =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::Corrupt(reason.unwrap_or("the Parquet decoder panicked").into()))
    })
}

/// Reads the field IDs that [`read_file_fields`] returns.
///
/// # Errors
/// As [`read_file_fields`].
pub async fn read_file_field_ids(table: &StoredTable, file: &DataFile) -> Result<Vec<FieldId>> {
    Ok(read_file_fields(table, file).await?.into_iter().map(|(id, _)| id).collect())
}

/// Reads the footer of `file`, and returns the field ID and Arrow type of each column at any depth, sorted by ID.
///
/// # Errors
/// If the file is missing, corrupt, encrypted or not Parquet.
pub async fn read_file_fields(table: &StoredTable, file: &DataFile) -> Result<Vec<(FieldId, DataType)>> {
    fn push_fields(columns: &[FileColumn], fields: &mut Vec<(FieldId, DataType)>) {
        for column in columns {
            fields.extend(column.id.map(|id| (id, column.field.data_type().clone())));
            push_fields(&column.children, fields);
        }
    }
    let name_mapping = table.metadata.properties().get(TableProperties::NAME_MAPPING).cloned();
    let recipe = ScanRecipe { name_mapping, ..ScanRecipe::default() };
    let reader = Arc::new(FileReader::new(table.storage.clone(), recipe, SharedMetrics::default()));
    let task = ScanTask { file: file.clone(), ..ScanTask::default() };
    let open_file = reader.open(task).await.map_err(|error| error.in_file(&file.path))?;
    let mut fields = Vec::new();
    push_fields(&open_file.projection.file_schema.columns, &mut fields);
    fields.sort_by_key(|(id, _)| *id);
    Ok(fields)
}
