//! Reads and writes a variant's `metadata`: the dictionary of keys that objects reference by field ID.

use std::ops::Range;

use super::{DUPLICATE_KEY, DecodeError, ObjectField, TRUNCATED, UintSlice, compute_byte_width, write_uint};

const VERSION: u8 = 1;
const SORTED: u8 = 1 << 4;

/// The key dictionary of one variant value.
#[derive(Debug, Clone, Copy)]
pub struct VariantMetadata<'a> {
    count: usize,
    offsets: UintSlice<'a>,
    text: &'a [u8],
    size: usize,
}

impl<'a> VariantMetadata<'a> {
    /// Reads the metadata at the start of `bytes`.
    ///
    /// # Errors
    /// If it is truncated, or its version is not 1.
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let (header, mut remaining) = bytes.split_first().ok_or(DecodeError("the metadata is empty"))?;
        if header & 0x0f != VERSION {
            return Err(DecodeError("unsupported metadata version, expected 1"));
        }
        let width = (header >> 6) + 1;
        let count = UintSlice::take(&mut remaining, 1, width)?.get(0);
        if count == 0 && remaining.is_empty() {
            // The examples in the shredding spec omit the single offset of an empty dictionary.
            return Ok(Self {
                count,
                offsets: UintSlice::take(&mut remaining, 0, width)?,
                text: remaining,
                size: bytes.len(),
            });
        }
        let offsets = UintSlice::take(&mut remaining, count.saturating_add(1), width)?;
        let text = remaining.split_off(..offsets.get(count)).ok_or(TRUNCATED)?;
        Ok(Self { count, offsets, text, size: bytes.len() - remaining.len() })
    }

    /// Validates every key, and returns whether `bytes`, which `self` was read from, conform strictly to the spec.
    pub(crate) fn check(&self, bytes: &[u8]) -> Result<bool, DecodeError> {
        let mut previous = None;
        let mut is_sorted = true;
        for id in 0..self.count {
            let key = Some(self.key(id)?);
            is_sorted &= std::mem::replace(&mut previous, key) < key;
        }
        let starts_at_zero = !self.offsets.bytes.is_empty() && self.offsets.get(0) == 0;
        Ok(starts_at_zero && self.size == bytes.len() && (is_sorted || bytes[0] & SORTED == 0))
    }

    /// The number of keys.
    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// The encoded size in bytes.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// Returns the key with this `id`, without UTF-8 validation.
    ///
    /// # Errors
    /// If `id` or the key's offsets are out of range.
    #[inline]
    pub fn key_bytes(&self, id: usize) -> Result<&'a [u8], DecodeError> {
        if id >= self.count {
            return Err(DecodeError("an object has a field ID that is not in the metadata"));
        }
        self.text.get(self.offsets.get(id)..self.offsets.get(id + 1)).ok_or(TRUNCATED)
    }

    /// Returns the key with this `id`.
    ///
    /// # Errors
    /// As [`Self::key_bytes`], or if the key is not UTF-8.
    pub fn key(&self, id: usize) -> Result<&'a str, DecodeError> {
        str::from_utf8(self.key_bytes(id)?).map_err(|_| DecodeError("a key is not UTF-8"))
    }
}

/// Builds the metadata of one value at a time, reusing its allocations.
#[derive(Debug, Default)]
pub(crate) struct VariantMetadataBuilder {
    text: Vec<u8>,
    keys: Vec<DictionaryKey>,
    ids: hashbrown::HashTable<usize>,
    hasher: foldhash::fast::RandomState,
}

#[derive(Debug)]
struct DictionaryKey {
    range: Range<usize>,
    /// The first eight bytes, which decide most comparisons.
    prefix: u64,
}

impl VariantMetadataBuilder {
    /// Returns the ID of `key`, inserting it if it is new.
    pub(crate) fn get_or_insert(&mut self, key: &[u8]) -> usize {
        use std::hash::BuildHasher;
        let Self { text, keys, ids, hasher } = self;
        let get_key = |id: &usize| &text[keys[*id].range.clone()];
        let entry =
            ids.entry(hasher.hash_one(key), |id| get_key(id) == key, |id| hasher.hash_one(get_key(id)));
        let id = *entry.or_insert(keys.len()).get();
        if id == keys.len() {
            let prefix = key
                .iter()
                .zip((0..8).rev())
                .fold(0, |prefix, (byte, byte_index)| prefix | u64::from(*byte) << (8 * byte_index));
            keys.push(DictionaryKey { range: text.len()..text.len() + key.len(), prefix });
            text.extend_from_slice(key);
        }
        id
    }

    /// Sorts `fields` by key, and rejects duplicate keys.
    pub(crate) fn sort(&self, fields: &mut [ObjectField]) -> Result<(), DecodeError> {
        fields.sort_unstable_by(|a, b| {
            let a = &self.keys[a.id];
            let b = &self.keys[b.id];
            a.prefix.cmp(&b.prefix).then_with(|| self.text[a.range.clone()].cmp(&self.text[b.range.clone()]))
        });
        if fields.windows(2).any(|pair| pair[0].id == pair[1].id) { Err(DUPLICATE_KEY) } else { Ok(()) }
    }

    /// Appends the encoded metadata.
    pub(crate) fn write(&self, output: &mut Vec<u8>) -> Result<(), DecodeError> {
        let width = compute_byte_width(self.text.len().max(self.keys.len()))?;
        output.push((width - 1) << 6 | VERSION);
        write_uint(output, self.keys.len(), width);
        write_uint(output, 0, width);
        self.keys.iter().for_each(|key| write_uint(output, key.range.end, width));
        output.extend_from_slice(&self.text);
        Ok(())
    }

    pub(crate) fn clear(&mut self) {
        // Clearing takes time proportional to the capacity, so drop a table that one large value has grown.
        if self.ids.capacity() > 1024.max(8 * self.keys.len()) {
            self.ids = hashbrown::HashTable::new();
        }
        self.ids.clear();
        self.keys.clear();
        self.text.clear();
    }
}
