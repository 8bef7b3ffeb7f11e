//! Applies partition and sort transforms to arrays. The arithmetic is delegated to [`Transform`].

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, Decimal128Array, Int32Array, RecordBatch, StringViewArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type};
use firn_spec::{ColumnPath, FieldId, Schema, Transform, Type, Value, bucket_of_hash, hash_bytes};

use crate::conform::normalize::apply_parent_nulls;
use crate::{Error, Result};

/// A transform bound to a source field, which must not be inside a list or map.
#[derive(Debug)]
pub struct ColumnTransform {
    transform: Transform,
    source_type: Type,
    column: ColumnPath,
    /// The index of the top-level column, then of each struct child on the path to the source field.
    child_indices: Vec<usize>,
}

impl ColumnTransform {
    /// Returns `None` if the result is always null, or `schema` has no field `source_id`.
    pub fn new(transform: &Transform, source_id: FieldId, schema: &Schema) -> Option<Self> {
        let field = schema
            .field(source_id)
            .filter(|field| field.ty != Type::Unknown && *transform != Transform::Void)?;
        let find_index = |id| {
            let siblings = schema.parent(id).map_or(schema.fields(), |parent| parent.ty.children());
            siblings.iter().position(|sibling| sibling.id == id)
        };
        let leaf_to_root =
            std::iter::once(field).chain(schema.ancestors(source_id)).map(|field| find_index(field.id));
        let mut child_indices = leaf_to_root.collect::<Option<Vec<_>>>()?;
        child_indices.reverse();
        Some(Self {
            transform: transform.clone(),
            source_type: field.ty.clone(),
            column: schema.path_of(source_id)?,
            child_indices,
        })
    }

    /// Returns the transformed value for `row` of `batch`, which must have the schema passed to [`Self::new`].
    pub fn value(&self, batch: &RecordBatch, row: usize) -> Option<Value> {
        let mut array = batch.column(self.child_indices[0]);
        for index in &self.child_indices[1..] {
            if array.is_null(row) {
                return None;
            }
            array = array.as_struct().column(*index);
        }
        self.transform.apply(&crate::value_at(array, row)?, &self.source_type)
    }

    /// Returns an array with the same equality and order as the transformed values of `batch`, for grouping and
    /// sorting. `batch` must have the schema passed to [`Self::new`].
    ///
    /// # Errors
    /// If the result of a time transform does not fit in 32 bits.
    pub fn keys(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        // Arrow allows any value below a null struct.
        let mut array = batch.column(self.child_indices[0]).clone();
        for index in &self.child_indices[1..] {
            array = apply_parent_nulls(array.as_struct().column(*index).clone(), array.nulls())?;
        }
        let array = &array;
        Ok(match (&self.transform, &self.source_type) {
            (Transform::Identity, Type::Float) => Arc::new(
                array
                    .as_primitive::<Float32Type>()
                    .unary::<_, Float32Type>(|value| if value.is_nan() { f32::NAN } else { value }),
            ),
            (Transform::Identity, Type::Double) => Arc::new(
                array
                    .as_primitive::<Float64Type>()
                    .unary::<_, Float64Type>(|value| if value.is_nan() { f64::NAN } else { value }),
            ),
            (Transform::Identity, Type::Date) => cast(array, &DataType::Int32)?,
            (Transform::Identity, _) => array.clone(),
            (Transform::Bucket(count), Type::String | Type::Binary | Type::Uuid | Type::Fixed(_)) => {
                let bytes = cast(array, &DataType::BinaryView)?;
                let bucket = |bytes: Option<&[u8]>| bucket_of_hash(hash_bytes(bytes?), *count);
                Arc::new(bytes.as_binary_view().iter().map(bucket).collect::<Int32Array>())
            }
            (Transform::Truncate(width), Type::String) => {
                let end =
                    |text: &str| text.char_indices().nth(*width as usize).map_or(text.len(), |(end, _)| end);
                let truncated = array.as_string_view().iter().map(|text| text.map(|text| &text[..end(text)]));
                Arc::new(truncated.collect::<StringViewArray>())
            }
            (Transform::Truncate(width), Type::Binary) => {
                let truncated = array
                    .as_binary_view()
                    .iter()
                    .map(|bytes| bytes.map(|bytes| &bytes[..bytes.len().min(*width as usize)]));
                Arc::new(truncated.collect::<BinaryViewArray>())
            }
            (Transform::Truncate(_), _) => Arc::new(Decimal128Array::new(
                self.map_integers(array, |result| result)?.into(),
                array.nulls().cloned(),
            )),
            (Transform::Bucket(_), _) => Arc::new(Int32Array::new(
                self.map_integers(array, |bucket| bucket as i32)?.into(),
                array.nulls().cloned(),
            )),
            _ => self.apply_time_transform(array)?,
        })
    }

    fn map_integers<T>(&self, array: &ArrayRef, narrow: impl Fn(i128) -> T) -> Result<Vec<T>> {
        let apply = |value| {
            narrow(
                self.transform
                    .apply(&value, &self.source_type)
                    .and_then(|value| value.as_integer())
                    .unwrap_or(0),
            )
        };
        Ok(match self.source_type {
            Type::Decimal { .. } => array
                .as_primitive::<Decimal128Type>()
                .values()
                .iter()
                .map(|value| apply(Value::Decimal(*value)))
                .collect(),
            Type::Int | Type::Date => {
                let ints = cast(array, &DataType::Int32)?;
                ints.as_primitive::<Int32Type>()
                    .values()
                    .iter()
                    .map(|value| apply(Value::Int(*value)))
                    .collect()
            }
            _ => {
                let longs = cast(array, &DataType::Int64)?;
                longs
                    .as_primitive::<Int64Type>()
                    .values()
                    .iter()
                    .map(|value| apply(Value::Long(*value)))
                    .collect()
            }
        })
    }

    /// Applies `year`, `month`, `day` or `hour`. Calendar arithmetic is slow, so results are cached by day or by hour.
    fn apply_time_transform(&self, array: &ArrayRef) -> Result<ArrayRef> {
        const CACHE_SIZE: usize = 4096;
        let units = cast(array, &DataType::Int64)?;
        let seconds = if self.transform == Transform::Hour { 3_600 } else { 86_400 };
        let ticks_per_period = self.source_type.ticks_per_second().map_or(1, |ticks| ticks * seconds);
        let mut cache = vec![(i64::MIN, 0); CACHE_SIZE];
        let mut ordinals = Vec::with_capacity(array.len());
        for (row, units) in units.as_primitive::<Int64Type>().values().iter().enumerate() {
            let period = if ticks_per_period == 1 { *units } else { units.div_euclid(ticks_per_period) };
            let slot = &mut cache[period as usize % CACHE_SIZE];
            if slot.0 != period && array.is_valid(row) {
                let out_of_range = || Error::TransformOutOfRange {
                    column: self.column.clone(),
                    transform: self.transform.clone(),
                };
                *slot = (
                    period,
                    self.transform.apply_to_time(*units, &self.source_type).ok_or_else(out_of_range)?,
                );
            }
            ordinals.push(slot.1);
        }
        Ok(Arc::new(Int32Array::new(ordinals.into(), array.nulls().cloned())))
    }
}
