//! The query grammar: sqlparser's generic dialect, with Firn's types, literals and variant paths.

use std::any::TypeId;
use std::cell::RefCell;

use firn_spec::sql::{Parser as SpecParser, Token, TokenWithSpan, parse_type, type_to_sql};
use firn_spec::{Literal, Type, Warning};
use sqlparser::ast::{Array, BinaryOperator, CastKind, Expr, Ident};
use sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};

use super::{Narrowing, limits, nodes};

type ParseResult<T> = Result<T, ParserError>;

#[derive(Debug, Default)]
pub(super) struct FirnDialect {
    pub(super) warnings: RefCell<Vec<Warning>>,
}

macro_rules! enable {
    ($($feature:ident)*) => {$(
        fn $feature(&self) -> bool {
            true
        }
    )*};
}

impl Dialect for FirnDialect {
    enable! {
        allow_extract_custom allow_extract_single_quotes support_map_literal_syntax
        supports_bitwise_shift_operators supports_comma_separated_trim supports_dictionary_syntax
        supports_filter_during_aggregation supports_from_first_select supports_group_by_expr
        supports_group_by_with_modifier supports_in_empty_list supports_lambda_functions supports_limit_comma
        supports_named_fn_args_with_assignment_operator supports_parens_around_table_factor
        supports_projection_trailing_commas supports_select_wildcard_except supports_select_wildcard_exclude
        supports_select_wildcard_rename supports_select_wildcard_replace supports_struct_literal
        supports_table_versioning supports_values_as_table_factor supports_window_clause_named_window_reference
        supports_window_function_null_treatment_arg
    }

    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        GenericDialect.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        GenericDialect.is_identifier_part(character)
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<ParseResult<Expr>> {
        let word = match &parser.peek_token_ref().token {
            Token::Word(word) => word,
            // Fast path: sqlparser would first try to parse each literal as a type, and format an error.
            Token::Number(..) | Token::SingleQuotedString(_) => {
                return Some(parser.parse_value().map(Expr::Value));
            }
            _ => return None,
        };
        let is_call = parser.peek_nth_token_ref(1).token == Token::LParen;
        match word.keyword {
            Keyword::CAST if is_call => Some(self.parse_cast_call(parser, CastKind::Cast)),
            Keyword::TRY_CAST | Keyword::SAFE_CAST if is_call => {
                Some(self.parse_cast_call(parser, CastKind::TryCast))
            }
            Keyword::ARRAY if is_call && !is_keyword(parser.peek_nth_token_ref(2), Keyword::SELECT) => {
                Some(parse_array_call(parser))
            }
            // Firn has no users, and many tables have a column of this name.
            Keyword::USER => Some(parser.parse_identifier().map(Expr::Identifier)),
            _ => self.parse_typed_literal(parser),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<ParseResult<u8>> {
        let next = parser.peek_token_ref();
        (next.token == Token::Colon).then(|| {
            // Any other colon belongs to a map's entry or to a slice.
            let before = parser.get_current_token();
            let after = parser.peek_nth_token_ref(1);
            let is_path = matches!(before.token, Token::Word(_) | Token::RParen | Token::RBracket)
                && matches!(after.token, Token::Word(_) | Token::LBracket)
                && after.span.start == next.span.end;
            Ok(if is_path { self.prec_value(Precedence::DoubleColon) } else { self.prec_unknown() })
        })
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<ParseResult<Expr>> {
        // sqlparser parses a chain of operators in a loop, which its recursion limit does not count.
        if limits::is_too_deep(left) {
            return Some(Err(ParserError::RecursionLimitExceeded));
        }
        Some(match &parser.peek_token_ref().token {
            Token::DoubleColon => {
                parser.advance_token();
                self.cast(parser, left.clone(), CastKind::DoubleColon)
            }
            Token::Colon => {
                let name = Ident::with_span(parser.peek_token_ref().span, "variant_get");
                self.delegate(parser, peek_tokens(parser, usize::MAX), SpecParser::parse_colon_path)
                    .map(|path| nodes::call(name, [left.clone(), nodes::string(path.to_string())]))
            }
            Token::Word(word) if word.keyword == Keyword::AND => {
                parse_operator_chain(parser, left, Keyword::AND, &BinaryOperator::And, precedence)
            }
            Token::Word(word) if word.keyword == Keyword::OR => {
                parse_operator_chain(parser, left, Keyword::OR, &BinaryOperator::Or, precedence)
            }
            _ => return None,
        })
    }
}

impl FirnDialect {
    fn parse_cast_call(&self, parser: &mut Parser, kind: CastKind) -> ParseResult<Expr> {
        parser.advance_token();
        parser.expect_token(&Token::LParen)?;
        let operand = parser.parse_expr()?;
        parser.expect_keyword_is(Keyword::AS)?;
        let cast = self.cast(parser, operand, kind)?;
        parser.expect_token(&Token::RParen).map(|_| cast)
    }

    fn cast(&self, parser: &mut Parser, operand: Expr, kind: CastKind) -> ParseResult<Expr> {
        if parser.peek_keyword(Keyword::INTERVAL) {
            let data_type = parser.parse_data_type()?;
            return Ok(Expr::Cast { kind, expr: Box::new(operand), data_type, format: None });
        }
        // TIMESTAMP(9) WITH LOCAL TIME ZONE is the longest.
        let tokens = peek_tokens(parser, 6);
        let mut ty = self.delegate(parser, tokens.clone(), SpecParser::data_type)?;
        while parser.consume_tokens(&[Token::LBracket, Token::RBracket]) {
            ty = parse_type(&type_to_sql(&Type::list(0, ty))).map_err(|_| {
                ParserError::ParserError("this type nests deeper than the limit for a schema".into())
            })?;
        }
        Ok(nodes::narrow_cast(operand, &ty, Narrowing::find(&tokens, &ty), kind))
    }

    /// Parses a typed literal such as `DATE '2024-01-31'`, by the same rules as a scan filter.
    fn parse_typed_literal(&self, parser: &mut Parser) -> Option<ParseResult<Expr>> {
        let string_offset = if is_keyword(parser.peek_nth_token_ref(1), Keyword::WITH) { 4 } else { 1 };
        if !matches!(parser.peek_nth_token_ref(string_offset).token, Token::SingleQuotedString(_)) {
            return None;
        }
        let tokens: Vec<_> = (0..=string_offset).map(|ahead| parser.peek_nth_token(ahead)).collect();
        SpecParser::new(tokens.clone()).data_type().ok()?;
        let span = tokens[0].span;
        let literal = self.delegate(parser, tokens, SpecParser::literal);
        Some(literal.map(|literal| match literal {
            Literal::Typed(value, ty) => {
                let text = sqlparser::ast::Value::SingleQuotedString(value.to_text(&ty)).with_span(span);
                nodes::cast(Expr::Value(text), &ty, CastKind::Cast)
            }
            number => nodes::number(number),
        }))
    }

    /// Parses a prefix of `tokens` with the parser of DDL and filters, and advances `parser` past that prefix.
    fn delegate<T>(
        &self,
        parser: &mut Parser,
        tokens: Vec<TokenWithSpan>,
        parse: impl FnOnce(&mut SpecParser) -> firn_spec::Result<T>,
    ) -> ParseResult<T> {
        let mut spec_parser = SpecParser::new(tokens);
        let parsed = parse(&mut spec_parser).map_err(|error| {
            ParserError::ParserError(match error {
                firn_spec::Error::Syntax { message, line, column } => {
                    format!("{message} at Line: {line}, Column: {column}")
                }
                other => other.to_string(),
            })
        })?;
        (0..spec_parser.position()).for_each(|_| parser.advance_token());
        self.warnings.borrow_mut().extend(spec_parser.take_warnings());
        Ok(parsed)
    }
}

fn is_keyword(token: &TokenWithSpan, keyword: Keyword) -> bool {
    matches!(&token.token, Token::Word(word) if word.keyword == keyword)
}

/// Returns the tokens that a type or a path could consume: those up to the end of the current list item, and at most
/// `max_tokens` outside brackets.
fn peek_tokens(parser: &Parser, max_tokens: usize) -> Vec<TokenWithSpan> {
    let mut tokens = Vec::<TokenWithSpan>::new();
    let mut depth = 0;
    let mut outside = 0;
    while depth >= 0 && outside <= max_tokens {
        let token = parser.token_at(parser.index() + tokens.len());
        let after_container = tokens.last().is_some_and(|last| {
            [Keyword::STRUCT, Keyword::ARRAY, Keyword::MAP, Keyword::LIST, Keyword::ROW]
                .into_iter()
                .any(|keyword| is_keyword(last, keyword))
        });
        outside += usize::from(depth == 0);
        depth += match token.token {
            Token::EOF => break,
            Token::LParen => 1,
            Token::Lt if after_container => 1,
            Token::RParen | Token::Gt => -1,
            Token::ShiftRight => -2,
            Token::Comma | Token::DoubleColon | Token::Eq if depth == 0 => -1,
            _ => 0,
        };
        tokens.push(token.clone());
    }
    tokens
}

/// Spark's `array(1, 2)`.
fn parse_array_call(parser: &mut Parser) -> ParseResult<Expr> {
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    let elem = parser.parse_comma_separated0(Parser::parse_expr, Token::RParen)?;
    parser.expect_token(&Token::RParen).map(|_| Expr::Array(Array { elem, named: true }))
}

fn parse_operator_chain(
    parser: &mut Parser,
    first: &Expr,
    word: Keyword,
    op: &BinaryOperator,
    precedence: u8,
) -> ParseResult<Expr> {
    let mut operands = vec![first.clone()];
    while parser.parse_keyword(word) {
        operands.push(parser.parse_subexpr(precedence)?);
    }
    Ok(nodes::build_balanced_tree(operands, op).unwrap_or_else(nodes::null))
}
