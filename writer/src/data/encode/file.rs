//! Assembles encoded column chunks and a footer into the bytes of a Parquet file.

use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::SerializedFileWriter;

use super::chunk::EncodedChunk;
use super::float_statistics;
use super::parquet_schema::ParquetSchema;
use crate::Result;

pub(crate) struct FileEncoder(SerializedFileWriter<Vec<u8>>);

impl FileEncoder {
    pub(crate) fn new(schema: &ParquetSchema, properties: &WriterPropertiesPtr) -> Result<Self> {
        Ok(Self(SerializedFileWriter::new(Vec::new(), schema.root(), properties.clone())?))
    }

    pub(crate) fn size(&self) -> u64 {
        self.0.bytes_written() as u64
    }

    /// Adds a row group, and returns the bytes that can be written to storage.
    pub(crate) fn append(&mut self, chunks: Vec<EncodedChunk>) -> Result<Vec<u8>> {
        /// The bytes of the previous row group that may remain in the file writer's internal buffer.
        const MAX_BUFFERED_BYTES: usize = 8 << 10;
        self.0
            .inner_mut()
            .reserve(chunks.iter().map(EncodedChunk::size).sum::<u64>() as usize + MAX_BUFFERED_BYTES);
        let mut group = self.0.next_row_group()?;
        for mut chunk in chunks {
            float_statistics::apply_type_defined_order(&mut chunk.summary)?;
            chunk.append_to(&mut group)?;
        }
        group.close()?;
        Ok(std::mem::take(self.0.inner_mut()))
    }

    /// Returns the remaining bytes, and the footer that they contain.
    pub(crate) fn finish(mut self) -> Result<(Vec<u8>, ParquetMetaData)> {
        let footer = self.0.finish()?;
        let mut tail = std::mem::take(self.0.inner_mut());
        float_statistics::declare_type_defined_order(&mut tail, self.0.schema_descr().num_columns())?;
        Ok((tail, footer))
    }
}
