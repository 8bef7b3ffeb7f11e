//! Bin-packs manifests for merging. The counterpart of Java's `ManifestMergeManager`.

use std::collections::BTreeMap;

use firn_spec::{ManifestContent, ManifestFile, ManifestWriter, TableProperties};
use foldhash::HashSet;

use super::manifest_writer::SnapshotManifestWriter;
use crate::Result;

/// Manifests that are rewritten together, or one manifest that is reused if `needs_rewrite` is false.
pub(super) struct ManifestBin {
    pub(super) manifests: Vec<ManifestFile>,
    pub(super) needs_rewrite: bool,
}

/// Packs the manifests in `affected_paths` into bins of one spec and at most the target size. Small manifests are
/// packed too once their spec has `commit.manifest.min-count-to-merge` of them, or two if `always_merge` is set.
pub(super) fn pack_manifests(
    manifests: Vec<ManifestFile>,
    affected_paths: &HashSet<String>,
    always_merge: bool,
    writer: &SnapshotManifestWriter<'_>,
) -> Result<Vec<ManifestBin>> {
    let metadata = &writer.table.metadata;
    let is_merge_enabled = metadata.property_or_default(TableProperties::MANIFEST_MERGE_ENABLED)?;
    let min_merge_count = if always_merge {
        2
    } else if is_merge_enabled {
        metadata.property_or_default(TableProperties::MANIFEST_MIN_MERGE_COUNT)?.max(2)
    } else {
        usize::MAX
    };
    let size = |manifest: &ManifestFile| usize::try_from(manifest.length).unwrap_or(0);
    let is_small = |manifest: &ManifestFile| size(manifest) < writer.target_size / 2;
    let mut small_counts = BTreeMap::<i32, usize>::new();
    for manifest in manifests.iter().filter(|manifest| is_small(manifest)) {
        *small_counts.entry(manifest.spec_id).or_default() += 1;
    }
    // Manifests of a spec with an unknown transform cannot be written. They stay unmerged, so that appends succeed.
    small_counts.retain(|spec_id, count| {
        *count >= min_merge_count && ManifestWriter::new(metadata, *spec_id, ManifestContent::Data, 0).is_ok()
    });

    let mut bins: Vec<ManifestBin> = Vec::new();
    // For each spec ID, the index and the size of the bin that is being filled.
    let mut open_bins = BTreeMap::<i32, (usize, usize)>::new();
    for manifest in manifests {
        let needs_rewrite = affected_paths.contains(&manifest.path);
        if needs_rewrite || (is_small(&manifest) && small_counts.contains_key(&manifest.spec_id)) {
            if let Some((index, bin_size)) = open_bins.get_mut(&manifest.spec_id)
                && *bin_size + size(&manifest) <= writer.target_size
            {
                *bin_size += size(&manifest);
                bins[*index].manifests.push(manifest);
                bins[*index].needs_rewrite = true;
                continue;
            }
            open_bins.insert(manifest.spec_id, (bins.len(), size(&manifest)));
        }
        bins.push(ManifestBin { manifests: vec![manifest], needs_rewrite });
    }
    Ok(bins)
}
