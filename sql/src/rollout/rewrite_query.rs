//! Rewrites a statement's text so that it keeps its semantics after a change.

use std::collections::BTreeMap;

use firn_spec::sql::{Token, TokenWithSpan};
use firn_spec::{fold_name, quote_name, quote_string};
use sqlparser::tokenizer::{Location, Span};

use super::table_change::{TableChange, find_schema_pairs};
use crate::{Planned, PlannedKind, Reference, Statement};

/// Returns `statement` with each renamed column under its new name, and with a column list if it inserts by position
/// into a table whose columns are reordered. All other text, including comments, is preserved.
pub(super) fn rewrite_statement(
    statement: &Statement,
    planned: &Planned,
    changes: &[TableChange],
) -> Option<String> {
    let tokens = statement.tokens().ok()?;
    let results =
        if planned.kind == PlannedKind::Query { find_unaliased_outputs(&tokens) } else { Vec::new() };
    let mut edits = BTreeMap::new();
    for reference in &planned.references {
        let Some(new_name) = find_new_name(reference, changes) else { continue };
        let Ok(index) = tokens.binary_search_by_key(&reference.span.start, |token| token.span.start) else {
            continue;
        };
        let text = match &tokens[index].token {
            Token::SingleQuotedString(_) => quote_string(new_name),
            // Alias the column to its old name, for the consumers of the result.
            old @ Token::Word(word) if results.binary_search(&index).is_ok() => {
                format!("{} AS {}", quote_like(old, new_name), quote_like(old, &word.value))
            }
            old => quote_like(old, new_name),
        };
        edits.insert(tokens[index].span, text);
    }
    edits.extend(build_column_list(&tokens, planned, changes));
    (!edits.is_empty()).then(|| apply_edits(statement, &edits))
}

fn find_new_name<'a>(reference: &Reference, changes: &'a [TableChange]) -> Option<&'a str> {
    find_schema_pairs(changes, reference.table.as_ref()).find_map(|(before, after)| {
        let old = before.field(reference.field_id)?;
        let new = after.field(reference.field_id)?;
        let is_written = |name: &str| fold_name(name) == fold_name(&reference.written);
        let is_renamed = (reference.via_alias || is_written(&old.name)) && !is_written(&new.name);
        is_renamed.then_some(new.name.as_str())
    })
}

/// Quotes `name` in the style of `old`. Spark uses backticks, and reads double quotes as a string.
fn quote_like(old: &Token, name: &str) -> String {
    let standard = quote_name(name);
    match old {
        Token::Word(word) if word.quote_style == Some('`') && !standard.starts_with("U&") => {
            format!("`{}`", name.replace('`', "``"))
        }
        _ => standard.into(),
    }
}

fn is_word(token: &TokenWithSpan, keywords: &[&str]) -> bool {
    matches!(&token.token, Token::Word(word)
        if word.quote_style.is_none() && keywords.iter().any(|keyword| word.value.eq_ignore_ascii_case(keyword)))
}

/// Returns the index of the last token of each item in the outermost select list that is only a column reference.
fn find_unaliased_outputs(tokens: &[TokenWithSpan]) -> Vec<usize> {
    let mut depth = 0;
    let mut item_start = None;
    let mut results = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match (&token.token, item_start) {
            (Token::LParen | Token::LBracket | Token::LBrace, _) => depth += 1,
            (Token::RParen | Token::RBracket | Token::RBrace, _) => depth -= 1,
            _ if depth > 0 => {}
            _ if is_word(token, &["SELECT"])
                || (item_start == Some(index) && is_word(token, &["DISTINCT", "ALL"])) =>
            {
                item_start = Some(index + 1);
            }
            (separator, Some(start)) if *separator == Token::Comma || is_word(token, &["FROM"]) => {
                let mut dots = tokens[start..index].iter().skip(1).step_by(2);
                if (index - start) % 2 == 1 && dots.all(|dot| dot.token == Token::Period) {
                    results.push(index - 1);
                }
                if *separator != Token::Comma {
                    break;
                }
                item_start = Some(index + 1);
            }
            _ => {}
        }
    }
    results
}

fn build_column_list(
    tokens: &[TokenWithSpan],
    planned: &Planned,
    changes: &[TableChange],
) -> Option<(Span, String)> {
    let (table, ids) = planned.target.as_ref().filter(|_| planned.kind == PlannedKind::Insert)?;
    let (before, after) = find_schema_pairs(changes, Some(table)).next()?;
    let mut last = if is_word(tokens.get(2)?, &["TABLE"]) { 3 } else { 2 };
    while tokens.get(last + 1)?.token == Token::Period {
        last += 2;
    }
    let is_positional = is_word(tokens.get(last + 1)?, &["VALUES", "SELECT", "WITH"]);
    if !is_positional
        || before.fields().iter().map(|field| field.id).eq(after.fields().iter().map(|field| field.id))
    {
        return None;
    }
    let names: Option<Vec<_>> = ids.iter().map(|id| Some(quote_name(&after.field(*id)?.name))).collect();
    Some((Span::new(tokens[last].span.end, tokens[last].span.end), format!(" ({})", names?.join(", "))))
}

/// Returns each character of `statement` with its location in the script.
pub(super) fn locate_chars(statement: &Statement) -> impl Iterator<Item = (Location, char)> {
    statement.text.chars().scan(Location::new(statement.line, statement.column), |next, character| {
        let after = if character == '\n' {
            Location::new(next.line + 1, 1)
        } else {
            Location::new(next.line, next.column + 1)
        };
        Some((std::mem::replace(next, after), character))
    })
}

fn apply_edits(statement: &Statement, edits: &BTreeMap<Span, String>) -> String {
    let mut text = String::new();
    let mut edits = edits.iter().peekable();
    let mut skipped_until = Location::empty();
    for (at, character) in locate_chars(statement) {
        if let Some((span, replacement)) = edits.next_if(|(span, _)| span.start == at) {
            text += replacement;
            skipped_until = span.end;
        }
        if at >= skipped_until {
            text.push(character);
        }
    }
    text
}
