//! Setting, unsetting and validation of table properties.

use firn_spec::{FormatVersion, NameMapping, Properties, TableProperties};

use super::{PendingUpdate, aliases};
use crate::{Error, Result};

/// Keys that Java engines display as properties but store elsewhere in the metadata.
const RESERVED_KEYS: &[&str] = &[
    "uuid",
    "snapshot-count",
    "current-snapshot-id",
    "current-snapshot-summary",
    "current-snapshot-timestamp-ms",
    "current-schema",
    "default-partition-spec",
    "default-sort-order",
    "sort-order",
    "identifier-fields",
];

/// Keys whose value must be a non-negative integer.
const INTEGER_KEYS: &[&str] = &[
    TableProperties::WRITE_TARGET_FILE_SIZE_BYTES.key,
    TableProperties::DELETE_TARGET_FILE_SIZE_BYTES,
    TableProperties::PARQUET_ROW_GROUP_SIZE_BYTES.key,
    TableProperties::PARQUET_PAGE_SIZE_BYTES.key,
    TableProperties::PARQUET_PAGE_ROW_LIMIT.key,
    TableProperties::PARQUET_DICT_SIZE_BYTES.key,
    TableProperties::METADATA_PREVIOUS_VERSIONS_MAX.key,
    TableProperties::COMMIT_NUM_RETRIES.key,
    TableProperties::COMMIT_MIN_RETRY_WAIT_MS.key,
    TableProperties::COMMIT_MAX_RETRY_WAIT_MS.key,
    TableProperties::COMMIT_TOTAL_RETRY_TIME_MS.key,
    TableProperties::MANIFEST_TARGET_SIZE_BYTES.key,
    TableProperties::MANIFEST_MIN_MERGE_COUNT.key,
    TableProperties::MAX_SNAPSHOT_AGE_MS.key,
    TableProperties::MIN_SNAPSHOTS_TO_KEEP.key,
    TableProperties::MAX_REF_AGE_MS,
    TableProperties::SPLIT_SIZE,
];

/// Keys with enumerated values, and those values in lower case.
const ENUMERATED_KEYS: &[(&[&str], &[&str])] = &[
    (
        &[TableProperties::DELETE_MODE, TableProperties::UPDATE_MODE, TableProperties::MERGE_MODE],
        &["copy-on-write", "merge-on-read"],
    ),
    (
        &[
            TableProperties::GC_ENABLED.key,
            TableProperties::MANIFEST_MERGE_ENABLED.key,
            TableProperties::METADATA_DELETE_AFTER_COMMIT_ENABLED.key,
        ],
        &["true", "false"],
    ),
    (&[TableProperties::WRITE_DISTRIBUTION_MODE], &["none", "hash", "range"]),
    (
        &[TableProperties::DEFAULT_FILE_FORMAT.key, TableProperties::DELETE_DEFAULT_FILE_FORMAT],
        &["parquet", "orc", "avro"],
    ),
    (
        &[TableProperties::PARQUET_COMPRESSION.key],
        &["zstd", "snappy", "gzip", "brotli", "lz4", "lz4_raw", "uncompressed", "none"],
    ),
];

impl PendingUpdate<'_> {
    pub(super) fn set_properties(&mut self, updates: &Properties) -> Result<()> {
        validate_properties(updates)?;
        self.properties.extend(updates.clone());
        if let Some(version) = self.properties.remove(FormatVersion::PROPERTY) {
            self.format_version = version.parse()?;
        }
        self.aliases = aliases::build_alias_index(&self.properties);
        Ok(())
    }

    pub(super) fn unset_properties(&mut self, keys: &[String]) -> Result<()> {
        for key in keys {
            if key == FormatVersion::PROPERTY {
                let reason = "cannot be unset: a table cannot be downgraded".into();
                return Err(Error::Property { key: key.clone(), reason });
            }
            self.properties.remove(key);
        }
        self.aliases = aliases::build_alias_index(&self.properties);
        Ok(())
    }
}

/// Rejects a property that would be ignored, or that would make later writes fail.
pub(crate) fn validate_properties(properties: &Properties) -> Result<()> {
    NameMapping::from_properties(properties)?;
    for (key, value) in properties {
        let enumerated = ENUMERATED_KEYS.iter().find(|(keys, _)| keys.contains(&key.as_str()));
        let reason = match enumerated {
            Some((_, allowed)) if !allowed.iter().any(|allowed| allowed.eq_ignore_ascii_case(value)) => {
                format!("cannot be {value:?}; use one of {}", allowed.join(", "))
            }
            _ if INTEGER_KEYS.contains(&key.as_str())
                && !value.parse::<i64>().is_ok_and(|number| number >= 0) =>
            {
                format!("cannot be {value:?}; use a non-negative integer")
            }
            _ if RESERVED_KEYS.contains(&key.as_str()) => {
                "is reserved: it describes the table and cannot be set".into()
            }
            _ if key == TableProperties::ENCRYPTION_KEY_ID => {
                "cannot be set: Firn does not support table encryption".into()
            }
            _ if value == firn_spec::REDACTED => {
                "cannot be set to the marker of a redacted value; give its real value, or leave it out".into()
            }
            _ if key.is_empty() => "needs a name".into(),
            _ => continue,
        };
        return Err(Error::Property { key: key.clone(), reason });
    }
    Ok(())
}
