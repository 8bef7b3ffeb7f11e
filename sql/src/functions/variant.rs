//! Functions on variants.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field};
use datafusion::common::{ScalarValue, internal_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, GetFieldAccess, ReturnFieldArgs, lit};
use firn_compute::variant::{self, JsonBuilder};
use firn_spec::arrow::{VARIANT_EXTENSION, type_to_arrow, value_field};
use firn_spec::sql::parse_type;
use firn_spec::{PathStep, Type, VariantAccess, VariantPath};

use super::extension_types::restore::list_leaf_fields;
use super::is_text;
use super::udf::{FirnFunction, Invocation, as_call, as_str, create_udf, to_execution_error};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Variant {
    ParseJson { lenient: bool },
    ToJson,
    From,
    Get { lenient: bool },
    TypeOf,
    IsNull,
}

impl Variant {
    pub(super) const ALL: [Self; 8] = [
        Self::ParseJson { lenient: false },
        Self::ParseJson { lenient: true },
        Self::ToJson,
        Self::From,
        Self::Get { lenient: false },
        Self::Get { lenient: true },
        Self::TypeOf,
        Self::IsNull,
    ];
}

/// Also matches by storage type, since `CASE`, `coalesce` and list functions drop the extension name.
pub(crate) fn is_variant(field: &Field) -> bool {
    field.extension_type_name() == Some(VARIANT_EXTENSION)
        || *field.data_type() == type_to_arrow(&Type::Variant)
}

/// Whether the field is a variant, or has one at any depth.
pub(super) fn contains_variant(field: &Field) -> bool {
    list_leaf_fields(field).into_iter().any(is_variant)
}

/// Plans `variant['key']` as the path `variant:key`.
pub(crate) fn plan_variant_subscript(variant: Expr, subscript: &GetFieldAccess) -> Result<Expr> {
    match subscript {
        GetFieldAccess::NamedStructField { name } if let Some(key) = as_str(Some(name)) => {
            let path = VariantPath(vec![PathStep::Key(key.into())]);
            Ok(create_udf(Variant::Get { lenient: false }).call(vec![variant, lit(path.to_string())]))
        }
        // Engines disagree on whether the first element of a variant is [0] or [1].
        _ => plan_err!(
            "[...] on a variant takes only a key in quotes; write a path, as in v:items[0] or v:[0], or cast the \
             variant to ARRAY<VARIANT> or MAP<STRING, VARIANT>"
        ),
    }
}

/// Casts a variant array to a list of variants.
pub(super) fn cast_to_list(variant: Expr) -> Expr {
    create_udf(Variant::Get { lenient: false }).call(vec![variant, lit("$"), lit("ARRAY<VARIANT>")])
}

/// Returns the variant operand and the accessed path and type, if `expr` calls `variant_get` or `try_variant_get`.
pub(crate) fn as_variant_access(expr: &Expr) -> Option<(&Expr, VariantAccess)> {
    let (Variant::Get { lenient }, [operand, literals @ ..]) = as_call(expr)? else { return None };
    Some((operand, parse_access(literals.iter().map(Expr::as_literal), lenient).ok()??))
}

/// Parses the arguments after the first. Returns `None` unless they are a literal path and an optional literal type.
fn parse_access<'a>(
    literals: impl Iterator<Item = Option<&'a ScalarValue>>,
    lenient: bool,
) -> Result<Option<VariantAccess>> {
    let (path, ty) = match literals.map(as_str).collect::<Option<Vec<_>>>().as_deref() {
        Some([path]) => (path.parse(), Ok(Type::Variant)),
        Some([path, ty]) => (path.parse(), parse_type(ty)),
        _ => return Ok(None),
    };
    Ok(Some(VariantAccess {
        path: path.map_err(to_execution_error)?,
        ty: ty.map_err(to_execution_error)?,
        lenient,
    }))
}

impl FirnFunction for Variant {
    fn usage(self) -> &'static str {
        match self {
            Self::ParseJson { lenient: false } => "parse_json(text)",
            Self::ParseJson { lenient: true } => "try_parse_json(text)",
            Self::ToJson => "to_json(value)",
            Self::From => "to_variant(value)",
            Self::Get { lenient: false } => {
                "variant_get(variant, '$.path'[, 'type']), after parse_json if it is text"
            }
            Self::Get { lenient: true } => {
                "try_variant_get(variant, '$.path'[, 'type']), after parse_json if it is text"
            }
            Self::TypeOf => "variant_typeof(variant)",
            Self::IsNull => "is_variant_null(variant)",
        }
    }

    fn return_field(self, arguments: &ReturnFieldArgs<'_>) -> Result<Option<Field>> {
        let is_variant_or_null = |field: &Field| is_variant(field) || field.data_type().is_null();
        let ty = match (self, arguments.arg_fields) {
            (Self::ParseJson { .. }, [text]) if is_text(text.data_type()) => Type::Variant,
            (Self::From, [_]) => Type::Variant,
            (Self::ToJson, [_]) => Type::String,
            (Self::TypeOf, [value]) if is_variant_or_null(value) => Type::String,
            (Self::IsNull, [value]) if is_variant_or_null(value) => Type::Boolean,
            (Self::Get { lenient }, [value, ..]) if is_variant_or_null(value) => {
                match parse_access(arguments.scalar_arguments.iter().skip(1).copied(), lenient)? {
                    Some(access) => access.ty,
                    None => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(value_field("", &ty)))
    }

    fn invoke(self, call: &Invocation<'_>) -> Result<ArrayRef> {
        let values = call.array(0)?;
        let variants = || {
            if is_variant(&call.fields[0]) {
                Ok(values.clone())
            } else {
                variant::from_arrow(&call.fields[0], &values)
            }
        };
        let kinds = || variant::get_type_names(&variants()?);
        let result = match self {
            Self::ParseJson { lenient: false } => variant::from_json(&values),
            Self::ParseJson { lenient: true } => {
                let mut builder = JsonBuilder::default();
                for text in call.array_as(0, &DataType::Utf8View)?.as_string_view() {
                    if text.is_none_or(|text| builder.push(text).is_err()) {
                        builder.push_null();
                    }
                }
                Ok(builder.finish())
            }
            Self::From => variants(),
            Self::ToJson => {
                variants().and_then(|variants| variant::to_json(&variants)).map(|texts| Arc::new(texts) as _)
            }
            Self::TypeOf => kinds().map(|kinds| Arc::new(kinds) as _),
            Self::IsNull => kinds().map(|kinds| {
                Arc::new(
                    kinds
                        .iter()
                        .map(|kind| Some(kind == Some("null")))
                        .collect::<arrow::array::BooleanArray>(),
                ) as _
            }),
            Self::Get { lenient } => {
                let access =
                    parse_access((1..call.fields.len()).map(|index| call.scalar_argument(index)), lenient)?;
                variant::get(
                    &values,
                    &access.ok_or_else(|| internal_datafusion_err!("the path is not a constant"))?,
                )
            }
        };
        result.map_err(to_execution_error)
    }
}
