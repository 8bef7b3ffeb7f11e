//! Restores the field metadata that distinguishes an extension type from its storage type, at any depth of a value.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, make_array};
use arrow::datatypes::{DataType, Field, FieldRef};
use arrow::error::ArrowError;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, Projection, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility,
};
use firn_spec::Type;
use firn_spec::arrow::{type_from_arrow, value_field};
use firn_spec::sql::type_to_sql;

use crate::functions::variant::is_variant;

/// Wraps `expr` so that each leaf with the storage type of `template`, and no extension type, gets that of
/// `template`.
pub(super) fn with_extension_type(expr: Expr, template: &Field) -> Expr {
    ScalarUDF::from(WithExtensionType::from_template(template)).call(vec![expr])
}

/// Restores the extension type on every variant in the output of `plan`. Many functions keep only the storage type.
pub(crate) fn restore_variant_columns(plan: LogicalPlan) -> Result<LogicalPlan> {
    let lacks_extension_type = |field: &Field| {
        list_leaf_fields(field)
            .into_iter()
            .any(|leaf| leaf.extension_type_name().is_none() && is_variant(leaf))
    };
    if !plan.schema().fields().iter().any(|field| lacks_extension_type(field)) {
        return Ok(plan);
    }
    let variant = value_field("", &Type::Variant);
    let columns = plan.schema().iter().map(|(qualifier, field)| {
        let column = Expr::Column((qualifier, field).into());
        if lacks_extension_type(field) {
            with_extension_type(column, &variant).alias_qualified(qualifier.cloned(), field.name())
        } else {
            column
        }
    });
    let columns = columns.collect();
    Ok(LogicalPlan::Projection(Projection::try_new(columns, Arc::new(plan))?))
}

/// The SQL name of a field's type, or Arrow's name if SQL has none.
pub(crate) fn describe_type(field: &Field) -> String {
    let field = WithExtensionType::from_template(&value_field("", &Type::Variant))
        .apply_to_field(&Arc::new(field.clone()));
    type_from_arrow(&field).map_or_else(|_| field.data_type().to_string(), |ty| type_to_sql(&ty))
}

/// Returns the leaf fields of `field`. A variant counts as a leaf.
pub(crate) fn list_leaf_fields(field: &Field) -> Vec<&Field> {
    match field.data_type() {
        DataType::Struct(members) if !is_variant(field) => {
            members.iter().flat_map(|member| list_leaf_fields(member)).collect()
        }
        DataType::List(member) | DataType::Map(member, _) => list_leaf_fields(member),
        _ => vec![field],
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct WithExtensionType {
    data_type: DataType,
    extension: Vec<(String, String)>,
    signature: Signature,
}

impl WithExtensionType {
    fn from_template(field: &Field) -> Self {
        let extension = field.metadata().iter().filter(|(key, _)| key.starts_with("ARROW:extension:"));
        Self {
            data_type: field.data_type().clone(),
            extension: extension.map(|(key, value)| (key.clone(), value.clone())).collect(),
            signature: Signature::any(1, Volatility::Immutable),
        }
    }

    fn apply_to_field(&self, field: &FieldRef) -> FieldRef {
        let copy = field.as_ref().clone();
        Arc::new(match field.data_type() {
            DataType::Struct(members) if !is_variant(field) => copy.with_data_type(DataType::Struct(
                members.iter().map(|member| self.apply_to_field(member)).collect(),
            )),
            DataType::List(element) => copy.with_data_type(DataType::List(self.apply_to_field(element))),
            DataType::Map(entry, sorted) => {
                copy.with_data_type(DataType::Map(self.apply_to_field(entry), *sorted))
            }
            data_type if *data_type == self.data_type && field.extension_type_name().is_none() => copy
                .with_metadata(self.extension.iter().cloned().collect::<std::collections::HashMap<_, _>>()),
            _ => copy,
        })
    }
}

impl ScalarUDFImpl for WithExtensionType {
    fn name(&self) -> &str {
        "typed"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        Ok(self.apply_to_field(&Arc::new(Field::new("", operands[0].clone(), true))).data_type().clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(self.apply_to_field(&call.arg_fields[0]))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let to = call.return_field.data_type();
        Ok(match &call.args[0] {
            ColumnarValue::Array(array) => relabel_array(array, to)?.into(),
            ColumnarValue::Scalar(value) => {
                ScalarValue::try_from_array(&relabel_array(&value.to_array()?, to)?, 0)?.into()
            }
        })
    }
}

/// Returns `array` with the type `to`, which may differ only in field names and metadata. No data is copied.
pub(crate) fn relabel_array(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    fn relabel(data: ArrayData, to: &DataType) -> Result<ArrayData, ArrowError> {
        let types: Vec<_> = match to {
            _ if data.data_type() == to => return Ok(data),
            DataType::Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
            DataType::List(inner) | DataType::Map(inner, _) => vec![inner.data_type()],
            _ => return Ok(data),
        };
        let children = data.child_data().iter().zip(types).map(|(child, ty)| relabel(child.clone(), ty));
        let children = children.collect::<Result<_, _>>()?;
        data.into_builder().data_type(to.clone()).child_data(children).build()
    }
    if array.data_type() == to { Ok(array.clone()) } else { relabel(array.to_data(), to).map(make_array) }
}
