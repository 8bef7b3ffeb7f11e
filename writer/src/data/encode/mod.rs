//! Encodes buffered rows as Parquet column chunks.
//!
//! Most columns use [`leaf`], which sees the entire chunk before it chooses an encoding, and so does not build a
//! dictionary that it would discard. Other types and settings use [`arrow_writer`], the parquet crate's encoder.

mod arrow_writer;
mod chunk;
mod dictionary;
mod file;
mod float_statistics;
mod leaf;
mod levels;
mod pages;
mod parquet_schema;
mod plain;
mod rle;
mod values;

pub(super) use self::chunk::EncodedChunk;
pub(super) use self::file::FileEncoder;
pub(super) use self::parquet_schema::{ParquetSchema, ParquetSchemaProvider};
