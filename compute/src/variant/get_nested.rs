//! Casts variants to structs, lists and maps.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewBuilder, ListArray, MapArray, NullBufferBuilder, StringViewBuilder,
    StructArray, UInt64Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use firn_spec::arrow::{field_to_arrow, type_to_arrow};
use firn_spec::{PathStep, Type, VariantAccess, VariantPath};

use super::builder::build_variant_array;
use super::encoding::{DecodeError, Node, Scalar, VariantMetadata};
use super::get::{check_lenient, get};
use super::unshred::EncodedRows;
use super::{Error, Result};

/// Casts `variants`, which were extracted at the path of `access`, to its nested type.
pub(super) fn cast_nested(variants: &dyn Array, access: &VariantAccess) -> Result<ArrayRef> {
    let rows = EncodedRows::new(variants)?;
    let ty = &access.ty;
    let mut children = ChildValues::default();
    let mut nulls = NullBufferBuilder::new(variants.len());
    let mut lengths = Vec::with_capacity(variants.len());
    for row in 0..variants.len() {
        let to_row_error = |error: DecodeError| error.at(row);
        let child_count = children.rows.len();
        let (metadata, value) = rows.get(row).unwrap_or((&[], super::encoding::NULL));
        let node = Node::read(value).map_err(to_row_error)?;
        let matches_type = matches!(
            (node, ty),
            (Node::Array(_), Type::List(_)) | (Node::Object(_), Type::Struct(_) | Type::Map(_))
        );
        match node {
            Node::Scalar(Scalar::Null) => {}
            Node::Scalar(scalar) => check_lenient(access, row, Some(&scalar))?,
            _ if !matches_type => check_lenient(access, row, None)?,
            _ if matches!(ty, Type::Struct(_)) => {}
            _ => children.append(row, metadata, node).map_err(to_row_error)?,
        }
        nulls.append(matches_type);
        lengths.push(children.rows.len() - child_count);
    }
    let nulls = nulls.finish();
    let offsets = OffsetBuffer::from_lengths(lengths);
    match (type_to_arrow(ty), ty.children()) {
        (DataType::Struct(fields), child_fields) => {
            let columns = child_fields.iter().map(|field| {
                let path = VariantPath(vec![PathStep::Key(field.name.clone())]);
                get(variants, &VariantAccess { path, ty: field.ty.clone(), lenient: access.lenient })
                    .map_err(|error| map_error_to_parent(error, access, |row| row))
            });
            Ok(Arc::new(StructArray::try_new_with_length(
                fields,
                columns.collect::<Result<_>>()?,
                nulls,
                variants.len(),
            )?))
        }
        (DataType::List(field), [element]) => Ok(Arc::new(ListArray::try_new(
            field,
            offsets,
            children.cast(&rows, &element.ty, access)?,
            nulls,
        )?)),
        (DataType::Map(field, _), [key, value]) if key.ty == Type::String => {
            let pair = [key, value].map(field_to_arrow).to_vec().into();
            let columns = vec![Arc::new(children.keys.finish()), children.cast(&rows, &value.ty, access)?];
            let entries = StructArray::try_new(pair, columns, None)?;
            Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, false)?))
        }
        _ => Err(Error::Layout(format!("a variant cannot be cast to {ty}: an object's keys are strings"))),
    }
}

/// The array elements or object fields of all rows.
#[derive(Default)]
struct ChildValues {
    /// The parent row of each value.
    rows: Vec<u64>,
    keys: StringViewBuilder,
    values: BinaryViewBuilder,
}

impl ChildValues {
    fn append(&mut self, row: usize, metadata: &[u8], node: Node<'_>) -> Result<(), DecodeError> {
        let mut append = |value| {
            self.rows.push(row as u64);
            self.values.append_value(value);
        };
        match node {
            Node::Array(elements) => elements.iter().try_for_each(|element| element.map(&mut append)),
            Node::Object(fields) => fields.iter().try_for_each(|field| {
                let (id, value) = field?;
                self.keys.append_value(VariantMetadata::read(metadata)?.key(id)?);
                append(value);
                Ok(())
            }),
            Node::Scalar(_) => Ok(()),
        }
    }

    fn cast(mut self, parents: &EncodedRows, ty: &Type, access: &VariantAccess) -> Result<ArrayRef> {
        let rows = UInt64Array::from(self.rows);
        let metadata = arrow::compute::take(&parents.metadata, &rows, None)?;
        let variants = build_variant_array(metadata.as_binary_view().clone(), self.values.finish(), None);
        get(
            &variants,
            &VariantAccess { path: VariantPath::default(), ty: ty.clone(), lenient: access.lenient },
        )
        .map_err(|error| map_error_to_parent(error, access, |child| rows.value(child) as usize))
    }
}

/// Rewrites an error about a child value to the row and the full path of the caller's input.
fn map_error_to_parent(
    mut error: Error,
    access: &VariantAccess,
    parent_row: impl Fn(usize) -> usize,
) -> Error {
    if let Error::Cast { row, .. } | Error::Corrupt { row, .. } = &mut error {
        *row = parent_row(*row);
    }
    if let Error::Cast { path, .. } = &mut error {
        path.0.splice(..0, access.path.0.iter().cloned());
    }
    error
}
