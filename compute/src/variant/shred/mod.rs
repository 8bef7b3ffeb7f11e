//! Shreds encoded variants into the columns of a shredding schema.

mod infer_schema;
mod shredding_schema;

use std::sync::Arc;

use crate::variant::ScalarBuilder;
use crate::variant::encoding::{
    DUPLICATE_KEY, DecodeError, Node, ObjectField, ObjectFields, VariantMetadata, finish_object,
};
use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, ListArray, NullBufferBuilder, StructArray,
};
use arrow::buffer::OffsetBuffer;

pub use self::infer_schema::infer_shredding_schema;
pub use self::shredding_schema::ShreddingSchema;
use self::shredding_schema::build_object_fields;
use super::{Error, Result};

/// Shreds unshredded `variants` into the columns of [`ShreddingSchema::root_fields`].
///
/// # Errors
/// If `variants` is not in the form that [`unshred`](super::unshred()) returns, or a value is corrupt.
pub fn shred(variants: &StructArray, schema: &ShreddingSchema) -> Result<Vec<ArrayRef>> {
    let (metadata, values) = get_unshredded_columns(variants)?;
    let mut root = PairBuilder::new(schema, variants.len())?;
    for row in 0..variants.len() {
        if variants.is_null(row) {
            root.push_missing();
        } else {
            let pushed = VariantMetadata::read(metadata.value(row))
                .and_then(|dictionary| root.push(&dictionary, values.value(row)));
            pushed.map_err(|error| error.at(row))?;
        }
    }
    Ok([variants.column(0).clone()].into_iter().chain(root.finish()?).collect())
}

/// Returns the `metadata` and `value` columns of an unshredded variant array.
fn get_unshredded_columns(variants: &StructArray) -> Result<(&BinaryViewArray, &BinaryViewArray)> {
    if let [metadata, values] = variants.columns()
        && let Some(columns) = metadata.as_binary_view_opt().zip(values.as_binary_view_opt())
    {
        return Ok(columns);
    }
    Err(Error::Layout(format!(
        "cannot shred {}, expected a struct of two binary views; unshred it first",
        variants.data_type()
    )))
}

/// Builds one `value` and `typed_value` pair.
struct PairBuilder<'a> {
    schema: &'a ShreddingSchema,
    row_count: usize,
    /// Created at the first value that does not match the schema, which most paths never have.
    value: Option<BinaryViewBuilder>,
    typed: TypedBuilder<'a>,
}

enum TypedBuilder<'a> {
    None,
    Scalar(ScalarBuilder),
    Object(ObjectBuilder<'a>),
    Array { element: Box<PairBuilder<'a>>, lengths: Vec<usize>, nulls: NullBufferBuilder },
}

struct ObjectBuilder<'a> {
    /// Sorted by key.
    fields: Vec<(&'a [u8], PairBuilder<'a>)>,
    nulls: NullBufferBuilder,
    /// The current row's unshredded fields, encoded as an object.
    residual: Vec<u8>,
    residual_fields: Vec<ObjectField>,
}

impl<'a> PairBuilder<'a> {
    fn new(schema: &'a ShreddingSchema, row_count: usize) -> Result<Self> {
        let nulls = NullBufferBuilder::new(row_count);
        let typed = match schema {
            ShreddingSchema::Encoded => TypedBuilder::None,
            ShreddingSchema::Scalar(ty) => TypedBuilder::Scalar(ScalarBuilder::new(ty, row_count)?),
            ShreddingSchema::Object(fields) => {
                let fields =
                    fields.iter().map(|(key, schema)| Ok((key.as_bytes(), Self::new(schema, row_count)?)));
                TypedBuilder::Object(ObjectBuilder {
                    fields: fields.collect::<Result<_>>()?,
                    nulls,
                    residual: Vec::new(),
                    residual_fields: Vec::new(),
                })
            }
            ShreddingSchema::Array(element) => TypedBuilder::Array {
                element: Box::new(Self::new(element, row_count)?),
                lengths: Vec::new(),
                nulls,
            },
        };
        Ok(Self { schema, row_count: 0, value: None, typed })
    }

    fn push(&mut self, dictionary: &VariantMetadata<'_>, value: &[u8]) -> Result<(), DecodeError> {
        let residual = match (&mut self.typed, Node::read(value)?) {
            (TypedBuilder::Scalar(builder), Node::Scalar(scalar)) => {
                if builder.push(&scalar) {
                    None
                } else {
                    builder.push_null();
                    Some(value)
                }
            }
            (TypedBuilder::Object(object), Node::Object(fields)) => {
                object.push(dictionary, fields, self.row_count)?
            }
            (TypedBuilder::Array { element, lengths, nulls }, Node::Array(elements)) => {
                let element_count = element.row_count;
                elements.iter().try_for_each(|value| element.push(dictionary, value?))?;
                lengths.push(element.row_count - element_count);
                nulls.append_non_null();
                None
            }
            (typed, _) => {
                typed.push_null();
                Some(value)
            }
        };
        if let Some(residual) = residual {
            let builder = self.value.get_or_insert_default();
            pad_with_nulls(builder, self.row_count);
            builder.append_value(residual);
        }
        self.row_count += 1;
        Ok(())
    }

    fn push_missing(&mut self) {
        self.typed.push_null();
        self.row_count += 1;
    }

    fn finish(self) -> Result<Vec<ArrayRef>> {
        let value: ArrayRef = match self.value {
            None => arrow::array::new_null_array(&arrow::datatypes::DataType::BinaryView, self.row_count),
            Some(mut builder) => {
                pad_with_nulls(&mut builder, self.row_count);
                Arc::new(builder.finish())
            }
        };
        let typed: ArrayRef = match (self.typed, self.schema) {
            (TypedBuilder::Scalar(builder), _) => builder.finish()?,
            (TypedBuilder::Object(mut object), ShreddingSchema::Object(schemas)) => {
                let groups = object
                    .fields
                    .into_iter()
                    .map(|(_, field)| field.finish_group())
                    .collect::<Result<_>>()?;
                Arc::new(StructArray::try_new(build_object_fields(schemas), groups, object.nulls.finish())?)
            }
            (TypedBuilder::Array { element, lengths, mut nulls }, _) => {
                let field = element.schema.group_field("element");
                let offsets = OffsetBuffer::from_lengths(lengths);
                Arc::new(ListArray::try_new(field, offsets, element.finish_group()?, nulls.finish())?)
            }
            _ => return Ok(vec![value]),
        };
        Ok(vec![value, typed])
    }

    fn finish_group(self) -> Result<ArrayRef> {
        Ok(Arc::new(StructArray::try_new(self.schema.fields(), self.finish()?, None)?))
    }
}

fn pad_with_nulls(builder: &mut BinaryViewBuilder, row_count: usize) {
    (arrow::array::ArrayBuilder::len(builder)..row_count).for_each(|_| builder.append_null());
}

impl TypedBuilder<'_> {
    fn push_null(&mut self) {
        match self {
            Self::None => {}
            Self::Scalar(builder) => builder.push_null(),
            Self::Object(object) => {
                object.nulls.append_null();
                object.fields.iter_mut().for_each(|(_, field)| field.push_missing());
            }
            Self::Array { lengths, nulls, .. } => {
                lengths.push(0);
                nulls.append_null();
            }
        }
    }
}

impl ObjectBuilder<'_> {
    /// Appends the object as `row`, and returns its unshredded fields as an encoded object, if there are any.
    fn push(
        &mut self,
        dictionary: &VariantMetadata<'_>,
        fields: ObjectFields<'_>,
        row: usize,
    ) -> Result<Option<&[u8]>, DecodeError> {
        self.residual.clear();
        self.residual_fields.clear();
        let mut next = 0;
        for field in fields.iter() {
            let (id, value) = field?;
            let key = dictionary.key_bytes(id)?;
            // Both field lists are sorted by key, so try the next shredded field before a binary search.
            let search_result = match self.fields.get(next) {
                Some((expected, _)) if *expected == key => Ok(next),
                _ => self.fields.binary_search_by_key(&key, |(key, _)| key),
            };
            match search_result {
                Ok(index) if self.fields[index].1.row_count > row => return Err(DUPLICATE_KEY),
                Ok(index) => {
                    self.fields[index].1.push(dictionary, value)?;
                    next = index + 1;
                }
                Err(_) => {
                    self.residual_fields.push(ObjectField { id, position: self.residual.len() });
                    self.residual.extend_from_slice(value);
                }
            }
        }
        self.fields
            .iter_mut()
            .filter(|(_, field)| field.row_count == row)
            .for_each(|(_, field)| field.push_missing());
        self.nulls.append_non_null();
        if self.residual_fields.is_empty() {
            return Ok(None);
        }
        finish_object(&mut self.residual, 0, &self.residual_fields)?;
        Ok(Some(&self.residual))
    }
}
