//! Extracts the value at a path from variant arrays.

use arrow::array::{Array, ArrayRef, BinaryViewBuilder, NullBufferBuilder, StringViewArray, new_null_array};
use arrow::buffer::NullBuffer;

use arrow::datatypes::DataType;
use firn_spec::arrow::type_to_arrow;
use firn_spec::{PathStep, Type, VariantAccess};

use super::builder::build_variant_array;
use super::cast::{cast_array, push_cast};
use super::encoding::{DecodeError, NULL, Node, Scalar, VariantMetadata};
use super::error::excerpt;
use super::shredded::{ShreddedArray, TypedKind, ValuePair, find_field};
use super::to_json::{write_json, write_scalar};
use super::unshred::{EncodedRows, Unshredder, VALUE_CONFLICT};
use super::{Error, Result, ScalarBuilder};

/// Extracts the path of `access` from each variant, and casts it to the type of `access`. A missing value gives null,
/// and so does JSON null unless the type is variant. The array may be shredded, and needs only the leaves that
/// [`VariantColumn::leaves`](super::VariantColumn::leaves) returns. A path shredded as the requested type is not
/// copied.
///
/// # Errors
/// If a value is corrupt, or cannot be cast and `access` is not lenient.
pub fn get(variants: &dyn Array, access: &VariantAccess) -> Result<ArrayRef> {
    if *variants.data_type() == DataType::Null {
        return Ok(new_null_array(&type_to_arrow(&access.ty), variants.len()));
    }
    let shredded = ShreddedArray::new(variants)?;
    let extractor = PathExtractor::new(&shredded, access, variants.len());
    match &access.ty {
        Type::Variant => extractor.extract_variants(),
        ty if ty.is_nested() => super::get_nested::cast_nested(&extractor.extract_variants()?, access),
        _ => extractor.try_extract_typed_leaf().map_or_else(|| extractor.extract_scalars(), Ok),
    }
}

/// Returns the type name of each variant: `object`, `array`, `null`, `decimal`, or the name of another Iceberg type.
///
/// # Errors
/// If a value is corrupt.
pub fn get_type_names(variants: &dyn Array) -> Result<StringViewArray> {
    let rows = EncodedRows::new(variants)?;
    let format_type_name = |value| {
        Ok(match Node::read(value)? {
            Node::Object(_) => "object".into(),
            Node::Array(_) => "array".into(),
            Node::Scalar(Scalar::Null) => "null".into(),
            Node::Scalar(Scalar::Decimal { unscaled, scale, .. }) => {
                // Shredding may store 1 as 1.00.
                let unit = 10i128.pow(scale.into());
                let is_long = unscaled % unit == 0 && i64::try_from(unscaled / unit).is_ok();
                String::from(if is_long { "long" } else { "decimal" })
            }
            Node::Scalar(scalar) => scalar.ty().to_string(),
        })
    };
    let get_type_name = |row| {
        rows.get(row).map(|(_, value)| format_type_name(value).map_err(|error: DecodeError| error.at(row)))
    };
    (0..variants.len()).map(|row| get_type_name(row).transpose()).collect()
}

/// The location of the value at the path in one row.
enum ValueLocation<'a> {
    Missing,
    Encoded(&'a [u8]),
    Shredded(&'a ValuePair, usize),
}

struct PathExtractor<'a> {
    shredded: &'a ShreddedArray,
    access: &'a VariantAccess,
    row_count: usize,
    /// The pair that each step of the path leads to, for the prefix of the path that is shredded.
    pairs: Vec<&'a ValuePair>,
}

impl<'a> PathExtractor<'a> {
    fn new(shredded: &'a ShreddedArray, access: &'a VariantAccess, row_count: usize) -> Self {
        let pairs = access.path.0.iter().scan(&shredded.root, |pair, step| {
            *pair = match (&pair.typed.as_ref()?.kind, step) {
                (TypedKind::Object(fields), PathStep::Key(key)) => &find_field(fields, key.as_bytes())?.pair,
                (TypedKind::Array(_, element), PathStep::Index(_)) => element,
                _ => return None,
            };
            Some(*pair)
        });
        Self { shredded, access, row_count, pairs: pairs.collect() }
    }

    #[inline]
    fn locate(&self, row: usize) -> Result<ValueLocation<'a>, DecodeError> {
        let steps = &self.access.path.0;
        let mut pair = &self.shredded.root;
        let mut index = row;
        let mut may_be_missing = pair.is_null(row);
        for (depth, step) in steps.iter().enumerate() {
            match (pair.get(index), self.pairs.get(depth), step) {
                ((_, Some(TypedKind::Array(offsets, _))), Some(next), PathStep::Index(element)) => {
                    let mut elements = offsets[index] as usize..offsets[index + 1] as usize;
                    let Some(element) = elements.nth(*element) else { return Ok(ValueLocation::Missing) };
                    pair = next;
                    index = element;
                    may_be_missing = false;
                }
                ((_, Some(_)), Some(next), _) => {
                    pair = next;
                    may_be_missing = true;
                }
                ((Some(value), _), ..) => {
                    return follow_encoded_path(self.shredded.metadata(row), value, &steps[depth..]);
                }
                ((None, _), ..) => return Ok(ValueLocation::Missing),
            }
        }
        Ok(match pair.get(index) {
            (None, None) if may_be_missing => ValueLocation::Missing,
            (value, None) => ValueLocation::Encoded(value.unwrap_or(NULL)),
            (Some(_), Some(TypedKind::Scalar(_))) => return Err(VALUE_CONFLICT),
            _ => ValueLocation::Shredded(pair, index),
        })
    }

    /// The fast path: returns the path's `typed_value` array if it holds all values of the path and Arrow can cast it.
    fn try_extract_typed_leaf(&self) -> Option<ArrayRef> {
        let steps = &self.access.path.0;
        if self.pairs.len() < steps.len() || steps.iter().any(|step| matches!(step, PathStep::Index(_))) {
            return None;
        }
        let mut nulls = None;
        let mut last = &self.shredded.root;
        for (depth, pair) in [last].into_iter().chain(self.pairs.iter().copied()).enumerate() {
            let typed = pair.typed.as_ref()?;
            let is_ignorable = |(row, value): (usize, Option<&[u8]>)| {
                let is_typed = typed.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                value.is_none_or(|value| if is_typed { depth < steps.len() } else { value == NULL })
            };
            if let Some(values) = &pair.value
                && values.null_count() < values.len()
                && !values.iter().enumerate().all(is_ignorable)
            {
                return None;
            }
            nulls = NullBuffer::union(nulls.as_ref(), pair.nulls.as_ref());
            nulls = NullBuffer::union(nulls.as_ref(), typed.nulls.as_ref());
            last = pair;
        }
        let leaf = &last.typed.as_ref()?.array;
        // The leaf must already be null wherever one of its ancestors is.
        if nulls.map_or(0, |nulls| nulls.null_count()) != leaf.null_count() {
            return None;
        }
        cast_array(leaf, &type_to_arrow(&self.access.ty))
    }

    fn extract_variants(&self) -> Result<ArrayRef> {
        let mut values = BinaryViewBuilder::with_capacity(self.row_count);
        let mut nulls = NullBufferBuilder::new(self.row_count);
        let mut unshredder = Unshredder::new(self.shredded);
        for row in 0..self.row_count {
            let value = match self.locate(row).map_err(|error| error.at(row))? {
                ValueLocation::Missing => None,
                ValueLocation::Encoded(value) => Some(value),
                ValueLocation::Shredded(pair, index) => {
                    unshredder.unshred_value(row, pair, index).map_err(|error| error.at(row))?
                }
            };
            nulls.append(value.is_some());
            values.try_append_value(value.unwrap_or_default())?;
        }
        let nulls = nulls.finish();
        Ok(build_variant_array(self.shredded.get_metadata(nulls.as_ref())?, values.finish(), nulls))
    }

    fn extract_scalars(&self) -> Result<ArrayRef> {
        let ty = &self.access.ty;
        let mut builder = ScalarBuilder::new(ty, self.row_count)?;
        let mut unshredder = Unshredder::new(self.shredded);
        let mut text = String::new();
        for row in 0..self.row_count {
            let to_row_error = |error: DecodeError| error.at(row);
            let location = self.locate(row).map_err(to_row_error)?;
            let scalar = match location {
                ValueLocation::Missing => Some(Scalar::Null),
                ValueLocation::Encoded(value) => match Node::read(value).map_err(to_row_error)? {
                    Node::Scalar(scalar) => Some(scalar),
                    _ => None,
                },
                ValueLocation::Shredded(pair, index) => match pair.get(index) {
                    (_, Some(TypedKind::Scalar(scalars))) => Some(scalars.get(index)),
                    _ => None,
                },
            };
            let is_cast = match (&scalar, location) {
                (Some(scalar), _) => push_cast(&mut builder, scalar, ty),
                (None, location) if *ty == Type::String => {
                    let value = match location {
                        ValueLocation::Shredded(pair, index) => {
                            unshredder.unshred_value(row, pair, index).map_err(to_row_error)?
                        }
                        ValueLocation::Encoded(value) => Some(value),
                        ValueLocation::Missing => None,
                    };
                    text.clear();
                    write_json(&mut text, self.shredded.metadata(row), value.unwrap_or(NULL))
                        .map_err(to_row_error)?;
                    builder.push(&Scalar::String(&text))
                }
                (None, _) => false,
            };
            if !is_cast {
                check_lenient(self.access, row, scalar.as_ref())?;
                builder.push_null();
            }
        }
        builder.finish()
    }
}

/// Handles a failed cast: returns an error unless `access` is lenient. `scalar` is `None` for an object or array.
pub(super) fn check_lenient(access: &VariantAccess, row: usize, scalar: Option<&Scalar<'_>>) -> Result<()> {
    if access.lenient {
        return Ok(());
    }
    let mut value = String::new();
    match scalar {
        Some(scalar) => write_scalar(&mut value, scalar),
        None => value.push_str("an object or an array"),
    }
    Err(Error::Cast {
        row,
        path: access.path.clone(),
        value: excerpt(&value),
        ty: Box::new(access.ty.clone()),
    })
}

fn follow_encoded_path<'a>(
    metadata: &[u8],
    mut value: &'a [u8],
    steps: &[PathStep],
) -> Result<ValueLocation<'a>, DecodeError> {
    for step in steps {
        let next = match (Node::read(value)?, step) {
            (Node::Object(fields), PathStep::Key(key)) => {
                fields.get(key, &VariantMetadata::read(metadata)?)?
            }
            (Node::Array(elements), PathStep::Index(index)) => elements.get(*index)?,
            _ => None,
        };
        let Some(next) = next else { return Ok(ValueLocation::Missing) };
        value = next;
    }
    Ok(ValueLocation::Encoded(value))
}
