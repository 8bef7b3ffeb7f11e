//! Manifests and manifest lists: the Avro files that list a snapshot's data files and delete files.

mod data_file;
mod entry_schema;
mod fields;
mod group;
mod imported_bounds;
mod list;
mod partition_value;
mod read;
mod write;

use serde::{Deserialize, Serialize};

pub use self::data_file::{ColumnMetrics, DataContentType, DataFile, FileFormat};
pub use self::group::ManifestGroup;
pub use self::list::{FieldSummary, ManifestContent, ManifestFile, read_manifest_list, write_manifest_list};
pub use self::read::{ManifestReader, read_manifest_schema};
pub use self::write::ManifestWriter;

/// The sequence number of an uncommitted file or manifest, which inherits that of its snapshot.
pub const UNASSIGNED_SEQUENCE_NUMBER: i64 = -1;

/// The status of a manifest entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ManifestStatus {
    /// An earlier snapshot added the file.
    Existing = 0,
    /// The manifest's snapshot added the file.
    Added = 1,
    /// The manifest's snapshot deleted the file. Scans ignore the entry.
    Deleted = 2,
}

/// A manifest entry, with inherited values resolved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ManifestEntry {
    /// The entry's status.
    pub status: ManifestStatus,
    /// The ID of the snapshot that added the file or, for a deleted entry, deleted it.
    pub snapshot_id: i64,
    /// The data sequence number, which determines the delete files that apply.
    pub sequence_number: i64,
    /// The sequence number of the commit that added the file, if known.
    pub file_sequence_number: Option<i64>,
    /// The file.
    pub file: DataFile,
}

impl ManifestEntry {
    /// The entry for a file that this snapshot adds.
    pub fn added(snapshot_id: i64, file: DataFile) -> Self {
        Self {
            status: ManifestStatus::Added,
            snapshot_id,
            sequence_number: UNASSIGNED_SEQUENCE_NUMBER,
            file_sequence_number: None,
            file,
        }
    }

    /// Whether the file is part of the snapshot.
    pub fn is_live(&self) -> bool {
        self.status != ManifestStatus::Deleted
    }
}
