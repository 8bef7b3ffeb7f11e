//! Packs a run of columns that a query only passes through into one struct column. DataFusion looks up a column by
//! linear search, so planning `SELECT *` would otherwise be quadratic in the number of columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StructArray};
use arrow::compute::nullif;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use arrow::error::ArrowError;

const PACKED_METADATA_KEY: &str = "firn:bundle";

pub(super) fn create_packed_field(name: String, members: Fields) -> Field {
    Field::new_struct(name, members, false).with_metadata([(PACKED_METADATA_KEY, "")])
}

fn get_packed_members(field: &Field) -> Option<&Fields> {
    match field.data_type() {
        DataType::Struct(members) if field.metadata().contains_key(PACKED_METADATA_KEY) => Some(members),
        _ => None,
    }
}

/// Packs `columns`, which match [`unpack_schema`] of `schema`, into the columns of `schema`.
pub(super) fn pack_arrays(
    schema: &Schema,
    mut columns: impl Iterator<Item = ArrayRef>,
) -> Result<Vec<ArrayRef>, ArrowError> {
    let column = |field: &FieldRef| match get_packed_members(field) {
        Some(members) => {
            let packed =
                StructArray::try_new(members.clone(), columns.by_ref().take(members.len()).collect(), None);
            Some(packed.map(|packed| Arc::new(packed) as _))
        }
        None => columns.next().map(Ok),
    };
    schema.fields().iter().filter_map(column).collect()
}

/// Returns `schema` with each packed column replaced by its members.
pub(crate) fn unpack_schema(schema: &SchemaRef) -> SchemaRef {
    if schema.fields().iter().all(|field| get_packed_members(field).is_none()) {
        return schema.clone();
    }
    let columns = schema.fields().iter().flat_map(|field| match get_packed_members(field) {
        Some(members) if field.is_nullable() => {
            members.iter().map(|member| Arc::new(member.as_ref().clone().with_nullable(true))).collect()
        }
        Some(members) => members.to_vec(),
        None => vec![field.clone()],
    });
    Arc::new(Schema::new(columns.collect::<Fields>()))
}

/// Unpacks `batch` to `schema`, which comes from [`unpack_schema`].
pub(crate) fn unpack_batch(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let mut columns = Vec::with_capacity(schema.fields().len());
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let Some(packed) = get_packed_members(field).and(column.as_struct_opt()) else {
            columns.push(column.clone());
            continue;
        };
        // An outer join can make a packed column null.
        let is_null = packed.nulls().map(|nulls| BooleanArray::from(!nulls.inner()));
        for member in packed.columns() {
            columns.push(match &is_null {
                Some(is_null) if !member.data_type().is_null() => nullif(member, is_null)?,
                _ => member.clone(),
            });
        }
    }
    RecordBatch::try_new(schema.clone(), columns)
}
