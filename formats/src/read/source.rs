//! Inputs: format detection, decompression, and temporary copies of streams that must be read more than once.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use flate2::read::MultiGzDecoder;
use tempfile::{NamedTempFile, TempPath};

use super::chunks::{BoxedReader, transcode_to_utf8};
use super::hive_partition::PartitionValues;
use super::options::{Format, ReadOptions};
use crate::Problem;

/// A stream that is shorter than this is always copied to a temporary file, so that it can be read again.
const SHORT_STREAM_BYTES: u64 = 16 << 20;
/// The length of the prefix from which the format is detected.
const PREFIX_BYTES: u64 = 4096;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ARROW_FILE_MAGIC: &[u8] = b"ARROW1";

/// Temporary copies of streams, which are deleted when this is dropped. Background threads have no lasting reference
/// to it, so a thread that is blocked in a read does not delay the deletion.
#[derive(Default)]
pub struct TempFiles(Mutex<Vec<TempPath>>);

/// A file or a stream to read.
pub struct Input {
    pub(super) name: String,
    kind: InputKind,
}

enum InputKind {
    Path(PathBuf),
    Stream(BoxedReader),
}

impl Input {
    /// A local file, or a named pipe. A `key=value` directory in its path fills a column that the file lacks.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { name: path.display().to_string(), kind: InputKind::Path(path) }
    }

    /// The bytes of `reader`, with a `name` for messages. They are copied to a temporary file if they need random
    /// access, as Parquet does, or may be read more than once, as for inference or together with other inputs.
    pub fn stream(name: impl Into<String>, reader: impl Read + Send + 'static) -> Self {
        Self { name: name.into(), kind: InputKind::Stream(Box::new(reader)) }
    }
}

/// An opened input whose format is known.
pub(super) struct Source {
    pub(super) name: String,
    pub(super) format: Format,
    /// Whether the format has a footer, and so needs random access to a file.
    pub(super) has_footer: bool,
    /// The size of the file in bytes. `None` for a stream.
    pub(super) size: Option<u64>,
    pub(super) partition_values: PartitionValues,
    is_gzipped: bool,
    data: SourceData,
}

enum SourceData {
    File(PathBuf),
    /// `None` once it has been opened.
    Stream(Mutex<Option<BoxedReader>>),
}

impl Source {
    /// Opens `input`. If `must_reopen`, the result can be read more than once.
    pub(super) fn new(
        input: Input,
        options: &ReadOptions,
        must_reopen: bool,
        temp_files: &Weak<TempFiles>,
    ) -> Result<Self, Problem> {
        let mut partition_values = PartitionValues::default();
        let mut regular_file = None;
        let mut reader = match input.kind {
            InputKind::Stream(reader) => reader,
            InputKind::Path(path) => {
                partition_values = PartitionValues::parse(&path)?;
                let file = open_path(&path, &input.name)?;
                regular_file = path.is_file().then_some(path);
                Box::new(file)
            }
        };
        let buffer_limit = if regular_file.is_some() { PREFIX_BYTES } else { SHORT_STREAM_BYTES };
        let mut buffer = Vec::new();
        let is_short = (reader.by_ref().take(buffer_limit).read_to_end(&mut buffer)? as u64) < buffer_limit;
        let mut is_gzipped = buffer.starts_with(GZIP_MAGIC);
        let raw_prefix = buffer[..buffer.len().min(PREFIX_BYTES as usize)].to_vec();
        let prefix = read_prefix(decompress(Cursor::new(raw_prefix), is_gzipped));
        let format = match options.format {
            Some(format) => format,
            None => detect_format(&input.name, &prefix, options)?,
        };
        let has_footer = format == Format::Parquet || prefix.starts_with(ARROW_FILE_MAGIC);

        let data = match regular_file {
            Some(path) if !(has_footer && is_gzipped) => SourceData::File(path),
            _ => {
                let decompressed = decompress(Cursor::new(buffer).chain(reader), is_gzipped);
                is_gzipped = false;
                if has_footer || must_reopen || is_short {
                    SourceData::File(copy_to_temp_file(decompressed, temp_files)?)
                } else {
                    SourceData::Stream(Mutex::new(Some(decompressed)))
                }
            }
        };
        let size = match &data {
            SourceData::File(path) => Some(path.metadata()?.len()),
            SourceData::Stream(_) => None,
        };
        Ok(Self { name: input.name, format, has_footer, size, partition_values, is_gzipped, data })
    }

    /// The path of the file or of its temporary copy. `None` for a stream that can be read only once.
    pub(super) fn path(&self) -> Option<&Path> {
        match &self.data {
            SourceData::File(path) => Some(path),
            SourceData::Stream(_) => None,
        }
    }

    pub(super) fn open_file(&self) -> io::Result<File> {
        File::open(self.path().ok_or(io::ErrorKind::NotSeekable)?)
    }

    /// Returns a decompressing reader at the start of the input. `byte_counter` counts a file's compressed bytes.
    pub(super) fn open_reader(&self, byte_counter: &ByteCounter) -> io::Result<BoxedReader> {
        let reader: BoxedReader = match &self.data {
            SourceData::File(_) => Box::new(self.open_file()?),
            SourceData::Stream(stream) => {
                let mut stream = stream.lock().unwrap_or_else(PoisonError::into_inner);
                stream.take().ok_or(io::ErrorKind::NotSeekable)?
            }
        };
        Ok(decompress(byte_counter.wrap_reader(reader), self.is_gzipped))
    }
}

fn open_path(path: &Path, name: &str) -> Result<File, Problem> {
    if path.is_dir() {
        let pattern = path.join("*.parquet");
        let message = format!("the input is a directory; name its files, as in {}", pattern.display());
        return Err(Problem::Unsupported(message));
    }
    if name.contains(['*', '?']) && !path.exists() {
        let message = "no file has this name; a pattern is for the shell to expand, so do not quote it";
        return Err(io::Error::new(io::ErrorKind::NotFound, message).into());
    }
    Ok(File::open(path)?)
}

fn copy_to_temp_file(reader: BoxedReader, temp_files: &Weak<TempFiles>) -> io::Result<PathBuf> {
    let (mut file, temp_path) = NamedTempFile::with_prefix("firn-input-")?.into_parts();
    let path = temp_path.to_path_buf();
    // The strong reference is released before the copy, which can block indefinitely.
    let temp_files = temp_files.upgrade().ok_or(io::ErrorKind::Interrupted)?;
    temp_files.0.lock().unwrap_or_else(PoisonError::into_inner).push(temp_path);
    drop(temp_files);
    io::copy(&mut io::BufReader::with_capacity(1 << 20, reader), &mut file)?;
    Ok(path)
}

/// Counts the bytes that a pass has read from its inputs. Clones share the count.
#[derive(Debug, Clone, Default)]
pub(super) struct ByteCounter(Arc<AtomicU64>);

impl ByteCounter {
    pub(super) fn wrap_reader<R>(&self, reader: R) -> CountingReader<R> {
        CountingReader { reader, counter: self.clone() }
    }

    pub(super) fn add(&self, byte_count: u64) {
        self.0.fetch_add(byte_count, Ordering::Relaxed);
    }

    pub(super) fn total(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

pub(super) struct CountingReader<R> {
    reader: R,
    counter: ByteCounter,
}

impl<R: Seek> Seek for CountingReader<R> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.reader.seek(position)
    }
}

impl<R: Read> Read for CountingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect(|length| self.counter.add(*length as u64))
    }
}

fn decompress(reader: impl Read + Send + 'static, is_gzipped: bool) -> BoxedReader {
    if is_gzipped { Box::new(MultiGzDecoder::new(reader)) } else { Box::new(reader) }
}

/// Reads up to [`PREFIX_BYTES`]. Errors are ignored, because `reader` decodes a truncated prefix of the input; a
/// full read reports any corruption.
fn read_prefix(reader: impl Read) -> Vec<u8> {
    let mut prefix = Vec::new();
    let _ = reader.take(PREFIX_BYTES).read_to_end(&mut prefix);
    prefix
}

/// Detects the format by magic bytes, else by file extension, else by the first characters.
fn detect_format(name: &str, prefix: &[u8], options: &ReadOptions) -> Result<Format, Problem> {
    let reject = |description: &str| Err(Problem::Unsupported(format!("the input is {description}")));
    let name = name.to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit('.').next().unwrap_or_default();
    match (prefix, extension) {
        ([b'P', b'A', b'R', b'1' | b'E', 0..=0x1f, ..], _) => Ok(Format::Parquet),
        ([b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..], _) => Ok(Format::Arrow),
        ([b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..], _) => {
            reject("a workbook or a zip archive; save the sheet as CSV, or unpack the archive")
        }
        ([0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', ..], _) | (_, "bz2" | "lz4") => {
            reject("compressed, but not with gzip; decompress it to a file or a pipe")
        }
        ([b'O', b'b', b'j', 1, ..], _) | (_, "orc") => reject("Avro or ORC; convert it to Parquet"),
        (_, "parquet") => Ok(Format::Parquet),
        (_, "csv" | "tsv") => Ok(Format::Csv),
        (_, "json" | "jsonl" | "ndjson") => Ok(Format::Json),
        _ => {
            let text = read_prefix(transcode_to_utf8(prefix, options.encoding));
            let mut bytes = text.iter().filter(|byte| !byte.is_ascii_whitespace());
            match (bytes.next(), bytes.next()) {
                (Some(b'{'), _) | (Some(b'['), Some(b'{' | b']')) => Ok(Format::Json),
                _ => Ok(Format::Csv),
            }
        }
    }
}
