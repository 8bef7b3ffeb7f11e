//! Parses queries and expressions. Other statements are parsed by their handlers in `statements`.

mod dialect;
mod limits;
mod narrowing;
pub(crate) mod nodes;

use firn_spec::closest_name;
use firn_spec::sql::{Token, TokenWithSpan, tokenize};
use sqlparser::ast::{Query, Select, SetExpr, Visit};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Location;

use self::limits::MAX_DEPTH;
pub(crate) use self::narrowing::Narrowing;
use crate::statement_context::StatementContext;
use crate::{Error, Result};

/// The function that marks the argument of `VERSION AS OF`, since sqlparser supports only time travel by timestamp.
pub(crate) const VERSION: &str = "version";

impl StatementContext {
    /// Parses `tokens` with sqlparser's `parse`, which must consume all of them.
    pub(crate) fn parse<T: Visit>(
        &self,
        tokens: Vec<TokenWithSpan>,
        parse: impl FnOnce(&mut Parser) -> Result<T, ParserError>,
    ) -> Result<T> {
        limits::check_tokens(&tokens)?;
        let start = tokens.first().map_or(self.end_location(), |first| first.span.start);
        let dialect = dialect::FirnDialect::default();
        let mut parser = Parser::new(&dialect)
            .with_recursion_limit(MAX_DEPTH)
            .with_tokens_with_locations(normalize_time_travel(tokens));
        let parsed = parse(&mut parser).map_err(|error| match error {
            ParserError::RecursionLimitExceeded => create_depth_error(start),
            ParserError::ParserError(text) | ParserError::TokenizerError(text) => {
                convert_parser_error(&text, self.end_location())
            }
        })?;
        if parser.peek_token_ref().token != Token::EOF {
            return Err(create_trailing_token_error(parser.get_current_token(), parser.peek_token_ref()));
        }
        if limits::is_too_deep(&parsed) {
            return Err(create_depth_error(start));
        }
        dialect.warnings.take().into_iter().for_each(|warning| self.warn(warning));
        Ok(parsed)
    }

    pub(crate) fn parse_query(&self, tokens: Vec<TokenWithSpan>) -> Result<Query> {
        self.parse(tokens, |parser| parser.parse_query()).map(|query| *query)
    }

    /// Returns a `SELECT` with no clauses.
    pub(crate) fn create_empty_select(&self) -> Result<Select> {
        match *self.parse_query(tokenize("SELECT NULL")?)?.body {
            SetExpr::Select(select) => Ok(Select { projection: vec![], ..*select }),
            _ => Err(Error::NotAQuery),
        }
    }
}

fn create_depth_error(at: Location) -> Error {
    Error::at(at, format!("operators and subqueries nest deeper than the limit of {MAX_DEPTH}"))
}

/// Converts a sqlparser message to Firn's format. `end` is the position if the message has none.
fn convert_parser_error(text: &str, end: Location) -> Error {
    let parse_location = |text: &str| {
        let (line, column) = text.split_once(", Column: ")?;
        Some(Location::new(line.parse().ok()?, column.parse().ok()?))
    };
    let located =
        text.rsplit_once(" at Line: ").and_then(|(message, at)| Some((message, parse_location(at)?)));
    let (message, at) = located.unwrap_or((text, end));
    let message = match message.strip_prefix("Expected: ").and_then(|rest| rest.rsplit_once(", found: ")) {
        Some((expected, "EOF")) => format!("expected {expected}, found the end"),
        // `normalize_time_travel` inserted this keyword.
        Some((_, "SYSTEM_TIME")) => {
            "VERSION AS OF and TIMESTAMP AS OF go right after a table's name, not after a subquery or an alias".into()
        }
        Some((expected, found)) => format!("expected {expected}, found `{found}`"),
        None if let Some(rest) = message.strip_prefix("Expected ") => {
            format!("expected {}", rest.replace(": ", " "))
        }
        None if message.starts_with("No infix parser") => "this operator is not supported".into(),
        None => message.into(),
    };
    Error::at(at, message)
}

/// Returns the error for a trailing token. A misspelled clause is often parsed as an alias, so the typo may be in
/// `before`.
fn create_trailing_token_error(before: &TokenWithSpan, next: &TokenWithSpan) -> Error {
    let clauses =
        ["FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "JOIN", "UNION", "VERSION", "TIMESTAMP"];
    let typo = [next, before].into_iter().find_map(|token| match &token.token {
        Token::Word(word) if word.quote_style.is_none() => closest_name(&word.value, clauses)
            .filter(|clause| !clause.eq_ignore_ascii_case(&word.value))
            .map(|clause| (token, clause)),
        _ => None,
    });
    match typo {
        Some((token, clause)) => {
            Error::at(token.span.start, format!("unexpected `{token}` (did you mean {clause}?)"))
        }
        None => Error::at(next.span.start, format!("unexpected `{next}`")),
    }
}

/// Rewrites Spark's and Trino's time travel syntax to `FOR SYSTEM_TIME AS OF`, which sqlparser supports.
fn normalize_time_travel(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let is_any_keyword = |token: &TokenWithSpan, words: &[&str]| {
        matches!(&token.token, Token::Word(word)
            if word.quote_style.is_none() && words.iter().any(|keyword| word.value.eq_ignore_ascii_case(keyword)))
    };
    let mut normalized: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let is_of = matches!(&token.token, Token::Word(word) if word.keyword == Keyword::OF);
        let is_version = match normalized.as_slice() {
            [.., kind, last]
                if is_of
                    && is_any_keyword(last, &["AS"])
                    && is_any_keyword(kind, &["VERSION", "SYSTEM_VERSION"]) =>
            {
                true
            }
            [.., kind, last]
                if is_of
                    && is_any_keyword(last, &["AS"])
                    && is_any_keyword(kind, &["TIMESTAMP", "SYSTEM_TIME"]) =>
            {
                false
            }
            _ => {
                normalized.push(token);
                continue;
            }
        };
        normalized.truncate(normalized.len() - 2);
        normalized.pop_if(|last| is_any_keyword(last, &["FOR"]));
        let with_span = |new: Token| TokenWithSpan::new(new, token.span);
        normalized
            .extend(["FOR", "SYSTEM_TIME", "AS", "OF"].map(|word| with_span(Token::make_keyword(word))));
        if is_version {
            normalized.extend([with_span(Token::make_word(VERSION, None)), with_span(Token::LParen)]);
            normalized.extend(tokens.next_if(|sign| sign.token == Token::Minus));
            normalized.extend(tokens.next());
            normalized.push(with_span(Token::RParen));
        }
    }
    normalized
}
