//! Reads the pages of one column chunk, verifies their checksums and decompresses them.
//!
//! The parquet crate's page reader creates a zstd context per chunk and reads headers one byte at a time, which costs
//! more than decoding a small chunk. It is used only for codecs other than zstd and Snappy.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::basic::CompressionCodec;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::serialized_reader::SerializedPageReader;
use zstd::zstd_safe::{DCtx, get_error_name};

use super::input_file::{HEADER_READ_BYTES, InputFile};
use super::page_header::PageHeader;

/// An upper bound of Snappy's compression ratio: its longest copy, of 64 bytes, is encoded in 3.
const SNAPPY_MAX_RATIO: usize = 22;

thread_local! {
    static ZSTD: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// Returns the byte range of `chunk` in its file. Some writers record offset 0 for an absent dictionary page.
pub(super) fn get_chunk_range(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let start =
        chunk.dictionary_page_offset().filter(|offset| *offset > 0).unwrap_or(chunk.data_page_offset());
    let start = start.max(0).cast_unsigned();
    start..start + chunk.compressed_size().max(0).cast_unsigned()
}

/// Opens a page reader for `chunk`. With the offset index `locations`, skipped pages need not be readable.
pub(super) fn open(
    input: &Arc<InputFile>,
    chunk: &ColumnChunkMetaData,
    row_count: usize,
    locations: Option<Vec<PageLocation>>,
) -> Result<Box<dyn PageReader>> {
    let codec = chunk.compression_codec();
    let unread_range = get_chunk_range(chunk);
    if !matches!(codec, CompressionCodec::ZSTD | CompressionCodec::SNAPPY | CompressionCodec::UNCOMPRESSED) {
        let normalized = chunk.clone().into_builder().set_dictionary_page_offset(None);
        let normalized = normalized.set_data_page_offset(unread_range.start.cast_signed());
        let normalized = normalized
            .set_total_compressed_size((unread_range.end - unread_range.start).cast_signed())
            .build()?;
        return Ok(Box::new(SerializedPageReader::new(input.clone(), &normalized, row_count, locations)?));
    }
    Ok(Box::new(ChunkPageReader {
        input: input.clone(),
        codec,
        unread_range,
        read_ahead: Bytes::new(),
        header: None,
        locations: locations.map(VecDeque::from),
        row_count,
        is_repeated: chunk.column_descr().max_rep_level() > 0,
        skipped_dictionary: None,
    }))
}

struct ChunkPageReader {
    input: Arc<InputFile>,
    codec: CompressionCodec,
    /// The byte range of the unread pages.
    unread_range: Range<u64>,
    /// A buffered prefix of `unread_range`.
    read_ahead: Bytes,
    /// The header of the next page, if it has been parsed.
    header: Option<PageHeader>,
    /// The locations of the unread data pages, if the chunk has an offset index.
    locations: Option<VecDeque<PageLocation>>,
    row_count: usize,
    is_repeated: bool,
    skipped_dictionary: Option<Range<u64>>,
}

impl ChunkPageReader {
    /// Returns the byte range and the metadata of the next page.
    fn peek(&mut self) -> Result<Option<(Range<u64>, PageMetadata)>> {
        let Some(locations) = &self.locations else { return self.peek_header() };
        let Some(next) = locations.front() else { return Ok(None) };
        let start = next.offset.cast_unsigned();
        if next.first_row_index == 0 && self.unread_range.start < start {
            let dictionary = PageMetadata { num_rows: None, num_levels: None, is_dict: true };
            return Ok(Some((self.unread_range.start..start, dictionary)));
        }
        let end_row = locations.get(1).map_or(self.row_count, |following| following.first_row_index as usize);
        let num_rows = Some(end_row - next.first_row_index as usize);
        let range = start..start + u64::from(next.compressed_page_size.cast_unsigned());
        Ok(Some((range, PageMetadata { num_rows, num_levels: None, is_dict: false })))
    }

    fn peek_header(&mut self) -> Result<Option<(Range<u64>, PageMetadata)>> {
        while !self.unread_range.is_empty() {
            let Some(header) = &self.header else {
                self.header = PageHeader::parse(&self.read_ahead);
                if self.header.is_none() {
                    let buffered_length = self.read_ahead.len();
                    self.read_ahead = self.input.read_prefix(
                        self.unread_range.clone(),
                        HEADER_READ_BYTES.max(buffered_length as u64 * 8),
                    )?;
                    if self.read_ahead.len() <= buffered_length {
                        return Err(corrupt_page_error("malformed page header"));
                    }
                }
                continue;
            };
            let range = self.unread_range.start..self.unread_range.start + header.total_size() as u64;
            match header.metadata() {
                _ if range.end > self.unread_range.end => {
                    return Err(corrupt_page_error("the page extends past the end of its column chunk"));
                }
                Some(metadata) => return Ok(Some((range, metadata))),
                None => self.advance_to(range.end, false),
            }
        }
        Ok(None)
    }

    /// Advances to the page at the file offset `end`. `is_data` tells whether the consumed page is a data page.
    fn advance_to(&mut self, end: u64, is_data: bool) {
        let consumed = usize::try_from(end.saturating_sub(self.unread_range.start)).unwrap_or(usize::MAX);
        self.read_ahead.advance(consumed.min(self.read_ahead.len()));
        self.unread_range.start = end;
        self.header = None;
        if is_data && let Some(locations) = &mut self.locations {
            locations.pop_front();
        }
    }

    fn read_page(&self, range: Range<u64>) -> Result<Page> {
        let bytes = self.input.read_range(range)?;
        let header = PageHeader::parse(&bytes).ok_or_else(|| corrupt_page_error("malformed page header"))?;
        self.decode_page(header, &bytes)
    }

    /// Verifies and decompresses a page. `bytes` starts with the encoded `header`.
    fn decode_page(&self, header: PageHeader, bytes: &Bytes) -> Result<Page> {
        let body = bytes
            .get(header.header_size..header.total_size())
            .ok_or_else(|| corrupt_page_error("the page is truncated"))?;
        if let Some(expected) = header.checksum {
            let actual = crc32fast::hash(body);
            if actual != expected {
                return Err(corrupt_page_error(format!(
                    "the checksum is {actual:08x}, expected {expected:08x}"
                )));
            }
        }
        let mut page =
            header.page.ok_or_else(|| corrupt_page_error("the offset index references an index page"))?;
        let (buf, levels_length, is_compressed) = match &mut page {
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0, true),
            Page::DataPageV2 { buf, is_compressed, def_levels_byte_len, rep_levels_byte_len, .. } => {
                (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize, *is_compressed)
            }
        };
        if levels_length > body.len() {
            return Err(corrupt_page_error(format!(
                "the levels have {levels_length} bytes, expected at most the page size of {}",
                body.len()
            )));
        }
        *buf = if is_compressed && self.codec != CompressionCodec::UNCOMPRESSED {
            decompress(self.codec, body, levels_length, header.uncompressed_size)?.into()
        } else {
            bytes.slice_ref(body)
        };
        // Decoders allocate by a dictionary's value count before they read it, so bound the count by the page size.
        if page.is_dictionary_page() && page.num_values() as usize / 8 > page.buffer().len() {
            return Err(corrupt_page_error(format!(
                "a dictionary of {} bytes cannot have {} values",
                page.buffer().len(),
                page.num_values()
            )));
        }
        Ok(page)
    }
}

fn corrupt_page_error(reason: impl std::fmt::Display) -> ParquetError {
    ParquetError::General(format!("corrupt page: {reason}"))
}

/// Decompresses `body` to `size` bytes. Its first `levels_length` bytes are not compressed.
fn decompress(codec: CompressionCodec, body: &[u8], levels_length: usize, size: usize) -> Result<Vec<u8>> {
    let size_error =
        || corrupt_page_error(format!("the page does not decompress to the expected {size} bytes"));
    let (levels, compressed) =
        body.split_at_checked(levels_length).filter(|_| levels_length <= size).ok_or_else(size_error)?;
    let mut page = Vec::new();
    page.try_reserve_exact(size)
        .map_err(|_| corrupt_page_error(format!("cannot allocate its uncompressed size of {size} bytes")))?;
    page.extend_from_slice(levels);
    let length = match codec {
        _ if size == levels_length => 0,
        CompressionCodec::ZSTD => {
            let mut end = std::io::Cursor::new(&mut page);
            end.set_position(levels_length as u64);
            let length = ZSTD.with_borrow_mut(|zstd| zstd.decompress(&mut end, compressed));
            length.map_err(|code| corrupt_page_error(get_error_name(code)))?
        }
        _ if (size - levels_length) / SNAPPY_MAX_RATIO > compressed.len() => return Err(size_error()),
        _ => {
            page.resize(size, 0);
            let length = snap::raw::Decoder::new().decompress(compressed, &mut page[levels_length..]);
            length.map_err(corrupt_page_error)?
        }
    };
    if levels_length + length == size { Ok(page) } else { Err(size_error()) }
}

impl Iterator for ChunkPageReader {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}

impl PageReader for ChunkPageReader {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some((range, expected)) = self.peek()? else { return Ok(None) };
        let page = match self.header.take() {
            Some(header) => {
                if self.read_ahead.len() < header.total_size() {
                    // Also read the next page's header, which saves a system call.
                    self.read_ahead = self.input.read_prefix(
                        self.unread_range.clone(),
                        header.total_size() as u64 + HEADER_READ_BYTES,
                    )?;
                }
                self.decode_page(header, &self.read_ahead)?
            }
            None => self.read_page(range.clone())?,
        };
        let has_expected_rows = self.is_repeated
            || expected.num_rows.is_none_or(|row_count| row_count == page.num_values() as usize);
        if page.is_dictionary_page() != expected.is_dict || !has_expected_rows {
            return Err(corrupt_page_error("the page type or row count differs from the page's metadata"));
        }
        self.advance_to(range.end, !expected.is_dict);
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        Ok(self.peek()?.map(|(_, metadata)| metadata))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        if let Some((range, metadata)) = self.peek()? {
            self.advance_to(range.end, !metadata.is_dict);
            if metadata.is_dict {
                self.skipped_dictionary = Some(range);
            }
        }
        Ok(())
    }

    fn supports_deferred_dictionary(&self) -> bool {
        true
    }

    fn take_deferred_dictionary(&mut self) -> Result<Option<Page>> {
        self.skipped_dictionary.take().map(|range| self.read_page(range)).transpose()
    }
}
