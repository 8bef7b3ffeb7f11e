//! Reading a manifest list.

use crate::avro::{AvroError, AvroSchema, ContainerReader, DecodeResult, Decoder};
use crate::manifest::fields::list::*;
use crate::{FieldSummary, ManifestContent, ManifestFile, Result};

/// Reads a manifest list of any format version.
///
/// # Errors
/// If the manifest list is corrupt.
pub fn read_manifest_list(bytes: &[u8]) -> Result<Vec<ManifestFile>> {
    let mut reader = ContainerReader::new(bytes, "manifest list", NAMES.id_for_name)?;
    std::iter::from_fn(|| reader.next(read_manifest_file).transpose()).collect()
}

fn read_manifest_file(decoder: &mut Decoder<'_>, schema: &AvroSchema) -> DecodeResult<ManifestFile> {
    let mut manifest = ManifestFile::default();
    for field in decoder.read_record_schema(schema)? {
        let ty = &field.ty;
        match field.id.unwrap_or(-1) {
            PATH => manifest.path = decoder.read_string(ty)?.unwrap_or_default().into(),
            LENGTH => manifest.length = decoder.read_long(ty)?.unwrap_or(0),
            SPEC_ID => manifest.spec_id = decoder.read_int(ty)?.unwrap_or(0),
            CONTENT => {
                manifest.content = match decoder.read_int(ty)? {
                    None | Some(0) => ManifestContent::Data,
                    Some(1) => ManifestContent::Deletes,
                    Some(_) => return Err(AvroError(&"invalid manifest content type; expected 0 or 1")),
                }
            }
            SEQUENCE_NUMBER => manifest.sequence_number = decoder.read_long(ty)?.unwrap_or(0),
            MIN_SEQUENCE_NUMBER => manifest.min_sequence_number = decoder.read_long(ty)?.unwrap_or(0),
            ADDED_SNAPSHOT_ID => manifest.added_snapshot_id = decoder.read_long(ty)?.unwrap_or(0),
            ADDED_FILES => manifest.added_files_count = decoder.read_int(ty)?,
            EXISTING_FILES => manifest.existing_files_count = decoder.read_int(ty)?,
            DELETED_FILES => manifest.deleted_files_count = decoder.read_int(ty)?,
            ADDED_ROWS => manifest.added_rows_count = decoder.read_long(ty)?,
            EXISTING_ROWS => manifest.existing_rows_count = decoder.read_long(ty)?,
            DELETED_ROWS => manifest.deleted_rows_count = decoder.read_long(ty)?,
            PARTITIONS => {
                manifest.partitions =
                    decoder.read_list(ty, |decoder, ty| read_summary(decoder, ty).map(Some))?
            }
            KEY_METADATA => manifest.key_metadata = decoder.read_bytes(ty)?.map(Vec::from),
            FIRST_ROW_ID => manifest.first_row_id = decoder.read_long(ty)?,
            _ => decoder.skip(ty)?,
        }
    }
    if manifest.path.is_empty() { Err(AvroError(&"an entry has no manifest_path")) } else { Ok(manifest) }
}

fn read_summary(decoder: &mut Decoder<'_>, schema: &AvroSchema) -> DecodeResult<FieldSummary> {
    // `contains_null` defaults to true: false would prune rows that match.
    let mut summary = FieldSummary { contains_null: true, ..FieldSummary::default() };
    for field in decoder.read_record_schema(schema)? {
        match field.id.unwrap_or(-1) {
            CONTAINS_NULL => summary.contains_null = decoder.read_boolean(&field.ty)?.unwrap_or(true),
            CONTAINS_NAN => summary.contains_nan = decoder.read_boolean(&field.ty)?,
            LOWER_BOUND => summary.lower_bound = decoder.read_bytes(&field.ty)?.map(Vec::from),
            UPPER_BOUND => summary.upper_bound = decoder.read_bytes(&field.ty)?.map(Vec::from),
            _ => decoder.skip(&field.ty)?,
        }
    }
    Ok(summary)
}
