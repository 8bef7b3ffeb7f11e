//! Spark's branch and tag clauses of `ALTER TABLE`.

use firn_catalog::Table;
use firn_spec::sql::{Parser, Token};
use firn_spec::{At, Literal, RefKind};
use firn_writer::{RefDefinition, RefMode, Transaction};

use crate::statement_context::StatementContext;
use crate::table_reference::format_table_name;
use crate::{Output, Result};

pub(super) enum RefChange {
    Set(RefDefinition),
    Drop { kind: RefKind, name: String, if_exists: bool },
}

const MINUTE_MS: i64 = 60_000;
const UNITS: [(&str, i64); 6] = [
    ("DAYS", 24 * 60 * MINUTE_MS),
    ("DAY", 24 * 60 * MINUTE_MS),
    ("HOURS", 60 * MINUTE_MS),
    ("HOUR", 60 * MINUTE_MS),
    ("MINUTES", MINUTE_MS),
    ("MINUTE", MINUTE_MS),
];

impl RefChange {
    /// Parses the rest of the statement if it changes a branch or a tag, and otherwise consumes nothing.
    pub(super) fn parse(parser: &mut Parser) -> firn_spec::Result<Option<Self>> {
        let start = parser.position();
        let verbs = [
            ("CREATE OR REPLACE", Some(RefMode::CreateOrReplace)),
            ("CREATE", Some(RefMode::Create)),
            ("REPLACE", Some(RefMode::Replace)),
            ("DROP", None),
        ];
        let verb = parser.consume_one_of(&verbs);
        let kind = parser.consume_one_of(&[("BRANCH", RefKind::Branch), ("TAG", RefKind::Tag)]);
        // `DROP tag` alone drops a column of that name.
        let is_named = matches!(parser.peek(0), Token::Word(_) | Token::SingleQuotedString(_));
        let (Some(mode), Some(kind), true) = (verb, kind, is_named) else {
            parser.rewind(start);
            return Ok(None);
        };
        let change = match mode {
            Some(mode) => Self::Set(parse_ref_definition(parser, kind, mode)?),
            None => Self::Drop {
                kind,
                if_exists: parser.consume_keywords("IF EXISTS"),
                name: parse_ref_name(parser)?,
            },
        };
        parser.expect_end()?;
        Ok(Some(change))
    }
}

fn parse_ref_name(parser: &mut Parser) -> firn_spec::Result<String> {
    if matches!(parser.peek(0), Token::SingleQuotedString(_)) { parser.string() } else { parser.name() }
}

fn parse_ref_definition(
    parser: &mut Parser,
    kind: RefKind,
    mode: RefMode,
) -> firn_spec::Result<RefDefinition> {
    let if_absent = mode == RefMode::Create && parser.consume_keywords("IF NOT EXISTS");
    let mut definition = RefDefinition::new(kind, parse_ref_name(parser)?);
    definition.mode = if if_absent { RefMode::CreateIfAbsent } else { mode };
    if parser.consume_keywords("AS OF VERSION") {
        let start = parser.position();
        let at = match parser.literal()? {
            Literal::Number(id) => id.parse().ok().map(At::Snapshot),
            Literal::String(name) => Some(At::Ref(name)),
            _ => None,
        };
        definition.at =
            Some(at.ok_or_else(|| parser.error_at(start, "expected a snapshot ID, or a 'branch' or 'tag'"))?);
    }
    if parser.consume_keywords("RETAIN") {
        definition.max_ref_age_ms = Some(parse_duration_ms(parser)?);
    }
    if kind == RefKind::Branch && parser.consume_keywords("WITH SNAPSHOT RETENTION") {
        let has_count = parser.is_keyword(1, "SNAPSHOTS");
        if has_count {
            definition.min_snapshots_to_keep = Some(parser.unsigned()?);
            parser.advance();
        }
        if !has_count || *parser.peek(0) != Token::EOF {
            definition.max_snapshot_age_ms = Some(parse_duration_ms(parser)?);
        }
    }
    Ok(definition)
}

fn parse_duration_ms(parser: &mut Parser) -> firn_spec::Result<i64> {
    let count: u32 = parser.unsigned()?;
    Ok(i64::from(count) * parser.consume_one_of(&UNITS).ok_or_else(|| parser.unexpected())?)
}

impl StatementContext {
    pub(super) fn change_ref(&self, table: &Table, change: RefChange) -> Result<Output> {
        table.check_writable()?;
        let mut transaction = Transaction::new(table);
        let exists = |name: &String| table.metadata().refs().contains_key(name);
        let status = match &change {
            RefChange::Set(definition @ RefDefinition { kind, name, mode, .. }) => {
                self.wait_for(transaction.set_ref(definition))??;
                let verb = match (exists(name), mode) {
                    (false, _) => "Created",
                    (true, RefMode::CreateIfAbsent) => "Kept",
                    (true, _) => "Replaced",
                };
                format!("{verb} {kind} {name}")
            }
            RefChange::Drop { kind, name, if_exists } => {
                self.wait_for(transaction.drop_ref(*kind, name, *if_exists))??;
                format!("{} {kind} {name}", if exists(name) { "Dropped" } else { "There is no" })
            }
        };
        self.commit(transaction, format!("{status} of {}", format_table_name(table)))
    }
}
