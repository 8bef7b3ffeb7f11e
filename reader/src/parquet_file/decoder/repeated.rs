//! Decodes a leaf column inside a list or map. Its repetition levels determine the list offsets.

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::{BooleanBuffer, NullBuffer};

use super::column_chunk::ColumnChunkReader;
use super::rle::{RleDecoder, Run};
use super::{LevelInfo, NestedBuffers, excess_rows_error, missing_rows_error};
use crate::{Error, Result};

/// The maximum number of levels in a chunk. A page's levels are expanded in memory, so the parquet crate decodes a
/// chunk with more.
pub(super) const MAX_LEVEL_COUNT: usize = 1 << 26;

pub(in crate::parquet_file) struct RepeatedLeafDecoder {
    chunk: ColumnChunkReader,
    ancestors: Vec<LevelInfo>,
    row_count: usize,
    /// The number of levels in the column chunk.
    level_count: usize,
    /// The number of rows consumed.
    row: usize,
    page: LevelBuffers,
    /// The number of levels consumed from `page`.
    position: usize,
    batch: LevelBuffers,
}

#[derive(Default)]
struct LevelBuffers {
    repetition: Vec<u8>,
    definition: Vec<u8>,
}

impl RepeatedLeafDecoder {
    pub(super) fn new(
        chunk: ColumnChunkReader,
        row_count: usize,
        level_count: usize,
        ancestors: &[LevelInfo],
    ) -> Self {
        Self {
            chunk,
            ancestors: ancestors.into(),
            row_count,
            level_count,
            row: 0,
            page: LevelBuffers::default(),
            position: 0,
            batch: LevelBuffers::default(),
        }
    }

    pub(super) fn read(
        &mut self,
        row_ranges: &[Range<usize>],
        count: usize,
        ancestors: &mut Vec<NestedBuffers>,
    ) -> Result<ArrayRef> {
        self.batch.repetition.clear();
        self.batch.definition.clear();
        let capacity_hint = count.saturating_mul(self.level_count) / self.row_count;
        for range in row_ranges {
            self.advance_to_row(range.start, None)?;
            self.advance_to_row(range.end, Some(capacity_hint))?;
        }
        if self.row == self.row_count && self.position < self.page.repetition.len() {
            return Err(excess_rows_error());
        }
        ancestors.extend(self.ancestors.iter().map(|column| self.batch.build_nested_buffers(*column)));
        let leaf = self.chunk.leaf;
        let definition = &self.batch.definition;
        let slot_count = count_levels(definition, |level| level >= leaf.element_level);
        let has_nulls = leaf.element_level < leaf.definition_level
            && count_levels(definition, |level| level >= leaf.definition_level) < slot_count;
        let nulls = if has_nulls { self.batch.build_nested_buffers(leaf).nulls } else { None };
        self.chunk.values.finish(slot_count, nulls)
    }

    /// Consumes the rows before `end`. With `capacity_hint` they are appended to the batch; without, they are skipped.
    fn advance_to_row(&mut self, end: usize, capacity_hint: Option<usize>) -> Result<()> {
        // Without an offset index, a row may continue from one v1 data page into the next.
        let mut row_may_continue = false;
        while self.row < end || row_may_continue {
            if self.position == self.page.repetition.len() {
                if capacity_hint.is_none() && !row_may_continue {
                    self.row += self.chunk.skip_pages(end - self.row)?;
                    if self.row == end {
                        break;
                    }
                }
                self.next_data_page(row_may_continue)?;
            }
            let (length, row_count) =
                find_row_boundary(&self.page.repetition[self.position..], end - self.row);
            let levels = self.position..self.position + length;
            let max_level = self.chunk.leaf.definition_level;
            let non_null_count =
                count_levels(&self.page.definition[levels.clone()], |level| level >= max_level);
            self.position = levels.end;
            self.row += row_count;
            match capacity_hint {
                None => self.chunk.values.skip(non_null_count)?,
                Some(capacity_hint) => {
                    self.chunk.values.read(non_null_count, None, capacity_hint + capacity_hint / 8)?;
                    self.batch.repetition.extend(&self.page.repetition[levels.clone()]);
                    self.batch.definition.extend(&self.page.definition[levels]);
                }
            }
            row_may_continue =
                self.position == self.page.repetition.len() && !self.chunk.pages.at_record_boundary()?;
        }
        Ok(())
    }

    fn next_data_page(&mut self, row_may_continue: bool) -> Result<()> {
        let page = self.chunk.next_data_page()?.ok_or_else(missing_rows_error)?;
        if page.count > self.level_count {
            return Err(excess_rows_error());
        }
        expand_levels(page.repetition, page.count, &mut self.page.repetition)?;
        expand_levels(page.definition, page.count, &mut self.page.definition)?;
        self.position = 0;
        match self.page.repetition.first() {
            Some(1..) if !row_may_continue => Err(Error::Corrupt(
                "data page starts with a nonzero repetition level, expected a new row".into(),
            )),
            _ => Ok(()),
        }
    }
}

impl LevelBuffers {
    /// Builds the validity and, for a list, the offsets of the column that `column` describes.
    ///
    /// Branch-free: each level writes the current slot, and the slot advances only if the level starts a value.
    fn build_nested_buffers(&self, column: LevelInfo) -> NestedBuffers {
        let levels = || self.repetition.iter().copied().zip(self.definition.iter().copied());
        let is_slot =
            |repetition, definition| (repetition <= column.list_depth) & (definition >= column.element_level);
        let max_offset_count = self.repetition.len() + 1;
        let mut offsets = Vec::new();
        if column.is_list {
            let slot_count = if column.list_depth == 0 {
                count_levels(&self.repetition, |level| level == 0) + 1
            } else {
                max_offset_count
            };
            let mut slot = 0;
            let mut element_count = 0;
            offsets.resize(slot_count, 0);
            for (repetition, definition) in levels() {
                offsets[slot] = element_count;
                slot += usize::from(is_slot(repetition, definition));
                element_count +=
                    i32::from((repetition <= column.list_depth + 1) & (definition > column.definition_level));
            }
            offsets[slot] = element_count;
            offsets.truncate(slot + 1);
        }
        let null_levels = column.element_level..column.definition_level;
        if count_levels(&self.definition, |level| null_levels.contains(&level)) == 0 {
            return NestedBuffers { nulls: None, offsets };
        }
        let mut valid = vec![false; max_offset_count];
        let mut slot = 0;
        for (repetition, definition) in levels() {
            valid[slot] = definition >= column.definition_level;
            slot += usize::from(is_slot(repetition, definition));
        }
        NestedBuffers {
            nulls: Some(NullBuffer::new(BooleanBuffer::collect_bool(slot, |slot| valid[slot]))),
            offsets,
        }
    }
}

fn expand_levels(mut levels: RleDecoder, count: usize, output: &mut Vec<u8>) -> Result<()> {
    output.clear();
    levels.for_each_run(count, |run| match run {
        Run::Repeated(level, count) => output.resize(output.len() + count, level as u8),
        Run::Packed(packed) => packed.unpack(|levels| output.extend(levels.iter().map(|level| *level as u8))),
    })
}

/// Counts the levels that match `predicate`. Summing blocks as `u8` lets the compiler vectorize the loop.
fn count_levels(levels: &[u8], predicate: impl Fn(u8) -> bool) -> usize {
    levels
        .chunks(128)
        .map(|block| usize::from(block.iter().map(|level| u8::from(predicate(*level))).sum::<u8>()))
        .sum()
}

/// Returns the number of repetition `levels` that precede the start of row `max_rows + 1`, and the number of rows that
/// start in them.
fn find_row_boundary(levels: &[u8], max_rows: usize) -> (usize, usize) {
    let mut length = 0;
    let mut row_count = 0;
    for block in levels.chunks(128) {
        let starts = count_levels(block, |level| level == 0);
        if row_count + starts > max_rows {
            let mut starts = block.iter().enumerate().filter(|(_, level)| **level == 0);
            return (length + starts.nth(max_rows - row_count).map_or(0, |(index, _)| index), max_rows);
        }
        length += block.len();
        row_count += starts;
    }
    (length, row_count)
}
