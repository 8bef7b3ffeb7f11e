//! Columns that the spec reserves.

use std::sync::LazyLock;

use crate::{Error, Field, FieldId, FormatVersion, Result, Schema, Type};

/// A metadata column, which every table has although no schema lists it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum MetadataColumn {
    /// `_file`: the location of the row's data file.
    File,
    /// `_pos`: the row's 0-based position in that file.
    Pos,
    /// `_row_id`: the row lineage ID; null before format version 3.
    RowId,
    /// `_last_updated_sequence_number`: the commit that last changed the row; null before format version 3.
    LastUpdatedSequenceNumber,
}

static FIELDS: LazyLock<[Field; 4]> = LazyLock::new(|| {
    [
        Field::required(2_147_483_646, "_file", Type::String),
        Field::required(2_147_483_645, "_pos", Type::Long),
        Field::optional(2_147_483_540, "_row_id", Type::Long),
        Field::optional(2_147_483_539, "_last_updated_sequence_number", Type::Long),
    ]
});

impl MetadataColumn {
    /// All metadata columns.
    pub const ALL: [Self; 4] = [Self::File, Self::Pos, Self::RowId, Self::LastUpdatedSequenceNumber];

    /// The column's reserved ID, name and type.
    pub fn field(self) -> &'static Field {
        &FIELDS[self as usize]
    }

    /// Returns the metadata column with the reserved `id`.
    pub fn with_id(id: FieldId) -> Option<Self> {
        Self::ALL.into_iter().find(|column| column.field().id == id)
    }

    /// Checks that a table of this format version has values for the column.
    ///
    /// # Errors
    /// For a row lineage column before version 3, where it is null in every row.
    pub fn check_version(self, version: FormatVersion) -> Result<()> {
        if version < FormatVersion::V3 && matches!(self, Self::RowId | Self::LastUpdatedSequenceNumber) {
            return Err(Error::Invalid(format!(
                "{} needs format version 3; upgrade with ALTER TABLE ... SET TBLPROPERTIES ('format-version' = '3')",
                self.field().name
            )));
        }
        Ok(())
    }

    /// Returns the metadata column called `name`, ignoring case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|column| column.field().name.eq_ignore_ascii_case(name))
    }
}

pub(crate) const DELETE_FILE_PATH_ID: FieldId = 2_147_483_546;

/// The columns of a position delete file: `file_path` and `pos`.
pub fn position_delete_schema() -> Schema {
    Schema::new(vec![
        Field::required(DELETE_FILE_PATH_ID, "file_path", Type::String),
        Field::required(2_147_483_545, "pos", Type::Long),
    ])
}
