//! Decodes a leaf column that is not in a list or map. Its definition levels map directly to validity bitmaps.

use std::ops::Range;

use arrow::array::ArrayRef;

use super::bitmap::LevelBitmap;
use super::column_chunk::{ColumnChunkReader, SelectedIndices};
use super::rle::RleDecoder;
use super::{LevelInfo, NestedBuffers, excess_rows_error, missing_rows_error};
use crate::Result;

pub(in crate::parquet_file) struct FlatLeafDecoder {
    chunk: ColumnChunkReader,
    row_count: usize,
    /// The unread rows of the current page, as indices in the row group.
    page_rows: Range<usize>,
    levels: RleDecoder,
    validity: LevelBitmap,
    /// The validity of each enclosing struct whose first leaf this is.
    ancestors: Vec<LevelBitmap>,
}

impl FlatLeafDecoder {
    pub(super) fn new(chunk: ColumnChunkReader, row_count: usize, ancestors: &[LevelInfo]) -> Self {
        let validity = LevelBitmap::new(chunk.leaf.definition_level);
        let ancestors =
            ancestors.iter().map(|level_info| LevelBitmap::new(level_info.definition_level)).collect();
        Self { chunk, row_count, page_rows: 0..0, levels: RleDecoder::default(), validity, ancestors }
    }

    /// Decodes the `count` rows of `row_ranges`, or only those at the indices `selected_rows`.
    pub(super) fn read(
        &mut self,
        row_ranges: &[Range<usize>],
        count: usize,
        selected_rows: Option<&[u32]>,
        ancestors: &mut Vec<NestedBuffers>,
    ) -> Result<ArrayRef> {
        let count = selected_rows.map_or(count, <[u32]>::len);
        let batch_selection = selected_rows.map(|indices| SelectedIndices { indices, first: 0 });
        let mut remaining_selection = batch_selection;
        for range in row_ranges {
            let mut row = range.start;
            while row < range.end {
                self.seek_to_row(row)?;
                if self.page_rows.start < row {
                    let non_null_count = self.read_levels(row - self.page_rows.start, false)?;
                    self.chunk.values.skip(non_null_count)?;
                }
                let row_count = range.end.min(self.page_rows.end) - row;
                let non_null_count = self.read_levels(row_count, true)?;
                match remaining_selection.as_mut().map(|selected| selected.split_off(row_count)) {
                    Some(selected) if non_null_count < row_count => {
                        let selected =
                            SelectedIndices { indices: &self.validity.compute_ranks(selected), first: 0 };
                        self.chunk.values.read(non_null_count, Some(selected), count)?;
                    }
                    selected => self.chunk.values.read(non_null_count, selected, count)?,
                }
                row += row_count;
            }
        }
        let take_buffers = |bitmap: &mut LevelBitmap| NestedBuffers {
            nulls: bitmap.take_selected(batch_selection),
            offsets: Vec::new(),
        };
        ancestors.extend(self.ancestors.iter_mut().map(take_buffers));
        self.chunk.values.finish(count, self.validity.take_selected(batch_selection))
    }

    /// Advances to the page that contains `row`.
    fn seek_to_row(&mut self, row: usize) -> Result<()> {
        while self.page_rows.end <= row {
            let first = self.page_rows.end + self.chunk.skip_pages(row - self.page_rows.end)?;
            let levels = self.chunk.next_data_page()?.ok_or_else(missing_rows_error)?;
            self.page_rows = first..first + levels.count;
            self.levels = levels.definition;
        }
        if self.page_rows.end > self.row_count { Err(excess_rows_error()) } else { Ok(()) }
    }

    /// Consumes the definition levels of the next `row_count` rows, and returns how many are non-null. They are
    /// appended to the validity bitmaps only if `is_retained`.
    fn read_levels(&mut self, row_count: usize, is_retained: bool) -> Result<usize> {
        self.page_rows.start += row_count;
        if self.chunk.leaf.definition_level == 0 {
            return Ok(row_count);
        }
        let mut non_null_count = 0;
        let mut skipped = LevelBitmap::new(self.chunk.leaf.definition_level);
        let (validity, ancestors) = if is_retained {
            (&mut self.validity, &mut *self.ancestors)
        } else {
            (&mut skipped, &mut [][..])
        };
        self.levels.for_each_run(row_count, |run| {
            non_null_count += validity.push(&run);
            ancestors.iter_mut().for_each(|bitmap| _ = bitmap.push(&run));
        })?;
        Ok(non_null_count)
    }
}
