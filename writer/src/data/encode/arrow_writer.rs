//! The fallback encoder, which uses the parquet crate's Arrow writer and supports every type and setting.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::ArrayRef;
use arrow::datatypes::{Field as ArrowField, Schema as ArrowSchema};
use bytes::Bytes;
use parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowRowGroupWriterFactory, PageKey, PageStore, PageStoreArgs, PageStoreFactory,
    compute_leaves,
};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::TypePtr;

use super::chunk::{ChecksummedPage, EncodedChunk};
use crate::Result;

/// Encodes one chunk for each leaf. `root` is a Parquet schema of only this column, and `arrays` must not be empty.
pub(super) fn encode_column(
    root: &TypePtr,
    is_nullable: bool,
    arrays: impl Iterator<Item = Result<ArrayRef>>,
    properties: &WriterPropertiesPtr,
) -> Result<Vec<EncodedChunk>> {
    let mut writers = Vec::new();
    let stores = Arc::new(MemoryPageStoreFactory::default());
    for array in arrays {
        let array = array?;
        let field = ArrowField::new(root.get_fields()[0].name(), array.data_type().clone(), is_nullable);
        if writers.is_empty() {
            let sink_writer = SerializedFileWriter::new(std::io::sink(), root.clone(), properties.clone())?;
            let schema = Arc::new(ArrowSchema::new(vec![field.clone()]));
            let factory = ArrowRowGroupWriterFactory::try_new(&sink_writer, schema)?;
            writers = factory.with_page_store_factory(stores.clone()).create_column_writers(0)?;
        }
        for (writer, leaf) in writers.iter_mut().zip(compute_leaves(&field, &array)?) {
            writer.write(&leaf)?;
        }
    }
    let stores = std::mem::take(&mut *stores.0.lock().unwrap_or_else(PoisonError::into_inner));
    let finish = |(writer, store): (ArrowColumnWriter, MemoryPageStore)| {
        let summary = writer.close()?.close().clone();
        let buffers = store.0.lock().unwrap_or_else(PoisonError::into_inner);
        let pages = buffers.as_chunks().0.iter().map(|[header, data]| ChecksummedPage::new(header, data));
        Ok(EncodedChunk::new(pages.collect::<Result<_, _>>()?, summary)?)
    };
    writers.into_iter().zip(stores).map(finish).collect()
}

/// One store for each leaf, in order.
#[derive(Debug, Default)]
struct MemoryPageStoreFactory(Mutex<Vec<MemoryPageStore>>);

/// Collects the output of a column writer, alternating page headers and page data, so that checksums can be added.
#[derive(Debug, Clone, Default)]
struct MemoryPageStore(Arc<Mutex<Vec<Bytes>>>);

impl PageStoreFactory for MemoryPageStoreFactory {
    fn create(&self, _: &PageStoreArgs<'_>) -> Result<Box<dyn PageStore>, ParquetError> {
        let store = MemoryPageStore::default();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(store.clone());
        Ok(Box::new(store))
    }
}

impl PageStore for MemoryPageStore {
    fn put(&mut self, buffer: Bytes) -> Result<PageKey, ParquetError> {
        let mut buffers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        buffers.push(buffer);
        Ok(PageKey::new(buffers.len() as u64 - 1))
    }

    fn take(&mut self, key: PageKey) -> Result<Bytes, ParquetError> {
        let buffers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        buffers
            .get(key.get() as usize)
            .cloned()
            .ok_or_else(|| ParquetError::General(format!("page {} is not in the page store", key.get())))
    }
}
