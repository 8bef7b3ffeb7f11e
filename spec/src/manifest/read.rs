//! Reading a manifest.

mod metrics;

use self::metrics::IdSet;
use super::fields::entry::*;
use super::imported_bounds::ImportedBounds;
use super::partition_value;
use crate::avro::{AvroError, AvroSchema, ContainerReader, DecodeResult, Decoder, sanitize_name};
use crate::{
    DataContentType, DataFile, Error, FieldId, FileFormat, ManifestEntry, ManifestFile, ManifestStatus,
    Partition, PartitionSpec, Result, Schema, TableMetadata, Transform, Type,
};

/// Yields a manifest's entries, deleted ones too, with snapshot IDs, sequence numbers and row IDs inherited.
///
/// The timestamp bounds of an imported file are discarded if they may be in the file's unit instead of the column's.
pub struct ManifestReader<'a> {
    container: ContainerReader<'a>,
    entries: EntryDecoder<'a>,
    imported_bounds: ImportedBounds,
    next_row_id: Option<i64>,
    /// The number of live entries still expected, if the file is shorter than its recorded length.
    missing_entry_count: i64,
}

struct EntryDecoder<'a> {
    manifest: &'a ManifestFile,
    spec: &'a PartitionSpec,
    partition_types: Vec<Type>,
    /// The columns whose metrics are decoded; `None` selects all.
    selected_metrics: Option<IdSet>,
    bound_buffer_pool: Vec<Vec<u8>>,
}

/// The table schema that a manifest was written with, if its header has a valid one.
///
/// # Errors
/// If the header is corrupt.
pub fn read_manifest_schema(bytes: &[u8]) -> Result<Option<Schema>> {
    Ok(parse_header_schema(&ContainerReader::new(bytes, "manifest", NAMES.id_for_name)?))
}

fn parse_header_schema(container: &ContainerReader<'_>) -> Option<Schema> {
    serde_json::from_slice(container.header("schema")?).ok()
}

impl<'a> ManifestReader<'a> {
    /// Opens the `bytes` of `manifest`. Partition values are returned in their types under `schema`.
    ///
    /// # Errors
    /// If the manifest is corrupt or encrypted, or the table lacks its partition spec.
    pub fn new(
        bytes: &'a [u8],
        manifest: &'a ManifestFile,
        table: &'a TableMetadata,
        schema: &Schema,
    ) -> Result<Self> {
        if manifest.key_metadata.as_ref().is_some_and(|key| !key.is_empty()) {
            return Err(Error::Unsupported(
                "a manifest is encrypted, and Firn does not support table encryption".into(),
            ));
        }
        let spec = table.spec(manifest.spec_id)?;
        // An Avro file that is truncated at a block boundary is valid. Some writers record an incorrect length or
        // incorrect counts, so truncation is reported only if both the length and the entry count are too low.
        let counts = [manifest.added_files_count, manifest.existing_files_count].into_iter().flatten();
        let missing_entry_count =
            if (bytes.len() as i64) < manifest.length { counts.map(i64::from).sum() } else { 0 };
        let container = ContainerReader::new(bytes, "manifest", NAMES.id_for_name)?;
        let mut partition_types = table.partition_types(spec, schema);
        // Once no schema of the table has a source column, only the manifest records its type.
        if partition_types.contains(&Type::Unknown)
            && let Some(manifest_schema) = parse_header_schema(&container)
        {
            for (ty, manifest_type) in
                partition_types.iter_mut().zip(table.partition_types(spec, &manifest_schema))
            {
                if *ty == Type::Unknown {
                    *ty = manifest_type;
                }
            }
        }
        Ok(Self {
            missing_entry_count,
            container,
            entries: EntryDecoder {
                manifest,
                spec,
                partition_types,
                selected_metrics: None,
                bound_buffer_pool: Vec::new(),
            },
            imported_bounds: ImportedBounds::new(table),
            next_row_id: manifest.first_row_id,
        })
    }

    /// Keeps the metrics of these columns only, which is much faster on a wide table.
    #[must_use]
    pub fn metrics_for(mut self, field_ids: &[FieldId]) -> Self {
        self.entries.selected_metrics = Some(IdSet::new(field_ids));
        self
    }

    /// Decodes the next entry into `entry`, reusing its allocations. Returns false at the end. This is faster than
    /// iterating when the caller discards most entries.
    ///
    /// # Errors
    /// If the manifest is corrupt.
    pub fn next_into(&mut self, entry: &mut ManifestEntry) -> Result<bool> {
        if self.container.next(|decoder, schema| self.entries.read_entry(decoder, schema, entry))?.is_none() {
            let is_truncated = std::mem::take(&mut self.missing_entry_count) > 0;
            return if is_truncated { Err(Error::corrupt("manifest", "it is truncated")) } else { Ok(false) };
        }
        self.imported_bounds.discard_invalid_bounds(&mut entry.file);
        self.missing_entry_count -= i64::from(entry.is_live());
        if let (Some(next), None, true) = (&mut self.next_row_id, entry.file.first_row_id, entry.is_live()) {
            entry.file.first_row_id = Some(*next);
            *next = next.saturating_add(entry.file.record_count.max(0));
        }
        Ok(true)
    }
}

impl Iterator for ManifestReader<'_> {
    type Item = Result<ManifestEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut entry = ManifestEntry::added(0, DataFile::default());
        self.next_into(&mut entry).map(|is_read| is_read.then_some(entry)).transpose()
    }
}

impl EntryDecoder<'_> {
    fn read_entry(
        &mut self,
        decoder: &mut Decoder<'_>,
        schema: &AvroSchema,
        entry: &mut ManifestEntry,
    ) -> DecodeResult<()> {
        let mut status = None;
        let mut snapshot_id = None;
        let mut sequence_number = None;
        let mut file_sequence_number = None;
        self.clear(&mut entry.file);
        for field in decoder.read_record_schema(schema)? {
            match field.id.unwrap_or(-1) {
                STATUS => status = decoder.read_int(&field.ty)?,
                SNAPSHOT_ID => snapshot_id = decoder.read_long(&field.ty)?,
                SEQUENCE_NUMBER => sequence_number = decoder.read_long(&field.ty)?,
                FILE_SEQUENCE_NUMBER => file_sequence_number = decoder.read_long(&field.ty)?,
                DATA_FILE => self.read_data_file(decoder, &field.ty, &mut entry.file)?,
                _ => decoder.skip(&field.ty)?,
            }
        }
        let status = [ManifestStatus::Existing, ManifestStatus::Added, ManifestStatus::Deleted]
            .into_iter()
            .find(|candidate| Some(*candidate as i32) == status);
        entry.status = status.ok_or(AvroError(&"an entry has no valid status"))?;
        if entry.file.path.is_empty() {
            return Err(AvroError(&"an entry has no file_path"));
        }
        let inherits = entry.status != ManifestStatus::Existing || self.manifest.sequence_number == 0;
        let inherited = inherits.then_some(self.manifest.sequence_number);
        entry.snapshot_id = snapshot_id.unwrap_or(self.manifest.added_snapshot_id);
        entry.sequence_number =
            sequence_number.or(inherited).ok_or(AvroError(&"an existing entry has no sequence number"))?;
        entry.file_sequence_number = file_sequence_number.or(inherited);
        Ok(())
    }

    /// Resets `file`, retaining the allocations of its path, metrics and bounds.
    fn clear(&mut self, file: &mut DataFile) {
        let mut path = std::mem::take(&mut file.path);
        let mut metrics = std::mem::take(&mut file.metrics);
        for column in &mut metrics {
            self.bound_buffer_pool.extend(column.lower_bound.take());
            self.bound_buffer_pool.extend(column.upper_bound.take());
        }
        path.clear();
        metrics.clear();
        *file = DataFile {
            spec_id: self.manifest.spec_id,
            record_count: -1,
            path,
            metrics,
            ..DataFile::default()
        };
    }

    fn read_data_file(
        &mut self,
        decoder: &mut Decoder<'_>,
        schema: &AvroSchema,
        file: &mut DataFile,
    ) -> DecodeResult<()> {
        for field in decoder.read_record_schema(schema)? {
            let ty = &field.ty;
            let columns = &mut file.metrics;
            let selected = self.selected_metrics.as_ref();
            let mut copy_bound = |bound: &[u8]| {
                let mut buffer = self.bound_buffer_pool.pop().unwrap_or_default();
                bound.clone_into(&mut buffer);
                buffer
            };
            match field.id.unwrap_or(-1) {
                CONTENT => {
                    file.content = match decoder.read_int(ty)? {
                        None | Some(0) => DataContentType::Data,
                        Some(1) => DataContentType::PositionDeletes,
                        Some(2) => DataContentType::EqualityDeletes,
                        Some(_) => return Err(AvroError(&"invalid file content type; expected 0, 1 or 2")),
                    }
                }
                FILE_PATH => decoder.read_string(ty)?.unwrap_or_default().clone_into(&mut file.path),
                FILE_FORMAT => {
                    file.format = decoder
                        .read_string(ty)?
                        .and_then(FileFormat::from_name)
                        .ok_or(AvroError(&"invalid file_format; expected parquet, avro, orc or puffin"))?;
                }
                PARTITION => file.partition = self.read_partition(decoder, ty)?,
                RECORD_COUNT => file.record_count = decoder.read_long(ty)?.unwrap_or(-1),
                FILE_SIZE => file.file_size_in_bytes = decoder.read_long(ty)?.unwrap_or(0),
                COLUMN_SIZES => {
                    metrics::read_map(selected, decoder, ty, columns, Decoder::read_long, |column, value| {
                        column.size = value
                    })?
                }
                VALUE_COUNTS => {
                    metrics::read_map(selected, decoder, ty, columns, Decoder::read_long, |column, value| {
                        column.value_count = value
                    })?
                }
                NULL_COUNTS => {
                    metrics::read_map(selected, decoder, ty, columns, Decoder::read_long, |column, value| {
                        column.null_count = value
                    })?
                }
                NAN_COUNTS => {
                    metrics::read_map(selected, decoder, ty, columns, Decoder::read_long, |column, value| {
                        column.nan_count = value
                    })?
                }
                LOWER_BOUNDS => metrics::read_map(
                    selected,
                    decoder,
                    ty,
                    columns,
                    Decoder::read_bytes,
                    |column, value| column.lower_bound = value.map(&mut copy_bound),
                )?,
                UPPER_BOUNDS => metrics::read_map(
                    selected,
                    decoder,
                    ty,
                    columns,
                    Decoder::read_bytes,
                    |column, value| column.upper_bound = value.map(&mut copy_bound),
                )?,
                KEY_METADATA => file.key_metadata = decoder.read_bytes(ty)?.map(Vec::from),
                SPLIT_OFFSETS => file.split_offsets = decoder.read_list(ty, Decoder::read_long)?,
                EQUALITY_IDS => file.equality_ids = decoder.read_list(ty, Decoder::read_int)?,
                SORT_ORDER_ID => file.sort_order_id = decoder.read_int(ty)?,
                FIRST_ROW_ID => file.first_row_id = decoder.read_long(ty)?,
                REFERENCED_DATA_FILE => {
                    file.referenced_data_file = decoder.read_string(ty)?.map(String::from)
                }
                CONTENT_OFFSET => file.content_offset = decoder.read_long(ty)?,
                CONTENT_SIZE => file.content_size_in_bytes = decoder.read_long(ty)?,
                _ => decoder.skip(ty)?,
            }
        }
        if file.partition.len() != self.spec.fields.len() {
            return Err(AvroError(&"an entry has no partition"));
        }
        Ok(())
    }

    fn read_partition(&self, decoder: &mut Decoder<'_>, schema: &AvroSchema) -> DecodeResult<Partition> {
        let expected = &self.spec.fields;
        let avro_fields = decoder.read_record_schema(schema)?;
        let mut partition = vec![None; expected.len()];
        let mut missing_count = expected.iter().filter(|field| field.transform != Transform::Void).count();
        for field in avro_fields {
            let by_id = expected.iter().position(|candidate| Some(candidate.field_id) == field.id);
            let by_name = || {
                expected.iter().position(|candidate| {
                    candidate.name == field.name || sanitize_name(&candidate.name) == field.name
                })
            };
            match by_id.or_else(by_name).filter(|index| expected[*index].transform != Transform::Void) {
                Some(index) => {
                    partition[index] =
                        partition_value::read_value(decoder, &field.ty, &self.partition_types[index])?;
                    missing_count = missing_count.saturating_sub(1);
                }
                None => decoder.skip(&field.ty)?,
            }
        }
        // Treating a missing value as null would prune rows that match.
        if missing_count == 0 {
            Ok(partition)
        } else {
            Err(AvroError(&"a partition tuple lacks a field of its spec"))
        }
    }
}
