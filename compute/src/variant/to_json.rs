//! Formats variants as JSON text.

use std::fmt::Write;

use arrow::array::{Array, StringViewArray, StringViewBuilder};
use base64::Engine;

use super::encoding::{DecodeError, Node, Scalar, TOO_DEEP, VariantMetadata};
use super::unshred::EncodedRows;
use super::{MAX_DEPTH, Result};

/// Formats each variant as JSON, with sorted keys. Dates and times are ISO 8601 strings, binary is Base64, and NaN and
/// the infinities are strings. Decimals have no trailing zeros, so the text does not depend on shredding.
///
/// # Errors
/// If a value is corrupt.
pub fn to_json(variants: &dyn Array) -> Result<StringViewArray> {
    let rows = EncodedRows::new(variants)?;
    let mut texts = StringViewBuilder::with_capacity(variants.len());
    let mut text = String::new();
    for row in 0..variants.len() {
        let Some((metadata, value)) = rows.get(row) else {
            texts.append_null();
            continue;
        };
        text.clear();
        write_json(&mut text, metadata, value).map_err(|error| error.at(row))?;
        texts.try_append_value(&text)?;
    }
    Ok(texts.finish())
}

pub(super) fn write_json(output: &mut String, metadata: &[u8], value: &[u8]) -> Result<(), DecodeError> {
    write_value(output, &VariantMetadata::read(metadata)?, value, 0)
}

fn write_value(
    output: &mut String,
    dictionary: &VariantMetadata<'_>,
    value: &[u8],
    depth: usize,
) -> Result<(), DecodeError> {
    match Node::read(value)? {
        Node::Scalar(scalar) => write_scalar(output, &scalar),
        _ if depth == MAX_DEPTH => return Err(TOO_DEEP),
        Node::Object(fields) => {
            output.push('{');
            for (index, field) in fields.iter().enumerate() {
                let (id, value) = field?;
                // A key is stored once but printed at each use, so a small value can expand to a very large text.
                if output.len() > 1 << 30 {
                    return Err(DecodeError("the JSON text is longer than the limit of 1 GiB"));
                }
                if index > 0 {
                    output.push(',');
                }
                write_quoted(output, dictionary.key(id)?);
                output.push(':');
                write_value(output, dictionary, value, depth + 1)?;
            }
            output.push('}');
        }
        Node::Array(elements) => {
            output.push('[');
            for (index, element) in elements.iter().enumerate() {
                if index > 0 {
                    output.push(',');
                }
                write_value(output, dictionary, element?, depth + 1)?;
            }
            output.push(']');
        }
    }
    Ok(())
}

pub(super) fn write_scalar(output: &mut String, scalar: &Scalar<'_>) {
    match *scalar {
        Scalar::String(text) => write_quoted(output, text),
        Scalar::Null | Scalar::Boolean(_) | Scalar::Integer { .. } | Scalar::Decimal { .. } => {
            write_text(output, scalar)
        }
        Scalar::Float(value) if value.is_finite() => write_text(output, scalar),
        Scalar::Double(value) if value.is_finite() => write_text(output, scalar),
        _ => {
            output.push('"');
            write_text(output, scalar);
            output.push('"');
        }
    }
}

/// Appends the JSON text of `scalar`, without quotes and escapes.
pub(super) fn write_text(output: &mut String, scalar: &Scalar<'_>) {
    let format_non_finite = |value: f64| {
        if value.is_nan() {
            "NaN"
        } else if value > 0.0 {
            "Infinity"
        } else {
            "-Infinity"
        }
    };
    match *scalar {
        Scalar::Null => output.push_str("null"),
        Scalar::Boolean(value) => output.push_str(if value { "true" } else { "false" }),
        Scalar::Integer { value, .. } => drop(write!(output, "{value}")),
        Scalar::Decimal { unscaled, scale, .. } => write_decimal(output, unscaled, scale.into()),
        Scalar::Float(value) if !value.is_finite() => output.push_str(format_non_finite(value.into())),
        Scalar::Double(value) if !value.is_finite() => output.push_str(format_non_finite(value)),
        Scalar::String(text) => output.push_str(text),
        Scalar::Binary(bytes) => base64::prelude::BASE64_STANDARD.encode_string(bytes, output),
        _ => output.extend(scalar.to_value().map(|value| value.to_text(&scalar.ty()))),
    }
}

fn write_decimal(output: &mut String, unscaled: i128, scale: usize) {
    if unscaled < 0 {
        output.push('-');
    }
    let _ = write!(output, "{:01$}", unscaled.unsigned_abs(), scale + 1);
    let point = output.len() - scale;
    output.truncate(point + output[point..].trim_end_matches('0').len());
    if output.len() > point {
        output.insert(point, '.');
    }
}

fn write_quoted(output: &mut String, text: &str) {
    if text.bytes().fold(false, |found, byte| found | (byte < 0x20) | (byte == b'"') | (byte == b'\\')) {
        let _ = write!(output, "{}", serde_json::Value::from(text));
    } else {
        output.push('"');
        output.push_str(text);
        output.push('"');
    }
}
