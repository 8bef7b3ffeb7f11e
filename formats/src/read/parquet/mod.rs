//! Parquet and GeoParquet input.

mod legacy_calendar;
mod normalize;

use std::fs::File;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as PhysicalType;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int96Type;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;

use self::legacy_calendar::LegacyCalendar;
use self::normalize::{has_unknown_logical_type, normalize_footer};
use super::crs::{annotate_geoparquet_field, parse_geoparquet_metadata};
use super::pandas_index::RangeIndex;
use crate::Problem;

const MAX_BATCH_ROWS: usize = 8 << 10;
const TARGET_BATCH_BYTES: usize = 4 << 20;
/// A batch has a fixed cost per column, so a batch of a wide file may grow to these limits, with up to one row for
/// each column.
const MAX_WIDE_BATCH_BYTES: usize = 64 << 20;
const MAX_WIDE_BATCH_ROWS: usize = 512;
/// The estimated size of a decoded value, which is independent of its encoded size.
const BYTES_PER_VALUE: usize = 12;

/// A file's footer, and how its columns are to be decoded.
#[derive(Clone)]
pub(super) struct ParquetFooter {
    metadata: ArrowReaderMetadata,
    /// The decoded columns, with the geometries that GeoParquet declares marked as such.
    stored_schema: SchemaRef,
    legacy_calendar: Option<LegacyCalendar>,
    range_index: Option<Arc<RangeIndex>>,
    /// The index in the file of each row group's first row.
    first_rows: Arc<[u64]>,
}

/// How one leaf column differs from the parquet crate's default decoding.
#[derive(Default)]
struct LeafOverride {
    int96_unit: Option<TimeUnit>,
    /// An embedded Arrow extension type is ignored then: the column loads by its physical type.
    has_unknown_logical_type: bool,
}

impl ParquetFooter {
    pub(super) fn read(file: File) -> Result<Self, Problem> {
        let original = ParquetMetaDataReader::new().parse_and_finish(&file)?;
        let footer = Arc::new(normalize_footer(&original)?);
        let file = Arc::new(file);
        let mut overrides = Vec::new();
        for (leaf, column) in original.file_metadata().schema_descr().columns().iter().enumerate() {
            let is_int96 = column.physical_type() == PhysicalType::INT96;
            overrides.push(LeafOverride {
                int96_unit: if is_int96 { Some(select_int96_unit(&file, &footer, leaf)?) } else { None },
                has_unknown_logical_type: has_unknown_logical_type(column.self_type()),
            });
        }
        let mut overrides = overrides.into_iter();
        let stored = ArrowReaderMetadata::try_new(footer.clone(), ArrowReaderOptions::new())?;
        let fields: Fields =
            stored.schema().fields().iter().map(|field| build_decoded_field(field, &mut overrides)).collect();

        let geo = parse_geoparquet_metadata(stored.schema())?;
        let annotated: Fields = fields.iter().map(|field| annotate_geoparquet_field(field, &geo)).collect();
        let stored_schema = Schema::new_with_metadata(annotated, stored.schema().metadata().clone());

        let mut first_rows = Vec::new();
        let mut row_count = 0;
        for group in footer.row_groups() {
            first_rows.push(row_count);
            row_count += group.num_rows().unsigned_abs();
        }
        let range_index =
            RangeIndex::parse(&stored_schema).filter(|index| index.matches_row_count(row_count));
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        Ok(Self {
            legacy_calendar: LegacyCalendar::detect(footer.file_metadata()),
            metadata: ArrowReaderMetadata::try_new(footer, options)?,
            stored_schema: Arc::new(stored_schema),
            range_index: range_index.map(Arc::new),
            first_rows: first_rows.into(),
        })
    }

    /// The schema of the batches.
    pub(super) fn schema(&self) -> SchemaRef {
        self.range_index.as_ref().map_or(&self.stored_schema, |index| &index.schema).clone()
    }

    pub(super) fn row_group_count(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    /// Returns the batches of one row group, each with its share of the row group's compressed size.
    pub(super) fn read_row_group(
        &self,
        file: File,
        row_group: usize,
    ) -> Result<impl Iterator<Item = Result<(RecordBatch, u64), Problem>>, Problem> {
        let group = self.metadata.metadata().row_group(row_group);
        let row_count = group.num_rows().max(1) as usize;
        let column_count = group.num_columns();
        let row_bytes =
            (group.total_byte_size() as usize / row_count).max(column_count * BYTES_PER_VALUE).max(1);
        let wide_batch_rows = (MAX_WIDE_BATCH_BYTES / row_bytes).min(MAX_WIDE_BATCH_ROWS).min(column_count);
        let batch_rows = (TARGET_BATCH_BYTES / row_bytes).max(wide_batch_rows).clamp(1, MAX_BATCH_ROWS);
        let batch_count = row_count.div_ceil(batch_rows);
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
            .with_row_groups(vec![row_group])
            .with_batch_size(row_count.div_ceil(batch_count))
            .build()?;
        let bytes_per_batch = group.compressed_size() as u64 / batch_count as u64;
        let mut first_row = self.first_rows[row_group];
        Ok(reader.map(move |batch| {
            let mut columns = batch?.into_parts().1;
            if let Some(calendar) = &self.legacy_calendar {
                columns = calendar.rebase_columns(&columns)?;
            }
            let mut batch = RecordBatch::try_new(self.stored_schema.clone(), columns)?;
            if let Some(index) = &self.range_index {
                batch = index.add_to_batch(&batch, first_row)?;
            }
            first_row += batch.num_rows() as u64;
            Ok((batch, bytes_per_batch))
        }))
    }
}

/// Returns the Arrow field to decode `field` as. Strings and binary values are views, as in the Arrow form of an
/// Iceberg schema. `overrides` has an entry for each leaf.
fn build_decoded_field(field: &FieldRef, overrides: &mut impl Iterator<Item = LeafOverride>) -> FieldRef {
    let mut decoded_field = Field::clone(field);
    let data_type = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| build_decoded_field(field, overrides)).collect())
        }
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::ListView(element)
        | DataType::LargeListView(element)
        | DataType::FixedSizeList(element, _) => DataType::List(build_decoded_field(element, overrides)),
        DataType::Map(entries, is_sorted) => {
            DataType::Map(build_decoded_field(entries, overrides), *is_sorted)
        }
        leaf => {
            let leaf = if let DataType::Dictionary(_, values) = leaf { values } else { leaf };
            let leaf_override = overrides.next().unwrap_or_default();
            if leaf_override.has_unknown_logical_type {
                decoded_field = Field::new(field.name(), leaf.clone(), field.is_nullable());
            }
            match (leaf, leaf_override.int96_unit) {
                (DataType::Timestamp(_, zone), Some(unit)) => DataType::Timestamp(unit, zone.clone()),
                (DataType::Utf8 | DataType::LargeUtf8, _) => DataType::Utf8View,
                (DataType::Binary | DataType::LargeBinary, _) => DataType::BinaryView,
                _ => leaf.clone(),
            }
        }
    };
    Arc::new(decoded_field.with_data_type(data_type))
}

/// Returns the unit that represents every value of an INT96 column. With a fixed unit, the decoder would silently
/// truncate nanoseconds or overflow on the year 9999.
fn select_int96_unit(file: &Arc<File>, footer: &ParquetMetaData, leaf: usize) -> Result<TimeUnit, Problem> {
    let column = footer.file_metadata().schema_descr().column(leaf);
    let mut has_nanos = false;
    let mut exceeds_nanos_range = false;
    for group in footer.row_groups() {
        let pages =
            SerializedPageReader::new(file.clone(), group.column(leaf), group.num_rows() as usize, None)?;
        let mut reader = ColumnReaderImpl::<Int96Type>::new(column.clone(), Box::new(pages));
        loop {
            let mut definition_levels = Vec::new();
            let mut repetition_levels = Vec::new();
            let mut values = Vec::new();
            let (record_count, ..) = reader.read_records(
                MAX_BATCH_ROWS,
                Some(&mut definition_levels),
                Some(&mut repetition_levels),
                &mut values,
            )?;
            if record_count == 0 {
                break;
            }
            has_nanos |= values.iter().any(|value| value.to_nanos() != value.to_micros().wrapping_mul(1000));
            exceeds_nanos_range |= values.iter().any(|value| value.to_micros().checked_mul(1000).is_none());
        }
    }
    match (has_nanos, exceeds_nanos_range) {
        (false, _) => Ok(TimeUnit::Microsecond),
        (true, false) => Ok(TimeUnit::Nanosecond),
        (true, true) => Err(Problem::Unsupported(format!(
            "column {} has both nanoseconds and years outside 1677 to 2262, which no Iceberg type can represent",
            column.path()
        ))),
    }
}
