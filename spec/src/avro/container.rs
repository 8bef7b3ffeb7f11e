//! Avro's object container files: a header, then compressed blocks of records.
//!
//! The deflate codec has no checksum, and a file that is truncated at a block boundary is still valid Avro. To detect
//! both, Firn stores a checksum in the 16-byte sync marker, whose value the writer chooses:
//! [`CHECKSUM_MARKER_PREFIX`], eight random bytes, and a CRC-32 of all bytes outside the markers. A tool that
//! rewrites the file generates a new marker, so it cannot leave a stale checksum, as it would with a header entry.

use std::ops::Range;

use libdeflater::{CompressionLvl, Compressor};

use super::codec::Codec;
use super::{AvroError, AvroSchema, DecodeResult, Decoder, Encoder};
use crate::{Error, FieldId, Result};

const MAGIC: &[u8] = b"Obj\x01";
const CHECKSUM_MARKER_PREFIX: &[u8] = b"firn";
const MARKER_BYTES: usize = 16;
const BLOCK_BYTES: usize = 256 << 10;

/// Reads records one at a time, holding one block in memory.
pub(crate) struct ContainerReader<'a> {
    file_kind: &'static str,
    header: Vec<(&'a [u8], &'a [u8])>,
    schema: AvroSchema,
    sync_marker: &'a [u8],
    input: Decoder<'a>,
    codec: Codec<'a>,
    /// The range of the codec's buffer that contains the remaining records.
    unread: Range<usize>,
    remaining_records: i64,
}

impl<'a> ContainerReader<'a> {
    pub(crate) fn new(
        bytes: &'a [u8],
        file_kind: &'static str,
        id_for_name: fn(&str) -> Option<FieldId>,
    ) -> Result<Self> {
        let mut input = Decoder(
            bytes.strip_prefix(MAGIC).ok_or_else(|| Error::corrupt(file_kind, "it is not an Avro file"))?,
        );
        let mut header = Vec::new();
        let sync_marker = input
            .read_items(|decoder| {
                header.push((decoder.read_length_prefixed()?, decoder.read_length_prefixed()?));
                Ok(())
            })
            .and_then(|()| input.take(MARKER_BYTES))
            .map_err(|error| error.into_error(file_kind))?;
        if sync_marker.starts_with(CHECKSUM_MARKER_PREFIX) {
            verify_checksum(bytes, input.0, sync_marker).map_err(|error| error.into_error(file_kind))?;
        }
        let mut reader = Self {
            file_kind,
            header,
            schema: AvroSchema::Null,
            sync_marker,
            input,
            codec: Codec::new(b"null", file_kind),
            unread: 0..0,
            remaining_records: 0,
        };
        let schema = reader.header("avro.schema").and_then(|json| AvroSchema::parse(json, id_for_name));
        reader.schema =
            schema.ok_or_else(|| Error::corrupt(file_kind, "its Avro schema is missing or malformed"))?;
        reader.codec = Codec::new(reader.header("avro.codec").unwrap_or(b"null"), file_kind);
        Ok(reader)
    }

    pub(crate) fn header(&self, key: &str) -> Option<&'a [u8]> {
        self.header.iter().find(|(name, _)| *name == key.as_bytes()).map(|(_, value)| *value)
    }

    /// Decodes the next record with `read`. Returns `None` at the end of the file and after an error.
    pub(crate) fn next<T>(
        &mut self,
        read: impl FnOnce(&mut Decoder<'_>, &AvroSchema) -> DecodeResult<T>,
    ) -> Result<Option<T>> {
        let record = self.try_next(read);
        if record.is_err() {
            self.input = Decoder(&[]);
            self.remaining_records = 0;
        }
        record
    }

    fn try_next<T>(
        &mut self,
        read: impl FnOnce(&mut Decoder<'_>, &AvroSchema) -> DecodeResult<T>,
    ) -> Result<Option<T>> {
        while self.remaining_records == 0 {
            if self.input.0.is_empty() {
                return Ok(None);
            }
            let (record_count, block) = read_block(&mut self.input, self.sync_marker)
                .map_err(|error| error.into_error(self.file_kind))?;
            self.unread = 0..self.codec.decompress(block)?;
            self.remaining_records = record_count;
            self.check_record_count()?;
        }
        let mut decoder = Decoder(&self.codec.buffer[self.unread.clone()]);
        let record = read(&mut decoder, &self.schema).map_err(|error| error.into_error(self.file_kind))?;
        self.unread.start = self.unread.end - decoder.0.len();
        self.remaining_records -= 1;
        self.check_record_count()?;
        Ok(Some(record))
    }

    #[inline]
    fn check_record_count(&self) -> Result<()> {
        if (self.remaining_records == 0) == self.unread.is_empty() {
            return Ok(());
        }
        Err(Error::corrupt(self.file_kind, "the record count of an Avro block does not match its length"))
    }
}

/// Reads one block and returns its record count and its compressed bytes.
fn read_block<'a>(input: &mut Decoder<'a>, sync_marker: &[u8]) -> DecodeResult<(i64, &'a [u8])> {
    let record_count = input.read_varint()?;
    let block = input.read_length_prefixed()?;
    if input.take(MARKER_BYTES)? != sync_marker || record_count < 0 {
        return Err(AvroError(&"an Avro block has an invalid sync marker or record count"));
    }
    Ok((record_count, block))
}

fn verify_checksum(file: &[u8], blocks: &[u8], sync_marker: &[u8]) -> DecodeResult<()> {
    let mut input = Decoder(blocks);
    let mut marker_ends = vec![file.len() - blocks.len()];
    while !input.0.is_empty() {
        read_block(&mut input, sync_marker)?;
        marker_ends.push(file.len() - input.0.len());
    }
    if sync_marker.ends_with(&compute_checksum(file, &marker_ends)) {
        Ok(())
    } else {
        Err(AvroError(&"checksum mismatch"))
    }
}

/// Computes the CRC-32 of `file`, excluding the sync markers that end at `marker_ends`.
fn compute_checksum(file: &[u8], marker_ends: &[usize]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    let mut start = 0;
    for end in marker_ends {
        hasher.update(&file[start..end - MARKER_BYTES]);
        start = *end;
    }
    hasher.finalize().to_be_bytes()
}

/// Writes records into deflated blocks, which every reader supports.
pub(crate) struct ContainerWriter {
    file: Encoder,
    /// The end offset of each sync marker. The markers are zero until `finish` computes the checksum.
    marker_ends: Vec<usize>,
    block: Encoder,
    record_count: i64,
}

impl ContainerWriter {
    pub(crate) fn new(schema: &serde_json::Value, header: &[(&str, String)]) -> Self {
        let avro_header = [("avro.schema", schema.to_string()), ("avro.codec", "deflate".into())];
        let mut file = Encoder(MAGIC.into());
        file.write_items(avro_header.iter().chain(header), |encoder, (key, value)| {
            encoder.write_bytes(key);
            encoder.write_bytes(value);
        });
        file.0.extend([0; MARKER_BYTES]);
        Self { marker_ends: vec![file.0.len()], file, block: Encoder::default(), record_count: 0 }
    }

    pub(crate) fn push(&mut self, write: impl FnOnce(&mut Encoder)) -> Result<()> {
        write(&mut self.block);
        self.record_count += 1;
        if self.block.0.len() >= BLOCK_BYTES { self.flush() } else { Ok(()) }
    }

    /// The size in bytes of the header and the flushed blocks.
    pub(crate) fn len(&self) -> usize {
        self.file.0.len()
    }

    pub(crate) fn finish(mut self) -> Result<Vec<u8>> {
        if self.record_count > 0 {
            self.flush()?;
        }
        let random = uuid::Uuid::new_v4().into_bytes();
        let marker =
            [CHECKSUM_MARKER_PREFIX, &random[8..], &compute_checksum(&self.file.0, &self.marker_ends)]
                .concat();
        for end in self.marker_ends {
            self.file.0[end - MARKER_BYTES..end].copy_from_slice(&marker);
        }
        Ok(self.file.0)
    }

    fn flush(&mut self) -> Result<()> {
        let mut deflater = Compressor::new(CompressionLvl::default());
        let mut deflated = vec![0; deflater.deflate_compress_bound(self.block.0.len())];
        let length = deflater
            .deflate_compress(&self.block.0, &mut deflated)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        self.file.write_long(std::mem::take(&mut self.record_count));
        self.file.write_bytes(&deflated[..length]);
        self.file.0.extend([0; MARKER_BYTES]);
        self.marker_ends.push(self.file.0.len());
        self.block.0.clear();
        Ok(())
    }
}
