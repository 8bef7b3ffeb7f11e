//! Manifest lists.

mod read;
mod write;

use serde::{Deserialize, Serialize};

pub use self::read::read_manifest_list;
pub use self::write::write_manifest_list;
use crate::avro::ContainerReader;
use crate::{Error, Result, Snapshot};

/// The content type of a manifest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ManifestContent {
    /// Data files.
    #[default]
    Data = 0,
    /// Delete files and deletion vectors.
    Deletes = 1,
}

/// The summary of one partition field's values in a manifest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FieldSummary {
    /// Whether any value is null.
    pub contains_null: bool,
    /// Whether any value is NaN, if known.
    pub contains_nan: Option<bool>,
    /// The serialized minimum; `None` if all values are null or NaN.
    pub lower_bound: Option<Vec<u8>>,
    /// The serialized maximum; `None` if all values are null or NaN.
    pub upper_bound: Option<Vec<u8>>,
}

/// An entry of a manifest list. A count of `None` is unknown, which v1 allows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ManifestFile {
    /// The manifest's location as recorded.
    pub path: String,
    /// The manifest's size in bytes, or 0 if unknown. Some writers record an incorrect value.
    pub length: i64,
    /// The ID of the partition spec of all files in the manifest.
    pub spec_id: i32,
    /// The content type.
    pub content: ManifestContent,
    /// The sequence number of the commit that added the manifest.
    pub sequence_number: i64,
    /// The minimum data sequence number of the live files.
    pub min_sequence_number: i64,
    /// The ID of the snapshot that added the manifest.
    pub added_snapshot_id: i64,
    /// The number of entries with status [`crate::ManifestStatus::Added`].
    pub added_files_count: Option<i32>,
    /// The number of entries with status [`crate::ManifestStatus::Existing`].
    pub existing_files_count: Option<i32>,
    /// The number of entries with status [`crate::ManifestStatus::Deleted`].
    pub deleted_files_count: Option<i32>,
    /// The number of rows in added files.
    pub added_rows_count: Option<i64>,
    /// The number of rows in existing files.
    pub existing_rows_count: Option<i64>,
    /// The number of rows in deleted files.
    pub deleted_rows_count: Option<i64>,
    /// A summary for each partition field; empty if unknown.
    pub partitions: Vec<FieldSummary>,
    /// The encryption key metadata, if the manifest is encrypted.
    pub key_metadata: Option<Vec<u8>>,
    /// The first row ID that the manifest's files inherit (v3).
    pub first_row_id: Option<i64>,
}

impl ManifestFile {
    /// Reads the manifest list of `snapshot`. Unlike [`read_manifest_list`], this detects another writer's file that
    /// is truncated after its header, which is valid Avro and would read as an empty table.
    ///
    /// # Errors
    /// If the manifest list is corrupt.
    pub fn read_list(bytes: &[u8], snapshot: &Snapshot) -> Result<Vec<Self>> {
        let manifests = read_manifest_list(bytes)?;
        // Some writers record incorrect totals, so only an empty list is checked against the summary.
        let has_files =
            |key: &str| snapshot.summary.get(key).and_then(|count| count.parse().ok()) > Some(0u64);
        if manifests.is_empty()
            && ["added-data-files", "added-delete-files"].into_iter().any(has_files)
            && has_files("total-data-files")
        {
            return Err(Error::corrupt(
                "manifest list",
                "it is empty, but its snapshot has files; it may be truncated",
            ));
        }
        Ok(manifests)
    }

    /// Describes a manifest that an early v1 snapshot names directly, in [`Snapshot::manifests`], from its bytes.
    ///
    /// # Errors
    /// If the manifest is corrupt.
    pub fn from_v1_manifest(path: &str, bytes: &[u8], snapshot: &Snapshot) -> Result<Self> {
        let header = ContainerReader::new(bytes, "manifest", |_| None)?.header("partition-spec-id");
        Ok(Self {
            path: path.into(),
            length: bytes.len() as i64,
            spec_id: header.and_then(|id| str::from_utf8(id).ok()?.parse().ok()).unwrap_or(0),
            added_snapshot_id: snapshot.snapshot_id,
            ..Self::default()
        })
    }

    /// Whether the manifest may have an added or existing entry.
    pub fn may_have_live_files(&self) -> bool {
        self.added_files_count != Some(0) || self.existing_files_count != Some(0)
    }

    /// Whether all six counts are known, as [`write_manifest_list`] needs them to be after v1.
    pub fn has_counts(&self) -> bool {
        self.file_counts().iter().chain(&self.row_counts()).all(Option::is_some)
    }

    fn file_counts(&self) -> [Option<i64>; 3] {
        [self.added_files_count, self.existing_files_count, self.deleted_files_count]
            .map(|count| count.map(i64::from))
    }

    fn row_counts(&self) -> [Option<i64>; 3] {
        [self.added_rows_count, self.existing_rows_count, self.deleted_rows_count]
    }
}
