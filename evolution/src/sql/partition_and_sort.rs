//! Parsing of partition terms and sort keys.

use firn_spec::sql::{Parser, Token};
use firn_spec::{NullOrder, Result, SortDirection, TableProperties, Transform};

use super::list::parse_list;
use crate::{Change, PartitionTerm, SortKey};

static UNPARAMETERIZED_TRANSFORMS: [(&str, Transform); 12] = [
    ("YEAR", Transform::Year),
    ("YEARS", Transform::Year),
    ("MONTH", Transform::Month),
    ("MONTHS", Transform::Month),
    ("DAY", Transform::Day),
    ("DAYS", Transform::Day),
    ("DATE", Transform::Day),
    ("HOUR", Transform::Hour),
    ("HOURS", Transform::Hour),
    ("DATE_HOUR", Transform::Hour),
    ("IDENTITY", Transform::Identity),
    ("VOID", Transform::Void),
];

/// Parses `column`, `days(column)`, or `bucket(16, column)` with its arguments in either order.
pub(super) fn parse_partition_term(parser: &mut Parser) -> Result<PartitionTerm> {
    if *parser.peek(1) != Token::LParen {
        return Ok(PartitionTerm::new(Transform::Identity, parser.path()?));
    }
    if let Some(transform) = parser.consume_one_of(&UNPARAMETERIZED_TRANSFORMS) {
        return Ok(PartitionTerm::new(transform, parser.parenthesized(Parser::path)?));
    }
    let parameterized =
        [("BUCKET", Transform::Bucket as fn(u32) -> Transform), ("TRUNCATE", Transform::Truncate)];
    let transform = parser.consume_one_of(&parameterized).ok_or_else(|| parser.unexpected())?;
    parser.parenthesized(|parser| {
        let first = matches!(parser.peek(0), Token::Word(_)).then(|| parser.path()).transpose()?;
        if first.is_some() {
            parser.expect_symbol(",")?;
        }
        let transform = transform(parse_positive_integer(parser)?);
        let column = match first {
            Some(column) => column,
            None => {
                parser.expect_symbol(",")?;
                parser.path()?
            }
        };
        Ok(PartitionTerm::new(transform, column))
    })
}

/// Parses a count of buckets, or a width.
pub(super) fn parse_positive_integer(parser: &mut Parser) -> Result<u32> {
    let start = parser.position();
    match parser.unsigned::<i32>()? {
        0 => Err(parser.error_at(start, "the number must be at least 1")),
        size => Ok(size.cast_unsigned()),
    }
}

pub(super) fn parse_named_partition_term(parser: &mut Parser) -> Result<PartitionTerm> {
    let term = parse_partition_term(parser)?;
    Ok(PartitionTerm { name: parser.consume_keywords("AS").then(|| parser.name()).transpose()?, ..term })
}

/// Parses a term, `ASC` or `DESC`, and `NULLS FIRST` or `NULLS LAST`. By default, nulls sort as the smallest value.
pub(super) fn parse_sort_key(parser: &mut Parser) -> Result<SortKey> {
    let PartitionTerm { transform, column, .. } = parse_partition_term(parser)?;
    let ascending = (SortDirection::Asc, NullOrder::NullsFirst);
    let directions = [("ASC", ascending), ("DESC", (SortDirection::Desc, NullOrder::NullsLast))];
    let (direction, default_null_order) = parser.consume_one_of(&directions).unwrap_or(ascending);
    let explicit_null_order = parser
        .consume_one_of(&[("NULLS FIRST", NullOrder::NullsFirst), ("NULLS LAST", NullOrder::NullsLast)]);
    Ok(SortKey {
        transform,
        column,
        direction,
        null_order: explicit_null_order.unwrap_or(default_null_order),
    })
}

/// Parses the rest of Spark's `WRITE` clause, which sets the sort order and the distribution mode.
pub(super) fn parse_write_order(parser: &mut Parser) -> Result<Vec<Change>> {
    let mut by_partition = parser.consume_keywords("DISTRIBUTED BY PARTITION");
    let (keys, mode) = if parser.consume_keywords("UNORDERED") {
        (Vec::new(), Some("none"))
    } else if let Some(mode) =
        parser.consume_one_of(&[("ORDERED BY", Some("range")), ("LOCALLY ORDERED BY", None)])
    {
        (parse_list(parser, parse_sort_key)?, mode)
    } else if by_partition {
        (Vec::new(), None)
    } else {
        return Err(parser.unexpected());
    };
    by_partition = by_partition || parser.consume_keywords("DISTRIBUTED BY PARTITION");
    let mode = if by_partition { Some("hash") } else { mode };
    let distribution = mode.map(|mode| Change::set_property(TableProperties::WRITE_DISTRIBUTION_MODE, mode));
    Ok([Change::SetSortOrder(keys)].into_iter().chain(distribution).collect())
}
