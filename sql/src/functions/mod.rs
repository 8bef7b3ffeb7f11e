//! SQL functions on variants, geometries and geographies, built on the kernels of `firn_compute`.

mod array_null_semantics;
mod extension_types;
mod reject_variant_comparison;
mod spatial;
mod spatial_predicate;
mod udf;
mod variant;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::{Expr, lit};
use datafusion::prelude::SessionContext;
use firn_compute::geo::GeoType;
use firn_spec::Type;
use firn_spec::sql::type_to_sql;

pub(crate) use self::array_null_semantics::null_if_list_has_null;
pub(crate) use self::extension_types::nested::preserve_member_types;
pub(crate) use self::extension_types::propagate::{
    coerce_uuid_literals, passes_values_through, propagate_extension_types, with_type_of,
};
pub(crate) use self::extension_types::restore::{describe_type, relabel_array, restore_variant_columns};
use self::spatial::SpatialFunction;
pub(crate) use self::spatial_predicate::as_spatial_predicate;
use self::udf::{as_call, create_udf};
use self::variant::Variant;
pub(crate) use self::variant::{as_variant_access, is_variant, plan_variant_subscript};

pub(crate) fn register_functions(context: &SessionContext) {
    let variants = Variant::ALL.into_iter().map(create_udf);
    variants
        .chain(SpatialFunction::ALL.into_iter().map(create_udf))
        .for_each(|function| context.register_udf(function));
    context.add_analyzer_rule(Arc::new(reject_variant_comparison::RejectVariantComparison));
    context.add_analyzer_rule(Arc::new(extension_types::propagate::GeoUnionCheck));
    // Registering an expression planner cannot fail.
    let _ = context
        .state_ref()
        .write()
        .register_expr_planner(Arc::new(reject_variant_comparison::RejectVariantComparison));
}

/// Returns the call that casts `operand`, if the source or target type is a variant, geometry or geography.
pub(crate) fn plan_extension_cast(
    operand: Expr,
    from: &Field,
    to: &Type,
    lenient: bool,
) -> Option<Result<Expr>> {
    let name = || lit(type_to_sql(to));
    Some(Ok(match (to, GeoType::of(from)) {
        (Type::Variant, _) if is_variant(from) => operand,
        (_, _) if is_variant(from) => {
            create_udf(Variant::Get { lenient }).call(vec![operand, lit("$"), name()])
        }
        (Type::Variant, _) => create_udf(Variant::From).call(vec![operand]),
        (Type::Geometry(_) | Type::Geography(..), _) => {
            create_udf(SpatialFunction::Cast { lenient }).call(vec![operand, name()])
        }
        (Type::String, Some(_)) => create_udf(SpatialFunction::AsText).call(vec![operand]),
        (Type::Binary, Some(_)) => create_udf(SpatialFunction::AsBinary).call(vec![operand]),
        (_, Some(_)) => {
            return Some(plan_err!(
                "a geometry or geography can be cast only to STRING or BINARY, not to {}",
                type_to_sql(to)
            ));
        }
        (_, None) => return None,
    }))
}

/// Whether `expr` calls a variant or spatial function that fails on some values of its arguments.
pub(crate) fn is_fallible_call(expr: &Expr) -> bool {
    as_variant_access(expr).is_some_and(|(_, access)| access.can_fail())
        || matches!(as_call(expr), Some((Variant::ParseJson { lenient: false }, _)))
        || as_call::<SpatialFunction>(expr)
            .is_some_and(|(function, _)| function != SpatialFunction::Cast { lenient: true })
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        other => other.is_string() || other.is_null(),
    }
}
