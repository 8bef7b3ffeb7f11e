//! Defects of DataFusion, asserted on a bare session. A failure here means that the defect is fixed upstream, and
//! that its workaround in `src/workarounds` can go.

mod eager_conditions;
mod list_arithmetic;
mod map_entries;
mod nested_extremes;
mod queries;
mod unbounded_lengths;

use datafusion::prelude::SessionContext;

use crate::support::format_rows;

/// Runs statements that are separated by semicolons, and returns the rows of the last one or the first error.
pub(crate) async fn run_on(context: &SessionContext, script: &str) -> Result<String, String> {
    let mut rows = Vec::new();
    for statement in script.split(';') {
        let frame = context.sql(statement).await.map_err(|error| error.to_string())?;
        rows = format_rows(&frame.collect().await.map_err(|error| error.to_string())?);
    }
    Ok(rows.join("; "))
}
