//! Runs SQL and formats the result as text.

use arrow::util::display::{ArrayFormatter, FormatOptions};
use firn_sql::{Output, Session};
use futures::TryStreamExt;

/// Returns a line of column names and one line per row, with `|` between values.
pub(crate) async fn query_lines(session: &Session, sql: &str) -> Vec<String> {
    let result = session.execute(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    let Output::Rows(rows) = result.output else { return Vec::new() };
    let names: Vec<_> = rows.schema().fields().iter().map(|field| field.name().clone()).collect();
    let mut lines = vec![names.join("|")];
    let options = FormatOptions::new().with_null("null");
    for batch in rows.try_collect::<Vec<_>>().await.unwrap() {
        let columns: Vec<_> =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
        let line =
            |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
        lines.extend((0..batch.num_rows()).map(line));
    }
    lines
}
