//! Parses string columns into other types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, FixedSizeBinaryArray, StringViewArray};
use arrow::datatypes::DataType;
use firn_spec::arrow::type_to_arrow;
use firn_spec::{Type, Value};

use super::Result;
use super::fast_parse::FastParser;
use super::leaf::LeafConverter;

/// Parses `text` as a `ty`. The error is the reason why it is invalid.
pub fn parse_value(text: &str, ty: &Type) -> Result<Value, String> {
    Value::parse(text, ty).map_err(|error| match error {
        firn_spec::Error::InvalidValue { reason, .. } => reason,
        other => other.to_string(),
    })
}

impl LeafConverter<'_> {
    pub(super) fn parse_strings(self, strings: &StringViewArray) -> Result<ArrayRef> {
        let parse_row =
            |row, text| parse_value(text, self.ty).map_err(|reason| self.value_error(strings, row, reason));
        if FastParser::supports_type(self.ty) {
            return FastParser::DEFAULT
                .read(self.ty, strings.iter(), &mut |row, text| parse_row(row, text).map(Some));
        }
        let mut values = Vec::with_capacity(strings.len());
        for (row, text) in strings.iter().enumerate() {
            values.push(match text {
                Some(text) => Some(parse_row(row, text)?.to_bytes()),
                None => None,
            });
        }
        let values = values.into_iter();
        Ok(match type_to_arrow(self.ty) {
            DataType::FixedSizeBinary(width) => {
                Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, width)?)
            }
            _ => Arc::new(values.collect::<BinaryViewArray>()),
        })
    }
}
