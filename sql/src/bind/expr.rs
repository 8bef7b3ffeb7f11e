//! Binds the names in expressions.

use std::mem::replace;
use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, OrderByExpr, Query, SetExpr, Spanned,
    Values, VisitMut, VisitorMut,
};

use super::scope::{BoundColumn, FieldOrigin, Scope};
use super::{Binder, dialect_rewrite};
use crate::syntax::nodes;
use crate::{Error, Result};

impl Binder<'_> {
    /// Binds every expression in a node.
    pub(super) fn bind_expressions(&mut self, node: &mut impl VisitMut) -> Result<()> {
        match node.visit(&mut BindVisitor { binder: self, exprs: Vec::new(), query: None }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(error) => Err(error),
        }
    }

    /// Binds `expr`, and returns the table field whose value it yields unchanged, if any.
    pub(super) fn bind_value(&mut self, expr: &mut Expr) -> Result<Option<FieldOrigin>> {
        if is_access(expr) {
            let column = self.bind_access(replace(expr, nodes::null()))?;
            *expr = column.expr;
            return Ok(column.origin);
        }
        if let Expr::Nested(inner) = expr {
            return self.bind_value(inner);
        }
        let is_unnest =
            nodes::as_simple_call(expr).is_some_and(|(name, _)| name == "unnest" || name == "explode");
        if let Expr::Function(function) = expr
            && let FunctionArguments::List(list) = &mut function.args
            && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(operand))] = list.args.as_mut_slice()
            && is_unnest
        {
            let list = self.bind_value(operand)?;
            dialect_rewrite::rewrite_dialect(expr)?;
            dialect_rewrite::mark_for_planner(expr);
            return Ok(list.as_ref().and_then(get_element_origin));
        }
        self.bind_expressions(expr).map(|()| None)
    }
}

pub(super) fn get_element_origin(list: &FieldOrigin) -> Option<FieldOrigin> {
    match &list.field()?.ty {
        firn_spec::Type::List(element) => Some(list.at(element)),
        _ => None,
    }
}

pub(super) fn is_access(expr: &Expr) -> bool {
    matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::CompoundFieldAccess { .. })
}

/// sqlparser's visitor cannot skip a subtree. A node that is bound as a unit is therefore saved here, and replaced by
/// a placeholder until the visitor leaves it.
struct BindVisitor<'b, 'r> {
    binder: &'b mut Binder<'r>,
    exprs: Vec<Option<Expr>>,
    query: Option<Query>,
}

impl BindVisitor<'_, '_> {
    fn enter_expr(&mut self, expr: &mut Expr) -> Result<Option<Expr>> {
        dialect_rewrite::rewrite_dialect(expr)?;
        if let Expr::Function(function) = expr {
            self.check_clauses(function)?;
        }
        if let Expr::Lambda(lambda) = expr {
            let parameters =
                lambda.params.iter().map(|parameter| BoundColumn::unqualified(&parameter.name.value));
            let scope = Scope::from_columns(parameters.collect());
            self.binder.with_scope(scope, |binder| binder.bind_expressions(&mut lambda.body))?;
            return Ok(Some(replace(expr, nodes::null())));
        }
        if !is_access(expr) {
            return Ok(None);
        }
        let column = self.binder.bind_access(replace(expr, nodes::null()))?;
        Ok(Some(column.expr))
    }

    /// Rejects aggregate and window clauses on other functions, where DataFusion would ignore them.
    fn check_clauses(&self, function: &Function) -> Result<()> {
        let name = function.name.to_string().to_ascii_lowercase();
        let state = self.binder.context.state();
        let list = if let FunctionArguments::List(list) = &function.args { Some(list) } else { None };
        let is_aggregate = state.aggregate_functions().contains_key(&name);
        let is_window = is_aggregate || state.window_functions().contains_key(&name);
        if is_window && !is_aggregate && function.over.is_none() {
            let message = format!("{name} is a window function; write OVER (ORDER BY ...) after it");
            return Err(Error::at(function.name.span().start, message));
        }
        let clauses = [
            ("DISTINCT or ALL", !is_aggregate && list.is_some_and(|list| list.duplicate_treatment.is_some())),
            ("FILTER", !is_aggregate && function.filter.is_some()),
            ("WITHIN GROUP", !is_aggregate && !function.within_group.is_empty()),
            ("OVER", !is_window && function.over.is_some()),
            ("IGNORE or RESPECT NULLS", !is_window && function.null_treatment.is_some()),
            ("clause among its arguments", !is_window && list.is_some_and(|list| !list.clauses.is_empty())),
        ];
        let is_known = is_window
            || state.scalar_functions().contains_key(&name)
            || state.higher_order_functions().contains_key(&name)
            || name.starts_with("unnest");
        match clauses.into_iter().find(|(_, is_present)| *is_present && is_known) {
            Some((clause, _)) => {
                Err(Error::at(function.name.span().start, format!("{name} takes no {clause}")))
            }
            None => Ok(()),
        }
    }
}

fn to_control_flow(result: Result<()>) -> ControlFlow<Error> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl VisitorMut for BindVisitor<'_, '_> {
    type Break = Error;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        to_control_flow(self.enter_expr(expr).map(|bound| self.exprs.push(bound)))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        match self.exprs.pop().flatten() {
            Some(bound) => *expr = bound,
            None => dialect_rewrite::mark_for_planner(expr),
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        to_control_flow(self.binder.bind_query(query).map(drop))?;
        let placeholder = SetExpr::Values(Values { explicit_row: false, value_keyword: false, rows: vec![] });
        self.query = Some(replace(query, nodes::query(placeholder)));
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        if let Some(bound) = self.query.take() {
            *query = bound;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_order_by_expr(&mut self, key: &mut OrderByExpr) -> ControlFlow<Error> {
        to_control_flow(super::query::reject_clauses(
            key.expr.span(),
            &[("WITH FILL", key.with_fill.is_some())],
        ))
    }
}
