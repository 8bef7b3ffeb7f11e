//! Builds the dictionary of a column chunk, and aborts early if it would not reduce the size.

use std::hash::Hash;

use arrow::array::LargeBinaryArray;
use foldhash::HashMap;

use super::plain::{Number, compute_key_range, write_bytes, write_numbers};

pub(super) struct Dictionary {
    /// The distinct values, in the plain encoding.
    pub(super) page: Vec<u8>,
    pub(super) entry_count: usize,
    /// The dictionary index of each value.
    pub(super) indices: Vec<u32>,
}

/// With more entries than this, the indices cost more bytes than the dictionary saves.
fn max_entry_count(value_count: usize) -> usize {
    (value_count / 2).min(1 << 30)
}

pub(super) fn from_numbers<T: Number>(values: &[T], max_bytes: usize) -> Option<Dictionary> {
    let max_entries = max_entry_count(values.len()).min(max_bytes / size_of::<T>());
    let (min_key, max_key, nan_count) = compute_key_range(values);
    let (keys, indices) = if nan_count == 0 && max_key.abs_diff(min_key) < 4 * values.len() as u64 {
        build_with_lookup_table(values, min_key, max_key, max_entries)?
    } else {
        let mut keys = Vec::new();
        let add_entry = |row: usize| {
            keys.push(values[row].key());
            true
        };
        let (_, indices) =
            build_with_hash_map(values.iter().map(|value| value.key()), max_entries, add_entry)?;
        (keys, indices)
    };
    let mut page = Vec::new();
    write_numbers(&keys.iter().map(|key| T::from_key(*key)).collect::<Vec<_>>(), &mut page);
    Some(Dictionary { page, entry_count: keys.len(), indices })
}

pub(super) fn from_bytes(values: &[&[u8]], max_bytes: usize) -> Option<Dictionary> {
    let mut page = Vec::new();
    let add_entry = |row: usize| {
        write_bytes(values[row], &mut page);
        page.len() <= max_bytes
    };
    let max_entries = max_entry_count(values.len());
    let (entry_count, indices) = match values.iter().all(|value| value.len() < size_of::<u128>()) {
        true => build_with_hash_map(values.iter().map(|value| short_key(value)), max_entries, add_entry)?,
        false => build_with_hash_map(values.iter().copied(), max_entries, add_entry)?,
    };
    Some(Dictionary { page, entry_count, indices })
}

/// Packs up to 15 bytes and their length into two integers, which compare without dereferencing `value`.
#[inline(always)]
fn short_key(value: &[u8]) -> (u64, u64) {
    let length = value.len() as u64;
    if let Some((first, last)) = value.first_chunk().zip(value.last_chunk()) {
        // The last word's lowest byte is also in the first word.
        return (u64::from_le_bytes(*first), u64::from_le_bytes(*last) & !0xFF | length);
    }
    let bytes = match value.first_chunk().zip(value.last_chunk()) {
        Some((first, last)) => {
            u64::from(u32::from_le_bytes(*first)) << 32 | u64::from(u32::from_le_bytes(*last))
        }
        None => value.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    };
    (bytes, length)
}

/// Includes only `used_codes`, since readers use a dictionary to prune the chunk.
pub(super) fn from_codes(
    codes: &[u8],
    mut used_codes: Vec<usize>,
    entries: &LargeBinaryArray,
    max_bytes: usize,
) -> Option<Dictionary> {
    used_codes.sort_unstable_by_key(|code| entries.value(*code));
    let mut page = Vec::new();
    let mut index_of = [0; 256];
    for (index, code) in (0..).zip(&used_codes) {
        index_of[*code] = index;
        write_bytes(entries.value(*code), &mut page);
    }
    if page.len() > max_bytes || used_codes.len() > max_entry_count(codes.len()) {
        return None;
    }
    let indices = codes.iter().map(|code| index_of[usize::from(*code)]).collect();
    Some(Dictionary { page, entry_count: used_codes.len(), indices })
}

/// Avoids hashing for a dense key range, with one table slot for each key from `min_key` to `max_key`.
fn build_with_lookup_table<T: Number>(
    values: &[T],
    min_key: i64,
    max_key: i64,
    max_entries: usize,
) -> Option<(Vec<i64>, Vec<u32>)> {
    let offset_of = |value: &T| value.key().wrapping_sub(min_key) as usize;
    let mut is_present = vec![false; max_key.abs_diff(min_key) as usize + 1];
    values.iter().for_each(|value| is_present[offset_of(value)] = true);
    let entry_count = is_present.iter().filter(|is_present| **is_present).count();
    if entry_count > max_entries {
        return None;
    }
    // Branch-free: always write the key, and advance only if it is present. `max_key` is present, so the index
    // stays in bounds.
    let mut keys = vec![0; entry_count];
    let mut next_index = 0;
    let assign_index = |(key, is_present): (i64, &bool)| {
        keys[next_index as usize] = key;
        next_index += u32::from(*is_present);
        next_index - u32::from(*is_present)
    };
    let index_of: Vec<u32> = (min_key..=max_key).zip(&is_present).map(assign_index).collect();
    Some((keys, values.iter().map(|value| index_of[offset_of(value)]).collect()))
}

/// Returns the entry count and the index of each value. `add_entry` is called with the row of each new entry, and
/// returns false if the dictionary is full.
fn build_with_hash_map<K: Hash + Eq>(
    values: impl ExactSizeIterator<Item = K>,
    max_entries: usize,
    mut add_entry: impl FnMut(usize) -> bool,
) -> Option<(usize, Vec<u32>)> {
    const SAMPLE_SIZE: usize = 2048;
    let mut index_of = HashMap::with_capacity_and_hasher(values.len().min(SAMPLE_SIZE), Default::default());
    let mut indices = Vec::with_capacity(values.len());
    for (row, value) in values.enumerate() {
        let next_index = index_of.len();
        match index_of.get(&value) {
            Some(index) => indices.push(*index),
            None if next_index == max_entries || !add_entry(row) => return None,
            None => {
                index_of.insert(value, next_index as u32);
                indices.push(next_index as u32);
            }
        }
        if indices.len() == SAMPLE_SIZE && predicts_overflow(&indices, index_of.len(), max_entries) {
            return None;
        }
    }
    Some((index_of.len(), indices))
}

/// Whether the indices of the first values predict more than `max_entries` entries.
fn predicts_overflow(sample: &[u32], entry_count: usize, max_entries: usize) -> bool {
    // Values that never recur, such as ordered keys and timestamps, are assumed to keep their rate of new entries.
    let is_monotonic = sample.is_sorted() && entry_count > max_entry_count(sample.len());
    // By the birthday problem, n draws from d values repeat about n² / 2d times.
    let estimated_distinct = sample.len().pow(2) / (2 * (sample.len() - entry_count) + 1);
    is_monotonic || estimated_distinct > max_entries.max(8 * sample.len())
}
