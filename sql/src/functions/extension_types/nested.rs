//! Preserves the extension type of a geometry, geography or UUID inside a constructed list or struct. DataFusion
//! builds the child fields without metadata, which would leave untyped binary values.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, ScalarUDF};
use firn_spec::arrow::{UUID_EXTENSION, WKB_EXTENSION};

use super::propagate::{find_common_geo_type, list_geo_types};

/// Returns the call cast to its correct type, if it constructs a list or struct that would lose an extension type.
pub(crate) fn preserve_member_types(
    function: &ScalarUDF,
    arguments: &[Expr],
    schema: &DFSchema,
) -> Result<Option<Expr>> {
    let members: Vec<&Expr> = match function.name() {
        "make_array" | "struct" => arguments.iter().collect(),
        "named_struct" => arguments.iter().skip(1).step_by(2).collect(),
        _ => return Ok(None),
    };
    let has_extension_type =
        |field: &FieldRef| matches!(field.extension_type_name(), Some(WKB_EXTENSION | UUID_EXTENSION));
    let get_extension_field =
        |member: &&Expr| member.to_field(schema).ok().map(|(_, field)| field).filter(has_extension_type);
    let source: Vec<_> = members.iter().map(get_extension_field).collect();
    let Some(first) = source.iter().flatten().next() else { return Ok(None) };
    let copy_extension_type = |member: &Field, source: &Field| {
        let extension = source.metadata().iter().filter(|(key, _)| key.starts_with("ARROW:extension:"));
        let metadata: std::collections::HashMap<_, _> =
            extension.map(|(key, value)| (key.clone(), value.clone())).collect();
        Arc::new(Field::new(member.name(), source.data_type().clone(), true).with_metadata(metadata))
    };
    let call = function.call(arguments.to_vec());
    let typed = match call.get_type(schema)? {
        DataType::List(element) if element.data_type() == first.data_type() => {
            let common_type = find_common_geo_type(list_geo_types(members, schema))?.map(|ty| ty.field(""));
            DataType::List(copy_extension_type(&element, common_type.as_ref().unwrap_or(first)))
        }
        DataType::Struct(fields) => {
            let typed = |(field, source): (&FieldRef, &Option<FieldRef>)| {
                source.as_ref().map_or_else(|| field.clone(), |source| copy_extension_type(field, source))
            };
            DataType::Struct(fields.iter().zip(&source).map(typed).collect())
        }
        _ => return Ok(None),
    };
    Ok(Some(Expr::Cast(Cast::new(Box::new(call), typed))))
}
