//! A worker process, which runs random operations on a table and reports each on standard output.

use std::path::Path;
use std::process::{Command, Stdio};

use firn_spec::At;

use super::CommitLog;
use crate::environment::{TestEnvironment, block_on};
use crate::workload::{Operation, Outcome, read_batch_numbers};

/// Size of the range of batch numbers that is reserved for each worker.
const BATCHES_PER_WORKER: i64 = 1_000_000;

/// Builds the command that runs worker `id`. `program` is the `soak` executable, by default the current one.
pub(crate) fn build_command(
    program: Option<&Path>,
    environment: &TestEnvironment,
    seed: u64,
    id: usize,
    step_count: usize,
) -> Command {
    let mut command = Command::new(program.map_or_else(|| std::env::current_exe().unwrap(), Into::into));
    command
        .arg("child")
        .args([seed.to_string(), id.to_string(), step_count.to_string()])
        .args(environment.to_arguments());
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::inherit());
    command
}

/// Entry point of a worker process. `arguments` are the seed, worker ID, step count and environment.
pub fn run_worker(arguments: &[String]) {
    let [seed, id, step_count] = [0, 1, 2].map(|index| arguments[index].parse::<u64>().unwrap());
    let rng = fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..) ^ id);
    block_on(run_operations(
        &TestEnvironment::from_arguments(&arguments[3..]),
        rng,
        id as i64 * BATCHES_PER_WORKER,
        step_count,
    ));
}

async fn run_operations(
    environment: &TestEnvironment,
    mut rng: fastrand::Rng,
    first_batch: i64,
    step_count: u64,
) {
    let catalog = environment.connect().await;
    let mut commit_log = CommitLog::default();
    let mut deletable_batches = Vec::new();
    let mut added_columns = Vec::new();
    for batch in (first_batch..).step_by(2).take(step_count as usize) {
        let (kind, subject, operation) = match (rng.u8(..20), deletable_batches.last(), added_columns.last())
        {
            (0..3, Some(old), _) => ("delete", format!("{old}"), Some(Operation::Delete(*old))),
            (3, _, Some(old)) => {
                ("drop", String::clone(old), Some(Operation::Alter(format!("DROP COLUMN {old}"))))
            }
            (3..6, ..) => {
                ("add", format!("c{batch}"), Some(Operation::Alter(format!("ADD COLUMN c{batch} INT"))))
            }
            (6..8, ..) => ("compact", String::new(), Some(Operation::Compact)),
            (8..10, ..) => ("expire", String::new(), Some(Operation::Expire(rng.usize(1..10)))),
            (10..12, ..) => ("read", String::new(), None),
            _ => ("append", batch.to_string(), Some(Operation::Append(batch))),
        };
        let begin_line = format!("begin {kind} {subject}");
        println!("{begin_line}");
        let result = match operation {
            Some(operation) => operation.run(&catalog, &environment.name, || println!("commit")).await,
            None => {
                let table = catalog.load_table(&environment.name).await.unwrap();
                let result = read_batch_numbers(&table, At::Current).await;
                if let Ok(batches) = &result {
                    commit_log.check_batches(batches);
                }
                result.map(|_| None)
            }
        };
        let end_line = match (Outcome::from_result(&result), result) {
            (_, Ok(table)) => {
                match kind {
                    "append" => deletable_batches.insert(rng.usize(..=deletable_batches.len()), batch + 1),
                    "delete" => drop(deletable_batches.pop()),
                    "add" => added_columns.push(subject.clone()),
                    "drop" => drop(added_columns.pop()),
                    _ => {}
                }
                let field_id = table.and_then(|table| {
                    let fields = table.metadata().current_schema().fields();
                    fields.iter().find(|field| field.name == subject).map(|field| field.id)
                });
                format!("done {}", field_id.unwrap_or_default())
            }
            (Outcome::Failed, Err(error)) => format!("failed {error}"),
            (_, Err(error)) => format!("unknown {error}"),
        };
        println!("{end_line}");
        commit_log.record(&format!("{begin_line}\n{end_line}"));
    }
}
