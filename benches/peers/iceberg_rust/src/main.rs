//! Times iceberg-rust on one query, for race.py.
//!
//! Takes `TABLE_DIR COLUMNS|- COLUMN=VALUE,...|-`, and prints seconds, rows and the sum of `event_id`.

use arrow_array::{cast::AsArray, types::Int64Type};
use futures::TryStreamExt;
use iceberg::{TableIdent, expr::Reference, io::FileIO, spec::Datum, table::StaticTable};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let start = std::time::Instant::now();
    let location = format!("{}/metadata/v1.metadata.json", args[0]);
    let ident = TableIdent::from_strs(["bench", "t"])?;
    let table = StaticTable::from_metadata_file(&location, ident, FileIO::new_with_fs()).await?;
    let mut scan = table.scan().with_batch_size(Some(8192)).with_row_selection_enabled(true);
    if args[1] != "-" {
        scan = scan.select(args[1].split(','));
    }
    if let Some((column, values)) = args[2].split_once('=') {
        let datum = |value: &str| value.parse::<i64>().map_or_else(|_| Datum::string(value), Datum::long);
        scan = scan.with_filter(Reference::new(column).is_in(values.split(',').map(datum)));
    }
    let mut batches = scan.build()?.to_arrow().await?;
    let mut row_count = 0;
    let mut sum = 0;
    while let Some(batch) = batches.try_next().await? {
        row_count += batch.num_rows();
        sum += batch.column(0).as_primitive::<Int64Type>().values().iter().sum::<i64>();
    }
    println!("{} {row_count} {sum}", start.elapsed().as_secs_f64());
    Ok(())
}
