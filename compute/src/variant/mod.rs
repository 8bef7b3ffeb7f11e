//! Kernels on variant arrays: JSON conversion, path extraction, casts, shredding and unshredding.
//!
//! A variant array is a struct of `metadata`, `value` and, if it is shredded, `typed_value`. Functions other than
//! [`shred`] accept either form and return the unshredded one. SQL null, JSON null and a missing key stay distinct.
//!
//! ```
//! use firn_compute::arrow::array::{AsArray, StringArray};
//! use firn_compute::arrow::datatypes::Int64Type;
//! use firn_compute::variant;
//! use firn_compute::spec::{Type, VariantAccess};
//!
//! let events = variant::from_json(&StringArray::from(vec![r#"{"user": {"id": 9007199254740993}}"#]))?;
//! let access = VariantAccess { path: "$.user.id".parse()?, ty: Type::Long, lenient: false };
//! let ids = variant::get(&events, &access)?;
//! assert_eq!(ids.as_primitive::<Int64Type>().value(0), 9007199254740993);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bounds;
mod builder;
mod cast;
mod column;
pub mod encoding;
mod error;
mod from_arrow;
mod from_json;
mod get;
mod get_nested;
mod number;
mod scalar_array;
mod shred;
mod shredded;
mod to_json;
mod unshred;
mod validate;

#[doc(hidden)]
pub use self::bounds::{encode_bounds, find_path_outside_bounds, prune};
pub use self::column::VariantColumn;
pub(crate) use self::error::excerpt;
pub use self::error::{Error, Result};
pub use self::from_arrow::from_arrow;
pub use self::from_json::{JsonBuilder, from_json};
pub use self::get::{get, get_type_names};
use self::scalar_array::ScalarBuilder;
pub use self::shred::{ShreddingSchema, infer_shredding_schema, shred};
pub use self::to_json::to_json;
pub use self::unshred::unshred;
pub use self::validate::{normalize, validate};

/// The maximum nesting depth of arrays and objects in one value.
pub const MAX_DEPTH: usize = 500;

#[doc(hidden)]
pub use self::from_json::tokenizer as json_tokenizer;
