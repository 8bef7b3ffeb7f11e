//! The Avro schema and encoding of manifest entries in each format version.

use serde_json::{Value as Json, json};

use super::fields::entry::*;
use super::fields::{array, id_map, optional, record};
use super::partition_value;
use crate::avro::{Encoder, sanitize_name};
use crate::{
    ColumnMetrics, DataContentType, DataFile, Error, FormatVersion, PartitionSpec, Result, Transform, Type,
};

/// Builds the Avro schema of the partition tuple. `types` has `None` for a field whose values are erased.
pub(super) fn build_partition_schema(spec: &PartitionSpec, types: &[Option<Type>]) -> Result<Json> {
    let mut names = foldhash::HashSet::default();
    let fields = spec.fields.iter().zip(types).map(|(field, ty)| {
        let unsupported = || {
            Error::Unsupported(format!(
                "Firn cannot write files for partition field {:?}, whose transform {} has no known result type",
                field.name, field.transform
            ))
        };
        if matches!(field.transform, Transform::Unknown(_)) {
            return Err(unsupported());
        }
        let mut name = sanitize_name(&field.name);
        while !names.insert(name.clone()) {
            name.push('_');
        }
        let mut avro_field = match ty {
            None => json!({"name": name, "type": "null", "default": null, "field-id": field.field_id}),
            // The values are always null, so any Avro type is valid.
            Some(Type::Unknown) => optional(field.field_id, &name, "int".into()),
            Some(ty) => {
                let avro_type = partition_value::to_avro_type(ty, field.field_id).ok_or_else(unsupported)?;
                optional(field.field_id, &name, avro_type)
            }
        };
        if name != field.name {
            avro_field["iceberg-field-name"] = json!(field.name);
        }
        Ok(avro_field)
    });
    Ok(record("r102", fields.collect::<Result<Vec<_>>>()?))
}

pub(super) fn build_entry_schema(version: FormatVersion, partition: Json) -> Json {
    use FormatVersion::{V1, V2, V3};
    let file = [
        (V2..=V3, NAMES.required(CONTENT, "int")),
        (V1..=V3, NAMES.required(FILE_PATH, "string")),
        (V1..=V3, NAMES.required(FILE_FORMAT, "string")),
        (V1..=V3, NAMES.required(PARTITION, partition)),
        (V1..=V3, NAMES.required(RECORD_COUNT, "long")),
        (V1..=V3, NAMES.required(FILE_SIZE, "long")),
        (V1..=V1, NAMES.required(BLOCK_SIZE, "long")),
        (V1..=V3, NAMES.optional(COLUMN_SIZES, id_map(117, "long"))),
        (V1..=V3, NAMES.optional(VALUE_COUNTS, id_map(119, "long"))),
        (V1..=V3, NAMES.optional(NULL_COUNTS, id_map(121, "long"))),
        (V1..=V3, NAMES.optional(NAN_COUNTS, id_map(138, "long"))),
        (V1..=V3, NAMES.optional(LOWER_BOUNDS, id_map(126, "bytes"))),
        (V1..=V3, NAMES.optional(UPPER_BOUNDS, id_map(129, "bytes"))),
        (V1..=V3, NAMES.optional(KEY_METADATA, "bytes")),
        (V1..=V3, NAMES.optional(SPLIT_OFFSETS, array(133, "long"))),
        (V2..=V3, NAMES.optional(EQUALITY_IDS, array(136, "int"))),
        (V1..=V3, NAMES.optional(SORT_ORDER_ID, "int")),
        (V3..=V3, NAMES.optional(FIRST_ROW_ID, "long")),
        (V2..=V3, NAMES.optional(REFERENCED_DATA_FILE, "string")),
        (V3..=V3, NAMES.optional(CONTENT_OFFSET, "long")),
        (V3..=V3, NAMES.optional(CONTENT_SIZE, "long")),
    ];
    let in_version =
        |(versions, field): (std::ops::RangeInclusive<_>, Json)| versions.contains(&version).then_some(field);
    let entry = [
        (V1..=V3, NAMES.required(STATUS, "int")),
        (V1..=V1, NAMES.required(SNAPSHOT_ID, "long")),
        (V2..=V3, NAMES.optional(SNAPSHOT_ID, "long")),
        (V2..=V3, NAMES.optional(SEQUENCE_NUMBER, "long")),
        (V2..=V3, NAMES.optional(FILE_SEQUENCE_NUMBER, "long")),
        (V1..=V3, NAMES.required(DATA_FILE, record("r2", file.into_iter().filter_map(in_version)))),
    ];
    record("manifest_entry", entry.into_iter().filter_map(in_version))
}

/// Encodes `file`. The field order must match [`build_entry_schema`].
pub(super) fn write_data_file(
    encoder: &mut Encoder,
    version: FormatVersion,
    file: &DataFile,
    partition: &[u8],
) {
    const V1_BLOCK_SIZE: i64 = 64 << 20;
    let has_deletes = version >= FormatVersion::V2;
    let has_lineage = version >= FormatVersion::V3;
    if has_deletes {
        encoder.write_long(file.content as i64);
    }
    encoder.write_bytes(&file.path);
    encoder.write_bytes(file.format.as_str());
    encoder.0.extend(partition);
    encoder.write_long(file.record_count);
    encoder.write_long(file.file_size_in_bytes);
    if !has_deletes {
        encoder.write_long(V1_BLOCK_SIZE);
    }
    write_metrics(encoder, file, |column| column.size, Encoder::write_long);
    write_metrics(encoder, file, |column| column.value_count, Encoder::write_long);
    write_metrics(encoder, file, |column| column.null_count, Encoder::write_long);
    write_metrics(encoder, file, |column| column.nan_count, Encoder::write_long);
    write_metrics(encoder, file, |column| column.lower_bound.as_ref(), Encoder::write_bytes);
    write_metrics(encoder, file, |column| column.upper_bound.as_ref(), Encoder::write_bytes);
    encoder.write_optional(file.key_metadata.as_ref(), Encoder::write_bytes);
    encoder.write_optional_items(file.split_offsets.iter().copied(), Encoder::write_long);
    if has_deletes {
        encoder.write_optional_items(file.equality_ids.iter().copied(), Encoder::write_long);
    }
    encoder.write_optional(
        file.sort_order_id.filter(|_| file.content != DataContentType::PositionDeletes),
        Encoder::write_long,
    );
    if has_lineage {
        encoder.write_optional(
            file.first_row_id.filter(|_| file.content == DataContentType::Data),
            Encoder::write_long,
        );
    }
    if has_deletes {
        encoder.write_optional(file.referenced_data_file.as_ref(), Encoder::write_bytes);
    }
    if has_lineage {
        encoder.write_optional(file.content_offset, Encoder::write_long);
        encoder.write_optional(file.content_size_in_bytes, Encoder::write_long);
    }
}

fn write_metrics<'a, T>(
    encoder: &mut Encoder,
    file: &'a DataFile,
    get_metric: fn(&'a ColumnMetrics) -> Option<T>,
    write: fn(&mut Encoder, T),
) {
    let metrics = file.metrics.iter().filter_map(|column| Some((column.field_id, get_metric(column)?)));
    // An empty map means the same as null, which PyIceberg's `inspect.entries` fails on.
    encoder.write_optional(Some(metrics), |encoder, metrics| {
        encoder.write_items(metrics, |encoder, (id, metric)| {
            encoder.write_long(id);
            write(encoder, metric);
        });
    });
}
