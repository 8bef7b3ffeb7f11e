//! Determining from a table's later state whether a commit was applied, as Java's `checkCommitStatus` does.

use firn_io::StoredTable;
use firn_spec::{Snapshot, TableMetadata, Update};

use crate::cleanup::file_name;

/// The snapshots that `updates` add. Their IDs are random, so they identify the commit.
pub(crate) fn added_snapshots(updates: &[Update]) -> impl Iterator<Item = &Snapshot> {
    updates.iter().filter_map(|update| match update {
        Update::AddSnapshot { snapshot } => Some(snapshot),
        _ => None,
    })
}

/// Whether `current` is the version `attempted`, or a descendant of it. `attempted` is the result of `updates`.
///
/// `Some(false)` means that the table with the UUID of `attempted` does not have the commit and never will, or that
/// `current` is another table. `None` means that the history of `current` does not determine the outcome.
pub fn descends_from(current: &StoredTable, attempted: &StoredTable, updates: &[Update]) -> Option<bool> {
    if current.metadata.uuid() != attempted.metadata.uuid() {
        return Some(false);
    }
    if added_snapshots(updates).any(|snapshot| current.metadata.snapshot(snapshot.snapshot_id).is_some()) {
        return Some(true);
    }
    let log = current.metadata.metadata_log();
    let mut history = log
        .iter()
        .map(|entry| (entry.metadata_file.as_str(), entry.timestamp_ms))
        .chain([(current.metadata_location.as_str(), current.metadata.last_updated_ms())]);
    let attempted_name = file_name(&attempted.metadata_location);
    if let Some((_, timestamp_ms)) = history.find(|(file, _)| file_name(file) == attempted_name) {
        return Some(timestamp_ms == attempted.metadata.last_updated_ms());
    }
    // If the log has the base, then the history also has the base's successor, which is not `attempted`.
    let base_name = attempted.metadata.metadata_log().last().map(|entry| file_name(&entry.metadata_file));
    let is_base_logged = log.iter().any(|entry| Some(file_name(&entry.metadata_file)) == base_name);
    (is_base_logged || is_sequence_number_taken(updates, &current.metadata)).then_some(false)
}

/// Whether another snapshot has the sequence number of one that `updates` add. The commit then was not applied, and
/// never can be.
pub(crate) fn is_sequence_number_taken(updates: &[Update], current: &TableMetadata) -> bool {
    added_snapshots(updates).filter(|added| added.sequence_number > 0).any(|added| {
        let mut others = current.snapshot_headers().filter(|other| other.snapshot_id != added.snapshot_id);
        others.any(|other| other.sequence_number == added.sequence_number)
    })
}
