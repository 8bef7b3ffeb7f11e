//! Builds a column chunk from pages: compresses them, and collects the page index and the statistics.

use std::cell::RefCell;
use std::cmp::Ordering;

use firn_spec::{Value, truncate_lower_bound, truncate_upper_bound};
use parquet::basic::{BoundaryOrder, Compression, Encoding, LogicalType, PageType, Type};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats,
};
use parquet::file::properties::WriterProperties;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::chunk::{ChecksummedPage, EncodedChunk};
use super::levels::PageCounts;
use super::values::PageStatistics;
use crate::Result;

/// The codecs that are fast enough for encoding time to be significant.
#[derive(Clone, Copy)]
pub(super) enum Codec {
    None,
    Snappy,
    Zstd(i32),
}

impl Codec {
    pub(super) fn from_compression(compression: Compression) -> Option<Self> {
        match compression {
            Compression::UNCOMPRESSED => Some(Self::None),
            Compression::SNAPPY => Some(Self::Snappy),
            Compression::ZSTD(level) => Some(Self::Zstd(level.compression_level())),
            _ => None,
        }
    }

    fn compress(self, bytes: &[u8]) -> std::io::Result<Vec<u8>> {
        thread_local! {
            /// Creating a zstd context costs more than compressing a small page.
            static ZSTD: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
        }
        match self {
            Self::None => Ok(bytes.into()),
            Self::Snappy => Ok(snap::raw::Encoder::new().compress_vec(bytes)?),
            Self::Zstd(level) => ZSTD.with_borrow_mut(|zstd| {
                zstd.set_compression_level(level)?;
                zstd.compress(bytes)
            }),
        }
    }
}

pub(super) struct ChunkBuilder<'a> {
    column: &'a ColumnDescPtr,
    properties: &'a WriterProperties,
    codec: Codec,
    pages: Vec<ChecksummedPage>,
    encoding_stats: Vec<PageEncodingStats>,
    rows: usize,
    slots: usize,
    null_count: usize,
    nan_count: usize,
    /// The bounds of each page that has any.
    bounds: Vec<(Value, Value)>,
    column_index: ColumnIndexBuilder,
    offset_index: OffsetIndexBuilder,
}

impl<'a> ChunkBuilder<'a> {
    pub(super) fn new(column: &'a ColumnDescPtr, properties: &'a WriterProperties, codec: Codec) -> Self {
        Self {
            column,
            properties,
            codec,
            pages: Vec::new(),
            encoding_stats: Vec::new(),
            rows: 0,
            slots: 0,
            null_count: 0,
            nan_count: 0,
            bounds: Vec::new(),
            column_index: ColumnIndexBuilder::new(column.physical_type()),
            offset_index: OffsetIndexBuilder::new(),
        }
    }

    pub(super) fn add_dictionary(&mut self, page: &[u8], entry_count: usize) -> Result<()> {
        self.add_page(page, |buf| Page::DictionaryPage {
            buf,
            num_values: entry_count as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })
    }

    pub(super) fn add_data(
        &mut self,
        page: &[u8],
        encoding: Encoding,
        counts: PageCounts,
        statistics: PageStatistics,
    ) -> Result<()> {
        self.add_page(page, |buf| Page::DataPage {
            buf,
            num_values: counts.slots as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        self.offset_index.append_row_count(counts.rows as i64);
        // `EncodedChunk::new` sets the actual offset and size.
        self.offset_index.append_offset_and_size(0, 0);
        let null_count = counts.slots - counts.values;
        self.rows += counts.rows;
        self.slots += counts.slots;
        self.null_count += null_count;
        self.nan_count += statistics.nan_count;

        let length = self.properties.column_index_truncate_length();
        let truncated =
            statistics.bounds.as_ref().map(|(lower, upper)| self.truncate_bounds(lower, upper, length));
        let (lower, upper) = truncated.unwrap_or_default();
        let nan_count = matches!(self.column.physical_type(), Type::FLOAT | Type::DOUBLE)
            .then_some(statistics.nan_count as i64);
        self.column_index.append(statistics.bounds.is_none(), lower, upper, null_count as i64, nan_count);
        self.bounds.extend(statistics.bounds);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<EncodedChunk> {
        let has_step = |order| {
            let differs = |left: &Value, right: &Value| left.bound_cmp(right) == Some(order);
            self.bounds
                .windows(2)
                .any(|pair| differs(&pair[0].0, &pair[1].0) || differs(&pair[0].1, &pair[1].1))
        };
        // Truncation can change the order of upper bounds.
        let max_length = self.properties.column_index_truncate_length().unwrap_or(usize::MAX);
        let is_truncated = self
            .bounds
            .iter()
            .any(|(_, upper)| upper.as_bytes().is_some_and(|upper| upper.len() > max_length));
        self.column_index.set_boundary_order(match (has_step(Ordering::Greater), has_step(Ordering::Less)) {
            (false, _) if !is_truncated => BoundaryOrder::ASCENDING,
            (true, false) if !is_truncated => BoundaryOrder::DESCENDING,
            _ => BoundaryOrder::UNORDERED,
        });
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(self.properties.compression(self.column.path()))
            .set_encodings(
                self.encoding_stats.iter().map(|pages| pages.encoding).chain([Encoding::RLE]).collect(),
            )
            .set_statistics(self.build_statistics())
            .set_page_encoding_stats(self.encoding_stats)
            .set_num_values(self.slots as i64)
            .build()?;
        let summary = ColumnCloseResult {
            bytes_written: 0,
            rows_written: self.rows as u64,
            metadata,
            bloom_filter: None,
            column_index: (self.nan_count == 0).then(|| self.column_index.build()).transpose()?,
            offset_index: Some(self.offset_index.build()),
        };
        Ok(EncodedChunk::new(self.pages, summary)?)
    }

    fn add_page(&mut self, bytes: &[u8], build_page: impl FnOnce(bytes::Bytes) -> Page) -> Result<()> {
        let data = self.codec.compress(bytes).map_err(ParquetError::from)?;
        let size = data.len();
        let page = build_page(data.into());
        let page_type: PageType = page.page_type();
        match self.encoding_stats.last_mut() {
            Some(pages) if pages.page_type == page_type => pages.count += 1,
            _ => {
                self.encoding_stats.push(PageEncodingStats { page_type, encoding: page.encoding(), count: 1 })
            }
        }
        let mut written = TrackedWrite::new(Vec::with_capacity(size + 64));
        SerializedPageWriter::new(&mut written).write_page(CompressedPage::new(page, bytes.len()))?;
        let written = written.into_inner()?;
        let (header, data) = written.split_at(written.len() - size);
        self.pages.push(ChecksummedPage::new(header, data)?);
        Ok(())
    }

    /// The bounds in the plain encoding, truncated to `length`. Strings are truncated at a character boundary, and
    /// the upper bound is incremented.
    fn truncate_bounds(&self, lower: &Value, upper: &Value, length: Option<usize>) -> (Vec<u8>, Vec<u8>) {
        let Some(length) = length else { return (lower.to_bytes(), upper.to_bytes()) };
        let is_text = self.column.logical_type_ref() == Some(&LogicalType::String);
        let typed = |bound: &Value| match bound.as_bytes().filter(|_| is_text).map(str::from_utf8) {
            Some(Ok(text)) => Value::String(text.into()),
            _ => bound.clone(),
        };
        let truncated_upper = truncate_upper_bound(&typed(upper), length);
        (
            truncate_lower_bound(&typed(lower), length).to_bytes(),
            truncated_upper.as_ref().unwrap_or(upper).to_bytes(),
        )
    }

    fn build_statistics(&self) -> Statistics {
        let order = |left: &&Value, right: &&Value| left.bound_cmp(right).unwrap_or(Ordering::Equal);
        let lower = self.bounds.iter().map(|(lower, _)| lower).min_by(order);
        let bounds = lower.zip(self.bounds.iter().map(|(_, upper)| upper).max_by(order));
        let null_count = Some(self.null_count as u64);
        fn build_numeric_statistics<T>(
            bounds: Option<(&Value, &Value)>,
            get: fn(&Value) -> Option<T>,
            null_count: Option<u64>,
        ) -> ValueStatistics<T> {
            let (lower, upper) = bounds.map_or((None, None), |(lower, upper)| (get(lower), get(upper)));
            ValueStatistics::new(lower, upper, None, null_count, false)
                .with_backwards_compatible_min_max(true)
        }
        let nan_count = Some(self.nan_count as u64);
        match self.column.physical_type() {
            Type::BOOLEAN => {
                build_numeric_statistics(bounds, |value| Some(*value == Value::Boolean(true)), null_count)
                    .into()
            }
            Type::INT32 => build_numeric_statistics(
                bounds,
                |value| value.as_integer().map(|value| value as i32),
                null_count,
            )
            .into(),
            Type::INT64 => build_numeric_statistics(
                bounds,
                |value| value.as_integer().map(|value| value as i64),
                null_count,
            )
            .into(),
            Type::FLOAT => {
                build_numeric_statistics(bounds, |value| value.as_f64().map(|value| value as f32), null_count)
                    .with_nan_count(nan_count)
                    .into()
            }
            Type::DOUBLE => {
                build_numeric_statistics(bounds, Value::as_f64, null_count).with_nan_count(nan_count).into()
            }
            _ => {
                let length = self.properties.statistics_truncate_length();
                let (lower, upper) =
                    bounds.map(|(lower, upper)| self.truncate_bounds(lower, upper, length)).unzip();
                let (full_lower, full_upper) = bounds.unzip();
                let is_exact = |truncated: &Option<Vec<u8>>, full: Option<&Value>| {
                    full.is_some_and(|full| truncated.as_deref() == full.as_bytes())
                };
                let is_lower_exact = is_exact(&lower, full_lower);
                let is_upper_exact = is_exact(&upper, full_upper);
                ValueStatistics::new(
                    lower.map(ByteArray::from),
                    upper.map(ByteArray::from),
                    None,
                    null_count,
                    false,
                )
                .with_min_is_exact(is_lower_exact)
                .with_max_is_exact(is_upper_exact)
                .into()
            }
        }
    }
}
