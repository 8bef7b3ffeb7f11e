//! Copies dropped nested fields from the old value of an updated column to its new value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, make_comparator};
use arrow::compute::{SortOptions, interleave};
use arrow::datatypes::DataType;
use firn_compute::constant_array;
use firn_compute::internal::apply_parent_nulls;
use firn_spec::arrow::type_to_arrow;
use firn_spec::{Field, Type};

use crate::Result;

/// Returns `new` with the dropped fields of `old`. `old_type` is `new_type` with dropped fields after the members
/// of its structs.
///
/// A struct keeps its dropped members unless it was null. The elements of a list or a map have no identity, so they
/// keep theirs only if the whole list or map is unchanged. Otherwise a dropped field gets its initial default.
pub(super) fn merge_dropped_fields(
    new: &ArrayRef,
    new_type: &Type,
    old: &ArrayRef,
    old_type: &Type,
) -> Result<ArrayRef> {
    if new_type == old_type {
        return Ok(new.clone());
    }
    let DataType::Struct(arrow_fields) = type_to_arrow(old_type) else {
        let compare = make_comparator(new, &project(old, old_type, new_type)?, SortOptions::default())?;
        return select_rows(old, &project(new, new_type, old_type)?, |row| compare(row, row).is_eq());
    };
    let new = new.as_struct();
    let old = old.as_struct();
    let mut members = Vec::new();
    for (index, field) in old_type.children().iter().enumerate() {
        let old_member = apply_parent_nulls(old.column(index).clone(), old.nulls())?;
        members.push(match new_type.children().get(index) {
            Some(new_field) => {
                merge_dropped_fields(new.column(index), &new_field.ty, &old_member, &field.ty)?
            }
            None => select_rows(&old_member, &build_defaults(field, old.len())?, |row| old.is_valid(row))?,
        });
    }
    Ok(Arc::new(StructArray::try_new(arrow_fields, members, new.nulls().cloned())?))
}

/// Takes each row from `old` if `uses_old` holds for its index, and otherwise from `fallback`.
fn select_rows(old: &ArrayRef, fallback: &ArrayRef, uses_old: impl Fn(usize) -> bool) -> Result<ArrayRef> {
    let indices: Vec<_> = (0..old.len()).map(|row| (usize::from(uses_old(row)), row)).collect();
    Ok(interleave(&[fallback, old], &indices)?)
}

fn build_defaults(field: &Field, row_count: usize) -> Result<ArrayRef> {
    Ok(constant_array(field.initial_default.as_ref(), &field.ty, row_count)?)
}

/// Adds or removes the trailing struct members in which `source` and `target` differ, at any depth.
fn project(array: &ArrayRef, source: &Type, target: &Type) -> Result<ArrayRef> {
    if source == target {
        return Ok(array.clone());
    }
    let project_child = |child: &ArrayRef, index: usize| {
        project(child, &source.children()[index].ty, &target.children()[index].ty)
    };
    let nulls = array.nulls().cloned();
    Ok(match type_to_arrow(target) {
        DataType::Struct(arrow_fields) => {
            let mut members = Vec::new();
            for (index, field) in target.children().iter().enumerate() {
                members.push(match array.as_struct().columns().get(index) {
                    Some(member) => project_child(member, index)?,
                    None => build_defaults(field, array.len())?,
                });
            }
            Arc::new(StructArray::try_new_with_length(arrow_fields, members, nulls, array.len())?)
        }
        DataType::List(element) => {
            let list = array.as_list::<i32>();
            Arc::new(ListArray::try_new(
                element,
                list.offsets().clone(),
                project_child(list.values(), 0)?,
                nulls,
            )?)
        }
        DataType::Map(ref entry, is_sorted) if let DataType::Struct(entry_fields) = entry.data_type() => {
            let map = array.as_map();
            let pair = vec![map.keys().clone(), project_child(map.values(), 1)?];
            let entries = StructArray::try_new(entry_fields.clone(), pair, None)?;
            Arc::new(MapArray::try_new(entry.clone(), map.offsets().clone(), entries, nulls, is_sorted)?)
        }
        _ => array.clone(),
    })
}
