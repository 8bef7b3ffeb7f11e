//! Parsing of literals.

use super::{Parser, Token};
use crate::{Literal, Result, Type};

const TYPE_PREFIXES: &[&str] = &[
    "DATE",
    "TIME",
    "TIMESTAMP",
    "TIMESTAMPTZ",
    "TIMESTAMP_NS",
    "TIMESTAMPTZ_NS",
    "TIMESTAMP_NTZ",
    "TIMESTAMP_LTZ",
    "UUID",
    "DECIMAL",
];

#[doc(hidden)]
impl Parser {
    /// Parses a literal: `NULL`, `TRUE`, `-1.5e3`, `'text'`, `X'00FF'`, `DATE '2024-01-31'`, or a cast of one.
    pub fn literal(&mut self) -> Result<Literal> {
        let start = self.position();
        let mut literal = if self.is_keyword(0, "CAST") {
            self.advance();
            self.parenthesized(|parser| {
                let inner = parser.literal()?;
                parser.expect_keywords("AS")?;
                parser.parse_cast_type(inner, start)
            })?
        } else if self.is_at_typed_literal() {
            let ty = self.data_type()?;
            let text = Literal::String(self.string()?);
            self.convert_typed_literal(text, ty, start)?
        } else {
            self.parse_untyped_literal()?
        };
        while *self.peek(0) == Token::DoubleColon {
            self.advance();
            literal = self.parse_cast_type(literal, start)?;
        }
        Ok(literal)
    }

    /// Whether the next tokens start a literal instead of a column reference.
    pub(super) fn is_at_literal(&self) -> bool {
        let casts = (0..)
            .take_while(|n| self.is_keyword(2 * n, "CAST") && *self.peek(2 * n + 1) == Token::LParen)
            .count();
        match self.peek(2 * casts) {
            Token::Word(_) => {
                ["NULL", "TRUE", "FALSE"].iter().any(|word| self.is_keyword(2 * casts, word))
                    || self.is_at_typed_literal()
            }
            token => !matches!(token, Token::LParen | Token::EOF),
        }
    }

    fn is_at_typed_literal(&self) -> bool {
        let is_followed = matches!(self.peek(1), Token::SingleQuotedString(_)) || self.is_keyword(1, "WITH");
        is_followed && TYPE_PREFIXES.iter().any(|name| self.is_keyword(0, name))
    }

    fn parse_untyped_literal(&mut self) -> Result<Literal> {
        let words =
            [("NULL", Literal::Null), ("TRUE", Literal::Boolean(true)), ("FALSE", Literal::Boolean(false))];
        let (literal, tokens) = match (self.peek(0), self.peek(1)) {
            (Token::Number(digits, _), _) => (Literal::Number(digits.clone()), 1),
            (sign @ (Token::Minus | Token::Plus), Token::Number(digits, _)) => {
                (Literal::Number(format!("{sign}{digits}")), 2)
            }
            (Token::SingleQuotedString(text), _) => (Literal::String(text.clone()), 1),
            (Token::HexStringLiteral(digits), _) => {
                let invalid_hex = |_| self.error_at(self.position(), "bytes are pairs of hexadecimal digits");
                (Literal::Bytes(hex::decode(digits).map_err(invalid_hex)?), 1)
            }
            _ => return self.consume_one_of(&words).ok_or_else(|| self.expected("a literal")),
        };
        for _ in 0..tokens {
            self.advance();
        }
        Ok(literal)
    }

    /// `TIMESTAMP '...'` and `DECIMAL '...'` are as precise as their text, as in Trino.
    fn convert_typed_literal(&self, text: Literal, ty: Type, start: usize) -> Result<Literal> {
        let candidates = match (ty, &text) {
            (Type::Decimal { .. }, Literal::String(digits)) => return Ok(Literal::Number(digits.clone())),
            (Type::Timestamp, _) => {
                vec![Type::Timestamp, Type::TimestampNs, Type::Timestamptz, Type::TimestamptzNs]
            }
            (Type::Timestamptz, _) => vec![Type::Timestamptz, Type::TimestamptzNs],
            (ty, _) => vec![ty],
        };
        let attempts = candidates.into_iter().map(|ty| self.cast_literal(&text, ty, start));
        attempts
            .reduce(|first, next| if first.is_err() && next.is_ok() { next } else { first })
            .unwrap_or(Ok(text))
    }

    fn parse_cast_type(&mut self, literal: Literal, start: usize) -> Result<Literal> {
        let ty = self.data_type()?;
        self.cast_literal(&literal, ty, start)
    }

    fn cast_literal(&self, literal: &Literal, ty: Type, start: usize) -> Result<Literal> {
        let value = literal.to_value(&ty).map_err(|error| self.error_at(start, error))?;
        Ok(value.map_or(Literal::Null, |value| Literal::Typed(value, ty)))
    }
}
