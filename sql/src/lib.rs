//! SQL on Apache Iceberg tables, with [DataFusion](datafusion) as the engine.
//!
//! | To | Use |
//! |---|---|
//! | run statements | [`Session::execute`], or [`split_statements`] and [`Session::run`] for a script |
//! | plan a statement without running it | [`Session::plan`] |
//! | read and insert from your own DataFusion context | [`IcebergCatalog`], [`IcebergTable`] |
//! | check a schema change against queries | [`rollout`] |
//!
//! ```
//! use firn_sql::{Catalog, Output, Session};
//! use futures::TryStreamExt;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let warehouse = tempfile::tempdir()?;
//! let session = Session::new(Catalog::directory(warehouse.path()));
//! session.execute("CREATE TABLE events (id INT, kind STRING)").await?;
//! session.execute("INSERT INTO events VALUES (1, 'click'), (2, 'view')").await?;
//! session.execute("ALTER TABLE events RENAME COLUMN kind TO action").await?;
//!
//! let outcome = session.execute("SELECT id FROM events WHERE action = 'view'").await?;
//! let Output::Rows(rows) = outcome.output else { unreachable!() };
//! let batches: Vec<_> = rows.try_collect().await?;
//! assert_eq!(batches[0].num_rows(), 1);
//!
//! let error = session.execute("SELECT kind FROM events").await.unwrap_err();
//! assert_eq!(error.to_string(), "no column kind: it was renamed to action at line 1, column 8");
//! # Ok(())
//! # }
//! ```
//!
//! # Features
//!
//! `s3`, `gcs` and `azure` enable those object stores. `rest` and `sql-catalog` enable those catalogs, and `config`
//! the catalog configuration file. The other Firn crates are re-exported, as [`spec`], [`catalog`] and so on.
//!
//! # Threads
//!
//! Queries and writes execute as tasks on the caller's Tokio runtime. A session's `target_partitions` defaults to the
//! worker count of the runtime in which it first runs a query. To limit CPU use, size that runtime, or set
//! `datafusion.execution.target_partitions` in the configuration of [`Session::context`].
//!
//! Each statement is also parsed and planned on a thread of its own, which ends when [`Session::execute`] returns.
//! Planning is recursive, so that thread has a fixed stack of 256 MiB, which suffices for every statement within the
//! nesting limits. The stack is reserved address space, and only the pages in use take memory. A caller bounds the
//! number of these threads by the number of statements that it runs concurrently.

mod analyzer;
mod array_builder;
mod bind;
mod catalog_provider;
mod error;
mod execute;
mod expressions;
mod functions;
mod joins;
mod metadata_tables;
mod nan;
mod operators;
mod planner;
mod provider;
mod reference;
mod resolve;
pub mod rollout;
mod scalar;
mod script;
mod session;
mod statement_context;
mod statement_result;
mod statements;
mod syntax;
mod table_reference;
mod workarounds;
mod write;

pub use firn_catalog::Catalog;
pub use firn_spec::{ErrorKind, Warning};
pub use {
    arrow, datafusion, firn_catalog as catalog, firn_compute as compute, firn_evolution as evolution,
    firn_io as io, firn_reader as reader, firn_spec as spec, firn_writer as writer, sqlparser,
};

pub use self::catalog_provider::IcebergCatalog;
pub use self::error::{Error, Result};
pub use self::provider::IcebergTable;
pub use self::reference::Reference;
pub use self::script::{Statement, is_complete, split_statements};
pub use self::session::Session;
pub use self::statement_result::{Outcome, Output, Planned, PlannedKind, Rows};
