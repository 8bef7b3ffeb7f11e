//! A sequence of rows that refers to ranges of shared batches.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};

use super::memory::{MemoryBudget, Reservation};

/// A batch of [packed](super::pack) columns. Any sort keys come last.
pub(crate) struct PackedBatch {
    pub(super) columns: Vec<ArrayRef>,
    row_bytes: usize,
    _reservation: Option<Reservation>,
}

impl PackedBatch {
    /// Reserves the size of `columns` in `memory`, plus the size of the references from `partition_count`
    /// partitions.
    pub(crate) fn with_reservation(
        columns: Vec<ArrayRef>,
        partition_count: usize,
        memory: &MemoryBudget,
    ) -> Self {
        let bytes = columns.iter().map(|column| column.get_array_memory_size()).sum();
        let reference_bytes = 2 * (size_of::<RowRun>() + size_of::<Arc<Self>>()) * partition_count;
        Self {
            _reservation: Some(memory.reserve(bytes + reference_bytes)),
            ..Self::with_size(columns, bytes)
        }
    }

    pub(crate) fn with_size(columns: Vec<ArrayRef>, bytes: usize) -> Self {
        let row_bytes = bytes.div_ceil(columns[0].len().max(1)).max(1);
        Self { columns, row_bytes, _reservation: None }
    }

    pub(crate) fn len(&self) -> usize {
        self.columns[0].len()
    }
}

/// A group is full once it reaches either limit.
#[derive(Clone, Copy)]
pub(crate) struct GroupLimits {
    pub(crate) rows: usize,
    pub(crate) bytes: usize,
}

/// Consecutive rows of one batch.
#[derive(Clone, Copy)]
pub(super) struct RowRun {
    pub(super) batch: u32,
    pub(super) start: u32,
    pub(super) len: u32,
}

impl RowRun {
    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// Rows in order, as runs of shared batches.
#[derive(Default)]
pub(crate) struct BufferedRows {
    pub(super) batches: Vec<Arc<PackedBatch>>,
    pub(super) runs: Vec<RowRun>,
    len: usize,
    bytes: usize,
}

impl BufferedRows {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn is_full(&self, limits: GroupLimits) -> bool {
        self.len >= limits.rows || self.bytes >= limits.bytes.max(1)
    }

    pub(crate) fn push(&mut self, batch: &Arc<PackedBatch>, rows: Range<usize>) {
        let batch = self.add_batch(batch);
        self.push_run(RowRun { batch, start: rows.start as u32, len: rows.len() as u32 });
    }

    /// Returns the index by which runs refer to `batch`.
    pub(super) fn add_batch(&mut self, batch: &Arc<PackedBatch>) -> u32 {
        self.batches.push(batch.clone());
        self.batches.len() as u32 - 1
    }

    pub(super) fn push_run(&mut self, run: RowRun) {
        self.len += run.len as usize;
        self.bytes += run.len as usize * self.batches[run.batch as usize].row_bytes;
        match self.runs.last_mut() {
            Some(last) if last.batch == run.batch && last.start + last.len == run.start => {
                last.len += run.len
            }
            _ => self.runs.push(run),
        }
    }

    pub(super) fn iter_runs(&self) -> impl Iterator<Item = (&Arc<PackedBatch>, Range<usize>)> {
        self.runs.iter().map(|run| (&self.batches[run.batch as usize], run.range()))
    }

    /// Splits the rows into full groups and a remainder.
    pub(crate) fn iter_groups(&self, limits: GroupLimits) -> impl Iterator<Item = Self> {
        let mut runs = self.runs.iter().copied();
        let mut rest_of_run = None;
        std::iter::from_fn(move || {
            let mut group = Self::default();
            let mut batch_indices = vec![None; self.batches.len()];
            while !group.is_full(limits)
                && let Some(run) = rest_of_run.take().or_else(|| runs.next())
            {
                let batch = &self.batches[run.batch as usize];
                let remaining_rows =
                    (limits.rows - group.len).min((limits.bytes - group.bytes).div_ceil(batch.row_bytes));
                let len = remaining_rows.clamp(1, run.len as usize) as u32;
                let batch = *batch_indices[run.batch as usize].get_or_insert_with(|| group.add_batch(batch));
                group.push_run(RowRun { batch, start: run.start, len });
                rest_of_run =
                    (len < run.len).then(|| RowRun { start: run.start + len, len: run.len - len, ..run });
            }
            (!group.is_empty()).then_some(group)
        })
    }

    /// Removes and returns the first group, and releases the batches that no remaining row refers to.
    pub(crate) fn take_group(&mut self, limits: GroupLimits) -> Self {
        let rows_before = std::mem::take(self);
        if !rows_before.is_full(limits) {
            return rows_before;
        }
        let group = rows_before.iter_groups(limits).next().unwrap_or_default();
        let mut remaining_skip = group.len;
        for (batch, mut rows) in rows_before.iter_runs() {
            let skip = remaining_skip.min(rows.len());
            rows.start += skip;
            remaining_skip -= skip;
            if !rows.is_empty() {
                self.push(batch, rows);
            }
        }
        group
    }
}
