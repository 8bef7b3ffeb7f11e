//! `soak damage`: truncates each file of a table or flips a bit in it, and then reads the table.
//!
//! | Module | Contents |
//! |---|---|
//! | `fixture`, `target_file` | The tables, their files, and the byte ranges that checksums protect |
//! | `scan`, `command` | Reads through the library, and through `firn` under a memory limit |
//! | `test_case` | Corrupts a file and classifies the outcome of the read |
//! | `limits` | Inputs that exceed each documented limit |
//! | `values` | Mutated variant, JSON, WKB and WKT values |

mod command;
mod fixture;
mod limits;
mod scan;
mod target_file;
mod test_case;
mod values;

use std::path::PathBuf;

use fastrand::Rng;

use self::command::LimitedCommand;
use self::fixture::Fixture;
use self::test_case::OutcomeCounts;

/// Options of `soak damage`.
#[derive(Debug, clap::Args)]
pub struct Options {
    /// Number of single-bit flips per file. Each file is also truncated at a tenth as many lengths
    #[arg(long, default_value_t = 2000)]
    pub flips: usize,
    /// Number of mutated inputs for each of the variant, JSON, WKB and WKT parsers
    #[arg(long, default_value_t = 500_000)]
    pub values: usize,
    /// A `firn` executable to run under a memory limit, with a fiftieth of the flips and with inputs over each limit
    #[arg(long, env = "FIRN")]
    pub firn: Option<PathBuf>,
}

/// Runs the test and returns a table of outcome counts for each kind of file.
///
/// # Panics
/// If Firn panics or hangs, or if a truncation or a bit flip in protected bytes causes different rows or an error
/// that does not name the file.
pub fn run(seed: u64, options: &Options) -> String {
    let mut rng = Rng::with_seed(seed);
    let directory = tempfile::tempdir().unwrap();
    let fixtures = Fixture::create_all(directory.path());
    let mut library_counts = OutcomeCounts::default();
    let mut command_counts = OutcomeCounts::default();
    for fixture in &fixtures {
        library_counts.corrupt_and_read(fixture, options.flips, &mut rng, || scan::read(fixture));
    }
    let mut summary =
        format!("corruption, through the library:\n{library_counts}{}\n", scan::describe_caught_panics());
    let mut failures = library_counts.failures;
    if let Some(firn) = &options.firn {
        let command = LimitedCommand { firn, warehouse: directory.path() };
        for fixture in fixtures.iter().filter(|fixture| fixture.is_local()) {
            command_counts
                .corrupt_and_read(fixture, options.flips.div_ceil(50), &mut rng, || command.read(fixture));
        }
        let limits = limits::check_limits(&command, &fixtures[0], &mut failures);
        summary += &format!("through the command:\n{command_counts}{limits}\n");
    } else {
        summary += "the command and the limits: skipped, needs --firn\n";
    }
    failures.extend(command_counts.failures);
    summary += &values::check_mutated_values(options.values, &mut rng, &mut failures);
    assert!(failures.is_empty(), "seed {seed}: {summary}\n{}", failures.join("\n"));
    summary
}
