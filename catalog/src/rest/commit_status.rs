//! Determining from a table's later versions whether a commit request was applied.
//!
//! No response proves that it was not: a proxy may have sent the request twice and returned the second response.

use firn_io::StoredTable;
use firn_spec::{MetadataLogEntry, StatisticsFile, TableMetadata, Update};

use crate::commit_status::{added_snapshots, is_sequence_number_taken};

/// The difference between writers' clocks that Iceberg Java tolerates in a metadata log.
const MAX_CLOCK_SKEW_MS: i64 = 60_000;

/// The status of a commit according to a reloaded table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CommitStatus {
    Applied,
    /// It was not applied, and another writer's commit prevents it from being applied later.
    Superseded,
    /// It was not applied before the reload.
    Absent,
    /// The versions that would show the status are not available, or an update cannot be verified.
    Undetermined,
}

/// A commit request that was sent.
pub(super) struct SentCommit<'a> {
    /// The version that it builds on, which has no metadata file if the commit creates the table.
    pub(super) base: &'a StoredTable,
    pub(super) updates: &'a [Update],
    /// The result of applying `updates` to `base`.
    pub(super) expected: &'a TableMetadata,
}

impl SentCommit<'_> {
    /// The status given `current`, which is `None` if no table has the name.
    pub(super) async fn check_status(&self, current: Option<&StoredTable>) -> CommitStatus {
        match current {
            Some(current) if self.is_creation() => self.check_creation(&current.metadata),
            None if self.is_creation() => CommitStatus::Absent,
            Some(current) if self.is_same_table(&current.metadata) => self.check_update(current).await,
            // The table may have been renamed after the commit.
            _ => self.status_without_history(),
        }
    }

    /// The first update that `current` does not reflect, unless an earlier version reflects them all. A response may
    /// include commits that followed this one.
    pub(super) async fn find_ignored_update(&self, current: &StoredTable) -> Option<&Update> {
        let ignored = self.find_missing_update(&current.metadata)?;
        for entry in self.find_intermediate_versions(&current.metadata).unwrap_or_default() {
            if let Ok(version) = StoredTable::read(current.storage.clone(), &entry.metadata_file).await
                && self.find_missing_update(&version.metadata).is_none()
            {
                return None;
            }
        }
        Some(ignored)
    }

    fn is_creation(&self) -> bool {
        self.base.metadata_location.is_empty()
    }

    fn is_same_table(&self, current: &TableMetadata) -> bool {
        self.base.metadata.uuid().is_none_or(|uuid| current.uuid() == Some(uuid))
    }

    fn adds_snapshots(&self) -> bool {
        added_snapshots(self.updates).next().is_some()
    }

    /// The status when the table's history is not available. A commit that adds no snapshot has no files that the
    /// caller could wrongly delete, so the server's rejection is accepted as proof.
    fn status_without_history(&self) -> CommitStatus {
        if self.adds_snapshots() { CommitStatus::Undetermined } else { CommitStatus::Absent }
    }

    fn check_creation(&self, current: &TableMetadata) -> CommitStatus {
        if current.uuid() == self.expected.uuid() || self.has_added_snapshot(current) {
            CommitStatus::Applied
        } else if self.adds_snapshots() {
            CommitStatus::Superseded
        } else {
            CommitStatus::Absent
        }
    }

    async fn check_update(&self, current: &StoredTable) -> CommitStatus {
        if current.metadata_location == self.base.metadata_location
            && !self.has_added_snapshot(&current.metadata)
        {
            return CommitStatus::Absent;
        }
        if let Some(status) = self.check_version(&current.metadata) {
            return status;
        }
        let last_sequence_number = current.metadata.last_sequence_number();
        if added_snapshots(self.updates).any(|snapshot| snapshot.sequence_number > last_sequence_number) {
            return CommitStatus::Absent;
        }
        // Later commits may have expired its snapshot, whose data files are then still live, or replaced its schema.
        let Some(entries) = self.find_intermediate_versions(&current.metadata) else {
            return self.status_without_history();
        };
        for entry in entries {
            let Ok(version) = StoredTable::read(current.storage.clone(), &entry.metadata_file).await else {
                return self.status_without_history();
            };
            if let Some(status) = self.check_version(&version.metadata) {
                return status;
            }
        }
        CommitStatus::Absent
    }

    /// `None` if this version, which is later than the base, does not decide the status.
    fn check_version(&self, version: &TableMetadata) -> Option<CommitStatus> {
        if is_sequence_number_taken(self.updates, version) {
            return Some(CommitStatus::Superseded);
        }
        if self.adds_snapshots() {
            return self.has_added_snapshot(version).then_some(CommitStatus::Applied);
        }
        if self.find_missing_update(version).is_none() {
            return Some(CommitStatus::Applied);
        }
        // Iceberg Java rejects a removal of snapshots if a concurrent expiration has removed any of them.
        let removes_expired_snapshot = self.updates.iter().any(|update| match update {
            Update::RemoveSnapshots { snapshot_ids } => {
                snapshot_ids.iter().any(|id| version.snapshot(*id).is_none())
            }
            _ => false,
        });
        removes_expired_snapshot.then_some(CommitStatus::Superseded)
    }

    fn has_added_snapshot(&self, version: &TableMetadata) -> bool {
        added_snapshots(self.updates).any(|snapshot| has_or_had_snapshot(version, snapshot.snapshot_id))
    }

    fn find_missing_update(&self, version: &TableMetadata) -> Option<&Update> {
        self.updates.iter().find(|update| !is_reflected(update, self.expected, version))
    }

    /// The logged versions that this commit can have produced, oldest first. `None` if the log may lack some.
    fn find_intermediate_versions<'t>(&self, current: &'t TableMetadata) -> Option<&'t [MetadataLogEntry]> {
        let log = current.metadata_log();
        if self.is_creation() {
            return Some(log);
        }
        let earliest_commit_ms = self.expected.last_updated_ms().saturating_sub(MAX_CLOCK_SKEW_MS);
        let base_index = log.iter().position(|entry| entry.metadata_file == self.base.metadata_location);
        let last_earlier_index =
            base_index.or_else(|| log.iter().position(|entry| entry.timestamp_ms < earliest_commit_ms))?;
        Some(&log[last_earlier_index + 1..])
    }
}

/// An expired snapshot is still recorded as the parent of its child.
fn has_or_had_snapshot(table: &TableMetadata, snapshot_id: i64) -> bool {
    table.snapshot(snapshot_id).is_some()
        || table.snapshots().iter().any(|snapshot| snapshot.parent_snapshot_id == Some(snapshot_id))
}

/// Whether the part of the table that `update` changes is the same in `actual` as in `expected`.
fn is_reflected(update: &Update, expected: &TableMetadata, actual: &TableMetadata) -> bool {
    let has_expected_value = |key: &String| actual.properties().get(key) == expected.properties().get(key);
    match update {
        Update::AssignUuid { uuid } => actual.uuid() == Some(*uuid),
        Update::AddSnapshot { snapshot } => {
            expected.snapshot(snapshot.snapshot_id).is_none()
                || has_or_had_snapshot(actual, snapshot.snapshot_id)
        }
        Update::UpgradeFormatVersion { format_version } => actual.format_version() >= *format_version,
        Update::AddSchema { schema } => {
            actual.schemas().iter().any(|existing| existing.has_same_columns(schema))
        }
        Update::SetCurrentSchema { .. } => {
            actual.current_schema().has_same_columns(expected.current_schema())
        }
        Update::AddSpec { spec } => {
            actual.specs().iter().any(|existing| existing.is_equivalent(&spec.fields))
        }
        Update::SetDefaultSpec { .. } => actual.default_spec().fields == expected.default_spec().fields,
        Update::AddSortOrder { sort_order } => {
            actual.sort_orders().iter().any(|existing| existing.fields == sort_order.fields)
        }
        Update::SetDefaultSortOrder { .. } => {
            actual.default_sort_order().fields == expected.default_sort_order().fields
        }
        Update::SetSnapshotRef { ref_name, .. } | Update::RemoveSnapshotRef { ref_name } => {
            actual.refs().get(ref_name) == expected.refs().get(ref_name)
        }
        Update::RemoveSnapshots { snapshot_ids } => {
            snapshot_ids.iter().all(|id| actual.snapshot(*id).is_none())
        }
        Update::SetLocation { .. } => actual.location() == expected.location(),
        Update::SetProperties { updates } => updates.keys().all(has_expected_value),
        Update::RemoveProperties { removals } => removals.iter().all(has_expected_value),
        Update::SetStatistics { statistics: StatisticsFile { snapshot_id, .. } }
        | Update::SetPartitionStatistics { partition_statistics: StatisticsFile { snapshot_id, .. } }
        | Update::RemoveStatistics { snapshot_id }
        | Update::RemovePartitionStatistics { snapshot_id } => {
            let is_of_snapshot = |file: &&StatisticsFile| file.snapshot_id == *snapshot_id;
            let actual_paths =
                actual.statistics_files().filter(is_of_snapshot).map(|file| &file.statistics_path);
            actual_paths
                .eq(expected.statistics_files().filter(is_of_snapshot).map(|file| &file.statistics_path))
        }
        Update::RemovePartitionSpecs { spec_ids } => spec_ids.iter().all(|id| actual.spec(*id).is_err()),
        Update::RemoveSchemas { schema_ids } => schema_ids.iter().all(|id| actual.schema(*id).is_none()),
        Update::AddEncryptionKey { .. } | Update::RemoveEncryptionKey { .. } => {
            actual.encryption_keys() == expected.encryption_keys()
        }
    }
}
