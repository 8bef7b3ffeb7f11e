//! A validated view of the `value` and `typed_value` pairs of a variant array, for access by row.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;

use super::scalar_array::ScalarArray;
use super::{Error, Result};
use crate::scalar::cast_to_binary_view;

/// A variant array, possibly with only some of its leaves.
pub(super) struct ShreddedArray {
    pub(super) metadata: Option<BinaryViewArray>,
    pub(super) root: ValuePair,
    /// The shredded keys at all depths, indexed by [`ShreddedField::key_index`].
    pub(super) keys: Vec<String>,
}

/// One `value` and `typed_value` pair.
pub(super) struct ValuePair {
    pub(super) nulls: Option<NullBuffer>,
    pub(super) value: Option<BinaryViewArray>,
    pub(super) typed: Option<TypedValue>,
}

pub(super) struct TypedValue {
    pub(super) array: ArrayRef,
    pub(super) nulls: Option<NullBuffer>,
    pub(super) kind: TypedKind,
}

pub(super) enum TypedKind {
    Scalar(ScalarArray),
    /// Sorted by key.
    Object(Vec<ShreddedField>),
    Array(OffsetBuffer<i32>, Box<ValuePair>),
}

pub(super) struct ShreddedField {
    pub(super) key: String,
    pub(super) key_index: usize,
    pub(super) pair: ValuePair,
}

impl ShreddedArray {
    pub(super) fn new(array: &dyn Array) -> Result<Self> {
        let group = as_variant_group(array)?;
        let metadata =
            group.column_by_name("metadata").map(|array| cast_to_binary_view(array)).transpose()?;
        let mut keys = Vec::new();
        Ok(Self { metadata, root: ValuePair::new(group, &mut keys)?, keys })
    }

    /// The metadata of `row`; empty if there is none.
    #[inline]
    pub(super) fn metadata(&self, row: usize) -> &[u8] {
        self.metadata.as_ref().filter(|array| array.is_valid(row)).map_or(&[], |array| array.value(row))
    }
}

fn as_variant_group(array: &dyn Array) -> Result<&StructArray> {
    let is_variant_field = |name: &&str| ["metadata", "value", "typed_value"].contains(name);
    array.as_struct_opt().filter(|group| group.column_names().iter().any(is_variant_field)).ok_or_else(|| {
        Error::Layout(format!(
            "expected a variant, found {}; JSON text needs parse_json first",
            array.data_type()
        ))
    })
}

impl ValuePair {
    fn new(group: &StructArray, keys: &mut Vec<String>) -> Result<Self> {
        Ok(Self {
            nulls: group.nulls().cloned(),
            value: group.column_by_name("value").map(|array| cast_to_binary_view(array)).transpose()?,
            typed: group
                .column_by_name("typed_value")
                .map(|array| TypedValue::new(array, keys))
                .transpose()?,
        })
    }

    #[inline]
    pub(super) fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Returns the `value` and `typed_value` of `row`. If both are `None`, the value is missing.
    #[inline]
    pub(super) fn get(&self, row: usize) -> (Option<&[u8]>, Option<&TypedKind>) {
        if self.is_null(row) {
            return (None, None);
        }
        let typed =
            self.typed.as_ref().filter(|typed| typed.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        (
            self.value.as_ref().filter(|array| array.is_valid(row)).map(|array| array.value(row)),
            typed.map(|typed| &typed.kind),
        )
    }
}

impl TypedValue {
    fn new(array: &ArrayRef, keys: &mut Vec<String>) -> Result<Self> {
        let kind = match array.data_type() {
            DataType::Struct(arrow_fields) => {
                let mut fields = Vec::with_capacity(arrow_fields.len());
                for (field, column) in arrow_fields.iter().zip(array.as_struct().columns()) {
                    let key_index = keys.len();
                    keys.push(field.name().clone());
                    fields.push(ShreddedField {
                        key: field.name().clone(),
                        key_index,
                        pair: ValuePair::new(as_variant_group(column)?, keys)?,
                    });
                }
                fields.sort_by(|a, b| a.key.cmp(&b.key));
                TypedKind::Object(fields)
            }
            DataType::List(element)
            | DataType::LargeList(element)
            | DataType::ListView(element)
            | DataType::LargeListView(element) => {
                let lists = arrow::compute::cast(array, &DataType::List(element.clone()))?;
                let lists = lists.as_list::<i32>();
                TypedKind::Array(
                    lists.offsets().clone(),
                    Box::new(ValuePair::new(as_variant_group(lists.values())?, keys)?),
                )
            }
            _ => TypedKind::Scalar(ScalarArray::new(array)?),
        };
        Ok(Self { array: array.clone(), nulls: array.logical_nulls(), kind })
    }
}

pub(super) fn find_field<'a>(fields: &'a [ShreddedField], key: &[u8]) -> Option<&'a ShreddedField> {
    fields.binary_search_by(|field| field.key.as_bytes().cmp(key)).ok().map(|index| &fields[index])
}
