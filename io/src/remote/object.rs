//! Requests for one object, or for the objects under one prefix.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use firn_spec::Uuid;
use futures::TryStreamExt;
use futures::future::{ready, try_join_all};
use object_store::path::Path;
use object_store::{GetOptions, GetRange, ObjectStore, ObjectStoreExt, PutMode, PutPayload};
use tokio::sync::{OnceCell, Semaphore};

use super::coalesce::{coalesce_ranges, slice_range};
use crate::error::ignore_not_found;
use crate::location::{join, relative_to};
use crate::redact::convert_store_error;
use crate::{DirectoryListing, Error, FileInfo, Result};

/// Enough to keep several cores busy with small files, at an object store's latency.
const MAX_CONCURRENT_READS: u64 = 512;
const MAX_CONDITIONAL_PUT_ATTEMPTS: u32 = 5;

/// A bucket or container, with its concurrency limit and the result of probing it for conditional puts.
pub(super) struct Bucket {
    /// The location that its paths are relative to.
    pub(super) root: String,
    store: Arc<dyn ObjectStore>,
    read_permits: Semaphore,
    supports_conditional_put: OnceCell<bool>,
}

impl Bucket {
    pub(super) fn new(root: &str, store: Arc<dyn ObjectStore>) -> Arc<Self> {
        let root = root.trim_end_matches('/').into();
        Arc::new(Self {
            root,
            store,
            read_permits: Semaphore::new(compute_read_concurrency()),
            supports_conditional_put: OnceCell::new(),
        })
    }

    pub(super) fn get_object(self: &Arc<Self>, key: &str) -> Result<RemoteObject> {
        // `Path::from` would escape `%` and `#` a second time.
        let path = Path::parse(key).map_err(|error| Error::InvalidLocation {
            location: join(&self.root, key),
            reason: error.to_string(),
        })?;
        Ok(RemoteObject { bucket: self.clone(), path })
    }
}

/// Each read in flight uses a socket, and the limit on file descriptors may be as low as 256.
fn compute_read_concurrency() -> usize {
    #[cfg(unix)]
    let descriptor_limit = rlimit::Resource::NOFILE.get_soft().unwrap_or(256);
    #[cfg(not(unix))]
    let descriptor_limit = u64::MAX;
    (descriptor_limit / 2).clamp(1, MAX_CONCURRENT_READS) as usize
}

/// A path in a bucket: an object, or a prefix to list.
pub(crate) struct RemoteObject {
    bucket: Arc<Bucket>,
    pub(super) path: Path,
}

impl RemoteObject {
    pub(super) fn store(&self) -> &Arc<dyn ObjectStore> {
        &self.bucket.store
    }

    fn location(&self) -> String {
        join(&self.bucket.root, self.path.as_ref())
    }

    pub(super) fn error_converter(&self, action: &'static str) -> impl Fn(object_store::Error) -> Error {
        move |error| convert_store_error(action, &self.location(), &error)
    }

    /// Returns the bytes in `range`, and the size of the entire object.
    async fn get_range(&self, range: Option<GetRange>) -> object_store::Result<(Bytes, u64)> {
        let _permit = self.bucket.read_permits.acquire().await;
        let response = self.store().get_opts(&self.path, GetOptions::new().with_range(range)).await?;
        let size = response.meta.size;
        Ok((response.bytes().await?, size))
    }

    pub(crate) async fn read(&self) -> Result<Bytes> {
        Ok(self.get_range(None).await.map_err(self.error_converter("read"))?.0)
    }

    pub(crate) async fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let requests = coalesce_ranges(ranges);
        let responses = try_join_all(requests.iter().map(|range| self.read_range(range.clone()))).await?;
        Ok(ranges.iter().map(|range| slice_range(range, &requests, &responses)).collect())
    }

    async fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        match self.get_range(Some(range.clone().into())).await.map_err(self.error_converter("read")) {
            Ok((bytes, _)) => Ok(bytes),
            Err(Error::Failed { .. }) if self.size().await.is_ok_and(|size| size <= range.start) => {
                Err(Error::out_of_range(self.location(), &range))
            }
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn read_tail(&self, size_hint: Option<u64>, length: u64) -> Result<(Bytes, u64)> {
        let tail_range = |size: u64| size.saturating_sub(length)..size;
        let mut response = self.get_range(Some(GetRange::Suffix(length))).await;
        // Azure does not support suffix ranges, so the range is computed from the size hint.
        if let (Err(object_store::Error::NotSupported { .. }), Some(hint)) = (&response, size_hint) {
            response = self.get_range(Some(tail_range(hint).into())).await;
            if let Some(&(_, size)) = response.as_ref().ok().filter(|(_, size)| *size != hint) {
                return Ok((self.read_range(tail_range(size)).await?, size));
            }
        }
        match response.map_err(self.error_converter("read")) {
            Err(Error::Failed { .. }) => {
                let size = self.size().await?;
                Ok((self.read_range(tail_range(size)).await?, size))
            }
            other => other,
        }
    }

    pub(crate) async fn size(&self) -> Result<u64> {
        let _permit = self.bucket.read_permits.acquire().await;
        Ok(self.store().head(&self.path).await.map_err(self.error_converter("read"))?.size)
    }

    pub(crate) async fn put(&self, payload: impl Into<PutPayload>) -> Result<()> {
        self.store().put(&self.path, payload.into()).await.map(drop).map_err(self.error_converter("write"))
    }

    /// Returns false if an object with different contents exists.
    pub(crate) async fn put_if_absent(&self, bytes: Bytes) -> Result<bool> {
        if !*self.bucket.supports_conditional_put.get_or_try_init(|| self.probe_conditional_put()).await? {
            return Err(Error::NoConditionalPut(self.bucket.root.clone()));
        }
        let build_write_error =
            |reason: String| Error::Failed { action: "write", location: self.location(), reason };
        for attempt in 1..=MAX_CONDITIONAL_PUT_ATTEMPTS {
            match self.send_conditional_put(bytes.clone()).await {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(error @ (Error::Failed { .. } | Error::Denied { .. })) => return Err(error),
                // The probe succeeded, so this may be the response to a retry of a write that was applied. `Failed`
                // says that the outcome is unknown.
                Err(error) => return Err(build_write_error(error.to_string())),
            }
            // The precondition may have failed because of a retry of this write, or a concurrent write that is
            // incomplete.
            match ignore_not_found(self.read().await).map_err(|error| build_write_error(error.to_string()))? {
                Some(stored) => return Ok(stored == bytes),
                None => tokio::time::sleep(Duration::from_millis(50) * attempt).await,
            }
        }
        Err(build_write_error(
            "the conditional put reports that the object exists, but a read does not find it".into(),
        ))
    }

    /// Sends one conditional put. Returns false if its precondition failed.
    async fn send_conditional_put(&self, bytes: Bytes) -> Result<bool> {
        use object_store::Error as StoreError;
        match self.store().put_opts(&self.path, bytes.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(StoreError::AlreadyExists { .. } | StoreError::Precondition { .. }) => Ok(false),
            Err(error)
                if matches!(error, StoreError::NotImplemented { .. })
                    || error.to_string().contains("501 Not Implemented") =>
            {
                Err(Error::NoConditionalPut(self.bucket.root.clone()))
            }
            Err(error) => Err(self.error_converter("write")(error)),
        }
    }

    /// Whether the store enforces conditional puts. Some accept the precondition and ignore it, so it is tested on a
    /// temporary object.
    async fn probe_conditional_put(&self) -> Result<bool> {
        let probe = self.bucket.get_object(&format!("{}.probe-{}", self.path, Uuid::new_v4()))?;
        probe.put(Bytes::from_static(b"first")).await?;
        let replaced = probe.send_conditional_put(Bytes::from_static(b"second")).await;
        if let Err(error) = probe.delete().await {
            tracing::debug!(%error, "cannot delete the conditional put probe");
        }
        Ok(!replaced?)
    }

    pub(crate) async fn delete(&self) -> Result<()> {
        self.store().delete(&self.path).await.map_err(self.error_converter("delete"))
    }

    pub(super) fn get_relative_path<'a>(&self, path: &'a Path) -> &'a str {
        relative_to(path.as_ref(), self.path.as_ref()).unwrap_or(path.as_ref())
    }

    pub(crate) async fn list(&self, location_prefix: &str) -> Result<Vec<FileInfo>> {
        let files = self.store().list(Some(&self.path)).map_ok(|object| FileInfo {
            location: join(location_prefix, self.get_relative_path(&object.location)),
            size: object.size,
            modified_ms: object.last_modified.timestamp_millis(),
        });
        files
            .try_filter(|file| ready(!file.location.ends_with('/')))
            .try_collect()
            .await
            .map_err(self.error_converter("list"))
    }

    pub(crate) async fn list_directory(&self) -> Result<Option<DirectoryListing>> {
        let result =
            self.store().list_with_delimiter(Some(&self.path)).await.map_err(self.error_converter("list"))?;
        // Hadoop marks a directory with an object of the directory's own name.
        let files = result
            .objects
            .iter()
            .map(|object| self.get_relative_path(&object.location))
            .filter(|name| !name.is_empty());
        let listing = DirectoryListing {
            directories: result
                .common_prefixes
                .iter()
                .map(|prefix| self.get_relative_path(prefix).into())
                .collect(),
            files: files.map(Into::into).collect(),
        };
        let exists = !result.objects.is_empty() || !result.common_prefixes.is_empty();
        Ok(exists.then_some(listing))
    }
}
