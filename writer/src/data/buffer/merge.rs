//! A k-way merge of sorted sequences of rows, in memory or spilled.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, LargeBinaryArray};

use super::rows::{BufferedRows, GroupLimits, PackedBatch, RowRun};
use super::spill::{SpillBlock, SpillFile};
use crate::Result;
use crate::data::sort::{PREFIX_BYTES, key_prefix};

/// A stable merge that keeps one block of each spilled sequence in memory.
pub(super) struct SortedMerge {
    cursors: Vec<MergeCursor>,
    heap: BinaryHeap<Reverse<HeapEntry>>,
}

/// The next key of an unfinished sequence.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HeapEntry {
    prefix: u128,
    /// The bytes of the key after `prefix`, if any.
    suffix: Option<Vec<u8>>,
    cursor: usize,
}

struct MergeCursor {
    batch: Arc<PackedBatch>,
    keys: LargeBinaryArray,
    rows: Range<usize>,
    remaining_blocks: std::vec::IntoIter<SpillBlock>,
}

impl MergeCursor {
    fn new(
        batch: Arc<PackedBatch>,
        rows: Range<usize>,
        remaining_blocks: std::vec::IntoIter<SpillBlock>,
    ) -> Self {
        Self {
            keys: batch.columns[batch.columns.len() - 1].as_binary().clone(),
            batch,
            rows,
            remaining_blocks,
        }
    }

    fn read(mut blocks: std::vec::IntoIter<SpillBlock>, spill_file: &SpillFile) -> Result<Option<Self>> {
        let batch = blocks.next().map(|block| spill_file.read(block)).transpose()?;
        Ok(batch.map(|batch| Self::new(batch.clone(), 0..batch.len(), blocks)))
    }

    fn heap_entry(&self, cursor: usize) -> HeapEntry {
        let key = self.keys.value(self.rows.start);
        HeapEntry {
            prefix: key_prefix(key),
            suffix: (key.len() > PREFIX_BYTES).then(|| key[PREFIX_BYTES..].into()),
            cursor,
        }
    }
}

impl SortedMerge {
    /// Each run of `in_memory` is a sorted sequence.
    pub(super) fn new(
        spilled: Vec<Vec<SpillBlock>>,
        in_memory: &BufferedRows,
        spill_file: &SpillFile,
    ) -> Result<Self> {
        let spilled = spilled
            .into_iter()
            .filter_map(|blocks| MergeCursor::read(blocks.into_iter(), spill_file).transpose());
        let in_memory = in_memory
            .iter_runs()
            .map(|(batch, rows)| Ok(MergeCursor::new(batch.clone(), rows, Default::default())));
        let cursors = spilled.chain(in_memory).collect::<Result<Vec<_>>>()?;
        let heap = cursors
            .iter()
            .enumerate()
            .map(|(cursor_index, cursor)| Reverse(cursor.heap_entry(cursor_index)))
            .collect();
        Ok(Self { cursors, heap })
    }

    pub(super) fn is_finished(&self) -> bool {
        self.heap.is_empty()
    }

    pub(super) fn next_group(&mut self, limits: GroupLimits, spill_file: &SpillFile) -> Result<BufferedRows> {
        let mut group = BufferedRows::default();
        let mut batch_indices = vec![None; self.cursors.len()];
        while !group.is_full(limits)
            && let Some(mut smallest) = self.heap.peek_mut()
        {
            let cursor_index = smallest.0.cursor;
            let cursor = &mut self.cursors[cursor_index];
            let batch = *batch_indices[cursor_index].get_or_insert_with(|| group.add_batch(&cursor.batch));
            group.push_run(RowRun { batch, start: cursor.rows.start as u32, len: 1 });
            cursor.rows.start += 1;
            if cursor.rows.is_empty() {
                let Some(next) = MergeCursor::read(std::mem::take(&mut cursor.remaining_blocks), spill_file)?
                else {
                    PeekMut::pop(smallest);
                    continue;
                };
                *cursor = next;
                batch_indices[cursor_index] = None;
            }
            smallest.0 = cursor.heap_entry(cursor_index);
        }
        Ok(group)
    }
}
