//! Parsing of lists in a clause, where a comma may also start the next clause.

use firn_spec::Result;
use firn_spec::sql::{Parser, Token};

/// Whether the tokens at `offset` start a clause, as opposed to a column whose name is a clause keyword.
fn is_at_clause(parser: &Parser, offset: usize) -> bool {
    const VERBS: &[&str] = &[
        "ADD", "DROP", "RENAME", "ALTER", "CHANGE", "MODIFY", "RESTORE", "REVERT", "REPLACE", "SET", "UNSET",
        "WRITE",
    ];
    VERBS.iter().any(|verb| parser.is_keyword(offset, verb))
        && matches!(parser.peek(offset + 1), Token::Word(_))
        && !["ASC", "DESC", "NULLS"].iter().any(|word| parser.is_keyword(offset + 1, word))
}

/// Parses comma-separated items, either in parentheses or up to the next clause.
pub(super) fn parse_list<T>(
    parser: &mut Parser,
    mut item: impl FnMut(&mut Parser) -> Result<T>,
) -> Result<Vec<T>> {
    if *parser.peek(0) == Token::LParen {
        return parser.parenthesized(|parser| parser.comma_separated(item));
    }
    let mut items = vec![item(parser)?];
    while *parser.peek(0) == Token::Comma && !is_at_clause(parser, 1) {
        parser.advance();
        items.push(item(parser)?);
    }
    Ok(items)
}
