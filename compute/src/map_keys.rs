//! Finds and removes duplicate keys in map arrays.

use std::hash::Hash;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, MapArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::filter;
use arrow::datatypes::ArrowNativeType;
use arrow::error::ArrowError;
use arrow::row::{RowConverter, SortField};
use foldhash::HashMap;

use crate::scalar::as_i32_values;

/// Comparing this many keys with each other takes less time than hashing them.
const MAX_PAIRWISE_KEYS: usize = 8;

/// Two entries of one map that have the same key, by their indices among all entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DuplicateKey {
    /// The last entry with that key before `later`.
    pub earlier: usize,
    /// The entry that repeats the key.
    pub later: usize,
}

/// Every repetition of a key within the maps that `offsets` delimit in `keys`, in the order of the later entries.
///
/// # Errors
/// If Arrow cannot compare keys of that type.
pub fn find_duplicate_keys(keys: &ArrayRef, offsets: &[i32]) -> Result<Vec<DuplicateKey>, ArrowError> {
    if let Some(strings) = keys.as_string_view_opt() {
        return Ok(find_duplicates(offsets, |entry| strings.value(entry)));
    }
    if let Some(numbers) = as_i32_values(keys) {
        return Ok(find_duplicates(offsets, |entry| numbers[entry]));
    }
    let converter = RowConverter::new(vec![SortField::new(keys.data_type().clone())])?;
    let rows = converter.convert_columns(std::slice::from_ref(keys))?;
    Ok(find_duplicates(offsets, |entry| rows.row(entry)))
}

fn find_duplicates<K: Hash + Eq>(offsets: &[i32], get_key: impl Fn(usize) -> K) -> Vec<DuplicateKey> {
    let mut duplicates = Vec::new();
    for map in offsets.windows(2) {
        let entries = map[0].as_usize()..map[1].as_usize();
        if entries.len() <= MAX_PAIRWISE_KEYS {
            for later in entries.clone().skip(1) {
                let key = get_key(later);
                let earlier = (entries.start..later).rfind(|earlier| get_key(*earlier) == key);
                duplicates.extend(earlier.map(|earlier| DuplicateKey { earlier, later }));
            }
        } else {
            let mut last_entries = HashMap::with_capacity_and_hasher(entries.len(), Default::default());
            for later in entries {
                let earlier = last_entries.insert(get_key(later), later);
                duplicates.extend(earlier.map(|earlier| DuplicateKey { earlier, later }));
            }
        }
    }
    duplicates
}

/// The maps with only the last entry of each key, which Parquet defines as the key's value.
pub fn keep_last_entries(maps: MapArray) -> Result<MapArray, ArrowError> {
    let duplicates = find_duplicate_keys(maps.keys(), maps.value_offsets())?;
    if duplicates.is_empty() {
        return Ok(maps);
    }
    let (field, offsets, entries, nulls, is_ordered) = maps.into_parts();
    let mut is_kept = vec![false; entries.len()];
    is_kept[offsets[0].as_usize()..offsets[offsets.len() - 1].as_usize()].fill(true);
    for duplicate in duplicates {
        is_kept[duplicate.earlier] = false;
    }
    let count_kept = |map: &[i32]| {
        is_kept[map[0].as_usize()..map[1].as_usize()].iter().filter(|is_kept| **is_kept).count()
    };
    let offsets = OffsetBuffer::from_lengths(offsets.windows(2).map(count_kept));
    let entries = filter(&entries, &BooleanArray::from(is_kept))?.as_struct().clone();
    MapArray::try_new(field, offsets, entries, nulls, is_ordered)
}
