//! Reading and writing of metadata files. Schemas and snapshots are materialized lazily and written back verbatim.

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use serde::Deserialize;

use super::json::{FILE_KIND, MetadataJson, ScannedLists};
use super::json_scanner::JsonScanner;
use super::schema_list::SchemaList;
use super::snapshot_list::SnapshotList;
use crate::decompress::read_limited;
use crate::{Error, FormatVersion, Result, TableMetadata};

impl TableMetadata {
    /// Reads a metadata file, gzipped or not. [`TableMetadata::from_bytes`] does so without a copy.
    ///
    /// # Errors
    /// If the file is corrupt, its format version is above 3, or the table is encrypted.
    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes(Bytes::copy_from_slice(bytes))
    }

    /// Reads a metadata file, gzipped or not, and retains its text. The entire file is validated, but schemas and
    /// snapshots are materialized on first use, and [`TableMetadata::to_json`] writes them back verbatim.
    ///
    /// # Errors
    /// If the file is corrupt, its format version is above 3, or the table is encrypted.
    pub fn from_bytes(mut file: Bytes) -> Result<Self> {
        if file.starts_with(&[0x1f, 0x8b]) {
            file = read_limited(MultiGzDecoder::new(&*file), FILE_KIND)?.into();
        }
        let text = str::from_utf8(&file).map_err(|error| Error::corrupt(FILE_KIND, error))?;
        if let Some((json, lists)) = read_lazily(text, &file) {
            return json.into_metadata(lists);
        }
        match serde_json::from_str::<MetadataJson>(text) {
            Ok(json) => json.into_metadata(ScannedLists::default()),
            Err(error) => Err(find_version_error(text).unwrap_or_else(|| Error::corrupt(FILE_KIND, error))),
        }
    }

    /// Writes a metadata file.
    ///
    /// # Errors
    /// If a default has no JSON form, which [`crate::Schema::validate`] rules out.
    pub fn to_json(&self) -> Result<Vec<u8>> {
        let invalid = |error: serde_json::Error| Error::Invalid(error.to_string());
        let mut json = serde_json::to_vec(&MetadataJson::without_lists(self)).map_err(invalid)?;
        let schemas = self.schemas.json_texts().map_err(invalid)?;
        let schemas = schemas.iter().map(|text| &**text);
        let snapshots = self.snapshots.json_texts();
        json.reserve(schemas.clone().chain(snapshots.clone()).map(|text| text.len() + 1).sum::<usize>() + 32);
        append_array(&mut json, "schemas", schemas);
        append_array(&mut json, "snapshots", snapshots);
        Ok(json)
    }
}

fn read_lazily(text: &str, file: &Bytes) -> Option<(MetadataJson, ScannedLists)> {
    let mut scanner = JsonScanner::new(text);
    let mut lists = ScannedLists::default();
    let (json, _) = scanner.read_object(|key, scanner| {
        match key {
            "schemas" => lists.schemas = Some(SchemaList::read(scanner, file)?),
            "snapshots" => lists.snapshots = Some(SnapshotList::read(scanner, file)?),
            _ => return Some(false),
        }
        Some(true)
    })?;
    scanner.is_at_end().then_some((json, lists))
}

/// Appends an array member to the JSON text of a non-empty object.
fn append_array<'a>(object: &mut Vec<u8>, key: &str, items: impl Iterator<Item = &'a [u8]>) {
    object.pop();
    object.extend(format!(",\"{key}\":[").bytes());
    for (index, item) in items.enumerate() {
        if index > 0 {
            object.push(b',');
        }
        object.extend_from_slice(item);
    }
    object.extend(b"]}");
}

/// Returns the error for an unsupported `format-version`, which explains a parse failure better than the JSON error.
fn find_version_error(text: &str) -> Option<Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Versioned {
        format_version: i64,
    }
    FormatVersion::try_from(serde_json::from_str::<Versioned>(text).ok()?.format_version).err()
}
