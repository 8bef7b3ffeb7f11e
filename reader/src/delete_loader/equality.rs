//! Loads equality delete files.
//!
//! Delete files with the same equality field IDs and partition are merged into one map from each key to the highest
//! sequence number that deletes it. Testing a row therefore takes one lookup, however many files there are.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::row::{RowConverter, SortField};
use firn_spec::{FieldId, ManifestEntry, Partition};
use foldhash::HashMap;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::{MAX_CONCURRENT_DELETE_FILES, is_equality_delete};
use crate::delete_filter::EqualityDeleteSet;
use crate::metrics::SharedMetrics;
use crate::parquet_file::FileReader;
use crate::projection::ValueSource;
use crate::spawned_task::spawn;
use crate::{Error, Result, ScanRecipe, ScanTask};

/// The equality field IDs, the partition spec ID and the partition.
type GroupKey<'a> = (&'a [FieldId], i32, &'a Partition);

fn get_group_key(delete: &ManifestEntry) -> GroupKey<'_> {
    (&delete.file.equality_ids, delete.file.spec_id, &delete.file.partition)
}

/// The equality delete files of a scan, by group.
pub(super) struct EqualityDeleteGroups<'a>(HashMap<GroupKey<'a>, Arc<PendingEqualityDeletes>>);

/// One group of equality delete files, loaded on first use.
pub(super) struct PendingEqualityDeletes {
    equality_ids: Vec<FieldId>,
    files: Vec<Arc<ManifestEntry>>,
    loaded: OnceCell<Arc<EqualityDeleteSet>>,
}

impl<'a> EqualityDeleteGroups<'a> {
    pub(super) fn new(tasks: &'a [ScanTask]) -> Self {
        let mut groups = HashMap::<_, HashMap<_, _>>::default();
        for delete in tasks.iter().flat_map(|task| &task.deletes).filter(|delete| is_equality_delete(delete))
        {
            groups
                .entry(get_group_key(delete))
                .or_default()
                .insert((&delete.file.path, delete.sequence_number), delete);
        }
        let create_group = |(key, files): (GroupKey<'a>, HashMap<_, &Arc<ManifestEntry>>)| {
            let files = files.into_values().cloned().collect();
            (
                key,
                Arc::new(PendingEqualityDeletes {
                    equality_ids: key.0.into(),
                    files,
                    loaded: OnceCell::new(),
                }),
            )
        };
        Self(groups.into_iter().map(create_group).collect())
    }

    pub(super) fn for_task(&self, task: &'a ScanTask) -> Vec<Arc<PendingEqualityDeletes>> {
        let mut keys: Vec<GroupKey<'a>> = Vec::new();
        for key in task
            .deletes
            .iter()
            .filter(|delete| is_equality_delete(delete))
            .map(|delete| get_group_key(delete))
        {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        keys.iter().filter_map(|key| self.0.get(key).cloned()).collect()
    }
}

impl PendingEqualityDeletes {
    pub(super) async fn load(&self, scan_reader: &FileReader) -> Result<Arc<EqualityDeleteSet>> {
        self.loaded.get_or_try_init(|| self.read(scan_reader)).await.cloned()
    }

    async fn read(&self, scan_reader: &FileReader) -> Result<Arc<EqualityDeleteSet>> {
        let find_column = |id: &FieldId| scan_reader.recipe.find_key_column(*id);
        let columns = self.equality_ids.iter().map(find_column).collect::<Result<Vec<_>>>()?;
        let recipe = ScanRecipe {
            columns: columns.iter().map(|column| scan_reader.recipe.columns[*column].clone()).collect(),
            output_names: self.equality_ids.iter().map(FieldId::to_string).collect(),
            name_mapping: scan_reader.recipe.name_mapping.clone(),
            ..ScanRecipe::default()
        };
        let reader = Arc::new(FileReader::new(scan_reader.storage.clone(), recipe, SharedMetrics::default()));
        let fields = reader.schema.fields().iter().map(|field| SortField::new(field.data_type().clone()));
        let mut keys = EqualityDeleteSet::new(columns, RowConverter::new(fields.collect())?);

        let reads =
            stream::iter(self.files.clone()).map(move |entry| spawn(read_file(reader.clone(), entry)));
        let mut reads = reads.buffer_unordered(MAX_CONCURRENT_DELETE_FILES).boxed();
        while let Some((sequence_number, batches)) = reads.try_next().await? {
            batches.iter().try_for_each(|batch| keys.insert(batch.columns(), sequence_number))?;
            scan_reader.metrics.lock().delete_files_read += 1;
        }
        keys.finish_inserts();
        Ok(Arc::new(keys))
    }
}

async fn read_file(reader: Arc<FileReader>, entry: Arc<ManifestEntry>) -> Result<(i64, Vec<RecordBatch>)> {
    let mut batches = Vec::new();
    let read = async {
        let file = reader.open(ScanTask { file: entry.file.clone(), ..ScanTask::default() }).await?;
        // Reading a missing equality column as null would delete the wrong rows.
        if file.projection.columns.iter().any(|column| matches!(column.inputs.source, ValueSource::Absent)) {
            return Err(Error::Corrupt(format!(
                "equality delete file lacks a column for one of its equality_ids {:?}",
                entry.file.equality_ids
            )));
        }
        file.for_each_batch(|batch| {
            batches.push(batch);
            Ok(())
        })
        .await
    };
    read.await.map_err(|error| error.in_file(&entry.file.path))?;
    Ok((entry.sequence_number, batches))
}
