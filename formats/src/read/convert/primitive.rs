//! Converts the columns of a text batch that have primitive types.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray, StringViewBuilder};
use firn_compute::internal::FastParser;
use firn_spec::{Field, Type};

use super::BatchConverter;
use super::normalize::{ParseError, TextOrigin, is_null_text};
use crate::Problem;
use crate::read::json::{JsonColumn, unquote};
use crate::read::value_summary::{CachedSummary, ValueSummary};
use crate::read::warnings::ColumnWarningKind;

impl BatchConverter<'_> {
    /// Converts CSV fields or map keys. For a nested type, each cell contains JSON.
    pub(super) fn convert_text<'t>(
        &mut self,
        cells: impl ExactSizeIterator<Item = Option<&'t str>>,
        field: &Field,
        origin: TextOrigin,
        summary: &CachedSummary,
    ) -> Result<ArrayRef, Problem> {
        match field.ty {
            Type::Struct(_) | Type::List(_) | Type::Map(_) => {
                let row_count = cells.len();
                let values = cells.enumerate().filter_map(|(row, cell)| Some((row, cell?.trim())));
                let values = values.filter(|(_, text)| !text.is_empty()).collect();
                self.convert_json(&JsonColumn::from_raw_values(values), row_count, field)
            }
            _ if FastParser::supports_type(&field.ty) => self.parse_cells(cells, field, origin, summary),
            _ => {
                let mut builder = StringViewBuilder::with_capacity(cells.len());
                for cell in cells {
                    match cell {
                        Some(text) => builder.append_value(text),
                        None => builder.append_null(),
                    }
                }
                Ok(replace_null_markers(builder.finish(), &field.ty, origin))
            }
        }
    }

    pub(super) fn convert_json_primitives(
        &mut self,
        column: &JsonColumn,
        row_count: usize,
        field: &Field,
    ) -> Result<ArrayRef, Problem> {
        if FastParser::supports_type(&field.ty) {
            return self.parse_cells(column.cells(row_count), field, TextOrigin::RawJson, &column.summary);
        }
        if field.ty == Type::Variant {
            let mut cells: Vec<_> = column.cells(row_count).collect();
            // In a required column, a JSON `null` is stored as a variant null.
            if field.required {
                for &(row, text) in &column.values {
                    cells[row] = Some(text);
                }
            }
            return Ok(Arc::new(StringViewArray::from(cells)));
        }
        if field.ty == Type::String {
            for kind in ColumnWarningKind::detect_in_string_column(&column.values, field.id) {
                let path = self.find_path(field);
                self.warnings.add(kind, &path);
            }
        }
        let mut builder = StringViewBuilder::with_capacity(row_count);
        for (row, cell) in column.cells(row_count).enumerate() {
            match cell {
                Some(json) => {
                    let text =
                        unquote(json).map_err(|reason| self.build_value_error(row, json, field, reason))?;
                    builder.append_value(text);
                }
                None => builder.append_null(),
            }
        }
        Ok(replace_null_markers(builder.finish(), &field.ty, TextOrigin::StringValue))
    }

    /// Parses numbers, dates, times or booleans. A value that the fast path accepts cannot change the inferred type,
    /// so `summary` covers only the other values.
    fn parse_cells<'t>(
        &mut self,
        cells: impl ExactSizeIterator<Item = Option<&'t str>>,
        field: &Field,
        origin: TextOrigin,
        summary: &CachedSummary,
    ) -> Result<ArrayRef, Problem> {
        // Parsing as a float would round, whereas the `Conformer` rejects a double that a float cannot represent.
        let ty = if field.ty == Type::Float { &Type::Double } else { &field.ty };
        let is_json = origin == TextOrigin::RawJson;
        let decimal_mark = if is_json {
            Some(b'.')
        } else {
            self.normalizer.find_fast_path_decimal_mark(self.inference_options)
        };
        let parser = FastParser {
            decimal_mark,
            allows_quoted_times: is_json,
            requires_matching_zone: self.inference_options.is_some(),
        };
        let mut slow_path_cells = Vec::new();
        let parsed = parser.read(ty, cells, &mut |row, cell| {
            slow_path_cells.push(cell);
            let (text, origin) = if is_json && cell.starts_with('"') {
                let text = unquote(cell).map_err(|reason| (row, cell.into(), ParseError::Invalid(reason)))?;
                (text, TextOrigin::StringValue)
            } else {
                (cell.into(), origin)
            };
            self.normalizer.parse_text(&text, ty, origin).map_err(|error| (row, text, error))
        });
        let array = parsed.map_err(|(row, text, error)| match error {
            ParseError::Invalid(reason) => self.build_value_error(row, &text, field, reason),
            ParseError::Ambiguous { reason, hint } => Problem::Ambiguous {
                row: row as u64,
                column: self.find_path(field),
                value: text.into(),
                reason,
                hint,
            },
        })?;
        let cells = slow_path_cells.into_iter();
        summary.set(match self.inference_options {
            // The fast path for doubles accepts values for which a float column must be promoted.
            _ if *ty != field.ty => None,
            Some(_) if is_json => Some(ValueSummary::from_json(cells)),
            Some(options) => Some(ValueSummary::from_csv(cells, options)),
            None => None,
        });
        Ok(array)
    }
}

/// Replaces null markers such as `NA` by nulls, except for a type in which any text is a valid value.
fn replace_null_markers(texts: StringViewArray, ty: &Type, origin: TextOrigin) -> ArrayRef {
    let origin = match ty {
        Type::String | Type::Binary | Type::Fixed(_) => return Arc::new(texts),
        // `null` is a valid variant, so only blank text is null.
        Type::Variant => TextOrigin::StringValue,
        _ => origin,
    };
    let cells = texts.iter().map(|cell| cell.filter(|text| !is_null_text(text, origin)));
    Arc::new(cells.collect::<StringViewArray>())
}
