//! `SHOW`, `DESCRIBE` and `USE`.

use arrow::array::{Scalar, StringViewArray};
use arrow::compute::kernels::comparison::ilike;
use firn_evolution::partition_terms;
use firn_evolution::sql::show_create_table;
use firn_spec::sql::{Parser, Token, type_to_sql};
use firn_spec::{
    Alias, At, ColumnPath, Field, Literal, Schema, TableMetadata, Type, redact_properties, redact_property,
};
use sqlparser::ast::SelectItem;

use super::create::parse_property_key;
use super::parse_namespace_keyword;
use crate::array_builder::{self, Cell};
use crate::statement_context::StatementContext;
use crate::table_reference::{ResolvedTable, TableSuffix, parse_table_name};
use crate::{Error, Output, Result, Rows};

type ShowHandler = fn(&StatementContext, &mut Parser) -> Result<Output>;

impl StatementContext {
    pub(super) fn execute_show(&self, parser: &mut Parser) -> Result<Output> {
        parser.expect_keywords("SHOW")?;
        let kinds: [(&str, ShowHandler); 10] = [
            ("TABLES", Self::show_tables),
            ("NAMESPACES", Self::show_namespaces),
            ("SCHEMAS", Self::show_namespaces),
            ("DATABASES", Self::show_namespaces),
            ("CURRENT", Self::show_current),
            ("CREATE TABLE", Self::show_create),
            ("COLUMNS", Self::show_columns),
            ("TBLPROPERTIES", Self::show_properties),
            ("PARTITIONS", Self::show_partitions),
            ("FUNCTIONS", Self::show_functions),
        ];
        let output = parser.consume_one_of(&kinds).ok_or_else(|| parser.unexpected())?(self, parser)?;
        parser.expect_end()?;
        Ok(output)
    }

    fn show_tables(&self, parser: &mut Parser) -> Result<Output> {
        let namespace = parse_namespace_clause(parser)?.unwrap_or_else(|| self.session.namespace());
        let tables = self.wait_for(self.catalog().list_tables(&namespace))??;
        let rows = tables.into_iter().map(|table| vec![table.namespace.join("."), table.name]);
        filter_by_pattern(parser, &["namespace", "table"], rows.collect())
    }

    fn show_namespaces(&self, parser: &mut Parser) -> Result<Output> {
        let namespaces = self.wait_for(
            self.catalog().list_namespaces(&parse_namespace_clause(parser)?.unwrap_or_default()),
        )??;
        filter_by_pattern(
            parser,
            &["namespace"],
            namespaces.iter().map(|parts| vec![parts.join(".")]).collect(),
        )
    }

    fn show_current(&self, parser: &mut Parser) -> Result<Output> {
        if !parse_namespace_keyword(parser) {
            return Err(parser.unexpected().into());
        }
        build_string_rows(&["namespace"], vec![vec![self.session.namespace().join(".")]])
    }

    fn show_functions(&self, parser: &mut Parser) -> Result<Output> {
        let state = self.state();
        let scalar = state.scalar_functions().keys().chain(state.higher_order_functions().keys());
        let mut rows: Vec<_> = (scalar.map(|name| (name, "scalar")))
            .chain(state.aggregate_functions().keys().map(|name| (name, "aggregate")))
            .chain(state.window_functions().keys().map(|name| (name, "window")))
            .filter(|(name, _)| !name.starts_with("firn_"))
            .map(|(name, kind)| vec![kind.into(), name.clone()])
            .collect();
        rows.sort();
        filter_by_pattern(parser, &["kind", "function"], rows)
    }

    fn show_create(&self, parser: &mut Parser) -> Result<Output> {
        let table = self.load_table(&parse_table_name(parser)?)?;
        let name = ColumnPath::new(
            ResolvedTable::new(table.clone(), TableSuffix::None, self.end_location()).qualifier(),
        );
        Ok(Output::Text(show_create_table(&name.to_string(), table.metadata())))
    }

    fn show_columns(&self, parser: &mut Parser) -> Result<Output> {
        if !parser.consume_keywords("IN") {
            parser.expect_keywords("FROM")?;
        }
        self.describe_table(parser, false)
    }

    fn show_properties(&self, parser: &mut Parser) -> Result<Output> {
        let table = self.load_table(&parse_table_name(parser)?)?;
        let key = if *parser.peek(0) == Token::LParen {
            Some(parser.parenthesized(parse_property_key)?)
        } else {
            None
        };
        let mut properties = redact_properties(table.metadata().properties());
        properties
            .insert(firn_spec::FormatVersion::PROPERTY.into(), table.metadata().format_version().to_string());
        properties.retain(|name, _| key.as_ref().is_none_or(|key| key == name));
        build_string_rows(
            &["key", "value"],
            properties.into_iter().map(|(key, value)| vec![key, value]).collect(),
        )
    }

    fn show_partitions(&self, parser: &mut Parser) -> Result<Output> {
        let mut name = parse_table_name(parser)?;
        name.push("partitions".into());
        let all = vec![SelectItem::Wildcard(Default::default())];
        let query = self.build_select(&self.resolve_table(&name)?, None, all, None)?;
        let plan = self.plan_query(query)?;
        Ok(Output::Rows(self.execute_plan(plan)?))
    }

    pub(super) fn execute_describe(&self, parser: &mut Parser) -> Result<Output> {
        parser.advance();
        let is_query = ["SELECT", "WITH", "VALUES", "FROM"].iter().any(|word| parser.is_keyword(0, word));
        if is_query
            || *parser.peek(0) == Token::LParen
            || (*parser.peek(1) != Token::EOF && parser.consume_keywords("QUERY"))
        {
            let plan = self.plan_query(self.parse_query(parser.take_rest())?)?;
            return describe_schema(&self.derive_table_schema(&plan)?, None, false);
        }
        parser.consume_keywords("TABLE");
        let is_extended = *parser.peek(1) != Token::EOF
            && (parser.consume_keywords("EXTENDED") || parser.consume_keywords("FORMATTED"));
        self.describe_table(parser, is_extended)
    }

    fn describe_table(&self, parser: &mut Parser, is_extended: bool) -> Result<Output> {
        let table = self.resolve_table(&parse_table_name(parser)?)?;
        parser.expect_end()?;
        let at = match &table.suffix {
            TableSuffix::None => &At::Current,
            TableSuffix::At(at) => at,
            TableSuffix::MetadataTable(_) => {
                let all = vec![SelectItem::Wildcard(Default::default())];
                let plan = self.plan_query(self.build_select(&table, None, all, None)?)?;
                return describe_schema(&self.derive_table_schema(&plan)?, None, false);
            }
        };
        let metadata = &table.stored.metadata;
        describe_schema(&metadata.version_at(at)?.schema, Some(metadata), is_extended)
    }

    pub(super) fn execute_use(&self, parser: &mut Parser) -> Result<Output> {
        parser.expect_keywords("USE")?;
        if matches!(parser.peek(1), Token::Word(_)) {
            parse_namespace_keyword(parser);
        }
        let name = parser.path()?;
        parser.expect_end()?;
        let namespace = self.wait_for(self.catalog().resolve_namespace(name.parts()))??;
        let status = format!("Using namespace {}", ColumnPath::new(&namespace));
        self.session.set_namespace(namespace);
        Ok(Output::Status(status))
    }
}

fn parse_namespace_clause(parser: &mut Parser) -> Result<Option<Vec<String>>> {
    let is_present = parser.consume_keywords("IN") || parser.consume_keywords("FROM");
    Ok(is_present.then(|| parser.path()).transpose()?.map(|path| path.parts().to_vec()))
}

/// Parses an optional `LIKE` pattern, and returns the rows whose last column matches it. Spark's `*` and `|` are
/// supported.
fn filter_by_pattern(parser: &mut Parser, columns: &[&str], mut rows: Vec<Vec<String>>) -> Result<Output> {
    if parser.consume_keywords("LIKE") || matches!(parser.peek(0), Token::SingleQuotedString(_)) {
        let names: StringViewArray = rows.iter().map(|row| row.last()).collect();
        let matches = |pattern: &str| {
            ilike(&names, &Scalar::new(StringViewArray::from(vec![pattern.replace('*', "%")])))
        };
        let matches = parser.string()?.split('|').map(matches).collect::<Result<Vec<_>, _>>()?;
        let mut is_kept = (0..rows.len()).map(|row| matches.iter().any(|matches| matches.value(row)));
        rows.retain(|_| is_kept.next() == Some(true));
    }
    build_string_rows(columns, rows)
}

fn build_string_rows(columns: &[&str], rows: Vec<Vec<impl Into<Cell>>>) -> Result<Output> {
    let columns: Vec<_> = columns.iter().map(|name| Field::optional(0, *name, Type::String)).collect();
    let rows = rows.into_iter().map(|row| row.into_iter().map(Into::into).collect()).collect();
    Ok(Output::Rows(Rows::from_batch(array_builder::build_batch(&columns, rows, &[]).map_err(Error::from)?)))
}

fn describe_schema(schema: &Schema, table: Option<&TableMetadata>, is_extended: bool) -> Result<Output> {
    let row = |field: &Field| {
        vec![
            field.name.clone(),
            type_to_sql(&field.ty),
            table.map(|table| list_column_attributes(field, schema, table).join(", ")).unwrap_or_default(),
            field.doc.clone().unwrap_or_default(),
        ]
    };
    let mut rows: Vec<_> = schema.fields().iter().map(row).collect();
    if let Some(table) = table.filter(|_| is_extended) {
        let snapshot = table.current_snapshot().map(|snapshot| snapshot.snapshot_id.to_string());
        let details = [
            ("location", table.location().to_string()),
            (firn_spec::FormatVersion::PROPERTY, table.format_version().to_string()),
            ("current-snapshot-id", snapshot.unwrap_or_default()),
        ];
        let properties = table
            .properties()
            .iter()
            .map(|(key, value)| (key.as_str(), redact_property(key, value).to_string()));
        let detail_row = |(key, value)| vec![format!("# {key}"), String::new(), value, String::new()];
        rows.extend(details.into_iter().chain(properties).map(detail_row));
    }
    build_string_rows(&["column", "type", "extra", "comment"], rows)
}

fn list_column_attributes(field: &Field, schema: &Schema, table: &TableMetadata) -> Vec<String> {
    let default = field.write_default.as_ref().map(|value| format!("DEFAULT {}", value.to_sql(&field.ty)));
    let partitions =
        partition_terms(table).into_iter().filter(|term| term.column.parts().first() == Some(&field.name));
    let aliases = Alias::all(table.properties())
        .filter(|alias| alias.field_id == field.id && alias.is_live(firn_spec::now_ms()));
    (field.required.then(|| "NOT NULL".into()).into_iter())
        .chain(default)
        .chain(schema.identifier_field_ids().contains(&field.id).then(|| "identifier".into()))
        .chain(partitions.map(|term| format!("partitioned by {term}")))
        .chain(aliases.map(|alias| format!("alias {}", Literal::String(alias.name))))
        .collect()
}
