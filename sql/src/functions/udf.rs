//! Adapts Firn's variant and spatial functions to DataFusion's scalar UDF interface.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{ScalarValue, internal_err, plan_datafusion_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    TypeSignature, Volatility,
};

use super::extension_types::restore::describe_type;

/// A function that checks its argument types itself, since they depend on field metadata that DataFusion's coercion
/// drops.
pub(super) trait FirnFunction: Copy + Debug + Eq + Hash + Send + Sync + 'static {
    /// The call syntax, such as `ST_X(point)`.
    fn usage(self) -> &'static str;

    /// Returns the result field, or `None` if the function does not accept `arguments`.
    fn return_field(self, arguments: &ReturnFieldArgs<'_>) -> Result<Option<Field>>;

    fn invoke(self, call: &Invocation<'_>) -> Result<ArrayRef>;
}

pub(super) fn create_udf<F: FirnFunction>(function: F) -> ScalarUDF {
    let name = function.usage().split('(').next().unwrap_or_default().to_ascii_lowercase();
    let signature =
        Signature::one_of(vec![TypeSignature::VariadicAny, TypeSignature::Nullary], Volatility::Immutable);
    ScalarUDF::new_from_impl(Udf { function, name, signature })
}

/// Returns the function and the arguments, if `expr` is a call of an `F`.
pub(super) fn as_call<F: FirnFunction>(expr: &Expr) -> Option<(F, &[Expr])> {
    let Expr::ScalarFunction(ScalarFunction { func, args }) = expr else { return None };
    let any: &dyn std::any::Any = func.inner().as_ref();
    Some((any.downcast_ref::<Udf<F>>()?.function, args))
}

pub(super) fn as_str(scalar: Option<&ScalarValue>) -> Option<&str> {
    scalar?.try_as_str()?
}

/// Converts a kernel's error, whose message needs no further context.
pub(super) fn to_execution_error(error: impl std::error::Error) -> DataFusionError {
    DataFusionError::Execution(error.to_string())
}

/// The arguments for one batch.
pub(super) struct Invocation<'a> {
    pub(super) fields: &'a [FieldRef],
    pub(super) result: &'a Field,
    values: &'a [ColumnarValue],
    pub(super) rows: usize,
}

impl Invocation<'_> {
    pub(super) fn array(&self, index: usize) -> Result<ArrayRef> {
        self.values[index].to_array(self.rows)
    }

    /// Returns argument `index` cast to `data_type`, which also gives an untyped null that type.
    pub(super) fn array_as(&self, index: usize, data_type: &DataType) -> Result<ArrayRef> {
        self.values[index].cast_to(data_type, None)?.to_array(self.rows)
    }

    pub(super) fn scalar_argument(&self, index: usize) -> Option<&ScalarValue> {
        match self.values.get(index)? {
            ColumnarValue::Scalar(scalar) => Some(scalar),
            ColumnarValue::Array(_) => None,
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Udf<F> {
    function: F,
    name: String,
    signature: Signature,
}

impl<F: FirnFunction> ScalarUDFImpl for Udf<F> {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its arguments' fields", self.name)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs<'_>) -> Result<FieldRef> {
        let field = self.function.return_field(&arguments)?.ok_or_else(|| {
            let argument_types: Vec<_> =
                arguments.arg_fields.iter().map(|field| describe_type(field)).collect();
            let argument_types = argument_types.join(", ");
            plan_datafusion_err!(
                "{} cannot take ({argument_types}); call it as {}",
                self.name,
                self.function.usage()
            )
        })?;
        Ok(Arc::new(field.with_name(&self.name)))
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let is_constant = arguments.args.iter().all(|value| matches!(value, ColumnarValue::Scalar(_)));
        let rows = if is_constant { 1 } else { arguments.number_rows };
        let call = Invocation {
            fields: &arguments.arg_fields,
            result: &arguments.return_field,
            values: &arguments.args,
            rows,
        };
        let result = self.function.invoke(&call)?;
        Ok(if is_constant {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?)
        } else {
            result.into()
        })
    }
}
