//! SQL types that are narrower than the Iceberg type that stores them.

use std::fmt;

use firn_spec::Type;
use firn_spec::sql::{Token, TokenWithSpan};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Narrowing {
    TinyInt,
    SmallInt,
    /// The precision of a time or a timestamp, as in `TIMESTAMP(3)`.
    FractionalDigits(u8),
}

impl Narrowing {
    /// Returns the narrowing in `tokens`, which were parsed as `ty`.
    pub(super) fn find(tokens: &[TokenWithSpan], ty: &Type) -> Option<Self> {
        if *ty == Type::Int {
            return Self::parse(&tokens.first()?.to_string());
        }
        let is_time = *ty == Type::Time || ty.ticks_per_second().is_some();
        match (&tokens.get(1)?.token, &tokens.get(2)?.token) {
            (Token::LParen, Token::Number(digits, _)) if is_time => Self::parse(digits),
            _ => None,
        }
    }

    /// The inverse of `to_string`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_uppercase().as_str() {
            "TINYINT" | "BYTE" => Some(Self::TinyInt),
            "SMALLINT" | "SHORT" => Some(Self::SmallInt),
            digits => {
                digits.parse().ok().filter(|digits| ![6, 9].contains(digits)).map(Self::FractionalDigits)
            }
        }
    }
}

impl fmt::Display for Narrowing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TinyInt => formatter.write_str("TINYINT"),
            Self::SmallInt => formatter.write_str("SMALLINT"),
            Self::FractionalDigits(digits) => write!(formatter, "{digits}"),
        }
    }
}
