//! The retry policy for commit conflicts.

use std::time::{Duration, Instant};

use firn_catalog::Table;
use firn_spec::{TableMetadata, TableProperties};

use crate::{Error, Result};

/// Stops the retries if a catalog repeatedly reports a conflict although the table does not change.
const MAX_ATTEMPTS_PER_VERSION: u32 = 10;

/// Exponential backoff with jitter, configured by the `commit.retry.*` table properties.
///
/// Each conflict means that another writer made progress, so by default only the total timeout limits the retries.
pub(crate) struct Backoff {
    attempts: u32,
    max_retries: u32,
    min_wait_ms: u64,
    max_wait_ms: u64,
    started_at: Instant,
    total_timeout: Duration,
    /// The metadata location that the last attempt was based on.
    base_location: String,
    /// The number of consecutive attempts based on `base_location`.
    attempts_on_base: u32,
}

impl Backoff {
    pub(crate) fn new(metadata: &TableMetadata) -> Result<Self> {
        let total_timeout_ms = metadata.property_or_default(TableProperties::COMMIT_TOTAL_RETRY_TIME_MS)?;
        Ok(Self {
            attempts: 1,
            max_retries: metadata.property_or_default(TableProperties::COMMIT_NUM_RETRIES)?,
            min_wait_ms: metadata.property_or_default(TableProperties::COMMIT_MIN_RETRY_WAIT_MS)?,
            max_wait_ms: metadata.property_or_default(TableProperties::COMMIT_MAX_RETRY_WAIT_MS)?,
            started_at: Instant::now(),
            total_timeout: Duration::from_millis(total_timeout_ms),
            base_location: String::new(),
            attempts_on_base: 0,
        })
    }

    /// The number of the current attempt, starting at 1.
    pub(crate) fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Sleeps after a conflict on `base`, or returns [`Error::TooManyConflicts`] if a retry limit is reached.
    pub(crate) async fn wait_for_retry(&mut self, base: &Table) -> Result<()> {
        let location = &base.stored().metadata_location;
        if self.base_location != *location {
            self.base_location = location.clone();
            self.attempts_on_base = 0;
        }
        self.attempts_on_base += 1;
        if self.attempts > self.max_retries
            || self.started_at.elapsed() > self.total_timeout
            || self.attempts_on_base >= MAX_ATTEMPTS_PER_VERSION
        {
            return Err(Error::TooManyConflicts { attempts: self.attempts });
        }
        let upper_ms = self.min_wait_ms.saturating_mul(1 << self.attempts.min(20)).min(self.max_wait_ms);
        let wait_ms = fastrand::u64(self.min_wait_ms.min(upper_ms)..=upper_ms);
        tokio::time::sleep(Duration::from_millis(wait_ms)).await;
        self.attempts += 1;
        Ok(())
    }
}
