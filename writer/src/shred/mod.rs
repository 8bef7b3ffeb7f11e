//! Shredding variant columns, and the statistics of variant and geo columns.
//!
//! Each file's shredding schema is inferred from its first rows, unless table properties override it:
//!
//! | Property | Value |
//! |---|---|
//! | `write.parquet.shred-variants` | `false` turns shredding off |
//! | `write.parquet.shred-variants.column.NAME` | Paths and types, as in `$.id long, $.tags[0] string`; or `none` |

mod metrics;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StructArray};
use arrow::datatypes::{DataType, FieldRef, Fields, Schema as ArrowSchema, SchemaRef};
use firn_compute::variant::{ShreddingSchema, infer_shredding_schema, shred};
use firn_spec::arrow::field_to_arrow;
use firn_spec::{Field, Properties, Schema, TableMetadata, TableProperties, Type, Update};

pub(crate) use self::metrics::compute_footer_metrics;
use crate::{Error, Result};

const ENABLED: &str = TableProperties::PARQUET_SHRED_VARIANTS.key;
const COLUMN_PREFIX: &str = TableProperties::PARQUET_SHRED_VARIANTS_COLUMN_PREFIX;
const VECTORIZATION_ENABLED: &str = TableProperties::PARQUET_VECTORIZATION_ENABLED;

/// The update that lets Spark read the data files that Firn adds to `table`, if they may be shredded.
///
/// Java's vectorized reader fails on a file with a shredded variant, even if the query does not select that column.
/// An existing value of the property is not changed.
pub(crate) fn disable_vectorized_reads(table: &TableMetadata) -> Option<Update> {
    let properties = table.properties();
    if properties.contains_key(VECTORIZATION_ENABLED) {
        return None;
    }
    // A rewrite may preserve a dropped column, so all schemas are considered.
    let has_variant = table.field_definitions().any(|field| field.ty == Type::Variant);
    let is_enabled = !matches!(table.property(ENABLED), Ok(Some(false)));
    let has_column_schema = properties.keys().any(|key| key.starts_with(COLUMN_PREFIX));
    if !has_variant || !(is_enabled || has_column_schema) {
        return None;
    }
    Some(Update::SetProperties { updates: [(VECTORIZATION_ENABLED.into(), "false".into())].into() })
}

/// The shredding schemas of the columns of one file.
#[derive(Debug)]
pub(crate) struct Shredding {
    columns: Vec<ColumnShredding>,
    schema: SchemaRef,
}

#[derive(Debug)]
enum ColumnShredding {
    Unshredded,
    Variant(ShreddingSchema),
    Struct(Vec<ColumnShredding>),
}

impl Shredding {
    /// Infers the shredding from `properties` and `sample`, whose batches have the Arrow layout of `schema`. A
    /// variant in a list or a map is not shredded, since no path can select it.
    pub(crate) fn infer(schema: &Schema, properties: &Properties, sample: &[RecordBatch]) -> Result<Self> {
        metrics::install_geo_statistics();
        let is_enabled = match properties.get(ENABLED) {
            None => TableProperties::PARQUET_SHRED_VARIANTS.default,
            Some(text) => text
                .trim()
                .to_ascii_lowercase()
                .parse()
                .map_err(|_| Error::invalid_property(ENABLED, text, "true or false"))?,
        };
        let planner = ShreddingPlanner { properties, is_enabled };
        let sample_columns: Vec<_> = sample.iter().map(RecordBatch::columns).collect();
        let (columns, fields) = planner.plan_columns(schema.fields(), "", &sample_columns)?;
        Ok(Self { columns, schema: Arc::new(ArrowSchema::new(fields)) })
    }

    /// The schema of the batches that [`Shredding::apply`] returns.
    pub(crate) fn arrow_schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(crate) fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = shred_columns(&self.columns, self.schema.fields(), batch.columns())?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

fn shred_columns(columns: &[ColumnShredding], fields: &Fields, arrays: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
    let shred_column =
        |((column, field), array): ((&ColumnShredding, &FieldRef), &ArrayRef)| -> Result<ArrayRef> {
            let (fields, children) = match (column, field.data_type()) {
                (ColumnShredding::Variant(shredding_schema), DataType::Struct(fields)) => {
                    (fields, shred(array.as_struct(), shredding_schema).map_err(firn_reader::Error::from)?)
                }
                (ColumnShredding::Struct(members), DataType::Struct(fields)) => {
                    (fields, shred_columns(members, fields, array.as_struct().columns())?)
                }
                _ => return Ok(array.clone()),
            };
            Ok(Arc::new(StructArray::try_new(fields.clone(), children, array.nulls().cloned())?))
        };
    columns.iter().zip(fields).zip(arrays).map(shred_column).collect()
}

struct ShreddingPlanner<'a> {
    properties: &'a Properties,
    is_enabled: bool,
}

impl ShreddingPlanner<'_> {
    fn plan_columns(
        &self,
        fields: &[Field],
        prefix: &str,
        sample: &[&[ArrayRef]],
    ) -> Result<(Vec<ColumnShredding>, Vec<FieldRef>)> {
        let plan_column = |(index, field): (usize, &Field)| {
            let name = format!("{prefix}{}", field.name);
            let arrow = field_to_arrow(field);
            let structs = || sample.iter().map(|arrays| arrays[index].as_struct());
            let (column, children) = match &field.ty {
                Type::Variant => match self.resolve_schema(&name, &structs().collect::<Vec<_>>())? {
                    ShreddingSchema::Encoded => return Ok((ColumnShredding::Unshredded, arrow.into())),
                    shredding_schema => {
                        let fields = shredding_schema.root_fields();
                        (ColumnShredding::Variant(shredding_schema), fields)
                    }
                },
                Type::Struct(members) if field.walk().any(|field| field.ty == Type::Variant) => {
                    let sample: Vec<_> = structs().map(StructArray::columns).collect();
                    let (columns, fields) = self.plan_columns(members, &format!("{name}."), &sample)?;
                    (ColumnShredding::Struct(columns), fields.into())
                }
                _ => return Ok((ColumnShredding::Unshredded, arrow.into())),
            };
            Ok((column, arrow.with_data_type(DataType::Struct(children)).into()))
        };
        fields.iter().enumerate().map(plan_column).collect()
    }

    fn resolve_schema(&self, name: &str, sample: &[&StructArray]) -> Result<ShreddingSchema> {
        let key = format!("{COLUMN_PREFIX}{name}");
        match self.properties.get(&key) {
            Some(text) => ShreddingSchema::parse(text).ok_or_else(|| {
let expected = "none, or paths with their types, as in `$.id long, $.tags[0] string`, no two in conflict";
Error::invalid_property(&key, text, expected)
            }),
            None if self.is_enabled => Ok(infer_shredding_schema(sample)),
            None => Ok(ShreddingSchema::Encoded),
        }
    }
}
