//! Reads selected row ranges of selected leaf columns from a row group, one batch at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, NullArray};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::basic::Type as PhysicalType;
use parquet::column::page::{PageIterator, PageReader};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::RowGroupSplit;
use super::decoder::{ColumnDecoder, missing_rows_error};
use super::selection::RowSelector;
use crate::Result;
use crate::projection::LeafLayout;

/// Decoding and discarding a gap of fewer rows than this is faster than skipping it.
const MIN_SKIPPED_ROWS: usize = 128;
const MAX_BATCH_ROWS: usize = 32 << 10;

/// Appends `rows`, which must follow all of `row_ranges`. A gap below [`MIN_SKIPPED_ROWS`] is merged into the range.
pub(super) fn push_row_range(row_ranges: &mut Vec<Range<usize>>, rows: Range<usize>) {
    match row_ranges.last_mut() {
        Some(last) if rows.start - last.end < MIN_SKIPPED_ROWS => last.end = rows.end,
        _ => row_ranges.push(rows),
    }
}

pub(super) struct BatchReader {
    pub(super) layout: Arc<LeafLayout>,
    /// One entry per projected top-level column; `None` if `fallback_reader` decodes it.
    columns: Vec<Option<ColumnDecoder>>,
    /// The parquet crate's reader, for the types and encodings that [`ColumnDecoder`] does not support.
    fallback_reader: Option<ParquetRecordBatchReader>,
    row_ranges: VecDeque<Range<usize>>,
    batch_rows: usize,
}

/// A batch of rows whose top-level columns are decoded on demand.
pub(super) struct LazyBatch {
    pub(super) row_ranges: Vec<Range<usize>>,
    pub(super) row_count: usize,
    decoded: Vec<Option<ArrayRef>>,
}

/// The array returned for a column that was not requested.
static PLACEHOLDER: LazyLock<ArrayRef> = LazyLock::new(|| Arc::new(NullArray::new(0)));

impl BatchReader {
    pub(super) fn new(
        split: &RowGroupSplit,
        leaves: Vec<usize>,
        row_ranges: &[Range<usize>],
        max_rows: usize,
    ) -> Result<Self> {
        let layout = split.file.projection.get_layout(leaves);
        let selected_row_count = row_ranges.iter().map(Range::len).sum::<usize>();
        let batch_rows = compute_batch_rows(split.row_group(), &layout.leaves)
            .min(selected_row_count)
            .min(max_rows)
            .max(1);
        let mut columns = Vec::with_capacity(layout.columns.len());
        let mut fallback_leaves = Vec::new();
        for (index, leaf_range) in &layout.columns {
            let file_column = &split.file.projection.file_schema.columns[*index];
            let leaves = &layout.leaves[leaf_range.clone()];
            let column = ColumnDecoder::new(split, file_column, leaves)?;
            if column.is_none() {
                fallback_leaves.extend(leaves);
            }
            columns.push(column);
        }
        let fallback_reader = if fallback_leaves.is_empty() {
            None
        } else {
            let row_count = split.row_count();
            let selection = (selected_row_count < row_count)
                .then(|| RowSelection::from_consecutive_ranges(row_ranges.iter().cloned(), row_count));
            let levels = split.file.projection.get_field_levels(fallback_leaves)?;
            Some(ParquetRecordBatchReader::try_new_with_row_groups(&levels, split, batch_rows, selection)?)
        };
        Ok(Self {
            layout,
            columns,
            fallback_reader,
            row_ranges: row_ranges.iter().cloned().collect(),
            batch_rows,
        })
    }

    pub(super) fn is_done(&self) -> bool {
        self.row_ranges.is_empty()
    }

    pub(super) fn next_batch(&mut self) -> Result<Option<LazyBatch>> {
        let mut row_ranges = Vec::new();
        let mut row_count = 0;
        while row_count < self.batch_rows
            && let Some(front) = self.row_ranges.front_mut()
        {
            let range = front.start..front.end.min(front.start + self.batch_rows - row_count);
            front.start = range.end;
            row_count += range.len();
            row_ranges.push(range);
            self.row_ranges.pop_front_if(|front| front.start == front.end);
        }
        if row_count == 0 {
            return Ok(None);
        }
        let mut fallback_arrays = match self.fallback_reader.as_mut().and_then(Iterator::next).transpose()? {
            Some(batch) if batch.num_rows() == row_count => batch.into_parts().1.into_iter(),
            _ => Vec::new().into_iter(),
        };
        let decoded = self.columns.iter().map(|column| match column {
            Some(_) => Ok(None),
            None => fallback_arrays.next().map(Some).ok_or_else(missing_rows_error),
        });
        Ok(Some(LazyBatch { decoded: decoded.collect::<Result<_>>()?, row_ranges, row_count }))
    }

    /// Decodes the top-level columns at the sorted `indices`, and returns a placeholder for each other column.
    ///
    /// With `selection`, only the selected rows are returned. That advances the column's decoder without caching the
    /// result, so the column can be requested again only if it was first requested without a selection.
    pub(super) fn decode_columns(
        &mut self,
        batch: &mut LazyBatch,
        indices: &[usize],
        selection: Option<&RowSelector>,
    ) -> Result<Vec<ArrayRef>> {
        let mut columns = Vec::with_capacity(self.columns.len());
        let mut indices = indices.iter().peekable();
        for (index, (decoder, decoded)) in self.columns.iter_mut().zip(&mut batch.decoded).enumerate() {
            columns.push(match (indices.next_if_eq(&&index), &*decoded, decoder, selection) {
                (Some(_), Some(array), _, None) => array.clone(),
                (Some(_), Some(array), _, Some(selection)) => selection.apply(array)?,
                (Some(_), None, Some(decoder), None) => {
                    decoded.insert(decoder.read(&batch.row_ranges, batch.row_count, None)?).clone()
                }
                (Some(_), None, Some(decoder), _) => {
                    decoder.read(&batch.row_ranges, batch.row_count, selection)?
                }
                _ => PLACEHOLDER.clone(),
            });
        }
        Ok(columns)
    }
}

/// Returns the power of two of rows whose estimated decoded size fits [`compute_target_batch_bytes`].
fn compute_batch_rows(row_group: &RowGroupMetaData, leaves: &[usize]) -> usize {
    let to_usize = |number: i64| usize::try_from(number).unwrap_or(0);
    let decoded_bytes = leaves.iter().map(|leaf| row_group.column(*leaf)).fold(0usize, |bytes, chunk| {
        let is_128_bit =
            chunk.column_type() == PhysicalType::BYTE_ARRAY || chunk.column_descr().type_precision() > 0;
        let width = to_usize(chunk.column_descr().type_length().into()).max(if is_128_bit { 16 } else { 8 });
        bytes.saturating_add(
            to_usize(chunk.uncompressed_size()).max(to_usize(chunk.num_values()).saturating_mul(width)),
        )
    });
    let row_bytes = (decoded_bytes / to_usize(row_group.num_rows()).max(1)).max(1);
    1 << (compute_target_batch_bytes(leaves.len()) / row_bytes).clamp(1, MAX_BATCH_ROWS).ilog2()
}

/// The target size of a batch: small enough for the CPU cache, but large enough to amortize each column's fixed cost.
pub(super) fn compute_target_batch_bytes(leaf_count: usize) -> usize {
    leaf_count.saturating_mul(128 << 10).clamp(1 << 20, 32 << 20)
}

impl RowGroups for RowGroupSplit {
    fn num_rows(&self) -> usize {
        self.row_count()
    }

    fn column_chunks(&self, leaf: usize) -> parquet::errors::Result<Box<dyn PageIterator>> {
        Ok(Box::new(SinglePageIterator(Some(self.open_pages(leaf)?))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.row_group()))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.file.footer
    }
}

struct SinglePageIterator(Option<Box<dyn PageReader>>);

impl Iterator for SinglePageIterator {
    type Item = parquet::errors::Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for SinglePageIterator {}
