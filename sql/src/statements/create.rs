//! `CREATE TABLE` and `CREATE NAMESPACE`.

use arrow::datatypes::{DataType, Schema as ArrowSchema};
use datafusion::logical_expr::LogicalPlan;
use firn_evolution::sql::parse_create_table;
use firn_spec::sql::{Parser, Token};
use firn_spec::{Properties, Schema};
use firn_writer::Transaction;
use futures::StreamExt;
use sqlparser::ast::Ident;

use super::insert::rename_to_targets;
use super::{format_row_count, parse_namespace_keyword};
use crate::provider::unpack_schema;
use crate::statement_context::StatementContext;
use crate::table_reference::{is_not_found_error, peek_location};
use crate::write::to_writer_stream;
use crate::{Error, Output, Result};

/// The object kinds that other engines can create, and that Iceberg table metadata cannot store.
const UNSUPPORTED_OBJECTS: [&str; 8] =
    ["VIEW", "MATERIALIZED", "TEMP", "TEMPORARY", "GLOBAL", "FUNCTION", "INDEX", "UNIQUE"];

impl StatementContext {
    pub(super) fn execute_create(&self, parser: &mut Parser) -> Result<Output> {
        let start = parser.position();
        parser.advance();
        if parse_namespace_keyword(parser) {
            return self.create_namespace(parser);
        }
        parser.consume_keywords("OR REPLACE");
        if UNSUPPORTED_OBJECTS.iter().any(|word| parser.is_keyword(0, word)) {
            let message =
                "only tables and namespaces can be created; use WITH, or CREATE TABLE ... AS SELECT";
            return Err(Error::unsupported(peek_location(parser), message));
        }
        parser.rewind(start);
        self.create_table(parser)
    }

    fn create_table(&self, parser: &mut Parser) -> Result<Output> {
        let create = parse_create_table(parser)?;
        let start = peek_location(parser);
        let query =
            if parser.consume_keywords("AS") { Some(self.parse_query(parser.take_rest())?) } else { None };
        parser.expect_end()?;
        create.warnings.iter().cloned().for_each(|warning| self.warn(warning));
        let parts: Vec<_> = create.name.iter().map(Ident::new).collect();
        let name = self.qualify_table_name(&parts)?;
        let existing = match self.load_table(&parts) {
            Err(error) if is_not_found_error(&error) => None,
            loaded => Some(loaded?),
        };
        if let Some(found) = existing.as_ref().and_then(|table| table.name()).filter(|_| !create.or_replace) {
            return match create.if_not_exists {
                true => Ok(Output::Status(format!("Table {} exists already", found))),
                false => {
                    let message = format!(
                        "table {found} exists already; write CREATE OR REPLACE TABLE, or IF NOT EXISTS"
                    );
                    Err(Error::new(message).with_kind(firn_spec::ErrorKind::AlreadyExists))
                }
            };
        }

        let plan = query.map(|query| self.plan_query(query)).transpose()?;
        let definition =
            create.definition(plan.as_ref().map(|plan| self.derive_table_schema(plan)).transpose()?)?;
        let (mut transaction, verb) = match &existing {
            Some(table) => {
                table.check_writable()?;
                let mut transaction = Transaction::new(table);
                self.wait_for(transaction.replace(&definition))??;
                (transaction, "Replaced")
            }
            None if plan.is_none() => {
                self.run_to_completion(self.catalog().create_table(&name, &definition))??;
                return Ok(Output::Status(format!("Created table {}", name)));
            }
            None => (
                Transaction::new(&self.wait_for(self.catalog().stage_table(&name, &definition))??),
                "Created",
            ),
        };
        let status = format!("{verb} table {}", name);
        let Some(plan) = plan else { return self.commit(transaction, status) };
        let fields = definition.schema.fields().to_vec();
        let column_count = unpack_schema(plan.schema().inner()).fields().len();
        if fields.len() != column_count {
            return Err(Error::at(
                start,
                format!("the table has {} columns, and the query {column_count}", fields.len()),
            ));
        }
        let batches = self.execute_plan(plan)?.map(move |batch| rename_to_targets(&batch?, &fields, &[]));
        let counts = self.wait_for(transaction.append(to_writer_stream(batches)))??;
        self.commit(transaction, format!("{status} with {}", format_row_count(counts.added)))
    }

    /// Returns the Iceberg schema of a table for the rows of `plan`.
    pub(super) fn derive_table_schema(&self, plan: &LogicalPlan) -> Result<Schema> {
        let typed = unpack_schema(self.optimize(plan.clone())?.schema().inner());
        // Only ranks and lengths are unsigned, and they all fit in a BIGINT.
        let signed = typed.fields().iter().map(|field| match field.data_type() {
            DataType::UInt64 => field.as_ref().clone().with_data_type(DataType::Int64),
            _ => field.as_ref().clone(),
        });
        Ok(firn_spec::arrow::schema_from_arrow(&ArrowSchema::new(signed.collect::<Vec<_>>()))?)
    }

    fn create_namespace(&self, parser: &mut Parser) -> Result<Output> {
        let if_not_exists = parser.consume_keywords("IF NOT EXISTS");
        let name = parser.path()?;
        let mut properties = Properties::new();
        loop {
            if let Some(key) = parser.consume_one_of(&[("COMMENT", "comment"), ("LOCATION", "location")]) {
                properties.insert(key.into(), parser.string()?);
            } else if ["WITH PROPERTIES", "WITH DBPROPERTIES", "WITH"]
                .into_iter()
                .any(|words| parser.consume_keywords(words))
            {
                properties.extend(parser.parenthesized(|parser| parser.comma_separated(parse_property))?);
            } else {
                break parser.expect_end()?;
            }
        }
        let created = match self.wait_for(self.catalog().resolve_namespace(name.parts()))? {
            Ok(found) => Err(firn_catalog::Error::NamespaceExists(found)),
            Err(firn_catalog::Error::NoSuchNamespace(_)) => {
                self.run_to_completion(self.catalog().create_namespace(name.parts(), &properties))?
            }
            Err(other) => Err(other),
        };
        Ok(Output::Status(match created {
            Err(firn_catalog::Error::NamespaceExists(_)) if if_not_exists => {
                format!("Namespace {name} exists already")
            }
            created => created.map(|()| format!("Created namespace {name}"))?,
        }))
    }
}

pub(super) fn parse_property_key(parser: &mut Parser) -> firn_spec::Result<String> {
    match parser.peek(0) {
        Token::SingleQuotedString(_) => parser.string(),
        _ => Ok(parser.path()?.parts().join(".")),
    }
}

fn parse_property(parser: &mut Parser) -> firn_spec::Result<(String, String)> {
    let key = parse_property_key(parser)?;
    parser.expect_symbol("=")?;
    Ok((key, parser.string()?))
}
