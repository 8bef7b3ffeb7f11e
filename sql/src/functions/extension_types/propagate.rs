//! Propagates the extension type of a UUID, geometry, geography or variant through expressions that only select or
//! move values. The type is stored in field metadata, which DataFusion drops there or takes from the first operand.

use arrow::datatypes::{DataType, Field};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr::Alias;
use datafusion::logical_expr::{Case, Cast, Expr, ExprSchemable, LogicalPlan, lit};
use datafusion::optimizer::AnalyzerRule;
use firn_compute::geo::GeoType;
use firn_spec::arrow::{UUID_EXTENSION, WKB_EXTENSION};
use firn_spec::sql::type_to_sql;
use firn_spec::{Type, Value};

use super::restore::{list_leaf_fields, with_extension_type};
use crate::functions::spatial::SpatialFunction;
use crate::functions::udf::{create_udf, to_execution_error};
use crate::functions::variant::{Variant, cast_to_list, is_variant};

const SELECTING_FUNCTIONS: [&str; 8] =
    ["coalesce", "nvl", "ifnull", "nvl2", "nullif", "greatest", "least", "nth_value"];

/// Whether every binary value in the result of `function` is an unchanged value from its arguments.
pub(crate) fn passes_values_through(function: &str) -> bool {
    let prefixes = ["array", "list_", "map", "make_map", "flatten", "unnest"];
    SELECTING_FUNCTIONS.contains(&function) || prefixes.iter().any(|prefix| function.starts_with(prefix))
}

fn is_uuid(field: &Field) -> bool {
    field.extension_type_name() == Some(UUID_EXTENSION)
}

/// Wraps `expr`, which yields values of `field`, so that it has the extension type of `field`, if any.
pub(crate) fn with_type_of(expr: Expr, field: &Field) -> Expr {
    match GeoType::of(field) {
        Some(GeoType::Known(ty)) => {
            create_udf(SpatialFunction::Cast { lenient: false }).call(vec![expr, lit(type_to_sql(&ty))])
        }
        Some(GeoType::AnyGeography) => create_udf(SpatialFunction::GeogFromWkb).call(vec![expr]),
        Some(GeoType::Any) => create_udf(SpatialFunction::GeomFromWkb).call(vec![expr]),
        _ if is_variant(field) => create_udf(Variant::From).call(vec![expr]),
        _ if is_uuid(field) => with_extension_type(expr, field),
        _ => expr,
    }
}

/// Restores the operands' extension types on the result of a `CASE`, or of a call that satisfies
/// [`passes_values_through`].
pub(crate) fn propagate_extension_types(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    if let Expr::Case(Case { when_then_expr, else_expr, .. }) = &mut expr {
        let results = when_then_expr.iter_mut().map(|(_, then)| then).chain(else_expr);
        coerce_uuid_literals(SELECTING_FUNCTIONS[0], results.map(|result| &mut **result).collect(), schema)?;
    }
    if let Expr::Unnest(unnest) = &mut expr
        && unnest.expr.to_field(schema).is_ok_and(|(_, field)| is_variant(&field))
    {
        *unnest.expr = cast_to_list(std::mem::take(&mut unnest.expr));
    }
    let sources =
        list_value_sources(&expr).into_iter().filter_map(|source| Some(source.to_field(schema).ok()?.1));
    let sources: Vec<_> = sources.collect();
    let source_leaves: Vec<_> = sources.iter().flat_map(|source| list_leaf_fields(source)).collect();
    if source_leaves.iter().all(|leaf| leaf.extension_type_name().is_none() && !is_variant(leaf)) {
        return Ok(expr);
    }
    let Ok((_, result)) = expr.to_field(schema) else { return Ok(expr) };
    if is_variant(&result) {
        return Ok(if matches!(expr, Expr::Unnest(_)) { expr } else { with_type_of(expr, &result) });
    }
    // Some expressions report metadata that optimization later removes.
    let result = Field::new("", result.data_type().clone(), true);
    let is_bytes = |leaf: &&Field| leaf.extension_type_name().is_none() && leaf.data_type().is_binary();
    let find_geo_type = || find_common_geo_type(source_leaves.iter().filter_map(|leaf| GeoType::of(leaf)));
    if result.data_type().is_binary()
        && sources.iter().any(|source| source.extension_type_name() == Some(WKB_EXTENSION))
        && let Some(geo_type) = find_geo_type()?
    {
        return Ok(with_type_of(expr, &geo_type.field("")));
    }
    // If an operand is untyped binary too, the type of the result is ambiguous and is not restored.
    let lost_extension_type = |data_type: &DataType| {
        let is_untyped = |leaf: &&Field| is_bytes(leaf) && is_fixed(leaf.data_type()) == is_fixed(data_type);
        list_leaf_fields(&result).iter().any(|leaf| is_bytes(leaf) && leaf.data_type() == data_type)
            && !source_leaves.iter().any(is_untyped)
    };
    if let Some(uuid) =
        source_leaves.iter().find(|leaf| is_uuid(leaf) && lost_extension_type(leaf.data_type()))
    {
        expr = with_extension_type(expr, uuid);
    }
    if lost_extension_type(&DataType::BinaryView)
        && let Some(geo_type) = find_geo_type()?
    {
        expr = with_extension_type(expr, &geo_type.field(""));
    }
    Ok(expr)
}

fn is_fixed(data_type: &DataType) -> bool {
    matches!(data_type, DataType::FixedSizeBinary(_))
}

/// The operands whose values may end up in the result.
fn list_value_sources(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Case(case) => {
            case.when_then_expr.iter().map(|(_, then)| &**then).chain(case.else_expr.as_deref()).collect()
        }
        Expr::ScalarFunction(call) => call.args.iter().collect(),
        Expr::AggregateFunction(call) => call.params.args.iter().collect(),
        Expr::WindowFunction(call) => call.params.args.iter().collect(),
        Expr::HigherOrderFunction(call) => match call.args.as_slice() {
            [_, Expr::Lambda(each)] if call.name() == "array_transform" => vec![&each.body],
            operands => operands.iter().take(1).collect(),
        },
        Expr::Unnest(unnest) => vec![&unnest.expr],
        _ => Vec::new(),
    }
}

/// Converts the string literals among `operands` to UUIDs, if `function` combines them with UUID values.
pub(crate) fn coerce_uuid_literals(
    function: &str,
    mut operands: Vec<&mut Expr>,
    schema: &DFSchema,
) -> Result<()> {
    let uuid = |operand: &Expr| Value::parse(operand.as_literal()?.try_as_str()??, &Type::Uuid).ok();
    let contains_uuids = |operand: &&mut Expr| {
        operand
            .to_field(schema)
            .is_ok_and(|(_, field)| matches!(list_leaf_fields(&field)[..], [only] if is_uuid(only)))
    };
    let combines_values =
        passes_values_through(function) && !function.contains("map") || function == "contains";
    if combines_values
        && operands.iter().any(|operand| uuid(operand).is_some())
        && operands.iter().any(contains_uuids)
    {
        for operand in &mut operands {
            if let Some(value) = uuid(operand) {
                **operand = crate::scalar::to_literal_expr(Some(&value), &Type::Uuid)?;
            }
        }
    }
    Ok(())
}

/// Rejects a union whose inputs have different geometry or geography types.
#[derive(Debug)]
pub(crate) struct GeoUnionCheck;

impl AnalyzerRule for GeoUnionCheck {
    fn name(&self) -> &str {
        "geo_union_check"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.apply_with_subqueries(|node| check_node(node).map(|()| TreeNodeRecursion::Continue))?;
        Ok(plan)
    }
}

fn check_node(node: &LogicalPlan) -> Result<()> {
    let LogicalPlan::Union(union) = node else { return Ok(()) };
    union.schema.fields().iter().enumerate().try_for_each(|(index, result)| {
        let sides = union.inputs.iter().filter_map(|input| find_uncoerced_type(input, index));
        check_result(find_common_geo_type(sides)?, result)
    })
}

/// Returns the type of column `index` of a union's input, before DataFusion's cast to the union's type.
fn find_uncoerced_type(input: &LogicalPlan, index: usize) -> Option<GeoType> {
    let LogicalPlan::Projection(projection) = input else {
        return GeoType::of(input.schema().fields().get(index)?);
    };
    let mut expr = projection.expr.get(index)?;
    while let Expr::Alias(Alias { expr: inner, .. }) | Expr::Cast(Cast { expr: inner, .. }) = expr {
        expr = inner;
    }
    match expr {
        Expr::Column(column) => {
            find_uncoerced_type(&projection.input, projection.input.schema().maybe_index_of_column(column)?)
        }
        _ => list_geo_types([expr], projection.input.schema()).pop(),
    }
}

fn check_result(common_type: Option<GeoType>, result: &Field) -> Result<()> {
    match common_type.zip(GeoType::of(result)) {
        Some((common_type, result_type)) if common_type.or_default() != result_type.or_default() => {
            plan_err!(
                "these geometries or geographies differ in type; cast each to {}",
                type_to_sql(&common_type.or_default())
            )
        }
        _ => Ok(()),
    }
}

pub(super) fn list_geo_types<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    schema: &DFSchema,
) -> Vec<GeoType> {
    exprs.into_iter().filter_map(|expr| GeoType::of(&expr.to_field(schema).ok()?.1)).collect()
}

/// Returns the most specific of `types`. Fails if they are incompatible.
pub(super) fn find_common_geo_type(types: impl IntoIterator<Item = GeoType>) -> Result<Option<GeoType>> {
    types.into_iter().try_fold(None, |accumulated: Option<GeoType>, next| {
        Ok(Some(match accumulated {
            Some(accumulated) if accumulated != next => {
                GeoType::Known(accumulated.common(&next).map_err(to_execution_error)?)
            }
            _ => next,
        }))
    })
}
