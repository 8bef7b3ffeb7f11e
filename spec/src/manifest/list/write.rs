//! Writing a manifest list.

use serde_json::Value as Json;

use crate::avro::{ContainerWriter, Encoder};
use crate::manifest::fields::list::*;
use crate::manifest::fields::{array, record};
use crate::{
    Error, FormatVersion, ManifestContent, ManifestFile, Result, Snapshot, UNASSIGNED_SEQUENCE_NUMBER,
};

/// Writes the manifest list of `snapshot`, whose IDs, sequence number and, in v3, `first_row_id` are set.
///
/// New manifests get the snapshot's sequence number. In v3, data manifests that have no row IDs yet get theirs,
/// and `snapshot.added_rows` is set. The manifests themselves do not change, so a retry can list them again.
///
/// # Errors
/// If a manifest's counts are unknown in v2 or later, or a v1 list has a delete manifest.
pub fn write_manifest_list(
    version: FormatVersion,
    snapshot: &mut Snapshot,
    manifests: &[ManifestFile],
) -> Result<Vec<u8>> {
    let first_row_id = snapshot.first_row_id.filter(|_| version >= FormatVersion::V3);
    let mut header = vec![
        ("format-version", version.to_string()),
        ("snapshot-id", snapshot.snapshot_id.to_string()),
        (
            "parent-snapshot-id",
            snapshot.parent_snapshot_id.map_or_else(|| "null".into(), |id| id.to_string()),
        ),
    ];
    if version > FormatVersion::V1 {
        header.push(("sequence-number", snapshot.sequence_number.to_string()));
    }
    header.extend(first_row_id.map(|id| ("first-row-id", id.to_string())));
    let mut writer = ContainerWriter::new(&build_list_schema(version), &header);
    let mut next_row_id = first_row_id;
    for manifest in manifests {
        if version == FormatVersion::V1 && manifest.content == ManifestContent::Deletes {
            return Err(Error::NeedsFormatVersion {
                what: "a delete file".into(),
                needed: FormatVersion::V2,
                current: version,
            });
        }
        if version > FormatVersion::V1 && !manifest.has_counts() {
            return Err(Error::Invalid(format!(
                "manifest {} has no file counts, which version {version} needs",
                manifest.path
            )));
        }
        let mut manifest_row_id = manifest.first_row_id;
        if let (Some(next), None, ManifestContent::Data) =
            (&mut next_row_id, manifest_row_id, manifest.content)
        {
            manifest_row_id = Some(*next);
            for row_count in [manifest.added_rows_count, manifest.existing_rows_count].into_iter().flatten() {
                *next = next.saturating_add(row_count.max(0));
            }
        }
        writer.push(|encoder| {
            write_manifest_file(encoder, version, manifest, snapshot.sequence_number, manifest_row_id)
        })?;
    }
    snapshot.added_rows = next_row_id.zip(first_row_id).map(|(next, first)| next.saturating_sub(first));
    writer.finish()
}

fn build_list_schema(version: FormatVersion) -> Json {
    let is_v1 = version == FormatVersion::V1;
    let count = |id, ty| if is_v1 { NAMES.optional(id, ty) } else { NAMES.required(id, ty) };
    let summary = [
        NAMES.required(CONTAINS_NULL, "boolean"),
        NAMES.optional(CONTAINS_NAN, "boolean"),
        NAMES.optional(LOWER_BOUND, "bytes"),
        NAMES.optional(UPPER_BOUND, "bytes"),
    ];
    let mut fields =
        vec![NAMES.required(PATH, "string"), NAMES.required(LENGTH, "long"), NAMES.required(SPEC_ID, "int")];
    if !is_v1 {
        fields.push(NAMES.required(CONTENT, "int"));
        fields.extend([SEQUENCE_NUMBER, MIN_SEQUENCE_NUMBER].map(|id| NAMES.required(id, "long")));
    }
    fields.push(NAMES.required(ADDED_SNAPSHOT_ID, "long"));
    fields.extend([ADDED_FILES, EXISTING_FILES, DELETED_FILES].map(|id| count(id, "int")));
    fields.extend([ADDED_ROWS, EXISTING_ROWS, DELETED_ROWS].map(|id| count(id, "long")));
    fields.push(NAMES.optional(PARTITIONS, array(508, record("r508", summary))));
    fields.push(NAMES.optional(KEY_METADATA, "bytes"));
    if version >= FormatVersion::V3 {
        fields.push(NAMES.optional(FIRST_ROW_ID, "long"));
    }
    record("manifest_file", fields)
}

fn write_manifest_file(
    encoder: &mut Encoder,
    version: FormatVersion,
    manifest: &ManifestFile,
    sequence_number: i64,
    first_row_id: Option<i64>,
) {
    encoder.write_bytes(&manifest.path);
    encoder.write_long(manifest.length);
    encoder.write_long(manifest.spec_id);
    if version > FormatVersion::V1 {
        encoder.write_long(manifest.content as i64);
        for recorded in [manifest.sequence_number, manifest.min_sequence_number] {
            encoder.write_long(if recorded == UNASSIGNED_SEQUENCE_NUMBER {
                sequence_number
            } else {
                recorded
            });
        }
    }
    encoder.write_long(manifest.added_snapshot_id);
    for count in manifest.file_counts().into_iter().chain(manifest.row_counts()) {
        match version {
            FormatVersion::V1 => encoder.write_optional(count, Encoder::write_long),
            _ => encoder.write_long(count.unwrap_or(0)),
        }
    }
    encoder.write_optional_items(manifest.partitions.iter(), |encoder, summary| {
        encoder.write_boolean(summary.contains_null);
        encoder.write_optional(summary.contains_nan, Encoder::write_boolean);
        encoder.write_optional(summary.lower_bound.as_ref(), Encoder::write_bytes);
        encoder.write_optional(summary.upper_bound.as_ref(), Encoder::write_bytes);
    });
    encoder.write_optional(manifest.key_metadata.as_ref(), Encoder::write_bytes);
    if version >= FormatVersion::V3 {
        encoder.write_optional(first_row_id, Encoder::write_long);
    }
}
