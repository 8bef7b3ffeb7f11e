//! Limits on tokens and syntax trees, so that no later phase can overflow the stack.

use firn_spec::sql::{Token, TokenWithSpan};
use sqlparser::ast::{Expr, Visit};
use sqlparser::keywords::Keyword;

use super::nodes;
use crate::{Error, Result};

/// How deeply expressions and queries may nest, counting each operator of a chain.
pub(super) const MAX_DEPTH: usize = 200;
/// How deeply brackets may nest.
const MAX_BRACKETS: usize = 64;
/// The maximum number of tokens in one operator chain such as `a + b + c`, each of which deepens the tree.
const MAX_CHAIN: usize = 4096;
/// The maximum occurrences of each keyword. DataFusion builds left-deep trees of conjunctions, joins and unions.
const KEYWORD_LIMITS: [(Keyword, usize); 7] = [
    (Keyword::AND, 1000),
    (Keyword::OR, 10_000),
    (Keyword::UNION, 1000),
    (Keyword::EXCEPT, 100),
    (Keyword::MINUS, 100),
    (Keyword::INTERSECT, 100),
    (Keyword::JOIN, 100),
];

pub(super) fn check_tokens(tokens: &[TokenWithSpan]) -> Result<()> {
    let mut chain = 0;
    let mut outer_chains = Vec::new();
    let mut negations = 0;
    let mut cases = 0;
    let mut counts = [0; KEYWORD_LIMITS.len()];
    for (index, token) in tokens.iter().enumerate() {
        let reject = |message: String| Err(Error::at(token.span.start, message));
        chain += 1;
        match &token.token {
            Token::LParen | Token::LBracket | Token::LBrace => outer_chains.push(std::mem::take(&mut chain)),
            Token::RParen | Token::RBracket | Token::RBrace => chain = outer_chains.pop().unwrap_or(chain),
            Token::Comma => chain = 0,
            Token::SemiColon => return reject("give one statement at a time".into()),
            Token::Number(digits, _) => check_suffix(token, digits, tokens.get(index + 1))?,
            Token::Word(word) if word.keyword == Keyword::WHEN => chain = 0,
            Token::Word(word) => {
                if let Some(kind) = KEYWORD_LIMITS.iter().position(|(keyword, _)| *keyword == word.keyword) {
                    let (keyword, limit) = KEYWORD_LIMITS[kind];
                    chain = 0;
                    counts[kind] += 1;
                    if counts[kind] > limit {
                        return reject(format!(
                            "a statement may use {keyword:?} at most {limit} times; use IN, VALUES or a table"
                        ));
                    }
                }
            }
            _ => {}
        }
        // At its recursion limit, sqlparser reads these keywords as identifiers, which hides the cause of the error.
        match &token.token {
            Token::Word(word) if word.keyword == Keyword::NOT => negations += 1,
            Token::Word(word) if word.keyword == Keyword::CASE => cases += 1,
            Token::Word(word) if word.keyword == Keyword::END => cases = usize::saturating_sub(cases, 1),
            _ => negations = 0,
        }
        if outer_chains.len().max(negations).max(cases) > MAX_BRACKETS {
            return reject(format!("nesting is deeper than the limit of {MAX_BRACKETS}"));
        }
        if chain > MAX_CHAIN {
            return reject(format!("an expression is longer than the limit of {MAX_CHAIN} words"));
        }
    }
    Ok(())
}

/// `1_000` and `1.5F` would otherwise be read as a number with an alias.
fn check_suffix(number: &TokenWithSpan, digits: &str, next: Option<&TokenWithSpan>) -> Result<()> {
    match next {
        Some(TokenWithSpan { token: Token::Word(suffix), span })
            if span.start == number.span.end && suffix.quote_style.is_none() =>
        {
            let message = format!(
                "{digits}{suffix} is not a number; write digits alone and CAST them, or put a name in double quotes"
            );
            Err(Error::at(number.span.start, message))
        }
        _ => Ok(()),
    }
}

pub(super) fn is_too_deep(tree: &impl Visit) -> bool {
    let mut depth = 0;
    nodes::any_expr(tree, &mut |expr, is_entering| {
        depth = if is_entering { depth + count_levels(expr) } else { depth - count_levels(expr) };
        depth > MAX_DEPTH
    })
}

/// Returns the depth that `expr` adds to the tree after binding and planning.
fn count_levels(expr: &Expr) -> usize {
    match expr {
        Expr::CompoundFieldAccess { access_chain, .. } => access_chain.len(),
        Expr::CompoundIdentifier(parts) => parts.len().saturating_sub(1),
        // Planning copies their operands several times, so few may nest.
        Expr::AnyOp { .. } | Expr::AllOp { .. } => 40,
        _ => 1,
    }
}
