//! Prunes the row groups and pages of a file by statistics, Bloom filters and page indexes, and splits what remains.

use std::ops::Range;
use std::sync::Arc;

use firn_spec::{Condition, Match, Op, Operand, Predicate};
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::page_index::offset_index::PageLocation;

use super::batch_reader::push_row_range;
use super::statistics::{RowGroupIndexes, RowGroupStatistics};
use super::{InputFile, OpenFile, RowGroupSplit, catch_decoder_panic};
use crate::projection::ValueSource;
use crate::{Error, Result};

/// Decoding a row group with fewer rows is faster than decoding its page indexes.
const MIN_ROWS_FOR_PAGE_INDEX: usize = 2048;
/// A smaller split does not amortize decoding the row group's dictionaries again.
const MIN_SPLIT_ROWS: usize = 128 << 10;
const MAX_FETCH_BYTES: usize = 24 << 20;
/// The bytes to fetch for a Bloom filter of unrecorded length: Java's maximum size, plus the header.
const MAX_BLOOM_FILTER_BYTES: u64 = (1 << 20) + 64;

/// A row group that the footer statistics do not prune.
struct CandidateRowGroup {
    index: usize,
    first_row: u64,
    row_count: usize,
    predicate: Predicate,
    /// The number of splits to create.
    split_count: usize,
    /// The leaves for which to load Bloom filters, column indexes and offset indexes.
    bloom_filters: Vec<usize>,
    column_indexes: Vec<usize>,
    offset_indexes: Vec<usize>,
}

impl OpenFile {
    /// Returns the splits that may match, in file order. Large row groups are divided to reach about
    /// `target_split_count` splits.
    pub(crate) async fn into_splits(self, target_split_count: usize) -> Result<Vec<RowGroupSplit>> {
        let candidates = catch_decoder_panic(|| self.find_candidates(target_split_count))?;
        let ranges = candidates.iter().flat_map(|candidate| self.collect_index_ranges(candidate)).collect();
        let input = self.input.fetch(&self.reader.storage, &self.task.file.path, ranges).await?;

        let file = Arc::new(self);
        let mut splits = Vec::new();
        let mut row_groups_read = 0;
        for candidate in candidates {
            let row_group_splits = catch_decoder_panic(|| file.create_splits(candidate, &input))?;
            row_groups_read += u64::from(!row_group_splits.is_empty());
            splits.extend(row_group_splits);
        }
        let mut metrics = file.reader.metrics.lock();
        metrics.files_read += 1;
        metrics.row_groups_read += row_groups_read;
        metrics.row_groups_skipped += file.footer.num_row_groups() as u64 - row_groups_read;
        metrics.bytes_skipped = metrics.bytes_skipped.saturating_add(file.input.size);
        drop(metrics);
        Ok(splits)
    }

    fn find_candidates(&self, target_split_count: usize) -> Result<Vec<CandidateRowGroup>> {
        let mut candidates = Vec::new();
        let mut first_row = 0u64;
        let split_count = target_split_count.div_ceil(self.footer.num_row_groups().max(1));
        for (index, row_group) in self.footer.row_groups().iter().enumerate() {
            let has_values =
                row_group.columns().first().is_none_or(|chunk| chunk.num_values() >= row_group.num_rows());
            let Some(row_count) = usize::try_from(row_group.num_rows()).ok().filter(|_| has_values) else {
                return Err(Error::Corrupt(format!(
                    "row group {index} has num_rows {}, expected from 0 to the num_values of its first column",
                    row_group.num_rows()
                )));
            };
            let statistics = RowGroupStatistics {
                file: self,
                row_group,
                first_row,
                indexes: &RowGroupIndexes::default(),
                row: None,
            };
            let predicate = self.task.residual.residual(&statistics);
            if row_count > 0 && predicate != Predicate::Never {
                let split_count = split_count
                    .max(self.count_fetches(row_group, &predicate)?)
                    .min(row_count / MIN_SPLIT_ROWS)
                    .max(1);
                let (bloom_filters, column_indexes, offset_indexes) =
                    self.select_indexes(row_group, &predicate, split_count)?;
                candidates.push(CandidateRowGroup {
                    index,
                    first_row,
                    row_count,
                    predicate,
                    split_count,
                    bloom_filters,
                    column_indexes,
                    offset_indexes,
                });
            }
            first_row = first_row.saturating_add(row_count as u64);
        }
        Ok(candidates)
    }

    /// Returns the number of splits that keeps each fetch from an object store to about [`MAX_FETCH_BYTES`].
    fn count_fetches(&self, row_group: &RowGroupMetaData, predicate: &Predicate) -> Result<usize> {
        if self.input.is_readable_without_fetch() {
            return Ok(1);
        }
        let leaves = self.find_leaves(row_group, self.required_columns(predicate)?);
        let sizes =
            leaves.iter().map(|leaf| usize::try_from(row_group.column(*leaf).compressed_size()).unwrap_or(0));
        Ok(sizes.fold(0, usize::saturating_add).div_ceil(MAX_FETCH_BYTES))
    }

    /// Returns the leaves whose Bloom filters, column indexes and offset indexes are worth loading.
    fn select_indexes(
        &self,
        row_group: &RowGroupMetaData,
        predicate: &Predicate,
        split_count: usize,
    ) -> Result<(Vec<usize>, Vec<usize>, Vec<usize>)> {
        let equalities = predicate.leaves().into_iter();
        let equalities = equalities
            .filter(|leaf| matches!(leaf.condition, Condition::Compare(Op::Eq, _) | Condition::In(_)));
        let mut bloom_filters: Vec<_> =
            equalities.filter_map(|leaf| self.find_operand_leaf(row_group, &leaf.operand)).collect();
        bloom_filters.sort_unstable();
        bloom_filters.dedup();

        let mut column_indexes = self.find_leaves(row_group, self.filter_columns(predicate)?);
        column_indexes.retain(|leaf| {
            row_group.num_rows() >= MIN_ROWS_FOR_PAGE_INDEX as i64
                && row_group.column(*leaf).column_index_offset().is_some()
        });
        let skips_pages = split_count > 1 || !column_indexes.is_empty();
        let offset_indexes = if skips_pages {
            self.find_leaves(row_group, self.required_columns(predicate)?)
        } else {
            Vec::new()
        };
        Ok((bloom_filters, column_indexes, offset_indexes))
    }

    fn collect_index_ranges(&self, candidate: &CandidateRowGroup) -> Vec<Range<u64>> {
        let chunk = |leaf: &usize| self.footer.row_group(candidate.index).column(*leaf);
        let bloom_filters =
            candidate.bloom_filters.iter().filter_map(|leaf| get_bloom_filter_range(chunk(leaf)));
        let column_indexes =
            candidate.column_indexes.iter().filter_map(|leaf| chunk(leaf).column_index_range());
        let offset_indexes =
            candidate.offset_indexes.iter().filter_map(|leaf| chunk(leaf).offset_index_range());
        bloom_filters.chain(column_indexes).chain(offset_indexes).collect()
    }

    /// Prunes `candidate` by its indexes and divides the remaining rows. An index that cannot be decoded is ignored,
    /// which affects only speed.
    fn create_splits(
        self: &Arc<Self>,
        candidate: CandidateRowGroup,
        input: &InputFile,
    ) -> Result<Vec<RowGroupSplit>> {
        let CandidateRowGroup { index, first_row, row_count, predicate, mut split_count, .. } = candidate;
        let row_group = self.footer.row_group(index);
        let load_bloom_filter = |leaf| Sbbf::read_from_column_chunk(row_group.column(leaf), input).ok()?;
        let load_column_index = |leaf| {
            let chunk = row_group.column(leaf);
            decode_column_index(&input.read_range(chunk.column_index_range()?).ok()?, chunk.column_type())
                .ok()
        };
        let load_offset_index = |leaf| {
            let index =
                decode_offset_index(&input.read_range(row_group.column(leaf).offset_index_range()?).ok()?)
                    .ok()?;
            Some(index.page_locations().clone()).filter(|pages| is_valid_offset_index(pages, row_count))
        };
        let indexes = RowGroupIndexes {
            bloom_filters: load_by_leaf(&candidate.bloom_filters, load_bloom_filter),
            column_indexes: load_by_leaf(&candidate.column_indexes, load_column_index),
            offset_indexes: load_by_leaf(&candidate.offset_indexes, load_offset_index),
        };

        let statistics =
            |row| RowGroupStatistics { file: self, row_group, first_row, indexes: &indexes, row };
        let predicate =
            if indexes.bloom_filters.is_empty() { predicate } else { predicate.residual(&statistics(None)) };
        // Between two consecutive boundaries, each filter column stays within one page.
        let pages =
            indexes.column_indexes.keys().filter_map(|leaf| indexes.offset_indexes.get(leaf)).flatten();
        let mut boundaries: Vec<_> =
            pages.map(|page| page.first_row_index as usize).chain([0, row_count]).collect();
        if !input.is_readable_without_fetch() && indexes.offset_indexes.len() < candidate.offset_indexes.len()
        {
            // Without an offset index, every split would fetch complete column chunks.
            split_count = 1;
        }
        boundaries.extend((1..split_count).map(|split_index| row_count / split_count * split_index));
        boundaries.sort_unstable();
        boundaries.dedup();

        let mut row_ranges = vec![Vec::new(); split_count];
        for pair in boundaries.windows(2) {
            if predicate.evaluate(&statistics(Some(pair[0]))) != Match::None {
                let split_index = (pair[0] / (row_count / split_count)).min(split_count - 1);
                push_row_range(&mut row_ranges[split_index], pair[0]..pair[1]);
            }
        }
        let offset_indexes = Arc::new(indexes.offset_indexes);
        let create_split = |row_ranges| {
            RowGroupSplit::new(
                self.clone(),
                index,
                first_row,
                row_ranges,
                predicate.clone(),
                offset_indexes.clone(),
            )
        };
        row_ranges.into_iter().filter(|row_ranges| !row_ranges.is_empty()).map(create_split).collect()
    }

    /// Returns the leaf that holds exactly the values of `operand` in `row_group`, if there is one.
    pub(super) fn find_operand_leaf(&self, row_group: &RowGroupMetaData, operand: &Operand) -> Option<usize> {
        match &self.projection.columns[self.reader.recipe.find_operand_column(operand).ok()?].inputs.source {
            ValueSource::Leaf(leaf) => Some(*leaf),
            ValueSource::Variant(variant) => {
                variant.typed_leaf(operand.variant.as_ref()?, &|leaf| is_all_null(row_group, leaf))
            }
            ValueSource::Absent | ValueSource::Computed => None,
        }
    }

    /// Returns the leaves to decode for the recipe's `columns`.
    pub(super) fn find_leaves(&self, row_group: &RowGroupMetaData, columns: Vec<usize>) -> Vec<usize> {
        self.projection.find_leaves(columns.into_iter(), &|leaf| is_all_null(row_group, leaf))
    }

    /// The indices of the recipe's columns that `predicate` references.
    pub(super) fn filter_columns(&self, predicate: &Predicate) -> Result<Vec<usize>> {
        predicate.leaves().iter().map(|leaf| self.reader.recipe.find_operand_column(&leaf.operand)).collect()
    }

    /// The indices of the recipe's filter, equality delete and output columns.
    pub(super) fn required_columns(&self, predicate: &Predicate) -> Result<Vec<usize>> {
        let mut columns = self.filter_columns(predicate)?;
        columns.extend(self.deletes.key_columns().chain(0..self.reader.schema.fields().len()));
        Ok(columns)
    }
}

fn load_by_leaf<T>(leaves: &[usize], load: impl Fn(usize) -> Option<T>) -> foldhash::HashMap<usize, T> {
    leaves.iter().filter_map(|leaf| Some((*leaf, load(*leaf)?))).collect()
}

fn is_all_null(row_group: &RowGroupMetaData, leaf: usize) -> bool {
    let chunk = row_group.column(leaf);
    chunk.statistics().and_then(|statistics| statistics.null_count_opt())
        == Some(chunk.num_values().cast_unsigned())
}

fn get_bloom_filter_range(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let start = u64::try_from(chunk.bloom_filter_offset()?).ok()?;
    let length = chunk.bloom_filter_length().and_then(|length| length.try_into().ok());
    Some(start..start + length.unwrap_or(MAX_BLOOM_FILTER_BYTES))
}

fn is_valid_offset_index(pages: &[PageLocation], row_count: usize) -> bool {
    pages.first().is_some_and(|page| page.first_row_index == 0)
        && pages.is_sorted_by(|a, b| a.first_row_index < b.first_row_index && a.offset < b.offset)
        && pages.iter().all(|page| {
            page.offset > 0 && page.compressed_page_size > 0 && (page.first_row_index as usize) < row_count
        })
}
