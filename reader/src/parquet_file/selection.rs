//! Selects rows from decoded arrays, by filter or by index depending on the selectivity.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterBuilder, FilterPredicate, take};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

/// At high selectivity Arrow's filter copies run by run, which is slow for runs shorter than this. Scattered deletes
/// produce such runs.
const MIN_AVERAGE_RUN_LENGTH: usize = 32;
/// If at most one row in this many is selected, view arrays are compacted so that they do not retain their pages.
const SPARSE_RATIO: usize = 16;

/// For each byte value, the number of set bits and their indices.
static SET_BITS: [(usize, [u32; 8]); 256] = {
    let mut table = [(0, [0; 8]); 256];
    let mut bit = 0;
    while bit < 256 * 8 {
        let (set_count, bit_indices) = &mut table[bit / 8];
        if (bit / 8) >> (bit % 8) & 1 == 1 {
            bit_indices[*set_count] = bit as u32 % 8;
            *set_count += 1;
        }
        bit += 1;
    }
    table
};

pub(super) enum RowSelector {
    Filter(FilterPredicate),
    Indices(UInt32Array),
}

impl RowSelector {
    pub(super) fn new(mask: BooleanBuffer) -> Self {
        let count = mask.count_set_bits();
        if mask.len() - count <= mask.len() / MIN_AVERAGE_RUN_LENGTH {
            return Self::Filter(FilterBuilder::new(&BooleanArray::new(mask, None)).optimize().build());
        }
        if count <= mask.len() / SPARSE_RATIO {
            return Self::Indices(mask.set_indices_u32().collect());
        }
        // Branch-free and one byte at a time, because scattered rows defeat branch prediction.
        let mut indices = vec![0; count + 8];
        let mut length = 0;
        let bytes = mask.bit_chunks().iter_padded().flat_map(u64::to_le_bytes);
        for (first, byte) in (0u32..).step_by(8).zip(bytes) {
            let (set_count, bit_indices) = &SET_BITS[usize::from(byte)];
            indices[length..length + 8].copy_from_slice(&bit_indices.map(|bit_index| first + bit_index));
            length += set_count;
        }
        indices.truncate(count);
        Self::Indices(indices.into())
    }

    pub(super) fn apply(&self, array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        let selected = match self {
            Self::Filter(filter) => filter.filter(array)?,
            Self::Indices(indices) => take(array, indices, None)?,
        };
        Ok(compact_sparse_views(selected, array.len()))
    }
}

/// Copies the data of a view array that is a sparse selection from `source_length` rows, to release the page buffers.
pub(super) fn compact_sparse_views(selected: ArrayRef, source_length: usize) -> ArrayRef {
    match selected.data_type() {
        _ if selected.len() > source_length / SPARSE_RATIO => selected,
        DataType::Utf8View => Arc::new(selected.as_string_view().gc()),
        DataType::BinaryView => Arc::new(selected.as_binary_view().gc()),
        _ => selected,
    }
}
