//! Conflict validation: decides whether a staged snapshot is still correct after concurrent commits.
//!
//! An append reads no rows, so it conflicts only with a change that makes its files invalid, such as a table
//! replacement. A delete, update, overwrite or compaction records what it read in a [`ReadSet`]. It is equivalent
//! to running after the concurrent commits if the branch still descends from the snapshot that it read, and none of
//! the new snapshots on the branch:
//!
//! - adds a data file that may match its conflict filter, since it would have changed those rows too;
//! - removes a data file that it read, since it would restore or duplicate that file's rows;
//! - adds a delete file that may apply to a data file that it read, since it would restore the deleted rows.
//!
//! Each check uses partition values and metrics, so it can report a false conflict but cannot miss one. If the
//! history since the base snapshot is incomplete, validation fails.

use std::sync::Arc;

use firn_io::StoredTable;
use firn_spec::{
    DataContentType, DataFile, FormatVersion, ManifestEntry, ManifestStatus, Match, Operation, Partition,
    PartitionStatistics, Predicate, Snapshot, TableMetadata, Value,
};
use foldhash::HashSet;
use futures::{StreamExt, TryStreamExt};

use super::fail_with_conflict;
use crate::Result;
use crate::manifests::{self, MetricsProjection};
use crate::snapshot::FileChange;

/// The rows and files that a delete, update, overwrite or compaction read.
#[derive(Debug, Clone, Default)]
pub(crate) struct ReadSet {
    /// Concurrently added rows that may match this predicate are a conflict. `Never` under snapshot isolation and
    /// for compaction.
    pub(crate) conflict_filter: Predicate,
    /// Restricts `conflict_filter` to these partitions, which all have one spec.
    pub(crate) partition_scope: Option<HashSet<(i32, Partition)>>,
    /// The paths of the data files that were read. `partitions` has their spec IDs and partition tuples.
    pub(crate) files: HashSet<String>,
    pub(crate) partitions: HashSet<(i32, Partition)>,
    /// Whether an earlier snapshot of the same transaction was read. Its row IDs and sequence number change on a
    /// retry.
    pub(crate) includes_staged_snapshot: bool,
}

impl ReadSet {
    pub(crate) fn new<'a>(conflict_filter: Predicate, files: impl IntoIterator<Item = &'a DataFile>) -> Self {
        let mut read_set = Self { conflict_filter, ..Self::default() };
        for file in files {
            read_set.files.insert(file.path.clone());
            read_set.partitions.insert((file.spec_id, file.partition.clone()));
        }
        read_set
    }

    fn conflicts_with_data_file(&self, file: &DataFile, metadata: &TableMetadata) -> Result<bool> {
        let partition = PartitionStatistics::from_partition(metadata.spec(file.spec_id)?, &file.partition);
        let is_outside_scope = |scope: &HashSet<(i32, Partition)>| {
            scope.iter().next().is_some_and(|(spec_id, _)| *spec_id == file.spec_id)
                && !has_partition(scope, file, metadata)
        };
        Ok(self.conflict_filter.evaluate(&(file, partition)) != Match::None
            && !self.partition_scope.as_ref().is_some_and(is_outside_scope))
    }

    fn conflicts_with_delete_file(&self, delete_file: &DataFile, metadata: &TableMetadata) -> Result<bool> {
        let is_global = delete_file.content == DataContentType::EqualityDeletes
            && metadata.spec(delete_file.spec_id)?.is_unpartitioned();
        Ok(match delete_file.only_referenced_file() {
            Some(target) => self.files.contains(target),
            None => {
                (is_global && !self.files.is_empty())
                    || has_partition(&self.partitions, delete_file, metadata)
            }
        })
    }
}

fn has_partition(partitions: &HashSet<(i32, Partition)>, file: &DataFile, metadata: &TableMetadata) -> bool {
    if partitions.contains(&(file.spec_id, file.partition.clone())) {
        return true;
    }
    // A type promotion since the read changes the representation of equal values, so compare them by value.
    let is_equal = |(left, right): (&Option<Value>, &Option<Value>)| match (left, right) {
        (Some(Value::Erased), _) | (_, Some(Value::Erased)) => true,
        (Some(left), Some(right)) => left.sql_cmp(right).is_none_or(std::cmp::Ordering::is_eq),
        _ => left == right,
    };
    (metadata.schemas().len() > 1 || metadata.specs().len() > 1)
        && partitions
            .iter()
            .any(|(id, values)| *id == file.spec_id && values.iter().zip(&file.partition).all(is_equal))
}

/// Whether both versions have the same current schema, default spec and default sort order, including their IDs.
pub(super) fn has_same_definition(left: &TableMetadata, right: &TableMetadata) -> bool {
    left.current_schema().has_same_columns(right.current_schema())
        && left.default_spec() == right.default_spec()
        && left.default_sort_order() == right.default_sort_order()
}

/// Validates that files written for `original` are readable in `current`. Nullability is validated separately.
pub(super) fn validate_schema_compatibility(
    original: &TableMetadata,
    current: &TableMetadata,
    change: &FileChange,
    is_rewrite: bool,
) -> Result<()> {
    if is_rewrite && original.format_version() != current.format_version() {
        return fail_with_conflict("the format version was upgraded");
    }
    let write_schema = original.current_schema();
    let current_schema = current.current_schema();
    if Arc::ptr_eq(write_schema, current_schema) || change.added.is_empty() {
        return Ok(());
    }
    if !write_schema.fields().iter().any(|field| current_schema.field(field.id).is_some()) {
        return fail_with_conflict("the table was replaced");
    }
    let last_field_id = original.highest_field_id();
    for field in current_schema.walk() {
        let column_path = || current_schema.path_of(field.id).unwrap_or_default();
        match write_schema.field(field.id) {
            Some(write_field)
                if !write_field.ty.is_same_kind(&field.ty)
                    && write_field.ty.promotion_version(&field.ty).is_none() =>
            {
                return fail_with_conflict(format!("column {} is now of type {}", column_path(), field.ty));
            }
            None if is_rewrite && field.id <= last_field_id => {
                return fail_with_conflict(format!(
                    "column {} was restored, and the rewritten rows lack it",
                    column_path()
                ));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Validates `change` against the snapshots that were committed to `branch` between `base` and `new_base`.
/// `read_set` is `None` for an append.
pub(super) async fn validate_concurrent_commits(
    base: &TableMetadata,
    new_base: &StoredTable,
    branch: &str,
    change: &FileChange,
    read_set: Option<&ReadSet>,
) -> Result<()> {
    let current = &*new_base.metadata;
    let new_snapshots = list_snapshots_since(base, current, branch);
    let Some(read_set) = read_set else {
        let is_replaced = !base.current_schema().has_same_columns(current.current_schema())
            && is_history_replaced(base, current, branch);
        if is_replaced {
            return fail_with_conflict("the table was replaced");
        }
        return validate_paths_are_new(new_base, new_snapshots.unwrap_or_default(), change).await;
    };
    let Some(mut new_snapshots) = new_snapshots else {
        return fail_with_conflict(format!(
            "branch {branch:?} was rolled back or replaced, or its snapshots have expired"
        ));
    };
    // The new files store row IDs, or carry a data sequence number, that were derived from the base version.
    let materializes_lineage = (base.format_version() >= FormatVersion::V3
        || change.data_sequence_number.is_some())
        && change.added.iter().any(|file| file.content == DataContentType::Data);
    if read_set.includes_staged_snapshot
        && materializes_lineage
        && base.last_sequence_number() != current.last_sequence_number()
    {
        return fail_with_conflict(
            "another commit was assigned the row IDs of rows that this one both adds and rewrites",
        );
    }
    let had_no_row_ids = base.snapshot_of_ref(branch).is_some_and(|head| head.first_row_id.is_none());
    if had_no_row_ids
        && materializes_lineage
        && new_snapshots.iter().any(|snapshot| snapshot.first_row_id.is_some())
    {
        return fail_with_conflict("row IDs were assigned to the rows that this transaction rewrites");
    }

    new_snapshots.retain(|snapshot| {
        snapshot.operation() != Operation::Append || read_set.conflict_filter != Predicate::Never
    });
    validate_changed_files(new_base, new_snapshots, &change.scope, |entry, snapshot| {
        describe_conflict(entry.status, &entry.file, snapshot, current, change, read_set)
    })
    .await
}

/// Validates that `new_snapshots` added none of the caller's files in `change`. One of them may be an earlier request
/// for the same files, which was applied after its outcome had been reported as unknown.
async fn validate_paths_are_new(
    new_base: &StoredTable,
    new_snapshots: Vec<Arc<Snapshot>>,
    change: &FileChange,
) -> Result<()> {
    if !change.has_external_files {
        return Ok(());
    }
    let paths: HashSet<&str> = change.added.iter().map(|file| file.path.as_str()).collect();
    validate_changed_files(new_base, new_snapshots, &Predicate::Always, |entry, _| {
        let is_duplicate = entry.status == ManifestStatus::Added && paths.contains(entry.file.path.as_str());
        Ok(is_duplicate.then_some("already added a file that this change appends"))
    })
    .await
}

/// Fails with a conflict if `describe` returns a description for an entry that one of `new_snapshots` added or
/// deleted. Manifests that cannot match `scope` are skipped.
async fn validate_changed_files(
    new_base: &StoredTable,
    new_snapshots: Vec<Arc<Snapshot>>,
    scope: &Predicate,
    describe: impl Fn(&ManifestEntry, &Snapshot) -> Result<Option<&'static str>>,
) -> Result<()> {
    let mut manifest_lists = manifests::read_manifest_lists(new_base, new_snapshots);
    while let Some((snapshot, manifest_files)) = manifest_lists.next().await {
        let mut manifest_files = manifest_files?;
        manifest_files.retain(|manifest| {
            manifest.added_snapshot_id == snapshot.snapshot_id
                && (manifest.added_files_count != Some(0) || manifest.deleted_files_count != Some(0))
                && manifests::may_match(new_base, manifest, scope)
        });
        let mut manifest_entries = manifests::read_entries(new_base, manifest_files, MetricsProjection::All);
        while let Some((_, entries)) = manifest_entries.try_next().await? {
            for entry in entries.iter().filter(|entry| entry.snapshot_id == snapshot.snapshot_id) {
                if let Some(description) = describe(entry, &snapshot)? {
                    return fail_with_conflict(format!("snapshot {} {description}", snapshot.snapshot_id));
                }
            }
        }
    }
    Ok(())
}

/// Whether `branch` has no head, or a new root snapshot, as after `REPLACE TABLE`. False after a rollback or an
/// expiry.
fn is_history_replaced(base: &TableMetadata, current: &TableMetadata, branch: &str) -> bool {
    let find_root = |head: &Arc<Snapshot>| current.ancestry(head.snapshot_id).last();
    let is_new =
        |root: &Arc<Snapshot>| root.parent_snapshot_id.is_none() && base.snapshot(root.snapshot_id).is_none();
    base.refs().contains_key(branch) && current.snapshot_of_ref(branch).and_then(find_root).is_none_or(is_new)
}

/// The snapshots of `branch` that are newer than its head in `base`, newest first. `None` if the current head does
/// not descend from that head.
fn list_snapshots_since(
    base: &TableMetadata,
    current: &TableMetadata,
    branch: &str,
) -> Option<Vec<Arc<Snapshot>>> {
    let get_head_id = |metadata: &TableMetadata| metadata.refs().get(branch).map(|head| head.snapshot_id);
    let base_head_id = get_head_id(base);
    let mut next_id = get_head_id(current);
    let mut new_snapshots = Vec::new();
    while next_id != base_head_id {
        // The length check ends the loop if corrupt parent IDs form a cycle.
        let snapshot =
            current.snapshot(next_id?).filter(|_| new_snapshots.len() < current.snapshot_headers().len())?;
        new_snapshots.push(snapshot.clone());
        next_id = snapshot.parent_snapshot_id;
    }
    Some(new_snapshots)
}

/// Describes what the concurrent `snapshot` did to `file`, if that conflicts with `change`.
fn describe_conflict(
    status: ManifestStatus,
    file: &DataFile,
    snapshot: &Snapshot,
    metadata: &TableMetadata,
    change: &FileChange,
    read_set: &ReadSet,
) -> Result<Option<&'static str>> {
    let changes_rows = snapshot.operation() != Operation::Replace;
    let (is_conflict, description) = match (status, file.content) {
        (ManifestStatus::Added, DataContentType::Data) => (
            changes_rows && read_set.conflicts_with_data_file(file, metadata)?,
            "added rows that this change might have matched",
        ),
        (ManifestStatus::Deleted, DataContentType::Data) => {
            (read_set.files.contains(&file.path), "removed or rewrote a file that this change read")
        }
        (ManifestStatus::Added, DataContentType::EqualityDeletes)
            if preserves_equality_deletes(change, read_set) =>
        {
            return Ok(None);
        }
        (ManifestStatus::Added, _) => (
            read_set.conflicts_with_delete_file(file, metadata)?,
            "deleted rows from a file that this change read",
        ),
        _ => return Ok(None),
    };
    Ok(is_conflict.then_some(description))
}

/// Whether concurrent equality deletes also apply to the rewritten files. They do if the new files keep the old
/// data sequence number and the partition spec.
fn preserves_equality_deletes(change: &FileChange, read_set: &ReadSet) -> bool {
    let specs =
        read_set.partitions.iter().map(|(id, _)| *id).chain(change.added.iter().map(|file| file.spec_id));
    change.data_sequence_number.is_some() && specs.collect::<HashSet<_>>().len() <= 1
}
