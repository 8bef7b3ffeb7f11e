//! `InputSet`, its stream and its typed errors.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use firn_formats::spec::{ErrorKind, Field, Schema, Type};
use firn_formats::{Input, InputSet, OptionHint, OptionName, Problem, ReadOptions};
use futures::{StreamExt, TryStreamExt};

use crate::fixture::build_input;

async fn open_text(text: &str) -> InputSet {
    InputSet::open(vec![build_input("in", text)], ReadOptions::default()).await.unwrap()
}

fn build_schema(ty: Type) -> Schema {
    Schema::new(vec![Field::optional(1, "v", ty)])
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn parallel_decoding_keeps_the_order_of_inputs_and_rows() {
    let build_csv = |values: std::ops::Range<i64>| {
        format!("v\n{}", values.map(|value| format!("{value}\n")).collect::<String>())
    };
    let inputs = vec![build_input("a", build_csv(0..200_000)), build_input("b", build_csv(200_000..200_010))];
    let inputs = InputSet::open(inputs, ReadOptions::default()).await.unwrap();
    let mut stream = inputs.read(&build_schema(Type::Long)).await.unwrap();
    // The temporary copies of the streams must outlive the `InputSet`.
    drop(inputs);
    let mut values = Vec::<i64>::new();
    while let Some(batch) = stream.try_next().await.unwrap() {
        assert_eq!(batch.schema(), stream.schema());
        values.extend(batch.column(0).as_primitive::<Int64Type>().values());
    }
    assert!(values.into_iter().eq(0..200_010));
    assert_eq!(stream.row_count(), 200_010);
}

#[tokio::test]
async fn the_inferred_schema_has_field_ids_and_covers_the_last_row() {
    let inputs = open_text(&format!("v\n{}0.5\n", "1234567890123\n".repeat(250_000))).await;
    assert_eq!(inputs.infer_schema().await.unwrap().schema, build_schema(Type::Double));
}

#[tokio::test]
async fn the_stream_ends_after_an_error() {
    let inputs =
        InputSet::open(vec![build_input("a", "v\nx\n"), build_input("b", "v\n1\n")], ReadOptions::default())
            .await;
    let mut stream = inputs.unwrap().read(&build_schema(Type::Long)).await.unwrap();
    let error = stream.next().await.unwrap().unwrap_err();
    assert_eq!((error.input.as_str(), error.line, error.problem.row()), ("a", Some(2), Some(0)));
    assert!(stream.next().await.is_none());
    assert!(stream.take_warnings().is_empty());
}

#[tokio::test]
async fn an_error_has_a_typed_hint_that_its_message_can_omit() {
    let mut stream = open_text("v\n01/02/2024\n").await.read(&build_schema(Type::Date)).await.unwrap();
    let error = stream.try_next().await.unwrap_err();
    let message = r#"in:2: row 1, column v: "01/02/2024" could be 2024-02-01 or 2024-01-02"#;
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert_eq!(error.hint(), Some(OptionHint::DateOrder));
    assert_eq!(error.format_without_hint(), message);
    assert_eq!(error.to_string(), format!("{message}; set the option `date_order`"));
}

#[tokio::test]
async fn a_warning_has_a_typed_hint() {
    let mut stream = open_text("v\n1\n\n2\n").await.read(&build_schema(Type::Long)).await.unwrap();
    while stream.try_next().await.unwrap().is_some() {}
    let warnings = stream.take_warnings();
    assert_eq!(warnings.len(), 1);
    assert_eq!(warnings[0].warning, "in: skipped empty rows (1)");
    assert_eq!(warnings[0].hint, Some(OptionHint::KeepEmptyRows));
}

#[tokio::test]
async fn opening_rejects_a_missing_file_and_an_inapplicable_option() {
    let directory = tempfile::tempdir().unwrap();
    let missing =
        InputSet::open(vec![Input::file(directory.path().join("a.csv"))], ReadOptions::default()).await;
    assert_eq!(missing.err().unwrap().kind(), ErrorKind::NotFound);

    let options = ReadOptions { delimiter: Some(b';'), ..ReadOptions::default() };
    let error = InputSet::open(vec![build_input("in", "{}")], options).await.err().unwrap();
    assert!(matches!(*error.problem, Problem::InapplicableOption(OptionName::Delimiter)), "{error}");
}
