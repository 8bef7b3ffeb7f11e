//! Uploading an object: with one put if it is small, and otherwise as a multipart upload.

use bytes::Bytes;
use object_store::{ObjectStoreExt, PutPayload, WriteMultipart};

use super::RemoteObject;
use crate::Result;

/// With S3's limit of 10,000 parts, this allows files of 78 GiB.
const PART_SIZE: usize = 8 << 20;
const MAX_CONCURRENT_PARTS: usize = 4;

pub(crate) struct RemoteUpload {
    object: RemoteObject,
    buffers: Vec<Bytes>,
    total_size: usize,
    multipart: Option<WriteMultipart>,
}

impl RemoteUpload {
    pub(crate) fn new(object: RemoteObject) -> Self {
        Self { object, buffers: Vec::new(), total_size: 0, multipart: None }
    }

    pub(crate) async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.total_size += bytes.len();
        self.buffers.push(bytes);
        let convert_error = self.object.error_converter("write");
        if self.multipart.is_none() && self.total_size > PART_SIZE {
            let upload =
                self.object.store().put_multipart(&self.object.path).await.map_err(&convert_error)?;
            self.multipart = Some(WriteMultipart::new_with_chunk_size(upload, PART_SIZE));
        }
        let Some(multipart) = &mut self.multipart else { return Ok(()) };
        for mut bytes in self.buffers.drain(..) {
            while !bytes.is_empty() {
                multipart.wait_for_capacity(MAX_CONCURRENT_PARTS).await.map_err(&convert_error)?;
                multipart.put(bytes.split_to(bytes.len().min(PART_SIZE)));
            }
        }
        Ok(())
    }

    pub(crate) async fn finish(mut self) -> Result<()> {
        match self.multipart.take() {
            Some(multipart) => {
                multipart.finish().await.map(drop).map_err(self.object.error_converter("write"))
            }
            None => self.object.put(self.buffers.drain(..).collect::<PutPayload>()).await,
        }
    }

    pub(crate) async fn abort(mut self) -> Result<()> {
        let Some(multipart) = self.multipart.take() else { return Ok(()) };
        multipart.abort().await.map_err(self.object.error_converter("delete"))
    }
}

impl Drop for RemoteUpload {
    /// Aborts the multipart upload, because abandoned parts are billed and appear in no listing.
    fn drop(&mut self) {
        if let (Some(multipart), Ok(runtime)) = (self.multipart.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(multipart.abort());
        }
    }
}
