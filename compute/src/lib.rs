//! Arrow kernels for Iceberg's types. Nothing here does I/O or starts a thread.
//!
//! | To | Use |
//! |---|---|
//! | parse, query, shred or unshred variants | [`variant`] |
//! | parse, print, bound or relate geometries and geographies | [`geo`] |
//! | convert Arrow data to a table's types without loss | [`conform`] |
//! | apply a partition or sort transform to a column | [`ColumnTransform`] |
//! | move a single value into or out of an array | [`constant_array`], [`value_at`] |
//!
//! [`spec`], [`arrow`] and [`parquet`] re-export the crates whose types this API uses.

pub mod conform;
mod error;
pub mod geo;
mod map_keys;
mod scalar;
mod transform;
pub mod variant;

pub use {arrow, firn_spec as spec, parquet};

pub use self::error::{Error, Result};
pub use self::scalar::{constant_array, value_at};
pub use self::transform::ColumnTransform;

/// Shared with Firn's other crates. Not covered by semantic versioning.
#[doc(hidden)]
pub mod internal {
    pub use crate::conform::fast_parse::FastParser;
    pub use crate::conform::geoarrow::{parse_geoarrow_metadata, replace_crs};
    pub use crate::conform::lossless::is_utc;
    pub use crate::conform::normalize::apply_parent_nulls;
    pub use crate::conform::text::parse_value;
    pub use crate::map_keys::{DuplicateKey, find_duplicate_keys, keep_last_entries};
    pub use crate::scalar::{as_i32_values, as_i64_values, build_map_array, reinterpret_array};
}
