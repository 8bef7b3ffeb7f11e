//! Puffin files and deletion vectors.

use std::ops::Range;

use roaring::{RoaringBitmap, RoaringTreemap};
use serde::{Deserialize, Serialize};

use crate::decompress::read_limited;
use crate::{Error, FieldId, MetadataColumn, Properties, Result};

const FILE_KIND: &str = "Puffin file";
const MAGIC: &[u8; 4] = b"PFA1";
const VECTOR_MAGIC: &[u8; 4] = b"\xd1\xd3\x39\x64";

/// The footer of a Puffin file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PuffinFooter {
    /// The metadata of each blob.
    pub blobs: Vec<BlobMetadata>,
    /// File properties, such as `created-by`.
    #[serde(default, deserialize_with = "crate::null_as_default")]
    pub properties: Properties,
}

/// One blob of a Puffin file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct BlobMetadata {
    /// The blob type, such as `deletion-vector-v1`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The IDs of the fields that the blob was computed from.
    pub fields: Vec<FieldId>,
    /// The ID of the snapshot that the blob was computed from; -1 for a deletion vector.
    pub snapshot_id: i64,
    /// That snapshot's sequence number; -1 for a deletion vector.
    pub sequence_number: i64,
    /// The blob's offset in the file.
    pub offset: u64,
    /// The blob's stored length in bytes.
    pub length: u64,
    /// `lz4` or `zstd`, if it is compressed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression_codec: Option<String>,
    /// Properties specific to the blob type.
    #[serde(default, deserialize_with = "crate::null_as_default")]
    pub properties: Properties,
}

impl PuffinFooter {
    /// Reads the footer from a Puffin file, or from a suffix that contains it.
    ///
    /// # Errors
    /// If `file` does not end in a valid footer.
    pub fn read(file: &[u8]) -> Result<Self> {
        let split = || {
            let (rest, flags) = file.strip_suffix(MAGIC)?.split_last_chunk::<4>()?;
            let (rest, length) = rest.split_last_chunk::<4>()?;
            let (before, payload) =
                rest.split_at(rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?);
            before.ends_with(MAGIC).then_some((payload, flags[0] & 1 == 1))
        };
        let (payload, is_compressed) =
            split().ok_or_else(|| Error::corrupt(FILE_KIND, "it does not end in a footer"))?;
        serde_json::from_slice(&decompress(payload, is_compressed.then_some("lz4"))?)
            .map_err(|error| Error::corrupt(FILE_KIND, error))
    }
}

impl BlobMetadata {
    /// Reads and decompresses the blob from the complete `file`.
    ///
    /// # Errors
    /// If the blob is out of bounds or cannot be decompressed.
    pub fn read(&self, file: &[u8]) -> Result<Vec<u8>> {
        let slice_blob = || file.get(self.offset.try_into().ok()?..)?.get(..self.length.try_into().ok()?);
        decompress(
            slice_blob()
                .ok_or_else(|| Error::corrupt(FILE_KIND, "a blob's offset or length is out of bounds"))?,
            self.compression_codec.as_deref(),
        )
    }
}

fn decompress(bytes: &[u8], codec: Option<&str>) -> Result<Vec<u8>> {
    match codec {
        None => Ok(bytes.into()),
        Some("lz4") => read_limited(lz4_flex::frame::FrameDecoder::new(bytes), FILE_KIND),
        Some("zstd") => read_limited(
            zstd::Decoder::with_buffer(bytes).map_err(|error| Error::corrupt(FILE_KIND, error))?,
            FILE_KIND,
        ),
        Some(other) => Err(Error::Unsupported(format!(
            "a Puffin blob is compressed with {other:?}; Firn reads lz4 and zstd"
        ))),
    }
}

/// Reads the deleted positions from a deletion vector's blob: the bytes at a manifest entry's `content_offset`.
///
/// # Errors
/// If the blob's length, magic number, checksum or bitmap is wrong.
pub fn read_deletion_vector(blob: &[u8]) -> Result<RoaringTreemap> {
    let corrupt = |reason: &dyn std::fmt::Display| Error::corrupt("deletion vector", reason);
    let split = || {
        let (length, rest) = blob.split_first_chunk::<4>()?;
        let (body, checksum) = rest.split_last_chunk::<4>()?;
        (u32::from_be_bytes(*length) as usize == body.len()).then_some((body, u32::from_be_bytes(*checksum)))
    };
    let (body, checksum) = split().ok_or_else(|| corrupt(&"its length differs from its length prefix"))?;
    let bitmap = body.strip_prefix(VECTOR_MAGIC).ok_or_else(|| corrupt(&"its magic number is wrong"))?;
    if crc32fast::hash(body) != checksum {
        return Err(corrupt(&"checksum mismatch"));
    }
    read_bitmaps(bitmap).ok_or_else(|| corrupt(&"its bitmap is malformed"))
}

/// Deserializes a 64-bit Roaring bitmap. The roaring crate's deserializer lets a duplicate key overwrite earlier
/// positions, and keeps the empty bitmaps that Java writes, which make its set operations return wrong results.
fn read_bitmaps(bytes: &[u8]) -> Option<RoaringTreemap> {
    let (count, mut rest) = bytes.split_first_chunk()?;
    let mut bitmaps = Vec::new();
    let mut last_key = -1;
    for _ in 0..u64::from_le_bytes(*count) {
        let key = i32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
        let bitmap = RoaringBitmap::deserialize_from(&mut rest).ok().filter(|_| key > last_key)?;
        if !bitmap.is_empty() {
            bitmaps.push((key.cast_unsigned(), bitmap));
        }
        last_key = key;
    }
    rest.is_empty().then(|| RoaringTreemap::from_bitmaps(bitmaps))
}

/// Builds a Puffin file of deletion vectors in memory.
#[derive(Debug)]
pub struct PuffinWriter {
    file: Vec<u8>,
    footer: PuffinFooter,
}

impl Default for PuffinWriter {
    fn default() -> Self {
        let properties = [("created-by".into(), format!("Firn {}", env!("CARGO_PKG_VERSION")))].into();
        Self { file: MAGIC.into(), footer: PuffinFooter { blobs: Vec::new(), properties } }
    }
}

impl PuffinWriter {
    /// Appends the deletion vector of `data_file` and returns the blob's byte range in the file.
    ///
    /// # Errors
    /// If the vector is larger than the format's limit of 2 GiB, or a position is not below 2^63.
    pub fn add_deletion_vector(&mut self, data_file: &str, positions: &RoaringTreemap) -> Result<Range<u64>> {
        if let Some(last) = positions.max().filter(|last| i64::try_from(*last).is_err()) {
            return Err(Error::Invalid(format!("{data_file} cannot have a row at position {last}")));
        }
        let mut compact = positions.clone();
        compact.optimize();
        let mut body = Vec::from(VECTOR_MAGIC);
        compact.serialize_into(&mut body).map_err(|error| Error::Invalid(error.to_string()))?;
        let offset = self.file.len() as u64;
        self.file.extend(checked_length(&body)?.to_be_bytes());
        self.file.extend(&body);
        self.file.extend(crc32fast::hash(&body).to_be_bytes());
        let end = self.file.len() as u64;
        self.footer.blobs.push(BlobMetadata {
            kind: "deletion-vector-v1".into(),
            fields: vec![MetadataColumn::Pos.field().id],
            snapshot_id: -1,
            sequence_number: -1,
            offset,
            length: end - offset,
            compression_codec: None,
            properties: [
                ("referenced-data-file".into(), data_file.into()),
                ("cardinality".into(), positions.len().to_string()),
            ]
            .into(),
        });
        Ok(offset..end)
    }

    /// Appends the footer and returns the file's bytes.
    ///
    /// # Errors
    /// If the footer is larger than the format's limit of 2 GiB.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let payload = serde_json::json!(self.footer).to_string().into_bytes();
        let no_flags = [0; 4];
        self.file.extend(
            [MAGIC, &payload[..], &checked_length(&payload)?.to_le_bytes(), &no_flags, MAGIC].concat(),
        );
        Ok(self.file)
    }
}

fn checked_length(bytes: &[u8]) -> Result<i32> {
    bytes
        .len()
        .try_into()
        .map_err(|_| Error::Unsupported("a part of a Puffin file is larger than 2 GiB".into()))
}
