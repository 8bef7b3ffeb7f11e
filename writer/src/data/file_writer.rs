//! Writes one Parquet file to storage, and builds its `DataFile`.

use firn_io::Upload;
use firn_spec::{DataContentType, DataFile, Partition};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::encode::{EncodedChunk, FileEncoder, ParquetSchema};
use super::metrics::FileMetrics;
use super::uuid_bounds::{restrict_chunk_bounds, restrict_file_bounds};
use super::write_context::WriteContext;
use crate::Result;

pub(super) struct DataFileWriter {
    location: String,
    encoder: FileEncoder,
    upload: Upload,
    metrics: FileMetrics,
}

impl DataFileWriter {
    pub(super) async fn create(
        context: &WriteContext,
        file_schema: &ParquetSchema,
        partition: &Partition,
    ) -> Result<Self> {
        let location = context.locations.next_location(partition);
        let encoder = FileEncoder::new(file_schema, &context.settings.parquet)?;
        context.uncommitted_files.track([location.clone()]);
        let upload = context.storage.upload(&location).await?;
        Ok(Self { location, encoder, upload, metrics: FileMetrics::default() })
    }

    pub(super) fn size(&self) -> u64 {
        self.encoder.size()
    }

    pub(super) async fn append(
        &mut self,
        context: &WriteContext,
        mut chunks: Vec<EncodedChunk>,
    ) -> Result<()> {
        for chunk in &mut chunks {
            self.metrics.add(context.stored.schema(), &chunk.summary.metadata);
            restrict_chunk_bounds(context.stored.schema(), &mut chunk.summary.metadata)?;
        }
        Ok(self.upload.write(self.encoder.append(chunks)?.into()).await?)
    }

    pub(super) async fn finish(mut self, context: &WriteContext, partition: &Partition) -> Result<DataFile> {
        let (tail, footer) = self.encoder.finish()?;
        self.upload.write(tail.into()).await?;
        let size = self.upload.finish().await?;

        let chunk_offset =
            |chunk: &ColumnChunkMetaData| chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        let split_offset = |group: &RowGroupMetaData| group.columns().first().map(chunk_offset);
        let mut metrics = self.metrics.finish(context.stored.schema(), &context.metrics_config, &footer);
        restrict_file_bounds(context.stored.schema(), &mut metrics);
        Ok(DataFile {
            content: context.content,
            spec_id: context.spec_id,
            partition: partition.clone(),
            metrics,
            split_offsets: footer.row_groups().iter().filter_map(split_offset).collect(),
            sort_order_id: (context.content == DataContentType::Data)
                .then(|| context.sorter.as_ref().map_or(0, |sorter| sorter.order_id)),
            ..DataFile::parquet(self.location, footer.file_metadata().num_rows(), size.cast_signed())
        })
    }

    pub(super) async fn abort(self) {
        // The caller reports the original error, and the cleanup of uncommitted files retries the deletion.
        let _ = self.upload.abort().await;
    }
}
