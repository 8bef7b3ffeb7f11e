//! Decompression of metadata with a size limit, which bounds the memory that a corrupt file can allocate.

use std::io::Read;

use crate::{Error, Result};

/// The maximum decompressed size of a metadata file, or of one block of a manifest or Puffin file.
pub const MAX_METADATA_BYTES: usize = 1 << 30;

/// Reads `decoder` to its end, and fails if it yields more than [`MAX_METADATA_BYTES`].
pub(crate) fn read_limited(decoder: impl Read, file_kind: &'static str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    decoder
        .take(MAX_METADATA_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Error::corrupt(file_kind, error))?;
    if bytes.len() > MAX_METADATA_BYTES { Err(size_limit_error(file_kind)) } else { Ok(bytes) }
}

pub(crate) fn size_limit_error(file_kind: &str) -> Error {
    Error::Unsupported(format!("the {file_kind} is larger than Firn's limit of 1 GiB once decompressed"))
}
