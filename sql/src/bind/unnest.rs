//! Trino's `CROSS JOIN UNNEST(xs)` and Spark's `LATERAL VIEW explode(xs)`.
//!
//! DataFusion unnests a column only in a select list, so the `FROM` items to the left become a subquery.

use std::collections::{HashMap, HashSet};

use firn_spec::{Literal, Type};
use sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, LateralView, Select, SelectItem, SetExpr, Spanned,
    TableFactor, TableWithJoins,
};
use sqlparser::tokenizer::Span;

use super::expr::get_element_origin;
use super::query::reject_clauses;
use super::scope::{BoundColumn, FieldOrigin, Relation, Scope};
use super::{Binder, reserve_unique_name};
use crate::syntax::nodes;
use crate::{Error, Result};

pub(super) struct Unnest {
    operands: Vec<Expr>,
    name: Option<Ident>,
    columns: Vec<Ident>,
    /// Whether a row with no elements is kept.
    is_outer: bool,
    span: Span,
}

impl Unnest {
    pub(super) fn from_table_factor(factor: &TableFactor) -> Result<Option<Self>> {
        let TableFactor::UNNEST { alias, array_exprs, with_offset, with_ordinality, .. } = factor else {
            return Ok(None);
        };
        let span = factor.span();
        reject_clauses(span, &[("WITH ORDINALITY or WITH OFFSET", *with_offset || *with_ordinality)])?;
        let columns =
            alias.iter().flat_map(|alias| &alias.columns).map(|column| column.name.clone()).collect();
        let name = alias.as_ref().map(|alias| alias.name.clone());
        Ok(Some(Self { operands: array_exprs.clone(), name, columns, is_outer: false, span }))
    }

    pub(super) fn from_lateral_view(view: LateralView) -> Result<Self> {
        let span = view.lateral_view.span();
        match nodes::as_simple_call(&view.lateral_view) {
            Some((function, operands)) if function == "explode" || function == "explode_outer" => Ok(Self {
                operands: operands.into_iter().cloned().collect(),
                name: nodes::to_idents(&view.lateral_view_name).pop(),
                columns: view.lateral_col_alias,
                is_outer: view.outer || function == "explode_outer",
                span,
            }),
            _ => Err(Error::at(span.start, "LATERAL VIEW takes only explode(...)")),
        }
    }

    pub(super) fn joined_by(self, operator: &JoinOperator) -> Result<Self> {
        use JoinOperator as Op;
        let is_unconditional = |constraint: &JoinConstraint| match constraint {
            JoinConstraint::On(predicate) => nodes::as_literal(predicate) == Some(Literal::Boolean(true)),
            other => matches!(other, JoinConstraint::None),
        };
        match operator {
            Op::CrossJoin(on) | Op::Join(on) | Op::Inner(on) if is_unconditional(on) => Ok(self),
            Op::Left(on) | Op::LeftOuter(on) if is_unconditional(on) => Ok(Self { is_outer: true, ..self }),
            _ => {
                Err(Error::at(self.span.start, "join UNNEST with CROSS JOIN, or with LEFT JOIN ... ON TRUE"))
            }
        }
    }
}

impl Binder<'_> {
    /// Appends to `bound` a subquery that unnests over the rows of `from`, whose scope is `left`.
    pub(super) fn bind_unnest(
        &mut self,
        from: Vec<TableWithJoins>,
        left: Scope,
        unnest: Unnest,
        bound: &mut Vec<TableWithJoins>,
    ) -> Result<Scope> {
        let (elements, mut scope) = self.with_scope(left, |binder| binder.bind_elements(&unnest))?;
        let name = unnest.name.map(|name| name.value).into_iter().collect();
        scope.extend(Scope {
            relations: vec![Relation { name, columns: elements.clone().into() }],
            columns: elements.into(),
        });

        let alias = nodes::quoted(reserve_unique_name("unnested", &mut self.aliases));
        let mut projection = Vec::new();
        let mut names = HashMap::new();
        let mut taken = HashSet::new();
        let in_relations = scope.relations.iter_mut().flat_map(|relation| relation.columns.iter_mut());
        for column in scope.columns.iter_mut().chain(in_relations) {
            let name = names.entry(column.expr.clone()).or_insert_with(|| {
                let name = nodes::quoted(reserve_unique_name(&column.name, &mut taken));
                projection.push(SelectItem::ExprWithAlias { expr: column.expr.clone(), alias: name.clone() });
                name
            });
            column.expr = Expr::CompoundIdentifier(vec![alias.clone(), name.clone()]);
        }
        let select = Select { projection, from, ..self.context.create_empty_select()? };
        let subquery = Box::new(nodes::query(SetExpr::Select(Box::new(select))));
        let alias = Some(nodes::alias(alias));
        let relation = TableFactor::Derived { lateral: false, subquery, alias, sample: None };
        bound.push(TableWithJoins { relation, joins: vec![] });
        Ok(scope)
    }

    fn bind_elements(&mut self, unnest: &Unnest) -> Result<Vec<BoundColumn>> {
        let function = if unnest.is_outer { "unnest_outer" } else { "unnest" };
        let element = |name: &str, list: Expr, origin: Option<FieldOrigin>| BoundColumn {
            expr: nodes::mark_typed(nodes::call(function, [list])),
            origin,
            ..BoundColumn::unqualified(name)
        };
        let mut columns = Vec::new();
        for mut operand in unnest.operands.clone() {
            let origin = self.bind_value(&mut operand)?;
            match origin.as_ref().and_then(|origin| Some((origin, &origin.field()?.ty))) {
                Some((map, Type::Map(pair))) => {
                    for (part, member) in ["map_keys", "map_values"].into_iter().zip(pair.iter()) {
                        let list = nodes::mark_typed(nodes::call(part, [operand.clone()]));
                        columns.push(element(&member.name, list, Some(map.at(member))));
                    }
                }
                _ => {
                    let name = unnest.name.as_ref().map_or("unnest", |name| &name.value);
                    columns.push(element(name, operand, origin.as_ref().and_then(get_element_origin)));
                }
            }
        }
        if !unnest.columns.is_empty() && unnest.columns.len() != columns.len() {
            let message = format!("this gives {} columns, not {}", columns.len(), unnest.columns.len());
            return Err(Error::at(unnest.span.start, message));
        }
        for (column, name) in columns.iter_mut().zip(&unnest.columns) {
            column.name.clone_from(&name.value);
        }
        Ok(columns)
    }
}
