//! Parsing of `ALTER TABLE` clauses. To add a clause, add a `Change` variant, parse it here, apply it in `evolve` and
//! format it in `print`.

use firn_spec::sql::{Parser, Token};
use firn_spec::{ColumnPath, Result, TableProperties};

use super::list::parse_list;
use super::{columns, partition_and_sort, properties};
use crate::Change;

/// Parses the comma-separated clauses that follow `ALTER TABLE name`.
///
/// # Errors
/// [`firn_spec::Error::Syntax`], with the position.
pub fn parse_changes(parser: &mut Parser) -> Result<Vec<Change>> {
    let start = parser.position();
    let changes = parser.comma_separated(parse_clause)?.concat();
    parser.expect_end()?;
    if !parser.take_former_names().is_empty() {
        return Err(parser.error_at(
            start,
            "RENAMED FROM is valid only in a declarative table definition; use RENAME COLUMN here",
        ));
    }
    Ok(changes)
}

/// Parses `COMMENT ON TABLE name IS 'text'` or `COMMENT ON COLUMN name.column IS 'text'`, where `NULL` removes the
/// comment. Returns the parts of the table's name, and the change.
///
/// # Errors
/// [`firn_spec::Error::Syntax`], with the position.
pub fn parse_comment_on(parser: &mut Parser) -> Result<(Vec<String>, Change)> {
    parser.expect_keywords("COMMENT ON")?;
    let on_column =
        parser.consume_one_of(&[("TABLE", false), ("COLUMN", true)]).ok_or_else(|| parser.unexpected())?;
    let start = parser.position();
    let name = parser.path()?;
    parser.expect_keywords("IS")?;
    let comment = columns::parse_comment(parser)?;
    parser.expect_end()?;
    match (on_column, name.parent(), comment) {
        (true, None, _) => Err(parser.error_at(start, "name the column with its table, as table.column")),
        (true, Some(table), comment) => {
            Ok((table.parts().to_vec(), Change::SetComment { column: name.name().into(), comment }))
        }
        (false, _, Some(comment)) => {
            Ok((name.parts().to_vec(), Change::set_property(TableProperties::COMMENT, &comment)))
        }
        (false, _, None) => {
            Ok((name.parts().to_vec(), Change::UnsetProperties(vec![TableProperties::COMMENT.into()])))
        }
    }
}

fn parse_clause(parser: &mut Parser) -> Result<Vec<Change>> {
    type ClauseParser = fn(&mut Parser) -> Result<Vec<Change>>;
    let verbs: [(&str, ClauseParser); 12] = [
        ("ADD", parse_add),
        ("DROP", parse_drop),
        ("RENAME", columns::parse_rename_column),
        ("ALTER", columns::parse_alter_column),
        ("CHANGE", columns::parse_change_column),
        ("MODIFY", columns::parse_change_column),
        ("RESTORE", columns::parse_restore_column),
        ("REVERT", parse_revert),
        ("REPLACE", parse_replace),
        ("SET", parse_set),
        ("UNSET", parse_unset),
        ("WRITE", partition_and_sort::parse_write_order),
    ];
    let parse = parser.consume_one_of(&verbs).ok_or_else(|| parser.unexpected())?;
    parse(parser)
}

fn parse_add(parser: &mut Parser) -> Result<Vec<Change>> {
    if parser.consume_keywords("PARTITION FIELD") {
        return Ok(vec![Change::AddPartitionField(partition_and_sort::parse_named_partition_term(parser)?)]);
    }
    columns::parse_add_column(parser)
}

fn parse_drop(parser: &mut Parser) -> Result<Vec<Change>> {
    if parser.consume_keywords("PARTITION FIELD") {
        return Ok(vec![Change::DropPartitionField(partition_and_sort::parse_partition_term(parser)?)]);
    }
    if parser.consume_keywords("IDENTIFIER FIELDS") {
        return Ok(vec![Change::DropIdentifierFields(parse_list(parser, Parser::path)?)]);
    }
    if matches!(parser.peek(1), Token::Word(_)) && parser.consume_keywords("ALIAS") {
        let if_exists = parser.consume_keywords("IF EXISTS");
        return parse_list(parser, |parser| Ok(Change::DropAlias { alias: parser.path()?, if_exists }));
    }
    columns::parse_drop_column(parser)
}

fn parse_revert(parser: &mut Parser) -> Result<Vec<Change>> {
    parser.expect_keywords("SCHEMA TO")?;
    Ok(vec![Change::RevertSchema { schema_id: parser.unsigned()? }])
}

fn parse_replace(parser: &mut Parser) -> Result<Vec<Change>> {
    if parser.is_keyword(0, "COLUMNS") {
        let message =
            "REPLACE COLUMNS would lose every column's data; use ADD, DROP and RENAME COLUMN instead";
        return Err(parser.error_at(parser.position(), message));
    }
    parser.expect_keywords("PARTITION FIELD")?;
    let old = partition_and_sort::parse_partition_term(parser)?;
    parser.expect_keywords("WITH")?;
    Ok(vec![Change::ReplacePartitionField {
        old,
        new: partition_and_sort::parse_named_partition_term(parser)?,
    }])
}

fn parse_set(parser: &mut Parser) -> Result<Vec<Change>> {
    let start = parser.position();
    if parser.consume_keywords("TBLPROPERTIES") {
        Ok(vec![Change::SetProperties(properties::parse_spark_properties(parser)?)])
    } else if parser.consume_keywords("PROPERTIES") {
        let settings = properties::parse_trino_properties(parser)?;
        if settings.location.is_some() {
            return Err(parser.error_at(start, LOCATION_CHANGE_ERROR));
        }
        Ok(settings.into_changes())
    } else if parser.consume_keywords("IDENTIFIER FIELDS") {
        Ok(vec![Change::SetIdentifierFields(parse_paths_or_empty(parser)?)])
    } else if parser.consume_keywords("COMMENT") {
        Ok(vec![Change::set_property(TableProperties::COMMENT, &parser.text()?)])
    } else if parser.is_keyword(0, "LOCATION") {
        Err(parser.error_at(start, LOCATION_CHANGE_ERROR))
    } else {
        Err(parser.unexpected())
    }
}

const LOCATION_CHANGE_ERROR: &str = "a table's location cannot be changed; to put new data files elsewhere, set the \
    property 'write.data.path'";

fn parse_paths_or_empty(parser: &mut Parser) -> Result<Vec<ColumnPath>> {
    if (parser.peek(0), parser.peek(1)) == (&Token::LParen, &Token::RParen) {
        return parser.parenthesized(|_| Ok(Vec::new()));
    }
    parse_list(parser, Parser::path)
}

fn parse_unset(parser: &mut Parser) -> Result<Vec<Change>> {
    parser.consume_one_of(&[("TBLPROPERTIES", ()), ("PROPERTIES", ())]).ok_or_else(|| parser.unexpected())?;
    // As in Spark, unsetting a missing key succeeds with or without `IF EXISTS`.
    parser.consume_keywords("IF EXISTS");
    Ok(vec![Change::UnsetProperties(parse_list(parser, properties::parse_key)?)])
}
