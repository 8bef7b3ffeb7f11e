//! Detects corruption in a table's metadata and files.

mod files;
mod metrics;
mod promotions;
mod rows;

use std::fmt::{self, Display, Formatter};

use firn_io::StoredTable;
use firn_spec::Warning;
use serde::Serialize;

use crate::Result;

/// How much [`check`] reads.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CheckLevel {
    /// Check the schemas and the manifests, and that the files of each snapshot exist.
    #[default]
    Metadata,
    /// Also read every row of every branch and tag, and check it against its file's metrics and partition.
    Rows,
}

/// One instance of corruption.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// A stable identifier of the problem type, such as `missing-file`.
    pub kind: &'static str,
    /// A description of the problem.
    pub message: String,
    /// The location of the affected file, if any.
    pub file: Option<String>,
}

impl Problem {
    fn in_file(kind: &'static str, file: &str, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), file: Some(file.into()) }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{}: {file}: {}", self.kind, self.message),
            None => write!(f, "{}: {}", self.kind, self.message),
        }
    }
}

/// The result of [`check`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// The problems; empty if the table is valid.
    pub problems: Vec<Problem>,
    /// Irregularities that do not affect Firn but may affect other engines.
    pub warnings: Vec<Warning>,
    /// The number of snapshots checked.
    pub snapshots: usize,
    /// The number of distinct manifests.
    pub manifests: usize,
    /// The number of distinct data and delete files.
    pub files: usize,
    /// The number of rows read.
    pub rows: u64,
}

/// Checks for invalid changes in the schema history, missing or unreadable files and duplicate entries, and at
/// [`CheckLevel::Rows`] for bounds, counts and partition values that the data contradicts. Changes nothing.
///
/// # Errors
/// Only if the storage fails. Corruption is returned in the report.
#[tracing::instrument(level = "debug", skip(table))]
pub async fn check(table: &StoredTable, level: CheckLevel) -> Result<CheckReport> {
    let mut report = CheckReport { snapshots: table.metadata.snapshots().len(), ..CheckReport::default() };
    let mut violations = firn_evolution::faults(&table.metadata);
    files::check_files(table, &mut report).await?;
    // Showing that no file has an old type needs every manifest to be readable.
    if report.problems.is_empty() {
        promotions::retain_effective_violations(table, &mut violations).await?;
    }
    if level == CheckLevel::Rows {
        rows::check_rows(table, &mut report).await?;
    }
    report.problems.sort();
    let schema_problems = violations.into_iter().map(|violation| Problem {
        kind: violation.kind,
        message: violation.message,
        file: None,
    });
    report.problems.splice(..0, schema_problems);
    report.problems.dedup();
    Ok(report)
}
