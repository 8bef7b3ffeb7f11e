//! CSV, JSON, Parquet and Arrow files to and from Arrow, with type inference.
//!
//! | To | Use |
//! |---|---|
//! | infer an Iceberg schema from files or streams | [`InputSet::infer_schema`] |
//! | read files or streams as Arrow batches in a schema | [`InputSet::read`] |
//! | write Arrow batches in one of these formats | [`mod@write`] |
//!
//! Columns are matched by name. A value is converted without loss, or the read fails with the input, line, row,
//! column and value. To append files to a table, use `firn_writer::ingest`.
//!
//! ```
//! use firn_formats::spec::Type;
//! use firn_formats::{Input, InputSet, ReadOptions};
//! use futures::TryStreamExt;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), firn_formats::Error> {
//! let csv = Input::stream("monday", "zip;visits\n00123;7\n".as_bytes());
//! let json = Input::stream("tuesday", r#"{"zip": "90210", "visits": 2}"#.as_bytes());
//! let inputs = InputSet::open(vec![csv, json], ReadOptions::default()).await?;
//!
//! let schema = inputs.infer_schema().await?.schema;
//! assert_eq!(schema.fields()[0].ty, Type::String);
//! assert_eq!(schema.fields()[1].ty, Type::Long);
//!
//! let batches: Vec<_> = inputs.read(&schema).await?.try_collect().await?;
//! assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
//! # Ok(())
//! # }
//! ```
//!
//! # Threads
//!
//! Reading needs a Tokio runtime. Inputs are decoded on that runtime's blocking threads, and the parallelism is its
//! worker count. Memory is bounded: decoding pauses until the caller consumes the batches.

mod error;
mod hint;
mod read;
pub mod write;

pub use firn_compute::conform::ConformError;
pub use firn_spec as spec;
pub use {arrow, parquet};

pub use self::error::{Error, Problem, Result};
pub use self::hint::{OptionHint, OptionName};
pub use self::read::{
    BatchStream, DateOrder, DecimalMark, Encoding, Format, Header, InferredSchema, Input, InputSet,
    InputWarning, Progress, ProgressCallback, ReadOptions, TotalRow,
};

/// Shared with Firn's other crates. Not covered by semantic versioning.
#[doc(hidden)]
pub mod internal {
    pub use crate::read::{
        Inference, InputScanner, LocaleStatistics, ScanScope, TargetSchema, TempFiles,
        infer_fields_from_arrow,
    };
}
