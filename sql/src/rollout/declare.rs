//! Declarative schema management: makes tables match their `CREATE TABLE` statements.

use firn_catalog::{Catalog, TableName};
use firn_evolution::Change;
use firn_evolution::sql::parse_create_table;
use firn_spec::sql::Parser;
use firn_spec::{TableDefinition, Warning};
use firn_writer::Transaction;
use sqlparser::ast::Ident;

use super::{TableChange, apply_use_statement, fork_session, parse_create_namespace};
use crate::error::to_position;
use crate::statement_context::StatementContext;
use crate::table_reference::{is_not_found_error, peek_location};
use crate::{Error, Result, Session, Statement, split_statements};

/// The steps that bring tables to a declared state. All are validated before any is committed.
#[derive(Debug, Clone)]
pub struct Declarations {
    session: Session,
    allow_drop: bool,
    steps: Vec<Step>,
    warnings: Vec<Warning>,
}

/// The action that one declaration requires.
#[derive(Debug, Clone)]
pub enum Step {
    /// The namespace does not exist yet.
    CreateNamespace(Vec<String>, Statement),
    /// The table does not exist yet.
    Create(TableName, Box<TableDefinition>),
    /// The table needs these changes, in one commit. The list is empty if the table already matches.
    Alter(Box<TableChange>, Vec<Change>),
}

impl Declarations {
    /// Creates an empty set of declarations. Unless `allow_drop` is set, one that omits an existing column is
    /// rejected.
    pub fn new(session: &Session, allow_drop: bool) -> Self {
        Self { session: session.clone(), allow_drop, steps: Vec::new(), warnings: Vec::new() }
    }

    /// Compares a script of `CREATE TABLE` statements, with any `CREATE NAMESPACE` and `USE`, to the catalog.
    ///
    /// # Errors
    /// If a statement is invalid or is not a declaration ([`Error::NotADeclaration`]), a table is declared twice, or
    /// a change is rejected.
    pub async fn add(mut self, script: &str) -> Result<Self> {
        let statements = split_statements(script)?;
        StatementContext::spawn(&fork_session(&self.session), move |context| {
            statements.iter().try_for_each(|statement| self.declare(context, statement)).map(|()| self)
        })
        .await
    }

    /// The steps, in commit order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Warnings about clauses that cannot be stored or enforced.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    fn declare(&mut self, context: &StatementContext, statement: &Statement) -> Result<()> {
        let mut parser = Parser::new(context.tokenize_statement(statement)?);
        let start = peek_location(&parser);
        if apply_use_statement(context, &mut parser)? {
            return Ok(());
        }
        if let Some(namespace) = parse_create_namespace(&mut parser)? {
            if !self.has_namespace(context, &namespace)? {
                self.steps.push(Step::CreateNamespace(namespace, statement.clone()));
            }
            return Ok(());
        }
        if !parser.is_keyword(0, "CREATE") {
            return Err(Error::NotADeclaration { position: to_position(start) });
        }
        let create = parse_create_table(&mut parser)?;
        if create.or_replace || parser.is_keyword(0, "AS") {
            let message =
                "a declaration describes a table and keeps its rows, so it takes neither OR REPLACE nor AS";
            return Err(Error::at(start, message));
        }
        let parts: Vec<_> = create.name.iter().map(Ident::new).collect();
        let add_context = |error: Error| {
            Error::locate_with_prefix(start, format!("table {}: ", create.name.join(".")), error)
        };
        let step = match context.load_table(&parts) {
            Err(error) if is_not_found_error(&error) => {
                let name = context.qualify_table_name(&parts)?;
                if !self.has_namespace(context, &name.namespace)? {
                    let message = format!(
                        "there is no namespace {}; declare it with CREATE NAMESPACE",
                        name.namespace.join(".")
                    );
                    return Err(Error::at(start, message).with_kind(firn_spec::ErrorKind::NotFound));
                }
                Step::Create(name, Box::new(create.declared().map_err(|error| add_context(error.into()))?))
            }
            loaded => {
                let mut change = TableChange::new(loaded?);
                let changes = create
                    .changes_for(&change.after, self.allow_drop)
                    .map_err(|error| add_context(error.into()))?;
                change
                    .add(context, &changes)
                    .and_then(|()| change.compute_impact(context))
                    .map_err(add_context)?;
                if let Some(violation) = change.refusals.pop() {
                    return Err(add_context(violation.into()));
                }
                Step::Alter(Box::new(change), changes)
            }
        };
        if self.steps.iter().any(|existing| {
            existing.is_table() && existing.name().to_lowercase() == step.name().to_lowercase()
        }) {
            return Err(Error::at(start, format_args!("table {} is declared twice", step.name())));
        }
        self.warnings.extend(create.warnings);
        self.steps.push(step);
        Ok(())
    }

    fn has_namespace(&self, context: &StatementContext, namespace: &[String]) -> Result<bool> {
        let is_planned =
            |step: &Step| matches!(step, Step::CreateNamespace(planned, _) if planned == namespace);
        match context.wait_for(context.catalog().resolve_namespace(namespace))? {
            Err(firn_catalog::Error::NoSuchNamespace(_)) => Ok(self.steps.iter().any(is_planned)),
            found => Ok(found.map(|_| true)?),
        }
    }
}

impl Step {
    /// The name of its table or namespace.
    pub fn name(&self) -> String {
        match self {
            Self::CreateNamespace(namespace, _) => namespace.join("."),
            Self::Create(name, _) => name.to_string(),
            Self::Alter(change, _) => change.name(),
        }
    }

    /// Commits the step, and returns any warnings.
    ///
    /// # Errors
    /// If the catalog or storage fails, or the table's definition has changed since it was compared.
    pub async fn commit(&self, catalog: &Catalog) -> Result<Vec<Warning>> {
        match self {
            Self::CreateNamespace(_, statement) => {
                Ok(Session::new(catalog.clone()).run(statement).await?.warnings)
            }
            Self::Create(name, definition) => {
                Ok(catalog.create_table(name, definition).await.map(|_| Vec::new())?)
            }
            Self::Alter(_, changes) if changes.is_empty() => Ok(Vec::new()),
            Self::Alter(change, changes) => {
                let mut transaction = Transaction::new(&change.table);
                transaction.alter(changes).await?;
                Ok(transaction.commit().await?.warnings)
            }
        }
    }

    fn is_table(&self) -> bool {
        !matches!(self, Self::CreateNamespace(..))
    }
}
