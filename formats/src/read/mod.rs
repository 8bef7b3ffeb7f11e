//! Reading inputs as Arrow batches, and inferring their schema.
//!
//! `scanner` divides each `source` into `split`s, and processes them in parallel through `pipeline`. For a text
//! input, a split is one of the `chunks` of complete records, which `csv` or `json` parses into a `text_batch` of
//! untyped columns. There are two kinds of pass:
//!
//! - `infer` summarizes each text column (`value_summary`) and merges the results (`inferred_type`) into a schema.
//! - `decode` converts each text batch to Arrow arrays (`convert`), and casts those to the target schema with a
//!   `Conformer`. Parquet and Arrow batches go directly to the `Conformer`.

mod byte_scanner;
mod chunks;
mod convert;
mod crs;
mod csv;
mod decode;
mod hive_partition;
mod infer;
mod inferred_type;
mod input_set;
mod json;
mod locale_format;
mod options;
mod pandas_index;
mod parquet;
mod pipeline;
mod scanner;
mod source;
mod split;
mod target_schema;
mod text_batch;
mod text_file;
mod value_summary;
mod warnings;

pub use self::decode::BatchStream;
pub use self::infer::{Inference, infer_fields_from_arrow};
pub use self::input_set::{InferredSchema, InputSet};
pub use self::locale_format::LocaleStatistics;
pub use self::options::{
    DateOrder, DecimalMark, Encoding, Format, Header, Progress, ProgressCallback, ReadOptions, TotalRow,
};
pub use self::scanner::{InputScanner, ScanScope};
pub use self::source::{Input, TempFiles};
pub use self::target_schema::TargetSchema;
pub use self::warnings::InputWarning;
