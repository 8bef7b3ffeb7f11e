//! Dispatches a statement by its first keyword, and retries it on a commit conflict.

mod alter;
mod assign;
mod call;
mod create;
mod drop;
mod insert;
mod insert_clauses;
mod query;
mod refs;
mod show;
mod update_delete;
mod values;

use std::time::Duration;

use datafusion::logical_expr::LogicalPlan;
use firn_spec::FieldId;
use firn_spec::sql::{Parser, Token, TokenWithSpan};
use firn_writer::Transaction;

use crate::error::to_position;
use crate::statement_context::StatementContext;
use crate::table_reference::{ResolvedTable, peek_location};
use crate::{Error, Output, Planned, PlannedKind, Result, Statement};

/// The maximum number of attempts at a statement that conflicts with concurrent commits.
const MAX_ATTEMPTS: u64 = 20;

#[derive(Clone, Copy)]
enum StatementKind {
    Query,
    Insert,
    Update,
    Delete,
    Other(fn(&StatementContext, &mut Parser) -> Result<Output>),
    Copy,
    Unsupported(&'static str),
}

const NO_TRANSACTIONS: &str = "each statement commits on its own; to publish several at once, write to a branch \
    and CALL system.fast_forward";

/// The statements by first keyword. Each handler receives the parser positioned before that keyword.
const STATEMENT_KINDS: [(&str, StatementKind); 28] = [
    ("SELECT", StatementKind::Query),
    ("WITH", StatementKind::Query),
    ("VALUES", StatementKind::Query),
    ("FROM", StatementKind::Query),
    ("INSERT", StatementKind::Insert),
    ("UPDATE", StatementKind::Update),
    ("DELETE", StatementKind::Delete),
    ("TRUNCATE", StatementKind::Other(StatementContext::execute_truncate)),
    ("CREATE", StatementKind::Other(StatementContext::execute_create)),
    ("REPLACE", StatementKind::Other(StatementContext::execute_create)),
    ("ALTER", StatementKind::Other(StatementContext::execute_alter)),
    ("COMMENT", StatementKind::Other(StatementContext::execute_comment)),
    ("DROP", StatementKind::Other(StatementContext::execute_drop)),
    ("SHOW", StatementKind::Other(StatementContext::execute_show)),
    ("DESCRIBE", StatementKind::Other(StatementContext::execute_describe)),
    ("DESC", StatementKind::Other(StatementContext::execute_describe)),
    ("USE", StatementKind::Other(StatementContext::execute_use)),
    ("EXPLAIN", StatementKind::Other(StatementContext::execute_explain)),
    ("CALL", StatementKind::Other(StatementContext::execute_call)),
    (
        "MERGE",
        StatementKind::Unsupported(
            "MERGE is not supported; use UPDATE or DELETE with a subquery, then INSERT",
        ),
    ),
    ("SET", StatementKind::Unsupported("a session has no settings; use ALTER TABLE ... SET TBLPROPERTIES")),
    ("COPY", StatementKind::Copy),
    (
        "OPTIMIZE",
        StatementKind::Unsupported("OPTIMIZE is not supported; write ALTER TABLE name EXECUTE optimize"),
    ),
    (
        "VACUUM",
        StatementKind::Unsupported("VACUUM is not supported; write CALL system.expire_snapshots('name')"),
    ),
    ("BEGIN", StatementKind::Unsupported(NO_TRANSACTIONS)),
    ("START", StatementKind::Unsupported(NO_TRANSACTIONS)),
    ("COMMIT", StatementKind::Unsupported(NO_TRANSACTIONS)),
    ("ROLLBACK", StatementKind::Unsupported(NO_TRANSACTIONS)),
];

fn classify_statement(parser: &mut Parser) -> Result<StatementKind> {
    if let Some((_, kind)) = STATEMENT_KINDS.iter().find(|(word, _)| parser.is_keyword(0, word)) {
        return Ok(*kind);
    }
    let closest = match parser.peek(0) {
        Token::LParen => return Ok(StatementKind::Query),
        Token::Word(word) => firn_spec::closest_name(&word.value, STATEMENT_KINDS.map(|(word, _)| word)),
        _ => None,
    };
    Err(match closest {
        Some(word) => Error::at(
            peek_location(parser),
            format!("unexpected `{}` (did you mean {word}?)", parser.peek(0)),
        ),
        None => parser.expected("a statement such as SELECT, INSERT, CREATE, ALTER or SHOW").into(),
    })
}

/// The plan of the rows that a statement returns or writes and, for a write, the target table and fields.
type LogicalStatement = (LogicalPlan, Option<(ResolvedTable, Vec<FieldId>)>);

impl StatementContext {
    pub(crate) fn execute_statement(&self, statement: &Statement) -> Result<Output> {
        let mut attempt = 1;
        loop {
            match self.execute_once(statement) {
                Err(error) if error.is_conflict() && attempt < MAX_ATTEMPTS => {
                    self.loaded.take();
                    self.take_warnings();
                    self.wait_for(tokio::time::sleep(Duration::from_millis(fastrand::u64(..20 * attempt))))?;
                    attempt += 1;
                }
                result => return result,
            }
        }
    }

    fn execute_once(&self, statement: &Statement) -> Result<Output> {
        let parts = statement.split_insert()?;
        let (first, more_rows) = parts.split_first().unwrap_or((statement, &[]));
        let mut parser = Parser::new(self.tokenize_statement(first)?);
        let output = match classify_statement(&mut parser)? {
            StatementKind::Query => {
                Output::Rows(self.execute_plan(self.plan_query(self.parse_query(parser.take_rest())?)?)?)
            }
            StatementKind::Insert => self.execute_insert(&mut parser, more_rows)?,
            StatementKind::Update => self.execute_update(&mut parser)?,
            StatementKind::Delete => self.execute_delete(&mut parser)?,
            StatementKind::Other(handler) => handler(self, &mut parser)?,
            StatementKind::Copy => {
                return Err(Error::CopyNotSupported { position: to_position(peek_location(&parser)) });
            }
            StatementKind::Unsupported(message) => {
                return Err(Error::unsupported(peek_location(&parser), message));
            }
        };
        parser.take_warnings().into_iter().for_each(|warning| self.warn(warning));
        Ok(output)
    }

    fn plan_logical(&self, tokens: Vec<TokenWithSpan>) -> Result<(PlannedKind, LogicalStatement)> {
        let mut parser = Parser::new(tokens);
        Ok(match classify_statement(&mut parser)? {
            StatementKind::Query => {
                (PlannedKind::Query, (self.plan_query(self.parse_query(parser.take_rest())?)?, None))
            }
            StatementKind::Insert => (PlannedKind::Insert, self.plan_logical_insert(&mut parser)?),
            StatementKind::Update => (PlannedKind::Update, self.plan_logical_update(&mut parser)?),
            StatementKind::Delete => (PlannedKind::Delete, (self.plan_delete(&mut parser)?.1, None)),
            StatementKind::Other(_) | StatementKind::Copy | StatementKind::Unsupported(_) => {
                return Err(Error::NotAQuery);
            }
        })
    }

    pub(crate) fn plan_statement(&self, statement: &Statement) -> Result<Planned> {
        let (kind, (plan, target)) = self.plan_logical(self.tokenize_statement(statement)?)?;
        let mut tables = Vec::new();
        for name in self.loaded.borrow().iter().filter_map(|(_, table)| table.name()) {
            if !tables.contains(name) {
                tables.push(name.clone());
            }
        }
        let target = target.and_then(|(table, fields)| Some((table.name?, fields)));
        Ok(Planned {
            kind,
            plan,
            references: self.take_references(),
            target,
            tables,
            warnings: self.take_warnings(),
        })
    }

    /// Starts a transaction on the branch that `target` refers to.
    fn begin_transaction(&self, target: &ResolvedTable) -> Result<Transaction> {
        target.table.check_writable()?;
        Ok(Transaction::new(&target.table).on_branch(target.branch()?))
    }

    fn commit(&self, transaction: Transaction, status: String) -> Result<Output> {
        let result = self.run_to_completion(transaction.commit())??;
        for warning in result.warnings {
            self.warn(warning);
        }
        Ok(Output::Status(status))
    }
}

fn format_row_count(count: u64) -> String {
    format!("{count} row{}", if count == 1 { "" } else { "s" })
}

/// Consumes `NAMESPACE` or a synonym, and returns whether there was one.
fn parse_namespace_keyword(parser: &mut Parser) -> bool {
    ["NAMESPACE", "SCHEMA", "DATABASE"].into_iter().any(|word| parser.consume_keywords(word))
}
