//! Reads a table through the library on a dedicated runtime, and detects panics and timeouts.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, mpsc};
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use firn_io::StoredTable;
use firn_reader::{Error, Scan, geo, variant};
use firn_spec::arrow::type_from_arrow;
use firn_spec::sql::{parse_filter, parse_terms};
use futures::TryStreamExt;
use tokio::runtime::Runtime;

use super::fixture::Fixture;
use super::test_case::ReadFailure;

/// A read of an intact table takes milliseconds.
pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(60);
const THREAD_NAME: &str = "corruption";

/// Panic counts by source location in a third-party decoder, whose panics the reader converts to errors. The empty
/// key counts all other panics.
static PANIC_COUNTS: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());

/// Static, because dropping a runtime would wait for a task that hangs.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let is_in_decoder = |location: &&std::panic::Location<'_>| {
            std::thread::current().name() == Some(THREAD_NAME)
                && ["parquet-", "arrow-", "bytes-"].iter().any(|name| location.file().contains(name))
        };
        let location = panic.location().filter(is_in_decoder).map(|location| location.to_string());
        if location.is_none() {
            default_hook(panic);
        }
        if std::thread::current().name() == Some(THREAD_NAME) {
            *PANIC_COUNTS.lock().unwrap().entry(location.unwrap_or_default()).or_default() += 1;
        }
    }));
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .thread_name(THREAD_NAME)
        .enable_all()
        .build()
        .unwrap()
});

pub(super) fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

pub(super) fn describe_caught_panics() -> String {
    let count: u64 = PANIC_COUNTS.lock().unwrap().values().sum();
    format!("{count} of those errors were panics of the parquet or arrow crate, which the reader caught")
}

/// Runs a full scan and the fixture's query. Each has a separate result, so that an error in one does not mask the
/// other.
pub(super) fn read(fixture: &Fixture) -> Vec<Result<RecordBatch, ReadFailure>> {
    let read_one = |query: Option<(&'static str, &'static str)>| {
        let storage = fixture.storage();
        let location = fixture.location.clone();
        let (sender, receiver) = mpsc::channel();
        RUNTIME.spawn(async move {
            let table = StoredTable::open(storage, &location).await;
            let _ = sender.send(async { scan_rows(&table?, query).await }.await);
        });
        match receiver.recv_timeout(READ_TIMEOUT) {
            _ if PANIC_COUNTS.lock().unwrap().remove("").is_some() => {
                Err(ReadFailure::Crash("Firn panicked".into()))
            }
            Ok(Err(Error::Interrupted(error))) => Err(ReadFailure::Crash(error.to_string())),
            Ok(result) => result.map_err(|error| ReadFailure::Error(error.to_string())),
            Err(error) => Err(ReadFailure::Crash(error.to_string())),
        }
    };
    [None, Some(fixture.query)].map(read_one).into()
}

async fn scan_rows(table: &StoredTable, query: Option<(&str, &str)>) -> Result<RecordBatch, Error> {
    let mut scan = Scan::new(table);
    if let Some((columns, filter)) = query {
        scan = scan.select(parse_terms(columns)?).filter(parse_filter(filter)?);
    }
    let plan = scan.plan().await?;
    let batches: Vec<_> = plan.stream().try_collect().await?;
    for batch in &batches {
        for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
            column.to_data().validate_full().expect("the reader returns valid arrays");
            // A scan does not decode these values, so decode them here. The decoders may return an error but must not
            // panic.
            match type_from_arrow(field)? {
                firn_spec::Type::Variant => drop(variant::to_json(column)),
                ty if ty.is_geo() => drop(geo::to_wkt(column)),
                _ => {}
            }
        }
    }
    Ok(concat_batches(&plan.schema(), &batches)?)
}
