//! Adapts Parquet statistics, page indexes and Bloom filters to [`Statistics`], in the table's types.

use arrow::datatypes::DataType;
use firn_spec::{ColumnStatistics, MetadataColumn, Operand, Statistics, Type, Value, decimal_from_bytes};
use foldhash::HashMap;
use parquet::basic::Type as PhysicalType;
use parquet::bloom_filter::Sbbf;
use parquet::data_type::AsBytes;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::schema::types::ColumnDescriptor;

use super::OpenFile;
use crate::projection::{Conversion, DecodedRows, ValueSource};
use crate::{geo, value_at};

/// The Bloom filters and page indexes of one row group, keyed by leaf index.
#[derive(Default)]
pub(super) struct RowGroupIndexes {
    pub(super) bloom_filters: HashMap<usize, Sbbf>,
    pub(super) column_indexes: HashMap<usize, ColumnIndexMetaData>,
    pub(super) offset_indexes: HashMap<usize, Vec<PageLocation>>,
}

/// The statistics of a row group or, if `row` is set, of the pages that contain that row.
pub(super) struct RowGroupStatistics<'a> {
    pub(super) file: &'a OpenFile,
    pub(super) row_group: &'a RowGroupMetaData,
    pub(super) first_row: u64,
    pub(super) indexes: &'a RowGroupIndexes,
    pub(super) row: Option<usize>,
}

impl Statistics for RowGroupStatistics<'_> {
    fn column(&self, operand: &Operand) -> ColumnStatistics {
        let recipe = &self.file.reader.recipe;
        let Ok(index) = recipe.find_operand_column(operand) else { return ColumnStatistics::default() };
        let resolved = &self.file.projection.columns[index];
        match (&resolved.inputs.source, &operand.variant) {
            (ValueSource::Leaf(leaf), _) => self.get_leaf_statistics(*leaf, &operand.ty),
            (ValueSource::Variant(variant), Some(access)) => {
                variant.statistics(access, &|leaf, ty| self.get_leaf_statistics(leaf, ty))
            }
            _ if resolved.inputs.is_constant() && operand.ty.is_primitive() => {
                let row = DecodedRows { columns: Vec::new(), positions: None, row_count: 1 };
                let values = resolved.project(&recipe.columns[index], &row, None, &self.file.task);
                values
                    .map(|values| ColumnStatistics::constant(value_at(&values, 0).as_ref()))
                    .unwrap_or_default()
            }
            _ if operand.field_id == MetadataColumn::Pos.field().id => ColumnStatistics {
                lower: Some(Value::Long(self.first_row.cast_signed())),
                upper: self
                    .first_row
                    .cast_signed()
                    .checked_add(self.row_group.num_rows() - 1)
                    .map(Value::Long),
                ..ColumnStatistics::from_counts(None, Some(0), None)
            },
            _ => ColumnStatistics::default(),
        }
    }

    fn might_contain(&self, operand: &Operand, value: &Value) -> bool {
        let probe = || {
            let leaf = self.file.find_operand_leaf(self.row_group, operand)?;
            let filter = self.indexes.bloom_filters.get(&leaf)?;
            Some(filter.check(self.create_codec(leaf, &operand.ty)?.encode(value)?.as_slice()))
        };
        self.indexes.bloom_filters.is_empty() || probe().unwrap_or(true)
    }
}

impl RowGroupStatistics<'_> {
    fn create_codec<'a>(&'a self, leaf: usize, ty: &'a Type) -> Option<PlainCodec<'a>> {
        let file_type = &self.file.projection.leaf_types[leaf];
        // Unsigned integers and half floats have a different sort order, and WKB has none.
        let has_order = !file_type.is_unsigned_integer() && *file_type != DataType::Float16 && !ty.is_geo();
        let conversion = Conversion::find(file_type, ty).filter(|_| has_order)?;
        Some(PlainCodec { leaf: self.row_group.column(leaf).column_descr(), conversion, ty })
    }

    fn get_leaf_statistics(&self, leaf: usize, ty: &Type) -> ColumnStatistics {
        let chunk = self.row_group.column(leaf);
        let codec = self.create_codec(leaf, ty);
        let bound = |bytes: Option<&[u8]>| codec.as_ref()?.decode(bytes?);
        let implied_null_count = (chunk.column_descr().max_def_level() == 0).then_some(0);
        let mut chunk_statistics =
            ColumnStatistics::from_counts(Some(chunk.num_values()), implied_null_count, None);
        if let Some(footer_statistics) = chunk.statistics() {
            let [nulls, nans] = [footer_statistics.null_count_opt(), footer_statistics.nan_count_opt()]
                .map(|count| count.map(u64::cast_signed));
            chunk_statistics =
                ColumnStatistics::from_counts(Some(chunk.num_values()), nulls.or(implied_null_count), nans);
            // Old writers compared bytes as signed for the deprecated min and max fields.
            let is_bytes =
                matches!(chunk.column_type(), PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY);
            if !(is_bytes && footer_statistics.is_min_max_deprecated()) {
                chunk_statistics.lower = bound(footer_statistics.min_bytes_opt());
                chunk_statistics.upper = bound(footer_statistics.max_bytes_opt());
            }
        }
        if ty.is_geo() {
            chunk_statistics.extent = geo::read_bounding_box(chunk, ty);
        }
        match self.find_page(leaf) {
            // Without statistics, Java marks every page as a null page with a null count of -1.
            Some((index, page)) if index.is_null_page(page) => match index.null_count(page) {
                Some(1..) => ColumnStatistics::constant(None),
                _ => chunk_statistics,
            },
            Some((index, page)) => {
                let [lower, upper] = get_page_bounds(index, page).map(bound);
                let counts =
                    ColumnStatistics::from_counts(None, index.null_count(page), index.nan_count(page));
                ColumnStatistics { lower, upper, ..counts }.intersect(chunk_statistics)
            }
            None => chunk_statistics,
        }
    }

    /// Returns the column index of `leaf`, and the index of the page that contains `self.row`.
    fn find_page(&self, leaf: usize) -> Option<(&ColumnIndexMetaData, usize)> {
        let row = self.row?;
        let index = self.indexes.column_indexes.get(&leaf)?;
        let pages = self.indexes.offset_indexes.get(&leaf)?;
        let page = pages.partition_point(|page| page.first_row_index as usize <= row).checked_sub(1)?;
        (index.num_pages() == pages.len() as u64).then_some((index, page))
    }
}

fn get_page_bounds(index: &ColumnIndexMetaData, page: usize) -> [Option<&[u8]>; 2] {
    macro_rules! as_bytes {
        ($index:ident) => {
            [$index.min_value(page), $index.max_value(page)].map(|bound| bound.map(AsBytes::as_bytes))
        };
    }
    match index {
        ColumnIndexMetaData::BOOLEAN(index) => as_bytes!(index),
        ColumnIndexMetaData::INT32(index) => as_bytes!(index),
        ColumnIndexMetaData::INT64(index) => as_bytes!(index),
        ColumnIndexMetaData::FLOAT(index) => as_bytes!(index),
        ColumnIndexMetaData::DOUBLE(index) => as_bytes!(index),
        ColumnIndexMetaData::BYTE_ARRAY(index) | ColumnIndexMetaData::FIXED_LEN_BYTE_ARRAY(index) => {
            as_bytes!(index)
        }
        ColumnIndexMetaData::INT96(_) => [None; 2],
    }
}

/// Converts between table values and the PLAIN encoding of one leaf, which bounds and Bloom filters use.
struct PlainCodec<'a> {
    leaf: &'a ColumnDescriptor,
    conversion: Conversion,
    ty: &'a Type,
}

impl PlainCodec<'_> {
    fn decode(&self, bytes: &[u8]) -> Option<Value> {
        let integer = match (self.leaf.physical_type(), self.ty) {
            (PhysicalType::INT96, _) => return None,
            _ if self.conversion == Conversion::Rescale => return None,
            (PhysicalType::INT32, _) => i32::from_le_bytes(bytes.try_into().ok()?).into(),
            (PhysicalType::INT64, _) => i64::from_le_bytes(bytes.try_into().ok()?),
            (_, Type::Decimal { .. }) => return decimal_from_bytes(bytes).map(Value::Decimal),
            _ => return Value::from_bytes(bytes, self.ty).ok(),
        };
        let integer = self.conversion.scale(integer)?;
        match self.ty {
            Type::Int | Type::Date => integer.try_into().ok().map(Value::Int),
            Type::Decimal { .. } => Some(Value::Decimal(integer.into())),
            _ => Some(Value::Long(integer)),
        }
    }

    /// Returns the unique encoding of `value` in this leaf, or `None` if it is ambiguous or unknown.
    fn encode(&self, value: &Value) -> Option<Vec<u8>> {
        let bytes = match (self.leaf.physical_type(), value) {
            _ if !matches!(self.conversion, Conversion::Reinterpret | Conversion::Cast) => return None,
            _ if value.as_f64() == Some(0.0) => return None,
            (PhysicalType::INT32, _) => i32::try_from(value.as_integer()?).ok()?.to_le_bytes().into(),
            (PhysicalType::INT64, _) => i64::try_from(value.as_integer()?).ok()?.to_le_bytes().into(),
            (PhysicalType::FLOAT, _) => (value.as_f64()? as f32).to_le_bytes().into(),
            (PhysicalType::FIXED_LEN_BYTE_ARRAY, Value::Decimal(unscaled)) => unscaled
                .to_be_bytes()
                .get(16usize.checked_sub(self.leaf.type_length().try_into().ok()?)?..)?
                .into(),
            (_, Value::Decimal(_) | Value::Boolean(_)) => return None,
            _ => value.to_bytes(),
        };
        (self.decode(&bytes)? == *value).then_some(bytes)
    }
}
