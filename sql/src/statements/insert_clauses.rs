//! Parses the column list and the `PARTITION` clause of `INSERT`.

use arrow::array::ArrayRef;
use firn_spec::sql::{Parser, Token};
use firn_spec::{Field, Filter, Literal, Op, Transform};
use sqlparser::ast::Ident;

use super::assign::WriteTarget;
use crate::array_builder::{self, Cell};
use crate::table_reference::{ResolvedTable, parse_table_name, peek_location};
use crate::{Error, Result};

/// Parses the `(a, b)` after the table name, if present.
pub(super) fn parse_column_list(parser: &mut Parser) -> Result<Option<Vec<Ident>>> {
    let is_query = ["SELECT", "WITH", "VALUES", "FROM"].iter().any(|word| parser.is_keyword(1, word));
    if *parser.peek(0) != Token::LParen || *parser.peek(1) == Token::LParen || is_query {
        return Ok(None);
    }
    parser.advance();
    let mut names = Vec::new();
    while names.is_empty() || parser.consume_symbol(",") {
        names.push(parse_column_name(parser)?);
    }
    parser.expect_symbol(")")?;
    Ok(Some(names))
}

fn parse_column_name(parser: &mut Parser) -> Result<Ident> {
    let start = peek_location(parser);
    let name = <[Ident; 1]>::try_from(parse_table_name(parser)?).map(|[name]| name);
    name.map_err(|_| Error::at(start, "INSERT takes whole columns; build a struct with named_struct(...)"))
}

pub(super) struct PartitionClause {
    /// The assigned columns, each with its value as a single-row array.
    pub(super) static_values: Vec<(Field, ArrayRef)>,
    /// Matches the rows that have those values.
    pub(super) filter: Filter,
    /// Whether it names a column with no value.
    pub(super) is_dynamic: bool,
}

/// Parses Spark's `PARTITION (region = 'eu', day)`.
pub(super) fn parse_partition_clause(
    parser: &mut Parser,
    table: &ResolvedTable,
    target: &WriteTarget<'_>,
) -> Result<PartitionClause> {
    let mut column_count = 0;
    let mut static_values = Vec::new();
    let mut filters = Vec::new();
    if parser.consume_keywords("PARTITION") {
        parser.expect_symbol("(")?;
        while column_count == 0 || parser.consume_symbol(",") {
            let name = parse_column_name(parser)?;
            let field = target.resolve_field(None, &name)?;
            target.mark_assigned(field, &name)?;
            column_count += 1;
            let has_value = parser.consume_symbol("=");
            let mut spec = table.stored.metadata.default_spec().fields.iter();
            if !spec.any(|part| {
                part.source_id == field.id && (!has_value || part.transform == Transform::Identity)
            }) {
                return Err(Error::at(
                    name.span.start,
                    format!("the table is not partitioned by {name} itself"),
                ));
            }
            if has_value {
                let start = peek_location(parser);
                let literal = parser.literal()?;
                let value = literal.to_value(&field.ty).map_err(|error| Error::locate(start, error))?;
                static_values.push((
                    field.clone(),
                    array_builder::build_array(vec![Cell::from_value(value, &field.ty)], &field.ty, &[])?,
                ));
                filters.push(match literal {
                    Literal::Null => Filter::IsNull(field.name.as_str().into()),
                    _ => Filter::compare(field.name.as_str(), Op::Eq, literal),
                });
            }
        }
        parser.expect_symbol(")")?;
    }
    Ok(PartitionClause {
        is_dynamic: column_count > static_values.len(),
        static_values,
        filter: Filter::And(filters),
    })
}
