//! Simulates a proxy in front of a REST catalog that repeats one request and returns the response to the repeat.

use firn_catalog::TableName;
use firn_spec::{At, Commit, RefKind, SnapshotRef, Update};
use firn_writer::Error;

use super::cases::OperationCase;
use super::rest_server::{Request, RestServer, run_operation};
use super::test_case::{MemoryWarehouse, assert_state_after_concurrent_writer, run_concurrent_writer};
use crate::workload::{Operation, Outcome, describe_table, read_batch_numbers};

/// Table properties that shorten the waits between reloads.
pub(super) const SHORT_WAITS: &str = "'commit.status-check.min-wait-ms'='1'";

const STATUSES: [u16; 13] = [400, 401, 403, 404, 408, 409, 419, 422, 429, 500, 502, 503, 504];
/// No failed read, more than the client retries in one reload, and all reads.
const FAILED_READ_COUNTS: [usize; 3] = [0, 6, usize::MAX];

/// How the proxy repeats one request.
#[derive(Debug, Clone, Copy)]
pub(super) struct Repeat {
    /// The request's index, from 0.
    request_index: usize,
    /// Whether the first copy reaches the server.
    is_delivered: bool,
    /// Whether another writer commits, and expires every earlier snapshot, between the two copies.
    has_concurrent_writer: bool,
    /// The status of the repeat, which then does not reach the server. `None` delivers it.
    status: Option<u16>,
    /// How many of the following GET requests fail.
    failed_read_count: usize,
}

impl Repeat {
    /// Lists every repeat for an operation whose requests have the HTTP methods `methods`.
    pub(super) fn list_all(methods: &[String], allows_concurrent_writer: bool) -> Vec<Self> {
        let mut repeats = Vec::new();
        for (request_index, method) in methods.iter().enumerate() {
            let variants: &[(bool, bool)] = match method.as_str() {
                "GET" => &[(true, false)],
                _ if allows_concurrent_writer => {
                    &[(true, false), (true, true), (false, false), (false, true)]
                }
                _ => &[(true, false), (false, false)],
            };
            for &(is_delivered, has_concurrent_writer) in variants {
                for status in STATUSES.map(Some).into_iter().chain([None]) {
                    repeats.extend(FAILED_READ_COUNTS.map(|failed_read_count| Self {
                        request_index,
                        is_delivered,
                        has_concurrent_writer,
                        status,
                        failed_read_count,
                    }));
                }
            }
        }
        repeats
    }
}

/// Runs the case on a copy of `warehouse` and checks the table. Returns the outcome, and the method of each request.
pub(super) async fn run_case(
    warehouse: &MemoryWarehouse,
    case: &OperationCase,
    repeat: Option<Repeat>,
) -> (Outcome, Vec<String>) {
    let warehouse = warehouse.fork();
    let name = case.table_name();
    let backend = warehouse.connect_directly().await;
    let files_before = warehouse.list_files().await;
    let mut methods = Vec::new();
    let mut reads_to_fail = 0;
    let intercept = async |server: &RestServer, request: &Request| {
        let request_index = methods.len();
        methods.push(request.method.clone());
        if let Some(repeat) = repeat.filter(|repeat| repeat.request_index == request_index) {
            if repeat.is_delivered {
                server.handle_request(request).await;
            }
            if repeat.has_concurrent_writer {
                Box::pin(run_concurrent_writer(backend.clone(), name.clone())).await;
            }
            reads_to_fail = repeat.failed_read_count;
            return repeat.status;
        }
        if request.method == "GET" && reads_to_fail > 0 {
            reads_to_fail -= 1;
            return Some(503);
        }
        None
    };
    let result = run_operation(&backend, &name, &case.operation, intercept).await;

    let outcome = Outcome::from_result(&result);
    let actual = describe_table(&backend, &name).await;
    if repeat.is_some_and(|repeat| repeat.has_concurrent_writer) {
        assert_state_after_concurrent_writer(case, outcome, &actual);
    } else {
        case.assert_table_state(outcome, &actual);
        if outcome == Outcome::Failed {
            warehouse.assert_no_new_files(&files_before).await;
        }
    }
    if repeat.is_none_or(|repeat| repeat.is_delivered && repeat.failed_read_count == 0) {
        assert_ne!(outcome, Outcome::Unknown, "a reload shows the outcome: {:?}", result.err());
    }
    (outcome, methods)
}

/// Checks that a tag's rows remain readable if the tag is created on a snapshot that a running expiration has already
/// selected.
pub(super) async fn check_tag_created_during_expiry(warehouse: &MemoryWarehouse) {
    let warehouse = warehouse.fork();
    let backend = warehouse.connect_directly().await;
    let name = TableName::new(["default"], "t");
    let table = backend.load_table(&name).await.unwrap();
    let first_snapshot_id = table.metadata().snapshots()[0].snapshot_id;
    let create_tag = async |_: &RestServer, request: &Request| {
        if request.method == "POST" {
            let reference = SnapshotRef::new(RefKind::Tag, first_snapshot_id);
            let update = Update::SetSnapshotRef { ref_name: "late".into(), reference };
            table.commit(&Commit::new(table.metadata(), vec![update])).await.unwrap();
        }
        None
    };
    let result = run_operation(&backend, &name, &Operation::Expire(1), create_tag).await;
    let Err(Error::RefRemovedByExpiry { name: tag, metadata_file }) = result else {
        panic!("expected the loss of the tag to be reported, got {:?}", result.map(drop));
    };
    let version = backend.open_path(&metadata_file).await.unwrap();
    assert_eq!(read_batch_numbers(&version, At::Ref(tag)).await.unwrap(), [2, 3]);
}
