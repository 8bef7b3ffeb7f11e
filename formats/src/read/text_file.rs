//! An open CSV or JSON input: its detected syntax, and the parsing of its chunks.

use firn_spec::{Field, Type};

use super::chunks::{Chunk, ChunkReader};
use super::convert::{BatchConverter, Normalizer};
use super::csv::{CsvBatch, CsvLayout};
use super::hive_partition::PartitionValues;
use super::json;
use super::locale_format::LocaleStatistics;
use super::options::{DecimalMark, Format, ReadOptions};
use super::source::Source;
use super::target_schema::TargetSchema;
use super::text_batch::TextBatch;
use super::value_summary::InferenceOptions;
use super::warnings::ColumnWarnings;
use crate::error::SplitError;

pub(super) enum TextSyntax {
    Csv(CsvLayout),
    Json {
        /// Whether the records are enclosed in an array.
        is_array: bool,
        /// The sorted names of the columns that take a JSON value as raw text.
        raw_columns: Vec<String>,
    },
}

impl TextSyntax {
    /// Returns the length of a prefix of `text` that consists of one or more complete records.
    pub(super) fn find_record_boundary(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Csv(layout) => layout.dialect.find_record_boundary(text),
            Self::Json { .. } => json::find_record_boundary(text),
        }
    }
}

pub(super) struct TextFile {
    pub(super) syntax: TextSyntax,
    pub(super) first_chunk: Chunk,
    pub(super) partition_values: PartitionValues,
}

impl TextFile {
    /// Detects the syntax, and reads the first chunk.
    pub(super) fn open(
        chunks: &mut ChunkReader,
        source: &Source,
        declared_fields: &[Field],
        options: &ReadOptions,
        evolve: bool,
    ) -> Result<Self, SplitError> {
        let syntax = if source.format == Format::Csv {
            TextSyntax::Csv(CsvLayout::sniff(chunks, declared_fields, &source.partition_values, options)?)
        } else {
            let is_raw = |field: &&Field| match field.ty {
                // Schema evolution needs the parsed members to infer the type of a map's values.
                Type::Map(_) => !evolve,
                _ => matches!(field.ty, Type::Variant | Type::String),
            };
            let mut raw_columns: Vec<_> =
                declared_fields.iter().filter(is_raw).map(|field| field.name.clone()).collect();
            raw_columns.sort_unstable();
            TextSyntax::Json { is_array: chunks.peek_non_whitespace()? == Some(b'['), raw_columns }
        };
        let first_chunk = chunks.read_chunk(|text| syntax.find_record_boundary(text))?;
        Ok(Self { syntax, first_chunk, partition_values: source.partition_values.clone() })
    }

    fn csv_layout(&self) -> Option<&CsvLayout> {
        match &self.syntax {
            TextSyntax::Csv(layout) => Some(layout),
            TextSyntax::Json { .. } => None,
        }
    }

    /// The line number of the header, if the lines above it were detected as a title and skipped.
    pub(super) fn header_line_after_title(&self) -> Option<u64> {
        self.csv_layout()?.header_line_after_title
    }

    /// Parses `chunk`, and calls `consume_batch` with each batch. `field_count`, the number of fields in the target
    /// schema, limits the rows in a batch of JSON.
    pub(super) fn for_each_batch(
        &self,
        chunk: &Chunk,
        field_count: usize,
        options: &ReadOptions,
        mut consume_batch: impl FnMut(TextBatch) -> Result<(), SplitError>,
    ) -> Result<(), SplitError> {
        match &self.syntax {
            TextSyntax::Csv(layout) => {
                consume_batch(TextBatch::Csv(CsvBatch::parse(chunk, layout, options)?))
            }
            TextSyntax::Json { is_array, raw_columns } => {
                json::parse_chunk(chunk, *is_array, raw_columns, field_count, |records, row_offsets| {
                    consume_batch(TextBatch::Json(records, row_offsets))
                })
            }
        }
    }

    pub(super) fn inference_options(&self, options: &ReadOptions) -> InferenceOptions {
        let allows_decimal_comma = match options.decimal_mark {
            Some(mark) => mark == DecimalMark::Comma,
            None => self.csv_layout().is_some_and(|layout| layout.dialect.delimiter != b','),
        };
        InferenceOptions { allows_decimal_comma, has_explicit_decimal_mark: options.decimal_mark.is_some() }
    }

    /// Collects the evidence of locale formats from `chunk`. Errors are ignored, because decoding reports them.
    pub(super) fn collect_locale_evidence(
        &self,
        chunk: &Chunk,
        target: &dyn TargetSchema,
        options: &ReadOptions,
        evolve: bool,
    ) -> LocaleStatistics {
        let names = target.build_name_resolver();
        let mut normalizer = self.build_normalizer(options, None);
        let _ = self.for_each_batch(chunk, names.schema().walk().count(), options, |batch| {
            let mut converter = BatchConverter {
                names: &names,
                partition_values: &self.partition_values,
                normalizer: &mut normalizer,
                inference_options: None,
                omits_null_columns: evolve,
                warnings: &mut ColumnWarnings::default(),
            };
            converter.convert_batch(&batch)?;
            Ok(())
        });
        normalizer.observed_evidence()
    }

    /// Without `evidence`, the normalizer only collects evidence.
    pub(super) fn build_normalizer(
        &self,
        options: &ReadOptions,
        evidence: Option<LocaleStatistics>,
    ) -> Normalizer {
        Normalizer::new(options, evidence, self.csv_layout().and_then(CsvLayout::find_used_delimiter))
    }
}
