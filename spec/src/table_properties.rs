//! The key and the default of every table property that Firn reads, writes or validates.

/// A table property that has a default. Read it with [`crate::TableMetadata::property_or_default`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TableProperty<T> {
    /// The key in the table's properties.
    pub key: &'static str,
    /// The value that applies if the key is not set.
    pub default: T,
}

/// The table properties, as constants: a [`TableProperty`] if it has a fixed default, otherwise only its key.
#[derive(Debug)]
#[non_exhaustive]
pub struct TableProperties;

/// Commits.
impl TableProperties {
    /// Retries of a conflicting commit. Each conflict is another writer's progress, so by default only time limits them.
    pub const COMMIT_NUM_RETRIES: TableProperty<u32> =
        TableProperty { key: "commit.retry.num-retries", default: u32::MAX };
    /// The shortest backoff before a retry.
    pub const COMMIT_MIN_RETRY_WAIT_MS: TableProperty<u64> =
        TableProperty { key: "commit.retry.min-wait-ms", default: 10 };
    /// The longest backoff before a retry.
    pub const COMMIT_MAX_RETRY_WAIT_MS: TableProperty<u64> =
        TableProperty { key: "commit.retry.max-wait-ms", default: 2000 };
    /// The timeout of all retries together.
    pub const COMMIT_TOTAL_RETRY_TIME_MS: TableProperty<u64> =
        TableProperty { key: "commit.retry.total-timeout-ms", default: 30 * 60 * 1000 };
    /// Retries of the reload that finds out whether a commit was applied.
    pub const COMMIT_NUM_STATUS_CHECKS: TableProperty<u32> =
        TableProperty { key: "commit.status-check.num-retries", default: 3 };
    /// The shortest backoff between status checks.
    pub const COMMIT_STATUS_CHECKS_MIN_WAIT_MS: TableProperty<u64> =
        TableProperty { key: "commit.status-check.min-wait-ms", default: 1000 };
    /// The longest backoff between status checks.
    pub const COMMIT_STATUS_CHECKS_MAX_WAIT_MS: TableProperty<u64> =
        TableProperty { key: "commit.status-check.max-wait-ms", default: 60_000 };
    /// Whether a commit merges small manifests.
    pub const MANIFEST_MERGE_ENABLED: TableProperty<bool> =
        TableProperty { key: "commit.manifest-merge.enabled", default: true };
    /// The number of manifests that triggers a merge.
    pub const MANIFEST_MIN_MERGE_COUNT: TableProperty<usize> =
        TableProperty { key: "commit.manifest.min-count-to-merge", default: 100 };
    /// The target size of a manifest.
    pub const MANIFEST_TARGET_SIZE_BYTES: TableProperty<u64> =
        TableProperty { key: "commit.manifest.target-size-bytes", default: 8 << 20 };
}

/// Metadata files.
impl TableProperties {
    /// `gzip` or `none`.
    pub const METADATA_COMPRESSION: TableProperty<&str> =
        TableProperty { key: "write.metadata.compression-codec", default: "none" };
    /// Whether a commit deletes the metadata files that leave the metadata log.
    pub const METADATA_DELETE_AFTER_COMMIT_ENABLED: TableProperty<bool> =
        TableProperty { key: "write.metadata.delete-after-commit.enabled", default: false };
    /// The length of the metadata log.
    pub const METADATA_PREVIOUS_VERSIONS_MAX: TableProperty<usize> =
        TableProperty { key: "write.metadata.previous-versions-max", default: 100 };
    /// Field IDs by name, as JSON, for data files that have none.
    pub const NAME_MAPPING: &str = "schema.name-mapping.default";
    /// The table's encryption key, which Firn rejects.
    pub const ENCRYPTION_KEY_ID: &str = "encryption.key-id";
    /// The prefix of a column alias, followed by `<field ID>.<name>`.
    pub const ALIAS_PREFIX: &str = "firn.alias.";
    /// The table's comment.
    pub const COMMENT: &str = "comment";
}

/// Locations.
impl TableProperties {
    /// The directory of new data files.
    pub const WRITE_DATA_LOCATION: &str = "write.data.path";
    /// The directory of new metadata files and manifests.
    pub const WRITE_METADATA_LOCATION: &str = "write.metadata.path";
    /// A former name of `write.data.path`, used with hashed paths.
    pub const OBJECT_STORE_PATH: &str = "write.object-storage.path";
    /// A former name of `write.data.path`.
    pub const WRITE_FOLDER_STORAGE_LOCATION: &str = "write.folder-storage.path";
    /// Whether the path of a data file starts with a hash.
    pub const OBJECT_STORE_ENABLED: TableProperty<bool> =
        TableProperty { key: "write.object-storage.enabled", default: false };
    /// Whether a hashed path also has partition directories.
    pub const OBJECT_STORE_PARTITIONED_PATHS: TableProperty<bool> =
        TableProperty { key: "write.object-storage.partitioned-paths", default: true };
}

/// Data files. For a delete file, a key with `write.delete.` in place of `write.` takes precedence.
impl TableProperties {
    /// The format of new data files.
    pub const DEFAULT_FILE_FORMAT: TableProperty<&str> =
        TableProperty { key: "write.format.default", default: "parquet" };
    /// The format of new delete files.
    pub const DELETE_DEFAULT_FILE_FORMAT: &str = "write.delete.format.default";
    /// The target size of a data file.
    pub const WRITE_TARGET_FILE_SIZE_BYTES: TableProperty<u64> =
        TableProperty { key: "write.target-file-size-bytes", default: 512 << 20 };
    /// The target size of a delete file.
    pub const DELETE_TARGET_FILE_SIZE_BYTES: &str = "write.delete.target-file-size-bytes";
    /// How a distributed engine assigns rows to writers.
    pub const WRITE_DISTRIBUTION_MODE: &str = "write.distribution-mode";
    /// The compression codec of data pages.
    pub const PARQUET_COMPRESSION: TableProperty<&str> =
        TableProperty { key: "write.parquet.compression-codec", default: "zstd" };
    /// The compression level, whose default depends on the codec.
    pub const PARQUET_COMPRESSION_LEVEL: &str = "write.parquet.compression-level";
    /// The maximum row count of a row group.
    pub const PARQUET_ROW_GROUP_ROW_LIMIT: TableProperty<usize> =
        TableProperty { key: "write.parquet.row-group-limit", default: 1 << 18 };
    /// The maximum size of a row group.
    pub const PARQUET_ROW_GROUP_SIZE_BYTES: TableProperty<usize> =
        TableProperty { key: "write.parquet.row-group-size-bytes", default: 128 << 20 };
    /// The version of data pages: `v1` or `v2`.
    pub const PARQUET_PAGE_VERSION: TableProperty<&str> =
        TableProperty { key: "write.parquet.page-version", default: "v1" };
    /// The maximum size of a data page.
    pub const PARQUET_PAGE_SIZE_BYTES: TableProperty<usize> =
        TableProperty { key: "write.parquet.page-size-bytes", default: 1 << 20 };
    /// The maximum row count of a data page.
    pub const PARQUET_PAGE_ROW_LIMIT: TableProperty<usize> =
        TableProperty { key: "write.parquet.page-row-limit", default: 20_000 };
    /// The maximum size of a dictionary page.
    pub const PARQUET_DICT_SIZE_BYTES: TableProperty<usize> =
        TableProperty { key: "write.parquet.dict-size-bytes", default: 2 << 20 };
    /// The maximum size of a Bloom filter.
    pub const PARQUET_BLOOM_FILTER_MAX_BYTES: TableProperty<usize> =
        TableProperty { key: "write.parquet.bloom-filter-max-bytes", default: 1 << 20 };
    /// Whether variants are shredded by an inferred schema.
    pub const PARQUET_SHRED_VARIANTS: TableProperty<bool> =
        TableProperty { key: "write.parquet.shred-variants", default: true };
    /// The metrics mode of columns that have none of their own.
    pub const DEFAULT_METRICS_MODE: &str = "write.metadata.metrics.default";
    /// How many columns get metrics if no default mode is set.
    pub const METRICS_MAX_INFERRED_COLUMN_DEFAULTS: TableProperty<usize> =
        TableProperty { key: "write.metadata.metrics.max-inferred-column-defaults", default: 100 };
}

/// Prefixes of keys that end in a column's dotted name.
impl TableProperties {
    /// The column's metrics mode.
    pub const METRICS_MODE_COLUMN_PREFIX: &str = "write.metadata.metrics.column.";
    /// Whether the column has Parquet statistics.
    pub const PARQUET_STATS_ENABLED_COLUMN_PREFIX: &str = "write.parquet.stats-enabled.column.";
    /// Whether the column may be dictionary-encoded.
    pub const PARQUET_DICT_ENABLED_COLUMN_PREFIX: &str = "write.parquet.dict-encoding-enabled.column.";
    /// Whether the column has a Bloom filter.
    pub const PARQUET_BLOOM_FILTER_ENABLED_COLUMN_PREFIX: &str = "write.parquet.bloom-filter-enabled.column.";
    /// The false positive probability of the column's Bloom filter.
    pub const PARQUET_BLOOM_FILTER_FPP_COLUMN_PREFIX: &str = "write.parquet.bloom-filter-fpp.column.";
    /// The number of distinct values that the column's Bloom filter is sized for.
    pub const PARQUET_BLOOM_FILTER_NDV_COLUMN_PREFIX: &str = "write.parquet.bloom-filter-ndv.column.";
    /// The variant column's shredding schema.
    pub const PARQUET_SHRED_VARIANTS_COLUMN_PREFIX: &str = "write.parquet.shred-variants.column.";
}

/// Row-level operations.
impl TableProperties {
    /// `copy-on-write` or `merge-on-read`, for a delete.
    pub const DELETE_MODE: &str = "write.delete.mode";
    /// `copy-on-write` or `merge-on-read`, for an update.
    pub const UPDATE_MODE: &str = "write.update.mode";
    /// `copy-on-write` or `merge-on-read`, for a merge.
    pub const MERGE_MODE: &str = "write.merge.mode";
    /// `serializable` or `snapshot`, for a delete.
    pub const DELETE_ISOLATION_LEVEL: &str = "write.delete.isolation-level";
    /// `serializable` or `snapshot`, for an update.
    pub const UPDATE_ISOLATION_LEVEL: &str = "write.update.isolation-level";
}

/// Reads by other engines.
impl TableProperties {
    /// The target size of a scan task.
    pub const SPLIT_SIZE: &str = "read.split.target-size";
    /// Whether Spark uses its vectorized Parquet reader.
    pub const PARQUET_VECTORIZATION_ENABLED: &str = "read.parquet.vectorization.enabled";
}

/// Maintenance.
impl TableProperties {
    /// Whether the table's unreferenced files may be deleted.
    pub const GC_ENABLED: TableProperty<bool> = TableProperty { key: "gc.enabled", default: true };
    /// The age at which a snapshot expires.
    pub const MAX_SNAPSHOT_AGE_MS: TableProperty<i64> =
        TableProperty { key: "history.expire.max-snapshot-age-ms", default: 5 * 24 * 60 * 60 * 1000 };
    /// The number of snapshots that each branch retains, whatever their age.
    pub const MIN_SNAPSHOTS_TO_KEEP: TableProperty<usize> =
        TableProperty { key: "history.expire.min-snapshots-to-keep", default: 1 };
    /// The age at which a branch or tag other than `main` expires.
    pub const MAX_REF_AGE_MS: &str = "history.expire.max-ref-age-ms";
}
