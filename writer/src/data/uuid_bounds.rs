//! Omits UUID bounds that some engines would misinterpret.
//!
//! Parquet and the Iceberg spec order UUIDs as unsigned bytes, but Java compares them as signed numbers, for both
//! row group and file bounds. It would skip every row between `1000...` and `f000...`, so such bounds are omitted.
//! The page index keeps its bounds, since Java does not compare those as signed numbers.

use firn_spec::{ColumnMetrics, Schema, Type, uuid_sign_bits};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::Result;

fn is_uuid(schema: &Schema, field_id: i32) -> bool {
    schema.field(field_id).is_some_and(|field| field.ty == Type::Uuid)
}

fn is_order_dependent(lower: Option<&[u8]>, upper: Option<&[u8]>) -> bool {
    lower.and_then(uuid_sign_bits) != upper.and_then(uuid_sign_bits)
}

/// Removes the bounds of a chunk of UUIDs if Java would misread them.
pub(super) fn restrict_chunk_bounds(schema: &Schema, chunk: &mut ColumnChunkMetaData) -> Result<()> {
    let Some(statistics @ Statistics::FixedLenByteArray(_)) = chunk.statistics() else { return Ok(()) };
    let leaf = chunk.column_descr().self_type().get_basic_info();
    if leaf.has_id()
        && is_uuid(schema, leaf.id())
        && is_order_dependent(statistics.min_bytes_opt(), statistics.max_bytes_opt())
    {
        let counts = ValueStatistics::new(None, None, None, statistics.null_count_opt(), false);
        *chunk =
            chunk.clone().into_builder().set_statistics(Statistics::FixedLenByteArray(counts)).build()?;
    }
    Ok(())
}

/// Removes a file's bounds of the UUID columns for which Java would misread them.
pub(super) fn restrict_file_bounds(schema: &Schema, metrics: &mut [ColumnMetrics]) {
    for column in metrics.iter_mut().filter(|column| is_uuid(schema, column.field_id)) {
        if is_order_dependent(column.lower_bound.as_deref(), column.upper_bound.as_deref()) {
            column.lower_bound = None;
            column.upper_bound = None;
        }
    }
}
