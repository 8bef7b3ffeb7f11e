//! Runs one operation with one injected fault on a copy of the table.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use firn_catalog::{Catalog, CatalogConfig, Storage, TableName};
use futures::{FutureExt, TryStreamExt};
use object_store::ObjectStore;
use object_store::memory::InMemory;
use object_store::path::Path;
use tempfile::TempDir;

use super::cases::{OperationCase, prepare_table};
use super::faulty_store::{FaultInjector, FaultKind, FaultyStore};
use crate::workload::{Operation, Outcome, describe_table, is_concurrency_error};

const WAREHOUSE_URL: &str = "memory://lake";
const DATABASE_FILE: &str = "catalog.db";
/// The batches that the concurrent writer appends, formatted as the end of a list in `describe_table`.
const CONCURRENT_BATCHES: &str = ", 90, 91]";

/// An in-memory warehouse and, for a SQL catalog, its SQLite database.
pub(super) struct MemoryWarehouse {
    memory: Arc<InMemory>,
    database: Option<TempDir>,
    /// Whether old metadata files are deleted after each commit, so that a writer may be unable to determine its
    /// commit status.
    pub(super) deletes_old_metadata: bool,
}

impl MemoryWarehouse {
    pub(super) async fn new(is_sql: bool, properties: &str) -> Self {
        let database = is_sql.then(|| TempDir::new().unwrap());
        let warehouse = Self {
            memory: Arc::default(),
            database,
            deletes_old_metadata: properties.contains("delete-after-commit"),
        };
        prepare_table(
            &warehouse.connect(warehouse.memory.clone()).await,
            &TableName::new(["default"], "t"),
            properties,
        )
        .await;
        warehouse
    }

    pub(super) fn fork(&self) -> Self {
        let copy_database = |source: &TempDir| {
            let destination = TempDir::new().unwrap();
            std::fs::copy(source.path().join(DATABASE_FILE), destination.path().join(DATABASE_FILE)).unwrap();
            destination
        };
        Self {
            memory: Arc::new(self.memory.fork()),
            database: self.database.as_ref().map(copy_database),
            ..*self
        }
    }

    async fn connect(&self, store: Arc<dyn ObjectStore>) -> Catalog {
        let uri = |directory: &TempDir| {
            CatalogConfig::new(&format!("sqlite:///{}/{DATABASE_FILE}", directory.path().display()))
        };
        let config = self.database.as_ref().map(uri).unwrap_or_default().with("warehouse", WAREHOUSE_URL);
        Catalog::connect_with(Storage::default().with_object_store(WAREHOUSE_URL, store), &config)
            .await
            .unwrap()
    }

    /// Connects to the catalog without fault injection.
    pub(super) async fn connect_directly(&self) -> Catalog {
        self.connect(self.memory.clone()).await
    }

    pub(super) async fn list_files(&self) -> BTreeSet<Path> {
        let mut files: BTreeSet<_> =
            self.memory.list(None).map_ok(|file| file.location).try_collect().await.unwrap();
        files.retain(|file| !is_probe(file));
        files
    }

    /// Runs `case` with `fault` injected and checks the table. Returns the outcome and the number of requests.
    pub(super) async fn run_case(
        &self,
        case: &OperationCase,
        fault: FaultKind,
        request_index: usize,
        is_outage: bool,
    ) -> (Outcome, usize) {
        let warehouse = self.fork();
        let name = case.table_name();
        let files_before = warehouse.list_files().await;
        let pending = match fault {
            FaultKind::ConcurrentCommit => {
                Some(run_concurrent_writer(warehouse.connect_directly().await, name.clone()).boxed())
            }
            _ => None,
        };
        let injector = Arc::new(FaultInjector {
            fault,
            request_index,
            is_outage,
            request_count: Default::default(),
            deleted_paths: Mutex::default(),
            pending: Mutex::new(pending),
        });
        let faulty_catalog = warehouse
            .connect(Arc::new(FaultyStore { inner: warehouse.memory.clone(), injector: injector.clone() }))
            .await;

        let result = case.operation.run(&faulty_catalog, &name, || ()).await;
        let outcome = Outcome::from_result(&result);
        let request_count = injector.request_count.load(Ordering::Relaxed);
        let error = result.err().map(|error| error.to_string()).unwrap_or_default();
        injector.run_pending().await;
        let actual = describe_table(&warehouse.connect_directly().await, &name).await;

        if outcome == Outcome::Unknown {
            let deleted = injector.deleted_paths.lock().unwrap();
            let is_metadata_file =
                |file: &Path| file.as_ref().ends_with(".json") || file.as_ref().ends_with(".text");
            // DROP TABLE commits by deleting metadata files, and an attempt that conflicted deletes the files that it
            // wrote.
            let must_be_retained = |file: &Path| match (&case.operation, fault) {
                (Operation::Drop, _) => !is_metadata_file(file),
                (_, FaultKind::ConcurrentCommit) => files_before.contains(file),
                _ => !is_probe(file),
            };
            assert_eq!(deleted.iter().find(|file| must_be_retained(file)), None, "deleted after: {error}");
        }
        if fault == FaultKind::ConcurrentCommit {
            warehouse.check_concurrent_commit(case, outcome, &error, &actual);
            return (outcome, request_count);
        }
        case.assert_table_state(outcome, &actual);
        if outcome == Outcome::Failed && !is_outage && fault != FaultKind::Delayed {
            warehouse.assert_no_new_files(&files_before).await;
        }
        if actual != case.state_after {
            case.operation.run(&warehouse.connect_directly().await, &name, || ()).await.unwrap();
            assert_eq!(
                describe_table(&warehouse.connect_directly().await, &name).await,
                case.state_after,
                "after a retry"
            );
        }
        (outcome, request_count)
    }

    /// Polls for up to 5 seconds, because a dropped transaction deletes its files in the background.
    pub(super) async fn assert_no_new_files(&self, files_before: &BTreeSet<Path>) {
        for _ in 0..1000 {
            if self.list_files().await.is_subset(files_before) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        panic!("a failed change left {:?}", self.list_files().await.difference(files_before));
    }

    fn check_concurrent_commit(&self, case: &OperationCase, outcome: Outcome, error: &str, actual: &str) {
        let is_append = matches!(case.operation, Operation::Append(_) | Operation::AppendLarge(_));
        let is_allowed = match outcome {
            Outcome::Succeeded => error.is_empty(),
            Outcome::Failed => !is_append && is_concurrency_error(error),
            Outcome::Unknown => self.deletes_old_metadata,
        };
        assert!(is_allowed, "another writer's commit caused: {error}");
        assert_state_after_concurrent_writer(case, outcome, actual);
    }
}

/// Like `assert_table_state`, but requires the concurrent writer's rows on `main`. Ignores the snapshot count, which
/// its expiration changes, and its rows, which may also be in a new branch or tag.
pub(super) fn assert_state_after_concurrent_writer(case: &OperationCase, outcome: Outcome, actual: &str) {
    let main = actual.split_once("main").and_then(|(_, rest)| rest.split_inclusive(']').next());
    assert!(
        main.is_some_and(|main| main.ends_with(CONCURRENT_BATCHES)),
        "the other writer's rows are lost: {actual}"
    );
    let normalize = |text: &str| {
        let parts = text.replace(CONCURRENT_BATCHES, "]");
        parts.split(", ").filter(|part| !part.ends_with("snapshots")).collect::<Vec<_>>().join(", ")
    };
    let case = OperationCase {
        operation: case.operation.clone(),
        state_before: normalize(&case.state_before),
        state_after: normalize(&case.state_after),
    };
    case.assert_table_state(outcome, &normalize(actual));
}

/// Appends, changes the schema, compacts, and expires every unreferenced snapshot.
pub(super) async fn run_concurrent_writer(catalog: Catalog, name: TableName) {
    use Operation::*;

    for operation in [Append(90), Alter("ALTER COLUMN batch COMMENT 'theirs'".into()), Compact, Expire(1)] {
        operation.run(&catalog, &name, || ()).await.unwrap();
    }
}

/// Whether `file` is the probe for conditional write support, which is not a table file.
fn is_probe(file: &Path) -> bool {
    file.as_ref().contains(".probe-")
}
