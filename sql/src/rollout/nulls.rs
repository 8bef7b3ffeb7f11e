//! Determines whether a statement may write null to a nested field that becomes required.

use arrow::datatypes::{DataType, Field as ArrowField};
use datafusion::logical_expr::{Distinct, Expr, ExprSchemable, LogicalPlan};
use firn_spec::{Field, FieldId, find_by_name};

/// One level of the path from a column to a nested field.
#[derive(Clone, Copy)]
struct PathSegment<'a> {
    old: &'a Field,
    new: &'a Field,
    position: usize,
}

/// Returns the nested fields that become required, and that column `column` of `plan` may leave null.
pub(super) fn find_nested_null_violations(
    plan: &LogicalPlan,
    column: usize,
    old: &Field,
    new: &Field,
) -> Vec<FieldId> {
    let violating =
        find_newly_required(old, new).into_iter().filter(|path| is_nullable_in_column(plan, column, path));
    violating.filter_map(|path| path.last().map(|segment| segment.new.id)).collect()
}

fn find_newly_required<'a>(old: &'a Field, new: &'a Field) -> Vec<Vec<PathSegment<'a>>> {
    let mut paths = Vec::new();
    for (position, new) in new.ty.children().iter().enumerate() {
        let Some(old) = old.ty.children().iter().find(|old| old.id == new.id) else { continue };
        let segment = PathSegment { old, new, position };
        paths.extend((new.required && !old.required).then(|| vec![segment]));
        paths.extend(find_newly_required(old, new).into_iter().map(|rest| [vec![segment], rest].concat()));
    }
    paths
}

/// DataFusion reports every member of a constructed struct or list as nullable, so this finds the constructor.
fn is_nullable_in_column(plan: &LogicalPlan, column: usize, path: &[PathSegment<'_>]) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => {
            is_nullable_in_expr(&projection.expr[column], &projection.input, path)
        }
        LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Union(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Distinct(Distinct::All(_)) => {
            plan.inputs().into_iter().any(|input| is_nullable_in_column(input, column, path))
        }
        _ => is_nullable_in_field(plan.schema().field(column), path),
    }
}

fn is_nullable_in_expr(expr: &Expr, input: &LogicalPlan, path: &[PathSegment<'_>]) -> bool {
    match (expr, path) {
        (Expr::Alias(alias), _) => is_nullable_in_expr(&alias.expr, input, path),
        (Expr::Column(column), _) if let Some(index) = input.schema().maybe_index_of_column(column) => {
            is_nullable_in_column(input, index, path)
        }
        (Expr::ScalarFunction(call), [segment, rest @ ..]) if call.name() == "named_struct" => {
            let is_named = |name: &Expr| {
                name.as_literal()
                    .and_then(|name| name.try_as_str()?)
                    .is_some_and(|name| segment.is_named(name))
            };
            let value = call.args.chunks(2).find(|pair| is_named(&pair[0])).and_then(|pair| pair.get(1));
            value.map_or(is_null_if_omitted(path), |value| is_nullable_in_expr(value, input, rest))
        }
        (Expr::ScalarFunction(call), [segment, rest @ ..]) if call.name() == "struct" => {
            call.args.get(segment.position).is_none_or(|value| is_nullable_in_expr(value, input, rest))
        }
        (Expr::ScalarFunction(call), [_, rest @ ..]) if call.name() == "make_array" => {
            call.args.iter().any(|value| is_nullable_in_expr(value, input, rest))
        }
        _ => expr
            .to_field(input.schema().as_ref())
            .ok()
            .is_none_or(|(_, field)| is_nullable_in_field(&field, path)),
    }
}

fn is_nullable_in_field(field: &ArrowField, path: &[PathSegment<'_>]) -> bool {
    let [segment, rest @ ..] = path else { return field.is_nullable() };
    match field.data_type() {
        DataType::Null => false,
        DataType::Struct(members) => {
            let member = members.iter().find(|member| segment.is_named(member.name()));
            member.map_or(is_null_if_omitted(path), |member| is_nullable_in_field(member, rest))
        }
        DataType::List(element) | DataType::LargeList(element) => is_nullable_in_field(element, rest),
        DataType::Map(entry, _) if let DataType::Struct(pair) = entry.data_type() => {
            pair.get(segment.position).is_none_or(|member| is_nullable_in_field(member, rest))
        }
        _ => true,
    }
}

/// An omitted struct is null as a whole, which its required fields allow.
fn is_null_if_omitted(path: &[PathSegment<'_>]) -> bool {
    matches!(path, [segment] if segment.new.write_default.is_none())
}

impl PathSegment<'_> {
    /// The old name may remain as an alias, and the members of a `ROW(...)` are named by position.
    fn is_named(&self, name: &str) -> bool {
        !matches!(find_by_name(&[self.new, self.old], name, |field| &field.name), Ok(None))
            || name == format!("c{}", self.position)
    }
}
