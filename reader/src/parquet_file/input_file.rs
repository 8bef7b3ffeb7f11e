//! Byte access to one file: prefetched ranges for an object store, and positioned reads for a local file.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use firn_io::Storage;
use firn_spec::DataFile;
use parquet::file::reader::{ChunkReader, Length};

use crate::Result;

/// The size of the first read from an object store. A request costs about as much time as transferring this many bytes,
/// so a smaller file is fetched completely. In a larger file it usually covers the footer and page indexes.
pub(crate) const REMOTE_TAIL_BYTES: u64 = 512 << 10;
/// A local file of up to this size is read completely, with one system call.
const LOCAL_SMALL_FILE_BYTES: u64 = 64 << 10;
const LOCAL_TAIL_BYTES: u64 = 16 << 10;
/// The number of bytes read for a page header of unknown length. Most headers are shorter.
pub(super) const HEADER_READ_BYTES: u64 = 512;

#[derive(Clone)]
pub(crate) struct InputFile {
    pub(crate) size: u64,
    local: Option<Arc<File>>,
    /// The last bytes of the file, or all of them.
    tail: Bytes,
    /// Other buffered ranges, sorted by offset.
    fetched_ranges: Arc<Vec<(u64, Bytes)>>,
}

impl InputFile {
    /// Opens `file` and reads its tail. `file_size_in_bytes` is only a hint, because it is wrong in some tables.
    pub(crate) async fn open(storage: &Storage, file: &DataFile) -> Result<Self> {
        if let Some(path) = storage.local_path(&file.path).filter(|_| cfg!(any(unix, windows))) {
            let file = File::open(&path).map_err(|error| convert_io_error(&path, error))?;
            let size = file.metadata()?.len();
            let tail_start = if size <= LOCAL_SMALL_FILE_BYTES { 0 } else { size - LOCAL_TAIL_BYTES };
            let tail = read_at(&file, tail_start..size)?;
            let local = (size > LOCAL_SMALL_FILE_BYTES).then(|| Arc::new(file));
            return Ok(Self { size, local, tail, fetched_ranges: Arc::default() });
        }
        let size_hint = u64::try_from(file.file_size_in_bytes).ok().filter(|size| *size > 0);
        let (tail, size) = storage.read_tail(&file.path, size_hint, REMOTE_TAIL_BYTES).await?;
        Ok(Self { size, local: None, tail, fetched_ranges: Arc::default() })
    }

    /// Whether every range can be read without [`Self::fetch`].
    pub(crate) fn is_readable_without_fetch(&self) -> bool {
        self.local.is_some() || self.tail.len() as u64 == self.size
    }

    /// Returns a copy in which `ranges` are readable, after at most one round trip.
    pub(crate) async fn fetch(
        &self,
        storage: &Storage,
        path: &str,
        mut ranges: Vec<Range<u64>>,
    ) -> Result<Self> {
        ranges.iter_mut().for_each(|range| range.end = range.end.min(self.size));
        ranges.retain(|range| !range.is_empty() && self.get_buffered(range).is_none());
        if self.is_readable_without_fetch() || ranges.is_empty() {
            return Ok(self.clone());
        }
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, merged| {
            let is_adjacent = next.start <= merged.end;
            if is_adjacent {
                merged.end = merged.end.max(next.end);
            }
            is_adjacent
        });
        let fetched = storage.read_ranges(path, &ranges).await?;
        Ok(Self {
            fetched_ranges: Arc::new(ranges.iter().map(|range| range.start).zip(fetched).collect()),
            ..self.clone()
        })
    }

    /// Reads at least the first `length` bytes of `range`, and all of it if it is buffered or small.
    pub(crate) fn read_prefix(&self, range: Range<u64>, length: u64) -> io::Result<Bytes> {
        let end = range.end.min(self.size);
        match self.get_buffered(&(range.start..end)) {
            Some(bytes) => Ok(bytes),
            None if end.saturating_sub(range.start) <= LOCAL_SMALL_FILE_BYTES => {
                self.read_range(range.start..end)
            }
            None => self.read_range(range.start..end.min(range.start.saturating_add(length))),
        }
    }

    pub(crate) fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        match (self.get_buffered(&range), &self.local) {
            (Some(bytes), _) => Ok(bytes),
            (None, Some(file)) if range.start <= range.end && range.end <= self.size => read_at(file, range),
            _ => Err(io::Error::other(format!(
                "the file is corrupt: its metadata references the invalid byte range {range:?} (file size {})",
                self.size
            ))),
        }
    }

    /// The buffers that contain the file offset `start`, each with the index of that offset in it.
    fn find_buffers(&self, start: u64) -> impl Iterator<Item = (&Bytes, usize)> {
        let before = self.fetched_ranges.partition_point(|(offset, _)| *offset <= start);
        let fetched_range = self.fetched_ranges[..before].last().map(|(offset, bytes)| (*offset, bytes));
        let buffers =
            fetched_range.into_iter().chain([(self.size.saturating_sub(self.tail.len() as u64), &self.tail)]);
        buffers.filter_map(move |(offset, bytes)| {
            let index = usize::try_from(start.checked_sub(offset)?).ok()?;
            (index < bytes.len()).then_some((bytes, index))
        })
    }

    fn get_buffered(&self, range: &Range<u64>) -> Option<Bytes> {
        let length = usize::try_from(range.end.checked_sub(range.start)?).ok()?;
        if length == 0 {
            return Some(Bytes::new());
        }
        let (bytes, index) =
            self.find_buffers(range.start).find(|(bytes, index)| length <= bytes.len() - index)?;
        Some(bytes.slice(index..index + length))
    }
}

/// Reads a complete immutable file. A local file is read on the current thread, so its allocator can reuse memory.
pub(crate) async fn read_file_bytes(storage: &Storage, location: &str) -> Result<Bytes> {
    match storage.local_path(location) {
        Some(path) => Ok(std::fs::read(&path).map_err(|error| convert_io_error(&path, error))?.into()),
        None => Ok(storage.read_immutable(location).await?),
    }
}

fn convert_io_error(path: &Path, error: io::Error) -> crate::Error {
    match error.kind() {
        io::ErrorKind::NotFound => firn_io::Error::NotFound(path.display().to_string()).into(),
        _ => error.into(),
    }
}

fn read_at(file: &File, range: Range<u64>) -> io::Result<Bytes> {
    let mut bytes = vec![0; usize::try_from(range.end - range.start).map_err(io::Error::other)?];
    #[cfg(unix)]
    std::os::unix::fs::FileExt::read_exact_at(file, &mut bytes, range.start)?;
    #[cfg(windows)]
    if std::os::windows::fs::FileExt::seek_read(file, &mut bytes, range.start)? < bytes.len() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes.into())
}

impl Length for InputFile {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for InputFile {
    type T = HeaderReader;

    fn get_read(&self, start: u64) -> parquet::errors::Result<HeaderReader> {
        let buffered = self.find_buffers(start).max_by_key(|(bytes, index)| bytes.len() - index);
        let buffered_bytes = buffered.map(|(bytes, index)| bytes.slice(index..)).unwrap_or_default();
        let unread_range = start + buffered_bytes.len() as u64..self.size;
        Ok(HeaderReader { buffered_bytes, unread_range, local: self.local.clone() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.read_range(start..start.saturating_add(length as u64))?)
    }
}

/// A sequential reader for a short structure of unknown length, such as a page header.
pub(crate) struct HeaderReader {
    buffered_bytes: Bytes,
    /// The file range that follows `buffered_bytes`.
    unread_range: Range<u64>,
    local: Option<Arc<File>>,
}

impl Read for HeaderReader {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.buffered_bytes.is_empty()
            && !self.unread_range.is_empty()
            && let Some(file) = &self.local
        {
            let end = self.unread_range.end.min(self.unread_range.start + HEADER_READ_BYTES);
            self.buffered_bytes = read_at(file, self.unread_range.start..end)?;
            self.unread_range.start = end;
        }
        let length = self.buffered_bytes.as_ref().read(buffer)?;
        bytes::Buf::advance(&mut self.buffered_bytes, length);
        Ok(length)
    }
}
