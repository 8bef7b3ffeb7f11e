//! A time or a timestamp cast to a string, in SQL's format. Arrow writes ISO 8601, with a `T` and padded fractions.

use std::sync::{Arc, LazyLock};

use arrow::array::StringViewArray;
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{
    Cast, ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    TryCast, Volatility,
};

/// Rewrites such a cast if it is this node, or an operand that coercion has just cast.
pub(super) fn format_casts(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let format_cast = |mut expr: Expr| {
        if let Expr::Cast(Cast { expr: operand, field }) | Expr::TryCast(TryCast { expr: operand, field }) =
            &mut expr
            && field.data_type().is_string()
            && matches!(operand.get_type(schema)?, DataType::Timestamp(..) | DataType::Time64(_))
        {
            **operand = TIME_TEXT.call(vec![operand.as_ref().clone()]);
        }
        Ok(Transformed::yes(expr))
    };
    Ok(format_cast(expr.map_children(format_cast)?.data)?.data)
}

static TIME_TEXT: LazyLock<ScalarUDF> =
    LazyLock::new(|| TimeText(Signature::any(1, Volatility::Immutable)).into());

#[derive(Debug, PartialEq, Eq, Hash)]
struct TimeText(Signature);

impl ScalarUDFImpl for TimeText {
    fn name(&self) -> &str {
        "time_text"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8View)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let times = call.args[0].to_array(call.number_rows)?;
        let options = FormatOptions::new().with_display_error(false);
        let formatter = ArrayFormatter::try_new(&times, &options)?;
        let format_row = |row| match times.is_null(row) {
            true => Ok(None),
            false => Ok(Some(iso_to_sql(&formatter.value(row).try_to_string()?))),
        };
        let texts = (0..times.len()).map(format_row).collect::<Result<StringViewArray>>()?;
        Ok(ColumnarValue::Array(Arc::new(texts)))
    }
}

/// From `2024-03-01T09:00:00.250Z` to `2024-03-01 09:00:00.25+00`.
fn iso_to_sql(iso: &str) -> String {
    let (local, offset) = iso.strip_suffix('Z').map_or((iso, ""), |local| (local, "+00"));
    let has_fraction =
        local.rsplit_once('.').is_some_and(|(_, digits)| digits.bytes().all(|byte| byte.is_ascii_digit()));
    let local = if has_fraction { local.trim_end_matches('0') } else { local };
    local.replacen('T', " ", 1) + offset
}
