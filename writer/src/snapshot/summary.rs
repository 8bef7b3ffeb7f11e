//! Builds the snapshot summary, with the keys that Java writes.

use firn_spec::{DataContentType, DataFile, ManifestFile, Operation, Partition, Properties, Snapshot};
use foldhash::{HashMap, HashSet};

/// A counter of the snapshot summary.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SummaryMetric {
    DataFiles,
    Records,
    Bytes,
    DeleteFiles,
    PositionDeleteFiles,
    DeletionVectors,
    EqualityDeleteFiles,
    PositionDeletes,
    EqualityDeletes,
}

/// For each metric: the suffix of its keys, the prefix of its removal key, and whether it has a `total-` key.
const METRIC_KEYS: [(SummaryMetric, &str, &str, bool); 9] = [
    (SummaryMetric::DataFiles, "data-files", "deleted", true),
    (SummaryMetric::Records, "records", "deleted", true),
    (SummaryMetric::Bytes, "files-size", "removed", true),
    (SummaryMetric::DeleteFiles, "delete-files", "removed", true),
    (SummaryMetric::PositionDeleteFiles, "position-delete-files", "removed", false),
    (SummaryMetric::DeletionVectors, "dvs", "removed", false),
    (SummaryMetric::EqualityDeleteFiles, "equality-delete-files", "removed", false),
    (SummaryMetric::PositionDeletes, "position-deletes", "removed", true),
    (SummaryMetric::EqualityDeletes, "equality-deletes", "removed", true),
];

/// The keys that every summary has, in the order of their values in [`SummaryBuilder::finish`].
const FIXED_KEYS: [&str; 7] = [
    "operation",
    "engine-name",
    "engine-version",
    "changed-partition-count",
    "manifests-created",
    "manifests-kept",
    "manifests-replaced",
];

/// Standard keys that only other engines write.
const OTHER_STANDARD_KEYS: [&str; 3] =
    ["deleted-duplicate-files", "entries-processed", "partition-summaries-included"];

/// Whether `key` has a standard meaning in a snapshot summary, so that a custom value would mislead readers.
pub(crate) fn is_reserved_summary_key(key: &str) -> bool {
    let is_metric = key.split_once('-').is_some_and(|(key_prefix, key_suffix)| {
        METRIC_KEYS.iter().any(|&(_, suffix, removal_prefix, _)| {
            key_suffix == suffix && ["added", removal_prefix, "total"].contains(&key_prefix)
        })
    });
    is_metric
        || FIXED_KEYS.contains(&key)
        || OTHER_STANDARD_KEYS.contains(&key)
        || key.starts_with("partitions.")
}

#[derive(Default)]
pub(super) struct SummaryBuilder {
    added: HashMap<SummaryMetric, i64>,
    removed: HashMap<SummaryMetric, i64>,
    partitions: HashSet<(i32, Partition)>,
    pub(super) removed_paths: HashSet<String>,
    pub(super) replaced_manifests: usize,
}

fn add_file_counts(counts: &mut HashMap<SummaryMetric, i64>, file: &DataFile) {
    let (file_metrics, row_metric): (&[SummaryMetric], _) = match file.content {
        DataContentType::Data => (&[SummaryMetric::DataFiles], SummaryMetric::Records),
        DataContentType::EqualityDeletes => (
            &[SummaryMetric::DeleteFiles, SummaryMetric::EqualityDeleteFiles],
            SummaryMetric::EqualityDeletes,
        ),
        _ if file.is_deletion_vector() => {
            (&[SummaryMetric::DeleteFiles, SummaryMetric::DeletionVectors], SummaryMetric::PositionDeletes)
        }
        DataContentType::PositionDeletes => (
            &[SummaryMetric::DeleteFiles, SummaryMetric::PositionDeleteFiles],
            SummaryMetric::PositionDeletes,
        ),
    };
    let bytes = file.content_size_in_bytes.unwrap_or(file.file_size_in_bytes);
    for (metric, amount) in file_metrics
        .iter()
        .map(|metric| (*metric, 1))
        .chain([(row_metric, file.record_count), (SummaryMetric::Bytes, bytes)])
    {
        let sum = counts.entry(metric).or_default();
        *sum = sum.saturating_add(amount.max(0));
    }
}

impl SummaryBuilder {
    pub(super) fn add(&mut self, file: &DataFile) {
        add_file_counts(&mut self.added, file);
        self.partitions.insert((file.spec_id, file.partition.clone()));
    }

    pub(super) fn remove(&mut self, file: &DataFile) {
        add_file_counts(&mut self.removed, file);
        self.removed_paths.insert(file.path.clone());
        self.partitions.insert((file.spec_id, file.partition.clone()));
    }

    pub(super) fn finish(
        self,
        operation: Operation,
        parent: Option<&Snapshot>,
        manifests: &[ManifestFile],
        snapshot_id: i64,
    ) -> Properties {
        let created = manifests.iter().filter(|manifest| manifest.added_snapshot_id == snapshot_id).count();
        let fixed_values: [String; FIXED_KEYS.len()] = [
            operation.as_str().into(),
            "firn".into(),
            env!("CARGO_PKG_VERSION").into(),
            self.partitions.len().to_string(),
            created.to_string(),
            (manifests.len() - created).to_string(),
            self.replaced_manifests.to_string(),
        ];
        let mut summary: Properties = FIXED_KEYS.into_iter().map(String::from).zip(fixed_values).collect();
        for (metric, suffix, removal_prefix, has_total) in METRIC_KEYS {
            let added = self.added.get(&metric).copied().unwrap_or(0);
            let removed = self.removed.get(&metric).copied().unwrap_or(0);
            for (prefix, amount) in [("added", added), (removal_prefix, removed)] {
                if amount > 0 {
                    summary.insert(format!("{prefix}-{suffix}"), amount.to_string());
                }
            }
            // If the parent has no total, the new total is unknown and is omitted.
            let key = format!("total-{suffix}");
            let parent_total = parent.map_or(Some(0), |parent| parent.summary.get(&key)?.parse::<i64>().ok());
            let total = parent_total.and_then(|total| total.checked_add(added)?.checked_sub(removed));
            if has_total && let Some(total @ 0..) = total {
                summary.insert(key, total.to_string());
            }
        }
        summary
    }
}
