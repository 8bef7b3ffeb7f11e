//! Decodes the physical types INT32, INT64, FLOAT and DOUBLE.

use std::sync::Arc;

use arrow::array::{ArrayRef, PrimitiveArray, downcast_primitive};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use bytes::Bytes;
use parquet::basic::Encoding;

use super::column_chunk::{SelectedIndices, ValueDecoder};
use super::truncated_page_error;
use super::value_buffer::ValueBuffer;
use crate::Result;

/// An integer whose PLAIN encoding has `N` bytes. A float is decoded as the integer with the same bits.
pub(super) trait FromPlain<const N: usize>: ArrowNativeType {
    fn from_plain(bytes: [u8; N]) -> Self;
}

macro_rules! from_plain {
    ($($encoded:ty => $number:ty),*) => {$(
        impl FromPlain<{ size_of::<$encoded>() }> for $number {
            fn from_plain(bytes: [u8; size_of::<$encoded>()]) -> Self {
                Self::from(<$encoded>::from_le_bytes(bytes))
            }
        }
    )*};
}
from_plain!(i32 => i32, i64 => i64, i32 => i128, i64 => i128);

pub(super) struct PrimitiveDecoder<T, const N: usize> {
    data_type: DataType,
    dictionary: Bytes,
    buffer: ValueBuffer<T>,
    plain_page: Bytes,
    position: usize,
}

impl<T: FromPlain<N>, const N: usize> PrimitiveDecoder<T, N> {
    pub(super) fn new(data_type: &DataType) -> Self {
        Self {
            data_type: data_type.clone(),
            dictionary: Bytes::new(),
            buffer: ValueBuffer::default(),
            plain_page: Bytes::new(),
            position: 0,
        }
    }
}

impl<T: FromPlain<N>, const N: usize> ValueDecoder for PrimitiveDecoder<T, N> {
    fn set_dictionary(&mut self, page: &Bytes, count: usize) -> Result<()> {
        self.dictionary = page.slice_ref(page.get(..count * N).ok_or_else(truncated_page_error)?);
        Ok(())
    }

    fn start_page(&mut self, encoding: Encoding, page: Bytes, start: usize) -> Result<()> {
        self.plain_page = self.buffer.start_page(encoding, page, start)?;
        self.position = start;
        Ok(())
    }

    fn skip(&mut self, count: usize) -> Result<()> {
        self.position += count * N;
        self.buffer.indices.as_mut().map_or(Ok(()), |indices| indices.for_each_run(count, |_| ()))
    }

    fn read(
        &mut self,
        count: usize,
        selected: Option<SelectedIndices<'_>>,
        capacity_hint: usize,
    ) -> Result<()> {
        if !self.buffer.read_dictionary_encoded(
            self.dictionary.as_chunks().0,
            T::from_plain,
            count,
            selected,
            capacity_hint,
        )? {
            let encoded = self
                .plain_page
                .get(self.position..self.position + count * N)
                .ok_or_else(truncated_page_error)?;
            let encoded = encoded.as_chunks().0;
            let values = &mut self.buffer.values;
            match selected {
                None => values.extend(encoded.iter().map(|bytes| T::from_plain(*bytes))),
                Some(selected) => values.extend(selected.iter().map(|index| T::from_plain(encoded[index]))),
            }
            self.position += count * N;
        }
        Ok(())
    }

    fn finish(&mut self, _: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        build_array(Buffer::from_vec(self.buffer.take(nulls.as_ref())), nulls, &self.data_type)
    }
}

fn build_array(values: Buffer, nulls: Option<NullBuffer>, data_type: &DataType) -> Result<ArrayRef> {
    macro_rules! build_typed_array {
        ($type:ty) => {
            Ok(Arc::new(
                PrimitiveArray::<$type>::try_new(values.into(), nulls)?.with_data_type(data_type.clone()),
            ))
        };
    }
    downcast_primitive! {
        data_type => (build_typed_array),
        _ => Err(truncated_page_error()),
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Float64Array, Int32Array};

    use super::*;

    /// The PLAIN encoding of 1, -2 and 256.
    const PLAIN_INTS: &[u8] = &[1, 0, 0, 0, 0xfe, 0xff, 0xff, 0xff, 0, 1, 0, 0];

    fn open_page(encoding: Encoding, page: &'static [u8]) -> PrimitiveDecoder<i32, 4> {
        let mut decoder = PrimitiveDecoder::new(&DataType::Int32);
        decoder.set_dictionary(&PLAIN_INTS.into(), 3).unwrap();
        decoder.start_page(encoding, page.into(), 0).unwrap();
        decoder
    }

    #[test]
    fn plain_values_are_little_endian_and_omit_nulls() {
        let mut decoder = open_page(Encoding::PLAIN, PLAIN_INTS);
        decoder.skip(1).unwrap();
        decoder.read(2, None, 3).unwrap();
        let array = decoder.finish(3, Some(vec![true, false, true].into())).unwrap();
        assert_eq!(array.as_ref(), &Int32Array::from(vec![Some(-2), None, Some(256)]));

        let mut decoder = PrimitiveDecoder::<i64, 8>::new(&DataType::Float64);
        decoder.start_page(Encoding::PLAIN, vec![0, 0, 0, 0, 0, 0, 0xf8, 0x3f].into(), 0).unwrap();
        decoder.read(1, None, 1).unwrap();
        assert_eq!(decoder.finish(1, None).unwrap().as_ref(), &Float64Array::from(vec![1.5]));
    }

    #[test]
    fn dictionary_indices_follow_their_bit_width() {
        // Width 2, an RLE run of index 2 twice, then a bit-packed group that starts with 0, 1.
        let page = &[2, 2 << 1, 2, 0b11, 0b0100, 0];
        let selected = SelectedIndices { indices: &[1, 3], first: 0 };
        for (selected, expected) in [(None, vec![256, 256, 1, -2]), (Some(selected), vec![256, -2])] {
            let mut decoder = open_page(Encoding::RLE_DICTIONARY, page);
            decoder.read(4, selected, 4).unwrap();
            assert_eq!(decoder.finish(expected.len(), None).unwrap().as_ref(), &Int32Array::from(expected));
        }
    }

    #[test]
    fn truncated_pages_and_invalid_indices_are_rejected() {
        assert!(open_page(Encoding::PLAIN, &PLAIN_INTS[..11]).read(3, None, 3).is_err());
        assert!(open_page(Encoding::PLAIN, &[]).set_dictionary(&PLAIN_INTS.into(), 4).is_err());
        let error = open_page(Encoding::RLE_DICTIONARY, &[2, 1 << 1, 3]).read(1, None, 1).unwrap_err();
        assert!(error.to_string().contains("expected less than 3"), "{error}");
    }
}
