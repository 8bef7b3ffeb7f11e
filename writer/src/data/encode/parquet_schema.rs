//! The Parquet schema of a data file: the table schema with variant columns shredded.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{FieldRef, Schema as ArrowSchema, SchemaRef};
use firn_spec::arrow::schema_to_arrow;
use firn_spec::{Field, Properties, Schema, Type};
use parquet::arrow::ArrowSchemaConverter;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::schema::types::{SchemaDescriptor, Type as ParquetType, TypePtr};

use super::arrow_writer;
use super::chunk::EncodedChunk;
use super::leaf::LeafEncoder;
use super::levels::{Levels, for_each_leaf};
use crate::Result;
use crate::data::buffer::{BufferedRows, GroupLimits, Packer};
use crate::shred::Shredding;

/// Provides the Parquet schema of each file of one write.
pub(crate) struct ParquetSchemaProvider {
    properties: Properties,
    unsampled: Arc<ParquetSchema>,
}

pub(crate) struct ParquetSchema {
    root: TypePtr,
    columns: Vec<Arc<ColumnSchema>>,
}

/// A top-level column.
struct ColumnSchema {
    field: Field,
    /// The Arrow schema of only this column, before shredding.
    arrow: SchemaRef,
    /// The Parquet schema of only this column, after shredding.
    parquet: SchemaDescriptor,
    /// Present if the column contains a variant, a geometry or a geography.
    shredding: Option<Shredding>,
}

impl ParquetSchemaProvider {
    pub(crate) fn new(schema: &Schema, properties: &Properties) -> Result<Self> {
        let columns = schema.fields().iter().map(|field| ColumnSchema::new(field, properties, None));
        Ok(Self {
            properties: properties.clone(),
            unsampled: ParquetSchema::new(columns.collect::<Result<_>>()?)?,
        })
    }

    /// The schema of every file, or `None` if it must be inferred from the rows.
    pub(crate) fn get_fixed(&self) -> Option<Arc<ParquetSchema>> {
        (!self.unsampled.columns.iter().any(|column| column.has_variant())).then(|| self.unsampled.clone())
    }

    /// Infers the schema of files that start with `rows`.
    pub(crate) fn infer(&self, packer: &Packer, rows: &BufferedRows) -> Result<Arc<ParquetSchema>> {
        let sample =
            rows.iter_groups(GroupLimits { rows: 65_536, bytes: usize::MAX }).next().unwrap_or_default();
        let infer_column = |(column_index, column): (usize, &Arc<ColumnSchema>)| match column.has_variant() {
            true => ColumnSchema::new(
                &column.field,
                &self.properties,
                Some(column.to_batch(packer.unpack_column(&sample, column_index)?)?),
            ),
            false => Ok(column.clone()),
        };
        ParquetSchema::new(
            self.unsampled.columns.iter().enumerate().map(infer_column).collect::<Result<_>>()?,
        )
    }
}

impl ParquetSchema {
    fn new(columns: Vec<Arc<ColumnSchema>>) -> Result<Arc<Self>> {
        let fields =
            columns.iter().flat_map(|column| column.parquet.root_schema().get_fields()).cloned().collect();
        let root = ParquetType::group_type_builder("table").with_fields(fields).build()?;
        Ok(Arc::new(Self { root: Arc::new(root), columns }))
    }

    /// The schema of an exported file. A column whose type in `fields` is `unknown` uses the fallback encoder.
    pub(crate) fn from_arrow(fields: &[Field], schema: &ArrowSchema) -> Result<Arc<Self>> {
        let column = |(field, arrow_field): (&Field, &FieldRef)| {
            let arrow = Arc::new(ArrowSchema::new(vec![arrow_field.clone()]));
            let parquet = ArrowSchemaConverter::new().convert(&arrow)?;
            Ok(Arc::new(ColumnSchema { field: field.clone(), arrow, parquet, shredding: None }))
        };
        Self::new(fields.iter().zip(schema.fields()).map(column).collect::<Result<_>>()?)
    }

    pub(super) fn root(&self) -> TypePtr {
        self.root.clone()
    }

    /// Encodes one chunk for each leaf of the top-level column at `column_index`.
    pub(crate) fn encode(
        &self,
        column_index: usize,
        packer: &Packer,
        rows: &BufferedRows,
        properties: &WriterPropertiesPtr,
    ) -> Result<Vec<EncodedChunk>> {
        /// Levels and shredded values use more memory than packed rows, so they are built for one slice at a time.
        const SLICE_LIMITS: GroupLimits = GroupLimits { rows: 16_384, bytes: usize::MAX };
        let column = &self.columns[column_index];
        let supports_leaf_encoder = column.shredding.is_none() && column.field.ty != Type::Unknown;
        let leaves = column.parquet.columns().iter().map(|leaf| LeafEncoder::new(leaf, properties));
        if let Some(encoders) = leaves.collect::<Option<Vec<_>>>().filter(|_| supports_leaf_encoder) {
            if let Some((strings, nulls)) = rows.borrow_strings(column_index) {
                let levels = Levels::flat(&column.field, rows.len(), nulls);
                return Ok(vec![encoders[0].encode_values(&levels, &strings)?]);
            }
            let mut chunks = Vec::with_capacity(encoders.len());
            for_each_leaf(&column.field, &packer.unpack_column(rows, column_index)?, &mut |levels, leaf| {
                chunks.push(encoders[chunks.len()].encode(&levels, leaf)?);
                Ok(())
            })?;
            return Ok(chunks);
        }
        let slices = rows.iter_groups(SLICE_LIMITS).map(|slice| {
            let array = packer.unpack_column(&slice, column_index)?;
            match &column.shredding {
                Some(shredding) => Ok(shredding.apply(&column.to_batch(array)?)?.column(0).clone()),
                None => Ok(array),
            }
        });
        arrow_writer::encode_column(
            &column.parquet.root_schema_ptr(),
            !column.field.required,
            slices,
            properties,
        )
    }
}

impl ColumnSchema {
    fn new(field: &Field, properties: &Properties, sample: Option<RecordBatch>) -> Result<Arc<Self>> {
        let schema = Schema::new(vec![field.clone()]);
        let arrow = Arc::new(schema_to_arrow(&schema));
        let has_variant_or_geo = field.walk().any(|field| field.ty == Type::Variant || field.ty.is_geo());
        let shredding = has_variant_or_geo
            .then(|| Shredding::infer(&schema, properties, sample.as_slice()))
            .transpose()?;
        let shredded_schema = shredding.as_ref().map_or_else(|| arrow.clone(), Shredding::arrow_schema);
        let parquet = ArrowSchemaConverter::new().convert(&shredded_schema)?;
        Ok(Arc::new(Self { field: field.clone(), arrow, parquet, shredding }))
    }

    fn has_variant(&self) -> bool {
        self.field.walk().any(|field| field.ty == Type::Variant)
    }

    fn to_batch(&self, array: ArrayRef) -> Result<RecordBatch> {
        Ok(RecordBatch::try_new(self.arrow.clone(), vec![array])?)
    }
}
