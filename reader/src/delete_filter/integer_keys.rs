//! The fast path for equality deletes on a single integer column, which is the common case.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use foldhash::HashMap;

use crate::bloom_filter::BloomFilter;
use firn_compute::internal::{as_i32_values, as_i64_values};

/// Maps each deleted key to the highest sequence number that deletes it.
#[derive(Default)]
pub(super) struct IntegerKeySet {
    sequence_numbers: HashMap<Option<i64>, i64>,
    bloom_filter: BloomFilter,
}

impl IntegerKeySet {
    pub(super) fn entry(&mut self, key: Option<i64>) -> &mut i64 {
        self.sequence_numbers.entry(key).or_insert(i64::MIN)
    }

    /// Must be called after the last [`Self::entry`] and before the first [`Self::get`].
    pub(super) fn build_bloom_filter(&mut self) {
        self.bloom_filter = BloomFilter::new(self.sequence_numbers.keys().map(|key| key.unwrap_or(0)));
    }

    #[inline]
    pub(super) fn get(&self, key: Option<i64>) -> Option<&i64> {
        if self.bloom_filter.may_contain(key.unwrap_or(0)) { self.sequence_numbers.get(&key) } else { None }
    }
}

/// A key column of 32-bit or 64-bit integers.
pub(super) struct IntegerKeys<'a> {
    pub(super) row_count: usize,
    nulls: Option<&'a NullBuffer>,
    /// Either `longs` or `ints` holds the keys, and the other is empty.
    longs: &'a [i64],
    ints: &'a [i32],
}

impl<'a> IntegerKeys<'a> {
    pub(super) fn try_new(columns: &'a [ArrayRef]) -> Option<Self> {
        let [column] = columns else { return None };
        let (longs, ints) = match as_i64_values(column) {
            Some(longs) => (longs, &[][..]),
            None => (&[][..], as_i32_values(column)?),
        };
        Some(Self { row_count: column.len(), nulls: column.nulls(), longs, ints })
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> Option<i64> {
        let key = self.longs.get(row).copied().unwrap_or_else(|| self.ints[row].into());
        self.nulls.is_none_or(|nulls| nulls.is_valid(row)).then_some(key)
    }
}
