//! `firn scan` without the SQL engine, which builds quickly. Use it to profile the reader with `race.py --firn`.
//!
//! Usage: `scan scan TABLE [--columns A,B] [--where EXPR] [--format null|arrow]`

use std::error::Error;

use arrow::ipc::writer::StreamWriter;
use firn_io::{Storage, StoredTable};
use firn_reader::Scan;
use firn_spec::sql::{parse_filter, parse_terms};
use futures::TryStreamExt;
use futures::future::try_join_all;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let get_value_after =
        |flag: &str| arguments.iter().skip(1).skip_while(|argument| *argument != flag).nth(1);
    let table =
        StoredTable::open(Storage::default(), get_value_after("scan").ok_or("usage: scan scan TABLE")?)
            .await?;
    let mut scan = Scan::new(&table);
    if let Some(columns) = get_value_after("--columns") {
        scan = scan.select(parse_terms(columns)?);
    }
    if let Some(filter) = get_value_after("--where") {
        scan = scan.filter(parse_filter(filter)?);
    }
    let plan = scan.plan().await?;

    if get_value_after("--format").is_some_and(|format| format == "arrow") {
        let mut writer = StreamWriter::try_new_buffered(std::io::stdout(), &plan.schema())?;
        let mut batches = plan.stream();
        while let Some(batch) = batches.try_next().await? {
            writer.write(&batch)?;
        }
        writer.finish()?;
    } else {
        let partitions = plan.partitions(std::thread::available_parallelism()?.get());
        let tasks =
            partitions.into_iter().map(|batches| tokio::spawn(batches.try_for_each(async |_| Ok(()))));
        try_join_all(tasks).await?.into_iter().collect::<Result<(), _>>()?;
        println!("{:?}", plan.metrics());
    }
    // Exit without dropping the table: freeing a long snapshot history takes longer than reading its rows.
    std::process::exit(0)
}
