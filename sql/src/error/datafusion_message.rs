//! Shortens DataFusion's error messages, and replaces Arrow's type names with SQL's.

use std::sync::Arc;

use arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use tokio::task::JoinError;

/// Some messages contain an entire syntax tree.
const MAX_MESSAGE_CHARS: usize = 300;

const REWORDINGS: &[(&str, &str)] = &[
    (r#"Struct("metadata": non-null BinaryView, "value": non-null BinaryView)"#, "VARIANT"),
    (".\nDid you mean", "; did you mean"),
    ("Invalid function", "no function"),
    ("Execution error: ", ""),
    ("Error during planning: ", ""),
    (", field: 'element'", ""),
    ("Timestamp(µs, \"UTC\")", "TIMESTAMPTZ"),
    ("Timestamp(µs)", "TIMESTAMP"),
    ("Timestamp(ns, \"UTC\")", "TIMESTAMPTZ(9)"),
    ("Timestamp(ns)", "TIMESTAMP(9)"),
    ("Time64", "TIME"),
    (r#"Map("key_value": non-null Struct("#, "Map("),
    ("), unsorted)", ")"),
    ("FixedSizeBinary", "FIXED"),
    ("Interval(MonthDayNano)", "INTERVAL"),
    ("Cannot coerce arithmetic expression", "cannot compute"),
    (" to valid types", ""),
    ("Utf8View", "STRING"),
    ("Utf8", "STRING"),
    ("BinaryView", "BINARY"),
    ("UInt64", "BIGINT"),
    ("Int32", "INT"),
    ("Int64Array", "integer"),
    ("Int64", "BIGINT"),
    ("Float32", "FLOAT"),
    ("Float64", "DOUBLE"),
    ("Decimal128", "DECIMAL"),
    ("Date32", "DATE"),
    ("(µs)", ""),
    ("Overflow happened on: ", ""),
];

/// The hint to append to a message that contains both fragments.
const HINTS: [([&str; 2], &str); 5] = [
    (["cannot compute", "TIMESTAMP"], "add or subtract an interval, as in INTERVAL '1' DAY"),
    (["cannot compute", "STRING"], "CAST the text to a number, or join texts with ||"),
    (["invalid input syntax", "interval"], "write it like INTERVAL '2' DAY or INTERVAL '1 month 3 hours'"),
    (
        ["subquery", "more than one row"],
        "narrow its WHERE, use IN, or choose with an aggregate such as max()",
    ),
    (["cannot infer common", "type"], "CAST one side to the type of the other"),
];

/// DataFusion reports as an internal error a timestamp that a change of time zone moves out of range.
const OUT_OF_RANGE: &str = "if the date is out of range";

pub(super) fn summarize_error(error: &DataFusionError) -> String {
    let mut text = extract_message(error);
    if let Some((_, call)) = text.split_once("`retract_batch` is not implemented: ") {
        let name = call.split('(').next().unwrap_or(call);
        return format!("the frame of {name} must start at UNBOUNDED PRECEDING");
    }
    if let Some((_, call)) = text.split_once("No function matches the given name and argument types '") {
        let call = call.split("'. You might").next().unwrap_or(call);
        text = format!("cannot call {call}; check the number of its arguments, or CAST them");
    }
    rewrite_message(&text)
}

/// Whether `error` reports a defect in DataFusion, rather than in the statement.
pub(super) fn is_internal(error: &DataFusionError) -> bool {
    match error {
        DataFusionError::Internal(text) => !text.contains(OUT_OF_RANGE),
        DataFusionError::ExecutionJoin(_) => true,
        DataFusionError::External(source) => is_task_failure(&**source),
        _ => false,
    }
}

/// Whether a task of the query has panicked. DataFusion shares that error among the partitions that wait for it.
pub(super) fn is_task_failure(source: &(dyn std::error::Error + 'static)) -> bool {
    source.is::<JoinError>() || source.is::<Arc<JoinError>>()
}

/// The first line of a message of DataFusion or Arrow, with SQL's names for types.
pub(super) fn rewrite_message(text: &str) -> String {
    let text = rename_types(text);
    let line = text.lines().next().unwrap_or_default().trim_end_matches(['.', ' ']);
    let mut characters = line.chars();
    let starts_with_capital = line.chars().nth(1).is_some_and(char::is_lowercase);
    let first =
        characters.next().map(|first| if starts_with_capital { first.to_ascii_lowercase() } else { first });
    let line: String = first.into_iter().chain(characters.take(MAX_MESSAGE_CHARS)).collect();
    match HINTS.iter().find(|(fragments, _)| fragments.iter().all(|fragment| line.contains(fragment))) {
        Some((_, hint)) => format!("{line}; {hint}"),
        None => line,
    }
}

fn extract_message(error: &DataFusionError) -> String {
    match error {
        DataFusionError::ArrowError(inner, _) => match &**inner {
            ArrowError::DivideByZero => {
                "division by zero; write NULLIF(divisor, 0) to get null instead".into()
            }
            ArrowError::CastError(text) => format!("{text}; TRY_CAST gives null instead"),
            ArrowError::ExternalError(source) => source.to_string(),
            ArrowError::InvalidArgumentError(text)
            | ArrowError::ComputeError(text)
            | ArrowError::ParseError(text) => text.clone(),
            other => other.to_string(),
        },
        DataFusionError::SchemaError(inner, _) if let SchemaError::FieldNotFound { field, .. } = &**inner => {
            format!("{} cannot be used here", field.flat_name())
        }
        DataFusionError::NotImplemented(text) => format!("not supported: {text}"),
        DataFusionError::Internal(text) => text.clone(),
        other => other.message().into(),
    }
}

/// A message of DataFusion or Arrow, with SQL's names for types.
pub(super) fn rename_types(text: &str) -> String {
    REWORDINGS
        .iter()
        .fold(strip_metadata(text), |text, (original, replacement)| text.replace(original, replacement))
}

/// Removes field metadata, such as field IDs and extension types, from the type names in `text`.
fn strip_metadata(text: &str) -> String {
    let mut segments = text.split(", metadata: {");
    let first = segments.next();
    first.into_iter().chain(segments.map(skip_metadata)).collect()
}

/// The text after the brace that closes a field's metadata. A value in it may be JSON, with braces and escaped quotes.
fn skip_metadata(text: &str) -> &str {
    let mut is_quoted = false;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '"' => is_quoted = !is_quoted,
            '}' if !is_quoted => return characters.as_str(),
            _ => {}
        }
    }
    text
}
