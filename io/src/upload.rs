//! Writing a file incrementally.

use std::fmt;
use std::path::PathBuf;

use bytes::Bytes;
use tokio::task::JoinHandle;

use crate::error::ignore_not_found;
use crate::remote::RemoteUpload;
use crate::storage::ResolvedLocation;
use crate::{Error, Result, Storage, local};

/// A background sync starts after this many bytes, so that finishing a large file does not wait for all of its data.
const FLUSH_THRESHOLD_BYTES: usize = 4 << 20;

/// A file that is being written, from [`Storage::upload`]. It keeps no file descriptor open, so thousands can be in
/// progress. For an object store it buffers up to 8 MiB. Dropping it before [`Upload::finish`] discards the file.
pub struct Upload {
    target: UploadTarget,
    size: u64,
}

enum UploadTarget {
    Local(LocalUpload),
    Remote(RemoteUpload),
}

impl fmt::Debug for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upload").field("size", &self.size).finish_non_exhaustive()
    }
}

impl Storage {
    /// Starts writing a new file incrementally.
    pub async fn upload(&self, location: &str) -> Result<Upload> {
        let target = match self.resolve_writable_location(location).await? {
            ResolvedLocation::Local(path) => UploadTarget::Local(LocalUpload {
                path,
                is_partial: false,
                unflushed_bytes: 0,
                flush_task: None,
            }),
            ResolvedLocation::Remote(object) => UploadTarget::Remote(RemoteUpload::new(object)),
        };
        Ok(Upload { target, size: 0 })
    }
}

impl Upload {
    /// Appends `bytes` to the file.
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.size += bytes.len() as u64;
        match &mut self.target {
            UploadTarget::Local(upload) => upload.append(bytes, false).await,
            UploadTarget::Remote(upload) => upload.write(bytes).await,
        }
    }

    /// Makes the file durable, and returns its size in bytes.
    pub async fn finish(self) -> Result<u64> {
        match self.target {
            UploadTarget::Local(mut upload) => upload.append(Bytes::new(), true).await?,
            UploadTarget::Remote(upload) => upload.finish().await?,
        }
        Ok(self.size)
    }

    /// Discards the file.
    pub async fn abort(self) -> Result<()> {
        match self.target {
            UploadTarget::Local(upload) => ignore_not_found(
                local::run_blocking("delete", upload.path.clone(), |path| std::fs::remove_file(path)).await,
            )
            .map(drop),
            UploadTarget::Remote(upload) => upload.abort().await,
        }
    }
}

struct LocalUpload {
    path: PathBuf,
    is_partial: bool,
    unflushed_bytes: usize,
    flush_task: Option<JoinHandle<Result<()>>>,
}

impl LocalUpload {
    async fn append(&mut self, bytes: Bytes, is_last: bool) -> Result<()> {
        let is_first = !self.is_partial;
        self.is_partial = true;
        self.unflushed_bytes += bytes.len();
        local::run_blocking("write", self.path.clone(), move |path| {
            local::append(path, &bytes, is_first, is_last)
        })
        .await?;
        // The operating system reports a failed sync only once, so the result of every background sync is checked.
        if let Some(flush) = self.flush_task.take_if(|flush| is_last || flush.is_finished()) {
            let location = self.path.display().to_string();
            flush.await.map_err(|error| Error::Failed {
                action: "write",
                location,
                reason: error.to_string(),
            })??;
        }
        if !is_last && self.unflushed_bytes >= FLUSH_THRESHOLD_BYTES && self.flush_task.is_none() {
            self.unflushed_bytes = 0;
            self.flush_task =
                Some(tokio::spawn(local::run_blocking("write", self.path.clone(), local::flush)));
        }
        self.is_partial = !is_last;
        Ok(())
    }
}

impl Drop for LocalUpload {
    fn drop(&mut self) {
        if self.is_partial {
            // If this fails the file is an orphan, which no reader references.
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
