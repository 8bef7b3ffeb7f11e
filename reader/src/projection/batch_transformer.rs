//! Builds arrays in the table's schema from the decoded columns of a file.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray, StructArray, new_null_array};
use arrow::compute::is_not_null;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{DataType, Int64Type};
use firn_spec::{MetadataColumn, Type, Value};

use super::cast::cast_column;
use super::node::{ProjectionNode, Transformer};
use super::{LeafLayout, ResolvedColumn};
use crate::metrics::lock;
use crate::read_options::{ScanColumn, extract_child};
use crate::{Error, Result, ScanTask, constant_array, variant};
use firn_compute::internal::build_map_array;
use firn_compute::internal::keep_last_entries;

/// A batch of decoded rows, in the file's schema.
pub(crate) struct DecodedRows {
    /// The projected top-level columns.
    pub(crate) columns: Vec<ArrayRef>,
    /// The position of each row in the file, if `_pos` or `_row_id` needs it.
    pub(crate) positions: Option<ArrayRef>,
    pub(crate) row_count: usize,
}

impl ResolvedColumn {
    /// Builds the array of `column`, which `self` was resolved from, for `rows` of the task's file. `layout` may be
    /// `None` only if the column is constant.
    pub(crate) fn project(
        &self,
        column: &ScanColumn,
        rows: &DecodedRows,
        layout: Option<&LeafLayout>,
        task: &ScanTask,
    ) -> Result<ArrayRef> {
        let decoded_indices = layout.map_or(&[][..], |layout| &layout.decoded_indices);
        let transformer = BatchTransformer { decoded_indices, positions: rows.positions.as_ref(), task };
        column.extract_target(transformer.build_field(&self.node, &rows.columns, rows.row_count)?)
    }

    /// The index of this column's source among the decoded top-level columns, if the file has it.
    pub(crate) fn decoded_index(&self, layout: &LeafLayout) -> Option<usize> {
        self.node.ordinal.map(|ordinal| layout.decoded_indices[ordinal])
    }
}

/// The parquet crate decodes a required group without nulls, even in rows where its parent is null.
fn apply_nulls_to_children(parent: &StructArray) -> Result<Vec<ArrayRef>> {
    let apply_nulls = |(index, child): (usize, &ArrayRef)| match child.data_type() {
        DataType::Struct(_) if child.null_count() < parent.null_count() => extract_child(parent, index),
        _ => Ok(child.clone()),
    };
    parent.columns().iter().enumerate().map(apply_nulls).collect()
}

struct BatchTransformer<'a> {
    decoded_indices: &'a [usize],
    positions: Option<&'a ArrayRef>,
    task: &'a ScanTask,
}

impl BatchTransformer<'_> {
    fn build_field(
        &self,
        node: &ProjectionNode,
        siblings: &[ArrayRef],
        row_count: usize,
    ) -> Result<ArrayRef> {
        self.build(
            node,
            node.ordinal.and_then(|ordinal| siblings.get(*self.decoded_indices.get(ordinal)?)),
            row_count,
        )
    }

    fn build(&self, node: &ProjectionNode, decoded: Option<&ArrayRef>, row_count: usize) -> Result<ArrayRef> {
        let schema_mismatch_error =
            || Error::Corrupt("a decoded column does not match its type in the file schema".into());
        Ok(match &node.transformer {
            Transformer::Leaf { name, ty } => {
                cast_column(decoded.ok_or_else(schema_mismatch_error)?, name, ty)?
            }
            Transformer::Constant(value, ty, cached) => {
                let mut cached = lock(cached);
                match &*cached {
                    Some(array) if array.len() == row_count => array.clone(),
                    Some(array) if array.len() > row_count => array.slice(0, row_count),
                    _ => cached.insert(constant_array(value.as_ref(), ty, row_count)?).clone(),
                }
            }
            Transformer::Missing(name, _) => return Err(Error::MissingColumn(name.clone())),
            Transformer::Partition(id, ty) => {
                let value = self.task.constants.iter().find(|(source, _)| source == id);
                constant_array(value.and_then(|(_, value)| value.as_ref()), ty, row_count)?
            }
            Transformer::Metadata(column) => self.build_metadata_column(*column, decoded, row_count)?,
            Transformer::Variant(None) => variant::unshred(decoded.ok_or_else(schema_mismatch_error)?)?,
            Transformer::Variant(Some(access)) => {
                variant::get(decoded.ok_or_else(schema_mismatch_error)?, access)?
            }
            Transformer::Struct(fields, nodes) => {
                let decoded = decoded
                    .map(|array| array.as_struct_opt().ok_or_else(schema_mismatch_error))
                    .transpose()?;
                let siblings = &*decoded.map(apply_nulls_to_children).transpose()?.unwrap_or_default();
                let nulls = decoded.and_then(|array| array.nulls().cloned());
                let is_all_null = nulls.as_ref().map_or(0, |nulls| nulls.null_count()) == row_count;
                let child = |node: &ProjectionNode| match &node.transformer {
                    Transformer::Missing(_, data_type) if is_all_null => {
                        Ok(new_null_array(data_type, row_count))
                    }
                    _ => self.build_field(node, siblings, row_count),
                };
                let children = nodes.iter().map(child).collect::<Result<_>>()?;
                Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, row_count)?)
            }
            Transformer::List(field, element) => {
                let list =
                    decoded.and_then(|array| array.as_list_opt::<i32>()).ok_or_else(schema_mismatch_error)?;
                let values = self.build(element, Some(list.values()), list.values().len())?;
                Arc::new(ListArray::try_new(
                    field.clone(),
                    list.offsets().clone(),
                    values,
                    list.nulls().cloned(),
                )?)
            }
            Transformer::Map { entries: field, pair, has_complete_keys } => {
                let mut map =
                    decoded.and_then(|array| array.as_map_opt()).ok_or_else(schema_mismatch_error)?.clone();
                if *has_complete_keys {
                    map = keep_last_entries(map)?;
                }
                let build_child = |node, array: &ArrayRef| self.build(node, Some(array), array.len());
                let pair = [build_child(&pair[0], map.keys())?, build_child(&pair[1], map.values())?];
                build_map_array(field, map.offsets().clone(), pair, map.nulls().cloned())?
            }
        })
    }

    fn build_metadata_column(
        &self,
        column: MetadataColumn,
        decoded: Option<&ArrayRef>,
        row_count: usize,
    ) -> Result<ArrayRef> {
        let file = &self.task.file;
        let inherited: ArrayRef = match (column, file.first_row_id, self.positions) {
            (MetadataColumn::File, ..) => {
                constant_array(Some(&Value::String(file.path.clone())), &Type::String, row_count)?
            }
            (MetadataColumn::Pos, _, Some(positions)) => positions.clone(),
            (MetadataColumn::RowId, Some(first), Some(positions)) => Arc::new(
                positions.as_primitive::<Int64Type>().unary::<_, Int64Type>(|row| first.wrapping_add(row)),
            ),
            (MetadataColumn::LastUpdatedSequenceNumber, Some(_), _) => {
                Arc::new(Int64Array::from_value(self.task.sequence_number, row_count))
            }
            // A file has no row lineage until a v3 snapshot assigns its `first_row_id`.
            _ => return Ok(new_null_array(&DataType::Int64, row_count)),
        };
        let Some(decoded) = decoded else { return Ok(inherited) };
        let decoded = cast_column(decoded, &column.field().name, &Type::Long)?;
        Ok(zip(&is_not_null(&decoded)?, &decoded, &inherited)?)
    }
}
