//! `firn append --create`, `firn compact` and a delete without the SQL engine, which builds quickly. Use it to
//! profile the writer.
//!
//! Usage: `write --warehouse DIR (append TABLE FILE... [--table-property KEY=VALUE]... | compact TABLE | delete TABLE EXPR)`

use std::error::Error;

use firn_catalog::{Catalog, TableName};
use firn_spec::Names;
use firn_spec::sql::parse_filter;
use firn_writer::Transaction;
use firn_writer::ingest::{Destination, IngestOptions, Input, append_files};
use firn_writer::maintain::{CompactOptions, compact};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [_, warehouse, command, name, rest @ ..] = &arguments[..] else {
        return Err("usage: write --warehouse DIR append|compact|delete TABLE ...".into());
    };
    let catalog = Catalog::directory(warehouse);
    let name = TableName::new(["default"], name);
    let table = catalog.load_table(&name).await;
    match command.as_str() {
        "append" => {
            let pairs = rest.iter().filter_map(|argument| argument.split_once('='));
            let properties = pairs.map(|(key, value)| (key.into(), value.into())).collect();
            let destination =
                table.map_or(Destination::New { catalog, name, properties }, Destination::Table);
            let files = rest.iter().take_while(|argument| !argument.starts_with("--")).map(Input::file);
            println!(
                "{}",
                append_files(&destination, files.collect(), &IngestOptions::default()).await?.rows
            );
        }
        "compact" => println!("{}", compact(&table?, &CompactOptions::default()).await?),
        _ => {
            let mut transaction = Transaction::new(&table?);
            let filter =
                parse_filter(&rest.join(" "))?.bind(&Names::new(transaction.metadata().current_schema()))?;
            println!("{}", transaction.delete_where(&filter).await?.deleted);
            transaction.commit().await?;
        }
    }
    Ok(())
}
