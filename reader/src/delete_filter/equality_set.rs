//! The set of keys that a group of equality delete files deletes.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::row::RowConverter;
use foldhash::HashMap;

use super::integer_keys::{IntegerKeySet, IntegerKeys};
use crate::Result;

/// Maps each deleted key to the highest sequence number that deletes it. A null key matches null.
pub(crate) struct EqualityDeleteSet {
    /// The indices of the equality columns in `ScanRecipe::columns`.
    pub(super) columns: Vec<usize>,
    /// Single-integer keys, which need no row encoding.
    integers: IntegerKeySet,
    encoded: HashMap<Box<[u8]>, i64>,
    row_converter: RowConverter,
}

impl EqualityDeleteSet {
    pub(crate) fn new(columns: Vec<usize>, row_converter: RowConverter) -> Self {
        Self { columns, integers: IntegerKeySet::default(), encoded: HashMap::default(), row_converter }
    }

    pub(crate) fn insert(&mut self, columns: &[ArrayRef], sequence_number: i64) -> Result<()> {
        let update_max = |deleted_at: &mut i64| *deleted_at = sequence_number.max(*deleted_at);
        match IntegerKeys::try_new(columns) {
            Some(keys) => (0..keys.row_count).for_each(|row| update_max(self.integers.entry(keys.get(row)))),
            None => {
                for key in &self.row_converter.convert_columns(columns)? {
                    update_max(self.encoded.entry(key.data().into()).or_insert(i64::MIN));
                }
            }
        }
        Ok(())
    }

    /// Must be called after the last [`Self::insert`].
    pub(crate) fn finish_inserts(&mut self) {
        self.integers.build_bloom_filter();
    }

    /// Returns a mask of the rows whose key has no delete with a sequence number above the data's `sequence_number`.
    pub(super) fn find_live_rows(&self, columns: &[ArrayRef], sequence_number: i64) -> Result<BooleanBuffer> {
        let is_live =
            |deleted_at: Option<&i64>| deleted_at.is_none_or(|deleted_at| *deleted_at <= sequence_number);
        Ok(match IntegerKeys::try_new(columns) {
            Some(keys) => {
                BooleanBuffer::collect_bool(keys.row_count, |row| is_live(self.integers.get(keys.get(row))))
            }
            None => {
                let keys = self.row_converter.convert_columns(columns)?;
                BooleanBuffer::collect_bool(keys.num_rows(), |row| {
                    is_live(self.encoded.get(keys.row(row).data()))
                })
            }
        })
    }
}
