//! The entry points that execute or plan SQL in a session.

use std::sync::Arc;

use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;
use firn_catalog::{Table, TableName};
use firn_spec::{At, TableMetadata};
use tracing::Instrument;

use crate::statement_context::StatementContext;
use crate::{Outcome, Output, Planned, Result, Rows, Session, Statement};

impl Session {
    /// DataFusion's configuration and functions. This session's queries can call a function registered here.
    pub fn context(&self) -> &SessionContext {
        self.context_cell().get_or_init(crate::planner::new_context)
    }

    /// Runs one statement.
    ///
    /// # Errors
    /// If the statement is invalid or unsupported, or storage fails. A failed statement has changed nothing, unless the
    /// error's kind is [`CommitStateUnknown`](firn_spec::ErrorKind::CommitStateUnknown).
    pub async fn execute(&self, sql: &str) -> Result<Outcome> {
        self.run(&Statement::new(sql)).await
    }

    /// Runs one statement of a script. An error reports its position in that script.
    ///
    /// # Errors
    /// As for [`Session::execute`].
    pub async fn run(&self, statement: &Statement) -> Result<Outcome> {
        // The span omits the text of the statement, which may contain secrets.
        let span = tracing::debug_span!("sql_statement", line = statement.line, column = statement.column);
        let statement = statement.clone();
        self.run_job(move |context| context.execute_statement(&statement)).instrument(span).await
    }

    /// Reads `table` at version `at`. `columns` is any select list, and `filter` any `WHERE` condition.
    ///
    /// # Errors
    /// If `columns` or `filter` is invalid, or the table cannot be read at that version.
    pub async fn scan(
        &self,
        table: &Table,
        at: &At,
        columns: Option<&str>,
        filter: Option<&str>,
        limit: Option<usize>,
    ) -> Result<Outcome> {
        let table = table.clone();
        let at = at.clone();
        let columns = Statement::new(columns.unwrap_or("*"));
        let filter = filter.map(Statement::new);
        self.run_job(move |context| {
            context.scan(table, at, &columns, filter.as_ref(), limit).map(Output::Rows)
        })
        .await
    }

    /// Plans a `SELECT`, `INSERT`, `UPDATE` or `DELETE` without running it. Each table in `substitutes` is planned
    /// with the metadata paired with it, instead of its current metadata.
    ///
    /// # Errors
    /// Any error that the statement would raise before reading a row, or [`crate::Error::NotAQuery`].
    pub async fn plan(
        &self,
        statement: &Statement,
        substitutes: &[(TableName, Arc<TableMetadata>)],
    ) -> Result<Planned> {
        let statement = statement.clone();
        let substitutes = substitutes.to_vec();
        StatementContext::spawn(self, move |context| {
            context.substitutes = substitutes;
            context.is_inspected = true;
            context.plan_statement(&statement)
        })
        .await
    }

    /// Runs a plan from [`Session::plan`] as a query.
    ///
    /// # Errors
    /// If a table in it cannot be read.
    pub async fn rows(&self, plan: LogicalPlan) -> Result<Rows> {
        StatementContext::spawn(self, move |context| context.execute_plan(plan)).await
    }

    async fn run_job(
        &self,
        job: impl FnOnce(&mut StatementContext) -> Result<Output> + Send + 'static,
    ) -> Result<Outcome> {
        StatementContext::spawn(self, |context| {
            Ok(Outcome { output: job(context)?, warnings: context.take_warnings() })
        })
        .await
    }
}
