//! Decompression of Avro container blocks, limited to `MAX_METADATA_BYTES` each.

use libdeflater::{DecompressionError, Decompressor};

use crate::decompress::{read_limited, size_limit_error};
use crate::{Error, MAX_METADATA_BYTES, Result};

/// An upper bound on Snappy's compression ratio: a 3-byte copy element expands to at most 64 bytes.
const MAX_SNAPPY_RATIO: usize = 22;

/// A block decompressor with a reusable output buffer.
pub(super) struct Codec<'a> {
    file_kind: &'static str,
    name: &'a [u8],
    inflater: Option<Decompressor>,
    pub(super) buffer: Vec<u8>,
}

impl<'a> Codec<'a> {
    pub(super) fn new(name: &'a [u8], file_kind: &'static str) -> Self {
        Self { file_kind, name, inflater: None, buffer: Vec::new() }
    }

    /// Decompresses `block` into the start of `buffer` and returns the decompressed length.
    pub(super) fn decompress(&mut self, block: &[u8]) -> Result<usize> {
        let file_kind = self.file_kind;
        self.buffer = match self.name {
            b"null" => block.into(),
            b"deflate" => return self.inflate(block),
            b"snappy" => self.decompress_snappy(block)?,
            b"zstandard" => read_limited(
                zstd::Decoder::with_buffer(block).map_err(|error| Error::corrupt(file_kind, error))?,
                file_kind,
            )?,
            other => {
                return Err(Error::Unsupported(format!(
                    "the {file_kind} is compressed with {}; Firn reads deflate, snappy and zstandard",
                    other[..other.len().min(32)].escape_ascii()
                )));
            }
        };
        Ok(self.buffer.len())
    }

    fn inflate(&mut self, block: &[u8]) -> Result<usize> {
        // Avro does not record the decompressed length. Overestimating is cheap: untouched zeroed pages are never
        // mapped.
        let mut estimated_length = block.len().saturating_mul(16).clamp(4096, MAX_METADATA_BYTES);
        loop {
            if self.buffer.len() < estimated_length / 2 {
                self.buffer = self.allocate_zeroed(estimated_length)?;
            }
            match self
                .inflater
                .get_or_insert_with(Decompressor::new)
                .deflate_decompress(block, &mut self.buffer)
            {
                Ok(length) => return Ok(length),
                Err(DecompressionError::InsufficientSpace) if self.buffer.len() >= MAX_METADATA_BYTES => {
                    return Err(size_limit_error(self.file_kind));
                }
                Err(DecompressionError::InsufficientSpace) => {
                    estimated_length = (std::mem::take(&mut self.buffer).len() * 4).min(MAX_METADATA_BYTES);
                }
                Err(DecompressionError::BadData) => return Err(self.decompression_error()),
            }
        }
    }

    fn decompress_snappy(&self, block: &[u8]) -> Result<Vec<u8>> {
        let (block, checksum) = block.split_last_chunk().ok_or_else(|| self.decompression_error())?;
        let mut bytes = match snap::raw::decompress_len(block) {
            Ok(length) if length <= block.len().saturating_mul(MAX_SNAPPY_RATIO) => {
                self.allocate_zeroed(length)?
            }
            _ => return Err(self.decompression_error()),
        };
        snap::raw::Decoder::new().decompress(block, &mut bytes).map_err(|_| self.decompression_error())?;
        if crc32fast::hash(&bytes) != u32::from_be_bytes(*checksum) {
            return Err(Error::corrupt(self.file_kind, "checksum mismatch in an Avro block"));
        }
        Ok(bytes)
    }

    fn allocate_zeroed(&self, length: usize) -> Result<Vec<u8>> {
        if length > MAX_METADATA_BYTES {
            return Err(size_limit_error(self.file_kind));
        }
        // `vec!` aborts the process if allocation fails, so probe a large size with a fallible reservation first.
        if length > 1 << 24 && std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(length).is_err()
        {
            return Err(Error::Unsupported(format!(
                "cannot allocate {length} bytes to decompress the {}",
                self.file_kind
            )));
        }
        Ok(vec![0; length])
    }

    fn decompression_error(&self) -> Error {
        Error::corrupt(self.file_kind, "cannot decompress an Avro block")
    }
}
