//! Validates untrusted variants, and re-encodes those that Firn can read but strict readers cannot.

use arrow::array::{Array, ArrayRef};

use super::builder::RowsBuilder;
use super::encoding::{DUPLICATE_KEY, DecodeError, Node, TOO_DEEP, VariantMetadata, slice_first_value};
use super::unshred::EncodedRows;
use super::{MAX_DEPTH, Result};

/// Validates every byte of `variants`.
///
/// # Errors
/// For the first value that is corrupt or nests beyond [`MAX_DEPTH`].
pub fn validate(variants: &dyn Array) -> Result<()> {
    check_rows(&EncodedRows::new(variants)?).map(drop)
}

/// Validates `variants`, and returns them unshredded and strictly conforming to the spec. Some writers do not sort an
/// object's keys, which breaks the binary search of other engines; such values are re-encoded.
///
/// # Errors
/// As [`validate`].
pub fn normalize(variants: &dyn Array) -> Result<ArrayRef> {
    let rows = EncodedRows::new(variants)?;
    if check_rows(&rows)? {
        return Ok(rows.into_array());
    }
    let mut builder = RowsBuilder::default();
    for row in 0..variants.len() {
        let Some((metadata, value)) = rows.get(row) else {
            builder.push_null();
            continue;
        };
        VariantMetadata::read(metadata)
            .and_then(|dictionary| builder.start_row().reencode(&dictionary, value, 0))
            .and_then(|()| builder.finish_row())
            .map_err(|error| error.at(row))?;
    }
    Ok(builder.finish())
}

/// Validates every row, and returns whether all conform strictly to the spec.
fn check_rows(rows: &EncodedRows) -> Result<bool> {
    let mut is_strict = true;
    let mut checked_metadata = None;
    for row in 0..rows.metadata.len() {
        let Some((metadata, value)) = rows.get(row) else { continue };
        let mut check_row = || {
            let dictionary = VariantMetadata::read(metadata)?;
            let is_checked = checked_metadata
                .is_some_and(|previous| std::ptr::eq(previous, metadata) || previous == metadata);
            let has_strict_keys = is_checked || dictionary.check(metadata)?;
            checked_metadata = Some(metadata);
            Ok(check_value(&dictionary, value, 0)?
                && has_strict_keys
                && slice_first_value(value)?.len() == value.len())
        };
        is_strict &= check_row().map_err(|error: DecodeError| error.at(row))?;
    }
    Ok(is_strict)
}

/// Validates `value`, and returns whether it is strict: keys and elements are in order without gaps, and each decimal
/// has the width that its precision requires.
fn check_value(dictionary: &VariantMetadata<'_>, value: &[u8], depth: usize) -> Result<bool, DecodeError> {
    match Node::read(value)? {
        Node::Scalar(scalar) => Ok(scalar.widen_decimal().is_none()),
        _ if depth == MAX_DEPTH => Err(TOO_DEEP),
        Node::Array(elements) => {
            let mut remaining = elements.data();
            let mut is_strict = true;
            for element in elements.iter() {
                let element = element?;
                is_strict &=
                    remaining.split_off(..element.len()).is_some_and(|next| std::ptr::eq(next, element));
                is_strict &= check_value(dictionary, element, depth + 1)?;
            }
            Ok(is_strict && remaining.is_empty())
        }
        Node::Object(fields) => {
            let mut previous = None;
            let mut is_ascending = true;
            let mut are_children_strict = true;
            let mut size = 0;
            for field in fields.iter() {
                let (id, value) = field?;
                let key = Some(dictionary.key_bytes(id)?);
                is_ascending &= std::mem::replace(&mut previous, key) < key;
                are_children_strict &= check_value(dictionary, value, depth + 1)?;
                size += value.len();
            }
            if is_ascending {
                return Ok(are_children_strict && size == fields.data().len());
            }
            let mut seen = foldhash::HashSet::default();
            let is_new = |(id, _)| seen.insert(dictionary.key_bytes(id).ok());
            if fields.iter().flatten().all(is_new) { Ok(false) } else { Err(DUPLICATE_KEY) }
        }
    }
}
