//! Strict conversion of Arrow data to a table's schema.
//!
//! Columns are matched by name at every nesting level, and may use any Arrow encoding. A value is converted without
//! loss or rejected. An array that already has the table's type is validated, and not copied.
//!
//! ```
//! use arrow::array::record_batch;
//! use firn_spec::{Field, Schema, Type};
//! use firn_compute::conform::Conformer;
//!
//! let conformer = Conformer::of_schema(&Schema::new(vec![Field::required(1, "user_id", Type::Int)]));
//! assert!(conformer.conform(&record_batch!(("USER_ID", Utf8, ["7"]))?).is_ok());
//!
//! let error = conformer.conform(&record_batch!(("user_id", Int64, [7, 5_000_000_000]))?).unwrap_err();
//! assert_eq!(error.to_string(), "row 2, column user_id: 5000000000 is not a valid int: it is out of range");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod column;
mod error;
pub(crate) mod fast_parse;
mod field_mapping;
pub(crate) mod geoarrow;
mod leaf;
pub(crate) mod lossless;
pub(crate) mod normalize;
pub(crate) mod text;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringViewArray};
use arrow::datatypes::{Field as ArrowField, Fields, Schema as ArrowSchema, SchemaRef};
use arrow::error::ArrowError;
use firn_spec::arrow::{check_fixed_array_size, schema_to_arrow};
use firn_spec::{ColumnPath, Field, Names, Schema, TableMetadata, Type, Warning};

use self::column::ColumnConverter;
pub use self::error::ConformError;
use self::field_mapping::FieldMapping;

type Result<T, E = ConformError> = std::result::Result<T, E>;

/// Rewrites locale-specific text into the syntax that `Value::parse` accepts for a type. The error is the index of
/// the first invalid row, and the reason.
type TextNormalizer =
    dyn Fn(&StringViewArray, &Type) -> Result<StringViewArray, (usize, String)> + Send + Sync;

/// Options for converting strings to other types.
#[derive(Default)]
struct TextOptions {
    hexadecimal_bytes: bool,
    non_finite_json: bool,
    normalizer: Option<Box<TextNormalizer>>,
}

/// Converts record batches to one Iceberg schema. It can be shared between threads.
#[doc(alias = "BatchConverter", alias = "SchemaAdapter", alias = "cast")]
pub struct Conformer {
    table: Option<TableMetadata>,
    schema: Schema,
    arrow_schema: SchemaRef,
    text_options: TextOptions,
    /// The most recent input fields, and their mapping.
    cached_mapping: Mutex<Option<(Fields, Arc<FieldMapping>)>>,
    warnings: Mutex<WarningLog>,
}

impl fmt::Debug for Conformer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conformer").field("schema", &self.schema).finish_non_exhaustive()
    }
}

#[derive(Default)]
struct WarningLog {
    all: Vec<Warning>,
    /// How many of `all` were already returned by [`Conformer::take_warnings`].
    taken_count: usize,
}

impl Conformer {
    /// Creates a converter to `schema`, which is one of the schemas of `table` or derived from one. It accepts the
    /// table's column aliases, and its errors explain former column names.
    pub fn new(table: &TableMetadata, schema: &Schema) -> Self {
        Self { table: Some(table.clone()), ..Self::of_schema(schema) }
    }

    /// Creates a converter to a schema that belongs to no table.
    pub fn of_schema(schema: &Schema) -> Self {
        Self {
            table: None,
            schema: schema.clone(),
            arrow_schema: Arc::new(schema_to_arrow(schema)),
            text_options: TextOptions::default(),
            cached_mapping: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    /// Decodes strings for a `binary` or `fixed` column as hexadecimal, as text formats require. By default a
    /// string converts to its UTF-8 bytes, as in SQL.
    #[must_use]
    pub fn with_hexadecimal_bytes(mut self) -> Self {
        self.text_options.hexadecimal_bytes = true;
        self
    }

    /// Accepts `NaN` and the infinities without quotes in the JSON for a variant.
    #[doc(hidden)]
    pub fn with_non_finite_json(mut self) -> Self {
        self.text_options.non_finite_json = true;
        self
    }

    /// Applies `normalizer` to each string column before parsing it.
    #[doc(hidden)]
    pub fn with_text_normalizer(mut self, normalizer: Box<TextNormalizer>) -> Self {
        self.text_options.normalizer = Some(normalizer);
        self
    }

    /// The Arrow schema of the converted batches.
    pub fn schema(&self) -> SchemaRef {
        self.arrow_schema.clone()
    }

    /// Checks the field names of `input`, so that a mismatch is found before any rows are read.
    ///
    /// # Errors
    /// If a name matches no column, or two match the same one.
    pub fn check(&self, input: &ArrowSchema) -> Result<()> {
        self.map_fields(input.fields()).map(drop)
    }

    /// Converts `batch` to the target schema. A column that `batch` lacks is filled with its write default.
    ///
    /// # Errors
    /// If a name or a type does not match, or a value cannot be stored exactly.
    pub fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let input = batch.schema_ref().fields();
        let row_count = batch.num_rows();
        for field in self.schema.fields() {
            check_fixed_array_size(&field.ty, row_count)
                .map_err(|error| ArrowError::MemoryError(error.to_string()))?;
        }
        let mapping = self.map_fields(input)?;
        let converter = ColumnConverter { mapping: &mapping, text_options: &self.text_options };
        let get_input = |index: usize| (batch.column(index), input[index].as_ref());
        let columns = converter.convert_fields(
            None,
            self.schema.fields(),
            &ColumnPath::default(),
            get_input,
            row_count,
            None,
        )?;
        let options = RecordBatchOptions::new().with_row_count(Some(row_count));
        Ok(RecordBatch::try_new_with_options(self.schema(), columns, &options)?)
    }

    /// Returns one warning for each alias that was used for the first time since the previous call.
    pub fn take_warnings(&self) -> Vec<Warning> {
        let mut log = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        let new = log.all[log.taken_count..].to_vec();
        log.taken_count = log.all.len();
        new
    }

    fn map_fields(&self, input: &Fields) -> Result<Arc<FieldMapping>> {
        let mut cached = self.cached_mapping.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, mapping)) = cached.as_ref().filter(|(fields, _)| fields == input) {
            return Ok(mapping.clone());
        }
        let names = match &self.table {
            Some(table) => Names::for_table(table, &self.schema),
            None => Names::new(&self.schema),
        };
        let mapping = Arc::new(FieldMapping::new(&names, input)?);
        let mut log = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        for warning in names.take_warnings() {
            if !log.all.contains(&warning) {
                log.all.push(warning);
            }
        }
        *cached = Some((input.clone(), mapping.clone()));
        Ok(mapping)
    }
}

/// Converts `array`, whose field is `from`, to the column `to`, by the rules of [`Conformer::conform`].
///
/// # Errors
/// If a nested name or a type does not match, or a value cannot be stored exactly.
pub fn convert(array: &ArrayRef, from: &ArrowField, to: &Field) -> Result<ArrayRef> {
    let from = from.clone().with_name(&to.name).with_data_type(array.data_type().clone()).with_nullable(true);
    let batch = RecordBatch::try_new(Arc::new(ArrowSchema::new(vec![from])), vec![array.clone()])?;
    Ok(Conformer::of_schema(&Schema::new(vec![to.clone()])).conform(&batch)?.column(0).clone())
}
