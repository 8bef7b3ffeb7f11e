//! The public entry point for reading.

use std::sync::{Arc, OnceLock};

use firn_spec::{Properties, Schema, assign_fresh_ids};

use super::decode::BatchStream;
use super::infer::Inference;
use super::options::ReadOptions;
use super::scanner::{InputScanner, ScanScope};
use super::source::{Input, TempFiles};
use super::target_schema::TargetSchema;
use crate::Result;

/// Files and streams that are read as one data set. They may differ in format and in columns.
pub struct InputSet {
    scanner: InputScanner,
    temp_files: Arc<TempFiles>,
    inferred_schema: OnceLock<Schema>,
}

/// The result of [`InputSet::infer_schema`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct InferredSchema {
    /// An optional field for each column, in order of first appearance, with field IDs from 1.
    pub schema: Schema,
    /// For each CRS `projjson:KEY` in `schema`, the key and the PROJJSON that defines it.
    pub crs_definitions: Properties,
}

impl InputSet {
    /// Detects the format of each input. A stream is copied to a temporary file, so that it can be read repeatedly.
    ///
    /// # Errors
    /// If an input cannot be read or has an unsupported format, or an option applies to none of the inputs.
    pub async fn open(inputs: Vec<Input>, options: ReadOptions) -> Result<Self> {
        let temp_files = Arc::default();
        let scanner = InputScanner::open(inputs, options, true, &temp_files).await?;
        scanner.check_options(true)?;
        Ok(Self { scanner, temp_files, inferred_schema: OnceLock::new() })
    }

    /// Infers a schema that represents every value without loss. It scans all rows of CSV and JSON inputs, and only
    /// the schema of Parquet and Arrow inputs.
    ///
    /// # Errors
    /// If an input is malformed, or has a type or a column name that an Iceberg schema cannot have.
    pub async fn infer_schema(&self) -> Result<InferredSchema> {
        let Inference { mut fields, crs_definitions, .. } =
            self.scanner.infer_fields(ScanScope::AllText).await?;
        assign_fresh_ids(&mut fields, &mut 0);
        let schema = Schema::new(fields);
        self.inferred_schema.get_or_init(|| schema.clone());
        Ok(InferredSchema { schema, crs_definitions })
    }

    /// Reads all rows, in input order, as batches in the Arrow form of `schema`. A column that an input lacks is
    /// filled with its write default, or else with nulls.
    ///
    /// Unless the options set both `date_order` and `decimal_mark`, text inputs are scanned once beforehand for a
    /// value that determines them. If `schema` is the inferred one, the [warnings](BatchStream::take_warnings) include
    /// why a column of mostly numbers or dates is a string.
    ///
    /// # Errors
    /// This call or the stream fails if an input is malformed, has a column that `schema` lacks, or has a value that
    /// is ambiguous or cannot be converted without loss.
    pub async fn read(&self, schema: &Schema) -> Result<BatchStream> {
        let target: Arc<dyn TargetSchema> = Arc::new(schema.clone());
        let is_declared = self.inferred_schema.get() != Some(schema);
        let scanner = self.scanner.clone().with_declared_schema(is_declared.then(|| target.clone()));
        let mut evidence = None;
        if scanner.options.date_order.is_none() || scanner.options.decimal_mark.is_none() {
            evidence = Some(scanner.collect_locale_evidence(target.clone()).await?);
        }
        Ok(scanner.decode_batches(target, None, evidence)?.with_temp_files(self.temp_files.clone()))
    }
}
