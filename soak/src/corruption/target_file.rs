//! The files of a table, and the byte ranges that checksums protect.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use firn_io::{StoredTable, VERSION_HINT};
use firn_spec::DataContentType;
use parquet::basic::CompressionCodec;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::serialized_reader::SerializedPageReader;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FileKind {
    Metadata,
    VersionHint,
    ManifestList,
    Manifest,
    Data,
    PositionDeletes,
    EqualityDeletes,
    DeletionVectors,
    DataWithoutChecksum,
    AvroWithoutChecksum,
}

impl FileKind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Metadata => "metadata",
            Self::VersionHint => "version hint",
            Self::ManifestList => "manifest list",
            Self::Manifest => "manifest",
            Self::Data => "data",
            Self::PositionDeletes => "position deletes",
            Self::EqualityDeletes => "equality deletes",
            Self::DeletionVectors => "deletion vectors",
            Self::DataWithoutChecksum => "another writer's data",
            Self::AvroWithoutChecksum => "another writer's Avro",
        }
    }
}

pub(super) struct TargetFile {
    pub(super) kind: FileKind,
    pub(super) location: String,
    pub(super) bytes: Bytes,
    /// The byte ranges in which a bit flip must be detected or have no effect: those that a checksum covers, and
    /// those that no read depends on.
    pub(super) protected_ranges: Vec<Range<usize>>,
}

impl TargetFile {
    pub(super) fn new(kind: FileKind, location: String, bytes: Bytes) -> Self {
        let protected_ranges = match kind {
            FileKind::Metadata | FileKind::DataWithoutChecksum | FileKind::AvroWithoutChecksum => Vec::new(),
            FileKind::Data | FileKind::PositionDeletes | FileKind::EqualityDeletes => {
                find_page_bodies(&bytes)
            }
            FileKind::VersionHint
            | FileKind::ManifestList
            | FileKind::Manifest
            | FileKind::DeletionVectors => std::iter::once(0..bytes.len()).collect(),
        };
        Self { kind, location, bytes, protected_ranges }
    }

    /// Lists every file that a scan of `table` reads.
    pub(super) async fn list_all(table: &StoredTable) -> Vec<Self> {
        let snapshot = table.metadata.current_snapshot().unwrap();
        let mut files = vec![
            (FileKind::Metadata, table.metadata_location.clone()),
            (FileKind::VersionHint, format!("{}/metadata/{VERSION_HINT}", table.metadata.location())),
            (FileKind::ManifestList, snapshot.manifest_list.clone().unwrap()),
        ];
        for manifest in table.manifests(snapshot).await.unwrap() {
            for entry in table.entries(&manifest).await.unwrap() {
                let kind = match entry.file.content {
                    DataContentType::Data => FileKind::Data,
                    _ if entry.file.is_deletion_vector() => FileKind::DeletionVectors,
                    DataContentType::PositionDeletes => FileKind::PositionDeletes,
                    DataContentType::EqualityDeletes => FileKind::EqualityDeletes,
                };
                files.push((kind, entry.file.path));
            }
            files.push((FileKind::Manifest, manifest.path));
        }
        let mut targets = Vec::new();
        for (kind, location) in files {
            let bytes = table.storage.read(&location).await.unwrap();
            targets.push(Self::new(kind, location, bytes));
        }
        targets
    }
}

/// Returns the byte range of each page body. Parquet checksums cover the compressed body, but not the page header or
/// the footer.
fn find_page_bodies(file: &Bytes) -> Vec<Range<usize>> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(file).unwrap();
    let mut bodies = Vec::new();
    for chunk in footer.row_groups().iter().flat_map(|group| group.columns()) {
        let uncompressed_chunk =
            chunk.clone().into_builder().set_compression_codec(CompressionCodec::UNCOMPRESSED);
        let pages =
            SerializedPageReader::new(Arc::new(file.clone()), &uncompressed_chunk.build().unwrap(), 0, None);
        let mut end = chunk.byte_range().0 as usize;
        for page in pages.unwrap() {
            let body = page.unwrap().buffer().clone();
            let start = end + file[end..].windows(body.len()).position(|window| window == body).unwrap();
            end = start + body.len();
            bodies.push(start..end);
        }
    }
    bodies
}
