//! Encodes the row groups of one partition in parallel, and starts a new file at the target size.

use std::sync::Arc;

use firn_spec::{DataFile, Partition};
use futures::future::{BoxFuture, try_join_all};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::buffer::{BufferedRows, EncodePermit};
use super::encode::{EncodedChunk, ParquetSchema};
use super::file_writer::DataFileWriter;
use super::write_context::WriteContext;
use crate::Result;

/// The rows of one row group, with the permit to encode them.
pub(super) struct RowGroup {
    pub(super) rows: BufferedRows,
    pub(super) permit: EncodePermit,
}

/// Writes `groups` to files of `partition`. A failure cancels the other tasks of the write.
pub(super) async fn write_partition(
    context: Arc<WriteContext>,
    partition: Partition,
    groups: BoxStream<'static, Result<RowGroup>>,
) -> Result<Vec<DataFile>> {
    let mut open_file = None;
    let files = write_files(&context, &partition, groups, &mut open_file).await;
    if files.is_err() {
        context.scheduler.cancel();
    }
    if let Some(unfinished) = open_file {
        unfinished.abort().await;
    }
    files
}

async fn write_files(
    context: &Arc<WriteContext>,
    partition: &Partition,
    mut groups: BoxStream<'static, Result<RowGroup>>,
    open_file: &mut Option<DataFileWriter>,
) -> Result<Vec<DataFile>> {
    let Some(first_group) = groups.try_next().await? else { return Ok(Vec::new()) };
    let (file_schema, first_group) = match context.parquet_schemas.get_fixed() {
        Some(file_schema) => (file_schema, first_group),
        None => {
            let task_context = context.clone();
            context
                .scheduler
                .spawn(move || {
                    Ok((
                        task_context.parquet_schemas.infer(&task_context.packer, &first_group.rows)?,
                        first_group,
                    ))
                })
                .await?
        }
    };
    let task_context = context.clone();
    let task_schema = file_schema.clone();
    let groups = futures::stream::iter([Ok(first_group)]).chain(groups);
    let mut encoded = groups
        .map_ok(move |group| encode_row_group(&task_context, &task_schema, group))
        .try_buffered(4)
        .boxed();

    let mut files = Vec::new();
    while let Some((chunks, _permit)) = encoded.try_next().await? {
        let size: u64 = chunks.iter().map(EncodedChunk::size).sum();
        if let Some(full_file) =
            open_file.take_if(|file| file.size().saturating_add(size) > context.settings.target_file_size)
        {
            files.push(full_file.finish(context, partition).await?);
        }
        let file = match open_file {
            Some(file) => file,
            None => open_file.insert(DataFileWriter::create(context, &file_schema, partition).await?),
        };
        file.append(context, chunks).await?;
    }
    context.scheduler.check_not_cancelled()?;
    if let Some(last_file) = open_file.take() {
        files.push(last_file.finish(context, partition).await?);
    }
    Ok(files)
}

fn encode_row_group(
    context: &Arc<WriteContext>,
    file_schema: &Arc<ParquetSchema>,
    group: RowGroup,
) -> BoxFuture<'static, Result<(Vec<EncodedChunk>, EncodePermit)>> {
    /// Each task encodes about this many bytes of the row group, to amortize the cost of spawning it.
    const TASK_BYTES: usize = 2 << 20;
    let rows = Arc::new(group.rows);
    let column_count = context.stored.schema().fields().len();
    let columns_per_task = column_count.div_ceil(rows.bytes() / TASK_BYTES + 1);
    let spawn_columns = |first_column: usize| {
        let task_context = context.clone();
        let file_schema = file_schema.clone();
        let rows = rows.clone();
        context.scheduler.spawn(move || {
            let mut chunks = Vec::new();
            for column in first_column..column_count.min(first_column + columns_per_task) {
                chunks.extend(file_schema.encode(
                    column,
                    &task_context.packer,
                    &rows,
                    &task_context.settings.parquet,
                )?);
            }
            Ok(chunks)
        })
    };
    let tasks: Vec<_> = (0..column_count).step_by(columns_per_task).map(spawn_columns).collect();
    Box::pin(async { Ok((try_join_all(tasks).await?.into_iter().flatten().collect(), group.permit)) })
}
