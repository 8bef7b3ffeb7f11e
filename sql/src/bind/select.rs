//! Binds one `SELECT`, and expands its wildcards.

use std::collections::HashSet;
use std::mem::take;

use firn_spec::{Literal, PathStep, VariantPath};
use sqlparser::ast::{
    BinaryOperator, ExcludeSelectItem, Expr, GroupByExpr, GroupByWithModifier, Ident, OrderBy, OrderByKind,
    RenameSelectItem, Select, SelectItem, SelectItemQualifiedWildcardKind, Spanned,
    WildcardAdditionalOptions,
};

use super::columns::Columns;
use super::expr::is_access;
use super::query::reject_clauses;
use super::scope::{BoundColumn, Scope};
use super::{Binder, reserve_unique_name};
use crate::syntax::nodes::{self, to_idents};
use crate::{Error, Result};

const MAX_GROUPING_SETS: usize = 4096;

/// An output column, and whether its name is explicit rather than derived from an expression.
type OutputColumn = (BoundColumn, bool);

impl Binder<'_> {
    pub(super) fn bind_select(
        &mut self,
        select: &mut Select,
        order_by: &mut Option<OrderBy>,
    ) -> Result<Vec<BoundColumn>> {
        reject_select_clauses(select)?;
        let inputs = self.bind_from(select)?;
        if select.projection.is_empty() {
            select.projection.push(SelectItem::Wildcard(WildcardAdditionalOptions::default()));
        }
        let (items, inputs) = self.with_scope(inputs, |binder| {
            binder.bind_expressions(&mut select.selection)?;
            binder.bind_expressions(&mut select.named_window)?;
            let items = take(&mut select.projection).into_iter().map(|item| binder.bind_select_item(item));
            Ok(items.collect::<Result<Vec<_>>>()?.concat())
        })?;
        let mut taken = HashSet::new();
        let mut outputs = Vec::new();
        let mut is_explicit = Vec::new();
        for (column, has_explicit_name) in items {
            let name = reserve_unique_name(&column.name, &mut taken);
            // DataFusion cannot sort by an input column that an output shadows, so such an output gets a distinct
            // alias.
            let shadows = |(_, input): (_, &BoundColumn)| input.name == name && input.expr != column.expr;
            let is_shadow = order_by.is_some()
                && inputs.relations.iter().any(|from| from.columns.find_named(&name).any(shadows));
            let alias = nodes::quoted(if is_shadow {
                reserve_unique_name(&format!("{name} "), &mut taken)
            } else {
                name.clone()
            });
            select.projection.push(SelectItem::ExprWithAlias { expr: column.expr, alias: alias.clone() });
            let is_inherited = column.is_inherited && name == column.name;
            outputs.push(BoundColumn {
                name,
                expr: Expr::Identifier(alias),
                origin: column.origin,
                is_inherited,
                is_hidden: false,
            });
            is_explicit.push(has_explicit_name);
        }
        normalize_grouping_sets(&mut select.group_by)?;
        check_grouping_set_count(&select.group_by)?;
        // In the remaining clauses, input names take precedence over output names.
        let named = outputs.iter().filter(|output| !output.is_inherited).cloned().collect();
        self.with_scope(Scope::from_columns(named), |binder| {
            binder.with_scope(inputs, |binder| {
                binder.bind_expressions(&mut select.group_by)?;
                binder.bind_expressions(&mut select.having)?;
                binder.bind_expressions(&mut select.qualify)?;
                binder.bind_expressions(&mut select.distinct)?;
                binder.bind_order_by(order_by, &outputs, |index| is_explicit[index])
            })
        })?;
        add_window_to_qualify(select);
        sort_by_position(order_by, &select.projection);
        Ok(outputs)
    }

    fn bind_select_item(&mut self, item: SelectItem) -> Result<Vec<OutputColumn>> {
        match item {
            SelectItem::UnnamedExpr(expr) if is_access(&expr) => Ok(vec![(self.bind_access(expr)?, true)]),
            SelectItem::UnnamedExpr(expr) => {
                Ok(vec![(self.bind_computed_column(&derive_output_name(&expr), expr)?, false)])
            }
            SelectItem::ExprWithAlias { expr, alias } => {
                Ok(vec![(self.bind_computed_column(&alias.value, expr)?, true)])
            }
            SelectItem::Wildcard(options) => {
                let columns = self.scopes.last().map(|scope| scope.columns.to_vec()).unwrap_or_default();
                self.expand_wildcard(columns, options)
            }
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                let columns = self.expand_qualified_wildcard(to_idents(&name))?;
                self.expand_wildcard(columns, options)
            }
            other => Err(Error::unsupported(other.span().start, format!("`{other}` is not supported"))),
        }
    }

    fn bind_computed_column(&mut self, name: &str, mut expr: Expr) -> Result<BoundColumn> {
        let origin = self.bind_value(&mut expr)?;
        Ok(BoundColumn { expr, origin, ..BoundColumn::unqualified(name) })
    }

    /// Expands `name.*` to a relation's columns or a struct's fields.
    fn expand_qualified_wildcard(&mut self, name: Vec<Ident>) -> Result<Vec<BoundColumn>> {
        if let Some(relation) =
            self.scopes.last().map(|scope| scope.find_relation(&name)).transpose()?.flatten()
        {
            return Ok(relation.columns.to_vec());
        }
        let start = name.first().map_or(self.context.end_location(), |first| first.span.start);
        let parent = self.bind_access(Expr::CompoundIdentifier(name))?;
        let fields = parent.origin.as_ref().and_then(|origin| match &origin.field()?.ty {
            firn_spec::Type::Struct(fields) => Some((origin, fields)),
            _ => None,
        });
        let Some((origin, fields)) = fields else {
            return Err(Error::at(start, format!("{} is neither a table nor a table's struct", parent.name)));
        };
        let column = |field: &firn_spec::Field| BoundColumn {
            expr: super::names::build_field_access(parent.expr.clone(), &field.name),
            origin: Some(origin.at(field)),
            is_inherited: true,
            ..BoundColumn::unqualified(&field.name)
        };
        Ok(fields.iter().map(column).collect())
    }

    fn expand_wildcard(
        &mut self,
        mut columns: Vec<BoundColumn>,
        options: WildcardAdditionalOptions,
    ) -> Result<Vec<OutputColumn>> {
        let span = options.wildcard_token.0.span;
        reject_clauses(
            span,
            &[("ILIKE after *", options.opt_ilike.is_some()), ("AS after *", options.opt_alias.is_some())],
        )?;
        columns.retain(|column| !column.is_hidden);
        let excluded = match options.opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => vec![name],
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => vec![],
        };
        reject_clauses(
            span,
            &[("a name with dots after EXCLUDE", excluded.iter().any(|name| name.0.len() > 1))],
        )?;
        let excepted = options
            .opt_except
            .into_iter()
            .flat_map(|except| std::iter::once(except.first_element).chain(except.additional_elements));
        let all = Columns::from(columns);
        let mut excluded_indices = HashSet::new();
        for name in excluded.iter().flat_map(to_idents).chain(excepted) {
            excluded_indices.insert(self.resolve_among(&all, &name)?.1);
        }
        let kept = all.iter().enumerate().filter(|(index, _)| !excluded_indices.contains(index));
        let mut columns: Vec<_> = kept.map(|(_, column)| column.clone()).collect();
        let kept = Columns::from(columns.clone());
        for item in options.opt_replace.into_iter().flat_map(|replace| replace.items) {
            let (column, index) = self.resolve_among(&kept, &item.column_name)?;
            columns[index] = self.bind_computed_column(&column.name, item.expr)?;
        }
        let renames = match options.opt_rename {
            Some(RenameSelectItem::Single(rename)) => vec![rename],
            Some(RenameSelectItem::Multiple(renames)) => renames,
            None => vec![],
        };
        for rename in renames {
            let (_, index) = self.resolve_among(&kept, &rename.ident)?;
            columns[index].name = rename.alias.value;
            columns[index].is_inherited = false;
        }
        if columns.is_empty() {
            return Err(Error::at(span.start, "* stands for no column here"));
        }
        Ok(columns.into_iter().map(|column| (column, true)).collect())
    }
}

/// Returns the output name of an unaliased expression: the last key of a variant path, or else its SQL text.
fn derive_output_name(expr: &Expr) -> String {
    let operand = if let Expr::Cast { expr, .. } = expr { expr } else { expr };
    let last_key = nodes::as_simple_call(operand).and_then(|(name, arguments)| {
        let Literal::String(path) = nodes::as_literal(arguments.get(1)?)? else { return None };
        match path.parse::<VariantPath>().ok().filter(|_| name.ends_with("variant_get"))?.0.pop()? {
            PathStep::Key(key) => Some(key),
            PathStep::Index(_) => None,
        }
    });
    last_key.unwrap_or_else(|| expr.to_string())
}

/// Replaces each sort key that repeats an output expression by its ordinal, as `DISTINCT` requires.
fn sort_by_position(order_by: &mut Option<OrderBy>, projection: &[SelectItem]) {
    let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = order_by else { return };
    for key in keys.iter_mut().filter(|key| nodes::as_literal(&key.expr).is_none()) {
        let is_key =
            |item: &SelectItem| matches!(item, SelectItem::ExprWithAlias { expr, .. } if *expr == key.expr);
        if let Some(index) = projection.iter().position(is_key) {
            key.expr = nodes::number(index + 1);
        }
    }
}

/// DataFusion requires a window function in `QUALIFY`, so this adds a tautology over one from the select list.
fn add_window_to_qualify(select: &mut Select) {
    let Some(condition) = &mut select.qualify else { return };
    let mut window = None;
    nodes::any_expr(&select.projection, &mut |expr, _| {
        window = matches!(expr, Expr::Function(function) if function.over.is_some()).then(|| expr.clone());
        window.is_some()
    });
    if let Some(window) = window {
        let tautology = Expr::IsNotNull(Box::new(Expr::IsNull(Box::new(window))));
        *condition = nodes::binary(condition.clone(), BinaryOperator::And, tautology);
    }
}

fn normalize_grouping_sets(group_by: &mut GroupByExpr) -> Result<()> {
    let span = group_by.span();
    let (keys, modifiers) = match group_by {
        GroupByExpr::All(modifiers) => {
            return reject_clauses(span, &[("GROUP BY ALL WITH", !modifiers.is_empty())]);
        }
        GroupByExpr::Expressions(keys, modifiers) => (keys, take(modifiers)),
    };
    for key in keys.iter_mut().filter(|key| matches!(key, Expr::Tuple(none) if none.is_empty())) {
        *key = Expr::GroupingSets(vec![vec![]]);
    }
    let mut sets = || take(keys).into_iter().map(|key| vec![key]).collect();
    *keys = match modifiers.as_slice() {
        [] => return Ok(()),
        [GroupByWithModifier::Rollup] => vec![Expr::Rollup(sets())],
        [GroupByWithModifier::Cube] => vec![Expr::Cube(sets())],
        [.., other] => {
            return reject_clauses(span, &[(&format!("`{other}` after the keys of GROUP BY"), true)]);
        }
    };
    Ok(())
}

/// Limits the number of grouping sets, which DataFusion expands and which `CUBE` doubles with each key.
fn check_grouping_set_count(group_by: &GroupByExpr) -> Result<()> {
    let GroupByExpr::Expressions(keys, _) = group_by else { return Ok(()) };
    let count_sets = |key: &Expr| match key {
        Expr::Cube(terms) => 2usize.saturating_pow(terms.len().try_into().unwrap_or(u32::MAX)),
        Expr::Rollup(terms) => terms.len() + 1,
        Expr::GroupingSets(sets) => sets.len(),
        _ => 1,
    };
    if keys.iter().map(count_sets).fold(1, usize::saturating_mul) > MAX_GROUPING_SETS {
        let message = format!(
            "GROUP BY has more than the limit of {MAX_GROUPING_SETS} grouping sets, which is a CUBE of {} keys; \
             list the sets that you need in GROUPING SETS",
            MAX_GROUPING_SETS.ilog2()
        );
        return Err(Error::at(group_by.span().start, message));
    }
    Ok(())
}

fn reject_select_clauses(select: &Select) -> Result<()> {
    let clauses = [
        ("SELECT INTO (use CREATE TABLE ... AS SELECT)", select.into.is_some()),
        ("TOP (use LIMIT)", select.top.is_some()),
        ("SORT BY (use ORDER BY)", !select.sort_by.is_empty()),
        ("CLUSTER BY", !select.cluster_by.is_empty()),
        ("DISTRIBUTE BY", !select.distribute_by.is_empty()),
        ("CONNECT BY (use WITH RECURSIVE)", !select.connect_by.is_empty()),
        ("PREWHERE (use WHERE)", select.prewhere.is_some()),
        ("EXCLUDE away from *", select.exclude.is_some()),
        ("SELECT AS STRUCT or VALUE", select.value_table_mode.is_some()),
        ("a modifier of SELECT", select.select_modifiers.is_some()),
    ];
    reject_clauses(select.select_token.0.span, &clauses)
}
