//! Conversions between DataFusion's scalars and operators and Iceberg's literals and operators.

use arrow::datatypes::{DataType, Field as ArrowField};
use arrow::util::display::array_value_to_string;
use datafusion::common::ScalarValue;
use datafusion::common::metadata::FieldMetadata;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Operator};
use firn_spec::arrow::{type_from_arrow, type_to_arrow, value_field};
use firn_spec::{Literal, Op, Type, Value};

use crate::error::external;
use crate::nan::canonicalize_nan;

const OPERATORS: [(Op, Operator); 6] = [
    (Op::Eq, Operator::Eq),
    (Op::NotEq, Operator::NotEq),
    (Op::Lt, Operator::Lt),
    (Op::LtEq, Operator::LtEq),
    (Op::Gt, Operator::Gt),
    (Op::GtEq, Operator::GtEq),
];

pub(crate) fn to_datafusion_operator(op: Op) -> Operator {
    OPERATORS[op as usize].1
}

pub(crate) fn to_iceberg_operator(operator: Operator) -> Option<Op> {
    OPERATORS.into_iter().find(|(_, other)| *other == operator).map(|(op, _)| op)
}

/// Whether `operator` is one of the six comparisons, or `IS [NOT] DISTINCT FROM`.
pub(crate) fn is_comparison(operator: Operator) -> bool {
    to_iceberg_operator(operator).is_some()
        || matches!(operator, Operator::IsDistinctFrom | Operator::IsNotDistinctFrom)
}

/// Returns a literal expression of type `ty`, which is null if `value` is `None`.
pub(crate) fn to_literal_expr(value: Option<&Value>, ty: &Type) -> Result<Expr> {
    let array = firn_compute::constant_array(value, ty, 1).map_err(external)?;
    let field = value_field("", ty);
    let metadata = (!field.metadata().is_empty()).then(|| FieldMetadata::new_from_field(&field));
    Ok(Expr::Literal(ScalarValue::try_from_array(&canonicalize_nan(&array), 0)?, metadata))
}

/// Formats `scalar` without loss of precision.
pub(crate) fn format_scalar(scalar: &ScalarValue) -> Option<String> {
    array_value_to_string(&scalar.to_array().ok()?, 0).ok()
}

/// Converts `scalar` to a filter literal. Returns `None` if its type has no Iceberg equivalent.
pub(crate) fn to_filter_literal(scalar: &ScalarValue, field: &ArrowField) -> Option<Literal> {
    let data_type = scalar.data_type();
    match scalar {
        _ if scalar.is_null() => Some(Literal::Null),
        ScalarValue::Boolean(value) => value.map(Literal::Boolean),
        ScalarValue::Int64(value) => value.map(Literal::from),
        _ if data_type.is_integer() || data_type.is_decimal() => format_scalar(scalar).map(Literal::Number),
        _ if let Some(text) = scalar.try_as_str() => text.map(Literal::from),
        _ if matches!(data_type, DataType::Time64(arrow::datatypes::TimeUnit::Nanosecond)) => {
            format_scalar(scalar).map(Literal::String)
        }
        _ => {
            let ty =
                type_from_arrow(&field.clone().with_data_type(data_type)).ok().filter(Type::is_ordered)?;
            let array = scalar.cast_to(&type_to_arrow(&ty)).ok()?.to_array().ok()?;
            Some(Literal::Typed(firn_compute::value_at(&array, 0)?, ty))
        }
    }
}
