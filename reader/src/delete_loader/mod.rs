//! Loads delete files, each at most once per scan.

mod equality;
mod position;

use std::sync::Arc;

use firn_io::Storage;
use firn_spec::{DataContentType, RoaringTreemap};
use futures::future::{try_join, try_join_all};

use self::equality::{EqualityDeleteGroups, PendingEqualityDeletes};
use self::position::{PendingPositionDeletes, PositionDeleteCache};
use crate::delete_filter::DeleteFilter;
use crate::metrics::SharedMetrics;
use crate::parquet_file::FileReader;
use crate::{Result, ScanTask};

/// The maximum number of delete files that one task requests concurrently.
const MAX_CONCURRENT_DELETE_FILES: usize = 32;

/// The deletes of one data file, before loading. A delete file that several tasks share is loaded by the first of them,
/// and freed when the last is dropped.
#[derive(Default)]
pub(crate) struct PendingDeletes {
    positions: Vec<Arc<PendingPositionDeletes>>,
    equality_groups: Vec<Arc<PendingEqualityDeletes>>,
}

impl PendingDeletes {
    pub(crate) fn for_tasks(reader: &FileReader, tasks: &[ScanTask]) -> Vec<Self> {
        let mut positions = PositionDeleteCache::new(&reader.storage, &reader.metrics);
        let equality_groups = EqualityDeleteGroups::new(tasks);
        tasks
            .iter()
            .map(|task| Self {
                positions: positions.for_task(task),
                equality_groups: equality_groups.for_task(task),
            })
            .collect()
    }

    pub(crate) async fn load(&self, reader: &FileReader, data_path: &str) -> Result<DeleteFilter> {
        let positions = load_positions(&self.positions, data_path);
        let equality_groups = try_join_all(self.equality_groups.iter().map(|group| group.load(reader)));
        let (positions, equality_groups) = try_join(positions, equality_groups).await?;
        Ok(DeleteFilter { positions, equality_sets: equality_groups })
    }
}

async fn load_positions(
    files: &[Arc<PendingPositionDeletes>],
    data_path: &str,
) -> Result<Vec<Arc<RoaringTreemap>>> {
    let mut loaded = Vec::with_capacity(files.len());
    for chunk in files.chunks(MAX_CONCURRENT_DELETE_FILES) {
        loaded.extend(try_join_all(chunk.iter().map(|file| file.load(data_path))).await?);
    }
    Ok(loaded)
}

fn is_equality_delete(delete: &firn_spec::ManifestEntry) -> bool {
    delete.file.content == DataContentType::EqualityDeletes
}

/// Reads the row positions that the position delete files and deletion vectors of `task` delete from its data file.
///
/// # Errors
/// If a delete file is missing, corrupt or encrypted.
pub async fn read_deleted_positions(storage: &Storage, task: &ScanTask) -> Result<RoaringTreemap> {
    let files = PositionDeleteCache::new(storage, &SharedMetrics::default()).for_task(task);
    let loaded = load_positions(&files, &task.file.path).await?;
    Ok(loaded.iter().fold(RoaringTreemap::new(), |union, positions| union | &**positions))
}
