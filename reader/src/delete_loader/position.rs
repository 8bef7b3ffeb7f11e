//! Loads position delete files and deletion vectors.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use firn_io::Storage;
use firn_spec::{
    DataFile, FileFormat, ManifestEntry, RoaringTreemap, position_delete_schema, read_deletion_vector,
};
use foldhash::HashMap;
use tokio::sync::OnceCell;

use super::is_equality_delete;
use crate::metrics::SharedMetrics;
use crate::parquet_file::{FileReader, check_readable};
use crate::{Error, Result, ScanRecipe, ScanTask};

/// Shares one [`PendingPositionDeletes`] among all tasks that use the same delete file or deletion vector.
pub(super) struct PositionDeleteCache {
    /// Reads only `pos`, for delete files that reference a single data file.
    positions_only: Arc<FileReader>,
    with_paths: Arc<FileReader>,
    metrics: SharedMetrics,
    /// Keyed by path and content offset, because several deletion vectors can share a Puffin file.
    by_location: HashMap<(String, Option<i64>), Arc<PendingPositionDeletes>>,
}

/// One position delete file or deletion vector, loaded on first use.
pub(super) struct PendingPositionDeletes {
    entry: Arc<ManifestEntry>,
    reader: Arc<FileReader>,
    metrics: SharedMetrics,
    by_data_file: OnceCell<HashMap<String, Arc<RoaringTreemap>>>,
}

impl PositionDeleteCache {
    pub(super) fn new(storage: &Storage, metrics: &SharedMetrics) -> Self {
        let schema = position_delete_schema();
        let create_reader = |fields| {
            Arc::new(FileReader::new(
                storage.clone(),
                ScanRecipe::from_fields(fields),
                SharedMetrics::default(),
            ))
        };
        Self {
            positions_only: create_reader(&schema.fields()[1..]),
            with_paths: create_reader(schema.fields()),
            metrics: metrics.clone(),
            by_location: HashMap::default(),
        }
    }

    pub(super) fn for_task(&mut self, task: &ScanTask) -> Vec<Arc<PendingPositionDeletes>> {
        let get_or_insert = |entry: &Arc<ManifestEntry>| {
            let reader = if entry.file.only_referenced_file().is_some() {
                &self.positions_only
            } else {
                &self.with_paths
            };
            let create = || PendingPositionDeletes {
                entry: entry.clone(),
                reader: reader.clone(),
                metrics: self.metrics.clone(),
                by_data_file: OnceCell::new(),
            };
            self.by_location
                .entry((entry.file.path.clone(), entry.file.content_offset))
                .or_insert_with(|| create().into())
                .clone()
        };
        task.deletes.iter().filter(|delete| !is_equality_delete(delete)).map(get_or_insert).collect()
    }
}

impl PendingPositionDeletes {
    pub(super) async fn load(&self, data_path: &str) -> Result<Arc<RoaringTreemap>> {
        let loaded = self.by_data_file.get_or_try_init(|| self.read()).await;
        let by_data_file = loaded.map_err(|error| error.in_file(&self.entry.file.path))?;
        Ok(by_data_file.get(data_path).cloned().unwrap_or_default())
    }

    async fn read(&self) -> Result<HashMap<String, Arc<RoaringTreemap>>> {
        let file = &self.entry.file;
        let referenced_path = file.only_referenced_file().unwrap_or_default();
        let mut by_data_file = HashMap::<String, RoaringTreemap>::default();
        if file.is_deletion_vector() {
            by_data_file
                .insert(referenced_path.into(), load_deletion_vector(&self.reader.storage, file).await?);
        } else {
            let parquet_file =
                self.reader.open(ScanTask { file: file.clone(), ..ScanTask::default() }).await?;
            parquet_file
                .for_each_batch(|batch| {
                    let positions =
                        batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>().values();
                    let get_path = |row| {
                        batch.column(0).as_string_view_opt().map_or(referenced_path, |paths| paths.value(row))
                    };
                    let mut start = 0;
                    while start < positions.len() {
                        let path = get_path(start);
                        let has_other_path = |row: &usize| batch.num_columns() > 1 && get_path(*row) != path;
                        let end = (start..positions.len()).find(has_other_path).unwrap_or(positions.len());
                        insert_positions(
                            by_data_file.entry(path.into()).or_default(),
                            &positions[start..end],
                        )?;
                        start = end;
                    }
                    Ok(())
                })
                .await?;
        }
        self.metrics.lock().delete_files_read += 1;
        Ok(by_data_file.into_iter().map(|(path, positions)| (path, positions.into())).collect())
    }
}

fn insert_positions(set: &mut RoaringTreemap, positions: &[i64]) -> Result<()> {
    if let Some(position) = positions.iter().find(|position| **position < 0) {
        return Err(Error::Corrupt(format!("position delete file has the negative position {position}")));
    }
    let positions = || positions.iter().map(|position| position.cast_unsigned());
    // `append` is faster but needs sorted input. The spec requires that order; some writers ignore it.
    if set.append(positions()).is_err() {
        set.extend(positions());
    }
    Ok(())
}

async fn load_deletion_vector(storage: &Storage, file: &DataFile) -> Result<RoaringTreemap> {
    check_readable(file, FileFormat::Puffin)?;
    let [Some(start), Some(length)] =
        [file.content_offset, file.content_size_in_bytes].map(|number| u64::try_from(number?).ok())
    else {
        return Err(Error::Corrupt(
            "manifest entry of a deletion vector lacks a valid content_offset or content_size_in_bytes"
                .into(),
        ));
    };
    let positions = read_deletion_vector(&storage.read_range(&file.path, start..start + length).await?)?;
    // `ScanTask::row_count` trusts `record_count`, so a scan must not return a different number of rows.
    if u64::try_from(file.record_count).is_ok_and(|recorded| recorded != positions.len()) {
        return Err(Error::Corrupt(format!(
            "deletion vector has {} positions, expected {} from its manifest entry",
            positions.len(),
            file.record_count
        )));
    }
    Ok(positions)
}
