//! Distributes rows to partitions, and decides when a partition's rows are encoded or spilled.

use std::sync::Arc;

use arrow::array::RecordBatch;
use firn_spec::{DataFile, Partition};
use foldhash::HashMap;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::future::try_join_all;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::DataError;
use super::buffer::{BufferedRows, GroupLimits, GroupReader, PartitionBuffer, SpillBlock};
use super::prepare::{PreparedBatch, prepare_batches};
use super::rolling_writer::{RowGroup, write_partition};
use super::write_context::WriteContext;
use crate::{Error, Result};

/// After the input ends, this many small partitions are written concurrently, to hide storage latency.
const MAX_CONCURRENT_PARTITIONS: u32 = 32;

/// Writes `input` to files. On failure, waits for every partition writer to end and then deletes the files.
#[tracing::instrument(level = "debug", skip_all, fields(content = ?context.content, spec_id = context.spec_id))]
pub(super) async fn write_partitions(
    context: &Arc<WriteContext>,
    input: BoxStream<'_, Result<RecordBatch>>,
) -> Result<Vec<DataFile>> {
    let mut writer = FanoutWriter {
        context: context.clone(),
        partition_indices: HashMap::default(),
        partitions: Vec::new(),
        open_file_count: 0,
        writer_tasks: Vec::new(),
    };
    let mut failure = writer.write_input(input).await.err();
    if failure.is_some() {
        context.scheduler.cancel();
    }
    writer.partitions.clear();
    let mut files = Vec::new();
    for task in std::mem::take(&mut writer.writer_tasks) {
        match task.await.unwrap_or_else(|error| Err(error.into())) {
            Ok(task_files) => files.extend(task_files),
            // The task that failed first cancelled the others, so its error replaces a cancellation error.
            Err(error) if matches!(failure, None | Some(Error::Data(DataError::Cancelled))) => {
                failure = Some(error)
            }
            Err(_) => {}
        }
    }
    match failure {
        None => drop(context.uncommitted_files.release()),
        Some(_) => context.uncommitted_files.delete_all().await,
    }
    failure.map_or(Ok(files), Err)
}

struct FanoutWriter {
    context: Arc<WriteContext>,
    partition_indices: HashMap<Partition, usize>,
    partitions: Vec<PartitionState>,
    open_file_count: usize,
    writer_tasks: Vec<JoinHandle<Result<Vec<DataFile>>>>,
}

/// One partition of the write.
struct PartitionState {
    partition: Partition,
    buffer: PartitionBuffer,
    /// Sends row groups to the partition's writer task, if it has an open file.
    sender: Option<UnboundedSender<RowGroup>>,
    filled_group_since_flush: bool,
}

impl Drop for FanoutWriter {
    fn drop(&mut self) {
        self.context.scheduler.cancel();
    }
}

impl FanoutWriter {
    async fn write_input(&mut self, input: BoxStream<'_, Result<RecordBatch>>) -> Result<()> {
        let mut prepared = prepare_batches(&self.context, input);
        while let Some(PreparedBatch { batch, ranges }) = prepared.try_next().await? {
            for (partition, range) in ranges {
                let index = self.get_or_insert_partition(partition);
                self.partitions[index].buffer.rows.push(&batch, range);
                self.send_full_groups(index).await?;
            }
            drop(batch);
            if self.context.memory.is_over_budget() {
                self.flush_buffers().await?;
            }
        }
        self.finish().await
    }

    fn get_or_insert_partition(&mut self, partition: Partition) -> usize {
        *self.partition_indices.entry(partition).or_insert_with_key(|partition| {
            self.partitions.push(PartitionState {
                partition: partition.clone(),
                buffer: PartitionBuffer::default(),
                sender: None,
                filled_group_since_flush: false,
            });
            self.partitions.len() - 1
        })
    }

    /// Starts a writer for the partition if its rows can be written before the input ends. Returns whether it has
    /// one.
    fn try_open_file(&mut self, index: usize) -> bool {
        let context = &self.context;
        let state = &mut self.partitions[index];
        let may_open = context.sorter.is_none()
            && state.buffer.spilled.is_empty()
            && self.open_file_count < context.max_open_files;
        if state.sender.is_none() && may_open {
            let (sender, groups) = unbounded();
            let writing = write_partition(context.clone(), state.partition.clone(), groups.map(Ok).boxed());
            self.writer_tasks.push(tokio::spawn(writing));
            state.sender = Some(sender);
            self.open_file_count += 1;
        }
        state.sender.is_some()
    }

    async fn send_full_groups(&mut self, index: usize) -> Result<()> {
        let limits = self.context.settings.row_group;
        while self.partitions[index].buffer.rows.is_full(limits) && self.try_open_file(index) {
            let state = &mut self.partitions[index];
            state.filled_group_since_flush = true;
            let group = state.buffer.rows.take_group(limits);
            state.send_row_group(&self.context, group).await?;
        }
        Ok(())
    }

    /// Frees memory. A batch is freed only when no partition refers to it, so every partition is flushed: those
    /// with enough rows write a short row group, and the others spill.
    async fn flush_buffers(&mut self) -> Result<()> {
        self.context.memory.wait_for_encoders().await?;
        if !self.context.memory.is_nearly_full() {
            return Ok(());
        }
        let min_group_bytes = (self.context.memory.budget() / 128).max(1 << 20);
        let mut to_spill = Vec::new();
        for index in 0..self.partitions.len() {
            let rows = std::mem::take(&mut self.partitions[index].buffer.rows);
            let bytes = rows.bytes();
            if bytes >= min_group_bytes {
                self.try_open_file(index);
            }
            let state = &mut self.partitions[index];
            if state.sender.is_some() {
                state.send_row_group(&self.context, rows).await?;
                if !std::mem::take(&mut state.filled_group_since_flush) && bytes < min_group_bytes / 4 {
                    state.sender = None;
                    self.open_file_count -= 1;
                }
            } else if !rows.is_empty() {
                to_spill.push((index, rows));
            }
        }
        let partitions_per_task = to_spill.len().div_ceil(crate::scheduler::worker_count() * 4);
        let mut tasks = Vec::new();
        while !to_spill.is_empty() {
            let task_partitions = to_spill.split_off(to_spill.len().saturating_sub(partitions_per_task));
            let context = self.context.clone();
            tasks.push(self.context.scheduler.spawn(move || {
                task_partitions
                    .into_iter()
                    .map(|(index, rows)| Ok((index, spill_rows(&context, rows)?)))
                    .collect::<Result<Vec<_>>>()
            }));
        }
        for (index, spilled) in try_join_all(tasks).await?.into_iter().flatten() {
            self.partitions[index].buffer.spilled.push(spilled);
        }
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        let context = &self.context;
        let slots = Arc::new(Semaphore::new(MAX_CONCURRENT_PARTITIONS as usize));
        for mut state in std::mem::take(&mut self.partitions) {
            context.scheduler.check_not_cancelled()?;
            let buffer = std::mem::take(&mut state.buffer);
            let bytes = buffer.bytes();
            if state.sender.is_some() {
                state.send_row_group(context, buffer.rows).await?;
            } else if bytes > 0 {
                let is_small = bytes < context.settings.row_group.bytes / 4;
                let slot_count = if is_small { 1 } else { MAX_CONCURRENT_PARTITIONS / 4 };
                let slot = slots.clone().acquire_many_owned(slot_count).await;
                let writing = write_partition(
                    context.clone(),
                    state.partition,
                    stream_row_groups(context.clone(), buffer),
                );
                self.writer_tasks.push(tokio::spawn(async move {
                    let _slot = slot;
                    writing.await
                }));
            }
        }
        Ok(())
    }
}

impl PartitionState {
    async fn send_row_group(&self, context: &WriteContext, rows: BufferedRows) -> Result<()> {
        let Some(sender) = self.sender.as_ref().filter(|_| !rows.is_empty()) else { return Ok(()) };
        let permit = match rows.is_full(context.settings.row_group) {
            true => context.memory.acquire_full_group_permit(rows.bytes()).await?,
            false => context.memory.acquire_permit(rows.bytes()).await?,
        };
        Ok(sender.unbounded_send(RowGroup { rows, permit }).map_err(|_| DataError::Cancelled)?)
    }
}

/// Writes `rows` to the spill file as one sequence of blocks.
fn spill_rows(context: &WriteContext, rows: BufferedRows) -> Result<Vec<SpillBlock>> {
    // Blocks of a sorted write are smaller, because the merge keeps one block of every sequence in memory.
    let bytes = context.memory.budget() / if context.sorter.is_some() { 1024 } else { 128 };
    let limits = GroupLimits { rows: usize::MAX, bytes: bytes.clamp(16 << 10, 64 << 20) };
    let mut groups = PartitionBuffer { rows, spilled: Vec::new() }
        .into_groups(context.sorter.is_some(), &context.spill)?;
    let mut blocks = Vec::with_capacity(1);
    while !groups.is_finished() {
        context.scheduler.check_not_cancelled()?;
        let group = groups.next_group(limits, &context.spill)?;
        blocks.push(context.spill.write(context.packer.repack(&group)?)?);
    }
    Ok(blocks)
}

fn stream_row_groups(
    context: Arc<WriteContext>,
    buffer: PartitionBuffer,
) -> BoxStream<'static, Result<RowGroup>> {
    enum ReadState {
        Unread(PartitionBuffer),
        Reading(GroupReader),
    }
    let limits = context.settings.row_group;
    let group_bytes = buffer.bytes().min(limits.bytes);
    let next = move |state: Option<ReadState>| {
        let context = context.clone();
        async move {
            let Some(state) = state else { return Ok(None) };
            let permit = context.memory.acquire_permit(group_bytes).await?;
            let read = context.scheduler.clone().spawn(move || {
                let mut groups = match state {
                    ReadState::Unread(buffer) => {
                        buffer.into_groups(context.sorter.is_some(), &context.spill)?
                    }
                    ReadState::Reading(groups) => groups,
                };
                let rows = groups.next_group(limits, &context.spill)?;
                Ok((RowGroup { rows, permit }, (!groups.is_finished()).then_some(ReadState::Reading(groups))))
            });
            read.await.map(Some)
        }
    };
    futures::stream::try_unfold(Some(ReadState::Unread(buffer)), next).boxed()
}
