//! Queries that Firn constructs rather than parses, and `EXPLAIN`.

use arrow::array::ArrayRef;
use arrow::compute::concat_batches;
use arrow::datatypes::FieldRef;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use firn_catalog::Table;
use firn_spec::sql::{Parser, parse_terms};
use firn_spec::{At, Literal};
use futures::TryStreamExt;
use sqlparser::ast::{
    Expr, Ident, LimitClause, ObjectName, Query, Select, SelectItem, SetExpr, Spanned, TableWithJoins,
};
use sqlparser::tokenizer::Location;

use crate::statement_context::StatementContext;
use crate::syntax::nodes;
use crate::table_reference::{PINNED_QUOTE, ResolvedTable, TableSuffix, peek_location};
use crate::{Error, Output, PlannedKind, Result, Rows, Statement, scalar};

impl StatementContext {
    pub(crate) fn scan(
        &self,
        table: Table,
        at: At,
        columns: &Statement,
        filter: Option<&Statement>,
        limit: Option<usize>,
    ) -> Result<Rows> {
        let mut projection =
            self.parse(self.tokenize_statement(columns)?, |parser| parser.parse_projection())?;
        // Name the outputs as `firn_reader` names the same terms.
        for (item, term) in projection.iter_mut().zip(parse_terms(&columns.text).unwrap_or_default()) {
            if let SelectItem::UnnamedExpr(expr) = item
                && (term.column.parts().len() > 1 || term.variant.is_some())
            {
                let path = term
                    .variant
                    .map(|variant| variant.path.to_string().replacen("$.", "$", 1).replacen('$', ":", 1));
                let alias = nodes::quoted(term.column.parts().join(".") + &path.unwrap_or_default());
                *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
            }
        }
        let filter =
            filter.map(|filter| self.parse(self.tokenize_statement(filter)?, |parser| parser.parse_expr()));
        let table = ResolvedTable::new(table, TableSuffix::At(at), Location::empty());
        let mut query = self.build_select(&table, None, projection, filter.transpose()?)?;
        query.limit_clause = Some(LimitClause::LimitOffset {
            limit: limit.map(nodes::number),
            offset: None,
            limit_by: vec![],
        });
        self.execute_plan(self.plan_query(query)?)
    }

    /// Builds a query on a table that the statement has already resolved.
    pub(super) fn build_select(
        &self,
        table: &ResolvedTable,
        alias: Option<Ident>,
        projection: Vec<SelectItem>,
        selection: Option<Expr>,
    ) -> Result<Query> {
        self.pinned.replace(Some(table.clone()));
        let relation = nodes::table(
            ObjectName::from(vec![Ident::with_quote(PINNED_QUOTE, "")]),
            alias.map(nodes::alias),
        );
        let from = vec![TableWithJoins { relation, joins: vec![] }];
        Ok(nodes::query(SetExpr::Select(Box::new(Select {
            projection,
            from,
            selection,
            ..self.create_empty_select()?
        }))))
    }

    /// Evaluates expressions that reference no table, each to a single-row array.
    pub(super) fn evaluate(&self, exprs: impl Iterator<Item = Expr>) -> Result<Vec<(ArrayRef, FieldRef)>> {
        let item =
            |(index, expr)| SelectItem::ExprWithAlias { expr, alias: nodes::quoted(format!("{index}")) };
        let select =
            Select { projection: exprs.enumerate().map(item).collect(), ..self.create_empty_select()? };
        let rows = self.execute_plan(self.plan_query(nodes::query(SetExpr::Select(Box::new(select))))?)?;
        let schema = rows.schema();
        let batch = concat_batches(&schema, &self.wait_for(rows.try_collect::<Vec<_>>())??)?;
        if batch.num_rows() != 1 {
            return Err(Error::new(format!("expected one value, found {}", batch.num_rows())));
        }
        Ok(batch.columns().iter().cloned().zip(schema.fields().iter().cloned()).collect())
    }

    /// Evaluates an argument such as `now() - INTERVAL '1' DAY`.
    pub(crate) fn evaluate_literal(&self, expr: Expr) -> Result<Literal> {
        if let Some(literal) = nodes::as_literal(&expr) {
            return Ok(literal);
        }
        let start = expr.span().start;
        let literal = self.evaluate([expr].into_iter())?.pop().and_then(|(array, field)| {
            scalar::to_filter_literal(&ScalarValue::try_from_array(&array, 0).ok()?, &field)
        });
        literal.ok_or_else(|| Error::at(start, "expected a number, text or a time"))
    }

    pub(super) fn execute_explain(&self, parser: &mut Parser) -> Result<Output> {
        parser.expect_keywords("EXPLAIN")?;
        let analyze = parser.consume_keywords("ANALYZE");
        let start = peek_location(parser);
        let plan: LogicalPlan = match self.plan_logical(parser.take_rest()) {
            Ok((kind, _)) if analyze && kind != PlannedKind::Query => {
                return Err(Error::at(start, "EXPLAIN ANALYZE takes only a query, since it runs it"));
            }
            result => {
                let (_, (plan, _)) = result?;
                plan
            }
        };
        let physical = self.create_physical_plan(&self.optimize(plan)?)?;
        let mut displayable = DisplayableExecutionPlan::new(physical.as_ref());
        if analyze {
            self.wait_for(
                Rows::execute(physical.clone(), self.state().task_ctx())?.try_for_each(|_| async { Ok(()) }),
            )??;
            displayable = DisplayableExecutionPlan::with_metrics(physical.as_ref());
        }
        Ok(Output::Text(displayable.indent(false).to_string().trim_end().into()))
    }
}
