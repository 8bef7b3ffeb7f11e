//! Splits a script into statements, and tokenizes long statements incrementally.

use firn_spec::sql::{Token, TokenWithSpan, tokenize};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Whitespace};

use crate::error::to_position;
use crate::{Error, Result};

const MAX_STATEMENT_MIB: usize = 128;
const CHUNK_BYTES: usize = 16 << 10;
const TOKENS_PER_PART: usize = 16 << 10;

/// One statement and its position in its script.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    /// Its text, without the closing semicolon.
    pub text: String,
    /// The 1-based line on which it starts.
    pub line: u64,
    /// The 1-based column, in characters, at which it starts.
    pub column: u64,
    /// Its byte offset in the script.
    pub offset: usize,
    /// The `--` comment lines between the previous statement and this one, verbatim.
    pub comments: Vec<String>,
}

impl Statement {
    /// Creates a statement that is a script by itself.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), line: 1, column: 1, offset: 0, comments: Vec::new() }
    }

    /// Returns the tokens, with spans relative to the script, and without whitespace or trailing semicolons.
    pub(crate) fn tokens(&self) -> Result<Vec<TokenWithSpan>> {
        let mut tokens = Vec::new();
        for chunk in self.tokenize_in_chunks()? {
            tokens.extend(chunk?.into_iter().filter(|token| !matches!(token.token, Token::Whitespace(_))));
        }
        while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
        Ok(tokens)
    }

    /// Splits an `INSERT` with a long `VALUES` list between rows, to bound the number of tokens in memory. The first
    /// part is a complete statement, and the others contain only rows. Returns no parts for any other statement.
    pub(crate) fn split_insert(&self) -> Result<Vec<Self>> {
        use Keyword::{EXCEPT, FROM, INSERT, INTERSECT, MINUS, SELECT, UNION, VALUES, WITH};
        let mut commas = Vec::new();
        let mut depth = 0usize;
        let mut tokens_since_split = 0;
        let mut is_insert = false;
        let mut is_list = false;
        for chunk in self.tokenize_in_chunks()?.take_while(|_| self.text.len() > CHUNK_BYTES) {
            for TokenWithSpan { token, span } in chunk? {
                tokens_since_split += 1;
                let keyword = if let Token::Word(word) = &token { word.keyword } else { Keyword::NoKeyword };
                match (token, depth) {
                    (Token::Whitespace(_) | Token::SemiColon, _) => {}
                    _ if !is_insert && keyword != INSERT => return Ok(Vec::new()),
                    (Token::LParen, _) => depth += 1,
                    (Token::RParen, 1..) => depth -= 1,
                    (Token::Comma, 0) if is_list && tokens_since_split > TOKENS_PER_PART => {
                        commas.push(span);
                        tokens_since_split = 0;
                    }
                    (Token::Comma, 0) | (_, 1..) => {}
                    _ if is_list
                        || [SELECT, WITH, FROM, UNION, EXCEPT, MINUS, INTERSECT].contains(&keyword) =>
                    {
                        return Ok(Vec::new());
                    }
                    _ => (is_insert, is_list) = (true, keyword == VALUES),
                }
            }
        }
        let mut offsets = OffsetCursor { rest: self.text.chars(), length: self.text.len(), at: self.start() };
        let starts = std::iter::once(self.start()).chain(commas.iter().map(|comma| comma.end));
        let ends = commas.iter().map(|comma| comma.start).chain([Location::new(u64::MAX, 0)]);
        let part = |(start, end): (Location, Location)| {
            let text = &self.text[offsets.advance_to(start)..offsets.advance_to(end)];
            Self { line: start.line, column: start.column, ..Self::new(text) }
        };
        Ok(if commas.is_empty() { Vec::new() } else { starts.zip(ends).map(part).collect() })
    }

    fn start(&self) -> Location {
        Location::new(self.line.max(1), self.column.max(1))
    }

    fn tokenize_in_chunks(&self) -> Result<impl Iterator<Item = Result<Vec<TokenWithSpan>>>> {
        if self.text.len() > MAX_STATEMENT_MIB << 20 {
            return Err(Error::StatementTooLong {
                max_mib: MAX_STATEMENT_MIB,
                position: to_position(self.start()),
            });
        }
        Ok(tokenize_in_chunks(&self.text, self.start()))
    }
}

/// Tokenizes `text`, which begins at `start` in the script, in chunks, since tokens are far larger than their text.
fn tokenize_in_chunks(
    mut text: &str,
    mut start: Location,
) -> impl Iterator<Item = Result<Vec<TokenWithSpan>>> {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let mut min_length = CHUNK_BYTES;
        let tokens = loop {
            let comma = text.as_bytes().iter().skip(min_length).position(|byte| matches!(byte, b',' | b';'));
            let (chunk, rest) = text.split_at(comma.map_or(text.len(), |comma| min_length + comma + 1));
            let tokens = tokenize(chunk);
            let last = tokens.as_ref().ok().and_then(|tokens| tokens.last());
            // If the last token is not the separator, the chunk ends inside quotes or a comment and must be extended.
            if rest.is_empty()
                || last.is_some_and(|last| matches!(last.token, Token::Comma | Token::SemiColon))
            {
                text = rest;
                break tokens;
            }
            min_length = 2 * chunk.len();
        };
        let origin = start;
        let to_script_location = |at: Location| {
            Location::new(
                at.line + origin.line - 1,
                at.column + if at.line == 1 { origin.column - 1 } else { 0 },
            )
        };
        Some(match tokens {
            Ok(mut tokens) => {
                for token in &mut tokens {
                    token.span =
                        Span::new(to_script_location(token.span.start), to_script_location(token.span.end));
                    start = token.span.end;
                }
                Ok(tokens)
            }
            Err(firn_spec::Error::Syntax { message, line, column }) => {
                Err(Error::at(to_script_location(Location::new(line, column)), message))
            }
            Err(other) => Err(other.into()),
        })
    })
}

/// Splits `script` at the semicolons outside quotes and comments. Empty statements are omitted.
///
/// # Errors
/// If a quote or a comment is not closed.
pub fn split_statements(script: &str) -> Result<Vec<Statement>> {
    let mut offsets = OffsetCursor { rest: script.chars(), length: script.len(), at: Location::new(1, 1) };
    let mut statements = Vec::new();
    let mut comments = Vec::new();
    // The span of the current statement so far, and the line on which the previous one ended.
    let mut current_span = None::<Span>;
    let mut last_line = 0;
    let mut push_statement = |current_span: Option<Span>, comments| {
        let Some(Span { start, end }) = current_span else { return };
        let offset = offsets.advance_to(start);
        let text = script[offset..offsets.advance_to(end)].into();
        statements.push(Statement { text, line: start.line, column: start.column, offset, comments });
    };
    for chunk in tokenize_in_chunks(script, Location::new(1, 1)) {
        for TokenWithSpan { token, span } in chunk? {
            match token {
                Token::SemiColon => {
                    push_statement(current_span.take(), std::mem::take(&mut comments));
                    last_line = span.start.line;
                }
                Token::Whitespace(Whitespace::SingleLineComment { prefix, comment })
                    if current_span.is_none() && span.start.line > last_line =>
                {
                    comments.push(format!("{prefix}{}", comment.trim_end()));
                }
                Token::Whitespace(_) => {}
                _ => current_span.get_or_insert(span).end = span.end,
            }
        }
    }
    push_statement(current_span, comments);
    Ok(statements)
}

/// Whether the text ends with a semicolon outside quotes and comments, so that a shell may run it.
pub fn is_complete(text: &str) -> bool {
    tokenize(text).is_ok_and(|tokens| {
        let last = tokens.iter().rfind(|token| !matches!(token.token, Token::Whitespace(_)));
        last.is_some_and(|last| last.token == Token::SemiColon)
    })
}

/// Converts ascending locations to byte offsets.
struct OffsetCursor<'a> {
    rest: std::str::Chars<'a>,
    length: usize,
    at: Location,
}

impl OffsetCursor<'_> {
    fn advance_to(&mut self, target: Location) -> usize {
        while self.at < target {
            self.at = match self.rest.next() {
                Some('\n') => Location::new(self.at.line + 1, 1),
                Some(_) => Location::new(self.at.line, self.at.column + 1),
                None => break,
            };
        }
        self.length - self.rest.as_str().len()
    }
}
