//! The IDs and names of the fields in manifests and manifest lists, and their Avro declarations.

use serde_json::{Value as Json, json};

use crate::FieldId;

macro_rules! fields {
    ($($constant:ident = $id:literal $name:literal $(| $other_name:literal)?,)*) => {
        $(pub(in crate::manifest) const $constant: FieldId = $id;)*

        fn name_for_id(id: FieldId) -> &'static str {
            match id {
                $($id => $name,)*
                _ => "",
            }
        }

        /// Resolves a field name in a file that has no field IDs.
        fn id_for_name(name: &str) -> Option<FieldId> {
            match name {
                $($name $(| $other_name)? => Some($id),)*
                _ => None,
            }
        }
    };
}

pub(super) mod entry {
    use super::*;

    fields! {
        STATUS = 0 "status",
        SNAPSHOT_ID = 1 "snapshot_id",
        DATA_FILE = 2 "data_file",
        SEQUENCE_NUMBER = 3 "sequence_number",
        FILE_SEQUENCE_NUMBER = 4 "file_sequence_number",
        FILE_PATH = 100 "file_path",
        FILE_FORMAT = 101 "file_format",
        PARTITION = 102 "partition",
        RECORD_COUNT = 103 "record_count",
        FILE_SIZE = 104 "file_size_in_bytes",
        BLOCK_SIZE = 105 "block_size_in_bytes",
        COLUMN_SIZES = 108 "column_sizes",
        VALUE_COUNTS = 109 "value_counts",
        NULL_COUNTS = 110 "null_value_counts",
        LOWER_BOUNDS = 125 "lower_bounds",
        UPPER_BOUNDS = 128 "upper_bounds",
        KEY_METADATA = 131 "key_metadata",
        SPLIT_OFFSETS = 132 "split_offsets",
        CONTENT = 134 "content",
        EQUALITY_IDS = 135 "equality_ids",
        NAN_COUNTS = 137 "nan_value_counts",
        SORT_ORDER_ID = 140 "sort_order_id",
        FIRST_ROW_ID = 142 "first_row_id",
        REFERENCED_DATA_FILE = 143 "referenced_data_file",
        CONTENT_OFFSET = 144 "content_offset",
        CONTENT_SIZE = 145 "content_size_in_bytes",
    }

    pub(in crate::manifest) const NAMES: FieldNames = FieldNames { name_for_id, id_for_name };
}

pub(super) mod list {
    use super::*;

    fields! {
        PATH = 500 "manifest_path",
        LENGTH = 501 "manifest_length",
        SPEC_ID = 502 "partition_spec_id",
        ADDED_SNAPSHOT_ID = 503 "added_snapshot_id",
        ADDED_FILES = 504 "added_files_count" | "added_data_files_count",
        EXISTING_FILES = 505 "existing_files_count" | "existing_data_files_count",
        DELETED_FILES = 506 "deleted_files_count" | "deleted_data_files_count",
        PARTITIONS = 507 "partitions",
        CONTAINS_NULL = 509 "contains_null",
        LOWER_BOUND = 510 "lower_bound",
        UPPER_BOUND = 511 "upper_bound",
        ADDED_ROWS = 512 "added_rows_count",
        EXISTING_ROWS = 513 "existing_rows_count",
        DELETED_ROWS = 514 "deleted_rows_count",
        SEQUENCE_NUMBER = 515 "sequence_number",
        MIN_SEQUENCE_NUMBER = 516 "min_sequence_number",
        CONTENT = 517 "content",
        CONTAINS_NAN = 518 "contains_nan",
        KEY_METADATA = 519 "key_metadata",
        FIRST_ROW_ID = 520 "first_row_id",
    }

    pub(in crate::manifest) const NAMES: FieldNames = FieldNames { name_for_id, id_for_name };
}

/// The mapping between field IDs and names for manifests or for manifest lists.
pub(super) struct FieldNames {
    name_for_id: fn(FieldId) -> &'static str,
    pub(super) id_for_name: fn(&str) -> Option<FieldId>,
}

impl FieldNames {
    pub(super) fn required(&self, id: FieldId, ty: impl Into<Json>) -> Json {
        required(id, (self.name_for_id)(id), ty.into())
    }

    pub(super) fn optional(&self, id: FieldId, ty: impl Into<Json>) -> Json {
        optional(id, (self.name_for_id)(id), ty.into())
    }
}

fn required(id: FieldId, name: &str, ty: Json) -> Json {
    json!({"name": name, "type": ty, "field-id": id})
}

pub(super) fn optional(id: FieldId, name: &str, ty: Json) -> Json {
    json!({"name": name, "type": ["null", ty], "default": null, "field-id": id})
}

pub(super) fn record(name: &str, fields: impl IntoIterator<Item = Json>) -> Json {
    json!({"type": "record", "name": name, "fields": Json::from_iter(fields)})
}

pub(super) fn array(element_id: FieldId, items: impl Into<Json>) -> Json {
    json!({"type": "array", "items": items.into(), "element-id": element_id})
}

/// Declares a map keyed by field ID, which Avro represents as an array of pairs. The value's ID is `key_id + 1`.
pub(super) fn id_map(key_id: FieldId, value: &str) -> Json {
    let pair = [required(key_id, "key", "int".into()), required(key_id + 1, "value", value.into())];
    json!({"type": "array", "logicalType": "map", "items": record(&format!("k{key_id}_v{}", key_id + 1), pair)})
}
