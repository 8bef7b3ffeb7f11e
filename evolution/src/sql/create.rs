//! Parsing of `CREATE TABLE`.

use firn_spec::sql::{Parser, Token};
use firn_spec::{
    ColumnPath, FIRST_PARTITION_FIELD_ID, Field, FieldId, Names, PartitionField, PartitionSpec, Properties,
    Schema, SortOrder, TableDefinition, TableProperties, Transform, Warning, WarningKind,
};

use super::list::parse_list;
use super::{partition_and_sort, properties};
use crate::evolve::partitioning::find_conflicting_column;
use crate::metadata_util::{bind_sort_keys, default_partition_name};
use crate::{Error, PartitionTerm, Result, SortKey};

/// A `CREATE TABLE` statement, without its query.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CreateTable {
    /// The parts of the table's name.
    pub name: Vec<String>,
    /// Whether the statement has `OR REPLACE`.
    pub or_replace: bool,
    /// Whether the statement has `IF NOT EXISTS`.
    pub if_not_exists: bool,
    /// Warnings about clauses that were accepted but cannot be stored or enforced.
    pub warnings: Vec<Warning>,
    columns: Vec<Field>,
    /// Trino's names for a query's columns, as in `CREATE TABLE t (a, b) AS ...`.
    query_names: Vec<String>,
    /// Hive's columns declared in `PARTITIONED BY`, which follow the others.
    partition_columns: Vec<Field>,
    identifiers: Vec<ColumnPath>,
    partitioning: Vec<PartitionTerm>,
    sort_keys: Vec<SortKey>,
    properties: Properties,
    location: Option<String>,
    pub(crate) former_names: Vec<(FieldId, String)>,
}

/// Parses from `CREATE` to the end of the input, or to the `AS` before a query.
///
/// # Errors
/// [`firn_spec::Error::Syntax`], with the position.
pub fn parse_create_table(parser: &mut Parser) -> firn_spec::Result<CreateTable> {
    let start = parser.position();
    let verbs = [("CREATE OR REPLACE", true), ("CREATE", false), ("REPLACE", true)];
    let or_replace = parser.consume_one_of(&verbs).ok_or_else(|| parser.unexpected())?;
    parser.expect_keywords("TABLE")?;
    let if_not_exists = parser.consume_keywords("IF NOT EXISTS");
    if or_replace && if_not_exists {
        return Err(parser.error_at(start, "choose one of OR REPLACE and IF NOT EXISTS"));
    }
    let mut table = CreateTable {
        name: parser.path()?.parts().to_vec(),
        or_replace,
        if_not_exists,
        ..Default::default()
    };
    if *parser.peek(0) == Token::LParen {
        parser.parenthesized(|parser| parser.comma_separated(|parser| table.parse_element(parser)))?;
    }
    while table.parse_option(parser)? {}
    let before_query = parser.position();
    if parser.consume_keywords("AS") {
        parser.rewind(before_query);
    } else {
        parser.expect_end()?;
    }
    // `SHOW CREATE TABLE` prints this marker in place of a secret, which must keep its value.
    for (key, _) in table.properties.extract_if(.., |_, value| value == firn_spec::REDACTED) {
        table.warnings.push(Warning::new(
            WarningKind::IgnoredSetting,
            format!("the value of property {key:?} is redacted, so this statement does not set it"),
        ));
    }
    table.warnings.extend(parser.take_warnings());
    table.former_names = parser.take_former_names();
    Ok(table)
}

impl CreateTable {
    /// Whether the statement declares columns with types.
    pub fn has_columns(&self) -> bool {
        !self.columns.is_empty()
    }

    /// The table to create. Its columns are those listed or, if none are, those of the query.
    ///
    /// # Errors
    /// If the statement has no columns, is inconsistent, or has `RENAMED FROM` hints.
    pub fn definition(&self, query_schema: Option<Schema>) -> Result<TableDefinition> {
        if !self.former_names.is_empty() {
            let message = "RENAMED FROM is valid only in a declarative table definition; \
                use ALTER TABLE ... RENAME COLUMN";
            return Err(Error::Definition(message.into()));
        }
        self.build_definition(query_schema).map(without_initial_defaults)
    }

    /// Builds the definition with the parser-assigned field IDs.
    pub(crate) fn build_definition(&self, query_schema: Option<Schema>) -> Result<TableDefinition> {
        let schema = Schema::new(self.build_fields(query_schema)?);
        let names = Names::new(&schema);
        let identifiers: Vec<_> =
            self.identifiers.iter().map(|column| Ok(names.resolve(column)?.id)).collect::<Result<_>>()?;
        let spec = self.build_spec(&schema)?;
        let sort_order = SortOrder::new(bind_sort_keys(&self.sort_keys, &names)?);
        // As in SQL, primary key columns are implicitly NOT NULL.
        let mut fields = schema.fields().to_vec();
        fields.iter_mut().for_each(|field| field.required |= identifiers.contains(&field.id));
        let schema = Schema::new(fields).with_identifier_fields(identifiers);
        crate::evolve::properties::validate_properties(&self.properties)?;
        let properties = self.properties.clone();
        let location = self.location.clone();
        let definition = TableDefinition { schema, spec, sort_order, properties, location };
        definition.with_fresh_ids(0)?;
        Ok(definition)
    }

    fn build_fields(&self, query_schema: Option<Schema>) -> Result<Vec<Field>> {
        let invalid = |message: &str| Err(Error::Definition(message.into()));
        match query_schema {
            _ if self.has_columns() && !self.query_names.is_empty() => {
                invalid(&format!("column {} needs a type", firn_spec::quote_name(&self.query_names[0])))
            }
            _ if self.has_columns() => Ok([self.columns.as_slice(), &self.partition_columns].concat()),
            None => invalid("the table needs columns with types, or AS and a query"),
            Some(_) if !self.partition_columns.is_empty() => {
                invalid("with a query, PARTITIONED BY lists the query's columns without their types")
            }
            Some(query) if ![0, query.fields().len()].contains(&self.query_names.len()) => {
                let names = self.query_names.len();
                let columns = query.fields().len();
                invalid(&format!("the statement names {names} columns, but the query has {columns}"))
            }
            Some(query) => {
                let mut fields = query.fields().to_vec();
                fields
                    .iter_mut()
                    .zip(&self.query_names)
                    .for_each(|(field, name)| field.name.clone_from(name));
                firn_spec::assign_fresh_ids(&mut fields, &mut 0);
                Ok(fields)
            }
        }
    }

    fn build_spec(&self, schema: &Schema) -> Result<PartitionSpec> {
        let mut fields: Vec<PartitionField> = Vec::new();
        for (term, id) in self.partitioning.iter().zip(FIRST_PARTITION_FIELD_ID..) {
            let source_id = schema.resolve(&term.column)?.id;
            let origin = schema.path_of(source_id).unwrap_or_default();
            let default_names = [false, true]
                .map(|with_argument| default_partition_name(&term.transform, &origin, with_argument));
            let is_used = |name: &String| fields.iter().any(|field| field.name == *name);
            let name = term.name.as_ref().unwrap_or(&default_names[usize::from(is_used(&default_names[0]))]);
            let is_same =
                |field: &&PartitionField| field.source_id == source_id && field.transform == term.transform;
            if let Some(existing) = fields.iter().find(|field| is_same(field) || field.name == *name) {
                return Err(Error::DuplicatePartitionField {
                    term: term.to_string(),
                    existing: existing.name.clone(),
                });
            }
            let field = PartitionField::new(source_id, id, name, term.transform.clone());
            if find_conflicting_column(&field, schema).is_some() {
                return Err(Error::PartitionNameConflict { name: field.name, origin });
            }
            fields.push(field);
        }
        Ok(PartitionSpec::new(fields))
    }

    fn parse_element(&mut self, parser: &mut Parser) -> firn_spec::Result<()> {
        if parser.is_keyword(1, "KEY") && parser.consume_keywords("PRIMARY KEY") {
            let columns = parser.parenthesized(|parser| parser.comma_separated(Parser::path))?;
            return self.set_primary_key(parser, columns);
        }
        if matches!(parser.peek(1), Token::Comma | Token::RParen) && self.columns.is_empty() {
            self.query_names.push(parser.name()?);
            return Ok(());
        }
        let field = parser.column()?;
        if parser.consume_keywords("PRIMARY KEY") {
            self.set_primary_key(parser, vec![field.name.as_str().into()])?;
        }
        self.columns.push(field);
        Ok(())
    }

    fn set_primary_key(&mut self, parser: &mut Parser, columns: Vec<ColumnPath>) -> firn_spec::Result<()> {
        if !self.identifiers.is_empty() {
            return Err(parser
                .error_at(parser.position() - 1, "a table has one PRIMARY KEY, of any number of columns"));
        }
        if !parser.consume_keywords("NOT ENFORCED") {
            self.warnings.push(Warning::new(
                WarningKind::Constraint,
                "PRIMARY KEY sets the identifier fields; Iceberg does not keep them unique",
            ));
        }
        self.identifiers = columns;
        Ok(())
    }

    /// Parses one table option after the column list. Returns false if none follows.
    fn parse_option(&mut self, parser: &mut Parser) -> firn_spec::Result<bool> {
        let start = parser.position();
        if parser.consume_keywords("USING") {
            if !parser.name()?.eq_ignore_ascii_case("iceberg") {
                return Err(parser.error_at(start + 1, "Firn only makes Iceberg tables; write USING iceberg"));
            }
        } else if parser.consume_keywords("PARTITIONED BY") || parser.consume_keywords("PARTITION BY") {
            parser.parenthesized(|parser| {
                parser.comma_separated(|parser| self.parse_partition_element(parser))
            })?;
        } else if parser.consume_keywords("CLUSTERED BY") {
            let column = parser.parenthesized(Parser::path)?;
            parser.expect_keywords("INTO")?;
            self.partitioning.push(PartitionTerm::new(
                Transform::Bucket(partition_and_sort::parse_positive_integer(parser)?),
                column,
            ));
            parser.expect_keywords("BUCKETS")?;
        } else if parser.consume_keywords("SORTED BY") || parser.consume_keywords("WRITE ORDERED BY") {
            self.sort_keys.extend(parse_list(parser, partition_and_sort::parse_sort_key)?);
        } else if parser.consume_keywords("COMMENT") {
            self.properties.insert(TableProperties::COMMENT.into(), parser.text()?);
        } else if parser.consume_keywords("LOCATION") {
            self.location = Some(parser.text()?);
        } else if parser.consume_keywords("TBLPROPERTIES") || parser.consume_keywords("OPTIONS") {
            self.parse_tblproperties(parser)?;
        } else if parser.consume_keywords("WITH") {
            let settings = properties::parse_trino_properties(parser)?;
            self.properties.extend(settings.properties);
            self.partitioning.extend(settings.partitioning.unwrap_or_default());
            self.sort_keys.extend(settings.sort_keys.unwrap_or_default());
            self.location = settings.location.or(self.location.take());
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn parse_partition_element(&mut self, parser: &mut Parser) -> firn_spec::Result<()> {
        if matches!(parser.peek(1), Token::Word(_)) && !parser.is_keyword(1, "AS") {
            let field = parser.column()?;
            self.partitioning.push(PartitionTerm::new(Transform::Identity, field.name.as_str()));
            self.partition_columns.push(field);
        } else {
            self.partitioning.push(partition_and_sort::parse_named_partition_term(parser)?);
        }
        Ok(())
    }

    /// Parses `TBLPROPERTIES`. Spark's `SHOW CREATE TABLE` also lists the sort order, identifier fields, format and
    /// current snapshot there.
    fn parse_tblproperties(&mut self, parser: &mut Parser) -> firn_spec::Result<()> {
        let start = parser.position();
        let mut table_properties = properties::parse_spark_properties(parser)?;
        if let Some(keys) = table_properties.remove("sort-order") {
            self.sort_keys.extend(properties::parse_embedded(parser, start, &keys, |parser| {
                parser.comma_separated(partition_and_sort::parse_sort_key)
            })?);
        }
        if let Some(columns) = table_properties.remove("identifier-fields") {
            let columns = columns.trim_matches(['[', ']']);
            self.identifiers = properties::parse_embedded(parser, start, columns, |parser| {
                parser.comma_separated(Parser::path)
            })?;
        }
        if let Some(format) = table_properties.remove("format") {
            let format = format.to_ascii_lowercase().trim_start_matches("iceberg/").to_string();
            if format != "parquet" {
                table_properties.insert(TableProperties::DEFAULT_FILE_FORMAT.key.into(), format);
            }
        }
        if table_properties.remove("current-snapshot-id").is_some_and(|id| id != "none") {
            self.warnings.push(Warning::new(
                WarningKind::IgnoredSetting,
                "'current-snapshot-id' describes the table that this was copied from, and is left out",
            ));
        }
        self.properties.extend(table_properties);
        Ok(())
    }
}

/// Removes the initial defaults, because a new table has no rows that predate its columns.
pub(crate) fn without_initial_defaults(definition: TableDefinition) -> TableDefinition {
    fn clear(fields: &mut [Field]) {
        for field in fields {
            field.initial_default = None;
            clear(field.ty.children_mut());
        }
    }
    let mut fields = definition.schema.fields().to_vec();
    clear(&mut fields);
    TableDefinition { schema: definition.schema.with_fields(fields), ..definition }
}
