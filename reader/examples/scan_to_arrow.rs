//! Reads a table into Arrow: `cargo run -p firn-reader --example scan_to_arrow TABLE_DIRECTORY`.

use firn_reader::arrow::array::RecordBatch;
use firn_reader::{Scan, Storage, StoredTable};
use futures::TryStreamExt;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let batches = read_table(&std::env::args().nth(1).ok_or("usage: scan_to_arrow TABLE_DIRECTORY")?).await?;
    println!("{} rows", batches.iter().map(RecordBatch::num_rows).sum::<usize>());
    Ok(())
}

pub(crate) async fn read_table(directory: &str) -> firn_reader::Result<Vec<RecordBatch>> {
    let table = StoredTable::open(Storage::default(), directory).await?;
    Scan::new(&table).plan().await?.stream().try_collect().await
}
