//! Building unshredded variant arrays.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, BinaryViewArray, BinaryViewBuilder, NullBufferBuilder, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Fields};
use firn_spec::Type;

use super::MAX_DEPTH;
use super::encoding::{
    DecodeError, Node, ObjectField, TOO_DEEP, VariantMetadata, VariantMetadataBuilder, finish_array,
    finish_object,
};

static FIELDS: LazyLock<Fields> = LazyLock::new(|| match firn_spec::arrow::type_to_arrow(&Type::Variant) {
    DataType::Struct(fields) => fields,
    _ => Fields::empty(),
});

/// Builds an unshredded variant array. Both arrays must have the same length, and be valid wherever `nulls` is.
pub(super) fn build_variant_array(
    metadata: BinaryViewArray,
    value: BinaryViewArray,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
    debug_assert_eq!(metadata.len(), value.len());
    Arc::new(StructArray::new(FIELDS.clone(), vec![Arc::new(metadata), Arc::new(value)], nulls))
}

/// Encodes one variant value. A container's children are written first, and its header when it is closed.
#[derive(Debug, Default)]
pub(super) struct Encoder {
    pub(super) out: Vec<u8>,
    pub(super) dictionary: VariantMetadataBuilder,
    /// Stacks of the fields and element offsets of all open containers.
    fields: Vec<ObjectField>,
    elements: Vec<usize>,
}

/// The encoder's state at the start of an object or array.
#[derive(Clone, Copy)]
pub(super) struct ContainerStart {
    start: usize,
    field_count: usize,
    element_count: usize,
}

impl Encoder {
    pub(super) fn open_container(&self) -> ContainerStart {
        ContainerStart {
            start: self.out.len(),
            field_count: self.fields.len(),
            element_count: self.elements.len(),
        }
    }

    /// Starts an object field. Call it before writing the field's value.
    pub(super) fn start_field(&mut self, key: &[u8]) {
        let id = self.dictionary.get_or_insert(key);
        self.fields.push(ObjectField { id, position: self.out.len() });
    }

    /// Starts an array element. Call it before writing the element.
    pub(super) fn start_element(&mut self) {
        self.elements.push(self.out.len());
    }

    pub(super) fn close_object(&mut self, container: ContainerStart) -> Result<(), DecodeError> {
        self.dictionary.sort(&mut self.fields[container.field_count..])?;
        finish_object(&mut self.out, container.start, &self.fields[container.field_count..])?;
        self.fields.truncate(container.field_count);
        Ok(())
    }

    pub(super) fn close_array(&mut self, container: ContainerStart) -> Result<(), DecodeError> {
        finish_array(&mut self.out, container.start, &self.elements[container.element_count..])?;
        self.elements.truncate(container.element_count);
        Ok(())
    }

    /// Re-encodes `value`, replacing the field IDs of `metadata` with those of this encoder's dictionary.
    pub(super) fn reencode(
        &mut self,
        metadata: &VariantMetadata<'_>,
        value: &[u8],
        depth: usize,
    ) -> Result<(), DecodeError> {
        let container = self.open_container();
        match Node::read(value)? {
            Node::Scalar(scalar) => scalar.widen_decimal().unwrap_or(scalar).write(&mut self.out),
            _ if depth >= MAX_DEPTH => return Err(TOO_DEEP),
            Node::Object(fields) => {
                for field in fields.iter() {
                    let (id, value) = field?;
                    self.start_field(metadata.key(id)?.as_bytes());
                    self.reencode(metadata, value, depth + 1)?;
                }
                self.close_object(container)?;
            }
            Node::Array(elements) => {
                for element in elements.iter() {
                    self.start_element();
                    self.reencode(metadata, element?, depth + 1)?;
                }
                self.close_array(container)?;
            }
        }
        Ok(())
    }

    fn clear(&mut self) {
        self.out.clear();
        self.dictionary.clear();
        self.fields.clear();
        self.elements.clear();
    }
}

/// Builds a variant array from one encoded value per row.
#[derive(Debug)]
pub(super) struct RowsBuilder {
    encoder: Encoder,
    scratch: Vec<u8>,
    metadata: BinaryViewBuilder,
    value: BinaryViewBuilder,
    nulls: NullBufferBuilder,
}

impl Default for RowsBuilder {
    fn default() -> Self {
        Self {
            encoder: Encoder::default(),
            scratch: Vec::new(),
            // Most rows have the same metadata as an earlier row.
            metadata: BinaryViewBuilder::new().with_deduplicate_strings(),
            value: BinaryViewBuilder::new(),
            nulls: NullBufferBuilder::new(0),
        }
    }
}

impl RowsBuilder {
    pub(super) fn len(&self) -> usize {
        self.nulls.len()
    }

    /// Resets the encoder for the next row, and returns it.
    pub(super) fn start_row(&mut self) -> &mut Encoder {
        self.encoder.clear();
        &mut self.encoder
    }

    pub(super) fn finish_row(&mut self) -> Result<(), DecodeError> {
        self.scratch.clear();
        self.encoder.dictionary.write(&mut self.scratch)?;
        self.value
            .try_append_value(&self.encoder.out)
            .map_err(|_| DecodeError("the value is too large for an Arrow array"))?;
        self.metadata.append_value(&self.scratch);
        self.nulls.append_non_null();
        Ok(())
    }

    pub(super) fn push_null(&mut self) {
        self.metadata.append_value([]);
        self.value.append_value([]);
        self.nulls.append_null();
    }

    pub(super) fn finish(&mut self) -> ArrayRef {
        build_variant_array(self.metadata.finish(), self.value.finish(), self.nulls.finish())
    }
}
