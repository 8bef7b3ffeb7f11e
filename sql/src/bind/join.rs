//! Binds joins, and rewrites `USING` and `NATURAL` to `ON`.

use std::mem::take;

use firn_spec::{Alias, quote_name};
use sqlparser::ast::{
    BinaryOperator, Expr, Ident, Join, JoinConstraint, JoinOperator, Spanned, TableWithJoins, Value,
};
use sqlparser::tokenizer::Location;

use super::Binder;
use super::query::reject_clauses;
use super::scope::{self, BoundColumn, Scope};
use super::unnest::Unnest;
use crate::syntax::nodes;
use crate::{Error, Result};

/// The join types, grouped by which side provides the output columns.
#[derive(Clone, Copy, PartialEq)]
enum JoinKind {
    InnerOrLeft,
    Right,
    Full,
    LeftSemiOrAnti,
    RightSemiOrAnti,
}

impl Binder<'_> {
    /// Binds `joins` and appends them to the last item of `bound`, whose scope is `left`.
    pub(super) fn bind_joins(
        &mut self,
        bound: &mut Vec<TableWithJoins>,
        mut left: Scope,
        joins: Vec<Join>,
        preceding: &mut Scope,
    ) -> Result<Scope> {
        for mut join in joins {
            if let Some(unnest) = Unnest::from_table_factor(&join.relation)? {
                left = self.bind_unnest(take(bound), left, unnest.joined_by(&join.join_operator)?, bound)?;
                continue;
            }
            reject_clauses(self.context.end_span(), &[("GLOBAL JOIN", join.global)])?;
            let (right, outer) = self.with_scope(take(preceding), |binder| {
                binder.bind_table_factor(&mut join.relation, &mut left)
            })?;
            *preceding = outer;
            left = self.bind_join(&mut join, left, right)?;
            bound.last_mut().into_iter().for_each(|item| item.joins.push(join.clone()));
        }
        Ok(left)
    }

    fn bind_join(&mut self, join: &mut Join, mut left: Scope, mut right: Scope) -> Result<Scope> {
        use JoinOperator as Op;
        match &mut join.join_operator {
            Op::Semi(constraint) => join.join_operator = Op::LeftSemi(constraint.clone()),
            Op::Anti(constraint) => join.join_operator = Op::LeftAnti(constraint.clone()),
            _ => {}
        }
        let (kind, constraint, condition) = match &mut join.join_operator {
            Op::Join(on) | Op::Inner(on) | Op::Left(on) | Op::LeftOuter(on) | Op::CrossJoin(on) => {
                (JoinKind::InnerOrLeft, on, None)
            }
            Op::Right(on) | Op::RightOuter(on) => (JoinKind::Right, on, None),
            Op::FullOuter(on) => (JoinKind::Full, on, None),
            Op::LeftSemi(on) | Op::LeftAnti(on) => (JoinKind::LeftSemiOrAnti, on, None),
            Op::RightSemi(on) | Op::RightAnti(on) => (JoinKind::RightSemiOrAnti, on, None),
            Op::AsOf { match_condition, constraint } => {
                (JoinKind::InnerOrLeft, constraint, Some(match_condition))
            }
            _ => {
                return Err(Error::unsupported(
                    join.relation.span().start,
                    "this kind of join is not supported",
                ));
            }
        };
        let join_names = match &*constraint {
            JoinConstraint::Using(names) => Some(names.iter().flat_map(nodes::to_idents).collect()),
            JoinConstraint::Natural => Some(find_common_names(&left, &right, join.relation.span().start)?),
            JoinConstraint::On(_) | JoinConstraint::None => None,
        };
        let left_relations = left.relations.len();
        let left_columns = left.columns.len();
        let mut equalities = Vec::new();
        for name in join_names.iter().flatten() {
            let (on_left, index) = self.resolve_among(&left.columns, name)?;
            let (on_right, right_index) = self.resolve_among(&right.columns, name)?;
            equalities.push(nodes::binary(on_left.expr.clone(), BinaryOperator::Eq, on_right.expr.clone()));
            if kind != JoinKind::RightSemiOrAnti {
                right.columns.remove(right_index);
            }
            let expr = match kind {
                JoinKind::Right => on_right.expr,
                JoinKind::Full => nodes::mark_typed(nodes::call("coalesce", [on_left.expr, on_right.expr])),
                _ => on_left.expr,
            };
            let column = left.columns.remove(index);
            let output_index = (equalities.len() - 1).min(left.columns.len());
            left.columns.insert(output_index, BoundColumn { expr, ..column });
        }
        left.extend(right);
        let ((), mut scope) = self.with_scope(left, |binder| {
            condition.map_or(Ok(()), |condition| binder.bind_expressions(condition))?;
            if let JoinConstraint::On(predicate) = constraint {
                binder.bind_expressions(predicate)
            } else {
                Ok(())
            }
        })?;
        if join_names.is_some() {
            let predicate = nodes::build_balanced_tree(equalities, &BinaryOperator::And);
            *constraint = JoinConstraint::On(predicate.unwrap_or(Expr::value(Value::Boolean(true))));
        }
        match kind {
            JoinKind::LeftSemiOrAnti => {
                scope.relations.truncate(left_relations);
                scope.columns.truncate(left_columns);
            }
            JoinKind::RightSemiOrAnti => {
                scope.relations.drain(..left_relations);
                scope.columns.drain(..left_columns);
            }
            _ => {}
        }
        Ok(scope)
    }
}

/// Returns the join column names of a `NATURAL JOIN`. As in `USING`, an unexpired alias counts as a name.
fn find_common_names(left: &Scope, right: &Scope, at: Location) -> Result<Vec<Ident>> {
    let visible = left.columns.iter().filter(|column| !column.is_hidden);
    let mut names = Vec::new();
    let mut pairs = Vec::<(usize, usize)>::new();
    for name in visible.flat_map(list_column_names).map(nodes::quoted) {
        let on_right = scope::find_column(&right.columns, &name)?.filter(|found| !found.column.is_hidden);
        let Some(on_right) = on_right else { continue };
        let Some(on_left) = scope::find_column(&left.columns, &name)? else { continue };
        let pair = (on_left.index, on_right.index);
        if pairs.contains(&pair) {
            continue;
        }
        if pairs.iter().any(|other| other.0 == pair.0 || other.1 == pair.1) {
            let message = format!(
                "NATURAL JOIN would match one column with two, one of them as {}; write USING or ON",
                quote_name(&name.value)
            );
            return Err(Error::at(at, message));
        }
        pairs.push(pair);
        names.push(name);
    }
    Ok(names)
}

/// Returns the name of `column` and all of its aliases, including expired ones.
fn list_column_names(column: &BoundColumn) -> Vec<String> {
    let aliases = column.origin.iter().filter(|_| column.is_inherited).flat_map(|origin| {
        Alias::all(origin.source.metadata.properties()).filter(|alias| alias.field_id == origin.field_id)
    });
    std::iter::once(column.name.clone()).chain(aliases.map(|alias| alias.name)).collect()
}
