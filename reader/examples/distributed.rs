//! Plans a scan in this process, and reads its tasks in two worker processes.
//!
//!     cargo run -p firn-reader --example distributed -- warehouse/default/user_events

use std::error::Error;
use std::process::{Command, Stdio};

use firn_reader::{Scan, ScanPlan, ScanRecipe, ScanTask, Storage, StoredTable};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

const WORKER_COUNT: usize = 2;

/// A worker's input. A worker opens no catalog and no metadata file, and uses its own credentials.
#[derive(Serialize, Deserialize)]
struct WorkerInput {
    recipe: ScanRecipe,
    tasks: Vec<ScanTask>,
    /// The recorded and the actual location of the table, if it was moved.
    moved: Option<(String, String)>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    match std::env::args().nth(1).as_deref() {
        Some("--worker") => run_worker(serde_json::from_reader(std::io::stdin().lock())?).await,
        Some(table) => run_coordinator(table).await,
        None => Err("usage: distributed TABLE_DIRECTORY".into()),
    }
}

async fn run_coordinator(location: &str) -> Result<(), Box<dyn Error>> {
    let table = StoredTable::open(Storage::default(), location).await?;
    let plan = Scan::new(&table).plan().await?;
    let mut workers = Vec::new();
    for tasks in plan.tasks().chunks(plan.tasks().len().div_ceil(WORKER_COUNT).max(1)) {
        let moved = table
            .storage
            .moved()
            .map(|(recorded_location, actual_location)| (recorded_location.into(), actual_location.into()));
        let worker_input = WorkerInput { recipe: plan.recipe().clone(), tasks: tasks.to_vec(), moved };
        let mut worker =
            Command::new(std::env::current_exe()?).arg("--worker").stdin(Stdio::piped()).spawn()?;
        let input = worker.stdin.take().ok_or("the worker has no stdin")?;
        serde_json::to_writer(std::io::BufWriter::new(input), &worker_input)?;
        workers.push(worker);
    }
    for mut worker in workers {
        if !worker.wait()?.success() {
            return Err("a worker failed".into());
        }
    }
    Ok(())
}

async fn run_worker(WorkerInput { recipe, tasks, moved }: WorkerInput) -> Result<(), Box<dyn Error>> {
    let storage = match moved {
        Some((recorded_location, actual_location)) => {
            Storage::default().redirected(&recorded_location, &actual_location)
        }
        None => Storage::default(),
    };
    let plan = ScanPlan::from_parts(storage, recipe, tasks);
    let row_count =
        plan.stream().try_fold(0, async |row_count, batch| Ok(row_count + batch.num_rows())).await?;
    println!("process {} read {row_count} rows from {} files", std::process::id(), plan.tasks().len());
    Ok(())
}
