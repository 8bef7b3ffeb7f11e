//! The Parquet variant binary encoding.
//!
//! Reading validates only the bytes that it accesses, so getting one field of a large object is cheap. It never panics.
//!
//! The parquet-variant crate is the reference in tests, but cannot replace this module. It either validates the
//! complete value and metadata, which a filter on one field would pay for in every row, or panics on corrupt input. It
//! also rejects nesting beyond 128 levels, which tables written by Firn may have.

mod container;
mod metadata;
mod scalar;

pub(super) use self::container::finish_array;
pub use self::container::{Elements, ObjectField, ObjectFields, finish_object};
pub use self::metadata::VariantMetadata;
pub(super) use self::metadata::VariantMetadataBuilder;
pub use self::scalar::Scalar;

/// The encoding of JSON null.
pub const NULL: &[u8] = &[0];

/// A violation of the encoding, described by a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DecodeError(pub &'static str);

const TRUNCATED: DecodeError = DecodeError("the value is truncated, or an offset is out of range");
/// The error for nesting beyond [`super::MAX_DEPTH`].
pub(super) const TOO_DEEP: DecodeError = DecodeError("the value nests deeper than the limit of 500 levels");
/// The error for a duplicate key in an object.
pub const DUPLICATE_KEY: DecodeError = DecodeError("an object has the same key twice");

const OBJECT: u8 = 2;
const ARRAY: u8 = 3;

/// The top level of a value.
#[derive(Debug, Clone, Copy)]
pub enum Node<'a> {
    /// A primitive or a short string.
    Scalar(Scalar<'a>),
    /// An object.
    Object(ObjectFields<'a>),
    /// An array.
    Array(Elements<'a>),
}

impl<'a> Node<'a> {
    /// Reads the value at the start of `bytes`.
    ///
    /// # Errors
    /// If its top level is malformed.
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        match bytes.first().ok_or(TRUNCATED)? & 3 {
            OBJECT => ObjectFields::read(bytes).map(Self::Object),
            ARRAY => Elements::read(bytes).map(Self::Array),
            _ => Scalar::read(bytes).map(Self::Scalar),
        }
    }
}

/// Returns the encoded value at the start of `bytes`, without trailing bytes.
#[inline]
pub(super) fn slice_first_value(bytes: &[u8]) -> Result<&[u8], DecodeError> {
    let size = match bytes.first().ok_or(TRUNCATED)? & 3 {
        OBJECT => ObjectFields::read(bytes)?.size(),
        ARRAY => Elements::read(bytes)?.size(),
        _ => Scalar::size(bytes)?,
    };
    bytes.get(..size).ok_or(TRUNCATED)
}

/// A slice of little-endian unsigned integers, each `width` bytes long, from 1 to 4.
#[derive(Debug, Clone, Copy)]
struct UintSlice<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> UintSlice<'a> {
    /// Consumes `count` integers from the front of `remaining`.
    #[inline]
    fn take(remaining: &mut &'a [u8], count: usize, width: u8) -> Result<Self, DecodeError> {
        let width = usize::from(width);
        Ok(Self { bytes: remaining.split_off(..count.saturating_mul(width)).ok_or(TRUNCATED)?, width })
    }

    /// `index` must be less than the `count` passed to [`Self::take`].
    #[inline]
    fn get(&self, index: usize) -> usize {
        if self.width == 1 {
            return self.bytes[index].into();
        }
        let bytes = &self.bytes[index * self.width..][..self.width];
        bytes.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte))
    }
}

/// The minimum number of bytes that can represent `max_value`.
fn compute_byte_width(max_value: usize) -> Result<u8, DecodeError> {
    let max_value =
        u32::try_from(max_value).map_err(|_| DecodeError("the value is larger than the limit of 4 GiB"))?;
    Ok(4 - ((max_value | 1).leading_zeros() / 8) as u8)
}

#[inline]
fn write_uint(output: &mut Vec<u8>, number: usize, width: u8) {
    let end = output.len() + usize::from(width);
    output.extend_from_slice(&(number as u32).to_le_bytes());
    output.truncate(end);
}

#[cfg(test)]
mod tests {
    //! The expected bytes follow the header layouts and the primitive type table of VariantEncoding.md.

    use super::*;

    /// Version 1, sorted, one-byte offsets, with the keys `a` and `bc`.
    const METADATA: &[u8] = b"\x11\x02\x00\x01\x03abc";
    /// `{"a": 7, "bc": true}`, with the values stored in the opposite order to the keys.
    const OBJECT_VALUE: &[u8] = &[0x02, 2, 0, 1, 1, 0, 3, 0x04, 0x0c, 7];

    #[test]
    fn primitives_round_trip_and_reject_truncation() {
        let timestamp = |nanos, utc| Scalar::Timestamp { ticks: 1, nanos, utc };
        let one = &1i64.to_le_bytes()[..];
        for (type_id, payload, expected) in [
            (0, &[][..], Scalar::Null),
            (1, &[], Scalar::Boolean(true)),
            (2, &[], Scalar::Boolean(false)),
            (3, &[0xff], Scalar::Integer { value: -1, width: 1 }),
            (4, &[0x34, 0x12], Scalar::Integer { value: 0x1234, width: 2 }),
            (6, one, Scalar::Integer { value: 1, width: 8 }),
            (7, &[0, 0, 0, 0, 0, 0, 0xf8, 0x3f], Scalar::Double(1.5)),
            (8, &[2, 0xd2, 0x04, 0, 0], Scalar::Decimal { unscaled: 1234, scale: 2, width: 4 }),
            (11, &[0xff; 4], Scalar::Date(-1)),
            (12, one, timestamp(false, true)),
            (13, one, timestamp(false, false)),
            (14, &[0, 0, 0xc0, 0x3f], Scalar::Float(1.5)),
            (15, &[1, 0, 0, 0, 9], Scalar::Binary(&[9])),
            (17, one, Scalar::Time(1)),
            (18, one, timestamp(true, true)),
            (19, one, timestamp(true, false)),
            (20, &[5; 16], Scalar::Uuid([5; 16])),
        ] {
            let bytes = [&[type_id << 2], payload].concat();
            assert_eq!(Scalar::read(&bytes), Ok(expected));
            assert_eq!(Scalar::read(&bytes[..bytes.len() - 1]), Err(TRUNCATED));
            let mut written = Vec::new();
            expected.write(&mut written);
            assert_eq!(written, bytes);
        }
        assert_eq!(Scalar::read(b"\x09hi"), Ok(Scalar::String("hi")));
        assert_eq!(Scalar::read(b"\x40\x02\0\0\0hi"), Ok(Scalar::String("hi")));
    }

    #[test]
    fn object_fields_are_found_by_key() {
        let metadata = VariantMetadata::read(METADATA).unwrap();
        let Ok(Node::Object(fields)) = Node::read(OBJECT_VALUE) else { panic!("expected an object") };
        assert_eq!(fields.get("a", &metadata), Ok(Some(&[0x0c, 7][..])));
        assert_eq!(fields.get("bc", &metadata), Ok(Some(&[0x04][..])));
        assert_eq!(fields.get("b", &metadata), Ok(None));
    }

    #[test]
    fn large_array_has_a_four_byte_count() {
        // `is_large`, two-byte offsets, and the elements null and false.
        let bytes = [0b1_01_11, 2, 0, 0, 0, 0, 0, 1, 0, 2, 0, 0x00, 0x08];
        let Ok(Node::Array(elements)) = Node::read(&bytes) else { panic!("expected an array") };
        assert_eq!(elements.iter().collect::<Vec<_>>(), [Ok(NULL), Ok(&[0x08][..])]);
    }

    #[test]
    fn truncated_and_malformed_input_is_rejected() {
        assert!((0..METADATA.len()).all(|length| VariantMetadata::read(&METADATA[..length]).is_err()));
        assert!((0..OBJECT_VALUE.len()).all(|length| Node::read(&OBJECT_VALUE[..length]).is_err()));
        assert!(VariantMetadata::read(&[2, 0, 0]).is_err());
        assert!(VariantMetadata::read(METADATA).unwrap().key(2).is_err());
        // An unknown type ID, a decimal scale of 39, and a string that is not UTF-8.
        for bytes in [&[21 << 2][..], &[8 << 2, 39, 0, 0, 0, 0], &[0x05, 0xff]] {
            assert!(Node::read(bytes).is_err(), "{bytes:?}");
        }
    }
}
