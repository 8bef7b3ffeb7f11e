//! Counters of what a scan read and pruned.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;

/// What a scan has read and skipped so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ScanMetrics {
    /// Manifests that were decoded.
    pub manifests_read: u64,
    /// Manifests pruned by their partition summaries.
    pub manifests_skipped: u64,
    /// Data files that were opened.
    pub files_read: u64,
    /// Data files pruned during planning.
    pub files_skipped: u64,
    /// Delete files and deletion vectors that were loaded.
    pub delete_files_read: u64,
    /// Row groups that were decoded, completely or in part.
    pub row_groups_read: u64,
    /// Row groups of the opened files that statistics, Bloom filters or page indexes pruned.
    pub row_groups_skipped: u64,
    /// Rows that were not pruned, and so were decoded.
    pub rows_read: u64,
    /// Rows that remained after deletes, the filter and the limit.
    pub rows_returned: u64,
    /// Compressed bytes of the data pages that the scan needed.
    pub bytes_read: u64,
    /// The remaining bytes of the opened data files, plus the sizes of the files pruned by their manifest entries.
    pub bytes_skipped: u64,
}

impl std::ops::AddAssign for ScanMetrics {
    fn add_assign(&mut self, other: Self) {
        macro_rules! add {
            ($($counter:ident)*) => { *self = Self { $($counter: self.$counter.saturating_add(other.$counter)),* } };
        }
        add!(manifests_read manifests_skipped files_read files_skipped delete_files_read row_groups_read
            row_groups_skipped rows_read rows_returned bytes_read bytes_skipped);
    }
}

/// The metrics that all tasks of a scan update.
#[derive(Debug, Clone, Default)]
pub(crate) struct SharedMetrics(Arc<Mutex<ScanMetrics>>);

impl SharedMetrics {
    pub(crate) fn lock(&self) -> MutexGuard<'_, ScanMetrics> {
        lock(&self.0)
    }
}

/// Locks `mutex`, ignoring poisoning. This crate's mutexes guard counters and caches, which a panic cannot leave
/// inconsistent.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
