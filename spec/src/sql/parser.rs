//! A recursive-descent SQL parser that records the expected tokens for its error messages.

use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};

use super::tokens::{syntax_error, tokenize};
use crate::{ColumnPath, Error, FieldId, Result, Warning, closest_name};

/// The maximum nesting depth of parentheses, `NOT` and types.
const MAX_DEPTH: usize = 64;

/// The parser of DDL and filters. [`Parser::parse_all`] runs a parse function on a string.
///
/// Its other methods are internal to Firn's crates. Those that return `bool` or `Option` consume a match, or else
/// record it as expected for the error message. Every error is [`Error::Syntax`].
#[derive(Debug, Clone)]
pub struct Parser {
    tokens: Vec<TokenWithSpan>,
    end: TokenWithSpan,
    position: usize,
    depth: usize,
    /// The alternatives that were tried at `max_position`, the highest token index at which a match failed.
    expected: Vec<&'static str>,
    max_position: usize,
    pub(super) last_field_id: FieldId,
    pub(super) former_names: Vec<(FieldId, String)>,
    pub(super) warnings: Vec<Warning>,
}

impl Parser {
    /// Parses all of `text` with `parse`.
    ///
    /// # Errors
    /// [`Error::Syntax`] if `parse` fails or leaves input unconsumed.
    pub fn parse_all<T>(text: &str, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut parser = Self::new(tokenize(text)?);
        let parsed = parse(&mut parser)?;
        parser.expect_end()?;
        Ok(parsed)
    }
}

#[doc(hidden)]
impl Parser {
    /// Creates a parser at the first of `tokens`.
    pub fn new(mut tokens: Vec<TokenWithSpan>) -> Self {
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_) | Token::EOF));
        let end = tokens.last().map_or(Location::new(1, 1), |last| last.span.end);
        Self {
            tokens,
            end: TokenWithSpan::new(Token::EOF, Span::new(end, end)),
            position: 0,
            depth: 0,
            expected: Vec::new(),
            max_position: 0,
            last_field_id: 0,
            former_names: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Returns the token at `offset` from the current position, without consuming it.
    pub fn peek(&self, offset: usize) -> &Token {
        &self.token_at(self.position + offset).token
    }

    /// Consumes and returns the next token.
    pub fn advance(&mut self) -> Token {
        let token = self.peek(0).clone();
        self.position = (self.position + 1).min(self.tokens.len());
        token
    }

    /// The index of the next token, for [`Parser::rewind`] and [`Parser::error_at`].
    pub fn position(&self) -> usize {
        self.position
    }

    /// Backtracks to an earlier position.
    pub fn rewind(&mut self, position: usize) {
        self.position = position.min(self.position);
    }

    /// Consumes and returns the remaining tokens, such as the query after `AS`.
    pub fn take_rest(&mut self) -> Vec<TokenWithSpan> {
        self.tokens.split_off(self.position)
    }

    /// Returns the warnings for syntax that was accepted but ignored, such as the length of a `VARCHAR(10)`.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings)
    }

    /// Whether the token at `offset` is `keyword`. It is not recorded as expected.
    pub fn is_keyword(&self, offset: usize, keyword: &str) -> bool {
        matches!(self.peek(offset), Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(keyword))
    }

    /// Consumes `phrase`, a sequence of upper-case keywords such as `"IF NOT EXISTS"`, if all of it matches.
    pub fn consume_keywords(&mut self, phrase: &'static str) -> bool {
        if let Some((offset, missing)) =
            phrase.split(' ').enumerate().find(|(offset, word)| !self.is_keyword(*offset, word))
        {
            self.record_expected(offset, missing);
            return false;
        }
        self.position += phrase.split(' ').count();
        true
    }

    /// Consumes the first phrase of `choices` that matches, and returns its value.
    pub fn consume_one_of<T: Clone>(&mut self, choices: &[(&'static str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.consume_keywords(phrase)).map(|(_, value)| value.clone())
    }

    /// Consumes `symbol`, such as `"("` or `"<="`, if it is the next token.
    pub fn consume_symbol(&mut self, symbol: &'static str) -> bool {
        match self.tokens.get_mut(self.position) {
            // The `>>` that closes two types.
            Some(next) if symbol == ">" && next.token == Token::ShiftRight => next.token = Token::Gt,
            Some(next) if !matches!(next.token, Token::Word(_)) && next.token.to_string() == symbol => {
                self.position += 1
            }
            _ => {
                self.record_expected(0, symbol);
                return false;
            }
        }
        true
    }

    /// [`Parser::consume_keywords`], or an error.
    pub fn expect_keywords(&mut self, phrase: &'static str) -> Result<()> {
        if self.consume_keywords(phrase) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// [`Parser::consume_symbol`], or an error.
    pub fn expect_symbol(&mut self, symbol: &'static str) -> Result<()> {
        if self.consume_symbol(symbol) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Returns an error if any token remains.
    pub fn expect_end(&mut self) -> Result<()> {
        if *self.peek(0) == Token::EOF { Ok(()) } else { Err(self.expected("the end")) }
    }

    /// Parses a quoted or unquoted identifier, preserving its case.
    pub fn name(&mut self) -> Result<String> {
        self.consume_token("a name", |token| {
            if let Token::Word(word) = token { Some(word.value.clone()) } else { None }
        })
    }

    /// Parses names joined by dots.
    pub fn path(&mut self) -> Result<ColumnPath> {
        let mut parts = vec![self.name()?];
        while *self.peek(0) == Token::Period {
            self.advance();
            parts.push(self.name()?);
        }
        Ok(ColumnPath::new(parts))
    }

    /// Parses a single-quoted string.
    pub fn string(&mut self) -> Result<String> {
        self.consume_token("text in single quotes", |token| {
            if let Token::SingleQuotedString(text) = token { Some(text.clone()) } else { None }
        })
    }

    /// Parses a single-quoted or, as in Spark, double-quoted string. Use it only where no identifier is valid.
    pub fn text(&mut self) -> Result<String> {
        let is_double_quoted = matches!(self.peek(0), Token::Word(word) if word.quote_style == Some('"'));
        if is_double_quoted { self.name() } else { self.string() }
    }

    /// Parses an unsigned integer.
    pub fn unsigned<T: std::str::FromStr>(&mut self) -> Result<T> {
        self.consume_token("a non-negative integer in range", |token| {
            if let Token::Number(digits, _) = token { digits.parse().ok() } else { None }
        })
    }

    /// Parses one or more comma-separated items.
    pub fn comma_separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.consume_symbol(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Parses `(`, then `inner`, then `)`.
    pub fn parenthesized<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect_symbol("(")?;
        let parsed = self.nested(inner)?;
        self.expect_symbol(")")?;
        Ok(parsed)
    }

    /// Runs a parse that may recurse, within the limit on nesting.
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(
                self.error_at(self.position, format_args!("nesting is deeper than the limit of {MAX_DEPTH}"))
            );
        }
        self.depth += 1;
        let parsed = inner(self);
        self.depth -= 1;
        parsed
    }

    /// Creates a syntax error at the token with index `position`.
    pub fn error_at(&self, position: usize, message: impl ToString) -> Error {
        syntax_error(self.token_at(position).span.start, message)
    }

    /// [`Parser::unexpected`], with a lower-case description such as `"a type"` among what was expected.
    pub fn expected(&mut self, description: &'static str) -> Error {
        self.record_expected(0, description);
        self.unexpected()
    }

    /// Creates the error for an unexpected token, which lists the expected ones or suggests the closest keyword.
    pub fn unexpected(&self) -> Error {
        let position = self.max_position.max(self.position);
        let expected = if position == self.max_position { self.expected.as_slice() } else { &[] };
        let token = &self.token_at(position).token;
        let found = if *token == Token::EOF { "the end".into() } else { format!("`{token}`") };
        let keywords =
            expected.iter().copied().filter(|word| word.starts_with(|c: char| c.is_ascii_uppercase()));
        let closest = if let Token::Word(word) = token { closest_name(&word.value, keywords) } else { None };
        let format_expected = |word: &&str| {
            if word.starts_with(char::is_alphabetic) { word.to_string() } else { format!("`{word}`") }
        };
        let message = match (closest, expected.iter().map(format_expected).collect::<Vec<_>>().as_slice()) {
            (Some(keyword), _) => format!("unexpected {found} (did you mean {keyword}?)"),
            (None, []) => format!("unexpected {found}"),
            (None, [only]) => format!("expected {only}, found {found}"),
            (None, [others @ .., last]) => format!("expected {} or {last}, found {found}", others.join(", ")),
        };
        self.error_at(position, message)
    }

    fn consume_token<T>(
        &mut self,
        description: &'static str,
        read: impl FnOnce(&Token) -> Option<T>,
    ) -> Result<T> {
        let value = read(self.peek(0)).ok_or_else(|| self.expected(description))?;
        self.position += 1;
        Ok(value)
    }

    fn token_at(&self, position: usize) -> &TokenWithSpan {
        self.tokens.get(position).unwrap_or(&self.end)
    }

    fn record_expected(&mut self, offset: usize, expected: &'static str) {
        let position = self.position + offset;
        if position > self.max_position {
            self.max_position = position;
            self.expected.clear();
        }
        if position == self.max_position && !self.expected.contains(&expected) {
            self.expected.push(expected);
        }
    }
}
