//! Parsing of filter expressions.

mod spatial;

use super::{Parser, Token};
use crate::{Filter, Literal, Op, Result, SpatialRelation, Term};

const OPERATORS: [(&str, Op); 7] = [
    ("=", Op::Eq),
    ("==", Op::Eq),
    ("<>", Op::NotEq),
    ("<", Op::Lt),
    ("<=", Op::LtEq),
    (">", Op::Gt),
    (">=", Op::GtEq),
];

#[doc(hidden)]
impl Parser {
    /// Parses a condition made of `AND`, `OR`, `NOT`, comparisons, `IN`, `BETWEEN`, `IS NULL`, `LIKE 'prefix%'`,
    /// `starts_with`, `isnan`, and `ST_Intersects`, `ST_Contains`, `ST_Within` and `ST_DWithin` with a geometry literal.
    pub fn filter(&mut self) -> Result<Filter> {
        self.parse_connective("OR", Filter::Or, |parser| {
            parser.parse_connective("AND", Filter::And, Self::parse_unary)
        })
    }

    fn parse_connective(
        &mut self,
        word: &'static str,
        join: fn(Vec<Filter>) -> Filter,
        part: fn(&mut Self) -> Result<Filter>,
    ) -> Result<Filter> {
        let mut parts = vec![part(self)?];
        while self.consume_keywords(word) {
            parts.push(part(self)?);
        }
        Ok(<[Filter; 1]>::try_from(parts).map_or_else(join, |[only]| only))
    }

    fn parse_unary(&mut self) -> Result<Filter> {
        if self.consume_keywords("NOT") {
            return Ok(!self.nested(Self::parse_unary)?);
        }
        if *self.peek(0) == Token::LParen {
            return self.parenthesized(Self::filter);
        }
        if self.is_at_literal() {
            return self.parse_literal_comparison();
        }
        if let Some(filter) = self.parse_predicate_function()? {
            return Ok(filter);
        }
        let term = self.term()?;
        self.parse_predicate(term)
    }

    fn parse_literal_comparison(&mut self) -> Result<Filter> {
        match (self.literal()?, self.parse_operator()) {
            (literal, Some(op)) if !self.is_at_literal() => {
                Ok(Filter::Compare(self.term()?, op.swap(), literal))
            }
            (_, Some(_)) => Err(self.expected("a column")),
            (Literal::Boolean(value), None) => Ok(Filter::Constant(Some(value))),
            (Literal::Null, None) => Ok(Filter::Constant(None)),
            (_, None) => Err(self.unexpected()),
        }
    }

    fn parse_predicate_function(&mut self) -> Result<Option<Filter>> {
        let name = match (self.peek(0), self.peek(1)) {
            (Token::Word(word), Token::LParen) => word.value.to_ascii_lowercase(),
            _ => return Ok(None),
        };
        let arguments: fn(&mut Self) -> Result<Filter> = match name.as_str() {
            "isnan" | "is_nan" => |parser| Ok(Filter::is_nan(parser.term()?)),
            "st_intersects" => |parser| parser.parse_spatial_arguments(SpatialRelation::Intersects),
            "st_contains" => |parser| parser.parse_spatial_arguments(SpatialRelation::Contains),
            "st_within" => |parser| parser.parse_spatial_arguments(SpatialRelation::Within),
            "st_dwithin" => |parser| parser.parse_spatial_arguments(SpatialRelation::DWithin(0.0)),
            "starts_with" | "startswith" => |parser| {
                let term = parser.term()?;
                parser.expect_symbol(",")?;
                Ok(Filter::StartsWith(term, parser.string()?))
            },
            _ => return Ok(None),
        };
        self.advance();
        self.parenthesized(arguments).map(Some)
    }

    fn parse_predicate(&mut self, term: Term) -> Result<Filter> {
        if let Some(op) = self.parse_operator() {
            return Ok(Filter::Compare(term, op, self.literal()?));
        }
        let has_is_keyword = self.consume_keywords("IS");
        let is_negated = self.consume_keywords("NOT");
        let filter = if has_is_keyword {
            self.parse_is_predicate(term)?
        } else if self.consume_keywords("IN") {
            Filter::In(term, self.parenthesized(|parser| parser.comma_separated(Self::literal))?)
        } else if self.consume_keywords("BETWEEN") {
            let low = Filter::Compare(term.clone(), Op::GtEq, self.literal()?);
            self.expect_keywords("AND")?;
            Filter::And(vec![low, Filter::Compare(term, Op::LtEq, self.literal()?)])
        } else if self.consume_keywords("LIKE") {
            self.parse_like(term)?
        } else if !is_negated && self.is_at_end_of_predicate() {
            Filter::compare(term, Op::Eq, true)
        } else {
            return Err(self.unexpected());
        };
        Ok(if is_negated { !filter } else { filter })
    }

    fn is_at_end_of_predicate(&self) -> bool {
        matches!(self.peek(0), Token::EOF | Token::RParen)
            || self.is_keyword(0, "AND")
            || self.is_keyword(0, "OR")
    }

    /// Parses the rest of an `IS [NOT]` predicate, which never evaluates to null.
    fn parse_is_predicate(&mut self, term: Term) -> Result<Filter> {
        let is = |literal: Literal| match literal {
            Literal::Null => Filter::IsNull(term.clone()),
            _ => Filter::And(vec![
                !Filter::IsNull(term.clone()),
                Filter::Compare(term.clone(), Op::Eq, literal),
            ]),
        };
        if self.consume_keywords("DISTINCT FROM") {
            return Ok(!is(self.literal()?));
        }
        let words = [("NULL", Literal::Null), ("TRUE", true.into()), ("FALSE", false.into())];
        self.consume_one_of(&words).map(is).ok_or_else(|| self.unexpected())
    }

    fn parse_like(&mut self, term: Term) -> Result<Filter> {
        let start = self.position();
        let pattern = self.string()?;
        match pattern.strip_suffix('%').filter(|prefix| !prefix.contains(['%', '_', '\\'])) {
            Some(prefix) => Ok(Filter::StartsWith(term, prefix.into())),
            None => {
                Err(self.error_at(start, "a filter's LIKE supports only a pattern of the form 'prefix%'"))
            }
        }
    }

    fn parse_operator(&mut self) -> Option<Op> {
        OPERATORS.into_iter().find(|(symbol, _)| self.consume_symbol(symbol)).map(|(_, op)| op)
    }
}
