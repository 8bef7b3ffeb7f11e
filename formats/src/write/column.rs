//! Formats an Arrow column of any type. Nested values are JSON.

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, is_null, nullif};
use arrow::datatypes::{DataType, Field, Fields};
use firn_compute::{geo, variant};
use firn_spec::Value;
use firn_spec::arrow::{UUID_EXTENSION, VARIANT_EXTENSION, WKB_EXTENSION};

use super::quoting::{TextFormat, quote_csv, quote_json};
use super::row_formatter::RowFormatter;
use super::string_buffer::{StringBuffer, append_slice_prefix};
use super::{Result, primitive};

pub(super) fn format_column(field: &Field, array: &ArrayRef, format: TextFormat) -> Result<StringBuffer> {
    let nulls = array.logical_nulls();
    let nulls = nulls.as_ref();
    let cast_and_format = |ty: &DataType| format_column(field, &cast(array, ty)?, format);
    let quote_text = |strings: StringBuffer| match format {
        TextFormat::Unquoted => strings,
        TextFormat::Csv => quote_csv(strings, nulls),
        TextFormat::Json => quote_json(&strings, nulls),
    };
    let quote_json_text =
        |strings: StringBuffer| if format == TextFormat::Csv { quote_csv(strings, nulls) } else { strings };
    Ok(match (field.extension_type_name(), array.data_type()) {
        (Some(UUID_EXTENSION), _) => primitive::format_uuids(array, format)?,
        (Some(VARIANT_EXTENSION), _) => {
            quote_json_text(copy_strings(&variant::to_json(array)?, format.null_text()))
        }
        (Some(WKB_EXTENSION), _) => quote_text(copy_strings(&geo::to_wkt(array)?, "")),
        (_, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View) => {
            quote_text(copy_strings(cast(array, &DataType::Utf8View)?.as_string_view(), ""))
        }
        (_, DataType::Dictionary(_, values)) => cast_and_format(values)?,
        (_, DataType::RunEndEncoded(_, values)) => cast_and_format(values.data_type())?,
        (
            _,
            DataType::LargeList(element)
            | DataType::ListView(element)
            | DataType::LargeListView(element)
            | DataType::FixedSizeList(element, _),
        ) => cast_and_format(&DataType::List(element.clone()))?,
        (_, DataType::Struct(fields)) => quote_json_text(format_structs(fields, array, format)?),
        (_, DataType::List(element)) => {
            let list = array.as_list::<i32>();
            let items =
                format_column(element, &slice_items(list.values(), list.offsets()), TextFormat::Json)?;
            quote_json_text(join_items(*b"[]", &items, list.offsets(), nulls, format))
        }
        (_, DataType::Map(..)) => {
            let map = array.as_map();
            let (key, value) = map.entries_fields();
            let keys = quote_json(
                &format_column(key, &slice_items(map.keys(), map.offsets()), TextFormat::Unquoted)?,
                None,
            );
            let values = format_column(value, &slice_items(map.values(), map.offsets()), TextFormat::Json)?;
            let entry_count = keys.len();
            let columns = vec![(String::new(), keys), (":".into(), values)];
            let entries =
                RowFormatter { columns, suffix: "", null_rows: None }.into_string_buffer(entry_count);
            quote_json_text(join_items(*b"{}", &entries, map.offsets(), nulls, format))
        }
        (_, DataType::Binary | DataType::BinaryView | DataType::FixedSizeBinary(_)) => {
            quote_text(primitive::format_binary(array)?)
        }
        _ => match primitive::format_unescaped(array, format)? {
            Some(strings) => strings,
            None => quote_text(primitive::format_with_arrow(array, "")?),
        },
    })
}

/// Formats columns as the members of a JSON object, each with its prefix. The closing brace is left to the caller.
pub(super) fn format_json_members(
    fields: &Fields,
    columns: &[ArrayRef],
) -> Result<Vec<(String, StringBuffer)>> {
    let mut object_members = Vec::with_capacity(fields.len());
    for (field, array) in fields.iter().zip(columns) {
        let separator = if object_members.is_empty() { '{' } else { ',' };
        let name = serde_json::Value::from(field.name().as_str());
        object_members.push((format!("{separator}{name}:"), format_column(field, array, TextFormat::Json)?));
    }
    Ok(object_members)
}

fn format_structs(fields: &Fields, array: &ArrayRef, format: TextFormat) -> Result<StringBuffer> {
    // The child of a null struct may contain an invalid variant or geometry, so it must be null too.
    let mask_child = |child: &ArrayRef| match child.data_type() {
        DataType::Struct(_) | DataType::BinaryView | DataType::Binary => nullif(child, &is_null(array)?),
        _ => Ok(child.clone()),
    };
    let children: Vec<_> = array.as_struct().columns().iter().map(mask_child).collect::<Result<_, _>>()?;
    let formatter = RowFormatter {
        columns: format_json_members(fields, &children)?,
        suffix: if fields.is_empty() { "{}" } else { "}" },
        null_rows: array.nulls().map(|nulls| (nulls, format.null_text())),
    };
    Ok(formatter.into_string_buffer(array.len()))
}

/// Returns the range of `items` that `offsets` refers to, which is a part of it if the list or map was sliced.
fn slice_items(items: &ArrayRef, offsets: &OffsetBuffer<i32>) -> ArrayRef {
    items.slice(offsets[0] as usize, (offsets[offsets.len() - 1] - offsets[0]) as usize)
}

/// Joins each row's `items` with commas, between `open` and `close`.
fn join_items(
    [open, close]: [u8; 2],
    items: &StringBuffer,
    offsets: &OffsetBuffer<i32>,
    nulls: Option<&NullBuffer>,
    format: TextFormat,
) -> StringBuffer {
    StringBuffer::build(offsets.len() - 1, nulls, format.null_text(), |row, output| {
        let [start, end] = [row, row + 1].map(|row| (offsets[row] - offsets[0]) as usize);
        output.push(open);
        for item in start..end {
            items.append_value(item, output);
            output.push(b',');
        }
        output.truncate(output.len() - usize::from(start < end));
        output.push(close);
    })
}

fn copy_strings(values: &StringViewArray, null_text: &str) -> StringBuffer {
    /// Arrow's view layout: a 32-bit length, then either up to this many inline bytes, or a 32-bit prefix, buffer
    /// index and offset.
    const MAX_INLINE_LENGTH: usize = 12;
    let views = &values.views()[..];
    let buffers = values.data_buffers();
    StringBuffer::build(values.len(), values.nulls(), null_text, |row, output| {
        let view = views[row];
        let length = views[row] as u32 as usize;
        if length <= MAX_INLINE_LENGTH {
            Value::append_prefix(&(view >> 32).to_le_bytes(), length, output);
        } else {
            append_slice_prefix(
                &buffers[(view >> 64) as u32 as usize][(view >> 96) as usize..],
                length,
                output,
            );
        }
    })
}
