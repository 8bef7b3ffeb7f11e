//! Parsing of the `ALTER TABLE` clauses that apply to columns.

use std::time::Duration;

use firn_spec::sql::{Parser, Token};
use firn_spec::{ColumnPath, Literal, Result, closest_name};

use super::list::parse_list;
use crate::{AliasPolicy, Change, Position};

/// Consumes the optional `COLUMN` or `COLUMNS` after a verb, then calls `parse_items`.
fn parse_column_clause(
    parser: &mut Parser,
    parse_items: impl Fn(&mut Parser) -> Result<Vec<Change>>,
) -> Result<Vec<Change>> {
    let start = parser.position();
    if parser.consume_keywords("COLUMNS") || parser.consume_keywords("COLUMN") {
        return parse_items(parser);
    }
    // The keyword is optional, so a typo in it parses as a column name and the error would point at a later token.
    let typo = match parser.peek(0) {
        Token::Word(word) if word.quote_style.is_none() => {
            let keywords = match parser.peek(1) {
                Token::LParen => &["COLUMNS"][..],
                _ => &["COLUMN", "COLUMNS", "PARTITION", "IDENTIFIER"],
            };
            let closest = closest_name(&word.value, keywords.iter().copied());
            let typo = closest.filter(|keyword| !keyword.eq_ignore_ascii_case(&word.value));
            typo.map(|keyword| format!("unexpected `{word}` (did you mean {keyword}?)"))
        }
        _ => None,
    };
    let parsed = parse_items(parser);
    match typo {
        Some(typo) if parsed.is_err() || !matches!(parser.peek(0), Token::Comma | Token::EOF) => {
            Err(parser.error_at(start, typo))
        }
        _ => parsed,
    }
}

pub(super) fn parse_add_column(parser: &mut Parser) -> Result<Vec<Change>> {
    parse_column_clause(parser, |parser| {
        let outer_if_not_exists = parser.consume_keywords("IF NOT EXISTS");
        parse_list(parser, |parser| {
            let if_not_exists = parser.consume_keywords("IF NOT EXISTS") || outer_if_not_exists;
            let column = parser.path()?;
            let mut field = parser.parse_column_definition(column.name().into())?;
            let position = parse_position(parser)?.unwrap_or(Position::Last);
            if field.doc.is_none() && parser.consume_keywords("COMMENT") {
                field.doc = Some(parser.text()?);
            }
            Ok(Change::AddColumn {
                parent: column.parent().unwrap_or_default(),
                field,
                position,
                if_not_exists,
            })
        })
    })
}

pub(super) fn parse_drop_column(parser: &mut Parser) -> Result<Vec<Change>> {
    parse_column_clause(parser, |parser| {
        let if_exists = parser.consume_keywords("IF EXISTS");
        parse_list(parser, |parser| Ok(Change::DropColumn { column: parser.path()?, if_exists }))
    })
}

pub(super) fn parse_rename_column(parser: &mut Parser) -> Result<Vec<Change>> {
    parse_column_clause(parser, |parser| {
        let if_exists = parser.consume_keywords("IF EXISTS");
        let column = parser.path()?;
        parser.expect_keywords("TO")?;
        let new_name = parse_new_name(parser, &column)?;
        let old_name = match parser.consume_keywords("KEEP ALIAS") {
            false => AliasPolicy::Ends,
            true if parser.consume_keywords("FOR") => AliasPolicy::AliasFor(parse_duration(parser)?),
            true => AliasPolicy::Alias,
        };
        Ok(vec![Change::RenameColumn { column, new_name, old_name, if_exists }])
    })
}

pub(super) fn parse_restore_column(parser: &mut Parser) -> Result<Vec<Change>> {
    parse_column_clause(parser, |parser| {
        parse_list(parser, |parser| {
            let column = parser.path()?;
            let field_id = parser.consume_keywords("FIELD ID").then(|| parser.unsigned()).transpose()?;
            let new_name =
                parser.consume_keywords("AS").then(|| parse_new_name(parser, &column)).transpose()?;
            Ok(Change::RestoreColumn { column, field_id, new_name })
        })
    })
}

pub(super) fn parse_alter_column(parser: &mut Parser) -> Result<Vec<Change>> {
    parse_altered_columns(parser, |parser, _| Err(parser.unexpected()))
}

/// Parses `CHANGE COLUMN`: Spark's synonym of `ALTER COLUMN`, or Hive's form.
pub(super) fn parse_change_column(parser: &mut Parser) -> Result<Vec<Change>> {
    parse_altered_columns(parser, parse_hive_change)
}

fn parse_altered_columns(
    parser: &mut Parser,
    parse_fallback: fn(&mut Parser, ColumnPath) -> Result<Vec<Change>>,
) -> Result<Vec<Change>> {
    parse_column_clause(parser, |parser| {
        let altered = parse_list(parser, |parser| {
            let column = parser.path()?;
            let changes = parse_actions(parser, &column)?;
            if changes.is_empty() { parse_fallback(parser, column) } else { Ok(changes) }
        });
        Ok(altered?.concat())
    })
}

fn parse_actions(parser: &mut Parser, column: &ColumnPath) -> Result<Vec<Change>> {
    std::iter::from_fn(|| parse_action(parser, column.clone()).transpose()).collect()
}

fn parse_action(parser: &mut Parser, column: ColumnPath) -> Result<Option<Change>> {
    let nullability = [("SET NOT NULL", true), ("DROP NOT NULL", false)];
    Ok(Some(
        if parser.consume_keywords("TYPE")
            || parser.consume_keywords("SET DATA TYPE")
            || parser.consume_keywords("SET TYPE")
        {
            Change::SetType { column, ty: parser.data_type()? }
        } else if let Some(required) = parser.consume_one_of(&nullability) {
            Change::SetRequired { column, required }
        } else if parser.consume_keywords("COMMENT") || parser.consume_keywords("SET COMMENT") {
            Change::SetComment { column, comment: parse_comment(parser)? }
        } else if parser.consume_keywords("DROP COMMENT") {
            Change::SetComment { column, comment: None }
        } else if parser.consume_keywords("SET DEFAULT") {
            Change::SetDefault { column, default: parser.literal()? }
        } else if parser.consume_keywords("DROP DEFAULT") {
            Change::SetDefault { column, default: Literal::Null }
        } else {
            return Ok(parse_position(parser)?.map(|position| Change::MoveColumn { column, position }));
        },
    ))
}

/// Hive's and Athena's `CHANGE COLUMN old [new] type [COMMENT 'text'] [FIRST | AFTER other]`.
fn parse_hive_change(parser: &mut Parser, mut column: ColumnPath) -> Result<Vec<Change>> {
    let start = parser.position();
    let mut changes = Vec::new();
    let ty = match parser.name().and_then(|name| Ok((name, parser.data_type()?))) {
        Ok((name, ty)) => {
            changes.push(Change::rename_column(column.clone(), &name));
            column = column.parent().unwrap_or_default().child(name);
            ty
        }
        Err(first_error) => {
            parser.rewind(start);
            parser.data_type().map_err(|_| first_error)?
        }
    };
    changes.push(Change::set_type(column.clone(), ty));
    changes.extend(parse_actions(parser, &column)?);
    Ok(changes)
}

fn parse_position(parser: &mut Parser) -> Result<Option<Position>> {
    Ok(if parser.consume_keywords("AFTER") {
        Some(Position::After(parser.path()?))
    } else if parser.consume_keywords("BEFORE") {
        Some(Position::Before(parser.path()?))
    } else {
        parser.consume_one_of(&[("FIRST", Position::First), ("LAST", Position::Last)])
    })
}

pub(super) fn parse_comment(parser: &mut Parser) -> Result<Option<String>> {
    if parser.consume_keywords("NULL") { Ok(None) } else { parser.text().map(Some) }
}

/// Parses a new name for `column`, either unqualified or qualified with the same parent.
fn parse_new_name(parser: &mut Parser, column: &ColumnPath) -> Result<String> {
    let start = parser.position();
    let new = parser.path()?;
    if new.parent().is_some_and(|parent| Some(parent) != column.parent()) {
        return Err(
            parser.error_at(start, "a field cannot move to another struct; specify only its new name")
        );
    }
    Ok(new.name().into())
}

pub(super) const TIME_UNITS: [(&str, &str, u64); 5] = [
    ("WEEKS", "WEEK", 604_800),
    ("DAYS", "DAY", 86_400),
    ("HOURS", "HOUR", 3_600),
    ("MINUTES", "MINUTE", 60),
    ("SECONDS", "SECOND", 1),
];

fn parse_duration(parser: &mut Parser) -> Result<Duration> {
    let count: u32 = parser.unsigned()?;
    let unit = TIME_UNITS
        .iter()
        .find(|(plural, singular, _)| parser.consume_keywords(plural) || parser.consume_keywords(singular));
    unit.map(|(.., seconds)| Duration::from_secs(u64::from(count) * seconds))
        .ok_or_else(|| parser.unexpected())
}
