//! The serializable unit of a scan plan.

use std::sync::Arc;

use firn_spec::{DataFile, FieldId, ManifestEntry, Predicate, Value};
use serde::{Deserialize, Serialize};

/// One data file to read, with its delete files and residual predicate.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[doc(alias = "FileScanTask")]
pub struct ScanTask {
    /// The data file. It has the metrics of the filter columns, or of all with [`crate::Scan::with_all_metrics`].
    pub file: DataFile,
    /// The data sequence number of the file.
    pub sequence_number: i64,
    /// The delete files and deletion vectors that may apply to the file.
    pub deletes: Vec<Arc<ManifestEntry>>,
    /// The part of the filter that the file's partition and metrics do not decide.
    pub residual: Predicate,
    /// The file's identity partition values by source field ID, used for columns that the file lacks.
    pub constants: Vec<(FieldId, Option<Value>)>,
}

impl ScanTask {
    /// The number of rows that the task returns, if metadata determines it exactly.
    pub fn row_count(&self) -> Option<u64> {
        let deleted_count = match self.deletes.as_slice() {
            [] => 0,
            // A position delete file may list a position twice; a deletion vector cannot.
            [delete] if delete.file.is_deletion_vector() => u64::try_from(delete.file.record_count).ok()?,
            _ => return None,
        };
        // A `record_count` of 0 may be copied from a Parquet footer whose writer did not set it.
        if self.file.record_count <= 0 || self.residual != Predicate::Always {
            return None;
        }
        self.file.record_count.unsigned_abs().checked_sub(deleted_count)
    }
}
