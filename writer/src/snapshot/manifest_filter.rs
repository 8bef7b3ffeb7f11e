//! Derives a snapshot's manifests from its parent's: each is reused, rewritten without the removed files, or
//! merged. The counterpart of Java's `ManifestFilterManager`.

use firn_spec::{
    DataContentType, DataFile, FieldId, FieldSummary, FormatVersion, ManifestContent, ManifestEntry,
    ManifestFile, ManifestStatus, ManifestWriter, TableMetadata, Type, uuid_sign_bits,
};
use foldhash::HashSet;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::manifest_merge::{ManifestBin, pack_manifests};
use super::manifest_writer::SnapshotManifestWriter;
use super::promoted_bounds::{has_date_bounds, list_promoted_dates};
use super::{FileChange, SummaryBuilder};
use crate::manifests::{self, MetricsProjection};
use crate::scheduler::worker_count;
use crate::{Error, Result};

/// Decides which of the parent's entries the new snapshot removes.
struct ManifestFilter<'a> {
    change: &'a FileChange,
    /// The data files whose file-scoped position deletes and deletion vectors are obsolete.
    superseded_paths: HashSet<&'a str>,
    /// Whether all of the parent's data files are removed, so that its delete files apply to nothing.
    removes_all_data: bool,
    promoted_field_ids: Vec<FieldId>,
}

/// Returns the manifests that replace `parent_manifests` in the new snapshot: data manifests, then delete
/// manifests.
pub(super) async fn filter_parent_manifests(
    change: &FileChange,
    mut parent_manifests: Vec<ManifestFile>,
    writer: &SnapshotManifestWriter<'_>,
    summary: &mut SummaryBuilder,
) -> Result<Vec<ManifestFile>> {
    parent_manifests.retain(ManifestFile::may_have_live_files);
    let mut filter = ManifestFilter {
        change,
        superseded_paths: change
            .removed
            .iter()
            .map(String::as_str)
            .chain(change.iter_delete_targets())
            .collect(),
        removes_all_data: false,
        promoted_field_ids: if change.manifest_rewrite.rewrite_date_bounds {
            list_promoted_dates(&writer.table.metadata)
        } else {
            Vec::new()
        },
    };
    let (data, deletes): (Vec<_>, Vec<_>) =
        parent_manifests.into_iter().partition(|manifest| manifest.content == ManifestContent::Data);
    let mut filtered = filter.filter_manifests(data, writer, summary).await?;
    filter.removes_all_data =
        !change.removed.is_empty() && !filtered.iter().any(ManifestFile::may_have_live_files);
    filtered.extend(filter.filter_manifests(deletes, writer, summary).await?);
    Ok(filtered)
}

impl ManifestFilter<'_> {
    fn should_remove(&self, entry: &ManifestEntry) -> bool {
        let file = &entry.file;
        match file.content {
            DataContentType::Data => self.change.removed.contains(&file.path),
            _ => {
                // A delete that is newer than the data sequence number of a compaction applies to its new files.
                let precedes_added_files =
                    self.change.data_sequence_number.is_none_or(|added| entry.sequence_number <= added);
                let is_superseded = |target: &str| self.superseded_paths.contains(target);
                (self.removes_all_data && precedes_added_files)
                    || file.only_referenced_file().is_some_and(is_superseded)
                    || self.change.dangling_deletes.contains(&(file.path.clone(), file.content_offset))
            }
        }
    }

    fn needs_rewrite(&self, entry: &ManifestEntry) -> bool {
        let has_purged_metrics = |ids: &Vec<FieldId>| {
            !entry.is_live() || ids.iter().any(|id| entry.file.metrics_of(*id).is_some())
        };
        self.change.manifest_rewrite.purged_field_ids.as_ref().is_some_and(has_purged_metrics)
            || has_date_bounds(&entry.file, &self.promoted_field_ids)
    }

    /// Whether the entries of `manifest` must be read to decide if it needs a rewrite.
    fn must_read(&self, manifest: &ManifestFile, writer: &SnapshotManifestWriter<'_>) -> bool {
        let change = self.change;
        let is_in_scope = || {
            !self.superseded_paths.is_empty() && manifests::may_match(writer.table, manifest, &change.scope)
        };
        change.manifest_rewrite.rewrite_date_bounds
            || change.manifest_rewrite.purged_field_ids.is_some()
            || is_in_scope()
            || (manifest.content == ManifestContent::Deletes
                && (self.removes_all_data || !change.dangling_deletes.is_empty()))
    }

    /// The paths of the manifests that must be rewritten. `manifest_files` all have one content type.
    async fn find_affected_manifests(
        &self,
        manifest_files: &[ManifestFile],
        writer: &SnapshotManifestWriter<'_>,
    ) -> Result<HashSet<String>> {
        let is_data = manifest_files.iter().all(|manifest| manifest.content == ManifestContent::Data);
        let rewritten_field_ids = self
            .promoted_field_ids
            .iter()
            .chain(self.change.manifest_rewrite.purged_field_ids.iter().flatten());
        let metrics = if is_data {
            MetricsProjection::Of(rewritten_field_ids.copied().collect())
        } else {
            MetricsProjection::All
        };
        let candidates =
            manifest_files.iter().filter(|manifest| self.must_read(manifest, writer)).cloned().collect();
        let mut candidates = manifests::read_entries(writer.table, candidates, metrics);
        let mut affected_paths = HashSet::default();
        while let Some((manifest, entries)) = candidates.try_next().await? {
            if entries
                .iter()
                .any(|entry| (entry.is_live() && self.should_remove(entry)) || self.needs_rewrite(entry))
            {
                affected_paths.insert(manifest.path);
            }
        }
        if writer.table.metadata.format_version() > FormatVersion::V1 {
            affected_paths.extend(
                manifest_files
                    .iter()
                    .filter(|manifest| !manifest.has_counts())
                    .map(|manifest| manifest.path.clone()),
            );
        }
        let misordered =
            manifest_files.iter().filter(|manifest| has_mixed_uuid_range(&writer.table.metadata, manifest));
        affected_paths.extend(misordered.map(|manifest| manifest.path.clone()));
        Ok(affected_paths)
    }

    async fn filter_manifests(
        &self,
        manifest_files: Vec<ManifestFile>,
        writer: &SnapshotManifestWriter<'_>,
        summary: &mut SummaryBuilder,
    ) -> Result<Vec<ManifestFile>> {
        let affected_paths = self.find_affected_manifests(&manifest_files, writer).await?;
        let bins =
            pack_manifests(manifest_files, &affected_paths, self.change.manifest_rewrite.merge, writer)?;
        summary.replaced_manifests +=
            bins.iter().filter(|bin| bin.needs_rewrite).map(|bin| bin.manifests.len()).sum::<usize>();
        let rewrites: Vec<BoxFuture<'_, _>> =
            bins.into_iter().map(|bin| self.rewrite_bin(bin, writer).boxed()).collect();
        let mut rewrites = stream::iter(rewrites).buffered(worker_count());
        let mut filtered = Vec::new();
        while let Some((manifests, removed)) = rewrites.try_next().await? {
            filtered.extend(manifests);
            removed.iter().for_each(|file| summary.remove(file));
        }
        // Conflict validation runs first, so this fails only if the snapshot history omits a removal.
        match self.change.removed.iter().find(|path| !summary.removed_paths.contains(*path)) {
            Some(path) => Err(Error::Conflict(format!("{path} is no longer in the table"))),
            None => Ok(filtered),
        }
    }

    /// Returns the manifests that replace `bin`, and the files that they record as deleted.
    async fn rewrite_bin(
        &self,
        bin: ManifestBin,
        writer: &SnapshotManifestWriter<'_>,
    ) -> Result<(Vec<ManifestFile>, Vec<DataFile>)> {
        if !bin.needs_rewrite {
            return Ok((bin.manifests, Vec::new()));
        }
        let mut entries =
            manifests::read_live_entries(writer.table, bin.manifests, MetricsProjection::All).await?;
        let mut removed = Vec::new();
        for entry in &mut entries {
            entry.status = ManifestStatus::Existing;
            if self.should_remove(entry) {
                entry.status = ManifestStatus::Deleted;
                entry.snapshot_id = writer.snapshot_id;
                // The bounds of a removed data file are never used, and may contain deleted values.
                if entry.file.content == DataContentType::Data {
                    entry.file.metrics.clear();
                }
                removed.push(entry.file.clone());
            } else if let Some(purged_field_ids) = &self.change.manifest_rewrite.purged_field_ids {
                entry.file.metrics.retain(|column| !purged_field_ids.contains(&column.field_id));
            }
        }
        Ok((writer.write_manifests(entries).await?, removed))
    }
}

/// Whether a UUID partition summary is a valid range in unsigned byte order but empty in Java's signed order.
fn has_mixed_uuid_range(metadata: &TableMetadata, manifest: &ManifestFile) -> bool {
    let is_mixed = |summary: &FieldSummary| {
        let lower = summary.lower_bound.as_deref().and_then(uuid_sign_bits);
        let upper = summary.upper_bound.as_deref().and_then(uuid_sign_bits);
        matches!((lower, upper), (Some([false, _]), Some([true, _])))
    };
    if !manifest.partitions.iter().any(is_mixed) {
        return false;
    }
    let Ok(spec) = metadata.spec(manifest.spec_id) else { return false };
    let types = metadata.partition_types(spec, metadata.current_schema());
    manifest.partitions.iter().zip(types).any(|(summary, ty)| ty == Type::Uuid && is_mixed(summary))
        && ManifestWriter::new(metadata, manifest.spec_id, manifest.content, 0).is_ok()
}
