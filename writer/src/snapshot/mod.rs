//! Writes a snapshot: its manifests, its manifest list and its summary.

mod expired_schemas;
mod manifest_filter;
mod manifest_merge;
mod manifest_writer;
mod promoted_bounds;
mod summary;

use std::cmp::Reverse;

use firn_io::StoredTable;
use firn_spec::{
    DataContentType, DataFile, FieldId, ManifestEntry, Operation, Predicate, RefKind, Snapshot, SnapshotRef,
    TableMetadata, Transform, UNASSIGNED_SEQUENCE_NUMBER, Update, now_ms, write_manifest_list,
};
use foldhash::HashSet;

use self::manifest_writer::SnapshotManifestWriter;
pub(crate) use self::manifest_writer::get_manifest_target_size;
pub(crate) use self::promoted_bounds::{has_stale_bounds, list_promoted_dates};
use self::summary::SummaryBuilder;
pub(crate) use self::summary::is_reserved_summary_key;
use crate::Result;
use crate::shred::disable_vectorized_reads;
use crate::uncommitted_files::UncommittedFiles;

/// The files that a snapshot adds and removes. It is independent of the parent, so a retry can apply it again.
#[derive(Debug, Clone)]
pub(crate) struct FileChange {
    pub(crate) operation: Operation,
    /// Data and delete files.
    pub(crate) added: Vec<DataFile>,
    /// Whether the caller wrote `added`, with an unknown version of the schema.
    pub(crate) has_external_files: bool,
    /// The data sequence number of `added`. Compaction keeps the old one, so that concurrent equality deletes
    /// apply.
    pub(crate) data_sequence_number: Option<i64>,
    /// The paths of removed data files, which must be live. Their file-scoped deletes are removed with them.
    pub(crate) removed: HashSet<String>,
    /// Removed delete files that apply to no live data file, by path and content offset.
    pub(crate) dangling_deletes: HashSet<(String, Option<i64>)>,
    /// Matches a row of each data file that is removed or gets new deletes. Manifests that cannot match are not
    /// read.
    pub(crate) scope: Predicate,
    pub(crate) manifest_rewrite: ManifestRewriteOptions,
}

/// Rewrites of manifests that add or remove no file.
#[derive(Debug, Clone, Default)]
pub(crate) struct ManifestRewriteOptions {
    /// Merge small manifests, regardless of `commit.manifest.min-count-to-merge`.
    pub(crate) merge: bool,
    /// Convert the bounds of date columns that were promoted to timestamps.
    pub(crate) rewrite_date_bounds: bool,
    /// Remove all `DELETED` entries, and the metrics of these fields.
    pub(crate) purged_field_ids: Option<Vec<FieldId>>,
}

impl FileChange {
    pub(crate) fn new(operation: Operation, added: Vec<DataFile>) -> Self {
        Self {
            operation,
            added,
            has_external_files: false,
            data_sequence_number: None,
            removed: HashSet::default(),
            dangling_deletes: HashSet::default(),
            scope: Predicate::Always,
            manifest_rewrite: ManifestRewriteOptions::default(),
        }
    }

    pub(crate) fn from_manifest_rewrite(manifest_rewrite: ManifestRewriteOptions) -> Self {
        Self { manifest_rewrite, ..Self::new(Operation::Replace, Vec::new()) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        let options = &self.manifest_rewrite;
        let rewrites_manifests =
            options.merge || options.rewrite_date_bounds || options.purged_field_ids.is_some();
        self.added.is_empty()
            && self.removed.is_empty()
            && self.dangling_deletes.is_empty()
            && !rewrites_manifests
    }

    /// The paths of the data files that get new position deletes, which replace their earlier file-scoped deletes.
    pub(crate) fn iter_delete_targets(&self) -> impl Iterator<Item = &str> {
        self.added.iter().filter_map(DataFile::only_referenced_file)
    }

    /// Writes the manifests and the manifest list of a child of the head of `branch`. Returns the updates that add
    /// the snapshot and make it the head.
    pub(crate) async fn stage(
        &self,
        table: &StoredTable,
        branch: &str,
        snapshot_id: i64,
        uncommitted_files: &UncommittedFiles,
    ) -> Result<Vec<Update>> {
        let metadata = &*table.metadata;
        let parent = metadata.snapshot_of_ref(branch);
        let parent_manifests = match parent {
            Some(parent) => table.manifests(parent).await?,
            None => Vec::new(),
        };
        let writer = SnapshotManifestWriter::new(table, &parent_manifests, snapshot_id, uncommitted_files)?;
        let mut summary = SummaryBuilder::default();
        let mut manifests =
            manifest_filter::filter_parent_manifests(self, parent_manifests, &writer, &mut summary).await?;

        self.added.iter().for_each(|file| summary.add(file));
        let sequence_number = self.data_sequence_number.unwrap_or(UNASSIGNED_SEQUENCE_NUMBER);
        let entry = |file: &DataFile| ManifestEntry {
            sequence_number,
            ..ManifestEntry::added(snapshot_id, file.clone())
        };
        let (mut files, added) = writer.encode_manifests(self.added.iter().map(entry).collect()).await?;
        manifests.extend(added);
        // DuckDB takes a partition field's type from the last manifest that has the field, and `void` has its source's
        // type. So the manifests from before version 1 voided a field go last. The others keep their order.
        manifests.sort_by_key(|manifest| Reverse(count_void_fields(metadata, manifest.spec_id)));

        let list_location = writer.new_manifest_list_location();
        let mut snapshot = Snapshot {
            snapshot_id,
            parent_snapshot_id: parent.map(|parent| parent.snapshot_id),
            sequence_number: metadata.next_sequence_number(),
            timestamp_ms: now_ms().max(metadata.last_updated_ms()),
            manifest_list: Some(list_location.clone()),
            summary: summary.finish(self.operation, parent.map(AsRef::as_ref), &manifests, snapshot_id),
            schema_id: Some(metadata.current_schema().id()),
            first_row_id: metadata.next_row_id(),
            ..Snapshot::default()
        };
        files.push((
            list_location,
            write_manifest_list(metadata.format_version(), &mut snapshot, &manifests)?,
        ));
        uncommitted_files.put_all(files).await?;
        let mut updates = vec![Update::AddSnapshot { snapshot }, move_branch(metadata, branch, snapshot_id)];
        if self.added.iter().any(|file| file.content == DataContentType::Data) {
            updates.extend(disable_vectorized_reads(metadata));
        }
        Ok(updates)
    }
}

fn count_void_fields(metadata: &TableMetadata, spec_id: i32) -> usize {
    let fields = metadata.spec(spec_id).into_iter().flat_map(|spec| &spec.fields);
    fields.filter(|field| field.transform == Transform::Void).count()
}

/// The update that points `branch` at `snapshot_id` and keeps its retention settings.
pub(crate) fn move_branch(metadata: &TableMetadata, branch: &str, snapshot_id: i64) -> Update {
    let reference = match metadata.refs().get(branch) {
        Some(existing) => SnapshotRef { snapshot_id, ..existing.clone() },
        None => SnapshotRef::new(RefKind::Branch, snapshot_id),
    };
    Update::SetSnapshotRef { ref_name: branch.into(), reference }
}

/// A positive ID from the operating system's random source, so that IDs from different processes do not collide.
pub(crate) fn new_snapshot_id() -> i64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    ((high ^ low) >> 1).cast_signed().max(1)
}
