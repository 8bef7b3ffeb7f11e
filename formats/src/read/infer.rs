//! The passes that produce no rows: inference of the schema, and of the locale formats of numbers and dates.

use std::pin::pin;
use std::sync::Arc;

use arrow::datatypes::Schema as ArrowSchema;
use firn_spec::arrow::schema_from_arrow;
use firn_spec::{Field, Properties};
use futures::TryStreamExt;

use super::crs::assign_crs_names;
use super::inferred_type::InferredColumns;
use super::locale_format::LocaleStatistics;
use super::scanner::{InputScanner, ScanScope};
use super::source::ByteCounter;
use super::split::Split;
use super::target_schema::TargetSchema;
use crate::{Error, Problem, Result};

/// The state of schema inference: the columns observed so far, and the fields that represent them.
#[derive(Debug, Clone, Default)]
pub struct Inference {
    columns: InferredColumns,
    /// A field for each column. A declared one has its ID and its promoted type; a new one has ID 0.
    pub fields: Vec<Field>,
    /// For each CRS `projjson:KEY` in `fields`, the key and the PROJJSON that defines it.
    pub crs_definitions: Properties,
}

impl Inference {
    /// Merges the columns of more rows, and returns whether that changed `fields`.
    pub(super) fn merge_columns(
        &mut self,
        columns: InferredColumns,
        scanner: &InputScanner,
    ) -> Result<bool, Problem> {
        let previous_columns = self.columns.clone();
        self.columns.merge(columns);
        if self.columns == previous_columns {
            return Ok(false);
        }
        let fields = self.columns.resolve_fields(scanner.declared_schema.as_deref(), scanner.evolve)?;
        let has_changed = fields != self.fields;
        self.fields = fields;
        Ok(has_changed)
    }
}

/// Returns the fields that represent the columns of `schema`, as [`Inference::fields`] does for files.
///
/// # Errors
/// If a column has no Iceberg type, has a former name of a `declared` column, or differs from another only in case.
pub fn infer_fields_from_arrow(
    schema: &ArrowSchema,
    declared: Option<&dyn TargetSchema>,
    evolve: bool,
) -> Result<Vec<Field>, Problem> {
    InferredColumns::from_fields(schema_from_arrow(schema)?.fields()).resolve_fields(declared, evolve)
}

/// What inference observes in one batch, or in the schema of a typed input.
struct Observation {
    columns: InferredColumns,
    row_count: u64,
    crs_definitions: Properties,
}

impl InputScanner {
    /// Infers the fields that represent the values within `scope`.
    ///
    /// # Errors
    /// If an input is malformed, or has a type or a column name that the schema cannot have.
    #[tracing::instrument(level = "debug", skip(self))]
    pub async fn infer_fields(&self, scope: ScanScope) -> Result<Inference> {
        let scanner = self.clone();
        let byte_counter = ByteCounter::default();
        let mut observations =
            pin!(self.scan_splits(scope, &byte_counter, move |_, split, emit| match split {
                Split::Text(file, chunk) => file.for_each_batch(&chunk, 0, &scanner.options, |batch| {
                    let columns =
                        InferredColumns::from_batch(&batch, file.inference_options(&scanner.options))?;
                    let row_count = batch.row_offsets().len() as u64;
                    emit(Observation { columns, row_count, crs_definitions: Properties::default() });
                    Ok(())
                }),
                Split::Schema(schema) => {
                    let (schema, crs_definitions) =
                        assign_crs_names(&schema, scanner.declared_schema.as_deref());
                    let columns = InferredColumns::from_fields(schema_from_arrow(&schema)?.fields());
                    emit(Observation { columns, row_count: 0, crs_definitions });
                    Ok(())
                }
                Split::RowGroup(..) | Split::Batches(_) => Ok(()),
            }));
        let mut inference = Inference::default();
        let mut row_count = 0;
        while let Some((input_index, observation)) = observations.try_next().await? {
            let source = &self.sources[input_index];
            let mut observation = observation.map_err(|error| error.into_error(&source.name, 0))?;
            observation.columns.add_partition_keys(&source.partition_values);
            inference.crs_definitions.extend(observation.crs_definitions);
            let merged = inference.merge_columns(observation.columns, self);
            merged.map_err(|problem| Error::new(&source.name, problem))?;
            row_count += observation.row_count;
            self.report_progress(&byte_counter, row_count, true);
        }
        Ok(inference)
    }

    /// Collects the evidence of locale formats from all text, for the columns that are numbers or dates in `target`.
    ///
    /// # Errors
    /// If an input cannot be read or divided into records.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn collect_locale_evidence(&self, target: Arc<dyn TargetSchema>) -> Result<LocaleStatistics> {
        let scanner = self.clone();
        let byte_counter = ByteCounter::default();
        let mut results = pin!(self.scan_splits(ScanScope::AllText, &byte_counter, move |_, split, emit| {
            if let Split::Text(file, chunk) = split {
                emit(file.collect_locale_evidence(&chunk, &*target, &scanner.options, scanner.evolve));
            }
            Ok(())
        }));
        let mut evidence = LocaleStatistics::default();
        while let Some((input_index, result)) = results.try_next().await? {
            evidence.merge(result.map_err(|error| error.into_error(&self.sources[input_index].name, 0))?);
            self.report_progress(&byte_counter, 0, true);
        }
        Ok(evidence)
    }
}
