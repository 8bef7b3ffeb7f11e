//! Concurrent reading of manifests and manifest lists.

use std::sync::Arc;

use firn_io::StoredTable;
use firn_spec::{FieldId, ManifestEntry, ManifestFile, Match, PartitionStatistics, Predicate, Snapshot};
use futures::{Stream, StreamExt, TryStreamExt};

use crate::Result;

/// The columns whose metrics are decoded. Decoding metrics dominates the time to read a manifest.
#[derive(Clone)]
pub(crate) enum MetricsProjection {
    All,
    Of(Arc<[FieldId]>),
}

impl MetricsProjection {
    pub(crate) fn none() -> Self {
        Self::Of(Arc::new([]))
    }
}

/// Streams each manifest with its entries, in the order of `manifests`.
pub(crate) fn read_entries(
    table: &StoredTable,
    manifests: Vec<ManifestFile>,
    metrics: MetricsProjection,
) -> impl Stream<Item = Result<(ManifestFile, Vec<ManifestEntry>)>> + Send + Unpin + 'static {
    let field_ids = match metrics {
        MetricsProjection::All => None,
        MetricsProjection::Of(ids) => Some(ids),
    };
    table.stream_manifest_entries(manifests, field_ids).err_into()
}

/// Reads the entries of `manifests` whose status is `ADDED` or `EXISTING`.
pub(crate) async fn read_live_entries(
    table: &StoredTable,
    mut manifests: Vec<ManifestFile>,
    metrics: MetricsProjection,
) -> Result<Vec<ManifestEntry>> {
    manifests.retain(ManifestFile::may_have_live_files);
    let mut entries: Vec<_> =
        read_entries(table, manifests, metrics).map_ok(|(_, entries)| entries).try_concat().await?;
    entries.retain(ManifestEntry::is_live);
    Ok(entries)
}

/// Streams each snapshot with the result of reading its manifest list, in the order of `snapshots`.
pub(crate) fn read_manifest_lists(
    table: &StoredTable,
    snapshots: Vec<Arc<Snapshot>>,
) -> impl Stream<Item = (Arc<Snapshot>, Result<Vec<ManifestFile>>)> + Send + Unpin + 'static {
    table
        .stream_manifest_lists(snapshots)
        .map(|(snapshot, manifests)| (snapshot, manifests.map_err(Into::into)))
}

/// Whether the partition summaries of `manifest` allow a row that matches `predicate`.
pub(crate) fn may_match(table: &StoredTable, manifest: &ManifestFile, predicate: &Predicate) -> bool {
    table.metadata.spec(manifest.spec_id).map_or(true, |spec| {
        predicate.evaluate(&PartitionStatistics::from_manifest(spec, &manifest.partitions)) != Match::None
    })
}
