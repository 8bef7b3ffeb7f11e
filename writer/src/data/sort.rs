//! Sorts rows by the table's sort order, using keys that compare as bytes.

use std::sync::Arc;

use arrow::array::{ArrayRef, LargeBinaryArray, RecordBatch};
use arrow::compute::SortOptions;
use arrow::row::{RowConverter, SortField};
use firn_compute::ColumnTransform;
use firn_spec::{NullOrder, Schema, SortDirection, SortOrder, Transform};

use super::partition::PartitionedRows;
use crate::Result;

pub(super) struct Sorter {
    pub(super) order_id: i32,
    fields: Vec<(ColumnTransform, SortOptions)>,
}

impl Sorter {
    /// Returns `None` if the order has no effective field. A sort order is advisory, so one with an unknown
    /// transform is ignored, and the files are recorded as unsorted.
    pub(super) fn new(order: &SortOrder, schema: &Schema) -> Result<Option<Self>> {
        if order.fields.iter().any(|field| matches!(field.transform, Transform::Unknown(_))) {
            return Ok(None);
        }
        order.validate(schema)?;
        let fields = order.fields.iter().filter_map(|field| {
            let descending = field.direction == SortDirection::Desc;
            let options = SortOptions::new(descending, field.null_order == NullOrder::NullsFirst);
            Some((ColumnTransform::new(&field.transform, field.source_id, schema)?, options))
        });
        let fields: Vec<_> = fields.collect();
        Ok((!fields.is_empty()).then_some(Self { order_id: order.order_id, fields }))
    }

    /// Sorts the row indices of each partition in `partitioned`, and returns the sort keys in the new order.
    pub(super) fn sort(&self, batch: &RecordBatch, partitioned: &mut PartitionedRows) -> Result<ArrayRef> {
        let columns = self
            .fields
            .iter()
            .map(|(field, _)| field.keys(batch))
            .collect::<firn_compute::Result<Vec<_>>>()?;
        let sort_field = |(column, (_, options)): (&ArrayRef, &(ColumnTransform, SortOptions))| {
            SortField::new_with_options(column.data_type().clone(), *options)
        };
        let converter = RowConverter::new(columns.iter().zip(&self.fields).map(sort_field).collect())?;
        let keys = converter.convert_columns(&columns)?;
        let key = |row: u32| keys.row(row as usize).data();

        let order = partitioned.order.get_or_insert_with(|| (0..batch.num_rows() as u32).collect());
        let mut entries: Vec<_> = order.iter().map(|row| (key_prefix(key(*row)), *row)).collect();
        for (_, range) in &partitioned.ranges {
            let partition_entries = &mut entries[range.clone()];
            partition_entries.sort_unstable();
            for tied in partition_entries.chunk_by_mut(|left, right| left.0 == right.0) {
                if tied.len() > 1 && key(tied[0].1).len() > PREFIX_BYTES {
                    tied.sort_unstable_by_key(|(_, row)| (key(*row), *row));
                }
            }
        }
        *order = entries.into_iter().map(|(_, row)| row).collect();
        Ok(Arc::new(LargeBinaryArray::from_iter_values(order.iter().map(|row| key(*row)))))
    }
}

pub(super) const PREFIX_BYTES: usize = size_of::<u128>();

/// The first bytes of `key` as an integer, which decides most comparisons. No key is a prefix of another, so zero
/// padding does not change the order.
pub(super) fn key_prefix(key: &[u8]) -> u128 {
    let mut prefix = [0; PREFIX_BYTES];
    let length = key.len().min(PREFIX_BYTES);
    prefix[..length].copy_from_slice(&key[..length]);
    u128::from_be_bytes(prefix)
}
