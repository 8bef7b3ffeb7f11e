//! File I/O for Iceberg tables: local files and object stores, addressed by the locations in table metadata.
//!
//! | To | Use |
//! |---|---|
//! | read or write a file, or a byte range | [`Storage`] |
//! | write a large file incrementally | [`Storage::upload`] |
//! | open a table without a catalog, and list its files | [`StoredTable`] |
//! | use a custom [`object_store`] | [`Storage::with_object_store`] |
//!
//! The crate starts no runtime. Its futures run on the caller's Tokio runtime, current-thread or multi-thread, which
//! must have its I/O and time drivers enabled.
//!
//! ```
//! use firn_io::spec::{Field, Schema, TableDefinition, TableMetadata, Type};
//! use firn_io::{Storage, StoredTable};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let temp_directory = tempfile::tempdir()?;
//! # let directory = temp_directory.path().to_str().unwrap();
//! let storage = Storage::default();
//! let definition = TableDefinition::new(Schema::new(vec![Field::required(1, "id", Type::Long)]));
//! let json = TableMetadata::create(directory, &definition)?.to_json()?;
//! storage.put_if_absent(&format!("{directory}/metadata/v1.metadata.json"), json.into()).await?;
//!
//! let table = StoredTable::open(storage, directory).await?;
//! assert_eq!(table.metadata.current_schema().fields()[0].name, "id");
//! # Ok(()) }
//! ```
//!
//! # Features
//!
//! `s3`, `gcs` and `azure` each add that object store. Without them the crate has no HTTP client.

#[cfg(any(feature = "s3", feature = "gcs", feature = "azure"))]
mod cloud;
mod error;
mod file_info;
mod listing;
mod local;
mod location;
mod properties;
mod redact;
mod remote;
mod storage;
mod table;
mod upload;

pub use bytes::Bytes;
pub use firn_spec as spec;
pub use object_store;

#[cfg(feature = "s3")]
pub use self::cloud::aws_identity;
pub use self::error::{Error, Result};
pub use self::file_info::{DirectoryListing, FileInfo};
pub use self::location::path_to_location;
pub use self::remote::{CredentialRefresher, StorageCredential};
pub use self::storage::Storage;
pub use self::table::{MetadataFileName, StoredTable, VERSION_HINT};
pub use self::upload::Upload;

use self::internal::CONCURRENT_REQUESTS;

/// Shared with Firn's other crates. Not covered by semantic versioning.
#[doc(hidden)]
pub mod internal {
    pub use crate::local::TEMPORARY_FILE_PREFIX;
    pub use crate::location::join;
    pub use crate::properties::get_first_property;

    /// The number of concurrent requests of one operation: enough to hide an object store's latency.
    pub const CONCURRENT_REQUESTS: usize = 32;
}
