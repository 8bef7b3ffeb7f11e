//! Loading files and Arrow batches. Rows are read back with the reader and formatted by Arrow.

mod create;
mod evolve;
mod large_inputs;
mod typed_inputs;

use std::io::Cursor;

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use firn_catalog::{Catalog, Table, TableName};
use firn_evolution::Change;
use firn_reader::Scan;
use firn_spec::arrow::{VARIANT_EXTENSION, WKB_EXTENSION};
use firn_spec::sql::{parse_type, type_to_sql};
use firn_spec::{Schema, TableDefinition};
use firn_writer::Transaction;
use firn_writer::ingest::{Destination, IngestOptions, Input, append_files};
use futures::TryStreamExt;
use tempfile::TempDir;

/// A warehouse with at most one table, and the options of the next load.
struct IngestFixture {
    directory: TempDir,
    catalog: Catalog,
    options: IngestOptions,
}

impl IngestFixture {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        Self { catalog: Catalog::directory(directory.path()), directory, options: IngestOptions::default() }
    }

    /// Creates the table with columns such as `id: INT, tags: ARRAY<STRING>`.
    async fn with_columns(columns: &str) -> Self {
        let fixture = Self::new();
        let schema = Schema::new(parse_type(&format!("STRUCT<{columns}>")).unwrap().children().to_vec());
        fixture.catalog.create_table(&Self::table_name(), &TableDefinition::new(schema)).await.unwrap();
        fixture
    }

    fn table_name() -> TableName {
        TableName::new(["default"], "t")
    }

    async fn load_table(&self) -> Table {
        self.catalog.load_table(&Self::table_name()).await.unwrap()
    }

    async fn resolve_destination(&self) -> Destination {
        match self.catalog.load_table(&Self::table_name()).await {
            Ok(table) => Destination::Table(table),
            Err(_) => Destination::New {
                catalog: self.catalog.clone(),
                name: Self::table_name(),
                properties: Default::default(),
            },
        }
    }

    async fn alter_table(&self, change: Change) {
        let mut transaction = Transaction::new(&self.load_table().await);
        transaction.alter(&[change]).await.unwrap();
        transaction.commit().await.unwrap();
    }

    /// Returns the warnings, or the error's message.
    async fn load_inputs(&self, inputs: Vec<Input>) -> Result<Vec<String>, String> {
        let result = append_files(&self.resolve_destination().await, inputs, &self.options).await;
        let warnings = result.map_err(|error| error.to_string())?.warnings;
        Ok(warnings.iter().map(ToString::to_string).collect())
    }

    async fn load_bytes(&self, bytes: impl AsRef<[u8]>) -> Vec<String> {
        self.load_inputs(vec![build_input("in", bytes)]).await.unwrap()
    }

    async fn get_load_error(&self, bytes: impl AsRef<[u8]>) -> String {
        self.load_inputs(vec![build_input("in", bytes)]).await.unwrap_err()
    }

    async fn format_columns(&self) -> String {
        let table = self.load_table().await;
        let fields = table.metadata().current_schema().fields().iter();
        fields
            .map(|field| format!("{} {}", field.name, type_to_sql(&field.ty)))
            .collect::<Vec<_>>()
            .join(", ")
    }

    async fn read_batches(&self) -> Vec<RecordBatch> {
        Scan::new(self.load_table().await.stored())
            .plan()
            .await
            .unwrap()
            .stream()
            .try_collect()
            .await
            .unwrap()
    }

    /// Returns the sorted rows, each with `|` between its values.
    async fn format_rows(&self) -> Vec<String> {
        let mut rows = Vec::new();
        let options = FormatOptions::new().with_null("NULL");
        for batch in self.read_batches().await {
            let printable = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, array)| {
                match field.extension_type_name() {
                    Some(VARIANT_EXTENSION) => {
                        std::sync::Arc::new(firn_reader::variant::to_json(array).unwrap())
                    }
                    Some(WKB_EXTENSION) => std::sync::Arc::new(firn_reader::geo::to_wkt(array).unwrap()),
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

fn build_input(name: &str, bytes: impl AsRef<[u8]>) -> Input {
    Input::stream(name, Cursor::new(bytes.as_ref().to_vec()))
}

/// Returns the error message from loading `bytes` into a table of `columns`.
async fn get_load_error(columns: &str, bytes: impl AsRef<[u8]>) -> String {
    let fixture = IngestFixture::with_columns(columns).await;
    let message = fixture.get_load_error(bytes).await;
    assert!(fixture.load_table().await.metadata().snapshots().is_empty(), "something was committed");
    message
}

#[track_caller]
fn assert_contains(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}
