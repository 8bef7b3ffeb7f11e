//! Decodes the common column types directly from their pages: numbers, strings, binary and booleans, PLAIN or
//! dictionary-encoded, at any depth. The parquet crate decodes all others, and its writer is the reference in tests.
//!
//! This takes about half the time of that crate's reader on large column chunks, and has a much lower setup cost.

mod bitmap;
mod byte_view;
mod column_chunk;
mod flat;
mod primitive;
mod repeated;
mod rle;
mod value_buffer;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, FieldRef};
use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::file::metadata::ColumnChunkMetaData;

use self::bitmap::BooleanDecoder;
use self::byte_view::ByteViewDecoder;
use self::column_chunk::{ColumnChunkReader, ValueDecoder};
use self::flat::FlatLeafDecoder;
use self::primitive::PrimitiveDecoder;
use self::repeated::{MAX_LEVEL_COUNT, RepeatedLeafDecoder};
use super::RowGroupSplit;
use super::selection::{RowSelector, compact_sparse_views};
use crate::projection::FileColumn;
use crate::{Error, Result};
use firn_compute::internal::build_map_array;

/// The decoder of a primitive or nested column.
pub(super) enum ColumnDecoder {
    Flat(Box<FlatLeafDecoder>),
    Repeated(Box<RepeatedLeafDecoder>),
    /// A struct, list or map, with the decoders of its projected children.
    Nested(FieldRef, Vec<ColumnDecoder>),
}

/// The repetition and definition levels that describe a column.
#[derive(Clone, Copy, Default)]
struct LevelInfo {
    /// The number of enclosing lists and maps, which is the maximum repetition level.
    list_depth: u8,
    /// The lowest definition level at which the innermost enclosing list or map has an element.
    element_level: u8,
    /// The lowest definition level at which the column is non-null.
    definition_level: u8,
    is_list: bool,
}

/// The validity and offsets of a nested column, which are derived from the levels of its first leaf.
#[derive(Default)]
struct NestedBuffers {
    nulls: Option<NullBuffer>,
    /// Empty for a struct.
    offsets: Vec<i32>,
}

impl ColumnDecoder {
    /// A decoder of the `leaves` of a top-level column, or `None` if one has an unsupported type or encoding.
    pub(super) fn new(split: &RowGroupSplit, column: &FileColumn, leaves: &[usize]) -> Result<Option<Self>> {
        let is_supported = |leaf: &usize| has_supported_encodings(split.row_group().column(*leaf));
        if leaves.iter().all(is_supported) {
            Self::for_column(split, column, leaves, LevelInfo::default(), &[])
        } else {
            Ok(None)
        }
    }

    /// `level_info` describes `column` as if it were required. `ancestors` are the enclosing columns that share its
    /// first leaf.
    fn for_column(
        split: &RowGroupSplit,
        column: &FileColumn,
        leaves: &[usize],
        level_info: LevelInfo,
        ancestors: &[LevelInfo],
    ) -> Result<Option<Self>> {
        let data_type = column.field.data_type();
        let is_list = matches!(data_type, DataType::List(_) | DataType::Map(..));
        let level_info = LevelInfo {
            definition_level: level_info.definition_level + u8::from(column.field.is_nullable()),
            is_list,
            ..level_info
        };
        match leaves {
            [leaf] if column.children.is_empty() => {
                return Self::for_leaf(split, *leaf, data_type, level_info, ancestors);
            }
            // The levels of its descendants must fit in a `u8`.
            _ if column.children.is_empty() || level_info.definition_level > u8::MAX - 3 => return Ok(None),
            _ => {}
        }
        let child_info = if is_list {
            LevelInfo {
                list_depth: level_info.list_depth + 1,
                element_level: level_info.definition_level + 1,
                definition_level: level_info.definition_level + 1,
                is_list,
            }
        } else {
            level_info
        };
        let mut ancestors = [ancestors, &[level_info]].concat();
        let mut fields = Vec::new();
        let mut children = Vec::new();
        for child in column.children.iter().filter(|child| !child.find_leaf_range(leaves).is_empty()) {
            let ancestors = std::mem::take(&mut ancestors);
            let Some(decoder) = Self::for_column(
                split,
                child,
                &leaves[child.find_leaf_range(leaves)],
                child_info,
                &ancestors,
            )?
            else {
                return Ok(None);
            };
            fields.push(match &decoder {
                Self::Nested(field, _) => field.clone(),
                _ => child.field.clone(),
            });
            children.push(decoder);
        }
        let decoded_type = match (data_type, &*fields) {
            (DataType::Struct(_), _) => DataType::Struct(fields.into()),
            (DataType::List(_), [element]) => DataType::List(element.clone()),
            (DataType::Map(entries, _), [_, _]) => {
                DataType::Map(Field::new_struct(entries.name(), fields, false).into(), false)
            }
            _ => return Ok(None),
        };
        Ok(Some(Self::Nested(
            Field::new(column.field.name(), decoded_type, column.field.is_nullable()).into(),
            children,
        )))
    }

    fn for_leaf(
        split: &RowGroupSplit,
        leaf: usize,
        data_type: &DataType,
        level_info: LevelInfo,
        ancestors: &[LevelInfo],
    ) -> Result<Option<Self>> {
        let metadata = split.row_group().column(leaf);
        let is_decimal = matches!(data_type, DataType::Decimal128(..));
        let values: Box<dyn ValueDecoder> = match (metadata.column_type(), data_type.primitive_width()) {
            (PhysicalType::INT32 | PhysicalType::FLOAT, Some(4)) => {
                Box::new(PrimitiveDecoder::<i32, 4>::new(data_type))
            }
            (PhysicalType::INT64 | PhysicalType::DOUBLE, Some(8)) => {
                Box::new(PrimitiveDecoder::<i64, 8>::new(data_type))
            }
            (PhysicalType::INT32, _) if is_decimal => Box::new(PrimitiveDecoder::<i128, 4>::new(data_type)),
            (PhysicalType::INT64, _) if is_decimal => Box::new(PrimitiveDecoder::<i128, 8>::new(data_type)),
            (PhysicalType::BYTE_ARRAY, _) if *data_type == DataType::Utf8View => {
                Box::new(ByteViewDecoder::new(true))
            }
            (PhysicalType::BYTE_ARRAY, _) if *data_type == DataType::BinaryView => {
                Box::new(ByteViewDecoder::new(false))
            }
            (PhysicalType::BOOLEAN, _) if *data_type == DataType::Boolean => {
                Box::new(BooleanDecoder::default())
            }
            _ => return Ok(None),
        };
        // In some legacy list layouts, the levels differ from those that the Arrow type implies.
        let descriptor = metadata.column_descr();
        let level_count = usize::try_from(metadata.num_values()).unwrap_or(0);
        if (descriptor.max_rep_level(), descriptor.max_def_level())
            != (level_info.list_depth.into(), level_info.definition_level.into())
            || (level_info.list_depth > 0 && level_count > MAX_LEVEL_COUNT)
        {
            return Ok(None);
        }
        let chunk = ColumnChunkReader { pages: split.open_pages(leaf)?, values, leaf: level_info };
        Ok(Some(match level_info.list_depth {
            0 => Self::Flat(Box::new(FlatLeafDecoder::new(chunk, split.row_count(), ancestors))),
            _ => Self::Repeated(Box::new(RepeatedLeafDecoder::new(
                chunk,
                split.row_count(),
                level_count,
                ancestors,
            ))),
        }))
    }

    /// Decodes the `count` rows of `row_ranges`, or only those in `selection`. The ranges must follow all earlier ones.
    pub(super) fn read(
        &mut self,
        row_ranges: &[Range<usize>],
        count: usize,
        selection: Option<&RowSelector>,
    ) -> Result<ArrayRef> {
        Ok(match selection {
            Some(RowSelector::Indices(selected_rows)) if self.is_flat() => compact_sparse_views(
                self.read_nested(row_ranges, count, Some(selected_rows.values()), &mut Vec::new())?,
                count,
            ),
            Some(selection) => selection.apply(&self.read(row_ranges, count, None)?)?,
            None => self.read_nested(row_ranges, count, None, &mut Vec::new())?,
        })
    }

    fn is_flat(&self) -> bool {
        match self {
            Self::Flat(_) => true,
            Self::Repeated(_) => false,
            Self::Nested(_, children) => children.iter().all(Self::is_flat),
        }
    }

    /// Decodes this column, and pushes the buffers of the enclosing columns that share its first leaf to `ancestors`,
    /// innermost last. `selected_rows` must be `None` unless [`Self::is_flat`].
    fn read_nested(
        &mut self,
        row_ranges: &[Range<usize>],
        count: usize,
        selected_rows: Option<&[u32]>,
        ancestors: &mut Vec<NestedBuffers>,
    ) -> Result<ArrayRef> {
        let (field, children) = match self {
            Self::Flat(leaf) => return leaf.read(row_ranges, count, selected_rows, ancestors),
            Self::Repeated(leaf) => return leaf.read(row_ranges, count, ancestors),
            Self::Nested(field, children) => (field, children),
        };
        let arrays =
            children.iter_mut().map(|child| child.read_nested(row_ranges, count, selected_rows, ancestors));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let NestedBuffers { nulls, offsets } = ancestors.pop().unwrap_or_default();
        Ok(match (field.data_type(), &*arrays) {
            (DataType::List(element), [items]) => Arc::new(ListArray::try_new(
                element.clone(),
                OffsetBuffer::new(offsets.into()),
                items.clone(),
                nulls,
            )?),
            (DataType::Map(entries, _), [keys, values]) => build_map_array(
                entries,
                OffsetBuffer::new(offsets.into()),
                [keys.clone(), values.clone()],
                nulls,
            )?,
            (DataType::Struct(fields), _) => Arc::new(StructArray::try_new(fields.clone(), arrays, nulls)?),
            _ => return Err(truncated_page_error()),
        })
    }
}

fn has_supported_encodings(chunk: &ColumnChunkMetaData) -> bool {
    let encodings = chunk.encodings_mask();
    let leaf = chunk.column_descr();
    #[expect(deprecated, reason = "Java lists BIT_PACKED for the levels that a column omits")]
    let is_supported = |encoding| match encoding {
        Encoding::PLAIN | Encoding::RLE => true,
        Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
            leaf.physical_type() != PhysicalType::BOOLEAN
        }
        Encoding::BIT_PACKED => leaf.max_def_level() == 0 || encodings.is_set(Encoding::RLE),
        _ => false,
    };
    encodings.as_i32() != 0 && encodings.encodings().all(is_supported)
}

pub(super) fn missing_rows_error() -> Error {
    Error::Corrupt("column chunk has fewer rows than the num_rows of its row group".into())
}

fn truncated_page_error() -> Error {
    Error::Corrupt("page data ends before the num_values of its header".into())
}

fn excess_rows_error() -> Error {
    Error::Corrupt("column chunk has more rows than the num_rows of its row group".into())
}
