//! Iterates over the pages of a column chunk, and separates each page's levels from its values.

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageReader};

use super::rle::RleDecoder;
use super::{LevelInfo, missing_rows_error, truncated_page_error};
use crate::{Error, Result};

/// Decodes the non-null values of one physical type from consecutive pages.
pub(super) trait ValueDecoder: Send {
    fn set_dictionary(&mut self, page: &Bytes, count: usize) -> Result<()>;
    /// Starts a data page whose values begin at the byte offset `start`, after the levels.
    fn start_page(&mut self, encoding: Encoding, page: Bytes, start: usize) -> Result<()>;
    fn skip(&mut self, count: usize) -> Result<()>;
    /// Consumes the next `count` values and appends them, or only the `selected` ones, to the current batch.
    /// `capacity_hint` estimates the batch's final length.
    fn read(
        &mut self,
        count: usize,
        selected: Option<SelectedIndices<'_>>,
        capacity_hint: usize,
    ) -> Result<()>;
    /// Takes the batch as an array of length `count`, with the values at the valid positions of `nulls`.
    fn finish(&mut self, count: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef>;
}

/// A selection from a sequence of values, as sorted indices.
#[derive(Clone, Copy)]
pub(super) struct SelectedIndices<'a> {
    pub(super) indices: &'a [u32],
    /// The index of the sequence's first value.
    pub(super) first: usize,
}

impl SelectedIndices<'_> {
    /// Removes and returns the part of the selection that lies in the next `count` values.
    #[inline]
    pub(super) fn split_off(&mut self, count: usize) -> Self {
        let candidates = &self.indices[..count.min(self.indices.len())];
        let (indices, remaining) =
            self.indices.split_at(candidates.partition_point(|index| (*index as usize) < self.first + count));
        let taken = Self { indices, first: self.first };
        *self = Self { indices: remaining, first: self.first + count };
        taken
    }

    /// The indices relative to `first`.
    #[inline]
    pub(super) fn iter(self) -> impl ExactSizeIterator<Item = usize> {
        self.indices.iter().map(move |index| *index as usize - self.first)
    }
}

pub(super) struct ColumnChunkReader {
    pub(super) pages: Box<dyn PageReader>,
    pub(super) values: Box<dyn ValueDecoder>,
    pub(super) leaf: LevelInfo,
}

/// The repetition and definition levels of a data page.
pub(super) struct PageLevels {
    pub(super) count: usize,
    pub(super) repetition: RleDecoder,
    pub(super) definition: RleDecoder,
}

impl ColumnChunkReader {
    /// Skips the pages that are known to end within the next `max_rows` rows, and returns their row count.
    pub(super) fn skip_pages(&mut self, max_rows: usize) -> Result<usize> {
        let mut skipped = 0;
        while skipped < max_rows {
            let next = self.pages.peek_next_page()?.ok_or_else(missing_rows_error)?;
            let rows = next.num_rows.or(next.num_levels.filter(|_| self.leaf.list_depth == 0));
            match rows.filter(|rows| skipped + rows <= max_rows) {
                Some(rows) => skipped += rows,
                None if next.is_dict && self.pages.supports_deferred_dictionary() => {}
                None => break,
            }
            self.pages.skip_next_page()?;
        }
        Ok(skipped)
    }

    /// Advances `values` to the next data page and returns its levels, or `None` at the end of the chunk.
    pub(super) fn next_data_page(&mut self) -> Result<Option<PageLevels>> {
        let Some(page) = self.pages.get_next_page()? else { return Ok(None) };
        let count = page.num_values() as usize;
        let encoding = page.encoding();
        let (bytes, repetition, definition) = match page {
            Page::DictionaryPage { buf, .. } => {
                self.values.set_dictionary(&buf, count)?;
                return match self.pages.peek_next_page()? {
                    Some(next) if next.is_dict => Err(duplicate_dictionary_error()),
                    _ => self.next_data_page(),
                };
            }
            Page::DataPage { buf, rep_level_encoding, def_level_encoding, .. } => {
                let repetition = find_v1_level_range(&buf, 0, self.leaf.list_depth, rep_level_encoding)?;
                let definition = find_v1_level_range(
                    &buf,
                    repetition.end,
                    self.leaf.definition_level,
                    def_level_encoding,
                )?;
                (buf, repetition, definition)
            }
            Page::DataPageV2 { buf, rep_levels_byte_len, def_levels_byte_len, .. } => {
                let repetition_end = rep_levels_byte_len as usize;
                (buf, 0..repetition_end, repetition_end..repetition_end + def_levels_byte_len as usize)
            }
        };
        let start = definition.end;
        let create_decoder = |range: Range<usize>, max_level: u8| match max_level.checked_ilog2() {
            _ if range.end > bytes.len() => Err(truncated_page_error()),
            Some(log) => RleDecoder::new(bytes.slice(..range.end), range.start, log + 1),
            None => Ok(RleDecoder::default()),
        };
        let repetition = create_decoder(repetition, self.leaf.list_depth)?;
        let definition = create_decoder(definition, self.leaf.definition_level)?;
        if encoding != Encoding::PLAIN
            && let Some(dictionary) = self.pages.take_deferred_dictionary()?
        {
            self.values.set_dictionary(dictionary.buffer(), dictionary.num_values() as usize)?;
        }
        self.values.start_page(encoding, bytes, start)?;
        Ok(Some(PageLevels { count, repetition, definition }))
    }
}

/// Returns the byte range of one kind of levels in a v1 data page. They follow a four-byte length at `start`, and are
/// omitted if `max_level` is 0.
fn find_v1_level_range(page: &[u8], start: usize, max_level: u8, encoding: Encoding) -> Result<Range<usize>> {
    match (max_level, encoding) {
        (0, _) => Ok(start..start),
        (_, Encoding::RLE) => {
            let length = page.get(start..).and_then(<[u8]>::first_chunk).ok_or_else(truncated_page_error)?;
            Ok(start + 4..(start + 4).saturating_add(u32::from_le_bytes(*length) as usize))
        }
        (_, other) => Err(unlisted_encoding_error(other)),
    }
}

pub(super) fn duplicate_dictionary_error() -> Error {
    Error::Corrupt("column chunk has more than one dictionary page".into())
}

pub(super) fn unlisted_encoding_error(encoding: Encoding) -> Error {
    Error::Corrupt(format!("page has the encoding {encoding}, which the footer does not list"))
}
