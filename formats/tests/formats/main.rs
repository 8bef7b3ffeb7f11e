//! Behaviour of `firn-formats`, through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod csv;
mod fixture;
mod hive_partition;
mod inference;
mod input_set;
mod json;
mod large_inputs;
mod locale_formats;
mod parquet_and_arrow;
mod parquet_metadata;
