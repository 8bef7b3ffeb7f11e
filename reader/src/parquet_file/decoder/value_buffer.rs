//! The output buffer and dictionary lookup that the primitive and byte view decoders share.

use arrow::buffer::NullBuffer;
use bytes::Bytes;
use parquet::basic::Encoding;

use super::column_chunk::{SelectedIndices, unlisted_encoding_error};
use super::rle::{RleDecoder, Run};
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct ValueBuffer<T> {
    /// The dictionary indices of the current page; `None` if the page is PLAIN.
    pub(super) indices: Option<RleDecoder>,
    pub(super) values: Vec<T>,
}

impl<T: Copy + Default> ValueBuffer<T> {
    /// Starts a data page. Returns the page if it is PLAIN, and empty bytes if it is dictionary-encoded.
    pub(super) fn start_page(&mut self, encoding: Encoding, page: Bytes, start: usize) -> Result<Bytes> {
        match encoding {
            Encoding::PLAIN => self.indices = None,
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                // A page with only nulls may omit the bit width.
                let width = page.get(start).copied().unwrap_or(0);
                self.indices = Some(RleDecoder::new(page, start + 1, width.into())?);
                return Ok(Bytes::new());
            }
            other => return Err(unlisted_encoding_error(other)),
        }
        Ok(page)
    }

    /// Appends the next `count` values from `dictionary`. Returns false, and appends nothing, if the page is PLAIN.
    pub(super) fn read_dictionary_encoded<D: Copy>(
        &mut self,
        dictionary: &[D],
        convert: impl Fn(D) -> T,
        count: usize,
        mut selected: Option<SelectedIndices<'_>>,
        capacity_hint: usize,
    ) -> Result<bool> {
        #[cold]
        fn record_invalid_index<T: Default>(has_invalid_index: &mut bool) -> T {
            *has_invalid_index = true;
            T::default()
        }
        let Self { indices, values } = self;
        if count > 0 && values.is_empty() {
            values.reserve_exact(capacity_hint);
        }
        let Some(indices) = indices else { return Ok(false) };
        let mut has_invalid_index = false;
        let mut look_up = |index: &u32| match dictionary.get(*index as usize) {
            Some(entry) => convert(*entry),
            None => record_invalid_index(&mut has_invalid_index),
        };
        indices.for_each_run(count, |run| match (run, &mut selected) {
            (Run::Repeated(index, count), selected) => {
                let count =
                    selected.as_mut().map_or(count, |selected| selected.split_off(count).indices.len());
                values.resize(values.len() + count, look_up(&index));
            }
            (Run::Packed(packed), None) => {
                packed.unpack(|indices| values.extend(indices.iter().map(&mut look_up)))
            }
            (Run::Packed(packed), Some(selected)) => packed.unpack(|indices| {
                values.extend(selected.split_off(indices.len()).iter().map(|index| look_up(&indices[index])));
            }),
        })?;
        if has_invalid_index {
            return Err(Error::Corrupt(format!(
                "data page has a dictionary index out of range, expected less than {}",
                dictionary.len()
            )));
        }
        Ok(true)
    }

    /// Takes the values, moved to the valid positions of `nulls`. A null slot holds zero or a copy of another value.
    pub(super) fn take(&mut self, nulls: Option<&NullBuffer>) -> Vec<T> {
        let mut values = std::mem::take(&mut self.values);
        let Some(nulls) = nulls else { return values };
        let mut next = values.len();
        values.resize(nulls.len(), T::default());
        // Iterating backwards allows an in-place move with no branch per row.
        let words: Vec<u64> = nulls.inner().bit_chunks().iter_padded().collect();
        for (index, word) in words.into_iter().enumerate().rev() {
            for bit in (0..(values.len() - index * 64).min(64) * usize::from(word != 0)).rev() {
                next -= (word >> bit & 1) as usize;
                values[index * 64 + bit] = values[next];
            }
        }
        values
    }
}
