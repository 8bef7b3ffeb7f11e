//! Dates a table's schema versions from its earlier metadata files.

use std::collections::HashMap;
use std::fmt::{self, Formatter};

use firn_evolution::{Version, log_entries_to_read};
use firn_io::StoredTable;
use firn_spec::TableMetadata;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};

use crate::Result;

const CONCURRENT_READS: usize = 8;
/// Java and Firn write the current schema's ID near the start of a file that may be many megabytes long.
const HEAD_BYTES: u64 = 1024;

/// Returns the table's schema versions, oldest first, with times as precise as its remaining metadata files allow.
///
/// # Errors
/// If storage fails. A deleted or corrupt metadata file only makes a time less precise.
pub async fn history(table: &StoredTable) -> Result<Vec<Version>> {
    let directory = table.metadata_location.rsplit_once('/').map_or("", |(directory, _)| directory);
    // The metadata log of a migrated table may list files outside the table, which must not be read.
    let is_within_table = |file: &String| {
        [table.metadata.location(), directory].iter().any(|root| table.storage.is_within(file, root))
    };
    let entries = log_entries_to_read(&table.metadata);
    let files: Vec<_> =
        entries.iter().map(|entry| entry.metadata_file.clone()).filter(is_within_table).collect();
    let logged: HashMap<_, _> = stream::iter(files)
        .map(|file| async move {
            Result::<_>::Ok(read_current_schema_id(table, &file).await?.map(|id| (file, id)))
        })
        .buffer_unordered(CONCURRENT_READS)
        .try_filter_map(|found| async { Ok(found) })
        .try_collect()
        .await?;
    Ok(firn_evolution::history(&table.metadata, &logged))
}

async fn read_current_schema_id(table: &StoredTable, file: &str) -> Result<Option<i32>> {
    match table.storage.read_range(file, 0..HEAD_BYTES).await {
        Ok(head) if let Some(id) = find_schema_id(&head) => return Ok(Some(id)),
        Err(error) if error.is_not_found() => return Ok(None),
        _ => {}
    }
    let bytes = table.storage.read(file).await?;
    Ok(TableMetadata::from_bytes(bytes).ok().map(|metadata| metadata.current_schema().id()))
}

/// Parses `json` only as far as `current-schema-id`, so it may be truncated after that.
fn find_schema_id(json: &[u8]) -> Option<i32> {
    let mut found = None;
    // Stopping early is an error to the parser.
    drop(serde_json::Deserializer::from_slice(json).deserialize_map(SchemaIdVisitor(&mut found)));
    found
}

struct SchemaIdVisitor<'a>(&'a mut Option<i32>);

impl<'de> Visitor<'de> for SchemaIdVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("table metadata")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<&str>()? {
            if key == "current-schema-id" {
                let id = map.next_value()?;
                // Reading the next key proves that the number was not truncated.
                map.next_key::<IgnoredAny>()?;
                *self.0 = Some(id);
                break;
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}
