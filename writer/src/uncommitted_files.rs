//! Tracks files that are written but not committed, and deletes them if the operation fails or is cancelled.
//!
//! # Safety of deletion
//!
//! A location is tracked only while no table metadata can reference it:
//!
//! - Only locations that Firn generated for the current operation are tracked. They contain a random UUID, so no
//!   other writer uses them. Files passed to `Transaction::append_data_files` are never tracked.
//! - A location is tracked before its upload starts, so a partial upload is deleted too.
//! - A commit calls [`UncommittedFiles::release`] before it sends its request, and tracks the locations again only
//!   once the catalog has rejected the request. If the outcome is unknown, or the future is dropped during the
//!   request, nothing is deleted.
//!
//! A failure to delete leaves an orphan file, which is harmless and which orphan removal deletes later.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use bytes::Bytes;
use firn_io::Storage;
use firn_spec::DataFile;
use futures::future::join_all;
use futures::{FutureExt, StreamExt};
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::{CONCURRENT_REQUESTS, Result};

/// Has one receiver for each [`UncommittedFiles`] that is alive or whose background deletion is still running.
static PENDING_CLEANUPS: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// Waits until this process has no write or transaction in progress, and the files of dropped ones are deleted.
///
/// Files in an object store are deleted by a background task, so a program that cancels a write should await this
/// before it exits.
pub async fn wait_for_cleanup() {
    PENDING_CLEANUPS.closed().await;
}

/// A shared set of locations that are deleted when the last clone is dropped, unless they are released first.
#[derive(Clone)]
pub(crate) struct UncommittedFiles(Arc<TrackedFiles>);

struct TrackedFiles {
    storage: Storage,
    /// The runtime of the creator. The last clone may be dropped on a thread outside any runtime.
    runtime: Option<Handle>,
    locations: Mutex<Vec<String>>,
    cleanup_guard: watch::Receiver<()>,
}

impl UncommittedFiles {
    pub(crate) fn new(storage: &Storage) -> Self {
        Self(Arc::new(TrackedFiles {
            storage: storage.clone(),
            runtime: Handle::try_current().ok(),
            locations: Mutex::default(),
            cleanup_guard: PENDING_CLEANUPS.subscribe(),
        }))
    }

    /// Tracks `location` and writes `bytes` to it.
    pub(crate) async fn put(&self, location: &str, bytes: Vec<u8>) -> Result<()> {
        self.track([location.to_owned()]);
        Ok(self.0.storage.put(location, Bytes::from(bytes)).await?)
    }

    /// Writes `files` concurrently. Waits for every write even if one fails, so that no file appears after cleanup.
    pub(crate) async fn put_all(&self, files: Vec<(String, Vec<u8>)>) -> Result<()> {
        let put = |(location, bytes): (String, _)| async move { self.put(&location, bytes).await };
        join_all(files.into_iter().map(put)).await.into_iter().collect()
    }

    /// Adds `locations` to the files that are deleted on drop.
    pub(crate) fn track(&self, locations: impl IntoIterator<Item = String>) {
        self.0.locations.lock().unwrap_or_else(PoisonError::into_inner).extend(locations);
    }

    pub(crate) fn track_files(&self, files: &[DataFile]) {
        self.track(files.iter().map(|file| file.path.clone()));
    }

    /// Stops tracking all locations and returns them. They are not deleted unless they are tracked again.
    pub(crate) fn release(&self) -> Vec<String> {
        self.0.take()
    }

    /// Deletes all tracked files and waits for the deletions.
    pub(crate) async fn delete_all(&self) {
        delete_locations(self.0.storage.clone(), self.0.take()).await;
    }
}

impl TrackedFiles {
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.locations.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Drop for TrackedFiles {
    fn drop(&mut self) {
        let mut remote_locations = Vec::new();
        for location in self.take() {
            match self.storage.local_path(&location) {
                Some(path) => drop(std::fs::remove_file(path)),
                None => remote_locations.push(location),
            }
        }
        if !remote_locations.is_empty()
            && let Some(runtime) = self.runtime.take().or_else(|| Handle::try_current().ok())
        {
            let cleanup_guard = self.cleanup_guard.clone();
            runtime.spawn(
                delete_locations(self.storage.clone(), remote_locations).map(|()| drop(cleanup_guard)),
            );
        }
    }
}

/// Logs and ignores failures, so that the caller reports the error that caused the cleanup.
async fn delete_locations(storage: Storage, locations: Vec<String>) {
    let storage = &storage;
    let delete_file = |location: String| async move {
        if let Err(error) = storage.delete(&location).await {
            tracing::debug!(%error, "failed to delete an uncommitted file");
        }
    };
    futures::stream::iter(locations).for_each_concurrent(CONCURRENT_REQUESTS, delete_file).await;
}
