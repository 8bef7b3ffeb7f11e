//! Reads and writes variant objects and arrays.

use super::{
    ARRAY, DecodeError, OBJECT, TRUNCATED, UintSlice, VariantMetadata, compute_byte_width, slice_first_value,
    write_uint,
};

/// The elements of an array.
#[derive(Debug, Clone, Copy)]
pub struct Elements<'a> {
    count: usize,
    offsets: UintSlice<'a>,
    data: &'a [u8],
    header_size: usize,
}

impl<'a> Elements<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let (header, mut remaining) = bytes.split_first().ok_or(TRUNCATED)?;
        let count = UintSlice::take(&mut remaining, 1, if header & 0x10 == 0 { 1 } else { 4 })?.get(0);
        Self::from_offsets(bytes, remaining, count)
    }

    /// `remaining` is the suffix of `bytes` that starts at the offsets.
    fn from_offsets(bytes: &[u8], mut remaining: &'a [u8], count: usize) -> Result<Self, DecodeError> {
        let offsets = UintSlice::take(&mut remaining, count.saturating_add(1), (bytes[0] >> 2 & 3) + 1)?;
        let data = remaining.get(..offsets.get(count)).ok_or(TRUNCATED)?;
        Ok(Self { count, offsets, data, header_size: bytes.len() - remaining.len() })
    }

    pub(super) fn size(&self) -> usize {
        self.header_size + self.data.len()
    }

    /// The bytes of all elements.
    pub(crate) fn data(&self) -> &'a [u8] {
        self.data
    }

    /// Returns the encoded element at `index`, or `None` if `index` is out of range.
    ///
    /// # Errors
    /// If the element's offset or size exceeds the array's bytes.
    pub fn get(&self, index: usize) -> Result<Option<&'a [u8]>, DecodeError> {
        (index < self.count).then(|| self.slice_value(index)).transpose()
    }

    /// Iterates over the encoded elements.
    pub fn iter(self) -> impl Iterator<Item = Result<&'a [u8], DecodeError>> {
        // Reject overlapping values, with which a small input could expand exponentially.
        let mut unclaimed_bytes = self.data.len();
        (0..self.count).map(move |index| {
            let value = self.slice_value(index)?;
            unclaimed_bytes = unclaimed_bytes
                .checked_sub(value.len())
                .ok_or(DecodeError("two values of a container overlap"))?;
            Ok(value)
        })
    }

    #[inline]
    fn slice_value(&self, index: usize) -> Result<&'a [u8], DecodeError> {
        slice_first_value(self.data.get(self.offsets.get(index)..).ok_or(TRUNCATED)?)
    }
}

/// The fields of an object.
#[derive(Debug, Clone, Copy)]
pub struct ObjectFields<'a> {
    ids: UintSlice<'a>,
    values: Elements<'a>,
}

impl<'a> ObjectFields<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let (header, mut remaining) = bytes.split_first().ok_or(TRUNCATED)?;
        let count = UintSlice::take(&mut remaining, 1, if header & 0x40 == 0 { 1 } else { 4 })?.get(0);
        let ids = UintSlice::take(&mut remaining, count, (header >> 4 & 3) + 1)?;
        Ok(Self { ids, values: Elements::from_offsets(bytes, remaining, count)? })
    }

    pub(super) fn size(&self) -> usize {
        self.values.size()
    }

    /// The bytes of all field values.
    pub(crate) fn data(&self) -> &'a [u8] {
        self.values.data
    }

    /// Returns the encoded value of the field named `key`, if there is one.
    ///
    /// # Errors
    /// If a field ID, offset or size is out of range.
    pub fn get(&self, key: &str, dictionary: &VariantMetadata<'_>) -> Result<Option<&'a [u8]>, DecodeError> {
        let compare = |index| Ok(dictionary.key_bytes(self.ids.get(index))?.cmp(key.as_bytes()));
        let mut low = 0;
        let mut high = self.values.count;
        while low < high {
            let middle = low.midpoint(high);
            match compare(middle)? {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return self.values.get(middle),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        // Fall back to a linear search: some writers sort keys by UTF-16 code units, or not at all.
        for index in 0..self.values.count {
            if dictionary.key_bytes(self.ids.get(index))? == key.as_bytes() {
                return self.values.get(index);
            }
        }
        Ok(None)
    }

    /// Iterates over the field IDs and encoded values.
    pub fn iter(self) -> impl Iterator<Item = Result<(usize, &'a [u8]), DecodeError>> {
        self.values.iter().enumerate().map(move |(index, value)| Ok((self.ids.get(index), value?)))
    }
}

/// A field of an object that is being written.
#[derive(Debug, Clone, Copy)]
pub struct ObjectField {
    /// The field ID, an index into the metadata dictionary.
    pub id: usize,
    /// The offset of its value in the output.
    pub position: usize,
}

/// Turns the values in `output[start..]` into an object. `fields` must be sorted by key.
///
/// # Errors
/// If the object exceeds 4 GiB.
pub fn finish_object(output: &mut Vec<u8>, start: usize, fields: &[ObjectField]) -> Result<(), DecodeError> {
    let end = output.len();
    let id_width = compute_byte_width(fields.iter().map(|field| field.id).max().unwrap_or(0))?;
    let offset_width = compute_byte_width(end - start)?;
    let is_large = fields.len() > 255;
    output.push(u8::from(is_large) << 6 | (id_width - 1) << 4 | (offset_width - 1) << 2 | OBJECT);
    write_uint(output, fields.len(), if is_large { 4 } else { 1 });
    fields.iter().for_each(|field| write_uint(output, field.id, id_width));
    fields.iter().for_each(|field| write_uint(output, field.position - start, offset_width));
    write_uint(output, end - start, offset_width);
    move_header_to_front(output, start, end);
    Ok(())
}

/// Turns the values in `output[start..]`, which start at `positions`, into an array.
pub(crate) fn finish_array(
    output: &mut Vec<u8>,
    start: usize,
    positions: &[usize],
) -> Result<(), DecodeError> {
    let end = output.len();
    let offset_width = compute_byte_width(end - start)?;
    let is_large = positions.len() > 255;
    output.push(u8::from(is_large) << 4 | (offset_width - 1) << 2 | ARRAY);
    write_uint(output, positions.len(), if is_large { 4 } else { 1 });
    positions.iter().chain([&end]).for_each(|position| write_uint(output, position - start, offset_width));
    move_header_to_front(output, start, end);
    Ok(())
}

/// Moves the header before the values. It is written after them because its size depends on them.
fn move_header_to_front(output: &mut [u8], start: usize, header: usize) {
    let header_size = output.len() - header;
    output[start..].rotate_right(header_size);
}
