//! Parsing of table properties in Spark and Trino syntax.

use firn_spec::sql::{Parser, Token};
use firn_spec::{Error, FormatVersion, Literal, Properties, Result, TableProperties, closest_name};

use super::list::parse_list;
use super::partition_and_sort;
use crate::{Change, PartitionTerm, SortKey};

/// Trino's names for Iceberg's properties.
const TRINO_NAMES: [(&str, &str); 9] = [
    ("format", TableProperties::DEFAULT_FILE_FORMAT.key),
    ("format_version", FormatVersion::PROPERTY),
    ("compression_codec", TableProperties::PARQUET_COMPRESSION.key),
    ("max_commit_retry", TableProperties::COMMIT_NUM_RETRIES.key),
    ("data_location", TableProperties::WRITE_DATA_LOCATION),
    ("object_store_layout_enabled", TableProperties::OBJECT_STORE_ENABLED.key),
    ("max_previous_versions", TableProperties::METADATA_PREVIOUS_VERSIONS_MAX.key),
    ("delete_after_commit_enabled", TableProperties::METADATA_DELETE_AFTER_COMMIT_ENABLED.key),
    ("comment", TableProperties::COMMENT),
];

const TRINO_STRUCTURED_NAMES: [&str; 5] =
    ["partitioning", "sorted_by", "location", "extra_properties", "parquet_bloom_filter_columns"];

/// The contents of Trino's `WITH (...)` or `SET PROPERTIES`.
#[derive(Default)]
pub(super) struct TrinoProperties {
    pub(super) properties: Properties,
    pub(super) unset: Vec<String>,
    pub(super) partitioning: Option<Vec<PartitionTerm>>,
    pub(super) sort_keys: Option<Vec<SortKey>>,
    pub(super) location: Option<String>,
}

impl TrinoProperties {
    pub(super) fn into_changes(self) -> Vec<Change> {
        let mut changes = Vec::new();
        if !self.properties.is_empty() {
            changes.push(Change::SetProperties(self.properties));
        }
        if !self.unset.is_empty() {
            changes.push(Change::UnsetProperties(self.unset));
        }
        changes.extend(self.partitioning.map(Change::SetPartitioning));
        changes.extend(self.sort_keys.map(Change::SetSortOrder));
        changes
    }
}

/// Parses `('key' = 'value', ...)`.
pub(super) fn parse_spark_properties(parser: &mut Parser) -> Result<Properties> {
    let mut properties = Properties::new();
    let mut parse_pair = |parser: &mut Parser| {
        let start = parser.position();
        let key = parse_key(parser)?;
        parser.consume_symbol("=");
        match properties.insert(key, parse_value(parser)?) {
            Some(_) => Err(parser.error_at(start, "this property is specified twice")),
            None => Ok(()),
        }
    };
    parser.parenthesized(|parser| parser.comma_separated(&mut parse_pair))?;
    Ok(properties)
}

/// Parses `name = value, ...`, optionally in parentheses. A quoted or dotted name is an Iceberg property key.
pub(super) fn parse_trino_properties(parser: &mut Parser) -> Result<TrinoProperties> {
    let mut settings = TrinoProperties::default();
    parse_list(parser, |parser| {
        let start = parser.position();
        let is_quoted = !matches!(parser.peek(0), Token::Word(word) if word.quote_style.is_none());
        let name = parse_key(parser)?;
        parser.expect_symbol("=")?;
        let lowercase_name = name.to_ascii_lowercase();
        match lowercase_name.as_str() {
            "partitioning" => {
                settings.partitioning =
                    Some(parse_embedded_array(parser, partition_and_sort::parse_named_partition_term)?)
            }
            "sorted_by" => {
                settings.sort_keys = Some(parse_embedded_array(parser, partition_and_sort::parse_sort_key)?)
            }
            "location" => settings.location = Some(parser.string()?),
            "extra_properties" => settings.properties.extend(parse_map(parser)?),
            "parquet_bloom_filter_columns" => {
                let prefix = TableProperties::PARQUET_BLOOM_FILTER_ENABLED_COLUMN_PREFIX;
                let enable = |name| (format!("{prefix}{name}"), "true".into());
                settings.properties.extend(parse_array(parser, Parser::string)?.into_iter().map(enable));
            }
            _ => {
                let key = match TRINO_NAMES.iter().find(|(trino, _)| *trino == lowercase_name) {
                    Some((_, iceberg)) => iceberg.to_string(),
                    None if is_quoted || name.contains(['.', '-']) => name,
                    None => return Err(parser.error_at(start, format_unknown_property(&name))),
                };
                if parser.consume_keywords("DEFAULT") {
                    settings.unset.push(key);
                } else {
                    let is_keyword = matches!(lowercase_name.as_str(), "format" | "compression_codec");
                    let value = parse_value(parser)?;
                    settings
                        .properties
                        .insert(key, if is_keyword { value.to_ascii_lowercase() } else { value });
                }
            }
        }
        Ok(())
    })?;
    Ok(settings)
}

fn format_unknown_property(name: &str) -> String {
    match closest_name(name, TRINO_NAMES.map(|(trino, _)| trino).into_iter().chain(TRINO_STRUCTURED_NAMES)) {
        Some(closest) => format!("unknown property {name} (did you mean {closest}?)"),
        None => format!("unknown property {name} (to set a custom property, put its name in single quotes)"),
    }
}

/// Parses a key: in quotes, or as words joined by dots and hyphens.
pub(super) fn parse_key(parser: &mut Parser) -> Result<String> {
    if !matches!(parser.peek(0), Token::Word(_)) {
        return parser.string();
    }
    let mut key = parser.name()?;
    while matches!(parser.peek(0), Token::Period | Token::Minus) {
        key += &parser.advance().to_string();
        key += &parser.name()?;
    }
    Ok(key)
}

fn parse_value(parser: &mut Parser) -> Result<String> {
    if let Ok(text) = parser.text() {
        return Ok(text);
    }
    let start = parser.position();
    match parser.literal()? {
        Literal::String(text) | Literal::Number(text) => Ok(text),
        Literal::Boolean(value) => Ok(value.to_string()),
        _ => Err(parser.error_at(start, "a property's value is text, a number, TRUE or FALSE")),
    }
}

fn parse_array<T>(parser: &mut Parser, item: impl FnMut(&mut Parser) -> Result<T>) -> Result<Vec<T>> {
    parser.expect_keywords("ARRAY")?;
    parser.expect_symbol("[")?;
    if parser.consume_symbol("]") {
        return Ok(Vec::new());
    }
    let items = parser.comma_separated(item)?;
    parser.expect_symbol("]")?;
    Ok(items)
}

/// Parses `ARRAY['day(ts)', ...]`, or `DEFAULT` for none.
fn parse_embedded_array<T>(parser: &mut Parser, item: fn(&mut Parser) -> Result<T>) -> Result<Vec<T>> {
    if parser.consume_keywords("DEFAULT") {
        return Ok(Vec::new());
    }
    parse_array(parser, |parser| {
        let start = parser.position();
        let text = parser.string()?;
        parse_embedded(parser, start, &text, item)
    })
}

/// Parses the contents of a string literal, and reports any error at the token `start`.
pub(super) fn parse_embedded<T>(
    parser: &Parser,
    start: usize,
    text: &str,
    parse: impl FnOnce(&mut Parser) -> Result<T>,
) -> Result<T> {
    Parser::parse_all(text, parse).map_err(|error| match error {
        Error::Syntax { message, .. } => parser.error_at(start, format_args!("in {text:?}: {message}")),
        other => other,
    })
}

/// Parses `MAP(ARRAY[keys], ARRAY[values])`.
fn parse_map(parser: &mut Parser) -> Result<Properties> {
    let start = parser.position();
    parser.expect_keywords("MAP")?;
    parser.parenthesized(|parser| {
        let keys = parse_array(parser, Parser::string)?;
        parser.expect_symbol(",")?;
        let values = parse_array(parser, parse_value)?;
        if keys.len() != values.len() {
            return Err(parser.error_at(start, "the map needs as many values as keys"));
        }
        Ok(keys.into_iter().zip(values).collect())
    })
}
