//! Converts a text batch to Arrow arrays that have the structure of the target schema.
//!
//! Numbers, dates, times and booleans are parsed here. Other primitive values stay strings, which the `Conformer`
//! casts. The arrays keep the input's column names, so that the `Conformer` reports the use of an alias.

mod normalize;
mod primitive;

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ListArray, MapArray, NullBufferBuilder, RecordBatch, RecordBatchOptions, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{Field as ArrowField, Fields, Schema as ArrowSchema};
use firn_compute::conform::ConformError;
use firn_spec::{ColumnPath, Field, Names, Type, Value};
use serde_json::Value as Json;

use self::normalize::TextOrigin;
pub(super) use self::normalize::{Normalizer, normalize_string_array};
use super::hive_partition::PartitionValues;
use super::inferred_type::InferredType;
use super::json::{self, JsonColumn, SparseValues};
use super::text_batch::TextBatch;
use super::value_summary::{CachedSummary, InferenceOptions};
use super::warnings::{ColumnWarningKind, ColumnWarnings};
use crate::Problem;

/// An error message shows at most this much of a value.
const MAX_EXCERPT_BYTES: usize = 60;

type NamedArray = (Arc<ArrowField>, ArrayRef);

pub(super) struct BatchConverter<'a> {
    pub(super) names: &'a Names<'a>,
    pub(super) partition_values: &'a PartitionValues,
    pub(super) normalizer: &'a mut Normalizer,
    /// Set if the batch will be checked against types that were inferred from a sample.
    pub(super) inference_options: Option<InferenceOptions>,
    /// Whether an unknown column that has only nulls is omitted. Otherwise it is an error.
    pub(super) omits_null_columns: bool,
    pub(super) warnings: &'a mut ColumnWarnings,
}

impl<'a> BatchConverter<'a> {
    pub(super) fn convert_batch(&mut self, batch: &TextBatch) -> Result<RecordBatch, Problem> {
        let row_count = batch.row_offsets().len();
        let root = ColumnPath::default();
        let columns = match batch {
            TextBatch::Json(records, _) => self.convert_members(&root, records, row_count)?,
            TextBatch::Csv(csv) => {
                let mut columns = Vec::new();
                for column in &csv.columns {
                    let cells = csv.cells(column);
                    let is_all_null = || cells.clone().all(|cell| cell.is_none());
                    if let Some(field) = self.resolve_field(root.child(&*column.name), is_all_null)? {
                        let array = self.convert_text(cells, field, TextOrigin::CsvField, &column.summary)?;
                        columns.push(name_array(&column.name, array));
                    }
                }
                columns
            }
        };
        let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
        let options = RecordBatchOptions::new().with_row_count(Some(row_count));
        let batch = RecordBatch::try_new_with_options(Arc::new(ArrowSchema::new(fields)), arrays, &options)?;
        self.partition_values.add_to_batch(batch, self.names)
    }

    /// Returns the field at `path`, or `None` if the column is omitted.
    fn resolve_field(
        &mut self,
        path: ColumnPath,
        is_all_null: impl Fn() -> bool,
    ) -> Result<Option<&'a Field>, Problem> {
        match self.names.find(&path)? {
            Some(field) => Ok(Some(field)),
            None if self.omits_null_columns && is_all_null() && self.names.renamed_to(&path).is_none() => {
                self.warnings.add(ColumnWarningKind::Omitted, &path);
                Ok(None)
            }
            // This fails, with a hint about the name.
            None => Ok(Some(self.names.resolve(&path)?)),
        }
    }

    fn convert_json(
        &mut self,
        column: &JsonColumn,
        row_count: usize,
        field: &Field,
    ) -> Result<ArrayRef, Problem> {
        match field.ty {
            Type::Struct(_) | Type::List(_) if !column.is_shredded() => {
                let shredded = JsonColumn::shred_values(&column.values)
                    .map_err(|(row, value, reason)| self.build_value_error(row, value, field, reason))?;
                self.convert_nested(&shredded, row_count, field)
            }
            Type::Struct(_) | Type::List(_) | Type::Map(_) => self.convert_nested(column, row_count, field),
            _ => self.convert_json_primitives(column, row_count, field),
        }
    }

    /// Converts JSON objects to a struct or a map, or JSON arrays to a list.
    fn convert_nested(
        &mut self,
        column: &JsonColumn,
        row_count: usize,
        field: &Field,
    ) -> Result<ArrayRef, Problem> {
        let (opening_bracket, json_type) =
            if matches!(field.ty, Type::List(_)) { ('[', "array") } else { ('{', "object") };
        let mut map_keys = Vec::new();
        let mut map_values = SparseValues::new();
        let mut nulls = NullBufferBuilder::new(row_count);
        let mut offsets = vec![0];
        // The number of list elements or map entries so far.
        let mut child_count = 0;
        for (index, &(row, value)) in column.values.iter().filter(|(_, text)| *text != "null").enumerate() {
            if !value.starts_with(opening_bracket) {
                return Err(self.build_value_error(
                    row,
                    value,
                    field,
                    format!("expected a JSON {json_type}"),
                ));
            }
            nulls.append_n_nulls(row - nulls.len());
            nulls.append_non_null();
            offsets.resize(row + 1, child_count as i32);
            if matches!(field.ty, Type::Map(_)) {
                let parsed = json::for_each_entry(value, |key, value| {
                    map_values.push((map_keys.len(), value));
                    map_keys.push(key);
                });
                parsed.map_err(|reason| self.build_value_error(row, value, field, reason))?;
            }
            child_count = column.element_ends.get(index).copied().unwrap_or(map_keys.len());
        }
        nulls.append_n_nulls(row_count - nulls.len());
        offsets.resize(row_count + 1, child_count as i32);
        let nulls = nulls.finish();
        let offsets = OffsetBuffer::new(offsets.into());
        let map_to_parent_row = |problem: Problem| {
            problem.map_row(|child_row| offsets[1..].partition_point(|end| *end as u64 <= child_row) as u64)
        };
        match &field.ty {
            Type::List(element_field) => {
                let no_elements = JsonColumn::default();
                let elements = column.elements.as_deref().unwrap_or(&no_elements);
                let elements =
                    self.convert_json(elements, child_count, element_field).map_err(map_to_parent_row)?;
                let (arrow_field, elements) = name_array("element", elements);
                Ok(Arc::new(ListArray::try_new(arrow_field, offsets, elements, nulls)?))
            }
            Type::Map(entry_fields) => {
                let [key_field, value_field] = &**entry_fields;
                let keys = self.convert_map_keys(&map_keys, key_field).map_err(map_to_parent_row)?;
                let values = JsonColumn::from_raw_values(map_values);
                let values =
                    self.convert_json(&values, child_count, value_field).map_err(map_to_parent_row)?;
                let keys = (Arc::new(ArrowField::new("key", keys.data_type().clone(), false)), keys);
                let entries = build_struct_array(vec![keys, name_array("value", values)], None, child_count)?;
                let arrow_field = Arc::new(ArrowField::new("key_value", entries.data_type().clone(), false));
                Ok(Arc::new(MapArray::try_new(arrow_field, offsets, entries, nulls, false)?))
            }
            _ => {
                let members = self.convert_members(&self.find_path(field), column, row_count)?;
                Ok(Arc::new(build_struct_array(members, nulls, row_count)?))
            }
        }
    }

    fn convert_map_keys(&mut self, raw_keys: &[&str], field: &Field) -> Result<ArrayRef, Problem> {
        let mut keys = Vec::with_capacity(raw_keys.len());
        for (row, key) in raw_keys.iter().enumerate() {
            keys.push(json::unquote(key).map_err(|reason| self.build_value_error(row, key, field, reason))?);
        }
        let cells = keys.iter().map(|key| Some(&**key));
        let array = self.convert_text(cells, field, TextOrigin::StringValue, &CachedSummary::default())?;
        match (0..array.len()).find(|row| array.is_null(*row)) {
            Some(row) => Err(ConformError::Null { row: row as u64, column: self.find_path(field) }.into()),
            None => Ok(array),
        }
    }

    /// Returns an array for each field that a key of `objects` names. Keys that name the same field, by an alias or
    /// in another letter case, are merged.
    fn convert_members(
        &mut self,
        parent: &ColumnPath,
        objects: &JsonColumn,
        row_count: usize,
    ) -> Result<Vec<NamedArray>, Problem> {
        let mut members: Vec<(&Field, String, &JsonColumn)> = Vec::new();
        for (key, member) in objects.list_members().map_err(Problem::Malformed)? {
            let is_all_null = || member.values.iter().all(|(_, text)| *text == "null");
            match self.resolve_field(parent.child(&key), is_all_null) {
                Ok(Some(field)) => members.push((field, key, member)),
                Ok(None) => {}
                Err(Problem::UnknownColumn { column, .. })
                    if self.omits_null_columns
                        && InferredType::from_json(member).to_known_type().is_none() =>
                {
                    return Err(Problem::NoType { column });
                }
                Err(problem) => return Err(problem),
            }
        }
        // An alias sorts before the field's name, so that it names the array and causes a warning.
        members.sort_by_key(|(field, key, _)| (field.id, *key == field.name));
        let mut arrays = Vec::new();
        for group in members.chunk_by(|left, right| left.0.id == right.0.id) {
            let (field, ref key, mut member) = group[0];
            let merged;
            if group.len() > 1 {
                let mut values: SparseValues =
                    group.iter().flat_map(|(.., member)| member.values.iter().copied()).collect();
                values.sort_by_key(|(row, _)| *row);
                merged = JsonColumn::from_raw_values(values);
                member = &merged;
            }
            if let Some(pair) = member.values.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                let (row, value) = pair[1];
                return Err(self.build_value_error(row, value, field, "the object has this key twice"));
            }
            let default_text;
            let filled;
            if member.values.len() < row_count
                && let Some(default) = self.find_missing_key_value(field)
            {
                default_text = default.to_string();
                let mut values: SparseValues =
                    (0..row_count).map(|row| (row, default_text.as_str())).collect();
                for &(row, text) in &member.values {
                    values[row] = (row, text);
                }
                filled = JsonColumn::from_raw_values(values);
                member = &filled;
            }
            arrays.push(name_array(key, self.convert_json(member, row_count, field)?));
        }
        Ok(arrays)
    }

    /// Returns the value of `field` in a record that lacks its key: the partition value, or else the write default.
    /// `None` is null.
    fn find_missing_key_value(&self, field: &Field) -> Option<Json> {
        match self.partition_values.find_value(self.names, field.id) {
            Some(value) => value.map(Json::from),
            None => Some(convert_value_to_json(Some(field.write_default.as_ref()?), &field.ty)),
        }
    }

    fn find_path(&self, field: &Field) -> ColumnPath {
        self.names.schema().path_of(field.id).unwrap_or_default()
    }

    fn build_value_error(
        &self,
        row: usize,
        value: &str,
        field: &Field,
        reason: impl Into<String>,
    ) -> Problem {
        let excerpt = &value[..value.floor_char_boundary(MAX_EXCERPT_BYTES)];
        Problem::Rows(ConformError::Value {
            row: row as u64,
            column: self.find_path(field),
            value: format!("{excerpt:?}{}", if excerpt == value { "" } else { "..." }),
            ty: Box::new(field.ty.clone()),
            reason: reason.into(),
        })
    }
}

fn name_array(name: &str, array: ArrayRef) -> NamedArray {
    (Arc::new(ArrowField::new(name, array.data_type().clone(), true)), array)
}

fn build_struct_array(
    columns: Vec<NamedArray>,
    nulls: Option<NullBuffer>,
    row_count: usize,
) -> Result<StructArray, Problem> {
    let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
    Ok(StructArray::try_new_with_length(Fields::from(fields), arrays, nulls, row_count)?)
}

/// Returns `value` in the JSON form that an input would have for it.
fn convert_value_to_json(value: Option<&Value>, ty: &Type) -> Json {
    match (value, ty.children()) {
        (None, _) => Json::Null,
        (Some(Value::List(elements)), [element_field]) => elements
            .iter()
            .map(|element| convert_value_to_json(element.as_ref(), &element_field.ty))
            .collect(),
        (Some(Value::Map(entries)), [key_field, value_field]) => entries
            .iter()
            .map(|(key, value)| {
                (key.to_text(&key_field.ty), convert_value_to_json(value.as_ref(), &value_field.ty))
            })
            .collect(),
        (Some(Value::Struct(members)), fields) => members
            .iter()
            .filter_map(|(id, member)| Some((fields.iter().find(|field| field.id == *id)?, member)))
            .map(|(field, member)| (field.name.clone(), convert_value_to_json(member.as_ref(), &field.ty)))
            .collect(),
        (Some(value), _) => value.to_text(ty).into(),
    }
}
