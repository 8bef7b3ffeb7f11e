//! Buffers the rows of one partition until they are encoded.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::merge::SortedMerge;
use super::rows::{BufferedRows, GroupLimits, PackedBatch};
use super::spill::{SpillBlock, SpillFile};
use crate::Result;

#[derive(Default)]
pub(crate) struct PartitionBuffer {
    /// The rows in memory, which are newer than the spilled ones. If the write is sorted, each run is sorted.
    pub(crate) rows: BufferedRows,
    /// The spilled rows: one sequence of blocks for each spill.
    pub(crate) spilled: Vec<Vec<SpillBlock>>,
}

impl PartitionBuffer {
    pub(crate) fn bytes(&self) -> usize {
        self.rows.bytes() + self.spilled.iter().flatten().map(|block| block.length).sum::<usize>()
    }

    pub(crate) fn into_groups(self, is_sorted: bool, spill_file: &SpillFile) -> Result<GroupReader> {
        Ok(GroupReader(match is_sorted {
            true => RowOrder::Sorted(SortedMerge::new(self.spilled, &self.rows, spill_file)?),
            false => RowOrder::Arrival {
                loaded: BufferedRows::default(),
                blocks: self.spilled.concat().into(),
                in_memory: self.rows.iter_runs().map(|(batch, rows)| (batch.clone(), rows)).collect(),
            },
        }))
    }
}

/// Reads the rows of a [`PartitionBuffer`] in output order, one group at a time.
pub(crate) struct GroupReader(RowOrder);

enum RowOrder {
    Arrival {
        loaded: BufferedRows,
        blocks: VecDeque<SpillBlock>,
        in_memory: VecDeque<(Arc<PackedBatch>, Range<usize>)>,
    },
    Sorted(SortedMerge),
}

impl GroupReader {
    pub(crate) fn is_finished(&self) -> bool {
        match &self.0 {
            RowOrder::Arrival { loaded, blocks, in_memory } => {
                loaded.is_empty() && blocks.is_empty() && in_memory.is_empty()
            }
            RowOrder::Sorted(merge) => merge.is_finished(),
        }
    }

    pub(crate) fn next_group(&mut self, limits: GroupLimits, spill_file: &SpillFile) -> Result<BufferedRows> {
        let (loaded, blocks, in_memory) = match &mut self.0 {
            RowOrder::Arrival { loaded, blocks, in_memory } => (loaded, blocks, in_memory),
            RowOrder::Sorted(merge) => return merge.next_group(limits, spill_file),
        };
        while !loaded.is_full(limits) {
            if let Some(block) = blocks.pop_front() {
                let batch = spill_file.read(block)?;
                loaded.push(&batch, 0..batch.len());
            } else if let Some((batch, rows)) = in_memory.pop_front() {
                loaded.push(&batch, rows);
            } else {
                break;
            }
        }
        Ok(loaded.take_group(limits))
    }
}
