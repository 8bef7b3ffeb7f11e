//! Exports rows as a standalone Parquet file.

use std::pin::pin;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field as ArrowField, FieldRef, IntervalUnit, Schema as ArrowSchema};
use firn_spec::arrow::{type_from_arrow, type_to_arrow};
use firn_spec::{Field, Schema, Type};
use futures::future::try_join_all;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use parquet::arrow::add_encoded_arrow_schema_to_metadata;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterPropertiesPtr;

use super::DataError;
use super::buffer::{BufferedRows, GroupLimits, PackedBatch, Packer};
use super::encode::{FileEncoder, ParquetSchema};
use super::writer_properties::default_parquet_properties;
use crate::scheduler::{TaskScheduler, worker_count};
use crate::{Error, Result};

const ROW_GROUP_LIMITS: GroupLimits = GroupLimits { rows: 1 << 17, bytes: 16 << 20 };

/// Encodes `batches` in order as one zstd-compressed Parquet file, and passes its bytes to `write`. Encoding runs
/// in parallel on the current Tokio runtime.
///
/// The file has the types and field IDs of `schema`. String and binary columns may have any Arrow layout.
///
/// # Errors
/// If Parquet cannot represent a column's type, or `batches` or `write` fails.
pub async fn export_parquet<E: From<Error>>(
    schema: &ArrowSchema,
    batches: impl Stream<Item = Result<RecordBatch, E>>,
    mut write: impl FnMut(Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    let context = Arc::new(ExportContext::new(schema)?);
    let scheduler = TaskScheduler::new();
    let mut file = FileEncoder::new(&context.schema_in_file, &context.properties)?;
    let pack = |batch| {
        let context = context.clone();
        let packed = scheduler.spawn(move || context.pack(&batch));
        async { Ok(packed.await?) }
    };
    let packed = batches.try_filter(|batch| std::future::ready(batch.num_rows() > 0)).map_ok(pack);
    let packed = pin!(packed.try_buffered(2 * worker_count()).fuse());
    let groups = stream::try_unfold(packed, |mut packed| async {
        let mut rows = BufferedRows::default();
        while !rows.is_full(ROW_GROUP_LIMITS)
            && let Some(batch) = packed.try_next().await?
        {
            rows.push(&batch, 0..batch.len());
        }
        Ok::<_, E>(if rows.is_empty() { None } else { Some((Arc::new(rows), packed)) })
    });
    let encode = |rows: Arc<BufferedRows>| {
        let spawn_column = |column_index| {
            let context = context.clone();
            let rows = rows.clone();
            scheduler.spawn(move || {
                context.schema_in_file.encode(column_index, &context.packer, &rows, &context.properties)
            })
        };
        let columns = try_join_all((0..context.fields.len()).map(spawn_column));
        async { Ok(columns.await?) }
    };
    let mut groups = pin!(groups.map_ok(encode).try_buffered(2));
    while let Some(columns) = groups.try_next().await? {
        write(file.append(columns.into_iter().flatten().collect())?)?;
    }
    write(file.finish()?.0)
}

struct ExportContext {
    /// A column that is passed to the parquet crate unconverted has the type `unknown` here.
    fields: Vec<Field>,
    schema_in_file: Arc<ParquetSchema>,
    packer: Packer,
    properties: WriterPropertiesPtr,
}

impl ExportContext {
    fn new(schema: &ArrowSchema) -> Result<Self> {
        if schema.fields().is_empty() {
            return Err(DataError::NothingToStore.into());
        }
        let has_interval = |column: &&FieldRef| {
            let column_schema = ArrowSchema::new([FieldRef::clone(column)]);
            let interval = DataType::Interval(IntervalUnit::MonthDayNano);
            column_schema.flattened_fields().iter().any(|field| *field.data_type() == interval)
        };
        if let Some(column) = schema.fields().iter().find(has_interval) {
            return Err(DataError::Interval(column.name().as_str().into()).into());
        }
        let fields: Vec<_> = schema.fields().iter().map(|field| to_iceberg_field(field)).collect();
        let mut properties =
            default_parquet_properties().set_compression(Compression::ZSTD(ZstdLevel::default())).build();
        add_encoded_arrow_schema_to_metadata(schema, &mut properties);
        Ok(Self {
            schema_in_file: ParquetSchema::from_arrow(&fields, schema)?,
            packer: Packer::new(&Schema::new(fields.clone())),
            properties: Arc::new(properties),
            fields,
        })
    }

    fn pack(&self, batch: &RecordBatch) -> Result<Arc<PackedBatch>> {
        let conform = |(field, array): (&Field, &ArrayRef)| match &field.ty {
            Type::Unknown => Ok(array.clone()),
            ty => cast(array, &type_to_arrow(ty)),
        };
        let arrays = self.fields.iter().zip(batch.columns()).map(conform).collect::<Result<Vec<_>, _>>()?;
        let arrays = self.packer.pack(&arrays, None)?;
        let bytes = arrays.iter().map(|array| array.get_array_memory_size()).sum();
        Ok(Arc::new(PackedBatch::with_size(arrays, bytes)))
    }
}

fn to_iceberg_field(arrow: &ArrowField) -> Field {
    let has_same_layout = |ty: &Type| {
        matches!(ty, Type::String | Type::Binary)
            || ty.is_ordered() && type_to_arrow(ty) == *arrow.data_type()
    };
    let ty = type_from_arrow(arrow).ok().filter(has_same_layout).unwrap_or(Type::Unknown);
    Field { required: !arrow.is_nullable(), ..Field::optional(0, arrow.name(), ty) }
}
