//! Writing a manifest.

use std::cmp::Ordering;

use super::entry_schema::{build_entry_schema, build_partition_schema, write_data_file};
use super::group::ManifestGroup;
use super::partition_value;
use crate::avro::{ContainerWriter, Encoder};
use crate::{
    DataContentType, Error, FieldSummary, FormatVersion, ManifestContent, ManifestEntry, ManifestFile,
    ManifestStatus, Result, Schema, TableMetadata, Type, UNASSIGNED_SEQUENCE_NUMBER, Value,
};

/// Builds one manifest in memory, with the summary that its manifest list needs.
pub struct ManifestWriter {
    container: ContainerWriter,
    version: FormatVersion,
    /// `None` for a field whose values are erased.
    partition_types: Vec<Option<Type>>,
    ranges: Vec<PartitionRange>,
    manifest: ManifestFile,
}

#[derive(Clone, Default)]
struct PartitionRange {
    has_null: bool,
    has_nan: bool,
    lower: Option<Value>,
    upper: Option<Value>,
}

impl PartitionRange {
    fn include(&mut self, value: Option<&Value>) {
        match value {
            None => self.has_null = true,
            Some(value) if value.is_nan() => self.has_nan = true,
            Some(value) => {
                for (bound, ordering) in
                    [(&mut self.lower, Ordering::Less), (&mut self.upper, Ordering::Greater)]
                {
                    if bound.as_ref().is_none_or(|bound| value.bound_cmp(bound) == Some(ordering)) {
                        *bound = Some(value.clone());
                    }
                }
            }
        }
    }
}

impl ManifestWriter {
    /// Creates a writer for a manifest of `snapshot_id`, with one partition spec and one content type. For files that
    /// may have erased or UUID partition values, use [`ManifestWriter::for_group`].
    ///
    /// # Errors
    /// If the table lacks the spec, or the spec has an unknown transform.
    pub fn new(
        table: &TableMetadata,
        spec_id: i32,
        content: ManifestContent,
        snapshot_id: i64,
    ) -> Result<Self> {
        Self::for_group(table, &ManifestGroup::new(spec_id, content), snapshot_id)
    }

    /// Starts a manifest that `snapshot_id` will add to `table`, for the files of `group`.
    ///
    /// # Errors
    /// As for [`ManifestWriter::new`].
    pub fn for_group(table: &TableMetadata, group: &ManifestGroup, snapshot_id: i64) -> Result<Self> {
        let ManifestGroup { spec_id, content, .. } = *group;
        let version = table.format_version();
        let spec = table.spec(spec_id)?;
        let mut partition_types = Vec::new();
        for (index, ty) in table.partition_types(spec, table.current_schema()).into_iter().enumerate() {
            partition_types.push(if group.is_erased(index) { None } else { Some(ty) });
        }
        // Readers bind the header's spec to the header's schema, so that schema must contain the source columns.
        let count_missing_sources = |schema: &Schema| {
            spec.fields.iter().filter(|field| schema.field(field.source_id).is_none()).count()
        };
        let mut schema = table.current_schema();
        if count_missing_sources(schema) > 0 {
            schema = table
                .schemas_newest_first()
                .min_by_key(|schema| count_missing_sources(schema))
                .unwrap_or(schema);
        }
        let check_json =
            |json: serde_json::Result<String>| json.map_err(|error| Error::Invalid(error.to_string()));
        let mut header = vec![
            ("schema", check_json(serde_json::to_string(schema))?),
            ("schema-id", schema.id().to_string()),
            ("partition-spec", check_json(serde_json::to_string(&spec.fields))?),
            ("partition-spec-id", spec_id.to_string()),
            ("format-version", version.to_string()),
        ];
        if version > FormatVersion::V1 {
            header
                .push(("content", if content == ManifestContent::Data { "data" } else { "deletes" }.into()));
        }
        Ok(Self {
            container: ContainerWriter::new(
                &build_entry_schema(version, build_partition_schema(spec, &partition_types)?),
                &header,
            ),
            version,
            ranges: vec![PartitionRange::default(); partition_types.len()],
            partition_types,
            manifest: ManifestFile {
                spec_id,
                content,
                sequence_number: UNASSIGNED_SEQUENCE_NUMBER,
                min_sequence_number: UNASSIGNED_SEQUENCE_NUMBER,
                added_snapshot_id: snapshot_id,
                added_files_count: Some(0),
                existing_files_count: Some(0),
                deleted_files_count: Some(0),
                added_rows_count: Some(0),
                existing_rows_count: Some(0),
                deleted_rows_count: Some(0),
                ..ManifestFile::default()
            },
        })
    }

    /// Appends `entry` unchanged. To copy an entry from an older manifest, set its status first.
    ///
    /// # Errors
    /// If the file's spec or content type differs from the manifest's, or an entry that is not added lacks a sequence
    /// number.
    pub fn push(&mut self, entry: &ManifestEntry) -> Result<()> {
        let file = &entry.file;
        let manifest = &mut self.manifest;
        let invalid_entry = |reason: &str| {
            Error::Invalid(format!("{} cannot be added to this manifest: {reason}", file.path))
        };
        let is_assigned = entry.sequence_number != UNASSIGNED_SEQUENCE_NUMBER;
        if file.spec_id != manifest.spec_id || file.partition.len() != self.partition_types.len() {
            return Err(invalid_entry("it was written with another partition spec"));
        } else if (file.content == DataContentType::Data) != (manifest.content == ManifestContent::Data) {
            return Err(invalid_entry("data files and delete files need separate manifests"));
        } else if let Some(reason) = find_delete_file_violation(entry, self.version) {
            return Err(invalid_entry(reason));
        } else if !is_assigned && entry.status != ManifestStatus::Added {
            return Err(invalid_entry("it has no sequence number"));
        }

        let mut partition = Encoder::default();
        for ((value, ty), range) in file.partition.iter().zip(&self.partition_types).zip(&mut self.ranges) {
            let Some(ty) = ty else {
                if *value != Some(Value::Erased) {
                    return Err(invalid_entry(
                        "it has a partition value for a field whose values are erased",
                    ));
                }
                range.include(None);
                continue;
            };
            let value = value.clone().map(|value| value.widen(ty)).transpose()?;
            partition.write_long(value.is_some());
            if let Some(value) = &value {
                partition_value::write_value(&mut partition, value, ty)
                    .ok_or_else(|| invalid_entry("a partition value has the wrong type"))?;
            }
            range.include(value.as_ref());
        }

        let (file_count, row_count) = match entry.status {
            ManifestStatus::Added => (&mut manifest.added_files_count, &mut manifest.added_rows_count),
            ManifestStatus::Existing => {
                (&mut manifest.existing_files_count, &mut manifest.existing_rows_count)
            }
            ManifestStatus::Deleted => (&mut manifest.deleted_files_count, &mut manifest.deleted_rows_count),
        };
        *file_count = file_count.map(|count| count.saturating_add(1));
        *row_count = row_count.map(|count| count.saturating_add(file.record_count.max(0)));
        let min_sequence_number = &mut manifest.min_sequence_number;
        if entry.is_live()
            && is_assigned
            && (*min_sequence_number == UNASSIGNED_SEQUENCE_NUMBER
                || entry.sequence_number < *min_sequence_number)
        {
            *min_sequence_number = entry.sequence_number;
        }

        let version = self.version;
        self.container.push(|encoder| {
            encoder.write_long(entry.status as i64);
            if version == FormatVersion::V1 {
                encoder.write_long(entry.snapshot_id);
            } else {
                encoder.write_optional(Some(entry.snapshot_id), Encoder::write_long);
                encoder.write_optional(is_assigned.then_some(entry.sequence_number), Encoder::write_long);
                encoder.write_optional(entry.file_sequence_number, Encoder::write_long);
            }
            write_data_file(encoder, version, file, &partition.0);
        })
    }

    /// The approximate size in bytes so far, for rolling over at a target size.
    pub fn size(&self) -> usize {
        self.container.len()
    }

    /// Returns the manifest's bytes and its manifest list entry for the location `path`.
    ///
    /// # Errors
    /// If compression fails.
    pub fn finish(self, path: impl Into<String>) -> Result<(Vec<u8>, ManifestFile)> {
        let bytes = self.container.finish()?;
        let summary = |range: PartitionRange| FieldSummary {
            contains_null: range.has_null,
            contains_nan: Some(range.has_nan),
            lower_bound: range.lower.as_ref().map(Value::to_bytes),
            upper_bound: range.upper.as_ref().map(Value::to_bytes),
        };
        let partitions = self.ranges.into_iter().map(summary).collect();
        let manifest =
            ManifestFile { path: path.into(), length: bytes.len() as i64, partitions, ..self.manifest };
        Ok((bytes, manifest))
    }
}

/// Returns the spec rule that a delete file violates, if any. Most rules apply only to added entries.
fn find_delete_file_violation(entry: &ManifestEntry, version: FormatVersion) -> Option<&'static str> {
    let file = &entry.file;
    let is_vector = entry.file.is_deletion_vector();
    let has_location =
        file.referenced_data_file.is_some() && file.content_offset.and(file.content_size_in_bytes).is_some();
    Some(match file.content {
        DataContentType::Data => return None,
        _ if version == FormatVersion::V1 => "delete files need format version 2",
        _ if is_vector && version < FormatVersion::V3 => "deletion vectors need format version 3",
        _ if entry.status != ManifestStatus::Added => return None,
        _ if is_vector && !has_location => "a deletion vector needs its data file, offset and size",
        DataContentType::PositionDeletes if !is_vector && version >= FormatVersion::V3 => {
            "format version 3 takes deletion vectors instead of new position delete files"
        }
        DataContentType::EqualityDeletes if file.equality_ids.is_empty() => {
            "equality deletes need their key columns"
        }
        _ => return None,
    })
}
