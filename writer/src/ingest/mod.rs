//! Loads CSV, JSON, Parquet and Arrow input into a table, in one commit.
//!
//! Columns are matched by name. A value is stored unchanged or the load fails, with the file, row, column and value.
//! [`firn_formats`] parses the inputs and infers their types; this module applies the result to a transaction.
//!
//! ```
//! use firn_catalog::{Catalog, TableName};
//! use firn_writer::ingest::{Destination, IngestOptions, Input, append_files};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let warehouse = tempfile::tempdir()?;
//! let catalog = Catalog::directory(warehouse.path());
//! let name = TableName::new(["default"], "visits");
//! let new = Destination::New { catalog, name, properties: Default::default() };
//!
//! let csv = Input::stream("monday", "zip,visits\n00123,7\n".as_bytes());
//! let created = append_files(&new, vec![csv], &IngestOptions::default()).await?;
//!
//! let json = Input::stream("tuesday", r#"{"zip": "90210", "device": {"os": "ios"}}"#.as_bytes());
//! let options = IngestOptions { evolve: true, ..IngestOptions::default() };
//! let evolved = append_files(&Destination::Table(created.table), vec![json], &options).await?;
//! assert_eq!(evolved.table.metadata().current_schema().fields().len(), 3);
//! # Ok(())
//! # }
//! ```

mod append;
mod options;
mod table_schema;

pub use firn_formats::{
    DateOrder, DecimalMark, Encoding, Error as IngestError, Format, Header, Input, OptionHint, OptionName,
    Problem, Progress, ProgressCallback, TotalRow,
};

pub use self::append::{Destination, IngestResult, append_batches, append_files};
pub use self::options::IngestOptions;
