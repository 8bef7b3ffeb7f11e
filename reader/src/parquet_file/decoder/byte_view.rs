//! Decodes the physical type BYTE_ARRAY into Arrow view arrays that reference the page buffers.

use std::sync::Arc;

use arrow::array::{ArrayRef, GenericByteViewArray};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{BinaryViewType, ByteViewType, StringViewType};
use bytes::Bytes;
use parquet::basic::Encoding;

use super::column_chunk::{SelectedIndices, ValueDecoder, duplicate_dictionary_error};
use super::rle::load_zero_padded;
use super::truncated_page_error;
use super::value_buffer::ValueBuffer;
use crate::{Error, Result};

/// The maximum length of a value that is stored inline in its view.
const MAX_INLINE_LENGTH: usize = 12;
/// For each inline length, the mask of the bits of a view that hold the length and the value.
const INLINE_MASKS: [u128; MAX_INLINE_LENGTH + 1] = {
    let mut masks = [0; MAX_INLINE_LENGTH + 1];
    let mut length = 0;
    while length <= MAX_INLINE_LENGTH {
        masks[length] = u128::MAX >> (8 * (MAX_INLINE_LENGTH - length));
        length += 1;
    }
    masks
};

pub(super) struct ByteViewDecoder {
    is_utf8: bool,
    buffer: ValueBuffer<u128>,
    dictionary: Vec<u128>,
    /// The dictionary page, if one of its values is not inline. It is buffer 0 of every batch.
    dictionary_page: Option<Buffer>,
    /// The PLAIN pages that the batch's views reference, which are buffers 1 and up.
    pages: Vec<Buffer>,
    plain_page: Bytes,
    position: usize,
}

impl ByteViewDecoder {
    pub(super) fn new(is_utf8: bool) -> Self {
        Self {
            is_utf8,
            buffer: ValueBuffer::default(),
            dictionary: Vec::new(),
            dictionary_page: None,
            pages: Vec::new(),
            plain_page: Bytes::new(),
            position: 0,
        }
    }

    fn build_array<T: ByteViewType>(&mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        let views = self.buffer.take(nulls.as_ref()).into();
        let first = self.dictionary_page.clone().or_else(|| self.pages.first().map(|_| Buffer::default()));
        let buffers = first.into_iter().chain(self.pages.drain(..)).collect();
        // Arrow validates the UTF-8 of each value separately, which takes longer than decoding.
        #[expect(unsafe_code)]
        // SAFETY: every view is zero or comes from `push_views`, which bounds it by its buffer, pads it with zeros, and
        // validates UTF-8 if `is_utf8`; `finish` builds a string array only in that case. The buffer of a view that is
        // not inline is `dictionary_page`, which is never replaced, or is in `pages`, at the view's buffer index.
        // `take` returns one view per element of `nulls`.
        Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views, buffers, nulls) })
    }
}

impl ValueDecoder for ByteViewDecoder {
    fn set_dictionary(&mut self, page: &Bytes, count: usize) -> Result<()> {
        if !self.dictionary.is_empty() {
            return Err(duplicate_dictionary_error());
        }
        let mut views = Vec::with_capacity(count.min(page.len()));
        let references_page = push_views(page, &mut 0, count, 0, self.is_utf8, &mut views)?;
        self.dictionary = views;
        self.dictionary_page = references_page.then(|| page.clone().into());
        Ok(())
    }

    fn start_page(&mut self, encoding: Encoding, page: Bytes, start: usize) -> Result<()> {
        self.plain_page = self.buffer.start_page(encoding, page, start)?;
        self.position = start;
        Ok(())
    }

    fn skip(&mut self, count: usize) -> Result<()> {
        if let Some(indices) = &mut self.buffer.indices {
            return indices.for_each_run(count, |_| ());
        }
        for _ in 0..count {
            let length = self.plain_page.get(self.position..).and_then(<[u8]>::first_chunk);
            let length = u32::from_le_bytes(*length.ok_or_else(truncated_page_error)?);
            self.position = (self.position + 4).saturating_add(length as usize);
        }
        Ok(())
    }

    fn read(
        &mut self,
        count: usize,
        selected: Option<SelectedIndices<'_>>,
        capacity_hint: usize,
    ) -> Result<()> {
        if self.buffer.read_dictionary_encoded(
            &self.dictionary,
            |view| view,
            count,
            selected,
            capacity_hint,
        )? {
            return Ok(());
        }
        let is_page_retained =
            self.pages.last().is_some_and(|last| std::ptr::eq(last.as_slice(), &*self.plain_page));
        let buffer_index = (self.pages.len() + usize::from(!is_page_retained)) as u32;
        let views = &mut self.buffer.values;
        let start = views.len();
        let references_page =
            push_views(&self.plain_page, &mut self.position, count, buffer_index, self.is_utf8, views);
        if references_page.inspect_err(|_| views.truncate(start))? && !is_page_retained {
            self.pages.push(self.plain_page.clone().into());
        }
        if let Some(selected) = selected {
            selected
                .iter()
                .zip(start..)
                .for_each(|(index, output_index)| views[output_index] = views[start + index]);
            views.truncate(start + selected.indices.len());
        }
        Ok(())
    }

    fn finish(&mut self, _: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(if self.is_utf8 {
            self.build_array::<StringViewType>(nulls)
        } else {
            self.build_array::<BinaryViewType>(nulls)
        })
    }
}

/// Appends views of the `count` PLAIN values at `position`, and advances `position`. Returns whether a view references
/// `page`, which must then become the array's buffer `buffer_index`.
///
/// A PLAIN value is a four-byte length followed by the bytes, which is also how a view starts.
fn push_views(
    page: &[u8],
    position: &mut usize,
    count: usize,
    buffer_index: u32,
    is_utf8: bool,
    views: &mut Vec<u128>,
) -> Result<bool> {
    // A length below 0x80 is four ASCII bytes, so a sequence of short values with their lengths is valid UTF-8 if and
    // only if each value is. That allows one validation call per sequence.
    let validate_utf8 = |bytes: &[u8]| {
        if is_utf8 && simdutf8::basic::from_utf8(bytes).is_err() {
            return Err(Error::Corrupt("string column has a value that is not UTF-8".into()));
        }
        Ok(())
    };
    let mut remaining =
        page.get(*position..).filter(|_| page.len() <= i32::MAX as usize).ok_or_else(truncated_page_error)?;
    let mut unvalidated = remaining;
    let mut references_page = false;
    for _ in 0..count {
        let prefix = u128::from_le_bytes(load_zero_padded(remaining));
        let length = prefix as u32 as usize;
        let value =
            remaining.get(4..).filter(|value| length <= value.len()).ok_or_else(truncated_page_error)?;
        if length >= 0x80 {
            validate_utf8(&unvalidated[..unvalidated.len() - remaining.len()])?;
            unvalidated = value;
        }
        references_page |= length > MAX_INLINE_LENGTH;
        let location = u128::from(buffer_index) << 64 | ((page.len() - value.len()) as u128) << 96;
        views.push(
            INLINE_MASKS.get(length).map_or(u128::from(prefix as u64) | location, |mask| prefix & mask),
        );
        remaining = &value[length..];
    }
    validate_utf8(&unvalidated[..unvalidated.len() - remaining.len()])?;
    *position = page.len() - remaining.len();
    Ok(references_page)
}

#[cfg(test)]
mod tests {
    use arrow::array::StringViewArray;

    use super::*;

    /// Three PLAIN values: inline, empty, and one byte too long to be inline.
    const PLAIN_STRINGS: &[u8] = b"\x02\0\0\0hi\0\0\0\0\x0d\0\0\0thirteen char";

    fn decode(encoding: Encoding, page: &[u8], count: usize) -> Result<ArrayRef> {
        let mut decoder = ByteViewDecoder::new(true);
        decoder.set_dictionary(&PLAIN_STRINGS.into(), 3)?;
        decoder.start_page(encoding, Bytes::copy_from_slice(page), 0)?;
        decoder.read(count, None, count)?;
        let array = decoder.finish(count, None)?;
        array.to_data().validate_full()?;
        Ok(array)
    }

    #[test]
    fn plain_and_dictionary_values_have_a_length_prefix() {
        let expected = StringViewArray::from(vec!["hi", "", "thirteen char"]);
        assert_eq!(decode(Encoding::PLAIN, PLAIN_STRINGS, 3).unwrap().as_ref(), &expected);
        assert_eq!(
            decode(Encoding::RLE_DICTIONARY, &[2, 0b11, 0b10_01_00, 0], 3).unwrap().as_ref(),
            &expected
        );
    }

    #[test]
    fn truncated_and_malformed_values_are_rejected() {
        let is_corrupt = |page, count| matches!(decode(Encoding::PLAIN, page, count), Err(Error::Corrupt(_)));
        for length in 0..PLAIN_STRINGS.len() {
            assert!(is_corrupt(&PLAIN_STRINGS[..length], 3), "length {length}");
        }
        assert!(is_corrupt(b"\xff\xff\xff\xffa", 1));
        assert!(is_corrupt(b"\x01\0\0\0\xc3\x01\0\0\0\xa9", 2));
    }
}
