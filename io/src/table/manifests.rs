//! Reading the manifest lists and manifests of a table.

use std::sync::Arc;

use firn_spec::{FieldId, ManifestEntry, ManifestFile, ManifestReader, Snapshot};
use futures::future::try_join_all;
use futures::stream::{self, BoxStream, StreamExt};
use tokio::task::JoinError;

use crate::{CONCURRENT_REQUESTS, Error, Result, StoredTable};

impl StoredTable {
    /// Reads the manifest list of `snapshot` or, if it has none, the manifests that a version 1 snapshot lists
    /// inline.
    pub async fn manifests(&self, snapshot: &Snapshot) -> Result<Vec<ManifestFile>> {
        if let Some(list_location) = &snapshot.manifest_list {
            let bytes = self.storage.read_immutable(list_location).await?;
            return ManifestFile::read_list(&bytes, snapshot)
                .map_err(|cause| Error::format(list_location, cause));
        }
        try_join_all(snapshot.manifests.iter().flatten().map(|path| async move {
            let bytes = self.storage.read_immutable(path).await?;
            ManifestFile::from_v1_manifest(path, &bytes, snapshot).map_err(|cause| Error::format(path, cause))
        }))
        .await
    }

    /// Reads the entries of `manifest`, including deleted ones. Partition values have their types under the current
    /// schema.
    pub async fn entries(&self, manifest: &ManifestFile) -> Result<Vec<ManifestEntry>> {
        self.read_entries(manifest, None).await
    }

    /// Reads the manifest lists of `snapshots` concurrently, and yields each snapshot with its result, in order.
    pub fn stream_manifest_lists(
        &self,
        snapshots: Vec<Arc<Snapshot>>,
    ) -> BoxStream<'static, (Arc<Snapshot>, Result<Vec<ManifestFile>>)> {
        let table = self.clone();
        let read = move |snapshot: Arc<Snapshot>| {
            let table = table.clone();
            let task_snapshot = snapshot.clone();
            let task = tokio::spawn(async move { table.manifests(&task_snapshot).await });
            async move {
                let list_location = snapshot.manifest_list.as_deref().unwrap_or("a manifest");
                let manifests = flatten_join_result(list_location, task.await);
                (snapshot, manifests)
            }
        };
        stream::iter(snapshots).map(read).buffered(CONCURRENT_REQUESTS).boxed()
    }

    /// Reads `manifests` concurrently, and yields each with its entries, in order. Decoding column metrics dominates
    /// the time; `metrics_field_ids` limits them to those fields.
    pub fn stream_manifest_entries(
        &self,
        manifests: Vec<ManifestFile>,
        metrics_field_ids: Option<Arc<[FieldId]>>,
    ) -> BoxStream<'static, Result<(ManifestFile, Vec<ManifestEntry>)>> {
        let table = self.clone();
        let read = move |manifest: ManifestFile| {
            let table = table.clone();
            let metrics_field_ids = metrics_field_ids.clone();
            async move {
                table.read_entries(&manifest, metrics_field_ids).await.map(|entries| (manifest, entries))
            }
        };
        stream::iter(manifests).map(read).buffered(CONCURRENT_REQUESTS).boxed()
    }

    async fn read_entries(
        &self,
        manifest: &ManifestFile,
        metrics_field_ids: Option<Arc<[FieldId]>>,
    ) -> Result<Vec<ManifestEntry>> {
        let bytes = self.storage.read_immutable(&manifest.path).await?;
        let metadata = self.metadata.clone();
        let task_manifest = manifest.clone();
        let decode = move || {
            let reader = ManifestReader::new(&bytes, &task_manifest, &metadata, metadata.current_schema());
            let entries = reader.and_then(|reader| match metrics_field_ids {
                None => reader.collect::<firn_spec::Result<_>>(),
                Some(field_ids) => reader.metrics_for(&field_ids).collect(),
            });
            entries.map_err(|cause| Error::format(&task_manifest.path, cause))
        };
        flatten_join_result(&manifest.path, tokio::task::spawn_blocking(decode).await)
    }
}

fn flatten_join_result<T>(location: &str, result: Result<Result<T>, JoinError>) -> Result<T> {
    result.map_err(|error| Error::Failed {
        action: "read",
        location: location.into(),
        reason: error.to_string(),
    })?
}
