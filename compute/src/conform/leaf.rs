//! Selects the conversion for a column that is not a struct, list or map.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray, StringViewArray};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Field as ArrowField};
use arrow::util::display::array_value_to_string;
use firn_spec::arrow::{UUID_EXTENSION, VARIANT_EXTENSION, WKB_EXTENSION};
use firn_spec::{ColumnPath, Crs, Type, Uuid};

use super::geoarrow::replace_crs;
use super::{ConformError, Result, TextOptions};
use crate::{geo, variant};

/// Converts arrays to the type `ty` of the table's `column`.
#[derive(Clone, Copy)]
pub(super) struct LeafConverter<'a> {
    pub(super) column: &'a ColumnPath,
    pub(super) ty: &'a Type,
}

impl LeafConverter<'_> {
    /// Converts an array that has a normalized encoding and is not all null.
    pub(super) fn convert(
        self,
        array: &ArrayRef,
        input_field: &ArrowField,
        options: &TextOptions,
    ) -> Result<ArrayRef> {
        use DataType as D;
        let found = array.data_type();
        let extension = input_field.extension_type_name();
        let is_bytes = matches!(found, D::BinaryView | D::FixedSizeBinary(_));
        match (self.ty, found) {
            (Type::Unknown, _) if array.is_empty() => Err(self.type_error(array)),
            (Type::Unknown, _) => {
                let row = (0..array.len()).find(|row| array.is_valid(*row)).unwrap_or(0);
                Err(self.value_error(
                    array,
                    row,
                    "the type allows only null; set it with ALTER COLUMN ... TYPE",
                ))
            }
            (Type::Variant, _) => self.convert_variant(array, input_field, options),
            (Type::Geometry(_) | Type::Geography(..), _) => self.convert_geo(array, input_field),
            (Type::Boolean, D::Boolean) | (Type::String, D::Utf8View) => Ok(array.clone()),
            (Type::Binary | Type::Fixed(_), D::Utf8View) if !options.hexadecimal_bytes => {
                self.convert_bytes(array)
            }
            (_, D::Utf8View) => match &options.normalizer {
                Some(normalize) => {
                    let strings = normalize(array.as_string_view(), self.ty)
                        .map_err(|(row, reason)| self.value_error(array, row, reason))?;
                    self.parse_strings(&strings)
                }
                None => self.parse_strings(array.as_string_view()),
            },
            (Type::Binary | Type::Fixed(_) | Type::Uuid, _) if is_bytes => self.convert_bytes(array),
            (Type::String, D::FixedSizeBinary(16)) if extension == Some(UUID_EXTENSION) => {
                let format_uuid = |bytes: Option<&[u8]>| Some(Uuid::from_slice(bytes?).ok()?.to_string());
                Ok(Arc::new(
                    array.as_fixed_size_binary().iter().map(format_uuid).collect::<StringViewArray>(),
                ))
            }
            (Type::String, _) if is_bytes && extension != Some(WKB_EXTENSION) => {
                self.convert_to_string(&cast(array, &D::BinaryView)?, "it is not UTF-8")
            }
            (Type::String, D::Duration(_) | D::Interval(_)) => Err(self.type_error(array)),
            (Type::String, _) if found.is_primitive() || *found == D::Boolean => {
                self.convert_to_string(array, "it is out of range")
            }
            _ => self.convert_number(array),
        }
    }

    pub(super) fn type_error(self, array: &dyn Array) -> ConformError {
        self.type_error_for(array.data_type().to_string())
    }

    fn type_error_for(self, found: String) -> ConformError {
        ConformError::Type { column: self.column.clone(), ty: Box::new(self.ty.clone()), found }
    }

    pub(super) fn value_error(self, array: &dyn Array, row: usize, reason: impl ToString) -> ConformError {
        const MAX_VALUE_CHARS: usize = 80;
        let truncate = |text: &str| match text.char_indices().nth(MAX_VALUE_CHARS) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text.to_string(),
        };
        let value = match array.as_string_view_opt() {
            Some(strings) => format!("{:?}", truncate(strings.value(row))),
            None => truncate(&array_value_to_string(array, row).unwrap_or_else(|_| "its value".into())),
        };
        let column = self.column.clone();
        let ty = Box::new(self.ty.clone());
        ConformError::Value { row: row as u64, column, value, ty, reason: reason.to_string() }
    }

    /// Casts `array` to strings. `reason` is reported for the first value that cannot be cast.
    fn convert_to_string(self, array: &ArrayRef, reason: &str) -> Result<ArrayRef> {
        let options = CastOptions { safe: false, ..CastOptions::default() };
        let try_cast = |array: &dyn Array| cast_with_options(array, &DataType::Utf8View, &options);
        try_cast(array).or_else(|error| {
            let is_invalid = |row: &usize| array.is_valid(*row) && try_cast(&array.slice(*row, 1)).is_err();
            match (0..array.len()).find(is_invalid) {
                Some(row) => Err(self.value_error(array, row, reason)),
                // The invalid bytes are all in null slots.
                None => cast(array, &DataType::Utf8View).map_err(|_| error.into()),
            }
        })
    }

    fn convert_bytes(self, array: &ArrayRef) -> Result<ArrayRef> {
        let width = match self.ty {
            Type::Fixed(width) => i32::try_from(*width).unwrap_or(i32::MAX),
            Type::Uuid => 16,
            _ => return Ok(cast(array, &DataType::BinaryView)?),
        };
        if *array.data_type() == DataType::FixedSizeBinary(width) {
            return Ok(array.clone());
        }
        let views = cast(array, &DataType::BinaryView)?;
        let views = views.as_binary_view();
        match views.iter().position(|bytes| bytes.is_some_and(|bytes| bytes.len() != width as usize)) {
            Some(row) => Err(self.value_error(
                array,
                row,
                format!("it has {} bytes, expected {width}", views.value(row).len()),
            )),
            None => Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(views.iter(), width)?)),
        }
    }

    fn convert_variant(
        self,
        array: &ArrayRef,
        input_field: &ArrowField,
        options: &TextOptions,
    ) -> Result<ArrayRef> {
        let converted = if input_field.extension_type_name() == Some(VARIANT_EXTENSION)
            || is_variant_storage(array.data_type())
        {
            variant::normalize(array)
        } else if *array.data_type() == DataType::Utf8View {
            variant::JsonBuilder::default().with_non_finite(options.non_finite_json).parse_array(array)
        } else {
            variant::from_arrow(&input_field.clone().with_data_type(array.data_type().clone()), array)
        };
        converted.map_err(|error| self.kernel_error(array, error.row(), &error))
    }

    fn convert_geo(self, array: &ArrayRef, input_field: &ArrowField) -> Result<ArrayRef> {
        if input_field.extension_type_name() == Some(WKB_EXTENSION) {
            let input_type = match (geo::GeoType::of(input_field), self.ty) {
                // A CRS without an authority code cannot be compared, so it is assumed to be the column's.
                (None, Type::Geometry(crs) | Type::Geography(crs, _)) if !crs.is_same_as(&Crs::default()) => {
                    geo::GeoType::of(&replace_crs(input_field, Some(crs)))
                }
                (input_type, _) => input_type,
            };
            let Some(input_type) = input_type else {
                let found =
                    "geometries whose CRS has no authority code (they need a column that names their CRS)";
                return Err(self.type_error_for(found.into()));
            };
            input_type
                .check_assignable(self.ty)
                .map_err(|error| self.type_error_for(format!("these geometries ({error})")))?;
        }
        let converted = match array.data_type() {
            DataType::Utf8View => geo::from_wkt(array, self.ty),
            DataType::BinaryView => geo::from_wkb(array, self.ty),
            _ => return Err(self.type_error(array)),
        };
        converted.map_err(|error| self.kernel_error(array, error.row(), &error))
    }

    /// Converts an error of a variant or geo kernel, which is about the value in `row` or else about the type.
    fn kernel_error(
        self,
        array: &ArrayRef,
        row: Option<usize>,
        error: &dyn std::error::Error,
    ) -> ConformError {
        match row {
            Some(row) => self.value_error(array, row, error),
            None => self.type_error_for(format!("{} ({error})", array.data_type())),
        }
    }
}

/// Whether `data_type` is the storage type of a variant. Query engines drop the extension type from computed
/// values.
fn is_variant_storage(data_type: &DataType) -> bool {
    let DataType::Struct(fields) = data_type else { return false };
    let has_bytes = |name: &str| fields.find(name).is_some_and(|(_, field)| field.data_type().is_binary());
    fields.len() == 2 && has_bytes("metadata") && has_bytes("value")
}
