//! The Apache Iceberg table format, versions 1 to 3, as data structures. This crate does no I/O.
//!
//! | To | Use |
//! |---|---|
//! | describe columns | [`Schema`], [`Field`], [`Type`], and [`Names`] to look them up |
//! | represent a value | [`Value`], or [`Literal`] before its type is known |
//! | read or change a table's metadata | [`TableMetadata`], [`Commit`] |
//! | list a snapshot's files | [`read_manifest_list`], [`ManifestReader`] |
//! | record new files | [`ManifestWriter`], [`write_manifest_list`], [`PuffinWriter`] |
//! | skip files | [`Filter::bind`], then [`Predicate::evaluate`] on any [`Statistics`] |
//!
//! Every item is exported from the crate root. The modules [`types`], [`schema`], [`metadata`], [`manifest`],
//! [`predicate`] and [`puffin`] group them by subject.
//!
//! ```
//! use firn_spec::{ColumnMetrics, DataFile, Field, Filter, Match, Names, Op, Schema, Type, Value};
//!
//! let schema = Schema::new(vec![Field::required(1, "user_id", Type::Long)]);
//!
//! // Written while the column was still an int, so its bounds are four bytes long.
//! let mut file = DataFile::parquet("s3://lake/events/data/0.parquet", 100, 4096);
//! file.metrics.push(ColumnMetrics {
//!     lower_bound: Some(Value::Int(1).to_bytes()),
//!     upper_bound: Some(Value::Int(99).to_bytes()),
//!     ..ColumnMetrics::new(1)
//! });
//!
//! let predicate = Filter::compare("user_id", Op::Gt, 5_000_000_000i64).bind(&Names::new(&schema))?;
//! assert_eq!(predicate.evaluate(&file), Match::None);
//! # Ok::<(), firn_spec::Error>(())
//! ```
//!
//! # Features
//!
//! - `arrow`: the module `arrow`, which maps types to and from Arrow's.
//! - `sql`: the module `sql`, which reads types, literals, column paths and filters from text.

#[cfg(feature = "arrow")]
pub mod arrow;
mod avro;
mod decompress;
mod error;
mod error_kind;
mod format_version;
pub mod manifest;
pub mod metadata;
mod name_resolver;
mod partition;
#[doc(alias = "expr")]
pub mod predicate;
pub mod puffin;
mod quoting;
pub mod schema;
mod sort_order;
#[cfg(feature = "sql")]
pub mod sql;
mod table_properties;
mod transform;
pub mod types;
mod value;
mod warning;

use std::collections::BTreeMap;

pub use bytes::Bytes;
pub use roaring::RoaringTreemap;
pub use serde_json::Value as JsonValue;
pub use uuid::Uuid;

pub use self::decompress::MAX_METADATA_BYTES;
pub use self::error::{Error, Result};
pub use self::error_kind::ErrorKind;
pub use self::format_version::FormatVersion;
pub use self::manifest::{
    ColumnMetrics, DataContentType, DataFile, FieldSummary, FileFormat, ManifestContent, ManifestEntry,
    ManifestFile, ManifestGroup, ManifestReader, ManifestStatus, ManifestWriter, UNASSIGNED_SEQUENCE_NUMBER,
    read_manifest_list, read_manifest_schema, write_manifest_list,
};
pub use self::metadata::{
    At, Commit, EncryptedKey, LAST_ADDED, MAIN_BRANCH, MetadataLogEntry, Operation, REDACTED, RefKind,
    Requirement, Snapshot, SnapshotHeader, SnapshotLogEntry, SnapshotRef, StatisticsFile, TableDefinition,
    TableMetadata, TableVersion, Update, is_secret_key, redact_properties, redact_property,
};
pub use self::name_resolver::{NameHint, Names};
pub use self::partition::{
    FIRST_PARTITION_FIELD_ID, Partition, PartitionField, PartitionSpec, partitions_may_match,
};
pub use self::predicate::{
    ColumnStatistics, Condition, Filter, GeoBox, LeafPredicate, Match, Op, Operand, PartitionStatistics,
    PathStep, Predicate, Shape, SpatialRelation, SpatialTest, Statistics, Term, ValueSet, VariantAccess,
    VariantPath,
};
pub use self::puffin::{BlobMetadata, PuffinFooter, PuffinWriter, read_deletion_vector};
pub use self::quoting::{quote_name, quote_string};
pub use self::schema::{
    Alias, ColumnPath, MAX_FIELD_ID, MAX_NESTING, MappedField, MetadataColumn, NameMapping, Schema,
    closest_name, find_by_name, fold_name, position_delete_schema,
};
pub use self::sort_order::{NullOrder, SortDirection, SortField, SortOrder};
pub use self::table_properties::{TableProperties, TableProperty};
pub use self::transform::{Transform, bucket_of_hash, hash_bytes, hash_value};
pub use self::types::{Crs, EdgeAlgorithm, Field, FieldId, Type, assign_fresh_ids, decimal_byte_width};
pub use self::value::{
    Literal, Value, decimal_from_bytes, truncate_lower_bound, truncate_upper_bound, uuid_sign_bits,
};
pub use self::warning::{Warning, WarningKind};

/// String key-value pairs: table properties, catalog properties or a snapshot summary.
pub type Properties = BTreeMap<String, String>;

/// Unrecognized JSON fields, which are preserved across commits.
pub type ExtraFields = BTreeMap<String, serde_json::Value>;

/// The current time in milliseconds since the Unix epoch.
pub fn now_ms() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

/// Deserializes `null` as the default value. Some writers store `null` where the spec omits the key.
fn null_as_default<'de, T, D>(deserializer: D) -> Result<T, D::Error>
where
    T: Default + serde::Deserialize<'de>,
    D: serde::Deserializer<'de>,
{
    serde::Deserialize::deserialize(deserializer).map(Option::unwrap_or_default)
}
