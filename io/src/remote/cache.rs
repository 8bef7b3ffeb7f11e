//! A size-limited cache of immutable files.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use firn_spec::Properties;

use crate::{Error, Result};

const CAPACITY_PROPERTY: &str = "io.manifest.cache.max-total-bytes";
const DEFAULT_CAPACITY_BYTES: u64 = 100 << 20;
/// Low enough that the cache has only one or two shards, so that a large manifest fits in a shard.
const ESTIMATED_FILE_COUNT: usize = 64;

#[derive(Clone)]
pub(crate) struct Cache {
    /// `None` if the property is not a number. The error is reported on the first read.
    capacity: Option<u64>,
    files: Arc<OnceLock<quick_cache::sync::Cache<String, Bytes, SizeWeighter>>>,
}

#[derive(Clone)]
struct SizeWeighter;

impl quick_cache::Weighter<String, Bytes> for SizeWeighter {
    fn weight(&self, location: &String, bytes: &Bytes) -> u64 {
        (location.len() + bytes.len()) as u64
    }
}

impl Cache {
    pub(crate) fn new(properties: &Properties) -> Self {
        let capacity = properties
            .get(CAPACITY_PROPERTY)
            .map_or(Some(DEFAULT_CAPACITY_BYTES), |text| text.trim().parse().ok());
        Self { capacity, files: Arc::default() }
    }

    /// Returns the cached file, or awaits `read`. Concurrent calls for one location share a single read.
    pub(crate) async fn get_or_read(
        &self,
        location: &str,
        read: impl Future<Output = Result<Bytes>>,
    ) -> Result<Bytes> {
        let capacity = self
            .capacity
            .ok_or_else(|| Error::Config(format!("{CAPACITY_PROPERTY} must be a number of bytes")))?;
        let files = self.files.get_or_init(|| {
            quick_cache::sync::Cache::with_weighter(ESTIMATED_FILE_COUNT, capacity, SizeWeighter)
        });
        files.get_or_insert_async(location, read).await
    }

    pub(crate) fn invalidate(&self, location: &str) {
        if let Some(files) = self.files.get() {
            files.remove(location);
        }
    }
}
