//! Appends inputs to a table: infers or evolves the schema, writes the rows, and commits both together.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema as ArrowSchema;
use firn_catalog::{Catalog, Table, TableName};
use firn_evolution::{Change, union_by_name};
use firn_formats::internal::{InputScanner, ScanScope, infer_fields_from_arrow};
use firn_formats::{BatchStream, Error as IngestError, Input, InputWarning, OptionHint, Problem};
use firn_spec::{
    Field, NameHint, Names, Operation, Properties, Schema, TableDefinition, TableMetadata, Warning,
    WarningKind, assign_fresh_ids,
};
use futures::{Stream, StreamExt, TryStreamExt};

use super::options::IngestOptions;
use super::table_schema::TableSchema;
use crate::conform::Conformer;
use crate::data::{WriteOptions, write_conformed};
use crate::{Error, Result, Transaction};

/// The input name in an error about rows that come from no named input.
const UNNAMED_INPUT: &str = "the input";

/// The table to append to.
#[derive(Debug, Clone)]
pub enum Destination {
    /// An existing table.
    Table(Table),
    /// A table whose schema is inferred from the input. It is created in the same commit as its rows.
    New {
        /// The catalog to create the table in.
        catalog: Catalog,
        /// The table's name.
        name: TableName,
        /// The table's properties, such as `format-version`.
        properties: Properties,
    },
}

/// The result of a committed append.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct IngestResult {
    /// The table after the commit.
    pub table: Table,
    /// The number of rows added.
    pub rows: u64,
    /// Warnings for the user, such as that an alias was used. See also [`Self::find_hint`].
    pub warnings: Vec<Warning>,
    input_warnings: Vec<InputWarning>,
}

impl IngestResult {
    /// Returns the change of options that resolves `warning`, which is one of [`Self::warnings`], if there is one.
    pub fn find_hint(&self, warning: &Warning) -> Option<OptionHint> {
        self.input_warnings.iter().find(|candidate| candidate.warning == *warning)?.hint
    }
}

/// Appends the rows of files or streams, in one commit.
///
/// # Errors
/// [`Error::Ingest`] if an input cannot be read, or a value cannot be stored unchanged. Nothing is committed then.
#[tracing::instrument(level = "debug", skip_all, fields(input_count = inputs.len(), evolve = options.evolve))]
pub async fn append_files(
    destination: &Destination,
    inputs: Vec<Input>,
    options: &IngestOptions,
) -> Result<IngestResult> {
    destination.check_writable()?;
    let needs_inference = destination.needs_inference(options);
    let temp_files = Arc::default();
    let scanner = InputScanner::open(inputs, options.to_read_options(), needs_inference, &temp_files)
        .await?
        .with_declared_schema(destination.existing_metadata().map(TableSchema::new_shared))
        .with_evolve(options.evolve);
    scanner.check_options(destination.existing_metadata().is_some())?;
    let input_name = scanner.first_input_name().unwrap_or(UNNAMED_INPUT);

    // The first attempt infers the types and the locale formats from the first rows, which is nearly always correct.
    // If a later row contradicts either, the transaction is discarded, and that inference is repeated on all rows.
    let mut inference = None;
    let mut scope = ScanScope::Sample;
    let mut needs_full_evidence = false;
    loop {
        if needs_inference && inference.is_none() {
            inference = Some(scanner.infer_fields(scope).await?);
        }
        let (fields, crs_definitions) = match &inference {
            Some(inference) => (inference.fields.clone(), inference.crs_definitions.clone()),
            None => Default::default(),
        };
        let mut transaction =
            destination.begin_transaction(fields, crs_definitions, options, input_name).await?;
        let target = TableSchema::new_shared(transaction.metadata());
        let mut evidence = None;
        if needs_full_evidence {
            evidence = Some(scanner.collect_locale_evidence(target.clone()).await?);
        }
        let sampled_inference = if scope == ScanScope::Sample { inference.clone() } else { None };
        let mut batches = scanner.decode_batches(target, sampled_inference, evidence)?;
        let error = match stage_append(&mut transaction, &mut batches).await {
            Ok(()) => {
                let input_warnings = batches.take_warnings();
                return destination
                    .commit_transaction(transaction, batches.row_count(), input_warnings)
                    .await;
            }
            Err(Error::Ingest(error)) => error,
            Err(error) => return Err(error),
        };
        match *error.problem {
            Problem::Changed | Problem::NoType { .. } if scope == ScanScope::Sample => {
                scope = ScanScope::AllText;
                inference = None;
            }
            Problem::Ambiguous { .. } if scanner.is_rereadable() && !needs_full_evidence => {
                needs_full_evidence = true;
            }
            _ => return Err(error.into()),
        }
    }
}

/// Writes `batches`, which are in the transaction's current schema, and stages a snapshot that appends them.
async fn stage_append(transaction: &mut Transaction, batches: &mut BatchStream) -> Result<()> {
    let metadata = transaction.metadata().clone();
    let write_options = WriteOptions::default();
    let mut producer = transaction.new_snapshot(Operation::Append)?;
    let batches = batches.map_err(Error::from).boxed();
    let files = write_conformed(&producer.table.storage, &metadata, batches, &write_options).await?;
    producer.add(files, &write_options);
    transaction.add_snapshot(producer, None).await?;
    Ok(())
}

/// Appends Arrow batches, in any of Arrow's layouts, in one commit. Of the options, `evolve` and `branch` apply.
///
/// # Errors
/// If `schema` is incompatible with the table, a value cannot be stored unchanged, or the stream fails.
#[tracing::instrument(level = "debug", skip_all, fields(evolve = options.evolve))]
pub async fn append_batches(
    destination: &Destination,
    schema: &ArrowSchema,
    batches: impl Stream<Item = Result<RecordBatch>> + Send,
    options: &IngestOptions,
) -> Result<IngestResult> {
    destination.check_writable()?;
    let mut fields = Vec::new();
    if destination.needs_inference(options) {
        let declared = destination.existing_metadata().map(TableSchema::new_shared);
        fields = infer_fields_from_arrow(schema, declared.as_deref(), options.evolve)
            .map_err(|problem| IngestError::new(UNNAMED_INPUT, problem))?;
    }
    let mut transaction =
        destination.begin_transaction(fields, Properties::default(), options, UNNAMED_INPUT).await?;
    let metadata = transaction.metadata();
    Conformer::new(metadata, metadata.current_schema())
        .check(schema)
        .map_err(|error| IngestError::new(UNNAMED_INPUT, error))?;
    let row_count = transaction.append(batches).await?.added;
    destination.commit_transaction(transaction, row_count, Vec::new()).await
}

impl Destination {
    fn existing_metadata(&self) -> Option<&Arc<TableMetadata>> {
        match self {
            Self::Table(table) => Some(table.metadata()),
            Self::New { .. } => None,
        }
    }

    fn needs_inference(&self, options: &IngestOptions) -> bool {
        options.evolve || self.existing_metadata().is_none()
    }

    fn check_writable(&self) -> Result<()> {
        match self {
            Self::Table(table) => Ok(table.check_writable()?),
            Self::New { .. } => Ok(()),
        }
    }

    /// Returns a transaction that creates the table with `fields`, or merges them into its schema by name. It also
    /// sets each of `new_properties` that the table lacks.
    async fn begin_transaction(
        &self,
        mut fields: Vec<Field>,
        mut new_properties: Properties,
        options: &IngestOptions,
        input_name: &str,
    ) -> Result<Transaction> {
        let transaction = match self {
            Self::Table(table) => {
                let mut transaction = Transaction::new(table);
                let mut changes = union_by_name(table.metadata(), &Schema::new(fields))?;
                new_properties.retain(|key, _| !table.metadata().properties().contains_key(key));
                if !new_properties.is_empty() {
                    changes.push(Change::SetProperties(new_properties));
                }
                if !changes.is_empty() {
                    transaction.alter(&changes).await?;
                }
                transaction
            }
            Self::New { .. } if fields.is_empty() => {
                let problem = Problem::Malformed("there are no columns to create a table from".into());
                return Err(IngestError::new(input_name, problem).into());
            }
            Self::New { catalog, name, properties } => {
                assign_fresh_ids(&mut fields, &mut 0);
                new_properties.extend(properties.clone());
                let definition = TableDefinition {
                    properties: new_properties,
                    ..TableDefinition::new(Schema::new(fields))
                };
                check_format_version(&definition).map_err(|problem| IngestError::new(input_name, problem))?;
                Transaction::new(&catalog.stage_table(name, &definition).await?)
            }
        };
        match &options.branch {
            Some(branch) => Ok(transaction.on_branch(branch)),
            None => Ok(transaction),
        }
    }

    async fn commit_transaction(
        &self,
        transaction: Transaction,
        row_count: u64,
        input_warnings: Vec<InputWarning>,
    ) -> Result<IngestResult> {
        let mut warnings: Vec<_> = input_warnings.iter().map(|input| input.warning.clone()).collect();
        if let Some(metadata) = self.existing_metadata() {
            warnings.extend(warn_about_reused_names(metadata, transaction.metadata().current_schema()));
        }
        let committed = transaction.commit().await?;
        warnings.extend(committed.warnings);
        let mut seen = foldhash::HashSet::default();
        warnings.retain(|warning| seen.insert(warning.clone()));
        Ok(IngestResult { table: committed.table, rows: row_count, warnings, input_warnings })
    }
}

/// Rejects a type that is newer than the requested format version. The catalog's error would advise an upgrade,
/// which is impossible for a table that does not exist. The catalog reports any other invalid definition.
fn check_format_version(definition: &TableDefinition) -> Result<(), Problem> {
    match definition.format_version().and_then(|version| definition.schema.validate(version)) {
        Err(firn_spec::Error::NeedsFormatVersion { what, needed, current }) => {
            Err(Problem::Unsupported(format!(
                "{what} needs format version {needed}, and the new table would have version {current}; set the table \
             property format-version={needed}, or leave it unset"
            )))
        }
        _ => Ok(()),
    }
}

/// Returns a warning for each new column of `new_schema` that has the name of a dropped column. The old column may
/// have been dropped deliberately, for example because it contained personal data.
fn warn_about_reused_names(metadata: &TableMetadata, new_schema: &Schema) -> Vec<Warning> {
    let old_schema = metadata.current_schema();
    let names = Names::for_table(metadata, old_schema);
    let new_fields = new_schema.walk().filter(|field| old_schema.field(field.id).is_none());
    let mut warnings = Vec::new();
    for path in new_fields.filter_map(|field| new_schema.path_of(field.id)) {
        if let Err(firn_spec::Error::UnknownColumn { path: dropped, hint: NameHint::Dropped }) =
            names.resolve(&path)
            && dropped == path
        {
            let message =
                format!("a column {path} was dropped earlier; this is a new one, without the old values");
            warnings.push(Warning::new(WarningKind::DroppedColumn, message));
        }
    }
    warnings
}
