//! Normalizes Arrow's alternative encodings: dictionaries, run ends, and the variants of strings and lists.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt64Array, downcast_run_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, nullif, take};
use arrow::datatypes::{ArrowNativeType, DataType, Field as ArrowField, FieldRef};
use arrow::error::ArrowError;

type Result<T> = std::result::Result<T, ArrowError>;

/// Decodes dictionary and run-end encoding, and converts strings and binary to views. Returns the array, and the
/// field that carries its extension type, if it has one.
pub(super) fn normalize_encoding<'f>(
    array: &ArrayRef,
    field: &'f ArrowField,
) -> Result<(ArrayRef, &'f ArrowField)> {
    let mut field = field;
    let mut array = array.clone();
    loop {
        if let DataType::RunEndEncoded(_, values) = field.data_type()
            && field.extension_type_name().is_none()
        {
            field = values;
        }
        let encoded = array.as_ref();
        array = match encoded.as_any_dictionary_opt() {
            Some(dictionary) => take(&cast_to_views(dictionary.values())?, dictionary.keys(), None)?,
            None => downcast_run_array!(
                encoded => {
                    let run_ends = encoded.run_ends();
                    let mut run = encoded.get_start_physical_index();
                    let run_indices = (run_ends.offset()..run_ends.offset() + run_ends.len()).map(|row| {
                        run += usize::from(run_ends.values()[run].as_usize() <= row);
                        run as u64
                    });
                    take(&cast_to_views(encoded.values())?, &UInt64Array::from_iter_values(run_indices), None)?
                }
                _ => return Ok((cast_to_views(&array)?, field)),
            ),
        };
    }
}

/// Converts strings and binary to view arrays, which share the input's data buffer.
fn cast_to_views(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 => cast(array, &DataType::Utf8View),
        DataType::Binary | DataType::LargeBinary => cast(array, &DataType::BinaryView),
        _ => Ok(array.clone()),
    }
}

/// Makes `array` null wherever `parent` is null. Arrow allows arbitrary values in those slots.
pub fn apply_parent_nulls(array: ArrayRef, parent: Option<&NullBuffer>) -> Result<ArrayRef> {
    match parent.filter(|parent| parent.null_count() > 0) {
        Some(parent)
            if *array.data_type() != DataType::Null
                && !array.nulls().is_some_and(|nulls| nulls.contains(parent)) =>
        {
            nullif(&array, &BooleanArray::new(!parent.inner(), None))
        }
        _ => Ok(array),
    }
}

/// The elements of a list or the entries of a map, in row order, without those that no valid row refers to.
pub(super) struct ListItems {
    pub(super) offsets: OffsetBuffer<i32>,
    pub(super) values: ArrayRef,
    pub(super) field: FieldRef,
}

impl ListItems {
    /// Returns `None` if `array` is not a list or a map.
    pub(super) fn from_array(array: &ArrayRef) -> Option<Result<Self>> {
        fn ranges_from_offsets<T: ArrowNativeType>(offsets: &[T]) -> impl Fn(usize) -> Range<usize> {
            |row| offsets[row].as_usize()..offsets[row + 1].as_usize()
        }
        fn ranges_from_sizes<T: ArrowNativeType>(
            starts: &[T],
            sizes: &[T],
        ) -> impl Fn(usize) -> Range<usize> {
            |row| starts[row].as_usize()..starts[row].as_usize() + sizes[row].as_usize()
        }
        let from_offsets = |field: &FieldRef, values: &ArrayRef, offsets: &OffsetBuffer<i32>| {
            if offsets.has_non_empty_nulls(array.nulls()) {
                return Self::gather(array, field, values, ranges_from_offsets(offsets));
            }
            let first = offsets[0];
            let last = offsets[array.len()];
            let values = values.slice(first.as_usize(), (last - first).as_usize());
            Ok(Self { offsets: offsets.clone().subtract(first), values, field: field.clone() })
        };
        Some(match array.data_type() {
            DataType::List(field) => {
                let list = array.as_list::<i32>();
                from_offsets(field, list.values(), list.offsets())
            }
            DataType::LargeList(field) => {
                let list = array.as_list::<i64>();
                Self::gather(array, field, list.values(), ranges_from_offsets(list.offsets()))
            }
            DataType::ListView(field) => {
                let list = array.as_list_view::<i32>();
                Self::gather(array, field, list.values(), ranges_from_sizes(list.offsets(), list.sizes()))
            }
            DataType::LargeListView(field) => {
                let list = array.as_list_view::<i64>();
                Self::gather(array, field, list.values(), ranges_from_sizes(list.offsets(), list.sizes()))
            }
            DataType::FixedSizeList(field, size) => {
                let size = size.as_usize();
                Self::gather(array, field, array.as_fixed_size_list().values(), |row| {
                    row * size..(row + 1) * size
                })
            }
            DataType::Map(field, _) => {
                let map = array.as_map();
                let entries: ArrayRef = std::sync::Arc::new(map.entries().clone());
                from_offsets(field, &entries, map.offsets())
            }
            _ => return None,
        })
    }

    /// Returns the row that contains the item at index `item`.
    pub(super) fn find_row(&self, item: u64) -> u64 {
        self.offsets.partition_point(|offset| offset.as_usize() as u64 <= item).saturating_sub(1) as u64
    }

    /// Gathers the range of `values` of each valid row. It copies only if the ranges are not contiguous.
    fn gather(
        array: &ArrayRef,
        field: &FieldRef,
        values: &ArrayRef,
        get_range: impl Fn(usize) -> Range<usize>,
    ) -> Result<Self> {
        let nulls = array.nulls();
        let ranges = || {
            let get_valid_range =
                |row| if nulls.is_some_and(|nulls| nulls.is_null(row)) { 0..0 } else { get_range(row) };
            (0..array.len()).map(get_valid_range)
        };
        let mut offsets = Vec::with_capacity(array.len() + 1);
        offsets.push(0);
        let mut item_count = 0;
        let mut start = None;
        let mut is_contiguous = true;
        for range in ranges() {
            if !range.is_empty() {
                is_contiguous &= *start.get_or_insert(range.start) + item_count == range.start;
                item_count += range.len();
            }
            offsets.push(i32::try_from(item_count).map_err(|_| ArrowError::OffsetOverflowError(item_count))?);
        }
        let values = if is_contiguous {
            values.slice(start.unwrap_or(0), item_count)
        } else {
            take(values, &UInt64Array::from_iter_values(ranges().flatten().map(|item| item as u64)), None)?
        };
        Ok(Self { offsets: OffsetBuffer::new(offsets.into()), values, field: field.clone() })
    }
}
