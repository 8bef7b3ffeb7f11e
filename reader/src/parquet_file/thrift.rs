//! A reader of the Thrift compact protocol, which encodes Parquet footers and page headers.

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
pub(super) const LIST: u8 = 9;
const SET: u8 = 10;
pub(super) const STRUCT: u8 = 12;
const MAX_DEPTH: u32 = 32;

/// Wraps the unread bytes. Every method returns `None` if they are truncated or malformed.
pub(super) struct ThriftReader<'a>(pub(super) &'a [u8]);

impl ThriftReader<'_> {
    #[inline]
    fn read_byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn skip_bytes(&mut self, length: u64) -> Option<()> {
        self.0.split_off(..usize::try_from(length).ok()?).map(drop)
    }

    #[inline]
    pub(super) fn read_varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.read_byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    /// Updates `id` to the next field's ID and returns its type. Returns `Some(None)` at the end of the struct.
    #[inline]
    pub(super) fn read_field_header(&mut self, id: &mut i64) -> Option<Option<u8>> {
        let header = self.read_byte()?;
        *id = match header >> 4 {
            _ if header == 0 => return Some(None),
            0 => (self.read_varint()? >> 1).cast_signed(),
            delta => id.checked_add(delta.into())?,
        };
        Some(Some(header & 0xf))
    }

    /// Reads an `i32` field, or a boolean field as 0 or 1.
    #[inline]
    pub(super) fn read_i32(&mut self, type_id: u8) -> Option<i32> {
        match type_id {
            TRUE => Some(1),
            FALSE => Some(0),
            I32 => {
                let zigzag = u32::try_from(self.read_varint()?).ok()?;
                Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
            }
            _ => None,
        }
    }

    /// Reads the length and the element type of a list.
    pub(super) fn read_list_header(&mut self) -> Option<(u64, u8)> {
        let header = self.read_byte()?;
        let length = if header >> 4 == 0xf { self.read_varint()? } else { (header >> 4).into() };
        Some((length, header & 0xf))
    }

    pub(super) fn skip_field(&mut self, type_id: u8, depth: u32) -> Option<()> {
        // A boolean field has no payload: the type encodes its value.
        if matches!(type_id, TRUE | FALSE) { Some(()) } else { self.skip(type_id, depth) }
    }

    pub(super) fn skip(&mut self, type_id: u8, depth: u32) -> Option<()> {
        match type_id {
            TRUE | FALSE | BYTE => self.skip_bytes(1),
            I16 | I32 | I64 => self.read_varint().map(drop),
            DOUBLE => self.skip_bytes(8),
            BINARY => self.read_varint().and_then(|length| self.skip_bytes(length)),
            LIST | SET if depth < MAX_DEPTH => {
                let (count, type_id) = self.read_list_header()?;
                (0..count).try_for_each(|_| self.skip(type_id, depth + 1))
            }
            STRUCT if depth < MAX_DEPTH => {
                let mut id = 0;
                while let Some(type_id) = self.read_field_header(&mut id)? {
                    self.skip_field(type_id, depth + 1)?;
                }
                Some(())
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_zigzag_varints() {
        assert_eq!(ThriftReader(&[0xdf, 0x89, 0x03]).read_varint(), Some(50_399));
        let min = [0xff, 0xff, 0xff, 0xff, 0x0f];
        for (bytes, expected) in [(&[0][..], 0), (&[1], -1), (&[2], 1), (&min, i32::MIN)] {
            assert_eq!(ThriftReader(bytes).read_i32(I32), Some(expected));
        }
        assert_eq!(ThriftReader(&[0x80, 0x80, 0x80, 0x80, 0x10]).read_i32(I32), None);
        assert_eq!(ThriftReader(&[0xff; 11]).read_varint(), None);
    }

    #[test]
    fn field_ids_are_deltas_or_explicit() {
        let mut reader = ThriftReader(&[0x31, 0x02, 40, 0x11, 0]);
        let mut id = 0;
        for expected in [(Some(TRUE), 3), (Some(FALSE), 20), (Some(TRUE), 21), (None, 21)] {
            assert_eq!((reader.read_field_header(&mut id).unwrap(), id), expected);
        }
    }

    #[test]
    fn list_length_is_inline_up_to_14() {
        assert_eq!(ThriftReader(&[0xe5]).read_list_header(), Some((14, I32)));
        assert_eq!(ThriftReader(&[0xfc, 15]).read_list_header(), Some((15, STRUCT)));
    }

    #[test]
    fn skip_consumes_exactly_one_value_and_rejects_truncation() {
        // A boolean, a byte, an i64, a double, a binary, a list of two booleans, and an empty struct.
        let bytes = b"\x11\x13\x07\x16\x80\x01\x17\0\0\0\0\0\0\xf0\x3f\x18\x02hi\x19\x21\x01\x02\x1c\0\0";
        let mut reader = ThriftReader(bytes);
        assert_eq!((reader.skip(STRUCT, 0), reader.0.len()), (Some(()), 0));
        for length in 0..bytes.len() {
            assert_eq!(ThriftReader(&bytes[..length]).skip(STRUCT, 0), None, "length {length}");
        }
    }

    #[test]
    fn skip_rejects_unknown_types_and_deep_nesting() {
        assert_eq!(ThriftReader(&[0x1f, 0, 0]).skip(STRUCT, 0), None);
        let skip_nested =
            |depth| ThriftReader(&[vec![0x1c; depth], vec![0; depth + 1]].concat()).skip(STRUCT, 0);
        assert_eq!((skip_nested(31), skip_nested(32)), (Some(()), None));
    }
}
