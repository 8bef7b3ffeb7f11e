//! Checks the statements of a consumer's script against a proposed change.

use firn_spec::sql::{Parser, Token};
use serde::Serialize;

use super::rewrite_query::{locate_chars, rewrite_statement};
use super::semantic_diff::{
    Analysis, diff_results, find_new_nulls, find_null_violations, find_rebound_names,
};
use super::{TableChange, apply_use_statement};
use crate::statement_context::StatementContext;
use crate::table_reference::peek_location;
use crate::{Error, Result, Statement, split_statements};

/// The effect of a change on one statement.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct QueryCheck {
    /// The 1-based line in the script of the problem if that is known, or else of the statement.
    pub line: u64,
    /// The 1-based column in that line, in characters.
    pub column: u64,
    /// The outcome.
    pub verdict: Verdict,
    /// The reasons for the verdict.
    pub reasons: Vec<String>,
    /// The statement rewritten for renamed or reordered columns. It has been planned against the new schema.
    pub corrected: Option<String>,
}

/// The outcomes of a [`QueryCheck`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The statement behaves as before, or was written for the new schema.
    Passes,
    /// The statement behaves as before, but only in Firn and only until an alias expires.
    UsesAlias,
    /// The statement still runs, with different semantics.
    ChangesMeaning,
    /// The statement no longer runs.
    Fails,
    /// The statement cannot be planned either before or after the change.
    NotAnalysed,
}

impl Verdict {
    /// Whether this verdict should block the change.
    pub fn is_problem(self) -> bool {
        !matches!(self, Self::Passes | Self::UsesAlias)
    }
}

impl QueryCheck {
    fn new(statement: &Statement, verdict: Verdict, reasons: Vec<String>) -> Self {
        Self { line: statement.line, column: statement.column, verdict, reasons, corrected: None }
    }

    fn from_error(statement: &Statement, verdict: Verdict, error: &Error) -> Self {
        let (line, column) = error.position().unwrap_or((statement.line, statement.column));
        let message = error.to_string();
        let reason = message.strip_suffix(&format!(" at line {line}, column {column}")).unwrap_or(&message);
        Self { line, column, ..Self::new(statement, verdict, vec![reason.into()]) }
    }
}

pub(super) fn check_script(
    context: &mut StatementContext,
    script: &str,
    changes: &[TableChange],
) -> Vec<QueryCheck> {
    let statements = match split_statements(script) {
        Ok(statements) => statements,
        Err(error) => return vec![QueryCheck::from_error(&Statement::new(""), Verdict::NotAnalysed, &error)],
    };
    let check = |statement: &Statement| {
        let checked = check_statement(context, statement, changes);
        checked.unwrap_or_else(|error| Some(QueryCheck::from_error(statement, Verdict::NotAnalysed, &error)))
    };
    statements.iter().filter_map(check).collect()
}

fn check_statement(
    context: &mut StatementContext,
    statement: &Statement,
    changes: &[TableChange],
) -> Result<Option<QueryCheck>> {
    let mut parser = Parser::new(statement.tokens()?);
    if apply_use_statement(context, &mut parser)? {
        return Ok(None);
    }
    let (prefix, query) = split_definition(statement, &mut parser);
    let before = Analysis::new(context, &query, &[]);
    let after = Analysis::new(context, &query, changes);
    let (mut check, baseline) = match (&before, &after) {
        (Err(_), Err(error)) => return Ok(Some(QueryCheck::from_error(&query, Verdict::NotAnalysed, error))),
        (Ok(before), Err(error)) => (QueryCheck::from_error(&query, Verdict::Fails, error), before),
        (_, Ok(after)) => {
            (compare_analyses(&query, before.as_ref().ok(), after, changes), before.as_ref().unwrap_or(after))
        }
    };
    if check.verdict != Verdict::Passes
        && let Some(text) = rewrite_statement(&query, &baseline.planned, changes)
        && let Ok(fixed) = Analysis::new(context, &Statement { text: text.clone(), ..query }, changes)
    {
        let remaining = diff_results(baseline, &fixed, changes, false)
            .into_iter()
            .filter(|remaining| !check.reasons.contains(remaining));
        check.reasons.extend(
            remaining.map(|remaining| format!("even when corrected, {remaining}")).collect::<Vec<_>>(),
        );
        check.corrected = Some(prefix + &text);
    }
    Ok(Some(check))
}

fn compare_analyses(
    query: &Statement,
    before: Option<&Analysis>,
    after: &Analysis,
    changes: &[TableChange],
) -> QueryCheck {
    let nulls = find_null_violations(after, changes);
    if !nulls.is_empty() {
        return QueryCheck::new(query, Verdict::Fails, nulls);
    }
    if let Some(before) = before {
        let mut problems = find_rebound_names(before, after, changes);
        problems.extend(diff_results(before, after, changes, !problems.is_empty()));
        if !problems.is_empty() {
            return QueryCheck::new(query, Verdict::ChangesMeaning, problems);
        }
        let nulls = find_new_nulls(before, after);
        if !nulls.is_empty() {
            return QueryCheck::new(query, Verdict::Fails, nulls);
        }
    }
    match after.planned.references.iter().find(|reference| reference.via_alias) {
        Some(alias) => {
            let reasons = after.planned.warnings.iter().map(ToString::to_string).collect();
            let check = QueryCheck::new(query, Verdict::UsesAlias, reasons);
            QueryCheck { line: alias.span.start.line, column: alias.span.start.column, ..check }
        }
        None => {
            let note = before.is_none().then(|| "it works only after the change".into());
            QueryCheck::new(query, Verdict::Passes, note.into_iter().collect())
        }
    }
}

/// Splits `CREATE VIEW v AS query` or `CREATE TABLE t AS query` into the text before the query, and the query. For
/// any other statement the first part is empty.
fn split_definition(statement: &Statement, parser: &mut Parser) -> (String, Statement) {
    let is_definition = parser.is_keyword(0, "CREATE");
    while is_definition && *parser.peek(0) != Token::EOF {
        let is_query = *parser.peek(1) == Token::LParen
            || parser.is_keyword(1, "SELECT")
            || parser.is_keyword(1, "WITH");
        let is_before_query = parser.is_keyword(0, "AS") && is_query;
        parser.advance();
        if is_before_query {
            let start = peek_location(parser);
            let prefix: String =
                locate_chars(statement).take_while(|(at, _)| *at < start).map(|(_, c)| c).collect();
            let query = Statement::new(&statement.text[prefix.len()..]);
            return (prefix, Statement { line: start.line, column: start.column, ..query });
        }
    }
    (String::new(), statement.clone())
}
