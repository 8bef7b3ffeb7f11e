//! Runs the randomized test suites at full size. Each prints a summary or panics on a failure.

use std::time::Instant;

use clap::{CommandFactory, Parser, Subcommand};
use firn_soak::{contention, corruption, crashes, faults, model};

/// The allocator that `firn` uses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Randomized tests that Firn returns no incorrect row and loses no commit.
#[derive(Parser)]
#[command(name = "soak", after_help = "Example: cargo run --release -p firn-soak -- --seed 7")]
struct Arguments {
    /// Seed of the random number generator [default: a random seed, which is printed]
    #[arg(long, global = true)]
    seed: Option<u64>,
    /// Without a subcommand, every suite runs at full size
    #[command(subcommand)]
    suite: Option<Suite>,
}

#[derive(Subcommand)]
enum Suite {
    /// Apply random changes to tables and to an in-memory model, and compare the two
    Model(model::Options),
    /// Fail each request of each write operation in turn
    Faults(faults::Options),
    /// Kill writers, interrupt them, and fill their disk
    Crashes(crashes::Options),
    /// Run concurrent writer processes on one table
    Contention(contention::Options),
    /// Truncate and flip bits in every kind of file, and exceed each limit
    Damage(corruption::Options),
    #[command(hide = true)]
    Child { args: Vec<String> },
}

impl Suite {
    fn run(self, seed: u64) -> String {
        match self {
            Self::Model(options) => model::run(seed, &options),
            Self::Faults(options) => faults::run(seed, &options),
            Self::Crashes(options) => crashes::run(seed, &options),
            Self::Contention(options) => contention::run(seed, &options),
            Self::Damage(options) => corruption::run(seed, &options),
            Self::Child { .. } => String::new(),
        }
    }
}

fn main() {
    let arguments = Arguments::parse();
    if let Some(Suite::Child { args }) = &arguments.suite {
        return crashes::run_worker(args);
    }
    let seed = arguments.seed.unwrap_or_else(|| fastrand::u64(..1_000_000_000));
    let suites = arguments.suite.map_or_else(list_all_suites, |suite| vec![suite]);
    println!("seed {seed}");
    for suite in suites {
        let start = Instant::now();
        let summary = suite.run(seed);
        println!("{summary} ({} s)", start.elapsed().as_secs());
    }
}

fn list_all_suites() -> Vec<Suite> {
    let command = Arguments::command();
    let visible = command.get_subcommands().filter(|suite| !suite.is_hide_set());
    visible.filter_map(|suite| Arguments::parse_from(["soak", suite.get_name()]).suite).collect()
}
