//! Reads inputs through the public API, and formats the results for comparison.

use std::cell::{OnceCell, RefCell};
use std::io::Cursor;

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use firn_formats::{Input, InputSet, ReadOptions};
use firn_spec::arrow::{VARIANT_EXTENSION, WKB_EXTENSION};
use firn_spec::sql::{parse_type, type_to_sql};
use firn_spec::{Schema, assign_fresh_ids};
use futures::TryStreamExt;
use tempfile::TempDir;

/// A schema that is declared, or inferred by the first successful load, and the batches of all loads.
pub(crate) struct ReadFixture {
    pub(crate) directory: TempDir,
    pub(crate) options: ReadOptions,
    schema: OnceCell<Schema>,
    batches: RefCell<Vec<RecordBatch>>,
}

impl ReadFixture {
    pub(crate) fn new() -> Self {
        let directory = TempDir::new().unwrap();
        Self {
            directory,
            options: ReadOptions::default(),
            schema: OnceCell::new(),
            batches: RefCell::default(),
        }
    }

    /// Declares a schema with columns such as `id: INT, tags: ARRAY<STRING>`.
    pub(crate) fn with_columns(columns: &str) -> Self {
        let mut fields = parse_type(&format!("STRUCT<{columns}>")).unwrap().children().to_vec();
        assign_fresh_ids(&mut fields, &mut 0);
        Self { schema: Schema::new(fields).into(), ..Self::new() }
    }

    /// Returns the warnings, or the error's message.
    pub(crate) async fn load_inputs(&self, inputs: Vec<Input>) -> Result<Vec<String>, String> {
        let load = async {
            let inputs = InputSet::open(inputs, self.options.clone()).await?;
            let schema = match self.schema.get() {
                Some(schema) => schema.clone(),
                None => inputs.infer_schema().await?.schema,
            };
            let mut stream = inputs.read(&schema).await?;
            let batches: Vec<_> = (&mut stream).try_collect().await?;
            self.batches.borrow_mut().extend(batches);
            self.schema.get_or_init(|| schema);
            Ok(stream.take_warnings().iter().map(ToString::to_string).collect())
        };
        load.await.map_err(|error: firn_formats::Error| error.to_string())
    }

    pub(crate) async fn load_bytes(&self, bytes: impl AsRef<[u8]>) -> Vec<String> {
        self.load_inputs(vec![build_input("in", bytes)]).await.unwrap()
    }

    pub(crate) async fn get_load_error(&self, bytes: impl AsRef<[u8]>) -> String {
        self.load_inputs(vec![build_input("in", bytes)]).await.unwrap_err()
    }

    pub(crate) fn format_columns(&self) -> String {
        let fields = self.schema.get().unwrap().fields().iter();
        fields
            .map(|field| format!("{} {}", field.name, type_to_sql(&field.ty)))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// Returns the sorted rows, each with `|` between its values.
    pub(crate) fn format_rows(&self) -> Vec<String> {
        let mut rows = Vec::new();
        let options = FormatOptions::new().with_null("NULL");
        for batch in self.batches.borrow().iter() {
            let printable = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, array)| {
                match field.extension_type_name() {
                    Some(VARIANT_EXTENSION) => {
                        std::sync::Arc::new(firn_compute::variant::to_json(array).unwrap())
                    }
                    Some(WKB_EXTENSION) => std::sync::Arc::new(firn_compute::geo::to_wkt(array).unwrap()),
                    _ => array.clone(),
                }
            });
            let arrays: Vec<_> = printable.collect();
            let columns: Vec<_> =
                arrays.iter().map(|array| ArrayFormatter::try_new(array, &options).unwrap()).collect();
            let format_row = |row| {
                columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|")
            };
            rows.extend((0..batch.num_rows()).map(format_row));
        }
        rows.sort();
        rows
    }
}

/// Returns the rows from loading `bytes` into a schema of `columns`.
pub(crate) async fn load_rows(columns: &str, bytes: impl AsRef<[u8]>) -> Vec<String> {
    let fixture = ReadFixture::with_columns(columns);
    fixture.load_bytes(bytes).await;
    fixture.format_rows()
}

pub(crate) fn build_input(name: &str, bytes: impl AsRef<[u8]>) -> Input {
    Input::stream(name, Cursor::new(bytes.as_ref().to_vec()))
}

/// Returns the error message from loading `bytes` into a schema of `columns`.
pub(crate) async fn get_load_error(columns: &str, bytes: impl AsRef<[u8]>) -> String {
    ReadFixture::with_columns(columns).get_load_error(bytes).await
}

#[track_caller]
pub(crate) fn assert_contains(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}
