//! Every function, operator and cast on table columns of every type gives a result or a clear error.
//!
//! `cargo test` runs a seeded sample. The whole matrix is
//! `cargo test -p firn-sql every_function_on_every_type -- --ignored`. With `FIRN_MATRIX=text` and `--nocapture`, it
//! runs only the statements that contain that text, and prints the outcome of each.

mod columns;
mod statements;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use firn_spec::arrow::VARIANT_EXTENSION;
use firn_sql::{Error, Output};
use futures::{StreamExt, TryStreamExt};

use crate::support::Warehouse;

const SAMPLE_SIZE: usize = 1000;

/// How a variant's storage struct shows in the text of a type, of a value and of a list of fields.
const STORAGE_TEXT: [&str; 3] = ["\"metadata\"", "{metadata:", "metadata, value"];

/// Text that makes a message unclear, or shows a defect of the engine.
const UNCLEAR_TEXT: [&str; 5] =
    ["PARQUET:field_id", "ARROW:extension", "Internal error", "Field {", "must match schema types"];

#[tokio::test(flavor = "multi_thread")]
async fn a_sample_of_functions_on_every_type() {
    let warehouse = Warehouse::from_script(&columns::create_tables()).await;
    let mut statements = statements::list_all(&warehouse.session);
    fastrand::Rng::with_seed(1).shuffle(&mut statements);
    statements.truncate(SAMPLE_SIZE);
    let result_count = check_all(&warehouse, statements, false).await;
    assert!(result_count > SAMPLE_SIZE / 20, "only {result_count} statements gave a result");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes; run it with --ignored"]
async fn every_function_on_every_type() {
    let warehouse = Warehouse::from_script(&columns::create_tables()).await;
    let filter = std::env::var("FIRN_MATRIX").ok();
    let mut statements = statements::list_all(&warehouse.session);
    statements.retain(|statement| filter.as_ref().is_none_or(|text| statement.contains(text)));
    let statement_count = statements.len();
    let result_count = check_all(&warehouse, statements, filter.is_some()).await;
    println!("{statement_count} statements, {result_count} results");
    assert!(result_count > 0 || filter.is_some(), "no statement gave a result");
}

/// Asserts that no statement shows a defect, and returns how many gave a result.
async fn check_all(warehouse: &Warehouse, statements: Vec<String>, is_verbose: bool) -> usize {
    let check = async |statement: String| {
        let mut outcomes = Vec::new();
        for table in columns::TABLES {
            let sql = statement.replace("$table", table);
            let outcome = run_statement(warehouse, &sql).await;
            if is_verbose {
                println!("{sql} => {outcome:?}");
            }
            let is_result = matches!(outcome, Outcome::Result);
            outcomes.push((sql, outcome));
            // Only a call that takes these types can fail on their extreme values.
            if !is_result {
                break;
            }
        }
        outcomes
    };
    let outcomes: Vec<_> = futures::stream::iter(statements).map(check).buffer_unordered(4).collect().await;
    let mut defects = Vec::new();
    for (sql, outcome) in outcomes.iter().flatten() {
        if let Outcome::Defect(defect) = outcome {
            defects.push(format!("{sql}: {defect}"));
        }
    }
    assert!(defects.is_empty(), "{} defects:\n{}", defects.len(), defects.join("\n"));
    outcomes.iter().filter(|outcomes| matches!(outcomes[0].1, Outcome::Result)).count()
}

#[derive(Debug)]
enum Outcome {
    Result,
    Refusal(#[expect(dead_code, reason = "it is printed")] String),
    Defect(String),
}

async fn run_statement(warehouse: &Warehouse, sql: &str) -> Outcome {
    let read_batches = async {
        let Output::Rows(rows) = warehouse.session.execute(sql).await?.output else {
            panic!("{sql} gave no rows")
        };
        rows.try_collect::<Vec<_>>().await
    };
    match read_batches.await {
        Ok(batches) => batches.iter().find_map(find_defect).map_or(Outcome::Result, Outcome::Defect),
        Err(error) if matches!(error, Error::Internal(_)) || has_forbidden_text(&error.to_string()) => {
            Outcome::Defect(error.to_string())
        }
        Err(error) => Outcome::Refusal(error.to_string()),
    }
}

fn has_forbidden_text(text: &str) -> bool {
    STORAGE_TEXT.iter().chain(&UNCLEAR_TEXT).any(|forbidden| text.contains(forbidden))
}

fn find_defect(batch: &RecordBatch) -> Option<String> {
    for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
        if let Err(error) = column.to_data().validate_full() {
            return Some(format!("invalid array: {error}"));
        }
        if has_storage_struct(field) {
            return Some(format!("the result has a variant's storage struct: {field}"));
        }
        if field.data_type().is_string() {
            let formatter = ArrayFormatter::try_new(column, &FormatOptions::new()).unwrap();
            let mut texts = (0..column.len()).map(|row| formatter.value(row).to_string());
            if let Some(text) = texts.find(|text| STORAGE_TEXT.iter().any(|storage| text.contains(storage))) {
                return Some(format!("the result shows the layout of a value: {text}"));
            }
        }
    }
    None
}

/// Whether the field has a part of a variant that is not marked as a variant. No column of the tables has a field
/// named `metadata`.
fn has_storage_struct(field: &Field) -> bool {
    match field.data_type() {
        _ if field.extension_type_name() == Some(VARIANT_EXTENSION) => {
            !matches!(field.data_type(), DataType::Struct(_))
        }
        DataType::Struct(members) => members.iter().any(|member| has_storage_struct(member)),
        DataType::List(child) | DataType::LargeList(child) | DataType::Map(child, _) => {
            has_storage_struct(child)
        }
        _ => field.name().ends_with("metadata"),
    }
}
