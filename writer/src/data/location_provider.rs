//! Generates the locations of new data and delete files.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use firn_spec::{Partition, PartitionSpec, Schema, TableMetadata, TableProperties, Type, Uuid, hash_bytes};

use crate::Result;

/// Generates the locations of one write, in the layouts of Java's location providers.
pub(super) struct LocationProvider {
    root: String,
    /// The path between the hash directories and the file name. `None` unless `write.object-storage.enabled` is
    /// set.
    hashed_path_context: Option<String>,
    has_partition_directories: bool,
    spec: Arc<PartitionSpec>,
    types: Vec<Type>,
    suffix: String,
    file_count: AtomicUsize,
}

impl LocationProvider {
    pub(super) fn new(metadata: &TableMetadata, spec_id: i32, schema: &Schema, suffix: &str) -> Result<Self> {
        let spec = metadata.spec(spec_id)?.clone();
        let is_hashed = metadata.property_or_default(TableProperties::OBJECT_STORE_ENABLED)?;
        let table_location = metadata.location().trim_end_matches('/');
        let keys = [
            Some(TableProperties::WRITE_DATA_LOCATION),
            is_hashed.then_some(TableProperties::OBJECT_STORE_PATH),
            Some(TableProperties::WRITE_FOLDER_STORAGE_LOCATION),
        ];
        let root = keys.into_iter().flatten().find_map(|key| metadata.path_property(key));
        let root = root.unwrap_or_else(|| format!("{table_location}/data"));
        // The last two segments of the table location distinguish tables that share a data directory.
        let context = match root.starts_with(&format!("{table_location}/")) {
            true => String::new(),
            false => table_location
                .rsplit('/')
                .take(2)
                .filter(|part| !part.is_empty())
                .fold(String::new(), |suffix, part| format!("{part}/{suffix}")),
        };
        Ok(Self {
            root,
            hashed_path_context: is_hashed.then_some(context),
            has_partition_directories: !spec.is_unpartitioned()
                && (!is_hashed
                    || metadata.property_or_default(TableProperties::OBJECT_STORE_PARTITIONED_PATHS)?),
            types: metadata.partition_types(&spec, schema),
            spec,
            suffix: format!("{}{suffix}", Uuid::new_v4()),
            file_count: AtomicUsize::new(0),
        })
    }

    pub(super) fn root(&self) -> &str {
        &self.root
    }

    pub(super) fn next_location(&self, partition: &Partition) -> String {
        let mut name = format!("{:05}-{}", self.file_count.fetch_add(1, Ordering::Relaxed), self.suffix);
        if self.has_partition_directories {
            name = format!("{}/{name}", self.spec.directory(partition, &self.types));
        }
        let Some(context) = &self.hashed_path_context else { return format!("{}/{name}", self.root) };
        let bits = format!("{:020b}", hash_bytes(name.as_bytes()) & 0xF_FFFF);
        format!(
            "{}/{}/{}/{}/{}/{context}{name}",
            self.root,
            &bits[..4],
            &bits[4..8],
            &bits[8..12],
            &bits[12..]
        )
    }
}
