//! The binder, which resolves every name in a query before DataFusion plans it.
//!
//! DataFusion matches names case-sensitively, has no column aliases or schema history, and ignores clauses that it
//! does not implement. The binder therefore rewrites the syntax tree: each table gets a unique alias, each column is
//! qualified as `alias.name`, `*` and `USING` are expanded, and any clause that would be ignored is rejected.

mod columns;
mod dialect_rewrite;
mod expr;
mod from;
mod join;
mod names;
mod query;
mod scope;
mod select;
mod set_operations;
mod unnest;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::logical_expr::TableSource;
use sqlparser::ast::Query;

use self::scope::{BoundColumn, Scope};
use crate::Result;
use crate::statement_context::StatementContext;

/// The tables of one statement, keyed by the aliases that the binder assigned.
pub(crate) type Tables = HashMap<String, Arc<dyn TableSource>>;

/// The tables and output names of a bound query.
pub(crate) struct Bound {
    pub(crate) tables: Tables,
    /// The names of its columns.
    pub(crate) names: Vec<String>,
}

pub(crate) fn bind(context: &StatementContext, query: &mut Query) -> Result<Bound> {
    let mut binder = Binder {
        context,
        scopes: Vec::new(),
        ctes: Vec::new(),
        aliases: HashSet::new(),
        tables: Tables::new(),
        relations: 0,
    };
    let columns = binder.bind_query(query)?;
    Ok(Bound { tables: binder.tables, names: columns.into_iter().map(|column| column.name).collect() })
}

struct Binder<'r> {
    context: &'r StatementContext,
    /// From the outermost query's to the innermost.
    scopes: Vec<Scope>,
    ctes: Vec<Cte>,
    /// The relation aliases in use.
    aliases: HashSet<String>,
    tables: Tables,
    /// The number of relations in the plan, counting those of a CTE once per reference.
    relations: usize,
}

struct Cte {
    name: String,
    /// The unique name under which DataFusion plans it.
    alias: String,
    columns: Vec<BoundColumn>,
    relations: usize,
}

impl Binder<'_> {
    fn with_scope<T>(
        &mut self,
        scope: Scope,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Scope)> {
        self.scopes.push(scope);
        let bound = bind(self);
        let scope = self.scopes.pop().unwrap_or_default();
        Ok((bound?, scope))
    }
}

/// Reserves and returns `base_name` or, if it is in `taken`, an unused name of the form `base_name_N`.
fn reserve_unique_name(base_name: &str, taken: &mut HashSet<String>) -> String {
    let mut name = base_name.to_string();
    let mut suffix = 0;
    while !taken.insert(name.clone()) {
        // Skipping ahead to the size of the set avoids quadratic time for many duplicates of one name.
        suffix = if suffix == 16 { taken.len().max(17) } else { suffix + 1 };
        name = format!("{base_name}_{suffix}");
    }
    name
}
