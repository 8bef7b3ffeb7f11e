//! Columns, and paths into variants.

use super::{Parser, Token};
use crate::{PathStep, Result, Term, Type, VariantAccess, VariantPath};

#[doc(hidden)]
impl Parser {
    /// Parses a column, `v:a.b[0]`, `v:a::type`, or `[try_]variant_get(v, '$.a', 'type')`.
    pub fn term(&mut self) -> Result<Term> {
        let lenient = self.is_keyword(0, "TRY_VARIANT_GET");
        if (lenient || self.is_keyword(0, "VARIANT_GET")) && *self.peek(1) == Token::LParen {
            self.advance();
            return self.parenthesized(|parser| parser.parse_variant_get_arguments(lenient));
        }
        let column = self.path()?;
        if *self.peek(0) != Token::Colon {
            return Ok(column.into());
        }
        let path = self.parse_colon_path()?;
        let ty = if self.consume_symbol("::") { self.data_type()? } else { Type::Variant };
        Ok(Term { column, variant: Some(VariantAccess { path, ty, lenient: false }) })
    }

    /// Parses the `:a.b[0]['c d']` that follows a variant.
    pub fn parse_colon_path(&mut self) -> Result<VariantPath> {
        self.expect_symbol(":")?;
        let mut steps = Vec::new();
        loop {
            if self.consume_symbol("[") {
                let is_index = matches!(self.peek(0), Token::Number(..));
                steps.push(if is_index {
                    PathStep::Index(self.unsigned()?)
                } else {
                    PathStep::Key(self.string()?)
                });
                self.expect_symbol("]")?;
            } else if steps.is_empty() || self.consume_symbol(".") {
                steps.push(PathStep::Key(self.name()?));
            } else {
                return Ok(VariantPath(steps));
            }
        }
    }

    fn parse_variant_get_arguments(&mut self, lenient: bool) -> Result<Term> {
        let column = self.path()?;
        self.expect_symbol(",")?;
        let path = self.parse_quoted(str::parse)?;
        let ty = if self.consume_symbol(",") { self.parse_quoted(super::parse_type)? } else { Type::Variant };
        Ok(Term { column, variant: Some(VariantAccess { path, ty, lenient }) })
    }

    fn parse_quoted<T>(&mut self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let start = self.position();
        parse(&self.string()?).map_err(|error| match error {
            crate::Error::Syntax { message, .. } => self.error_at(start, message),
            other => self.error_at(start, other),
        })
    }
}
