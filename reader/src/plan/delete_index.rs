//! An index from a data file to the delete files that apply to it, like Java's `DeleteFileIndex`.

use std::sync::Arc;

use firn_spec::{
    DataContentType, DataFile, ManifestEntry, Partition, PartitionSpec, partitions_may_match,
    position_delete_schema,
};
use foldhash::HashMap;

use crate::{Error, Result};

type DeleteFiles = Vec<Arc<ManifestEntry>>;

#[derive(Default)]
pub(super) struct DeleteIndex {
    by_data_file: HashMap<String, DeleteFiles>,
    by_partition: HashMap<(i32, Partition), Vec<PartitionDeleteFile>>,
    /// Delete files with an erased partition value, which a lookup in `by_partition` would miss.
    with_erased_partition: Vec<PartitionDeleteFile>,
    /// Equality deletes of an unpartitioned spec, which apply to every partition.
    global: DeleteFiles,
}

struct PartitionDeleteFile {
    entry: Arc<ManifestEntry>,
    /// The lower and upper bound of `file_path` in a position delete file, if known.
    path_bounds: Option<[Vec<u8>; 2]>,
}

impl DeleteIndex {
    pub(super) fn insert(&mut self, spec: &PartitionSpec, entry: ManifestEntry) -> Result<()> {
        let entry = Arc::new(entry);
        let file = &entry.file;
        let corrupt_entry_error = |reason: &str| Err(Error::Corrupt(reason.into()).in_file(&file.path));
        match (file.content, file.only_referenced_file()) {
            (DataContentType::EqualityDeletes, _) if file.equality_ids.is_empty() => {
                return corrupt_entry_error("manifest entry of an equality delete file has no equality_ids");
            }
            (DataContentType::EqualityDeletes, _) if spec.is_unpartitioned() => self.global.push(entry),
            (DataContentType::PositionDeletes, Some(path)) => {
                self.by_data_file.entry(path.into()).or_default().push(entry)
            }
            _ if file.is_deletion_vector() => {
                return corrupt_entry_error(
                    "manifest entry of a deletion vector has no referenced_data_file",
                );
            }
            _ if file.has_erased_partition() => {
                let path_bounds = read_path_bounds(file);
                self.with_erased_partition.push(PartitionDeleteFile { entry, path_bounds });
            }
            _ => {
                let key = (file.spec_id, file.partition.clone());
                let path_bounds = read_path_bounds(file);
                self.by_partition.entry(key).or_default().push(PartitionDeleteFile { entry, path_bounds });
            }
        }
        Ok(())
    }

    pub(super) fn find_for_data_file(&self, data: &ManifestEntry) -> DeleteFiles {
        let path = data.file.path.as_bytes();
        let file_scoped = self.by_data_file.get(&data.file.path).into_iter().flatten();
        let in_bounds = self
            .find_in_partition(&data.file)
            .filter(|candidate| {
                candidate
                    .path_bounds
                    .as_ref()
                    .is_none_or(|[lower, upper]| **lower <= *path && *path <= **upper)
            })
            .map(|candidate| &candidate.entry);
        let applies_by_sequence_number = |delete: &&Arc<ManifestEntry>| match delete.file.content {
            DataContentType::EqualityDeletes => delete.sequence_number > data.sequence_number,
            _ => delete.sequence_number >= data.sequence_number,
        };
        let mut deletes: DeleteFiles = file_scoped
            .chain(in_bounds)
            .chain(&self.global)
            .filter(applies_by_sequence_number)
            .cloned()
            .collect();
        // A deletion vector supersedes all position delete files of its data file.
        if deletes.iter().any(|delete| delete.file.is_deletion_vector()) {
            deletes.retain(|delete| {
                delete.file.is_deletion_vector() || delete.file.content == DataContentType::EqualityDeletes
            });
        }
        deletes
    }

    /// The partition-scoped delete files that may be in the partition of `data`.
    fn find_in_partition<'a>(&'a self, data: &'a DataFile) -> impl Iterator<Item = &'a PartitionDeleteFile> {
        let mut exact = None;
        let mut all = None;
        if data.has_erased_partition() {
            all = Some(self.by_partition.values().flatten());
        } else if !self.by_partition.is_empty() {
            exact = self.by_partition.get(&(data.spec_id, data.partition.clone()));
        }
        let candidates = all.into_iter().flatten().chain(&self.with_erased_partition);
        let inexact = candidates.filter(|candidate| {
            let deletes = &candidate.entry.file;
            deletes.spec_id == data.spec_id && partitions_may_match(&deletes.partition, &data.partition)
        });
        exact.into_iter().flatten().chain(inexact)
    }
}

fn read_path_bounds(file: &DataFile) -> Option<[Vec<u8>; 2]> {
    let metrics = file.metrics_of(position_delete_schema().fields()[0].id)?;
    // Some writers record inverted bounds, and then neither bound is reliable.
    Some([metrics.lower_bound.clone()?, metrics.upper_bound.clone()?]).filter(|[lower, upper]| lower <= upper)
}
