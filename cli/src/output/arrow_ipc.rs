//! Output in the Arrow IPC stream and file formats.

use std::pin::pin;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use arrow::ipc::writer::{FileWriter, StreamWriter};
use futures::{Stream, TryStreamExt};

use super::sink::Sink;
use crate::error::CliError;

/// Writes `batches`, which must have no view arrays: see [`cast_from_views`].
pub(super) async fn write_ipc(
    schema: &Schema,
    batches: impl Stream<Item = Result<RecordBatch, CliError>>,
    is_file_format: bool,
    sink: &mut Sink,
) -> Result<(), CliError> {
    let mut batches = pin!(batches);
    // The two writers have the same methods, but no common trait.
    macro_rules! write_with {
        ($writer:ident) => {{
            let mut writer = $writer::try_new(Vec::new(), schema)?;
            while let Some(batch) = batches.try_next().await? {
                writer.write(&batch)?;
                sink.write(writer.get_ref())?;
                writer.get_mut().clear();
            }
            sink.write(&writer.into_inner()?)
        }};
    }
    if is_file_format { write_with!(FileWriter) } else { write_with!(StreamWriter) }
}

/// Returns `schema` with `Utf8` and `Binary` instead of view types. Many readers do not support views, and the
/// buffers of a view array can contain the values of rows that were filtered out.
pub(super) fn replace_view_types(schema: &Schema) -> SchemaRef {
    Arc::new(Schema::new(schema.fields().iter().map(replace_field_view_types).collect::<Fields>()))
}

/// Casts `batch` to `schema`, which is the result of [`replace_view_types`].
pub(super) fn cast_from_views(batch: &RecordBatch, schema: SchemaRef) -> Result<RecordBatch, CliError> {
    let columns =
        batch.columns().iter().zip(schema.fields()).map(|(array, field)| cast(array, field.data_type()));
    let columns = columns.collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

fn replace_field_view_types(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(replace_field_view_types).collect()),
        DataType::List(element) => DataType::List(replace_field_view_types(element)),
        DataType::Map(entries, is_sorted) => DataType::Map(replace_field_view_types(entries), *is_sorted),
        _ => return field.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}
