//! A dry run of a script of table changes.

use std::sync::Arc;

use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::LogicalPlanBuilder;
use firn_catalog::Table;
use firn_evolution::sql::{parse_changes, parse_comment_on, parse_create_table};
use firn_spec::At;
use firn_spec::sql::Parser;
use sqlparser::ast::Ident;

use super::{
    QueryCheck, TableChange, apply_use_statement, enter_namespace, fork_session, parse_create_namespace,
};
use crate::statement_context::StatementContext;
use crate::table_reference::{is_not_found_error, parse_table_name, peek_location};
use crate::{Error, IcebergTable, Result, Rows, Session, Statement, split_statements};

/// The effect that a script would have on its tables.
#[derive(Debug, Clone)]
pub struct Proposal {
    session: Session,
    tables: Vec<TableChange>,
}

impl Proposal {
    /// Computes the cumulative effect of `ALTER TABLE` and `COMMENT ON` statements. A `CREATE TABLE` for an existing
    /// table is equivalent to the changes that [`super::Declarations`] would make.
    ///
    /// # Errors
    /// If a statement is invalid, of another kind, or rejected regardless of the table's data.
    pub async fn new(session: &Session, script: &str) -> Result<Self> {
        let statements = split_statements(script)?;
        if statements.is_empty() {
            return Err(Error::new("there is nothing to plan; give an ALTER TABLE statement"));
        }
        let tables = StatementContext::spawn(&fork_session(session), move |context| {
            let mut tables = Vec::new();
            // A script with an `ALTER` is a migration, in which `IF NOT EXISTS` leaves an existing table unchanged.
            let is_alter = |statement: &Statement| {
                statement.tokens().is_ok_and(|tokens| Parser::new(tokens).is_keyword(0, "ALTER"))
            };
            let is_migration = statements.iter().any(is_alter);
            statements
                .iter()
                .try_for_each(|statement| add_statement(context, statement, is_migration, &mut tables))?;
            tables.iter_mut().try_for_each(|change| change.compute_impact(context))?;
            Ok(tables)
        })
        .await?;
        Ok(Self { session: session.clone(), tables })
    }

    /// Each table that the script names, in its order.
    pub fn tables(&self) -> &[TableChange] {
        &self.tables
    }

    /// Whether any change breaks readers or writers.
    pub fn is_breaking(&self) -> bool {
        self.tables.iter().any(|table| table.impact.is_breaking())
    }

    /// Plans each statement of each consumer's script before and after the change, and runs none. Every script
    /// starts in the session's namespace.
    ///
    /// # Errors
    /// Only if the planning thread cannot be started. The error of a statement is reported in its check.
    pub async fn check(
        &self,
        scripts: impl IntoIterator<Item: Into<String>>,
    ) -> Result<Vec<Vec<QueryCheck>>> {
        let scripts: Vec<String> = scripts.into_iter().map(Into::into).collect();
        let session = fork_session(&self.session);
        let tables = self.tables.clone();
        let namespace = self.session.namespace();
        // Queries may call functions that were registered with the session.
        *session.context().state_ref().write() = self.session.context().state();
        StatementContext::spawn(&session, move |context| {
            let check = |script: &String| {
                enter_namespace(context, namespace.clone());
                super::check::check_script(context, script, &tables)
            };
            Ok(scripts.iter().map(check).collect())
        })
        .await
    }

    /// The first rows of a table as they would read after the change.
    ///
    /// # Errors
    /// If the table cannot be read.
    pub async fn preview(&self, change: &TableChange, limit: usize) -> Result<Rows> {
        let rows = provider_as_source(Arc::new(IcebergTable::new(change.stored_after(), At::Current)?));
        let plan = LogicalPlanBuilder::scan("preview", rows, None)?.limit(0, Some(limit))?.build()?;
        self.session.rows(plan).await
    }
}

fn add_statement(
    context: &StatementContext,
    statement: &Statement,
    is_migration: bool,
    tables: &mut Vec<TableChange>,
) -> Result<()> {
    let mut parser = Parser::new(context.tokenize_statement(statement)?);
    let start = peek_location(&parser);
    let load = |parts: &[String]| context.load_table(&parts.iter().map(Ident::new).collect::<Vec<_>>());
    let (change, changes) = if apply_use_statement(context, &mut parser)?
        || parse_create_namespace(&mut parser)?.is_some()
    {
        return Ok(());
    } else if parser.is_keyword(0, "COMMENT") {
        let (name, comment) = parse_comment_on(&mut parser)?;
        (get_or_insert_change(tables, load(&name)?), vec![comment])
    } else if parser.is_keyword(0, "CREATE") && parser.is_keyword(1, "TABLE") {
        let create = parse_create_table(&mut parser)?;
        parser.expect_end()?;
        let change = match load(&create.name) {
            // Nothing can depend on a table that does not exist yet.
            Err(error) if is_not_found_error(&error) => return Ok(create.declared().map(drop)?),
            Ok(_) if is_migration && create.if_not_exists => return Ok(()),
            loaded => get_or_insert_change(tables, loaded?),
        };
        let changes = create.changes_for(&change.after, true).map_err(|error| Error::locate(start, error))?;
        (change, changes)
    } else if parser.is_keyword(0, "ALTER") {
        parser.expect_keywords("ALTER TABLE")?;
        let if_exists = parser.consume_keywords("IF EXISTS");
        let table = match context.load_table(&parse_table_name(&mut parser)?) {
            Err(error) if if_exists && is_not_found_error(&error) => return Ok(()),
            loaded => loaded?,
        };
        let is_about_refs = ["BRANCH", "TAG"].iter().any(|word| parser.is_keyword(1, word));
        if parser.is_keyword(0, "CREATE")
            || parser.is_keyword(1, "TO")
            || (is_about_refs && parser.is_keyword(0, "REPLACE"))
        {
            return Err(Error::at(peek_location(&parser), ONLY_DEFINITIONS));
        }
        (get_or_insert_change(tables, table), parse_changes(&mut parser)?)
    } else {
        return Err(Error::at(start, ONLY_DEFINITIONS));
    };
    change.warnings.extend(parser.take_warnings());
    change.add(context, &changes).map_err(|error| Error::locate(start, error))
}

const ONLY_DEFINITIONS: &str = "only changes to a table's columns, layout and properties can be planned; leave this \
    statement out";

fn get_or_insert_change(tables: &mut Vec<TableChange>, table: Table) -> &mut TableChange {
    let file = |table: &Table| table.storage().canonical(&table.stored().metadata_location);
    let is_same = |existing: &Table| {
        file(existing) == file(&table) || (existing.name().is_some() && existing.name() == table.name())
    };
    let index = tables.iter().position(|existing| is_same(&existing.table)).unwrap_or_else(|| {
        tables.push(TableChange::new(table));
        tables.len() - 1
    });
    &mut tables[index]
}
