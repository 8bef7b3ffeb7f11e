//! The formatted values of one column, in one contiguous buffer.

use arrow::buffer::NullBuffer;
use firn_spec::Value;

/// Values up to this length are copied with one copy of exactly this size, which is faster than a variable-size copy.
pub(super) const COPY_SIZE: usize = 48;

pub(super) struct StringBuffer {
    /// The values, followed by [`COPY_SIZE`] bytes of padding so that a fixed-size copy stays in bounds.
    pub(super) bytes: Vec<u8>,
    /// Row `i` is `bytes[offsets[i]..offsets[i + 1]]`.
    pub(super) offsets: Vec<usize>,
}

impl StringBuffer {
    /// Calls `append_value` for each non-null row, and writes `null_text` for the others.
    #[inline]
    pub(super) fn build(
        row_count: usize,
        nulls: Option<&NullBuffer>,
        null_text: &str,
        mut append_value: impl FnMut(usize, &mut Vec<u8>),
    ) -> Self {
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        if nulls.is_some_and(|nulls| nulls.null_count() == row_count) {
            let offsets = (0..=row_count).map(|row| row * null_text.len()).collect();
            return Self::new(null_text.as_bytes().repeat(row_count), offsets);
        }
        let mut bytes = Vec::with_capacity(32 * row_count + COPY_SIZE);
        let mut offsets = vec![0; row_count + 1];
        for (row, end) in offsets[1..].iter_mut().enumerate() {
            if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                append_value(row, &mut bytes);
            } else {
                null_text.bytes().for_each(|byte| bytes.push(byte));
            }
            *end = bytes.len();
        }
        Self::new(bytes, offsets)
    }

    pub(super) fn new(mut bytes: Vec<u8>, offsets: Vec<usize>) -> Self {
        bytes.extend_from_slice(&[0; COPY_SIZE]);
        Self { bytes, offsets }
    }

    pub(super) fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(super) fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.offsets[row]..self.offsets[row + 1]]
    }

    /// The end of `row` in [`StringBuffer::value_bytes`].
    pub(super) fn end_offset(&self, row: usize) -> usize {
        self.offsets[row + 1]
    }

    /// All values, without the padding.
    pub(super) fn value_bytes(&self) -> &[u8] {
        &self.bytes[..self.bytes.len() - COPY_SIZE]
    }

    #[inline]
    pub(super) fn append_value(&self, row: usize, output: &mut Vec<u8>) {
        append_slice_prefix(
            &self.bytes[self.offsets[row]..],
            self.offsets[row + 1] - self.offsets[row],
            output,
        );
    }
}

/// Appends the first `length` bytes of `source`, with a fixed-size copy if possible.
#[inline]
pub(super) fn append_slice_prefix(source: &[u8], length: usize, output: &mut Vec<u8>) {
    match source.first_chunk::<COPY_SIZE>() {
        Some(chunk) if length <= COPY_SIZE => Value::append_prefix(chunk, length, output),
        _ => output.extend_from_slice(&source[..length]),
    }
}
