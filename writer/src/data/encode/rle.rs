//! Parquet's RLE/bit-packing hybrid encoding, for dictionary indices and levels.

use arrow::buffer::{BooleanBuffer, NullBuffer};

/// Appends a page's dictionary indices, all of which are below `entries`.
pub(super) fn write_indices(indices: &[u32], entry_count: usize, out: &mut Vec<u8>) {
    let bit_width = (entry_count.max(2) - 1).ilog2() as usize + 1;
    out.push(bit_width as u8);
    write_runs(indices, bit_width, out);
}

/// Appends a page's levels, none of which exceeds `highest`.
pub(super) fn write_levels(levels: &[u8], max_level: u8, out: &mut Vec<u8>) {
    write_length_prefixed(out, |out| write_runs(levels, max_level.ilog2() as usize + 1, out));
}

/// Appends the definition levels of `row_count` rows of an optional top-level column.
pub(super) fn write_validity(nulls: Option<&NullBuffer>, row_count: usize, out: &mut Vec<u8>) {
    write_length_prefixed(out, |out| match nulls.filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) if nulls.null_count() < row_count => {
            // Bit-packed levels of width 1 are identical to Arrow's validity bitmap.
            write_varint(row_count.div_ceil(8) << 1 | 1, out);
            write_bits(nulls.inner(), out);
        }
        all_null => {
            write_varint(row_count << 1, out);
            out.push(all_null.is_none().into());
        }
    });
}

pub(super) fn write_bits(bits: &BooleanBuffer, out: &mut Vec<u8>) {
    let end = out.len() + bits.len().div_ceil(8);
    out.extend(bits.bit_chunks().iter_padded().flat_map(u64::to_le_bytes));
    out.truncate(end);
}

fn write_length_prefixed(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    write(out);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

fn write_runs<T: Copy + Into<u32>>(values: &[T], bit_width: usize, out: &mut Vec<u8>) {
    // A shorter RLE run saves few bytes, and interrupts the bit-packed runs, which decode fastest.
    let min_run_length = (128 / bit_width).max(16);
    let mut written = 0;
    let mut next = 0;
    while let Some(first) = values.get(next).map(|first| (*first).into()) {
        let differs = |value: &T| (*value).into() != first;
        let is_uniform = |group: &&[T; 8]| !group.iter().fold(false, |any, value| any | differs(value));
        let uniform_length = 8 * values[next..].as_chunks().0.iter().take_while(is_uniform).count();
        if uniform_length < min_run_length {
            next += uniform_length.max(8);
            continue;
        }
        let run_length = uniform_length
            + values[next + uniform_length..].iter().take_while(|value| !differs(value)).count();
        write_packed(&values[written..next], bit_width, out);
        write_varint(run_length << 1, out);
        out.extend_from_slice(&first.to_le_bytes()[..bit_width.div_ceil(8)]);
        next += run_length;
        written = next;
    }
    write_packed(&values[written..], bit_width, out);
}

/// The length of `values` must be a multiple of eight, except at the end of a page.
fn write_packed<T: Copy + Into<u32>>(values: &[T], bit_width: usize, out: &mut Vec<u8>) {
    if values.is_empty() {
        return;
    }
    let groups = values.len().div_ceil(8);
    write_varint(groups << 1 | 1, out);
    let start = out.len();
    let end = start + groups * bit_width;
    // Each group writes full 16-byte words, and the next group overwrites the excess.
    out.resize(end + 32, 0);
    let (full_groups, remainder) = values.as_chunks::<8>();
    pack_groups(full_groups, bit_width, &mut out[start..]);
    if !remainder.is_empty() {
        let padded = std::array::from_fn(|index| remainder.get(index).map_or(0, |value| (*value).into()));
        pack_groups::<u32>(&[padded], bit_width, &mut out[end - bit_width..]);
    }
    out.truncate(end);
}

fn pack_groups<T: Copy + Into<u32>>(groups: &[[T; 8]], bit_width: usize, out: &mut [u8]) {
    let pack_pair = |group: &[T; 8], first: usize| {
        u64::from(group[first].into()) | u64::from(group[first + 1].into()) << bit_width
    };
    for (group, start) in groups.iter().zip((0..).step_by(bit_width)) {
        if bit_width <= 16 {
            let pack_four = |first| pack_pair(group, first) | pack_pair(group, first + 2) << (2 * bit_width);
            let bits = u128::from(pack_four(0)) | u128::from(pack_four(4)) << (4 * bit_width);
            out[start..start + 16].copy_from_slice(&bits.to_le_bytes());
        } else {
            // Four values of an odd width end halfway through a byte.
            let pack_four = |first| {
                u128::from(pack_pair(group, first))
                    | u128::from(pack_pair(group, first + 2)) << (2 * bit_width)
            };
            let low = pack_four(0);
            let middle = bit_width / 2;
            let high = if bit_width.is_multiple_of(2) {
                pack_four(4)
            } else {
                pack_four(4) << 4 | low >> (8 * middle)
            };
            out[start..start + 16].copy_from_slice(&low.to_le_bytes());
            out[start + middle..start + middle + 16].copy_from_slice(&high.to_le_bytes());
        }
    }
}

pub(super) fn write_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
