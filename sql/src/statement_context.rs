//! The state of one statement, and the thread that plans and drives it.
//!
//! The code on that thread is synchronous, and blocks on futures of the caller's Tokio runtime.

use std::cell::{Cell, OnceCell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use firn_catalog::{Catalog, Table, TableName};
use firn_spec::sql::TokenWithSpan;
use firn_spec::{TableMetadata, Warning};
use futures::future::{Either, select};
use sqlparser::tokenizer::{Location, Span};
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};

use crate::table_reference::ResolvedTable;
use crate::{Error, Reference, Result, Rows, Session, Statement};

/// The stack size of a statement's thread. Parsing, binding and planning recurse once per level of nesting, and the
/// optimizer once per term of a conjunction or union. This size covers the limits in `syntax::limits` whatever the
/// size of the caller's stack. It is reserved address space: only the pages that are touched use memory.
const STATEMENT_STACK_BYTES: usize = 256 << 20;

pub(crate) struct StatementContext {
    pub(crate) session: Session,
    /// Table metadata to plan against instead of the catalog's.
    pub(crate) substitutes: Vec<(TableName, Arc<TableMetadata>)>,
    /// Whether the plan is returned for inspection, in which case its columns must not be packed.
    pub(crate) is_inspected: bool,
    /// The tables loaded so far, by name or path, so that a statement sees one version of each.
    pub(crate) loaded: RefCell<Vec<(Vec<String>, Table)>>,
    /// The table that [`crate::table_reference::PINNED_QUOTE`] refers to.
    pub(crate) pinned: RefCell<Option<ResolvedTable>>,
    runtime: Handle,
    /// Closes when the caller drops the statement's future.
    cancellation: watch::Receiver<()>,
    state: OnceCell<Arc<SessionState>>,
    end: Cell<Location>,
    warnings: RefCell<Vec<Warning>>,
    references: RefCell<Vec<Reference>>,
}

impl StatementContext {
    /// Runs `job` on a new thread, and converts a panic in it to [`Error::Internal`].
    pub(crate) async fn spawn<T: Send + 'static>(
        session: &Session,
        job: impl FnOnce(&mut Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let runtime =
            Handle::try_current().map_err(|_| Error::new("SQL must be executed inside a Tokio runtime"))?;
        let (_cancellation_guard, cancellation) = watch::channel(());
        let (result_sender, result) = oneshot::channel();
        let session = session.clone();
        let span = tracing::Span::current();
        let thread = std::thread::Builder::new().name("firn-sql".into()).stack_size(STATEMENT_STACK_BYTES);
        let spawned = thread.spawn(move || {
            let _runtime_guard = runtime.enter();
            let _span_guard = span.enter();
            let mut context = Self {
                session,
                substitutes: Vec::new(),
                is_inspected: false,
                loaded: RefCell::default(),
                pinned: RefCell::default(),
                runtime: runtime.clone(),
                cancellation,
                state: OnceCell::new(),
                end: Cell::new(Location::empty()),
                warnings: RefCell::default(),
                references: RefCell::default(),
            };
            let outcome = catch_unwind(AssertUnwindSafe(|| job(&mut context)));
            // Sending fails only if the caller has dropped the future, and so needs no result.
            drop(result_sender.send(outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))));
        });
        spawned.map_err(|error| {
            Error::new(format!("cannot start a thread for the statement: {error}"))
                .with_kind(firn_spec::ErrorKind::Other)
        })?;
        result
            .await
            .map_err(|_| Error::Internal("the thread of the statement ended without a result".into()))?
    }

    /// Blocks until `future` completes or the statement is cancelled.
    pub(crate) fn wait_for<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        let mut cancellation = self.cancellation.clone();
        match self.runtime.block_on(select(pin!(cancellation.changed()), pin!(future))) {
            Either::Left(_) => {
                Err(Error::new("the statement was cancelled").with_kind(firn_spec::ErrorKind::Cancelled))
            }
            Either::Right((output, _)) => Ok(output),
        }
    }

    /// Blocks until `future` completes, even if the statement is cancelled after it starts. Used for commits.
    pub(crate) fn run_to_completion<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        // Fails if the statement is already cancelled.
        self.wait_for(async {})?;
        Ok(self.runtime.block_on(future))
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        self.session.catalog()
    }

    /// The session state, captured once per statement so that `now()` has one value.
    pub(crate) fn state(&self) -> &Arc<SessionState> {
        self.state.get_or_init(|| Arc::new(self.session.context().state()))
    }

    pub(crate) fn execute_plan(&self, plan: LogicalPlan) -> Result<Rows> {
        Rows::execute(self.create_physical_plan(&self.optimize(plan)?)?, self.state().task_ctx())
    }

    pub(crate) fn tokenize_statement(&self, statement: &Statement) -> Result<Vec<TokenWithSpan>> {
        let tokens = statement.tokens()?;
        self.end
            .set(tokens.last().map_or(Location::new(statement.line, statement.column), |last| last.span.end));
        Ok(tokens)
    }

    /// The end of the statement, which is the position of an error that has no more specific one.
    pub(crate) fn end_location(&self) -> Location {
        self.end.get()
    }

    pub(crate) fn end_span(&self) -> Span {
        Span::new(self.end_location(), self.end_location())
    }

    pub(crate) fn warn(&self, warning: Warning) {
        let mut warnings = self.warnings.borrow_mut();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub(crate) fn take_warnings(&self) -> Vec<Warning> {
        self.warnings.take()
    }

    pub(crate) fn record_reference(&self, reference: Reference) {
        if reference.span != Span::empty() {
            self.references.borrow_mut().push(reference);
        }
    }

    /// Returns the references in source order, without duplicates.
    pub(crate) fn take_references(&self) -> Vec<Reference> {
        let mut references = self.references.take();
        references.sort_by_key(|reference| (reference.span, reference.field_id));
        references.dedup();
        references
    }
}
