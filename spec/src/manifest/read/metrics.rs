//! Decoding of an entry's maps from field ID to metric. They dominate a manifest's size, and a scan needs few
//! columns.

use crate::avro::{AvroError, AvroSchema, DecodeResult, Decoder};
use crate::{ColumnMetrics, FieldId};

const TRUNCATED: AvroError = AvroError(&"unexpected end of input in a metrics map");
const LOW_BITS: u64 = 0x0101_0101_0101_0101;

/// A set of field IDs, with a 64-bit mask that rejects most other IDs without a search.
pub(super) struct IdSet {
    mask: u64,
    sorted: Vec<FieldId>,
}

impl IdSet {
    pub(super) fn new(ids: &[FieldId]) -> Self {
        let mut sorted = ids.to_vec();
        sorted.sort_unstable();
        sorted.dedup();
        Self { mask: ids.iter().fold(0, |mask, id| mask | 1 << (id & 63)), sorted }
    }

    #[inline]
    fn may_contain(&self, id: i64) -> bool {
        self.mask >> (id & 63) & 1 == 1
    }
}

/// Reads one map and stores the metrics of the `selected` columns, or of all columns if it is `None`.
#[inline]
pub(super) fn read_map<'b, T>(
    selected: Option<&IdSet>,
    decoder: &mut Decoder<'b>,
    map: &AvroSchema,
    columns: &mut Vec<ColumnMetrics>,
    read: impl Fn(&mut Decoder<'b>, &AvroSchema) -> DecodeResult<T>,
    mut store: impl FnMut(&mut ColumnMetrics, T),
) -> DecodeResult<()> {
    let Some(pair) = decoder.read_item_schema(map)? else { return Ok(()) };
    let [key, value] = decoder
        .read_record_schema(pair)
        .ok()
        .filter(|_| matches!(pair, AvroSchema::Record(_)))
        .unwrap_or_default()
    else {
        return Err(AvroError(&"a metrics map is not an array of key-value records"));
    };
    // If neither key nor value is a union, as with every known writer, unselected pairs are skipped without decoding.
    let skippable = selected
        .filter(|_| matches!((&key.ty, &value.ty), (AvroSchema::Int, AvroSchema::Long | AvroSchema::Bytes)));
    let has_bytes = matches!(value.ty, AvroSchema::Bytes);
    let mut missing_count = selected.map_or(usize::MAX, |selected| selected.sorted.len());
    decoder.read_blocks(|decoder, mut remaining| {
        loop {
            if let Some(selected) = skippable {
                // A local copy stays in registers.
                let mut rest = decoder.0;
                if missing_count == 0 {
                    (rest, remaining) = (skip_pairs(rest, remaining, has_bytes).ok_or(TRUNCATED)?, 0);
                }
                while remaining > 0 && !selected.may_contain(Decoder(rest).read_varint()?) {
                    (rest, remaining) = (skip_pair(rest, has_bytes).ok_or(TRUNCATED)?, remaining - 1);
                }
                decoder.0 = rest;
            }
            let Some(decremented) = remaining.checked_sub(1) else { return Ok(()) };
            remaining = decremented;
            let id = decoder.read_int(&key.ty)?.unwrap_or(-1);
            let metric = read(decoder, &value.ty)?;
            if selected.is_none_or(|selected| selected.sorted.binary_search(&id).is_ok()) {
                let index =
                    columns.binary_search_by_key(&id, |column| column.field_id).unwrap_or_else(|index| {
                        columns.insert(index, ColumnMetrics::new(id));
                        index
                    });
                store(&mut columns[index], metric);
                missing_count = missing_count.saturating_sub(1);
            }
        }
    })
}

/// Returns the input after `count` pairs, or `None` if it is truncated.
#[inline]
fn skip_pairs(rest: &[u8], count: u64, has_bytes: bool) -> Option<&[u8]> {
    match has_bytes {
        true => (0..count).try_fold(rest, |rest, _| skip_pair(rest, true)),
        false => skip_varints(rest, count.checked_mul(2)?),
    }
}

#[inline(always)]
fn skip_pair(rest: &[u8], has_bytes: bool) -> Option<&[u8]> {
    // Fast path for an eight-byte bound: a predicted branch avoids the data dependency on the decoded length.
    if let (true, [..0x80, 16, _, _, _, _, _, _, _, _, tail @ ..]) = (has_bytes, rest) {
        return Some(tail);
    }
    let mut pair = Decoder(rest);
    pair.read_varint().ok()?;
    if has_bytes {
        pair.read_length_prefixed().ok().map(|_| pair.0)
    } else {
        pair.read_varint().ok().map(|_| pair.0)
    }
}

/// Skips `count` varints. A varint ends at a byte whose high bit is clear, and these are counted one word at a time.
fn skip_varints(mut rest: &[u8], mut count: u64) -> Option<&[u8]> {
    while count > 0 {
        let Some((word, tail)) = rest.split_first_chunk() else {
            let end = rest.iter().position(|byte| *byte < 0x80)?;
            (rest, count) = (&rest[end + 1..], count - 1);
            continue;
        };
        // Byte `i` of `prefix_counts` is the number of varints that end in bytes `0..=i` of the word.
        let prefix_counts = (!u64::from_le_bytes(*word) >> 7 & LOW_BITS).wrapping_mul(LOW_BITS);
        if prefix_counts >> 56 >= count {
            let reached_mask = (prefix_counts + (0x80 - count) * LOW_BITS) >> 7 & LOW_BITS;
            return Some(&rest[reached_mask.trailing_zeros() as usize / 8 + 1..]);
        }
        (rest, count) = (tail, count - (prefix_counts >> 56));
    }
    Some(rest)
}
