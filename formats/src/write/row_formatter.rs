//! Interleaves formatted columns into rows.

use arrow::buffer::NullBuffer;

use super::string_buffer::{COPY_SIZE, StringBuffer};

/// The fixed copy size for separators, which are shorter than values.
const SEPARATOR_COPY_SIZE: usize = 16;

/// Writes, for each row, every column's prefix and value, and then `suffix`.
pub(super) struct RowFormatter<'a> {
    /// The prefix and the values of each column.
    pub(super) columns: Vec<(String, StringBuffer)>,
    pub(super) suffix: &'a str,
    /// A bitmap, and the text that replaces each row that is null in it.
    pub(super) null_rows: Option<(&'a NullBuffer, &'a str)>,
}

impl RowFormatter<'_> {
    pub(super) fn into_string_buffer(self, row_count: usize) -> StringBuffer {
        let mut bytes = Vec::new();
        let mut offsets = vec![0; row_count + 1];
        self.write_rows(row_count, &mut bytes, |row, end| offsets[row + 1] = end);
        StringBuffer::new(bytes, offsets)
    }

    pub(super) fn append_rows(self, row_count: usize, output: &mut Vec<u8>) {
        self.write_rows(row_count, output, |_, _| {});
    }

    /// Calls `on_row_end` with each row's index and its end offset in `output`.
    fn write_rows(&self, row_count: usize, output: &mut Vec<u8>, mut on_row_end: impl FnMut(usize, usize)) {
        let pad = |text: &str| [text.as_bytes(), &[0; COPY_SIZE]].concat();
        let padded_prefixes: Vec<_> = self.columns.iter().map(|(prefix, _)| pad(prefix)).collect();
        let columns: Vec<_> = std::iter::zip(&padded_prefixes, &self.columns)
            .map(|(padded, (prefix, values))| {
                (&padded[..], prefix.len(), &values.bytes[..], &values.offsets[..])
            })
            .collect();
        let padded_suffix = pad(self.suffix);
        let null_text = self.null_rows.map_or("", |(_, text)| text);
        let padded_null_text = pad(null_text);
        let nulls = self.null_rows.map(|(nulls, _)| nulls).filter(|nulls| nulls.null_count() > 0);

        let mut max_size =
            row_count * self.suffix.len() + nulls.map_or(0, NullBuffer::null_count) * null_text.len();
        for (prefix, values) in &self.columns {
            max_size += row_count * prefix.len() + values.value_bytes().len();
        }
        let mut offset = output.len();
        output.resize(offset + max_size + COPY_SIZE, 0);
        let target = output.as_mut_slice();
        for row in 0..row_count {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                offset =
                    copy_padded::<SEPARATOR_COPY_SIZE>(&padded_null_text, null_text.len(), target, offset);
            } else {
                for &(prefix, prefix_length, bytes, offsets) in &columns {
                    // Indexing the end first makes the bounds check of the start redundant.
                    let end = offsets[row + 1];
                    let start = offsets[row];
                    offset = copy_padded::<SEPARATOR_COPY_SIZE>(prefix, prefix_length, target, offset);
                    offset = copy_padded::<COPY_SIZE>(&bytes[start..], end - start, target, offset);
                }
                offset =
                    copy_padded::<SEPARATOR_COPY_SIZE>(&padded_suffix, self.suffix.len(), target, offset);
            }
            on_row_end(row, offset);
        }
        output.truncate(offset);
    }
}

/// Copies `length` bytes of `source`, or `N` if that is more, to `target` at `offset`. Returns `offset + length`, so
/// the next copy overwrites the excess.
#[inline]
fn copy_padded<const N: usize>(source: &[u8], length: usize, target: &mut [u8], offset: usize) -> usize {
    target[offset..offset + N].copy_from_slice(&source[..N]);
    if length > N {
        target[offset + N..offset + length].copy_from_slice(&source[N..length]);
    }
    offset + length
}
