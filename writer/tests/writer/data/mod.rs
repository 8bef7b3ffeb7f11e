//! Conforming rows, and writing them to data files. Files are read back with the parquet crate.

mod conform_layouts;
mod conform_names;
mod conform_text;
mod conform_values;
mod encoding;
mod export;
mod failures;
mod fixture;
mod metrics;
mod nesting;
mod parquet_format;
mod partitioning;
mod sizes;
mod threading;
mod variant_and_geo;
