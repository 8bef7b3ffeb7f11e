//! A warehouse in a temporary directory, and results as text.

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use firn_catalog::{Catalog, Table, TableName};
use firn_reader::ScanMetrics;
use firn_sql::{Outcome, Output, Session, split_statements};
use futures::TryStreamExt;
use tempfile::TempDir;

pub(crate) struct Warehouse {
    pub(crate) session: Session,
    pub(crate) directory: TempDir,
}

impl Warehouse {
    /// Creates a warehouse and runs `script` in it.
    pub(crate) async fn from_script(script: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let warehouse = Self { session: Session::new(Catalog::directory(directory.path())), directory };
        // The runtime of most tests has one worker, which would leave repartitioning untested.
        warehouse.set_target_partitions(2);
        warehouse.run_script(script).await;
        warehouse
    }

    pub(crate) fn set_target_partitions(&self, count: usize) {
        let state = self.session.context().state_ref();
        state.write().config_mut().options_mut().execution.target_partitions = count;
    }

    pub(crate) async fn run_script(&self, script: &str) {
        for statement in split_statements(script).unwrap() {
            self.query_rows(&statement.text).await;
        }
    }

    pub(crate) async fn execute_ok(&self, sql: &str) -> Outcome {
        self.session.execute(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// Returns each row as `|`-separated values, or the lines of a status or a text.
    pub(crate) async fn query_rows(&self, sql: &str) -> Vec<String> {
        self.try_query_rows(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    pub(crate) async fn try_query_rows(&self, sql: &str) -> firn_sql::Result<Vec<String>> {
        Ok(match self.session.execute(sql).await?.output {
            Output::Rows(rows) => format_rows(&rows.try_collect::<Vec<_>>().await?),
            Output::Status(text) | Output::Text(text) => text.lines().map(String::from).collect(),
        })
    }

    /// Returns all rows on one line, separated by semicolons.
    pub(crate) async fn query_text(&self, sql: &str) -> String {
        self.query_rows(sql).await.join("; ")
    }

    pub(crate) async fn expect_error(&self, sql: &str) -> String {
        match self.try_query_rows(sql).await {
            Ok(rows) => panic!("{sql} gave {rows:?}"),
            Err(error) => error.to_string(),
        }
    }

    /// Asserts that `sql` fails with a message that contains `fragment`.
    pub(crate) async fn assert_fails(&self, sql: &str, fragment: &str) {
        let error = self.expect_error(sql).await;
        assert!(error.contains(fragment), "{sql:.200}: {error}");
    }

    pub(crate) async fn query_column_names(&self, sql: &str) -> Vec<String> {
        let Output::Rows(rows) = self.execute_ok(sql).await.output else { panic!("{sql} gave no rows") };
        rows.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    /// Returns the metrics of the query's last scan.
    pub(crate) async fn query_metrics(&self, sql: &str) -> ScanMetrics {
        let Output::Rows(mut rows) = self.execute_ok(sql).await.output else { panic!("{sql} gave no rows") };
        while rows.try_next().await.unwrap().is_some() {}
        rows.metrics().pop().unwrap_or_default()
    }

    pub(crate) async fn load_table(&self, name: &str) -> Table {
        self.session.catalog().load_table(&TableName::new(["default"], name)).await.unwrap()
    }
}

pub(crate) fn format_rows(batches: &[RecordBatch]) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let mut lines = Vec::new();
    for batch in batches {
        let columns: Vec<_> =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
        let line =
            |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
        lines.extend((0..batch.num_rows()).map(line));
    }
    lines
}
