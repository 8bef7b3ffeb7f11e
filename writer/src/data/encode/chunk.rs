//! An encoded column chunk, with a CRC on every page.
//!
//! The parquet crate verifies page checksums but writes none, and its `PageHeader` type is private. The `crc` field
//! is therefore inserted into the header that the crate has serialized.

use std::io::{Cursor, Read};

use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::SerializedRowGroupWriter;

use super::rle::write_varint;

/// The Thrift compact protocol header of an `i32` field whose ID is one more than the previous field's.
const NEXT_I32_FIELD: u8 = 0x15;

/// A page's header and its compressed data.
pub(super) struct ChecksummedPage {
    bytes: Bytes,
    is_dictionary: bool,
    uncompressed_size: usize,
}

impl ChecksummedPage {
    /// Inserts the CRC of `data` into `header`, which has none. It is field 4, after the page type and the two
    /// sizes.
    pub(super) fn new(header: &[u8], data: &[u8]) -> Result<Self> {
        const DICTIONARY_PAGE: usize = 2;
        let mut unread = header;
        let fields = [(); 3].map(|()| read_i32_field(&mut unread));
        let (
            [Some(page_type), Some(uncompressed_data_size), Some(_)],
            [field_header @ (0x20..), remaining @ ..],
        ) = (fields, unread)
        else {
            return Err(ParquetError::General(
                "cannot add a checksum: the page header does not start with the page type and two sizes"
                    .into(),
            ));
        };
        let checksum = crc32fast::hash(data).cast_signed();
        let mut bytes = Vec::with_capacity(header.len() + 6 + data.len());
        bytes.extend_from_slice(&header[..header.len() - unread.len()]);
        bytes.push(NEXT_I32_FIELD);
        write_varint((checksum << 1 ^ checksum >> 31).cast_unsigned() as usize, &mut bytes);
        // Field IDs are delta-encoded, so the delta of the next field decreases by one.
        bytes.push(field_header - 0x10);
        bytes.extend_from_slice(remaining);
        let uncompressed_size = bytes.len() + uncompressed_data_size;
        bytes.extend_from_slice(data);
        Ok(Self { bytes: bytes.into(), is_dictionary: page_type == DICTIONARY_PAGE, uncompressed_size })
    }
}

/// Reads the next field, which must be a non-negative `i32`.
fn read_i32_field(header: &mut &[u8]) -> Option<usize> {
    if *header.split_off_first()? != NEXT_I32_FIELD {
        return None;
    }
    let varint = header.split_off(..=header.iter().position(|byte| *byte < 0x80)?)?;
    Some(varint.iter().rev().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7F)) >> 1)
}

/// One leaf column of a row group, encoded and compressed.
pub(crate) struct EncodedChunk {
    pages: PageBuffers,
    pub(crate) summary: ColumnCloseResult,
}

impl EncodedChunk {
    /// Moves any dictionary page to the front, and sets the sizes and offsets in `summary`.
    pub(super) fn new(mut pages: Vec<ChecksummedPage>, mut summary: ColumnCloseResult) -> Result<Self> {
        pages.sort_by_key(|page| !page.is_dictionary);
        let (dictionary, data) = pages.split_at(pages.partition_point(|page| page.is_dictionary));
        let dictionary_size = dictionary.first().map(|page| page.bytes.len() as i64);
        let mut offset = dictionary_size.unwrap_or(0);
        let locations = summary.offset_index.iter_mut().flat_map(|index| &mut index.page_locations);
        for (location, page) in locations.zip(data) {
            location.offset = offset;
            location.compressed_page_size = page.bytes.len() as i32;
            offset += page.bytes.len() as i64;
        }
        let uncompressed_size = pages.iter().map(|page| page.uncompressed_size as i64).sum();
        let pages = PageBuffers(pages.into_iter().map(|page| page.bytes).collect());
        summary.bytes_written = pages.len();
        summary.metadata = (summary.metadata.into_builder())
            .set_total_compressed_size(pages.len().cast_signed())
            .set_total_uncompressed_size(uncompressed_size)
            .set_dictionary_page_offset(dictionary_size.map(|_| 0))
            .set_data_page_offset(dictionary_size.unwrap_or(0))
            .build()?;
        Ok(Self { pages, summary })
    }

    pub(crate) fn size(&self) -> u64 {
        self.summary.bytes_written
    }

    pub(super) fn append_to(self, group: &mut SerializedRowGroupWriter<'_, Vec<u8>>) -> Result<()> {
        group.append_column(&self.pages, self.summary)
    }
}

/// Presents separate page buffers as one contiguous byte range, without copying them.
struct PageBuffers(Vec<Bytes>);

impl Length for PageBuffers {
    fn len(&self) -> u64 {
        self.0.iter().map(|page| page.len() as u64).sum()
    }
}

impl ChunkReader for PageBuffers {
    type T = PageBuffersReader;

    fn get_read(&self, start: u64) -> Result<PageBuffersReader> {
        let mut reader = PageBuffersReader { page: Cursor::default(), remaining: self.0.clone().into_iter() };
        std::io::copy(&mut reader.by_ref().take(start), &mut std::io::sink())?;
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

struct PageBuffersReader {
    page: Cursor<Bytes>,
    remaining: std::vec::IntoIter<Bytes>,
}

impl Read for PageBuffersReader {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.page.position() == self.page.get_ref().len() as u64 {
            self.page = Cursor::new(self.remaining.next().unwrap_or_default());
        }
        self.page.read(buffer)
    }
}
