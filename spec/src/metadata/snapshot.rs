//! Snapshots, references, logs and statistics files.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::{Error, ExtraFields, Properties, Result};

/// The default branch of reads and writes.
pub const MAIN_BRANCH: &str = "main";

/// The table's files after one commit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Snapshot {
    /// The snapshot's ID, unique within the table.
    pub snapshot_id: i64,
    /// The ID of the parent snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_snapshot_id: Option<i64>,
    /// The sequence number of the commit; 0 in v1.
    #[serde(default, deserialize_with = "crate::null_as_default", skip_serializing_if = "is_zero")]
    pub sequence_number: i64,
    /// The creation time, in milliseconds since the epoch.
    pub timestamp_ms: i64,
    /// The location of the manifest list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest_list: Option<String>,
    /// The manifest locations, in early v1 tables that have no list. See [`crate::ManifestFile::from_v1_manifest`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifests: Option<Vec<String>>,
    /// The summary: `operation`, metrics and custom properties.
    #[serde(
        default,
        deserialize_with = "crate::null_as_default",
        skip_serializing_if = "Properties::is_empty"
    )]
    pub summary: Properties,
    /// The ID of the current schema at creation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_id: Option<i32>,
    /// The first `_row_id` that the snapshot assigned (v3).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_row_id: Option<i64>,
    /// The number of row IDs that the snapshot reserved (v3).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added_rows: Option<i64>,
    /// Unrecognized JSON fields.
    #[serde(flatten)]
    pub extra_fields: ExtraFields,
}

/// The fields of a [`Snapshot`] that are available without materializing it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SnapshotHeader {
    /// The snapshot's ID, unique within the table.
    pub snapshot_id: i64,
    /// The sequence number of the commit; 0 in v1.
    pub sequence_number: i64,
    /// The creation time, in milliseconds since the epoch.
    pub timestamp_ms: i64,
    /// The ID of the current schema at creation.
    pub schema_id: Option<i32>,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

/// The kind of change that a snapshot made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// Only data files were added.
    Append,
    /// Files were replaced without changing the rows.
    Replace,
    /// Rows were added and removed.
    Overwrite,
    /// Rows were only removed.
    Delete,
}

impl Operation {
    /// The value of `operation` in a snapshot summary.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Append => "append",
            Self::Replace => "replace",
            Self::Overwrite => "overwrite",
            Self::Delete => "delete",
        }
    }
}

impl Snapshot {
    /// The summary's operation. A missing or unknown one is an overwrite, which has the weakest guarantees.
    pub fn operation(&self) -> Operation {
        let has_name = |operation: &Operation| {
            self.summary.get("operation").is_some_and(|name| name == operation.as_str())
        };
        [Operation::Append, Operation::Replace, Operation::Delete]
            .into_iter()
            .find(has_name)
            .unwrap_or(Operation::Overwrite)
    }
}

/// The type of a snapshot reference.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RefKind {
    /// A mutable reference that commits advance.
    Branch,
    /// A label for one snapshot.
    Tag,
}

impl Display for RefKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Branch { "branch" } else { "tag" })
    }
}

/// A branch or a tag.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct SnapshotRef {
    /// The ID of the referenced snapshot.
    pub snapshot_id: i64,
    /// Whether the reference is a branch or a tag.
    #[serde(rename = "type")]
    pub kind: RefKind,
    /// For a branch, the minimum number of snapshots that expiration retains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_snapshots_to_keep: Option<i32>,
    /// For a branch, the age at which its snapshots may expire.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_snapshot_age_ms: Option<i64>,
    /// The age of its snapshot at which the reference itself may expire.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_ref_age_ms: Option<i64>,
    /// Unrecognized JSON fields.
    #[serde(flatten)]
    pub extra_fields: ExtraFields,
}

impl SnapshotRef {
    /// Creates a reference that uses the table's retention properties.
    pub fn new(kind: RefKind, snapshot_id: i64) -> Self {
        Self {
            snapshot_id,
            kind,
            min_snapshots_to_keep: None,
            max_snapshot_age_ms: None,
            max_ref_age_ms: None,
            extra_fields: ExtraFields::new(),
        }
    }
}

/// When a snapshot became the head of `main`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct SnapshotLogEntry {
    /// The time, in milliseconds since the epoch.
    pub timestamp_ms: i64,
    /// The ID of the snapshot that became current.
    pub snapshot_id: i64,
}

/// An earlier metadata file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct MetadataLogEntry {
    /// The file's `last-updated-ms`.
    pub timestamp_ms: i64,
    /// The file's location.
    pub metadata_file: String,
}

/// A file of table or partition statistics. Firn keeps it until its snapshot expires.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct StatisticsFile {
    /// The ID of the snapshot that the statistics describe.
    pub snapshot_id: i64,
    /// The file's location.
    pub statistics_path: String,
    /// The other JSON fields, such as `file-size-in-bytes` and `blob-metadata`.
    #[serde(flatten)]
    pub extra_fields: ExtraFields,
}

impl StatisticsFile {
    /// Checks that `extra_fields` has `keys`. Java cannot load a table whose statistics lack a required field.
    pub(super) fn check_required_fields(&self, keys: &[&str]) -> Result<()> {
        for key in keys {
            if self.extra_fields.get(*key).is_none_or(serde_json::Value::is_null) {
                return Err(Error::Invalid(format!(
                    "statistics file {} lacks the required field {key}",
                    self.statistics_path
                )));
            }
        }
        Ok(())
    }
}
