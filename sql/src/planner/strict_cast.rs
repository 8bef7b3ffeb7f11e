//! The casts that Arrow would get wrong, implemented with the writer's lossless conversion.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::datatypes::{DataType, Field as ArrowField, FieldRef};
use arrow::error::ArrowError;
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use firn_spec::arrow::{type_to_arrow, value_field};
use firn_spec::sql::type_to_sql;
use firn_spec::{ColumnPath, Field, Type};
use firn_writer::conform::{ConformError, convert};

use crate::error::external;
use crate::functions::relabel_array;

#[derive(Debug)]
pub(crate) struct StrictCast {
    name: String,
    to: Field,
    lenient: bool,
    signature: Signature,
}

impl StrictCast {
    pub(crate) fn call(operand: Expr, to: &Type, lenient: bool) -> Expr {
        let name = format!("{}cast_as_{}", if lenient { "try_" } else { "" }, type_to_sql(to));
        let to = Field::optional(0, "CAST", to.clone());
        let signature = Signature::any(1, Volatility::Immutable);
        ScalarUDF::from(Self { name, to, lenient, signature }).call(vec![operand])
    }
}

impl PartialEq for StrictCast {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for StrictCast {}

impl std::hash::Hash for StrictCast {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for StrictCast {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(type_to_arrow(&self.to.ty))
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::new(value_field(&self.name, &self.to.ty)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let array = call.args[0].to_array(call.number_rows)?;
        let (array, field) = name_by_position(&array, &call.arg_fields[0], &self.to.ty)?;
        let converted = match convert(&array, &field, &self.to) {
            Err(error) if self.lenient && error.row().is_some() => {
                let null = new_null_array(&type_to_arrow(&self.to.ty), 1);
                let convert_row =
                    |row| convert(&array.slice(row, 1), &field, &self.to).unwrap_or_else(|_| null.clone());
                let rows: Vec<_> = (0..array.len()).map(convert_row).collect();
                arrow::compute::concat(&rows.iter().map(AsRef::as_ref).collect::<Vec<_>>())?
            }
            Err(ConformError::Name(firn_spec::Error::UnknownColumn { path, .. })) => {
                return exec_err!(
                    "CAST matches a struct's fields by name, and the new type has no field {}; to rename \
                     fields, write {{'name': value, ...}}",
                    ColumnPath::new(path.parts().iter().skip(1))
                );
            }
            converted => converted.map_err(|error| external(crate::Error::from_conform_error(&error)))?,
        };
        Ok(ColumnarValue::Array(converted))
    }
}

/// Renames the fields of each `ROW(...)` in a value, which DataFusion calls `c0`, `c1` and so on, to the names at the
/// same positions in `to`.
pub(crate) fn name_by_position(
    array: &ArrayRef,
    field: &ArrowField,
    to: &Type,
) -> Result<(ArrayRef, ArrowField), ArrowError> {
    let renamed = rename_row_fields(array.data_type(), to);
    Ok((relabel_array(array, &renamed)?, field.clone().with_data_type(renamed)))
}

fn rename_row_fields(from: &DataType, to: &Type) -> DataType {
    let rename_child = |field: &FieldRef, to: &Type| {
        field.as_ref().clone().with_data_type(rename_row_fields(field.data_type(), to))
    };
    match (from, to) {
        (DataType::Struct(fields), Type::Struct(targets)) => {
            let is_row = fields.len() == targets.len()
                && fields.iter().enumerate().all(|(index, field)| *field.name() == format!("c{index}"))
                && !targets.iter().any(|target| target.name == "c0");
            let field = |(index, field): (usize, &FieldRef)| match firn_spec::find_by_name(
                targets,
                field.name(),
                |target| &target.name,
            ) {
                _ if is_row => rename_child(field, &targets[index].ty).with_name(&targets[index].name),
                Ok(Some(target)) => rename_child(field, &target.ty),
                _ => field.as_ref().clone(),
            };
            DataType::Struct(fields.iter().enumerate().map(field).collect())
        }
        (DataType::List(element), Type::List(target)) => {
            DataType::List(Arc::new(rename_child(element, &target.ty)))
        }
        (DataType::Map(entries, sorted), Type::Map(pair))
            if let DataType::Struct(parts) = entries.data_type() =>
        {
            let parts =
                parts.iter().zip(pair.iter()).map(|(part, target)| rename_child(part, &target.ty)).collect();
            DataType::Map(Arc::new(entries.as_ref().clone().with_data_type(DataType::Struct(parts))), *sorted)
        }
        _ => from.clone(),
    }
}
