//! Columns that pandas stores only in a file's metadata: a named index whose values are an arithmetic sequence.

use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use serde_json::Value as Json;

/// The named `RangeIndex` levels of a data frame.
pub(super) struct RangeIndex {
    levels: Vec<Level>,
    /// The stored columns, followed by one for each level.
    pub(super) schema: SchemaRef,
}

struct Level {
    name: String,
    start: i64,
    step: i64,
    row_count: u128,
}

impl RangeIndex {
    /// Reads the `pandas` metadata of `schema`. Returns `None` if it describes no such column.
    pub(super) fn parse(schema: &Schema) -> Option<Self> {
        let metadata: Json = serde_json::from_str(schema.metadata().get("pandas")?).ok()?;
        let mut levels: Vec<_> =
            metadata["index_columns"].as_array()?.iter().filter_map(Level::parse).collect();
        levels.retain(|level| schema.column_with_name(&level.name).is_none());
        if levels.is_empty() {
            return None;
        }
        let mut fields = schema.fields().to_vec();
        fields.extend(levels.iter().map(|level| Arc::new(Field::new(&level.name, DataType::Int64, true))));
        Some(Self { levels, schema: Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())) })
    }

    /// The metadata is stale if rows were filtered or split after pandas wrote it. pandas then ignores it too.
    pub(super) fn matches_row_count(&self, row_count: u64) -> bool {
        self.levels.iter().all(|level| level.row_count == u128::from(row_count))
    }

    /// Appends the index to `batch`, whose first row is row `first_row` of the file.
    pub(super) fn add_to_batch(
        &self,
        batch: &RecordBatch,
        first_row: u64,
    ) -> Result<RecordBatch, ArrowError> {
        let mut columns = batch.columns().to_vec();
        for level in &self.levels {
            let rows = (first_row.cast_signed()..).take(batch.num_rows());
            let values = rows.map(|row| level.start.wrapping_add(level.step.wrapping_mul(row)));
            columns.push(Arc::new(Int64Array::from_iter_values(values)));
        }
        RecordBatch::try_new(self.schema.clone(), columns)
    }
}

impl Level {
    fn parse(descriptor: &Json) -> Option<Self> {
        if descriptor["kind"] != "range" {
            return None;
        }
        let name = match &descriptor["name"] {
            Json::Null => return None,
            Json::String(name) => name.clone(),
            other => other.to_string(),
        };
        let start = descriptor["start"].as_i64()?;
        let step = descriptor["step"].as_i64().filter(|step| *step != 0)?;
        let distance =
            (i128::from(descriptor["stop"].as_i64()?) - i128::from(start)) * i128::from(step.signum());
        let row_count = distance.max(0).unsigned_abs().div_ceil(step.unsigned_abs().into());
        Some(Self { name, start, step, row_count })
    }
}
