//! Finds the snapshots that still contain values of dropped columns, and why each is retained.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use firn_io::StoredTable;
use firn_spec::{FieldId, ManifestFile, now_ms};
use foldhash::{HashMap, HashSet};
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;

use super::retention::Retention;
use super::{ExpireOptions, RetainedSnapshots, RetentionReason};
use crate::Result;
use crate::dropped_columns::{
    StorageCriterion, collect_subtree_ids, find_stored_fields, get_latest_name, has_value_in_entry,
    list_dropped_fields,
};
use crate::manifests::{self, MetricsProjection};

/// A dropped column, and the snapshots whose data files, delete files or manifests still contain its values.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DroppedValues {
    /// The field ID.
    pub field_id: FieldId,
    /// The latest name of the column.
    pub column: String,
    /// The snapshots that contain its values, grouped by retention reason. Empty if there is none.
    pub holders: Vec<RetainedSnapshots>,
}

impl Display for DroppedValues {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let holders: Vec<_> = self.holders.iter().map(RetainedSnapshots::to_string).collect();
        match holders.is_empty() {
            true => write!(f, "no snapshot holds values of dropped column {}", self.column),
            false => write!(
                f,
                "values of dropped column {} are still held by: {}",
                self.column,
                holders.join("; ")
            ),
        }
    }
}

/// For each dropped column, finds the branches, tags and retention settings that keep its values in storage. A
/// field of a dropped struct, list or map is reported as part of that column. Each manifest is read once.
///
/// # Errors
/// If the table's files cannot be read.
#[tracing::instrument(level = "debug", skip_all)]
pub async fn dropped_values(table: &StoredTable) -> Result<Vec<DroppedValues>> {
    let metadata = &table.metadata;
    let dropped = list_dropped_fields(metadata);
    if dropped.is_empty() {
        return Ok(Vec::new());
    }
    let retained = Retention::compute(metadata, &ExpireOptions::default(), now_ms())?.retained;
    let mut index = DroppedFieldIndex {
        table,
        dropped: &dropped,
        manifests: HashMap::default(),
        files: HashMap::default(),
    };
    let mut holders = BTreeMap::<(FieldId, RetentionReason), RetainedSnapshots>::new();
    let mut manifest_lists = manifests::read_manifest_lists(table, metadata.snapshots().to_vec());
    while let Some((snapshot, manifest_files)) = manifest_lists.next().await {
        let reasons =
            retained.get(&snapshot.snapshot_id).map_or(&[RetentionReason::Expirable][..], Vec::as_slice);
        for id in index.find_fields_in(manifest_files?).await? {
            for reason in reasons {
                let new_group = || RetainedSnapshots {
                    reason: reason.clone(),
                    snapshot_ids: Vec::new(),
                    newest_timestamp_ms: 0,
                };
                let group = holders.entry((id, reason.clone())).or_insert_with(new_group);
                group.snapshot_ids.push(snapshot.snapshot_id);
                group.newest_timestamp_ms = group.newest_timestamp_ms.max(snapshot.timestamp_ms);
            }
        }
    }
    let describe = |id: &FieldId| DroppedValues {
        field_id: *id,
        column: get_latest_name(metadata, *id),
        holders: holders
            .iter()
            .filter(|((field_id, _), _)| field_id == id)
            .map(|(_, group)| group.clone())
            .collect(),
    };
    Ok(dropped.iter().map(describe).collect())
}

/// Caches the dropped field IDs that each manifest and each file contains, by path.
struct DroppedFieldIndex<'a> {
    table: &'a StoredTable,
    dropped: &'a [FieldId],
    manifests: HashMap<String, HashSet<FieldId>>,
    files: HashMap<String, Vec<FieldId>>,
}

impl DroppedFieldIndex<'_> {
    async fn find_fields_in(&mut self, manifest_files: Vec<ManifestFile>) -> Result<HashSet<FieldId>> {
        let unread: Vec<_> = manifest_files
            .iter()
            .filter(|manifest| !self.manifests.contains_key(&manifest.path))
            .cloned()
            .collect();
        let metadata = &self.table.metadata;
        let subtrees: Vec<_> =
            self.dropped.iter().map(|id| (*id, collect_subtree_ids(metadata, *id))).collect();
        let metric_field_ids = subtrees.iter().flat_map(|(_, subtree_ids)| subtree_ids).copied().collect();
        let mut unread = manifests::read_entries(self.table, unread, MetricsProjection::Of(metric_field_ids));
        while let Some((manifest, entries)) = unread.try_next().await? {
            let live_files = || entries.iter().filter(|entry| entry.is_live()).map(|entry| &entry.file);
            let new_files: Vec<_> =
                live_files().filter(|file| !self.files.contains_key(&file.path)).cloned().collect();
            let paths: Vec<_> = new_files.iter().map(|file| file.path.clone()).collect();
            self.files.extend(paths.into_iter().zip(
                find_stored_fields(self.table, new_files, self.dropped, StorageCriterion::Values).await?,
            ));

            let mut field_ids: HashSet<_> =
                live_files().filter_map(|file| self.files.get(&file.path)).flatten().copied().collect();
            let has_value = |subtree_ids| {
                entries.iter().any(|entry| has_value_in_entry(metadata, &entry.file, subtree_ids))
            };
            field_ids
                .extend(subtrees.iter().filter(|(_, subtree_ids)| has_value(subtree_ids)).map(|(id, _)| *id));
            self.manifests.insert(manifest.path, field_ids);
        }
        Ok(manifest_files
            .iter()
            .filter_map(|manifest| self.manifests.get(&manifest.path))
            .flatten()
            .copied()
            .collect())
    }
}
