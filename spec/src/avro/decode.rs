//! Reading Avro's binary encoding.

use super::{AvroError, AvroField, AvroSchema, DecodeResult};

const TRUNCATED: AvroError = AvroError(&"unexpected end of input in an Avro value");
const WRONG_TYPE: AvroError = AvroError(&"a field's Avro type differs from its type in the spec");

/// A decoder over the remaining input. Methods that take a schema resolve unions and return `None` for null.
pub(crate) struct Decoder<'a>(pub(crate) &'a [u8]);

impl<'a> Decoder<'a> {
    #[inline(always)]
    pub(crate) fn read_varint(&mut self) -> DecodeResult<i64> {
        let (zigzag, rest) = match self.0 {
            [byte @ ..0x80, rest @ ..] => (u64::from(*byte), rest),
            [low, high @ ..0x80, rest @ ..] => (u64::from(low & 0x7f) | u64::from(*high) << 7, rest),
            longer => decode_long_varint(longer).ok_or(TRUNCATED)?,
        };
        self.0 = rest;
        Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    #[inline]
    pub(crate) fn take(&mut self, length: usize) -> DecodeResult<&'a [u8]> {
        self.0.split_off(..length).ok_or(TRUNCATED)
    }

    #[inline(always)]
    pub(crate) fn read_length_prefixed(&mut self) -> DecodeResult<&'a [u8]> {
        let length = self.read_varint()?;
        self.take(length.try_into().map_err(|_| TRUNCATED)?)
    }

    #[inline]
    pub(crate) fn resolve<'t>(&mut self, ty: &'t AvroSchema) -> DecodeResult<Option<&'t AvroSchema>> {
        let ty = match ty {
            AvroSchema::Union(branches) => usize::try_from(self.read_varint()?)
                .ok()
                .and_then(|index| branches.get(index))
                .ok_or(WRONG_TYPE)?,
            _ => ty,
        };
        Ok((!matches!(ty, AvroSchema::Null)).then_some(ty))
    }

    #[inline]
    pub(crate) fn read_long(&mut self, ty: &AvroSchema) -> DecodeResult<Option<i64>> {
        match self.resolve(ty)? {
            None => Ok(None),
            Some(AvroSchema::Int | AvroSchema::Long) => self.read_varint().map(Some),
            Some(_) => Err(WRONG_TYPE),
        }
    }

    #[inline]
    pub(crate) fn read_int(&mut self, ty: &AvroSchema) -> DecodeResult<Option<i32>> {
        self.read_long(ty)?.map(|long| long.try_into().map_err(|_| WRONG_TYPE)).transpose()
    }

    pub(crate) fn read_boolean(&mut self, ty: &AvroSchema) -> DecodeResult<Option<bool>> {
        match self.resolve(ty)? {
            None => Ok(None),
            Some(AvroSchema::Boolean) => Ok(Some(self.take(1)? != [0])),
            Some(_) => Err(WRONG_TYPE),
        }
    }

    #[inline]
    pub(crate) fn read_bytes(&mut self, ty: &AvroSchema) -> DecodeResult<Option<&'a [u8]>> {
        match self.resolve(ty)? {
            None => Ok(None),
            Some(AvroSchema::Bytes) => self.read_length_prefixed().map(Some),
            Some(AvroSchema::Fixed(length)) => self.take(*length).map(Some),
            Some(_) => Err(WRONG_TYPE),
        }
    }

    pub(crate) fn read_string(&mut self, ty: &AvroSchema) -> DecodeResult<Option<&'a str>> {
        self.read_bytes(ty)?
            .map(|bytes| str::from_utf8(bytes).map_err(|_| AvroError(&"a string is not UTF-8")))
            .transpose()
    }

    /// Returns the fields of the next record, whose values the caller then reads. The slice is empty for null.
    pub(crate) fn read_record_schema<'t>(&mut self, ty: &'t AvroSchema) -> DecodeResult<&'t [AvroField]> {
        match self.resolve(ty)? {
            None => Ok(&[]),
            Some(AvroSchema::Record(fields)) => Ok(fields),
            Some(_) => Err(WRONG_TYPE),
        }
    }

    /// Returns the item schema of the next array, whose items the caller then reads with [`Decoder::read_items`].
    pub(crate) fn read_item_schema<'t>(
        &mut self,
        ty: &'t AvroSchema,
    ) -> DecodeResult<Option<&'t AvroSchema>> {
        match self.resolve(ty)? {
            None => Ok(None),
            Some(AvroSchema::Array(item)) => Ok(Some(item)),
            Some(_) => Err(WRONG_TYPE),
        }
    }

    /// Reads an array into a vector, which is empty for null.
    pub(crate) fn read_list<T>(
        &mut self,
        ty: &AvroSchema,
        read: impl Fn(&mut Self, &AvroSchema) -> DecodeResult<Option<T>>,
    ) -> DecodeResult<Vec<T>> {
        let mut list = Vec::new();
        if let Some(item) = self.read_item_schema(ty)? {
            self.read_items(|decoder| read(decoder, item).map(|item| list.extend(item)))?;
        }
        Ok(list)
    }

    /// Calls `read` once for each item of an array or a map.
    #[inline]
    pub(crate) fn read_items(
        &mut self,
        mut read: impl FnMut(&mut Self) -> DecodeResult<()>,
    ) -> DecodeResult<()> {
        self.read_blocks(|decoder, count| (0..count).try_for_each(|_| read(decoder)))
    }

    /// Calls `read` with the count of each block of an array's or a map's items.
    #[inline]
    pub(crate) fn read_blocks(
        &mut self,
        mut read: impl FnMut(&mut Self, u64) -> DecodeResult<()>,
    ) -> DecodeResult<()> {
        loop {
            let count = self.read_varint()?;
            if count == 0 {
                return Ok(());
            }
            if count < 0 {
                // The block's size in bytes.
                self.read_varint()?;
            }
            if count.unsigned_abs() > self.0.len() as u64 {
                return Err(TRUNCATED);
            }
            read(self, count.unsigned_abs())?;
        }
    }

    pub(crate) fn skip(&mut self, ty: &AvroSchema) -> DecodeResult<()> {
        match self.resolve(ty)? {
            None | Some(AvroSchema::Null) => Ok(()),
            Some(AvroSchema::Boolean) => self.take(1).map(drop),
            Some(AvroSchema::Int | AvroSchema::Long) => self.read_varint().map(drop),
            Some(AvroSchema::Float) => self.take(4).map(drop),
            Some(AvroSchema::Double) => self.take(8).map(drop),
            Some(AvroSchema::Bytes) => self.read_length_prefixed().map(drop),
            Some(AvroSchema::Fixed(length)) => self.take(*length).map(drop),
            Some(AvroSchema::Record(fields)) => fields.iter().try_for_each(|field| self.skip(&field.ty)),
            Some(AvroSchema::Array(item)) => self.read_items(|decoder| decoder.skip(item)),
            Some(AvroSchema::Map(value)) => {
                self.read_items(|decoder| decoder.read_length_prefixed().and_then(|_| decoder.skip(value)))
            }
            Some(AvroSchema::Union(_)) => Err(WRONG_TYPE),
        }
    }
}

fn decode_long_varint(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let mut value = 0;
    for (index, byte) in bytes.iter().enumerate().take(10) {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte & 0x80 == 0 {
            return Some((value, &bytes[index + 1..]));
        }
    }
    None
}
