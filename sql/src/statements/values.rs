//! Converts literal values for known target fields, as in `INSERT ... VALUES`.
//!
//! Each literal is converted directly to its field's type, at any depth, so it is never rounded and needs no plan.
//! Only the remaining expressions, such as `now()`, are evaluated by DataFusion.

use arrow::array::{ArrayRef, RecordBatch};
use firn_spec::{Field, Literal, Type, find_by_name};
use firn_writer::conform::convert;
use sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Spanned};

use super::assign::WriteTarget;
use crate::array_builder::{self, Cell};
use crate::planner::name_by_position;
use crate::statement_context::StatementContext;
use crate::syntax::nodes::{self, as_list_elements};
use crate::{Error, Result};

/// Planning time is quadratic in the length of a select list.
const EXPRESSIONS_PER_QUERY: usize = 64;

/// Builds a batch with one column per entry of `fields`. Each row must have that many values.
pub(super) fn build_batch<'a>(
    context: &StatementContext,
    table: &WriteTarget<'_>,
    fields: &[Field],
    rows: impl Iterator<Item = &'a [Expr]>,
) -> Result<RecordBatch> {
    let mut values = ValuesConverter { context, table, pending: Vec::new() };
    let row = |row: &'a [Expr]| {
        row.iter().zip(fields).map(|(expr, field)| values.convert_value(expr, field)).collect()
    };
    let rows = rows.map(row).collect::<Result<_>>()?;
    Ok(array_builder::build_batch(fields, rows, &values.evaluate_deferred()?)?)
}

/// Whether `expr` consists only of literals, `DEFAULT`, and structs, lists and maps of those.
pub(super) fn is_literal_tree(expr: &Expr) -> bool {
    let all = |exprs: Vec<&Expr>| exprs.into_iter().all(is_literal_tree);
    nodes::as_literal(expr).is_some()
        || nodes::is_word(expr, "DEFAULT")
        || get_struct_members(expr)
            .is_some_and(|members| all(members.into_iter().map(|(_, value)| value).collect()))
        || as_list_elements(expr).or_else(|| get_map_entries(expr)).is_some_and(all)
}

/// Makes `struct(a, b)` fill its target's fields by position, as in `VALUES`, regardless of the names `a` and `b`.
pub(super) fn make_struct_positional(expr: &mut Expr) {
    match expr {
        Expr::Struct { values, fields }
            if fields.is_empty() && !values.iter().any(|v| matches!(v, Expr::Named { .. })) =>
        {
            values.iter_mut().for_each(make_struct_positional);
            *expr = nodes::call("struct", std::mem::take(values));
        }
        Expr::Array(list) => list.elem.iter_mut().for_each(make_struct_positional),
        _ => {}
    }
}

struct ValuesConverter<'a> {
    context: &'a StatementContext,
    table: &'a WriteTarget<'a>,
    pending: Vec<(&'a Expr, &'a Field)>,
}

impl<'a> ValuesConverter<'a> {
    fn convert_value(&mut self, expr: &'a Expr, field: &'a Field) -> Result<Cell> {
        let accepts_literals =
            !matches!(field.ty, Type::Variant) && !field.ty.is_geo() && !field.ty.is_nested();
        let cell = match (nodes::as_literal(expr), &field.ty) {
            (Some(Literal::Null), _) => Cell::Null,
            (Some(Literal::Number(text)), Type::String) => text.into(),
            (Some(Literal::Typed(..) | Literal::Boolean(_)), Type::String) => self.defer(expr, field),
            (Some(Literal::Typed(_, from)), to) if from != *to => self.defer(expr, field),
            (Some(literal), ty) if accepts_literals => Cell::from_value(
                literal.to_value(ty).map_err(|error| self.create_error(expr, field, error))?,
                ty,
            ),
            _ if nodes::is_word(expr, "DEFAULT") => Cell::from_value(field.write_default.clone(), &field.ty),
            (_, Type::Struct(children)) if let Some(members) = get_struct_members(expr) => {
                Cell::Nested(self.convert_struct(expr, field, children, members)?)
            }
            (_, Type::List(element)) if let Some(items) = as_list_elements(expr) => Cell::Nested(
                items.into_iter().map(|item| self.convert_value(item, element)).collect::<Result<_>>()?,
            ),
            (_, Type::Map(pair)) if let Some(items) = get_map_entries(expr) => {
                let cells = items
                    .into_iter()
                    .zip(pair.iter().cycle())
                    .map(|(item, part)| self.convert_value(item, part));
                let cells = cells.collect::<Result<Vec<_>>>()?;
                if let Some(key) = find_duplicate_key(&cells) {
                    let message = format!("the key {} is given twice", key.to_sql(&pair[0].ty));
                    return Err(self.create_error(expr, field, message));
                }
                Cell::Nested(cells)
            }
            _ => self.defer(expr, field),
        };
        self.check_not_null(cell, expr, field)
    }

    fn check_not_null(&self, cell: Cell, expr: &Expr, field: &Field) -> Result<Cell> {
        match cell {
            Cell::Null if field.required => {
                Err(self.create_error(expr, field, "it is NOT NULL, so it needs a value"))
            }
            cell => Ok(cell),
        }
    }

    fn convert_struct(
        &mut self,
        struct_expr: &Expr,
        parent: &Field,
        children: &'a [Field],
        members: Vec<(Option<Ident>, &'a Expr)>,
    ) -> Result<Vec<Cell>> {
        let named = members.iter().filter(|(name, _)| name.is_some()).count();
        if named == 0 && members.len() == children.len() {
            return members
                .into_iter()
                .zip(children)
                .map(|((_, value), child)| self.convert_value(value, child))
                .collect();
        }
        if named < members.len() {
            let message = format!("give all its {} fields in order, or name each one given", children.len());
            return Err(self.create_error(struct_expr, parent, message));
        }
        let mut cells = vec![None; children.len()];
        for (name, value) in members.into_iter().filter_map(|(name, value)| Some((name?, value))) {
            let id = match find_by_name(children, &name.value, |child| &child.name) {
                Ok(Some(child)) if self.context.substitutes.is_empty() => child.id,
                _ => self.table.resolve_field(Some(parent), &name)?.id,
            };
            for (child, cell) in children.iter().zip(&mut cells).filter(|(child, _)| child.id == id) {
                if cell.replace(self.convert_value(value, child)?).is_some() {
                    return Err(self.create_error(value, child, "it is given twice"));
                }
            }
        }
        let or_default = |(cell, child): (Option<Cell>, &Field)| {
            self.check_not_null(
                cell.unwrap_or_else(|| Cell::from_value(child.write_default.clone(), &child.ty)),
                struct_expr,
                child,
            )
        };
        cells.into_iter().zip(children).map(or_default).collect()
    }

    fn defer(&mut self, expr: &'a Expr, field: &'a Field) -> Cell {
        self.pending.push((expr, field));
        Cell::Computed(self.pending.len() - 1)
    }

    fn evaluate_deferred(&self) -> Result<Vec<ArrayRef>> {
        let mut arrays = Vec::with_capacity(self.pending.len());
        for chunk in self.pending.chunks(EXPRESSIONS_PER_QUERY) {
            let is_string_literal = |expr: &Expr| matches!(nodes::as_literal(expr), Some(Literal::String(_)));
            let exprs =
                chunk.iter().filter(|(expr, _)| !is_string_literal(expr)).map(|(expr, _)| (*expr).clone());
            let exprs: Vec<_> = exprs.collect();
            let mut computed =
                if exprs.is_empty() { vec![] } else { self.context.evaluate(exprs.into_iter())? }.into_iter();
            for (expr, field) in chunk {
                let (array, from) = match nodes::as_literal(expr) {
                    Some(Literal::String(text)) => {
                        let array = array_builder::build_array(vec![text.into()], &Type::String, &[])?;
                        (array, firn_spec::arrow::value_field("", &Type::String).into())
                    }
                    _ => computed.next().ok_or_else(|| {
                        Error::Internal("the plan has fewer computed values than expected".into())
                    })?,
                };
                let (array, from) = name_by_position(&array, &from, &field.ty)?;
                let to_error = |error| self.create_error(expr, field, Error::from_conform_error(&error));
                arrays.push(convert(&array, &from, field).map_err(to_error)?);
            }
        }
        Ok(arrays)
    }

    fn create_error(&self, expr: &Expr, field: &Field, reason: impl std::fmt::Display) -> Error {
        Error::at(expr.span().start, format!("cannot write {}: {reason}", self.table.path_of(field)))
    }
}

fn find_duplicate_key(keys_and_values: &[Cell]) -> Option<&firn_spec::Value> {
    let mut seen = std::collections::HashSet::new();
    keys_and_values.iter().step_by(2).find_map(|key| match key {
        Cell::Leaf(key) if !seen.insert(key) => Some(key),
        _ => None,
    })
}

/// The fields of `ROW(..)`, `(..)`, `STRUCT(..)`, `{..}`, `named_struct(..)` or `struct_pack(..)`.
fn get_struct_members(expr: &Expr) -> Option<Vec<(Option<Ident>, &Expr)>> {
    fn member(value: &Expr) -> (Option<Ident>, &Expr) {
        if let Expr::Named { expr, name } = value { (Some(name.clone()), expr) } else { (None, value) }
    }
    match expr {
        Expr::Tuple(values) => Some(values.iter().map(member).collect()),
        Expr::Struct { values, fields } if fields.is_empty() => Some(values.iter().map(member).collect()),
        Expr::Dictionary(fields) => Some(fields.iter().map(|f| (Some(f.key.clone()), &*f.value)).collect()),
        Expr::Function(function) if function.name.to_string().eq_ignore_ascii_case("struct_pack") => {
            let FunctionArguments::List(list) = &function.args else { return None };
            let named = list.args.iter().map(|argument| match argument {
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                    Some((Some(name.clone()), value))
                }
                _ => None,
            });
            named.collect()
        }
        _ => match nodes::as_simple_call(expr)? {
            (name, values) if name == "row" || name == "struct" => {
                Some(values.into_iter().map(member).collect())
            }
            (name, pairs) if name == "named_struct" => {
                let named = pairs.chunks(2).map(|pair| match (nodes::as_literal(pair[0])?, pair.get(1)) {
                    (Literal::String(name), Some(value)) => {
                        Some((Some(Ident::with_quote_and_span('\'', pair[0].span(), name)), *value))
                    }
                    _ => None,
                });
                named.collect()
            }
            _ => None,
        },
    }
}

/// Returns the alternating keys and values of `MAP {k: v}`, `map(k, v)` or `MAP(ARRAY[k], ARRAY[v])`.
fn get_map_entries(expr: &Expr) -> Option<Vec<&Expr>> {
    if let Expr::Map(map) = expr {
        return Some(map.entries.iter().flat_map(|entry| [&*entry.key, &*entry.value]).collect());
    }
    let (name, arguments) = nodes::as_simple_call(expr)?;
    match (name.as_str(), arguments.as_slice()) {
        ("map" | "map_from_arrays", [keys, values]) if let Some(keys) = as_list_elements(keys) => {
            let values = as_list_elements(values).filter(|values| values.len() == keys.len())?;
            Some(keys.into_iter().zip(values).flat_map(<[_; 2]>::from).collect())
        }
        // Only type analysis can tell whether two computed arguments are lists, or a key and its value.
        ("map", [key, _]) if nodes::as_literal(key).is_none() => None,
        ("map", _) if arguments.len() % 2 == 0 => Some(arguments),
        _ => None,
    }
}
