//! Writes, changes and maintains Iceberg tables.
//!
//! | To | Use |
//! |---|---|
//! | append, delete or update rows, alter a schema, or manage branches and tags | [`Transaction`] |
//! | write data files and commit them separately | [`data`], [`Transaction::append_data_files`] |
//! | convert Arrow data to a table's types without loss | [`conform`] |
//! | compact, expire snapshots or remove orphan files | [`maintain`] |
//! | detect corruption | [`check()`] |
//!
//! The methods of a [`Transaction`] only stage changes. Nothing is visible until [`Transaction::commit`] succeeds,
//! and dropping the transaction discards the changes.
//!
//! ```
//! use std::sync::Arc;
//!
//! use firn_writer::arrow::array::{ArrayRef, Int64Array, RecordBatch};
//! use firn_writer::spec::{Field, Filter, Names, Op, Schema, TableDefinition, Type};
//! use firn_writer::{Catalog, TableName, Transaction};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let warehouse = tempfile::tempdir()?;
//! let schema = Schema::new(vec![Field::required(1, "id", Type::Long)]);
//! let name = TableName::new(["default"], "events");
//! let table = Catalog::directory(&warehouse).create_table(&name, &TableDefinition::new(schema)).await?;
//!
//! let ids: ArrayRef = Arc::new(Int64Array::from(vec![1, 2, 3]));
//! let batch = RecordBatch::try_from_iter([("id", ids)])?;
//! let predicate = Filter::compare("id", Op::Eq, 2i64).bind(&Names::new(table.metadata().current_schema()))?;
//!
//! let mut transaction = Transaction::new(&table);
//! transaction.append(futures::stream::iter([Ok(batch)])).await?;
//! assert_eq!(transaction.delete_where(&predicate).await?.deleted, 1);
//! let table = transaction.commit().await?.table;
//! assert_eq!(table.metadata().current_snapshot().unwrap().summary["total-records"], "2");
//! # Ok(())
//! # }
//! ```
//!
//! # Threads and limits
//!
//! This crate starts no thread and no runtime. CPU work runs as short tasks on the caller's Tokio runtime, which
//! needs its time driver for commit retries. A current-thread runtime works, with a parallelism of one.
//!
//! | To limit | Set |
//! |---|---|
//! | CPU parallelism, and the allocator's per-thread caches | the runtime's `worker_threads` |
//! | the rows that one write buffers before it spills to disk | [`data::WriteOptions::memory_budget`] |
//! | the duration and memory of one encoding task | the table property `write.parquet.row-group-size-bytes` |
//! | the directory of the spill file | the environment variable `TMPDIR` |
//! | commit retries | the table properties `commit.retry.*` |
//!
//! A write yields to the runtime before each task, so I/O waits for at most one task per worker and write. To
//! isolate latency-sensitive work from encoding completely, run the write on a separate runtime.
//!
//! # Features
//!
//! - `ingest`: the module `ingest`, which loads CSV, JSON, Parquet and Arrow files.
//! - `s3`, `gcs`, `azure`: the object stores of `firn-io`.
//! - `rest`, `sql-catalog`: the catalogs of `firn-catalog`.
//! - `config`: catalog configuration files.

mod check;
pub mod data;
mod data_validation;
mod dropped_columns;
mod error;
#[cfg(feature = "ingest")]
pub mod ingest;
pub mod maintain;
mod manifests;
mod retry;
mod row_counts;
mod row_delta;
mod scheduler;
mod shred;
mod snapshot;
mod transaction;
mod uncommitted_files;

pub use firn_catalog::{Catalog, Table, TableName};
pub use firn_compute::conform;
pub use firn_io::{Storage, StoredTable};
pub use {arrow, parquet};
pub use {firn_catalog as catalog, firn_compute as compute, firn_evolution as evolution};
pub use {firn_io as io, firn_reader as reader, firn_spec as spec};

pub use self::check::{CheckLevel, CheckReport, Problem, check};
pub use self::data_validation::validate_data;
pub use self::error::{Error, RefError, Result};
pub use self::row_counts::RowCounts;
pub use self::transaction::{CommitResult, RefDefinition, RefMode, Transaction};
pub use self::uncommitted_files::wait_for_cleanup;

use firn_io::internal::CONCURRENT_REQUESTS;
