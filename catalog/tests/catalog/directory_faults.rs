//! Directory commits with a concurrent writer or a lost response injected at each step of the protocol.

use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use firn_catalog::{Catalog, Error, Table};
use firn_io::Storage;
use firn_io::object_store::memory::InMemory;
use firn_io::object_store::path::Path;
use firn_io::object_store::{self as store, ObjectStore, Result};
use futures::future::BoxFuture;
use futures::stream::BoxStream;

use crate::support::*;

/// A fault around the put of `v2.metadata.json`, or of the version hint. A future is a concurrent operation.
enum InjectedFault {
    Before(BoxFuture<'static, ()>),
    After(BoxFuture<'static, ()>),
    BeforeHint(BoxFuture<'static, ()>),
    ResponseLost,
    RequestLost,
    /// The put is applied, the concurrent operation runs, and then the retry of the put is denied.
    RetryDeniedAfter(BoxFuture<'static, ()>),
}

struct FaultyStore {
    memory: Arc<InMemory>,
    fault: Mutex<Option<InjectedFault>>,
}

/// Loads version 1 of a table whose next commit encounters the fault. `build_fault` receives another writer's
/// handle.
async fn load_table_with_fault(build_fault: impl FnOnce(Table) -> InjectedFault) -> Table {
    let create_catalog = |store| {
        Catalog::directory_in(Storage::default().with_object_store("s3://lake", store), "s3://lake/w")
    };
    let memory = Arc::new(InMemory::new());
    let properties = [
        ("write.metadata.delete-after-commit.enabled", "true"),
        ("write.metadata.previous-versions-max", "1"),
    ];
    let fault =
        Mutex::new(Some(build_fault(create_events(&create_catalog(memory.clone()), &properties).await)));
    create_catalog(Arc::new(FaultyStore { memory, fault })).load_table(&build_events_name()).await.unwrap()
}

fn append_repeatedly(table: Table, count: usize) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        for _ in 0..count {
            commit_append(&table.reload().await.unwrap()).await.unwrap();
        }
    })
}

#[tokio::test]
async fn commit_that_reuses_a_deleted_version_number_conflicts() {
    let table = load_table_with_fault(|other| InjectedFault::Before(append_repeatedly(other, 4))).await;
    assert_fails!(commit_append(&table), Error::Conflict(_));
    assert_eq!(list_metadata_file_names(&table).await, ["v4.metadata.json", "v5.metadata.json"]);
}

#[tokio::test]
async fn commit_with_immediate_successors_succeeds() {
    let table = load_table_with_fault(|other| InjectedFault::After(append_repeatedly(other, 4))).await;
    commit_append(&table).await.unwrap();
    assert_eq!(table.reload().await.unwrap().metadata().snapshots().len(), 5);

    let table = load_table_with_fault(|other| InjectedFault::After(append_repeatedly(other, 1))).await;
    table.commit(&build_set_property_commit(&table, "k", "v")).await.unwrap();
    assert_eq!(table.reload().await.unwrap().metadata().properties()["k"], "v");
}

#[tokio::test]
async fn commit_succeeds_if_its_file_is_deleted_before_a_denied_retry() {
    let table =
        load_table_with_fault(|other| InjectedFault::RetryDeniedAfter(append_repeatedly(other, 4))).await;
    commit_append(&table).await.unwrap();
    assert_eq!(table.reload().await.unwrap().metadata().snapshots().len(), 5);
}

#[tokio::test]
async fn slow_writer_does_not_leave_a_stale_hint() {
    let table = commit_append(
        &load_table_with_fault(|other| InjectedFault::BeforeHint(append_repeatedly(other, 1))).await,
    )
    .await
    .unwrap();
    let hint = format!("{}/metadata/version-hint.text", table.metadata().location());
    assert_eq!(table.storage().read(&hint).await.unwrap(), "3");
}

#[tokio::test]
async fn commit_with_a_lost_response_is_verified_by_a_read() {
    let table = load_table_with_fault(|_| InjectedFault::ResponseLost).await;
    commit_append(&table).await.unwrap();
    assert_eq!(table.reload().await.unwrap().metadata().snapshots().len(), 1);
}

#[tokio::test]
async fn commit_with_a_lost_request_is_retried() {
    let table = commit_append(&load_table_with_fault(|_| InjectedFault::RequestLost).await).await.unwrap();
    assert_eq!(table.reload().await.unwrap().metadata().snapshots().len(), 1);
}

#[tokio::test]
async fn commit_does_not_restore_a_concurrently_dropped_table() {
    let drop_table = |other: Table| async move {
        Catalog::directory_in(other.storage().clone(), "s3://lake/w")
            .drop_table(&build_events_name(), true)
            .await
            .unwrap();
    };
    let table = load_table_with_fault(|other| InjectedFault::Before(Box::pin(drop_table(other)))).await;
    assert_fails!(table.commit(&build_set_property_commit(&table, "k", "v")), Error::Conflict(_));
    assert_fails!(table.reload(), Error::NoSuchTable { .. });
}

#[tokio::test]
async fn commit_does_not_replace_a_concurrently_recreated_table() {
    let recreate = |other: Table| async move {
        let catalog = Catalog::directory_in(other.storage().clone(), "s3://lake/w");
        catalog.drop_table(&build_events_name(), true).await.unwrap();
        create_events(&catalog, &[("owner", "new")]).await;
    };
    let table = load_table_with_fault(|other| InjectedFault::Before(Box::pin(recreate(other)))).await;
    assert_fails!(table.commit(&build_set_property_commit(&table, "k", "v")), Error::Conflict(_));
    assert_eq!(table.reload().await.unwrap().metadata().properties()["owner"], "new");
}

impl fmt::Debug for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("faulty store")
    }
}

impl fmt::Display for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[async_trait]
impl ObjectStore for FaultyStore {
    async fn put_opts(
        &self,
        path: &Path,
        payload: store::PutPayload,
        options: store::PutOptions,
    ) -> Result<store::PutResult> {
        let get_target_file = |fault: &InjectedFault| match fault {
            InjectedFault::BeforeHint(_) => firn_io::VERSION_HINT,
            _ => "v2.metadata.json",
        };
        let fault =
            self.fault.lock().unwrap().take_if(|fault| path.filename() == Some(get_target_file(fault)));
        let put = self.memory.put_opts(path, payload, options);
        let timed_out = Err(store::Error::Generic { store: "test", source: "timed out".into() });
        match fault {
            None => put.await,
            Some(
                InjectedFault::Before(concurrent_operation) | InjectedFault::BeforeHint(concurrent_operation),
            ) => {
                concurrent_operation.await;
                put.await
            }
            Some(InjectedFault::After(concurrent_operation)) => {
                let result = put.await;
                concurrent_operation.await;
                result
            }
            Some(InjectedFault::ResponseLost) => put.await.and(timed_out),
            Some(InjectedFault::RequestLost) => timed_out,
            Some(InjectedFault::RetryDeniedAfter(concurrent_operation)) => {
                put.await?;
                concurrent_operation.await;
                Err(store::Error::PermissionDenied { path: path.to_string(), source: "expired".into() })
            }
        }
    }

    async fn put_multipart_opts(
        &self,
        to: &Path,
        options: store::PutMultipartOptions,
    ) -> Result<Box<dyn store::MultipartUpload>> {
        self.memory.put_multipart_opts(to, options).await
    }

    async fn get_opts(&self, path: &Path, options: store::GetOptions) -> Result<store::GetResult> {
        self.memory.get_opts(path, options).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.memory.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<store::ObjectMeta>> {
        self.memory.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<store::ListResult> {
        self.memory.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: store::CopyOptions) -> Result<()> {
        self.memory.copy_opts(from, to, options).await
    }
}
