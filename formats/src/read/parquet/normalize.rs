//! Corrections to a footer, before the parquet crate decodes the file by it.

use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

/// Returns `footer` with ENUM columns as strings, no unknown logical type, and the row groups' total as its row count.
/// Some writers record a total of 0, and the decoder limits its batches to that total.
pub(super) fn normalize_footer(footer: &ParquetMetaData) -> Result<ParquetMetaData> {
    let mut row_count = 0i64;
    for group in footer.row_groups() {
        let sum = row_count.checked_add(group.num_rows()).filter(|_| group.num_rows() >= 0);
        row_count =
            sum.ok_or_else(|| ParquetError::General(format!("a row group has {} rows", group.num_rows())))?;
    }
    let original = footer.file_metadata();
    let schema = normalize_type(&original.schema_descr().root_schema_ptr())?;
    let metadata = FileMetaData::new(
        original.version(),
        row_count.max(original.num_rows()),
        original.created_by().map(String::from),
        original.key_value_metadata().cloned(),
        Arc::new(SchemaDescriptor::new(schema)),
        original.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(metadata, footer.row_groups().to_vec()))
}

/// Whether the column's logical type is newer than the parquet crate.
pub(super) fn has_unknown_logical_type(column: &Type) -> bool {
    matches!(column.get_basic_info().logical_type_ref(), Some(LogicalType::_Unknown { .. }))
}

fn normalize_type(column: &TypePtr) -> Result<TypePtr> {
    match &**column {
        Type::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(normalize_type).collect::<Result<_>>()?;
            Ok(Arc::new(Type::GroupType { basic_info: basic_info.clone(), fields }))
        }
        Type::PrimitiveType { basic_info, physical_type, type_length, .. } => {
            let is_enum = basic_info.converted_type() == ConvertedType::ENUM;
            if !is_enum && !has_unknown_logical_type(column) {
                return Ok(column.clone());
            }
            let builder = Type::primitive_type_builder(basic_info.name(), *physical_type)
                .with_repetition(basic_info.repetition())
                .with_length(*type_length)
                .with_logical_type(is_enum.then_some(LogicalType::String));
            Ok(Arc::new(builder.build()?))
        }
    }
}
