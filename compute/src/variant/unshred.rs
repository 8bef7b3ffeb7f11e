//! Reconstructs encoded variant values from shredded columns.

use std::rc::Rc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, BinaryViewBuilder};
use arrow::buffer::NullBuffer;
use foldhash::HashMap;

use super::builder::build_variant_array;
use super::encoding::{DecodeError, NULL, Node, ObjectField, VariantMetadata, finish_array, finish_object};
use super::shredded::{ShreddedArray, ShreddedField, TypedKind, ValuePair, find_field};
use super::{Error, Result};

pub(super) const VALUE_CONFLICT: DecodeError = DecodeError("a row has both a value and a typed_value");

/// Returns the unshredded form of a variant array. An array that is not shredded is not copied.
///
/// # Errors
/// If `variants` is not a variant array, or a row violates the shredding spec.
pub fn unshred(variants: &dyn Array) -> Result<ArrayRef> {
    EncodedRows::new(variants).map(EncodedRows::into_array)
}

/// The encoded metadata and value of each row of a variant array.
pub(super) struct EncodedRows {
    pub(super) metadata: BinaryViewArray,
    value: BinaryViewArray,
    nulls: Option<NullBuffer>,
}

impl EncodedRows {
    pub(super) fn new(variants: &dyn Array) -> Result<Self> {
        let shredded = ShreddedArray::new(variants)?;
        let nulls = shredded.root.nulls.clone();
        let metadata = shredded.get_metadata(nulls.as_ref())?;
        if let ValuePair { value: Some(value), typed: None, .. } = &shredded.root
            && is_valid_where(value, nulls.as_ref())
        {
            return Ok(Self { metadata, value: value.clone(), nulls });
        }
        let mut unshredder = Unshredder::new(&shredded);
        let mut values = BinaryViewBuilder::with_capacity(variants.len());
        for row in 0..variants.len() {
            let value = unshredder.unshred_value(row, &shredded.root, row).map_err(|error| error.at(row))?;
            values.try_append_value(value.unwrap_or(NULL))?;
        }
        Ok(Self { metadata, value: values.finish(), nulls })
    }

    pub(super) fn into_array(self) -> ArrayRef {
        build_variant_array(self.metadata, self.value, self.nulls)
    }

    /// Returns the metadata and value of `row`, or `None` if it is SQL null.
    #[inline]
    pub(super) fn get(&self, row: usize) -> Option<(&[u8], &[u8])> {
        let is_valid = self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        is_valid.then(|| (self.metadata.value(row), self.value.value(row)))
    }
}

/// Whether `array` is valid in every row that is valid in `nulls`.
fn is_valid_where(array: &BinaryViewArray, nulls: Option<&NullBuffer>) -> bool {
    let array_nulls = array.nulls().filter(|array_nulls| array_nulls.null_count() > 0);
    array_nulls.is_none_or(|array_nulls| nulls.is_some_and(|nulls| nulls.contains(array_nulls)))
}

impl ShreddedArray {
    /// Returns the metadata column, which must be valid in every row that is valid in `nulls`.
    pub(super) fn get_metadata(&self, nulls: Option<&NullBuffer>) -> Result<BinaryViewArray> {
        let metadata = self.metadata.as_ref().filter(|metadata| is_valid_where(metadata, nulls));
        metadata
            .cloned()
            .ok_or_else(|| Error::Layout("invalid variant: a non-null row has no metadata".into()))
    }
}

/// Encodes shredded values, using the field IDs of each row's metadata.
pub(super) struct Unshredder<'a> {
    shredded: &'a ShreddedArray,
    /// For each distinct metadata, the field ID of each shredded key.
    ids_by_metadata: HashMap<&'a [u8], Rc<[Option<usize>]>>,
    metadata: &'a [u8],
    ids: Option<Rc<[Option<usize>]>>,
    output: Vec<u8>,
    fields: Vec<ObjectField>,
    elements: Vec<usize>,
}

impl<'a> Unshredder<'a> {
    pub(super) fn new(shredded: &'a ShreddedArray) -> Self {
        Self {
            shredded,
            ids_by_metadata: HashMap::default(),
            metadata: &[],
            ids: None,
            output: Vec::new(),
            fields: Vec::new(),
            elements: Vec::new(),
        }
    }

    /// Encodes the value at `index` of `pair`, which belongs to the top-level `row`. Returns `None` if it is missing.
    pub(super) fn unshred_value(
        &mut self,
        row: usize,
        pair: &ValuePair,
        index: usize,
    ) -> Result<Option<&[u8]>, DecodeError> {
        let metadata = self.shredded.metadata(row);
        if !std::ptr::eq(metadata, self.metadata) && metadata != self.metadata {
            self.metadata = metadata;
            self.ids = None;
        }
        self.output.clear();
        Ok(self.write(pair, index)?.then_some(&self.output))
    }

    fn write(&mut self, pair: &ValuePair, index: usize) -> Result<bool, DecodeError> {
        match pair.get(index) {
            (None, None) => return Ok(false),
            (Some(value), None) => self.output.extend_from_slice(value),
            (residual, Some(TypedKind::Object(fields))) => self.write_object(fields, index, residual)?,
            (Some(_), Some(_)) => return Err(VALUE_CONFLICT),
            (None, Some(TypedKind::Scalar(scalars))) => scalars.get(index).write(&mut self.output),
            (None, Some(TypedKind::Array(offsets, element))) => {
                let start = self.output.len();
                let first = self.elements.len();
                for index in offsets[index] as usize..offsets[index + 1] as usize {
                    self.elements.push(self.output.len());
                    if !self.write(element, index)? {
                        self.output.extend_from_slice(NULL);
                    }
                }
                finish_array(&mut self.output, start, &self.elements[first..])?;
                self.elements.truncate(first);
            }
        }
        Ok(true)
    }

    fn write_object(
        &mut self,
        fields: &[ShreddedField],
        index: usize,
        residual: Option<&[u8]>,
    ) -> Result<(), DecodeError> {
        let start = self.output.len();
        let first = self.fields.len();
        let ids = self.get_key_ids()?;
        for field in fields {
            let position = self.output.len();
            if self.write(&field.pair, index)? {
                let id = ids[field.key_index].ok_or(DecodeError("a shredded key is not in the metadata"))?;
                self.fields.push(ObjectField { id, position });
            }
        }
        if let Some(residual) = residual {
            let Node::Object(residual_fields) = Node::read(residual)? else {
                return Err(DecodeError("a row has shredded fields, but its value is not an object"));
            };
            let dictionary = VariantMetadata::read(self.metadata)?;
            for residual_field in residual_fields.iter() {
                let (id, value) = residual_field?;
                if find_field(fields, dictionary.key_bytes(id)?).is_some() {
                    return Err(DecodeError("a field is both shredded and in the object's value"));
                }
                self.fields.push(ObjectField { id, position: self.output.len() });
                self.output.extend_from_slice(value);
            }
            self.fields[first..].sort_by_key(|field| dictionary.key_bytes(field.id).ok());
        }
        finish_object(&mut self.output, start, &self.fields[first..])?;
        self.fields.truncate(first);
        Ok(())
    }

    fn get_key_ids(&mut self) -> Result<Rc<[Option<usize>]>, DecodeError> {
        let cached = self.ids.take().or_else(|| self.ids_by_metadata.get(self.metadata).cloned());
        let ids = match cached {
            Some(ids) => ids,
            None => {
                let dictionary = VariantMetadata::read(self.metadata)?;
                let keys = (0..dictionary.count()).map(|id| Ok((dictionary.key_bytes(id)?, id)));
                let by_key = keys.collect::<Result<HashMap<_, _>, DecodeError>>()?;
                let ids: Rc<[_]> =
                    self.shredded.keys.iter().map(|key| by_key.get(key.as_bytes()).copied()).collect();
                self.ids_by_metadata.insert(self.metadata, ids.clone());
                ids
            }
        };
        Ok(self.ids.insert(ids).clone())
    }
}
