//! Rewrites `EXCEPT ALL` and `INTERSECT ALL`. DataFusion tests only whether a row occurs on the other side, not how
//! often, so the duplicates of each row are numbered with `row_number()` first.

use std::mem::replace;

use firn_spec::sql::tokenize;
use sqlparser::ast::{Expr, Select, SelectItem, SetExpr, TableFactor};

use super::scope::BoundColumn;
use super::{Binder, reserve_unique_name};
use crate::syntax::nodes;
use crate::{Error, Result};

impl Binder<'_> {
    /// Rewrites a bound set `operation`, both of whose inputs have `columns.len()` columns.
    pub(super) fn number_duplicates(
        &mut self,
        operation: &mut SetExpr,
        columns: &[BoundColumn],
    ) -> Result<()> {
        let list = (0..columns.len()).map(|index| format!("c{index}")).collect::<Vec<_>>().join(", ");
        if let SetExpr::SetOperation { left, right, .. } = operation {
            for side in [left, right] {
                let numbered = format!("{list}, row_number() OVER (PARTITION BY {list}) AS n");
                **side = SetExpr::Select(self.build_select_over(side, &list, &numbered)?);
            }
        }
        let mut select = self.build_select_over(operation, &format!("{list}, n"), &list)?;
        for (item, column) in select.projection.iter_mut().zip(columns) {
            if let (SelectItem::UnnamedExpr(expr), Expr::Identifier(alias)) = (&mut *item, &column.expr) {
                *item =
                    SelectItem::ExprWithAlias { expr: replace(expr, nodes::null()), alias: alias.clone() };
            }
        }
        *operation = SetExpr::Select(select);
        Ok(())
    }

    /// Builds `SELECT outputs FROM (rows) AS alias(columns)`. `outputs` and `columns` contain only generated names.
    fn build_select_over(&mut self, rows: &mut SetExpr, columns: &str, outputs: &str) -> Result<Box<Select>> {
        let alias = reserve_unique_name("copies", &mut self.aliases);
        let query = self
            .context
            .parse_query(tokenize(&format!("SELECT {outputs} FROM (SELECT 1) AS {alias}({columns})"))?)?;
        let SetExpr::Select(mut select) = *query.body else { return Err(Error::NotAQuery) };
        if let TableFactor::Derived { subquery, .. } = &mut select.from[0].relation {
            std::mem::swap(&mut *subquery.body, rows);
        }
        Ok(select)
    }
}
