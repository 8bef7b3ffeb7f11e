//! Decodes a row group split into record batches: applies the deletes and the row filter, then projects.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanBufferBuilder, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;

use firn_spec::{Operand, Predicate};

use super::batch_reader::{BatchReader, LazyBatch, push_row_range};
use super::selection::RowSelector;
use super::{RowGroupSplit, catch_decoder_panic};
use crate::Result;
use crate::filter::RowFilter;
use crate::projection::DecodedRows;

/// Prefiltering is abandoned if more than one row in this many matches, because hardly any rows could be skipped.
const MIN_ROWS_PER_MATCH: usize = 256;

pub(crate) enum DecodeStep {
    Batch(RecordBatch),
    /// The step made progress but produced no rows.
    Pending,
    Done,
}

/// Decodes a split in short steps, so that the caller can yield between them.
///
/// With a filter it uses late materialization. A prefilter pass decodes only the filter and equality delete columns,
/// and a second pass decodes the output columns around the matching rows. If the first batch has too many matches, it
/// restarts as a single pass over all columns.
pub(crate) struct SplitDecoder {
    split: RowGroupSplit,
    batch_reader: BatchReader,
    /// The row filter, or `None` if there is none or its result is already in `live`.
    filter: Option<Arc<RowFilter>>,
    /// A mask over the row group of the rows that may be returned; `None` means all.
    live: Option<BooleanBuffer>,
    /// During the prefilter pass, a mask over the row group of the rows that have matched so far.
    prefilter_matches: Option<BooleanBufferBuilder>,
    needs_positions: bool,
}

impl SplitDecoder {
    pub(crate) fn new(split: RowGroupSplit) -> Result<Self> {
        let file = split.file.clone();
        catch_decoder_panic(|| Self::try_new(split)).map_err(|error| error.in_file(&file.task.file.path))
    }

    fn try_new(split: RowGroupSplit) -> Result<Self> {
        let file = &split.file;
        let mut metrics = file.reader.metrics.lock();
        metrics.rows_read += split.row_ranges.iter().map(Range::len).sum::<usize>() as u64;
        metrics.bytes_read = metrics.bytes_read.saturating_add(split.byte_count());
        metrics.bytes_skipped = metrics.bytes_skipped.saturating_sub(split.byte_count());
        drop(metrics);

        let filter = match &split.predicate {
            Predicate::Always => None,
            predicate => Some(file.reader.get_row_filter(predicate)?),
        };
        let mut prefilter_columns = file.filter_columns(&split.predicate)?;
        prefilter_columns.extend(file.deletes.key_columns());
        let prefilter_leaves = file.find_leaves(split.row_group(), prefilter_columns);
        let uses_prefilter = filter.is_some() && prefilter_leaves.len() < split.leaves.len();
        let max_rows = match file.reader.recipe.limit {
            Some(limit) if filter.is_none() => limit.max(256),
            _ => usize::MAX,
        };
        let leaves = if uses_prefilter { prefilter_leaves } else { split.leaves.clone() };
        let columns = file.required_columns(&split.predicate)?;
        Ok(Self {
            batch_reader: BatchReader::new(&split, leaves, &split.row_ranges, max_rows)?,
            filter,
            live: file.deletes.apply_position_deletes(split.first_row, split.row_group().num_rows() as usize),
            prefilter_matches: uses_prefilter.then(|| BooleanBufferBuilder::new(0)),
            needs_positions: columns.iter().any(|column| file.projection.columns[*column].inputs.positions),
            split,
        })
    }

    pub(crate) fn step(&mut self) -> Result<DecodeStep> {
        let _span = self.split.file.span.clone().entered();
        catch_decoder_panic(|| self.try_step()).map_err(|error| error.in_file(self.split.path()))
    }

    fn try_step(&mut self) -> Result<DecodeStep> {
        let Some(mut batch) = self.batch_reader.next_batch()? else { return Ok(DecodeStep::Done) };
        let mask = self.compute_row_mask(&mut batch)?;
        if let (Some(prefilter_matches), Some(mask)) = (self.prefilter_matches.take(), &mask) {
            self.record_prefilter_batch(prefilter_matches, mask, &batch.row_ranges)?;
            return Ok(DecodeStep::Pending);
        }
        if mask.as_ref().is_some_and(|mask| mask.count_set_bits() == 0) {
            return Ok(DecodeStep::Pending);
        }
        let output_count = self.split.file.reader.schema.fields().len();
        let rows = self.decode_rows(&mut batch, 0..output_count, mask)?;
        let columns =
            (0..output_count).map(|column| self.project_column(column, &rows)).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows.row_count));
        Ok(DecodeStep::Batch(RecordBatch::try_new_with_options(
            self.split.file.reader.schema.clone(),
            columns,
            &options,
        )?))
    }

    fn project_column(&self, column: usize, rows: &DecodedRows) -> Result<ArrayRef> {
        let file = &self.split.file;
        let scan_column = &file.reader.recipe.columns[column];
        file.projection.columns[column].project(
            scan_column,
            rows,
            Some(&self.batch_reader.layout),
            &file.task,
        )
    }

    /// Returns a mask of the batch's rows that are not deleted and match the filter; `None` means all.
    fn compute_row_mask(&mut self, batch: &mut LazyBatch) -> Result<Option<BooleanBuffer>> {
        let file = self.split.file.clone();
        let filter = self.filter.clone();
        let live = self.live.as_ref().map(|live| gather_bits(live, &batch.row_ranges));
        let filter_columns =
            if filter.is_some() { file.filter_columns(&self.split.predicate)? } else { Vec::new() };
        if filter.is_none() && file.deletes.key_columns().next().is_none() {
            return Ok(live);
        }
        let rows =
            self.decode_rows(batch, file.deletes.key_columns().chain(filter_columns.iter().copied()), None)?;
        let live = file.deletes.apply_equality_deletes(live, file.task.sequence_number, &|column| {
            self.project_column(column, &rows)
        })?;
        let Some(filter) = filter else { return Ok(live) };
        let find_column = |operand: &Operand| file.reader.recipe.find_operand_column(operand);
        if let Ok(matches) =
            filter.evaluate(rows.row_count, &mut |operand| self.project_column(find_column(operand)?, &rows))
        {
            return Ok(Some(live.map_or_else(|| matches.clone(), |live| &live & &matches)));
        }
        // A cast or a spatial predicate failed. Retry on only the rows whose result depends on it.
        let live = live.unwrap_or_else(|| BooleanBuffer::new_set(rows.row_count));
        let matches = filter.evaluate_selected(live, &mut |operand, selection| {
            let column = find_column(operand)?;
            let rows = self.decode_rows(batch, std::iter::once(column), Some(selection.clone()))?;
            self.project_column(column, &rows)
        })?;
        Ok(Some(matches))
    }

    /// Decodes the file columns that the recipe's `columns` are projected from, for the rows in `mask` or for all.
    fn decode_rows(
        &mut self,
        batch: &mut LazyBatch,
        columns: impl Iterator<Item = usize>,
        mask: Option<BooleanBuffer>,
    ) -> Result<DecodedRows> {
        let row_count = mask.as_ref().map_or(batch.row_count, BooleanBuffer::count_set_bits);
        let selection = mask.filter(|_| row_count < batch.row_count).map(RowSelector::new);
        let find_index = |column: usize| {
            self.split.file.projection.columns[column].decoded_index(&self.batch_reader.layout)
        };
        let mut indices: Vec<_> = columns.filter_map(find_index).collect();
        indices.sort_unstable();
        indices.dedup();
        let mut positions = None;
        if self.needs_positions {
            let rows = batch.row_ranges.iter().cloned().flatten();
            let values = rows.map(|row| (self.split.first_row + row as u64).cast_signed());
            let array: ArrayRef = Arc::new(Int64Array::from_iter_values(values));
            positions = Some(match &selection {
                Some(selection) => selection.apply(&array)?,
                None => array,
            });
        }
        let columns = self.batch_reader.decode_columns(batch, &indices, selection.as_ref())?;
        Ok(DecodedRows { columns, positions, row_count })
    }

    /// Records the matches of one prefilter batch. Starts the second pass after the last batch, or restarts without
    /// prefiltering if the first batch has too many matches.
    fn record_prefilter_batch(
        &mut self,
        mut prefilter_matches: BooleanBufferBuilder,
        mask: &BooleanBuffer,
        row_ranges: &[Range<usize>],
    ) -> Result<()> {
        let split = &self.split;
        if prefilter_matches.is_empty()
            && !self.batch_reader.is_done()
            && mask.count_set_bits() > mask.len() / MIN_ROWS_PER_MATCH
        {
            self.batch_reader = BatchReader::new(split, split.leaves.clone(), &split.row_ranges, usize::MAX)?;
            return Ok(());
        }
        let mut offset = 0;
        for range in row_ranges {
            prefilter_matches.append_n(range.start - prefilter_matches.len(), false);
            prefilter_matches.append_buffer(&mask.slice(offset, range.len()));
            offset += range.len();
        }
        if !self.batch_reader.is_done() {
            self.prefilter_matches = Some(prefilter_matches);
            return Ok(());
        }
        let matches = prefilter_matches.finish();
        let mut row_ranges = Vec::new();
        matches.set_slices().for_each(|(start, end)| push_row_range(&mut row_ranges, start..end));
        let columns = split.file.required_columns(&Predicate::Always)?;
        let leaves = if row_ranges.is_empty() {
            Vec::new()
        } else {
            split.file.find_leaves(split.row_group(), columns)
        };
        self.batch_reader = BatchReader::new(split, leaves, &row_ranges, usize::MAX)?;
        self.live = Some(matches);
        self.filter = None;
        Ok(())
    }
}

fn gather_bits(bits: &BooleanBuffer, row_ranges: &[Range<usize>]) -> BooleanBuffer {
    if let [range] = row_ranges {
        return bits.slice(range.start, range.len());
    }
    let mut gathered = BooleanBufferBuilder::new(0);
    row_ranges.iter().for_each(|range| gathered.append_buffer(&bits.slice(range.start, range.len())));
    gathered.finish()
}
