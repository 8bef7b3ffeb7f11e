//! The unit of parallel decoding: a set of row ranges in one row group.

use std::ops::Range;
use std::sync::Arc;

use firn_spec::Predicate;
use foldhash::HashMap;
use parquet::column::page::PageReader;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use tracing::Instrument;

use super::batch_reader::compute_target_batch_bytes;
use super::page_reader::{self, get_chunk_range};
use super::{InputFile, OpenFile};
use crate::Result;

pub(crate) struct RowGroupSplit {
    pub(super) file: Arc<OpenFile>,
    row_group_index: usize,
    /// The position in the file of the row group's first row.
    pub(super) first_row: u64,
    /// The rows to decode, as indices in the row group.
    pub(super) row_ranges: Vec<Range<usize>>,
    /// The residual predicate for these rows.
    pub(super) predicate: Predicate,
    /// The page locations of each leaf whose offset index was loaded.
    pub(super) offset_indexes: Arc<HashMap<usize, Vec<PageLocation>>>,
    pub(super) input: Arc<InputFile>,
    /// The leaves of the output, filter and equality delete columns.
    pub(super) leaves: Vec<usize>,
    /// The file ranges of the pages of `leaves` that contain `row_ranges`.
    byte_ranges: Vec<Range<u64>>,
}

impl RowGroupSplit {
    pub(super) fn new(
        file: Arc<OpenFile>,
        row_group_index: usize,
        first_row: u64,
        row_ranges: Vec<Range<usize>>,
        predicate: Predicate,
        offset_indexes: Arc<HashMap<usize, Vec<PageLocation>>>,
    ) -> Result<Self> {
        let metadata = file.footer.row_group(row_group_index);
        let leaves = file.find_leaves(metadata, file.required_columns(&predicate)?);
        let mut byte_ranges = Vec::with_capacity(leaves.len());
        for leaf in &leaves {
            let chunk = get_chunk_range(metadata.column(*leaf));
            match offset_indexes.get(leaf) {
                Some(pages) => push_page_ranges(chunk.start, pages, &row_ranges, &mut byte_ranges),
                None => byte_ranges.push(chunk),
            }
        }
        Ok(Self {
            input: Arc::new(file.input.clone()),
            file,
            row_group_index,
            first_row,
            row_ranges,
            predicate,
            offset_indexes,
            leaves,
            byte_ranges,
        })
    }

    pub(super) fn row_group(&self) -> &RowGroupMetaData {
        self.file.footer.row_group(self.row_group_index)
    }

    pub(super) fn row_count(&self) -> usize {
        self.row_group().num_rows() as usize
    }

    pub(super) fn open_pages(&self, leaf: usize) -> parquet::errors::Result<Box<dyn PageReader>> {
        page_reader::open(
            &self.input,
            self.row_group().column(leaf),
            self.row_count(),
            self.offset_indexes.get(&leaf).cloned(),
        )
    }

    pub(crate) fn path(&self) -> &str {
        &self.file.task.file.path
    }

    pub(crate) fn needs_fetch(&self) -> bool {
        !self.input.is_readable_without_fetch()
    }

    pub(crate) fn byte_count(&self) -> u64 {
        self.byte_ranges
            .iter()
            .fold(0, |bytes, range| bytes.saturating_add(range.end.saturating_sub(range.start)))
    }

    /// The approximate memory size of one decoded batch.
    pub(crate) fn batch_bytes(&self) -> usize {
        compute_target_batch_bytes(self.leaves.len())
    }

    /// Fetches `byte_ranges` in one round trip.
    pub(crate) async fn fetch(mut self) -> Result<Self> {
        let fetch = self.input.fetch(&self.file.reader.storage, self.path(), self.byte_ranges.clone());
        let fetched = fetch.instrument(self.file.span.clone()).await;
        self.input = Arc::new(fetched.map_err(|error| error.in_file(self.path()))?);
        Ok(self)
    }
}

/// Appends the byte ranges of the dictionary page and of the data pages that overlap `row_ranges`.
fn push_page_ranges(
    chunk_start: u64,
    pages: &[PageLocation],
    row_ranges: &[Range<usize>],
    byte_ranges: &mut Vec<Range<u64>>,
) {
    let dictionary = pages.first().map(|first| chunk_start..first.offset.cast_unsigned());
    byte_ranges.extend(dictionary.filter(|dictionary| !dictionary.is_empty()));
    for (index, page) in pages.iter().enumerate() {
        let end = pages.get(index + 1).map_or(usize::MAX, |next| next.first_row_index as usize);
        let next_range =
            row_ranges.get(row_ranges.partition_point(|range| range.end <= page.first_row_index as usize));
        if next_range.is_some_and(|range| range.start < end) {
            let start = page.offset.cast_unsigned();
            byte_ranges.push(start..start + u64::from(page.compressed_page_size.cast_unsigned()));
        }
    }
}
