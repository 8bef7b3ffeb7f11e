//! `firn plan`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray, StructArray};
use firn_spec::sql::{Token, TokenWithSpan, tokenize};
use firn_sql::Session;
use firn_sql::rollout::{Proposal, QueryCheck, TableChange, Verdict};
use futures::{TryStreamExt, stream};
use serde::Serialize;
use serde_json::json;

use super::files::find_sql_files;
use super::impact;
use crate::context::Context;
use crate::error::{CliError, EXIT_PROBLEM_FOUND};
use crate::hints::format_with_hint;
use crate::output::{
    Report, RowFormat, StyledLine, TextStyle, format_count, print_library_warning, print_rows,
};
use crate::script::{Script, ScriptArgs};

const PREVIEW_ROWS: usize = 10;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Exit status: 3 if existing data prevents the change, or if a query fails, changes meaning or cannot be analysed; with \
no queries, 3 if the change breaks readers or writers. Otherwise 0.

Examples:
  firn plan \"ALTER TABLE events DROP COLUMN country\"
  firn plan -f change.sql --queries dashboards --preview")]
pub(crate) struct PlanArgs {
    #[command(flatten)]
    script: ScriptArgs,
    /// The queries that use the tables: SQL files, or directories of .sql files
    #[arg(long, value_name = "PATH", num_args = 1..)]
    queries: Vec<PathBuf>,
    /// Show some rows as they would read after the change
    #[arg(long)]
    preview: bool,
    #[command(flatten)]
    report: Report,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename = "query")]
struct QueryRecord {
    file: String,
    #[serde(flatten)]
    check: QueryCheck,
}

impl PlanArgs {
    pub(super) async fn run(self, context: &Context) -> Result<ExitCode, CliError> {
        let script = self.script.read()?;
        let files = find_sql_files(&self.queries)?;
        let session = Session::new(context.catalog().await?.clone());
        let proposal = Proposal::new(&session, &script.text)
            .await
            .map_err(|error| CliError::from(error).with_snippet(&script))?;
        let scripts = files.iter().map(|file| Script::read(file)).collect::<Result<Vec<_>, _>>()?;
        let mut queries = Vec::new();
        let checks_by_script = proposal.check(scripts.iter().map(|script| &script.text)).await?;
        for (script, checks) in scripts.iter().zip(checks_by_script) {
            queries.extend(checks.into_iter().map(|check| QueryRecord { file: script.name.clone(), check }));
        }
        if queries.is_empty() && !files.is_empty() {
            return Err(CliError::new("the files given with --queries contain no query"));
        }
        for change in proposal.tables() {
            self.print_change(change)?;
            if self.preview && change.refusals.is_empty() {
                self.print_preview(&proposal, change).await?;
            }
        }
        queries.iter().try_for_each(|query| self.print_query(query))?;
        self.print_summary(&proposal, &queries)
    }

    fn print_change(&self, change: &TableChange) -> Result<(), CliError> {
        change.warnings.iter().for_each(print_library_warning);
        let table = &change.name();
        if self.report.is_jsonl() {
            impact::print_json(&self.report, change)?;
            let mut details =
                change.refusals.iter().map(|error| json!({ "message": format_with_hint(error) }));
            return details.try_for_each(|detail| {
                self.report.print_json(&impact::TableRecord { kind: "refusal", table, detail })
            });
        }
        let mut lines = vec![StyledLine::new(TextStyle::Bold, format_args!("table {table}"))];
        lines.extend(impact::format_lines(&change.impact));
        if change.impact.changes.is_empty() {
            lines.push("  no change".into());
        }
        for error in &change.refusals {
            lines.push(
                StyledLine::new(TextStyle::Error, "  refused: ")
                    .append(TextStyle::Normal, format_with_hint(error)),
            );
        }
        lines.push(StyledLine::default());
        self.report.print_lines(lines)
    }

    async fn print_preview(&self, proposal: &Proposal, change: &TableChange) -> Result<(), CliError> {
        let rows = proposal.preview(change, PREVIEW_ROWS).await?;
        if !self.report.is_jsonl() {
            print_rows(RowFormat::Table, rows.schema(), rows).await?;
            return self.report.print_text("");
        }
        for batch in rows.try_collect::<Vec<_>>().await? {
            let repeat_string =
                |text: &str| Arc::new(StringArray::new_repeated(text, batch.num_rows())) as ArrayRef;
            let columns = [("kind", repeat_string("preview")), ("table", repeat_string(&change.name()))];
            let row = ("row", Arc::new(StructArray::from(batch)) as ArrayRef);
            let records = RecordBatch::try_from_iter(columns.into_iter().chain([row]))?;
            print_rows(RowFormat::Jsonl, records.schema(), stream::iter([Ok::<_, CliError>(records)]))
                .await?;
        }
        Ok(())
    }

    fn print_query(&self, query @ QueryRecord { file, check }: &QueryRecord) -> Result<(), CliError> {
        if self.report.is_jsonl() {
            return self.report.print_json(query);
        }
        if check.verdict == Verdict::Passes && check.reasons.is_empty() {
            return Ok(());
        }
        let location =
            StyledLine::new(TextStyle::Accent, format_args!("{file}:{}:{}: ", check.line, check.column));
        let style = if check.verdict.is_problem() { TextStyle::Error } else { TextStyle::Warning };
        let reasons = check.reasons.iter().map(|reason| format!("  {reason}").into());
        self.report.print_lines(
            [location.append(style, describe_verdict(check.verdict)[0])].into_iter().chain(reasons),
        )?;
        if let Some(corrected) = &check.corrected {
            self.report.print_text(format_args!("  corrected:\n{};", indent_statement(corrected)))?;
        }
        self.report.print_text("")
    }

    fn print_summary(&self, proposal: &Proposal, queries: &[QueryRecord]) -> Result<ExitCode, CliError> {
        let has_validation_errors = proposal.tables().iter().any(|change| !change.refusals.is_empty());
        let problem_count = queries.iter().filter(|query| query.check.verdict.is_problem()).count();
        let passed =
            !has_validation_errors && problem_count == 0 && !(queries.is_empty() && proposal.is_breaking());
        if self.report.is_jsonl() {
            self.report.print_json(&json!({
                "kind": "summary",
                "passed": passed,
                "breaking": proposal.is_breaking(),
                "refused": has_validation_errors,
                "queries": queries.len(),
                "problems": problem_count,
            }))?;
        } else {
            let reason = match (has_validation_errors, queries.is_empty(), proposal.is_breaking()) {
                (true, ..) => "the data rules the change out".into(),
                (_, true, true) => {
                    "the change is breaking; to see which queries it breaks, give --queries".into()
                }
                (_, true, false) => "the change is safe".into(),
                _ => summarize_verdicts(queries),
            };
            let outcome = if passed {
                StyledLine::new(TextStyle::Success, "plan passed")
            } else {
                StyledLine::new(TextStyle::Error, "plan failed")
            };
            self.report.print_lines([
                outcome.append(TextStyle::Normal, format_args!(": {reason}. Nothing was committed."))
            ])?;
        }
        Ok(if passed { ExitCode::SUCCESS } else { ExitCode::from(EXIT_PROBLEM_FOUND) })
    }
}

/// Indents `statement`, unless that would add spaces inside a multi-line identifier or literal.
fn indent_statement(statement: &str) -> String {
    let spans_lines = |token: &TokenWithSpan| {
        !matches!(token.token, Token::Whitespace(_)) && token.span.start.line != token.span.end.line
    };
    if tokenize(statement).is_ok_and(|tokens| tokens.iter().any(spans_lines)) {
        return statement.into();
    }
    statement.lines().map(|line| format!("      {line}")).collect::<Vec<_>>().join("\n")
}

fn summarize_verdicts(queries: &[QueryRecord]) -> String {
    use Verdict::*;
    let format_part = |verdict| {
        let query_count = queries.iter().filter(|query| query.check.verdict == verdict).count();
        (query_count > 0)
            .then(|| format!("{query_count} {}", describe_verdict(verdict)[usize::from(query_count > 1)]))
    };
    let parts: Vec<_> =
        [Fails, ChangesMeaning, NotAnalysed, UsesAlias, Passes].into_iter().filter_map(format_part).collect();
    format!("of {}, {}", format_count(queries.len(), "statement"), parts.join(", "))
}

/// Returns the description of `verdict` in the singular and the plural.
fn describe_verdict(verdict: Verdict) -> [&'static str; 2] {
    match verdict {
        Verdict::Passes => ["passes", "pass"],
        Verdict::UsesAlias => ["uses an alias", "use an alias"],
        Verdict::ChangesMeaning => ["changes meaning", "change meaning"],
        Verdict::Fails => ["fails", "fail"],
        Verdict::NotAnalysed => ["could not be analysed"; 2],
    }
}
