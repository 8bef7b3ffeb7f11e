//! Fault injection. Each request of each write operation fails in turn, before or after it takes effect. Each request
//! to a REST catalog is also repeated, with each status for the repeat and with failing reloads.
//!
//! Every operation must be atomic. After success the table has the new state. After a definite failure it has the old
//! state and no additional files. After an unknown outcome it has either state, and no file was deleted.

mod cases;
mod faulty_store;
mod repeats;
mod rest_server;
mod tcp_proxy;
mod test_case;

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;

use self::faulty_store::FaultKind;
use self::repeats::{Repeat, SHORT_WAITS};
use self::test_case::MemoryWarehouse;
use crate::environment::{Backend, TestEnvironment, block_on};
use crate::workload::{DELETE_MODES, Operation, Outcome};

/// Each fault, and whether an outage of the store follows it.
const FAULTS: [(FaultKind, bool); 12] = [
    (FaultKind::RequestLost, false),
    (FaultKind::RequestLost, true),
    (FaultKind::Denied, false),
    (FaultKind::ResponseLost, false),
    (FaultKind::ResponseLost, true),
    (FaultKind::DeniedOnRetry, false),
    (FaultKind::DeniedOnRetry, true),
    (FaultKind::ConflictOnRetry, false),
    (FaultKind::ConflictOnRetry, true),
    (FaultKind::Delayed, false),
    (FaultKind::Delayed, true),
    (FaultKind::ConcurrentCommit, false),
];
const FORMAT_V1: &str = "'format-version'='1'";
const DELETE_OLD_METADATA: &str =
    "'write.metadata.delete-after-commit.enabled'='true', 'write.metadata.previous-versions-max'='1'";

/// Options of `soak faults`.
#[derive(Debug, clap::Args)]
pub struct Options {
    /// Inject a random sample of one in this many faults
    #[arg(long, default_value_t = 1)]
    pub one_in: usize,
    /// Drop connections to this catalog server instead of failing object store requests
    #[arg(long, value_parser = ["postgres", "rest"])]
    pub server: Option<String>,
    /// Run only the object store faults, or only the repeated REST requests
    #[arg(long, value_parser = ["store", "repeats"], conflicts_with = "server")]
    pub only: Option<String>,
}

/// Injects the faults and returns a summary of the outcomes.
///
/// # Panics
/// If a check fails.
pub fn run(seed: u64, options: &Options) -> String {
    let mut runner = FaultRunner {
        seed,
        rng: fastrand::Rng::with_seed(seed),
        one_in: options.one_in,
        outcome_counts: BTreeMap::new(),
        failures: Vec::new(),
    };
    match options.server.as_deref() {
        None => {
            if options.only.as_deref() != Some("repeats") {
                block_on(runner.inject_store_faults());
            }
            if options.only.as_deref() != Some("store") {
                block_on(runner.repeat_rest_requests());
            }
        }
        Some("rest") => block_on(runner.drop_server_connections(Backend::Rest)),
        Some(_) => block_on(runner.drop_server_connections(Backend::Postgres)),
    }
    assert!(runner.failures.is_empty(), "seed {seed}:\n{}", runner.failures.join("\n"));
    let count = |outcome| runner.outcome_counts.get(&outcome).copied().unwrap_or(0);
    let [succeeded, failed, unknown] = [Outcome::Succeeded, Outcome::Failed, Outcome::Unknown].map(count);
    assert!(succeeded + failed + unknown > 0, "no fault was injected");
    format!(
        "faults: {} injected; {succeeded} operations succeeded, {failed} failed, {unknown} had an unknown outcome",
        succeeded + failed + unknown
    )
}

struct FaultRunner {
    seed: u64,
    rng: fastrand::Rng,
    one_in: usize,
    outcome_counts: BTreeMap<Outcome, usize>,
    /// The description of each case that panicked.
    failures: Vec<String>,
}

impl FaultRunner {
    async fn inject_store_faults(&mut self) {
        let deleting_properties = format!("{}, {DELETE_OLD_METADATA}", DELETE_MODES[2]);
        let tables = DELETE_MODES
            .into_iter()
            .chain([FORMAT_V1, &deleting_properties])
            .map(|properties| (false, properties));
        for (is_sql, properties) in tables.chain([(true, DELETE_MODES[1]), (true, &deleting_properties)]) {
            let warehouse = MemoryWarehouse::new(is_sql, properties).await;
            for case in cases::list_all(properties) {
                let description =
                    format!("{:?} on a table with {properties}, SQL catalog {is_sql}", case.operation);
                // Sample the operations too, so that a short run need not count the requests of every operation.
                let case_sampling_interval = self.one_in.isqrt();
                if self.rng.usize(..case_sampling_interval) > 0 {
                    continue;
                }
                let (outcome, request_count) = self
                    .run_required(
                        &description,
                        warehouse.run_case(&case, FaultKind::RequestLost, usize::MAX, false),
                    )
                    .await;
                assert_eq!(outcome, Outcome::Succeeded, "{description}");
                let has_concurrent_writer = case.allows_concurrent_writer();
                for (fault, is_outage) in FAULTS
                    .into_iter()
                    .filter(|(fault, _)| has_concurrent_writer || *fault != FaultKind::ConcurrentCommit)
                {
                    for request_index in 0..request_count {
                        let description = format!(
                            "{description}: request {request_index} has fault {fault:?}, outage {is_outage}"
                        );
                        self.run_sampled(
                            self.one_in / case_sampling_interval,
                            &description,
                            warehouse.run_case(&case, fault, request_index, is_outage),
                        )
                        .await;
                    }
                }
            }
        }
    }

    /// Version 1 is included because its snapshots have no sequence numbers to identify a lost commit by.
    async fn repeat_rest_requests(&mut self) {
        for format in [DELETE_MODES[2], FORMAT_V1] {
            let properties = format!("{format}, {SHORT_WAITS}");
            let warehouse = MemoryWarehouse::new(true, &properties).await;
            Box::pin(repeats::check_tag_created_during_expiry(&warehouse)).await;
            let mut cases = cases::list_all(&properties);
            cases.retain(|case| !matches!(case.operation, Operation::AppendLarge(_)));
            for case in cases {
                let description = format!("{:?} in a REST catalog, on a table with {format}", case.operation);
                let (outcome, methods) =
                    self.run_required(&description, repeats::run_case(&warehouse, &case, None)).await;
                assert_eq!(outcome, Outcome::Succeeded, "{description}");
                for repeat in Repeat::list_all(&methods, case.allows_concurrent_writer()) {
                    let test = repeats::run_case(&warehouse, &case, Some(repeat));
                    self.run_sampled(self.one_in, &format!("{description}: {repeat:?}"), test).await;
                }
            }
        }
    }

    async fn drop_server_connections(&mut self, backend: Backend) {
        for case in cases::list_all(DELETE_MODES[1])
            .iter()
            .filter(|case| !matches!(case.operation, Operation::AppendLarge(_)))
        {
            let description = format!("{:?} in {backend:?}", case.operation);
            let run_case = async |message_index| {
                tcp_proxy::run_case(&TestEnvironment::new(backend), DELETE_MODES[1], case, message_index)
                    .await
            };
            let (outcome, message_count) = self.run_required(&description, run_case(usize::MAX)).await;
            assert_eq!(outcome, Outcome::Succeeded, "{description}");
            for message_index in 0..message_count {
                self.run_sampled(
                    self.one_in,
                    &format!("{description}: connection dropped at message {message_index}"),
                    run_case(message_index),
                )
                .await;
            }
        }
    }

    /// Runs `test` with probability `1 / one_in`, and records its outcome or its panic.
    async fn run_sampled<T>(
        &mut self,
        one_in: usize,
        description: &str,
        test: impl Future<Output = (Outcome, T)>,
    ) {
        if self.rng.usize(..one_in) > 0 {
            return;
        }
        match AssertUnwindSafe(Box::pin(test)).catch_unwind().await {
            Ok((outcome, _)) => *self.outcome_counts.entry(outcome).or_default() += 1,
            Err(_) => self.failures.push(description.into()),
        }
    }

    /// Runs `test`. If it panics, panics again with the seed and `description`.
    async fn run_required<T>(&self, description: &str, test: impl Future<Output = T>) -> T {
        let outcome = AssertUnwindSafe(Box::pin(test)).catch_unwind().await;
        outcome.unwrap_or_else(|_| panic!("seed {}: {description}", self.seed))
    }
}
