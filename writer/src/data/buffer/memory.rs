//! The memory budget of a write.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Result;
use crate::data::DataError;

pub(crate) struct MemoryBudget {
    budget: usize,
    used_bytes: Arc<AtomicUsize>,
    /// One permit for each KiB of rows that may be encoding or uploading at the same time.
    encode_semaphore: Arc<Semaphore>,
    total_permits: u32,
}

/// Counts towards the budget until it is dropped.
pub(super) struct Reservation {
    used_bytes: Arc<AtomicUsize>,
    bytes: usize,
}

/// Allows one row group to be encoded. It is dropped once the row group is written to storage.
pub(crate) type EncodePermit = OwnedSemaphorePermit;

impl MemoryBudget {
    pub(crate) fn new(budget: usize) -> Self {
        // Slightly more than two row groups of an eighth of the budget, so that one encodes while the other
        // uploads.
        let total_permits = (budget / 1024 / 16 * 5).clamp(1, 1 << 28) as u32;
        let encode_semaphore = Arc::new(Semaphore::new(total_permits as usize));
        Self { budget, used_bytes: Arc::default(), encode_semaphore, total_permits }
    }

    pub(crate) fn budget(&self) -> usize {
        self.budget
    }

    pub(crate) fn is_over_budget(&self) -> bool {
        self.used_bytes.load(Ordering::Relaxed) > self.budget
    }

    pub(crate) fn is_nearly_full(&self) -> bool {
        self.used_bytes.load(Ordering::Relaxed) > self.budget / 4 * 3
    }

    pub(super) fn reserve(&self, bytes: usize) -> Reservation {
        self.used_bytes.fetch_add(bytes, Ordering::Relaxed);
        Reservation { used_bytes: self.used_bytes.clone(), bytes }
    }

    /// Waits until `bytes` more of rows may be encoded.
    pub(crate) async fn acquire_permit(&self, bytes: usize) -> Result<EncodePermit> {
        let permits = (bytes / 1024).clamp(1, self.total_permits as usize) as u32;
        Ok(self
            .encode_semaphore
            .clone()
            .acquire_many_owned(permits)
            .await
            .map_err(|_| DataError::Cancelled)?)
    }

    /// Acquires a permit for a full row group. One for each worker saturates the CPU, and more would only use
    /// memory.
    pub(crate) async fn acquire_full_group_permit(&self, bytes: usize) -> Result<EncodePermit> {
        let permits_per_worker = self.total_permits as usize / crate::scheduler::worker_count().max(2);
        self.acquire_permit(bytes.max(1024 * permits_per_worker)).await
    }

    /// Waits until no row group is being encoded or uploaded.
    pub(crate) async fn wait_for_encoders(&self) -> Result<()> {
        self.acquire_permit(usize::MAX).await.map(drop)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.used_bytes.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
