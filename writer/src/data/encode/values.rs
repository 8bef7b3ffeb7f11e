//! The non-null values of a leaf column: their plain encoding, statistics and dictionary.

use std::ops::Range;

use arrow::array::LargeBinaryArray;
use arrow::buffer::BooleanBuffer;
use firn_spec::Value;

use super::dictionary::{self, Dictionary};
use super::plain::{Number, compute_key_range, write_bytes, write_numbers};
use super::rle;

/// The statistics of the values of one page.
#[derive(Default)]
pub(super) struct PageStatistics {
    /// The minimum and the maximum, excluding NaN.
    pub(super) bounds: Option<(Value, Value)>,
    pub(super) nan_count: usize,
}

pub(super) trait Values {
    fn len(&self) -> usize;
    /// The size of all values in the plain encoding.
    fn plain_size(&self) -> usize;
    fn write_plain(&self, range: Range<usize>, out: &mut Vec<u8>);
    fn compute_statistics(&self, range: Range<usize>) -> PageStatistics;
    /// Returns `None` if the dictionary would exceed `max_bytes` or would not reduce the size.
    fn build_dictionary(&self, max_bytes: usize) -> Option<Dictionary>;
}

impl<T: Number> Values for &[T] {
    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    fn plain_size(&self) -> usize {
        size_of_val(*self)
    }

    fn write_plain(&self, range: Range<usize>, out: &mut Vec<u8>) {
        write_numbers(&self[range], out);
    }

    fn compute_statistics(&self, range: Range<usize>) -> PageStatistics {
        let (min, max, nan_count) = compute_key_range(&self[range]);
        PageStatistics {
            bounds: (min <= max).then(|| (T::from_key(min).to_value(), T::from_key(max).to_value())),
            nan_count,
        }
    }

    fn build_dictionary(&self, max_bytes: usize) -> Option<Dictionary> {
        dictionary::from_numbers(self, max_bytes)
    }
}

impl Values for BooleanBuffer {
    fn len(&self) -> usize {
        Self::len(self)
    }

    fn plain_size(&self) -> usize {
        Self::len(self).div_ceil(8)
    }

    fn write_plain(&self, range: Range<usize>, out: &mut Vec<u8>) {
        rle::write_bits(&self.slice(range.start, range.len()), out);
    }

    fn compute_statistics(&self, range: Range<usize>) -> PageStatistics {
        let true_count = self.slice(range.start, range.len()).count_set_bits();
        let bounds = (Value::Boolean(true_count == range.len()), Value::Boolean(true_count > 0));
        PageStatistics { bounds: (!range.is_empty()).then_some(bounds), nan_count: 0 }
    }

    fn build_dictionary(&self, _: usize) -> Option<Dictionary> {
        None
    }
}

impl Values for Vec<&[u8]> {
    fn len(&self) -> usize {
        Self::len(self)
    }

    fn plain_size(&self) -> usize {
        self.iter().map(|value| 4 + value.len()).sum()
    }

    fn write_plain(&self, range: Range<usize>, out: &mut Vec<u8>) {
        self[range].iter().for_each(|value| write_bytes(value, out));
    }

    fn compute_statistics(&self, range: Range<usize>) -> PageStatistics {
        // Comparing the first eight bytes as an integer decides most comparisons.
        let keyed = self[range].iter().map(|&value| match value.first_chunk() {
            Some(first) => (u64::from_be_bytes(*first), value),
            None => (
                value
                    .iter()
                    .zip((0..8).rev())
                    .map(|(byte, byte_index)| u64::from(*byte) << (8 * byte_index))
                    .sum(),
                value,
            ),
        });
        let min_max = keyed.fold(None, |min_max, value| match min_max {
            None => Some((value, value)),
            Some((min, max)) => {
                Some((if value < min { value } else { min }, if value > max { value } else { max }))
            }
        });
        PageStatistics {
            bounds: min_max.map(|(min, max)| (Value::Bytes(min.1.into()), Value::Bytes(max.1.into()))),
            nan_count: 0,
        }
    }

    fn build_dictionary(&self, max_bytes: usize) -> Option<Dictionary> {
        dictionary::from_bytes(self, max_bytes)
    }
}

/// Dictionary-encoded binary values. `entries` may contain values that no code refers to.
pub(super) struct DictionaryValues<'a> {
    pub(super) codes: &'a [u8],
    pub(super) entries: &'a LargeBinaryArray,
}

impl DictionaryValues<'_> {
    fn used_codes(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let mut is_used = [false; 256];
        self.codes[range].iter().for_each(|code| is_used[usize::from(*code)] = true);
        (0..256).filter(move |code| is_used[*code])
    }
}

impl Values for DictionaryValues<'_> {
    fn len(&self) -> usize {
        self.codes.len()
    }

    fn plain_size(&self) -> usize {
        self.codes.iter().map(|code| 4 + self.entries.value_length((*code).into()) as usize).sum()
    }

    fn write_plain(&self, range: Range<usize>, out: &mut Vec<u8>) {
        self.codes[range].iter().for_each(|code| write_bytes(self.entries.value((*code).into()), out));
    }

    fn compute_statistics(&self, range: Range<usize>) -> PageStatistics {
        let used_codes: Vec<_> = self.used_codes(range).map(|code| self.entries.value(code)).collect();
        used_codes.compute_statistics(0..used_codes.len())
    }

    fn build_dictionary(&self, max_bytes: usize) -> Option<Dictionary> {
        dictionary::from_codes(self.codes, self.used_codes(0..self.len()).collect(), self.entries, max_bytes)
    }
}
