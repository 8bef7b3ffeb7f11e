//! DataFusion pairs the fields of two structs by position to find their common type, but moves their values by
//! name. So a field whose name the other struct lacks would turn into null.

use arrow::datatypes::{DataType, Fields};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, LogicalPlan, TryCast};
use firn_spec::quote_name;

/// Rejects a coerced plan in which a cast would drop a field, at any depth.
pub(crate) fn reject_lossy_casts(plan: &LogicalPlan) -> Result<()> {
    let checked = plan.apply_with_subqueries(|plan| {
        let schema = merge_schema(&plan.inputs());
        plan.apply_expressions(|expr| {
            expr.apply(|expr| check_node(expr, &schema).map(|()| TreeNodeRecursion::Continue))
        })
    });
    checked.map(drop)
}

fn check_node(expr: &Expr, schema: &DFSchema) -> Result<()> {
    match expr {
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })
            if field.data_type().is_nested() =>
        {
            keeps_fields(&expr.get_type(schema)?, field.data_type())
        }
        // These cast their default themselves, as they run.
        Expr::WindowFunction(call) => match (call.fun.name(), call.params.args.as_slice()) {
            ("lag" | "lead", [value, _, default]) => {
                keeps_fields(&default.get_type(schema)?, &value.get_type(schema)?)
            }
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

fn keeps_fields(from: &DataType, to: &DataType) -> Result<()> {
    let (DataType::Struct(sources), DataType::Struct(targets)) = (from, to) else {
        return contents(from)
            .into_iter()
            .zip(contents(to))
            .try_for_each(|(from, to)| keeps_fields(from, to));
    };
    sources.iter().try_for_each(|source| match targets.find(source.name()) {
        Some((_, target)) => keeps_fields(source.data_type(), target.data_type()),
        None => plan_err!(
            "struct field {} would be lost, since fields are matched by name; give both structs the same names, \
             as in {{'name': value, ...}}. One has ({}) and the other ({})",
            quote_name(source.name()),
            names(sources),
            names(targets)
        ),
    })
}

/// The type of a list's elements, or those of a map's keys and values.
fn contents(container: &DataType) -> Vec<&DataType> {
    match container {
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::ListView(element)
        | DataType::LargeListView(element)
        | DataType::FixedSizeList(element, _) => vec![element.data_type()],
        DataType::Map(entry, _) if let DataType::Struct(pair) = entry.data_type() => {
            pair.iter().map(|part| part.data_type()).collect()
        }
        _ => Vec::new(),
    }
}

fn names(fields: &Fields) -> String {
    fields.iter().map(|field| quote_name(field.name()).to_string()).collect::<Vec<_>>().join(", ")
}
