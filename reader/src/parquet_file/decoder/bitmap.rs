//! Decodes validity bitmaps from definition levels, and boolean columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, BooleanBufferBuilder};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::util::bit_chunk_iterator::UnalignedBitChunk;
use arrow::util::bit_iterator::BitIterator;
use bytes::Bytes;
use parquet::basic::Encoding;

use super::column_chunk::{SelectedIndices, ValueDecoder, unlisted_encoding_error};
use super::rle::{PackedRun, RleDecoder, Run};
use crate::Result;

/// A bitmap of whether each level is at least `min_level`. It allocates only at the first level that may be lower.
pub(super) struct LevelBitmap {
    min_level: u32,
    leading_ones: usize,
    bits: Option<BooleanBufferBuilder>,
}

impl LevelBitmap {
    pub(super) fn new(min_level: u8) -> Self {
        Self { min_level: min_level.into(), leading_ones: 0, bits: None }
    }

    /// Appends `run`, and returns how many of its levels are at least `min_level`.
    pub(super) fn push(&mut self, run: &Run<'_>) -> usize {
        if let (Run::Repeated(value, count), None) = (run, &self.bits)
            && *value >= self.min_level
        {
            self.leading_ones += count;
            return *count;
        }
        let level = self.min_level;
        let bits = self.bits.get_or_insert_with(|| create_set_bitmap(self.leading_ones));
        match run {
            Run::Repeated(value, count) => {
                bits.append_n(*count, *value >= level);
                if *value >= level { *count } else { 0 }
            }
            Run::Packed(packed) if packed.width == 1 && level == 1 => {
                bits.append_packed_range(packed.values.clone(), packed.bytes);
                UnalignedBitChunk::new(packed.bytes, packed.values.start, packed.values.len()).count_ones()
            }
            Run::Packed(packed) => {
                let mut set_count = 0;
                packed.unpack(|values| {
                    for block in values.chunks(64) {
                        let word =
                            block.iter().rfold(0u64, |word, value| word << 1 | u64::from(*value >= level));
                        bits.append_packed_range(0..block.len(), &word.to_le_bytes());
                        set_count += word.count_ones() as usize;
                    }
                });
                set_count
            }
        }
    }

    /// Maps the selected rows, which lie in the bits from `selected.first` on, to their indices among the non-null
    /// values of those rows. Null rows are left out.
    pub(super) fn compute_ranks(&self, selected: SelectedIndices<'_>) -> Vec<u32> {
        let Some(bits) = &self.bits else { return selected.iter().map(|index| index as u32).collect() };
        let validity = BitIterator::new(bits.as_slice(), selected.first, bits.len() - selected.first);
        let mut ones = 0;
        let prefix_counts: Vec<_> = validity
            .map(|bit| {
                ones += u32::from(bit);
                (ones, bit)
            })
            .collect();
        // Branch-free: always write the rank, and advance the output index only for a non-null row.
        let mut ranks = vec![0; selected.indices.len()];
        let mut count = 0;
        for (ones, bit) in selected.iter().map(|index| prefix_counts[index]) {
            ranks[count] = ones.wrapping_sub(1);
            count += usize::from(bit);
        }
        ranks.truncate(count);
        ranks
    }

    /// Like [`Self::take`], but keeps only the `selected` bits, if given.
    pub(super) fn take_selected(&mut self, selected: Option<SelectedIndices<'_>>) -> Option<NullBuffer> {
        let bitmap = self.take()?;
        let Some(SelectedIndices { indices, first }) = selected else { return Some(bitmap) };
        let selected_bits = BooleanBuffer::collect_bool(indices.len(), |index| {
            bitmap.is_valid(indices[index] as usize - first)
        });
        Some(NullBuffer::new(selected_bits)).filter(|nulls| nulls.null_count() > 0)
    }

    /// Takes the bits appended since the last call. Returns `None` if all are set.
    pub(super) fn take(&mut self) -> Option<NullBuffer> {
        self.leading_ones = 0;
        self.bits.take().map(|mut bits| NullBuffer::new(bits.finish())).filter(|nulls| nulls.null_count() > 0)
    }
}

fn create_set_bitmap(count: usize) -> BooleanBufferBuilder {
    let mut bits = BooleanBufferBuilder::new(count);
    bits.append_n(count, true);
    bits
}

pub(super) struct BooleanDecoder {
    page: RleDecoder,
    values: LevelBitmap,
}

impl Default for BooleanDecoder {
    fn default() -> Self {
        Self { page: RleDecoder::default(), values: LevelBitmap::new(1) }
    }
}

impl ValueDecoder for BooleanDecoder {
    fn start_page(&mut self, encoding: Encoding, page: Bytes, start: usize) -> Result<()> {
        self.page = match encoding {
            Encoding::PLAIN => RleDecoder::from_plain_booleans(page, start),
            // Skip the four-byte length prefix.
            Encoding::RLE => RleDecoder::new(page, start + 4, 1)?,
            other => return Err(unlisted_encoding_error(other)),
        };
        Ok(())
    }

    fn set_dictionary(&mut self, _: &Bytes, _: usize) -> Result<()> {
        Err(unlisted_encoding_error(Encoding::RLE_DICTIONARY))
    }

    fn skip(&mut self, count: usize) -> Result<()> {
        self.page.for_each_run(count, |_| ())
    }

    fn read(&mut self, count: usize, selected: Option<SelectedIndices<'_>>, _: usize) -> Result<()> {
        let Some(selected) = selected else {
            return self.page.for_each_run(count, |run| _ = self.values.push(&run));
        };
        let mut bitmap = LevelBitmap::new(1);
        self.page.for_each_run(count, |run| _ = bitmap.push(&run))?;
        match bitmap.take_selected(Some(selected)) {
            Some(bits) => self.values.push(&Run::Packed(PackedRun {
                bytes: bits.validity(),
                width: 1,
                values: 0..bits.len(),
            })),
            None => self.values.push(&Run::Repeated(1, selected.indices.len())),
        };
        Ok(())
    }

    fn finish(&mut self, count: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let values = match (self.values.take().map(NullBuffer::into_inner), &nulls) {
            (None, _) => BooleanBuffer::new_set(count),
            (Some(dense), None) => dense,
            (Some(dense), Some(nulls)) => {
                let mut values = create_set_bitmap(count);
                nulls.valid_indices().zip(&dense).for_each(|(row, value)| values.set_bit(row, value));
                values.finish()
            }
        };
        Ok(Arc::new(BooleanArray::new(values, nulls)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(encoding: Encoding, page: &[u8], count: usize) -> Result<ArrayRef> {
        let mut decoder = BooleanDecoder::default();
        decoder.start_page(encoding, Bytes::copy_from_slice(page), 0)?;
        decoder.read(count, None, count)?;
        decoder.finish(count, None)
    }

    #[test]
    fn plain_booleans_are_packed_lsb_first_and_rle_booleans_have_a_length_prefix() {
        let expected = BooleanArray::from(vec![true, true, false]);
        assert_eq!(decode(Encoding::PLAIN, &[0b011], 3).unwrap().as_ref(), &expected);
        assert_eq!(
            decode(Encoding::RLE, &[4, 0, 0, 0, 2 << 1, 1, 1 << 1, 0], 3).unwrap().as_ref(),
            &expected
        );
    }

    #[test]
    fn truncated_pages_are_rejected() {
        assert!(decode(Encoding::PLAIN, &[0xff], 9).is_err());
        assert!(decode(Encoding::RLE, &[4, 0], 1).is_err());
    }
}
