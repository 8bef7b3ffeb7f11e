//! The `firn` command: argument parsing and terminal output. All table logic is in the library crates.

mod append;
mod connect;
mod context;
mod error;
mod escape;
mod hints;
mod maintain;
mod output;
mod scan;
mod script;
mod signals;
mod snippet;
mod sql;
mod usage;
mod versioning;

use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};

use self::context::Context;
use self::error::CliError;
use self::output::progress;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The same as the main thread's, because query plans and nested types are traversed recursively.
const WORKER_STACK_BYTES: usize = 8 << 20;

/// The upper limit of `--threads`. Tokio panics if it cannot start a worker.
const MAX_THREADS: i64 = 1024;

const CLEANUP_TIMEOUT: Duration = Duration::from_secs(2);

const AFTER_HELP: &str = "\
TABLE is a name such as events or sales.orders, a table's directory or URL, or a metadata file.

Examples:
  firn append events events.csv --create
  firn sql \"ALTER TABLE events ADD COLUMN country STRING\"
  firn scan events --where \"user_id = 7\" --format jsonl

Exit status: 0 success, 1 failure, 2 usage error, 3 plan or check found a problem.";

/// Query, load and evolve Apache Iceberg tables
#[derive(Parser)]
#[command(name = "firn", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The number of worker threads [default: the number of cores]
    #[arg(long, global = true, env = "FIRN_THREADS", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_THREADS))]
    threads: Option<u16>,
    #[command(flatten)]
    connect: connect::CatalogArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Run SQL statements, or start a shell
    Sql(sql::SqlArgs),
    /// Print a table's rows
    Scan(scan::ScanArgs),
    /// Load Parquet, CSV, JSON or Arrow files into a table, in one commit
    Append(append::Args),
    #[command(flatten)]
    Versioning(versioning::Command),
    #[command(flatten)]
    Maintain(maintain::Command),
    /// Print a shell completion script for firn's commands and options
    Completions(usage::CompletionArgs),
}

impl Command {
    async fn run(self, context: &Context) -> Result<ExitCode, CliError> {
        let _progress = progress::start(match &self {
            Self::Maintain(command) => command.progress_label(),
            Self::Scan(_) => "Reading",
            _ => "Working",
        });
        match self {
            Self::Sql(args) => args.run(context).await,
            Self::Scan(args) => args.run(context).await,
            Self::Append(args) => args.run(context).await,
            Self::Versioning(command) => command.run(context).await,
            Self::Maintain(command) => command.run(context).await,
            Self::Completions(args) => args.run(Cli::command()),
        }
    }
}

fn main() -> ExitCode {
    suppress_decoder_panic_messages();
    // Concurrent requests need many sockets. If the limit cannot be raised, a failing request reports it.
    drop(rlimit::increase_nofile_limit(u64::MAX));
    run(usage::parse_args()).unwrap_or_else(|error| {
        output::print_error(&error);
        error.exit_code()
    })
}

fn run(cli: Cli) -> Result<ExitCode, CliError> {
    // The libraries run all CPU work on this runtime, so its worker count is the parallelism of every command.
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    if let Some(threads) = cli.threads {
        builder.worker_threads(threads.into());
    }
    let runtime = builder.thread_stack_size(WORKER_STACK_BYTES).enable_all().build()?;
    let result = runtime.block_on(cli.command.run(&Context::new(cli.connect)));
    match &result {
        // An aborted write deletes its uncommitted files in background tasks.
        Err(error) if !error.is_broken_pipe() => {
            runtime.block_on(async {
                drop(tokio::time::timeout(CLEANUP_TIMEOUT, firn_writer::wait_for_cleanup()).await)
            });
            runtime.shutdown_timeout(CLEANUP_TIMEOUT);
        }
        // The remaining tasks, such as prefetching for a closed pipe, need not finish.
        _ => runtime.shutdown_background(),
    }
    result
}

/// Suppresses the panic message of the Parquet and Arrow decoders, which panic on some corrupt files. The libraries
/// catch those panics, and return an error that names the file.
fn suppress_decoder_panic_messages() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        // Nothing catches a panic on the main thread.
        let is_caught = std::thread::current().name() != Some("main");
        if !(is_caught && ["parquet-", "arrow-", "bytes-"].iter().any(|name| file.contains(name))) {
            default_hook(panic);
        }
    }));
}
