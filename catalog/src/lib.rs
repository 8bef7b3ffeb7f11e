//! Iceberg catalogs: table names resolved to metadata, and single atomic commit attempts.
//!
//! | To | Use |
//! |---|---|
//! | store tables in a directory or a bucket | [`Catalog::directory`] |
//! | use a REST or SQL catalog | [`Catalog::connect`] with a [`CatalogConfig`] |
//! | access files through a custom [`object_store`] | [`Catalog::directory_in`] or [`Catalog::connect_with`] |
//! | change a table | [`Table::commit`], and [`Table::reload`] after an [`Error::Conflict`] |
//! | create a table together with its first rows | [`Catalog::stage_table`] |
//! | determine which files a table may delete | [`cleanup`] |
//! | implement a catalog | [`CatalogBackend`] and [`Catalog::new`] |
//!
//! ```
//! use firn_catalog::spec::{Commit, Field, Schema, TableDefinition, Type, Update};
//! use firn_catalog::{Catalog, TableName};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let warehouse = tempfile::tempdir()?;
//! let catalog = Catalog::directory(&warehouse);
//! let name = TableName::new(["default"], "events");
//! let definition = TableDefinition::new(Schema::new(vec![Field::required(1, "id", Type::Long)]));
//! let table = catalog.create_table(&name, &definition).await?;
//!
//! let updates = [("owner".to_string(), "growth".to_string())].into();
//! table.commit(&Commit::new(table.metadata(), vec![Update::SetProperties { updates }])).await?;
//! assert_eq!(catalog.load_table(&name).await?.metadata().properties()["owner"], "growth");
//! # Ok(()) }
//! ```
//!
//! # Features
//!
//! - `rest`: catalogs that follow the Iceberg REST protocol.
//! - `sql`: catalogs in SQLite or PostgreSQL, shared with PyIceberg's `SqlCatalog` and Java's `JdbcCatalog`.
//! - `config`: `NamedCatalogs`, which reads Firn's and PyIceberg's configuration files.
//! - `s3`, `gcs`, `azure`: tables in that object store. `rest` enables `s3`.
//! - `conformance`: the module `conformance`, a test suite for catalog implementations.

mod backend;
mod catalog;
pub mod cleanup;
pub mod commit_status;
mod config;
#[cfg(feature = "conformance")]
pub mod conformance;
mod directory;
mod error;
pub mod metadata_files;
mod name;
pub mod purge;
#[cfg(feature = "rest")]
mod rest;
#[cfg(feature = "sql")]
mod sql;
mod table;

pub use async_trait::async_trait;
pub use firn_io as io;
pub use firn_io::{Storage, StoredTable, object_store};
pub use firn_spec as spec;

pub use self::backend::{CatalogBackend, NameFilter};
pub use self::catalog::Catalog;
pub use self::config::CatalogConfig;
#[cfg(feature = "config")]
pub use self::config::NamedCatalogs;
pub use self::error::{Error, Result};
pub use self::name::{DEFAULT_NAMESPACE, TableName};
pub use self::table::Table;
