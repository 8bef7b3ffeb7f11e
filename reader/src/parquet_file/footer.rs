//! Reads a Parquet footer, and parses only the parts that a scan needs.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use firn_io::Storage;
use firn_spec::FieldId;
use foldhash::HashMap;
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};

use super::InputFile;
use super::thrift::{LIST, ThriftReader};
use crate::metrics::lock;
use crate::projection::FileProjection;
use crate::{Error, Result, ScanRecipe, ScanTask};

/// The maximum nesting of Parquet groups. A list or map uses two groups, and variant shredding adds more.
const MAX_DEPTH: usize = 256;
const SCHEMA_FIELD: i64 = 2;
const NUM_CHILDREN_FIELD: i64 = 5;

/// Reads the Thrift-encoded `FileMetaData` of a file.
pub(super) async fn fetch(input: &InputFile, storage: &Storage, path: &str) -> Result<Bytes> {
    let missing_footer_error =
        || Error::Corrupt("no valid Parquet footer at the end; the file may be truncated".into());
    let end = input.size.checked_sub(8).ok_or_else(missing_footer_error)?;
    let length = match *input.read_range(end..input.size)? {
        [a, b, c, d, b'P', b'A', b'R', b'1'] => u32::from_le_bytes([a, b, c, d]),
        [.., b'P', b'A', b'R', b'E'] => return Err(Error::Encrypted),
        _ => return Err(missing_footer_error()),
    };
    let range = end.checked_sub(length.into()).ok_or_else(missing_footer_error)?..end;
    Ok(input.fetch(storage, path, vec![range.clone()]).await?.read_range(range)?)
}

/// The encoded schema, and the source IDs of the file's identity partition fields.
type SchemaKey = (Bytes, Vec<FieldId>);

/// Parses and projects each distinct file schema once. Thousands of files typically share a few schemas.
#[derive(Default)]
pub(super) struct SchemaCache(Mutex<HashMap<SchemaKey, Arc<CachedSchema>>>);

struct CachedSchema {
    projection: Arc<FileProjection>,
    options: ParquetMetaDataOptions,
}

impl SchemaCache {
    pub(super) fn parse(
        &self,
        footer: &Bytes,
        recipe: &ScanRecipe,
        task: &ScanTask,
    ) -> Result<(Arc<FileProjection>, ParquetMetaData)> {
        let prefix = find_schema_prefix(footer)
            .ok_or_else(|| Error::Corrupt("the schema in the footer is malformed".into()))?;
        let key = (footer.slice_ref(prefix), task.constants.iter().map(|(id, _)| *id).collect::<Vec<_>>());
        let cached = lock(&self.0).get(&key).cloned();
        let entry = match cached {
            Some(entry) => entry,
            None => {
                let entry = Arc::new(CachedSchema::new(footer, recipe, &key.1)?);
                // Copy the prefix, so that the key does not retain the file's buffer.
                lock(&self.0).insert((Bytes::copy_from_slice(prefix), key.1), entry.clone());
                entry
            }
        };
        let parsed = ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&entry.options))?;
        // A footer has no checksum, so cross-check its row counts. Some writers get `num_rows` wrong, so it counts only
        // if the manifest agrees. A `num_rows` of 0 was never set, and an import copies it to the manifest.
        let row_count = parsed
            .row_groups()
            .iter()
            .try_fold(0u64, |sum, row_group| sum.checked_add(row_group.num_rows().try_into().ok()?))
            .ok_or_else(|| Error::Corrupt("the num_rows of a row group is negative or too large".into()))?;
        let expected = parsed.file_metadata().num_rows();
        if expected != 0 && expected == task.file.record_count && row_count != expected.cast_unsigned() {
            return Err(Error::Corrupt(format!("the row groups have {row_count} rows, expected {expected}")));
        }
        Ok((entry.projection.clone(), parsed))
    }
}

impl CachedSchema {
    fn new(footer: &[u8], recipe: &ScanRecipe, constant_ids: &[FieldId]) -> Result<Self> {
        // The parquet crate parses a schema recursively, and a stack overflow cannot be caught.
        if compute_schema_depth(footer).is_none_or(|depth| depth > MAX_DEPTH) {
            return Err(Error::Corrupt(format!("the schema is nested over {MAX_DEPTH} groups deep")));
        }
        let descriptor = ParquetMetaDataReader::decode_schema(footer)?;
        let projection = FileProjection::new(descriptor.clone(), recipe, constant_ids)?;
        let options = ParquetMetaDataOptions::new()
            .with_schema(descriptor)
            .with_column_stats_policy(ParquetStatisticsPolicy::skip_except(
                &projection.find_statistics_leaves(recipe),
            ))
            .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        Ok(Self { projection: Arc::new(projection), options })
    }
}

/// Returns the footer up to the end of its schema. Files with equal prefixes have equal schemas.
fn find_schema_prefix(footer: &[u8]) -> Option<&[u8]> {
    let mut reader = seek_to_schema(footer)?;
    reader.skip(LIST, 0)?;
    Some(&footer[..footer.len() - reader.0.len()])
}

/// Returns the number of groups that enclose the most deeply nested column.
fn compute_schema_depth(footer: &[u8]) -> Option<usize> {
    let mut reader = seek_to_schema(footer)?;
    let mut remaining_children = Vec::<u64>::new();
    let mut max_depth = 0;
    for _ in 0..reader.read_list_header()?.0 {
        while remaining_children.pop_if(|remaining| *remaining == 0).is_some() {}
        if let Some(remaining) = remaining_children.last_mut() {
            *remaining -= 1;
        }
        max_depth = max_depth.max(remaining_children.len());
        let mut id = 0;
        while let Some(type_id) = reader.read_field_header(&mut id)? {
            match id {
                NUM_CHILDREN_FIELD => remaining_children.push(reader.read_varint()? >> 1),
                _ => reader.skip_field(type_id, 0)?,
            }
        }
    }
    Some(max_depth)
}

fn seek_to_schema(footer: &[u8]) -> Option<ThriftReader<'_>> {
    let mut reader = ThriftReader(footer);
    let mut id = 0;
    loop {
        match (reader.read_field_header(&mut id)??, id) {
            (LIST, SCHEMA_FIELD) => return Some(reader),
            (type_id, _) => reader.skip_field(type_id, 0)?,
        }
    }
}
