//! Divides text into chunks of complete records, which can be parsed in parallel.

use std::io::Read;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Problem, SplitError};

pub(super) type BoxedReader = Box<dyn Read + Send>;

/// The first chunk is small because it is parsed twice: once to detect the locale formats.
const FIRST_CHUNK_BYTES: usize = 64 << 10;
/// A chunk of this size fits in the CPU cache together with the arrays that are built from it.
const MIN_CHUNK_BYTES: usize = 512 << 10;
const MAX_CHUNK_BYTES: usize = 16 << 20;
/// A chunk has a fixed cost per column, so a chunk of long lines grows until it has about this many.
const TARGET_CHUNK_LINES: usize = 256;
const MAX_RECORD_BYTES: usize = 128 << 20;
/// The number of lines that are needed to detect a file's layout.
const PREVIEW_LINES: u64 = 30;
const MAX_PREVIEW_BYTES: usize = 8 << 20;

/// Transcodes `reader` to UTF-8 with no byte-order mark. UTF-8 input passes through, and [`Chunk::validate_text`]
/// validates it.
pub(super) fn transcode_to_utf8<R: Read>(
    reader: R,
    encoding: Option<&'static Encoding>,
) -> impl Read + use<R> {
    let encoding = encoding.filter(|encoding| *encoding != UTF_8);
    DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .strip_bom(true)
        .utf8_passthru(true)
        .build(reader)
}

/// A sequence of complete records. The last chunk of an input may end with an incomplete one.
#[derive(Clone)]
pub(super) struct Chunk {
    bytes: Bytes,
    first_line: u64,
    pub(super) line_count: u64,
    /// The encoding that `bytes` was transcoded from.
    encoding: &'static Encoding,
    pub(super) is_first: bool,
    pub(super) is_last: bool,
}

impl Chunk {
    pub(super) fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Returns the text, if it was valid in the input's encoding.
    pub(super) fn validate_text(&self) -> Result<&str, SplitError> {
        let build_error = |offset| self.locate_problem(offset, Problem::Encoding(self.encoding.name()));
        let text =
            simdutf8::compat::from_utf8(&self.bytes).map_err(|error| build_error(error.valid_up_to()))?;
        // The transcoder substitutes U+FFFD for invalid bytes.
        if self.encoding != UTF_8
            && let Some(offset) = text.find(char::REPLACEMENT_CHARACTER)
        {
            return Err(build_error(offset));
        }
        Ok(text)
    }

    /// Returns the line number, in the input, of the byte at `offset`.
    pub(super) fn find_line(&self, offset: usize) -> u64 {
        self.first_line + count_lines(&self.bytes[..offset.min(self.bytes.len())])
    }

    /// Returns `problem` with the line number of the byte at `offset`.
    pub(super) fn locate_problem(&self, offset: usize, problem: Problem) -> SplitError {
        SplitError::at_line(self.find_line(offset), problem)
    }

    pub(super) fn build_syntax_error(&self, offset: usize, reason: impl Into<String>) -> SplitError {
        self.locate_problem(offset, Problem::Malformed(reason.into()))
    }
}

pub(super) struct ChunkReader {
    reader: BoxedReader,
    encoding: &'static Encoding,
    /// Bytes that were read, and are not yet in a chunk.
    buffer: Vec<u8>,
    /// The line number of the start of `buffer`.
    line: u64,
    next_chunk_size: usize,
    is_at_first_chunk: bool,
    is_at_eof: bool,
    is_finished: bool,
}

impl ChunkReader {
    pub(super) fn new(reader: BoxedReader, encoding: Option<&'static Encoding>) -> Self {
        Self {
            reader: Box::new(transcode_to_utf8(reader, encoding)),
            encoding: encoding.unwrap_or(UTF_8),
            buffer: Vec::new(),
            line: 1,
            next_chunk_size: FIRST_CHUNK_BYTES,
            is_at_first_chunk: true,
            is_at_eof: false,
            is_finished: false,
        }
    }

    /// Returns the next lines without consuming them.
    pub(super) fn peek_lines(&mut self) -> Result<Chunk, SplitError> {
        self.fill_buffer(FIRST_CHUNK_BYTES)?;
        while !self.is_at_eof
            && self.buffer.len() < MAX_PREVIEW_BYTES
            && count_lines(&self.buffer) < PREVIEW_LINES
        {
            self.fill_buffer(2 * self.buffer.len())?;
        }
        let end = memchr::memrchr2(b'\n', b'\r', &self.buffer).map_or(0, |offset| offset + 1);
        Ok(self.build_chunk(Bytes::copy_from_slice(&self.buffer[..end])))
    }

    /// Returns the first byte that is not whitespace, without consuming it.
    pub(super) fn peek_non_whitespace(&mut self) -> Result<Option<u8>, SplitError> {
        self.fill_buffer(FIRST_CHUNK_BYTES)?;
        Ok(self.buffer.trim_ascii_start().first().copied())
    }

    /// Consumes the first `length` bytes that [`Self::peek_lines`] returned.
    pub(super) fn skip_bytes(&mut self, length: usize) {
        self.line += count_lines(&self.buffer[..length]);
        self.buffer.drain(..length);
    }

    /// Whether [`Self::read_chunk`] has returned the last chunk or an error.
    pub(super) fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Reads the next chunk. `find_boundary` returns the length of a prefix that consists of complete records.
    pub(super) fn read_chunk(
        &mut self,
        find_boundary: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Chunk, SplitError> {
        // This stays set if an error is returned.
        self.is_finished = true;
        let mut target_size = self.next_chunk_size;
        let end = loop {
            self.fill_buffer(target_size)?;
            if self.is_at_eof {
                break self.buffer.len();
            }
            // A final CR may be the first half of a CRLF.
            match find_boundary(self.buffer.strip_suffix(b"\r").unwrap_or(&self.buffer)) {
                Some(end) => break end,
                None if target_size < MAX_RECORD_BYTES => {
                    target_size = (2 * target_size).min(MAX_RECORD_BYTES)
                }
                None => {
                    let limit = MAX_RECORD_BYTES >> 20;
                    let reason =
                        format!("a record is longer than the limit of {limit} MiB; is a quote left open?");
                    return Err(SplitError::at_line(self.line, Problem::Malformed(reason)));
                }
            }
        };
        let rest = self.buffer.split_off(end);
        let bytes = std::mem::replace(&mut self.buffer, rest).into();
        let chunk = self.build_chunk(bytes);
        self.is_finished = self.is_at_eof;
        self.is_at_first_chunk = false;
        self.line += chunk.line_count;
        let bytes_per_line = end.checked_div(chunk.line_count as usize).unwrap_or(0);
        self.next_chunk_size =
            TARGET_CHUNK_LINES.saturating_mul(bytes_per_line).clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
        Ok(chunk)
    }

    fn build_chunk(&self, bytes: Bytes) -> Chunk {
        Chunk {
            line_count: count_lines(&bytes),
            bytes,
            first_line: self.line,
            encoding: self.encoding,
            is_first: self.is_at_first_chunk,
            is_last: self.is_at_eof,
        }
    }

    /// Reads until the buffer has `length` bytes. At the end of the input, appends a missing line terminator.
    fn fill_buffer(&mut self, length: usize) -> Result<(), SplitError> {
        if self.is_at_eof {
            return Ok(());
        }
        let missing = length.saturating_sub(self.buffer.len());
        self.buffer.reserve(missing + 1);
        self.is_at_eof = self.reader.by_ref().take(missing as u64).read_to_end(&mut self.buffer)? < missing;
        if self.is_at_eof && !matches!(self.buffer.last(), None | Some(b'\n' | b'\r')) {
            self.buffer.push(b'\n');
        }
        Ok(())
    }
}

/// Counts LF characters, or CR characters in text that has no LF.
fn count_lines(text: &[u8]) -> u64 {
    match memchr::memchr_iter(b'\n', text).count() {
        0 => memchr::memchr_iter(b'\r', text).count() as u64,
        count => count as u64,
    }
}
