//! The temporary file for rows that exceed the memory budget.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::Buffer;
use arrow::error::ArrowError;
use arrow::ipc::MetadataVersion;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};

use super::rows::PackedBatch;
use crate::Result;
use crate::data::DataError;

/// Created on first use. It is unlinked, so the operating system deletes it even if the process crashes.
#[derive(Default)]
pub(crate) struct SpillFile(Mutex<Option<File>>);

/// The location in the spill file of an Arrow IPC stream with rows of one partition.
#[derive(Clone, Copy)]
pub(crate) struct SpillBlock {
    offset: u64,
    pub(super) length: usize,
}

impl SpillFile {
    pub(crate) fn write(&self, columns: Vec<ArrayRef>) -> Result<SpillBlock> {
        let batch = RecordBatch::try_from_iter(columns.into_iter().map(|column| ("", column)))?;
        let options = IpcWriteOptions::try_new(16, false, MetadataVersion::V5)?;
        let buffer = Vec::with_capacity(batch.get_array_memory_size() + 4096);
        let mut stream = StreamWriter::try_new_with_options(buffer, batch.schema_ref(), options)?;
        stream.write(&batch)?;
        let bytes = stream.into_inner()?;
        let offset = self.with_file(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(&bytes).map(|()| offset)
        })?;
        Ok(SpillBlock { offset, length: bytes.len() })
    }

    pub(super) fn read(&self, block: SpillBlock) -> Result<Arc<PackedBatch>> {
        let mut bytes = vec![0; block.length];
        self.with_file(|file| {
            file.seek(SeekFrom::Start(block.offset))?;
            file.read_exact(&mut bytes)
        })?;
        let batch = StreamDecoder::new().decode(&mut Buffer::from(bytes))?;
        let batch = batch.ok_or_else(|| {
            ArrowError::IpcError(format!("the spill file has no record batch at offset {}", block.offset))
        })?;
        Ok(Arc::new(PackedBatch::with_size(batch.columns().to_vec(), block.length)))
    }

    fn with_file<T>(&self, action: impl FnOnce(&mut File) -> std::io::Result<T>) -> Result<T> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let result = match &mut *file {
            Some(file) => action(file),
            None => tempfile::tempfile().and_then(|new_file| action(file.insert(new_file))),
        };
        Ok(result.map_err(|source| DataError::Spill {
            directory: std::env::temp_dir().display().to_string(),
            source,
        })?)
    }
}
