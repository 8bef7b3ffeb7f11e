//! An in-memory object store that injects a fault into one request.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;

/// The fault that is injected into a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FaultKind {
    /// The request has no effect and times out.
    RequestLost,
    /// The request has no effect and is denied.
    Denied,
    /// The request takes effect and times out.
    ResponseLost,
    /// The request takes effect, and the client's retry is denied.
    DeniedOnRetry,
    /// The request takes effect, and the client's retry fails because the object exists.
    ConflictOnRetry,
    /// The request times out, and takes effect after the operation has returned.
    Delayed,
    /// Another writer commits immediately before the request.
    ConcurrentCommit,
}

pub(super) struct FaultInjector {
    pub(super) fault: FaultKind,
    /// The zero-based index of the request that gets the fault.
    pub(super) request_index: usize,
    /// Whether all later requests time out.
    pub(super) is_outage: bool,
    pub(super) request_count: AtomicUsize,
    pub(super) deleted_paths: Mutex<Vec<Path>>,
    /// The concurrent writer's operations for `ConcurrentCommit`, or the postponed request for `Delayed`.
    pub(super) pending: Mutex<Option<BoxFuture<'static, ()>>>,
}

impl FaultInjector {
    async fn intercept<T: 'static>(
        self: Arc<Self>,
        request: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let timed_out = || Err(Error::Generic { store: "faulty", source: "timed out".into() });
        let denied = || Err(Error::PermissionDenied { path: "faulty".into(), source: "expired".into() });
        let index = self.request_count.fetch_add(1, Ordering::Relaxed);
        if index != self.request_index {
            return if index > self.request_index && self.is_outage { timed_out() } else { request.await };
        }
        if matches!(
            self.fault,
            FaultKind::ResponseLost | FaultKind::DeniedOnRetry | FaultKind::ConflictOnRetry
        ) {
            drop(request.await);
        } else if self.fault == FaultKind::Delayed {
            *self.pending.lock().unwrap() = Some(request.map(drop).boxed());
        } else if self.fault == FaultKind::ConcurrentCommit {
            self.run_pending().await;
            return request.await;
        }
        match self.fault {
            FaultKind::Denied | FaultKind::DeniedOnRetry => denied(),
            FaultKind::ConflictOnRetry => {
                Err(Error::AlreadyExists { path: "faulty".into(), source: "exists".into() })
            }
            _ => timed_out(),
        }
    }

    pub(super) async fn run_pending(&self) {
        let pending = self.pending.lock().unwrap().take();
        if let Some(pending) = pending {
            pending.await;
        }
    }
}

pub(super) struct FaultyStore<T> {
    pub(super) inner: Arc<T>,
    pub(super) injector: Arc<FaultInjector>,
}

impl<T> FaultyStore<T> {
    fn send<R: Send + 'static, F: Future<Output = Result<R>> + Send + 'static>(
        &self,
        request: impl FnOnce(Arc<T>) -> F,
    ) -> BoxFuture<'static, Result<R>> {
        self.injector.clone().intercept(request(self.inner.clone())).boxed()
    }
}

impl<T> fmt::Debug for FaultyStore<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("faulty")
    }
}

impl<T> fmt::Display for FaultyStore<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[async_trait]
impl ObjectStore for FaultyStore<InMemory> {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let path = path.clone();
        self.send(|store| async move { store.put_opts(&path, payload, options).await }).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let path = path.clone();
        let upload = self.send(|store| async move { store.put_multipart_opts(&path, options).await }).await?;
        Ok(Box::new(FaultyStore {
            inner: Arc::new(SharedUpload::new(upload)),
            injector: self.injector.clone(),
        }))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let path = path.clone();
        self.send(|store| async move { store.get_opts(&path, options).await }).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let faulty_store = Self { inner: self.inner.clone(), injector: self.injector.clone() };
        let delete = move |path: Path| {
            faulty_store.injector.deleted_paths.lock().unwrap().push(path.clone());
            faulty_store.send(|store| async move { store.delete(&path).await.map(|()| path) })
        };
        paths.and_then(delete).boxed()
    }

    /// Lists in reverse order, because `ObjectStore` guarantees no order.
    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let prefix = prefix.cloned();
        let objects =
            self.send(|store| async move { store.list(prefix.as_ref()).try_collect::<Vec<_>>().await });
        objects.map_ok(|objects| stream::iter(objects.into_iter().rev().map(Ok))).try_flatten_stream().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let prefix = prefix.cloned();
        self.send(|store| async move { store.list_with_delimiter(prefix.as_ref()).await }).await
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("Firn copies no object")
    }
}

type SharedUpload = futures::lock::Mutex<Box<dyn MultipartUpload>>;

#[async_trait]
impl MultipartUpload for FaultyStore<SharedUpload> {
    fn put_part(&mut self, payload: PutPayload) -> UploadPart {
        let part = self.inner.try_lock().unwrap().put_part(payload);
        self.send(|_| part)
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.send(|parts| async move { parts.lock().await.complete().await }).await
    }

    async fn abort(&mut self) -> Result<()> {
        self.send(|parts| async move { parts.lock().await.abort().await }).await
    }
}
