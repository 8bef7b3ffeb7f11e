//! Table references: parsing a table name with its suffix, and the result of resolving it.

use std::sync::Arc;

use firn_catalog::{Table, TableName};
use firn_io::StoredTable;
use firn_spec::sql::{Parser, Token};
use firn_spec::{At, MAIN_BRANCH, Names, RefKind, TableMetadata, TableVersion};
use sqlparser::ast::Ident;
use sqlparser::tokenizer::{Location, Span};

use crate::metadata_tables::MetadataTableType;
use crate::{Error, Result};

/// The quote style of a synthetic identifier that refers to the statement's already resolved target table. The
/// tokenizer never produces this style, so no user's identifier can collide with it.
pub(crate) const PINNED_QUOTE: char = '[';

/// Whether `path` has the extension of a data file, as opposed to the location of a table or its metadata.
pub(crate) fn is_data_file(path: &str) -> bool {
    let extensions = [".csv", ".tsv", ".json", ".jsonl", ".parquet"];
    extensions.iter().any(|extension| path.ends_with(extension)) && !path.ends_with(".metadata.json")
}

/// A table version in `FROM`, against which column names are resolved.
pub(crate) struct ScannedTable {
    pub(crate) name: Option<TableName>,
    pub(crate) metadata: Arc<TableMetadata>,
    pub(crate) version: TableVersion,
}

impl ScannedTable {
    pub(crate) fn names(&self) -> Names<'_> {
        Names::for_table(&self.metadata, &self.version.schema)
    }
}

/// A resolved table reference.
#[derive(Clone)]
pub(crate) struct ResolvedTable {
    pub(crate) table: Table,
    pub(crate) name: Option<TableName>,
    /// The stored table, with any substitute metadata applied.
    pub(crate) stored: StoredTable,
    pub(crate) suffix: TableSuffix,
    pub(crate) start: Location,
}

/// The suffix of a table name, after `.` or `$`: a version or a metadata table.
#[derive(Clone)]
pub(crate) enum TableSuffix {
    None,
    At(At),
    MetadataTable(MetadataTableType),
}

impl TableSuffix {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let strip_prefix = |prefix: &str| {
            text.split_at_checked(prefix.len())
                .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
                .map(|(_, rest)| rest)
        };
        let at = (strip_prefix("branch_").or_else(|| strip_prefix("tag_")).map(|name| At::Ref(name.into())))
            .or_else(|| strip_prefix("snapshot_id_")?.parse().ok().map(At::Snapshot))
            .or_else(|| strip_prefix("at_timestamp_")?.parse().ok().map(At::Time));
        at.map(Self::At).or_else(|| MetadataTableType::from_name(text).map(Self::MetadataTable))
    }
}

impl ResolvedTable {
    pub(crate) fn new(table: Table, suffix: TableSuffix, start: Location) -> Self {
        Self { name: table.name().cloned(), stored: table.stored().clone(), table, suffix, start }
    }

    /// The name parts that may qualify a column of this table.
    pub(crate) fn qualifier(&self) -> Vec<String> {
        match &self.name {
            Some(name) => name.namespace.iter().chain([&name.name]).cloned().collect(),
            None => {
                let directory = self.stored.metadata.location().trim_end_matches('/').rsplit('/').next();
                directory.into_iter().map(String::from).collect()
            }
        }
    }

    /// The name of the table in messages.
    pub(crate) fn display_name(&self) -> String {
        format_table_name(&self.table)
    }

    /// Returns the branch that a write targets. Fails for a tag, a snapshot, a metadata table or a missing branch.
    pub(crate) fn branch(&self) -> Result<String> {
        let name = match &self.suffix {
            TableSuffix::None => return Ok(MAIN_BRANCH.into()),
            TableSuffix::At(At::Ref(name)) => name,
            _ => {
                return Err(Error::at(
                    self.start,
                    "only a table, or a branch as in t.branch_x, can be written",
                ));
            }
        };
        match self.stored.metadata.refs().get(name).map(|reference| reference.kind) {
            Some(RefKind::Tag) => {
                Err(Error::at(self.start, format!("{name} is a tag, which cannot be written")))
            }
            None if name != MAIN_BRANCH => {
                let message =
                    format!("the table has no branch {name}; make it with ALTER TABLE ... CREATE BRANCH");
                Err(Error::at(self.start, message))
            }
            _ => Ok(name.clone()),
        }
    }
}

pub(crate) fn format_table_name(table: &Table) -> String {
    table.name().map_or_else(|| table.metadata().location().into(), TableName::to_string)
}

/// Parses a table name or a quoted path.
pub(crate) fn parse_table_name(parser: &mut Parser) -> Result<Vec<Ident>> {
    let mut parts = vec![parse_name_part(parser)?];
    while *parser.peek(0) == Token::Period {
        parser.advance();
        parts.push(parse_name_part(parser)?);
    }
    Ok(parts)
}

fn parse_name_part(parser: &mut Parser) -> Result<Ident> {
    let start = peek_location(parser);
    let (quote_style, value) = match parser.peek(0) {
        Token::SingleQuotedString(_) => (Some('\''), parser.string()?),
        Token::Word(word) => (word.quote_style, parser.name()?),
        _ => return Err(parser.expected("a name").into()),
    };
    let width = value.chars().count() + if quote_style.is_some() { 2 } else { 0 };
    Ok(Ident {
        value,
        quote_style,
        span: Span::new(start, Location::new(start.line, start.column + width as u64)),
    })
}

/// Returns the location of the next token.
pub(crate) fn peek_location(parser: &Parser) -> Location {
    match parser.error_at(parser.position(), "") {
        firn_spec::Error::Syntax { line, column, .. } => Location::new(line, column),
        _ => Location::empty(),
    }
}

pub(crate) fn to_name_parts(parts: &[Ident]) -> Vec<String> {
    parts.iter().map(|part| part.value.clone()).collect()
}

pub(crate) fn is_not_found_error(error: &Error) -> bool {
    use firn_catalog::Error::{NoSuchNamespace, NoSuchTable};
    matches!(error, Error::Catalog(NoSuchTable { .. } | NoSuchNamespace(_)))
}
