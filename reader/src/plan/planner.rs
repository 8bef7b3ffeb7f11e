//! Reads the manifests of a snapshot concurrently, and creates a task for each data file that may match.

use std::sync::Arc;

use firn_io::StoredTable;
use firn_spec::{
    DataFile, ManifestContent, ManifestEntry, ManifestFile, ManifestReader, Match, Predicate, Schema,
    Snapshot, TableVersion, Transform, Warning,
};
use futures::{StreamExt, TryStreamExt, stream};
use tracing::Instrument;

use super::delete_index::DeleteIndex;
use super::entry_filter::{EntryFilter, MatchedEntry};
use crate::metrics::SharedMetrics;
use crate::parquet_file::{FileReader, read_file_bytes};
use crate::read_options::ScanColumn;
use crate::spawned_task::{spawn, worker_count};
use crate::{Result, ScanPlan, ScanRecipe, ScanTask};

/// High enough to hide the latency of an object store, and low enough to bound memory.
const MAX_CONCURRENT_MANIFESTS: usize = 64;

pub(crate) struct Planner {
    table: StoredTable,
    snapshot: Option<Arc<Snapshot>>,
    schema: Arc<Schema>,
    filter: EntryFilter,
    all_metrics: bool,
    metrics: SharedMetrics,
}

impl Planner {
    pub(crate) fn new(
        table: StoredTable,
        version: TableVersion,
        predicate: Predicate,
        all_metrics: bool,
    ) -> Self {
        let filter = EntryFilter::new(predicate, &table.metadata);
        let TableVersion { snapshot, schema } = version;
        Self { table, snapshot, schema, filter, all_metrics, metrics: SharedMetrics::default() }
    }

    #[tracing::instrument(
        name = "plan_scan",
        level = "debug",
        skip_all,
        fields(snapshot_id = self.snapshot.as_ref().map(|snapshot| snapshot.snapshot_id), task_count)
    )]
    pub(crate) async fn plan(self, mut recipe: ScanRecipe, warnings: Vec<Warning>) -> Result<ScanPlan> {
        let planner = Arc::new(self);
        let tasks = planner.plan_tasks(recipe.limit).await?;
        tracing::Span::current().record("task_count", tasks.len());
        let deletes = tasks.iter().flat_map(|task| &task.deletes);
        for id in deletes.flat_map(|delete| &delete.file.equality_ids) {
            if !recipe.key_columns.contains_key(id) {
                // Use the latest schema with the field: it has the widest type, and the field may have been dropped.
                let schema = planner.table.metadata.latest_schema_with(*id).unwrap_or(&planner.schema);
                let index = recipe.push_filter_column(ScanColumn::new(schema, *id, None)?);
                recipe.key_columns.insert(*id, index);
            }
        }
        let reader = FileReader::new(planner.table.storage.clone(), recipe, planner.metrics.clone());
        Ok(ScanPlan { reader: Arc::new(reader), tasks: tasks.into(), warnings: warnings.into() })
    }

    async fn plan_tasks(self: &Arc<Self>, limit: Option<usize>) -> Result<Vec<ScanTask>> {
        let Some(snapshot) = &self.snapshot else { return Ok(Vec::new()) };
        let mut manifests = Vec::new();
        for manifest in self.table.manifests(snapshot).await? {
            if manifest.may_have_live_files() && self.may_match(&manifest)? {
                manifests.push(manifest);
            }
        }
        // Read delete manifests first, so that the index is complete before the first data file.
        manifests.sort_by_key(|manifest| manifest.content == ManifestContent::Data);
        let mut tasks = Vec::new();
        if self.filter.is_always_true() && limit.is_none() {
            // Reserve from the manifest counts, which are only a hint: doubling would raise peak memory by half.
            let file_count = manifests.iter().map(count_data_files).sum::<u64>();
            drop(tasks.try_reserve_exact(file_count.try_into().unwrap_or(0)));
        }
        let planner = self.clone();
        let reads = stream::iter(manifests).map(move |manifest| {
            let span = tracing::debug_span!("read_manifest", path = manifest.path);
            spawn(planner.clone().read_manifest(manifest).instrument(span))
        });
        let is_local = self.table.storage.local_path(self.table.metadata.location()).is_some();
        let mut reads = reads.buffered(if is_local { 8 * worker_count() } else { MAX_CONCURRENT_MANIFESTS });

        let mut deletes = DeleteIndex::default();
        let mut known_row_count = 0u64;
        while let Some(matched_entries) = reads.try_next().await? {
            for MatchedEntry { entry, residual } in matched_entries {
                if entry.file.content != firn_spec::DataContentType::Data {
                    deletes.insert(self.table.metadata.spec(entry.file.spec_id)?, entry)?;
                    continue;
                }
                let task = ScanTask {
                    deletes: deletes.find_for_data_file(&entry),
                    constants: self.extract_identity_constants(&entry.file)?,
                    sequence_number: entry.sequence_number,
                    file: entry.file,
                    residual,
                };
                known_row_count = known_row_count.saturating_add(task.row_count().unwrap_or(0));
                tasks.push(task);
                if limit.is_some_and(|limit| known_row_count >= limit as u64) {
                    return Ok(tasks);
                }
            }
        }
        Ok(tasks)
    }

    fn may_match(&self, manifest: &ManifestFile) -> Result<bool> {
        let may_match = self.filter.evaluate_manifest(self.table.metadata.spec(manifest.spec_id)?, manifest)
            != Match::None;
        if !may_match {
            let mut metrics = self.metrics.lock();
            metrics.manifests_skipped += 1;
            metrics.files_skipped += count_data_files(manifest);
        }
        Ok(may_match)
    }

    async fn read_manifest(self: Arc<Self>, manifest: ManifestFile) -> Result<Vec<MatchedEntry>> {
        let bytes = read_file_bytes(&self.table.storage, &manifest.path).await;
        bytes
            .and_then(|bytes| self.filter_manifest(&bytes, &manifest))
            .map_err(|error| error.in_file(&manifest.path))
    }

    fn filter_manifest(&self, bytes: &[u8], manifest: &ManifestFile) -> Result<Vec<MatchedEntry>> {
        let spec = self.table.metadata.spec(manifest.spec_id)?;
        let mut entries = ManifestReader::new(bytes, manifest, &self.table.metadata, &self.schema)?;
        if !self.all_metrics {
            entries = entries.metrics_for(&self.filter.required_metric_ids(manifest.content));
        }
        let mut matched_entries = Vec::new();
        let mut files_skipped = 0;
        let mut bytes_skipped = 0u64;
        let mut entry = ManifestEntry::added(0, DataFile::default());
        while entries.next_into(&mut entry)? {
            if !entry.is_live() {
                continue;
            }
            match self.filter.residual(spec, &entry.file) {
                Predicate::Never if manifest.content == ManifestContent::Data => {
                    files_skipped += 1;
                    bytes_skipped =
                        bytes_skipped.saturating_add(entry.file.file_size_in_bytes.max(0).cast_unsigned());
                }
                Predicate::Never => {}
                residual => matched_entries.push(MatchedEntry { entry: entry.clone(), residual }),
            }
        }
        let mut metrics = self.metrics.lock();
        metrics.manifests_read += 1;
        metrics.files_skipped += files_skipped;
        metrics.bytes_skipped = metrics.bytes_skipped.saturating_add(bytes_skipped);
        Ok(matched_entries)
    }

    fn extract_identity_constants(
        &self,
        file: &DataFile,
    ) -> Result<Vec<(firn_spec::FieldId, Option<firn_spec::Value>)>> {
        let fields = self.table.metadata.spec(file.spec_id)?.fields.iter().zip(&file.partition);
        let identities = fields.filter(|(field, value)| {
            field.transform == Transform::Identity && !matches!(value, Some(firn_spec::Value::Erased))
        });
        Ok(identities.map(|(field, value)| (field.source_id, value.clone())).collect())
    }
}

/// Returns the number of live data files in `manifest`, according to the manifest list.
fn count_data_files(manifest: &ManifestFile) -> u64 {
    let counts = [manifest.added_files_count, manifest.existing_files_count].into_iter().flatten();
    let counts = counts.filter(|_| manifest.content == ManifestContent::Data);
    counts.map(|count| u64::from(count.max(0).cast_unsigned())).sum()
}
