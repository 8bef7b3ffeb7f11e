//! SQL tokenization.

use std::any::TypeId;

use sqlparser::dialect::{Dialect, GenericDialect};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use crate::{Error, Result};

/// Tokenizes `text`, including whitespace and comments. Identifiers may be in double quotes or backticks. The escapes
/// in `U&'a\000Ab'` and `U&"a\000Ab"` are decoded.
///
/// # Errors
/// [`Error::Syntax`] for a quote or a comment that is not closed, or an escape that is no character.
pub fn tokenize(text: &str) -> Result<Vec<TokenWithSpan>> {
    let raw_tokens = run_tokenizer(text)
        .map_err(|error| syntax_error(error.location, rewrite_error_message(&error.message)))?;
    let mut tokens = Vec::<TokenWithSpan>::with_capacity(raw_tokens.len());
    for TokenWithSpan { mut token, mut span } in raw_tokens {
        match (&mut token, tokens.as_slice()) {
            (Token::UnicodeStringLiteral(text), _) => token = Token::SingleQuotedString(std::mem::take(text)),
            (Token::Word(name), [.., prefix, TokenWithSpan { token: Token::Ampersand, .. }])
                if name.quote_style == Some('"') && is_unicode_prefix(&prefix.token) =>
            {
                span.start = prefix.span.start;
                name.value = unescape(&name.value).ok_or_else(|| {
                    syntax_error(span.start, r"an escape in this name is not \\, \XXXX or \+XXXXXX")
                })?;
                tokens.truncate(tokens.len() - 2);
            }
            _ => {}
        }
        tokens.push(TokenWithSpan { token, span });
    }
    Ok(tokens)
}

pub(super) fn syntax_error(location: Location, message: impl ToString) -> Error {
    Error::Syntax { message: message.to_string(), line: location.line, column: location.column }
}

fn run_tokenizer(text: &str) -> Result<Vec<TokenWithSpan>, sqlparser::tokenizer::TokenizerError> {
    Tokenizer::new(&TokenizerDialect, text).tokenize_with_location()
}

/// The generic dialect, except that `/*! ... */` is an ordinary comment, whose contents the generic dialect would
/// tokenize.
#[derive(Debug)]
struct TokenizerDialect;

impl Dialect for TokenizerDialect {
    fn dialect(&self) -> TypeId {
        GenericDialect.dialect()
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        GenericDialect.is_delimited_identifier_start(character)
    }

    fn is_identifier_start(&self, character: char) -> bool {
        GenericDialect.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        GenericDialect.is_identifier_part(character)
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn supports_pipe_operator(&self) -> bool {
        true
    }

    fn supports_quote_delimited_string(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }

    fn supports_unicode_string_literal(&self) -> bool {
        true
    }
}

fn rewrite_error_message(message: &str) -> &str {
    match message {
        _ if message.starts_with("Unterminated") && message.ends_with("literal") => {
            "a quote is not closed; write a quote inside text twice, as in 'it''s'"
        }
        _ if message.starts_with("Expected close delimiter") => "the quote around a name is not closed",
        _ if message.contains("multi-line comment") => "a comment is not closed; end it with */",
        _ => message,
    }
}

fn is_unicode_prefix(token: &Token) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("U"))
}

/// Decodes Unicode escapes in an identifier. sqlparser decodes them only in string literals.
fn unescape(name: &str) -> Option<String> {
    match run_tokenizer(&format!("U&'{}'", name.replace('\'', "''"))).ok()?.pop()?.token {
        Token::UnicodeStringLiteral(name) => Some(name),
        _ => None,
    }
}
