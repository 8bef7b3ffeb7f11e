//! The `data_file` struct of a manifest entry.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::schema::DELETE_FILE_PATH_ID;
use crate::{FieldId, Partition, Value};

/// The content type of a file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DataContentType {
    /// Rows.
    #[default]
    Data = 0,
    /// The positions of deleted rows: a Parquet file, or a deletion vector.
    PositionDeletes = 1,
    /// The keys of deleted rows.
    EqualityDeletes = 2,
}

/// The format of a data file or delete file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileFormat {
    /// Apache Parquet.
    #[default]
    Parquet,
    /// Puffin, for deletion vectors.
    Puffin,
    /// Apache Avro, which Firn lists but does not read rows from.
    Avro,
    /// Apache ORC, which Firn lists but does not read rows from.
    Orc,
}

impl FileFormat {
    pub(super) fn from_name(name: &str) -> Option<Self> {
        [Self::Parquet, Self::Puffin, Self::Avro, Self::Orc]
            .into_iter()
            .find(|format| format.as_str().eq_ignore_ascii_case(name))
    }

    /// The format's name in upper case, which some readers require.
    pub fn as_str(self) -> &'static str {
        ["PARQUET", "PUFFIN", "AVRO", "ORC"][self as usize]
    }
}

impl Display for FileFormat {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The metrics of one column in one file. `None` means unknown, not zero.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ColumnMetrics {
    /// The column's field ID.
    pub field_id: FieldId,
    /// The column's size in the file, in bytes.
    pub size: Option<i64>,
    /// The number of values, including nulls and NaNs.
    pub value_count: Option<i64>,
    /// The number of nulls.
    pub null_count: Option<i64>,
    /// The number of NaNs.
    pub nan_count: Option<i64>,
    /// The inclusive lower bound, in the binary serialization of the column's type at write time.
    pub lower_bound: Option<Vec<u8>>,
    /// The inclusive upper bound, in the same serialization.
    pub upper_bound: Option<Vec<u8>>,
}

impl ColumnMetrics {
    /// Creates metrics for `field_id` in which every value is unknown.
    pub fn new(field_id: FieldId) -> Self {
        Self { field_id, ..Self::default() }
    }
}

/// A data file, a delete file or a deletion vector. Its [`crate::Statistics`] are its column metrics; pair it with
/// [`crate::PartitionStatistics`] to use its partition too.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct DataFile {
    /// The content type.
    pub content: DataContentType,
    /// The file's location as recorded. Position deletes refer to the file by this exact string.
    pub path: String,
    /// The file format.
    pub format: FileFormat,
    /// The ID of the partition spec that the file was written with.
    pub spec_id: i32,
    /// The partition tuple: one value for each field of that spec.
    pub partition: Partition,
    /// The number of rows; -1 in some old imports.
    pub record_count: i64,
    /// The file size. Some writers record an incorrect value.
    pub file_size_in_bytes: i64,
    /// The column metrics, sorted by field ID.
    pub metrics: Vec<ColumnMetrics>,
    /// The encryption key metadata, if the file is encrypted.
    pub key_metadata: Option<Vec<u8>>,
    /// The start offsets of the row groups.
    pub split_offsets: Vec<i64>,
    /// For equality deletes, the key columns.
    pub equality_ids: Vec<FieldId>,
    /// The ID of the sort order of the rows.
    pub sort_order_id: Option<i32>,
    /// The `_row_id` of its first row (v3). A new file has none, and inherits one.
    pub first_row_id: Option<i64>,
    /// For position deletes, the one data file that they all refer to.
    pub referenced_data_file: Option<String>,
    /// For a deletion vector, the offset of the blob in the Puffin file.
    pub content_offset: Option<i64>,
    /// For a deletion vector, its blob's length.
    pub content_size_in_bytes: Option<i64>,
}

impl DataFile {
    /// An unpartitioned Parquet data file of spec 0, with no metrics.
    pub fn parquet(path: impl Into<String>, record_count: i64, file_size_in_bytes: i64) -> Self {
        Self { path: path.into(), record_count, file_size_in_bytes, ..Self::default() }
    }

    /// The metrics of one column.
    pub fn metrics_of(&self, field_id: FieldId) -> Option<&ColumnMetrics> {
        self.metrics.get(self.metrics.binary_search_by_key(&field_id, |metrics| metrics.field_id).ok()?)
    }

    /// Whether any partition value is [`Value::Erased`].
    pub fn has_erased_partition(&self) -> bool {
        self.partition.iter().any(|value| matches!(value, Some(Value::Erased)))
    }

    /// Whether the file is a deletion vector.
    pub fn is_deletion_vector(&self) -> bool {
        self.content == DataContentType::PositionDeletes && self.format == FileFormat::Puffin
    }

    /// For position deletes, the single data file that they refer to, from `referenced_data_file` or from equal
    /// `file_path` bounds.
    pub fn only_referenced_file(&self) -> Option<&str> {
        self.referenced_data_file.as_deref().or_else(|| {
            let paths = self
                .metrics_of(DELETE_FILE_PATH_ID)
                .filter(|paths| paths.lower_bound == paths.upper_bound)?;
            str::from_utf8(paths.lower_bound.as_deref()?).ok()
        })
    }
}
