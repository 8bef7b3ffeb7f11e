//! Model-based testing: random changes are applied to a table and to an in-memory model, which must agree after each.
//!
//! | Modules | Contents |
//! |---|---|
//! | `schema`, `value`, `filter`, `partition`, `table` | The model, which uses no Firn code |
//! | `generator`, `steps` | Random fields, values and changes, which use no Firn code either |
//! | `system_under_test`, `equality_deletes`, `decode` | Access to the real table |
//! | `scenario`, `delayed_commit`, `compare`, `query` | The checks |

mod compare;
mod decode;
mod delayed_commit;
mod equality_deletes;
mod filter;
mod generator;
mod partition;
mod query;
mod scenario;
mod schema;
mod steps;
mod system_under_test;
mod table;
mod value;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::panic::AssertUnwindSafe;

use futures::FutureExt;

/// The number of steps that are applied to one table.
const STEPS_PER_SCENARIO: u64 = 50;

/// An error is a mismatch with the model, or a Firn error that the model did not expect.
type CheckResult<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Options of `soak model`.
#[derive(Debug, clap::Args)]
pub struct Options {
    /// Number of changes. Every 50 changes start a new table with the next seed
    #[arg(long, default_value_t = 100_000)]
    pub steps: u64,
    /// Stop after this many tables have failed
    #[arg(long, default_value_t = 1)]
    pub failures: u64,
}

/// Runs the scenarios and returns a summary of their coverage.
///
/// # Panics
/// If Firn and the model disagree. The seed and the statements that reproduce the failure are printed first.
pub fn run(seed: u64, options: &Options) -> String {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut statistics = Statistics::default();
    let mut failure_count = 0;
    for (seed, start) in (seed..).zip((0..options.steps).step_by(STEPS_PER_SCENARIO as usize)) {
        let step_count = STEPS_PER_SCENARIO.min(options.steps - start);
        let mut log = Vec::new();
        let scenario =
            AssertUnwindSafe(scenario::run(seed, step_count, &mut statistics, &mut log)).catch_unwind();
        let Err(failure) = runtime.block_on(scenario).unwrap_or_else(|_| Err("a panic".into())) else {
            continue;
        };
        for statement in &log {
            eprintln!("{statement};");
        }
        eprintln!("FAILED at step {}: {failure}", statistics.step_count);
        eprintln!("To reproduce: soak model --seed {seed} --steps {step_count}\n");
        failure_count += 1;
        if failure_count >= options.failures {
            break;
        }
    }
    assert!(failure_count == 0, "Firn and the model disagree on {failure_count} of the tables; {statistics}");
    statistics.to_string()
}

#[derive(Default)]
struct Statistics {
    step_count: u64,
    step_counts: BTreeMap<&'static str, u64>,
    rejected_count: u64,
    snapshot_count: usize,
    pruning_filter_count: u64,
}

impl Display for Statistics {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { step_count, rejected_count, snapshot_count, pruning_filter_count, .. } = self;
        let step_counts =
            schema::join(self.step_counts.iter().map(|(name, count)| format!("{name} {count}")), ", ");
        write!(f, "model: {step_count} steps ({step_counts}; correctly rejected {rejected_count}), ")?;
        write!(f, "{snapshot_count} snapshots compared, {pruning_filter_count} filters that pruned")
    }
}
