//! Decodes Parquet's RLE/bit-packing hybrid encoding, used for levels, dictionary indices and booleans.

use std::ops::Range;

use bytes::Bytes;

use super::truncated_page_error;
use crate::parquet_file::thrift::ThriftReader;
use crate::{Error, Result};

/// The number of values unpacked at a time: a multiple of 8, and small enough that a short run stays cheap.
const BLOCK_SIZE: usize = 128;

#[derive(Default)]
pub(super) struct RleDecoder {
    bytes: Bytes,
    /// The bit width of a value, at most 32.
    width: usize,
    next_header: usize,
    /// The unread values of the current run, as indices from its start.
    remaining: Range<usize>,
    /// The value of the current RLE run; `None` if the run is bit-packed at `packed_offset`.
    repeated: Option<u32>,
    packed_offset: usize,
}

pub(super) enum Run<'a> {
    /// A value and its repeat count.
    Repeated(u32, usize),
    Packed(PackedRun<'a>),
}

/// The range `values` of a bit-packed run. `bytes` starts at the run's first value and covers at least that range.
pub(super) struct PackedRun<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) width: usize,
    pub(super) values: Range<usize>,
}

impl RleDecoder {
    /// A decoder of the runs that begin at the byte offset `start`.
    pub(super) fn new(bytes: Bytes, start: usize, width: u32) -> Result<Self> {
        if width > u32::BITS {
            return Err(Error::Corrupt(format!("data page has the bit width {width}, expected at most 32")));
        }
        Ok(Self { bytes, width: width as usize, next_header: start, ..Self::default() })
    }

    /// A decoder of PLAIN booleans, which are one bit-packed run without a header.
    pub(super) fn from_plain_booleans(bytes: Bytes, start: usize) -> Self {
        let remaining = 0..bytes.len().saturating_sub(start) * 8;
        Self { next_header: bytes.len(), bytes, width: 1, remaining, repeated: None, packed_offset: start }
    }

    /// Passes the next `count` values to `visit`, run by run.
    #[inline]
    pub(super) fn for_each_run(&mut self, mut count: usize, mut visit: impl FnMut(Run<'_>)) -> Result<()> {
        while count > 0 {
            while self.remaining.is_empty() {
                self.start_run().ok_or_else(truncated_page_error)?;
            }
            let values = self.remaining.start..self.remaining.end.min(self.remaining.start + count);
            self.remaining.start = values.end;
            count -= values.len();
            visit(match self.repeated {
                Some(value) => Run::Repeated(value, values.len()),
                None => Run::Packed(PackedRun {
                    bytes: &self.bytes[self.packed_offset..],
                    width: self.width,
                    values,
                }),
            });
        }
        Ok(())
    }

    fn start_run(&mut self) -> Option<()> {
        let mut remainder = ThriftReader(self.bytes.get(self.next_header..)?);
        let header = u32::try_from(remainder.read_varint()?).ok()? as usize;
        let count = header >> 1;
        let start = self.bytes.len() - remainder.0.len();
        if header & 1 == 0 {
            let value = remainder.0.get(..self.width.div_ceil(8))?;
            self.repeated = Some(value.iter().rfold(0, |high, low| high << 8 | u32::from(*low)));
            self.remaining = 0..count;
            self.next_header = start + value.len();
        } else {
            // Some writers omit the padding of the last group of 8 values.
            let length = count.checked_mul(self.width)?.min(remainder.0.len());
            self.remaining = 0..(length * 8).checked_div(self.width).or(count.checked_mul(8))?;
            self.repeated = (self.width == 0).then_some(0);
            self.packed_offset = start;
            self.next_header = start + length;
        }
        Some(())
    }
}

impl PackedRun<'_> {
    /// Unpacks the values and passes them to `visit`, one block at a time.
    #[inline]
    pub(super) fn unpack(&self, mut visit: impl FnMut(&[u32])) {
        let mut block = [[0; 8]; BLOCK_SIZE / 8];
        for first in (self.values.start / 8 * 8..self.values.end).step_by(BLOCK_SIZE) {
            let end = (self.values.end - first).min(BLOCK_SIZE);
            UNPACK_BY_WIDTH[self.width - 1](
                &self.bytes[first / 8 * self.width..],
                &mut block[..end.div_ceil(8)],
            );
            visit(&block.as_flattened()[self.values.start.saturating_sub(first)..end]);
        }
    }
}

type UnpackFn = fn(&[u8], &mut [[u32; 8]]);

macro_rules! instantiate_unpack {
    ($($width:literal)*) => { [$(unpack::<$width>),*] };
}
const UNPACK_BY_WIDTH: [UnpackFn; 32] = instantiate_unpack!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);

/// Unpacks groups of 8 values. With a constant `WIDTH`, each value takes one load, one shift and one mask.
fn unpack<const WIDTH: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) {
    for (group_index, group) in groups.iter_mut().enumerate() {
        let padded_tail;
        let remainder = &bytes[group_index * WIDTH..];
        let window: &[u8; 40] = match remainder.first_chunk() {
            Some(window) => window,
            None => {
                padded_tail = load_zero_padded(remainder);
                &padded_tail
            }
        };
        for (index, value) in group.iter_mut().enumerate() {
            let word = u64::from_le_bytes(load_zero_padded(&window[index * WIDTH / 8..]));
            *value = (word >> (index * WIDTH % 8) & ((1 << WIDTH) - 1)) as u32;
        }
    }
}

/// Returns the first `N` bytes, padded with zeros if there are fewer.
#[inline(always)]
pub(super) fn load_zero_padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    #[cold]
    fn pad<const N: usize>(bytes: &[u8]) -> [u8; N] {
        let mut padded_bytes = [0; N];
        padded_bytes[..bytes.len()].copy_from_slice(bytes);
        padded_bytes
    }
    bytes.first_chunk().copied().unwrap_or_else(|| pad(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Decodes `count` values after skipping `skip_count`.
    fn decode(bytes: &[u8], width: u32, skip_count: usize, count: usize) -> Result<Vec<u32>> {
        let mut decoder = RleDecoder::new(Bytes::copy_from_slice(bytes), 0, width)?;
        decoder.for_each_run(skip_count, |_| ())?;
        let mut values = Vec::new();
        decoder.for_each_run(count, |run| match run {
            Run::Repeated(value, count) => values.extend(std::iter::repeat_n(value, count)),
            Run::Packed(packed) => packed.unpack(|block| values.extend(block)),
        })?;
        Ok(values)
    }

    /// The bit-packing example of Encodings.md, 0 to 7 at width 3, after the header of a one-group run.
    const ZERO_TO_SEVEN: [u8; 4] = [0b11, 0b1000_1000, 0b1100_0110, 0b1111_1010];

    #[test]
    fn bit_packed_and_rle_runs_alternate() {
        assert_eq!(decode(&ZERO_TO_SEVEN, 3, 0, 8).unwrap(), [0, 1, 2, 3, 4, 5, 6, 7]);
        let bytes = [&ZERO_TO_SEVEN[..], &[2 << 1, 5], &ZERO_TO_SEVEN].concat();
        assert_eq!(decode(&bytes, 3, 6, 6).unwrap(), [6, 7, 5, 5, 0, 1]);
    }

    #[test]
    fn rle_run_has_a_varint_header_and_a_little_endian_value() {
        assert_eq!(decode(&[0xd8, 0x04, 0x34, 0x01], 9, 0, 300).unwrap(), [0x134; 300]);
        assert_eq!(decode(&[3 << 1], 0, 0, 3).unwrap(), [0; 3]);
    }

    #[test]
    fn every_bit_width_unpacks_lsb_first() {
        for width in 1..=32 {
            let expected: Vec<_> =
                (1..=200u32).map(|n| n.wrapping_mul(0x9e37_79b9) >> (32 - width)).collect();
            let mut packed = vec![0; 25 * width];
            for bit in 0..200 * width {
                packed[bit / 8] |= ((expected[bit / width] >> (bit % width) & 1) as u8) << (bit % 8);
            }
            packed.insert(0, 25 << 1 | 1);
            assert_eq!(decode(&packed, width as u32, 3, 197).unwrap(), expected[3..], "width {width}");
        }
    }

    #[test]
    fn unpadded_last_group_yields_only_its_complete_values() {
        assert_eq!(decode(&ZERO_TO_SEVEN[..3], 3, 0, 5).unwrap(), [0, 1, 2, 3, 4]);
        assert!(decode(&ZERO_TO_SEVEN[..3], 3, 0, 6).is_err());
    }

    #[test]
    fn truncated_and_malformed_runs_are_rejected() {
        let oversized_header = [0x80, 0x80, 0x80, 0x80, 0x10, 1, 1];
        for bytes in [&[][..], &[0x80], &[2 << 1, 1], &[1 << 1, 1, 0], &oversized_header] {
            assert!(decode(bytes, 9, 0, 2).is_err(), "{bytes:?}");
        }
        assert!(decode(&[2, 0, 0, 0, 0, 0], 33, 0, 1).unwrap_err().to_string().contains("bit width 33"));
    }
}
