//! Behaviour of `firn-evolution`, through its public API. Most of it is stated in DDL, which needs the feature `sql`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "sql")]
mod column_properties;
#[cfg(feature = "sql")]
mod columns;
#[cfg(feature = "sql")]
mod create;
#[cfg(feature = "sql")]
mod data_validation;
#[cfg(feature = "sql")]
mod declarative;
#[cfg(feature = "sql")]
mod dialects;
#[cfg(feature = "sql")]
mod errors;
#[cfg(feature = "sql")]
mod example;
#[cfg(feature = "sql")]
mod external_metadata;
#[cfg(feature = "sql")]
mod history;
#[cfg(feature = "sql")]
mod impact;
#[cfg(feature = "sql")]
mod partition_and_sort;
#[cfg(feature = "sql")]
mod quoting;
#[cfg(feature = "sql")]
mod restore;
#[cfg(feature = "sql")]
mod support;
#[cfg(feature = "sql")]
mod union;
#[cfg(feature = "sql")]
mod validate_metadata;
#[cfg(feature = "sql")]
mod wide_schema;

mod random;
mod round_trip;
