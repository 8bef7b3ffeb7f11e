//! Converts typed Arrow arrays to variants.

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Field, TimeUnit};
use firn_spec::Type;
use firn_spec::arrow::{type_from_arrow, type_to_arrow};

use super::builder::{Encoder, RowsBuilder};
use super::encoding::{DecodeError, Scalar, VariantMetadata};
use super::scalar_array::ScalarArray;
use super::unshred::EncodedRows;
use super::{Error, Result};

/// Converts each value of `array`, which `field` describes, to a variant. A struct or a map with string keys becomes an
/// object, and a nested null becomes JSON null. A string stays a string; use [`from_json`](super::from_json) to parse
/// it.
///
/// # Errors
/// If variants have no such type, or a map has a duplicate key.
pub fn from_arrow(field: &Field, array: &dyn Array) -> Result<ArrayRef> {
    let source = ArrowSource::new(field, array)?;
    let mut rows = RowsBuilder::default();
    for row in 0..array.len() {
        if source.is_null(row) {
            rows.push_null();
        } else {
            source
                .write(row, rows.start_row(), 0)
                .and_then(|()| rows.finish_row())
                .map_err(|error| error.at(row))?;
        }
    }
    Ok(rows.finish())
}

struct ArrowSource {
    nulls: Option<NullBuffer>,
    kind: SourceKind,
}

enum SourceKind {
    Null,
    Scalar(ScalarArray),
    Variant(EncodedRows),
    Struct(Vec<(String, ArrowSource)>),
    List(OffsetBuffer<i32>, Box<ArrowSource>),
    Map(OffsetBuffer<i32>, StringViewArray, Box<ArrowSource>),
}

impl ArrowSource {
    fn new(field: &Field, array: &dyn Array) -> Result<Self> {
        use DataType as D;
        let ty = type_from_arrow(field).map_err(|error| Error::Layout(error.to_string()))?;
        let reject =
            |hint: &str| Err(Error::Layout(format!("a variant cannot hold a value of type {ty}; {hint}")));
        let kind = match (&ty, array.data_type()) {
            (Type::Unknown, _) => SourceKind::Null,
            // A query engine may drop the extension name but keep the storage type.
            (_, data_type) if ty == Type::Variant || *data_type == type_to_arrow(&Type::Variant) => {
                SourceKind::Variant(EncodedRows::new(array)?)
            }
            (Type::Geometry(_) | Type::Geography(..), _) => return reject("use ST_AsText or ST_AsBinary"),
            (Type::Map(pair), _) if pair[0].ty != Type::String => {
                return reject("an object's keys are strings");
            }
            (_, D::Time64(TimeUnit::Nanosecond)) => return reject("cast it to microseconds first"),
            (_, D::Struct(fields)) => {
                let fields = fields.iter().zip(array.as_struct().columns());
                SourceKind::Struct(
                    fields
                        .map(|(field, column)| Ok((field.name().clone(), Self::new(field, column)?)))
                        .collect::<Result<_>>()?,
                )
            }
            (
                _,
                D::List(element)
                | D::LargeList(element)
                | D::ListView(element)
                | D::LargeListView(element)
                | D::FixedSizeList(element, _),
            ) => {
                let lists = cast(array, &D::List(element.clone()))?;
                let lists = lists.as_list::<i32>();
                SourceKind::List(lists.offsets().clone(), Box::new(Self::new(element, lists.values())?))
            }
            (_, D::Map(..)) => {
                let maps = array.as_map();
                let keys = cast(maps.keys(), &D::Utf8View)?.as_string_view().clone();
                SourceKind::Map(
                    maps.offsets().clone(),
                    keys,
                    Box::new(Self::new(&maps.entries().fields()[1], maps.values())?),
                )
            }
            (Type::Fixed(_), _) => SourceKind::Scalar(ScalarArray::new(&cast(array, &D::Binary)?)?),
            (_, D::Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, _)) => {
                SourceKind::Scalar(ScalarArray::new(array)?)
            }
            _ => {
                let options = CastOptions { safe: false, ..CastOptions::default() };
                SourceKind::Scalar(ScalarArray::new(&cast_with_options(
                    array,
                    &type_to_arrow(&ty),
                    &options,
                )?)?)
            }
        };
        Ok(Self { nulls: array.logical_nulls(), kind })
    }

    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    fn write(&self, row: usize, encoder: &mut Encoder, depth: usize) -> Result<(), DecodeError> {
        let container = encoder.open_container();
        let range = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match if self.is_null(row) { &SourceKind::Null } else { &self.kind } {
            SourceKind::Null => Scalar::Null.write(&mut encoder.out),
            SourceKind::Scalar(scalar_array) => scalar_array.get(row).write(&mut encoder.out),
            SourceKind::Variant(rows) => {
                let (metadata, value) = rows.get(row).unwrap_or_default();
                encoder.reencode(&VariantMetadata::read(metadata)?, value, depth)?;
            }
            SourceKind::Struct(fields) => {
                for (key, field) in fields {
                    encoder.start_field(key.as_bytes());
                    field.write(row, encoder, depth + 1)?;
                }
                encoder.close_object(container)?;
            }
            SourceKind::List(offsets, element) => {
                for index in range(offsets) {
                    encoder.start_element();
                    element.write(index, encoder, depth + 1)?;
                }
                encoder.close_array(container)?;
            }
            SourceKind::Map(offsets, keys, values) => {
                for index in range(offsets) {
                    encoder.start_field(keys.value(index).as_bytes());
                    values.write(index, encoder, depth + 1)?;
                }
                encoder.close_object(container)?;
            }
        }
        Ok(())
    }
}
