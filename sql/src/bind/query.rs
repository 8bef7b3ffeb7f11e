//! Binds queries: `WITH`, set operations, `VALUES`, `ORDER BY` and `LIMIT`.

use std::collections::HashSet;

use firn_spec::{Literal, Type};
use sqlparser::ast::{
    CastKind, Expr, Fetch, LimitClause, OrderBy, OrderByKind, Query, SetExpr, SetOperator, SetQuantifier,
    Spanned, TableAlias, TableAliasColumnDef, Values, With,
};
use sqlparser::tokenizer::Span;

use super::columns::Columns;
use super::scope::{self, BoundColumn, Scope};
use super::{Binder, Cte, reserve_unique_name};
use crate::syntax::nodes;
use crate::{Error, Result};

/// Fails on the first of `clauses` that is present. Each entry is a description and whether it is present.
pub(super) fn reject_clauses(span: Span, clauses: &[(&str, bool)]) -> Result<()> {
    match clauses.iter().find(|(_, is_present)| *is_present) {
        Some((clause, _)) => Err(Error::unsupported(span.start, format!("{clause} is not supported"))),
        None => Ok(()),
    }
}

impl Binder<'_> {
    /// Binds `query`, and returns its output columns.
    pub(super) fn bind_query(&mut self, query: &mut Query) -> Result<Vec<BoundColumn>> {
        let Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            ..
        } = query;
        let clauses = [
            ("FOR UPDATE or FOR SHARE", !locks.is_empty()),
            ("FOR XML or FOR JSON", for_clause.is_some()),
            ("SETTINGS", settings.is_some()),
            ("FORMAT", format_clause.is_some()),
            ("INTERPOLATE", order_by.as_ref().is_some_and(|order| order.interpolate.is_some())),
            ("FETCH with PERCENT or WITH TIES", fetch.as_ref().is_some_and(|f| f.percent || f.with_ties)),
        ];
        reject_clauses(self.context.end_span(), &clauses)?;
        if let Some(fetch) = fetch.take() {
            rewrite_fetch_as_limit(fetch, limit_clause)?;
        }
        let outer_ctes = self.ctes.len();
        if let Some(with) = with {
            self.bind_with(with)?;
        }
        let columns = match &mut **body {
            SetExpr::Select(select) => self.bind_select(select, order_by)?,
            other => {
                let columns = self.bind_set_expr(other)?;
                let outputs = Scope::from_columns(columns.clone());
                self.with_scope(outputs, |binder| binder.bind_order_by(order_by, &columns, |_| false))?;
                columns
            }
        };
        self.bind_expressions(limit_clause)?;
        self.ctes.truncate(outer_ctes);
        Ok(columns)
    }

    /// Binds `ORDER BY`. An output column whose index satisfies `is_preferred` shadows an input column of the same
    /// name.
    pub(super) fn bind_order_by(
        &mut self,
        order_by: &mut Option<OrderBy>,
        outputs: &[BoundColumn],
        is_preferred: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = order_by else { return Ok(()) };
        if let [key] = keys.as_slice()
            && nodes::is_word(&key.expr, "ALL")
        {
            let by_position =
                |position| sqlparser::ast::OrderByExpr { expr: nodes::number(position), ..key.clone() };
            *keys = (1..=outputs.len()).map(by_position).collect();
        }
        let outputs = Columns::from(outputs.to_vec());
        for key in keys {
            if let Some(Literal::Number(digits)) = nodes::as_literal(&key.expr)
                && digits.parse().is_ok_and(|position: usize| position == 0 || position > outputs.len())
            {
                let message =
                    format!("ORDER BY {digits} names no column; give a position from 1 to {}", outputs.len());
                return Err(Error::at(key.expr.span().start, message));
            }
            if let Expr::Identifier(name) = &key.expr
                && let Some(found) = scope::find_column(&outputs, name)?
                && found.alias.is_none()
                && is_preferred(found.index)
            {
                let position = nodes::number(found.index + 1);
                self.record_match(found, name);
                key.expr = position;
            }
            self.bind_expressions(key)?;
        }
        Ok(())
    }

    fn bind_with(&mut self, with: &mut With) -> Result<()> {
        let mut seen = HashSet::new();
        for cte in &mut with.cte_tables {
            let name = cte.alias.name.value.clone();
            if !seen.insert(name.clone()) {
                return Err(Error::at(cte.alias.name.span.start, format!("WITH defines {name} twice")));
            }
            let alias = reserve_unique_name(&name, &mut self.aliases);
            if let SetExpr::SetOperation { left, .. } = &*cte.query.body
                && with.recursive
            {
                let first = self.bind_set_expr(&mut left.clone())?;
                let columns = apply_column_aliases(first, Some(&mut cte.alias))?;
                self.ctes.push(Cte { name: name.clone(), alias: alias.clone(), columns, relations: 1 });
            }
            let before = self.relations;
            let columns = apply_column_aliases(self.bind_query(&mut cte.query)?, Some(&mut cte.alias))?;
            cte.alias.name = nodes::quoted(&alias);
            self.ctes.push(Cte { name, alias, columns, relations: self.relations - before });
        }
        Ok(())
    }

    fn bind_set_expr(&mut self, body: &mut SetExpr) -> Result<Vec<BoundColumn>> {
        match body {
            SetExpr::Select(select) => self.bind_select(select, &mut None),
            SetExpr::Query(query) => self.bind_query(query),
            SetExpr::Values(values) => self.bind_values(values),
            SetExpr::SetOperation { left, op, right, set_quantifier } => {
                let mut columns = self.bind_set_expr(left)?;
                let right_columns = self.bind_set_expr(right)?;
                if matches!(
                    set_quantifier,
                    SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName
                ) {
                    let names: HashSet<_> = columns.iter().map(|column| column.name.clone()).collect();
                    columns.extend(right_columns.into_iter().filter(|other| !names.contains(&other.name)));
                } else if *op != SetOperator::Union
                    && *set_quantifier == SetQuantifier::All
                    && columns.len() == right_columns.len()
                {
                    self.number_duplicates(body, &columns)?;
                }
                Ok(columns)
            }
            _ => Err(Error::at(
                body.span().start,
                "expected SELECT or VALUES; put WITH after INSERT INTO name",
            )),
        }
    }

    fn bind_values(&mut self, values: &mut Values) -> Result<Vec<BoundColumn>> {
        let width = values.rows.first().map_or(0, |row| row.content.len());
        for index in 0..width {
            // DataFusion would round a column that mixes doubles and decimals to 15 fractional digits.
            let literals = values.rows.iter().filter_map(|row| nodes::as_literal(row.content.get(index)?));
            if literals.into_iter().any(|literal| is_floating(&literal)) {
                for cell in values.rows.iter_mut().filter_map(|row| row.content.get_mut(index)) {
                    if matches!(nodes::as_literal(cell), Some(Literal::Number(_))) {
                        *cell = nodes::cast(cell.clone(), &Type::Double, CastKind::Cast);
                    }
                }
            }
        }
        self.bind_expressions(values)?;
        Ok((1..=width).map(|position| BoundColumn::unqualified(&format!("column{position}"))).collect())
    }
}

fn is_floating(literal: &Literal) -> bool {
    match literal {
        Literal::Number(digits) => digits.contains(['e', 'E']),
        Literal::Typed(_, ty) => ty.is_floating(),
        _ => false,
    }
}

/// Applies the column names of `alias(a, b)`. Columns beyond that list keep their names.
pub(super) fn apply_column_aliases(
    mut columns: Vec<BoundColumn>,
    alias: Option<&mut TableAlias>,
) -> Result<Vec<BoundColumn>> {
    let Some(alias) = alias.filter(|alias| !alias.columns.is_empty()) else { return Ok(columns) };
    let has_types = alias.columns.iter().any(|column| column.data_type.is_some());
    reject_clauses(alias.name.span, &[("a type in an alias", has_types)])?;
    if alias.columns.len() > columns.len() {
        let message =
            format!("{} names {} columns, but has {}", alias.name, alias.columns.len(), columns.len());
        return Err(Error::at(alias.name.span.start, message));
    }
    for (column, new) in columns.iter_mut().zip(&alias.columns) {
        *column = BoundColumn { origin: column.origin.take(), ..BoundColumn::unqualified(&new.name.value) };
    }
    columns.iter_mut().for_each(|column| column.expr = BoundColumn::unqualified(&column.name).expr);
    alias.columns = columns.iter().map(|column| TableAliasColumnDef::from_name(&column.name)).collect();
    Ok(columns)
}

fn rewrite_fetch_as_limit(fetch: Fetch, clause: &mut Option<LimitClause>) -> Result<()> {
    let rows = fetch.quantity.unwrap_or_else(|| nodes::number(1));
    match clause.get_or_insert(LimitClause::LimitOffset { limit: None, offset: None, limit_by: vec![] }) {
        LimitClause::LimitOffset { limit: limit @ None, .. } => {
            *limit = Some(rows);
            Ok(())
        }
        _ => Err(Error::at(rows.span().start, "give LIMIT or FETCH, not both")),
    }
}
