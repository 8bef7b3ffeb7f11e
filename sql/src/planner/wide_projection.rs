//! Shortens a wide select list by having the scan pack each run of unmodified columns into one struct column.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;

use datafusion::datasource::provider_as_source;
use firn_spec::Literal;
use sqlparser::ast::{
    Expr, GroupByExpr, OrderBy, OrderByKind, Query, Select, SelectItem, SetExpr, TableFactor,
};

use crate::bind::Bound;
use crate::provider::{IcebergTable, as_iceberg_table};
use crate::syntax::nodes;

/// Shorter runs of columns are planned quickly without packing.
const MIN_RUN_LENGTH: usize = 128;

/// Packs the columns of a bound `query`.
pub(super) fn pack_columns(query: &mut Query, Bound { tables, names }: &mut Bound) {
    let SetExpr::Select(select) = &mut *query.body else { return };
    let is_grouped = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
    if select.projection.len() < MIN_RUN_LENGTH || is_grouped || select.distinct.is_some() {
        return;
    }
    let may_name_outputs = query.order_by.is_some() || select.qualify.is_some();
    let mut keys = list_ordinal_keys(&mut query.order_by);
    let scanned: HashMap<_, _> = list_unaliased_tables(select)
        .filter_map(|name| Some((name.clone(), as_iceberg_table(tables.get(&name)?)?)))
        .collect();
    let mut columns = find_source_columns(&select.projection, &scanned, may_name_outputs);
    for (position, _) in &keys {
        let Some(column) = columns.get_mut(position.wrapping_sub(1)) else { return };
        *column = None;
    }

    let mut scanned: HashMap<_, _> = scanned.into_iter().map(|(name, table)| (name, table.clone())).collect();
    let mut outputs = take(&mut select.projection).into_iter().zip(take(names));
    let mut new_positions = vec![0];
    for run in columns.chunk_by(|a, b| a.as_ref().map(|a| &a.0) == b.as_ref().map(|b| &b.0)) {
        let outputs = outputs.by_ref().take(run.len());
        let qualifier =
            run[0].as_ref().map(|(qualifier, _)| qualifier).filter(|_| run.len() >= MIN_RUN_LENGTH);
        let Some((qualifier, table)) = qualifier.and_then(|name| Some((name, scanned.get_mut(name)?))) else {
            for (item, name) in outputs {
                select.projection.push(item);
                names.push(name);
                new_positions.push(names.len());
            }
            continue;
        };
        let members = run.iter().flatten().zip(outputs).map(|((_, index), (_, name))| (*index, name));
        let name = table.add_packed_column(format!("{qualifier} columns {}", new_positions.len()), members);
        let expr = Expr::CompoundIdentifier(vec![nodes::quoted(qualifier), nodes::quoted(&name)]);
        select.projection.push(SelectItem::ExprWithAlias { expr, alias: nodes::quoted(&name) });
        names.push(name);
        new_positions.extend(std::iter::repeat_n(names.len(), run.len()));
    }
    keys.iter_mut().for_each(|(position, key)| **key = nodes::number(new_positions[*position]));
    tables.extend(scanned.into_iter().map(|(name, table)| (name, provider_as_source(Arc::new(table)))));
}

/// Returns the sort keys that are ordinals, with their values.
fn list_ordinal_keys(order_by: &mut Option<OrderBy>) -> Vec<(usize, &mut Expr)> {
    let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = order_by else { return Vec::new() };
    let position = |key: &Expr| match nodes::as_literal(key)? {
        Literal::Number(digits) if matches!(key, Expr::Value(_)) => Some(digits.parse().unwrap_or(0)),
        _ => None,
    };
    keys.iter_mut().filter_map(|key| Some((position(&key.expr)?, &mut key.expr))).collect()
}

/// Returns the tables in `FROM` that have no column aliases.
fn list_unaliased_tables(select: &Select) -> impl Iterator<Item = String> {
    let factors = select.from.iter();
    let factors =
        factors.flat_map(|item| item.joins.iter().map(|join| &join.relation).chain([&item.relation]));
    factors.filter_map(|factor| match factor {
        TableFactor::Table { name, alias: None, args: None, .. } => {
            nodes::to_idents(name).pop().map(|name| name.value)
        }
        _ => None,
    })
}

/// Returns the table and column index of each output that is an unmodified table column.
fn find_source_columns(
    outputs: &[SelectItem],
    tables: &HashMap<String, &IcebergTable>,
    may_name_outputs: bool,
) -> Vec<Option<(String, usize)>> {
    let mut indices = HashMap::new();
    for (qualifier, table) in tables {
        indices.extend(
            table.fields().iter().enumerate().map(|(index, field)| ((qualifier, &field.name), index)),
        );
    }
    let column = |output: &SelectItem| match output {
        SelectItem::ExprWithAlias { expr: Expr::CompoundIdentifier(parts), alias }
            if let [qualifier, name] = parts.as_slice()
                && (alias.value == name.value || !may_name_outputs) =>
        {
            Some((qualifier.value.clone(), *indices.get(&(&qualifier.value, &name.value))?))
        }
        _ => None,
    };
    outputs.iter().map(column).collect()
}
