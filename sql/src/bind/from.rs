//! Binds the tables and subqueries of `FROM`.

use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::datasource::provider_as_source;
use firn_spec::{At, Literal, find_by_name};
use sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, Select, SelectItem, SetExpr, Spanned, TableAlias,
    TableFactor, TableVersion, TableWithJoins,
};

use super::query::{apply_column_aliases, reject_clauses};
use super::scope::{BoundColumn, FieldOrigin, Relation, Scope};
use super::unnest::Unnest;
use super::{Binder, reserve_unique_name};
use crate::error::to_position;
use crate::provider::IcebergTable;
use crate::syntax::{VERSION, nodes};
use crate::table_reference::{ScannedTable, TableSuffix, is_data_file};
use crate::{Error, Result, metadata_tables};

const MAX_FROM_ITEMS: usize = 100;
/// Bounds the plan size: a chain of CTEs that each reference the previous one twice grows exponentially.
const MAX_RELATIONS: usize = 4096;

impl Binder<'_> {
    pub(super) fn bind_from(&mut self, select: &mut Select) -> Result<Scope> {
        if let Some(extra) = select.from.get(MAX_FROM_ITEMS) {
            return Err(Error::at(
                extra.span().start,
                format!("FROM may list at most {MAX_FROM_ITEMS} tables"),
            ));
        }
        let mut scope = Scope::default();
        for item in take(&mut select.from) {
            let mut bound = Vec::new();
            match Unnest::from_table_factor(&item.relation)? {
                Some(unnest) => {
                    let joined =
                        self.bind_unnest(take(&mut select.from), take(&mut scope), unnest, &mut bound)?;
                    scope = self.bind_joins(&mut bound, joined, item.joins, &mut Scope::default())?;
                }
                None => {
                    let joined = self.bind_table_with_joins(item, &mut scope, &mut bound)?;
                    scope.extend(joined);
                }
            }
            select.from.extend(bound);
        }
        for view in take(&mut select.lateral_views) {
            scope = self.bind_unnest(
                take(&mut select.from),
                scope,
                Unnest::from_lateral_view(view)?,
                &mut select.from,
            )?;
        }
        Ok(scope)
    }

    /// Binds one `FROM` item and appends it to `bound`. `preceding` has the items to its left, which `LATERAL` can
    /// see.
    fn bind_table_with_joins(
        &mut self,
        mut item: TableWithJoins,
        preceding: &mut Scope,
        bound: &mut Vec<TableWithJoins>,
    ) -> Result<Scope> {
        let first = self.bind_table_factor(&mut item.relation, preceding)?;
        bound.push(TableWithJoins { relation: item.relation, joins: vec![] });
        self.bind_joins(bound, first, item.joins, preceding)
    }

    pub(super) fn bind_table_factor(
        &mut self,
        factor: &mut TableFactor,
        preceding: &mut Scope,
    ) -> Result<Scope> {
        match factor {
            TableFactor::Table { args: Some(_), .. } => self.bind_table_function(factor),
            TableFactor::Table { name, alias, version, .. } => {
                let mut name = name.clone();
                let mut alias = alias.take();
                let version = version.take();
                reject_table_options(factor)?;
                let scope = self.bind_table(&mut name, &mut alias, version)?;
                *factor = nodes::table(name, alias);
                Ok(scope)
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                reject_clauses(self.context.end_span(), &[("TABLESAMPLE", sample.is_some())])?;
                let visible = if *lateral { take(preceding) } else { Scope::default() };
                let (columns, visible) = self.with_scope(visible, |binder| binder.bind_query(subquery))?;
                preceding.extend(visible);
                self.assign_alias(vec![], alias, columns)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let span = alias.as_ref().map_or(self.context.end_span(), |alias| alias.name.span);
                reject_clauses(span, &[("an alias for a join (use a subquery)", alias.is_some())])?;
                let mut bound = Vec::new();
                let scope =
                    self.bind_table_with_joins((**table_with_joins).clone(), preceding, &mut bound)?;
                bound.into_iter().for_each(|joined| **table_with_joins = joined);
                Ok(scope)
            }
            other => {
                Err(Error::unsupported(other.span().start, format!("`{other}` is not supported in FROM")))
            }
        }
    }

    fn bind_table(
        &mut self,
        name: &mut ObjectName,
        alias: &mut Option<TableAlias>,
        version: Option<TableVersion>,
    ) -> Result<Scope> {
        let written = nodes::to_idents(name);
        let span = name.span();
        if let [only] = written.as_slice()
            && let Some(cte) = self.find_cte(only)
        {
            reject_clauses(span, &[("time travel on a WITH query", version.is_some())])?;
            *name = ObjectName::from(vec![nodes::quoted(&cte.alias)]);
            let name = vec![cte.name.clone()];
            let columns = cte.columns.clone();
            self.relations += cte.relations;
            return self.assign_alias(name, alias, columns);
        }
        let resolved = self.context.resolve_table(&written)?;
        let at = match (version, &resolved.suffix) {
            (Some(_), TableSuffix::At(_)) => {
                return Err(Error::at(span.start, "the name already has a version"));
            }
            (Some(_), TableSuffix::MetadataTable(kind)) if !kind.supports_time_travel() => {
                return Err(Error::at(
                    span.start,
                    format!("{} has no versions; filter its rows", kind.name()),
                ));
            }
            (Some(version), _) => self.resolve_time_travel(version, &resolved.stored.metadata)?,
            (None, TableSuffix::At(at)) => at.clone(),
            (None, _) => At::Current,
        };
        let version =
            resolved.stored.metadata.version_at(&at).map_err(|error| Error::locate(span.start, error))?;
        let mut qualifier = resolved.qualifier();
        let (provider, columns): (Arc<dyn TableProvider>, Vec<_>) = match resolved.suffix {
            TableSuffix::MetadataTable(kind) => {
                qualifier.push(kind.name().into());
                let provider = self.context.wait_for(metadata_tables::load_metadata_table(
                    kind,
                    &resolved.stored,
                    &version,
                ))??;
                let schema = provider.schema();
                (
                    provider,
                    schema.fields().iter().map(|field| BoundColumn::unqualified(field.name())).collect(),
                )
            }
            TableSuffix::None | TableSuffix::At(_) => {
                let format_version = resolved.stored.metadata.format_version();
                let provider =
                    IcebergTable::new(resolved.stored.clone(), at)?.with_metadata_columns(format_version);
                let source = Rc::new(ScannedTable {
                    name: resolved.name,
                    metadata: resolved.stored.metadata,
                    version,
                });
                let column = |field: &firn_spec::Field| {
                    let is_stored = source.version.schema.field(field.id).is_some();
                    let origin =
                        is_stored.then(|| FieldOrigin { source: source.clone(), field_id: field.id });
                    BoundColumn {
                        origin,
                        is_inherited: is_stored,
                        is_hidden: !is_stored,
                        ..BoundColumn::unqualified(&field.name)
                    }
                };
                let columns = provider.fields().iter().map(column).collect();
                (Arc::new(provider), columns)
            }
        };
        let scope = self.assign_alias(qualifier, alias, columns)?;
        // The scan is registered under the alias, which avoids a `SubqueryAlias` node.
        let registered = alias.as_ref().map(|alias| alias.name.clone()).unwrap_or_else(|| nodes::quoted(""));
        alias.take_if(|alias| alias.columns.is_empty());
        self.tables.insert(registered.value.clone(), provider_as_source(provider));
        *name = ObjectName::from(vec![registered]);
        Ok(scope)
    }

    fn find_cte(&self, name: &Ident) -> Option<&super::Cte> {
        let exact = self.ctes.iter().rfind(|cte| cte.name == name.value);
        exact.or_else(|| {
            let mut innermost_first = self.ctes.chunks(1).rev();
            innermost_first.find_map(|cte| find_by_name(cte, &name.value, |cte| &cte.name).ok().flatten())
        })
    }

    fn resolve_time_travel(&self, version: TableVersion, table: &firn_spec::TableMetadata) -> Result<At> {
        let TableVersion::ForSystemTimeAsOf(point) = version else {
            return Err(Error::at(
                self.context.end_location(),
                "write VERSION AS OF or TIMESTAMP AS OF after the table",
            ));
        };
        let start = point.span().start;
        match nodes::as_simple_call(&point) {
            Some((name, arguments)) if name == VERSION && arguments.len() == 1 => {
                let at = match nodes::as_literal(arguments[0]) {
                    Some(Literal::Number(id)) => id.parse().ok().map(At::Snapshot),
                    Some(Literal::String(name)) => Some(At::parse(&name, table)),
                    _ => None,
                };
                at.ok_or_else(|| {
                    Error::at(start, "VERSION AS OF takes a snapshot ID, or a 'branch' or 'tag'")
                })
            }
            _ => {
                At::time(&self.context.evaluate_literal(point)?).map_err(|error| Error::locate(start, error))
            }
        }
    }

    fn bind_table_function(&mut self, factor: &mut TableFactor) -> Result<Scope> {
        reject_table_options(factor)?;
        let TableFactor::Table { name, alias, args: Some(arguments), version, .. } = factor else {
            return Ok(Scope::default());
        };
        reject_clauses(
            name.span(),
            &[("SETTINGS or a version", arguments.settings.is_some() || version.is_some())],
        )?;
        let lowercase_name = name.to_string().to_ascii_lowercase();
        if !self.context.state().table_functions().contains_key(&lowercase_name) {
            if let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))) = arguments.args.first()
                && let Some(Literal::String(path)) = nodes::as_literal(argument)
                && is_data_file(&path)
            {
                return Err(Error::FileAsTable { path, position: to_position(name.span().start) });
            }
            let message =
                format!("no table function {name}; to read a table by its path, write the path in quotes");
            return Err(Error::at(name.span().start, message));
        }
        *name = ObjectName::from(vec![Ident::new(&lowercase_name)]);
        self.bind_expressions(&mut arguments.args)?;
        let mut function_alias = alias.take();
        let probe = Select {
            projection: vec![SelectItem::Wildcard(Default::default())],
            from: vec![TableWithJoins { relation: factor.clone(), joins: vec![] }],
            ..self.context.create_empty_select()?
        };
        let plan =
            self.context.plan_bound(nodes::query(SetExpr::Select(Box::new(probe))), self.tables.clone())?;
        let columns =
            plan.schema().fields().iter().map(|field| BoundColumn::unqualified(field.name())).collect();
        let scope = self.assign_alias(vec![lowercase_name], &mut function_alias, columns);
        if let TableFactor::Table { alias, .. } = factor {
            *alias = function_alias;
        }
        scope
    }

    /// Assigns a unique alias to a relation, and returns its scope. `name` is its name in the query if it has no
    /// alias.
    pub(super) fn assign_alias(
        &mut self,
        name: Vec<String>,
        alias: &mut Option<TableAlias>,
        columns: Vec<BoundColumn>,
    ) -> Result<Scope> {
        self.relations += 1;
        if self.relations > MAX_RELATIONS {
            let message =
                format!("a query may read at most {MAX_RELATIONS} tables and subqueries, counting each use");
            return Err(Error::at(self.context.end_location(), message));
        }
        let name = alias.as_ref().map_or(name, |alias| vec![alias.name.value.clone()]);
        let mut columns = apply_column_aliases(columns, alias.as_mut())?;
        let qualifier = nodes::quoted(reserve_unique_name(
            name.last().map_or("subquery", String::as_str),
            &mut self.aliases,
        ));
        let alias = alias.get_or_insert_with(|| nodes::alias(qualifier.clone()));
        reject_clauses(alias.name.span, &[("AT after an alias", alias.at.is_some())])?;
        alias.name = qualifier.clone();
        for column in &mut columns {
            if let Expr::Identifier(name) = &column.expr {
                column.expr = Expr::CompoundIdentifier(vec![qualifier.clone(), name.clone()]);
            }
        }
        Ok(Scope {
            relations: vec![Relation { name, columns: columns.clone().into() }],
            columns: columns.into(),
        })
    }
}

fn reject_table_options(factor: &TableFactor) -> Result<()> {
    let TableFactor::Table {
        name,
        with_hints,
        with_ordinality,
        partitions,
        json_path,
        sample,
        index_hints,
        ..
    } = factor
    else {
        return Ok(());
    };
    let clauses = [
        ("TABLESAMPLE (use WHERE random() < 0.1)", sample.is_some()),
        ("PARTITION after a table (use WHERE)", !partitions.is_empty()),
        ("WITH ORDINALITY", *with_ordinality),
        ("a hint after a table", !with_hints.is_empty() || !index_hints.is_empty()),
        ("a path after a table", json_path.is_some()),
    ];
    reject_clauses(name.span(), &clauses)
}
