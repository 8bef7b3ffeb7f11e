//! Converts columns recursively through structs, lists and maps.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field as ArrowField};
use arrow::error::ArrowError;
use firn_spec::arrow::type_to_arrow;
use firn_spec::{ColumnPath, Field, FieldId, Type, Value};

use super::field_mapping::FieldMapping;
use super::leaf::LeafConverter;
use super::normalize::{ListItems, apply_parent_nulls, normalize_encoding};
use super::{ConformError, Result, TextOptions};
use crate::map_keys::find_duplicate_keys;

/// Converts arrays whose fields are mapped. In the output, every descendant of a null struct is null.
pub(super) struct ColumnConverter<'a> {
    pub(super) mapping: &'a FieldMapping,
    pub(super) text_options: &'a TextOptions,
}

impl ColumnConverter<'_> {
    /// Converts the columns of a batch, or the children of the struct `parent`, whose validity is `parent_nulls`.
    /// `get_input` returns the input's array and field at an index.
    pub(super) fn convert_fields<'i>(
        &self,
        parent: Option<FieldId>,
        fields: &[Field],
        path: &ColumnPath,
        get_input: impl Fn(usize) -> (&'i ArrayRef, &'i ArrowField),
        row_count: usize,
        parent_nulls: Option<&NullBuffer>,
    ) -> Result<Vec<ArrayRef>> {
        let convert = |field: &Field| {
            let column = path.child(&field.name);
            match self.mapping.input_index(parent, field).map(&get_input) {
                Some((array, input_field)) => {
                    self.convert_column(array, input_field, field, &column, parent_nulls)
                }
                None => build_default_column(
                    field,
                    field.write_default.as_ref(),
                    &column,
                    row_count,
                    parent_nulls,
                ),
            }
        };
        fields.iter().map(convert).collect()
    }

    fn convert_column(
        &self,
        array: &ArrayRef,
        input_field: &ArrowField,
        field: &Field,
        column: &ColumnPath,
        parent_nulls: Option<&NullBuffer>,
    ) -> Result<ArrayRef> {
        let (array, input_field) = normalize_encoding(array, input_field)?;
        let array = apply_parent_nulls(array, parent_nulls)?;
        if field.required
            && let Some(row) = find_first_visible_null(array.logical_nulls().as_ref(), parent_nulls)
        {
            return Err(ConformError::Null { row, column: column.clone() });
        }
        let target_type = type_to_arrow(&field.ty);
        // An all-null array converts to any type. An empty array does not, because statements are type-checked with
        // empty batches.
        if *array.data_type() == DataType::Null
            || (!array.is_empty() && array.logical_null_count() == array.len())
        {
            return Ok(new_null_array(&target_type, array.len()));
        }
        let nulls = array.nulls().cloned();
        let type_error = || LeafConverter { column, ty: &field.ty }.type_error(&array);
        match (&field.ty, target_type) {
            (Type::Struct(children), DataType::Struct(fields)) => {
                let input = array.as_struct_opt().ok_or_else(type_error)?;
                let get_input = |index: usize| (input.column(index), input.fields()[index].as_ref());
                let children = self.convert_fields(
                    Some(field.id),
                    children,
                    column,
                    get_input,
                    array.len(),
                    nulls.as_ref(),
                )?;
                Ok(Arc::new(StructArray::try_new_with_length(fields, children, nulls, array.len())?))
            }
            (Type::List(element), DataType::List(item)) if array.as_map_opt().is_none() => {
                let items = ListItems::from_array(&array).ok_or_else(type_error)??;
                let values = self.convert_items(&items, &items.values, &items.field, element, column)?;
                Ok(Arc::new(ListArray::try_new(item, items.offsets, values, nulls)?))
            }
            (Type::Map(key_value), DataType::Map(entry, _)) if array.as_map_opt().is_some() => {
                let items = ListItems::from_array(&array).ok_or_else(type_error)??;
                let (input, DataType::Struct(fields)) = (items.values.as_struct(), entry.data_type()) else {
                    return Err(type_error());
                };
                let convert_child = |index: usize| {
                    self.convert_items(
                        &items,
                        input.column(index),
                        &input.fields()[index],
                        &key_value[index],
                        column,
                    )
                };
                let keys = convert_child(0)?;
                let values = convert_child(1)?;
                if let Some(duplicate) = find_duplicate_keys(&keys, &items.offsets)?.first() {
                    let leaf = LeafConverter { column: &column.child("key"), ty: &key_value[0].ty };
                    let error = leaf.value_error(&keys, duplicate.later, "the map has that key twice");
                    return Err(error.map_row(|item| items.find_row(item)));
                }
                let entries = StructArray::try_new(fields.clone(), vec![keys, values], None)?;
                Ok(Arc::new(MapArray::try_new(entry, items.offsets, entries, nulls, false)?))
            }
            (ty, _) if ty.is_nested() => Err(type_error()),
            (ty, _) => LeafConverter { column, ty }.convert(&array, input_field, self.text_options),
        }
    }

    /// Converts a list's elements or a map's keys or values. An error names the row of the list or map.
    fn convert_items(
        &self,
        items: &ListItems,
        array: &ArrayRef,
        input_field: &ArrowField,
        field: &Field,
        parent: &ColumnPath,
    ) -> Result<ArrayRef> {
        self.convert_column(array, input_field, field, &parent.child(&field.name), None)
            .map_err(|error| error.map_row(|item| items.find_row(item)))
    }
}

/// Builds a column that the input lacks from `default`. Fields that a struct's default omits take their defaults.
fn build_default_column(
    field: &Field,
    default: Option<&Value>,
    column: &ColumnPath,
    row_count: usize,
    parent_nulls: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    match (default, &field.ty, type_to_arrow(&field.ty)) {
        (None, _, target_type) => {
            match find_first_visible_null(Some(&NullBuffer::new_null(row_count)), parent_nulls) {
                Some(row) if field.required => Err(ConformError::Missing { row, column: column.clone() }),
                _ => Ok(new_null_array(&target_type, row_count)),
            }
        }
        (Some(Value::Struct(members)), Type::Struct(children), DataType::Struct(fields)) => {
            let build_child = |child: &Field| {
                let member = members.iter().find(|(id, _)| *id == child.id).map(|(_, value)| value);
                let default = member.unwrap_or(&child.write_default).as_ref();
                build_default_column(child, default, &column.child(&child.name), row_count, parent_nulls)
            };
            let children = children.iter().map(build_child).collect::<Result<_>>()?;
            Ok(Arc::new(StructArray::try_new_with_length(
                fields,
                children,
                parent_nulls.cloned(),
                row_count,
            )?))
        }
        (value, ty, _) => {
            let array = crate::constant_array(value, ty, row_count)
                .map_err(|error| ArrowError::ExternalError(error.into()))?;
            Ok(apply_parent_nulls(array, parent_nulls)?)
        }
    }
}

/// Returns the first row that is null although its parent is not.
fn find_first_visible_null(nulls: Option<&NullBuffer>, parent_nulls: Option<&NullBuffer>) -> Option<u64> {
    let is_null = !nulls.filter(|nulls| nulls.null_count() > 0)?.inner();
    let is_visible_null =
        parent_nulls.map_or_else(|| is_null.clone(), |parent_nulls| &is_null & parent_nulls.inner());
    is_visible_null.set_indices().next().map(|row| row as u64)
}
