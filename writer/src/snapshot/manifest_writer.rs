//! Writes the new manifests of one snapshot.

use std::sync::Arc;

use firn_io::StoredTable;
use firn_spec::{
    ManifestEntry, ManifestFile, ManifestGroup, ManifestWriter, TableMetadata, TableProperties, Uuid,
};
use foldhash::{HashMap, HashSet};
use tokio::sync::OnceCell;

use super::expired_schemas::{find_specs_without_source, recover_schemas};
use super::promoted_bounds::{convert_date_bounds, list_promoted_dates};
use crate::Result;
use crate::uncommitted_files::UncommittedFiles;

pub(super) struct SnapshotManifestWriter<'a> {
    pub(super) table: &'a StoredTable,
    pub(super) snapshot_id: i64,
    pub(super) target_size: usize,
    uncommitted_files: &'a UncommittedFiles,
    /// The parent's manifests whose spec has a source column that no schema has.
    manifests_without_source: Vec<ManifestFile>,
    /// The table's metadata with the schemas of those manifests, which are read only if needed.
    recovered_metadata: OnceCell<Arc<TableMetadata>>,
}

pub(crate) fn get_manifest_target_size(metadata: &TableMetadata) -> Result<usize> {
    let bytes = metadata.property_or_default(TableProperties::MANIFEST_TARGET_SIZE_BYTES)?;
    Ok(usize::try_from(bytes).unwrap_or(usize::MAX))
}

impl<'a> SnapshotManifestWriter<'a> {
    pub(super) fn new(
        table: &'a StoredTable,
        parent_manifests: &[ManifestFile],
        snapshot_id: i64,
        uncommitted_files: &'a UncommittedFiles,
    ) -> Result<Self> {
        let target_size = get_manifest_target_size(&table.metadata)?;
        let spec_ids = find_specs_without_source(&table.metadata);
        let manifests_without_source = parent_manifests
            .iter()
            .filter(|manifest| spec_ids.contains(&manifest.spec_id))
            .cloned()
            .collect();
        Ok(Self {
            table,
            snapshot_id,
            target_size,
            uncommitted_files,
            manifests_without_source,
            recovered_metadata: OnceCell::new(),
        })
    }

    /// Metadata that has the type of every partition value of `entries`.
    async fn load_metadata(&self, entries: &[ManifestEntry]) -> Result<Arc<TableMetadata>> {
        let spec_ids: HashSet<_> =
            self.manifests_without_source.iter().map(|manifest| manifest.spec_id).collect();
        if !entries.iter().any(|entry| spec_ids.contains(&entry.file.spec_id)) {
            return Ok(self.table.metadata.clone());
        }
        let recover = || recover_schemas(self.table, self.manifests_without_source.clone());
        self.recovered_metadata.get_or_try_init(recover).await.cloned()
    }

    pub(super) fn new_manifest_list_location(&self) -> String {
        let directory = self.table.metadata.metadata_directory();
        format!("{directory}/snap-{}-1-{}.avro", self.snapshot_id, Uuid::new_v4())
    }

    /// Writes `entries` in order. Each manifest has one [`ManifestGroup`], and is closed at the target size.
    pub(super) async fn write_manifests(&self, entries: Vec<ManifestEntry>) -> Result<Vec<ManifestFile>> {
        let (files, manifests) = self.encode_manifests(entries).await?;
        self.uncommitted_files.put_all(files).await?;
        Ok(manifests)
    }

    /// Encodes `entries` without writing them. Returns the location and bytes of each manifest, and its list entry.
    pub(super) async fn encode_manifests(
        &self,
        entries: Vec<ManifestEntry>,
    ) -> Result<(Vec<(String, Vec<u8>)>, Vec<ManifestFile>)> {
        if entries.is_empty() {
            return Ok(Default::default());
        }
        let metadata = self.load_metadata(&entries).await?;
        let Self { snapshot_id, target_size, .. } = *self;
        let encode = move || encode_manifests(&metadata, snapshot_id, target_size, entries);
        let encoded = crate::scheduler::TaskScheduler::new().spawn(encode).await?;
        Ok(encoded.into_iter().map(|(bytes, manifest)| ((manifest.path.clone(), bytes), manifest)).unzip())
    }
}

fn encode_manifests(
    metadata: &TableMetadata,
    snapshot_id: i64,
    target_size: usize,
    entries: Vec<ManifestEntry>,
) -> Result<Vec<(Vec<u8>, ManifestFile)>> {
    let directory = metadata.metadata_directory();
    let name = Uuid::new_v4();
    let promoted_field_ids = list_promoted_dates(metadata);
    let mut partition_types = HashMap::default();
    let mut open_writers: Vec<(ManifestGroup, ManifestWriter)> = Vec::new();
    let mut full_writers = Vec::new();
    for mut entry in entries {
        convert_date_bounds(&mut entry.file, metadata, &promoted_field_ids)?;
        let spec = metadata.spec(entry.file.spec_id)?;
        let types = partition_types
            .entry(spec.spec_id)
            .or_insert_with(|| metadata.partition_types(spec, metadata.current_schema()));
        let group = ManifestGroup::from_file(&entry.file, types);
        let index = open_writers
            .iter()
            .position(|(open_group, _)| *open_group == group)
            .unwrap_or(open_writers.len());
        if index == open_writers.len() {
            let writer = ManifestWriter::for_group(metadata, &group, snapshot_id)?;
            open_writers.push((group, writer));
        }
        let (_, writer) = &mut open_writers[index];
        writer.push(&entry)?;
        if writer.size() >= target_size {
            full_writers.push(open_writers.remove(index));
        }
    }
    let writers = full_writers.into_iter().chain(open_writers).map(|(_, writer)| writer).enumerate();
    writers.map(|(index, writer)| Ok(writer.finish(format!("{directory}/{name}-m{index}.avro"))?)).collect()
}
