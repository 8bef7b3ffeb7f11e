//! Parsing of types, literals, column paths and filters from SQL, and formatting of types as SQL.
//!
//! ```
//! use firn_spec::sql::{parse_filter, parse_type, type_to_sql};
//! use firn_spec::{Filter, Op};
//!
//! let ty = parse_type("ROW(tags ARRAY(VARCHAR), seen TIMESTAMP(9))")?;
//! assert_eq!(type_to_sql(&ty), "STRUCT<tags: ARRAY<STRING>, seen: TIMESTAMP_NS>");
//! assert_eq!(parse_filter("7 < user.age")?, Filter::compare(["user", "age"], Op::Gt, 7));
//! # Ok::<(), firn_spec::Error>(())
//! ```

mod filter;
mod literal;
mod parser;
mod print;
mod term;
mod tokens;
mod types;

#[doc(hidden)]
pub use sqlparser::tokenizer::{Token, TokenWithSpan};

pub use self::parser::Parser;
pub use self::print::{column_to_sql, type_to_sql};
#[doc(hidden)]
pub use self::tokens::tokenize;
use crate::{ColumnPath, Filter, Result, Term, Type};

/// Parses a type, in Iceberg's, Spark's or Trino's syntax. Nested fields are numbered from 1.
///
/// # Errors
/// [`crate::Error::Syntax`], with the position.
pub fn parse_type(text: &str) -> Result<Type> {
    Parser::parse_all(text, Parser::data_type)
}

/// Parses a column's full name, such as `address."zip code"`.
///
/// # Errors
/// [`crate::Error::Syntax`], with the position.
pub fn parse_path(text: &str) -> Result<ColumnPath> {
    Parser::parse_all(text, Parser::path)
}

/// Parses comma-separated columns and variant paths, such as `id, user.age, v:price::parse_double`.
///
/// # Errors
/// [`crate::Error::Syntax`], with the position.
pub fn parse_terms(text: &str) -> Result<Vec<Term>> {
    Parser::parse_all(text, |parser| parser.comma_separated(Parser::term))
}

/// Parses the part of SQL's `WHERE` that compares columns with literals.
///
/// # Errors
/// [`crate::Error::Syntax`], also for valid SQL that a [`Filter`] cannot express.
pub fn parse_filter(text: &str) -> Result<Filter> {
    Parser::parse_all(text, Parser::filter)
}
