//! Writes position delete files and deletion vectors, for merge-on-read.

use firn_spec::{DataContentType, DataFile, FileFormat, FormatVersion, PuffinWriter, RoaringTreemap};
use futures::{StreamExt, stream};

use crate::data::{new_file_location, write_position_deletes};
use crate::transaction::SnapshotProducer;
use crate::{CONCURRENT_REQUESTS, Result};

/// Writes one delete file or deletion vector for each data file, with all of its deleted positions.
pub(super) async fn write_deletes(
    producer: &mut SnapshotProducer,
    positions_by_file: Vec<(DataFile, RoaringTreemap)>,
) -> Result<()> {
    match producer.table.metadata.format_version() {
        FormatVersion::V3 => write_deletion_vectors(producer, positions_by_file).await,
        FormatVersion::V2 => write_delete_files(producer, positions_by_file).await,
        current @ FormatVersion::V1 => {
            let what = "merge-on-read".into();
            Err(firn_spec::Error::NeedsFormatVersion { what, needed: FormatVersion::V2, current }.into())
        }
    }
}

async fn write_delete_files(
    producer: &mut SnapshotProducer,
    positions_by_file: Vec<(DataFile, RoaringTreemap)>,
) -> Result<()> {
    let table = &producer.table;
    let uncommitted_files = &producer.files;
    let write = |(file, positions): (DataFile, RoaringTreemap)| async move {
        let deletes = write_position_deletes(&table.storage, &table.metadata, &file, &positions).await?;
        uncommitted_files.track([deletes.path.clone()]);
        Ok(deletes)
    };
    // Every write is awaited even if one fails, so that each written file is tracked for cleanup.
    let written: Vec<Result<_>> =
        stream::iter(positions_by_file).map(write).buffered(CONCURRENT_REQUESTS).boxed().collect().await;
    producer.change.added.extend(written.into_iter().collect::<Result<Vec<_>>>()?);
    Ok(())
}

async fn write_deletion_vectors(
    producer: &mut SnapshotProducer,
    positions_by_file: Vec<(DataFile, RoaringTreemap)>,
) -> Result<()> {
    const VECTORS_PER_FILE: usize = 1000;
    for group in positions_by_file.chunks(VECTORS_PER_FILE) {
        let (first, _) = &group[0];
        let path = new_file_location(&producer.table.metadata, first.spec_id, &first.partition, "puffin")?;
        let mut puffin = PuffinWriter::default();
        let blobs = group.iter().map(|(file, positions)| puffin.add_deletion_vector(&file.path, positions));
        let blobs = blobs.collect::<firn_spec::Result<Vec<_>>>()?;
        let bytes = puffin.finish()?;
        producer.change.added.extend(group.iter().zip(blobs).map(|((file, positions), blob)| DataFile {
            content: DataContentType::PositionDeletes,
            format: FileFormat::Puffin,
            spec_id: file.spec_id,
            partition: file.partition.clone(),
            referenced_data_file: Some(file.path.clone()),
            content_offset: Some(blob.start.cast_signed()),
            content_size_in_bytes: Some((blob.end - blob.start).cast_signed()),
            ..DataFile::parquet(&path, positions.len().cast_signed(), bytes.len() as i64)
        }));
        producer.files.put(&path, bytes).await?;
    }
    Ok(())
}
